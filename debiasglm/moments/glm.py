"""Families with one index and a score of the form `(y - mean) * gain`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from statsmodels.genmod import families as sm_families

from debiasglm.arrays import Array
from debiasglm.moments.family import Family


@dataclass(frozen=True)
class GLM(Family):
    """A generalised linear model. A canonical link needs no `score`: its derivative is the variance."""

    name: str
    outcome: str
    link_function: Callable[[Array], Array]
    inverse_link: Callable[[Array], Array]
    variance_function: Callable[[Array], Array]
    score: Callable[[Array, Array], tuple[Array, Array]] | None = None
    is_linear: bool = False

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        if self.score is None:
            mean = self.inverse_link(eta)
            return y - mean, self.variance_function(mean)[:, :, None]
        score, curvature = self.score(eta, y)
        return score, curvature[:, :, None]

    def mean(self, eta: Array) -> Array:
        return self.inverse_link(eta)

    def link(self, mean: Array) -> Array:
        return self.link_function(mean)

    def variance(self, mean: Array) -> Array:
        return self.variance_function(mean)


def expit(eta: Array) -> Array:
    """The logistic function; NumPy's vectorised `exp` makes this several times faster than SciPy's."""
    return 1 / (1 + np.exp(np.minimum(-eta, 700)))


def _bernoulli_variance(mean: Array) -> Array:
    return mean * (1 - mean)


def _probit_score(eta: Array, y: Array) -> tuple[Array, Array]:
    # Inverse Mills ratios, from the smaller tail so that neither is 0 / 0.
    distance = np.abs(eta)
    far = np.sqrt(2 / np.pi) / special.erfcx(distance / np.sqrt(2))
    density = np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
    near = density / (1 - density / far)
    up, down = np.where(eta > 0, near, far), np.where(eta > 0, far, near)
    event, other = y * up, (1 - y) * down
    return event - other, event * (up + eta) + other * (down - eta)


def _gamma_score(eta: Array, y: Array) -> tuple[Array, Array]:
    ratio = y * np.exp(-eta)
    return ratio - 1, ratio


LOGIT = GLM("logit", "binary", special.logit, expit, _bernoulli_variance)
PROBIT = GLM("probit", "binary", special.ndtri, special.ndtr, _bernoulli_variance, _probit_score)
OLS = GLM("ols", "number", np.asarray, np.asarray, np.ones_like, is_linear=True)
POISSON = GLM("poisson", "count", np.log, np.exp, np.asarray)
GAMMA = GLM("gamma", "positive", np.log, np.exp, np.square, _gamma_score)

CLOSED_FORMS = {
    (sm_families.Binomial, sm_families.links.Logit): LOGIT,
    (sm_families.Binomial, sm_families.links.Probit): PROBIT,
    (sm_families.Gaussian, sm_families.links.Identity): OLS,
    (sm_families.Poisson, sm_families.links.Log): POISSON,
    (sm_families.Gamma, sm_families.links.Log): GAMMA,
}
_OUTCOMES = {
    sm_families.Binomial: "share",
    sm_families.Gaussian: "number",
    sm_families.Gamma: "positive",
    sm_families.InverseGaussian: "positive",
}


def from_statsmodels(family: Any) -> GLM:
    """Wrap a statsmodels family and its link, in closed form where there is one."""
    link, variance = family.link, family.variance
    outcome = next((kind for cls, kind in _OUTCOMES.items() if isinstance(family, cls)), "count")
    name = f"{type(family).__name__} ({type(link).__name__} link)"

    def score(eta: Array, y: Array) -> tuple[Array, Array]:
        mean, slope = link.inverse(eta), link.inverse_deriv(eta)
        if outcome != "number":  # a NaN makes the solver step back into the valid range
            mean = np.where((mean >= 0) & ((mean <= 1) | (outcome != "share")), mean, np.nan)
        spread, spread_slope = variance(mean), np.reshape(variance.deriv(mean.ravel()), (-1, 1))
        gain = slope / spread
        gain_slope = link.inverse_deriv2(eta) / spread - gain**2 * spread_slope
        return (y - mean) * gain, gain * slope - (y - mean) * gain_slope

    if (known := CLOSED_FORMS.get((type(family), type(link)))) and have_one_variance(known, family):
        return replace(known, name=name, outcome=outcome)
    return GLM(name, outcome, link, link.inverse, variance, score)


def have_one_variance(usual: Any, family: Any) -> bool:
    """False if the user has given a statsmodels family a variance function of their own."""
    means = np.array([0.1, 0.4, 0.8])
    return bool(np.allclose(usual.variance(means), family.variance(means)))
