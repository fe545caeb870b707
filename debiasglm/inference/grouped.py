"""The sandwich where each row belongs to one group's equation. It is sparse, as groups may number a million."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from debiasglm.arrays import Array, group_sums
from debiasglm.data.partitions import add
from debiasglm.inference.equation import Equation
from debiasglm.inference.terms import RowTerms

#: A sparse matrix with a row and a column for each cell, the classes of a group side by side.
type Covariance = Any


@dataclass(frozen=True)
class Totals:
    """Sums by key, which can be added over blocks."""

    keys: Array
    sums: Array

    @classmethod
    def of(cls, keys: Array, values: Array) -> Totals:
        codes, distinct = pd.factorize(keys)
        return cls(distinct, group_sums(values, codes, len(distinct)))

    def __add__(self, other: Totals) -> Totals:
        return Totals.of(np.concatenate([self.keys, other.keys]), np.vstack([self.sums, other.sums]))


@dataclass(frozen=True)
class Cells:
    """Unless `full`, covariances hold their diagonal only, whose cost is linear in the classes."""

    groups: int
    classes: int
    full: bool

    def sums(self, group: Array, values: Array) -> Array:
        return group_sums(values.reshape(len(group), -1), group, self.groups)

    def squares(self, group: Array, influence: Array) -> Covariance:
        """From independent rows."""
        if not self.full:
            return self._diagonal(self.sums(group, influence**2))
        blocks = self._spread(np.arange(len(group)), group, influence).T @ np.ascontiguousarray(influence)
        places = np.arange(self.groups + 1)
        return sparse.bsr_array((blocks.reshape(self.groups, self.classes, -1), places[:-1], places)).tocsr()

    def cluster_squares(self, cluster: Array, group: Array, influence: Array) -> Covariance:
        """From rows of independent clusters, which may span groups."""
        totals = Totals.of(cluster * self.groups + group, influence)
        cluster, group = np.divmod(totals.keys, self.groups)
        if not self.full:
            return self.squares(group, totals.sums)
        spread = self._spread(pd.factorize(cluster)[0], group, totals.sums)
        return (spread.T @ spread).tocsr()

    def multinomial(self, group: Array, chances: Array, scale: Array) -> Covariance:
        """Of each group's sum of class indicators times `scale`, if they were drawn with these chances."""
        return self._diagonal(self.sums(group, chances * scale[:, None] ** 2)) - self.squares(
            group, chances * scale[:, None]
        )

    def with_variances(self, variances: Array) -> Covariance:
        """Of independent groups whose classes add up to a constant, and have about these variances."""
        sizes = variances + 1e-300
        for _ in range(8):
            sizes = (variances + 1e-300) / np.maximum(1 - sizes / sizes.sum(axis=1, keepdims=True), 0.1)
        totals = sizes.sum(axis=1)
        return self.multinomial(np.arange(self.groups), sizes / totals[:, None], np.sqrt(totals))

    def shared(self, loadings: Array) -> Covariance:
        """From independent sources of error that reach all cells, a row each."""
        flat = loadings.reshape(len(loadings), -1)
        return sparse.csr_array(flat.T @ flat) if self.full else self._diagonal(np.sum(flat**2, axis=0))

    def scaled(self, covariance: Covariance, factors: Array) -> Covariance:
        """With each group's variances times its factor."""
        root = self._diagonal(np.repeat(np.sqrt(factors), self.classes))
        return root @ covariance @ root

    def variances(self, covariance: Covariance) -> Array:
        return np.maximum(covariance.diagonal().reshape(self.groups, self.classes), 0)

    def trace(self, covariance: Covariance) -> Array:
        return self.variances(covariance).sum(axis=1)

    def _diagonal(self, values: Array) -> Covariance:
        return sparse.diags_array(values.ravel(), format="csr")

    def _spread(self, rows: Array, group: Array, values: Array) -> Any:
        """A sparse matrix that has each row's values in its group's columns."""
        columns = group[:, None] * self.classes + np.arange(self.classes)
        where = np.repeat(rows, self.classes), columns.ravel()
        return sparse.coo_array((values.ravel(), where), shape=(rows.max() + 1, self.groups * self.classes))


def grouped_sandwich(equation: Equation, theta: Array, cells: Cells, mass: Array, dfs: list[Array]) -> Covariance:
    """Of the shares `theta`, whose Jacobian is `mass`. `dfs` has the groups' degrees of freedom in each way."""
    terms, ways = RowTerms(equation, theta), equation.design.ways
    sizes, unlabeled = [*(way.count for way in ways), cells.groups], terms.unlabeled

    def summary(clusters: Sequence[Array | None], group: Array, values: Array) -> Covariance | Totals:
        if not clusters:
            return cells.squares(group, values)
        return Totals.of(np.ravel_multi_index((*clusters, group), sizes), values)

    total = add(
        equation.unlabeled_sum(lambda part: summary(part.clusters, part.stack[0].x, unlabeled(part)[0])),
        summary([way.codes for way in ways], equation.truth[0].x, terms.labeled(terms.true)),
    )
    if not ways:
        return cells.scaled(total, mass[:, 0] ** -2.0)
    *clusters, group = np.unravel_index(total.keys, sizes)
    moves = total.sums / mass[group]
    by_way = [
        cells.scaled(cells.cluster_squares(codes, group, moves), 1 + 1 / df)
        for codes, df in zip(clusters, dfs, strict=True)
    ]
    if len(by_way) == 1:
        return by_way[0]
    # Taking the twice-counted part out as a share of each group's variance leaves a valid covariance.
    both, twice = by_way[0] + by_way[1], cells.trace(cells.squares(group, moves))
    return cells.scaled(both, np.maximum(cells.trace(both) - twice, twice) / np.maximum(cells.trace(both), 1e-300))
