"""From a user's frame and formula to arrays. The only user of patsy and formulaic."""

from debiasglm.data.blocks import Block
from debiasglm.reading.codebook import Codebook
from debiasglm.reading.layout import Layout
from debiasglm.reading.predictions import Prediction
from debiasglm.reading.reading import read_sample
from debiasglm.reading.sample import Sample
from debiasglm.reading.spec import Spec

__all__ = ["Block", "Codebook", "Layout", "Prediction", "Sample", "Spec", "read_sample"]
