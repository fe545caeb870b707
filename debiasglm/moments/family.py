"""The moment of a regression family, which supplies only the score of a row, its derivative and the mean."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array, cross_product
from debiasglm.moments.moment import Moment, Rows


class Family(Moment):
    """A model for an outcome `y` given one or more linear indices `eta = x @ coefficients + offset`.

    Arrays have a row per observation. `eta` has a column per index. `y` has one column, or one per class
    holding indicators or probabilities.
    """

    name: str
    #: The valid outcomes: binary, share, number, count, positive, classes or ordered.
    outcome: str
    indices = 1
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

    def index_changes(self, x: Array, directions: Array) -> Array:
        """How far each row's indices move if the parameters move in that row's own direction."""
        return np.einsum("nlp,np->nl", self.unpack(directions), x)

    def variance(self, mean: Array) -> Array:
        """The variance of a numeric outcome, up to its dispersion."""
        return np.ones_like(mean)

    @cached_property
    def has_log_link(self) -> bool:
        if self.outcome in ("classes", "ordered"):
            return False
        with np.errstate(all="ignore"):
            return bool(np.allclose(self.link(np.array([[np.e], [1.0]]))[:, 0], [1, 0]))

    @property
    def is_unit_free(self) -> bool:
        """Whether the indices are logs or log odds, so that 1 is a large change in any data."""
        return self.outcome in ("binary", "share", "classes", "ordered") or self.has_log_link

    @property
    def index_metric(self) -> Array:
        """The matrix that measures a change in a row's indices, whichever class is the baseline."""
        return np.eye(self.indices)

    def tuned(self, rows: Rows) -> Family:
        """This family with whatever it takes from the labelled rows, such as the number of classes."""
        return self

    def for_covariance(self) -> Family:
        return self

    def scores(self, rows: Rows, theta: Array) -> Array:
        return self._per_row(rows.x, self._derivatives(rows, theta)[0])

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        score, curvature = self._derivatives(rows, theta)
        return self.pack(np.dot(score.T, rows.x)), self.gram(rows.x, curvature)

    def scores_and_jacobian(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        if self.indices > 1 or self.for_covariance() is not self:
            return super().scores_and_jacobian(rows, theta)
        score, curvature = self._derivatives(rows, theta)  # one evaluation serves both
        return self._per_row(rows.x, score), self.gram(rows.x, curvature)

    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        change = self.index_changes(rows.x, directions)
        return self._per_row(rows.x, np.einsum("nkl,nl->nk", self._derivatives(rows, theta)[1], change))

    def information(self, rows: Rows, theta: Array, axes: Array) -> Array:
        if self.indices > 1:
            return super().information(rows, theta, axes)
        return np.square(self.unpack(axes.T)[:, 0] @ rows.x.T).T * self._derivatives(rows, theta)[1][:, 0]

    def spread(self, rows: Rows, theta: Array) -> Array:
        # The Jacobian would serve too, but with few events its error costs more than it gains.
        return self.ridge(rows.x, rows.weight, self.for_covariance()._derivatives(rows, theta)[1].mean(axis=0))

    def gram(self, x: Array, curvature: Array) -> Array:
        """The sum over rows of `curvature` times the outer product of the design, in free parameters."""
        count = self.indices
        if count == 1 and not self.ties_indices:
            return cross_product(x * curvature[:, 0], x)
        blocks = np.zeros((count, x.shape[1], count, x.shape[1]))
        for first, second in zip(*np.nonzero(np.tril(curvature.any(axis=0))), strict=True):
            blocks[first, :, second] = blocks[second, :, first] = cross_product(
                x * curvature[:, first, second, None], x
            )
        return self._packed(blocks)

    def ridge(self, x: Array, weight: Array, curvature: Array) -> Array:
        """`gram` where each row's curvature is its `weight` times one matrix."""
        return self._packed(curvature[:, None, :, None] * cross_product(x * weight[:, None], x)[:, None])

    def start(self, rows: Rows) -> tuple[Array, float]:
        x, centre = rows.x, (rows.weight @ rows.y / rows.weight.sum())[None, :]
        eta = self.link(centre) - self.index(x[:, :1], np.zeros(self.indices), rows.offset)
        unit = 1.0 if self.is_unit_free else float(np.sqrt(np.mean(self.link((rows.y + centre) / 2) ** 2)))
        return self.free(np.linalg.solve(x.T @ x, x.T @ eta).T), unit or 1.0

    def coefficients(self, theta: Array, basis: Array) -> tuple[Array, Array]:
        change = self.free(self.unpack(np.eye(len(theta))) @ basis.T).T
        params, jacobian = self.report(change @ theta)
        return params, jacobian @ change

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

    def _derivatives(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        score, curvature = self.derivatives(self.index(rows.x, theta, rows.offset), rows.y)
        return score * rows.weight[:, None], curvature * rows.weight[:, None, None]

    def _per_row(self, x: Array, by_index: Array) -> Array:
        """Each row's derivative with respect to the indices, as one with respect to the free parameters."""
        return self.pack((by_index.T[:, None] * x.T).transpose(2, 0, 1))

    def _packed(self, blocks: Array) -> Array:
        return self.pack(np.moveaxis(self.pack(blocks), -1, 0)).T
