"""What the summary of a result says."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.summary import summary_top

from debiasglm.errors import OptionError, rows
from debiasglm.estimates.text_tables import FrameSummary, Summary, escaping, estimates_table, inference_headers
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.results.coefficients import Coefficients
from debiasglm.results.gain import gain

_TITLES = {"ols": "OLS", "mnlogit": "MNLogit"}
_MOST_PREDICTIONS = 3
_FEW_DF = 30
_SLIM = ("Dep. Variable:", "Modelled level:", "Base level:", "Model:", "Quantile:", "Covariance Type:", "No. ")

type Items = dict[str, str]


class Report:
    """The parts of a summary, and statsmodels' two layouts of them."""

    def __init__(self, analysis: Analysis, yname: Any, xname: Any, title: str | None, alpha: float) -> None:
        record, fit = analysis.record, Coefficients(analysis.record)
        names = record.names if xname is None else list(xname)
        if len(names) != len(record.names):
            raise OptionError(f"xname has {len(names)} names, but the table has {len(record.names)} rows.")
        self.record, self.outcome = record, yname or record.outcome
        self.title = title or f"{record.method} {_model_name(record)} Regression Results"
        self.headings = [f"{self.outcome}={level}" for level in record.levels[1:]] if record.by_class else [""]
        self.tables = [equation.tidy(alpha).set_axis(names) for equation in fit.equations]
        self.headers = inference_headers(record.use_t, alpha)
        sentence, worth = gain(analysis)
        model_items = _model_items(record, self.outcome) | {"Covariance Type:": fit.cov_type}
        self.sides = model_items, _sample_items(record, worth)
        agreement = analysis.agreement if record.n_labeled < record.nobs or record.documents else []
        self.notes = [sentence, *_prediction_notes(agreement), *_notes(record)]
        self.warnings = list(_warnings(record))

    def summary(self, headings: list[str] | None, slim: bool) -> Summary:
        if headings is not None and len(headings) != len(self.tables):
            raise OptionError(f"yname_list has {len(headings)} names, but there are {len(self.tables)} tables.")
        left, right = ([(k, [v]) for k, v in side.items() if k.startswith(_SLIM) or not slim] for side in self.sides)
        top = summary_top(None, self.title, left, right, self.outcome, self.record.names)
        named = zip(self.tables, headings or self.headings, strict=True)
        tables = [estimates_table(table, ["coef", "std err", *self.headers], heading) for table, heading in named]
        return Summary([escaping(top), *tables], self.warnings if slim else self.warnings + self.notes)

    def frame_summary(self, float_format: str) -> FrameSummary:
        result = FrameSummary()
        top = pd.concat([pd.DataFrame(side.items()) for side in self.sides], axis=1)
        result.add_array(top.fillna("").to_numpy(), align="l")
        for table, heading in zip(self.tables, self.headings, strict=True):
            table.columns = ["Coef.", "Std.Err.", *self.headers]
            result.add_df(table.reset_index(names=heading) if heading else table, not heading, True, float_format)
        result.add_title(self.title)
        result.extra_txt = self.warnings + self.notes
        return result


def _model_name(record: FitRecord) -> str:
    return _TITLES.get(record.family, record.family[0].upper() + record.family[1:])


def _model_items(record: FitRecord, outcome: str) -> Items:
    items = {"Dep. Variable:": outcome}
    if record.kind in ("binary", "share") and record.levels:
        items["Modelled level:"] = record.levels[-1]
    if record.by_class:
        items["Base level:"] = record.levels[0]
    items["Model:"] = _model_name(record)
    if record.q is not None:
        items["Quantile:"] = f"{record.q:g}"
    items["Method:"] = record.method
    if "lam" in record.details:
        items["Lambda:"] = f"{record.details['lam']:.3f}"
    if "learner" in record.details:
        items["Learner:"] = record.details["learner"] or "none"
    return items


def _sample_items(record: FitRecord, worth: float | None) -> Items:
    items: dict[str, Any] = {"No. Observations:": record.nobs, "No. Labelled:": record.n_labeled}
    if worth:
        items["Effective Labels:"] = f"{worth:.0f}"
    if record.documents:
        del items["No. Labelled:"]
        items["No. Documents:"], items["No. Labelled Documents:"] = record.documents
    items["Dropped Rows:"] = record.dropped
    items["Sampling:"] = "equal pi" if record.equal_pi else "unequal pi"
    if record.strata:
        items["No. Strata:"] = record.strata
    items["Df Residuals:"] = record.df_resid
    if record.clusters:
        items["No. Clusters:"], items["Labelled Clusters:"] = record.clusters
    return {key: str(value) for key, value in items.items()}


def _warnings(record: FitRecord) -> Iterator[str]:
    yield from (f"Warning: {message}" for message in record.warnings)
    for column in record.pasted:
        yield (
            f"Warning: {column} equals the label on every labelled row. If the labels were pasted into it, "
            "nothing has been corrected and the intervals are too short."
        )


def _notes(record: FitRecord) -> Iterator[str]:
    if record.use_t and (least := np.min(record.df)) < min(_FEW_DF, record.df_resid - 1):
        yield f"Some terms rest on few labels or clusters: their tests have down to {least:.1f} degrees of freedom."
    if record.has_own_effects:
        yield "Each cluster has coefficients of its own. Their standard errors take its rows as independent."
    if record.details.get("calibrated"):
        yield "The predictions were calibrated on the labelled rows."
    if record.uses_text:
        yield "The documents' text was used as further evidence."
    if record.first_stage_f:
        strengths = ", ".join(f"{value:,.1f} for {name}" for name, value in record.first_stage_f.items())
        yield f"Two-stage least squares. The instruments' first-stage F is {strengths}."
    if record.cov_type == "HAC":
        yield f"Standard errors allow for correlation between rows up to {record.maxlags} apart."
    if record.predicted_covariates:
        yield f"Predicted covariates: {', '.join(record.predicted_covariates)}."
    if record.dropped:
        yield f"Dropped for a missing value: {rows(record.dropped)}."
    if record.absorbed:
        factors = ", ".join(f"{name} ({count:,} levels)" for name, count in record.absorbed.items())
        yield f"Absorbed fixed effects: {factors}."
        if record.clusters and "cluster" not in record.options:
            largest = max(record.absorbed, key=record.absorbed.__getitem__)
            yield f"Standard errors are clustered by {largest}, whose estimated effects tie its rows together."
    if record.options:
        named = (f"{option}: {'an array' if name == f'{option}=' else name}" for option, name in record.options.items())
        text = "; ".join(named)
        yield f"{text[0].upper()}{text[1:]}."


def _prediction_notes(agreement: list[dict[str, Any]]) -> Iterator[str]:
    for position, row in enumerate(agreement):
        measures = [
            f"{name} {row[name]:.2f}" for name in ("accuracy", "kappa", "correlation") if np.isfinite(row[name])
        ]
        if measures and position < _MOST_PREDICTIONS:
            yield f"{row['prediction']} against {row['variable']}: {', '.join(measures)}."
        if row["unusable"]:
            answers = ", ".join(f"{text!r:.40} ({count:,})" for text, count in row.get("commonest", ()))
            commonest = f" The commonest: {answers}." if answers else ""
            count = rows(row["unusable"])
            yield f"{row['prediction']} has no usable answer on {count}, kept in the analysis.{commonest}"
