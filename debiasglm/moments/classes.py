"""Families for an outcome with several classes, which have an index for each class but one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.moments.family import Family
from debiasglm.moments.glm import expit


@dataclass(frozen=True)
class Multinomial(Family):
    """The multinomial logit, against the first class."""

    indices: int = 1
    name = "mnlogit"
    outcome = "classes"
    canonical = True

    def tuned(self, x: Array, y: Array, weight: Array) -> Family:
        return replace(self, indices=y.shape[1] - 1)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        chance = self.mean(eta)[:, 1:].T
        curvature = chance[:, None] * (np.eye(self.indices)[:, :, None] - chance)
        return y[:, 1:] - chance.T, curvature.T

    def mean(self, eta: Array) -> Array:
        return special.softmax(columns_to_matrix([np.zeros(len(eta)), eta]), axis=1)

    def link(self, mean: Array) -> Array:
        return np.log(mean[:, 1:] / mean[:, :1])


@dataclass(frozen=True)
class Ordinal(Family):
    """The ordered logit. Index k is the log odds of the first k classes: a threshold minus shared slopes.

    The design's first column must be the constant. The free parameters are the slopes, then the thresholds.
    """

    indices: int = 1
    name = "ordinal"
    outcome = "ordered"
    ties_indices = True

    def tuned(self, x: Array, y: Array, weight: Array) -> Family:
        return replace(self, indices=y.shape[1] - 1)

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
