"""Regression on LLM-coded data, corrected with a few expert labels."""

from debiasglm import datasets, errors
from debiasglm.api import dsl_glm, ppi_glm
from debiasglm.coding import coder_agreement, coding_sheet, merge_labels
from debiasglm.estimates.estimate import Estimate
from debiasglm.planning import draw_sample
from debiasglm.results import DebiasedResults
from debiasglm.results.saving import load
from debiasglm.shares import prevalence
from debiasglm.statistic import debias
from debiasglm.study import benchmark

__version__ = "0.2.1"
__all__ = [
    "DebiasedResults",
    "Estimate",
    "benchmark",
    "coder_agreement",
    "coding_sheet",
    "datasets",
    "debias",
    "draw_sample",
    "dsl_glm",
    "errors",
    "load",
    "merge_labels",
    "ppi_glm",
    "prevalence",
]
