"""The choice of units in one wave, from their needs."""

from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array
from debiasglm.planning.allocation import blend, hedged, one_for_each, proportional, sizes
from debiasglm.planning.needs import Needs
from debiasglm.planning.pivotal import spread_draw
from debiasglm.planning.waves import Earlier, stakes

#: The least probability by default, as a share of the uniform one.
FLOOR = 0.3
#: With this many labels, what they teach about each row's need counts as much as the predictions' hunch.
_LABELS_FOR_HALF = 100


@dataclass(frozen=True)
class Design:
    """The units to choose among. Without `needs`, they all need a label equally."""

    #: Each row's unit, and each unit's stratum.
    units: Array
    strata: Array
    needs: Needs | None
    floor: float

    def first_wave(self, n: int, random: np.random.Generator) -> Earlier:
        chances = one_for_each(self._chances(self._sizes(n), n), self.strata)
        chosen = self._draw(chances, random)
        return Earlier(chosen[self.units], chances[self.units])

    def further_wave(self, earlier: Earlier, learnt: Array | None, n: int, random: np.random.Generator) -> Earlier:
        """Add `n` open units. `learnt` holds their variances according to the labels so far."""
        is_open = earlier.open_units(self.units)
        open_count = int(is_open.sum())
        total = min(round(len(is_open) * self._share_so_far(earlier, is_open)) + n, len(is_open))
        size, before = self._sizes(total), earlier.fixed_chances(self.units)
        if before is None:
            before = self._chances(size, max(total - n, 1))
        stake = stakes(before, self._chances(size, total), n, open_count)
        if learnt is not None:
            trust = 1 / (1 + _LABELS_FOR_HALF / np.count_nonzero(earlier.labeled))
            size = blend(size, sizes(learnt, total, self.floor), trust)

        # A unit drawn now weighs stake / chance, so Neyman's rule makes its chance proportional to stake * size.
        wanted = stake * self._chances(size, total) if self.needs else np.ones(len(stake))
        least = stake * self.floor * total / len(stake)
        least *= min(1, n / least[is_open].sum())
        chances = np.zeros(len(stake))
        chances[is_open] = proportional(wanted[is_open], n, least[is_open], stake[is_open])
        chosen = self._draw(chances, random)
        return earlier.joined(chosen[self.units], stake[self.units], (chances / stake)[self.units])

    def _draw(self, chances: Array, random: np.random.Generator) -> Array:
        return spread_draw(chances, self.strata, self.needs.places if self.needs else None, random)

    def _share_so_far(self, earlier: Earlier, is_open: Array) -> float:
        """The share of the units that earlier waves drew; that of the rows, if they drew parts of clusters."""
        in_parts = (earlier.labeled & is_open[self.units]).any()
        return float(np.mean(earlier.labeled if in_parts else ~is_open))

    def _sizes(self, total: int) -> Array:
        if self.needs is None:
            return np.ones(len(self.strata))
        return hedged(sizes(self.needs.variances, total, self.floor), self.needs.if_useless, total, self.floor)

    def _chances(self, size: Array, total: int) -> Array:
        if self.needs is None:
            return np.full(len(size), total / len(size))
        return proportional(size, total, self.floor * total / len(size))
