"""What the estimators read: blocks of rows as arrays, and the layout that says what their columns mean."""

from debiasglm.data.blocks import Block
from debiasglm.data.codebook import Codebook
from debiasglm.sample.layout import Layout
from debiasglm.sample.predictions import TEXT, Prediction
from debiasglm.sample.sample import Sample

__all__ = ["TEXT", "Block", "Codebook", "Layout", "Prediction", "Sample"]
