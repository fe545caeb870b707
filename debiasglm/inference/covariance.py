"""The sandwich covariance of a root, and each coefficient's degrees of freedom."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from statsmodels.stats.sandwich_covariance import S_hac_simple

from debiasglm.arrays import Array, cross_product, group_sums, summed
from debiasglm.inference.clusters import own_effects
from debiasglm.inference.design import Grouping
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.freedom import df_of_shares, df_of_sum, satterthwaite
from debiasglm.inference.small_sample import at_least, compared, left_out, steadied, with_pull
from debiasglm.inference.terms import RowTerms

#: The degrees of freedom that a variance gains if the labels are classes, whose spread follows from their chances.
_CLASS_FREEDOM = 90.0
_LEVERAGE_POWERS = {"default": 1.0, "HC3": 1.0, "HC2": 0.5}


@dataclass(frozen=True)
class Sandwich:
    """The covariance of the root, the inverse of its Jacobian, and each reported coefficient's degrees of freedom."""

    covariance: Array
    inverse: Array
    df: Array
    #: Whether every cluster has parameters of its own, whose variance the clusters cannot show.
    has_own_effects: bool = False


def sandwich(equation: Equation, theta: Array, contrasts: Array) -> Sandwich:
    """Infer for a root `theta`, of which the coefficients are the combinations in the rows of `contrasts`."""
    meats = _Meats(equation, theta)
    if not (owned := own_effects(equation.design, meats.terms.true)):
        return _between_units(meats, contrasts)
    # The scores of a cluster's own parameters add up to zero within it, so their variance must come from its rows.
    own = linalg.orth(np.vstack(list(owned.values())).T, 1e-6)
    inside = own @ np.linalg.solve(own.T @ meats.jacobian @ own, own.T @ meats.jacobian)
    between = _between_units(meats, contrasts, np.eye(len(theta)) - meats.jacobian @ inside @ meats.inverse)
    within = sandwich(equation.without_ways(list(owned)), theta, contrasts @ inside)
    parts = between.covariance, inside @ within.covariance @ inside.T
    first, second = (np.vecdot(contrasts @ part, contrasts) for part in parts)
    return Sandwich(summed(parts), meats.inverse, np.fmax(df_of_sum(first, between.df, second, within.df), 1), True)


def _between_units(meats: _Meats, contrasts: Array, kept: Array | None = None) -> Sandwich:
    """From how independent rows or clusters differ, in the part of their terms that `kept` projects on."""
    equation, design = meats.equation, meats.equation.design
    bread = meats.inverse if kept is None else meats.inverse @ kept
    axes = (contrasts @ bread).T
    by_way, dfs = zip(*(meats.meat(way, axes) for way in range(len(design.ways) or 1)), strict=True)
    meat = by_way[0]
    if len(by_way) > 1:
        both = meats.meat_of_intersections()
        meat = sum(by_way) - both
        if design.is_adjusted or (np.vecdot(axes.T @ meat, axes.T) <= 0).any():
            meat = at_least(*(each if kept is None else kept @ each @ kept.T for each in (meat, both)))
    if design.cov_type == "HAC":
        rows = meats.terms.in_order(meats.labeled)[0]
        meat = meat + S_hac_simple(rows, design.maxlags) - rows.T @ rows
        meat = at_least(meat, 0.01 * by_way[0]) if design.is_adjusted else meat
    if equation.pull and design.is_adjusted:  # where the pull strains against the labels, it may be a bias
        strain = equation.pull[0] @ (equation.pull[1] - meats.theta)
        meat = meat + 2 * np.outer(strain, strain)
    covariance = bread @ meat @ bread.T
    df = np.clip(np.min(dfs, axis=0), 1, design.df_resid(len(contrasts)))
    return Sandwich((covariance + covariance.T) / 2, meats.inverse, df)


