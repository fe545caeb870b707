"""From a user's frame and formula to a `Sample` of arrays."""

from debiasglm.data.blocks import Block
from debiasglm.data.codebook import Codebook
from debiasglm.reading.layout import Layout
from debiasglm.reading.predictions import Prediction
from debiasglm.reading.reading import read_sample
from debiasglm.reading.sample import Sample
from debiasglm.reading.spec import Spec

__all__ = ["Block", "Codebook", "Layout", "Prediction", "Sample", "Spec", "read_sample"]
