"""Columns of any dtype as plain arrays or categoricals, and text that means a number."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from debiasglm.arrays import Array
from debiasglm.errors import DataError, listing, rows, suggestion

#: A NumPy array of numbers, booleans or dates, or a `pandas.Categorical`.
Values = Any

_BLANKS = {"", "nan", "NaN", "NaT", "<NA>"}  # all but the first are what astype(str) leaves of a missing value
_MANY = 1000
_INVISIBLE = " \ufeff\u200b"
_DECORATED = re.compile(r"([*`'\"\u201c\u2018]+)(.+?)[.!]*[*`'\"\u201d\u2019]+[.!]*|(.+?)[.!]*", re.DOTALL)
_ANSWERS = dict.fromkeys(["yes", "y", "true", "t"], 1.0) | dict.fromkeys(["no", "n", "false", "f"], 0.0)
_PLAIN_DTYPES = {"boolean": bool, "integer": int, "floating": float, "mixed-integer-float": float, "decimal": float}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
_WRITTEN_NUMBER = re.compile(r"[(+\-\u2212]?[$€£]?\s?-?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?\s?[%$€£]?[)-]?")


def clean(column: pd.Series) -> tuple[Values, Array]:
    """A column's values and the mask of missing ones, which hold arbitrary values."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        values = column.to_numpy()
        return values, np.isnan(values) if dtype.kind == "f" else np.zeros(len(values), bool)
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(column.array.codes, dtype.categories, dtype.ordered)
    if dtype.kind in "mM":
        return column.array, column.isna().to_numpy()
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values, missing = (column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), column.isna())
        return values, missing.to_numpy() | (values != values)
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {column.name!r} must hold one number or word per row: {error}") from error
    values, missing = _categorical(codes, distinct, False)
    plain = _PLAIN_DTYPES.get(types.infer_dtype(values.categories)) if len(values.categories) else None
    if plain is None:
        return values, missing
    numbers = np.array(values.categories.tolist(), None if plain is int else plain)
    return (values if numbers.dtype == object else numbers[values.codes]), missing  # ids can exceed 64 bits


def _categorical(codes: Array, distinct: Any, ordered: bool) -> tuple[pd.Categorical, Array]:
    """Categories without surrounding space; blank ones become missing."""
    if len(distinct) > _MANY and distinct.dtype == "str" and _are_tidy(distinct):  # as ids usually are
        return pd.Categorical.from_codes(codes, distinct, ordered=ordered, validate=False), codes < 0
    tidied = [None if (value := tidy(raw)) in _BLANKS else value for raw in distinct.tolist()]
    if types.infer_dtype(tidied, skipna=True).startswith("mixed") and any(isinstance(v, str) for v in tidied):
        tidied = [as_text(value) for value in tidied]  # read_csv gives 1 in one part of a file and "1" in another
    recode, levels = pd.factorize(pd.Index(tidied, object, tupleize_cols=False))
    codes = np.append(recode, -1)[codes]
    return pd.Categorical.from_codes(codes, levels, ordered=ordered, validate=False), codes < 0


def _are_tidy(texts: pd.Index) -> bool:
    return bool(texts.str.fullmatch("[!-~]+( [!-~]+)*").all()) and not texts.isin(_BLANKS).any()


def as_text(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, Number | np.bool_) else value


def tidy(value: Any) -> Any:
    """Text with single spaces between its words and none around them."""
    return " ".join(value.split()).strip(_INVISIBLE) if isinstance(value, str) else value


def fold(value: Any) -> Any:
    """Text without letter case, and with one encoding of each accent and of wide characters."""
    return unicodedata.normalize("NFKC", value).casefold() if isinstance(value, str) else value


def is_whole(value: Any) -> bool:
    """Whether a value is a whole number or its usual spelling; "007" is a name."""
    if isinstance(value, str):
        return bool(_WHOLE.fullmatch(value))
    return type(value) is int or (type(value) is float and value.is_integer())


def is_free_text(values: Values) -> bool:
    """Whether the values are text as the user typed it, which only an expression of the formula reads."""
    return isinstance(values, np.ndarray) and values.dtype == object


def key(value: Any) -> Any:
    """What two spellings of one value share: a float for a number, else the text without case or quotes."""
    if not isinstance(value, str):
        return float(value) if isinstance(value, Number | np.bool_) else value  # type: ignore[arg-type]
    text = fold(value)
    if (number := _number(text)) is not None:
        return number
    if (match := _DECORATED.fullmatch(text)) and any(map(str.isalnum, text)):  # three stars are not one in bold
        text = (match[2] or match[3]).strip()
    return text if (number := _number(text)) is None else number


