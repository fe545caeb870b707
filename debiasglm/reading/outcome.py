"""The left-hand side, which is encoded here because both engines mishandle gaps, booleans and words."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.blocks import take
from debiasglm.data.codebook import Codebook, Declared, spelling
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, listing, rows
from debiasglm.formula import transforms
from debiasglm.formula.expressions import Columns, Expression
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.spec import Spec
from debiasglm.reading.table import Table
from debiasglm.sample import Prediction
from debiasglm.sample.covariates import Covariate

#: Each predicted variable of an expression with its main prediction, if it has one.
type Sources = tuple[tuple[Covariate, Prediction | None], ...]

_RESCALED = re.compile(r"(?:center|standardize|scale)\(([^,]*)(?:, *ddof *= *\d)?\)")


def _declared(formula: Formula, labels: Values, dtypes: dict[str, Any]) -> Declared:
    """What the outcome's dtype says of its classes, and what `C()` says on top of that."""
    made = labels.dtype if formula.outcome.computed and getattr(labels, "ordered", False) else None
    declared = Declared.by(dtypes.get(formula.outcome.variable or "", made), formula.strings)
    baseline, levels = formula.outcome_contrast()
    if levels is not None:
        declared = replace(declared, classes=tuple(levels), ordered=True)
        listed = Codebook("", "classes", declared.classes)
        if others := [label for label in columns.counts(labels) if listed.position(label) < 0]:
            raise DataError(f"{formula.outcome.code} leaves out the labels {listing(others)}. List them too.")
    return replace(declared, baseline=baseline)


def outcome_codebook(table: Table, spec: Spec, labels: Values) -> Codebook:
    """The outcome's classes or scale, given what its family takes."""
    formula, kind = table.roles.formula, spec.outcome
    declared = _declared(formula, labels, table.dtypes)
    if not table.sampling.labeled or spec.vetted:  # a plan is the same for either event, and a saved fit has chosen
        declared = replace(declared, ordered=True)
    name = formula.outcome.bare or as_typed(formula.outcome.code)
    numbers = columns.numbers_or_nan(labels, columns.answer_key)
    is_whole = (numbers == 0) | (numbers == 1)
    if kind in ("binary", "share"):
        kind = "share" if ((numbers >= 0) & (numbers <= 1)).all() and not is_whole.all() else "binary"
    if not Codebook(name, kind).discrete:
        return Codebook(name, kind, zero_or_one=bool(is_whole.all()))
    counts = columns.counts(labels)
    if kind == "binary" and len(set(map(columns.answer_key if columns.are_answers(counts) else spelling, counts))) > 2:
        raise DataError(
            f"The outcome {name!r} must be 0/1, true/false, two words or a share, but it has the values "
            f"{listing(counts)}. Recode it, or choose another family=: 'ols', 'poisson', 'ordinal' or 'mnlogit'."
        )
    outcome = Codebook.of_classes(name, kind, counts, declared, spec.open_classes)
    is_stated = outcome.is_yes_no or declared.ordered or declared.baseline is not None
    if kind == "binary" and len(outcome.levels) > 1 and not is_stated:
        code = formula.outcome.inside_c or as_typed(formula.outcome.code)
        raise DataError(
            f"The outcome {name!r} has the values {listing(outcome.levels)}, and nothing says which is the event. "
            f"On the left of the formula, write {' or '.join(f'I({code} == {level!r})' for level in outcome.levels)}."
        )
    return outcome


def outcome_values(formula: Formula, variables: Columns) -> Values:
    """The outcome on rows where all its variables are known."""
    if formula.outcome.variable:
        return variables[formula.outcome.variable]
    values, gaps = columns.clean(formula.evaluate(formula.outcome, variables))
    if gaps.any():
        raise DataError(f"The outcome {formula.outcome.code!r} is NaN on {rows(gaps.sum())}. Change the expression.")
    return values


