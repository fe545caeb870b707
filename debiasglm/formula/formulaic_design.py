"""Designs by formulaic, which builds the whole matrix. It is slow to import, so this module is imported on demand."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import formulaic
import numpy as np
import pandas as pd
from formulaic.materializers.base import EncodedTermStructure
from formulaic.materializers.types import EvaluatedFactor, ScopedFactor, ScopedTerm
from formulaic.parser import types

from debiasglm.arrays import Array
from debiasglm.formula.design import Design, Matrix, in_patsy_order, unseen_levels
from debiasglm.formula.expressions import INDEX, Columns, Expression, Term, read_factors
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed, with_aliases


@dataclass
class FormulaicDesign(Design):
    """`spec` is formulaic's own account of the columns."""

    spec: Any

    @classmethod
    def _learn(cls, formula: Formula, terms: list[Term], columns: Columns, size: int) -> FormulaicDesign:
        spec = _unlearnt_spec(formula, terms)
        names = [as_typed(str(own)) if term else "Intercept" for term, own in zip(terms, spec.terms, strict=True)]
        design = cls(formula, dict(zip(names, terms, strict=True)), {}, spec)
        design.spec = design._materialise(columns, size).model_spec
        if (ordered := in_patsy_order(terms, design._is_numeric)) != terms:
            return cls._learn(formula, ordered, columns, size)
        for name, made in zip(names, design.spec.structure, strict=True):
            design.term_columns[name] = list(map(as_typed, made.columns))
        return design

    @cached_property
    def _spelling(self) -> dict[Expression, str]:
        """Each factor as formulaic spells it."""
        terms = zip(self.term_factors.values(), self.spec.terms, strict=True)
        return {ours: own.expr for term, parsed in terms for ours, own in zip(term, read_factors(parsed), strict=True)}

    def _is_numeric(self, factor: Expression) -> bool:
        kind, _ = self.spec.encoder_state.get(self._spelling[factor], (None, None))
        return kind is not types.Factor.Kind.CATEGORICAL

    def with_terms(self, terms: list[str]) -> Self:
        part, own = super().with_terms(terms), dict(zip(self.term_factors, self.spec.terms, strict=True))
        part.spec = self.spec.subset([own[term] for term in terms], ordering="none")
        return part

    def _levels(self, factor: Expression) -> list[Any] | None:
        """None for a number, and for `hashed()`, which takes any value."""
        state = {} if self._is_numeric(factor) else self.spec.encoder_state[self._spelling[factor]][1]
        return list(state["categories"]) if "categories" in state else None

    def contrasts(self, term: str) -> tuple[list[Any], Array] | None:
        factors = self.term_factors[term]
        if len(factors) != 1 or (levels := self._levels(factors[0])) is None:
            return None
        state, width = self.spec.encoder_state[self._spelling[factors[0]]][1], len(self.term_columns[term])
        if "contrasts" not in state:  # as after loading
            name, part = factors[0].variable, self.with_terms([term]) if self.spec.structure else None
            rows = {name or "": pd.Categorical(levels, levels), INDEX: pd.RangeIndex(len(levels))}
            return (levels, part.matrix(rows)) if name and part else None
        return levels, np.asarray(state["contrasts"].get_coding_matrix(width < len(levels)), float)[:, self._kept(term)]

    def states(self) -> list[tuple[Expression, dict[str, Any]]]:
        # In these keys, formulaic has replaced each name in backticks by an identifier.
        odd = {re.sub(r"\W|^(?=\d)", "_", v): f"Q({v!r})" for v in self.formula.variables if not v.isidentifier()}
        return [
            (Expression.parse(re.sub(r"\w+", lambda word: odd.get(word[0], word[0]), code)), state)
            for code, state in sorted(self.spec.transform_state.items())
            if state
        ]

    def _materialise(self, columns: Columns, size: int) -> Any:
        formula = self.formula
        frame = pd.DataFrame(formula.as_series(columns, self.variables), columns.get(INDEX, range(size)), copy=False)
        for name in frame.columns:
            values = frame[name]
            if isinstance(values.dtype, pd.StringDtype):  # it would stay raw text in the matrix
                frame[name] = values.astype(object)
            elif values.dtype.kind in "iu" and not (formula.is_factor(name) or formula.is_computed_on(name)):
                frame[name] = values.astype(float)  # a product of integers can overflow
        frame = frame.rename(columns={name: with_aliases(name) for name in formula.aggregates})
        spec = self.spec
        saved = {self._spelling[f]: v for f in self.factors if (v := formula.saved_value(f, columns)) is not None}
        if saved:  # each becomes a column, under the factor's own name
            looked_up = {expr: types.Factor(expr, eval_method="lookup") for expr in saved}
            terms = [types.Term([looked_up.get(f.expr, f) for f in term.factors]) for term in spec.formula]
            spec, frame = spec.update(formula=formulaic.Formula(terms, _ordering="none")), frame.assign(**saved)
        return spec.get_model_matrix(frame, context=formula.namespace)

    def _evaluate(self, columns: Columns, size: int) -> Matrix:
        for factor in self.factors:
            # formulaic would make a missing or unseen level the baseline.
            if not factor.bare and (levels := self._levels(factor)) is not None:
                values = pd.Series(self.formula.value_of(factor, columns))
                if len(others := values[~values.isin(levels)]):
                    raise unseen_levels(factor.code, others, levels)
        width = sum(map(len, self.term_columns.values()))
        return np.asarray(self._materialise(columns, size), float).reshape(size, width).__getitem__

    def to_plain(self) -> dict[str, Any]:
        encoded = self.spec.encoder_state.items()
        return super().to_plain() | {
            "levels": {code: list(state["categories"]) for code, (_, state) in encoded if "categories" in state},
            "states": self.spec.transform_state,
            "structure": [
                [([(f.factor.expr, f.reduced) for f in part.factors], part.scale) for part in term.scoped_terms]
                for term in self.spec.structure or ()
            ],
        }

    @classmethod
    def from_plain(cls, formula: Formula, plain: dict[str, Any]) -> FormulaicDesign:
        design = cls(formula, {}, {}, None)
        design._restore_terms(plain)
        kind = types.Factor.Kind.CATEGORICAL
        encoded = {code: (kind, {"categories": levels}) for code, levels in plain["levels"].items()}
        spec = _unlearnt_spec(formula, list(design.term_factors.values()))
        design.spec = spec.update(transform_state=plain["states"], encoder_state=encoded)
        if plain.get("structure"):  # which factors lose a level; format 1 leaves that to be worked out again
            parts = zip(spec.terms, plain["structure"], design.term_columns.values(), strict=True)
            design.spec = design.spec.update(structure=[_structure(formula, *part) for part in parts])
        return design


def _unlearnt_spec(formula: Formula, terms: list[Term]) -> Any:
    parsed = dict(zip(formula.terms, formulaic.Formula(formula.parts.joined, _ordering="none").rhs, strict=True))
    parsed.setdefault((), types.Term([types.Factor("1", eval_method="literal")]))
    right = formulaic.Formula([parsed[term] for term in terms], _ordering="none")
    return formulaic.ModelSpec(right, na_action="ignore", output="numpy")


def _structure(formula: Formula, term: Any, parts: list[Any], names: list[str]) -> EncodedTermStructure:
    scoped = [
        ScopedTerm(
            [ScopedFactor(EvaluatedFactor(types.Factor(expr), None), reduced) for expr, reduced in factors], scale
        )
        for factors, scale in parts
    ]
    return EncodedTermStructure(term, scoped, [with_aliases(name) if formula.aggregates else name for name in names])
