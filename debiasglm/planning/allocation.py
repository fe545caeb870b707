"""From each unit's need of a label to its probability of getting one."""

import numpy as np
from scipy import optimize

from debiasglm.arrays import Array

_ROUNDS = 3
#: The most that useless predictions may add to the coefficients' mean log variance, against a uniform sample.
_MOST_LOSS = np.log(1.07)
_HEDGES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7)


def proportional(size: Array, total: float, least: Array | float = 0.0, most: Array | float = 1.0) -> Array:
    """Shares of `total` in proportion to the positive `size`, but held between `least` and `most`."""

    def shares(log_factor: float) -> Array:
        return np.clip(size * np.exp(log_factor), least, most)

    low, high = np.log(total / size.sum()) - 30, np.log(np.max(most / size)) + 1e-9
    for end, sign in ((low, 1), (high, -1)):
        if sign * (shares(end).sum() - total) >= -1e-12 * total:  # the bounds leave nothing to choose
            return shares(end)
    return shares(optimize.brentq(lambda at: np.log(shares(at).sum() / total), low, high, xtol=1e-13))


def sizes(variances: Array, total: int, floor: float) -> Array:
    """Each unit's due of `total` labels, with mean 1, for the least geometric mean of the coefficients' variances.

    For fixed weights on the coefficients, Neyman's rule gives each unit the root of its weighted variance.
    Each round weights a coefficient by one over the variance that the last round left it.
    """
    left = variances.sum(axis=0)
    for _ in range(_ROUNDS):
        size = np.sqrt(variances @ (1 / np.where(left > 0, left, np.inf)))
        if not size.any():
            return np.ones(len(size))
        size /= size.mean()
        left = _noise(size, total, floor) @ variances
    return np.maximum(size, 1e-6)


def hedged(size: Array, if_useless: Array, total: int, floor: float) -> Array:
    """Move the sizes toward those for useless predictions, until such predictions would cost little."""
    if_useless = if_useless[:, if_useless.any(axis=0)]
    uniform = _noise(np.ones(len(size)), total, floor) @ if_useless

    def loss(size: Array) -> float:
        return float(np.sum(np.log(_noise(size, total, floor) @ if_useless / uniform)) - len(uniform) * _MOST_LOSS)

    if loss(size) <= 0:
        return size
    safe = sizes(if_useless, total, floor)
    mixes = (blend(size, safe, share) for share in _HEDGES)
    return next((mix for mix in mixes if loss(mix) <= 0), safe)


def blend(size: Array, other: Array, share: float) -> Array:
    """The sizes for a mixture of two beliefs, whose variances average."""
    mixed = np.sqrt((1 - share) * size**2 + share * other**2)
    return np.asarray(mixed / mixed.mean())


def _noise(size: Array, total: int, floor: float) -> Array:
    """Roughly `1/pi - 1`, by which a unit's variance enters the estimate's."""
    size = np.maximum(size, floor)
    return np.asarray(1 / np.minimum(size * total / size.sum(), 0.99) - 1)


def one_for_each(chances: Array, strata: Array) -> Array:
    """Raise every stratum's total chance to at least 1, at the expense of the others."""
    totals = np.bincount(strata, chances)
    if totals.min() >= 1:
        return chances
    raised = proportional(totals, totals.sum(), 1.0, np.maximum(totals, 1))
    return np.minimum(chances * (raised / totals)[strata], 1)
