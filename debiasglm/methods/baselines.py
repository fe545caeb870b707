"""The fits that use one source alone: the labels, or the predictions."""

from dataclasses import replace

import numpy as np

from debiasglm.errors import OptionError
from debiasglm.inference.solver import MAXITER
from debiasglm.learners.label_model import PlugIn
from debiasglm.methods.fit import Fit, regression_of, solved
from debiasglm.methods.regression import Regression

_DROP_TERMS = "Drop or merge the terms that separate them."


def fit_complete(regression: Regression, method: str, maxiter: int = MAXITER) -> Fit:
    """The ordinary fit, to which every method reduces when all rows are labelled."""
    return solved(regression, regression.equation(None), method, _DROP_TERMS, maxiter)


def fit_expert(regression: Regression) -> Fit:
    """The labelled rows alone, weighted by 1/pi."""
    sample, design = regression.sample, regression.design
    if sample.labels_alone:
        sample = replace(sample, labeled=sample.labels_alone[0], noise=sample.labels_alone[1])
    if sample.absorbed:
        labeled = sample.labeled
        alone = replace(labeled, weight=labeled.weight / labeled.pi, pi=np.ones(len(labeled)), stratum=None)
        noise = tuple((x, y, weight / labeled.pi) for x, y, weight in sample.noise)
        sample = replace(sample.with_rows(alone), noise=noise, strata=0)
    if sample is not regression.sample:
        regression = regression_of(sample, regression.family, design.cov_type, design.maxlags)
    design = regression.design if sample.strata else replace(regression.design, calibrated=False)
    return solved(regression, regression.equation(None, design), "expert-only", _DROP_TERMS)


def fit_llm(regression: Regression) -> Fit:
    """The main predictions taken as true, on all rows."""
    if not PlugIn.is_possible(regression.sample.layout):
        raise OptionError("There is no LLM-only fit: the main prediction is absent or not on the labels' scale.")
    equation = regression.equation(PlugIn(regression.informed.layout), regression.design.without_labels())
    return solved(regression, equation, "LLM-only", "The predictions alone are separated.")
