"""Averages over all rows of a function of the design, corrected where covariates are predicted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Protocol

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array
from debiasglm.data.partitions import add
from debiasglm.inference.equation import Unlabeled
from debiasglm.inference.rows import Rows, row_scores
from debiasglm.methods.fit import Fit
from debiasglm.methods.problem import Problem
from debiasglm.reading import Block
from debiasglm.results.analysis import Analysis
from debiasglm.results.response import Response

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
    #: Each labelled row's share of the correction's sampling error, if there is a correction.
    noise: Array | None = None

    @classmethod
    def of(cls, quantity: Quantity, rows: Rows) -> Average:
        value, gradient = quantity.sums(rows)
        return cls(value / rows.weight.sum(), gradient / rows.weight.sum())

    def covariance(self, analysis: Analysis) -> Array:
        """By the delta method, holding the rows' true covariates fixed as statsmodels does."""
        gradient, covariance = reported_gradient(analysis, self.gradient), analysis.facts.covariance
        total = gradient @ covariance @ gradient.T
        if self.noise is None:
            return total
        fit = analysis.estimate
        noise = fit.problem.units.sum(self.noise)
        cross = gradient @ _sampling_moves(fit).T @ noise
        return total + noise.T @ noise + cross + cross.T


def reported_gradient(analysis: Analysis, gradient: Array) -> Array:
    """A derivative with respect to the free parameters as one with respect to the reported ones."""
    return gradient @ np.linalg.inv(analysis.family.report(analysis.facts.free)[1])


def needs_correction(problem: Problem) -> bool:
    """Whether some rows' true design is unknown."""
    return bool(problem.sample.layout.covariates) and not problem.sample.is_complete


def own_columns(problem: Problem) -> Callable[[Rows | Block], Rows]:
    """The function that takes rows from the basis back to the formula's own columns."""
    return partial(_own_columns, np.linalg.inv(problem.sample.layout.basis))


def _own_columns(inverse: Array, rows: Rows | Block) -> Rows:
    return Rows((inverse.T @ rows.x.T).T, NO_OUTCOME, rows.weight, rows.offset)


def known_rows(problem: Problem) -> list[Rows]:
    """All the rows of a sample in memory whose design is known."""
    parts: Iterable[Rows | Block] = [problem.truth] if problem.sample.is_complete else problem.sample.blocks
    return list(map(own_columns(problem), parts))


def average(analysis: Analysis, quantity: Quantity) -> Average:
    """The mean over all the rows, with their survey weights."""
    problem = analysis.problem
    own = own_columns(problem)

    def sums(stack: Iterable[Rows | Block]) -> tuple[Array, Array, float]:
        return reduce(add, ((*quantity.sums(own(rows)), rows.weight.sum()) for rows in stack))

    if not needs_correction(problem):
        whole = problem.sample.layout.covariates
        value, gradient, mass = sums([problem.truth]) if whole else problem.sample.blocks.sum(lambda b: sums([b]))
        return Average(value / mass, gradient / mass)

    def unlabeled_sums(part: Unlabeled) -> tuple[Array, Array, float]:
        return sums(part.stack)

    # The mean of the stand-ins, plus the mean gap on the labelled rows: the equation that gave the coefficients.
    fit = analysis.estimate
    equation, boost = fit.setup.equation, 1 / problem.sample.labeled.pi
    gaps = [equation.truth.times(boost)] + [rows.times(-equation.scale * boost) for rows in equation.stand_in]
    labeled_mass = equation.truth.weight @ boost
    value, gradient = (total / labeled_mass for total in sums(gaps)[:2])
    *totals, mass = add(equation.unlabeled.sum(unlabeled_sums), sums(equation.stand_in))
    value, gradient = value + equation.scale * totals[0] / mass, gradient + equation.scale * totals[1] / mass

    # A learner fits its own labels too well.
    stand_in = fit.setup.held_out_stand_in(fit.problem) if problem.corrected else equation.stand_in
    stack = [equation.truth] + [rows.times(-equation.scale) for rows in stand_in]
    gap = sum(quantity.values(own(rows)) * rows.weight[:, None] for rows in stack)
    gap = gap - np.outer(equation.truth.weight, boost @ gap / labeled_mass)
    return Average(value, gradient, gap * (np.sqrt(boost * (boost - 1)) / labeled_mass)[:, None])


def _sampling_moves(fit: Fit) -> Array:
    """Each unit's share of the parameters' error that is due to which rows were labelled."""
    equation, pi = fit.setup.equation, fit.problem.sample.labeled.pi
    gaps = fit.contributions.observed - equation.scale * row_scores(equation.family, equation.stand_in, fit.theta)
    moves = fit.problem.units.sum(np.sqrt(1 - pi)[:, None] * gaps) @ fit.inverse_jacobian
    # They are a part of the parameters' covariance; with few labels, noise can make them exceed it.
    excess = linalg.eigvalsh(
        moves.T @ moves, fit.covariance + 1e-12 * np.trace(fit.covariance) * np.eye(len(fit.theta))
    )
    return moves @ fit.report_jacobian.T / np.sqrt(max(excess[-1], 1))
