"""The table of units: what is constant within each, what `unit_data` adds, and the sums of observed variables."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.data.source import Source
from debiasglm.errors import DataError, DebiasError, listing, rows
from debiasglm.formula import transforms
from debiasglm.formula.expressions import Columns
from debiasglm.formula.formula import Formula
from debiasglm.reading import Spec, read_sample
from debiasglm.reading.chunks import read_variables
from debiasglm.sample import Sample
from debiasglm.sample.coding import Coding, level_counts
from debiasglm.units.plan import Plan


def unit_table(plan: Plan, sample: Sample, names: list[str], arrays: dict[str, Any]) -> tuple[pd.DataFrame, int]:
    """The named columns with a row for each of the sample's clusters, and how many other units `unit_data` has."""
    ids, source, unit = sample.cluster_ids[0], plan.documents, plan.spec.unit
    observed = {each: formula for each, formula in plan.formulas.items() if each not in plan.estimated}
    given = [name for name in names if plan.units and name in plan.units.columns and name != unit]
    constant = [name for name in names if name in source.columns or name in arrays]
    inside = dict.fromkeys(name for formula in observed.values() for name in formula.variables)
    arrays = arrays | {name: plan.spec.namespace[name] for name in inside if name not in source.columns}

    table, missing, is_part = pd.DataFrame(index=pd.RangeIndex(len(ids))), plan.spec.missing, source.size is None

    def summary(frame: pd.DataFrame) -> tuple[_Constants, tuple[Array, ...]]:
        if (codes := known) is None:
            codes = _positions(ids, frame[unit])
            frame, codes = frame[codes >= 0], codes[codes >= 0]
        sums = (_sums(formula, frame, codes, len(ids), missing, is_part) for formula in observed.values())
        return _Constants.of(frame[constant], codes, ids), tuple(sums)

    if constant or observed:
        known = None if is_part or sample.dropped else sample.cluster_codes()[0]  # which spares looking up the ids
        wanted = dict.fromkeys(name for name in (unit, *constant, *inside) if name not in arrays)
        constants, sums = source.select(list(wanted), arrays, plan.spec.subset)[0].sum(summary)
        table = constants.frame
        for each, (total, count) in zip(observed, sums, strict=True):
            table[each.name] = total / np.where(count > 0, count if each.function == "mean" else 1, np.nan)
    if plan.units is None:
        return table, 0
    own, others = _matched(plan.units, given, ids)
    for name in given:
        if name in table:
            both = pd.concat([table[name].astype(object), own[name].astype(object)], ignore_index=True)
            _representatives(both, np.tile(table.index, 2), ids, "differs between the data and unit_data")
        table[name] = own[name]
    return table, others


def read_unit_table(spec: Spec, frame: pd.DataFrame, unit: Any) -> Sample:
    """`read_sample`, with errors that say what the rows are."""
    try:
        return read_sample(spec, frame)
    except DebiasError as error:
        raise type(error)(f"{error} (The rows here are the units of {unit!r}.)") from None


def variables_of(formula: Formula, frame: pd.DataFrame, names: list[str]) -> tuple[Columns, Array]:
    """Some columns as a formula's expressions read them, on the rows that have them all, and the mask of those."""
    variables, kept = read_variables(frame, names, formula)
    for name in names:
        if counts := level_counts(name, variables[name], formula):
            variables[name] = Coding.learn(name, counts, frame[name].dtype, formula).apply(variables[name])
    return variables, kept


def _sums(formula: Formula, frame: pd.DataFrame, codes: Array, count: int, missing: str, is_part: bool) -> Array:
    """Each unit's sum of an observed expression, and the number of its documents that have a value."""
    outcome, names = formula.outcome, formula.variables
    variables, kept = variables_of(formula, frame, names)
    if missing != "drop" and not kept.all():
        raise DataError(f"{listing(names)} is missing on {rows(np.sum(~kept))}. Fill it or pass missing='drop'.")
    if not kept.any():
        return np.zeros((2, count))
    evaluate = partial(formula.value_of, outcome)
    if is_part and names and outcome.computed and not transforms.is_row_wise(evaluate, variables, names):
        raise transforms.other_rows_error(outcome.code, [])
    values, gaps = columns.clean(formula.evaluate(outcome, variables) if names else pd.Series([evaluate({})]))
    numbers = columns.numbers(outcome.code, values, columns.answer_key)
    if undefined := np.count_nonzero(gaps | np.isinf(numbers)):
        raise DataError(f"{outcome.code} is NaN or infinite on {rows(undefined)}. Change the expression.")
    codes = codes[kept]
    return np.array([np.bincount(codes, np.broadcast_to(numbers, len(codes)), count), np.bincount(codes, None, count)])


