"""Columns of ids, such as clusters and fixed effects, which may have millions of distinct values."""

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.columns import Values, are_positions, as_text, clean
from debiasglm.errors import DataError, listing


def crossed(parts: list[pd.Series]) -> pd.Categorical:
    """The combinations of some columns, named alike in every part of a table. A gap is a value too."""
    combined, names = np.zeros(len(parts[0]), np.intp), np.array([""], object)
    for place, (values, gaps) in enumerate(map(clean, parts)):
        codes, distinct = pd.factorize(values)
        own = np.array([*(str(as_text(value)) for value in distinct.tolist()), "(missing)"], object)
        combined, pairs = pd.factorize(combined * len(own) + np.where(gaps, len(distinct), codes))
        names = names[pairs // len(own)] + (" ^ " if place else "") + own[pairs % len(own)]
    return pd.Categorical(names)[combined]


def distinct_ids(values: Values) -> pd.Index:
    """The ids in one part of a table."""
    if isinstance(values, pd.Categorical):
        return values.categories[np.flatnonzero(np.bincount(values.codes))].infer_objects()
    is_small = are_positions(values, len(values))
    return pd.Index(np.flatnonzero(np.bincount(values)) if is_small else pd.unique(values))


class Identifiers:
    """The sorted ids of a whole column."""

    def __init__(self, name: str, ids: pd.Index) -> None:
        if ids.dtype.kind == "O":
            ids = ids.astype(str).unique()
            if len((lower := ids.str.lower()).unique()) < len(ids):
                clash = sorted(ids[lower.duplicated(keep=False)], key=str.lower)
                raise DataError(
                    f"Column {name!r} has ids that differ only in letter case: {listing(clash)}. "
                    "Give them one spelling if they are the same, or pass integer codes (pandas.factorize) if not."
                )
        self.name, self.index = name, ids.sort_values()

    def codes(self, values: Values) -> Array:
        """The position of each row's id."""
        if are_positions(values, len(values)):
            return self._positions(pd.RangeIndex(values.max() + 1))[values]
        if not isinstance(values, pd.Categorical):
            return self._positions(pd.Index(values, copy=False))
        return self._positions(values.categories)[values.codes]

    def _positions(self, ids: pd.Index) -> Array:
        if self.index.dtype.kind != "O":
            return np.asarray(self.index.get_indexer(ids))
        # Unlike get_indexer, this keeps Arrow's strings out of Python.
        codes = pd.factorize(self.index.append(ids.astype(str)))[0][len(self.index) :]
        return np.where(codes < len(self.index), codes, -1)
