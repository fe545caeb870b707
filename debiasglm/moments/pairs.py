"""The fixed-effect fit of a predicted covariate's errors, estimated from pairs of labelled rows."""

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.data.blocks import Block
from debiasglm.errors import IdentificationError
from debiasglm.moments.fixed_effects import FixedEffects
from debiasglm.moments.moment import Rows

_PROBES = 16
_ENOUGH_PAIRS = 20


def products_of(first: Array, second: Array, weight: Array | float = 1.0) -> list[Rows]:
    """Signed rows whose Gram matrix is the symmetric product of two. Their last column is the outcome's.

    A linear model's score is linear in the Gram matrix, so these rows add that product to any such model.
    """
    # Equal lengths keep the difference of squares exact, whatever the two are measured in.
    balance = np.sqrt((np.linalg.norm(first) or 1) / (np.linalg.norm(second) or 1))
    ends = [(first / balance + sign * second * balance, sign / 4 * weight * np.ones(len(first))) for sign in (1, -1)]
    return [Rows(values[:, :-1], values[:, -1:], signed) for values, signed in ends]


def shared_errors(effects: FixedEffects, block: Block, errors: Array, drawn: Array | None) -> list[Rows]:
    """Rows that take `e'Pe` off the normal equations, given the labelled rows' true values less their stand-ins.

    `drawn` numbers the labelled rows' clusters if those were drawn whole.
    """
    labeled = np.flatnonzero(block.labeled)
    pi, level = block.pi[labeled, None], effects.largest[labeled]
    errors = errors * block.weight[labeled, None] / pi
    units = _sampling_units(block, labeled, errors, drawn)

    def level_fit(cells: Array) -> Array:
        return group_sums(errors, cells, cells.max() + 1)[cells] / effects.mass[level, None]

    own = level_fit(np.unique(level * (units.max() + 1) + units, return_inverse=True)[1])
    # Rows of one level may be labelled together more or less often than independent draws would be.
    partners = (level_fit(level) - own) * (_pair_scale(effects, block) - 1 if units.max() + 1 == len(units) else 0)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES * (len(effects.factors) > 1), units.max() + 1))
    for column in np.flatnonzero(errors.any(axis=0)):
        # Random signs cancel the pairs across units, which leaves the other factors' share of `own`.
        for sign in signs[:, units]:
            loads = sign * errors[:, column]
            first = np.bincount(level, loads, len(effects.mass)) / effects.mass
            own[:, column] += sign * (effects.solve(loads, labeled) - first[level]) / _PROBES
        partners[:, column] += effects.solve(errors[:, column], labeled)
    # A pair from one unit is labelled with chance pi, not pi squared.
    return products_of(errors, partners - (1 - pi) * own, -1)


def _sampling_units(block: Block, labeled: Array, errors: Array, drawn: Array | None) -> Array:
    """Number the clusters if whole ones were labelled, else the rows, in an order that ignores the table's."""
    if drawn is not None:
        return np.asarray(np.unique(drawn, return_inverse=True)[1])
    return np.argsort(np.lexsort([np.abs(errors).sum(axis=1), *(codes[labeled] for codes in block.absorbed)]))


def _pair_scale(effects: FixedEffects, block: Block) -> float:
    """The weight of all pairs within the largest factor's levels, over the labelled pairs' estimate of it."""

    def pairs(weight: Array, rows: Array | slice, mass: Array | float) -> float:
        level, count = effects.largest[rows], len(effects.mass)
        return float(np.sum((np.bincount(level, weight, count) ** 2 - np.bincount(level, weight**2, count)) / mass) / 2)

    labeled, everything = np.flatnonzero(block.labeled), slice(None)
    seen = pairs(np.ones(len(labeled)), labeled, 1.0)
    expected = pairs(np.full(len(block), len(labeled) / len(block)), everything, 1.0)
    if max(seen, expected) < _ENOUGH_PAIRS:
        return 1.0
    if not seen:
        raise IdentificationError(
            "No level of absorb= has two labelled rows, so the errors that a predicted covariate shares within a "
            "level cannot be measured. Label a second row in some levels, chosen at random."
        )
    estimate = pairs(block.weight[labeled] / block.pi[labeled], labeled, effects.mass)
    return pairs(block.weight, everything, effects.mass) / estimate
