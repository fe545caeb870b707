"""DSL under a canonical link, where the learner absorbs the correction: labels stay and the rest is imputed."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.covariance import Contributions
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.rows import Rows, row_scores, weighted_products
from debiasglm.methods.problem import Problem, Setup
from debiasglm.reading import Block

_UNSEEN = 1  # the weight, in labels, of the chance that a label is a coin toss


@dataclass(frozen=True)
class _Imputed(Unlabeled):
    #: The derivative of these rows' score with respect to the learner's parameters.
    sensitivity: Array


def can_impute(problem: Problem) -> bool:
    return problem.family.canonical and not problem.sample.layout.covariates and not problem.absorbed


def imputing_setup(problem: Problem) -> Setup:
    model, family, sample = problem.label_model, problem.family, problem.sample
    (belief,) = model.beliefs
    learner = belief.learner

    def impute(block: Block) -> Unlabeled:
        z = belief.design(block, block.x)
        zero = np.zeros((1, belief.target.width))
        eta = learner.family.index(z, learner.theta, None)
        part = Unlabeled.of(
            [Rows(block.x, learner.family.mean(eta), block.weight, block.offset)], block.labeled, block.cluster
        )
        slope = learner.family.derivatives(eta, zero)[1] * part.stack[0].weight[:, None, None]
        return _Imputed(**vars(part), sensitivity=weighted_products(family, block.x, slope, z))

    stand_in, ones = model.stand_in(sample.labeled), np.ones(sample.n_labeled)
    return Setup(Equation(family, sample.blocks.map(impute), stand_in, problem.truth, ones), model, imputes=True)


def contributions_through_learner(problem: Problem, setup: Setup, theta: Array) -> Contributions:
    """A label counts once for its own row, and again for every row whose imputed value it moves."""
    family, model = problem.family, problem.label_model
    learner = model.beliefs[0].learner
    sensitivity = setup.equation.unlabeled.sum(lambda part: cast(_Imputed, part).sensitivity).T
    observed = row_scores(family, [problem.truth], theta) + learner.moves(problem.units) @ sensitivity
    scenarios = list(model.scenarios(problem.sample.labeled, spread_outcome=True))
    # Where the learner is sure, a few labels cannot show that it is right, so allow for an unseen surprise.
    doubt, possible = _UNSEEN / (_UNSEEN + len(observed)), []
    for chance, rows in scenarios:
        moves = row_scores(learner.family, [replace(learner.rows, y=rows.y)], learner.theta) @ learner.inverse
        doubted = np.broadcast_to((1 - doubt) * chance + doubt / len(scenarios), len(moves))
        possible.append((doubted, row_scores(family, [rows], theta) + moves @ sensitivity))
    return Contributions(observed, possible)
