"""Any statistic of the labels."""

from debiasglm.statistic.api import debias

__all__ = ["debias"]
