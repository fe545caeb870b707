"""How much a row's unknown values move each coefficient, under any model of the labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix, summed
from debiasglm.errors import OptionError, listing, suggestion
from debiasglm.inference.equation import rough_fit
from debiasglm.learners.label_model import LabelModel
from debiasglm.methods.regression import moment_of
from debiasglm.methods.within import Centring
from debiasglm.moments import Family, Moment, Rows
from debiasglm.moments.classes import Multinomial
from debiasglm.moments.fixed_effects import FixedEffects, profile_poisson
from debiasglm.sample import Block, Layout


@dataclass(frozen=True)
class Influence:
    """A row's influence is its score times `matrix`, which has a column for each coefficient that matters."""

    moment: Moment
    theta: Array
    matrix: Array
    #: Takes out any fixed effects. It then serves the whole sample only.
    centre: Callable[[Rows], Rows]

    @classmethod
    def of(cls, model: LabelModel, rows: Block, family: Family, target: list[str]) -> Influence:
        """At the fit that the model expects on some rows."""
        layout, stack, hidden = model.layout, model.stand_in(rows), int(bool(rows.absorbed))
        mean = _mean(stack)
        # A quantile takes its bandwidth from the outcomes' spread, which their mean hides.
        family = family.tuned(mean if family.linear_in_outcome else replace(mean, y=_mixed(stack)))
        basis, wanted = layout.basis[hidden:, hidden:], _columns(layout, target)[hidden:][~layout.instruments[hidden:]]
        centre = _centring(family, rows.absorbed, mean) if hidden else partial(Rows.times, factor=1.0)
        moment, stack = moment_of(layout, family, hidden), list(map(centre, stack))
        # A little noise keeps the fit's start and its penalty regular where a prediction never varies.
        is_predicted = np.arange(len(layout.names)) >= layout.known_columns
        noise = np.random.default_rng(0).normal(0, 0.1, mean.x.shape) * is_predicted
        theta = rough_fit(moment, stack, centre(replace(mean, x=mean.x + noise)))[0]
        matrix = moment.coefficients(theta, basis)[1] @ np.linalg.pinv(moment.for_covariance().total(stack, theta)[1])
        return cls(moment, theta, matrix[family.free(np.tile(wanted * 1.0, (family.indices, 1))) != 0].T, centre)

    def spread(self, model: LabelModel, block: Block, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """The variance of each row's influence, its direction, and the expected outcome.

        The variance has a column for each coefficient or, given their `weights`, is the weighted sum.
        """
        pooled = weights is not None
        matrix = self.matrix * np.sqrt(weights) if pooled else self.matrix
        if isinstance(self.moment, Multinomial) and not model.layout.covariates:
            return _spread_of_classes(model.stand_in(block)[0], matrix, pooled)
        first, (mean, squares, outcome) = None, np.zeros((3, 1))
        for scenario in model.scenarios(block, for_variance=True):
            influence = matrix.T @ self.moment.scores(self.centre(scenario.rows), self.theta).T
            outcome = outcome + scenario.chance * scenario.rows.y.T
            if first is None:
                first = influence
                continue
            influence -= first
            mean = mean + (weighted := scenario.chance * influence)
            squares = squares + weighted * influence
        variances = np.maximum(squares - np.square(mean), 0)
        return variances.sum(axis=0) if pooled else variances.T, influence.T, np.transpose(outcome)


def _spread_of_classes(rows: Rows, matrix: Array, pooled: bool) -> tuple[Array, Array, Array]:
    """A class's indicator moves its own scores only, which saves a factor of the number of classes."""
    x, chances = rows.x * rows.weight[:, None], rows.y[:, 1:]
    by_class = matrix.reshape(chances.shape[1], x.shape[1], -1)
    mean = (chances[:, :, None] * x[:, None]).reshape(len(x), -1) @ matrix
    if pooled:
        squares = summed(np.vecdot(x @ (own @ own.T), x) * p for own, p in zip(by_class, chances.T, strict=True))
    else:
        squares = summed(np.square(x @ own) * p[:, None] for own, p in zip(by_class, chances.T, strict=True))
    variances = np.maximum(squares - (np.vecdot(mean, mean) if pooled else np.square(mean)), 0)
    return variances, x, rows.y


def _mean(stack: list[Rows]) -> Rows:
    weight = summed(rows.weight for rows in stack)
    x, y = (summed(getattr(rows, name) * (rows.weight / weight)[:, None] for rows in stack) for name in "xy")
    return Rows(x, y, weight, stack[0].offset)


def _mixed(stack: list[Rows]) -> Array:
    """Each row's outcome in one of its versions, taken in turns."""
    rows = np.arange(len(stack[0].y))
    return np.array([each.y for each in stack])[rows % len(stack), rows]


def _centring(family: Family, factors: tuple[Array, ...], rows: Rows) -> Centring:
    if not family.is_linear:
        return Centring(*profile_poisson(factors, replace(rows, x=rows.x[:, 1:], y=np.maximum(rows.y, 0)), None))
    fitted = FixedEffects(factors, rows.weight).project(columns_to_matrix([rows.x[:, 1:], rows.net_outcome]))
    return Centring(fitted[:, :-1], fitted[:, -1:] + (0 if rows.offset is None else rows.offset))


def _columns(layout: Layout, target: list[str]) -> Array:
    """The mask of the design's columns that `target=` names."""
    masks = [_columns_named(layout, name) & ~layout.instruments for name in target]
    for name, mask in zip(target, masks, strict=True):
        if not mask.any():
            names = np.array(layout.names, object)[~layout.instruments]
            raise OptionError(
                f"target= names {name!r}, which is no term of the formula. The coefficients are "
                f"{listing(names, 20)}.{suggestion(name, [*names, *layout.design.terms])}"
            )
    return np.logical_or.reduce(masks) if masks else np.ones(len(layout.names), bool)


def _columns_named(layout: Layout, name: str) -> Array:
    """A coefficient by its name; else all those of a term; else all those in which a variable appears."""
    design = layout.design
    mask = np.array([column.replace(" ", "") == name.replace(" ", "") for column in design.names])
    for term, span in design.terms.items():
        mask[span] |= term.replace(" ", "") == name.replace(" ", "")
    # Before labels exist, the levels of a predicted covariate are a guess, so any of them stands for the variable.
    guessed = [c.name for c in layout.covariates if name.startswith((f"{c.name}[", f"C({c.name})["))]
    return mask if mask.any() else design.columns_of([name, *guessed])
