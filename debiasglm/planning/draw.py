"""The public function that chooses the rows to label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.source import Source
from debiasglm.errors import DataError, DebiasError, FewLabelsWarning, IdentificationError, OptionError, warn
from debiasglm.fitting.call import Call
from debiasglm.inference.solver import NoRoot
from debiasglm.learners.label_model import LabelModel
from debiasglm.methods.dsl import DSL
from debiasglm.methods.fit import regression_of
from debiasglm.methods.identification import check_family
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family, get_family
from debiasglm.options import caller_namespace, column_list, generator, is_count
from debiasglm.planning import tables
from debiasglm.planning.aggregates import Documents
from debiasglm.planning.frame import FLOOR, SamplingFrame
from debiasglm.planning.sizes import Sizes, sizes_of
from debiasglm.planning.two_stage import two_stage_draw
from debiasglm.reading import Spec
from debiasglm.reading.positions import row_positions
from debiasglm.sample import Sample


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
    unit: str | None = None,
    unit_data: Any = None,
    uniform: bool = False,
    floor: float | None = None,
    seed: Any = None,
    columns: Sequence[str] | None = None,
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
        How many rows (documents) to draw, or clusters if `cluster` is given.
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
    unit, unit_data : optional
        For a regression on aggregates, as for `dsl_glm`. Units are drawn first and documents within them second, in
        a single wave. A model that is not linear in its aggregates needs whole units: pass the column as `cluster` too.
    uniform : bool
        Give all rows or clusters the same probability: a simple random sample, or a proportional one with `strata`.
    floor : float, default 0.3
        The least probability, as a share of the uniform one, so that the sample also serves other analyses.
    seed : int or numpy.random.Generator, optional
        Makes the draw reproducible.
    columns : (str, str), optional
        The names of the two columns to write. Default: those of `labeled` and `pi`, or else ``("R", "pi")``.
        With `unit`, a third name replaces ``"pi_unit"``.
    overwrite : bool
        Allow those columns to replace existing ones.
    text, features, weights, offset, exposure, absorb, missing, engine
        As for `dsl_glm`. Rows that the formula drops keep the least probability.

    Returns
    -------
    DataFrame
        A copy of `data`, of the same kind, with the boolean column ``R`` and the column ``pi``. After one wave ``pi``
        is each row's probability of being drawn. After more, it is the number that gives ``R / pi`` a mean of 1 on
        every row, which is what keeps the estimate unbiased. With `unit`, ``pi_unit`` is the probability of the row's
        unit; pass it to the fitting function too.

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
    options |= {"cluster": cluster, "text": text, "unit": unit, "unit_data": unit_data, "engine": engine}
    spec = Spec(formula, pred, labeled, pi, missing=missing, namespace=caller_namespace(), **options)
    spec = replace(spec, outcome=get_family(family, q).outcome)
    terms, layers = column_list("target", target), column_list("strata", strata)
    _check_options(spec, terms, layers, uniform, floor)
    source = Source.of(data)
    names = tables.output_names(source.columns, columns, spec, overwrite)
    named: dict[str, list[Any]] = {"strata": layers, "cluster": [cluster], "labeled": [labeled], "pi": [pi]}
    table, lengths = tables.collect(
        source, [source.require(option, name) for option in named for name in named[option] if isinstance(name, str)]
    )
    if not len(table):
        raise DataError("The data has no rows to draw from.")
    goal = _Goal(Call(DSL(), spec, data, family, q), terms, FLOOR if floor is None else floor, uniform)
    new = _in_one_stage(goal, table, layers, n, seed) if unit is None or cluster else _in_two(goal, len(table), n, seed)
    return tables.with_columns(data, dict(zip(names, new, strict=False)), lengths)


@dataclass(frozen=True)
class _Goal:
    """The regression that the labels are for, and how closely the draw is to follow it."""

    call: Call
    target: list[str]
    floor: float
    uniform: bool

    @property
    def blind(self) -> Spec:
        """How to read the table without its labels."""
        pi_unit = None if self.call.spec.unit is None else 1.0
        return replace(self.call.spec, labeled=False, pi=None, pi_unit=pi_unit, cluster=None)

    @property
    def family(self) -> Family:
        return get_family(self.call.family, self.call.q)

    def documents(self) -> Documents:
        whole = self.call.spec.cluster is not None
        return Documents.read(self.blind, self.call.data, self.family, self.target, self.floor, whole)

    def prior_sizes(self, units: Array) -> Sizes | None:
        """Each row's or cluster's size by the predictions alone. A uniform draw's model is checked all the same."""
        if self.call.spec.unit is not None:
            documents = self.documents()
            return None if self.uniform else documents.sizes.by_unit(units[documents.positions], units.max() + 1)
        sample = replace(self.call, spec=self.blind).read()[0]
        check_family(sample, self.family)
        return None if self.uniform else self._sizes(self.blind, sample, None, units)

    def learnt_sizes(self, units: Array) -> Sizes | None:
        """The same by the labels so far, if they can tell."""
        if self.call.spec.unit is None and (regression := _learn(self.call, self.uniform)):
            return self._sizes(self.call.spec, regression.informed, regression.learner, units)
        return None

    def _sizes(self, spec: Spec, sample: Sample, model: LabelModel | None, units: Array) -> Sizes:
        sizes = sizes_of(sample, self.family, self.target, self.floor, model)
        if self.call.spec.cluster is None and not sample.dropped:
            return sizes
        return sizes.by_unit(units[row_positions(spec, Source.of(self.call.data), sample)], units.max() + 1)


