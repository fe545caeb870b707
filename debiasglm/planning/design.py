"""The former name of `SamplingFrame`."""

from debiasglm.planning.frame import FLOOR
from debiasglm.planning.frame import SamplingFrame as Design

__all__ = ["FLOOR", "Design"]
