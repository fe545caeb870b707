"""Quantile regression on a smoothed score."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from debiasglm.arrays import Array
from debiasglm.moments.family import Family
from debiasglm.moments.glm import expit

_LOGISTIC_SCALE = np.sqrt(3) / np.pi  # of a logistic kernel with standard deviation 1


@dataclass(frozen=True)
class Quantile(Family):
    """The score `q - 1(y < eta)`, with a logistic curve in place of the step."""

    q: float
    spread: float = 1.0
    labels: int = 1
    #: The bandwidth is `spread * labels ** -rate`. At 1/3 the bias vanishes faster than the standard error.
    rate: float = 1 / 3
    name = "quantile"
    outcome = "number"
    linear_in_outcome = False

    def tuned(self, x: Array, y: Array, weight: Array) -> Family:
        residual = _median_fit(x, y, weight)[1]
        lower, upper = np.quantile(residual, [self.q / 2, (1 + self.q) / 2])
        # Near the quantile itself, since a skewed outcome is far denser in one tail than in the other.
        reach = min(self.q, 1 - self.q) / 2
        near = np.ptp(np.quantile(residual, [self.q - reach, self.q + reach])) / np.ptp(
            special.ndtri([self.q - reach, self.q + reach])
        )
        robust = min(near, (upper - lower) / 1.349)
        spread = max(robust, 0.05 * np.mean(np.abs(residual))) or 1.0  # ties can leave no quantile range
        return replace(self, spread=float(spread), labels=len(y))

    def for_covariance(self) -> Family:
        return replace(self, rate=1 / 5)  # a density needs more smoothing than a quantile

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        scale = _LOGISTIC_SCALE * self.spread * self.labels**-self.rate
        below = expit((eta - y) / scale)
        return self.q - below, (below * (1 - below) / scale)[:, :, None]

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def start(self, x: Array, y: Array, weight: Array, offset: Array | None) -> tuple[Array, float]:
        coefficients, residual = _median_fit(x, y if offset is None else y - offset, weight)
        shift = np.linalg.solve(x.T @ x, x.sum(axis=0)) * np.quantile(residual, self.q)
        return coefficients[:, 0] + shift, self.spread


def _median_fit(x: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """A rough median regression by reweighted least squares, so that outliers do not set the bandwidth."""
    weighted = x * weight[:, None]
    for _ in range(8):
        coefficients = np.linalg.solve(weighted.T @ x, weighted.T @ y)
        size = np.abs(y - x @ coefficients)
        weighted = x * weight[:, None] / np.maximum(size, np.median(size) / 2 or 1.0)
    return coefficients, y - x @ coefficients
