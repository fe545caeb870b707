"""Average predictions and slopes through the formula, overall or by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from debiasglm.arrays import Array
from debiasglm.data.columns import other_columns
from debiasglm.errors import DataError, FewLabelsWarning, OptionError, check_choice, listing, rows, warn
from debiasglm.estimates.estimate import Estimate
from debiasglm.fitting.analysis import Analysis
from debiasglm.options import column_list
from debiasglm.postestimation.averages import Average, Observations, Population
from debiasglm.postestimation.comparisons import Comparison, Contrast, comparison_for
from debiasglm.postestimation.predictions import refuse_absorbed
from debiasglm.postestimation.response import Response
from debiasglm.reading.chunks import read_variable
from debiasglm.sample import Codebook, Layout
from debiasglm.sample.coding import Coding, level_counts

#: Their covariance has the square of this many cells.
MOST_AVERAGES = 5000
_GROUP = "group="


def average_predictions(analysis: Analysis, by: Any) -> Estimate:
    refuse_absorbed(analysis.record)
    columns, groups = _read(analysis, [], column_list("by", by))
    population, plain = Population(analysis.regression, columns), Comparison([analysis.record.outcome], np.eye(1))
    index = _index(population.layout.outcome, plain.names, groups)
    numbers = _averages(analysis, population, groups, [plain])
    return Estimate(*numbers, index.droplevel(0) if index.nlevels > 1 else index, title="Average Predictions")


def average_slopes(analysis: Analysis, variables: Any, by: Any) -> Estimate:
    if not analysis.family.is_linear:  # or else the fixed effects cancel
        refuse_absorbed(analysis.record)
    layout = analysis.regression.sample.layout
    # drop_cols= may have left a variable no column.
    known = [name for name in analysis.variables if layout.design.columns_of([name]).any()]
    names = known if variables is None else column_list("variables", variables)
    for name in names:
        check_choice("variables", name, known)
    if not names:
        raise OptionError(f"Slopes need at least one variable, and the formula has [{listing(known, 10)}].")
    columns, groups = _read(analysis, layout.design.variables, column_list("by", by))
    population = Population(analysis.regression, columns)
    labeled = population.labeled()
    values = labeled.variables | columns
    moves = {name: comparison_for(name, values[name], layout, labeled) for name in names}
    flat = [name for name, move in moves.items() if move is None]
    note = f"There is no slope for {listing(flat)}, as there is none for text, a date or a step such as I(x > 0)."
    if flat and (variables is not None or len(flat) == len(names)):
        raise OptionError(f"{note} Compute the term as a column.")
    comparisons = [move for move in moves.values() if move]
    index = _index(population.layout.outcome, [name for each in comparisons for name in each.names], groups)
    numbers = _averages(analysis, population, groups, comparisons)
    return Estimate(*numbers, index, title="Average Slopes", notes=[note] * bool(flat))


@dataclass(frozen=True)
class Groups:
    """The groups of `by=`: the combinations of known columns that occur, times the levels of predicted ones."""

    #: A row for each group, with its value of each column.
    labels: pd.DataFrame
    #: The number of levels of each predicted column.
    predicted: dict[str, int]

    @property
    def count(self) -> int:
        return len(self.labels)

    def codes(self, observations: Observations) -> Array:
        codes = observations.variables.get(_GROUP, np.zeros(len(observations.x), np.intp))
        for name, levels in self.predicted.items():
            codes = codes * levels + np.rint(observations.covariates[name]).astype(np.intp)
        return codes

    def spread(self, x: Array, codes: Array) -> Any:
        """A matrix with a copy of the columns for each group, in which a row is zero outside its own group's."""
        if self.count == 1:
            return x
        size, width = x.shape
        places = (codes[:, None] * width + np.arange(width)).ravel()
        return sparse.csr_array((x.ravel(), places, np.arange(size + 1) * width), (size, self.count * width))


@dataclass(frozen=True)
class GroupMeans:
    """A quantity: a comparison by name, group and class, and then the indicator of each group."""

    response: Response
    comparison: Comparison
    groups: Groups

    def values(self, rows: Observations) -> Array:
        response, member = self.response, np.equal.outer(self.groups.codes(rows), np.arange(self.groups.count))
        each = [
            response.values(replace(rows, x=x)) * np.reshape(factor, (-1, 1))
            for factor, x in self.comparison.versions(rows)
        ]
        values = np.einsum("nkj,ng->nkgj", np.einsum("kv,vnj->nkj", self.comparison.matrix, each), member)
        return np.hstack([values.reshape(len(member), -1), member])

    def sums(self, rows: Observations) -> tuple[Array, Array]:
        response, groups, codes = self.response, self.groups, self.groups.codes(rows)
        members, totals, gradients = groups.spread(np.ones((len(codes), 1)), codes).T, [], []
        for factor, x in self.comparison.versions(rows):
            eta, weight = response.index(replace(rows, x=x)), (rows.weight * factor)[:, None]
            slope = response.slope(eta)
            totals.append(members @ (weight * response.at(eta)))
            gradient = groups.spread(x * weight, codes).T @ slope.reshape(len(x), -1)
            gradients.append(np.moveaxis(gradient.reshape(groups.count, x.shape[1], *slope.shape[1:]), 1, -1))
        total = np.tensordot(self.comparison.matrix, totals, 1).ravel()
        gradient = response.gradient(np.tensordot(self.comparison.matrix, gradients, 1)).reshape(len(total), -1)
        return np.append(total, members @ rows.weight), np.pad(gradient, ((0, groups.count), (0, 0)))


