"""Moment conditions: arrays in, scores and Jacobians out."""

from numbers import Real
from typing import Any

from statsmodels.genmod.families import Family as StatsmodelsFamily

from debiasglm.errors import OptionError, check_choice
from debiasglm.moments.classes import Multinomial, Ordinal
from debiasglm.moments.family import Family
from debiasglm.moments.glm import GAMMA, LOGIT, OLS, POISSON, PROBIT, from_statsmodels
from debiasglm.moments.moment import Moment, Rows
from debiasglm.moments.quantile import Quantile

__all__ = ["FAMILIES", "Family", "Moment", "Rows", "get_family"]

FAMILIES: dict[str, Family] = {
    family.name: family for family in (LOGIT, PROBIT, OLS, POISSON, GAMMA, Multinomial(), Ordinal(), Quantile(0.5))
}


def get_family(family: Any, q: Any = None) -> Family:
    """The family that the `family=` and `q=` arguments name."""
    if isinstance(family, type) and issubclass(family, StatsmodelsFamily):
        family = family()
    if isinstance(family, StatsmodelsFamily):
        found: Family = from_statsmodels(family)
    else:
        name = family.strip().lower() if isinstance(family, str) else family
        check_choice("family", name, FAMILIES)
        found = FAMILIES[name]
    if q is None:
        return found
    if not isinstance(found, Quantile):
        raise OptionError(f"q={q!r} applies to family='quantile' only, not to {found.name!r}.")
    if not isinstance(q, Real) or not 0 < float(q) < 1:
        raise OptionError(f"q={q!r} must be one number strictly between 0 and 1.")
    return Quantile(float(q))
