"""Prediction-powered inference: the stand-in is a multiple of the score on the predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import OptionError
from debiasglm.inference.equation import Equation
from debiasglm.inference.solver import MAXITER
from debiasglm.learners.default import Learnt
from debiasglm.learners.label_model import LabelModel, PlugIn, Scenario
from debiasglm.methods.adjustments import without_squared_noise
from debiasglm.methods.baselines import fit_complete
from debiasglm.methods.fit import Fit, first_root, solved
from debiasglm.methods.regression import Regression
from debiasglm.sample import Block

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

    def fit(self, regression: Regression, maxiter: int = MAXITER) -> Fit:
        if regression.sample.is_complete:
            return fit_complete(regression, "PPI" if self.lam == 1 else "PPI++", maxiter)
        if self.lam == "auto":
            return _fit_tuned(regression, maxiter)
        return _fit_fixed(regression, float(self.lam), maxiter)


def _fit_fixed(regression: Regression, lam: float, maxiter: int) -> Fit:
    (model,), sample = _candidates(regression, tuned=False), regression.sample
    name, details = "PPI" if lam == 1 else "PPI++", {"lam": lam, "calibrated": isinstance(model, Learnt)}

    def scaled(model: LabelModel) -> Equation:
        equation = regression.equation(model, regression.design.uncalibrated(), rescaled=True)
        return replace(equation, scale=lam / _unlabeled_share(regression))

    equation = scaled(model)
    is_plain = equation.moment is regression.family and not (sample.layout.covariates or sample.absorbed)
    if not (is_plain and regression.family.is_linear and isinstance(model, PlugIn)):
        return solved(regression, equation, name, _ADVICE, maxiter, **details)
    fit = solved(regression, scaled(_AroundOwnFit.of(equation, model)), name, _ADVICE, maxiter, **details)
    return fit if regression.design.is_adjusted else replace(fit, equation=equation)  # the sandwich of ppi_py


def _fit_tuned(regression: Regression, maxiter: int) -> Fit:
    """Solve at the best lam, or else at the nearest one that has a root."""
    models, share = _candidates(regression, tuned=True), _unlabeled_share(regression)
    equations = [regression.equation(model, rescaled=True) for model in models]
    start, unit = equations[0].pilot(equations[0].truth[:1])
    tunings = [_tune(equation, start, 1 / share) for equation in equations]
    choice = int(np.argmin([noise for _, noise in tunings]))
    best, calibrated = tunings[choice][0] * share, isinstance(models[choice], Learnt)
    # A user's limit on the steps must not choose another estimator.
    fallbacks = sorted(_FALLBACKS, key=lambda lam: abs(lam - best)) if maxiter >= MAXITER else []

    def at(lam: float) -> tuple[Equation, dict[str, Any]]:
        equation = without_squared_noise(replace(equations[choice], scale=lam / share), regression.sample.layout, start)
        return equation, {"lam": float(lam), "calibrated": calibrated}

    advice = "No lam from 0 to 1 gives one. " * bool(fallbacks) + _ADVICE
    return first_root(regression, map(at, [best, *fallbacks]), "PPI++", advice, (start, unit), maxiter)


def _unlabeled_share(regression: Regression) -> float:
    return 1 - regression.sample.n_labeled / regression.sample.nobs


def _candidates(regression: Regression, tuned: bool) -> list[LabelModel]:
    """The prediction as it is, where there is just one on the right scale; and calibrated, where that may help."""
    layout, informed = regression.sample.layout, regression.informed
    models: list[LabelModel] = []
    if PlugIn.is_possible(layout) and all(prediction.main for prediction in layout.predictions):
        models.append(PlugIn(informed.layout))
    if not models or (tuned and not all(target.discrete for target in layout.targets)):
        models.append(Learnt.fit(informed, regression.design, regression.moment.linear_in_outcome, uses_design=False))
    return models


@dataclass(frozen=True)
class _AroundOwnFit(PlugIn):
    """The predictions' score at their own least-squares fit to the unlabelled rows, whatever the parameters.

    This is how the original PPI, and ppi_py, define a linear regression: that fit plus a fit of the errors.
    """

    own: Array

    @classmethod
    def of(cls, equation: Equation, model: PlugIn) -> _AroundOwnFit:
        moment, zero = equation.moment, np.zeros(len(model.layout.names))
        score, jacobian = equation.unlabeled_sum(lambda part: moment.total(part.stack, zero))
        return cls(model.layout, np.linalg.lstsq(jacobian, score)[0])

    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        (plain,) = super().scenarios(block)
        yield plain
        yield Scenario(-1.0, replace(plain.rows, y=(plain.rows.x @ self.own)[:, None], offset=None), {})


def _tune(equation: Equation, theta: Array, most: float) -> tuple[float, float]:
    """The scale of the stand-in that minimises the labels' noise, and that noise, in any units of the design."""
    moment, design = equation.moment, equation.design
    noise = design.by_default().noise
    true, guessed = (noise(moment.stacked_scores(stack, theta)) for stack in (equation.truth, equation.stand_in))
    metric = np.linalg.pinv(moment.spread(equation.truth[0].times(design.expansion), theta), hermitian=True)

    def inner(left: Array, right: Array) -> float:
        return float(np.sum(metric * (left.T @ right)))

    spread = inner(guessed, guessed)
    scale = float(np.clip(inner(true, guessed) / spread, 0, most)) if spread > 1e-20 * inner(true, true) else 0.0
    return scale, inner(true - scale * guessed, true - scale * guessed)
