"""Design-based supervised learning: the stand-in is the score that a learner expects."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from debiasglm.errors import OptionError, suggestion
from debiasglm.inference.solver import MAXITER
from debiasglm.methods.adjustments import with_separation_guard, without_squared_noise
from debiasglm.methods.baselines import can_plug_in, fit_complete
from debiasglm.methods.cross_fitting import cross_fitted
from debiasglm.methods.fit import Fit, solved
from debiasglm.methods.imputing import can_impute, imputing_setup
from debiasglm.methods.problem import Problem
from debiasglm.methods.stand_ins import plug_in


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

    def fit(self, problem: Problem, maxiter: int = MAXITER) -> Fit:
        if problem.sample.is_complete:
            return fit_complete(problem, "DSL", maxiter)
        if self.learner is None:
            return _fit_raw(problem, maxiter)
        name = "auto"
        if not isinstance(self.learner, str):
            name = type(self.learner).__name__
            problem = Problem(
                cross_fitted(problem.informed, self.learner, self.seed), problem.family, problem.corrected
            )
        if can_impute(problem):
            setup = imputing_setup(problem)
        else:
            model = problem.label_model
            setup = problem.setup(model.stand_in, 1 / problem.sample.labeled.pi, model)
            setup = without_squared_noise(problem, with_separation_guard(problem, setup))
        return solved(problem, setup, "DSL", "Label more rows or drop the term.", maxiter, learner=name)


def _fit_raw(problem: Problem, maxiter: int) -> Fit:
    layout = problem.sample.layout
    if not all(prediction.main for prediction in layout.predictions):
        raise OptionError(
            "learner=None uses one prediction as it is, so it cannot use several, or features=. Use learner='auto'."
        )
    if not can_plug_in(layout):
        raise OptionError(
            "learner=None uses the prediction as it is, but it is a score and not on the scale of the labels. "
            "Use learner='auto', which calibrates it."
        )
    setup = problem.setup(partial(plug_in, layout), 1 / problem.sample.labeled.pi)
    return solved(problem, setup, "DSL", "Use learner='auto', or label more rows.", maxiter, learner=None)