def _number(text: str) -> float | None:
    try:
        number = float(text.replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def answer_key(value: Any) -> Any:
    """As `key`, with yes and true as 1, and no and false as 0."""
    plain = key(value)
    return _ANSWERS.get(plain, plain)


def are_answers(values: Collection[Any]) -> bool:
    """Whether the values all mean yes or no. Classes such as "T", "F" and "N" do not."""
    if not all(answer_key(value) in (0.0, 1.0) for value in values):
        return False
    keys = set(map(key, values))
    return keys.isdisjoint("yn") or keys.isdisjoint("tf")


def look_up(values: Values, function: Callable[[Any], Any], missing: Any = np.nan, dtype: Any = None) -> Array:
    """A function of each row's value, computed once for each distinct value."""
    codes, distinct = _codes(values, min(len(values), 100))  # a few unused values cost less than finding them
    return np.array([*map(function, distinct.tolist()), missing], dtype)[codes]


def _codes(values: Values, most: float, sort: bool = False) -> tuple[Array, Any]:
    """Each row's position among some values. If they are no more than `most`, not all need occur."""
    if isinstance(values, pd.Categorical) and len(values.categories) <= most:
        return values.codes, values.categories
    if are_positions(values, min(most, len(values))):
        return values, np.arange(int(values.max()) + 1)
    return pd.factorize(values, sort)


def are_positions(values: Values, count: float) -> bool:
    """Whether values are whole numbers below `count`, for which a table is quicker than hashing."""
    is_whole = isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values) > 0
    return is_whole and values.min() >= 0 and values.max() < count


def counts(values: Values) -> dict[Any, int]:
    """How often each value occurs, in the order of the categories if there are any."""
    codes, distinct = _codes(values, np.inf, sort=True)
    times = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(distinct) + 1)[1:]
    return dict(zip(distinct[times > 0].tolist(), times[times > 0].tolist(), strict=True))


def numbers_or_nan(values: Values, read: Callable[[Any], Any] = key) -> Array:
    """The values as floats, with NaN for whatever is not a number."""
    if not isinstance(values, pd.Categorical):
        return np.asarray(values, float)
    return look_up(values, lambda value: number if isinstance(number := read(value), float) else np.nan)


def numbers(name: str, values: Values, read: Callable[[Any], Any] = key) -> Array:
    """The values as floats. Text that is no number is refused."""
    refuse_dates(name, values)
    result = numbers_or_nan(values, read)
    if isinstance(values, pd.Categorical):
        refuse_text(name, counts(values[np.isnan(result)]))
    return result


def refuse_dates(name: Any, values: Values) -> None:
    if values.dtype.kind in "mM":
        raise DataError(f"Column {name!r} holds dates or durations. Convert it to numbers.")


def looks_numeric(value: Any) -> bool:
    """Whether a value is a number, or text such as "1,5" or "12%" that a person would read as one."""
    return isinstance(key(value), float) or bool(isinstance(value, str) and _WRITTEN_NUMBER.fullmatch(value))


def refuse_text(name: str, unreadable: dict[Any, int], way_out: str = "", count: int = 0) -> None:
    """Raise if a numeric column has values, given with their counts, that are not numbers."""
    if unreadable or count:
        raise DataError(
            f"Column {name!r} should hold numbers, but has text on {rows(count or sum(unreadable.values()))}: "
            f"{listing(unreadable)}. Convert it, for instance with read_csv's decimal=, thousands= or "
            f"na_values=.{way_out}"
        )


def refuse_infinite(name: str, values: Values) -> None:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and (count := np.count_nonzero(np.isinf(values))):
        raise DataError(f"Column {name!r} is infinite on {rows(count)}. Replace those values or drop the rows.")


def other_columns(name: str, names: Iterable[Any]) -> str:
    """A sentence for a name that is no column: the nearest one or, as after a wrong separator, those there are."""
    return suggestion(name, names) or f" Its columns are {listing(names, 8)}."


def by_index(values: Any, index: pd.Index) -> Any:
    """A Series in the order of an index whose every label it has once. Anything else is left as it is."""
    is_matched = isinstance(values, pd.Series) and values.index.is_unique and index.isin(values.index).all()
    return values.reindex(index) if is_matched else values


def concatenate(pieces: list[Values]) -> Values:
    """Join one column's values from several parts of a table."""
    if len(pieces) == 1:
        return pieces[0]
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    return clean(pd.concat(map(pd.Series, pieces), ignore_index=True))[0]


def flags(column: pd.Series) -> Array:
    """A column of yes and no. A blank is a no, as when only the chosen rows were ticked."""
    values, gaps = clean(column)
    said = numbers_or_nan(values, answer_key) if isinstance(values, pd.Categorical) else values
    marked = (said == 1) & ~gaps
    unclear = ~(marked | gaps | (said == 0))
    if unclear.any():
        raise DataError(
            f"Column {column.name!r} marks the labelled rows and must be 1/0 or true/false, but has "
            f"{listing(pd.unique(values[unclear]))} on {rows(unclear.sum())}. Recode it."
        )
    return marked


def are_filled(columns: Iterable[pd.Series]) -> Array:
    """The mask of the rows that have a value in every one of some columns."""
    return ~np.logical_or.reduce([clean(column)[1] for column in columns])
