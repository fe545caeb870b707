"""Columns of predictions and features: how each is read, and which answers go unused."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import answers, columns, outliers
from debiasglm.data.answers import Decoder, Spelt
from debiasglm.data.codebook import Codebook, indicators, to_plain
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, SamplingError, listing

#: The sum of the usable answers, how many are unusable, how many of those have a decimal comma, and the commonest.
type Tally = tuple[Array, int, int, dict[Any, int]]

#: The name of a prediction that the documents' text made.
TEXT = "text="
_MOST_SAID, _MOST_SHOWN = 200, 3
_WITH_COMMA = re.compile(r"-?[\d.]*,[\d.,]+")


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
    #: The commonest unusable answers with their counts. They may quote documents, so they are never saved.
    commonest: tuple[tuple[str, int], ...] = ()
    decoder: Decoder = field(default_factory=Decoder)

    @classmethod
    def learn(cls, column: str, target: Codebook | None, main: bool, values: Values, labels: Array) -> Prediction:
        """Choose how to read a column from the labelled rows. A feature is compared with all true values."""
        made, classes = cls(column, target, main), _classes_of(target)
        if _is_zero_one(target) and isinstance(values, np.ndarray) and _are_chances(values, labels):  # the usual case
            return replace(made, on_scale=True, decoder=Decoder(classes=target, numbers=(0, 1)))
        if _are_numbers(values, target):
            codes = classes and target is classes and _are_codes(values, classes) and made._as_classes(values, labels)
            return codes or made._as_numbers(answers.as_numbers(values, labels), values, labels)
        if target is None:
            return made._as_words(Decoder(), values)
        worded = answers.by_wording(values, classes, labels)
        scale = to_plain(labels)[:, None].astype(float)
        if target.kind != "classes" and (inside := answers.as_numbers(values, scale)).excerpt.pattern:
            numbers = inside(values)  # such as the 4 of "Rating: 4/5"
            is_graded = not classes or len(pd.unique(numbers)) > len(classes.levels) + 1
            if is_graded and outliers.correlation(numbers, scale) > 0.75 * answers.explained(worded, values, scale):
                return made._as_numbers(inside, values, labels)
        return (classes and made._as_classes(values, labels, worded)) or made._as_words(worded, values)

    def _as_classes(self, values: Values, labels: Array, worded: Decoder | None = None) -> Prediction | None:
        worded = worded or answers.by_wording(values, self.target, labels)
        decoder = answers.as_classes(worded, values, to_plain(labels).round().astype(int))
        if decoder is None or not (self.main or 2 * np.isnan(decoder(values)).sum() < len(values)):
            return None
        if _is_zero_one(decoder.classes) and not any(isinstance(key, float | Spelt) for key in decoder.meanings):
            decoder = replace(decoder, numbers=(0, 1))  # other rows may have probabilities
        return replace(self, on_scale=True, decoder=decoder)

    def _as_words(self, worded: Decoder, values: Values) -> Prediction:
        decoder, words = answers.as_words(worded, values)
        return replace(self, words=words, decoder=decoder)

    def _as_numbers(self, decoder: Decoder, values: Values, labels: Array) -> Prediction:
        """Numbers are on the target's scale, probabilities of its event, or a score."""
        target, classes = self.target, _classes_of(self.target)
        decoder = replace(decoder, classes=classes if _is_zero_one(classes) else None)
        if target is None or target.kind not in ("binary", "share"):
            return replace(self, on_scale=bool(target and not target.discrete), decoder=decoder)
        numbers = decoder(values)
        said, valid = np.unique_counts(numbers[~np.isnan(numbers)]), (numbers >= 0) & (numbers <= 1)
        # Of two words, only the labels can tell which one a probability is of.
        is_of_event = decoder.classes or (valid.sum() > 1 and np.cov(numbers[valid], labels[valid, 0])[0, 1] > 0)
        if is_of_event and _mostly((said.values >= 0) & (said.values <= 1), said.counts):
            return replace(self, on_scale=True, decoder=replace(decoder, numbers=(0, 1)))
        return replace(self, decoder=decoder)

    @property
    def levels(self) -> tuple[Any, ...]:
        """What the decoder's values are positions among, unless they are numbers."""
        if self.on_scale and self.target and self.target.kind in ("classes", "ordered"):
            return self.target.levels
        return self.words

    def encode(self, decoded: Array) -> Array:
        if not self.levels:
            return decoded[:, None]
        encoded = indicators(decoded, len(self.levels))
        return encoded if self.target else np.nan_to_num(encoded)  # a feature's rare words are its baseline

    def filled(self, encoded: Array) -> Array:
        """Unusable answers replaced by the mean answer, which depends on no label and so adds no bias."""
        return np.where(np.isnan(encoded), self.mean, encoded) if self.unusable else encoded

    def tally(self, values: Values, decoded: Array) -> Tally:
        gaps = np.isnan(decoded)
        usable = decoded[~gaps] if gaps.any() else decoded
        total = (
            np.bincount(usable.astype(int), minlength=len(self.levels)) if self.levels else usable.sum(keepdims=True)
        )
        if len(usable) == len(decoded) or (self.words and not self.target):
            return total, 0, 0, {}
        said = Counter(columns.counts(values[gaps]))
        commas = sum(_with_commas(said, self.target).values()) if self.decoder.numbers else 0
        return total, len(decoded) - len(usable), commas, dict(said.most_common(_MOST_SAID))

    def tallied(self, tally: Tally, size: int, labeled: Array) -> Prediction:
        """This prediction with its tally over all rows, checked against its decoded `labeled` rows."""
        total, unusable, commas, said = tally
        if 20 * commas > size:  # too many to be slips of the model
            columns.refuse_text(self.column, _with_commas(said, self.target), count=commas)
        if unusable == size:
            expected = listing(self.target.levels) if self.target and self.target.discrete else "numbers"
            found = f"It has {listing(said)}, and the labels are {expected}." if said else "It is empty."
            raise DataError(f"Column {self.column!r} has no usable value. {found} Recode it to match the labels.")
        commonest = tuple((str(columns.as_text(v)), n) for v, n in Counter(said).most_common(_MOST_SHOWN))
        result = replace(self, mean=total / (size - unusable), unusable=unusable, commonest=commonest)
        gaps = int(np.isnan(labeled).sum())
        if len(labeled) and (
            gaps == len(labeled) == unusable or (gaps == 0 and size - unusable == len(labeled) < size)
        ):
            raise result.follows_labels(labeled, size)
        return result

    def follows_labels(self, labeled: Array, size: int) -> SamplingError:
        """The error for a prediction whose gaps depend on which rows are labelled."""
        gaps = int(np.isnan(labeled).sum())
        such = f" (such as {listing(dict(self.commonest))})" if self.commonest else ""
        return SamplingError(
            f"Column {self.column!r} is missing or unusable{such} on {gaps:,} of {len(labeled):,} labelled rows and on "
            f"{self.unusable - gaps:,} of {size - len(labeled):,} other rows. The correction compares it with the "
            "labels, so run the model on every row, labelled or not, and draw the labels from all rows."
        )


