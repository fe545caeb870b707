"""Predicted variables other than a bare outcome: how their true and guessed values enter a formula."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.codebook import Codebook, Declared, to_plain
from debiasglm.data.columns import Values
from debiasglm.formula.formula import Formula
from debiasglm.sample.coding import Coding, are_numbers

_BOUNDED_TRANSFORMS = re.compile(r"\b(bs|cut|C)\(")


@dataclass(frozen=True)
class Covariate:
    """A predicted variable. Its *plain* values are numbers, or the positions of its levels."""

    target: Codebook
    coding: Coding
    #: The range of the labels, and whether a transform fails outside it.
    bounds: tuple[float, float]
    bounded: bool

    @classmethod
    def learn(cls, name: str, labels: Values, dtype: Any, formula: Formula) -> Covariate:
        declared, counts = Declared.by(dtype, formula.strings), columns.counts(labels)
        is_answer = columns.are_answers(counts)
        numeric = not (declared.classes or formula.is_factor(name) or labels.dtype == bool)
        if isinstance(labels, pd.Categorical):
            has_words = is_answer and not all(map(columns.looks_numeric, counts))
            numeric = numeric and not has_words and formula.strings.isdisjoint(counts) and are_numbers(name, counts)
        if numeric:
            target = Codebook(name, "binary", (0, 1)) if is_answer and len(counts) > 1 else Codebook(name, "number")
        else:
            target = Codebook.of_classes(name, "classes", counts, declared)
            target = Codebook.of_classes(name, "binary", counts, declared) if len(target.levels) == 2 else target
        ordered = declared.ordered
        coding = Coding(name, None if numeric else target.levels, ordered or not formula.is_computed_on(name), ordered)
        plain = to_plain(target.encode_true(labels))
        transforms = [factor.code for factor in formula.factors if factor.computed and name in factor.names]
        return cls(target, coding, (plain.min(), plain.max()), any(map(_BOUNDED_TRANSFORMS.search, transforms)))

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def is_numeric(self) -> bool:
        """Whether any number can stand for it, as a probability can for a 0/1 variable outside `C()`."""
        return self.coding.levels is None

    def plain(self, encoded: Array) -> Array:
        """Encoded values as plain ones; probabilities of levels become the likeliest level."""
        plain = to_plain(encoded)
        return plain if self.is_numeric else np.round(plain)

    def true_plain(self, labels: Values) -> Array:
        return self.plain(self.target.encode_true(labels))

    def column(self, plain: Array) -> Values:
        """Plain values as the formula engine takes them."""
        if self.is_numeric:
            return np.clip(plain, *self.bounds) if self.bounded else plain
        return self.coding.from_codes(np.minimum(plain, len(self.target.levels) - 1).astype(int))
