"""From each unit's need of a label to its probability of getting one."""

import numpy as np
from scipy import optimize

from debiasglm.arrays import Array

_ROUNDS = 3
#: The most that useless predictions may add to the coefficients' mean log variance, against a uniform sample.
_MOST_LOSS = np.log(1.07)
_HEDGES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7)


def proportional(size: Array, total: float, least: Array | float = 0.0, most: Array | float = 1.0) -> Array:
    """Shares of `total` in proportion to the positive `size`, but held between `least` and `most`."""

    def shares(log_factor: float) -> Array:
        return np.clip(size * np.exp(log_factor), least, most)

    plain = size * (total / size.sum())
    if np.all(plain >= least) and np.all(plain <= most):
        return plain
    low, high = np.log(total / size.sum()) - 30, np.log(np.max(most / size)) + 1e-9
    for end, sign in ((low, 1), (high, -1)):
        if sign * (shares(end).sum() - total) >= -1e-12 * total:  # the bounds leave nothing to choose
            return shares(end)
    return shares(optimize.brentq(lambda at: np.log(shares(at).sum() / total), low, high, xtol=1e-13))


def coefficient_weights(variances: Array, counts: Array, floor: float) -> Array:
    """The weights that lead to the least geometric mean of the coefficients' variances, and to sizes of mean 1.

    For fixed weights, Neyman's rule gives each row the root of its weighted variance. Each round weights a
    coefficient by one over the variance that the last round left it. A row stands for `counts` rows.
    """
    noise = counts
    for _ in range(_ROUNDS):
        left = noise @ variances
        weights = 1 / np.where(left > 0, left, np.inf)
        noise = _noise(variances @ weights, counts, floor)
    return weights / (np.average(np.sqrt(variances @ weights), weights=counts) or 1) ** 2


def hedge(variance: Array, safe: Array, if_useless: Array, counts: Array, floor: float) -> float:
    """The least share of the `safe` variances that, mixed in, makes useless predictions cost little."""
    if_useless = if_useless[:, if_useless.any(axis=0)]

    def loss(share: float) -> float:
        noise = _noise((1 - share) * variance + share * safe, counts, floor)
        return float(np.sum(np.log(noise @ if_useless / (counts @ if_useless)) - _MOST_LOSS))

    return next((share for share in _HEDGES if loss(share) <= 0), 1.0)


def relative(variance: Array, counts: Array | None = None) -> Array:
    """Neyman's sizes, with a mean of 1."""
    size = np.sqrt(variance)
    return np.maximum(size / (np.average(size, weights=counts) or 1), 1e-6)


def _noise(variance: Array, counts: Array, floor: float) -> Array:
    """Roughly the factor by which a row's variance enters the estimate's, against a uniform sample's."""
    size = np.maximum(relative(variance, counts), floor)
    return counts * np.average(size, weights=counts) / size


def one_for_each(chances: Array, strata: Array) -> Array:
    """Raise every stratum's total chance to at least 1, at the expense of the others."""
    totals = np.bincount(strata, chances)
    if totals.min() >= 1:
        return chances
    raised = proportional(totals, totals.sum(), 1.0, np.maximum(totals, 1))
    return np.minimum(chances * (raised / totals)[strata], 1)