def _in_one_stage(goal: _Goal, table: pd.DataFrame, layers: list[str], n: Any, seed: Any) -> list[Array]:
    """Draw rows or whole clusters. A unit's probability is then that of its rows."""
    spec, cluster = goal.call.spec, goal.call.spec.cluster
    earlier = None if spec.labeled is None else tables.read_waves(spec, table)
    units, strata = np.arange(len(table)), tables.group_codes("strata", layers, table)
    if cluster is not None:
        units = tables.group_codes("cluster", [cluster], table)
        strata = tables.strata_of_units(strata, units, cluster)
    available = len(strata) if earlier is None else int(earlier.open_units(units).sum())
    n = _checked_count(n, available, 1 if earlier else strata.max() + 1, "rows" if cluster is None else "clusters")
    random = generator(seed, 0 if earlier is None else int(earlier.labeled.sum()))
    frame = SamplingFrame(units, strata, goal.prior_sizes(units), goal.floor)
    drawn = frame.further_wave(earlier, goal.learnt_sizes(units), n, random) if earlier else frame.first_wave(n, random)
    return [drawn.labeled, drawn.pi, drawn.pi]


def _in_two(goal: _Goal, size: int, n: Any, seed: Any) -> list[Array]:
    """Draw units, then documents. One that the formula drops has no probability."""
    documents = goal.documents()
    n = _checked_count(n, len(documents.unit), 1, "documents")
    drawn = two_stage_draw(documents, n, None if goal.uniform else goal.floor, generator(seed, 0))
    columns = [np.zeros(size, bool), np.full(size, np.nan), np.full(size, np.nan)]
    for column, values in zip(columns, drawn, strict=True):
        column[documents.positions] = values
    return columns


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


def _check_options(spec: Spec, target: list[str], strata: list[str], uniform: bool, floor: Any) -> None:
    if uniform and (target or floor is not None):
        raise OptionError("uniform=True gives all rows one probability, so target= and floor= cannot apply.")
    if floor is not None and not (isinstance(floor, Real) and 0 < float(floor) <= 1):
        raise OptionError(f"floor={floor!r} must be above 0 and at most 1: a share of the uniform probability.")
    if spec.labeled is None and spec.pi is not None:
        raise OptionError("pi= describes earlier waves, so it needs labeled=. To name the new columns, use columns=.")
    if not isinstance(spec.cluster, str | None):
        raise OptionError(f"cluster= takes the name of one column, not {type(spec.cluster).__name__}.")
    if isinstance(spec.labeled, bool | np.bool_):
        raise OptionError(f"labeled={spec.labeled} marks no earlier wave. Pass that wave's column, or leave it out.")
    if spec.unit is not None and spec.cluster is None:
        whole = f"To draw whole units instead, pass cluster={spec.unit!r} too."
        if spec.labeled is not None:
            raise OptionError(
                "A draw of units and then documents cannot take a further wave, as the fit needs the chances of a "
                f"single draw. Draw all the documents at once. {whole}"
            )
        if strata:
            raise OptionError(
                f"With unit=, the draw is stratified by the units' sizes, so strata= cannot apply. {whole}"
            )


def _checked_count(n: Any, available: int, strata: int, unit: str) -> int:
    if not is_count(n, 1):
        raise OptionError(f"n={n!r} must be a whole number of {unit}, at least 1.")
    if available < n:
        raise DataError(f"n={n:,} is more than the {available:,} unlabelled {unit}.")
    if n < strata:
        raise DataError(f"n={n:,} {unit} cannot cover {strata:,} strata. Draw more, or merge strata.")
    return int(n)
