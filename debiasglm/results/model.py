"""`res.model`: the names, rows and design that other packages look for on a statsmodels result."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families

from debiasglm.arrays import Array
from debiasglm.data.codebook import to_plain
from debiasglm.errors import DataError, DebiasError, OptionError, listing
from debiasglm.fitting.analysis import Analysis
from debiasglm.moments.glm import CLOSED_FORMS
from debiasglm.postestimation import predictions
from debiasglm.postestimation.averages import Population
from debiasglm.results.refusals import MODEL_MEMBERS, refuse_member

#: A call whose variables marginaleffects cannot find in a formula, such as center(x).
_OPAQUE_CALL = re.compile(r"(?<![\w.])(?!C\(|I\(|np\.)[\w.]+\(")
_FAMILIES = {known.name: family(link()) for (family, link), known in CLOSED_FORMS.items()}


class NoPlainRowsError(OptionError, AttributeError):
    """As an AttributeError too, it lets packages that merely look for the rows go on without them."""


@contextmanager
def _as_attribute() -> Iterator[None]:
    try:
        yield
    except DebiasError as error:
        raise NoPlainRowsError(str(error)) from error


class _CallableFormula(str):
    """A formula's text that builds the design when called. marginaleffects does not parse such a formula."""

    data: ModelData

    def __call__(self, frame: Any) -> tuple[None, Array]:
        return self.data.design_info(frame)


class Model:
    """The model behind a result."""

    def __init__(self, analysis: Analysis, result: Any) -> None:
        record = analysis.record
        self._analysis, self.fit = analysis, result.fit
        self.nobs, self.k_constant = result.nobs, result.k_constant
        self.df_model, self.df_resid = result.df_model, result.df_resid
        if record.by_class:
            self.J, self.K = len(record.levels), len(record.names)
        self.formula, self.endog_names, self.exog_names = record.formula, record.outcome, record.names
        self.data = ModelData(analysis, is_opaque=bool(_OPAQUE_CALL.search(record.formula)))
        if self.data.is_opaque:
            self.formula = formula = _CallableFormula(record.formula)
            formula.data = self.data

    def __getattr__(self, name: str) -> Any:
        return refuse_member(self, name, MODEL_MEMBERS)

    @property
    def exog(self) -> Array:
        """The design of the rows used."""
        return self.data.exog

    @property
    def endog(self) -> Array:
        """Their true outcome, if it is known on all of them; classes are numbered from 0."""
        return self.data.endog

    @property
    def family(self) -> families.Family:
        """The family and link, as statsmodels' GLM takes them."""
        name = self._analysis.record.family
        if name in ("mnlogit", "ordinal", "quantile"):
            raise AttributeError(f"A {name} regression is no generalised linear model, so it has no family.")
        with _as_attribute():
            given = _FAMILIES.get(name) or self._analysis.call.family
        return given() if isinstance(given, type) else copy.copy(given)

    def predict(self, params: Any, exog: Any) -> Array:
        """The mean at any parameters, for rows of the design with their offset, if any, as a last column."""
        record, exog = self._analysis.record, np.asarray(exog, float)
        free = replace(record, params=np.ravel(params, order="F")).free
        width, family = len(record.columns), self._analysis.family
        mean = family.mean(family.index(exog[:, :width], free, exog[:, width:] if exog.shape[1] > width else None))
        return mean[:, 0] if mean.shape[1] == 1 else mean


