"""Learning a table's design and its basis, from all rows in memory or from the labelled rows of a Dask frame."""

from functools import partial

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks.basis import dependence, orthonormal_basis, triangle
from debiasglm.data.blocks import block_slices, take
from debiasglm.data.partitions import Partitions
from debiasglm.errors import IdentificationError
from debiasglm.formula import transforms
from debiasglm.formula.design import Design, Matrix
from debiasglm.formula.engines import design_class
from debiasglm.formula.expressions import Columns
from debiasglm.options import column_list
from debiasglm.reading import audit
from debiasglm.reading.chunks import Chunk, read_variables
from debiasglm.reading.sampling import Sampling
from debiasglm.reading.spec import Spec
from debiasglm.reading.table import Table
from debiasglm.reading.variables import Variables
from debiasglm.sample import Layout
from debiasglm.sample.coding import Coding
from debiasglm.sample.covariates import Covariate

#: Each chunk with its design matrix, whose columns of predicted covariates are true on labelled rows only.
type Matrices = Partitions[tuple[Chunk, Matrix]]


def learn_layout(spec: Spec, table: Table, variables: Variables) -> tuple[Layout, Matrices, Array]:
    """The layout, and the design on every chunk and on the labelled rows."""
    covariates, outcome, sampling = variables.covariates, variables.outcome, table.sampling
    add_constant, drop = bool(table.roles.absorb) or spec.outcome == "ordered", column_list("drop_cols", spec.drop_cols)
    design, matrices, labeled_x = _learn_design(table, covariates, add_constant, drop)
    if sampling.labeled and not (drop or spec.vetted) and (sampling.labeled < sampling.size or outcome.discrete):
        audit.refuse_lone_levels(table)
    try:
        basis = _learn_basis(design, matrices, labeled_x, [c.name for c in covariates], sampling)
    except IdentificationError as error:
        raise IdentificationError(f"{error}{audit.unlabeled_levels(table)}") from None
    codings = table.codings | {covariate.name: covariate.coding for covariate in covariates}
    layout = Layout(design, basis, codings, outcome, variables.outcome_is_predicted, covariates, variables.predictions)
    return layout, matrices, labeled_x


def _learn_design(
    table: Table, covariates: tuple[Covariate, ...], add_constant: bool, drop: list[str]
) -> tuple[Design, Matrices, Array]:
    """The design, and its values on every chunk and on the labelled rows."""
    formula = table.roles.formula
    learn = partial(design_class(formula.engine).learn, formula, add_constant=add_constant, drop=drop)
    labels = {c.name: c.true_plain(table.labeled.truths[c.name]) for c in covariates}
    complete = partial(_completed, covariates=covariates, labels=labels)
    labeled, predicted = complete(table.labeled), list(labels)

    def learn_weighted() -> Design:
        chosen = transforms.representative(table.pi) if predicted else np.arange(len(table.labeled))
        return learn(take(dict(labeled), chosen), len(chosen))

    if not table.chunks.in_memory:
        design = learn_weighted()  # a level that these rows lack could not be estimated anyway
        design.matrix(labeled)  # what fails even here is a mistake in the formula, and should say so
        transforms.learn_across(design, table.chunks.map(complete), labeled, predicted)
        transforms.refuse_other_rows(design, labeled, predicted)
        matrices = table.chunks.map(lambda chunk: (chunk, design.evaluate(complete(chunk), len(chunk))))
        return design, matrices, design.matrix(labeled)

    (chunk,) = table.chunks
    columns = complete(chunk)
    formula.refuse_misaligned(columns)
    design = learn(columns, len(chunk))
    # Predictions may be off in scale, so the labels alone tell center() or bs() about a predicted variable.
    if any(not set(predicted).isdisjoint(call.names) for call, _ in design.states()):
        transforms.copy_states(learn_weighted(), design, predicted)
    if predicted and design.has_transforms:
        transforms.refuse_other_rows(design.restricted_to(predicted), labeled, predicted)
    matrix = design.evaluate(columns, len(chunk))
    return design, Partitions([(chunk, matrix)]), matrix(chunk.chosen)


def _learn_basis(design: Design, matrices: Matrices, x: Array, predicted: list[str], sampling: Sampling) -> Array:
    """The basis in which the rows `x` are orthonormal; predicted covariates enter its last columns only."""
    width = len(design.names)

    def triangles(part: tuple[Chunk, Matrix]) -> list[Array]:
        slices = block_slices(len(part[0]), width, 10 * width)
        factors = [triangle(np.nan_to_num(part[1](rows), posinf=0, neginf=0)) for rows in slices]
        return [triangle(np.vstack(factors))]

    def of_all_rows() -> Array:
        return triangle(np.vstack(matrices.sum(triangles)))

    design.refuse_undefined(x)
    order = np.argsort(design.columns_of(predicted), kind="stable")
    if not sampling.labeled and dependence(triangle(x), design.names):  # a spread of rows can miss a rare level
        x = of_all_rows() * np.sqrt(width / sampling.size)
    return orthonormal_basis(x, design.names, order, of_all_rows)


def new_matrix(design: Design, codings: dict[str, Coding], frame: pd.DataFrame) -> Array:
    """The design, not in the basis, of new rows that hold true values. A row with a gap is NaN."""
    variables, kept = read_variables(frame, design.variables, design.formula)
    result = np.full((len(frame), len(design.names)), np.nan, order="F")
    if kept.any():
        variables |= {name: codings.get(name, Coding(name)).apply(variables[name]) for name in design.variables}
        result[slice(None) if kept.all() else kept] = design.matrix(variables)
    return result


def _completed(chunk: Chunk, covariates: tuple[Covariate, ...], labels: dict[str, Array]) -> Columns:
    """A chunk's variables, with other rows' labels wherever a predicted one is unknown."""
    columns = chunk.variables
    for covariate in covariates:
        plain = np.resize(labels[covariate.name], len(chunk))
        if chunk.labeled.any():
            plain[chunk.labeled] = covariate.true_plain(chunk.truths[covariate.name])
        columns[covariate.name] = covariate.column(plain)
    return columns
