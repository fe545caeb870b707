"""Drawing a fixed number of units with given probabilities, spread over their strata and places."""

import numpy as np
from scipy import spatial

from debiasglm.arrays import Array


def spread_draw(chances: Array, strata: Array, places: Array | None, random: np.random.Generator) -> Array:
    """Mark each unit with exactly its chance, and as many in all as the chances add up to.

    Each stratum gets its total chance, rounded up or down. So, nearly, does every neighbourhood among `places`.
    With equal chances, one stratum and no places, this is a simple random sample.
    """
    order = random.permutation(len(chances))
    if places is not None:
        # The leaves of a k-d tree list neighbours together; finer ones than half a draw's worth add nothing.
        leaf = max(1, int(len(chances) / chances.sum() / 2))
        order = order[spatial.cKDTree(places[order], leafsize=leaf, compact_nodes=False).indices]
    order = order[np.argsort(strata[order], kind="stable")]
    chosen = np.zeros(len(chances), bool)
    units, left = _duels(order, chances[order], strata[order], chosen, random)
    shuffled = random.permutation(len(units))
    units, left = _duels(units[shuffled], left[shuffled], np.zeros(len(units), int), chosen, random)
    chosen[units] = left > 0.5  # 0 or 1, but for rounding
    return chosen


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
