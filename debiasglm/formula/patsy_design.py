"""Designs by patsy, which chooses the contrasts and keeps the transforms. The products are taken here, by block."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from debiasglm.arrays import Array
from debiasglm.errors import DataError
from debiasglm.formula.design import Design, Matrix, in_patsy_order, unseen_levels
from debiasglm.formula.expressions import Columns, Expression, Term
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed

#: The contrast matrix of each factor in a product, by its code; None for a numeric factor.
Product = dict[str, Array | None]

_RENAMED_CALL = re.compile(r"_patsy_stobj\d+__(\w+)__\.(?:memorize_chunk|transform)")


class _Standardize:
    """patsy's `standardize`, without its loop over the rows and with the state that formulaic's has."""

    def memorize_chunk(self, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> None:
        values = np.asarray(x, float)
        self.ddof = ddof
        self.center = values.mean(axis=0) if center else None
        self.scale = values.std(axis=0, ddof=ddof) if rescale else None

    def memorize_finish(self) -> None:
        """All rows come in one chunk."""

    def transform(self, x: Any, *_: Any, **__: Any) -> Any:
        return (x - (0.0 if self.center is None else self.center)) / (1.0 if self.scale is None else self.scale)


class _Center(_Standardize):
    def memorize_chunk(self, x: Any) -> None:  # type: ignore[override]
        super().memorize_chunk(x, rescale=False)


_TRANSFORMS = {
    name: patsy.stateful_transform(transform)
    for name, transform in {"center": _Center, "standardize": _Standardize, "scale": _Standardize}.items()
}


@dataclass
class PatsyDesign(Design):
    products: dict[str, list[Product]]
    #: By factor: its levels if it is categorical, and patsy's state unless it is a bare variable.
    levels: dict[str, tuple[Any, ...]]
    factor_states: dict[str, dict[str, Any]]

    @classmethod
    def _learn(cls, formula: Formula, terms: list[Term], columns: Columns, size: int) -> PatsyDesign:
        if all(factor.bare and columns[factor.bare].dtype.kind in "iuf" for factor in formula.factors):
            return cls._of_numbers(formula, terms)
        data = _data(formula, columns)
        termlist = [patsy.Term([patsy.EvalFactor(factor.code) for factor in term]) for term in terms]
        (info,) = patsy.design_matrix_builders([termlist], lambda: [data], _environment(formula))
        factors = {own.name(): term for own, term in zip(termlist, terms, strict=True)}
        names = list(map(as_typed, info.column_names))
        about = {factor.code: facts for factor, facts in info.factor_infos.items()}
        return cls(
            formula,
            {as_typed(name): factors[name] for name in info.term_names},
            {as_typed(name): names[span] for name, span in info.term_name_slices.items()},
            {as_typed(term.name()): list(map(_product, parts)) for term, parts in info.term_codings.items()},
            {code: facts.categories for code, facts in about.items() if facts.categories is not None},
            {factor.code: about[factor.code].state for factor in formula.factors if not factor.bare},
        )

    @classmethod
    def _of_numbers(cls, formula: Formula, terms: list[Term]) -> PatsyDesign:
        """Bare numbers leave nothing to choose, and asking patsy would take longer than a small fit."""
        ordered = in_patsy_order(terms, bool)
        named = {as_typed(":".join(f.code for f in term)) or "Intercept": term for term in ordered}
        products: dict[str, list[Product]] = {name: [{f.code: None for f in term}] for name, term in named.items()}
        return cls(formula, named, {name: [name] for name in named}, products, {}, {})

    def contrasts(self, term: str) -> tuple[list[Any], Array] | None:
        (factor, *others), matrices = self.term_factors[term] or [None], self.products[term][0]
        if others or factor is None or (matrix := matrices[factor.code]) is None:
            return None
        return list(self.levels[factor.code]), matrix[:, self._kept(term)]

    def states(self) -> list[tuple[Expression, dict[str, Any]]]:
        return [
            (Expression.parse(_RENAMED_CALL.sub(r"\1", state["memorize_code"][name])), vars(transform))
            for state in self.factor_states.values()
            for name, transform in state["transforms"].items()
        ]

    def _evaluate(self, columns: Columns, size: int) -> Matrix:
        data = _data(self.formula, columns)
        products = [product for term in self.term_factors for product in self.products[term]]
        values = {factor.code: self._factor(factor, columns, data, size) for factor in self.factors}
        width = sum(map(len, self.term_columns.values()))

        def matrix(chosen: Any) -> Array:
            result = np.empty((width, len(range(size)[chosen] if isinstance(chosen, slice) else chosen)))
            filled = 0
            for product in products:
                part: Any = np.ones((1, 1))
                for index, (code, contrast) in enumerate(product.items()):
                    value = values[code][chosen]
                    value = value.T if contrast is None else contrast.T.take(value, axis=1)
                    if index:  # in patsy's columns the first factor varies fastest
                        shape = (len(value) * len(part), result.shape[1])
                        value = np.multiply(value[:, None], part, dtype=float).reshape(shape)
                    part = value
                result[filled : filled + len(part)] = part
                filled += len(part)
            return result.T

        return matrix

    def _factor(self, factor: Expression, columns: Columns, data: Columns, size: int) -> Array:
        """A numeric factor as a matrix, or a categorical one as the positions of its levels."""
        code = factor.code
        if (value := self.formula.saved_value(factor, columns)) is None:
            value = data[factor.bare] if factor.bare else patsy.EvalFactor(code).eval(self.factor_states[code], data)
        value = value.data if hasattr(value, "contrast") else value  # what C() has wrapped
        if np.shape(value)[:1] != (size,):
            raise DataError(f"{code} must have a value for each of the {size:,} rows in use. Compute it as a column.")
        if code not in self.levels:
            numbers = np.asarray(value)
            return (numbers if numbers.dtype.kind in "iuf" else numbers.astype(float)).reshape(size, -1 if size else 1)
        if getattr(value, "dtype", None) == np.dtype(bool) and self.levels[code] == (False, True):
            return np.asarray(value).view(np.int8)
        value = pd.Categorical(value)
        position = {level: index for index, level in enumerate(self.levels[code])}
        codes = np.array([position.get(level, -1) for level in value.categories.tolist()] + [-1])[value.codes]
        if (codes < 0).any():
            raise unseen_levels(code, value[codes < 0], position)
        return codes

    def to_plain(self) -> dict[str, Any]:
        return super().to_plain() | {
            "products": {term: self.products[term] for term in self.term_factors},
            "levels": self.levels,
            "states": {code: list(map(vars, s["transforms"].values())) for code, s in self.factor_states.items()},
        }

    @classmethod
    def from_plain(cls, formula: Formula, plain: dict[str, Any]) -> PatsyDesign:
        states: dict[str, dict[str, Any]] = {code: {} for code in plain["states"]}
        for code, state in states.items():
            patsy.EvalFactor(code).memorize_passes_needed(state, _environment(formula))
            for transform, learnt in zip(state["transforms"].values(), plain["states"][code], strict=False):
                vars(transform).update(learnt)
        design = cls(formula, {}, {}, plain["products"], plain["levels"], states)
        design._restore_terms(plain)
        return design

    def __reduce__(self) -> tuple[Any, ...]:
        return PatsyDesign.from_plain, (self.formula, self.to_plain())  # patsy's objects refuse to be pickled


def _environment(formula: Formula) -> patsy.EvalEnvironment:
    return patsy.EvalEnvironment([formula.namespace, _TRANSFORMS])


def _data(formula: Formula, columns: Columns) -> Columns:
    return formula.aliased(
        dict(columns) | formula.as_series(columns, filter(formula.is_computed_on, formula.variables))
    )


def _product(subterm: Any) -> Product:
    matrices = {factor: contrast.matrix for factor, contrast in subterm.contrast_matrices.items()}
    return {factor.code: matrices.get(factor) for factor in subterm.factors}
