"""What a covariance needs when labels or clusters are few. Regressions, shares and the learner all use these."""

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array

_MOST_LEVERAGE = 0.95  # a unit that alone identifies a term would otherwise have infinite influence
#: The degrees of freedom that the learner's expected variance counts for.
LEARNER_FREEDOM = 30.0
#: The share of a pull that steadies the root. The rest only follows the fit that it pulls toward, which errs too.
_STEADYING = 0.3


def left_out(totals: Array, moves: Array, products: Array, power: float = 1.0) -> Array:
    """Units' scores `s_u`, inflated as leaving each out would, given `moves = J^-1 s_u` and `products = J_u moves`.

    Leaving a unit out moves the root by `(J - J_u)^-1 s_u`, which is `J^-1 (s_u + products / (1 - leverage))`:
    exactly so for a single row, and to first order for a cluster.
    """
    size = np.einsum("up,up->u", totals, moves)
    leverage = np.einsum("up,up->u", products, moves) / np.where(size > 0, size, np.inf)
    leverage = np.clip(leverage, 1e-6, _MOST_LEVERAGE)
    return totals + (((1 - leverage) ** -power - 1) / leverage)[:, None] * products


def steadied(observed: Array, expected: Array, freedom: Array, is_reliable: bool) -> Array:
    """A variance seen with `freedom` degrees of freedom, moved toward what the learner expects.

    A few labels often miss the rare errors that drive a variance. The learner's share falls as labels accumulate,
    so a wrong learner cannot mislead for long. A reliable one may also lower the variance, but not by much: a
    large error that the labels do show is in the estimate too.
    """
    shortfall = np.maximum(expected - observed, -is_reliable * expected / 2)
    return observed + shortfall * LEARNER_FREEDOM / (LEARNER_FREEDOM + freedom)


def with_pull(jacobian: Array, pull: Array) -> Array:
    """Only the two together are sure to be positive at the root."""
    if not pull.any():
        return jacobian
    return at_least(jacobian + _STEADYING * pull, _STEADYING * (jacobian + pull))


def compared(matrix: Array, reference: Array) -> tuple[Array, Array, Array]:
    """The ratios r of two covariances along the directions that make both diagonal, and B with `matrix = B r B'`."""
    scale = np.abs(np.diag(reference)) + np.abs(np.diag(matrix))
    jitter = np.diag(1e-10 * scale + 1e-20 * scale.max() + 1e-300)
    ratios, directions = linalg.eigh(matrix + jitter, reference + jitter, check_finite=False)
    return ratios, directions, (reference + jitter) @ directions


def at_least(matrix: Array, floor: Array) -> Array:
    """A difference of covariances, raised to `floor` in each direction where it falls below."""
    ratios, _, back = compared(matrix, floor)
    return (back * np.maximum(ratios, 1)) @ back.T
