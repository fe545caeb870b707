"""The left-hand side, which is encoded here because both engines mishandle gaps, booleans and words."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.blocks import take
from debiasglm.data.columns import Values
from debiasglm.errors import DataError, rows
from debiasglm.formula.expressions import INDEX, Columns
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import as_typed
from debiasglm.formula.transforms import is_row_wise, representative
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.codebook import Codebook
from debiasglm.reading.covariates import Covariate
from debiasglm.reading.predictions import Prediction

_AVERAGES = re.compile(r"\b(center|standardize|scale|zscore|(nan)?(mean|median|std|var|quantile|percentile)|qcut)\(")
_POSITIONAL = re.compile(r"\b(groupby|rolling|expanding|ewm|rank\w*|shift|diff|lag|cum\w+|sum|min|max|len)\(")


def outcome_target(
    formula: Formula, kind: str, labels: Values, counts: dict[Any, int], dtypes: dict[str, Any]
) -> Codebook:
    """The outcome's target; `counts` of its true values matter for a discrete one only."""
    name = formula.outcome.bare or as_typed(formula.outcome.code)
    if not Codebook(name, kind).discrete:
        return Codebook(name, kind, zero_or_one=_are_zero_or_one(labels))
    dtype = labels.dtype if formula.outcome.computed and getattr(labels, "ordered", False) else None
    return Codebook.with_levels(name, kind, counts, dtypes.get(formula.outcome.variable or "", dtype), formula.strings)


def _are_zero_or_one(labels: Values) -> bool:
    if isinstance(labels, pd.Categorical):
        return columns.are_answers(columns.counts(labels))
    return bool(((labels == 0) | (labels == 1)).all())


def outcome_values(formula: Formula, variables: Columns) -> Values:
    """The outcome on rows where all its variables are known."""
    if formula.outcome.variable:
        return variables[formula.outcome.variable]
    values, gaps = columns.clean(formula.evaluate(formula.outcome, variables))
    if gaps.any():
        raise DataError(f"The outcome {formula.outcome.code!r} is NaN on {rows(gaps.sum())}. Change the expression.")
    return values


def outcome_is_row_wise(formula: Formula, variables: Columns) -> bool:
    """Whether the outcome depends on a row's own values only, unlike `I(y > y.median())`."""
    return is_row_wise(lambda some, _: outcome_values(formula, some), variables, len(variables[INDEX]))


@dataclass(frozen=True)
class Derivation:
    """An outcome that is an expression of predicted variables, such as `np.log(y)` or `I(rating > 3)`."""

    formula: Formula
    #: Each predicted variable with its main prediction, if there is one on its scale.
    sources: tuple[tuple[Covariate, Prediction | None], ...]

    def labels(self, labeled: Chunk, pi: Array) -> Values:
        """The true outcome on the labelled rows, on which `center(y)` or `y.median()` describe all rows."""
        repeated = representative(pi)
        values = outcome_values(self.formula, take(self._true_variables(labeled), repeated))
        return values[np.searchsorted(repeated, np.arange(len(pi)))]

    def _true_variables(self, labeled: Chunk) -> dict[str, Values]:
        return labeled.variables | {c.name: c.column(c.true_plain(labeled.truths[c.name])) for c, _ in self.sources}

    def is_row_wise(self, labeled: Chunk) -> bool:
        return outcome_is_row_wise(self.formula, self._true_variables(labeled))

    @property
    def uses_only_averages(self) -> bool:
        """Whether all it takes from other rows is a mean or a quantile, which the labelled rows can estimate."""
        code = self.formula.outcome.code
        return bool(_AVERAGES.search(code)) and not _POSITIONAL.search(code)

    def guesses(self, chunk: Chunk) -> Values:
        """The expression of the predictions, missing where one of them is unusable."""
        encoded = [prediction.encode(chunk.partial[prediction.column]) for _, prediction in self.sources if prediction]
        unusable = np.logical_or.reduce([np.isnan(each[:, 0]) for each in encoded])
        plain = [
            np.where(unusable, covariate.bounds[0], covariate.plain(np.nan_to_num(each)))
            for (covariate, _), each in zip(self.sources, encoded, strict=True)
        ]
        values, gaps = self._given(chunk, plain)
        if isinstance(values, pd.Categorical):
            return pd.Categorical.from_codes(np.where(unusable, -1, values.codes), values.categories)
        if [covariate.target.kind for covariate, _ in self.sources] == ["binary"]:
            # A probability predicts the expression's mean: `I(y == 1)` of 0.9 is 0.9, not false.
            (if_no, _), (if_yes, _) = (self._given(chunk, [np.full(len(chunk), value)]) for value in (0.0, 1.0))
            values, gaps = if_no + encoded[0][:, 0] * np.subtract(if_yes, if_no, dtype=float), unusable
        return np.where(unusable | gaps | np.isinf(values), np.nan, values)

    def _given(self, chunk: Chunk, plain: list[Array]) -> tuple[Values, Array]:
        guessed = {c.name: c.column(values) for (c, _), values in zip(self.sources, plain, strict=True)}
        return columns.clean(self.formula.evaluate(self.formula.outcome, chunk.variables | guessed))

    def applies_to_predictions(self, labeled: Chunk, outcome: Codebook) -> bool:
        """False if the prediction is a score, or already predicts the expression, as 0/1 does `rating > 3`."""
        if not all(prediction and prediction.on_scale for _, prediction in self.sources):
            return False
        return not self.predicts_expression(labeled, outcome)

    def predicts_expression(self, labeled: Chunk, outcome: Codebook) -> bool:
        """Whether a yes/no outcome of a wider variable has a prediction that stays between 0 and 1."""
        covariate, prediction = self.sources[0]
        if prediction is None or not (outcome.is_yes_no and covariate.target.kind == "number"):
            return False
        said = columns.numbers_or_nan(labeled.partial[prediction.column], columns.answer_key)
        return (covariate.bounds[0] < 0 or covariate.bounds[1] > 1) and not ((said < 0) | (said > 1)).any()
