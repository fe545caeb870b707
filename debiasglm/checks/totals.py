"""A spreadsheet's row of totals, which would pass for data."""

import numpy as np

from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing

_FEW_ROWS = 20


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
