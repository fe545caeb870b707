"""The units to choose among, and the choice of some in one wave."""

from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array
from debiasglm.planning.allocation import one_for_each, proportional, relative
from debiasglm.planning.pivotal import spread_draw
from debiasglm.planning.sizes import Sizes
from debiasglm.planning.waves import Waves, stakes

#: The least probability by default, as a share of the uniform one.
FLOOR = 0.3
#: With this many labels, what they teach about each row's size counts as much as the prior.
_LABELS_FOR_HALF = 100


@dataclass(frozen=True)
class SamplingFrame:
    """Rows or clusters. Without `sizes`, they all need a label equally."""

    #: Each row's unit, and each unit's stratum.
    units: Array
    strata: Array
    sizes: Sizes | None
    floor: float = FLOOR

    def first_wave(self, n: int, random: np.random.Generator) -> Waves:
        chances = one_for_each(self._chances(self.sizes, n), self.strata)
        chosen = spread_draw(chances, self.strata, self.sizes.places if self.sizes else None, random)
        return Waves(chosen[self.units], chances[self.units])

    def further_wave(self, earlier: Waves, learnt: Sizes | None, n: int, random: np.random.Generator) -> Waves:
        """Add `n` open units. `learnt` holds their sizes according to the labels so far."""
        is_open, sizes = earlier.open_units(self.units), self.sizes
        total = min(round(len(is_open) * self._share_so_far(earlier, is_open)) + n, len(is_open))
        before = earlier.fixed_chances(self.units)
        if before is None:
            before = self._chances(sizes, max(total - n, 1))
        stake = stakes(before, self._chances(sizes, total), n, int(is_open.sum()))
        if sizes and learnt:
            trust = 1 / (1 + _LABELS_FOR_HALF / np.count_nonzero(earlier.labeled))
            mixed = (1 - trust) * relative(sizes.variance) ** 2 + trust * relative(learnt.variance) ** 2
            sizes = Sizes(mixed, learnt.places)

        # A unit drawn now weighs stake / chance, so Neyman's rule makes its chance proportional to stake * size.
        wanted = stake * self._chances(sizes, total) if sizes else np.ones(len(stake))
        least = stake * self.floor * total / len(stake)
        least *= min(1, n / least[is_open].sum())
        chances = np.zeros(len(stake))
        chances[is_open] = proportional(wanted[is_open], n, least[is_open], stake[is_open])
        chosen = spread_draw(chances, self.strata, sizes.places if sizes else None, random)
        return earlier.joined(chosen[self.units], stake[self.units], (chances / stake)[self.units])

    def _share_so_far(self, earlier: Waves, is_open: Array) -> float:
        """The share of the units that earlier waves drew; that of the rows, if they drew parts of clusters."""
        in_parts = (earlier.labeled & is_open[self.units]).any()
        return float(np.mean(earlier.labeled if in_parts else ~is_open))

    def _chances(self, sizes: Sizes | None, total: int) -> Array:
        share = total / len(self.strata)
        if sizes is None:
            return np.full(len(self.strata), share)
        return proportional(relative(sizes.variance), total, self.floor * share)
