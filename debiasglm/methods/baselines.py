"""The fits that use one source alone: the labels, or the predictions."""

from dataclasses import replace
from functools import partial

import numpy as np

from debiasglm.errors import OptionError
from debiasglm.inference.solver import MAXITER
from debiasglm.methods.fit import Fit, solved
from debiasglm.methods.problem import Problem
from debiasglm.methods.stand_ins import plug_in
from debiasglm.reading import Layout

_DROP_TERMS = "Drop or merge the terms that separate them."


def can_plug_in(layout: Layout) -> bool:
    """Whether every predicted variable has a main prediction on its own scale."""
    positions = map(layout.main_prediction, layout.targets)
    return all(position is not None and layout.predictions[position].on_scale for position in positions)


def fit_complete(problem: Problem, method: str, maxiter: int = MAXITER) -> Fit:
    """The ordinary fit, to which every method reduces when all rows are labelled."""
    return solved(problem, problem.complete_setup(), method, _DROP_TERMS, maxiter)


def fit_expert(problem: Problem) -> Fit:
    """The labelled rows alone, weighted by 1/pi."""
    if not problem.absorbed:
        return solved(problem, problem.expert_setup(), "expert-only", _DROP_TERMS)
    labeled = problem.sample.labeled
    alone = problem.sample.with_rows(replace(labeled, weight=labeled.weight / labeled.pi, pi=np.ones(len(labeled))))
    return fit_complete(Problem(alone, problem.family, problem.corrected), "expert-only")


def fit_llm(problem: Problem) -> Fit:
    """The main predictions taken as true, on all rows."""
    layout = problem.sample.layout
    if not can_plug_in(layout):
        raise OptionError("There is no LLM-only fit: the main prediction is absent or not on the labels' scale.")
    setup = problem.setup(partial(plug_in, layout), np.zeros(problem.sample.n_labeled))
    return solved(problem, setup, "LLM-only", "The predictions alone are separated.")
