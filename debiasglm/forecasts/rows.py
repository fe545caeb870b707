"""The standard errors that a fit would have with other numbers of labels and of rows.

A variance is that of the fit with every row labelled, which only more rows can lower, plus the noise of labelling
only some.
"""

from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.design import LabelDesign
from debiasglm.methods.fit import Fit

#: The default covariance's excess over the plain one falls as this power of the labels.
_FADING = 0.75


class Forecast:
    """Influences have a row per labelled row and a column per parameter."""

    def __init__(self, fit: Fit, fixed_lam: bool = False) -> None:
        regression, reported = fit.regression, np.diag(fit.cov_params)
        self.design = design = fit.equation.design
        # A fully labelled table's own fit had no use for stand-ins.
        equation = regression.equation(regression.learner) if design.is_complete else fit.equation
        to_params = (fit.report_jacobian @ fit.sandwich.inverse).T * np.sqrt(regression.inflation)
        #: The influence of the true score, and of the stand-in.
        self.true = equation.moment.stacked_scores(equation.truth, fit.theta) @ to_params
        self.guessed = equation.stand_in_scores(fit.theta) @ to_params
        #: Whether the stand-in's weight is a fixed `lam` over the unlabelled share, rather than the best one.
        self.fixed_lam = fixed_lam and not design.is_complete
        #: The variance with all rows labelled, and the reported variance over that plus the noise.
        self.full, self.inflation = reported, np.ones_like(reported)
        if design.is_complete:
            return
        asymptotic = design.asymptotic()
        plain_equation = replace(equation, design=asymptotic, predictive=None)
        plain = np.diag(replace(fit, equation=plain_equation, lattice=None).cov_params)
        full = plain - self._noise(asymptotic, len(design.pi))
        # What rows share within a cluster shows only in pairs of labels, so the difference can fall too low.
        self.full = np.maximum(full, np.minimum(design.expansion @ np.square(self.true), plain) / 2)
        self.inflation = reported / np.maximum(self.full + self._noise(design, len(design.pi)), 1e-300)

    def variance(self, labels: float, rows: float) -> Array:
        """Of each parameter, with this many labels among this many rows like the present ones."""
        growth = rows / self.design.nobs
        plain = (self.full + self._noise(self.design, labels / growth)) / growth
        excess = (len(self.design.pi) / labels) ** _FADING
        return plain * (1 + (self.inflation - 1) * np.where(self.inflation < 1, min(excess, 1), excess))

    def df(self, labels: float, rows: float) -> float:
        return self.design.df_resid(self.true.shape[1], labels, rows)

    def _noise(self, design: LabelDesign, labels: float) -> Array:
        nobs, now = design.nobs, len(design.pi)
        if labels >= nobs:
            return np.zeros(self.true.shape[1])
        gaps = self.true - self.guessed * ((nobs - now) / (nobs - labels) if self.fixed_lam else 1)
        return np.sum(np.square(design.noise(gaps, self._chances(labels))), axis=0)

    def _chances(self, labels: float) -> Array:
        """The present probabilities, all multiplied by what gives this many labels once they are capped at 1."""
        inverse, now, nobs = np.sort(self.design.expansion), len(self.design.pi), self.design.nobs
        # At each multiple that takes one more labelled row to 1, the labels that all rows would get.
        counts = np.cumsum(inverse) + inverse * np.arange(now - 1, -1, -1)
        # The labelled rows may stand for about, not exactly, all rows; that matters only as the last ones are labelled.
        wanted = labels + (counts[-1] - nobs) * (max(labels - now, 0) / max(nobs - now, 1)) ** 2
        return np.minimum(np.interp(wanted, [0, *counts], [0, *inverse]) / self.design.expansion, 1)
