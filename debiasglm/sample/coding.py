"""One reading of each covariate for the whole table: as numbers, as a fixed list of levels, or as free text."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.codebook import Declared, as_quoted, merge_spellings
from debiasglm.data.columns import Values, fold
from debiasglm.errors import DataError, listing, rows
from debiasglm.formula.design import MOST_COLUMNS, refuse_columns
from debiasglm.formula.formula import Formula

_MANY_VALUES = 4 * MOST_COLUMNS  # too many levels, even if each has several spellings


def are_numbers(name: str, counts: dict[Any, int]) -> bool:
    """Whether text values are all numbers. Raises if most look like numbers but some cannot be read."""
    numeric = [count for value, count in counts.items() if columns.looks_numeric(value)]
    if 2 * sum(numeric) <= sum(counts.values()) and 2 * len(numeric) <= len(counts):
        return False
    unreadable = {value: n for value, n in counts.items() if not isinstance(columns.key(value), float)}
    columns.refuse_text(name, unreadable, f" If the values are categories, write C({name}).")
    return True


def level_counts(name: str, values: Values, formula: Formula) -> dict[Any, int]:
    """What `Coding.learn` needs to know of a covariate; nothing if it reaches the engine as it is."""
    if columns.is_free_text(values):
        return columns.counts(columns.clean(pd.Series(values[:_MANY_VALUES]))[0])
    in_c = formula.is_factor(name)
    if not isinstance(values, pd.Categorical):
        is_number_too = formula.is_computed_on(name) or any(factor.bare == name for factor in formula.factors)
        if not in_c or is_number_too:
            return {}
        values = pd.Categorical.from_codes(*pd.factorize(values, sort=True), validate=False)
    if len(values.categories) > _MANY_VALUES and (count := len(pd.unique(values.codes))) > _MANY_VALUES:
        some = columns.counts(values[:MOST_COLUMNS])
        if formula.stands_alone(name) and (in_c or not are_numbers(name, some)):
            refuse_columns(count - 1, name)
        if formula.stands_alone(name):
            return some
    return columns.counts(values)


def shared_dtype(name: str, dtypes: list[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """The categories of a whole column, given those of its partitions, each of which may lack some."""
    widest = max(dtypes, key=lambda dtype: len(dtype.categories))
    others = [dtype.categories for dtype in dtypes if not dtype.categories.isin(widest.categories).all()]
    if not others:
        return widest
    union = widest.categories.append(others).unique()
    if all(dtype.categories.is_monotonic_increasing for dtype in dtypes):
        return pd.CategoricalDtype(union.sort_values(), widest.ordered)
    if widest.ordered:
        raise DataError(f"The partitions disagree on the order of {name!r}. Give it one CategoricalDtype with astype.")
    return pd.CategoricalDtype(union[:0].append([dtype.categories for dtype in dtypes]).unique())


@dataclass(frozen=True)
class Coding:
    """How a variable reaches the formula engine. With neither `levels` nor `quoted`, it is numeric."""

    name: str
    levels: tuple[Any, ...] | None = None
    #: Expressions get plain values: `g.map(...)` of a categorical would silently turn into dummies.
    categorical: bool = True
    ordered: bool = False
    #: Set for text that only expressions read. It stays as typed, except where it spells one of these.
    quoted: tuple[str, ...] | None = None

    @classmethod
    def learn(cls, name: str, counts: dict[Any, int], dtype: Any, formula: Formula) -> Coding:
        """Choose the coding of a text or `C()` variable, given its values and the user's dtype."""
        declared, quoted = isinstance(dtype, pd.CategoricalDtype), formula.strings
        if declared and formula.uses_accessor(name, "cat"):  # codes count the unused categories too
            return cls(name, tuple(map(columns.tidy, dtype.categories.tolist())), True, bool(dtype.ordered))
        is_text = formula.is_factor(name) or not quoted.isdisjoint(counts)
        if not is_text and not declared and not formula.uses_accessor(name, "str") and are_numbers(name, counts):
            return cls(name)
        if not is_text and declared and all(isinstance(value, str) for value in counts):
            are_numbers(name, counts)  # "1,5" is no category, whatever its dtype
        if not declared and not formula.stands_alone(name):
            return cls(name, quoted=tuple(sorted(quoted)))
        return cls.of_levels(name, counts, dtype, quoted, formula.is_computed_on(name))

    @classmethod
    def of_levels(
        cls, name: str, counts: dict[Any, int], dtype: Any, quoted: Collection[str] = (), computed_on: bool = False
    ) -> Coding:
        declared = isinstance(dtype, pd.CategoricalDtype)
        if not declared and all(columns.is_whole(v) and "." not in str(v) and v not in quoted for v in counts):
            return cls(name, tuple(sorted({int(value) for value in counts})), not computed_on)
        order = Declared.by(dtype)
        place = {fold(level): index for index, level in reversed(list(enumerate(order.classes)))}
        levels = sorted(merge_spellings(counts, fold, quoted), key=lambda level: place.get(fold(level), len(place)))
        return cls(name, tuple(levels), order.ordered or not computed_on, order.ordered)

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.levels, tupleize_cols=False)

    def apply(self, values: Values) -> Values:
        """Recode values that have nothing missing."""
        if self.quoted is not None and self.ordered:  # saved without its categories, which new rows must bring
            return values
        if self.quoted is not None:
            return columns.look_up(values, lambda value: as_quoted(value, self.quoted or ()), None, object)
        if columns.is_free_text(values):
            values = columns.clean(pd.Series(values))[0]
        if self.levels is None:
            return columns.numbers(self.name, values) if isinstance(values, pd.Categorical) else values
        return self.from_codes(self.codes(values))

    def codes(self, values: Values) -> Array:
        """The position of each value among the levels."""
        position = {fold(level): index for index, level in enumerate(self.levels or ())}
        codes = columns.look_up(values, lambda v: position.get(fold(v), position.get(columns.key(v), -1)), -1)
        if (codes < 0).any():
            unseen = columns.counts(values[codes < 0])
            raise DataError(
                f"Column {self.name!r} has levels that the model has not seen, on {rows(sum(unseen.values()))}: "
                f"{listing(unseen)}. The model knows {listing(self.levels or ())}."
            )
        return codes

    def from_codes(self, codes: Array) -> Values:
        if self.categorical:
            return pd.Categorical.from_codes(codes, self.index, ordered=self.ordered, validate=False)
        return self.index.to_numpy()[codes]
