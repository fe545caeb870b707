"""Who could have been labelled, and what that implies for weights and for the noise of labelling."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.data.blocks import Block
from debiasglm.errors import IdentificationError, OptionError
from debiasglm.sample import Sample

COV_TYPES = ("default", "HC0", "HC1", "HC2", "HC3", "HAC")
_CLUMPED = 0.7  # labels in fewer than this share of the clusters that a draw of rows would reach were drawn by cluster


class Weighted(Protocol):
    def times(self, factor: Array | float) -> Self: ...


@dataclass(frozen=True)
class Grouping:
    """Groups among the labelled rows, numbered below `count`. Without codes, each row is its own."""

    codes: Array | None = None
    count: int = 0

    def sum(self, values: Array) -> Array:
        return values if self.codes is None else group_sums(values, self.codes, self.count)

    def spread(self, values: Array) -> Array:
        """Give each row its group's value."""
        return values if self.codes is None else values[self.codes]

    def design_effect(self, terms: Array) -> float:
        """How many times more the groups' totals vary than independent rows would make them, and at least 1."""
        return max(float(np.sum(np.square(self.sum(terms))) / (np.sum(np.square(terms)) + 1e-300)), 1.0)

    @cached_property
    def occupied(self) -> int:
        """How many groups have a labelled row."""
        return 0 if self.codes is None else int(np.count_nonzero(np.bincount(self.codes)))