class ModelData:
    """The rows of a model, for packages that average predictions over them."""

    def __init__(self, analysis: Analysis, is_opaque: bool) -> None:
        self._analysis, self.is_opaque = analysis, is_opaque
        self.param_names = self.xnames = analysis.record.names
        self.ynames = analysis.record.outcome

    @property
    def row_labels(self) -> pd.Index:
        """The index of the rows used."""
        with _as_attribute():
            self._analysis.require_memory("The index of every row", "Read it from the frame.")
            return self._analysis.call.used_rows().frame.index

    @cached_property
    def exog(self) -> Array:
        with _as_attribute():
            x = predictions.sample_rows(self._analysis, "exog").x[:, self._analysis.record.hidden_columns :]
        whole = np.round(x) + 0.0  # dummies come back from the fit's basis with rounding errors
        return np.where(np.abs(x - whole) < 1e-11 * np.abs(x).max(axis=0), whole, x)

    @property
    def orig_exog(self) -> pd.DataFrame:
        return pd.DataFrame(self.exog, self.row_labels, self.xnames[: self.exog.shape[1]])

    @cached_property
    def endog(self) -> Array:
        with _as_attribute():
            self._analysis.require_memory("endog", "Read its column from the frame.")
            sample = self._analysis.regression.sample
        if sample.layout.outcome_is_predicted and (sample.noise or not sample.is_complete):
            raise NoPlainRowsError(f"endog needs the true values of {self.ynames}, which unlabelled rows lack.")
        parts: Any = [sample.labeled] if sample.is_complete else sample.blocks
        return to_plain(np.concatenate([part.y for part in parts]))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows used, with clean covariates, where a plain average over them is right."""
        with _as_attribute():
            frame = self._rows.drop(columns=self._gaps)
        for name, levels in self._levels.items():
            frame[name] = pd.Categorical(frame[name], list(levels.values())).rename_categories(list(levels))
        frame.attrs = getattr(self._analysis.call.data, "attrs", {})  # maketables reads variable labels there
        mixed = [name for name, column in frame.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
        return frame.drop(columns=mixed)  # Polars cannot hold them

    def design_info(self, frame: Any) -> tuple[None, Array]:
        """For new rows: no outcome, and the design that `Model.predict` takes."""
        analysis = self._analysis
        if gaps := [name for name in self._gaps if name in frame.columns]:
            raise DataError(
                f"marginaleffects drops the rows on which {listing(gaps)} is missing, which may leave just the "
                "labelled ones. Take such columns out of newdata=."
            )
        frame = predictions.new_frame(frame, analysis.variables, analysis.record.offset_columns)
        for name, levels in self._levels.items():
            frame[name] = pd.Categorical(frame[name]).rename_categories(levels)
        rows = predictions.requested_rows(analysis, frame)[0]
        return None, rows.x if rows.offset is None else np.hstack([rows.x, rows.offset])

    @cached_property
    def _levels(self) -> dict[str, dict[str, Any]]:
        """Each factor's levels by their text, which is the only kind of level that marginaleffects takes."""
        codings = self._analysis.regression.sample.layout.codings
        factors = [codings[name] for name in self._analysis.variables if name in codings]
        return {coding.name: {str(level): level for level in coding.levels} for coding in factors if coding.levels}

    @cached_property
    def _gaps(self) -> list[str]:
        """The columns for whose gaps marginaleffects would drop rows: the formula's, or any if it is not parsed."""
        rows = self._rows
        names = rows.columns if self.is_opaque else self._analysis.regression.sample.layout.design.formula.variables
        return [name for name in names if rows[name].hasnans]

    @cached_property
    def _rows(self) -> pd.DataFrame:
        analysis, record = self._analysis, self._analysis.record
        instead = "Use avg_slopes() or avg_predictions()"
        predictions.refuse_absorbed(record)
        analysis.require_memory("Handing the rows to another package", f"{instead}.")
        if Population(analysis.regression).is_estimated:
            raise OptionError(
                f"The true {listing(record.predicted_covariates)} is known on labelled rows only, so another package's "
                f"averages over the rows would be biased. {instead}, which are corrected."
            )
        if "weights" in record.options:
            raise OptionError(f"Another package's averages would ignore the survey weights. {instead}, which use them.")
        names = [*analysis.variables, *record.offset_columns]
        return analysis.call.used_rows(with_others=True).cleaned(names, analysis.regression.sample.layout)
