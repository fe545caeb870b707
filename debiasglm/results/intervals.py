"""Tests and intervals from estimates and standard errors."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from debiasglm.arrays import Array
from debiasglm.errors import OptionError


def p_values(statistic: Array, df: float) -> Array:
    """Two-sided, from the t distribution; from the normal if `df` is infinite."""
    far = -np.abs(statistic)
    return 2 * (special.stdtr(df, far) if np.isfinite(df) else special.ndtr(far))


def interval(estimate: Array, se: Array, df: float, alpha: float) -> tuple[Array, Array]:
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise OptionError(f"alpha={alpha!r} must be between 0 and 1; 0.05 gives a 95% interval.")
    half = -se * (special.stdtrit(df, alpha / 2) if np.isfinite(df) else special.ndtri(alpha / 2))
    return estimate - half, estimate + half


def ratio(top: Array, bottom: Array) -> Array:
    """A quotient that is NaN, without a warning, where both are zero."""
    with np.errstate(all="ignore"):
        return top / bottom


def estimate_table(estimate: Array, se: Array, df: float, alpha: float, index: pd.Index) -> pd.DataFrame:
    """A row per estimate, with its test against zero and its interval."""
    statistic = ratio(estimate, se)
    columns = {"estimate": estimate, "se": se, "statistic": statistic, "pvalue": p_values(statistic, df)}
    lower, upper = interval(estimate, se, df, alpha)
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}, index)
