"""The former home of these two functions."""

from debiasglm.inference.estimate import interval, ratio

__all__ = ["interval", "ratio"]
