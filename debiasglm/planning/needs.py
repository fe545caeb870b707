"""The former name of `sizes_of`."""

from debiasglm.methods.regression import Regression
from debiasglm.planning.frame import FLOOR
from debiasglm.planning.sizes import Sizes, sizes_of


def needs_by_hunch(regression: Regression, target: list[str]) -> Sizes:
    return sizes_of(regression.sample, regression.family, target, FLOOR)
