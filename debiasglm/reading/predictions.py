"""Columns of predictions and features: how each is read, and which answers are unusable."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, SamplingError, listing
from debiasglm.reading import leftovers
from debiasglm.reading.codebook import Codebook

#: The sum of the usable answers, how many are unusable, how many of those are numbers written another way, and
#: what the commonest unusable ones say.
Tally = tuple[Array, int, int, dict[Any, int]]

_MOST_WORDS, _MOST_SAID = 30, 200


@dataclass(frozen=True)
class Prediction:
    """A column that says something about a true value. Encoded, it has NaN where it says nothing usable."""

    column: str
    #: None for a feature.
    target: Codebook | None
    main: bool = False
    #: Whether it is encoded as the target is, rather than as a score or as indicators of `words`.
    on_scale: bool = False
    words: tuple[Any, ...] = ()
    #: The mean of the usable answers on all rows, and how many rows have none.
    mean: Any = None
    unusable: int = 0
    #: Numbers that stand for no answer. On a few unlabelled rows, they would shift the estimate unseen.
    codes: tuple[float, ...] = ()

    @classmethod
    def learn(cls, column: str, target: Codebook | None, main: bool, values: Values) -> Prediction:
        """Choose how to read a column from its values on the labelled rows."""
        numbers = columns.numbers_or_nan(values)
        is_number, codes = ~np.isnan(numbers), leftovers.missing_codes(numbers)
        if target is not None:
            encoded = target.encode(values)
            usable = ~np.isnan(encoded[:, 0])
            others = numbers[is_number & ~usable]
            # A few stray numbers, or a single code such as -1, mark a refusal. Many make it a score.
            one_code = len(others) and np.ptp(others) == 0 and usable.any() and np.ptp(encoded[usable], axis=0).any()
            if (one_code or 4 * len(others) <= usable.sum()) and (main or usable.mean() > 0.5):
                return cls(column, target, main, on_scale=True, codes=() if target.discrete else codes)
        return cls(column, target, main, codes=codes) if main else cls.as_score(column, target, main, values)

    @classmethod
    def as_score(cls, column: str, target: Codebook | None, main: bool, values: Values) -> Prediction:
        """Read a column as numbers on a scale of their own or, if it is mostly words, as their indicators."""
        said = columns.counts(values) if isinstance(values, pd.Categorical) else {}
        if 2 * sum(n for value, n in said.items() if columns.looks_numeric(value)) >= sum(said.values()):
            return cls(column, target, main, codes=leftovers.missing_codes(columns.numbers_or_nan(values)))
        frequent = columns.by_key(said)
        words = sorted(frequent, key=lambda word: (-frequent[word], str(word)))
        return cls(column, target, main, words=tuple(words[:_MOST_WORDS]))

    def encode(self, values: Values) -> Array:
        encoded = self._read(values)
        if not self.codes:
            return encoded
        # Comparing the ends first spares a large column a pass for each code.
        low, high = np.fmin.reduce(encoded, None, initial=np.inf), np.fmax.reduce(encoded, None, initial=-np.inf)
        present = [code for code in self.codes if low <= code <= high]
        return np.where(np.isin(encoded, present), np.nan, encoded) if present else encoded

    def _read(self, values: Values) -> Array:
        if self.on_scale and self.target is not None:
            return self.target.encode(values)
        if self.words:
            return np.nan_to_num(Codebook(self.column, "classes", self.words).encode(values))
        return columns.numbers_or_nan(values)[:, None]

    def filled(self, encoded: Array) -> Array:
        """Unusable answers replaced by the mean answer, which depends on no label and so adds no bias."""
        return np.where(np.isnan(encoded), self.mean, encoded) if self.unusable else encoded

    def tally(self, values: Values, encoded: Array) -> Tally:
        unusable = np.isnan(encoded[:, 0])
        if not unusable.any():
            return encoded.sum(axis=0), 0, 0, {}
        said = Counter(columns.counts(values[unusable]))
        misread = sum(count for value, count in said.items() if _is_misread_number(value))
        return encoded[~unusable].sum(axis=0), int(unusable.sum()), misread, dict(said.most_common(_MOST_SAID))

    def tallied(self, tally: Tally, size: int, labeled: Array) -> Prediction:
        """This prediction with its tally over all rows, checked against its encoded `labeled` rows."""
        total, unusable, misread, said = tally
        if 20 * misread > size:  # too many to be slips of the model
            columns.refuse_text(self.column, dict.fromkeys(filter(_is_misread_number, said), 0), count=misread)
        if unusable == size:
            expected = listing(self.target.levels) if self.target and self.target.discrete else "numbers"
            found = f"It has {listing(said)}, and the labels are {expected}." if said else "It is empty."
            raise DataError(f"Column {self.column!r} has no usable value. {found} Recode it to match the labels.")
        unusable_labeled = int(np.isnan(labeled[:, 0]).sum())
        only_unlabeled = unusable_labeled == len(labeled) == unusable
        only_labeled = unusable_labeled == 0 and size - unusable == len(labeled) < size
        if only_unlabeled or only_labeled:
            raise SamplingError(self.follows_labels(unusable_labeled, len(labeled), unusable, size))
        return replace(self, mean=total / (size - unusable), unusable=unusable)

    def follows_labels(self, among_labeled: int, labeled: int, overall: int, size: int) -> str:
        """The message for a prediction whose gaps depend on which rows are labelled."""
        return (
            f"Column {self.column!r} is missing or unusable on {among_labeled:,} of {labeled:,} labelled rows and on "
            f"{overall - among_labeled:,} of {size - labeled:,} other rows. The correction compares it with the "
            "labels, so run the model on every row, labelled or not."
        )


def _is_misread_number(value: Any) -> bool:
    return columns.looks_numeric(value) and not isinstance(columns.key(value), float)
