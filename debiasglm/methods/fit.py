"""A solved equation: the estimate, and its covariance on demand."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import IdentificationError, NoSolutionError
from debiasglm.inference.covariance import Sandwich, sandwich
from debiasglm.inference.equation import Equation
from debiasglm.inference.solver import MAXITER, NoRoot
from debiasglm.inference.ties import Lattice
from debiasglm.methods.adjustments import without_ratio_bias
from debiasglm.methods.identification import check_family, check_labels, refuse_absorbed_terms
from debiasglm.methods.regression import Regression
from debiasglm.methods.within import Within
from debiasglm.moments import Family
from debiasglm.moments.instruments import TwoStage
from debiasglm.sample import Sample


def regression_of(sample: Sample, family: Family, cov_type: str = "default", maxlags: int | None = None) -> Regression:
    """The checked regression of a sample."""
    check_family(sample, family)
    check_labels(sample, family)
    regression = (Within if sample.absorbed else Regression)(sample, family, cov_type, maxlags)
    if isinstance(regression, Within):
        refuse_absorbed_terms(regression)
    return regression


@dataclass(frozen=True)
class Fit:
    """`theta` and `covariance` are in the regression's basis; `params` and `cov_params` are as reported."""

    regression: Regression
    equation: Equation
    theta: Array
    #: The method's name, and what it chose, such as {"lam": 0.8}.
    method: str
    details: dict[str, Any] = field(default_factory=dict)
    #: Set for a quantile of an outcome with ties, which moves in steps.
    lattice: Lattice | None = None

    @property
    def params(self) -> Array:
        """Flat: by class for mnlogit; slopes, then thresholds, for ordinal."""
        return self._reported[0]

    @property
    def report_jacobian(self) -> Array:
        """The derivative of `params` with respect to `theta`."""
        return self._reported[1]

    @cached_property
    def sandwich(self) -> Sandwich:
        return sandwich(self.equation, self.theta, self.report_jacobian)

    @property
    def covariance(self) -> Array:
        return self.sandwich.covariance * self.regression.inflation

    @cached_property
    def cov_params(self) -> Array:
        covariance = self.report_jacobian @ self.covariance @ self.report_jacobian.T
        if self.lattice is None:
            return covariance
        ratios = self.lattice.reach(self.equation, self.theta, self.sandwich, self.report_jacobian)
        return covariance * np.outer(ratios, ratios)

    @property
    def df_resid(self) -> int:
        return int(self.equation.design.df_resid(len(self.params)))

    def first_stage_f(self) -> dict[str, float]:
        """For each endogenous column, the robust F statistic of its instruments."""
        regression, found = self.regression, {}
        if isinstance(regression.moment, TwoStage):
            for column in np.flatnonzero(regression.sample.layout.endogenous[regression.hidden :]):
                matrix = regression.moment.first_stage(regression.basis, int(column))
                values = matrix @ self.theta
                wald = values @ np.linalg.solve(matrix @ self.covariance @ matrix.T, values)
                found[regression.names[column]] = float(wald / len(values))
        return found

    @cached_property
    def _reported(self) -> tuple[Array, Array]:
        return self.regression.moment.coefficients(self.theta, self.regression.basis)


def solved(
    regression: Regression, equation: Equation, method: str, advice: str, maxiter: int = MAXITER, **details: Any
) -> Fit:
    """Solve from a fit to the labels, or raise with `advice`."""
    return first_root(regression, [(equation, details)], method, advice, equation.pilot(equation.truth[:1]), maxiter)


def first_root(
    regression: Regression,
    equations: Iterable[tuple[Equation, dict[str, Any]]],
    method: str,
    advice: str,
    pilot: tuple[Array, float],
    maxiter: int,
) -> Fit:
    """Solve the first of some equations, each with its details, that has a root."""
    for plain, details in equations:
        equation = without_ratio_bias(plain, regression.sample)
        try:
            theta = equation.solve(*pilot, maxiter)
        except NoRoot as error:
            failure = error
            continue
        if lattice := Lattice.of(equation):
            equation, theta = lattice.sharpened(equation, theta)
        return Fit(regression, equation, theta, method, details, lattice)
    raise _no_solution(regression, failure, advice, maxiter)


def _no_solution(
    regression: Regression, failure: NoRoot, advice: str, maxiter: int
) -> NoSolutionError | IdentificationError:
    """The error for an equation without a root, naming the term that runs away."""
    sample, family = regression.sample, regression.family
    if regression.moment is not family:
        endogenous = ", ".join(map(repr, np.array(sample.layout.names, object)[sample.layout.endogenous]))
        return IdentificationError(f"The instruments do not predict {endogenous} beyond the other terms. Use others.")
    limit = f" within maxiter={maxiter} steps" if maxiter != MAXITER else ""
    cause = "the labels are separated" if sample.is_complete else "the labels are separated or too few"
    if family.is_linear:
        cause = "the labels are too few to tell how much it varies"
    return NoSolutionError(
        f"The estimating equation has no finite solution{limit}: the coefficient of "
        f"{regression.term_along(family.unpack(failure.direction))!r} does not settle, as happens when {cause} "
        f"({sample.n_labeled:,} labelled rows). {advice}"
    )
