"""What the summary of a result says."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.summary import summary_top

from debiasglm.errors import OptionError, rows
from debiasglm.inference.text_tables import FrameSummary, Summary, escaping, estimates_table, inference_headers
from debiasglm.results.analysis import Analysis
from debiasglm.results.coefficients import Coefficients
from debiasglm.results.facts import Facts
from debiasglm.results.gain import gain

_TITLES = {"ols": "OLS", "mnlogit": "MNLogit"}
_MOST_PREDICTIONS = 3
_FEW_DF = 30
_SLIM = ("Dep. Variable:", "Modelled level:", "Base level:", "Model:", "Quantile:", "Covariance Type:", "No. ")

type Items = dict[str, str]


class Report:
    """The parts of a summary, and statsmodels' two layouts of them."""

    def __init__(self, analysis: Analysis, yname: Any, xname: Any, title: str | None, alpha: float) -> None:
        facts, fit = analysis.facts, Coefficients(analysis.facts)
        names = facts.names if xname is None else list(xname)
        if len(names) != len(facts.names):
            raise OptionError(f"xname has {len(names)} names, but the table has {len(facts.names)} rows.")
        self.facts, self.outcome = facts, yname or facts.outcome
        self.title = title or f"{facts.method} {_model_name(facts)} Regression Results"
        self.headings = [f"{self.outcome}={level}" for level in facts.levels[1:]] if facts.by_class else [""]
        self.tables = [equation.tidy(alpha).set_axis(names) for equation in fit.equations]
        self.headers = inference_headers(facts.use_t, alpha)
        self.sides = _model_items(facts, self.outcome) | {"Covariance Type:": fit.cov_type}, _sample_items(analysis)
        self.warnings, self.notes = list(_warnings(facts)), list(_notes(analysis))

    def summary(self, headings: list[str] | None, slim: bool) -> Summary:
        if headings is not None and len(headings) != len(self.tables):
            raise OptionError(f"yname_list has {len(headings)} names, but there are {len(self.tables)} tables.")
        left, right = ([(k, [v]) for k, v in side.items() if k.startswith(_SLIM) or not slim] for side in self.sides)
        top = summary_top(None, self.title, left, right, self.outcome, self.facts.names)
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


def _model_name(facts: Facts) -> str:
    return _TITLES.get(facts.family, facts.family[0].upper() + facts.family[1:])


def _model_items(facts: Facts, outcome: str) -> Items:
    items = {"Dep. Variable:": outcome}
    if facts.kind in ("binary", "share") and facts.levels:
        items["Modelled level:"] = facts.levels[-1]
    if facts.by_class:
        items["Base level:"] = facts.levels[0]
    items["Model:"] = _model_name(facts)
    if facts.q is not None:
        items["Quantile:"] = f"{facts.q:g}"
    items["Method:"] = facts.method
    if "lam" in facts.details:
        items["Lambda:"] = f"{facts.details['lam']:.3f}"
    if "learner" in facts.details:
        items["Learner:"] = facts.details["learner"] or "none"
    return items


def _sample_items(analysis: Analysis) -> Items:
    facts = analysis.facts
    items: dict[str, Any] = {"No. Observations:": facts.nobs, "No. Labelled:": facts.n_labeled}
    if worth := gain(analysis).labels:
        items["Effective Labels:"] = f"{worth:.0f}"
    items["Dropped Rows:"] = facts.dropped
    items["Sampling:"] = "equal pi" if facts.equal_pi else "unequal pi"
    items["Df Residuals:"] = facts.df_resid
    if facts.clusters:
        items["No. Clusters:"], items["Labelled Clusters:"] = facts.clusters
    return {key: str(value) for key, value in items.items()}


def _warnings(facts: Facts) -> Iterator[str]:
    yield from (f"Warning: {message}" for message in facts.warnings)
    for column in facts.pasted:
        yield (
            f"Warning: {column} equals the label on every labelled row. If the labels were pasted into it, "
            "nothing has been corrected and the intervals are too short."
        )


def _notes(analysis: Analysis) -> Iterator[str]:
    facts = analysis.facts
    yield gain(analysis).sentence
    if facts.n_labeled < facts.nobs:
        yield from _prediction_notes(analysis.agreement)
    if facts.use_t and (least := np.min(facts.df)) < min(_FEW_DF, facts.df_resid - 1):
        yield f"Some terms rest on few labels or clusters: their tests have down to {least:.1f} degrees of freedom."
    if facts.details.get("calibrated"):
        yield "The predictions were calibrated on the labelled rows."
    if facts.predicted_covariates:
        yield f"Predicted covariates: {', '.join(facts.predicted_covariates)}."
    if facts.dropped:
        yield f"Dropped for a missing value: {rows(facts.dropped)}."
    if facts.absorbed:
        factors = ", ".join(f"{name} ({count:,} levels)" for name, count in facts.absorbed.items())
        yield f"Absorbed fixed effects: {factors}."
        if facts.clusters and "cluster" not in facts.options:
            largest = max(facts.absorbed, key=facts.absorbed.__getitem__)
            yield f"Standard errors are clustered by {largest}, whose estimated effects tie its rows together."
    if facts.options:
        named = (f"{option}: {'an array' if name == f'{option}=' else name}" for option, name in facts.options.items())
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
