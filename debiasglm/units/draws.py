"""Labelling in two phases: a unit gets some labels or none, and given some, each document has its chance."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.errors import IdentificationError, SamplingError, listing
from debiasglm.sample import Block, Sample

_ROUNDING = 1.05  # how far a rounded pi may exceed its pi_unit
#: Independent draws give a unit's count about the variance of its mean. Below this share of it, counts were fixed.
_EVEN = 0.3
_FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Draw:
    """How the labelled documents fell among the units."""

    #: For every unit: its documents, its labelled ones, and its chance of having any, which is NaN if unknown.
    sizes: Array
    counts: Array
    pi_unit: Array
    #: For every labelled document: its unit, and its chance given that the unit has labels.
    unit: Array
    chance: Array
    #: Each drawn unit's chance of getting a label, if its documents were drawn independently rather than counted out.
    reach: Array | None = None

    @classmethod
    def of(cls, sample: Sample, stated: Array | None) -> Draw:
        """Work out the draw from the documents, whose clusters are the units, and from `pi_unit` if it was given."""
        ids, unit = sample.cluster_ids[0], sample.labeled.clusters[0]
        counts, first = np.bincount(unit, minlength=len(ids)), np.ones(len(ids)) if stated is None else stated
        sizes = sample.blocks.sum(lambda block: np.bincount(block.clusters[0], minlength=len(counts)))
        drawn, pi = counts > 0, sample.labeled.pi
        _check_stated(sample, first, drawn)
        second = np.minimum(pi / first[unit], 1)
        typical = np.bincount(unit, second, len(ids)) / np.maximum(counts, 1)
        is_equal = np.allclose(second, typical[unit])
        if np.array_equal(counts[drawn], sizes[drawn]) and (is_equal or sample.is_complete):
            return cls(sizes, counts, np.where(drawn, first * typical, np.nan), unit, np.ones(len(unit)))

        due = sample.blocks.sum(lambda block: np.bincount(block.clusters[0], block.pi, len(first))) / first
        # Only the documents of a drawn unit need a pi, and only the labelled ones if all have the same.
        gaps = drawn & np.isnan(due)
        due = np.where(gaps, sizes * typical, due)
        is_even = np.sum(np.square(counts - due)[drawn]) <= _EVEN * due[drawn].sum()
        is_simple = is_equal and np.allclose(due[drawn], (sizes * typical)[drawn])
        if (drawn.all() and (is_even or is_simple)) or (is_even and stated is not None):
            # Given its count, a unit's labels are a sample of that size, whatever the count might have been.
            chance = (counts / sizes)[unit] if is_simple else np.minimum(second * counts[unit] / due[unit], 1)
            return cls(sizes, counts, first, unit, np.where((counts == sizes)[unit], 1, chance))

        if gaps.any():
            raise SamplingError(
                f"pi is missing on unlabelled documents of {listing(ids[gaps])}. A unit's chance of having a label "
                "depends on all its documents, so give each its probability, or pass pi_unit= if units were drawn."
            )
        reach = -np.expm1(sample.blocks.sum(partial(_log_missed, first)))
        if stated is None:
            _refuse_clumps(sample, reach, drawn)
        elif abs(len(unit) - due[drawn].sum()) < abs(len(unit) - np.sum(due[drawn] / reach[drawn])):
            return cls(sizes, counts, first, unit, second, reach)  # every drawn unit was given a label
        return cls(sizes, counts, first * reach, unit, np.minimum(second / reach[unit], 1), reach)

    @cached_property
    def labeled(self) -> Array:
        return self.counts > 0

    @property
    def is_whole(self) -> bool:
        """Whether the labelled units' aggregates are known exactly."""
        return bool((self.chance == 1).all() and (self.counts == self.sizes)[self.labeled].all())

    def total(self, values: Array) -> Array:
        """For every unit, the sums of its labelled documents' rows."""
        return group_sums(values, self.unit, len(self.sizes))

    def noise(self, errors: Array, divisors: Array, weight: Array, needs_pairs: bool) -> Array:
        """For each labelled unit, an unbiased estimate of the covariance of its estimated aggregates.

        `errors` has a row per labelled document, and an aggregate is its unit's sum over a column of `divisors`.
        The estimate is the square of the estimated error, less an estimate of the true error's square. That needs
        single documents for its diagonal and pairs for the rest. A unit outside the regression has no `weight`.
        """
        square, singles, pairs = self._squares(errors / divisors[self.unit])
        if self.reach is None and not self._is_lone.any():
            return square - singles - pairs
        counts = self.counts[(weight > 0) & (self.reach is not None or ~self._is_lone)]
        if (seen := int(counts @ (counts - 1)) // 2) < _FEWEST_PAIRS:
            if not needs_pairs:
                return square - singles
            raise IdentificationError(
                f"Only {seen} pairs of labelled documents share a unit. An aggregate on the right of the formula "
                f"needs {_FEWEST_PAIRS} or more, to measure the errors that a unit's documents share. Label two or "
                "more documents in more units, as draw_sample(unit=) does, or label whole units."
            )
        # The pairs stand for exactly the weight of all pairs, however often they were labelled together.
        known = (weight * self.sizes * (self.sizes - 1.0)) @ (1 / np.square(divisors, dtype=float))
        expansion = weight[self.labeled] / (1 if self.labeled.all() else self.pi_unit[self.labeled])
        scale = np.sqrt(known / np.einsum("u,ujj->j", expansion, self._squares(1 / divisors[self.unit])[2]))
        return square - singles - pairs * np.outer(scale, scale)

    def _squares(self, values: Array) -> tuple[Array, Array, Array]:
        """The square of each labelled unit's estimated total, and its true square's parts: singles and pairs."""

        def sums(rows: Array) -> Array:
            return group_sums(rows, place, int(self.labeled.sum()))

        def squares(weight: Array) -> Array:
            products = np.einsum("i,ij,ik->ijk", weight, terms, terms)
            return sums(products.reshape(len(terms), -1)).reshape(-1, *products.shape[1:])

        def outer(rows: Array) -> Array:
            return rows[:, :, None] * rows[:, None]

        place = np.cumsum(self.labeled)[self.unit] - 1
        terms, doubt = values / self.chance[:, None], 1 - self.chance
        square, singles = outer(sums(terms)), squares(self.chance)
        if self.reach is not None:
            return square, singles, (square - squares(np.ones(len(terms)))) / self.reach[self.labeled, None, None]
        # Deville's estimate of the variance, which is the exact one for a simple random sample.
        mass, spread = sums(np.column_stack([doubt, doubt**2])).T[:, :, None, None]
        with np.errstate(all="ignore"):
            variance = (squares(doubt) - outer(sums(terms * doubt[:, None])) / mass) / (1 - spread / mass**2)
        pairs = square - singles - np.where(mass > 0, variance, 0)
        return square, singles, np.where(self._is_lone[self.labeled, None, None], 0, pairs)

    @cached_property
    def _is_lone(self) -> Array:
        """The units in which just one label stands for the unlabelled documents."""
        return self.total(1.0 * (self.chance < 1)[:, None])[:, 0] == 1


def _log_missed(first: Array, block: Block) -> Array:
    """For each unit, the log of the chance that independent draws label none of its documents."""
    unit = block.clusters[0]
    return np.bincount(unit, np.log1p(-np.minimum(block.pi / first[unit], 1 - 1e-16)), len(first))


def _check_stated(sample: Sample, first: Array, drawn: Array) -> None:
    ids, unit = sample.cluster_ids[0], sample.labeled.clusters[0]
    if (wrong := (first <= 0) | (first > 1) | (np.isnan(first) & drawn)).any():
        raise SamplingError(
            f"pi_unit must be a probability in (0, 1], but is {listing(np.unique(first[wrong]))} for "
            f"{listing(ids[wrong])}. Pass each unit's chance of being drawn, not a weight or a percentage."
        )
    if (over := sample.labeled.pi > _ROUNDING * first[unit]).any() and not sample.is_complete:
        raise SamplingError(
            f"pi exceeds pi_unit in {listing(ids[np.unique(unit[over])])}. pi is a document's overall probability: "
            "pi_unit times its chance within a drawn unit."
        )


def _refuse_clumps(sample: Sample, reach: Array, drawn: Array) -> None:
    """Raise if independent draws of documents would have reached many more units, or many fewer."""
    known = ~np.isnan(reach)
    expected, seen = reach[known].sum(), np.count_nonzero(drawn[known])
    if known.all() and abs(seen - expected) > max(0.1 * expected, 5 * np.sqrt(reach @ (1 - reach)) + 1):
        raise SamplingError(
            f"The {sample.n_labeled:,} labelled documents are in {seen:,} units of {sample.cluster_ids[0].name!r}, but "
            f"a draw of documents would reach about {expected:,.0f}. If units were drawn first, pass each unit's "
            "probability as pi_unit= and each document's overall one as pi=."
        )
