"""Two terms of order 1/n that the default methods add to the equation. Both vanish as labels accumulate."""

from dataclasses import replace

import numpy as np

from debiasglm.inference.rows import row_jacobian_products, row_scores
from debiasglm.methods.problem import Problem, Setup


def with_separation_guard(problem: Problem, setup: Setup) -> Setup:
    """Let the learners' pseudo-observations into the correction, which would otherwise undo them.

    Without this, a cell with no labelled event is corrected back to about zero, and its coefficient runs away.
    """
    model, labeled, equation = setup.model, problem.informed.labeled, setup.equation
    if model is None or not problem.sample.layout.outcome.discrete:
        return setup
    guard = []
    for index, belief in enumerate(model.beliefs):
        if belief.target.discrete:
            learner = belief.learner
            rows_per_label = labeled.weight @ (1 / labeled.pi - 1) / learner.rows.weight.sum()
            nudged = model.nudged(index, learner.smoothing * rows_per_label / labeled.weight[:, None])
            guard += [*nudged.stand_in(labeled), *(rows.times(-1) for rows in equation.stand_in)]
    return replace(setup, equation=replace(equation, guard=tuple(guard)))


def without_squared_noise(problem: Problem, setup: Setup) -> Setup:
    """Remove the bias that a predicted covariate picks up from many known columns, such as `C(id)`.

    The correction adds noise to each known column's product with the covariate and with the residual. The two
    are correlated, so the bias grows with the columns per label.
    """
    layout, equation = problem.sample.layout, setup.equation
    if not layout.covariates or problem.absorbed:  # fixed effects have their own, exact, term
        return setup
    family, boost, theta = equation.family, equation.boost, problem.pilot(setup)[0]
    is_known = np.arange(len(layout.names)) < layout.known_columns
    known = family.free(np.tile(1.0 * is_known, (family.indices, 1))) != 0
    held_out = setup.held_out_stand_in(problem)
    gap = row_scores(family, [equation.truth, *(rows.times(-equation.scale) for rows in held_out)], theta)
    moves = np.zeros_like(gap)
    moves[:, known] = gap[:, known] @ np.linalg.pinv(equation.evaluate(theta)[1][np.ix_(known, known)], hermitian=True)
    change = [equation.truth, *(rows.times(-equation.scale) for rows in equation.stand_in)]
    bias = (boost * (boost - 1)) @ row_jacobian_products(family, change, theta, moves) * ~known
    return replace(setup, equation=replace(equation, extra=(bias, np.zeros((len(theta), len(theta))))))
