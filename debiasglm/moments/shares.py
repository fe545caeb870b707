"""The share of each class in each group."""

from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.moments.moment import Moment, Rows


@dataclass(frozen=True)
class Share(Moment):
    """`theta` has a row for each group, and a row's `x` is its group. Its score is zero in all the others.

    So that a million groups fit, a score holds its own group's entries only, and the Jacobian its diagonal.
    """

    groups: int
    is_linear = True

    def scores(self, rows: Rows, theta: Array) -> Array:
        residuals = (-theta.T).take(rows.x, axis=1)  # a row per class, which is faster with few classes
        residuals += rows.y.T
        residuals *= rows.weight
        return residuals.T

    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        return directions * rows.weight[:, None]

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        mass = self._mass(rows)
        return group_sums(rows.y * rows.weight[:, None], rows.x, self.groups) - mass * theta, mass

    def scores_and_jacobian(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        return self.scores(rows, theta), self._mass(rows)

    def start(self, rows: Rows) -> tuple[Array, float]:
        return np.zeros((self.groups, rows.y.shape[1])), 1.0

    def _mass(self, rows: Rows) -> Array:
        return np.bincount(rows.x, rows.weight, self.groups)[:, None]
