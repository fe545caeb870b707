"""Design-based supervised learning: the stand-in is the score that a learner expects."""

from dataclasses import dataclass, replace
from typing import Any

from debiasglm.errors import OptionError, suggestion
from debiasglm.inference.solver import MAXITER
from debiasglm.learners.cross_fitting import cross_fitted
from debiasglm.learners.label_model import PlugIn
from debiasglm.methods.adjustments import pull, without_squared_noise
from debiasglm.methods.baselines import fit_complete
from debiasglm.methods.fit import Fit, first_root, solved
from debiasglm.methods.regression import Regression

_STRENGTHS = (1, 4, 16, 64)


@dataclass(frozen=True)
class DSL:
    learner: Any = "auto"
    seed: Any = 0

    def __post_init__(self) -> None:
        is_estimator = hasattr(self.learner, "fit") and hasattr(self.learner, "predict")
        if isinstance(self.learner, type) or not (is_estimator or self.learner is None or self.learner == "auto"):
            raise OptionError(
                f"learner={self.learner!r} must be 'auto', None or a scikit-learn estimator, such as "
                f"RandomForestClassifier().{suggestion(self.learner, ['auto'])}"
            )

    def fit(self, regression: Regression, maxiter: int = MAXITER) -> Fit:
        if regression.sample.is_complete:
            return fit_complete(regression, "DSL", maxiter)
        if self.learner is None:
            return _fit_raw(regression, maxiter)
        name = "auto" if isinstance(self.learner, str) else type(self.learner).__name__
        if name != "auto" and not regression.sample.documents:  # for units, it has been fitted to their documents
            design = regression.design
            sample = cross_fitted(regression.informed, self.learner, self.seed)
            regression = type(regression)(sample, regression.family, design.cov_type, design.maxlags)
        equation = regression.equation(regression.learner)
        start, unit = equation.pilot(equation.stand_in)
        equation, matrix = without_squared_noise(equation, regression.sample.layout, start), pull(equation, start)
        # A score that grows without bound, as a probit's does, can outrun the usual pull.
        strengths = _STRENGTHS if matrix.any() and maxiter >= MAXITER else _STRENGTHS[:1]
        equations = ((replace(equation, pull=(k * matrix, start)), {"learner": name}) for k in strengths)
        return first_root(regression, equations, "DSL", "Label more rows or drop the term.", (start, unit), maxiter)


def _fit_raw(regression: Regression, maxiter: int) -> Fit:
    layout = regression.sample.layout
    if not all(prediction.main for prediction in layout.predictions):
        raise OptionError(
            "learner=None uses one prediction as it is, so it cannot use several, or features=. Use learner='auto'."
        )
    if not PlugIn.is_possible(layout):
        raise OptionError(
            "learner=None uses the prediction as it is, but it is a score and not on the scale of the labels. "
            "Use learner='auto', which calibrates it."
        )
    equation = regression.equation(PlugIn(regression.informed.layout), regression.design.uncalibrated())
    return solved(regression, equation, "DSL", "Use learner='auto', or label more rows.", maxiter, learner=None)
