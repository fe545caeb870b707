"""One true value's predictions before any label can calibrate them: which are votes, and which measure confidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.sample import TEXT, Block, Codebook, Layout

_AGREES = 0.15  # a column that correlates less with the main prediction is no second opinion
_KNOTS = 32


@dataclass(frozen=True)
class Ranking:
    """Ranks from 0 to 1 among some known values."""

    values: Array
    ranks: Array

    @classmethod
    def among(cls, known: Array) -> Ranking:
        distinct, counts = np.unique_counts(np.sort(known)[:: -(-len(known) // _KNOTS)] if len(known) else [0.0])
        return cls(distinct, (np.cumsum(counts) - counts / 2) / counts.sum())

    def __call__(self, values: Array) -> Array:
        return np.interp(values, self.values, self.ranks)


@dataclass(frozen=True)
class Ensemble:
    """Predictions go by their positions in the layout."""

    layout: Layout
    target: Codebook
    #: Further opinions, with the slope and intercept that put each on the main one's scale.
    votes: dict[int, tuple[float, float]]
    #: A column that is higher on surer rows has one ranking. One that grows with the chance of an event has a
    #: ranking among the rows that are answered no, and another among those that are answered yes.
    gauges: dict[int, list[Ranking]]
    #: The rows from which ranks and averages are taken.
    reference: Block

    @classmethod
    def of(cls, layout: Layout, target: Codebook, rows: Block) -> Ensemble:
        ensemble = cls(layout, target, {}, {}, rows)
        main = ensemble.main(rows)
        for position, prediction in enumerate(layout.predictions):
            if prediction.target is not target or prediction.words or prediction.column == TEXT:
                continue
            values = ensemble._column(position, rows)
            agrees = _correlation(values, main) > _AGREES
            if target.kind == "binary" and agrees and not prediction.main and values.min() >= 0:
                agrees = np.average(values, weights=1 - main) < values.max() / 2  # or it is high on either answer
            if agrees and prediction.on_scale and not prediction.main:
                slope = 1.0 if target.discrete else main.std() / values.std()
                ensemble.votes[position] = slope, 0.0 if target.discrete else main.mean() - slope * values.mean()
            is_graded = values.shape[1] == 1 and len(np.unique(values)) > 2
            if is_graded and (target.kind == "binary" or not (agrees or prediction.main)):
                parts = [values[main <= 0.5], values[main > 0.5]] if agrees else [values[:, 0]]
                ensemble.gauges[position] = [Ranking.among(part) for part in parts]
        return ensemble

    def main(self, block: Block) -> Array:
        """The main prediction, encoded as the true value is. A score is cut into classes of equal size."""
        prediction, target = self.layout.predictions[self._main], self.target
        values = self._column(self._main, block)
        if prediction.on_scale:
            return values
        score = values.argmax(axis=1) if prediction.words else values[:, 0]
        if target.kind == "binary":
            return (score > self._scores.mean())[:, None] * 1.0
        rank = Ranking.among(self._scores)(score)
        return target.encode(np.floor(rank * target.width) if target.discrete else rank)

    def opinions(self, block: Block) -> Array:
        """The main prediction and the further opinions, stacked on a first axis."""
        others = [slope * self._column(position, block) + shift for position, (slope, shift) in self.votes.items()]
        return np.array([self.main(block).T, *(each.T for each in others)]).swapaxes(1, 2)

    def sureness(self, block: Block) -> Array:
        """Each row's mean rank by the gauges, from 0 (least sure) to 1."""
        total = np.zeros(len(block))
        for position, (first, *second) in self.gauges.items():
            values = self._column(position, block)[:, 0]
            total += (
                np.where(self.main(block)[:, 0] > 0.5, second[0](values), 1 - first(values))
                if second
                else first(values)
            )
        return total / len(self.gauges) if self.gauges else total + 0.5

    def unanswered(self, block: Block) -> Array:
        return np.isnan(block.evidence[self._main][:, 0])

    @cached_property
    def _main(self) -> int:
        position = self.layout.main_prediction(self.target)
        assert position is not None
        return position

    @cached_property
    def _scores(self) -> Array:
        values = self._column(self._main, self.reference)
        return values.argmax(axis=1) if self.layout.predictions[self._main].words else values[:, 0]

    def _column(self, position: int, block: Block) -> Array:
        return self.layout.predictions[position].filled(block.evidence[position])


def _correlation(left: Array, right: Array) -> float:
    if left.shape != right.shape or not np.ptp(left, axis=0).any():
        return 0.0
    left, right = left - left.mean(axis=0), right - right.mean(axis=0)
    return float(np.sum(left * right) / (np.linalg.norm(left) * np.linalg.norm(right) or 1))
