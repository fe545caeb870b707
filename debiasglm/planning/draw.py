"""The public function that chooses the rows to label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from debiasglm.api import caller_namespace
from debiasglm.data.source import Source
from debiasglm.errors import DataError, DebiasError, FewLabelsWarning, IdentificationError, OptionError, warn
from debiasglm.fitting.call import Call
from debiasglm.inference.solver import NoRoot
from debiasglm.methods.dsl import DSL
from debiasglm.methods.fit import regression_of
from debiasglm.methods.regression import Regression
from debiasglm.moments import get_family
from debiasglm.planning import tables
from debiasglm.planning.frame import FLOOR, SamplingFrame
from debiasglm.planning.sizes import Sizes, sizes_of
from debiasglm.reading import Sample, Spec
from debiasglm.reading.spec import column_list


def draw_sample(
    formula: str,
    data: Any,
    pred: Any,
    n: int,
    *,
    labeled: Any = None,
    pi: Any = None,
    family: Any = "logit",
    q: float | None = None,
    target: str | Sequence[str] | None = None,
    strata: str | Sequence[str] | None = None,
    cluster: str | None = None,
    uniform: bool = False,
    floor: float | None = None,
    seed: Any = None,
    columns: tuple[str, str] | None = None,
    overwrite: bool = False,
    text: Any = None,
    features: Any = None,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    absorb: Any = None,
    missing: str = "drop",
    engine: str = "patsy",
) -> Any:
    """Choose the rows for experts to label: those that are uncertain and that matter for this regression.

    It needs no label, and the true values' columns may be absent. Label the rows that it marks, then pass
    ``labeled="R", pi="pi"`` to a fitting function, or to this one for a further wave.

    Parameters
    ----------
    formula : str
        The regression that the labels are for. It names the true variables.
    data : DataFrame
        A pandas, Polars, Arrow or Dask table with the covariates and the predictions.
    pred : str, list or dict
        The predictions, as for `dsl_glm`. Further models, probabilities and confidences all help to find the
        uncertain rows.
    n : int
        How many rows to draw, or clusters if `cluster` is given.
    labeled, pi : str, optional
        The marks and probabilities of earlier waves, to which `n` more rows are added. The marked rows must have
        their labels. For a uniform pilot, `pi` may be a number or left out. Without `labeled`, no label is read.
    family, q
        The model, as for `dsl_glm`.
    target : str or list of str, optional
        The coefficients, terms or variables that matter. By default all coefficients count equally, each relative to
        its own standard error.
    strata : str or list of str, optional
        Columns whose groups each get their due share of the draw, to within one, and at least one in a first wave.
    cluster : str, optional
        A column whose groups are labelled whole. Pass it to the fitting function too.
    uniform : bool
        Give all rows or clusters the same probability: a simple random sample, or a proportional one with `strata`.
    floor : float, default 0.3
        The least probability, as a share of the uniform one, so that the sample also serves other analyses.
    seed : int or numpy.random.Generator, optional
        Makes the draw reproducible.
    columns : (str, str), optional
        The names of the two columns to write. Default: those of `labeled` and `pi`, or else ``("R", "pi")``.
    overwrite : bool
        Allow those columns to replace existing ones.
    text, features, weights, offset, exposure, absorb, missing, engine
        As for `dsl_glm`. Rows that the formula drops keep the least probability.

    Returns
    -------
    DataFrame
        A copy of `data`, of the same kind, with the boolean column ``R`` and the column ``pi``. After one wave ``pi``
        is each row's probability of being drawn. After more, it is the number that gives ``R / pi`` a mean of 1 on
        every row, which is what keeps the estimate unbiased.

    Examples
    --------
    >>> import debiasglm as dg
    >>> df = dg.datasets.load_sentiment()
    >>> experts = df.pop("positive")
    >>> formula, pred = "positive ~ words + negation", ["llm_flan_base", "prob_flan_base"]
    >>> df = dg.draw_sample(formula, df, pred, n=100, seed=1)
    >>> df["positive"] = experts.where(df["R"])
    >>> df = dg.draw_sample(formula, df, pred, n=200, labeled="R", pi="pi", seed=2)
    >>> df["positive"] = experts.where(df["R"])
    >>> dg.dsl_glm(formula, df, pred, labeled="R", pi="pi").n_labeled
    300
    """
    options = {"features": features, "weights": weights, "offset": offset, "exposure": exposure, "absorb": absorb}
    spec = Spec(formula, pred, labeled, pi, cluster=cluster, text=text, missing=missing, engine=engine, **options)
    spec = replace(spec, outcome=get_family(family, q).outcome, namespace=caller_namespace())
    terms, layers = column_list("target", target), column_list("strata", strata)
    _check_options(spec, terms, uniform, floor)
    source, floor = Source.of(data), FLOOR if floor is None else floor
    names = tables.output_names(source.columns, columns, spec, overwrite)
    named: dict[str, list[Any]] = {"strata": layers, "cluster": [cluster], "labeled": [labeled], "pi": [pi]}
    table, lengths = tables.collect(
        source, [source.require(option, name) for option in named for name in named[option] if isinstance(name, str)]
    )
    if not len(table):
        raise DataError("The data has no rows to draw from.")
    earlier = None if labeled is None else tables.read_waves(spec, table)

    units = np.arange(len(table)) if cluster is None else tables.group_codes("cluster", [cluster], table)
    unit_strata = tables.group_codes("strata", layers, table)
    if cluster is not None:
        unit_strata = tables.strata_of_units(unit_strata, units, cluster)
    available = len(unit_strata) if earlier is None else int(earlier.open_units(units).sum())
    least = 1 if earlier else unit_strata.max() + 1
    n = _checked_count(n, available, least, "rows" if cluster is None else "clusters")
    random = _generator(seed, 0 if earlier is None else int(earlier.labeled.sum()))

    call, blind = Call(DSL(), spec, data, family, q), replace(spec, labeled=False, pi=None, cluster=None)

    def measured(spec: Spec, sample: Sample, learner: Any = None) -> Sizes:
        sizes = sizes_of(sample, model, terms, floor, learner)
        if cluster is None and not sample.dropped:
            return sizes
        return sizes.by_unit(units[tables.positions(spec, source, sample)], len(unit_strata))

    sample, model = replace(call, spec=blind).read()
    frame = SamplingFrame(units, unit_strata, None if uniform else measured(blind, sample), floor)
    if earlier is None:
        drawn = frame.first_wave(n, random)
    else:
        regression = _learn(call, uniform)
        learnt = measured(spec, regression.informed, regression.learner) if regression else None
        drawn = frame.further_wave(earlier, learnt, n, random)
    return tables.with_columns(data, {names[0]: drawn.labeled, names[1]: drawn.pi}, lengths)


def _learn(call: Call, uniform: bool) -> Regression | None:
    """Check the labels so far. If they are sound but too few or too alike to fit, say so: more are on their way."""
    sample = None
    try:
        sample, family = call.read()
        regression = regression_of(sample, family)
        return regression if not uniform and regression.learner else None
    except (DebiasError, NoRoot) as error:
        if sample is None and not isinstance(error, IdentificationError):
            if not isinstance(error, DataError):
                raise
            with suppress(IdentificationError):  # this raises too, unless all that is wrong is a class without a label
                replace(call, spec=replace(call.spec, open_classes=True)).read()
        if not uniform:
            warn(f"The labels so far cannot guide this wave, so it follows the predictions. {error}", FewLabelsWarning)
    return None


def _check_options(spec: Spec, target: list[str], uniform: bool, floor: Any) -> None:
    if uniform and (target or floor is not None):
        raise OptionError("uniform=True gives all rows one probability, so target= and floor= cannot apply.")
    if floor is not None and not (isinstance(floor, Real) and 0 < float(floor) <= 1):
        raise OptionError(f"floor={floor!r} must be above 0 and at most 1: a share of the uniform probability.")
    if spec.labeled is None and spec.pi is not None:
        raise OptionError("pi= describes earlier waves, so it needs labeled=. To name the new columns, use columns=.")
    if not isinstance(spec.cluster, str | None):
        raise OptionError(f"cluster= takes the name of one column, not {type(spec.cluster).__name__}.")


def _checked_count(n: Any, available: int, strata: int, unit: str) -> int:
    if isinstance(n, bool) or not isinstance(n, Real) or not float(n).is_integer() or n < 1:
        raise OptionError(f"n={n!r} must be a whole number of {unit}, at least 1.")
    if available < float(n):
        raise DataError(f"n={n:,} is more than the {available:,} unlabelled {unit}.")
    if n < strata:
        raise DataError(f"n={n:,} {unit} cannot cover {strata:,} strata. Draw more, or merge strata.")
    return int(float(n))


def _generator(seed: Any, labels: int) -> np.random.Generator:
    """A stream of its own for each wave, as one seed used twice would tie a wave's luck to the last one's."""
    try:
        return np.random.default_rng([int(np.random.default_rng(seed).integers(2**63)), labels])
    except (TypeError, ValueError) as error:
        raise OptionError(f"seed={seed!r} must be a whole number, 0 or more, or a NumPy generator.") from error
