"""Transforms that look beyond their own row: finding them, and giving them one state for the whole table."""

import ast
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.blocks import take
from debiasglm.data.partitions import Partitions
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.formula.design import Design
from debiasglm.formula.expressions import INDEX, Columns, Expression
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed

_MOST_PROBES, _MOST_ROWS = 12, 2000
_BY_MOMENTS = {"center", "standardize", "scale"}
_SPLINES, _SPLINE_STATE = {"bs", "cr", "cc", "cs"}, {"knots", "lower_bound", "upper_bound"}


def is_row_wise(function: Callable[[Columns], Any], columns: Columns, names: list[str]) -> bool:
    """Whether a function of some variables gives each row a value of its own, unlike `x - x.mean()`.

    It is tried alone on the rows where it is extreme, since those are the ones that a cap or a rank changes. Then
    each row is given neighbours that differ from it in one variable, which any mean within groups would feel.
    """
    size = len(columns[INDEX])
    some = take({name: columns[name] for name in (*names, INDEX)}, np.arange(0, size, 1 + size // _MOST_ROWS))
    own = np.arange(len(some[INDEX]))
    try:
        together = pd.DataFrame(function(some))
        for row in _extreme_rows(together):
            if not _same(function(take(some, np.array([row]))), together.iloc[[row]]):
                return False
        for name in names:
            crowd = take(some, np.tile(own, 3)) | {name: some[name][np.r_[own - 1, own, own - 2] % len(own)]}
            if not _same(pd.DataFrame(function(crowd)).iloc[len(own) : 2 * len(own)], together):
                return False
    except DataError:  # such as the bins of qcut, which other rows lack
        return False
    return True


def other_rows_error(term: str, predicted: Collection[str]) -> OptionError:
    """The error for a term that uses other rows, and either some predicted variables or a Dask frame."""
    start = f"{as_typed(term)!r} uses other rows' values, as I(x - x.mean()) does"
    if not predicted:
        return OptionError(
            f"{start}, so it would differ between the partitions of a Dask frame. Use center(), standardize() or "
            "fixed numbers, or compute it as a column."
        )
    name = next(iter(predicted))
    return OptionError(
        f"{start}, but most rows lack a label of {listing(predicted)}. For a mean or a sum within groups, write "
        f"mean({name}) or sum({name}) and name the groups with unit=. Otherwise use center(), "
        "standardize() or fixed numbers."
    )


def _extreme_rows(values: pd.DataFrame) -> Array:
    numbers = [column if column.dtype.kind in "iuf" else pd.factorize(column)[0] for _, column in values.items()]
    filled = np.nan_to_num(np.array(numbers, float))
    extremes = pd.unique(np.concatenate([filled.argmax(axis=1), filled.argmin(axis=1)]))
    return extremes[np.linspace(0, len(extremes) - 1, min(len(extremes), _MOST_PROBES)).astype(int)]


def _same(values: Any, expected: pd.DataFrame) -> bool:
    left, right = pd.DataFrame(values).to_numpy(), expected.to_numpy()
    if left.shape == right.shape and left.dtype.kind == right.dtype.kind == "f":
        return np.allclose(left, right, rtol=1e-9, atol=1e-13, equal_nan=True)
    return np.array_equal(left, right)


def refuse_other_rows(design: Design, columns: Columns, predicted: Collection[str]) -> None:
    """Raise if a term's columns depend on more than a row's own values."""
    for term, factors in design.term_factors.items():
        if any(factor.computed for factor in factors):
            part = design.with_terms([term])
            if not is_row_wise(part.matrix, columns, part.variables):
                raise other_rows_error(term, [name for name in part.variables if name in predicted])


def representative(pi: Array) -> Array:
    """The labelled rows, each repeated in proportion to 1/pi, so that their statistics describe all rows."""
    repeats = np.maximum(np.round(20 / pi / np.mean(1 / pi)), 1).astype(int) if np.ptp(pi) else 1
    return np.repeat(np.arange(len(pi)), repeats)


def copy_states(source: Design, design: Design, variables: Collection[str]) -> None:
    """Give the transforms of some variables the state that they have in another design."""
    for (call, state), (_, wanted) in zip(design.states(), source.states(), strict=True):
        if not set(variables).isdisjoint(call.names):
            state.clear()
            state.update(wanted)


def learn_across(design: Design, parts: Partitions[Columns], labeled: Columns, predicted: Collection[str]) -> None:
    """Replace the state that transforms of observed variables took from the labelled rows by that of all parts."""
    formula, states = design.formula, design.states()
    stateful = {_function(call) for call, _ in states}
    scaled = [
        (argument, state)
        for call, state in states
        if set(predicted).isdisjoint(call.names) and (argument := _scaled_argument(call, stateful, formula))
    ]
    if not scaled:
        return
    # Sums of squares keep their precision if they are taken around a point near the mean.
    origins = [(argument, np.asarray(formula.value_of(argument, labeled), float).mean(0)) for argument, _ in scaled]

    def moments(columns: Columns) -> tuple[Any, ...]:
        shifted = (np.asarray(formula.value_of(argument, columns), float) - origin for argument, origin in origins)
        return tuple((len(values), values.sum(axis=0), np.square(values).sum(axis=0)) for values in shifted)

    for (_, state), (_, origin), (count, total, squares) in zip(scaled, origins, parts.sum(moments), strict=True):
        state["center"] = origin + total / count
        if state["scale"] is not None:
            state["scale"] = np.sqrt((squares - total**2 / count) / (count - state["ddof"]))


def _tree(call: Expression) -> Any:
    return ast.parse(call.code, mode="eval").body


def _function(call: Expression) -> str:
    return ast.unparse(_tree(call).func)


def _scaled_argument(call: Expression, stateful: set[str], formula: Formula) -> Expression | None:
    """The argument of a call that needs its mean and variance; None for a call that needs nothing of the rows."""
    tree, name = _tree(call), _function(call)
    keywords = {keyword.arg for keyword in tree.keywords}
    are_fixed = not formula.variables_of(*(Expression.parse(ast.unparse(keyword.value)) for keyword in tree.keywords))
    if name in _SPLINES and keywords >= _SPLINE_STATE and "constraints" not in keywords and are_fixed:
        return None
    if name in _BY_MOMENTS and len(tree.args) == 1 and keywords <= {"ddof"}:
        argument = Expression.parse(ast.unparse(tree.args[0]))
        if stateful.isdisjoint(argument.functions):
            return argument
    way_out = "Give it fixed knots=, lower_bound= and upper_bound=" if name in _SPLINES else "Compute it as a column"
    raise OptionError(f"{call.code} learns from a whole column, which a Dask frame never has in one place. {way_out}.")
