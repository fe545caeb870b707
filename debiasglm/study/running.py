"""The public function that runs a benchmark."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, starmap
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from debiasglm.data import columns
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, rows
from debiasglm.fitting.call import Call, covariance_type
from debiasglm.fitting.record import FitRecord
from debiasglm.methods.baselines import fit_expert
from debiasglm.methods.dsl import DSL
from debiasglm.methods.fit import regression_of
from debiasglm.moments import Family, get_family
from debiasglm.options import caller_namespace, check_jobs, refuse_unknown, whole_number
from debiasglm.reading import Spec
from debiasglm.reading.positions import kept_rows
from debiasglm.sample import Sample
from debiasglm.study.contenders import choose
from debiasglm.study.draws import Resample
from debiasglm.study.repetition import Experiment, limits
from debiasglm.study.report import Benchmark, Outcomes
from debiasglm.study.sizes import grid
from debiasglm.text.evidence import Texts

_DRAWS_PER_BATCH = 8  # for each process
_UNSUPPORTED = {
    "labeled": "It needs a label on every row, and chooses itself which to hide.",
    "pi": "It needs a label on every row, and chooses itself which to hide.",
    "absorb": "Fixed effects cannot be resampled with the rows. If their levels are large, use C() in the formula.",
    "subset": "Pass the rows that you want as the data.",
    "lam": "The methods 'ppi', 'ppi_original' and 'expert' have lam='auto', 1 and 0.",
}


def benchmark(
    formula: str,
    data: Any,
    pred: Any,
    n_labeled: int | Sequence[int] | None = None,
    n_total: int | Sequence[int] | None = None,
    reps: int = 250,
    *,
    methods: str | Sequence[str] | None = None,
    intervals: bool = True,
    alpha: float = 0.05,
    seed: int | None = 0,
    n_jobs: int = 1,
    progress: bool = True,
    family: Any = "logit",
    q: float | None = None,
    cluster: Any = None,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    cov_type: str | None = None,
    learner: Any = "auto",
    features: str | list[str] | None = None,
    text: Any = None,
    missing: str = "drop",
    engine: str = "patsy",
    **unknown: Any,
) -> Benchmark:
    """Hide most labels of a fully labelled table, and see how near each method comes to the fit on all of them.

    Parameters
    ----------
    formula, pred
        The regression and its predictions, as for `dsl_glm`.
    data : DataFrame
        A pandas, Polars or Arrow table with the true values on every row.
    n_labeled : int or list of int, optional
        How many rows keep their label. By default, ten log-spaced counts from 200 to the total or, if there are
        several totals, 200, 1,000 and 5,000.
    n_total : int or list of int, optional
        How many rows are drawn in all, by default every row. Each total is run with the label counts that fit in it.
    reps : int, default 250
        Repetitions at each size.
    methods : str or list of str, optional
        Any of ``"llm"``, ``"ppi_original"``, ``"ppi"``, ``"dsl_raw"``, ``"dsl"`` and ``"dsl_designed"``, by default
        all that the predictions allow. ``"expert"`` is always run.
    intervals : bool, default True
        Whether to measure coverage and width. That takes a second fit in each repetition, on rows drawn with
        replacement, so that the table is the population which the intervals are meant for.
    alpha : float, default 0.05
        The intervals' level is ``1 - alpha``.
    seed : int or None, default 0
        The same seed gives the same figures, whatever `n_jobs` is and whichever other methods and sizes are run.
    n_jobs : int, default 1
        Processes to use; -1 is one for each core.
    progress : bool, default True
        Whether to show a progress bar.
    cluster : str or array, optional
        Rows are then drawn in whole clusters, and the intervals are clustered. Labels are still hidden row by row.
    learner, features, text
        As for `dsl_glm`. They serve ``"dsl"`` and ``"dsl_designed"``.
    family, q, weights, offset, exposure, cov_type, missing, engine
        As for `dsl_glm`.

    Returns
    -------
    Benchmark
        Its ``table`` has a row per method and size, and ``plot()`` draws the curves.

    Examples
    --------
    >>> import debiasglm as dg
    >>> reviews = dg.datasets.load_sentiment().query("corpus == 'movies'")
    >>> study = dg.benchmark("positive ~ words + negation", reviews, "llm_distilbert", n_labeled=[200], reps=20)
    >>> error = study.table.set_index("method")["relative_rmse"]
    >>> bool(error["dsl"] < error["expert"] == 1)
    True
    """
    refuse_unknown(benchmark, unknown, _UNSUPPORTED)
    reps = whole_number("reps", reps, 1)
    check_jobs(n_jobs)
    seed = int(np.random.default_rng().integers(2**63)) if seed is None else whole_number("seed", seed, 0)
    options = {"features": features, "cluster": cluster, "weights": weights, "offset": offset, "exposure": exposure}
    spec = Spec(
        formula, pred, labeled=True, text=text, missing=missing, engine=engine, namespace=caller_namespace(), **options
    )
    spec = replace(spec, outcome=get_family(family, q).outcome)
    call = Call(DSL(), spec, data, family, q, covariance_type(cov_type, clustered=cluster is not None))
    table, model = _read_complete(call)
    texts = None if text is None else Texts.of(spec, data, table)
    sizes, contenders = grid(n_labeled, n_total, table.nobs), choose(methods, table.layout, learner, text is not None)
    blind = None
    if any(contender.labels == "designed" for contender in contenders.values()):
        blind = replace(call, spec=replace(spec, labeled=False, text=None)).read_again()[0]

    # By the repetitions' own route, so that one with every label has an error of exactly zero.
    with threadpool_limits(1):
        reference = fit_expert(regression_of(Resample.whole(table).sample(table), model, call.cov_type))
    lower, upper = limits(reference, alpha)
    experiment = Experiment(table, blind, texts, model, contenders, call.cov_type, alpha, seed)
    params, ends = _run(experiment, sizes, reps, intervals, n_jobs, progress)
    names = FitRecord.of(call, table, reference).index()
    return Benchmark(params, ends, pd.Series(reference.params, names), upper - lower, alpha)


def _read_complete(call: Call) -> tuple[Sample, Family]:
    if Source.of(call.data).size is None:
        raise OptionError("benchmark needs all rows in memory, so it cannot run on a Dask frame. Pass data.compute().")
    try:
        return call.read()
    except DataError:
        frame, roles, _ = kept_rows(replace(call.spec, labeled=None), Source.of(call.data))
        if lacking := np.sum(~columns.are_filled(frame[name] for name in roles.predicted)):
            raise DataError(
                f"benchmark needs the true values on every row, but they are missing on {rows(lacking)} of "
                f"{len(frame):,}. Pass the labelled rows alone. To plan for more labels than you have, use power() of "
                "a fitted result."
            ) from None
        raise


def _run(
    experiment: Experiment, sizes: dict[int, list[int]], reps: int, intervals: bool, n_jobs: int, progress: bool
) -> tuple[Outcomes, Outcomes]:
    """The estimates, and the ends of the intervals."""
    keys = [(name, n, total) for name in experiment.contenders for total in sizes for n in sizes[total]]
    params: Outcomes = {key: [] for key in keys}
    ends: Outcomes = {key: [] for key in keys}
    purposes = (False, True) if intervals else (False,)
    tasks = [(total, sizes[total], rep, purpose) for rep in range(reps) for total in sizes for purpose in purposes]
    repeat = delayed(wrap_non_picklable_objects(experiment.repeat, keep_wrapper=False))
    with (
        Parallel(n_jobs) as parallel,
        tqdm(None, "benchmark", len(tasks), leave=False, unit="draw", disable=not progress) as shown,
    ):
        # Not every backend can yield results as they come, so the bar moves after each batch.
        for batch in batched(tasks, _DRAWS_PER_BATCH * effective_n_jobs(n_jobs), strict=False):
            for outcomes, (total, _, _, for_intervals) in zip(parallel(starmap(repeat, batch)), batch, strict=True):
                for (name, n), outcome in outcomes.items():
                    (ends if for_intervals else params)[name, n, total].append(outcome)
            shown.update(len(batch))
    return params, ends
