"""A further wave of labels, and the `pi` that keeps all waves together unbiased.

With `W = R / pi` so far, a new draw `S` with chances `p`, and a `stake` that depends on no label and no draw,

    W' = (1 - stake) W + stake (R + (1 - R) S / p)

has mean 1 however `p` was chosen: the bracket has mean 1 given everything before this wave.
"""

from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array
from debiasglm.planning.allocation import proportional

#: A unit that earlier waves oversampled still gets this part of its due, as the labels may show that it needs more.
_LEAST_DUE = 0.2


@dataclass(frozen=True)
class Waves:
    """The waves so far, by row. `pi` may be NaN on unlabelled rows."""

    labeled: Array
    pi: Array

    def open_units(self, units: Array) -> Array:
        """The mask of the units that still have an unlabelled row."""
        return np.bincount(units, ~self.labeled) > 0

    def fixed_chances(self, units: Array) -> Array | None:
        """Each unit's chance so far, unless a row's `pi` may depend on whether it was drawn.

        Chances fixed beforehand are equal or add up to the count drawn; those of an adaptive wave do neither.
        """
        chances = np.bincount(units, self.pi) / np.bincount(units)
        drawn = np.count_nonzero(~self.open_units(units))
        return chances if np.ptp(self.pi) == 0 or abs(chances.sum() - drawn) < 1e-9 * drawn else None

    def joined(self, drawn: Array, stake: Array, pi: Array) -> Waves:
        """After a wave that drew open rows with the chances `stake * pi`."""
        stayed = 1 / ((1 - stake) / np.where(self.labeled, self.pi, 1) + stake)
        return Waves(self.labeled | drawn, np.minimum(np.where(self.labeled, stayed, pi), 1))


def stakes(before: Array, goal: Array, n: int, open_count: int) -> Array:
    """The new wave's stake in each unit's weight, given its chance `before` and the chance it should have in all.

    If the wave draws as the goal foresees, the weight is then one over the chance of being drawn in any wave,
    which is the weight of least variance.
    """
    room = 1 - before
    due = np.maximum(goal - before, _LEAST_DUE * goal * n / goal.sum())
    gain = proportional(due, n, 0.0, room)
    stake = np.divide(gain, room * (before + gain), out=np.ones(len(room)), where=room > 1e-12)
    # No chance may exceed its stake, or pi would exceed 1. Leave room for n, whichever units are still open.
    capacity = np.partition(stake, open_count - 1)[:open_count].sum()
    lift = max(n - capacity, 0) / max(open_count - capacity, 1e-12)
    return np.clip(stake + lift * (1 - stake), 1e-12, 1)
