"""A solved equation: the estimate, and its covariance on demand."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import NoSolutionError
from debiasglm.inference.covariance import Contributions, sandwich
from debiasglm.inference.solver import MAXITER, NoRoot
from debiasglm.methods.influence import contributions
from debiasglm.methods.problem import Problem, Setup


@dataclass(frozen=True)
class Fit:
    """`theta` and `covariance` are in the problem's basis; `params` and `cov_params` are as reported."""

    problem: Problem
    setup: Setup
    theta: Array
    #: The method's name, and what it chose, such as {"lam": 0.8}.
    method: str
    details: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def contributions(self) -> Contributions:
        return contributions(self.problem, self.setup, self.theta)

    @cached_property
    def _sandwich(self) -> tuple[Array, Array]:
        problem = self.problem
        return sandwich(self.setup.equation, self.theta, self.contributions, problem.units, problem.corrected)

    @property
    def inverse_jacobian(self) -> Array:
        return self._sandwich[1]

    @cached_property
    def covariance(self) -> Array:
        problem = self.problem
        if problem.absorbed and problem.corrected:
            return self._sandwich[0] * problem.absorbed.inflation(problem.cluster_codes(problem.absorbed.block))
        return self._sandwich[0]

    @cached_property
    def _reported(self) -> tuple[Array, Array]:
        change = from_basis(self.problem, np.eye(len(self.theta))).T
        params, jacobian = self.problem.family.report(change @ self.theta)
        return params, jacobian @ change

    @property
    def params(self) -> Array:
        """Flat: by class for mnlogit; slopes, then thresholds, for ordinal."""
        return self._reported[0]

    @property
    def report_jacobian(self) -> Array:
        """The derivative of `params` with respect to `theta`."""
        return self._reported[1]

    @cached_property
    def cov_params(self) -> Array:
        return self.report_jacobian @ self.covariance @ self.report_jacobian.T


def from_basis(problem: Problem, theta: Array) -> Array:
    """Free parameters in the basis as free parameters of the design's own columns."""
    return problem.family.free(problem.family.unpack(theta) @ problem.basis.T)


def solved(problem: Problem, setup: Setup, method: str, advice: str, maxiter: int = MAXITER, **details: Any) -> Fit:
    """Solve from a pilot fit, or raise with `advice`."""
    try:
        theta = setup.equation.solve(*problem.pilot(setup), maxiter)
    except NoRoot as failure:
        raise no_solution(problem, failure, advice, maxiter) from None
    return Fit(problem, setup, theta, method, details)


def no_solution(problem: Problem, failure: NoRoot, advice: str, maxiter: int) -> NoSolutionError:
    """The error for an equation without a root, naming the term that runs away."""
    coefficients = problem.family.unpack(failure.direction) @ problem.basis.T
    raw = np.linalg.inv(problem.basis)  # its columns are as long as the design's
    spread = np.linalg.norm(raw[1:] if problem.names[0] == "Intercept" and len(raw) > 1 else raw, axis=0)
    term = problem.names[int(np.argmax(np.abs(coefficients).max(axis=0) * spread))]
    limit = f" within maxiter={maxiter} steps" if maxiter != MAXITER else ""
    cause = "the labels are separated" if problem.sample.is_complete else "the labels are separated or too few"
    if problem.family.linear_in_index:
        cause = "the labels are too few to tell how much it varies"
    return NoSolutionError(
        f"The estimating equation has no finite solution{limit}: the coefficient of {term!r} does not settle, "
        f"as happens when {cause} ({problem.sample.n_labeled:,} labelled rows). {advice}"
    )
