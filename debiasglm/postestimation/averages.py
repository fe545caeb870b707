"""Averages over all rows of a function of the design, corrected where covariates are predicted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array, ratio, summed
from debiasglm.data.blocks import join
from debiasglm.data.partitions import add
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.inference.freedom import combined_df, df_of_shares, df_of_sum
from debiasglm.learners.label_model import LabelModel
from debiasglm.methods.fit import Fit
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family
from debiasglm.sample import Block, Layout


@dataclass(frozen=True)
class Observations:
    """Weighted rows of the design in the formula's own columns."""

    x: Array
    weight: Array
    offset: Array | None = None
    #: Where they are needed: the variables behind `x`, and the plain values of the predicted ones.
    variables: dict[str, Any] = field(default_factory=dict)
    covariates: dict[str, Array] = field(default_factory=dict)

    def times(self, factor: Array | float) -> Observations:
        return replace(self, weight=self.weight * factor)

    def average(self, quantity: Quantity) -> Average:
        value, gradient = quantity.sums(self)
        return Average(value / self.weight.sum(), gradient / self.weight.sum())


class Quantity(Protocol):
    """Some numbers that each row has."""

    def values(self, rows: Observations) -> Array:
        """The numbers, a row each."""

    def sums(self, rows: Observations) -> tuple[Array, Array]:
        """Their weighted sum, and its derivative with respect to the free parameters."""


@dataclass(frozen=True)
class Average:
    value: Array
    #: Its derivative with respect to the free parameters.
    gradient: Array
    #: The correction's sampling error as `LabelDesign.noise` gives it, if there is a correction.
    noise: Array | None = None

    @classmethod
    def joined(cls, parts: list[Average]) -> Average:
        value, gradient = np.concatenate([p.value for p in parts]), np.vstack([p.gradient for p in parts])
        if not (size := max(0 if part.noise is None else len(part.noise) for part in parts)):
            return cls(value, gradient)
        return cls(
            value, gradient, np.hstack([np.zeros((size, len(p.value))) if p.noise is None else p.noise for p in parts])
        )

    def divided(self, by: Array) -> Average:
        """The first entries, each over the one at its position in `by`, which the parameters do not move."""
        size, bottom = len(by), self.value[by]
        value = ratio(self.value[:size], bottom)
        noise = None if self.noise is None else ratio(self.noise[:, :size] - value * self.noise[:, by], bottom)
        return Average(value, ratio(self.gradient[:size], bottom[:, None]), noise)

    def uncertainty(self, analysis: Analysis) -> tuple[Array, Array]:
        """The covariance and degrees of freedom, holding the rows' true covariates fixed as statsmodels does."""
        record = analysis.record
        gradient = reported_gradient(self.gradient, analysis.family, record.free)
        covariance, df = gradient @ record.covariance @ gradient.T, degrees_of_freedom(record, gradient)
        if self.noise is None:
            return covariance, df
        if record.use_t:
            squares = np.square(self.noise)
            df = np.fmin(df_of_sum(squares.sum(axis=0), df_of_shares(squares), np.diag(covariance), df), df)
        cross = gradient @ (_sampling_moves(analysis.estimate).T @ self.noise)
        return covariance + self.noise.T @ self.noise + cross + cross.T, df


def reported_gradient(gradient: Array, family: Family, free: Array) -> Array:
    """A derivative with respect to the free parameters as one with respect to the reported ones."""
    return gradient @ np.linalg.inv(family.report(free)[1])


def degrees_of_freedom(record: FitRecord, gradient: Array) -> Array:
    return combined_df(
        gradient, record.se**2, np.full(len(record.params), record.df if record.use_t else np.inf, float)
    )


class Population:
    """The rows of a fit. They carry any `columns`, which have a value for each row."""

    def __init__(self, regression: Regression, columns: dict[str, Any] | None = None) -> None:
        self.regression = regression
        self.sample = sample = regression.informed.with_companions(columns) if columns else regression.informed
        self.layout = layout = sample.layout
        #: Whether some rows have no label to tell their design.
        self.needs_correction = bool(layout.covariates) and not sample.is_complete
        #: Whether some rows' true design is unknown or, as that of a partly labelled unit, only estimated.
        self.is_estimated = self.needs_correction or bool(layout.covariates and sample.noise)
        #: Takes a block out of the basis. Workers are sent this, so it holds no rows.
        self.observe = partial(_observe, layout, np.linalg.inv(layout.basis)[:, ~layout.instruments])

    def labeled(self) -> Observations:
        """The labelled rows as they truly are."""
        block, layout = self.sample.labeled, self.layout
        plain = {covariate.name: covariate.plain(block.covariates[covariate.name]) for covariate in layout.covariates}
        return self.observe(block, layout.true_x(block), plain)

    def everyone(self) -> Observations:
        """All the rows of a table in memory that needs no correction."""
        if self.sample.is_complete:
            return self.labeled()
        return Observations(**join([vars(self.observe(block)) for block in self.sample.blocks]))

    def average(self, quantity: Quantity, is_known: bool = False) -> Average:
        """The mean with the survey weights. `is_known` says that the quantity reads no predicted covariate."""
        observe, regression = self.observe, self.regression

        def sums(stack: Iterable[Observations]) -> tuple[Array, Array, float]:
            return reduce(add, ((*quantity.sums(rows), rows.weight.sum()) for rows in stack))

        def stand_ins(model: LabelModel, block: Block) -> Iterator[Observations]:
            return (observe(block, each.rows.x, each.covariates).times(each.chance) for each in model.scenarios(block))

        if is_known or not self.needs_correction:
            whole = self.layout.covariates and not is_known
            value, gradient, mass = (
                sums([self.labeled()]) if whole else self.sample.blocks.sum(lambda b: sums([observe(b)]))
            )
            return Average(value / mass, gradient / mass)

        design, learner = regression.design, regression.learner
        truth, guesses = self.labeled(), list(stand_ins(learner.held_out(), self.sample.labeled))
        others = self.sample.blocks.sum(
            lambda block: sums(rows.times(~block.labeled) for rows in stand_ins(learner, block))
        )
        value, gradient, mass = add(others, sums(design.corrected([truth], guesses)))
        true, *guessed = (quantity.values(rows) * rows.weight[:, None] for rows in (truth, *guesses))
        return Average(value / mass, gradient / mass, design.noise(true - summed(guessed)) / mass)


def _observe(
    layout: Layout, inverse: Array, block: Block, x: Array | None = None, plain: dict[str, Array] | None = None
) -> Observations:
    """A block's rows, with the design `x` at the `plain` values of the predicted covariates if those are given."""
    # Any stand-in is valid, and within the labels' range every transform takes it.
    values = {c.name: c.column(np.clip(plain[c.name], *c.bounds)) for c in layout.covariates} if plain else {}
    own = (inverse.T @ (block.x if x is None else x).T).T
    return Observations(own, block.weight, block.offset, block.companions | values, plain or {})


def _sampling_moves(fit: Fit) -> Array:
    """Rows, matching those of `LabelDesign.noise`, of the parameters' error that is due to which rows were labelled."""
    moves = fit.regression.design.noise(fit.equation.gaps(fit.theta)) @ fit.sandwich.inverse.T
    # They are a part of the parameters' covariance; with few labels, noise can make them exceed it.
    excess = linalg.eigvalsh(
        moves.T @ moves, fit.covariance + 1e-12 * np.trace(fit.covariance) * np.eye(len(fit.theta))
    )
    return moves @ fit.report_jacobian.T / np.sqrt(max(excess[-1], 1))
