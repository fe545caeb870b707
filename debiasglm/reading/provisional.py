"""Before any label exists, a few rows' predictions suggest the classes or the scale. A wrong guess costs precision."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import answers, columns, outliers
from debiasglm.data.codebook import MOST_CLASSES, Codebook, Declared
from debiasglm.data.columns import Values
from debiasglm.errors import DataError
from debiasglm.formula.formula import Formula

_MOST_GUESSED = 30
_RAREST_CLASS = 0.002  # rarer answers are taken for stray text or codes
_SCORE_CUTS = (0.25, 0.5, 0.75)
_VALID = {"count": (0, np.inf), "positive": (np.finfo(float).tiny, np.inf), "share": (0, 1)}


def guess_labels(name: str, said: Values, dtype: Any, formula: Formula, outcome: str) -> Values:
    """A valid true value for each row: its prediction where that is one, and else a typical value."""
    if formula.outcome.computed and formula.variables_of(formula.outcome) == [name] and outcome in ("binary", "share"):
        chances = columns.numbers_or_nan(said, columns.answer_key)
        if np.mean((chances >= 0) & (chances <= 1)) > 0.9 and (pair := _false_and_true(name, formula)) is not None:
            return pair[_as_numbers(chances, "binary").astype(int)]
    declared = Declared.by(dtype).classes[:MOST_CLASSES]
    in_terms = "classes" if formula.is_factor(name) or declared else "any"
    kind = outcome if name == formula.outcome.variable else in_terms
    if not pd.notna(said).any():
        return _alternating(len(said), kind)
    quoted = [text for e in formula.computed if name in e.names for text in sorted(e.strings) if text != name]
    names = declared or (("no", "yes") if kind in ("binary", "share") else tuple(quoted))
    decoder = answers.by_recurrence(said, Codebook(name, "classes", tuple(names)) if names else None)
    keys = columns.look_up(said, decoder.key, None, object)
    keys = pd.Series([names[key.place] if isinstance(key, answers.Spelt) else key for key in keys], dtype=object)
    if declared and keys.isin(declared).mean() > 0.5:
        return _as_classes(
            keys, list(declared) if kind != "binary" else list(keys[keys.isin(declared)].value_counts().index[:2])
        )
    is_answer = columns.are_answers([key for key in keys.value_counts().index[:2] if isinstance(key, str)])
    read = columns.answer_key if is_answer and not quoted else columns.key
    numbers = np.array([key if isinstance(key, float) else np.nan for key in map(read, keys)])
    if 2 * np.isfinite(numbers).sum() <= keys.count():
        if kind in ("binary", "classes", "ordered", "any"):
            counts = keys.value_counts()
            common = np.sum(counts >= max(2, _RAREST_CLASS * len(keys)))
            most = 2 if kind == "binary" else np.clip(common, 2, _MOST_GUESSED)
            return _as_classes(keys, sorted({*counts.index[:most], *quoted}, key=str))
        numbers = np.where(np.isnan(numbers), pd.factorize(keys)[0] % 2 + 1.0, numbers)
    return _defined(name, _as_numbers(numbers, kind), formula)


def _false_and_true(name: str, formula: Formula) -> Values | None:
    """Two values between which a condition such as `rating > 3` changes, for a prediction of the condition itself."""
    words = sorted(formula.outcome.strings - {name})
    numbers = [
        float(number) + step for number in re.findall(r"-?\d+\.?\d*", formula.outcome.code) for step in (0, -1, 1)
    ]
    tried = pd.Categorical([*words, "?"]) if words else np.array([0.0, 1.0, *numbers])
    with suppress(DataError):
        holds = formula.evaluate(formula.outcome, {name: tried}).to_numpy()
        if holds.dtype == bool and holds.any() and not holds.all():
            return tried[[holds.argmin(), holds.argmax()]]
    return None


def _as_classes(keys: pd.Series, levels: list[Any]) -> pd.Categorical:
    """Other answers become the commonest class, and every class gets a row."""
    levels = levels if len(levels) > 1 else [*levels, f"not {levels[0]}"]
    codes = pd.Index(levels, object).get_indexer(keys)
    commonest = np.bincount(codes + 1, minlength=2)[1:].argmax()
    codes[codes < 0] = commonest
    absent = np.setdiff1d(np.arange(len(levels)), codes)
    spare = np.flatnonzero(codes == commonest)[1 : 1 + len(absent)]
    codes[spare] = absent[: len(spare)]
    return pd.Categorical.from_codes(codes, pd.Index(levels, object))


def _as_numbers(numbers: Array, kind: str) -> Array:
    low, high = _VALID.get(kind, outliers.fences(outliers.histogram(numbers), numbers[:0], np.empty((0, 1))))
    flags = (numbers >= 0) & (numbers <= 1)
    # Values outside 0 to 1 that are all the same, such as -1 or 99, mark refusals.
    is_chance = len(pd.unique(numbers[~flags & ~np.isnan(numbers)])) <= 1 < len(pd.unique(numbers[flags]))
    if is_chance and (
        kind == "binary" or (kind in ("classes", "any") and 2 not in numbers and (numbers == -1).mean() < 0.1)
    ):
        low, high, kind = 0, 1, "binary"
    usable = (numbers >= low) & (numbers <= high)
    numbers = np.where(usable, numbers, np.quantile(numbers[usable], 0.5, method="lower") if usable.any() else 1.0)
    if kind == "binary":
        numbers = (numbers > numbers.mean()).astype(float)
    elif kind in ("classes", "ordered"):
        shares = pd.Series(numbers).value_counts(normalize=True)
        classes = shares[(shares >= _RAREST_CLASS) & (shares.index % 1 == 0)]
        if len(classes) > _MOST_GUESSED or classes.sum() < 0.9:  # a score
            numbers = np.digitize(numbers, np.quantile(numbers, _SCORE_CUTS)).astype(float)
        else:
            numbers = np.where(np.isin(numbers, classes.index), numbers, classes.index[0])
    return numbers if np.ptp(numbers) else _alternating(len(numbers), kind)


def _alternating(size: int, kind: str) -> Array:
    """A constant prediction says nothing, but a design needs a value that varies."""
    return np.random.default_rng(0).permutation(size) % 2 + float(kind == "positive")


def _defined(name: str, values: Array, formula: Formula) -> Array:
    """Replace the numbers at which a transform fails, as the log does at a prediction of zero."""
    for expression in formula.computed:
        if formula.variables_of(expression) == [name]:
            with suppress(DataError):  # a spline has many columns, and is defined everywhere
                result = formula.evaluate(expression, {name: values})
                fails = (result.isna() | result.isin([np.inf, -np.inf])).to_numpy()
                if not fails.all():
                    values = np.where(fails, np.median(values[~fails]), values)
    return values
