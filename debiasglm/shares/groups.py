"""Class shares by group: the learner's mean in the group, corrected by the group's own labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import OptionError
from debiasglm.inference.design import Grouping, LabelDesign, pseudo_outcomes
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.freedom import satterthwaite
from debiasglm.inference.grouped import Cells, Covariance, Totals, grouped_sandwich
from debiasglm.inference.small_sample import LEARNER_FREEDOM, steadied
from debiasglm.learners.default import Learnt
from debiasglm.moments import Rows
from debiasglm.moments.shares import Share
from debiasglm.sample import Block, Sample
from debiasglm.shares.proportions import wilson

MOST_GROUPS = 1_000_000
_MOST_COVARIANCES = 50_000_000
_LEAST_ERRORS = 0.1  # labels that are all alike do not make a share certain
_FEWEST_IN_PART = 10  # labels, for a group's part of a stratum to be worth a correction of its own


@dataclass(frozen=True)
class Shares:
    """Arrays have a row for each group and, if they have columns, one for each class."""

    estimate: Array
    covariance: Covariance
    df: Array
    #: Gives the intervals' ends at a quantile for each group.
    limits: Callable[[Array], tuple[Array, Array]]
    #: The cells whose share the labels cannot tell from 0, and the groups of which they tell nothing.
    may_be_absent: Array
    unknown: Array


def expectations(sample: Sample, design: LabelDesign) -> tuple[Callable[[Block], Array], Array]:
    """A block's expected outcome by its predictions, and that of the labelled rows as if each had no label."""
    y = sample.labels
    if sample.is_complete or not np.ptp(y, axis=0).any():
        mean = np.average(y, axis=0, weights=sample.labeled.weight)
        return lambda block: np.tile(mean, (len(block), 1)), np.tile(mean, (len(y), 1))
    model = Learnt.fit(sample, design, uses_design=False)
    return lambda block: model.mean(0, block, block.x), model.held_out().mean(0, sample.labeled, sample.labeled.x)


@dataclass(frozen=True)
class _Coder:
    """Numbers each row's group, and its part: the rows that are in one group and one stratum."""

    shape: tuple[int, ...]
    strata: int
    #: The parts that occur, among all combinations.
    parts: pd.Index | None = None

    def part(self, block: Block) -> Array:
        group = np.zeros(len(block), np.intp)
        for codes, count in zip(block.groups, self.shape, strict=True):
            group = group * count + codes
        keys = group if block.stratum is None else group * self.strata + block.stratum
        return keys if self.parts is None else self.parts.get_indexer(keys)


