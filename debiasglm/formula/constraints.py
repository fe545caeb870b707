"""Linear hypotheses, read the same way whatever engine statsmodels is set to."""

from typing import Any

import patsy

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, listing


def linear_constraint(hypotheses: Any, names: list[str]) -> tuple[Array, Array]:
    """The matrix R and vector q of `R @ params = q`, from any form that statsmodels' t_test takes."""
    try:
        constraint = patsy.DesignInfo(names).linear_constraint(hypotheses)
    except (patsy.PatsyError, ValueError, TypeError) as error:
        raise OptionError(f"Cannot read the hypothesis: {error}\nThe parameters are {listing(names, 20)}.") from error
    return constraint.coefs, constraint.constants[:, 0]
