"""Figures over repetitions, each with its Monte Carlo standard error.

An argument has a row for each repetition, which is NaN if its fit failed, and a column for each coefficient.
"""

import numpy as np

from debiasglm.arrays import Array

Figure = tuple[float, float]


def mean(values: Array) -> Figure:
    """The mean over repetitions and coefficients. Only the repetitions are independent."""
    by_rep = values[_fitted(values)].mean(axis=1)
    return (float(by_rep.mean()) if len(by_rep) else np.nan), _standard_error(by_rep)


def root_mean_square(values: Array) -> Figure:
    square, se = mean(values**2)
    return _root(square, se)


def relative_rmse(errors: Array, baseline: Array) -> Figure:
    """The root of the coefficients' mean ratio of squared errors, on the repetitions in which both fits exist."""
    both = _fitted(errors) & _fitted(baseline)
    top, bottom = errors[both] ** 2, baseline[both] ** 2
    if not bottom.any(axis=0).all():
        return np.nan, np.nan
    ratios = top.mean(axis=0) / bottom.mean(axis=0)
    # The delta method, which credits the luck that two methods share on the same labels.
    influence = ((top - ratios * bottom) / bottom.mean(axis=0)).mean(axis=1)
    return _root(float(ratios.mean()), _standard_error(influence))


def failures(values: Array) -> int:
    return int(np.count_nonzero(~_fitted(values)))


def _fitted(values: Array) -> Array:
    return np.asarray(~np.isnan(values).all(axis=1))


def _standard_error(by_rep: Array) -> float:
    if len(by_rep) < 2:
        return np.nan
    return float((by_rep - by_rep[0]).std(ddof=1) / np.sqrt(len(by_rep)))  # exactly 0 if nothing varies


def _root(square: float, se: float) -> Figure:
    return square**0.5, se / (2 * square**0.5) if square else se
