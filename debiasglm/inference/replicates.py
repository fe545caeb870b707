"""Variances from repeating a computation under changed weights."""

import numpy as np

from debiasglm.arrays import Array

_FEWEST_DF = 3


def influence_df(influences: Array) -> Array:
    """Satterthwaite's degrees of freedom for each column's sum of squares: few if a few units dominate it."""
    squares = np.square(influences / np.maximum(np.abs(influences).max(axis=0), 1e-300))
    return np.maximum(2 * squares.sum(axis=0) ** 2 / np.maximum(np.square(squares).sum(axis=0), 1), _FEWEST_DF)
