"""What spreadsheets and coding sheets leave in a table that would pass for data."""

from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing, rows
from debiasglm.reading.roles import Roles

_FEW_ROWS = 20
_PLACEHOLDERS = {"na", "n/a", "#n/a", "none", "null", "missing", "unlabeled", "unlabelled", "uncoded", "-", "?", "."}
_MISSING_CODES = {-9.0, -99.0, -999.0, -9999.0, 99.0, 999.0, 9999.0}


def empty_rows(frame: pd.DataFrame, roles: Roles) -> Array:
    """The rows with nothing in any column, if some other column is filled on all the rest.

    Without such a column, an empty row cannot be told from an unlabelled one that the model refused.
    """
    empty = np.ones(len(frame), bool)
    unknown = [*roles.evidence, *roles.predicted]
    for name in unknown:
        empty &= columns.clean(frame[name])[1]
        if not empty.any():
            return empty
    others = frame.drop(columns=unknown)
    for _, column in others.items():
        cells = column[empty]
        empty[np.flatnonzero(empty)] = (cells.isna() | cells.astype(str).str.strip().eq("")).to_numpy(bool)
    return empty & any(column[~empty].notna().all() for _, column in others.items())


def refuse_total_row(values: dict[str, Values]) -> None:
    """Raise if the last row is the sum of the others."""
    totalled = [name for name, column in values.items() if _ends_in_total(column)]
    if len(totalled) > 1:
        raise DataError(
            f"The last row is the sum of the others in {listing(totalled)}, so it is a "
            "row of totals. Drop it, for instance with read_csv's skipfooter=1."
        )


def _ends_in_total(column: Values) -> bool:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf" or len(column) <= _FEW_ROWS:
        return False
    last, others = float(column[-1]), column[:-1]
    if (np.abs(others[:_FEW_ROWS]) >= abs(last)).any():  # the usual case, which spares a pass over the column
        return False
    is_sum = abs(np.nansum(others, dtype=float) - last) < 1e-3 * abs(last)  # totals are often rounded
    return bool(is_sum and abs(last) > np.nanmax(np.abs(others)))


def missing_codes(numbers: Array) -> tuple[float, ...]:
    """The usual codes for no answer, such as -999, that lie further from the other numbers than those span."""
    others = numbers[~np.isnan(numbers) & ~np.isin(numbers, list(_MISSING_CODES))]
    if not len(others):
        return ()
    low, high = others.min(), others.max()
    return tuple(code for code in sorted(_MISSING_CODES) if not 2 * low - high <= code <= 2 * high - low)


def refuse_placeholder(name: str, labels: Values, predictions: list[Values]) -> None:
    """Raise if a column seems fully labelled only because most rows say "N/A" or -99, unlike its predictions."""
    for value, count in _placeholders(labels).items():
        if 2 * count > len(labels) and all(4 * sum(_placeholders(each).values()) < count for each in predictions):
            raise DataError(
                f"Column {name!r} is {value!r} on {rows(count)}, which would count as a label. If those rows have "
                "none, set them to missing. Or say which rows are labelled, with labeled=."
            )


def _placeholders(values: Values) -> dict[Any, int]:
    if not isinstance(values, pd.Categorical):
        values = values[np.isin(values, list(_MISSING_CODES))] if values.dtype.kind in "iuf" else values[:0]
    return {v: count for v, count in columns.counts(values).items() if columns.key(v) in _PLACEHOLDERS | _MISSING_CODES}
