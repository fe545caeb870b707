"""The user's table as the coders' functions see it: the drawn rows, their ids and the labels so far."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals as nw

from debiasglm.arrays import Array
from debiasglm.coding.spellings import cells, loose
from debiasglm.data.columns import flags
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, listing, rows
from debiasglm.options import one_or_more

CODER = "coder"

#: The variables to code, each with its declared classes or None.
type Variables = dict[str, list[Any] | None]


def names_of(option: str, given: Any) -> list[str]:
    names = one_or_more(given)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise OptionError(f"{option}= must be a name or a list of names, not {listing(names)}.")
    return names


def read_variables(id: str, code: Any, show: Iterable[str] = ()) -> Variables:
    """The `code` argument, checked against the sheet's other columns."""
    variables: Variables = dict.fromkeys(names := names_of("code", code))
    if not names:
        raise OptionError("code= must name at least one variable.")
    header = pd.Index([*names_of("id", [id]), CODER, *show, *names])
    if (repeated := header.map(loose).duplicated()).any():
        raise OptionError(
            f"A sheet would have two columns {listing(header[repeated])}. id=, show= and code= must name different "
            f"columns, and none of them {CODER!r}."
        )
    for name, given in code.items() if isinstance(code, Mapping) else ():
        if given is not None:
            classes = cells(pd.Series(list(given), dtype=object)) if pd.api.types.is_list_like(given) else []
            if not classes or None in classes or len(set(classes)) < len(classes):
                raise OptionError(f"The classes of {name!r} must be a list without blanks or repeats, not {given!r}.")
            variables[name] = classes
    return variables


def in_memory(data: Any) -> Source:
    source = Source.of(data)
    if not isinstance(source.data, pd.DataFrame) and not isinstance(source.data, nw.DataFrame):
        raise OptionError(f"Sheets need a table in memory, not a lazy {type(data).__name__}. Collect it first.")
    return source


@dataclass(frozen=True)
class CodedCorpus:
    """The table, and a pandas frame of the columns in use. `drawn` is None if the table marks no rows."""

    source: Source
    frame: pd.DataFrame
    id: str
    variables: Variables
    drawn: Array | None

    @classmethod
    def read(cls, data: Any, id: str, variables: Variables, labeled: str | bool | None) -> CodedCorpus:
        source = in_memory(data)
        if not (labeled is None or labeled is True or isinstance(labeled, str)):
            raise OptionError("labeled= must be the name of the column that marks the drawn rows, or True for all.")
        marks = "R" if labeled is None and "R" in source.columns else labeled
        names = [source.require("id", id), *(name for name in variables if name in source.columns)]
        frame = source.frame(names + ([source.require("labeled", marks)] if isinstance(marks, str) else []))
        if frame.empty:
            raise DataError("The data has no rows.")
        drawn = flags(frame[marks]) if isinstance(marks, str) else np.ones(len(frame), bool) if marks else None
        variables = {name: classes or _declared(source, frame, name) for name, classes in variables.items()}
        return cls(source, frame, id, variables, drawn)

    def ids(self, positions: Array) -> list[Any]:
        """The ids of some rows, each of which must tell its row from every other."""
        column = self.frame[self.id]
        ids = cells(column.iloc[positions])
        if None in ids:
            raise DataError(f"Column {self.id!r} is blank on {rows(ids.count(None))} to be coded. Give each an id.")
        alike = column[column.isin(column.iloc[positions])]
        if len(repeated := alike[alike.duplicated()].unique()):
            raise DataError(
                f"Several rows of the table share the ids {listing(repeated, 10)}. id= must tell all rows apart: "
                "number them, or drop the repeated documents before the draw."
            )
        return ids

    def labels(self, name: str) -> tuple[Array, list[Any]]:
        """Each row's position among the labels that the table already has, or -1, and those labels."""
        if name not in self.frame:
            return np.full(len(self.frame), -1), []
        codes, distinct = pd.factorize(self.frame[name])
        recode, values = pd.factorize(pd.Series(cells(pd.Series(distinct)), dtype=object))
        return np.append(recode, -1)[codes], values.tolist()

    def with_labels(self, labels: dict[str, tuple[Array, list[Any]]]) -> Any:
        """A copy of the table, of the same kind, with some columns in the form that `labels` returns."""
        table = self.source.data
        if isinstance(table, pd.DataFrame):
            return table.assign(**{name: self._pandas_column(name, *coded) for name, coded in labels.items()})
        if table.implementation.is_polars():
            return table.with_columns(self._polars_column(name, *coded) for name, coded in labels.items()).to_native()
        frame = pd.DataFrame({name: self._pandas_column(name, *coded) for name, coded in labels.items()})
        return table.with_columns(nw.from_arrow(frame, backend=table.implementation).iter_columns()).to_native()

    def _pandas_column(self, name: str, codes: Array, values: list[Any]) -> Any:
        before = self.frame[name].dtype if name in self.frame else None
        if values == self.variables[name] and (isinstance(before, pd.CategoricalDtype) or isinstance(values[0], str)):
            return pd.Categorical.from_codes(codes, values, ordered=getattr(before, "ordered", False))
        known = pd.Series(values)
        return known.astype("boolean" if known.dtype == bool else known.dtype).reindex(codes).array

    def _polars_column(self, name: str, codes: Array, values: list[Any]) -> Any:
        is_enum = values == self.variables[name] and isinstance(values[0], str)
        known = [*pd.Series(values).tolist(), None]
        return nw.new_series(name, known, nw.Enum(values) if is_enum else None, backend="polars")[codes % len(known)]


def _declared(source: Source, frame: pd.DataFrame, name: str) -> list[Any] | None:
    """The classes of a Categorical or an Enum. A Polars Categorical only lists the values that it has met."""
    if name not in frame or not isinstance(dtype := frame[name].dtype, pd.CategoricalDtype):
        return None
    is_open = not isinstance(source.data, pd.DataFrame) and source.data.implementation.is_polars() and not dtype.ordered
    return None if is_open else dtype.categories.tolist() or None
