"""What each labelled row contributes to the equation, for the plain and the default covariance."""

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.covariance import Contributions
from debiasglm.inference.rows import Rows, row_scores
from debiasglm.methods.imputing import contributions_through_learner
from debiasglm.methods.problem import Problem, Setup


def contributions(problem: Problem, setup: Setup, theta: Array) -> Contributions:
    if setup.imputes and problem.corrected:
        return contributions_through_learner(problem, setup, theta)
    equation, sample = setup.equation, problem.sample
    boost = (1 / sample.labeled.pi if setup.imputes else equation.boost)[:, None]

    def stand_in(stack: list[Rows]) -> Array | float:
        return equation.scale * row_scores(equation.family, stack, theta) if equation.scale else 0.0

    def score(rows: Rows) -> Array:
        return row_scores(equation.family, [rows], theta)

    fitted = stand_in(equation.stand_in)
    base = fitted + (setup.pairs.contributions(theta) if setup.pairs else 0)
    gap = score(equation.truth) - fitted
    if not problem.corrected or sample.is_complete or not boost.any():
        return Contributions(base + boost * gap)

    # If pi is n/N, the correction is a mean over the labelled rows, and only the spread around it is noise.
    shift = gap.mean(axis=0) * sample.pi_is_share
    base = base - (boost - 1) * shift
    if setup.model and equation.scale:
        gap = score(equation.truth) - stand_in(setup.held_out_stand_in(problem))
    possible = [
        (np.broadcast_to(chance, len(gap)), base + boost * (score(setup.centre(rows)) - fitted))
        for chance, rows in problem.label_model.scenarios(problem.informed.labeled, spread_outcome=True)
    ]
    return Contributions(base + boost * gap, possible, shift)
