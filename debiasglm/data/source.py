"""The user's table, of whichever library, as pandas frames that hold just the columns in use."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals

from debiasglm.data.columns import other_columns
from debiasglm.data.partitions import LazyPartitions, Partitions
from debiasglm.errors import DataError, OptionError, listing

#: The parts of a table, and the dtype of each column.
Selection = tuple[Partitions[pd.DataFrame], dict[str, Any]]


@dataclass(frozen=True)
class Source:
    """A pandas frame, before any column is read."""

    data: Any

    @staticmethod
    def of(data: Any) -> Source:
        if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):  # or a record array
            data = pd.DataFrame(data)
        if isinstance(data, pd.DataFrame):
            return Source(data)
        # Nobody can hold a Dask frame without having imported Dask.
        if isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())):
            return DaskSource(data)
        frame = narwhals.from_native(data, pass_through=True)
        if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
            raise OptionError(f"data must be a pandas, Polars, Arrow or Dask frame, not {type(data).__name__}.")
        return NarwhalsSource(frame)

    @cached_property
    def columns(self) -> list[Any]:
        return self.data.columns.tolist()

    @property
    def size(self) -> int | None:
        """The number of rows, or None for a Dask frame."""
        return len(self.data)

    @property
    def free_columns(self) -> list[str]:
        """The columns that cost nothing to select, whether or not the model uses them."""
        return self.data.columns.drop_duplicates(keep=False).tolist() if isinstance(self.data, pd.DataFrame) else []

    def require(self, option: str, name: str) -> str:
        if name not in self.columns:
            raise DataError(f"{option}= names {name!r}, which is not a column.{other_columns(name, self.columns)}")
        return name

    def select(self, names: list[str], arrays: dict[str, Any], subset: Any) -> Selection:
        """The named columns and the given arrays, on the rows of `subset`."""
        self._refuse_repeated(names)
        chosen = {name: self.data[name] for name in names}
        chosen |= {name: self._aligned(name, values) for name, values in arrays.items()}
        frame = pd.DataFrame(chosen, self.data.index, copy=False)
        if subset is not None:
            frame = self._subset(frame, subset(self.data) if callable(subset) else subset)
        return Partitions([frame]), {name: column.dtype for name, column in chosen.items()}

    def frame(self, names: list[str]) -> pd.DataFrame:
        """The named columns of a table in memory."""
        (frame,), _ = self.select(names, {}, None)
        return frame

    def _refuse_repeated(self, names: list[str]) -> None:
        for name in names:
            if (count := self.columns.count(name)) > 1:
                raise DataError(f"The data has {count} columns named {name!r}. Rename or drop the others.")

    def _aligned(self, name: str, values: Any) -> pd.Series:
        index = self.data.index
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not values.index.is_unique or not index.isin(values.index).all():
                raise OptionError(f"The index of {name} does not match the data's. Pass a column name instead.")
            return values.reindex(index)
        if np.shape(values) != (len(index),):
            raise OptionError(f"{name} must be a column name or have one value for each of the {len(index):,} rows.")
        if isinstance(values, pd.Series):
            return values
        return pd.Series(values if isinstance(values, list | pd.Categorical) else np.asarray(values), index)

    def _subset(self, frame: pd.DataFrame, subset: Any) -> pd.DataFrame:
        if np.shape(subset) == (len(frame),) and len(frame) > 2 and _is_mask(subset):
            return frame[self._aligned("subset=", subset).to_numpy(float, na_value=0) == 1]
        try:
            return frame.loc[subset if np.ndim(subset) or isinstance(subset, slice) else [subset], :]
        except (KeyError, IndexError, TypeError, ValueError, pd.errors.IndexingError) as error:
            raise OptionError(f"subset= must be a boolean mask or labels of the data's index: {error}") from error


def _is_mask(values: Any) -> bool:
    """Whether values are all true or false. As labels of the index, 0 and 1 would silently repeat two rows."""
    flags = pd.Series(np.asarray(values))
    return flags.dtype == bool or bool(flags.dropna().isin([0, 1, False, True]).all())


class NarwhalsSource(Source):
    """A Polars frame, lazy or not, or an Arrow table."""

    @cached_property
    def columns(self) -> list[Any]:
        return self.data.collect_schema().names()

    @cached_property
    def size(self) -> int | None:
        return self.data.lazy().select(narwhals.len()).collect().item()

    def select(self, names: list[str], arrays: dict[str, Any], subset: Any) -> Selection:
        native = self.data.to_native()
        subset = subset(native) if callable(subset) else subset
        if isinstance(subset, getattr(sys.modules.get("polars"), "Expr", ())):
            subset = native.lazy().select(subset).collect().to_series()
        frame = self.data.lazy().select(names).collect()
        converted = pd.DataFrame({name: _to_pandas(frame[name]) for name in names}, copy=False)
        return Source(converted).select(names, arrays, subset)


def _to_pandas(series: Any) -> pd.Series:
    """One column. Those of Polars go by way of NumPy where they can, which needs no pyarrow."""
    dtype = series.dtype
    if dtype in (narwhals.Int128, narwhals.UInt128):  # NumPy has no such integers
        return pd.Series(series.to_list(), dtype=object)
    if dtype.is_integer() and series.null_count():  # as floats, long ids would run together
        return pd.Series(pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy()))
    if not series.implementation.is_polars() or dtype.is_temporal():
        return series.to_frame().to_pandas().iloc[:, 0]  # unlike a bare Arrow column, this keeps the time zone
    values = series.to_numpy()
    if dtype == narwhals.Enum:
        return pd.Series(pd.Categorical(values, dtype.categories, ordered=True))
    return pd.Series(values, dtype="category" if dtype == narwhals.Categorical else values.dtype, copy=False)


class DaskSource(Source):
    """A Dask frame, which is never collected."""

    size = None

    def select(self, names: list[str], arrays: dict[str, Any], subset: Any) -> Selection:
        self._refuse_repeated(names)
        if arrays:
            raise OptionError(f"On a Dask frame, {listing(arrays)} must be a column's name, not an array or series.")
        data = self.data
        if subset is not None:
            mask = subset(data) if callable(subset) else subset
            if not isinstance(mask, sys.modules["dask.dataframe"].Series) or mask.dtype.kind != "b":
                raise OptionError("On a Dask frame, subset= must be a condition on its columns, such as data.x > 0.")
            data = data[mask]
        # Dask's tuning would join several partitions once it sees how few of their columns are read.
        return LazyPartitions(data[names].simplify().to_delayed(optimize_graph=False)), data[names].dtypes.to_dict()
