"""The outcome and the predicted covariates as numbers: which values are valid, and which is the event."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing, rows
from debiasglm.reading.coding import merge_spellings

MOST_CLASSES = 100

_EVENT_RANKS = {"no": -1, "false": -1, "yes": 1, "true": 1}

_RANGES = {
    "number": (lambda y: np.isfinite(y), "finite"),
    "share": (lambda y: (y >= 0) & (y <= 1), "between 0 and 1"),
    "count": (lambda y: (y >= 0) & np.isfinite(y), "zero or more"),
    "positive": (lambda y: (y > 0) & np.isfinite(y), "above zero"),
}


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
    def with_levels(
        cls, name: str, kind: str, counts: dict[Any, int], dtype: Any, quoted: Collection[str] = ()
    ) -> Codebook:
        """A discrete target, given the counts of its true values and the user's dtype."""
        declared = isinstance(dtype, pd.CategoricalDtype)
        answers = columns.are_answers(counts)
        levels = merge_spellings(counts, columns.answer_key if answers else columns.key, quoted, False)
        keys = [columns.key(level) for level in levels]
        numeric = all(isinstance(key, float) for key in keys)
        if kind == "binary" or answers:
            levels.sort(key=lambda level: str(level).casefold())  # so that letter case cannot change the event
        if declared:
            order = [columns.key(columns.tidy(value)) for value in dtype.categories.tolist()]
            levels.sort(key=lambda level: order.index(k) if (k := columns.key(level)) in order else len(order))
        is_quoted = any(level in quoted for level in levels)
        if numeric and not is_quoted and not all(isinstance(level, bool) for level in levels):
            # NaN turns integer labels into floats, which would rename C(k)[T.1] to C(k)[T.1.0].
            keys = [columns.key(level) for level in levels] if declared else sorted(keys)
            levels = [int(key) for key in keys] if all(key.is_integer() for key in keys) else keys
        if kind == "binary" and (len(levels) > 2 or (numeric and not answers)):
            raise DataError(
                f"The outcome {name!r} must be 0/1, true/false or two words, but it has the values "
                f"{listing(levels)}. Recode it, or choose another family=: 'ols', 'poisson', 'ordinal' or 'mnlogit'."
            )
        if answers and (kind == "binary" or not declared):
            levels.sort(key=columns.answer_key)
        elif kind == "binary":
            levels.sort(key=lambda level: _EVENT_RANKS.get(columns.key(level), 0))
        if kind == "ordered" and not (numeric or answers or (declared and dtype.ordered)):
            raise DataError(
                f"The classes of {name!r} ({listing(levels)}) have no order. Store them as numbers or as an "
                "ordered pandas.Categorical."
            )
        if len(levels) > MOST_CLASSES:
            raise DataError(f"{name!r} has {len(levels):,} classes, and the limit is {MOST_CLASSES}. Merge some.")
        return cls(name, kind, tuple(levels))

    @property
    def discrete(self) -> bool:
        return self.kind not in _RANGES

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind in ("classes", "ordered") else 1

    @cached_property
    def is_yes_no(self) -> bool:
        """Whether the levels mean 0 and 1, so that any spelling of yes or no matches one."""
        return columns.are_answers(self.levels) if self.discrete else self.zero_or_one

    def key(self, value: Any) -> Any:
        return columns.answer_key(value) if self.is_yes_no else columns.key(value)

    def encode(self, values: Values) -> Array:
        """Encode labels or predictions, with NaN for those that are no value of this variable."""
        if (self.kind == "binary" and self.is_yes_no) or self.kind == "share":
            chance = columns.numbers_or_nan(values, columns.answer_key)
            outside = (chance < 0) | (chance > 1)
            return (np.where(outside, np.nan, chance) if outside.any() else chance)[:, None]
        if not self.discrete:
            return columns.numbers_or_nan(values, self.key)[:, None]
        if not isinstance(values, pd.Categorical):
            values = pd.Categorical.from_codes(*pd.factorize(values), validate=False)
        position = {self.key(level): index for index, level in enumerate(self.levels)}
        codes = columns.by_category(values, [position.get(self.key(v), -1) for v in values.categories.tolist()], -1)
        table = np.column_stack([np.eye(len(self.levels)), np.full(len(self.levels), np.nan)])[-self.width :]
        return table.take(codes, axis=1).T

    def encode_true(self, values: Values) -> Array:
        """Encode true values, which must all be valid."""
        if self.discrete or (self.kind == "share" and isinstance(values, pd.Categorical)):
            encoded = self.encode(values)
            valid, expected = ~np.isnan(encoded[:, 0]), f"one of {listing(self.levels or (0, 1))}"
        else:
            encoded = columns.numbers(self.name, values, self.key)[:, None]
            within, expected = _RANGES[self.kind]
            valid = within(encoded[:, 0])
        if not valid.all():
            raise DataError(
                f"{self.name!r} must be {expected} in this family, but is not on {rows(int((~valid).sum()))}: "
                f"{listing(pd.unique(values[~valid]))}. Correct those rows or choose another family=."
            )
        return encoded

    def class_shares(self, encoded: Array) -> Array:
        """Encoded values of a discrete variable with a column for every level."""
        return np.hstack([1 - encoded, encoded]) if self.kind == "binary" else encoded
