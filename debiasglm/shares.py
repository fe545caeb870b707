"""The share of each class."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.data.source import Source
from debiasglm.errors import FewLabelsWarning, OptionError, listing, warn
from debiasglm.methods.shares import estimate_shares
from debiasglm.reading import Sample, Spec, read_sample
from debiasglm.reading.spec import column_list

_OPPOSITES = {"no": "yes", "n": "y", "false": "true", "f": "t"}
_OPPOSITES |= {yes: no for no, yes in _OPPOSITES.items()}


def prevalence(
    outcome: str,
    data: Any,
    pred: Any,
    labeled: Any = None,
    pi: Any = None,
    by: str | list[str] | None = None,
    *,
    cluster: Any = None,
    weights: Any = None,
    features: str | list[str] | None = None,
    subset: Any = None,
    missing: str = "drop",
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Estimate the share of each class, overall or by group, from predictions and a few expert labels.

    Each group's share is corrected by that group's own labels, so it is right even if the model errs
    differently from group to group.

    Parameters
    ----------
    outcome : str
        The column of expert labels: 0/1, booleans or any number of classes.
    data : DataFrame
        A pandas, Polars or Dask frame, or an Arrow table.
    pred : str or list of str
        The predictions of `outcome`: labels, probabilities or scores.
    labeled, pi, cluster, weights, features, subset, missing
        As in `dsl_glm`.
    by : str or list of str, optional
        Columns that define groups or periods.
    alpha : float
        One minus the intervals' level.

    Returns
    -------
    pandas.DataFrame
        A row per group and class, in sorted order, with the columns ``estimate``, ``se``, ``lower`` and
        ``upper``. A group with fewer than two labelled rows (or clusters) has the interval [0, 1] and a
        standard error of 0.5.

    Examples
    --------
    >>> import debiasglm as dg
    >>> dg.prevalence("y", dg.datasets.simulate(), pred="y_llm", by="x3").round(2)
          estimate    se  lower  upper
    x3 y
    0  0  ...
       1  ...
    1  0  ...
       1  ...
    """
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise OptionError(f"alpha={alpha!r} must be between 0 and 1; 0.05 gives 95% intervals.")
    if not isinstance(outcome, str):
        raise OptionError(f"outcome must be the name of the column of labels, not {type(outcome).__name__}.")
    source = Source.of(data)
    groups = [source.require("by", name) for name in column_list("by", by)]
    options = {"cluster": cluster, "weights": weights, "features": features, "subset": subset, "missing": missing}
    formula = f"Q({source.require('outcome', outcome)!r}) ~ 1"
    spec = Spec(formula, pred, labeled, pi, absorb=groups, outcome="classes", open_classes=True, **options)
    return _table(read_sample(spec, data), alpha)


def _table(sample: Sample, alpha: float) -> pd.DataFrame:
    shares, target = estimate_shares(sample, alpha), sample.layout.outcome
    levels = list(target.levels)
    columns = {"estimate": shares.estimate, "se": shares.se, "lower": shares.lower, "upper": shares.upper}
    if len(levels) == 1 and target.is_yes_no:  # no label is an event, or all are: the other class still has a row
        levels.append(_opposite(levels[0]))
        mirrored = [1 - shares.estimate, shares.se, 1 - shares.upper, 1 - shares.lower]
        columns = {name: np.hstack([own, other]) for (name, own), other in zip(columns.items(), mirrored, strict=True)}
    index = pd.Index(levels, name=target.name)
    if sample.absorbed:
        index = pd.MultiIndex.from_product([*sample.absorbed, index])
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    unknown = shares.occurs & (shares.labels < 2)
    if unknown.any() and sample.absorbed:
        warn(
            f"{unknown.sum():,} of {shares.occurs.sum():,} groups have fewer than two labelled rows "
            f"({listing(index.droplevel(-1)[:: len(levels)][unknown])}), so their intervals are [0, 1]. Label more "
            "rows there, or merge groups.",
            FewLabelsWarning,
        )
    return table[np.repeat(shares.occurs, len(levels))].sort_index()


def _opposite(level: Any) -> Any:
    """The other answer, in the same style."""
    if not isinstance(level, str):
        return type(level)(not level)
    word = _OPPOSITES[level.casefold().strip(".!'\"*` ")]
    return word.upper() if level.isupper() else word.title() if level.istitle() else word
