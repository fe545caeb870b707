"""A model's answers, read generously. A misread costs only precision, so the labelled rows choose the reading."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from debiasglm.arrays import Array, group_sums
from debiasglm.data import columns
from debiasglm.data.codebook import Codebook
from debiasglm.data.columns import Values
from debiasglm.data.outliers import correlation

_CLAUSE = re.compile(r"\w(?:[\w '\u2019/+#&-]|\.(?=\w))*(?<! )|-\d+")
_WORD = re.compile(r"-?\w+")
_NUMBER = re.compile(r"(?<![\w.,])-?(?:\d+(?:\.\d+)?|\.\d+)(?!\w|,\d)")
# Not the "a" of "n/a", the "t" of "can't", the "hate" of "non-hate" or the "1" of "1.5"; but the "4" of "4/5".
_MENTION = r"(?<![\w-])(?<!\w['\u2019/])(?<!\d\.)(?:{})(?!\w|['\u2019]\w|/[^\W\d]|\.\d)"
_PROSE = re.compile(r"\w{4}|^[.)] ")  # what is left of reasons or of a numbered answer, but not of a list of classes
_PLACES = (0, -1, 1, 2, 3)  # in '{"id": 7, "label": "b", "reason": ...}', the answer is the fourth clause
_MARGIN = 0.02  # of the labels' variance, by which a reading must beat a more natural one
_CLEAR = 10  # a likelihood ratio statistic, for about one chance in a thousand
_RECURS = 3
_MOST_WORDS = 30


@dataclass(frozen=True)
class Excerpt:
    """The part of an answer that matters: one match of a pattern, or else all of it."""

    pattern: re.Pattern[str] | None = None
    place: int = 0
    #: Whether the pattern finds classes, of which a mere list names none.
    finds_classes: bool = False

    def of(self, answer: Any) -> Any:
        if self.pattern is None or not isinstance(answer, str) or isinstance(columns.key(answer), float):
            return answer
        text = columns.fold(answer).replace("_", " ") if self.finds_classes else columns.fold(answer)
        found = self.pattern.findall(text)
        if self.finds_classes and len(set(found)) > 1 and not _PROSE.search(self.pattern.sub("", text)):
            return answer
        return found[min(self.place, len(found) - 1)] if found else answer


@dataclass(frozen=True)
class Decoder:
    """From answers to numbers or to positions of classes, with NaN for no answer."""

    excerpt: Excerpt = Excerpt()
    #: The classes that an answer may spell, and what the labelled rows say of some answers instead.
    classes: Codebook | None = None
    meanings: dict[Any, float] = field(default_factory=dict)
    #: The range in which a number stands for itself, if any does.
    numbers: tuple[float, float] | None = None

    def __call__(self, answers: Values) -> Array:
        if isinstance(answers, pd.Categorical) or self.numbers is None:
            return columns.look_up(answers, self.meaning)
        outside = (answers < self.numbers[0]) | (answers > self.numbers[1])
        return np.where(outside, np.nan, answers) if outside.any() else answers

    def key(self, answer: Any) -> Any:
        """What answers that say the same have in common: the class that they spell, or their excerpt."""
        if self.classes is None:
            return columns.key(self.excerpt.of(answer))
        if (place := self.classes.position(answer)) < 0:
            place = self.classes.position(answer := self.excerpt.of(answer))
        return columns.key(answer) if place < 0 else Spelt(place)

    def meaning(self, answer: Any) -> float:
        key = self.key(answer)
        if key in self.meanings:
            return self.meanings[key]
        if isinstance(key, Spelt):
            return float(key.place)
        return key if self.numbers and isinstance(key, float) and self.numbers[0] <= key <= self.numbers[1] else np.nan

    def groups(self, answers: Values) -> tuple[Array, list[Any]]:
        """The distinct keys, and each row's place among them; -1 for a gap."""
        keys: dict[Any, int] = {}
        return columns.look_up(answers, lambda answer: keys.setdefault(self.key(answer), len(keys)), -1), list(keys)

    def tally(self, answers: Values) -> tuple[list[Any], Array]:
        groups, keys = self.groups(answers)
        return keys, np.bincount(groups + 1, minlength=len(keys) + 1)[1:]


