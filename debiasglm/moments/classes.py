"""Families for an outcome with several classes, which have an index for each class but one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.moments.family import Family
from debiasglm.moments.glm import expit
from debiasglm.moments.moment import Rows


@dataclass(frozen=True)
class Multinomial(Family):
    """The multinomial logit, against the first class."""

    indices: int = 1
    name = "mnlogit"
    outcome = "classes"

    def tuned(self, rows: Rows) -> Family:
        return replace(self, indices=rows.y.shape[1] - 1)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        chance = self.mean(eta)[:, 1:].T
        curvature = chance[:, None] * (np.eye(self.indices)[:, :, None] - chance)
        return y[:, 1:] - chance.T, curvature.T

    def mean(self, eta: Array) -> Array:
        return special.softmax(columns_to_matrix([np.zeros(len(eta)), eta]), axis=1)

    def link(self, mean: Array) -> Array:
        return np.log(mean[:, 1:] / mean[:, :1])

    @property
    def index_metric(self) -> Array:
        return 2 * (np.eye(self.indices) - 1 / (self.indices + 1))

    # A row's curvature is a diagonal less an outer product. Not forming it saves a factor of the number of classes.

    def scores(self, rows: Rows, theta: Array) -> Array:
        return self._per_row(rows.x, (rows.y[:, 1:] - self._chances(rows, theta)) * rows.weight[:, None])

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        chance, weighted = self._chances(rows, theta), rows.x.T * rows.weight
        joint = self._per_row(rows.x, chance)
        diagonal = np.split(weighted @ joint, self.indices, axis=1)
        jacobian = linalg.block_diag(*diagonal) - (joint.T * rows.weight) @ joint
        return self.pack((weighted @ (rows.y[:, 1:] - chance)).T), jacobian

    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        chance, change = self._chances(rows, theta), self.index_changes(rows.x, directions)
        centred = change - np.sum(chance * change, axis=1, keepdims=True)
        return self._per_row(rows.x, chance * centred * rows.weight[:, None])

    def information(self, rows: Rows, theta: Array, axes: Array) -> Array:
        chance = self._chances(rows, theta)
        squares = sum(
            np.square(rows.x @ own.T) * share[:, None]
            for own, share in zip(self.unpack(axes.T).swapaxes(0, 1), chance.T, strict=True)
        )
        return (squares - np.square(self._per_row(rows.x, chance) @ axes)) * rows.weight[:, None]

    def _chances(self, rows: Rows, theta: Array) -> Array:
        return self.mean(self.index(rows.x, theta, None))[:, 1:]


@dataclass(frozen=True)
class Ordinal(Family):
    """The ordered logit. Index k is the log odds of the first k classes: a threshold minus shared slopes.

    The design's first column must be the constant. The free parameters are the slopes, then the thresholds.
    """

    indices: int = 1
    name = "ordinal"
    outcome = "ordered"
    ties_indices = True

    def tuned(self, rows: Rows) -> Family:
        return replace(self, indices=rows.y.shape[1] - 1)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        below, chance = expit(eta), self.mean(eta)
        density = below * (1 - below)
        chance = np.where(chance < 0, np.nan, np.maximum(chance, 1e-100))  # NaN: the thresholds crossed
        ratio = y / chance
        score, squared = density * (ratio[:, :-1] - ratio[:, 1:]), ratio / chance
        curvature, index = np.zeros((self.indices, self.indices, len(eta))).T, np.arange(self.indices)
        curvature[:, index, index] = density**2 * (squared[:, :-1] + squared[:, 1:]) - score * (1 - 2 * below)
        neighbours = -density[:, :-1] * density[:, 1:] * squared[:, 1:-1]
        curvature[:, index[1:], index[:-1]] = curvature[:, index[:-1], index[1:]] = neighbours
        return score, curvature

    def mean(self, eta: Array) -> Array:
        return np.diff(columns_to_matrix([np.zeros(len(eta)), expit(eta), np.ones(len(eta))]), axis=1)

    def link(self, mean: Array) -> Array:
        return special.logit(np.cumsum(mean[:, :-1], axis=1))

    def index(self, x: Array, theta: Array, offset: Array | None) -> Array:
        return super().index(x, theta, None if offset is None else -offset)

    def unpack(self, theta: Array) -> Array:
        slopes = np.repeat(-theta[..., None, : -self.indices], self.indices, axis=-2)
        return np.concatenate([theta[..., -self.indices :, None], slopes], axis=-1)

    def pack(self, gradient: Array) -> Array:
        return np.concatenate([-gradient[..., 1:].sum(axis=-2), gradient[..., 0]], axis=-1)

    def free(self, coefficients: Array) -> Array:
        return np.concatenate([-coefficients[..., 0, 1:], coefficients[..., 0]], axis=-1)

    def report(self, theta: Array) -> tuple[Array, Array]:
        # OrderedModel reports the first threshold, then the logs of the gaps between thresholds.
        later = np.arange(len(theta) - self.indices + 1, len(theta))
        gaps = theta[later] - theta[later - 1]
        jacobian = np.eye(len(theta))
        jacobian[later, later], jacobian[later, later - 1] = 1 / gaps, -1 / gaps
        return np.concatenate([theta[: len(theta) - len(later)], np.log(gaps)]), jacobian
