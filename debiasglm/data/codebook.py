"""A variable's classes or scale, from its labels and from what the user declared. Labels are read strictly."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing, rows

MOST_CLASSES = 100

_OPPOSITES = {"no": "yes", "n": "y", "false": "true", "f": "t"}
_OPPOSITES |= {yes: no for no, yes in _OPPOSITES.items()}

_RANGES = {
    "number": (lambda y: np.isfinite(y), "finite"),
    "share": (lambda y: (y >= 0) & (y <= 1), "between 0 and 1"),
    "count": (lambda y: (y >= 0) & np.isfinite(y), "zero or more"),
    "positive": (lambda y: (y > 0) & np.isfinite(y), "above zero"),
}


@dataclass(frozen=True)
class Declared:
    """What a Categorical or the formula says of a variable's classes."""

    classes: tuple[Any, ...] = ()
    #: Whether somebody chose their order. That of a plain Categorical may be the alphabet's.
    ordered: bool = False
    baseline: Any = None
    #: Text in the formula, whose spelling a class takes.
    quoted: Collection[str] = ()

    @classmethod
    def by(cls, dtype: Any, quoted: Collection[str] = ()) -> Declared:
        if not isinstance(dtype, pd.CategoricalDtype):
            return cls(quoted=quoted)
        classes = columns.clean(pd.Series(dtype.categories, dtype=dtype))[0].categories
        return cls(tuple(classes.tolist()), bool(dtype.ordered), quoted=quoted)


@dataclass(frozen=True)
class Codebook:
    """A variable that the model explains or that an LLM predicted.

    Encoded, a binary variable is one column (1 for the last level), a numeric one is one column, and one
    with classes is a column of indicators per level.
    """

    name: str
    kind: str
    levels: tuple[Any, ...] = ()
    #: Whether a numeric variable is just 0 or 1 on the labelled rows, as in a linear probability model.
    zero_or_one: bool = False

    @classmethod
    def of_classes(
        cls, name: str, kind: str, counts: dict[Any, int], declared: Declared, unlabeled: bool = False
    ) -> Codebook:
        """A discrete variable, given how often each label occurs. With `unlabeled`, declared classes all count."""
        counts = dict.fromkeys(declared.classes if unlabeled else (), 0) | counts
        is_answer = columns.are_answers(counts)
        levels = merge_spellings(counts, columns.answer_key if is_answer else spelling, declared.quoted)
        levels = _distinct(name, levels, declared)
        if is_answer and unlabeled and len(levels) == 1:
            levels.append(_opposite(levels[0]))
        if len(levels) > MOST_CLASSES:
            raise DataError(f"{name!r} has {len(levels):,} classes, and the limit is {MOST_CLASSES}. Merge some.")
        is_numeric = all(isinstance(columns.key(level), float) for level in levels)
        if is_answer or is_numeric:
            levels.sort(key=columns.answer_key)
        elif kind == "ordered" and not declared.ordered:
            raise DataError(
                f"The classes of {name!r} ({listing(levels)}) have no order. Store them as numbers or as an "
                "ordered pandas.Categorical."
            )
        if declared.ordered or not (kind == "binary" and is_answer):
            order = cls(name, kind, declared.classes)
            levels.sort(key=lambda level: order.position(level) % (len(declared.classes) + 1))
        if declared.baseline is not None:
            if (place := cls(name, kind, tuple(levels)).position(declared.baseline)) < 0:
                raise DataError(f"The baseline {declared.baseline!r} is no label of {name!r}: {listing(levels)}.")
            levels.insert(0, levels.pop(place))
        return cls(name, kind, tuple(levels))

    @property
    def discrete(self) -> bool:
        return self.kind not in _RANGES

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind in ("classes", "ordered") else 1

    @cached_property
    def is_yes_no(self) -> bool:
        """Whether the levels mean no and yes, so that any spelling of those matches one."""
        if not self.discrete:
            return self.zero_or_one or self.kind == "share"
        return columns.are_answers(self.levels) or set(map(columns.key, self.levels)) == {-1.0, 1.0}

    @cached_property
    def _positions(self) -> dict[Any, int]:
        """Each level by its spellings, with the strictest last so that it prevails."""
        spellings = [_yes_or_no] * self.is_yes_no + [_spaced, columns.key, columns.fold]
        return {spell(level): place for spell in spellings for place, level in enumerate(self.levels)}

    def key(self, value: Any) -> Any:
        return columns.answer_key(value) if self.is_yes_no else columns.key(value)

    def position(self, value: Any) -> int:
        """The place of the level that a value spells, or -1."""
        spellings = columns.fold(columns.tidy(value)), self.key(value)
        return next((self._positions[each] for each in spellings if each in self._positions), -1)

    def encode(self, plain: Array) -> Array:
        """Numbers, or positions of levels, in the encoded form. NaN stays NaN."""
        return indicators(plain, self.width) if self.kind in ("classes", "ordered") else plain[:, None]

    def encode_true(self, values: Values) -> Array:
        """Encode true values, which must all be valid."""
        if self.discrete:
            plain = columns.look_up(values, lambda value: float(self.position(value)))
            valid, expected = plain >= 0, f"one of {listing(self.levels)}"
        else:
            plain = columns.numbers(self.name, values, self.key)
            within, expected = _RANGES[self.kind]
            valid = within(plain)
        if not valid.all():
            raise DataError(
                f"{self.name!r} must be {expected} in this family, but is not on {rows(int((~valid).sum()))}: "
                f"{listing(pd.unique(values[~valid]))}. Correct those rows or choose another family=."
            )
        return self.encode(plain)

    def class_shares(self, encoded: Array) -> Array:
        """Encoded values of a discrete variable with a column for every level."""
        return np.hstack([1 - encoded, encoded]) if self.kind == "binary" else encoded


