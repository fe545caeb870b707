"""A sample's regression: its moment, and its equation under any model of the labels."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.partitions import Partitions
from debiasglm.inference.design import LabelDesign
from debiasglm.inference.equation import Equation, Predictive, Unlabeled
from debiasglm.learners.default import Learnt
from debiasglm.learners.label_model import LabelModel, true_rows
from debiasglm.moments import Family, Moment, Rows
from debiasglm.moments.instruments import TwoStage
from debiasglm.sample import Layout, Sample


def moment_of(layout: Layout, family: Family, hidden: int) -> Moment:
    """The family itself, unless the formula has instruments. The design's first `hidden` columns are absorbed."""
    if not layout.instruments.any():
        return family
    return TwoStage.of(layout.basis[hidden:, hidden:], layout.endogenous[hidden:], layout.instruments[hidden:])


class Regression:
    """What the methods share. They differ only in the label model and the scale that they give the equation."""

    #: The design's leading columns that have no coefficient.
    hidden = 0
    #: What the covariance is multiplied by for parameters that are not in the equation.
    inflation = 1.0

    def __init__(self, sample: Sample, family: Family, cov_type: str = "default", maxlags: int | None = None) -> None:
        self.sample = sample
        layout, rows = sample.layout, true_rows(sample.layout, sample.labeled)
        #: The labelled rows as they are, and any rows that take the noise of estimated values out of their squares.
        self.truth = [rows, *(Rows(*each) for each in sample.noise)]
        self.family = family.tuned(rows.times(1 / sample.labeled.pi))
        self.basis, self.names = layout.basis[self.hidden :, self.hidden :], layout.names[self.hidden :]
        self.moment = moment_of(layout, self.family, self.hidden)
        #: The sample with everything that a learner may use, and with any clusters that the model implies.
        self.informed = self._informed(cov_type)
        self.design = LabelDesign.of(self.informed, cov_type, maxlags)

    @cached_property
    def learner(self) -> Learnt:
        """The default model of the labels."""
        return Learnt.fit(self.informed, self.design, self.moment.linear_in_outcome)

    def equation(self, model: LabelModel | None, design: LabelDesign | None = None, rescaled: bool = False) -> Equation:
        """The equation with a model's stand-ins, or with none. `rescaled` says that their scale will not stay 1."""
        blocks = self.informed.blocks

        def unlabeled() -> Partitions[Unlabeled]:
            return blocks.map(lambda block: Unlabeled.of(model.stand_in(block) if model else [], block))

        stand_in = model.held_out().stand_in(self.informed.labeled) if model else []
        parts = (self.truth, stand_in, cache(unlabeled), float(model is not None))
        return Equation(self.moment, design or self.design, *parts, self._predictive(lambda rows: rows))

    def term_along(self, directions: Array, apart_from: Collection[str] = ()) -> str:
        """The column whose part of the index changes most as the coefficients in the basis move these ways."""
        changes = self._changes(directions)
        for term in apart_from:
            changes[self.sample.layout.design.terms[term]] *= 1e-6
        return self.sample.layout.names[int(np.argmax(changes))]

    def terms_along(self, directions: Array) -> set[str]:
        """All the formula's terms whose part changes."""
        changes, terms = self._changes(directions), self.sample.layout.design.terms
        return {term for term, span in terms.items() if (changes[span] > 1e-6 * changes.max()).any()}

    def _changes(self, directions: Array) -> Array:
        columns = np.linalg.inv(self.basis)  # as long as the design's own
        spread = np.linalg.norm(columns[1:] if self.names[0] == "Intercept" and len(columns) > 1 else columns, axis=0)
        return np.pad(np.abs(np.atleast_2d(directions) @ self.basis.T).max(axis=0) * spread, (self.hidden, 0))

    def _informed(self, cov_type: str) -> Sample:
        return self.sample

    def _predictive(self, transform: Callable[[Rows], Rows]) -> Predictive:
        def versions() -> Iterator[tuple[Array | float, Rows]]:
            for scenario in self.learner.scenarios(self.informed.labeled, for_variance=True):
                yield scenario.chance, transform(scenario.rows)

        return Predictive(versions, lambda: self.learner.is_discrete)
