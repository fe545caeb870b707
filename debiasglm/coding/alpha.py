"""Krippendorff's alpha and its interval, in time that is linear in the number of labels."""

import numpy as np
import pandas as pd
from scipy import stats

from debiasglm.arrays import Array
from debiasglm.inference.freedom import df_of_influences
from debiasglm.shares.proportions import wilson


def krippendorff(documents: Array, values: Array, level: str) -> tuple[float, float, float]:
    """Alpha with its 95% interval, from labels whose documents are numbered from 0 and each have two or more."""
    if np.ptp(values) == 0:
        return np.nan, np.nan, np.nan
    sizes, count = np.bincount(documents), len(values)
    if level == "ordinal":  # Krippendorff's ordinal distance is that between midranks
        values = stats.rankdata(values)
    within = np.bincount(documents, _distances(values, documents, level))
    remoteness = _distances(values, np.zeros_like(documents), level)
    overall = np.bincount(documents, remoteness)
    observed, expected = within / (sizes - 1), overall.sum()
    ratio = (count - 1) * observed.sum() / expected
    if len(sizes) < 3:
        return 1 - ratio, -1.0, 1.0

    # The jackknife leaves out whole documents, as they are what was drawn.
    rest = expected - 2 * overall + within
    others = (count - 1 - sizes) * (observed.sum() - observed)
    ratios = np.divide(others, rest, out=np.zeros(len(sizes)), where=rest > 1e-12 * expected)
    variance = (len(sizes) - 1) * ratios.var()
    df = len(sizes) - 1.0
    if variance > 1e-20 * ratio**2:
        df = min(df, float(df_of_influences(ratios - ratios.mean())))
        # A rare class may not have been agreed on yet. Allow for what a few more unanimous documents could do.
        unanimous = ratio * expected / (expected + 2 * sizes.mean() * remoteness)
        trials = ratio * (2 - ratio) / np.array([variance + 4 * np.mean((unanimous - ratio) ** 2), variance])
    else:  # all documents look alike, so count the disagreements that chance would have brought
        trials = np.full(2, 2 * len(sizes) * (1 - np.sum((np.unique_counts(values).counts / count) ** 2)))
    # Like a share's, the variance of (1 - alpha) / 2 shrinks toward either end. Each end has its own trials.
    least, most = wilson(ratio / 2, trials, stats.t.ppf(0.975, df))
    return 1 - ratio, 1 - 2 * most[1], 1 - 2 * least[0]


def _distances(values: Array, groups: Array, level: str) -> Array:
    """Each label's total distance from the labels of its group."""
    sizes = np.bincount(groups)
    if level == "nominal":
        pairs = pd.factorize(groups * (values.max() + 1) + values)[0]
        return sizes[groups] - np.bincount(pairs)[pairs]
    values = values - values[np.unique(groups, return_index=True)[1]][groups]  # so that equal labels give exactly 0
    squares = (values - (np.bincount(groups, values) / sizes)[groups]) ** 2
    return sizes[groups] * squares + np.bincount(groups, squares)[groups]
