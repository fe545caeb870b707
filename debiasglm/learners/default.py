"""The default model of the labels: a penalised regression of each true value on the design and the predictions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import NoSolutionError
from debiasglm.inference.design import LabelDesign
from debiasglm.inference.solver import NoRoot
from debiasglm.learners.label_model import LabelModel, Scenario, true_values
from debiasglm.learners.ridge import Role
from debiasglm.learners.variables import ClassLearner, Labels, Node, NumberLearner, VariableLearner, learn
from debiasglm.moments import Rows
from debiasglm.sample import Block, Codebook, Layout, Sample

_MOST_SCENARIOS = 64  # past this many combinations of values, each row keeps only its likeliest
_MOST_CLASSES = 3  # of one covariate, in the stand-in


@dataclass(frozen=True)
class Learnt(LabelModel):
    """A learner for each predicted covariate, then one for the outcome given them."""

    layout: Layout
    learners: tuple[VariableLearner, ...]
    #: Whether the learners see the model's other terms, or only each variable's own predictions.
    uses_design: bool
    #: Whether the score is linear in the outcome, so that the outcome's mean stands for its distribution.
    linear_in_outcome: bool

    @classmethod
    def fit(
        cls, sample: Sample, design: LabelDesign, linear_in_outcome: bool = True, uses_design: bool = True
    ) -> Learnt:
        layout, labeled = sample.layout, sample.labeled
        model, x = cls(layout, (), uses_design, linear_in_outcome), layout.true_x(labeled)
        # A label matters as far as it stands for unlabelled rows.
        weight = labeled.weight * (1 if design.is_complete else design.expansion - 1)
        weight = weight * weight.sum() / (weight @ weight)

        def learner(target: Codebook) -> VariableLearner:
            labels = Labels(true_values(layout, labeled, target), weight, design.drawn)
            inputs, roles, answers = zip(*model._inputs(target, labeled, x), strict=True)
            try:
                return learn(target.kind, inputs, roles, list(answers), labels)
            except NoRoot:
                raise NoSolutionError(
                    f"The {len(labeled):,} labelled rows are too few, or too extreme, to model {target.name!r} given "
                    "the predictions. Check its outliers, label more rows or drop terms."
                ) from None

        return replace(model, learners=tuple(map(learner, layout.targets)))

    @property
    def is_discrete(self) -> bool:
        return not any(isinstance(learner, NumberLearner) for learner in self.learners)

    def held_out(self) -> Learnt:
        return replace(self, learners=tuple(learner.held_out() for learner in self.learners))

    def mean(self, position: int, block: Block, x: Array) -> Array:
        """The expected encoded value of one of the layout's targets, on rows with the design `x`."""
        inputs = [values for values, *_ in self._inputs(self.layout.targets[position], block, x)]
        return self.learners[position].mean(inputs, len(block))

    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        layout = self.layout
        for combination in itertools.product(*self._covariate_nodes(block, for_variance)):
            plain = {c.name: c.plain(value) for c, (value, _) in zip(layout.covariates, combination, strict=True)}
            x, chance = layout.x_given(block, plain), math.prod(chance for _, chance in combination)
            for y, share in self._outcome_nodes(block, x, for_variance):
                yield Scenario(chance * share, Rows(x, y, block.weight, block.offset), plain)

    def _outcome_nodes(self, block: Block, x: Array, for_variance: bool) -> list[Node]:
        if not self.layout.outcome_is_predicted:
            assert block.y is not None
            return [(block.y, 1.0)]
        mean, learner = self.mean(-1, block, x), self.learners[-1]
        if self.linear_in_outcome and not for_variance:
            return [(mean, 1.0)]
        return learner.nodes(
            mean, 2 if self.linear_in_outcome and mean.shape[1] == 1 else _MOST_SCENARIOS, for_variance
        )

    def _covariate_nodes(self, block: Block, for_variance: bool) -> list[list[Node]]:
        learners = self.learners[: len(self.layout.covariates)]
        limit = _MOST_SCENARIOS if for_variance else _MOST_CLASSES
        most = [min(each.columns.classes, limit) if isinstance(each, ClassLearner) else 2 for each in learners]
        while math.prod(most) > _MOST_SCENARIOS:
            most[int(np.argmax(most))] -= 1
        return [each.nodes(self.mean(i, block, block.x), most[i], for_variance) for i, each in enumerate(learners)]

    def _inputs(self, target: Codebook, block: Block, x: Array) -> Iterator[tuple[Array, Role, bool]]:
        """Each array that a target's learner sees, its role, and whether it is encoded as the target is."""
        layout = self.layout
        for prediction, values in zip(layout.predictions, block.evidence, strict=True):
            is_own = prediction.target is target
            if self.uses_design or is_own or prediction.target is None:
                is_main = is_own and prediction.main and not prediction.words
                yield values, Role.FREE if is_main else Role.FURTHER, is_own and prediction.on_scale
        if self.uses_design:
            width = x.shape[1] if target is layout.outcome else layout.known_columns
            yield x[:, int(layout.has_constant) : width], Role.DESIGN, False
            for known in layout.observed(block):
                yield known, Role.FREE if known.shape[1] == 1 else Role.FURTHER, False
