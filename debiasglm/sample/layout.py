"""What a model has learnt about its columns, apart from any row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block, take
from debiasglm.data.codebook import Codebook
from debiasglm.formula.design import Design
from debiasglm.sample.coding import Coding
from debiasglm.sample.covariates import Covariate
from debiasglm.sample.predictions import Prediction


@dataclass(frozen=True)
class Layout:
    """The design, its basis, the outcome and the predictions."""

    design: Design
    #: A block's `x` is the design times this. Its first `known_columns` columns involve no predicted covariate.
    basis: Array
    codings: dict[str, Coding]
    outcome: Codebook
    outcome_is_predicted: bool
    covariates: tuple[Covariate, ...]
    predictions: tuple[Prediction, ...]

    @cached_property
    def names(self) -> list[str]:
        return self.design.names

    @property
    def has_constant(self) -> bool:
        """Whether the first column, of the design and in the basis, is 1."""
        return self.names[0] == "Intercept"

    @cached_property
    def endogenous(self) -> Array:
        """The mask of the columns that are instrumented."""
        return self.design.columns_in(self.design.formula.stages()[0])

    @cached_property
    def instruments(self) -> Array:
        """The mask of the columns that are instruments, and so no part of the second stage."""
        return self.design.columns_in(self.design.formula.stages()[1])

    @property
    def targets(self) -> list[Codebook]:
        """The predicted covariates, then the outcome if it is predicted."""
        return [covariate.target for covariate in self.covariates] + [self.outcome] * self.outcome_is_predicted

    @cached_property
    def predicted_columns(self) -> Array:
        return self.design.columns_of([covariate.name for covariate in self.covariates])

    @cached_property
    def known_columns(self) -> int:
        return int(np.count_nonzero(~self.predicted_columns))

    @cached_property
    def predicted_design(self) -> Design:
        return self.design.restricted_to([covariate.name for covariate in self.covariates])

    @cached_property
    def companions(self) -> list[str]:
        """The observed variables that share a term with a predicted covariate."""
        predicted = [covariate.name for covariate in self.covariates]
        return [name for name in self.predicted_design.variables if name not in predicted] if predicted else []

    def observed(self, block: Block) -> list[Array]:
        """What is known of every row besides its design and its evidence: the offset, and perhaps the outcome."""
        return [each for each in (block.offset, None if self.outcome_is_predicted else block.y) if each is not None]

    def main_prediction(self, target: Codebook) -> int | None:
        """The position of a target's main prediction, in `predictions` and in a block's evidence."""
        return next((i for i, p in enumerate(self.predictions) if p.main and p.target is target), None)

    def x_given(self, block: Block, plain: dict[str, Array]) -> Array:
        """A block's design, in the basis, if its predicted covariates had these plain values."""
        if not self.covariates:
            return block.x
        part = self._predicted_part(block.companions, plain, len(block))
        if self.predicted_design.has_transforms and not np.isfinite(part).all():
            # Such as the log of a negative guess. Any stand-in is valid, so move it into range.
            undefined = np.flatnonzero(~np.isfinite(part).all(axis=1))
            inside = {c.name: np.clip(plain[c.name][undefined], *c.bounds) for c in self.covariates}
            retried = self._predicted_part(take(block.companions, undefined), inside, len(undefined))
            part[undefined] = np.nan_to_num(retried, posinf=0, neginf=0)
        x, known = block.x.copy(order="F"), self.known_columns
        x.T[known:] += np.dot(self.basis[self.predicted_columns, known:].T, part.T)
        return x

    def known_x(self, design: Array) -> Array:
        """Rows of the design in the basis, without the part that depends on predicted covariates."""
        if self.design.has_transforms:
            design = np.where(self.predicted_columns, 0, design) if self.covariates else design
            self.design.refuse_undefined(design)
        return ((self.basis.T * ~self.predicted_columns) @ design.T).T

    def true_x(self, labeled: Block) -> Array:
        """The design of labelled rows, in the basis."""
        return self.x_given(labeled, {c.name: c.plain(labeled.covariates[c.name]) for c in self.covariates})

    def _predicted_part(self, companions: dict[str, Array], plain: dict[str, Array], size: int) -> Array:
        values = {covariate.name: covariate.column(plain[covariate.name]) for covariate in self.covariates}
        return self.predicted_design.evaluate(companions | values, size)(slice(None))