def indicators(positions: Array, width: int) -> Array:
    """A column for each position, all NaN where that is."""
    table = np.column_stack([np.eye(width), np.full(width, np.nan)])
    return table.take(np.fmin(positions, width).astype(np.intp), axis=1).T


def to_plain(encoded: Array) -> Array:
    """The inverse of `Codebook.encode`; probabilities of levels become the likeliest."""
    return encoded[:, 0] if encoded.shape[1] == 1 else encoded.argmax(axis=1)


def merge_spellings(counts: dict[Any, int], key: Callable[[Any], Any], quoted: Collection[str]) -> list[Any]:
    """One spelling for each distinct key, sorted: the one that the formula quotes, else the most frequent."""
    spellings = defaultdict(list)
    for value in counts:
        spellings[key(value)].append(value)
    levels = [min(same, key=lambda v: (v not in quoted, -counts[v], str(v))) for same in spellings.values()]
    return sorted((as_quoted(level, quoted) for level in levels), key=lambda value: (isinstance(value, str), value))


def as_quoted(value: Any, quoted: Collection[str]) -> Any:
    if not isinstance(value, str) or value in quoted:
        return value
    return next((text for text in sorted(quoted) if columns.fold(text) == columns.fold(columns.tidy(value))), value)


def _distinct(name: str, levels: Sequence[Any], declared: Declared) -> list[Any]:
    """The levels, unless two may or may not be one class, as "1.1" and "1.10" are."""
    if all(columns.is_whole(level) and level not in declared.quoted for level in levels):
        # NaN turns integer labels into floats, which would rename C(k)[T.1] to C(k)[T.1.0].
        return list(dict.fromkeys(int(float(v)) if isinstance(v, str) and "." in v else int(v) for v in levels))
    seen: dict[Any, Any] = {}
    for level in levels:
        if (other := seen.setdefault(columns.key(level), level)) is not level and not declared.classes:
            raise DataError(
                f"{name!r} has the labels {other!r} and {level!r}. If they are one class, give them one spelling; "
                "if they are two, store the column as a pandas.Categorical."
            )
    return list(levels)


def spelling(label: Any) -> Any:
    """What spellings of one label share. Numbers keep theirs, since "1.1" and "1.10" may be two codes."""
    return key if isinstance(key := columns.key(label), str) else columns.fold(label)


def _spaced(level: Any) -> Any:
    return columns.fold(level.replace("_", " ")) if isinstance(level, str) else level


def _yes_or_no(level: Any) -> float:
    return max(columns.answer_key(level), 0.0)


def _opposite(level: Any) -> Any:
    """The other answer, in the same style."""
    if not isinstance(level, str):
        return type(level)(not level)
    word = _OPPOSITES.get(columns.key(level), "0" if _yes_or_no(level) else "1")
    return word.upper() if level.isupper() else word.title() if level.istitle() else word
