"""Drawing a fixed number of units with given probabilities, spread over their strata and places."""

import numpy as np
from scipy import spatial

from debiasglm.arrays import Array

_RUNS_PER_DRAW = 64


def spread_draw(chances: Array, strata: Array, places: Array | None, random: np.random.Generator) -> Array:
    """Mark each unit with exactly its chance, and as many in all as the chances add up to.

    Each stratum gets its total chance, rounded up or down. So, nearly, does every neighbourhood among `places`.
    With equal chances, one stratum and no places, this is a simple random sample.
    """
    chosen, order = np.zeros(len(chances), bool), _by_stratum(random.permutation(len(chances)), strata)
    units, left = _delegates(order, chances[order], strata[order], random)
    if places is not None:
        # The leaves of a k-d tree list neighbours together; finer ones than half a draw's worth add nothing.
        leaf = max(1, int(len(units) / left.sum() / 2))
        order = _by_stratum(spatial.cKDTree(places[units], leaf, compact_nodes=False).indices, strata[units])
        units, left = units[order], left[order]
    units, left = _duels(units, left, strata[units], chosen, random)
    shuffled = random.permutation(len(units))
    units, left = _duels(units[shuffled], left[shuffled], np.zeros(len(units), int), chosen, random)
    chosen[units] = left > 0.5  # 0 or 1, but for rounding
    return chosen


def _by_stratum(order: Array, strata: Array) -> Array:
    return order[np.argsort(strata[order], kind="stable")] if strata.any() else order


def _delegates(units: Array, chances: Array, strata: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Let one of each run of unlikely units, picked by its chance, carry the chance of all. Few duels are left."""
    ends = np.cumsum(chances)
    is_last = np.diff(np.floor(ends * _RUNS_PER_DRAW), append=-1) != 0
    is_last[:-1] |= (strata[1:] != strata[:-1]) | (chances[:-1] > 0.5)
    last = np.flatnonzero(is_last)
    first = np.append(0, last[:-1] + 1)
    totals = np.add.reduceat(chances, first)
    picked = np.searchsorted(ends, ends[last] - totals * random.random(len(last)))
    return units[np.clip(picked, first, last)], totals


def _duels(
    units: Array, chances: Array, strata: Array, chosen: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """The pivotal method on sorted strata: settle all units but one of each, and return those with their chances.

    Neighbours duel in rounds. One of a pair is settled, in or out of `chosen`, and the other carries the rest of
    their chance to the next round. No duel changes either's expected chance.
    """
    while True:
        position = np.arange(len(units))
        starts = np.maximum.accumulate(np.where(np.diff(strata, prepend=-1) != 0, position, 0))
        left = np.flatnonzero(((position - starts)[:-1] % 2 == 0) & (strata[1:] == strata[:-1]))
        if not len(left):
            return units, chances
        first, second = chances[left], chances[left + 1]
        total, luck = first + second, random.random(len(left))
        is_in = total > 1
        first_stays = np.where(is_in, luck * (2 - total) >= 1 - second, luck * total < first)
        stays, settled = left + ~first_stays, left + first_stays
        chosen[units[settled]], chances[stays] = is_in, total - is_in
        units, chances, strata = (np.delete(values, settled) for values in (units, chances, strata))
