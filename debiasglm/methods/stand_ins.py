"""Stand-ins for the true values: the predictions as they are, or a model of the truth given them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import NoSolutionError
from debiasglm.inference.covariance import Units
from debiasglm.inference.rows import Rows, index_changes
from debiasglm.inference.solver import NoRoot
from debiasglm.methods.features import Features
from debiasglm.methods.learner import Learner
from debiasglm.reading import Block, Codebook, Layout, Sample

_MOST_SCENARIOS = 64  # past this many combinations of classes, the widest variables take their likeliest
_RESIDUAL_QUANTILES = (np.arange(12) + 0.5) / 12

#: A value for every row, and each row's chance of it.
Node = tuple[Array, Array | float]


def true_rows(layout: Layout, labeled: Block) -> Rows:
    assert labeled.y is not None
    return Rows(layout.true_x(labeled), labeled.y, labeled.weight, labeled.offset)


def plug_in(layout: Layout, block: Block) -> list[Rows]:
    """The rows with each main prediction in place of its true value."""

    def guess(target: Codebook) -> Array:
        position = layout.main_prediction(target)
        assert position is not None
        return layout.predictions[position].filled(block.evidence[position])

    x = layout.x_given(block, {c.name: c.plain(guess(c.target)) for c in layout.covariates})
    y = guess(layout.outcome) if layout.outcome_is_predicted else block.y
    assert y is not None
    return [Rows(x, y, block.weight, block.offset)]


@dataclass(frozen=True)
class Belief:
    """What the learner of one target expects, and how it builds its design."""

    layout: Layout
    target: Codebook
    uses_design: bool
    features: Features
    learner: Learner
    #: For the labelled rows only: moves of the parameters that leave each out, and a change in each mean.
    moves: Array | None = None
    nudge: Array | None = None

    @classmethod
    def fit(cls, layout: Layout, target: Codebook, labeled: Block, uses_design: bool) -> Belief:
        is_outcome = target is layout.outcome
        x = layout.true_x(labeled)
        leading, evidence, trusted = _inputs(layout, target, uses_design, labeled, x)
        features = Features.learn(evidence, trusted, target.kind)
        z = features.design(leading, evidence)
        # The outcome's learner leaves the design free, so that its score equations absorb the correction.
        width = z.shape[1] - len(features.trusted)
        free = width if is_outcome else 1
        flags = np.concatenate([np.zeros(width - free, bool), features.trusted])
        y = labeled.y if is_outcome else labeled.covariates[target.name]
        assert y is not None
        weight = labeled.weight * (1 / labeled.pi - 1)
        try:
            return cls(layout, target, uses_design, features, Learner.fit(target.kind, z, y, weight, free, flags))
        except NoRoot:
            raise NoSolutionError(
                f"The {len(labeled):,} labelled rows are too few, or too extreme, to model {target.name!r} given the "
                "predictions. Check its outliers, label more rows or drop terms."
            ) from None

    def design(self, block: Block, x: Array) -> Array:
        leading, evidence, _ = _inputs(self.layout, self.target, self.uses_design, block, x)
        return self.learner.design(self.features.design(leading, evidence))

    def mean(self, block: Block, x: Array) -> Array:
        """The expected encoded value."""
        family, z = self.learner.family, self.design(block, x)
        eta = family.index(z, self.learner.theta, None)
        if self.moves is not None:
            eta = eta - index_changes(family, z, self.moves)
        mean = family.mean(eta)
        if self.target.kind == "ordered":  # moved thresholds may cross
            mean = np.maximum(mean, 0)
        return mean if self.nudge is None else mean + self.nudge

    def nodes(self, mean: Array, finely: bool = False) -> list[Node]:
        """A few encoded values that stand for the distribution around `mean`."""
        if self.target.discrete:
            shares = self.target.class_shares(mean)
            values = np.eye(shares.shape[1])[:, -mean.shape[1] :]
            return [(np.broadcast_to(value, mean.shape), share) for value, share in zip(values, shares.T, strict=True)]
        learner = self.learner
        steps = np.sqrt(learner.dispersion) * np.array([-1.0, 1.0])
        if finely:
            steps = np.quantile(learner.residuals, _RESIDUAL_QUANTILES)
        spread = np.sqrt(learner.family.variance(mean))
        return [(mean + step * spread, 1 / len(steps)) for step in steps]


def _inputs(
    layout: Layout, target: Codebook, uses_design: bool, block: Block, x: Array
) -> tuple[list[Array], list[Array], list[bool]]:
    """A learner's leading columns (the constant first), its evidence, and which evidence is trusted."""
    is_outcome = target is layout.outcome
    leading = [] if layout.has_constant and uses_design else [np.ones(len(block))]
    chosen = [i for i, p in enumerate(layout.predictions) if uses_design or p.target in (target, None)]
    evidence = [block.evidence[i] for i in chosen]
    trusted = [layout.predictions[i].main and layout.predictions[i].target is target for i in chosen]
    if uses_design:
        leading.append(x if is_outcome else x[:, : layout.known_columns])
        known = [block.offset, None if layout.outcome_is_predicted else block.y]
        evidence += [values for values in known if values is not None]
        trusted += [True] * (len(evidence) - len(trusted))
    return leading, evidence, trusted


