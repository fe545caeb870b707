"""The one estimating equation: the sum of `w [m + (R / pi)(psi - m)]` over all rows is zero."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block
from debiasglm.data.partitions import Partitions, add
from debiasglm.inference.design import LabelDesign
from debiasglm.inference.solver import MAXITER, NoRoot, solve, solve_penalised
from debiasglm.moments import Moment, Rows

_ROUGH_STEPS = 6


@dataclass(frozen=True)
class Unlabeled:
    """The stand-ins of one block. Its labelled rows are still there, with no weight."""

    stack: list[Rows]
    mask: Array
    clusters: tuple[Array, ...]
    stratum: Array | None

    @staticmethod
    def of(stack: Iterable[Rows], block: Block) -> Unlabeled:
        mask = ~block.labeled
        # Without weights, the mask serves as them at an eighth of the memory.
        masked = [replace(rows, weight=mask) if (rows.weight == 1).all() else rows.times(mask) for rows in stack]
        return Unlabeled(masked, mask, block.clusters, block.stratum)

    def terms(self, moment: Moment, scale: float, theta: Array, mean_gaps: Array) -> tuple[Array, Any]:
        """What each unlabelled row adds to the equation at `theta`, and the Jacobian of their sum."""
        shift = mean_gaps.T if self.stratum is None else mean_gaps.T.take(self.stratum, axis=1)
        terms, jacobian = np.multiply(shift, self.mask, out=None if self.stratum is None else shift).T, 0.0
        for rows in self.stack if scale else ():
            scores, own = moment.scores_and_jacobian(rows if scale == 1 else rows.times(scale), theta)
            terms += scores
            jacobian = jacobian + own
        return terms, jacobian


@dataclass(frozen=True)
class Predictive:
    """The values that the labelled rows might have had, from which a covariance learns of errors that none showed."""

    #: Each version of the rows, with each row's chance of it.
    versions: Callable[[], Iterable[tuple[Array | float, Rows]]]
    #: Whether the values are classes, whose chances settle their variance. That of a number is a rougher guess.
    are_discrete: Callable[[], bool]


@dataclass(frozen=True)
class Equation:
    """`m` is `scale` times the summed scores of a stack of stand-in rows, and `psi` that of `truth`."""

    moment: Moment
    design: LabelDesign
    #: The labelled rows as they are, and as stand-ins that their own labels have not shaped.
    truth: list[Rows]
    stand_in: list[Rows] = field(default_factory=list)
    #: Built when first needed, since PPI sets up several equations and solves one.
    unlabeled: Callable[[], Partitions[Unlabeled]] | None = None
    scale: float = 0.0
    predictive: Predictive | None = None
    #: Terms of pairs of labelled rows, which are weighted already, and how many units' influence each is part of.
    pairs: list[Rows] = field(default_factory=list)
    reach: float = 1.0
    #: A small linear term `vector - matrix @ theta` that is added to the score.
    adjustment: tuple[Array, Array] | None = None
    #: A term `matrix @ (centre - theta)` that keeps the root finite, as (matrix, centre).
    pull: tuple[Array, Array] | None = None

    @cached_property
    def labeled_stack(self) -> list[Rows]:
        stand_in = (rows.times(self.scale) for rows in self.stand_in if self.scale)
        return [*self.design.corrected(self.truth, stand_in), *self.pairs]

    def unlabeled_sum[Sum](self, function: Callable[[Unlabeled], Sum]) -> Sum:
        assert self.unlabeled is not None
        return self.unlabeled().sum(function)

    def stand_in_scores(self, theta: Array) -> Array:
        """`m` on the labelled rows."""
        if not self.scale:
            return np.zeros((len(self.design.pi), len(theta)))
        return self.scale * self.moment.stacked_scores(self.stand_in, theta)

    def gaps(self, theta: Array) -> Array:
        """`psi - m` on the labelled rows."""
        return self.moment.stacked_scores(self.truth, theta) - self.stand_in_scores(theta)

    def gap_products(self, theta: Array, directions: Array) -> Array:
        """The Jacobian of each labelled row's gap, times that row's own direction."""
        stack = [*self.truth, *(rows.times(-self.scale) for rows in self.stand_in)]
        return self.moment.stacked_products(stack, theta, directions)

    def evaluate(self, theta: Array, thinned: tuple[Partitions[Unlabeled], float] | None = None) -> tuple[Array, Array]:
        """The score and its Jacobian; roughly, if a share of the unlabelled rows is to stand for all."""
        moment = self.moment

        def sums(part: Unlabeled) -> tuple[Array, Array]:  # a worker is sent this, so it must not refer to self
            with np.errstate(all="ignore"):  # the solver steps back from an overflow
                return moment.total(part.stack, theta)

        total = moment.total(self.labeled_stack, theta)
        if self.scale:
            score, jacobian = thinned[0].sum(sums) if thinned else self.unlabeled_sum(sums)
            factor = self.scale / thinned[1] if thinned else self.scale
            total = add(total, (factor * score, factor * jacobian))
        if self.adjustment:
            total = add(total, (self.adjustment[0] - self.adjustment[1] @ theta, self.adjustment[1]))
        if self.pull:
            total = add(total, (self.pull[0] @ (self.pull[1] - theta), self.pull[0]))
        return total

    def adjusted(self, vector: Array, matrix: Array) -> Equation:
        """The equation with `vector - matrix @ theta` added."""
        return replace(self, adjustment=add(self.adjustment or (0, 0), (vector, matrix)))

    def without_ways(self, dropped: list[int]) -> Equation:
        """The same equation, with its rows no longer clustered in some of the ways."""
        kept, parts = [way for way in range(len(self.design.ways)) if way not in dropped], self.unlabeled

        def narrowed(part: Unlabeled) -> Unlabeled:
            return replace(part, clusters=tuple(part.clusters[way] for way in kept))

        design = replace(self.design, ways=tuple(self.design.ways[way] for way in kept))
        return replace(self, design=design, unlabeled=parts and (lambda: parts().map(narrowed)))

    def pilot(self, stack: list[Rows]) -> tuple[Array, float]:
        """A fit to a version of the labelled rows that exists even if they are separated, and the solver's unit."""
        return rough_fit(self.moment, [rows.times(1 / self.design.pi) for rows in stack], self.truth[0])

    def solve(self, start: Array, unit: float, maxiter: int = MAXITER) -> Array:
        if self.scale and self.unlabeled and not self.moment.is_linear and (thinned := self.unlabeled().thinned()):
            with suppress(NoRoot):  # a start from a part of the rows saves a pass over all of them
                start = solve(self.moment, partial(self.evaluate, thinned=thinned), start, unit, _ROUGH_STEPS, 1e-3)
        return solve(self.moment, self.evaluate, start, unit, maxiter)


def rough_fit(moment: Moment, stack: list[Rows], typical: Rows) -> tuple[Array, float]:
    """A fit that always exists, as a quarter of a row's worth pulls it toward a constant fit of `typical` rows."""
    start, unit = moment.start(typical)
    one_row = moment.sums(typical, start)[1] * sum(rows.weight.mean() for rows in stack) / typical.weight.sum()
    try:
        return solve_penalised(moment, stack, one_row / 4, start, start, unit), unit
    except NoRoot:
        return start, unit
