"""Reading a table that has no labels yet, by letting each main prediction stand in for its true value."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError
from debiasglm.fitting.call import Call
from debiasglm.formula.formula import Formula
from debiasglm.reading import Spec
from debiasglm.reading.roles import Roles

_MOST_CLASSES = 30
_RAREST_CLASS = 0.002  # rarer answers are taken for stray text or codes
_SCORE_CUTS = (0.25, 0.5, 0.75)


class _EveryName:
    """Columns among which a formula finds any variable, so that it can be parsed before they exist."""

    def __contains__(self, name: object) -> bool:
        return name not in ("np", "pd")


def labeled_by_predictions(call: Call) -> Call:
    """The same model on a private frame, in which every row's true values are its predictions."""
    frame = call.data
    spec, private = replace(call.spec, labeled=True, pi=None), frame.copy(deep=False)
    for name in _absent_truths(spec, frame):
        private[name] = np.nan
    roles = Roles.resolve(spec, Source.of(private))[0]
    formula = roles.formula
    for name, predictions in roles.predicted.items():
        if not predictions:
            raise OptionError(f"pred= must name the column that holds the prediction of {name!r}.")
        dtypes = Source.of(private).select([name, predictions[0]], {}, None)[1]
        kind = spec.outcome if name == formula.outcome.bare else _kind_in_terms(name, formula, dtypes[name])
        private[name] = _defined(name, _stand_in(frame[predictions[0]], kind, list(dtypes.values())), formula)
        if _already_applied(name, private[name], formula, spec):
            private[name] = _stand_in(frame[predictions[0]], "binary", [])
            spec = replace(spec, formula=f"Q({name!r}) ~{spec.formula.split('~', 1)[1]}")
    return replace(call, spec=spec, data=private)


def _absent_truths(spec: Spec, frame: pd.DataFrame) -> list[str]:
    if isinstance(spec.pred, Mapping) and spec.pred:
        return [name for name in spec.pred if name not in frame.columns]
    formula = Formula(spec.formula, spec.engine, _EveryName(), {}, len(frame))  # type: ignore[arg-type]
    names = formula.variables_of(formula.outcome)
    if any(name in frame.columns for name in names):
        return []
    return [name for name in names if name not in spec.namespace] or names[:1]


def _kind_in_terms(name: str, formula: Formula, dtype: Any) -> str:
    if formula.is_factor(name) or isinstance(dtype, pd.CategoricalDtype):
        return "classes"
    return "computed" if formula.is_computed_on(name) else "any"


def _stand_in(prediction: pd.Series, kind: str, dtypes: list[Any]) -> Any:
    """A valid true value for every row: the prediction where it is one, and else a typical value.

    `kind` is that of a family's outcome or, for a variable in terms, "classes", "computed" or "any".
    """
    values, gaps = columns.clean(prediction)
    if gaps.all():
        raise DataError(f"Column {prediction.name!r} has no usable value. Run the model on the rows first.")
    is_text = isinstance(values, pd.Categorical)
    read = columns.key if kind in ("classes", "ordered", "any") else columns.answer_key
    numbers = np.where(gaps, np.nan, columns.numbers_or_nan(values, read))
    if is_text and 2 * np.isfinite(numbers).sum() <= (~gaps).sum():
        if kind not in ("number", "count", "positive", "share"):
            return _from_words(values, kind, dtypes)
        if np.isnan(numbers).all():
            columns.refuse_text(str(prediction.name), columns.counts(values))
    flags = (numbers >= 0) & (numbers <= 1)
    # Values outside 0 to 1 that are all the same, such as -1 or 99, mark refusals.
    is_chance = len(pd.unique(numbers[~flags & ~gaps])) <= 1 < len(pd.unique(numbers[flags]))
    if kind in ("classes", "ordered", "any") and (numbers == 2).any():
        is_chance = False
    usable = {"count": numbers >= 0, "positive": numbers > 0, "share": flags}.get(kind, True) & np.isfinite(numbers)
    if is_chance and kind in ("binary", "classes", "any"):
        usable, kind = flags, "binary"
    numbers = np.where(usable, numbers, np.median(numbers[usable]) if usable.any() else 1.0)
    if kind == "binary":
        numbers = (numbers > numbers.mean()).astype(float)
    elif kind in ("classes", "ordered"):
        numbers = _as_classes(numbers)
    if np.ptp(numbers) == 0:  # a constant prediction says nothing, but the reader needs a value that varies
        numbers = np.arange(len(numbers)) % 2 + float(kind == "positive")
    return numbers


def _as_classes(numbers: Array) -> Array:
    """The frequent whole numbers, with the median for any other. A score is cut at its quartiles instead."""
    shares = pd.Series(numbers).value_counts(normalize=True)
    classes = shares[(shares >= _RAREST_CLASS) & (shares.index % 1 == 0)]
    if len(classes) > _MOST_CLASSES or classes.sum() < 0.9:
        return np.digitize(numbers, np.quantile(numbers, _SCORE_CUTS)).astype(float)
    is_class = np.isin(numbers, classes.index)
    return np.where(is_class, numbers, np.quantile(numbers[is_class], 0.5, method="lower"))


def _from_words(values: pd.Categorical, kind: str, dtypes: list[Any]) -> pd.Categorical:
    """The frequent answers, or the declared categories; any other answer becomes the commonest."""
    counts = pd.Series(columns.counts(values)).sort_values(ascending=False, kind="stable")
    spellings = {columns.key(word): word for word in counts.index[::-1]}
    counts = counts.groupby(columns.key, sort=False).sum().sort_values(ascending=False, kind="stable")
    declared = next((dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)), None)
    levels = [] if declared is None else [key for key in map(columns.key, declared.categories) if key in spellings]
    if not levels or len(levels) > (2 if kind == "binary" else _MOST_CLASSES):
        most = np.clip(np.sum(counts >= _RAREST_CLASS * len(values)), 2, 2 if kind == "binary" else _MOST_CLASSES)
        levels = sorted(counts.index[:most], key=str)
    position = {key: index for index, key in enumerate(dict.fromkeys(levels))}
    commonest = position[counts[counts.index.isin(levels)].index[0]]
    codes = columns.look_up(values, lambda word: position.get(columns.key(word), commonest), commonest)
    words = [spellings[key] for key in position]
    if len(words) == 1:
        codes, words = np.arange(len(codes)) % 2, [*words, f"not {words[0]}"]
    ordered = kind == "binary" or bool(declared is not None and declared.ordered)
    return pd.Categorical.from_codes(codes, words, ordered=ordered)


def _defined(name: str, values: Any, formula: Formula) -> Any:
    """Replace the numbers at which a transform fails, as the log does at a prediction of zero."""
    for factor in (formula.outcome, *formula.factors):
        if factor.computed and formula.variables_of(factor) == [name] and isinstance(values, np.ndarray):
            with suppress(DataError):  # a spline has many columns, and is defined everywhere
                result = formula.evaluate(factor, {name: values})
                fails = (result.isna() | result.isin([np.inf, -np.inf])).to_numpy()
                if not fails.all():
                    values = np.where(fails, np.median(values[~fails]), values)
    return values


def _already_applied(name: str, values: pd.Series, formula: Formula, spec: Spec) -> bool:
    """Whether the prediction is of the outcome's expression, as a 0/1 answer is of `I(rating > 3)`."""
    outcome = formula.outcome
    if spec.outcome != "binary" or outcome.bare or formula.variables_of(outcome) != [name]:
        return False
    return values.dtype.kind == "f" and formula.evaluate(outcome, {name: values}).nunique() == 1
