"""Ids and labels as a spreadsheet returns them: 1.0 for "001", "health" for "Health"."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.data.columns import fold, tidy

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0|\.\d*[1-9])?")
_TRUTHS = {"true": Decimal(1), "false": Decimal(0)}
_SPREADSHEET_PRECISION = Decimal("1e-14")  # it keeps 15 digits


def cells(column: pd.Series) -> list[Any]:
    """A column's values as Python objects, with None for a blank."""
    values = (value.item() if isinstance(value, np.number | np.bool_) else value for value in column.tolist())
    return [None if gap or tidy(v) in ("", "nan", "<NA>") else v for v, gap in zip(values, column.isna(), strict=True)]


def loose(value: Any) -> str | Decimal:
    """What all spellings of a value share: an exact number, or else text without case and spare spaces."""
    text = fold(tidy(str(value)))
    return Decimal(text) if _NUMBER.fullmatch(text) else _TRUTHS.get(text, text)


def is_rounded(value: Any) -> bool:
    """Whether a value is, or was printed from, a float too large to tell neighbouring whole numbers apart."""
    if not isinstance(value, float) and not (isinstance(value, str) and "." in value):
        return False
    return isinstance(number := loose(value), Decimal) and abs(number) >= 2**53


class Spellings:
    """Known values, to be found under any spelling."""

    def __init__(self, known: Iterable[Any]) -> None:
        self.known = list(known)
        self._exact = {value: position for position, value in enumerate(self.known)}
        self._loose = defaultdict(list)
        for position, value in enumerate(self.known):
            self._loose[loose(value)].append(position)
        self._numbers = sorted(key for key in self._loose if isinstance(key, Decimal))

    def __contains__(self, value: Any) -> bool:
        return value in self._exact

    def candidates(self, value: Any) -> list[int]:
        """The positions of the known values that `value` could stand for."""
        exact = self._exact.get(value)
        if exact is not None and (type(self.known[exact]) is type(value) or not is_rounded(value)):
            return [exact]
        key = loose(value)
        if isinstance(key, Decimal) and is_rounded(value):
            slack = abs(key) * _SPREADSHEET_PRECISION
            near = self._numbers[bisect_left(self._numbers, key - slack) : bisect_right(self._numbers, key + slack)]
            return [position for number in near for position in self._loose[number]]
        found = self._loose.get(key, [])
        return [position for position in found if _text(self.known[position]) == _text(value)] or found


def _text(value: Any) -> str | None:
    return fold(tidy(value)) if isinstance(value, str) else None


def classes_among(labels: list[Any], settled: list[Any]) -> list[Any]:
    """One spelling of each class: that of the `settled` labels, or else the commonest.

    Text becomes a number only if that loses nothing, so "1.1" and "1.10" stay two classes.
    """
    distinct = [*settled, *(label for label, _ in Counter(labels).most_common())]
    texts = [tidy(label) for label in distinct if isinstance(label, str)]
    if not any(isinstance(label, str) for label in settled) and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return list(dict.fromkeys(float(label) if isinstance(label, str) else label for label in distinct))
    classes = {tidy(label): label for label in settled if isinstance(label, str)}
    seen = set(map(_text, classes))
    for text in texts:
        if _text(text) not in seen:
            seen.add(_text(text))
            classes[text] = text
    keys = set(map(loose, classes))
    others = (label for label in distinct if loose(label) not in keys)
    return [*classes.values(), *dict.fromkeys(str(label).removesuffix(".0") for label in others)]
