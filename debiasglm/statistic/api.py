"""`debias`: its options, and the reading of each predicted variable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.estimates.estimate import Estimate
from debiasglm.options import check_jobs, column_list, generator
from debiasglm.reading import Spec, read_sample
from debiasglm.reading.positions import row_positions
from debiasglm.statistic.correction import debiased
from debiasglm.statistic.imputed_rows import Imputer, has_classes
from debiasglm.statistic.user_statistic import Statistic


def debias(
    statistic: Statistic,
    data: Any,
    pred: Mapping[str, str | Sequence[str]],
    labeled: Any = None,
    pi: Any = None,
    *,
    cluster: Any = None,
    weights: Any = None,
    features: str | Sequence[str] | None = None,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate any statistic of the true values, from predictions and a few expert labels.

    Parameters
    ----------
    statistic : callable
        ``statistic(rows, weights)`` returns a number or a Series. `rows` is a pandas frame with the table's columns
        and the index 0, 1, ..., whose true columns hold labels or stand-ins of the same kind. `weights` is an array of
        positive numbers, each saying how many rows of the table its row stands for. The statistic must use them in
        every step, and should change smoothly with them.
    data : DataFrame
        A pandas or Polars frame, or an Arrow table.
    pred : dict
        Each true column's prediction, or a list of them: ``{"score": "llm"}``.
    labeled, pi, weights, features
        As in `dsl_glm`.
    cluster : str, optional
        A column whose groups are not independent, or were labelled whole.
    seed : int or numpy.random.Generator, default 0
        The same seed gives the same numbers, with any `n_jobs`.
    n_jobs : int, optional
        How many processes to use, as in joblib. By default one, or all cores if the statistic is slow.

    Returns
    -------
    Estimate
        Named as the statistic's Series is, or ``"value"`` for a number.

    Examples
    --------
    >>> import numpy as np
    >>> import debiasglm as dg
    >>> def correlation(rows, weights):
    ...     (vy, c), (_, vx) = np.cov(rows["y"], rows["x1"], aweights=weights, ddof=0)
    ...     return c / np.sqrt(vy * vx)
    >>> dg.debias(correlation, dg.datasets.simulate(), {"y": "y_llm"}, "R").params.round(1)
    value    0.4
    dtype: float64
    """
    if not callable(statistic):
        raise OptionError(f"statistic must be a function of (rows, weights), not {type(statistic).__name__}.")
    if not isinstance(pred, Mapping) or not pred:
        raise OptionError("pred= must say which true column each prediction is for, as in pred={'score': 'llm'}.")
    check_jobs(n_jobs)
    random = generator(seed)
    source = Source.of(data)
    if source.size is None:
        raise OptionError("The statistic needs its rows in memory. Pass the columns that it uses, after compute().")
    frame = source.data if isinstance(source.data, pd.DataFrame) else source.frame(source.columns)
    spec = Spec("", None, labeled, pi, cluster=cluster, weights=weights, features=features)
    imputers = [_read(source, frame, name, predictions, spec) for name, predictions in pred.items()]
    first, *others = imputers
    if not all(np.array_equal(first.positions, other.positions) for other in others):
        raise DataError("The data has rows that are empty in every column. Drop them.")
    if not all(np.array_equal(first.sample.labeled_mask(), other.sample.labeled_mask()) for other in others):
        raise DataError(f"{listing(pred)} are labelled on different rows. Mark those that have all with labeled=.")
    if len(first.sample.cluster_ids) > 1:
        raise OptionError("debias takes one column of clusters. Pass the one with fewer, larger clusters.")
    return debiased(statistic, frame, imputers, random, n_jobs)


def _read(source: Source, frame: pd.DataFrame, name: str, predictions: Any, spec: Spec) -> Imputer:
    names = [source.require("pred", each) for each in [name, *column_list("pred", predictions)[:1]]]
    chosen = source.frame(names)
    classes = has_classes(chosen[name], chosen[names[-1]])
    kind = "classes" if classes else "number"
    spec = replace(spec, formula=f"Q({name!r}) ~ 1", pred=predictions, outcome=kind, open_classes=classes)
    sample = read_sample(spec, frame)
    return Imputer(sample, row_positions(spec, Source(frame), sample), chosen[name], classes)