@dataclass(frozen=True)
class _Constants:
    """Each unit's value in some columns, as far as some parts of the table show it."""

    frame: pd.DataFrame
    ids: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame, codes: Array, ids: pd.Index) -> _Constants:
        advice = f"varies within a unit of {ids.name!r}"
        found = {name: _representatives(column, codes, ids, advice) for name, column in frame.items()}
        taken = {name: frame[name].reset_index(drop=True).reindex(rows).array for name, rows in found.items()}
        return cls(pd.DataFrame(taken, pd.RangeIndex(len(ids))), ids)

    def __add__(self, other: _Constants) -> _Constants:
        return self.of(pd.concat([self.frame, other.frame]), np.tile(self.frame.index, 2), self.ids)


def _representatives(column: pd.Series, codes: Array, ids: pd.Index, fault: str) -> Array:
    """For each unit, a row on which the column is filled, or -1. Raises if its filled rows disagree."""
    values, gaps = columns.clean(column)
    if isinstance(values, pd.Categorical):
        keys = pd.Index([columns.key(value) for value in values.categories.tolist()], object, tupleize_cols=False)
        values = np.append(pd.factorize(keys)[0], -1)[values.codes]
    filled: Any = np.flatnonzero(~gaps) if gaps.any() else slice(None)
    found = np.full(len(ids), -1)
    found[codes[filled]] = np.arange(len(codes))[filled]
    if len(codes) and (differs := np.flatnonzero((values[found][codes] != values) & ~gaps)).size:
        differs = differs[~_are_close(values[found[codes[differs]]], values[differs])]
        for row in differs[:1]:
            raise DataError(
                f"{column.name!r} {fault}: {listing([ids[codes[row]]])} has "
                f"{listing(column.iloc[[row, found[codes[row]]]])}. With unit=, a variable outside mean() and sum() "
                "must have one value for each unit."
            )
    return found


def _are_close(first: Values, second: Values) -> Array:
    """Whether unequal values differ by no more than a float's rounding."""
    return np.isclose(first, second, 1e-12, 0) if first.dtype.kind == "f" else np.zeros(len(first), bool)


def _positions(ids: pd.Index, column: pd.Series) -> Array:
    """Where each value of a column is among the ids, or -1. The number 1 is also 1.0 and "1"."""
    if not (isinstance(column.dtype, pd.StringDtype) and isinstance(ids.dtype, pd.StringDtype)):
        return _cleaned_positions(ids, column)
    # Most text matches as it is, and then needs no cleaning word by word.
    found = pd.factorize(pd.concat([pd.Series(ids, dtype=column.dtype), column]))[0][len(ids) :]
    if (others := found >= len(ids)).any():
        found[others] = _cleaned_positions(ids, column[others])
    return np.asarray(found)


def _cleaned_positions(ids: pd.Index, column: pd.Series) -> Array:
    values, gaps = columns.clean(column)
    is_coded = isinstance(values, pd.Categorical)
    own = values.categories.infer_objects() if is_coded else pd.Index(values)
    if "O" in (own.dtype.kind, ids.dtype.kind):
        own, ids = _as_text(own), _as_text(ids)
    found = ids.get_indexer(own)
    return np.where(gaps, -1, np.append(found, -1)[values.codes] if is_coded else found)


def _as_text(ids: pd.Index) -> pd.Index:
    return ids if ids.dtype == "str" else pd.Index([str(columns.as_text(value)) for value in ids.tolist()])


def _matched(units: Source, names: list[str], ids: pd.Index) -> tuple[pd.DataFrame, int]:
    """The rows of `unit_data` in the order of the ids, and how many others it has."""
    parts = units.select([str(ids.name), *names], {}, None)[0].sum(lambda frame: [frame])
    frame = pd.concat(parts) if len(parts) > 1 else parts[0]
    positions = _positions(ids, frame[ids.name])
    times = np.bincount(positions + 1, minlength=len(ids) + 1)
    if (absent := times[1:] == 0).any():
        unmatched = frame[ids.name][positions < 0]
        raise DataError(
            f"unit_data has no row for {absent.sum():,} of the units in {ids.name!r}: {listing(ids[absent])}. Add "
            "them, or leave their documents out with subset=."
            + f" Its rows that match no document have {listing(unmatched)}."
            * bool(len(unmatched))
        )
    if (repeated := times[1:] > 1).any():
        raise DataError(f"unit_data has more than one row for {listing(ids[repeated])} in {ids.name!r}. Keep one each.")
    order = np.empty(len(ids), np.intp)
    order[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return frame.take(order).reset_index(drop=True), int(times[0])
