"""What the predictions alone say about the true values, before any label can calibrate them.

Nothing here needs to be right: a wrong hunch costs precision, and never adds bias.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from debiasglm.arrays import Array
from debiasglm.moments import Family, Rows
from debiasglm.planning.rough import Scenario, rough_fit, thinned
from debiasglm.reading import Block, Codebook, Layout, Sample

#: The chance that a prediction says nothing about its row; for a label, this is 1 minus Cohen's kappa.
_DOUBT = 0.25
#: The doubt of the surest and the least sure row differs from `_DOUBT` by this share of it.
_CONFIDENCE = 0.8
_AGREES = 0.15  # a column that correlates less with the main prediction is no second opinion
_NORMAL_NODES = special.ndtri((np.arange(8) + 0.5) / 8)


@dataclass(frozen=True)
class Panel:
    """The predictions of one true value, sorted into opinions and measures of confidence by their positions."""

    layout: Layout
    target: Codebook
    #: Further opinions, with the slope and intercept that put each on the main one's scale.
    votes: dict[int, tuple[Array | float, Array | float]]
    #: Columns that are higher on surer rows (False), or that grow with the chance of an event (True).
    gauges: dict[int, bool]
    #: The rows from which ranks and averages are taken.
    reference: Block

    @classmethod
    def of(cls, layout: Layout, target: Codebook, some: Block) -> Panel:
        panel = cls(layout, target, {}, {}, some)
        main = panel.main(some)
        for position, prediction in enumerate(layout.predictions):
            values = prediction.filled(some.evidence[position])
            if prediction.target is not target or prediction.words or not np.ptp(values, axis=0).any():
                continue
            agrees = _correlation(values, main) > _AGREES
            if target.kind == "binary" and agrees and not prediction.main and values.min() >= 0:
                agrees = np.average(values, weights=1 - main) < values.max() / 2  # or it is high on either answer
            if agrees and prediction.on_scale and not prediction.main:
                slope = 1.0 if target.discrete else main.std() / values.std()
                panel.votes[position] = slope, 0.0 if target.discrete else main.mean() - slope * values.mean()
            is_graded = values.shape[1] == 1 and len(np.unique(values)) > 2
            if is_graded and (target.kind == "binary" or not (agrees or prediction.main)):
                panel.gauges[position] = bool(agrees)
        return panel

    def main(self, block: Block) -> Array:
        """The main prediction, encoded as the true value is."""
        position = self.layout.main_prediction(self.target)
        if position is not None and self.target.discrete and self.layout.predictions[position].on_scale:
            return self._column(position, block)
        provisional = block.y if self.target is self.layout.outcome else block.covariates[self.target.name]
        assert provisional is not None
        return provisional

    def opinions(self, block: Block) -> Array:
        """The main prediction and the further opinions, stacked on a first axis."""
        others = [slope * self._column(position, block) + shift for position, (slope, shift) in self.votes.items()]
        return np.array([self.main(block), *others])

    def doubt(self, block: Block) -> Array:
        """For each row, the chance that the opinions say nothing about it."""
        ranks = [self._sureness(position, block) for position in self.gauges] or [np.full(len(block), 0.5)]
        doubt = _DOUBT * (1 + _CONFIDENCE * (1 - 2 * np.mean(ranks, axis=0)))
        position = self.layout.main_prediction(self.target)
        if position is not None:
            doubt[np.isnan(block.evidence[position][:, 0])] = 1 / (1 + len(self.votes))
        return doubt[:, None]

    def _column(self, position: int, block: Block) -> Array:
        return self.layout.predictions[position].filled(block.evidence[position])

    def _sureness(self, position: int, block: Block) -> Array:
        """Each row's rank by one gauge, from 0 (least sure) to 1."""
        values, known = (self._column(position, rows)[:, 0] for rows in (block, self.reference))
        if not self.gauges[position]:
            return _rank(values, known)
        says_yes, known_yes = (self.main(rows)[:, 0] > 0.5 for rows in (block, self.reference))
        return np.where(says_yes, _rank(values, known[known_yes]), 1 - _rank(values, known[~known_yes]))


