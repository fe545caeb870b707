"""What the predictions bought, and what limits it."""

from typing import Any, NamedTuple

import numpy as np

from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord

#: Two variances that rest on fewer labels than this are each uncertain by a third, and their ratio by more.
_FEW = 20
#: Predictions say little if they explain less than this share of the variance that more labels would remove.
_LITTLE = 1 / 6


class Gain(NamedTuple):
    sentence: str
    #: How many labels alone would be as precise, where a count is a fair way to say it.
    labels: float | None = None


def gain(analysis: Analysis) -> Gain:
    """The typical coefficient's standard error against that of the expert-only fit in `compare()`."""
    record, alone = analysis.record, analysis.expert_only
    total, labeled = record.counts
    if labeled == total:
        return Gain("Every row is labelled, so this is the ordinary fit and the predictions play no part.")
    if isinstance(alone, str):
        return Gain("The labels alone give no estimate to compare this one with; compare() says why.")
    width = float(np.median(record.se / alone[1]))
    change = (
        f"intervals are {abs(1 - width):.0%} {'narrower' if width < 1.005 else 'wider'} than from the labels alone."
    )
    typical = float(np.median(worth := analysis.effective_labels))
    unread = _unread(analysis.agreement) / total
    if limit := _other_limit(record, analysis.agreement, unread, typical):
        return Gain(f"With the predictions, {change} {limit}")
    if typical > record.nobs:  # under unequal pi, the labels alone can do far worse than a uniform sample
        return Gain(f"With the predictions, {change}")
    low, high = worth.min(), min(worth.max(), record.nobs)
    span = f" ({low:,.0f} to {high:,.0f} by term)" if high - low >= 1 else ""
    text = (
        f"With the predictions, {record.n_labeled:,} labels give the precision of about {typical:,.0f}{span}: {change}"
    )
    return Gain(text + _advice(record, unread, width), typical)


def _other_limit(record: FitRecord, agreement: list[dict[str, Any]], unread: float, worth: float) -> str | None:
    """What bounds the gain apart from the predictions' accuracy. Variance does not then fall as one over the labels."""
    if record.clusters:
        return (
            f"Their width also reflects how the {record.clusters[0]:,} clusters differ, which neither predictions nor "
            "labels can reduce; power() shows what more labels would do."
        )
    if record.documents:
        return f"Their width also reflects how the {record.nobs:,} units differ, which no label can reduce."
    if unread > 0.5:
        return f"{unread:.0%} of the answers could not be read, and those rows add little."
    if record.nobs < 2 * record.n_labeled:
        return "Most rows are labelled already, which leaves little to gain."
    if rare := [row for row in agreement if row.get("rarest_count", _FEW) < _FEW]:
        row = min(rare, key=lambda row: row["rarest_count"])
        return (
            f"That figure is rough, as {row['variable']} is {row['rarest']} on only {row['rarest_count']} of the "
            "labelled rows."
        )
    if record.warnings:
        return "With so few labels, that figure is rough."
    if record.equal_pi and record.nobs < 2 * worth:
        return f"Most of the remaining error would stay with all {record.nobs:,} rows labelled: the rows are the limit."
    return None


def _unread(agreement: list[dict[str, Any]]) -> int:
    """The number of rows without a usable answer, in the best-read prediction of the worst-read variable."""
    counts: dict[str, list[int]] = {}
    for row in agreement:
        counts.setdefault(row["variable"], []).append(row["unusable"])
    return max(map(min, counts.values()), default=0)


def _advice(record: FitRecord, unread: float, width: float) -> str:
    explained = (1 - width**2) / (1 - record.n_labeled / record.nobs)
    if explained >= _LITTLE:
        return ""
    if record.details.get("lam") == 0 and record.fixed_lam:
        return " With lam=0 the predictions are not used."
    if record.fixed_lam or record.details.get("learner", "") is None:
        return " The default, which learns how far to trust the predictions, may gain more."
    if explained >= _LITTLE * (1 - unread) and unread:
        return f" {unread:.0%} of the answers could not be read, and those rows add little."
    return (
        " The gain is small because the predictions say little about the labels beyond what the model's terms do. "
        "A more accurate prompt or model, or its probabilities, would narrow them further."
    )
