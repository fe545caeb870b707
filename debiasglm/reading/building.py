"""Learning a table's design and its basis, from all rows in memory or from the labelled rows of a Dask frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from debiasglm.arrays import Array
from debiasglm.checks.basis import orthonormal_basis, triangle
from debiasglm.data.blocks import block_slices, take
from debiasglm.data.partitions import Partitions
from debiasglm.errors import OptionError
from debiasglm.formula import transforms
from debiasglm.formula.design import Design, Matrix
from debiasglm.formula.expressions import Columns
from debiasglm.formula.patsy_design import PatsyDesign
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.covariates import Covariate
from debiasglm.reading.table import Table

#: A chunk with its design matrix, whose columns of predicted covariates are true on labelled rows only.
Evaluated = tuple[Chunk, Matrix]
Learn = Callable[[Columns, int], Design]
Complete = Callable[[Chunk], Columns]

_WITH_PREDICTIONS = "would mean one thing for labels and another for predictions"
ON_DASK = "would differ between the partitions of a Dask frame"


def design_class(engine: str) -> type[Design]:
    if engine == "patsy":
        return PatsyDesign
    from debiasglm.formula.formulaic_design import FormulaicDesign

    return FormulaicDesign


@dataclass(frozen=True)
class Built:
    """A design with its values on every chunk and on the labelled rows."""

    design: Design
    evaluated: Partitions[Evaluated]
    labeled_x: Array

    @classmethod
    def of(cls, table: Table, covariates: tuple[Covariate, ...], add_constant: bool, drop: list[str]) -> Built:
        formula = table.roles.formula
        learn = partial(design_class(formula.engine).learn, formula, add_constant=add_constant, drop=drop)
        labels = {c.name: c.true_plain(table.labeled.truths[c.name]) for c in covariates}
        complete = partial(_completed, covariates=covariates, labels=labels)
        return (cls._in_memory if table.chunks.in_memory else cls._lazily)(table, learn, complete, list(labels))

    @classmethod
    def _in_memory(cls, table: Table, learn: Learn, complete: Complete, predicted: list[str]) -> Built:
        (chunk,) = table.chunks
        columns = complete(chunk)
        table.roles.formula.refuse_misaligned(columns)
        design = learn(columns, len(chunk))
        # Predictions may be off in scale, so the labels alone tell center() or bs() about a predicted variable.
        if predicted and any(not set(predicted).isdisjoint(call.names) for call, _ in design.states()):
            transforms.copy_states(learn(*_weighted(complete(table.labeled), table.pi)), design, predicted)
        matrix = design.evaluate(columns, len(chunk))
        if predicted and design.has_transforms:
            part = design.restricted_to(predicted)
            _refuse_other_rows(part, complete(table.labeled), len(table.labeled), _WITH_PREDICTIONS)
        return cls(design, Partitions([(chunk, matrix)]), matrix(np.flatnonzero(chunk.labeled)))

    @classmethod
    def _lazily(cls, table: Table, learn: Learn, complete: Complete, predicted: list[str]) -> Built:
        labeled, count = complete(table.labeled), len(table.labeled)
        weighted = _weighted(labeled, table.pi) if predicted else (labeled, count)
        design = learn(*weighted)  # a level that these rows lack could not be estimated anyway
        design.evaluate(*weighted)  # what fails even here is a mistake in the formula, and should say so
        transforms.learn_across(design, table.chunks.map(complete), labeled, predicted)
        _refuse_other_rows(design, labeled, count, ON_DASK)
        evaluated = table.chunks.map(lambda chunk: (chunk, design.evaluate(complete(chunk), len(chunk))))
        built = cls(design, evaluated, design.evaluate(labeled, count)(slice(None)))
        built._compare_with_partitions()
        return built

    def _compare_with_partitions(self) -> None:
        """The labelled rows must get the same values among their partition's rows as among each other."""
        if self.design.has_transforms:
            there = np.vstack(self.evaluated.sum(lambda part: [part[1](np.flatnonzero(part[0].labeled))]))
            same = np.isclose(np.sort(there, 0), np.sort(self.labeled_x, 0), rtol=1e-9, atol=1e-13, equal_nan=True)
            if not same.all():
                raise other_rows_error(self.design.names[int(np.argmin(same.all(axis=0)))], ON_DASK)

    def basis(self, predicted: list[str]) -> Array:
        """The basis in which the labelled rows are orthonormal; predicted covariates enter its last columns only."""
        design = self.design
        design.refuse_undefined(self.labeled_x)
        order = np.argsort(design.columns_of(predicted), kind="stable")
        return orthonormal_basis(self.labeled_x, design.names, order, self._triangle_of_all)

    def _triangle_of_all(self) -> Array:
        width = len(self.design.names)

        def triangles(part: Evaluated) -> list[Array]:
            slices = block_slices(len(part[0]), width, 10 * width)
            factors = [triangle(np.nan_to_num(part[1](rows), posinf=0, neginf=0)) for rows in slices]
            return [triangle(np.vstack(factors))]

        return triangle(np.vstack(self.evaluated.sum(triangles)))


def _completed(chunk: Chunk, covariates: tuple[Covariate, ...], labels: dict[str, Array]) -> Columns:
    """A chunk's variables, with other rows' labels wherever a predicted one is unknown."""
    columns = chunk.variables
    for covariate in covariates:
        plain = np.resize(labels[covariate.name], len(chunk))
        if chunk.labeled.any():
            plain[chunk.labeled] = covariate.true_plain(chunk.truths[covariate.name])
        columns[covariate.name] = covariate.column(plain)
    return columns


def _weighted(labeled: Columns, pi: Array) -> tuple[Columns, int]:
    chosen = transforms.representative(pi)
    return take(dict(labeled), chosen), len(chosen)


def other_rows_error(term: str, consequence: str) -> OptionError:
    return OptionError(
        f"{term!r} uses other rows' values, as I(x - x.mean()) does, so it {consequence}. Use center(), "
        "standardize() or fixed numbers, or compute it as a column."
    )


def _refuse_other_rows(design: Design, labeled: Columns, count: int, consequence: str) -> None:
    if term := transforms.term_using_other_rows(design, labeled, count):
        raise other_rows_error(term, consequence)