def _rank(values: Array, among: Array) -> Array:
    if not len(among):
        return np.full(len(values), 0.5)
    distinct, counts = np.unique(np.sort(among)[:: -(-len(among) // 64)], return_counts=True)
    return np.interp(values, distinct, (np.cumsum(counts) - counts / 2) / counts.sum())


def _correlation(left: Array, right: Array) -> float:
    if left.shape != right.shape:
        return 0.0
    left, right = left - left.mean(axis=0), right - right.mean(axis=0)
    return float(np.sum(left * right) / (np.linalg.norm(left) * np.linalg.norm(right) or 1))


@dataclass(frozen=True)
class Hunches:
    """A distribution for each row's true values: its predictions' consensus or, with some doubt, any like row's."""

    layout: Layout
    #: A panel for each of the layout's targets.
    panels: tuple[Panel, ...]
    family: Family
    #: The fit to the consensus, which gives the outcome's background.
    theta: Array
    #: Whether to suppose that the predictions have nothing to do with the truth.
    useless: bool = False

    @classmethod
    def of(cls, sample: Sample, family: Family) -> Hunches:
        """The hunches of a sample in which the predictions label every row."""
        layout = sample.layout
        some = thinned(sample.labeled, layout.true_x(sample.labeled), sample.nobs)
        panels = tuple(Panel.of(layout, target, some) for target in layout.targets)
        y = panels[-1].opinions(some).mean(axis=0) if layout.outcome_is_predicted else some.y
        assert y is not None
        y = (1 - _DOUBT) * y + _DOUBT * _typical(layout.outcome, y)
        return cls(layout, panels, *rough_fit(family, [Rows(layout.true_x(some), y, some.weight, some.offset)]))

    def scenarios(self, block: Block) -> list[Scenario]:
        """Values that the rows might have, with their chances. One variable is in doubt at a time."""
        layout = self.layout
        assert block.y is not None
        plain = {c.name: c.plain(block.covariates[c.name]) for c in layout.covariates}
        rows = Rows(layout.x_given(block, plain), block.y, block.weight, block.offset)
        scenarios: list[Scenario] = []
        for covariate, panel in zip(layout.covariates, self.panels, strict=False):
            for value, chance in self._nodes(panel, block):
                x = layout.x_given(block, plain | {covariate.name: covariate.plain(value)})
                scenarios.append((chance / len(self.panels), replace(rows, x=x)))
        if layout.outcome_is_predicted:
            scenarios += [(p / len(self.panels), replace(rows, y=y)) for y, p in self._nodes(self.panels[-1], block)]
        return scenarios

    def _background(self, panel: Panel, block: Block) -> tuple[Array, Array | float]:
        """What a row's value would be without its predictions, and its variance up to a factor."""
        if panel.target is not self.layout.outcome or (self.useless and block.offset is None):
            return _typical(panel.target, panel.main(panel.reference)), 1.0
        mean = self.family.mean(self.family.index(self.layout.true_x(block), self.theta, block.offset))
        return mean, self.family.variance(mean)

    def _nodes(self, panel: Panel, block: Block) -> list[tuple[Array, Array]]:
        target = panel.target
        opinions = panel.main(block)[None] if self.useless else panel.opinions(block)
        doubt = np.ones((len(block), 1)) if self.useless else panel.doubt(block)
        background, shape = self._background(panel, block)
        mean = (1 - doubt) * opinions.mean(axis=0) + doubt * background
        if target.discrete:
            shares = target.class_shares(mean)
            values = np.eye(shares.shape[1])[:, -mean.shape[1] :]
            return [(np.broadcast_to(value, mean.shape), share) for value, share in zip(values, shares.T, strict=True)]
        usual, usual_shape = self._background(panel, panel.reference)
        dispersion = np.mean((panel.main(panel.reference) - usual) ** 2 / usual_shape)
        # Models that differ from each other also differ from the truth, but less reliably for numbers than for labels.
        spread = np.sqrt(doubt * (dispersion * shape + opinions.var(axis=0)))
        steps = np.array([-1.0, 1.0]) if self.family.linear_in_outcome else _NORMAL_NODES
        return [(mean + step * spread, np.full(len(block), 1 / len(steps))) for step in steps]


def _typical(target: Codebook, values: Array) -> Array:
    """The mean, with one more row spread over the classes so that none is impossible."""
    if not target.discrete:
        return values.mean(axis=0)
    return (values.sum(axis=0) + 1 / max(target.width, 2)) / (len(values) + 1)
