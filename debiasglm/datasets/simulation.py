"""Simulated data with a known truth."""

import numpy as np
import pandas as pd
from scipy.special import expit

from debiasglm.errors import OptionError

#: The coefficients of the logit ``y ~ x1 + x2 + x3 + x4`` that `simulate` draws from.
TRUE_PARAMS = {"Intercept": -0.5, "x1": 1.0, "x2": -0.5, "x3": 0.5, "x4": 0.0}


def simulate(n: int = 10_000, n_labeled: int = 500, seed: int | None = 0) -> pd.DataFrame:
    """Simulate a binary outcome, a prediction whose errors depend on the covariates, and a labelled sample.

    The logit of ``y`` on ``x1`` to ``x4`` has the coefficients -0.5 (intercept), 1, -0.5, 0.5 and 0. The
    prediction leans toward 1 as ``x4`` grows, so a regression on it finds an effect that is not there.

    Parameters
    ----------
    n : int
        Rows.
    n_labeled : int
        Rows that keep their true outcome, drawn uniformly.
    seed : int or None
        Seed of the draw.

    Returns
    -------
    pandas.DataFrame
        ``y`` (NaN where unlabelled), the predicted label ``y_llm`` and its probability ``p_llm``, ``x1`` to
        ``x4``, the labelled flag ``R`` and its probability ``pi``.

    Examples
    --------
    >>> import debiasglm as dg
    >>> int(dg.datasets.simulate(n=1000, n_labeled=200)["y"].count())
    200
    """
    if not 0 <= n_labeled <= n or n < 1:
        raise OptionError(f"n_labeled={n_labeled} must be between 0 and n={n}, and n at least 1.")
    random = np.random.default_rng(seed)
    x = {"x1": random.normal(size=n), "x2": random.normal(size=n), "x3": random.integers(2, size=n)}
    x["x4"] = random.normal(size=n)
    y = random.random(n) < expit(TRUE_PARAMS["Intercept"] + sum(TRUE_PARAMS[name] * x[name] for name in x))
    log_odds = np.where(y, 2.5, -2.5) + 0.8 * x["x4"] + random.logistic(size=n)
    labeled = random.permutation(n) < n_labeled
    outcomes = {"y": np.where(labeled, y, np.nan), "y_llm": (log_odds > 0).astype(int), "p_llm": expit(log_odds)}
    return pd.DataFrame(outcomes | x | {"R": labeled.astype(int), "pi": n_labeled / n})
