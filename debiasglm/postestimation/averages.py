"""Averages over all rows of a function of the design, corrected where covariates are predicted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Protocol

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array
from debiasglm.data.partitions import add
from debiasglm.fitting.analysis import Analysis
from debiasglm.inference.equation import Unlabeled
from debiasglm.methods.fit import Fit
from debiasglm.methods.regression import Regression
from debiasglm.moments import Rows
from debiasglm.postestimation.response import Response
from debiasglm.reading import Block

NO_OUTCOME = np.empty((0, 1))


class Quantity(Protocol):
    """Some numbers that each row has, given its design in the formula's own columns."""

    def values(self, rows: Rows) -> Array:
        """The numbers, a row each."""

    def sums(self, rows: Rows) -> tuple[Array, Array]:
        """Their weighted sum, and its derivative with respect to the free parameters."""


@dataclass(frozen=True)
class Means:
    """The model's prediction."""

    response: Response

    def values(self, rows: Rows) -> Array:
        return self.response.value(self.response.index(rows))

    def sums(self, rows: Rows) -> tuple[Array, Array]:
        eta = self.response.index(rows)
        slope = self.response.slope(eta) * rows.weight[:, None, None]
        return rows.weight @ self.response.value(eta), self.response.gradient(np.tensordot(slope, rows.x, (0, 0)))


@dataclass(frozen=True)
class Average:
    value: Array
    #: Its derivative with respect to the free parameters.
    gradient: Array
    #: The correction's sampling error as `LabelDesign.noise` gives it, if there is a correction.
    noise: Array | None = None

    @classmethod
    def of(cls, quantity: Quantity, rows: Rows) -> Average:
        value, gradient = quantity.sums(rows)
        return cls(value / rows.weight.sum(), gradient / rows.weight.sum())

    def covariance(self, analysis: Analysis) -> Array:
        """By the delta method, holding the rows' true covariates fixed as statsmodels does."""
        gradient, covariance = reported_gradient(analysis, self.gradient), analysis.record.covariance
        total = gradient @ covariance @ gradient.T
        if self.noise is None:
            return total
        cross = gradient @ _sampling_moves(analysis.estimate).T @ self.noise
        return total + self.noise.T @ self.noise + cross + cross.T


def reported_gradient(analysis: Analysis, gradient: Array) -> Array:
    """A derivative with respect to the free parameters as one with respect to the reported ones."""
    return gradient @ np.linalg.inv(analysis.family.report(analysis.record.free)[1])


def needs_correction(regression: Regression) -> bool:
    """Whether some rows' true design is unknown."""
    return bool(regression.sample.layout.covariates) and not regression.sample.is_complete


def own_columns(regression: Regression) -> Callable[[Rows | Block], Rows]:
    """The function that takes rows from the basis back to the formula's own columns."""
    return partial(_own_columns, np.linalg.inv(regression.sample.layout.basis))


def _own_columns(inverse: Array, rows: Rows | Block) -> Rows:
    return Rows((inverse.T @ rows.x.T).T, NO_OUTCOME, rows.weight, rows.offset)


def known_rows(regression: Regression) -> list[Rows]:
    """All the rows of a sample in memory whose design is known."""
    parts: Iterable[Rows | Block] = [regression.truth[0]] if regression.sample.is_complete else regression.sample.blocks
    return list(map(own_columns(regression), parts))


def average(analysis: Analysis, quantity: Quantity) -> Average:
    """The mean over all the rows, with their survey weights."""
    regression = analysis.regression
    own = own_columns(regression)

    def sums(stack: Iterable[Rows | Block]) -> tuple[Array, Array, float]:
        return reduce(add, ((*quantity.sums(own(rows)), rows.weight.sum()) for rows in stack))

    if not needs_correction(regression):
        whole = regression.sample.layout.covariates
        value, gradient, mass = (
            sums([regression.truth[0]]) if whole else regression.sample.blocks.sum(lambda b: sums([b]))
        )
        return Average(value / mass, gradient / mass)

    # The stand-ins on the unlabelled rows, the labels, and the gaps that they stand for: the one correction.
    design, labeled, learner = regression.design, regression.informed.labeled, regression.learner
    stack = [regression.truth[0], *(rows.times(-1) for rows in learner.held_out().stand_in(labeled))]
    others = regression.informed.blocks.sum(lambda block: sums(Unlabeled.of(learner.stand_in(block), block).stack))
    value, gradient, mass = add(others, sums([stack[0], *(rows.times(design.boost - 1) for rows in stack)]))
    gaps = np.sum([quantity.values(own(rows)) * rows.weight[:, None] for rows in stack], axis=0)
    return Average(value / mass, gradient / mass, design.noise(gaps) / mass)


def _sampling_moves(fit: Fit) -> Array:
    """Rows, matching those of `LabelDesign.noise`, of the parameters' error that is due to which rows were labelled."""
    moves = fit.regression.design.noise(fit.equation.gaps(fit.theta)) @ fit.sandwich.inverse.T
    # They are a part of the parameters' covariance; with few labels, noise can make them exceed it.
    excess = linalg.eigvalsh(
        moves.T @ moves, fit.covariance + 1e-12 * np.trace(fit.covariance) * np.eye(len(fit.theta))
    )
    return moves @ fit.report_jacobian.T / np.sqrt(max(excess[-1], 1))
