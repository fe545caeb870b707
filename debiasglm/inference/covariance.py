"""The sandwich covariance, and its corrections for few labels and few clusters."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array, cross_product, group_sums
from debiasglm.data.partitions import add
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.rows import Rows, per_row, row_jacobian_products, weighted_products

_MOST_LEVERAGE = 0.95  # a unit that alone identifies a term would otherwise have infinite influence
_LEARNER_FREEDOM = 30  # the degrees of freedom that the learner's expected meat counts for


@dataclass(frozen=True)
class Units:
    """The independent units among the labelled rows: clusters numbered below `count`, or else rows."""

    codes: Array | None = None
    count: int = 0

    def sum(self, values: Array) -> Array:
        return values if self.codes is None else group_sums(values, self.codes, self.count)

    def spread(self, values: Array) -> Array:
        """Give each row its unit's value."""
        return values if self.codes is None else values[self.codes]


@dataclass(frozen=True)
class Contributions:
    """What each labelled row adds to the equation, a row each."""

    observed: Array
    #: What it would add under each value that its label might have had, with that value's chance.
    possible: list[tuple[Array, Array]] = field(default_factory=list)
    #: What every unlabelled row adds besides its stand-in's score.
    shift: Array | float = 0.0


def leverage_gain(scores: Array, moves: Array, products: Array) -> Array:
    """1 / (1 - leverage) of each unit along its own move, as a column.

    Leaving a unit out moves the root by `(J - J_u)^-1 s_u`. With `d = J^-1 s_u`, that is
    `J^-1 (s_u + gain * J_u d)`: exactly so for a single row, and to first order for a cluster.
    """
    size = np.einsum("up,up->u", scores, moves)
    leverage = np.einsum("up,up->u", products, moves) / np.where(size > 0, size, np.inf)
    return 1 / (1 - np.clip(leverage, 0, _MOST_LEVERAGE))[:, None]


def leave_out_moves(scores: Array, inverse: Array, products: Callable[[Array], Array], units: Units) -> Array:
    """Each row's share of how far the root moves if its unit is left out."""
    totals = units.sum(scores)
    moves = totals @ inverse
    by_row = products(units.spread(moves))
    return (scores + units.spread(leverage_gain(totals, moves, units.sum(by_row))) * by_row) @ inverse


def sandwich(
    equation: Equation, theta: Array, labeled: Contributions, units: Units, corrected: bool
) -> tuple[Array, Array]:
    """The covariance of the root, and the inverse of the Jacobian."""
    smooth = replace(equation, family=equation.family.for_covariance())
    spread, jacobian = _unlabeled_sums(equation, theta, labeled.shift, units.count)
    inverse = np.linalg.inv(jacobian + smooth.labeled_sums(theta)[1])
    base, clustered = (spread, 0.0) if units.codes is None else (0.0, spread)
    totals = clustered + units.sum(labeled.observed)
    if corrected:
        moves = totals @ inverse
        products = _unit_products(smooth, theta, moves, units)
        totals = totals + leverage_gain(totals, moves, products) * products
    meat = base + totals.T @ totals
    if labeled.possible:
        meat = _floored(meat, base, clustered, labeled.possible, units)
    covariance = inverse @ meat @ inverse
    return (covariance + covariance.T) / 2, inverse


def _unlabeled_sums(equation: Equation, theta: Array, shift: Array | float, clusters: int) -> tuple[Array, Array]:
    """The outer product of the unlabelled rows' scores, or their sums by cluster; and their Jacobian."""
    family, scale, size = equation.family, equation.scale, len(theta)
    smooth = family.for_covariance()

    def scores_and_jacobian(rows: Rows) -> tuple[Array, Array]:
        score, curvature = rows.derivatives(family, theta)
        if smooth is not family:
            curvature = rows.derivatives(smooth, theta)[1]
        return per_row(family, rows.x, scale * score), scale * weighted_products(family, rows.x, curvature, rows.x)

    def sums(part: Unlabeled) -> tuple[Array, Array]:
        if scale:
            scores, jacobian = reduce(add, map(scores_and_jacobian, part.stack))
        else:
            scores, jacobian = np.zeros((size, len(part.mask))).T, np.zeros((size, size))
        if np.any(shift):
            scores += np.outer(shift, 1.0 * part.mask).T
        return cross_product(scores, scores) if part.cluster is None else group_sums(
            scores, part.cluster, clusters
        ), jacobian

    if not equation.stand_in:
        return np.zeros((clusters or size, size)), np.zeros((size, size))
    return equation.unlabeled.sum(sums)


def _unit_products(equation: Equation, theta: Array, moves: Array, units: Units) -> Array:
    """Each unit's Jacobian times its own move. An unlabelled row that is its own unit has too little to count."""
    family, count = equation.family, units.count
    products = units.sum(row_jacobian_products(family, equation.labeled_stack, theta, units.spread(moves)))
    if units.codes is None or not equation.scale:
        return products

    def cluster_products(part: Unlabeled) -> Array:
        assert part.cluster is not None
        by_row = row_jacobian_products(family, part.stack, theta, moves.T.take(part.cluster, axis=1).T)
        return group_sums(by_row, part.cluster, count)

    return products + equation.scale * equation.unlabeled.sum(cluster_products)


def _floored(
    meat: Array, base: Array | float, clustered: Array | float, possible: list[tuple[Array, Array]], units: Units
) -> Array:
    """Raise the meat toward what the learner expects, in each direction where too few surprises were labelled.

    The learner's share falls as the observed meat gains degrees of freedom, so a wrong learner cannot keep
    intervals wide.
    """
    mean = np.sum([chance[:, None] * values for chance, values in possible], axis=0)
    totals = clustered + units.sum(mean)
    expected = base + totals.T @ totals
    for chance, values in possible:
        expected = expected + ((values - mean).T * chance) @ (values - mean)
    jitter = (1e-12 * np.trace(expected + meat) + 1e-300) * np.eye(len(meat))
    ratios, axes = linalg.eigh(meat + jitter, expected + jitter, check_finite=False)
    fourth = np.sum([chance @ np.square(np.square(values @ axes)) for chance, values in possible], axis=0)
    freedom = 1 / np.maximum(fourth, 1e-12)
    if units.codes is not None:
        freedom = np.minimum(freedom, len(np.unique(units.codes)) - 1)
    shortfall = np.maximum(1 - ratios, 0) * _LEARNER_FREEDOM / (_LEARNER_FREEDOM + freedom)
    back = (expected + jitter) @ axes
    return meat + (back * shortfall) @ back.T