@dataclass(frozen=True)
class LabelDesign:
    """The labelled rows' probabilities, strata and clusters, and the covariance that is asked for."""

    nobs: int
    pi: Array
    #: How many rows each label speaks for: `1/pi`, scaled so that a stratum's labels stand for exactly its rows.
    expansion: Array
    strata: Grouping
    #: The clusters, in each way of clustering.
    ways: tuple[Grouping, ...] = ()
    #: What was drawn for labelling: rows or clusters. If clusters, whether all their rows were then labelled.
    drawn: Grouping = Grouping()
    drawn_whole: bool = False
    cov_type: str = "default"
    maxlags: int | None = None
    #: Whether the expansions add up to the rows, so that only the errors' spread around their mean is noise.
    calibrated: bool = True

    @classmethod
    def of(cls, sample: Sample, cov_type: str = "default", maxlags: int | None = None) -> LabelDesign:
        labeled, nobs = sample.labeled, sample.nobs
        ways = tuple(Grouping(codes, len(ids)) for codes, ids in zip(labeled.clusters, sample.cluster_ids, strict=True))
        _check(sample, ways, cov_type)
        strata = Grouping(labeled.stratum if sample.strata else np.zeros(len(labeled), np.intp), sample.strata or 1)
        counts = [way.count for way in ways] + [sample.strata] * bool(sample.strata)

        def sizes(block: Block) -> tuple[Array, ...]:
            codes = [each for each in (*block.clusters, block.stratum) if each is not None]
            return tuple(np.bincount(each, minlength=count) for each, count in zip(codes, counts, strict=True))

        rows = sample.blocks.sum(sizes) if counts and not sample.is_complete else ()
        # Given how many rows were labelled, equal probabilities are the labelled share, whatever was stated.
        pi = np.full(len(labeled), len(labeled) / nobs) if np.ptp(labeled.pi) == 0 else np.array(labeled.pi)
        expansion = _calibrated(1 / pi, strata, rows[-1] if rows and sample.strata else np.array([nobs]))
        design = cls(nobs, pi, expansion, strata, ways, cov_type=cov_type, maxlags=maxlags)
        for way, size in zip(ways, rows, strict=False):
            labels = way.sum(np.ones((len(pi), 1)))[:, 0]
            whole = not np.any(labels * (size - labels))
            if whole or way.occupied < _CLUMPED * np.sum(1 - (1 - len(pi) / nobs) ** size):
                return replace(design, drawn=way, drawn_whole=whole)
        return design

    @property
    def is_complete(self) -> bool:
        return len(self.pi) == self.nobs

    @property
    def is_adjusted(self) -> bool:
        """Whether the covariance is adjusted for few labels, rather than one of the textbook sandwiches."""
        return self.cov_type in ("default", "HAC") and not (self.is_complete and self.cov_type == "HAC")

    def by_default(self) -> LabelDesign:
        """The design under the default covariance, for choices that the one asked for must not change."""
        return replace(self, cov_type="default")

    def asymptotic(self) -> LabelDesign:
        """The design under the covariance that its own tends to as labels accumulate."""
        return replace(self, cov_type={"default": "asymptotic", "HAC": "HAC"}.get(self.cov_type, "HC0"))

    def uncalibrated(self) -> LabelDesign:
        """The design with the textbook weights, `1/pi`."""
        return replace(self, expansion=1 / self.pi, calibrated=bool(np.allclose(self.expansion * self.pi, 1)))

    def post_stratified(self, strata: Grouping, sizes: Array) -> LabelDesign:
        """The design with other strata, of these sizes, for which their own labels are to stand."""
        return replace(self, strata=strata, expansion=_calibrated(self.expansion, strata, sizes))

    def without_labels(self) -> LabelDesign:
        """The design under which no label counts, so that the stand-ins are taken for true."""
        return replace(self, expansion=np.zeros(len(self.pi)), calibrated=False)

    def corrected[Version: Weighted](self, truth: Iterable[Version], stand_in: Iterable[Version]) -> list[Version]:
        """The correction: weighted versions of the labelled rows, which add up to `m + (psi - m) / pi`."""
        labels = [rows.times(self.expansion) for rows in truth]
        return labels + [rows.times(1 - self.expansion) for rows in stand_in]

    def mean_gaps(self, gaps: Array) -> Array:
        """For each stratum, the part of the labelled rows' gaps that is no noise, as its weight is fixed."""
        if not self.calibrated or not (self.is_adjusted or self.strata.count > 1):
            return np.zeros((self.strata.count, gaps.shape[1]))
        excess = self.expansion[:, None] - 1
        if self.strata.count == 1:
            return excess.T @ gaps / max(excess.sum(), 1e-300)
        return self.strata.sum(excess * gaps) / np.maximum(self.strata.sum(excess), 1e-300)

    def terms(self, stand_in: Array, gaps: Array, mean_gaps: Array, balance: Array | None = None) -> Array:
        """What each labelled row adds to a corrected total. `balance` multiplies what it adds for other rows."""
        for_others = self._excess * (gaps - self.strata.spread(mean_gaps))
        return stand_in + gaps + (for_others if balance is None else for_others @ balance)

    def noise(self, gaps: Array, pi: Array | None = None) -> Array:
        """Rows whose cross-product is the covariance that labelling adds to a total; at another `pi`, if given."""
        factor = np.sqrt(self.expansion * np.maximum((self.expansion if pi is None else 1 / pi) - 1, 0))
        return self.drawn.sum(factor[:, None] * (gaps - self.strata.spread(self.mean_gaps(gaps))))

    def df_resid(self, parameters: int, labels: float | None = None, rows: float | None = None) -> float:
        """The labels less the parameters, or the labelled clusters less one: now, or at planned numbers of each."""
        labels, growth = labels or len(self.pi), (rows or self.nobs) / self.nobs
        limits = [labels - parameters]
        for way in self.ways:
            reached = way.occupied * labels / len(self.pi)
            if self.drawn.codes is None:  # fewer labels, drawn by row, leave most clusters some
                reached = max(reached, min(way.occupied, labels))
            limits.append(min(reached, way.count * growth) - 1)
        return max(min(limits), 1)

    @cached_property
    def _excess(self) -> Array:
        """`expansion - 1`, raised for the degree of freedom that each of several strata's means takes."""
        labels = self.strata.spread(self.strata.sum(np.ones((len(self.pi), 1))))
        lost = self.strata.count > 1 and self.is_adjusted and self.calibrated
        return (self.expansion[:, None] - 1) * (np.sqrt(labels / np.maximum(labels - 1, 1)) if lost else 1)


def pseudo_outcomes(truth: Array, stand_in: Array, expansion: Array) -> Array:
    """`LabelDesign.corrected` for values that are added up as they are. One that was sure of its label stays exact."""
    return truth + (expansion[:, None] - 1) * (truth - stand_in)


def _calibrated(expansion: Array, strata: Grouping, sizes: Array) -> Array:
    """Hajek's weights: each label counts once for its own row, and shares its stratum's unlabelled rows."""
    labels, excess = strata.sum(np.column_stack([np.ones(len(expansion)), expansion - 1])).T
    return 1 + (expansion - 1) * strata.spread((sizes - labels) / np.where(excess > 0, excess, np.inf))


def _check(sample: Sample, ways: tuple[Grouping, ...], cov_type: str) -> None:
    if any(way.occupied < 2 for way in ways):
        raise IdentificationError("All labelled rows are in one cluster. Label rows of several, or drop cluster=.")
    if cov_type == "HAC" and ways:
        raise OptionError("cov_type='HAC' takes the rows as one series, so it cannot be combined with clusters.")
    if (cov_type == "HAC" or len(ways) > 1) and not sample.blocks.in_memory:
        raise OptionError("Two-way clusters and cov_type='HAC' need all rows in memory. Pass data.compute().")
