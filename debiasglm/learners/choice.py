"""A conditional logit, whose classes share coefficients such as that of "the answer names this class"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.moments import Moment, Rows


@dataclass(frozen=True)
class Choice(Moment):
    """A row's `x` is `own` columns, with a coefficient for each class, then `shared` runs of a column per class.

    No class is a baseline, so a ridge penalty treats them all alike, and also settles their common level.
    """

    classes: int
    own: int
    shared: int

    def index(self, x: Array, theta: Array, offset: None = None) -> Array:
        each, common = self._split(theta)
        return (each @ x.T[: self.own] + np.tensordot(common, self._runs(x), 1)).T

    def index_changes(self, x: Array, directions: Array) -> Array:
        each, common = self._split(directions)
        return np.einsum("nkp,np->nk", each, x[:, : self.own]) + np.einsum("nj,jkn->nk", common, self._runs(x))

    def mean(self, eta: Array) -> Array:
        odds = np.exp(eta - eta.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def scores(self, rows: Rows, theta: Array) -> Array:
        return self._per_row(rows.x, (rows.y - self.mean(self.index(rows.x, theta))) * rows.weight[:, None])

    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        chance, change = self.mean(self.index(rows.x, theta)), self.index_changes(rows.x, directions)
        return self._per_row(rows.x, chance * (change - np.vecdot(chance, change)[:, None]) * rows.weight[:, None])

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        own, runs, size = rows.x[:, : self.own], self._runs(rows.x), self.classes * self.own
        chance = self.mean(self.index(rows.x, theta))
        weighted, residual = chance.T * rows.weight, (rows.y - chance).T * rows.weight
        mean = self._per_row(rows.x, chance * np.sqrt(rows.weight)[:, None])
        jacobian, tilted = -mean.T @ mean, runs * weighted
        jacobian[self._diagonal_blocks] += (weighted[:, None] * own.T) @ own
        across = (tilted @ own).reshape(self.shared, size)
        jacobian[size:, :size] += across
        jacobian[:size, size:] += across.T
        jacobian[size:, size:] += np.tensordot(tilted, runs, ((1, 2), (1, 2)))
        return np.concatenate([(residual @ own).ravel(), np.tensordot(runs, residual, 2)]), jacobian

    def start(self, rows: Rows) -> tuple[Array, float]:
        each, log_shares = np.zeros((self.classes, self.own)), np.log(rows.weight @ rows.y)
        each[:, 0] = log_shares - log_shares.mean()
        return np.concatenate([each.ravel(), np.zeros(self.shared)]), np.sqrt(self.classes)

    @cached_property
    def _diagonal_blocks(self) -> tuple[Array, Array]:
        positions = np.arange(self.classes * self.own).reshape(self.classes, self.own)
        return positions[:, :, None], positions[:, None, :]

    def _split(self, theta: Array) -> tuple[Array, Array]:
        size = self.classes * self.own
        return theta[..., :size].reshape(*theta.shape[:-1], self.classes, self.own), theta[..., size:]

    def _runs(self, x: Array) -> Array:
        return x.T[self.own :].reshape(self.shared, self.classes, len(x))

    def _per_row(self, x: Array, by_class: Array) -> Array:
        each = (by_class.T[:, None] * x.T[: self.own]).reshape(-1, len(x))
        return np.vstack([each, np.einsum("jkn,nk->jn", self._runs(x), by_class)]).T
