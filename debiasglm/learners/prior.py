"""The model of the labels before there are any: a row's predictions or, with some doubt, those of rows like it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from debiasglm.arrays import Array, summed
from debiasglm.inference.design import Grouping
from debiasglm.inference.solver import NoRoot
from debiasglm.learners.ensemble import Ensemble
from debiasglm.learners.label_model import LabelModel, Scenario
from debiasglm.learners.ridge import Role
from debiasglm.learners.variables import BinaryLearner, Labels, Node, VariableLearner, learn
from debiasglm.moments import Rows
from debiasglm.sample import TEXT, Block, Layout

#: The chance that a prediction says nothing about its row; for a label, this is 1 minus Cohen's kappa.
_DOUBT = 0.25
#: The doubt of the surest and the least sure row differs from `_DOUBT` by this share of it.
_CONFIDENCE = 0.8
_OTHER_CLASSES = 6
_NORMAL_NODES = special.ndtri((np.arange(8) + 0.5) / 8)


@dataclass(frozen=True)
class VariablePrior:
    """The distribution of one true value."""

    ensemble: Ensemble
    #: The default learner, fitted to the predictions in place of labels: what is answered on rows like each.
    background: VariableLearner | None
    #: The answers' mean, in which no class is impossible, and their variance.
    typical: Array
    variance: float

    @classmethod
    def of(cls, ensemble: Ensemble) -> VariablePrior:
        target, rows = ensemble.target, ensemble.reference
        y, weight = ensemble.opinions(rows).mean(axis=0), rows.weight / rows.weight.mean()
        typical = (weight @ y + target.discrete / max(target.width, 2)) / (len(y) + target.discrete)
        prior = cls(ensemble, None, typical if typical.any() else typical + 1, float(y.var()) or 1.0)
        if np.ptp(y, axis=0).any():
            inputs, roles, answers = zip(*prior._inputs(rows), strict=True)
            labels = Labels((1 - _DOUBT) * y + _DOUBT * typical, weight, Grouping())
            with suppress(NoRoot):
                if target.width == 1 and y.min() >= 0 and y.max() <= 1:
                    return replace(prior, background=BinaryLearner.fit(inputs, roles, labels))
                return replace(prior, background=learn(target.kind, inputs, roles, list(answers), labels))
        return prior

    def moments(self, block: Block, useless: bool) -> tuple[Array, Array]:
        """The expected encoded value and, for a number, its variance."""
        ensemble, shape = self.ensemble, (len(block), len(self.typical))
        usual, variance = np.broadcast_to(self.typical, shape), np.broadcast_to(self.variance, shape)
        if self.background is not None and not (useless and block.offset is None):
            usual = self.background.mean([values for values, *_ in self._inputs(block)], len(block))
            if not ensemble.target.discrete:
                nodes = self.background.nodes(usual, 2, False)
                variance = summed(np.reshape(chance, (-1, 1)) * (value - usual) ** 2 for value, chance in nodes)
                variance = variance / (1 - _DOUBT) ** 2
        if useless:
            return usual, variance
        opinions, doubt = ensemble.opinions(block), _DOUBT * (1 + _CONFIDENCE * (1 - 2 * ensemble.sureness(block)))
        doubt = np.where(ensemble.unanswered(block), 1 / len(opinions), doubt)[:, None]
        mean = (1 - doubt) * opinions.mean(axis=0) + doubt * usual
        if ensemble.target.discrete:
            return mean, variance
        if isinstance(self.background, BinaryLearner):
            return mean, np.maximum(mean * (1 - mean), 0)
        # Models that differ from each other also differ from the truth, but less reliably than for labels.
        return mean, doubt * (variance + opinions.var(axis=0))

    def nodes(self, mean: Array, variance: Array, steps: Array) -> list[Node]:
        target = self.ensemble.target
        if not target.discrete:
            return [(mean + step * np.sqrt(variance), 1 / len(steps)) for step in steps]
        values = np.eye(len(target.levels))[:, -target.width :]
        shares = target.class_shares(mean)
        if len(values) <= 2 * _OTHER_CLASSES:
            return [(np.broadcast_to(value, mean.shape), share) for value, share in zip(values, shares.T, strict=True)]
        # A few of a row's other classes, which differ from row to row, stand for all but its likeliest.
        rows, likeliest = np.arange(len(mean)), shares.argmax(axis=1)
        turns = rows + np.arange(_OTHER_CLASSES)[:, None] * (len(values) - 1) // _OTHER_CLASSES
        others = (likeliest + 1 + turns % (len(values) - 1)) % len(values)
        chances = shares[rows, others] * (1 - shares[rows, likeliest]) / shares[rows, others].sum(axis=0)
        return [(values[likeliest], shares[rows, likeliest]), *zip(values[others], chances, strict=True)]

    def _inputs(self, block: Block) -> Iterator[tuple[Array, Role, bool]]:
        """What makes rows alike: their other terms, their features and their text."""
        layout, target = self.ensemble.layout, self.ensemble.target
        design = block.x[:, int(layout.has_constant) : layout.known_columns]
        yield design, Role.DESIGN if design.size else Role.FURTHER, False
        for prediction, values in zip(layout.predictions, block.evidence, strict=True):
            if prediction.target is None or (prediction.target is target and prediction.column == TEXT):
                yield values, Role.FURTHER, prediction.on_scale
        for known in layout.observed(block):
            yield known, Role.FURTHER, False


@dataclass(frozen=True)
class Prior(LabelModel):
    """A distribution for each of the layout's targets. One of them is in doubt at a time."""

    layout: Layout
    variables: tuple[VariablePrior, ...]
    #: Whether the score is linear in the outcome, so that the outcome's mean stands for its distribution.
    linear_in_outcome: bool
    #: Whether to suppose that the predictions have nothing to do with the truth.
    useless: bool = False

    @classmethod
    def of(cls, layout: Layout, rows: Block, linear_in_outcome: bool = True) -> Prior:
        """`rows` are some thousands that stand for all. None of their labels is read."""
        variables = (VariablePrior.of(Ensemble.of(layout, target, rows)) for target in layout.targets)
        return cls(layout, tuple(variables), linear_in_outcome)

    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        layout, share = self.layout, 1 / len(self.variables)
        moments = [variable.moments(block, self.useless) for variable in self.variables]
        steps = np.array([-1.0, 1.0]) if self.linear_in_outcome else _NORMAL_NODES
        plain = {c.name: c.plain(mean) for c, (mean, _) in zip(layout.covariates, moments, strict=False)}
        y = moments[-1][0] if layout.outcome_is_predicted else block.y
        assert y is not None
        for covariate, variable, own in zip(layout.covariates, self.variables, moments, strict=False):
            for value, chance in variable.nodes(*own, steps):
                values = plain | {covariate.name: covariate.plain(value)}
                rows = Rows(layout.x_given(block, values), y, block.weight, block.offset)
                yield Scenario(chance * share, rows, values)
        if layout.outcome_is_predicted:
            x, is_enough = layout.x_given(block, plain), self.linear_in_outcome and not for_variance
            for value, chance in [(y, 1.0)] if is_enough else self.variables[-1].nodes(*moments[-1], steps):
                yield Scenario(chance * share, Rows(x, value, block.weight, block.offset), plain)
