"""What stands behind a result: its call, its rows and its solved equation, and what is derived from them."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array, ratio
from debiasglm.errors import DebiasError, OptionError
from debiasglm.fitting.agreement import agreement_rows
from debiasglm.fitting.call import Call
from debiasglm.fitting.record import FitRecord
from debiasglm.formula.design import Design
from debiasglm.methods.baselines import fit_expert, fit_llm
from debiasglm.methods.diagnostics import variance_alone
from debiasglm.methods.fit import Fit, regression_of
from debiasglm.methods.identification import refuse_lone_clusters
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family
from debiasglm.reading.matrices import new_matrix
from debiasglm.sample.coding import Coding

#: A baseline's parameters and standard errors, or the reason that it has none.
Baseline = tuple[Array, Array] | str


class Analysis:
    """Most parts are computed when first asked for, so a saved result can supply any of them instead."""

    call: Call
    record: FitRecord

    @classmethod
    def run(cls, call: Call) -> Analysis:
        """Fit now, covariance included, so that the numbers cannot follow later edits of the table."""
        analysis, call = cls(), call.seeded()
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

    @property
    def design(self) -> Design:
        return self.regression.sample.layout.design

    @property
    def codings(self) -> dict[str, Coding]:
        return self.regression.sample.layout.codings

    @property
    def options(self) -> tuple[str, dict[str, Any]]:
        """The method's name, and its options with the family."""
        return type(self.call.method).__name__.lower(), vars(self.call.method) | {"family": self.call.family}

    @cached_property
    def regressors(self) -> Design:
        """The design without any instruments."""
        design, instruments = self.design, self.design.formula.stages()[1]
        terms = [term for term, factors in design.term_factors.items() if frozenset(factors) not in instruments]
        return design.with_terms(terms) if instruments else design

    @cached_property
    def variables(self) -> list[str]:
        """The columns that new rows need."""
        return self.regressors.variables

    def matrix(self, frame: pd.DataFrame) -> Array:
        """The design of new rows."""
        return new_matrix(self.regressors, self.codings, frame)

    @cached_property
    def effective_labels(self) -> Array:
        """For each parameter, the labels that an expert-only fit would need for the same standard error."""
        record, alone = self.record, self.expert_only
        variance = variance_alone(self.estimate) if isinstance(alone, str) else alone[1] ** 2
        return record.counts[1] * ratio(variance, record.se**2)

    @cached_property
    def agreement(self) -> list[dict[str, Any]]:
        sample = self.regression.sample
        return [row for each in sample.sources or (sample,) for row in agreement_rows(each)]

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

    def with_record(self, **changes: Any) -> Analysis:
        """The same analysis, reported differently."""
        other = copy.copy(self)
        other.record = replace(self.record, **changes)
        return other
