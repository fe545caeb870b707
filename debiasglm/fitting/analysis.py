"""What stands behind a result: its call, its rows and its solved equation, and what is derived from them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import DataError, DebiasError, OptionError
from debiasglm.fitting.agreement import agreement_rows
from debiasglm.fitting.call import Call
from debiasglm.fitting.record import FitRecord
from debiasglm.inference.estimate import ratio
from debiasglm.methods.baselines import fit_expert, fit_llm
from debiasglm.methods.diagnostics import variance_alone
from debiasglm.methods.fit import Fit, regression_of
from debiasglm.methods.identification import refuse_lone_clusters
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family
from debiasglm.reading import Sample

#: A baseline's parameters and standard errors, or the reason that it has none.
Baseline = tuple[Array, Array] | str


class Analysis:
    """Most parts are computed when first asked for, so a saved result can supply any of them instead."""

    call: Call
    record: FitRecord

    @classmethod
    def run(cls, call: Call) -> Analysis:
        """Fit now, covariance included, so that the numbers cannot follow later edits of the table."""
        analysis = cls()
        analysis.regression = regression = regression_of(*call.read(), call.cov_type, call.maxlags)
        analysis.estimate = call.method.fit(regression, call.maxiter)
        refuse_lone_clusters(regression, analysis.estimate.equation)
        analysis.record = FitRecord.of(call, regression.sample, analysis.estimate)
        analysis.call = call.detached(regression.sample)
        return analysis

    @cached_property
    def regression(self) -> Regression:
        return regression_of(*self.call.read_again(), self.call.cov_type, self.call.maxlags)

    @cached_property
    def estimate(self) -> Fit:
        return self.call.method.fit(self.regression, self.call.maxiter)

    @cached_property
    def family(self) -> Family:
        return self.regression.family

    @cached_property
    def variables(self) -> list[str]:
        """The columns that new rows need."""
        formula = self.regression.sample.layout.design.formula
        return formula.variables_of(*formula.factors)

    def matrix(self, frame: pd.DataFrame) -> Array:
        """The design of new rows."""
        return self.regression.sample.layout.matrix(frame)

    @cached_property
    def effective_labels(self) -> Array:
        """For each parameter, the labels that an expert-only fit would need for the same standard error."""
        record, alone = self.record, self.expert_only
        variance = variance_alone(self.estimate) if isinstance(alone, str) else alone[1] ** 2
        return record.n_labeled * ratio(variance, record.se**2)

    @cached_property
    def agreement(self) -> list[dict[str, Any]]:
        return agreement_rows(self.regression.sample)

    @cached_property
    def expert_only(self) -> Baseline:
        return self._baseline(fit_expert)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        return {"LLM-only": self._baseline(fit_llm), "Expert-only": self.expert_only}

    def _baseline(self, method: Callable[[Regression], Fit]) -> Baseline:
        try:
            fit = method(self.regression)
            return fit.params, np.sqrt(np.diag(fit.cov_params))
        except DebiasError as error:
            return str(error)

    @cached_property
    def in_memory(self) -> bool:
        return self.regression.sample.blocks.in_memory

    def require_memory(self, task: str, way_out: str) -> None:
        if not self.in_memory:
            raise OptionError(f"{task} would bring the whole Dask table into memory. {way_out}")

    def refuse_edited(self) -> None:
        """Without copy-on-write, as in pandas 2, an edit in place reaches the columns that the call holds."""
        if self.in_memory and not self.is_read_by(self.call):
            raise DataError("The data has been edited in place since this model was fitted. Fit it again.")

    def is_read_by(self, call: Call) -> bool:
        """Whether a call finds the sample that was fitted."""
        try:
            return all(
                map(_same, _fingerprint(self.regression.sample), _fingerprint(call.read_again()[0]), strict=False)
            )
        except DebiasError:
            return False

    def with_record(self, **changes: Any) -> Analysis:
        """The same analysis, reported differently."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), record=replace(self.record, **changes))
        return other


def _fingerprint(sample: Sample) -> list[Any]:
    rows = sample.labeled
    means = [prediction.mean for prediction in sample.layout.predictions]
    overall = [sample.nobs, sample.layout.basis, sample.blocks.sum(lambda block: block.x.sum(axis=0)), *means]
    return [*overall, rows.x, rows.y, rows.pi, rows.weight, *rows.evidence, *rows.covariates.values()]


def _same(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, equal_nan=True)