def _read(analysis: Analysis, variables: list[str], by: list[str]) -> tuple[dict[str, Any], Groups]:
    """The known variables and the group's code on each of the fit's rows, and the groups."""
    labels = pd.DataFrame(index=range(1))  # one group of all rows
    if not (variables or by):
        return {}, Groups(labels, {})
    analysis.require_memory("Moving a variable or grouping rows", "Use get_margeff(), or avg_predictions() alone.")
    layout, call = analysis.regression.sample.layout, analysis.call
    predicted = {covariate.name: covariate.target for covariate in layout.covariates}
    if call.spec.unit is not None:  # the table of units has only the columns that are asked for
        call = replace(call, spec=replace(call.spec, by=[name for name in by if name not in predicted]))
    used = call.used_rows(with_others=bool(by))
    if len(used.frame) != analysis.record.nobs:
        raise DataError(f"by= names {listing(by)}, which is missing for some units of the fit. Give them a group.")
    for name in by:
        if name not in used.frame:
            raise DataError(f"by= names {name!r}, which the fit's rows lack.{other_columns(name, used.frame.columns)}")
        if name in used.predicted and not (name in predicted and predicted[name].discrete):
            raise OptionError(
                f"{name!r} is known on labelled rows only, and by= takes it only as a covariate's classes."
            )
    names = [name for name in variables if name not in predicted]
    columns = {name: _values(column) for name, column in used.cleaned(names, layout)[names].items()}
    known = {name: _group_values(used.frame[name], layout) for name in by if name not in predicted}
    if known:
        grouped = pd.DataFrame(known).groupby(list(known))
        columns[_GROUP] = grouped.ngroup().to_numpy()
        labels = grouped.size().index.to_frame(index=False)
    factors = {name: predicted[name].levels for name in by if name in predicted}
    for name, levels in factors.items():
        labels = labels.merge(pd.Series(levels, name=name), how="cross")
    return columns, Groups(labels[by], {name: len(levels) for name, levels in factors.items()})


def _values(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _group_values(column: pd.Series, layout: Layout) -> Any:
    """A column as the model would read a factor, so that spellings of one level are one group."""
    name, formula = str(column.name), layout.design.formula
    values, gaps = read_variable(column, formula)
    if gaps.any():
        raise DataError(f"by= names {name!r}, which is missing on {rows(gaps.sum())} of the fit. Give them a group.")
    if not isinstance(values, pd.Categorical):
        return values
    return Coding.of_levels(name, level_counts(name, values, formula), column.dtype).apply(values)


def _index(outcome: Codebook, names: list[str], groups: Groups) -> pd.Index:
    """A label for each comparison, group and class."""
    shape = (len(names), groups.count, outcome.width)
    if (count := math.prod(shape)) > MOST_AVERAGES:
        raise OptionError(f"That is {count:,} averages, and the limit is {MOST_AVERAGES:,}. Ask for fewer groups.")
    name, group, level = np.indices(shape).reshape(3, -1)
    levels = [pd.Index(names, name="variable")[name]]
    levels += [pd.Index(values.tolist(), name=by)[group] for by, values in groups.labels.items()]
    if outcome.width > 1:
        levels.append(pd.Index(outcome.levels, name=outcome.name)[level])
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _averages(
    analysis: Analysis, population: Population, groups: Groups, comparisons: Sequence[Comparison]
) -> tuple[Array, Array, Array]:
    """Each comparison's mean by group and class, with their covariance and degrees of freedom."""
    record, width = analysis.record, population.layout.outcome.width
    absorbed = int(bool(record.absorbed))  # then the design's constant has no coefficient
    response, parts = Response(analysis.family, np.append([0.0] * absorbed, record.free)), []
    for comparison in comparisons:
        # Setting the only predicted variable to a level leaves nothing unknown.
        is_set = isinstance(comparison, Contrast) and record.predicted_covariates == [comparison.terms.variable]
        mean = population.average(GroupMeans(response, comparison, groups), is_known=is_set and not groups.predicted)
        size = len(mean.value) - groups.count
        parts.append(mean.divided(size + np.arange(size) // width % groups.count))
    mean = Average.joined(parts)
    covariance, df = replace(mean, gradient=mean.gradient[:, absorbed:]).uncertainty(analysis)
    if mean.noise is not None and not groups.labels.empty:
        is_corrected = np.concatenate([np.full(len(part.value), part.noise is not None) for part in parts])
        unknown = is_corrected & np.resize(np.repeat(_without_labels(population, groups), width), len(df))
        covariance[unknown] = covariance[:, unknown] = np.nan
    return mean.value, covariance, df


def _without_labels(population: Population, groups: Groups) -> Array:
    """Which groups have too few labels to show the noise of their correction."""
    few = np.bincount(groups.codes(population.labeled()), minlength=groups.count) < 2
    if few.any():
        warn(
            f"{few.sum():,} of {len(few):,} groups have fewer than two labelled rows, so averages that depend on a "
            "predicted covariate have no standard error there. Label more rows there, or merge groups.",
            FewLabelsWarning,
        )
    return few