class _Meats:
    """The middle of the sandwich under each way of clustering, and the inverse of the Jacobian."""

    def __init__(self, equation: Equation, theta: Array) -> None:
        self.equation, self.theta, self.terms = equation, theta, RowTerms(equation, theta)
        design, moment = equation.design, equation.moment
        self.spreads, jacobian = self._unlabeled_sums()
        jacobian = jacobian + moment.for_covariance().total(equation.labeled_stack, theta)[1]
        self.jacobian = with_pull(jacobian, equation.pull[0]) if equation.pull else jacobian
        self.inverse = np.linalg.inv(self.jacobian)
        self.predictive = equation.predictive if design.is_adjusted and (design.expansion > 1).any() else None
        #: On a log or log-odds scale, the chances of classes settle a variance well even where a group has few labels.
        self.by_chances = bool(self.predictive and self.predictive.are_discrete() and not moment.is_linear)
        self.balance = self._balance(jacobian)
        self.labeled = self.terms.labeled(self.terms.true, self.balance)

    def meat(self, way: int, axes: Array) -> tuple[Array, Array]:
        """The meat under one way of clustering, and the degrees of freedom along `axes`."""
        design = self.equation.design
        units = design.ways[way] if design.ways else Grouping()
        apart, within = (0.0, self.spreads[way]) if design.ways else (self.spreads[way], 0.0)
        totals, df = within + units.sum(self.labeled), np.full(axes.shape[1], np.inf)
        if power := _LEVERAGE_POWERS.get("default" if design.is_adjusted else design.cov_type):
            moves = totals @ self.inverse.T
            products, information = self._leverages(way, units, moves, axes)
            totals = left_out(totals, moves, products, power)
            if information is not None:
                df = df_of_shares(information)
        meat = apart + cross_product(totals, totals)
        if design.cov_type == "HC1":
            count = len(design.pi)
            by_units = units.count / (units.count - 1) * (count - 1) if design.ways else count
            return meat * by_units / (count - axes.shape[1]), df
        if self.predictive:
            meat, by_labels = self._with_predictive(meat, apart, within, units, axes)
            df = np.minimum(df, by_labels)
        return meat, df

    def meat_of_intersections(self) -> Array:
        """What two ways of clustering both count: the rows that share a cluster in each."""
        rows, (first, second) = self.terms.in_order(self.labeled)
        distinct, cells = np.unique(first.astype(np.int64) * (second.max() + 1) + second, return_inverse=True)
        totals = group_sums(rows, cells, len(distinct))
        return totals.T @ totals

    def _balance(self, jacobian: Array) -> Array | None:
        """The root of how much more all rows weigh than the labels say, in each direction.

        A group that got fewer labels than its due has a noisier correction, but a smaller sum of squares.
        """
        equation = self.equation
        if not self.predictive or self.by_chances or not equation.moment.is_gradient:
            return None
        by_labels = equation.moment.for_covariance().total(
            [rows.times(equation.design.expansion) for rows in equation.truth], self.theta
        )[1]
        try:
            ratios, directions, back = compared(by_labels, jacobian)
        except np.linalg.LinAlgError:  # with a predicted covariate, the corrected Jacobian need not be positive
            return None
        return (directions / np.sqrt(np.clip(ratios, 1 / 4, 4))) @ back.T

    def _unlabeled_sums(self) -> tuple[tuple[Array, ...], Any]:
        """The unlabelled rows' cross-product, or their sums by cluster in each way; and their Jacobian."""
        equation, size = self.equation, len(self.theta)
        counts = [way.count for way in equation.design.ways]
        if equation.design.is_complete and not equation.scale:
            return tuple(np.zeros((count, size)) for count in counts or [size]), 0.0
        terms = self.terms.unlabeled

        def sums(part: Unlabeled) -> tuple[tuple[Array, ...], Any]:
            values, jacobian = terms(part)
            by_way = tuple(group_sums(values, codes, count) for codes, count in zip(part.clusters, counts, strict=True))
            return by_way or (cross_product(values, values),), jacobian

        return equation.unlabeled_sum(sums)

    def _leverages(self, way: int, units: Grouping, moves: Array, axes: Array) -> tuple[Array, Array | None]:
        """Each unit's Jacobian times its own move, and its information along `axes` if that can be scarce.

        An unlabelled row that is its own unit has too little of either to count.
        """
        equation, theta, count = self.equation, self.theta, units.count
        moment, stack = equation.moment.for_covariance(), equation.labeled_stack
        products = units.sum(moment.stacked_products(stack, theta, units.spread(moves)))
        if units.codes is None and not equation.design.is_complete:
            return products, None
        if equation.design.is_complete or not equation.scale:
            return products, np.abs(units.sum(moment.information(equation.truth[0], theta, axes)))

        def sums(part: Unlabeled) -> tuple[Array, Array]:
            codes = part.clusters[way]
            by_row = moment.stacked_products(part.stack, theta, moves.T.take(codes, axis=1).T)
            information = summed(moment.information(rows, theta, axes) for rows in part.stack)
            return group_sums(by_row, codes, count), group_sums(information, codes, count)

        others, information = equation.unlabeled_sum(sums)
        information = information + units.sum(
            summed(moment.information(rows, theta, axes) for rows in equation.stand_in)
        )
        return products + equation.scale * others, np.abs(information)

    def _with_predictive(
        self, meat: Array, apart: Any, within: Any, units: Grouping, axes: Array
    ) -> tuple[Array, Array]:
        """The meat steadied by what the learner expects of each label, and the degrees of freedom of their noise."""
        equation, predictive = self.equation, self.predictive
        assert predictive is not None
        chances, versions = [], []
        for chance, rows in predictive.versions():
            chances.append(np.broadcast_to(chance, len(rows.x)))
            versions.append(self.terms.labeled(equation.moment.scores(rows, self.theta), self.balance))
        mean = summed(chance[:, None] * terms for chance, terms in zip(chances, versions, strict=True))
        totals = within + units.sum(mean)
        expected, shares = apart + totals.T @ totals, np.square(mean @ axes) * (units.codes is None)
        for chance, terms in zip(chances, versions, strict=True):
            expected = expected + ((terms - mean).T * chance) @ (terms - mean)
            shares = shares + chance[:, None] * np.square((terms - mean) @ axes)

        ratios, directions, back = compared(meat, expected)
        fourth = summed(
            c @ np.square(np.square(terms @ directions)) for c, terms in zip(chances, versions, strict=True)
        )
        freedom = np.minimum(1 / np.maximum(fourth, 1e-12), np.inf if units.codes is None else units.occupied - 1)
        is_reliable = self.by_chances and units.codes is None  # the learner ignores errors that rows share
        meat = (back * steadied(ratios, np.ones(len(ratios)), freedom, is_reliable)) @ back.T
        variance, shares = np.vecdot(axes.T @ meat, axes.T), units.sum(shares)
        # Whatever the variance has beyond what was expected is the labels' noise too.
        surplus = np.maximum(variance - np.vecdot(axes.T @ expected, axes.T), 0) * (units.codes is None)
        df = satterthwaite(variance, np.square(shares * (1 + surplus / (shares.sum(axis=0) + 1e-300))).sum(axis=0))
        return meat, df + _CLASS_FREEDOM * is_reliable