class GroupedLabels:
    """A sample's rows by group, with the learner's expectations and the design that corrects each group apart."""

    def __init__(self, sample: Sample, full: bool, pool: bool) -> None:
        self.sample, labeled = sample, sample.labeled
        coder = _Coder(tuple(map(len, sample.groups)), sample.strata or 1)
        if (count := math.prod(coder.shape)) > MOST_GROUPS:
            raise OptionError(f"by= makes {count:,} combinations, and the limit is {MOST_GROUPS:,}. Use fewer.")
        sizes = sample.blocks.sum(lambda block: Totals.of(coder.part(block), np.ones((len(block), 1))))
        coder = _Coder(coder.shape, coder.strata, pd.Index(sizes.keys))
        #: The combinations of the grouping columns that occur, and each part's position among them.
        self.occurring, self.group_of = np.unique_inverse(sizes.keys // coder.strata)
        self.cells = Cells(len(self.occurring), sample.labels.shape[1], full)
        _refuse_huge(self.cells, is_dense=pool or bool(sample.cluster_ids))

        design, part = LabelDesign.of(sample), coder.part(labeled)
        self.group = self.group_of[part]
        stratum_of = self._post_strata(part, sizes.sums[:, 0], sizes.keys % coder.strata)
        rows = np.bincount(stratum_of, sizes.sums[:, 0])
        self.design = design.post_stratified(Grouping(stratum_of[part], len(rows)), rows)
        self.rows = np.bincount(self.group_of, sizes.sums[:, 0])

        (expected, held_out), group_of = expectations(sample, design), self.group_of

        def unlabeled(block: Block) -> Unlabeled:
            part = coder.part(block)
            stand_in = Rows(group_of[part], expected(block), block.weight)
            return Unlabeled.of([stand_in], replace(block, stratum=stratum_of[part]))

        blocks, share = sample.blocks.map(unlabeled), Share(self.cells.groups)
        truth, self.fitted, held = (
            Rows(self.group, y, labeled.weight) for y in (sample.labels, expected(labeled), held_out)
        )
        self.equation = Equation(share, self.design, [truth], [held], lambda: blocks, 1.0)
        #: The equation that takes the learner at its word.
        self._by_learner = replace(self.equation, truth=[self.fitted], stand_in=[self.fitted])
        totals, self.mass = self._by_learner.evaluate(share.start(truth)[0])
        self.modelled = totals / self.mass
        # The estimate corrects the learner that saw every label; only its variance needs the held-out one.
        change = pseudo_outcomes(truth.y, self.fitted.y, self.design.expansion) - self.fitted.y
        self.correction = self.cells.sums(self.group, labeled.weight[:, None] * change) / self.mass
        #: How much of its group each label speaks for.
        self.reach = self.design.expansion * labeled.weight / self.mass[self.group, 0]

    def _post_strata(self, part: Array, sizes: Array, stratum: Array) -> Array:
        """The parts whose labels stand for them alone. In a group with a thin one, all are taken together."""
        is_whole = np.bincount(stratum)[stratum] == 1
        is_thin = ~is_whole & (np.bincount(part, minlength=len(sizes)) < np.minimum(sizes, _FEWEST_IN_PART))
        is_merged = np.bincount(self.group_of, is_thin)[self.group_of] > 0
        return pd.factorize(np.where(is_merged, -1 - self.group_of, np.arange(len(sizes))))[0]

    @cached_property
    def counts(self) -> list[tuple[Array, Array]]:
        """For each way of clustering, or for rows: each group's labelled units, and their degrees of freedom."""
        cells, labeled = self.cells, self.sample.labeled
        # A row that was sure to be labelled tells nothing of those that were not.
        is_complete = np.bincount(self.group, minlength=cells.groups) == self.rows
        telling = np.flatnonzero((self.design.pi < 1) | is_complete[self.group])
        counts = []
        for codes in labeled.clusters or [np.arange(len(labeled))]:
            shares = self.reach[telling, None] ** (1 if labeled.clusters else 2)
            totals = Totals.of((codes * cells.groups + self.group)[telling], shares)
            units, first, second = cells.sums(totals.keys % cells.groups, totals.sums ** np.arange(3)).T
            counts.append((units, np.maximum(satterthwaite(first, second), 1)))
        return counts

    def covariance(self, shares: Array, equation: Equation | None = None) -> Covariance:
        dfs = [df for _, df in self.counts]
        return grouped_sandwich(equation or self.equation, shares, self.cells, self.mass, dfs)

    @cached_property
    def units(self) -> tuple[Array, Array]:
        """Each group's units and degrees of freedom. A way in which it is a single cluster does not count."""
        units, df = np.swapaxes(self.counts, 0, 1)
        return units.max(axis=0), np.where(units > 1, df, df.max(axis=0)).min(axis=0)

    @cached_property
    def modelled_covariance(self) -> Covariance:
        """That of the groups' mean expectations, had other rows been drawn from the population."""
        return self.covariance(self.modelled, self._by_learner)

    @cached_property
    def label_variances(self) -> Array:
        """The mean variance of a class's indicator under the learner."""
        share, zero = self.equation.moment, 0 * self.modelled

        def sums(rows: Rows) -> Array:
            return share.sums(replace(rows, y=rows.y * (1 - rows.y)), zero)[0]

        return (sums(self.fitted) + self.equation.unlabeled_sum(lambda part: sums(part.stack[0]))) / self.mass

    @cached_property
    def unseen(self) -> Array:
        return self.cells.sums(self.group, self.sample.labels) == 0


def _refuse_huge(cells: Cells, is_dense: bool) -> None:
    entries = cells.groups ** (1 + is_dense) * cells.classes**2
    if cells.full and entries > _MOST_COVARIANCES:
        raise OptionError(
            f"The covariance of {cells.groups:,} groups and {cells.classes} classes would have {entries:,} entries, "
            f"and the limit is {_MOST_COVARIANCES:,}. Use fewer groups, or as_frame=True."
        )


def on_simplex(shares: Array) -> Array:
    shares = np.maximum(shares, 0)
    return shares / shares.sum(axis=1, keepdims=True)


def separate_shares(grouped: GroupedLabels) -> Shares:
    """Each group's shares by its own labels."""
    cells, design, group, reach = grouped.cells, grouped.design, grouped.group, grouped.reach
    corrected = grouped.modelled + grouped.correction
    observed = grouped.covariance(corrected)
    (units, df), variance = grouped.units, cells.variances(observed)
    size, unknown = 1 / np.maximum(cells.sums(group, reach**2)[:, 0], 1e-12), units < 2
    if not design.is_complete:
        # Few labels may show too few errors. A group's may also be more than the learner expects, so only raise.
        doubt = grouped.fitted.y * (1 - grouped.fitted.y)
        noise, fourth = (cells.sums(group, reach[:, None] ** power * doubt) for power in (2, 4))
        expected = noise + cells.variances(grouped.modelled_covariance)
        variance = steadied(variance, expected, noise**2 / np.maximum(fourth, 1e-300), is_reliable=False)
        variance = np.maximum(variance, _LEAST_ERRORS / (size[:, None] + 1) ** 2)
        df = df + LEARNER_FREEDOM * (not grouped.sample.cluster_ids)
    shortfall = np.where(unknown[:, None], 0.25, np.maximum(variance - cells.variances(observed), 0))
    covariance = cells.scaled(observed, 1.0 * ~unknown) + cells.with_variances(shortfall)
    estimate = on_simplex(corrected)
    limits = partial(wilson, estimate, _trials(estimate, variance, size[:, None], design.is_complete))
    return Shares(estimate, covariance, df, limits, grouped.unseen | unknown[:, None], unknown)


def _trials(estimate: Array, variance: Array, size: Array, is_complete: bool) -> Array:
    """How many plain labels would give this variance, after Korn and Graubard. The group has `size` labels' worth.

    Near 0 or 1, a higher share would be made of events that the predictions miss, so half a miss is added.
    """
    if is_complete:
        return np.where(variance > 1e-20, estimate * (1 - estimate) / np.maximum(variance, 1e-20), size)
    smoothed = (estimate * size + 0.5) / (size + 1)
    return np.asarray(smoothed * (1 - smoothed) / (variance + 0.5 * ((1 - 2 * estimate) / (size + 1)) ** 2))
