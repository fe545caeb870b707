"""A moment condition: what each row adds to an estimating equation, and how that changes with the parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from debiasglm.arrays import Array, summed
from debiasglm.data.partitions import add


@dataclass(frozen=True)
class Rows:
    """Observations with weights, which may be negative."""

    x: Array
    y: Array
    weight: Array
    offset: Array | None = None

    def times(self, factor: Array | float) -> Rows:
        return Rows(self.x, self.y, self.weight * factor, self.offset)

    @property
    def net_outcome(self) -> Array:
        return self.y if self.offset is None else self.y - self.offset


#: Versions of the same observations, whose scores add up: each value that a label might have, for instance.
type Stack = Iterable[Rows]


class Moment(ABC):
    """A score `psi(theta)` for each row. Its Jacobian is minus its derivative, and need not be symmetric."""

    #: Whether the score is the gradient of an objective, which the solver can then descend.
    is_gradient = True
    #: Whether full Newton steps reach the root, however far away it is.
    is_linear = False
    #: Whether the expected score is the score at the expected outcome.
    linear_in_outcome = True

    @abstractmethod
    def scores(self, rows: Rows, theta: Array) -> Array:
        """Each row's weighted score."""

    @abstractmethod
    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        """Each row's weighted Jacobian times that row's own direction."""

    @abstractmethod
    def start(self, rows: Rows) -> tuple[Array, float]:
        """Parameters to start from, and the size of a large change in them."""

    def coefficients(self, theta: Array, basis: Array) -> tuple[Array, Array]:
        """What to report if the rows' `x` is the design times `basis`, and its derivative in `theta`."""
        return theta, np.eye(len(theta))

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        """The summed score and Jacobian."""
        columns = [self._along(axis, rows, theta).sum(axis=0) for axis in np.eye(len(theta))]
        return self.scores(rows, theta).sum(axis=0), np.column_stack(columns)

    def scores_and_jacobian(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        """Each row's score and the summed Jacobian, for a covariance."""
        return self.scores(rows, theta), self.for_covariance().sums(rows, theta)[1]

    def information(self, rows: Rows, theta: Array, axes: Array) -> Array:
        """`a' J a` for each row's Jacobian J and each column a of `axes`."""
        return np.column_stack([self._along(axis, rows, theta) @ axis for axis in axes.T])

    def spread(self, rows: Rows, theta: Array) -> Array:
        """A positive definite matrix that follows the design's units, against which scores are measured."""
        jacobian = self.sums(rows, theta)[1]
        return (jacobian + jacobian.T) / 2

    def for_covariance(self) -> Moment:
        """The moment whose Jacobian enters standard errors."""
        return self

    def total(self, stack: Stack, theta: Array) -> tuple[Array, Array]:
        """`sums` over a stack."""
        return reduce(add, (self.sums(rows, theta) for rows in stack))

    def stacked_scores(self, stack: Stack, theta: Array) -> Array:
        """Each observation's score, summed over its versions."""
        return summed(self.scores(rows, theta) for rows in stack)

    def stacked_products(self, stack: Stack, theta: Array, directions: Array) -> Array:
        return summed(self.products(rows, theta, directions) for rows in stack)

    def _along(self, axis: Array, rows: Rows, theta: Array) -> Array:
        return self.products(rows, theta, np.broadcast_to(axis, (len(rows.x), len(axis))))
