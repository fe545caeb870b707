"""Intervals for a share, at a quantile of the normal or t distribution."""

from typing import Any

import numpy as np
from scipy import special

from debiasglm.arrays import Array


def wilson(share: Any, trials: Array, quantile: Any) -> tuple[Array, Array]:
    """Wilson's limits, for a share that is as precise as one among so many trials."""
    added = quantile**2 / trials
    centre, half = share + added / 2, np.sqrt(added * (share * (1 - share) + added / 4))
    return np.clip((centre - half) / (1 + added), 0, share), np.clip((centre + half) / (1 + added), share, 1)


def beta_limits(share: Array, variance: Array, quantile: Array) -> tuple[Array, Array]:
    """Those of the beta distribution with this mean and variance. The mean is kept a little away from 0 and 1."""
    margin = np.clip(np.sqrt(variance) / 2, 1e-12, 0.5)
    mean, tail = np.clip(share, margin, 1 - margin), special.ndtr(-quantile)
    size = np.maximum(mean * (1 - mean) / np.maximum(variance, 1e-14) - 1, 1)
    lower, upper = (special.betaincinv(mean * size, (1 - mean) * size, level) for level in (tail, 1 - tail))
    return np.minimum(lower, share), np.maximum(upper, share)
