"""What a sample of a unit's documents can identify: equations of at most second degree in its aggregates."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.errors import DataError, IdentificationError
from debiasglm.formula.expressions import Columns, Expression
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed
from debiasglm.moments import Family
from debiasglm.reading.outcome import outcome_values
from debiasglm.units.table import variables_of


def refuse_nonlinear(formula: Formula, family: Family, units: pd.DataFrame, estimated: list[str]) -> None:
    """Raise if the model needs more of partly labelled `units` than their aggregates' products."""

    def uses(expression: Expression) -> bool:
        return not set(estimated).isdisjoint(expression.names)

    for factor in filter(uses, formula.factors):
        if not family.is_linear:
            _refuse(f"{as_typed(factor.code)} is a regressor with family={family.name!r}", "use family='ols'")
    if uses(formula.outcome) and (not family.linear_in_outcome or family.outcome in ("classes", "ordered")):
        _refuse(f"family={family.name!r} is not linear in the outcome", "use family='ols', 'poisson' or 'logit'")
    for term in formula.terms:
        if sum(map(uses, term)) > 1:
            _refuse(f"{as_typed(':'.join(factor.code for factor in term))} multiplies aggregates", "drop the term")
    for expression in filter(uses, [formula.outcome, *formula.factors]):
        if not expression.bare and (expression.inside_c or not _is_affine(formula, expression, units, estimated)):
            _refuse(f"{as_typed(expression.code)} is not linear in its aggregates", "transform inside mean() or sum()")


def outcome_of(formula: Formula, units: pd.DataFrame) -> Callable[[Columns], Array]:
    """The outcome of units without gaps, as a function of their estimated aggregates."""
    variables, _ = variables_of(formula, units, formula.variables_of(formula.outcome))

    def outcome(values: Columns) -> Array:
        return columns.numbers_or_nan(outcome_values(formula, {**variables, **values}), columns.answer_key)

    return outcome


def _is_affine(formula: Formula, expression: Expression, units: pd.DataFrame, estimated: list[str]) -> bool:
    variables, _ = variables_of(formula, units, formula.variables_of(expression))
    own = {name: variables[name] for name in estimated if name in variables}
    random = np.random.default_rng(0)
    steps = {name: random.normal(size=len(v)) * 3 * (np.abs(v).max(initial=0) or 1) for name, v in own.items()}

    def at(distance: float) -> Array:
        moved: Columns = {**variables, **{name: own[name] + distance * step for name, step in steps.items()}}
        return np.asarray(formula.value_of(expression, moved), float)

    try:
        behind, here, ahead = at(-1), at(0), at(2)
    except DataError, ValueError, TypeError:  # as when a spline leaves its range, or the result is a class
        return False
    with np.errstate(all="ignore"):
        bend = np.abs(2 * behind + ahead - 3 * here).max(initial=0)
    return bool(bend <= 1e-9 * np.abs(ahead).max(initial=0) < np.inf)


def _refuse(cause: str, way_out: str) -> None:
    raise IdentificationError(
        f"{cause}, which a sample of each unit's documents cannot identify. Label whole units, as draw_sample() "
        f"does with unit= and cluster=, or {way_out}."
    )
