"""Class shares by group: the learner's mean in the group, plus its mean error on the group's labelled rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from debiasglm.arrays import Array, group_sums
from debiasglm.data.partitions import add
from debiasglm.errors import OptionError
from debiasglm.inference.design import LabelDesign
from debiasglm.learners.default import Learnt
from debiasglm.reading import Block, Sample

MOST_GROUPS = 1_000_000


@dataclass(frozen=True)
class Shares:
    """A row per combination of the grouping columns' values, and a column per class."""

    estimate: Array
    se: Array
    lower: Array
    upper: Array
    #: Whether each combination occurs, and how many labelled rows it has.
    occurs: Array
    labels: Array


@dataclass(frozen=True)
class _Cells:
    """The groups, and the clusters within them."""

    shape: tuple[int, ...]
    clusters: int

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def groups(self, block: Block) -> Array:
        return np.ravel_multi_index(block.absorbed, self.shape) if self.shape else np.zeros(len(block), np.intp)

    def sums(self, block: Block, values: Array) -> Array:
        return group_sums(values.reshape(len(block), -1), self.groups(block), self.count)

    def spread(self, block: Block, influence: Array) -> Any:
        """A summary of rows' influences that can be added over blocks and then passed to `variance`."""
        if block.cluster is None:
            return self.sums(block, influence**2)
        where, shape = (self.groups(block), block.cluster), (self.count, self.clusters)
        return tuple(sparse.csr_array((column, where), shape=shape) for column in influence.T)

    def variance(self, spread: Any) -> Array:
        return np.column_stack([table.power(2).sum(axis=1) for table in spread]) if self.clusters else spread

    def units(self, block: Block) -> Array:
        """The number of independent units in each group, as a column."""
        groups = self.groups(block)
        if block.cluster is not None:
            groups = np.unique(groups * self.clusters + block.cluster) // self.clusters
        return np.bincount(groups, minlength=self.count)[:, None]


def estimate_shares(sample: Sample, alpha: float) -> Shares:
    """The shares within the groups that `sample.absorbed` defines."""
    cells = _Cells(tuple(map(len, sample.absorbed)), 0 if sample.clusters is None else len(sample.clusters))
    if cells.count > MOST_GROUPS:
        raise OptionError(f"by= makes {cells.count:,} combinations, and the limit is {MOST_GROUPS:,}. Use fewer.")
    labeled = sample.labeled
    assert labeled.y is not None
    expected, held_out = _learner(sample, cells)
    totals, mass = sample.blocks.sum(
        lambda block: (cells.sums(block, block.weight[:, None] * expected(block)), cells.sums(block, block.weight))
    )
    occurs, mass = mass[:, 0] > 0, np.where(mass > 0, mass, 1)
    modelled = totals / mass

    # Each labelled row's share of its group's labels.
    group, weight = cells.groups(labeled), (labeled.weight / labeled.pi)[:, None]
    weight = weight / cells.sums(labeled, weight)[group]
    fitted = expected(labeled)
    estimate = np.clip(modelled + cells.sums(labeled, weight * (labeled.y - fitted)), 0, None)
    estimate /= np.maximum(estimate.sum(axis=1, keepdims=True), 1e-300)

    def modelled_influence(block: Block) -> Array:
        groups = cells.groups(block)
        return block.weight[:, None] * (expected(block) - modelled[groups]) / mass[groups]

    errors = labeled.y - held_out
    errors = errors - cells.sums(labeled, weight * errors)[group]
    unlabeled = sample.blocks.sum(
        lambda block: cells.spread(block, modelled_influence(block) * ~block.labeled[:, None])
    )
    units = cells.units(labeled)
    observed = cells.variance(add(unlabeled, cells.spread(labeled, modelled_influence(labeled) + weight * errors)))
    observed *= units / np.maximum(units - 1, 1)

    # A few labels may show no error at all, so allow at least for those that the learner expects, and one more.
    noise = weight**2 * (1 - labeled.pi[:, None])
    floor = cells.variance(unlabeled) + cells.sums(labeled, noise * fitted * (1 - fitted)) * (not sample.is_complete)
    labels = cells.sums(labeled, np.ones(len(labeled)))
    variance = np.maximum(observed, floor) + cells.sums(labeled, noise) / np.maximum(labels, 1)
    plain_size = 1 / np.maximum(cells.sums(labeled, weight**2), 1e-300)
    se, lower, upper = _interval(estimate, variance, plain_size, units, alpha)
    return Shares(estimate, se, lower, upper, occurs, labels[:, 0])


def _learner(sample: Sample, cells: _Cells) -> tuple[Callable[[Block], Array], Array]:
    """Each row's expected class indicators, and those of the labelled rows as if their unit had no label."""
    labeled, width = sample.labeled, sample.layout.outcome.width
    if sample.is_complete or width == 1:
        return lambda block: np.zeros((len(block), width)) + (width == 1), np.zeros((len(labeled), width))
    model = Learnt.fit(sample, LabelDesign.of(sample), uses_design=False)
    held_out = model.held_out().stand_in(labeled)[0].y
    return lambda block: model.stand_in(block)[0].y, held_out


def _interval(estimate: Array, variance: Array, plain_size: Array, units: Array, alpha: float) -> tuple[Array, ...]:
    """Wilson's interval at the number of plain labels that would give this variance, after Korn and Graubard."""
    known = units > 1  # one unit shows nothing of the spread
    size = np.where(known, plain_size, 1)
    smoothed = (estimate * size + 1) / (size + 2)
    constant = (estimate <= 0) | (estimate >= 1) | (variance <= 0)
    effective = smoothed * (1 - smoothed) / np.where(variance > 0, variance, 1)
    effective = np.where(constant, np.minimum(size, np.where(variance > 0, effective, size)), effective)
    reach = special.stdtrit(np.maximum(units - 1, 1), 1 - alpha / 2) ** 2 / effective
    centre = (estimate + reach / 2) / (1 + reach)
    half = np.sqrt(reach * (estimate * (1 - estimate) + reach / 4)) / (1 + reach)
    lower, upper = np.clip(centre - half, 0, estimate), np.clip(centre + half, estimate, 1)
    se = np.sqrt(np.where(variance > 0, variance, smoothed * (1 - smoothed) / size))
    return np.where(known, np.minimum(se, 0.5), 0.5), np.where(known, lower, 0), np.where(known, upper, 1)