def _true(sources: Sources, labeled: Chunk) -> dict[str, Values]:
    return labeled.variables | {c.name: c.column(c.true_plain(labeled.truths[c.name])) for c, _ in sources}


@dataclass(frozen=True)
class Derivation:
    """An outcome that is an expression of predicted variables, such as `np.log(y)` or `I(rating > 3)`."""

    formula: Formula
    sources: Sources
    #: Whether it takes a statistic of the whole column, as `center(y)` does.
    uses_all_rows: bool

    @classmethod
    def of(cls, formula: Formula, sources: Sources, labeled: Chunk, vetted: bool) -> Derivation:
        rescaled = _RESCALED.fullmatch(formula.outcome.code)
        inner, variables = Expression.parse(rescaled[1]) if rescaled else formula.outcome, _true(sources, labeled)
        formula.value_of(inner, variables)  # what fails even here is a mistake, and should say so
        is_row_wise = transforms.is_row_wise(partial(formula.value_of, inner), variables, formula.variables_of(inner))
        if not (is_row_wise or vetted):
            raise transforms.other_rows_error(formula.outcome.code, [covariate.name for covariate, _ in sources])
        return cls(formula, sources, bool(rescaled) or not is_row_wise)

    def labels(self, labeled: Chunk, pi: Array) -> Values:
        """The true outcome on the labelled rows. Weighted by 1/pi, they give `center(y)` the mean of all rows."""
        repeated = transforms.representative(pi) if self.uses_all_rows else np.arange(len(pi))
        values = outcome_values(self.formula, take(_true(self.sources, labeled), repeated))
        return values[np.searchsorted(repeated, np.arange(len(pi)))]

    def guesses(self, chunk: Chunk) -> Values:
        """The expression of the predictions, missing where one of them is unusable."""
        decoded = [prediction.decoder(chunk.partial[prediction.column]) for _, prediction in self.sources if prediction]
        unusable = np.isnan(np.array(decoded)).any(axis=0)
        plain = [
            np.where(unusable, covariate.bounds[0], covariate.plain(each[:, None]))
            for (covariate, _), each in zip(self.sources, decoded, strict=True)
        ]
        values, gaps = self._given(chunk, plain)
        if isinstance(values, pd.Categorical):
            return pd.Categorical.from_codes(np.where(unusable, -1, values.codes), values.categories)
        if [covariate.target.kind for covariate, _ in self.sources] == ["binary"]:
            # A probability predicts the expression's mean: `I(y == 1)` of 0.9 is 0.9, not false.
            (if_no, _), (if_yes, _) = (self._given(chunk, [np.full(len(chunk), value)]) for value in (0.0, 1.0))
            values, gaps = if_no + decoded[0] * np.subtract(if_yes, if_no, dtype=float), unusable
        return np.where(unusable | gaps | np.isinf(values), np.nan, values)

    def _given(self, chunk: Chunk, plain: list[Array]) -> tuple[Values, Array]:
        guessed = {c.name: c.column(values) for (c, _), values in zip(self.sources, plain, strict=True)}
        return columns.clean(self.formula.evaluate(self.formula.outcome, chunk.variables | guessed))

    def applies_to_predictions(self, labeled: Chunk, outcome: Codebook) -> bool:
        """False if the prediction is a score, or already predicts the expression, as 0/1 does `rating > 3`."""
        if self.uses_all_rows or not all(prediction and prediction.on_scale for _, prediction in self.sources):
            return False
        covariate, prediction = self.sources[0]
        if prediction is None or not outcome.is_yes_no or covariate.target.kind == "binary":
            return True
        said = columns.numbers_or_nan(labeled.partial[prediction.column], columns.answer_key)
        is_wider = covariate.target.discrete or covariate.bounds[0] < 0 or covariate.bounds[1] > 1
        return not (is_wider and not np.isnan(said).all() and not ((said < 0) | (said > 1)).any())
