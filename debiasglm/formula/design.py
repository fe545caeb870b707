"""The design matrix, by either engine, with one set of columns and one state for every set of rows."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.blocks import take
from debiasglm.errors import DataError, DebiasError, rows
from debiasglm.formula.expressions import Columns, Expression, Term
from debiasglm.formula.formula import Formula

MOST_COLUMNS = 2000

#: Gives the design matrix of a slice or an index array of the rows.
Matrix = Callable[[Any], Array]


class Design(ABC):
    """The columns of a right-hand side, in patsy's order."""

    formula: Formula
    names: list[str]
    #: Each term's name, with its columns and its factors.
    terms: dict[str, slice]
    term_factors: dict[str, Term]

    @classmethod
    def learn(cls, formula: Formula, columns: Columns, size: int, add_constant: bool) -> Design:
        """Fix the levels and the state of transforms on these rows."""
        _refuse_wide(formula, columns)
        terms = list(dict.fromkeys([(), *formula.terms] if add_constant else formula.terms))
        with _explained():
            design = cls._learn(formula, terms, columns, size)
        refuse_columns(len(design.names), max(design.terms, key=lambda t: len(design.names[design.terms[t]])))
        return design

    def evaluate(self, columns: Columns, size: int) -> Matrix:
        """Evaluate the transforms once on these rows. The result may hold NaN."""
        with _explained():
            return self._evaluate(columns, size)

    @classmethod
    @abstractmethod
    def _learn(cls, formula: Formula, terms: list[Term], columns: Columns, size: int) -> Design: ...

    @abstractmethod
    def _evaluate(self, columns: Columns, size: int) -> Matrix: ...

    @abstractmethod
    def _drop_other_terms(self, whole: Design) -> None: ...

    @abstractmethod
    def states(self) -> list[tuple[Expression, dict[str, Any]]]:
        """Each call of a transform that learns from the rows, such as `center(x)`, with its live state."""

    @abstractmethod
    def to_plain(self) -> dict[str, Any]:
        """What the design has learnt, without any object of this package or of the engine."""

    @classmethod
    @abstractmethod
    def from_plain(cls, formula: Formula, plain: dict[str, Any]) -> Design: ...

    @property
    def variables(self) -> list[str]:
        return self.formula.variables_of(*itertools.chain(*self.term_factors.values()))

    @property
    def has_transforms(self) -> bool:
        return any(factor.computed for term in self.term_factors.values() for factor in term)

    def restricted_to(self, variables: Iterable[str]) -> Design:
        """The design of just those terms that depend on any of some variables."""
        part = copy.copy(self)
        part.term_factors = {term: self.term_factors[term] for term in self._terms_of(variables)}
        names = [self.names[self.terms[term]] for term in part.term_factors]
        part.names, part.terms = list(itertools.chain(*names)), spans(part.term_factors, map(len, names))
        part._drop_other_terms(self)
        return part

    def columns_of(self, variables: Iterable[str]) -> Array:
        """The mask of the columns that depend on any of some variables."""
        mask = np.zeros(len(self.names), bool)
        for term in self._terms_of(variables):
            mask[self.terms[term]] = True
        return mask

    def _terms_of(self, variables: Iterable[str]) -> list[str]:
        wanted = set(variables)
        return [name for name, term in self.term_factors.items() if any(wanted.intersection(f.names) for f in term)]

    def refuse_undefined(self, matrix: Array) -> None:
        """Raise where a transform, such as the log of zero, has no finite value."""
        if self.has_transforms and not (finite := np.isfinite(matrix)).all():
            name = self.names[int(np.argmin(finite.all(axis=0)))]
            raise DataError(
                f"The term {name!r} is NaN or infinite on at least {rows((~finite).any(axis=1).sum())}. Change the "
                "transform (np.log1p takes zeros), or compute it as a column, where NaN drops the row."
            )


def spans(names: Iterable[str], widths: Iterable[int]) -> dict[str, slice]:
    """Consecutive slices of these widths."""
    ends = itertools.pairwise(itertools.accumulate(widths, initial=0))
    return {name: slice(*span) for name, span in zip(names, ends, strict=True)}


def in_patsy_order(terms: list[Term], is_numeric: Callable[[Expression], bool]) -> list[Term]:
    """Terms grouped by their numeric factors, those with none first, and by degree within a group."""
    groups: dict[frozenset[Expression], list[Term]] = {frozenset(): []}
    for term in terms:
        groups.setdefault(frozenset(filter(is_numeric, term)), []).append(term)
    return [term for group in groups.values() for term in sorted(group, key=len)]


@contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever an engine or a user's function raises into this package's error."""
    try:
        with np.errstate(all="ignore"):
            yield
    except DebiasError:
        raise
    except Exception as error:
        raise DataError(f"Cannot build the formula's terms: {error}") from error


def _refuse_wide(formula: Formula, columns: Columns) -> None:
    """Count columns before an engine does: the contrasts of an id column alone can fill the memory."""
    widths = {factor: _least_width(formula, factor, columns) for factor in formula.factors}
    by_term = {":".join(f.code for f in term): math.prod(widths[f] for f in term) for term in formula.terms}
    refuse_columns(sum(by_term.values()), max(by_term, key=by_term.__getitem__))


def _least_width(formula: Formula, factor: Expression, columns: Columns) -> int:
    values = columns.get(factor.variable or "")
    if factor.computed:
        with suppress(DataError):  # the engine reports real mistakes
            first = formula.value_of(factor, take(dict(columns), slice(100)))
            if np.ndim(first) == 2:
                return np.shape(first)[1]
            if pd.Series(first).dtype.kind in "OmM":
                values = pd.Series(formula.value_of(factor, columns)).array
    if values is None or (values.dtype.kind in "biuf" and not factor.inside_c):
        return 1
    return max(len(values.categories if isinstance(values, pd.Categorical) else pd.Series(values).unique()) - 1, 1)


def refuse_columns(count: int, widest: str) -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"The formula makes {count:,} columns or more, and the limit is {MOST_COLUMNS:,}. The widest term is "
            f"{widest!r}. If it is an id, take it out, or pass it as absorb= or cluster=."
        )
