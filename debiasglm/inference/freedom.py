"""Degrees of freedom by Satterthwaite's rule: few if a few units, or one uncertain part, carry a variance."""

import numpy as np

from debiasglm.arrays import Array, ratio

_FEWEST_SEEN = 3


def satterthwaite(variance: Array, squared_shares: Array) -> Array:
    """Of a variance, given the sum of squares of its units' expected shares."""
    return variance**2 / np.maximum(squared_shares, 1e-300 + 1e-12 * variance**2) - 1


def df_of_shares(shares: Array) -> Array:
    """Of each column's sum, given a row of expected shares for each unit."""
    return np.maximum(satterthwaite(shares.sum(axis=0), np.square(shares).sum(axis=0)), 1)


def df_of_sum(first: Array, first_df: Array, second: Array, second_df: Array) -> Array:
    """Of the sum of two variances that were estimated apart, after Welch. It is NaN where both are zero."""
    return ratio((first + second) ** 2, first**2 / first_df + second**2 / second_df)


def combined_df(gradient: Array, variances: Array, df: Array) -> Array:
    """For each row of weights, the harmonic mean of the values' df, weighted by their shares of its variance."""
    least = df.min(initial=np.inf)
    if (df == least).all():
        return np.full(gradient.shape[:-1], least)
    shares = np.square(gradient) * variances
    combined = ratio(shares.sum(axis=-1), shares @ (1 / df))
    return np.where(np.isnan(combined), least, combined)


def df_of_influences(influences: Array) -> Array:
    """Of each column's sum of squares, where only the observed squares can tell how much they vary."""
    squares = np.square(influences / np.maximum(np.abs(influences).max(axis=0), 1e-300))
    return np.maximum(satterthwaite(squares.sum(axis=0), len(squares) * squares.var(axis=0) / 2) + 1, _FEWEST_SEEN)