@dataclass(frozen=True)
class LabelModel:
    """A distribution for every predicted value of a row: the covariates, then the outcome given them."""

    layout: Layout
    beliefs: tuple[Belief, ...]
    #: Whether the score is linear in the outcome, so that the outcome's mean stands for its distribution.
    linear_in_outcome: bool

    @classmethod
    def fit(cls, sample: Sample, linear_in_outcome: bool, uses_design: bool = True) -> LabelModel:
        layout = sample.layout
        beliefs = tuple(Belief.fit(layout, target, sample.labeled, uses_design) for target in layout.targets)
        return cls(layout, beliefs, linear_in_outcome)

    def held_out(self, units: Units) -> LabelModel:
        """The model as each labelled row would see it had its unit not been labelled. For those rows only."""
        moved = (replace(b, moves=units.spread(units.sum(b.learner.moves(units)))) for b in self.beliefs)
        return replace(self, beliefs=tuple(moved))

    def nudged(self, index: int, nudge: Array) -> LabelModel:
        """The model with one belief's means changed on the labelled rows."""
        return replace(
            self, beliefs=tuple(replace(b, nudge=nudge) if i == index else b for i, b in enumerate(self.beliefs))
        )

    def stand_in(self, block: Block) -> list[Rows]:
        """Rows whose scores add up to the expected score."""
        return [rows.times(chance) for chance, rows in self.scenarios(block, not self.linear_in_outcome)]

    def scenarios(self, block: Block, spread_outcome: bool) -> Iterator[tuple[Array | float, Rows]]:
        """Each combination of values that the rows might have, with its chance."""
        layout = self.layout
        for combination in itertools.product(*self._covariate_nodes(block)):
            plain = {c.name: c.plain(value) for c, (value, _) in zip(layout.covariates, combination, strict=True)}
            x, chance = layout.x_given(block, plain), math.prod(chance for _, chance in combination)
            outcomes: list[Node] = [(block.y, 1.0)]  # type: ignore[list-item]
            if layout.outcome_is_predicted:
                mean = self.beliefs[-1].mean(block, x)
                outcomes = self.beliefs[-1].nodes(mean, not self.linear_in_outcome) if spread_outcome else [(mean, 1.0)]
            for y, share in outcomes:
                yield chance * share, Rows(x, y, block.weight, block.offset)

    def _covariate_nodes(self, block: Block) -> list[list[Node]]:
        count = len(self.layout.covariates)
        means = [belief.mean(block, block.x) for belief in self.beliefs[:count]]
        nodes = [belief.nodes(mean) for belief, mean in zip(self.beliefs, means, strict=False)]
        for index in np.argsort([-len(each) for each in nodes], kind="stable")[:-1]:
            if math.prod(map(len, nodes)) > _MOST_SCENARIOS:
                nodes[index] = [(means[index], 1.0)]
        return nodes
