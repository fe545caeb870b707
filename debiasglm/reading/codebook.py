"""Moved to `debiasglm.data.codebook`."""

from debiasglm.data.codebook import MOST_CLASSES, Codebook

__all__ = ["MOST_CLASSES", "Codebook"]
