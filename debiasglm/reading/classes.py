"""An answer outside the labels' classes is a refusal, or a class that no labelled row happens to have."""

import re
from dataclasses import dataclass
from typing import Any

from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing, rows
from debiasglm.reading.codebook import Codebook
from debiasglm.reading.predictions import Prediction

_NO_ANSWER = re.compile(
    r"sorry|can.?n?.t\b|unable|refus|declin|un(known|clear|sure|certain)|not sure|maybe|error|invalid|fail"
    r"|nonsense|garbage|^(n/?a|none|null|missing)$|^\W*$|^(\S+ ){3}"
)
_RAREST_NUMBER = 0.002  # as a share of all rows; a rarer one is a slip
_COMMON_CLASS = 0.15  # no slip is repeated this often


@dataclass(frozen=True)
class Standard:
    """The least share of all rows that makes a word a class, and how many labels against it make it none."""

    rarest_word: float
    fewest_checked: int


#: A regression refuses a class without labels, so it asks for more evidence than a table of shares, which lists it.
FOR_REGRESSION, FOR_SHARES = Standard(0.01, 3), Standard(0.005, 10)


def unlabeled_classes(
    target: Codebook, said: dict[Any, int], size: int, labeled: Values, dtype: Any, standard: Standard
) -> dict[Any, int]:
    """The classes among the unusable answers `said` on `size` rows, given the answers on the labelled rows."""
    declared = {columns.key(columns.tidy(value)) for value in getattr(dtype, "categories", [])}
    known = [key for key in map(columns.key, target.levels) if isinstance(key, float)]
    overall, checked = columns.by_key(said), columns.by_key(columns.counts(labeled))

    def is_class(key: Any) -> bool:
        share, is_number = overall[key] / size, isinstance(key, float)
        if key in declared:
            return True
        if is_number != bool(known) or (not is_number and _NO_ANSWER.search(str(key))):
            return False
        if is_number and not (key.is_integer() and max(min(known) - 1, min(0, *known)) <= key <= max(known) + 1):
            return False
        if share >= _COMMON_CLASS or (is_number and min(known) < key < max(known)):
            return True
        # Experts who saw their due share of these rows, and never gave this answer, have no such class.
        is_rejected = len(target.levels) > 1 and checked[key] >= max(standard.fewest_checked, share * len(labeled) / 2)
        return share >= (_RAREST_NUMBER if is_number else standard.rarest_word) and not is_rejected

    return {value: count for value, count in said.items() if is_class(columns.key(value))}


def refuse_unlabeled_classes(prediction: Prediction, classes: dict[Any, int]) -> None:
    if classes and prediction.target:
        raise DataError(
            f"Column {prediction.column!r} predicts {listing(classes)} on {rows(sum(classes.values()))}, but no "
            f"labelled row has that class of {prediction.target.name!r}. Label more rows or merge the class with "
            "another; if it is no class but a refusal, set it to missing."
        )
