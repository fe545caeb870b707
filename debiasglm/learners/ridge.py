"""A penalised regression whose penalties the labels choose, with its leave-out fits."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.design import Grouping
from debiasglm.inference.small_sample import left_out
from debiasglm.inference.solver import solve_penalised
from debiasglm.learners.choice import Choice
from debiasglm.moments import Family, Rows

# Penalties, in rows' worth of information.
_NEGLIGIBLE, _FIRST_TRY = 1e-4, 8.0
_CANDIDATES = 2.0 ** np.arange(-8, 13)
#: The share of the labels that one role may fit. Nearer to all, one Newton step no longer undoes a row's own label.
_MOST_FITTED = 0.5


class Role(IntEnum):
    """What a coefficient is for. Those of each role but the first share a penalty."""

    #: The constant and the main prediction.
    FREE = 0
    DESIGN = 1
    #: Other predictions, and features.
    FURTHER = 2
    #: The answer's own coefficient for each class.
    CONFUSION = 3


@dataclass(frozen=True)
class Ridge:
    model: Family | Choice
    rows: Rows
    theta: Array
    penalty: Array
    #: The labelled rows' groups that were drawn together, and are left out together.
    drawn: Grouping
    leaves_out: bool = False

    @classmethod
    def fit(cls, model: Family | Choice, rows: Rows, roles: Array, drawn: Grouping, dispersed: bool) -> Ridge:
        """`dispersed` says that the outcome's variance has a scale of its own, as a number's does."""
        if isinstance(model, Choice):
            (centre, unit), one_row = model.start(rows), 1 / model.classes
        else:
            constant = replace(rows, x=rows.x[:, :1])
            level, unit = model.start(constant)
            centre, one_row = np.append(level, np.zeros(len(roles) - 1)), model.sums(constant, level)[1].item()
            one_row /= rows.weight.sum()

        def solved(penalty: Array, start: Array, tolerance: float) -> Ridge:
            theta = solve_penalised(model, [rows], np.diag(penalty), centre, start, unit, tolerance)
            return cls(model, rows, theta, penalty, drawn)

        if not roles.any():
            return solved(np.full(len(roles), one_row * _NEGLIGIBLE), centre, 0.02)
        if drawn.codes is not None:  # counted as independent, a cluster's rows would pass its own noise for signal
            plain = solved(one_row * np.where(roles == Role.FREE, _NEGLIGIBLE, 100 * rows.weight.sum()), centre, 0.3)
            rows = rows.times(1 / drawn.design_effect(rows.weight[:, None] * (rows.y - plain.mean(rows.x))))
        rough = solved(one_row * np.where(roles == Role.FREE, _NEGLIGIBLE, _FIRST_TRY), centre, 0.3)
        return solved(*rough._likeliest(roles, centre, one_row, dispersed), 0.05)

    def mean(self, x: Array) -> Array:
        eta = self.model.index(x, self.theta, None)
        return self.model.mean(eta - self.model.index_changes(x, self._moves) if self.leaves_out else eta)

    @cached_property
    def held_out(self) -> Ridge:
        """The fit for the labelled rows, each without its own group."""
        return replace(self, leaves_out=True)

    @cached_property
    def _moves(self) -> Array:
        model, rows, theta, drawn = self.model, self.rows, self.theta, self.drawn
        inverse = np.linalg.inv(model.sums(rows, theta)[1] + np.diag(self.penalty))
        totals = drawn.sum(model.scores(rows, theta))
        moves = totals @ inverse
        return drawn.spread(
            left_out(totals, moves, drawn.sum(model.products(rows, theta, drawn.spread(moves)))) @ inverse
        )

    def _squared_errors(self) -> float:
        assert isinstance(self.model, Family)
        mean = self.mean(self.rows.x)
        return float(self.rows.weight @ (np.square(self.rows.y - mean) / self.model.variance(mean))[:, 0])

    def _likeliest(self, roles: Array, centre: Array, one_row: float, dispersed: bool) -> tuple[Array, Array]:
        """Each role's penalty, averaged over its marginal likelihood by Laplace's method, and the fit to expect.

        A dispersion is fitted anew under each penalty, as many columns leave a fit's own errors near zero.
        """
        (score, jacobian), shift = self.model.sums(self.rows, self.theta), self.theta - centre
        pull, penalty, strengths = score + jacobian @ shift, self.penalty.copy(), one_row * _CANDIDATES[:, None]
        labels, outputs = self.rows.weight.sum(), max(self.rows.y.shape[1] - 1, 1)
        errors_at_centre = self._squared_errors() + shift @ (score + pull) if dispersed else 0.0
        for role in np.unique(roles[roles != Role.FREE])[::-1]:
            own, rest = np.flatnonzero(roles == role), np.flatnonzero(roles != role)
            cross, inverse = (
                jacobian[np.ix_(own, rest)],
                np.linalg.inv(jacobian[np.ix_(rest, rest)] + np.diag(penalty[rest])),
            )
            curvatures, axes = np.linalg.eigh(jacobian[np.ix_(own, own)] - cross @ inverse @ cross.T)
            curvatures, by_rest = np.maximum(curvatures, 0), inverse @ pull[rest]
            gain = np.sum(np.square((pull[own] - cross @ by_rest) @ axes) / (curvatures + strengths), axis=1)
            if dispersed:
                errors = errors_at_centre - pull[rest] @ by_rest - gain
                gain = -labels * np.log(np.maximum(errors, 1e-12 * errors_at_centre) + 1e-300)
            fitted = np.sum(curvatures / (curvatures + strengths), axis=1)
            evidence = gain - np.log1p(curvatures / strengths).sum(axis=1)
            evidence[fitted > max(_MOST_FITTED * labels * outputs, fitted[-1])] = -np.inf
            likelihood = np.exp((evidence - evidence.max()) / 2)
            penalty[own] = one_row * np.exp(likelihood @ np.log(_CANDIDATES) / likelihood.sum())
        return penalty, centre + np.linalg.solve(jacobian + np.diag(penalty), pull)
