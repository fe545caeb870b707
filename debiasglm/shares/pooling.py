"""Shares of small groups that borrow from one another, by a Fay-Herriot model of their corrections.

A group's true correction is a common level, plus a slope times how far its expected shares are from the others', plus
a part of its own. The slope is there because one learner for all groups understates their differences. The own part
has the variance `spread * v ** power`, where `v` is that of a label under the learner. The labels tell both numbers.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from debiasglm.arrays import Array
from debiasglm.errors import OptionError
from debiasglm.inference.grouped import Totals
from debiasglm.shares.groups import GroupedLabels, Shares, on_simplex
from debiasglm.shares.proportions import beta_limits

_FEWEST_GROUPS = 4  # with fewer, their level, slope and spread cannot be told apart
_SPREADS = np.geomspace(1e-5, 3, 30)
#: Groups may differ as samples do, or by a shift in each class's log odds.
_POWERS = (1, 1.5, 2)


@dataclass(frozen=True)
class _Pooled:
    """The corrections under one prior, and the variance of their own parts."""

    log_posterior: float
    corrections: Array
    for_table: Array
    for_population: Array
    #: The weight of the common part, its change for a standard error of the slope, and the variance of its level.
    borrowed: Array
    of_slope: Array
    of_level: Array


@dataclass(frozen=True)
class _Corrections:
    """Each cell's correction by its group's own labels. It misses the population's by the variance `noise`."""

    values: Array
    noise: Array
    #: The part of the noise that is there because the table is a sample itself.
    finite: Array
    tilt: Array
    #: 1 for a group with labels, less the share of its classes that the others imply.
    counts: Array

    def fit(self, prior: Array) -> _Pooled:
        precision = self.counts / (self.noise + prior)
        level = precision / precision.sum(axis=0)
        centred = self.tilt - np.sum(level * self.tilt, axis=0)
        # A ridge says that the slope is of the order of 1, which matters if the predictions hardly differ by group.
        information = np.sum(precision * centred**2) + 1
        slope = np.sum(precision * centred * self.values) / information
        residual = self.values - np.sum(level * self.values, axis=0) - slope * centred
        volume = np.sum(self.counts * np.log(self.noise + prior)) + np.log(information)
        volume += self.counts.max() * np.log(precision.sum(axis=0)).sum()
        kept = (self.counts > 0) * (prior + self.finite) / (prior + self.noise)
        return _Pooled(
            -(volume + np.sum(precision * residual**2)) / 2,
            self.values - (1 - kept) * residual,
            (1 - kept) * (prior + self.finite),
            kept**2 * self.noise + (1 - kept) ** 2 * prior,
            1 - kept,
            centred / np.sqrt(information),
            np.sum(level**2 * (self.noise + prior), axis=0),
        )


def pooled_shares(grouped: GroupedLabels) -> Shares:
    cells, chances, has_labels = grouped.cells, grouped.modelled, grouped.units[0][:, None] > 0
    if has_labels.sum() < _FEWEST_GROUPS:
        raise OptionError(
            f"pool=True learns how groups differ from their labels, and needs labels in {_FEWEST_GROUPS} or more "
            f"groups of by=, not {has_labels.sum()}."
        )
    variances = np.maximum(grouped.label_variances, 0.5 / len(grouped.group))  # a class may have escaped the labels
    squares = np.maximum(cells.sums(grouped.group, grouped.reach**2), 1e-12)
    finite = variances / grouped.rows[:, None]
    noise = np.maximum(variances * squares * _design_effect(grouped, variances * squares), finite)
    tilt = chances - np.average(chances, axis=0, weights=grouped.mass[:, 0])
    corrections = _Corrections(grouped.correction, noise, finite, tilt, has_labels * (1 - 1 / max(cells.classes, 2)))

    # Averaging over the priors keeps intervals honest where the labels leave the spread in doubt.
    relative = variances / (np.sum(variances**2) / variances.sum())
    grid = [(spread, power) for spread in _SPREADS for power in _POWERS]

    def fit(spread: float, power: float) -> _Pooled:
        return corrections.fit(spread * variances * relative ** (power - 1))

    posterior = special.softmax([fit(*each).log_posterior + np.log(each[0]) / 2 for each in grid])  # flat on the root
    sums: list[Array] = [np.zeros(1)] * 7
    for share, each in zip(posterior, grid, strict=True):
        if share > 1e-12:
            _, *parts = vars(fit(*each)).values()
            sums = [total + share * part for total, part in zip(sums, [parts[0] ** 2, *parts], strict=True)]
    second, correction, for_table, for_population, borrowed, of_slope, of_level = sums

    # The intervals are to hold for the table's own shares, and for those of the population behind it.
    sampled = grouped.modelled_covariance
    own = np.maximum(for_population, for_table - cells.variances(sampled)) + np.maximum(second - correction**2, 0)
    sources = np.concatenate([of_slope[None], _level_sources(of_level, cells.groups)]) * borrowed
    sources -= sources.sum(axis=2, keepdims=True) * variances / variances.sum(axis=1, keepdims=True)
    covariance = sampled + cells.with_variances(own) + cells.shared(sources)
    estimate = on_simplex(chances + correction - correction.sum(axis=1, keepdims=True) * own / own.sum(axis=1)[:, None])
    df = np.full(cells.groups, min(grouped.design.df_resid(1), has_labels.sum() - 2))  # the groups tell the spread
    variance = cells.variances(covariance)
    may_be_absent = grouped.unseen & (estimate < 2 * np.sqrt(variance))
    limits = partial(beta_limits, estimate, variance)
    return Shares(estimate, covariance, df, limits, may_be_absent, np.zeros(cells.groups, bool))


def _design_effect(grouped: GroupedLabels, expected: Array) -> float:
    """The noise that the corrections show over what the learner expects, which clusters and uneven `pi` change."""
    cells, group, reach, labeled = grouped.cells, grouped.group, grouped.reach[:, None], grouped.sample.labeled
    gaps = grouped.sample.labels - grouped.equation.stand_in[0].y
    gaps = reach * (gaps - cells.sums(group, reach * gaps)[group])
    codes = labeled.clusters[0] if labeled.clusters else np.arange(len(labeled))
    totals = Totals.of(codes * cells.groups + group, np.column_stack([reach, gaps]))
    squares = cells.sums(totals.keys % cells.groups, totals.sums**2)
    room = np.maximum(1 - squares[:, 0], 0)  # what centring leaves of a variance
    weight = (grouped.counts[0][0] > 1) / np.maximum(squares[:, 0], 1e-12) ** 2
    seen, foreseen = weight @ squares[:, 1:].sum(axis=1), weight @ (room * expected.sum(axis=1))
    doubt = 10 * np.mean(grouped.label_variances.sum(axis=1)) + 1e-12  # ten labels that bear the learner out
    return float((seen + doubt) / (foreseen + doubt))


def _level_sources(variances: Array, groups: int) -> Array:
    """Independent errors that all groups share, one for each class. Centring them will take out what is added here."""
    roots = np.sqrt(variances / np.maximum(1 - variances / variances.sum(), 0.5))
    return np.broadcast_to(np.diag(roots)[:, None], (len(roots), groups, len(roots)))
