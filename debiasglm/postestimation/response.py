"""What a model predicts, and how that changes with its linear indices."""

import itertools
from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array
from debiasglm.moments import Family
from debiasglm.postestimation.averages import Observations

_STEP = 1e-4  # balances rounding against truncation in a second difference


@dataclass(frozen=True)
class Response:
    """The fitted mean, its log, its running sum or the linear predictor, at the free parameters `theta`.

    It is a `Quantity`. Derivatives are central differences, so a family needs to supply its mean only. They have the
    shape (rows, outputs, indices) and (rows, outputs, indices, indices).
    """

    family: Family
    theta: Array
    which: str = "mean"

    @property
    def by_class(self) -> bool:
        """Whether a row has a value for each of several classes."""
        return self.family.outcome == "classes" or (self.family.outcome == "ordered" and self.which != "linear")

    def values(self, rows: Observations) -> Array:
        return self.at(self.index(rows))

    def sums(self, rows: Observations) -> tuple[Array, Array]:
        eta = self.index(rows)
        slope = self.slope(eta) * rows.weight[:, None, None]
        return rows.weight @ self.at(eta), self.gradient(np.tensordot(slope, rows.x, (0, 0)))

    def index(self, rows: Observations) -> Array:
        return self.family.index(rows.x, self.theta, rows.offset)

    def at(self, eta: Array) -> Array:
        if self.which == "linear":
            ordered = self.family.outcome == "ordered"  # its indices are thresholds minus the linear predictor
            return self.family.unpack(self.theta)[0, 0] - eta[:, :1] if ordered else eta
        mean = self.family.mean(eta)
        if self.which == "log":
            with np.errstate(all="ignore"):
                return np.log(mean)
        return np.cumsum(mean, axis=1) if self.which == "cumprob" else mean

    def slope(self, eta: Array) -> Array:
        if self.family.outcome == "classes" and self.which == "mean":  # differences would take two passes a class
            mean = np.ascontiguousarray(self.at(eta))
            return mean[:, :, None] * (np.eye(mean.shape[1])[:, 1:] - mean[:, None, 1:])
        return self.derivatives(eta, second=False)[0]

    def derivatives(self, eta: Array, second: bool = True) -> tuple[Array, Array]:
        """The first derivatives and, if asked for, the second."""
        step = _STEP * self._unit(eta)
        moves = step * np.eye(eta.shape[1])
        up, down = (np.stack([self.at(eta + sign * move) for move in moves], axis=-1) for sign in (1, -1))
        first = (up - down) / (2 * step)
        if not second:
            return first, np.empty(0)
        twice = 2 * self.at(eta)
        bends = up + down - twice[:, :, None]
        curvature = bends[:, :, :, None] * np.eye(len(moves))
        for a, b in itertools.combinations(range(len(moves)), 2):
            both = self.at(eta + moves[a] + moves[b]) + self.at(eta - moves[a] - moves[b]) - twice
            curvature[:, :, a, b] = curvature[:, :, b, a] = (both - bends[:, :, a] - bends[:, :, b]) / 2
        return first, curvature / step**2

    def gradient(self, by_coefficient: Array) -> Array:
        """A derivative with respect to the coefficients, (..., indices, columns), as one in `theta`."""
        gradient = self.family.pack(by_coefficient)
        if self.which == "linear" and self.family.outcome == "ordered":
            gradient[..., -self.family.indices :] = 0
        return gradient

    def _unit(self, eta: Array) -> float:
        """A large change in an index: 1 on a log or log-odds scale, else in the outcome's own units."""
        if self.family.is_unit_free:
            return 1.0
        return float(np.abs(eta[np.isfinite(eta)]).sum()) / max(eta.size, 1) or 1.0
