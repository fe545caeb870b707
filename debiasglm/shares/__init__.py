"""The share of each class, overall or by group."""

from debiasglm.shares.api import prevalence

__all__ = ["prevalence"]
