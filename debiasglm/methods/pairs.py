"""The fixed-effect fit of a predicted covariate's errors, estimated from pairs of labelled rows."""

from dataclasses import dataclass

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.errors import IdentificationError
from debiasglm.inference.fixed_effects import FixedEffects, is_nested
from debiasglm.reading import Block

_PROBES = 16
_ENOUGH_PAIRS = 20


@dataclass(frozen=True)
class Pairs:
    """A sum over labelled rows of `errors` times `partners`. Their last column is the outcome's."""

    errors: Array
    partners: Array
    #: 1 if a row's partners are in its own cluster; 2 if not, since leaving it out then removes their terms too.
    reach: float

    @classmethod
    def of(cls, effects: FixedEffects, block: Block, errors: Array, cluster: Array | None) -> Pairs:
        """`errors` are the labelled rows' true values less their stand-ins; `cluster` is the covariance's."""
        labeled = np.flatnonzero(block.labeled)
        pi, level = block.pi[labeled, None], effects.largest[labeled]
        errors = errors * block.weight[labeled, None] / pi
        units = _sampling_units(block, labeled, errors)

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
        return cls(errors, partners - (1 - pi) * own, 1.0 if is_nested(effects.largest, cluster) else 2.0)

    @property
    def linear_term(self) -> tuple[Array, Array]:
        products = self.errors.T @ self.partners
        products = (products + products.T) / 2
        return -products[:-1, -1], -products[:-1, :-1]

    def contributions(self, theta: Array) -> Array:
        residual = np.append(-theta, 1)[:, None]
        both = self.errors[:, :-1] * (self.partners @ residual) + self.partners[:, :-1] * (self.errors @ residual)
        return -self.reach * both / 2


def _sampling_units(block: Block, labeled: Array, errors: Array) -> Array:
    """Number the clusters if whole ones were labelled, else the rows, in an order that ignores the table's."""
    cluster = block.cluster
    if cluster is not None and np.bincount(cluster)[np.unique(cluster[labeled])].sum() == len(labeled):
        return np.asarray(np.unique(cluster[labeled], return_inverse=True)[1])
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
