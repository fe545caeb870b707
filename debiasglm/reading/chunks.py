"""The first pass over a table: clean its columns, choose its rows and find the labelled ones."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks.totals import refuse_total_row
from debiasglm.data import columns
from debiasglm.data.blocks import join, take
from debiasglm.data.columns import Values
from debiasglm.data.identifiers import crossed
from debiasglm.errors import DataError, listing, rows
from debiasglm.formula.expressions import INDEX
from debiasglm.formula.formula import Formula
from debiasglm.reading.roles import Roles

STRATA, UNUSED_PI = "strata=", "unused pi="
BLANKS_FOR_NO = "If coders left a blank for no, fill it with fillna(0), and mark the rows that they read with labeled=."


@dataclass(frozen=True)
class Chunk:
    """The usable rows of one part of a table."""

    #: The columns that have no gaps, and the predictions, features and `pi`, which may.
    complete: dict[str, Values]
    partial: dict[str, Values]
    labeled: Array
    #: The positions of the labelled rows or, before any label exists, of a spread of rows; and their true values.
    chosen: Array
    truths: dict[str, Values]
    #: Which of the part's rows are here.
    kept: Array
    #: Their labels in the user's index, if an expression might align something with them.
    index: pd.Index
    #: The dtypes of the part's categorical columns.
    declared: dict[str, pd.CategoricalDtype] = field(default_factory=dict)
    #: For each column, how many unlabelled rows with a prediction were dropped for its gaps.
    lost: dict[str, int] = field(default_factory=dict)
    #: The codes of ids, and the weights and offsets, by option; filled once the table is coded.
    options: dict[str, Any] = field(default_factory=dict)
    #: What each prediction says, and what that means; filled once the labelled rows have told how to read it.
    answers: tuple[Values, ...] = ()
    decoded: tuple[Array, ...] = ()

    def __len__(self) -> int:
        return len(self.labeled)

    @property
    def variables(self) -> dict[str, Values]:
        """The complete columns, as the formula's expressions take them."""
        return self.complete | {INDEX: self.index}

    def chosen_rows(self) -> Chunk:
        complete, partial, marks, index = take((self.complete, self.partial, self.labeled, self.index), self.chosen)
        return Chunk(complete, partial, marks, self.chosen, self.truths, marks, index)

    @staticmethod
    def join(chunks: list[Chunk]) -> Chunk:
        """Join the labelled rows of several parts."""
        complete, partial, truths = join([(chunk.complete, chunk.partial, chunk.truths) for chunk in chunks])
        marks = np.ones(sum(map(len, chunks)), bool)
        index = chunks[0].index if len(chunks) == 1 else pd.RangeIndex(len(marks))
        return Chunk(complete, partial, marks, np.arange(len(marks)), truths, marks, index)


def read_chunk(frame: pd.DataFrame, roles: Roles, missing: str, spread: int = 0) -> Chunk:
    """Clean the columns and drop the rows that lack a required value, by one mask for all."""
    series = dict(frame.items())
    complete, gaps = _required(series, roles, missing)
    kept = np.ones(len(frame), bool) if roles.required else ~_empty_rows(frame, roles)
    for mask in gaps.values():
        kept &= ~mask
    partial = {name: _with_gaps(series[name]) for name in (*roles.evidence, roles.options.get("pi")) if name}
    for name, parts in roles.absorb.items():
        if len(parts) > 1:
            complete[name] = crossed([series[part] for part in parts])
    if roles.unused_pi and "pi" in series and series["pi"].dtype.kind == "f":
        partial[UNUSED_PI] = _with_gaps(series["pi"])
    if roles.strata:
        complete[STRATA] = crossed([series[name] for name in roles.strata])
    if roles.all_labeled is not None:
        labeled = np.full(len(frame), roles.all_labeled)
    elif "labeled" in roles.options:
        labeled = columns.flags(series[roles.options["labeled"]])
    else:
        labeled = columns.are_filled(series[name] for name in roles.predicted)
    chosen, index = np.flatnonzero(labeled & kept), frame.index
    truths = {
        name: _labels(name, series[name].take(chosen)) for name in roles.predicted if roles.all_labeled is not False
    }
    unlabeled = ~labeled & pd.notna(partial[roles.evidence[0]]) if gaps and roles.evidence else ~labeled
    lost = {name: int((mask & unlabeled).sum()) for name, mask in gaps.items()}
    if not kept.all():
        complete, partial, labeled = take((complete, partial, labeled), kept)
        index = index[kept] if roles.formula.computed else pd.RangeIndex(len(labeled))
    for name, values in (complete | partial | truths).items():
        columns.refuse_infinite(name, values)
    refuse_total_row(complete | partial | (truths if labeled[-1:].all() else {}))
    declared = {name: s.dtype for name, s in series.items() if isinstance(s.dtype, pd.CategoricalDtype)}
    chosen = np.flatnonzero(labeled)
    if roles.all_labeled is False:
        chosen = np.sort(np.random.default_rng(0).choice(len(labeled), min(spread, len(labeled)), replace=False))
    return Chunk(complete, partial, labeled, chosen, truths, kept, index, declared, lost)


