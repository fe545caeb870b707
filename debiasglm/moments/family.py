"""What a family supplies: the score of a row, its derivative and the mean."""

from abc import ABC, abstractmethod

import numpy as np

from debiasglm.arrays import Array


class Family(ABC):
    """A model for an outcome `y` given one or more linear indices `eta = x @ coefficients + offset`.

    Arrays have a row per observation. `eta` has a column per index. `y` has one column, or one per class
    holding indicators or probabilities.
    """

    name: str
    #: The valid outcomes: binary, share, number, count, positive, classes or ordered.
    outcome: str
    indices = 1
    #: Whether the score is `y - mean`, so that a learner of the same family can absorb the correction.
    canonical = False
    #: Whether the expected score is the score at the expected outcome.
    linear_in_outcome = True
    #: Whether the score is linear in the coefficients, so that one Newton step solves it.
    linear_in_index = False
    #: Whether the indices share coefficients, so that `pack` and `unpack` do more than reshape.
    ties_indices = False

    @abstractmethod
    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """The score with respect to `eta`, (n, indices), and minus its derivative, (n, indices, indices)."""

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The fitted value, shaped as `y`."""

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """The inverse of `mean`."""

    def index(self, x: Array, theta: Array, offset: Array | None) -> Array:
        """`eta` at the free parameters `theta`."""
        eta = np.dot(self.unpack(theta), x.T).T
        return eta if offset is None else eta + offset

    def variance(self, mean: Array) -> Array:
        """The variance of a numeric outcome, up to its dispersion."""
        return np.ones_like(mean)

    def tuned(self, x: Array, y: Array, weight: Array) -> Family:
        """This family with whatever it takes from the labelled rows, such as the number of classes."""
        return self

    def for_covariance(self) -> Family:
        """The family whose Jacobian enters standard errors."""
        return self

    def start(self, x: Array, y: Array, weight: Array, offset: Array | None) -> tuple[Array, float]:
        """Free parameters to start from, and the size of a large change in `eta`."""
        centre = (weight @ y / weight.sum())[None, :]
        eta = self.link(centre) - self.index(x[:, :1], np.zeros(self.indices), offset)
        return self.free(np.linalg.solve(x.T @ x, x.T @ eta).T), self.unit(y, centre)

    def unit(self, y: Array, centre: Array) -> float:
        """The size of a large change in `eta`, for outcomes with the mean `centre`."""
        rough = self.link((y + centre) / 2)
        return float(np.linalg.norm(rough) / np.sqrt(rough.size)) or 1.0

    def unpack(self, theta: Array) -> Array:
        """Free parameters (on the last axis) as coefficients of shape (..., indices, columns)."""
        return theta.reshape(*theta.shape[:-1], self.indices, -1)

    def pack(self, gradient: Array) -> Array:
        """The transpose of `unpack`: a gradient in the coefficients as one in the free parameters."""
        return gradient.reshape(*gradient.shape[:-2], -1)

    def free(self, coefficients: Array) -> Array:
        """The inverse of `unpack`."""
        return self.pack(coefficients)

    def report(self, theta: Array) -> tuple[Array, Array]:
        """Free parameters as statsmodels reports them, and the Jacobian of that change."""
        return theta, np.eye(len(theta))
