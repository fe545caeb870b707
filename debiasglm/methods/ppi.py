"""Prediction-powered inference: the stand-in is a multiple of the score on the predictions."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import OptionError
from debiasglm.inference.rows import Rows, row_scores, score_and_jacobian, weighted_products
from debiasglm.inference.solver import MAXITER, NoRoot
from debiasglm.methods.adjustments import without_squared_noise
from debiasglm.methods.baselines import can_plug_in, fit_complete
from debiasglm.methods.fit import Fit, no_solution, solved
from debiasglm.methods.problem import Problem, Setup, StandIn
from debiasglm.methods.stand_ins import LabelModel, plug_in
from debiasglm.reading import Block

_ADVICE = "Use dsl_glm, label more rows or drop the term."
_FALLBACKS = np.concatenate([np.linspace(0, 1, 21), [0.001, 0.005, 0.02]])


@dataclass(frozen=True)
class PPI:
    lam: Any = "auto"

    def __post_init__(self) -> None:
        if not (
            self.lam == "auto"
            if isinstance(self.lam, str)
            else isinstance(self.lam, Real) and 0 <= float(self.lam) <= 1
        ):
            raise OptionError(f"lam={self.lam!r} must be 'auto' or a number from 0 (expert-only) to 1 (PPI).")

    def fit(self, problem: Problem, maxiter: int = MAXITER) -> Fit:
        if problem.sample.is_complete:
            return fit_complete(problem, "PPI" if self.lam == 1 else "PPI++", maxiter)
        return _fit_tuned(problem, maxiter) if self.lam == "auto" else _fit_fixed(problem, float(self.lam), maxiter)


def _fit_fixed(problem: Problem, lam: float, maxiter: int) -> Fit:
    (setup,) = _candidates(problem, tuned=False)
    scale, details = lam / _unlabeled_share(problem), {"lam": lam, "calibrated": setup.model is not None}
    name, layout = "PPI" if lam == 1 else "PPI++", problem.sample.layout
    if not problem.family.linear_in_index or setup.model or layout.covariates or problem.absorbed:
        return solved(problem, setup.scaled(scale), name, _ADVICE, maxiter, **details)
    own = problem.setup(_around_own_fit(problem), setup.equation.boost)
    fit = solved(problem, own.scaled(scale), name, _ADVICE, maxiter, **details)
    return fit if problem.corrected else replace(fit, setup=setup.scaled(scale))  # the sandwich that ppi_py reports


def _fit_tuned(problem: Problem, maxiter: int) -> Fit:
    """Solve at the best lam, or else at the nearest one that has a root."""
    setups, share = _candidates(problem, tuned=True), _unlabeled_share(problem)
    start, unit = problem.pilot(setups[0])
    tunings = [_tune(problem, setup, start, 1 / share) for setup in setups]
    choice = int(np.argmin([noise for _, noise in tunings]))
    setup, best = setups[choice], tunings[choice][0] * share
    # A user's limit on the steps must not choose another estimator.
    fallbacks = sorted(_FALLBACKS, key=lambda lam: abs(lam - best)) if maxiter >= MAXITER else []
    for lam in [best, *fallbacks]:
        scaled = without_squared_noise(problem, setup.scaled(lam / share))
        try:
            theta = scaled.equation.solve(start, unit, maxiter)
        except NoRoot as error:
            failure = error
        else:
            return Fit(problem, scaled, theta, "PPI++", {"lam": float(lam), "calibrated": setup.model is not None})
    raise no_solution(problem, failure, "No lam from 0 to 1 gives one. " * bool(fallbacks) + _ADVICE, maxiter)


def _unlabeled_share(problem: Problem) -> float:
    return 1 - problem.sample.n_labeled / problem.sample.nobs


def _candidates(problem: Problem, tuned: bool) -> list[Setup]:
    """The prediction as it is, where there is just one on the right scale; and calibrated, where that may help."""
    layout, boost = problem.sample.layout, 1 / problem.sample.labeled.pi
    setups = []
    if can_plug_in(layout) and all(prediction.main for prediction in layout.predictions):
        setups.append(problem.setup(partial(plug_in, layout), boost, tuned=True))
    if not setups or (tuned and not all(target.discrete for target in layout.targets)):
        model = LabelModel.fit(problem.informed, problem.family.linear_in_outcome, uses_design=False)
        setups.append(problem.setup(model.stand_in, boost, model, tuned=True))
    return setups


def _around_own_fit(problem: Problem) -> StandIn:
    """The predictions' score at their own least-squares fit to the unlabelled rows, whatever the parameters.

    This is how the original PPI, and ppi_py, define a linear regression: that fit plus a fit of the errors.
    """
    family, zero, stand_in = problem.family, np.zeros(len(problem.names)), partial(plug_in, problem.sample.layout)
    score, jacobian = problem.sample.blocks.sum(
        lambda block: score_and_jacobian(family, [rows.times(~block.labeled) for rows in stand_in(block)], zero)
    )
    own = np.linalg.lstsq(jacobian, score, rcond=None)[0]

    def fixed(block: Block) -> list[Rows]:
        (rows,) = stand_in(block)
        return [rows, replace(rows, y=family.index(rows.x, own, rows.offset), weight=-rows.weight)]

    return fixed


def _tune(problem: Problem, setup: Setup, theta: Array, most: float) -> tuple[float, float]:
    """The scale of the stand-in that minimises the labels' noise, and that noise.

    Noise is measured against the spread of the design, so the choice is the same in any units. The Jacobian
    would do that too, but with few events its error costs more than it gains.
    """
    equation, pi, units = setup.equation, problem.sample.labeled.pi, problem.units
    family, stack = equation.family, setup.held_out_stand_in(problem)
    scores = [row_scores(family, rows, theta) for rows in ([equation.truth], stack)]
    weight = (np.sqrt(1 - pi) / pi)[:, None]
    true, guessed = (units.sum(weight * (s - s.mean(axis=0) * problem.sample.pi_is_share)) for s in scores)
    rows = equation.truth.times(1 / pi)
    typical = rows.derivatives(family.for_covariance(), theta)[1].mean(axis=0) * rows.weight[:, None, None]
    metric = np.linalg.pinv(weighted_products(family, rows.x, typical, rows.x), hermitian=True)

    def inner(left: Array, right: Array) -> float:
        return float(np.sum(metric * (left.T @ right)))

    spread = inner(guessed, guessed)
    scale = float(np.clip(inner(true, guessed) / spread, 0, most)) if spread > 1e-20 * inner(true, true) else 0.0
    return scale, inner(true - scale * guessed, true - scale * guessed)
