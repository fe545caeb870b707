"""From a user's frame and formula to a `Sample` of arrays."""

from debiasglm.reading.reading import read_sample
from debiasglm.reading.spec import Spec

__all__ = ["Spec", "read_sample"]
