"""What the summary of a result says."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.summary import summary_top

from debiasglm.errors import OptionError, rows
from debiasglm.inference.text_tables import FrameSummary, Summary, escaping, estimates_table, inference_headers
from debiasglm.results.analysis import Analysis
from debiasglm.results.facts import Facts
from debiasglm.results.intervals import estimate_table

_TITLES = {"ols": "OLS", "mnlogit": "MNLogit"}
_LITTLE_GAIN = 1.2
_MOST_PREDICTIONS = 3

Items = dict[str, str]


def summary(analysis: Analysis, yname: str | None, xname: Any, title: str | None, alpha: float) -> Summary:
    facts = analysis.facts
    left, right = ([(key, [value]) for key, value in side.items()] for side in _header(analysis, yname))
    top = summary_top(None, title or _title(facts), left, right, yname or facts.outcome, facts.names)
    headers = ["coef", "std err", *inference_headers(facts.use_t, alpha)]
    tables = [estimates_table(table, headers, name) for name, table in _coefficients(facts, yname, xname, alpha)]
    return Summary([escaping(top), *tables], list(_notes(analysis)))


def frame_summary(
    analysis: Analysis, yname: str | None, xname: Any, title: str | None, alpha: float, float_format: str
) -> FrameSummary:
    facts, result = analysis.facts, FrameSummary()
    left, right = (pd.DataFrame(side.items()) for side in _header(analysis, yname))
    result.add_array(pd.concat([left, right], axis=1).fillna("").to_numpy(), align="l")
    for name, table in _coefficients(facts, yname, xname, alpha):
        table.columns = ["Coef.", "Std.Err.", *inference_headers(facts.use_t, alpha)]
        result.add_df(table.reset_index(names=name) if name else table, index=not name, float_format=float_format)
    result.add_title(title or _title(facts))
    result.extra_txt = list(_notes(analysis))
    return result


def covariance_name(facts: Facts) -> str:
    if facts.clusters:
        return "cluster" if facts.corrected else "cluster HC0"
    return "small-sample" if facts.corrected else "HC0"


def _model_name(facts: Facts) -> str:
    return _TITLES.get(facts.family, facts.family[0].upper() + facts.family[1:])


def _title(facts: Facts) -> str:
    return f"{facts.method} {_model_name(facts)} Regression Results"


def _coefficients(facts: Facts, yname: str | None, xname: Any, alpha: float) -> Iterator[tuple[str, pd.DataFrame]]:
    """The table of estimates, or one for each class with its heading."""
    names = facts.names if xname is None else list(xname)
    if len(names) != len(facts.names):
        raise OptionError(f"xname has {len(names)} names, but the table has {len(facts.names)} rows.")
    headings = [f"{yname or facts.outcome}={level}" for level in facts.levels[1:]] if facts.by_class else [""]
    pieces = (np.split(values, len(headings)) for values in (facts.params, facts.se))
    for heading, params, se in zip(headings, *pieces, strict=True):
        yield heading, estimate_table(params, se, facts.df, alpha, pd.Index(names))


def _header(analysis: Analysis, yname: str | None) -> tuple[Items, Items]:
    facts = analysis.facts
    left = {"Dep. Variable:": yname or facts.outcome}
    if facts.kind == "binary":
        left["Modelled level:"] = facts.levels[-1]
    if facts.by_class:
        left["Base level:"] = facts.levels[0]
    left["Model:"] = _model_name(facts)
    if facts.q is not None:
        left["Quantile:"] = f"{facts.q:g}"
    left["Method:"] = facts.method
    if "lam" in facts.details:
        left["Lambda:"] = f"{facts.details['lam']:.3f}"
    if "learner" in facts.details:
        left["Learner:"] = facts.details["learner"] or "none"
    left["Covariance Type:"] = covariance_name(facts)
    right = {
        "No. Observations:": facts.nobs,
        "No. Labelled:": facts.n_labeled,
        "Effective Labels:": f"{np.median(analysis.effective_labels):.0f}",
        "Dropped Rows:": facts.dropped,
        "Sampling:": "equal pi" if facts.equal_pi else "unequal pi",
        "Df Residuals:": facts.df_resid,
    }
    if facts.clusters:
        right["No. Clusters:"], right["Labelled Clusters:"] = facts.clusters
    return left, {key: str(value) for key, value in right.items()}


def _notes(analysis: Analysis) -> Iterator[str]:
    facts = analysis.facts
    yield from (f"Warning: {message}" for message in facts.warnings)
    for column in facts.pasted:
        yield (
            f"Warning: {column} equals the label on every labelled row. If the labels were pasted into it, "
            "nothing has been corrected and the intervals are too short."
        )
    if facts.n_labeled == facts.nobs:
        yield "Every row is labelled, so this is the ordinary fit and the predictions play no part."
    else:
        yield _gain(analysis)
        yield from _prediction_notes(analysis.agreement)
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


def _gain(analysis: Analysis) -> str:
    """What the predictions bought, and why if it is little."""
    facts, worth = analysis.facts, analysis.effective_labels
    typical = float(np.median(worth))
    narrower = 1 - np.sqrt(facts.n_labeled / typical)
    span = f" ({worth.min():,.0f} to {worth.max():,.0f} by term)" if np.ptp(worth) >= 1 else ""
    text = (
        f"With the predictions, {facts.n_labeled:,} labels give the precision of about {typical:,.0f}{span}: "
        f"intervals are {abs(narrower):.0%} {'narrower' if narrower > -0.005 else 'wider'} than from the labels alone."
    )
    if typical >= _LITTLE_GAIN * facts.n_labeled:
        return text
    if facts.details.get("lam") == 0 and facts.fixed_lam:
        return f"{text} With lam=0 the predictions are not used."
    if facts.nobs < 2 * facts.n_labeled:
        return f"{text} Most rows are labelled already, which leaves little to gain."
    if facts.fixed_lam or facts.details.get("learner", "") is None:
        return f"{text} The default, which learns how far to trust the predictions, may gain more."
    return (
        f"{text} The gain is small because the predictions say little about the labels beyond what the model's "
        "terms do. A more accurate prompt or model, or its probabilities, would narrow them further."
    )


def _prediction_notes(agreement: list[dict[str, Any]]) -> Iterator[str]:
    for position, row in enumerate(agreement):
        measures = [
            f"{name} {row[name]:.2f}" for name in ("accuracy", "kappa", "correlation") if np.isfinite(row[name])
        ]
        if measures and position < _MOST_PREDICTIONS:
            yield f"{row['prediction']} against {row['variable']}: {', '.join(measures)}."
        if row["unusable"]:
            yield f"{row['prediction']} has no usable answer on {rows(row['unusable'])}, kept in the analysis."
