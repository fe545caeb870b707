"""Which parts of a call belong to the documents, and which to their units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any

import pandas as pd

from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, listing, suggestion
from debiasglm.formula.expressions import parse_formula
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import Aggregate, Parts, aggregates_in, with_aliases
from debiasglm.reading import Spec
from debiasglm.reading.roles import Roles

#: The prefixes of an aggregate's two predictions, and a column's name for `pi_unit` if it came as an array.
PREDICTED, LEARNT, PI_UNIT = "predicted ", "learnt ", "pi_unit="


def refuse_without_unit(spec: Spec) -> None:
    """Raise if a call without `unit=` has something that needs it."""
    for option in ("unit_data", "pi_unit"):
        if getattr(spec, option) is not None:
            raise OptionError(f"{option}= needs unit=, the column that says which unit a document belongs to.")
    for aggregate in aggregates_in(spec.formula):
        outcome, terms = parse_formula(Parts.of(with_aliases(spec.formula)).joined, spec.engine)
        is_term = any(factor.bare == aggregate.name for factor in chain([outcome], *terms))
        # Python's own sum is at home in an expression such as I(x / sum(x)).
        if (is_term or aggregate.function == "mean") and not callable(spec.namespace.get(aggregate.function)):
            raise OptionError(
                f"{aggregate.name} aggregates the documents of a unit, so it needs unit=, as in unit='county'. For a "
                f"figure over all rows, write np.{aggregate.name}."
            )


@dataclass(frozen=True)
class _Joined(Source):
    """The names that a formula on units can use, whichever table has them."""

    names: list[str]

    @property
    def columns(self) -> list[Any]:
        return self.names

    @property
    def size(self) -> int | None:
        return self.data.size


@dataclass(frozen=True)
class Plan:
    """A call with `unit=`, checked against the columns of its tables."""

    spec: Spec
    documents: Source
    units: Source | None
    #: Each aggregate's expression of one document, as the outcome of a formula.
    formulas: dict[Aggregate, Formula]
    #: The prediction columns of each predicted variable, as the user gave them.
    pred: dict[str, Any]

    @classmethod
    def of(cls, spec: Spec, data: Any) -> Plan:
        if not isinstance(spec.unit, str):
            raise OptionError(f"unit= takes one column's name, not {type(spec.unit).__name__}. Join several into one.")
        documents = Source.of(data)
        documents.require("unit", spec.unit)
        formulas = {each: _formula_of(each, spec, documents) for each in aggregates_in(spec.formula, spec.engine)}
        if not formulas:
            raise OptionError(
                "With unit=, the formula must aggregate the documents with mean() or sum(), as in 'turnout ~ "
                "mean(hostile)'. For a regression on the documents themselves, pass cluster= instead."
            )
        plan = cls(spec, documents, _unit_source(spec), formulas, {})
        return replace(plan, pred=plan._predictions())

    @property
    def estimated(self) -> list[Aggregate]:
        """The aggregates of predicted variables."""
        return [each for each, formula in self.formulas.items() if not self.pred.keys().isdisjoint(formula.variables)]

    @property
    def columns(self) -> _Joined:
        names = [prefix + each.name for each in self.formulas for prefix in ("", PREDICTED)]
        return _Joined(self.documents, [*self.documents.columns, *(self.units.columns if self.units else ()), *names])

    @property
    def pi_unit(self) -> str | float | None:
        """A column's name, or one number. It may be a column that the call has forgotten."""
        value = "pi_unit" if self.spec.pi_unit is None and "pi_unit" in self.columns.names else self.spec.pi_unit
        if isinstance(value, str):
            return self.columns.require("pi_unit", value)
        return float(value) if isinstance(value, Real) else None if value is None else PI_UNIT

    def of_documents(self, aggregate: Aggregate) -> Spec:
        """How to read what an estimated aggregate adds up. Its units are the clusters."""
        formula, spec = self.formulas[aggregate], self.spec
        shared = {name: getattr(spec, name) for name in ("labeled", "pi", "strata", "features", "text", "subset")}
        pred = {name: self.pred[name] for name in formula.variables if name in self.pred}
        options = {"cluster": spec.unit, "missing": spec.missing, "outcome": "number", "namespace": spec.namespace}
        return Spec(formula.text, pred, **shared, **options)

    def of_units(self) -> tuple[Spec, Roles, dict[str, Any]]:
        """How to read the table of units, its columns' roles, and the arrays by document that stand for some."""
        gone: dict[str, Any] = dict.fromkeys(
            ("pi", "strata", "features", "text", "subset", "unit", "unit_data", "pi_unit")
        )
        pred = {each.name: PREDICTED + each.name for each in self.estimated}
        spec = replace(self.spec, pred=pred, labeled=True, aggregates=True, **gone)
        roles, arrays = Roles.resolve(spec, self.columns)
        if outside := [name for name in roles.required if name in self.pred]:
            raise _outside_aggregate(outside[0])
        if self.pi_unit == PI_UNIT:
            arrays[PI_UNIT] = self.spec.pi_unit
        return replace(spec, cluster=roles.cluster or None, **roles.options), roles, arrays  # type: ignore[arg-type]

    def _predictions(self) -> dict[str, Any]:
        spec, inside = self.spec, list(dict.fromkeys(name for f in self.formulas.values() for name in f.variables))
        whole = Formula(spec.formula, spec.engine, self.columns.names, spec.namespace, self.documents.size, True)
        if isinstance(spec.pred, Mapping) and spec.pred:
            for name in spec.pred:
                if name in whole.variables and name not in whole.aggregates:
                    raise _outside_aggregate(name)
                if name not in inside:
                    raise OptionError(
                        f"pred= has the key {name!r}, which is not a variable inside mean() or sum(). Write "
                        f"pred={{true variable of a document: prediction}}.{suggestion(name, inside)}"
                    )
            return dict(spec.pred)
        left = {name for each, f in self.formulas.items() if each.name in whole.outcome.names for name in f.variables}
        if len(candidates := list(left) or inside) != 1:
            raise OptionError(
                f"The aggregates use the variables [{listing(inside)}]. Say which are predicted, with "
                "pred={variable: prediction}."
            )
        return {candidates[0]: None if isinstance(spec.pred, Mapping) else spec.pred}


def _unit_source(spec: Spec) -> Source | None:
    if (table := spec.unit_data) is None:
        return None
    if isinstance(table, pd.DataFrame) and table.index.name == spec.unit:
        table = table.reset_index(drop=spec.unit in table)
    try:
        source = Source.of(table)
    except OptionError as error:
        raise OptionError(f"unit_{error}") from None
    if spec.unit not in source.columns:
        raise DataError(f"unit_data needs the column {spec.unit!r} too.{suggestion(spec.unit, source.columns)}")
    return source


def _formula_of(aggregate: Aggregate, spec: Spec, documents: Source) -> Formula:
    argument = aggregate.argument
    if not argument or aggregates_in(argument):
        raise OptionError(f"{aggregate.name} must hold an expression of one document, such as mean(topic == 'war').")
    text = f"{argument} ~ 1" if argument.isidentifier() else f"I({argument}) ~ 1"
    return Formula(text, "patsy", documents.columns, spec.namespace, documents.size)


def _outside_aggregate(name: str) -> OptionError:
    return OptionError(
        f"{name!r} is predicted for each document, but with unit= the regression has a row for each unit. Write "
        f"mean({name}) or sum({name})."
    )
