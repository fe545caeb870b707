"""The user's rows with true values or stand-ins in the true columns, as any statistic can take them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.blocks import join
from debiasglm.data.codebook import MOST_CLASSES
from debiasglm.inference.design import LabelDesign
from debiasglm.sample import Block, Sample
from debiasglm.shares.groups import expectations

_UNSEEN = 0.02  # with more of the labels occurring once, many values have not been seen yet
_NODES = np.array([-1.5, 0, 1.5]), np.array([2, 5, 2]) / 9  # a mean of 0 and a variance of 1


def has_classes(labels: pd.Series, answers: pd.Series) -> bool:
    """Whether a variable is better modelled as classes than as a number. Only precision depends on it."""
    values, gaps = columns.clean(labels)
    counts = columns.counts(values[~gaps])
    if len(counts) <= 2:
        return True
    if isinstance(values, pd.Categorical):
        return len(counts) <= MOST_CLASSES or bool(np.isnan(columns.numbers_or_nan(values[~gaps])).any())
    truth = columns.numbers(str(labels.name), values[~gaps])
    if len(counts) > MOST_CLASSES or not _is_closed(truth):
        return False
    said, silent = columns.clean(answers[~gaps])
    guess = np.where(silent, np.nan, columns.numbers_or_nan(said))
    truth, guess = truth[np.isfinite(guess)], guess[np.isfinite(guess)]
    if 2 * len(truth) < len(silent) or np.ptp(truth) == 0 or np.ptp(guess) == 0:
        return True
    # Codes of topics are hit or missed. Ratings are also missed narrowly, which a line explains better.
    chance = sum(np.mean(truth == value) * np.mean(guess == value) for value in counts)
    return bool((np.mean(truth == guess) - chance) / (1 - chance) > np.corrcoef(truth, guess)[0, 1] ** 2)


def _is_closed(labels: Array) -> bool:
    return bool(np.sum(np.unique_counts(labels).counts == 1) <= _UNSEEN * len(labels))


@dataclass(frozen=True)
class Imputer:
    """One predicted variable. Its *plain* values are numbers, or the positions of its classes."""

    sample: Sample
    #: Where the sample's rows are in the table, and the user's column.
    positions: Array
    column: pd.Series
    has_classes: bool

    @property
    def labels(self) -> Array:
        y = self.sample.labels
        return y.argmax(axis=1) if self.has_classes else y[:, 0]

    def spelt(self, plain: Array) -> Any:
        """Plain values in the labels' own dtype, and each class in its commonest spelling."""
        own = self.column.iloc[self.positions[self.sample.labeled_mask()]].reset_index(drop=True).infer_objects()
        if not self.has_classes:
            return pd.array(plain).astype(own.dtype) if own.dtype.kind in "iu" else plain
        times = own.groupby(own, observed=True).transform("size")
        commonest = times.groupby(self.labels).idxmax()
        return own.array.take(commonest.to_numpy()[commonest.index.get_indexer(plain)])

    def drawer(self) -> Callable[[Block | None, Array], Array]:
        """A function from a block and a row of quantiles for each of its rows to plain values.

        None stands for the labelled rows, each as if its unit had no label.
        """
        labels, seen = self.labels, np.unique(self.labels)
        if len(seen) == 1:
            return lambda block, quantiles: np.full(quantiles.shape, seen[0])
        expected, held_out = expectations(self.sample, LabelDesign.of(self.sample))
        spread = np.sqrt(np.mean((labels - held_out[:, 0]) ** 2))

        def draw(block: Block | None, quantiles: Array) -> Array:
            mean = held_out if block is None else expected(block)
            if self.has_classes:
                return seen[_categories(mean[:, seen] + 1e-12, quantiles)]
            return _possible(mean + spread * _NODES[0][_categories(_NODES[1][None], quantiles)], labels)

        return draw


def _categories(chances: Array, quantiles: Array) -> Array:
    edges = np.cumsum(chances, axis=1)
    return np.sum([quantiles > edge[:, None] for edge in (edges[:, :-1] / edges[:, -1:]).T], axis=0)


def _possible(values: Array, labels: Array) -> Array:
    """Numbers moved to where the labels could be: onto their scale's points, or within their signs and unit range.

    Clipping to the labels' range would spare just the labelled rows, and so hide its error from the correction.
    """
    points = np.unique(labels)
    if _is_closed(labels):
        return points[np.searchsorted((points[1:] + points[:-1]) / 2, values)]
    low = points[0] / 2 if points[0] >= 0 else -np.inf
    high = points[-1] / 2 if points[-1] <= 0 else (1 + points[-1]) / 2 if points[-1] <= 1 else np.inf
    values = np.clip(values, low, high)
    return np.maximum(values.round(), np.ceil(low)) if (points % 1 == 0).all() else values


@dataclass(frozen=True)
class Copies:
    """Rows of the table, some several times with different values, among which the row's weight is shared."""

    #: Positions among the rows that the reader kept.
    rows: Array
    shares: Array
    plain: tuple[Array, ...]

    @classmethod
    def of(cls, rows: Array, draws: list[Array]) -> Copies:
        """From each variable's draws, with a row for each row. Equal draws become one copy."""
        count = draws[0].shape[1]
        flat = [np.repeat(rows, count), *(each.ravel() for each in draws)]
        if count == 1:
            return cls(rows, np.ones(len(rows)), tuple(flat[1:]))
        tally = pd.DataFrame(dict(enumerate(flat))).value_counts(sort=False)
        rows, *plain = (tally.index.get_level_values(level).to_numpy() for level in range(len(flat)))
        return cls(rows, tally.to_numpy() / count, tuple(plain))

    @classmethod
    def join(cls, parts: list[Copies]) -> Copies:
        """In the table's order, which a statistic may rely on."""
        joined = cls(**join([vars(part) for part in parts]))
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def take(self, chosen: Array) -> Copies:
        return Copies(self.rows[chosen], self.shares[chosen], tuple(values[chosen] for values in self.plain))


def stand_ins(imputers: list[Imputer], random: np.random.Generator) -> Copies:
    """Every row with values drawn from the learners, so often that the draws add next to no noise."""
    sample, drawers = imputers[0].sample, [imputer.drawer() for imputer in imputers]

    def drawn(blocks: Any, rows: Array, count: int) -> Copies:
        draws = []
        for draw, block in zip(drawers, blocks, strict=True):
            slices = random.permuted(np.tile(np.arange(count), (len(rows), 1)), axis=1)
            draws.append(draw(block, (slices + random.random((len(rows), 1))) / count))
        return Copies.of(rows, draws)

    parts, start, labeled = [], 0, []
    count = min(-(-36 * sample.n_labeled // sample.nobs), 36)  # as many draws in all as the labelled rows get
    for blocks in zip(*(imputer.sample.blocks for imputer in imputers), strict=True):
        rows, others = start + np.arange(len(blocks[0])), np.flatnonzero(~blocks[0].labeled)
        if len(others):
            parts.append(drawn([block.take(others) for block in blocks], rows[others], count))
        labeled.append(rows[blocks[0].labeled])
        start += len(rows)
    return Copies.join([*parts, drawn([None] * len(imputers), np.concatenate(labeled), 36)])
