"""The design matrix, by either engine, with one set of columns and one state for every set of rows."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.blocks import spans, take
from debiasglm.data.columns import other_columns
from debiasglm.errors import DataError, DebiasError, IdentificationError, OptionError, listing, rows
from debiasglm.formula.expressions import INDEX, Columns, Expression, Term
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed

MOST_COLUMNS = 2000

#: Gives the design matrix of a slice or an index array of the rows.
Matrix = Callable[[Any], Array]


@dataclass
class Design(ABC):
    """The columns of a right-hand side, in patsy's order."""

    formula: Formula
    #: Each term's name, with its factors and the columns that the engine makes of it.
    term_factors: dict[str, Term]
    term_columns: dict[str, list[str]]
    #: The columns that the user asked to leave out.
    dropped: Collection[str] = field(default=(), kw_only=True)

    @classmethod
    def learn(
        cls, formula: Formula, columns: Columns, size: int, add_constant: bool, drop: Collection[str] = ()
    ) -> Design:
        """Fix the levels and the state of transforms on these rows."""
        _refuse_wide(formula, columns)
        terms = list(dict.fromkeys([(), *formula.terms] if add_constant else formula.terms))
        with _explained():
            design = cls._learn(formula, terms, columns, size)
        names = design.names
        refuse_columns(len(names), max(design.term_columns, key=lambda term: len(design.term_columns[term])))
        for name in drop:
            if name not in names:
                raise OptionError(f"drop_cols= names {name!r}, which the design lacks.{other_columns(name, names)}")
        design.dropped = [name for name in drop if not (add_constant and name == "Intercept")]
        if not design.names:
            raise OptionError("drop_cols= leaves the design without a column.")
        endogenous, instruments = map(design.columns_in, formula.stages())
        if instruments.sum() < endogenous.sum():
            raise IdentificationError(
                f"The endogenous columns ({listing(itertools.compress(names, endogenous))}) need at least as many "
                f"instruments besides the controls, and the formula has {instruments.sum()}."
            )
        return design

    @property
    def names(self) -> list[str]:
        return [name for names in self.term_columns.values() for name in names if name not in self.dropped]

    @property
    def terms(self) -> dict[str, slice]:
        """The place of each term among `names`."""
        widths = (sum(name not in self.dropped for name in names) for names in self.term_columns.values())
        return dict(zip(self.term_columns, spans(widths), strict=True))

    def evaluate(self, columns: Columns, size: int) -> Matrix:
        """Evaluate the transforms once on these rows. The result may hold NaN."""
        with _explained():
            matrix = self._evaluate(columns, size)
        if not self.dropped:
            return matrix
        kept = self._kept(*self.term_columns)
        return lambda chosen: matrix(chosen).T[kept].T

    def _kept(self, *terms: str) -> list[bool]:
        return [name not in self.dropped for term in terms for name in self.term_columns[term]]

    def matrix(self, columns: Columns) -> Array:
        return self.evaluate(columns, len(columns[INDEX]))(slice(None))

    @abstractmethod
    def contrasts(self, term: str) -> tuple[list[Any], Array] | None:
        """The levels of a term that is one factor, and the term's columns at each level."""

    @classmethod
    @abstractmethod
    def _learn(cls, formula: Formula, terms: list[Term], columns: Columns, size: int) -> Design: ...

    @abstractmethod
    def _evaluate(self, columns: Columns, size: int) -> Matrix: ...

    @abstractmethod
    def states(self) -> list[tuple[Expression, dict[str, Any]]]:
        """Each call of a transform that learns from the rows, such as `center(x)`, with its live state."""

    def to_plain(self) -> dict[str, Any]:
        """What the design has learnt, without any object of this package or of the engine."""
        ends = itertools.pairwise(itertools.accumulate(map(len, self.term_columns.values()), initial=0))
        return {
            "names": list(itertools.chain(*self.term_columns.values())),
            "terms": dict(zip(self.term_columns, ends, strict=True)),
            "factors": {name: [factor.code for factor in term] for name, term in self.term_factors.items()},
            "dropped": list(self.dropped),
        }

    def _restore_terms(self, plain: dict[str, Any]) -> None:
        self.term_factors = {name: tuple(map(Expression.parse, codes)) for name, codes in plain["factors"].items()}
        self.term_columns = {name: plain["names"][slice(*span)] for name, span in plain["terms"].items()}
        self.dropped = plain.get("dropped", ())

    @classmethod
    @abstractmethod
    def from_plain(cls, formula: Formula, plain: dict[str, Any]) -> Design: ...

    @property
    def factors(self) -> list[Expression]:
        return list(dict.fromkeys(itertools.chain(*self.term_factors.values())))

    @property
    def variables(self) -> list[str]:
        return self.formula.variables_of(*self.factors)

    @property
    def has_transforms(self) -> bool:
        return any(factor.computed for term in self.term_factors.values() for factor in term)

    def restricted_to(self, variables: Iterable[str]) -> Design:
        """The design of just those terms that depend on any of some variables."""
        return self.with_terms(self._terms_of(variables))

    def with_terms(self, terms: list[str]) -> Self:
        factors = {term: self.term_factors[term] for term in terms}
        return replace(self, term_factors=factors, term_columns={term: self.term_columns[term] for term in terms})

    def columns_of(self, variables: Iterable[str]) -> Array:
        """The mask of the columns that depend on any of some variables."""
        return self.columns_in({frozenset(self.term_factors[term]) for term in self._terms_of(variables)})

    def columns_in(self, terms: Collection[frozenset[Expression]]) -> Array:
        """The mask of the columns of some terms, each given as the set of its factors."""
        mask = np.zeros(len(self.names), bool)
        for term, span in self.terms.items():
            mask[span] = frozenset(self.term_factors[term]) in terms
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
        raise DataError(f"Cannot build the formula's terms: {as_typed(str(error))}") from error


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


def unseen_levels(code: str, values: Any, levels: Iterable[Any]) -> DataError:
    return DataError(
        f"{code} is missing or has a level that the model has not seen on {rows(len(values))}: "
        f"{listing(pd.unique(values))}. The model knows {listing(levels)}."
    )


def refuse_columns(count: int, widest: str) -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"The formula makes {count:,} columns or more, and the limit is {MOST_COLUMNS:,}. The widest term is "
            f"{widest!r}. If it is an id, take it out, or pass it as absorb= or cluster=."
        )