@dataclass(frozen=True)
class Spelt:
    """An answer that names the class in this place."""

    place: int


def as_numbers(answers: Values, labels: Array) -> Decoder:
    """Read each answer as a number, or as the number in its text that follows the labels best."""
    bare = Decoder(numbers=(-np.inf, np.inf))
    if not isinstance(answers, pd.Categorical):
        return bare
    inside = [replace(bare, excerpt=Excerpt(_NUMBER, place)) for place in _PLACES]
    own, *others = (correlation(decoder(answers), labels) for decoder in (bare, *inside))
    return inside[np.argmax(others)] if max(others) > own + max(_MARGIN, _CLEAR / len(answers)) else bare


def by_wording(answers: Values, classes: Codebook | None, labels: Array) -> Decoder:
    """Find the part of the answers that tells the labels apart, whatever it means."""
    return _best(_decoders(answers, classes), partial(explained, answers=answers, labels=labels), _MARGIN, answers)


def by_recurrence(answers: Values, classes: Codebook | None) -> Decoder:
    """Without labels: the part of the answers that most often is a class, or one of a few different things."""

    def covered(decoder: Decoder) -> float:
        keys, sizes = decoder.tally(answers)
        spelt = sum(size for key, size in zip(keys, sizes, strict=True) if isinstance(key, Spelt))
        few = np.sort(sizes)[-_MOST_WORDS:] if len(keys) > 1 else sizes[:0]
        return float(spelt + few.sum()) / len(answers)

    decoders = _decoders(answers, classes)
    return _best(decoders, covered, 0.2, answers)


def _decoders(answers: Values, classes: Codebook | None) -> list[Decoder]:
    """The readings worth trying, the most natural first."""
    patterns = _mentions(classes) if classes else []
    excerpts = [Excerpt(pattern, place, True) for pattern in patterns for place in (0, -1)] + [Excerpt()]
    excerpts += [Excerpt(_CLAUSE, place) for place in _PLACES] + [Excerpt(_WORD, place) for place in (0, -1)]
    said = columns.counts(answers) if isinstance(answers, pd.Categorical) else {}
    are_bare = all(str(answer).isalnum() or (classes and classes.position(answer) >= 0) for answer in said)
    return [Decoder(excerpt, classes) for excerpt in excerpts[: 1 if are_bare else None]]


def explained(decoder: Decoder, answers: Values, labels: Array) -> float:
    """The share of the labels' variance that other rows with the same answer predict."""
    groups = decoder.groups(answers)[0] + 1
    centred, sizes = labels - labels.mean(axis=0), np.bincount(groups)
    others = (group_sums(centred, groups, len(sizes))[groups] - centred) / sizes[groups, None]
    return float(1 - np.sum((centred - others) ** 2) / (np.sum(centred**2) or np.inf))


def as_words(decoder: Decoder, answers: Values) -> tuple[Decoder, tuple[Any, ...]]:
    """Give each of the commonest answers a position, and leave its meaning to the learner."""
    keys, sizes = decoder.tally(answers)
    levels = decoder.classes.levels if decoder.classes else ()
    common = sorted(np.flatnonzero(sizes >= _RECURS), key=lambda group: (-sizes[group], str(keys[group])))[:_MOST_WORDS]
    words = [keys[group] for group in common]
    meanings = dict.fromkeys(map(Spelt, range(len(levels))), np.nan) | {word: float(i) for i, word in enumerate(words)}
    return replace(decoder, meanings=meanings), tuple(levels[w.place] if isinstance(w, Spelt) else w for w in words)


