"""The standard errors that a fit would have with other numbers of labels and of rows.

A variance is that of the fit with every row labelled, which only more rows can lower, plus the noise of
labelling some: the sum over rows of `(1/pi - 1)` times the squared influence of the stand-in's error.
"""

from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.inference.covariance import Units
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.rows import row_scores
from debiasglm.methods.fit import Fit
from debiasglm.methods.problem import Problem

#: The default covariance's excess over the plain one falls as this power of the labels: between the 1 of its leverage
#: correction and the 1/2 of its floor.
_FADING = 0.75
_CLUMPED = 0.7  # labels in fewer than this share of the clusters that a draw of rows would reach were drawn by cluster


@dataclass(frozen=True)
class Forecast:
    """Influences have a row per labelled row and a column per parameter."""

    nobs: int
    pi: Array
    #: The influence of the true score, and of the stand-in.
    true: Array
    guessed: Array
    #: What is drawn for labelling: rows, or whole clusters.
    drawn: Units
    #: Whether the stand-in's weight is a fixed `lam` over the unlabelled share, rather than the best one.
    fixed_lam: bool
    #: The variance with all rows labelled; the multiple of the noise that the fit shows; the rest of its excess.
    full: Array
    noise_factor: Array | float = 1.0
    inflation: Array | float = 1.0

    @classmethod
    def of(cls, fit: Fit, fixed_lam: bool = False) -> Forecast:
        problem, theta = fit.problem, fit.theta
        sample, units = problem.sample, problem.units
        equation = _as_if_sampled(fit) if sample.is_complete else fit.setup.equation
        family, scale, pi = equation.family, equation.scale, np.array(sample.labeled.pi)
        to_params = (fit.report_jacobian @ fit.inverse_jacobian).T
        true = row_scores(family, [equation.truth], theta) @ to_params
        guessed = scale * row_scores(family, equation.stand_in, theta) @ to_params
        # If pi is n/N, the mean error is no noise, and counts as part of every stand-in.
        shift = (true - guessed).mean(axis=0) * (sample.pi_is_share and problem.corrected)
        count = units.count

        def sums(part: Unlabeled) -> tuple[Array, Array | int]:
            values = scale * row_scores(family, part.stack, theta) @ to_params + shift * part.mask[:, None]
            if part.cluster is None:
                return np.einsum("np,np->p", values, values), 0
            return group_sums(values, part.cluster, count), np.bincount(part.cluster, part.mask, count)

        others, unlabeled = equation.unlabeled.sum(sums)
        drawn = units if units.codes is not None and _is_clumped(units, unlabeled, pi) else Units()
        guessed = guessed + shift
        forecast = cls(sample.nobs, pi, true, guessed, drawn, fixed_lam and not sample.is_complete, 0 * shift)
        reported, noise = np.diag(fit.cov_params), forecast._noise(len(pi))
        if sample.is_complete:
            return replace(forecast, full=reported)
        full, plain = _full_variance(true - guessed, guessed, others, pi, units, drawn)
        full = np.where(full > 0, full, (true**2).T @ (1 / pi))
        factor = np.where((plain > full) & (noise > 0), (plain - full) / np.where(noise > 0, noise, 1), 1)
        if problem.absorbed and problem.corrected:  # what the fixed effects cost does not fade with more labels
            lasting = problem.absorbed.inflation(problem.cluster_codes(problem.absorbed.block))
            full, factor = full * lasting, factor * lasting
        inflation = reported / np.maximum(full + factor * noise, 1e-300)
        return replace(forecast, full=full, noise_factor=factor, inflation=inflation)

    def variance(self, labels: float, rows: float | None = None) -> Array:
        """Of each parameter, with this many labels among this many rows like the present ones."""
        growth = 1.0 if rows is None else rows / self.nobs
        plain = (self.full + self.noise_factor * self._noise(labels / growth)) / growth
        excess = (len(self.pi) / labels) ** _FADING
        return plain * (1 + (self.inflation - 1) * np.where(self.inflation < 1, min(excess, 1), excess))

    def _noise(self, labels: float) -> Array:
        if labels >= self.nobs:
            return np.zeros(self.true.shape[1])
        errors = self.true - self.guessed
        if self.fixed_lam:
            change = (self.nobs - len(self.pi)) / (self.nobs - labels) - 1
            errors = errors - change * (self.guessed - np.average(self.guessed, axis=0, weights=1 / self.pi))
        weight = np.sqrt((1 / self._chances(labels) - 1) / self.pi)
        return np.sum(self.drawn.sum(errors * weight[:, None]) ** 2, axis=0)

    def _chances(self, labels: float) -> Array:
        """The present probabilities, all multiplied by what gives this many labels once they are capped at 1."""
        inverse, now = np.sort(1 / self.pi), len(self.pi)
        # At each multiple that takes one more labelled row to 1, the labels that all rows would get.
        counts = np.cumsum(inverse) + inverse * np.arange(now - 1, -1, -1)
        # The labelled rows stand for about, not exactly, all rows; that matters only as the last ones are labelled.
        wanted = labels + (counts[-1] - self.nobs) * (max(labels - now, 0) / max(self.nobs - now, 1)) ** 2
        return np.minimum(self.pi * np.interp(wanted, [0, *counts], [0, *inverse]), 1)


def _full_variance(
    errors: Array, guessed: Array, others: Array, pi: Array, units: Units, drawn: Units
) -> tuple[Array, Array]:
    """The variance with all rows labelled, and the plain one now. `others` sums up the unlabelled stand-ins."""
    weight = 1 / pi[:, None]
    stand_ins, boosted = units.sum(guessed), units.sum(errors * weight)
    if units.codes is None:
        shared = others + np.sum(stand_ins * (stand_ins + 2 * boosted), axis=0)
    else:
        shared = np.sum((stand_ins + others) * (stand_ins + others + 2 * boosted), axis=0)
    full = shared + np.sum(drawn.sum(errors * np.sqrt(weight)) ** 2, axis=0)
    if units.codes is not None and drawn.codes is None:
        # Errors that a cluster's rows share count too, but only pairs of labelled rows show them: shrink that part.
        pairs = boosted**2 - units.sum((errors * weight) ** 2)
        total, doubt = pairs.sum(axis=0), np.sum((pairs - pairs.mean(axis=0)) ** 2, axis=0)
        full = full + total * np.maximum(1 - doubt / np.maximum(total**2, 1e-300), 0)
    return full, shared + np.sum(boosted**2, axis=0)


def _is_clumped(units: Units, unlabeled: Array | int, pi: Array) -> bool:
    """Whether the labels were drawn by cluster, given each cluster's count of unlabelled rows."""
    assert units.codes is not None
    labeled = np.bincount(units.codes, minlength=units.count)
    sizes = labeled + unlabeled
    by_rows = np.sum(1 - (1 - len(pi) / sizes.sum()) ** sizes)
    return bool(
        np.any(unlabeled) and (not np.any(labeled * unlabeled) or np.count_nonzero(labeled) < _CLUMPED * by_rows)
    )


def _as_if_sampled(fit: Fit) -> Equation:
    """A fully labelled table's equation with the default learner's stand-ins, which its own fit had no use for."""
    sample = fit.problem.sample
    half = replace(sample, labeled=replace(sample.labeled, pi=np.full(sample.nobs, 0.5)))
    problem = Problem(half, fit.problem.family)
    return problem.setup(problem.label_model.stand_in, np.ones(sample.nobs), problem.label_model).equation
