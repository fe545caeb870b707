"""Quantile regression on a smoothed score."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from debiasglm.arrays import Array
from debiasglm.moments.family import Family
from debiasglm.moments.glm import expit
from debiasglm.moments.moment import Rows

_LOGISTIC_SCALE = np.sqrt(3) / np.pi  # of a logistic kernel with standard deviation 1


@dataclass(frozen=True)
class Quantile(Family):
    """The score `q - 1(y < eta)`, with a logistic curve in place of the step."""

    q: float
    #: The kernel's standard deviation for the estimate, and for the density that its covariance needs.
    bandwidth: float = 1.0
    density_bandwidth: float = 1.0
    #: The residuals' spread near the quantile.
    unit: float = 1.0
    name = "quantile"
    outcome = "number"
    linear_in_outcome = False

    def tuned(self, rows: Rows) -> Family:
        residual = _median_fit(rows)[1]
        lower, upper = np.quantile(residual, [self.q / 2, (1 + self.q) / 2])
        # Near the quantile itself, since a skewed outcome is far denser in one tail than in the other.
        reach = min(self.q, 1 - self.q) / 2
        near = np.ptp(np.quantile(residual, [self.q - reach, self.q + reach])) / np.ptp(
            special.ndtri([self.q - reach, self.q + reach])
        )
        robust = min(near, (upper - lower) / 1.349)
        spread = max(robust, 0.05 * np.mean(np.abs(residual))) or 1.0  # ties can leave no quantile range
        # At the rate 1/3 the bias vanishes faster than the standard error. A density needs more smoothing.
        narrow, wide = spread * len(residual) ** -np.array([1 / 3, 1 / 5])
        return replace(self, bandwidth=narrow, density_bandwidth=wide, unit=float(spread))

    def for_covariance(self) -> Family:
        return replace(self, bandwidth=self.density_bandwidth)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        scale = _LOGISTIC_SCALE * self.bandwidth
        below = expit((eta - y) / scale)
        return self.q - below, (below * (1 - below) / scale)[:, :, None]

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def start(self, rows: Rows) -> tuple[Array, float]:
        x, (coefficients, residual) = rows.x, _median_fit(rows)
        shift = np.linalg.solve(x.T @ x, x.sum(axis=0)) * np.quantile(residual, self.q)
        return coefficients[:, 0] + shift, self.unit


def _median_fit(rows: Rows) -> tuple[Array, Array]:
    """A rough median regression by reweighted least squares, so that outliers do not set the bandwidth."""
    x, y, weight = rows.x, rows.net_outcome, rows.weight
    weighted = x * weight[:, None]
    for _ in range(8):
        coefficients = np.linalg.solve(weighted.T @ x, weighted.T @ y)
        size = np.abs(y - x @ coefficients)
        weighted = x * weight[:, None] / np.maximum(size, np.median(size) / 2 or 1.0)
    return coefficients, y - x @ coefficients
