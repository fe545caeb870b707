"""The one estimating equation: the sum of `w [m + (R / pi)(psi - m)]` over all rows is zero."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.partitions import Partitions, add
from debiasglm.inference.rows import Rows, score_and_jacobian
from debiasglm.inference.solver import MAXITER, NoRoot, solve, solve_penalised
from debiasglm.moments import Family

_ROUGH_STEPS = 6


@dataclass(frozen=True)
class Unlabeled:
    """The stand-ins of one block. Its labelled rows are still there, with no weight."""

    stack: list[Rows]
    mask: Array
    cluster: Array | None

    @staticmethod
    def of(stack: list[Rows], labeled: Array, cluster: Array | None) -> Unlabeled:
        mask = ~labeled
        # Without weights, the mask serves as them at an eighth of the memory.
        masked = [replace(rows, weight=mask) if (rows.weight == 1).all() else rows.times(mask) for rows in stack]
        return Unlabeled(masked, mask, cluster)


@dataclass(frozen=True)
class Equation:
    """`m` is `scale` times the summed scores of a stack of stand-in rows, and `psi` the score of `truth`."""

    family: Family
    unlabeled: Partitions[Unlabeled]
    #: The labelled rows, as stand-ins and as they are.
    stand_in: list[Rows]
    truth: Rows
    #: How many rows each label speaks for: 1/pi, or 1 once a learner has absorbed the correction.
    boost: Array
    scale: float = 1.0
    #: Further versions of the labelled rows, whose weights add up to zero.
    guard: tuple[Rows, ...] = ()
    #: A linear term `vector - matrix @ theta` that is added to the score.
    extra: tuple[Array, Array] | None = None

    @cached_property
    def labeled_stack(self) -> list[Rows]:
        factor = self.scale * (1 - self.boost)
        return [self.truth.times(self.boost)] + [rows.times(factor) for rows in self.stand_in if factor.any()]

    def labeled_sums(self, theta: Array) -> tuple[Array, Array]:
        """The labelled rows' part of `evaluate`."""
        total = score_and_jacobian(self.family, [*self.labeled_stack, *self.guard], theta)
        return total if self.extra is None else add(total, (self.extra[0] - self.extra[1] @ theta, self.extra[1]))

    def evaluate(self, theta: Array, thinned: tuple[Partitions[Unlabeled], float] | None = None) -> tuple[Array, Array]:
        """The score and minus its derivative; roughly, if a share of the unlabelled rows is to stand for all."""
        family, (parts, share) = self.family, thinned or (self.unlabeled, 1.0)

        def sums(part: Unlabeled) -> tuple[Array, Array]:  # a worker is sent this, so it must not refer to self
            with np.errstate(all="ignore"):  # the solver steps back from an overflow
                return score_and_jacobian(family, part.stack, theta)

        score, jacobian = parts.sum(sums) if self.scale else (0, 0)
        return add(self.labeled_sums(theta), (self.scale / share * score, self.scale / share * jacobian))

    def pilot(self, pi: Array) -> tuple[Array, float]:
        """A fit to the labels alone that exists even if they are separated, and the solver's unit."""
        rows = self.truth.times(1 / pi)
        start, unit = self.family.start(rows.x, rows.y, rows.weight, rows.offset)
        one_row = score_and_jacobian(self.family, [rows], start)[1] / len(pi)
        try:
            return solve_penalised(self.family, [rows], one_row / 2, start, start, unit), unit
        except NoRoot:
            return start, unit

    def solve(self, start: Array, unit: float, maxiter: int = MAXITER) -> Array:
        linear = self.family.linear_in_index
        if self.scale and not linear and (thinned := self.unlabeled.thinned()):
            with suppress(NoRoot):  # a start from a part of the rows saves a pass over all of them
                start = solve(partial(self.evaluate, thinned=thinned), start, unit, maxiter=_ROUGH_STEPS)
        return solve(self.evaluate, start, unit, linear, maxiter)
