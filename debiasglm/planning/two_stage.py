"""Drawing units, and then documents within them, so that the documents are exactly as many as asked for."""

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import DataError
from debiasglm.planning.aggregates import Documents
from debiasglm.planning.allocation import proportional, relative
from debiasglm.planning.pivotal import spread_draw

#: Documents in a drawn unit, where pairs are needed. Fewer give too few pairs, and more leave too few units.
_WITH_PAIRS = 4


def two_stage_draw(documents: Documents, n: int, floor: float | None, random: np.random.Generator) -> list[Array]:
    """Each document's mark, its probability and its unit's. Without a `floor`, probabilities are about equal."""
    unit, lengths = documents.unit, np.bincount(documents.unit)
    due, size = n * lengths / len(unit), np.ones(len(unit))
    if floor is not None:
        size = np.maximum(relative(documents.variance), floor)
        cost = documents.leverage.variance * np.bincount(unit, size) ** 2
        due = proportional(relative(cost), n, floor * due, lengths)
    usual, least = np.minimum(lengths, [[_WITH_PAIRS], [2]] if documents.needs_pairs else [[1], [1]])
    counts = np.maximum(due, usual)
    chances, groups = _first_stage(due / counts, lengths, least, counts, n)
    drawn = spread_draw(chances, groups, None if floor is None else documents.leverage.places, random)

    counts[drawn] = _rounded(proportional(counts[drawn], n, least[drawn], lengths[drawn]), n)
    # The chances of pairs are exact only in a simple random sample.
    within = _within(np.ones(len(unit)) if documents.needs_pairs else size, unit, counts)
    labeled, rows = np.zeros(len(unit), bool), np.flatnonzero(drawn[unit])
    labeled[rows] = spread_draw(within[rows], unit[rows], None, random)
    return [labeled, chances[unit] * within, chances[unit]]


def _first_stage(chances: Array, lengths: Array, least: Array, counts: Array, n: int) -> tuple[Array, Array]:
    """Group the units by how many labels they can take, and give each group a whole number of units.

    Whichever units are then drawn, they can share exactly `n` documents.
    """
    is_sure = chances > 1 - 1e-9
    room = np.where(is_sure, lengths, np.minimum(lengths, counts + 1))
    groups = np.where(is_sure, 0, room).astype(int)
    members, chances = np.bincount(groups), np.where(is_sure, 1, chances)
    due = np.bincount(groups, chances)
    fewest, usual, most = (np.bincount(groups, each) / np.maximum(members, 1) for each in (least, counts, room))
    taken = np.minimum(np.maximum(np.floor(due + 1e-9), 1), members)
    for group in np.argsort(taken - due):
        taken[group] += taken[group] < members[group] and taken @ usual + usual[group] < n + 1e-6
    while taken @ most < n - 1e-6:
        taken[np.argmax(taken < members)] += 1
    if taken @ fewest > n + 1e-6:
        raise DataError(
            f"n={n:,} documents cannot be shared out so that each drawn unit gets enough. Draw {taken @ fewest:,.0f}."
        )
    for group in np.flatnonzero(members):
        chances[groups == group] = proportional(chances[groups == group], taken[group])
    return chances, groups


def _rounded(shares: Array, total: int) -> Array:
    """Whole numbers with the same total, by the largest remainders."""
    counts = np.floor(shares + 1e-9)
    counts[np.argsort(counts - shares, kind="stable")[: total - int(counts.sum())]] += 1
    return counts


def _within(size: Array, unit: Array, counts: Array) -> Array:
    """Chances of at most 1, in proportion to `size`, that add up to each unit's count."""
    is_sure = np.zeros(len(unit), bool)
    while True:
        rate = (counts - np.bincount(unit, is_sure)) / np.maximum(np.bincount(unit, size * ~is_sure), 1e-300)
        chances = np.where(is_sure, 1, size * rate[unit])
        if not (chances > 1).any():
            return chances
        is_sure = chances >= 1