def as_classes(decoder: Decoder, answers: Values, truth: Array) -> Decoder | None:
    """Give recurring answers the classes that their labels point to; None if too many stay unclear."""
    assert decoder.classes is not None
    (groups, keys), count = decoder.groups(answers), len(decoder.classes.levels)
    cells = np.bincount((groups + 1) * count + truth % count, minlength=(len(keys) + 1) * count).reshape(-1, count)[1:]
    told = _pointed_to(cells)
    spelt = np.array([key.place if isinstance(key, Spelt) else -1 for key in keys], int)
    meanings: dict[Any, float] = {}
    if _are_permuted(cells[spelt >= 0], spelt[spelt >= 0], told[spelt >= 0]):
        meanings = {Spelt(int(place)): np.nan for place in told[(spelt >= 0) & (told >= 0)]}
        spelt[:] = -1
    meanings |= {keys[group]: float(told[group]) for group in np.flatnonzero((told >= 0) & (spelt < 0))}
    sizes, is_read = cells.sum(axis=1), (spelt >= 0) | (told >= 0)
    unclear = sizes[~is_read & (sizes >= _RECURS)].sum()
    if np.count_nonzero(sizes[spelt >= 0]) > 1 or 4 * unclear <= sizes[is_read].sum():
        return replace(decoder, meanings=meanings)
    return None


def _pointed_to(cells: Array) -> Array:
    """For each answer, the class that its rows clearly favour, or -1. `cells` counts answers by class."""
    sizes, totals = cells.sum(axis=1, keepdims=True), cells.sum(axis=0)
    # One row is left out of each cell, so that no row's own label can decide what its answer means.
    both, size = np.maximum(cells - 1, 0), max(cells.sum() - 1, 1)
    row, column = sizes - cells + both, totals - cells + both
    table = np.array([both, row - both, column - both, size - row - column + both]).clip(0)
    expected = np.array([r * c for r in (row, size - row) for c in (column, size - column)]).clip(1e-9) / size
    evidence = 2 * special.rel_entr(table, expected).sum(axis=0) * (both > expected[0])
    if not evidence.size:
        return np.zeros(0, int)
    best, each = evidence.argmax(axis=1), np.arange(len(cells))
    # A rare class is seldom the majority, even of the answer that stands for it.
    stands_for = (2 * cells[each, best] > sizes[:, 0]) | (evidence.argmax(axis=0)[best] == each)
    return np.where(stands_for & (evidence[each, best] > _CLEAR + 2 * np.log(max(len(totals) - 1, 1))), best, -1)


def _are_permuted(cells: Array, spelt: Array, told: Array) -> bool:
    """Whether answers that spell classes are other codes for them. A model that merely errs is read as it is."""
    clear = told >= 0
    right, recoded = (cells[np.flatnonzero(clear), places[clear]].sum() for places in (spelt, told))
    errors = cells.sum() - cells[np.arange(len(cells)), spelt].sum()
    return bool(len(set(told[clear])) == clear.sum() and 2 * (recoded - right) > errors / 2 + 8 * np.sqrt(errors))


def _mentions(classes: Codebook) -> list[re.Pattern[str]]:
    """Patterns for the names of the classes, the longest first so that "not hate" is not "hate"."""
    names = (
        [["yes", "no", "true", "false"], ["1", "0", "-1"]] if classes.is_yes_no else [list(map(str, classes.levels))]
    )
    spellings = ([re.escape(columns.fold(name).replace("_", " ")) for name in each] for each in names)
    return [re.compile(_MENTION.format("|".join(sorted(each, key=len, reverse=True)))) for each in spellings]


def _best(decoders: list[Decoder], score: Callable[[Decoder], float], margin: float, answers: Values) -> Decoder:
    """Of the decoders that are about as good as any, the first that does not split the answers needlessly."""
    if len(decoders) == 1:
        return decoders[0]
    scores = list(map(score, decoders))
    good = [decoder for decoder, own in zip(decoders, scores, strict=True) if own >= max(scores) - margin]
    kinds = np.array([np.count_nonzero(decoder.tally(answers)[1] >= _RECURS) for decoder in good])
    return good[np.argmax(kinds < 2 * kinds.min())]
