"""Weighted rows, and the sums and products of their scores and Jacobians."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from debiasglm.arrays import Array, cross_product
from debiasglm.data.partitions import add
from debiasglm.moments import Family


@dataclass(frozen=True)
class Rows:
    """Observations with weights, which may be negative."""

    x: Array
    y: Array
    weight: Array
    offset: Array | None = None

    def times(self, factor: Array | float) -> Rows:
        return Rows(self.x, self.y, self.weight * factor, self.offset)

    def derivatives(self, family: Family, theta: Array) -> tuple[Array, Array]:
        """The family's derivatives with respect to the indices, weighted."""
        score, curvature = family.derivatives(family.index(self.x, theta, self.offset), self.y)
        return score * self.weight[:, None], curvature * self.weight[:, None, None]


def score_and_jacobian(family: Family, stack: Iterable[Rows], theta: Array) -> tuple[Array, Array]:
    """The summed score of all the rows, and minus its derivative."""

    def sums(rows: Rows) -> tuple[Array, Array]:
        score, curvature = rows.derivatives(family, theta)
        return family.pack(np.dot(score.T, rows.x)), weighted_products(family, rows.x, curvature, rows.x)

    return reduce(add, map(sums, stack))


def weighted_products(family: Family, left: Array, curvature: Array, right: Array) -> Array:
    """The sum over rows of `curvature` times the outer product of two designs, in free parameters."""
    count = family.indices
    if count == 1 and not family.ties_indices:
        return cross_product(left * curvature[:, 0], right)
    products = np.empty((count, left.shape[1], count, right.shape[1]))
    for first in range(count):
        for second in range(first + 1):
            weight = curvature[:, first, second, None]
            products[first, :, second] = products[second, :, first] = (
                cross_product(left * weight, right) if weight.any() else 0
            )
    return family.pack(np.moveaxis(family.pack(products), -1, 0)).T


def per_row(family: Family, x: Array, by_index: Array) -> Array:
    """Each row's derivative with respect to the indices, as one with respect to the free parameters."""
    return family.pack((by_index.T[:, None] * x.T).transpose(2, 0, 1))


def row_scores(family: Family, stack: Iterable[Rows], theta: Array) -> Array:
    """Each observation's score, summed over its versions in the stack."""
    return reduce(add, (per_row(family, rows.x, rows.derivatives(family, theta)[0]) for rows in stack))


def row_jacobian_products(family: Family, stack: Iterable[Rows], theta: Array, directions: Array) -> Array:
    """Each observation's Jacobian times its own direction."""

    def products(rows: Rows) -> Array:
        change = index_changes(family, rows.x, directions)
        return per_row(family, rows.x, np.einsum("nkl,nl->nk", rows.derivatives(family, theta)[1], change))

    return reduce(add, map(products, stack))


def index_changes(family: Family, x: Array, directions: Array) -> Array:
    """How far each row's indices move if the parameters move in that row's own direction."""
    return np.einsum("nlp,np->nl", family.unpack(directions), x)
