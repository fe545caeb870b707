"""The numbers of labels and rows at which the methods are compared."""

from typing import Any

import numpy as np

from debiasglm.errors import DataError, OptionError
from debiasglm.options import one_or_more, whole_number

_FEWEST_LABELS, _STEPS = 200, 10
_FIXED_LABELS = (200, 1_000, 5_000)


def grid(n_labeled: Any, n_total: Any, available: int) -> dict[int, list[int]]:
    """For each total, the label counts that fit into it."""
    totals = [available] if n_total is None else _counts("n_total", n_total)
    most = totals[-1]
    if most > available:
        raise DataError(f"n_total={most:,} is more than the {available:,} usable rows of the table.")
    labels = _usual_labels(totals) if n_labeled is None else _counts("n_labeled", n_labeled)
    if labels[-1] > most:
        raise DataError(f"n_labeled={labels[-1]:,} is more than the {most:,} rows in all.")
    if totals[0] < labels[0]:
        raise OptionError(f"n_total={totals[0]:,} is less than every label count, the least being {labels[0]:,}.")
    return {total: [n for n in labels if n <= total] for total in totals}


def _counts(option: str, value: Any) -> list[int]:
    if not (values := one_or_more(value)):
        raise OptionError(f"{option}= is empty. Give a count or a list of counts, or leave it out.")
    return sorted({whole_number(option, each, 1) for each in values})


def _usual_labels(totals: list[int]) -> list[int]:
    """Log-spaced counts up to a single total, or a few fixed ones if the total varies."""
    fewest = min(_FEWEST_LABELS, -(-totals[-1] // 2))
    if len(totals) > 1:
        return [n for n in _FIXED_LABELS if n <= totals[-1]] or [fewest]
    return np.unique(np.geomspace(fewest, totals[0], _STEPS).round().astype(int)).tolist()