def _classes_of(target: Codebook | None) -> Codebook | None:
    """The classes that an answer may name. A numeric target has them if it lies between no and yes."""
    if target is None or target.discrete:
        return target
    return Codebook(target.name, "binary", (0, 1)) if target.is_yes_no else None


def _is_zero_one(classes: Codebook | None) -> bool:
    """Whether the classes are no and yes, in that order, so that a probability lies between their positions."""
    return bool(classes and classes.kind == "binary" and list(map(columns.answer_key, classes.levels)) == [0, 1])


def _are_chances(numbers: Array, labels: Array) -> bool:
    """Whether numbers lie between 0 and 1, and nearer to the labels than to their opposites."""
    return bool(numbers.min() >= 0 and numbers.max() <= 1 and np.abs(numbers - labels[:, 0]).mean() < 0.5)


def _are_numbers(values: Values, target: Codebook | None) -> bool:
    """Whether most answers are numbers."""
    if not isinstance(values, pd.Categorical):
        return True
    said = columns.counts(values)
    commas = _with_commas(said, target)
    return 2 * sum(n for v, n in said.items() if v in commas or isinstance(columns.key(v), float)) >= sum(said.values())


def _are_codes(values: Values, classes: Codebook) -> bool:
    """Whether numbers are the classes themselves or about as many whole numbers, rather than a score."""
    numbers = columns.numbers_or_nan(values)
    said, sizes = np.unique_counts(numbers[~np.isnan(numbers)])
    is_class = np.isin(said, [key for key in map(classes.key, classes.levels) if isinstance(key, float)])
    is_code = is_class | (said % 1 == 0)
    are_hard = sizes[is_code].sum() >= 0.8 * sizes.sum() if classes.width > 1 else is_code.all()
    return bool(are_hard) and bool(
        _mostly(is_class, sizes) or np.sort(sizes)[-len(classes.levels) :].sum() >= 0.95 * sizes.sum()
    )


def _mostly(valid: Array, counts: Array) -> bool:
    """Whether distinct numbers are valid but for a few slips, or for one code such as -1."""
    return bool(4 * counts[~valid].sum() <= counts[valid].sum() or np.count_nonzero(~valid) == 1 < valid.sum())


def _with_commas(counts: dict[Any, int], target: Codebook | None) -> dict[Any, int]:
    """The answers that have a decimal comma. Where 1 and 2 are classes, "1,2" is two answers instead."""
    found = {v: count for v, count in counts.items() if isinstance(v, str) and _WITH_COMMA.fullmatch(v)}
    return {v: n for v, n in found.items() if not (target and all(target.position(part) >= 0 for part in v.split(",")))}