def _empty_rows(frame: pd.DataFrame, roles: Roles) -> Array:
    """The rows with nothing in any column, if some other column is filled on all the rest.

    Without such a column, an empty row cannot be told from an unlabelled one that the model refused.
    """
    empty = np.ones(len(frame), bool)
    unknown = [name for name in (*roles.evidence, *roles.predicted) if name in frame]
    for name in unknown:
        empty &= columns.clean(frame[name])[1]
        if not empty.any():
            return empty
    others = frame.drop(columns=unknown)
    for _, column in others.items():
        cells = column[empty]
        empty[np.flatnonzero(empty)] = (cells.isna() | cells.astype(str).str.strip().eq("")).to_numpy(bool)
    return empty & any(column[~empty].notna().all() for _, column in others.items())


def _required(series: dict[str, pd.Series], roles: Roles, missing: str) -> tuple[dict[str, Values], dict[str, Array]]:
    """The values of the columns in which a gap drops the row, and the gaps of those that have any."""
    values, gaps = {}, {}
    for name in roles.required:
        is_option = name in roles.identifiers or name in roles.options.values()
        values[name], mask = columns.clean(series[name]) if is_option else read_variable(series[name], roles.formula)
        if mask.any():
            if missing != "drop":
                raise DataError(f"Column {name!r} is missing on {rows(mask.sum())}. Fill it or pass missing='drop'.")
            gaps[name] = mask
    return values, gaps


def read_variable(column: pd.Series, formula: Formula) -> tuple[Values, Array]:
    """As `columns.clean`, but text that only expressions read stays as typed: they may count its spaces."""
    values, gaps = columns.clean(column)
    is_text = isinstance(values, pd.Categorical) and not isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and formula.is_computed_on(column.name) and not formula.stands_alone(column.name):
        return column.to_numpy(object), gaps
    return values, gaps


def read_variables(frame: pd.DataFrame, names: list[str], formula: Formula) -> tuple[dict[str, Values], Array]:
    """Some variables and the index, on the rows that have them all, and the mask of those."""
    variables, kept = {INDEX: frame.index}, np.ones(len(frame), bool)
    for name in names:
        variables[name], gaps = read_variable(frame[name], formula)
        kept &= ~gaps
    return variables if kept.all() else take(variables, kept), kept


def _with_gaps(column: pd.Series) -> Values:
    values, gaps = columns.clean(column)
    columns.refuse_dates(column.name, values)
    if isinstance(values, pd.Categorical):
        return values
    return np.where(gaps, np.nan, values) if gaps.any() else values.astype(float, copy=False)


def _labels(name: str, column: pd.Series) -> Values:
    values, gaps = columns.clean(column)
    if gaps.any():
        raise DataError(
            f"Column {name!r} has no label on {rows(gaps.sum())} marked as labelled (index "
            f"{listing(column.index[gaps])}). Label them. Unmarking is sound only if they were skipped at random. "
            f"{BLANKS_FOR_NO}"
        )
    return values
