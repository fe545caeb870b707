"""The outcome, the predicted covariates and their predictions, as the labelled rows show them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns, outliers
from debiasglm.data.codebook import Codebook
from debiasglm.data.columns import Values
from debiasglm.formula import transforms
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.outcome import Derivation, outcome_codebook, outcome_values
from debiasglm.reading.spec import Spec
from debiasglm.reading.table import Table
from debiasglm.sample import Prediction
from debiasglm.sample.covariates import Covariate


@dataclass(frozen=True)
class Variables:
    outcome: Codebook
    outcome_is_predicted: bool
    covariates: tuple[Covariate, ...]
    #: The encoded outcome and predicted covariates of the labelled rows, by name.
    labels: dict[str, Array]
    predictions: tuple[Prediction, ...]
    #: Set if the outcome's main prediction is the left-hand side's expression of other predictions.
    derivation: Derivation | None

    @classmethod
    def learn(cls, table: Table, spec: Spec) -> Variables:
        roles, formula = table.roles, table.roles.formula
        left = [name for name in formula.variables_of(formula.outcome) if name in roles.predicted]
        derivation = _derivation(table, left, spec.vetted) if left and formula.outcome.computed else None
        if derivation:
            values = every = derivation.labels(table.labeled, table.pi)
        elif left:
            values = every = table.labeled.truths[left[0]]
        else:
            values, every = _observed_outcome(table, spec.outcome)
        outcome = outcome_codebook(table, spec, every)
        labels = {outcome.name: outcome.encode_true(values)}
        predictions, derivation = _outcome_predictions(table, left, outcome, labels[outcome.name], derivation)

        covariates = []
        for name in formula.variables_of(*formula.factors):
            if name in roles.predicted:
                covariate, labels[name], own = _covariate(table, name, roles.predicted[name])
                covariates.append(covariate)
                predictions += own
        predictions += _predictions(table, roles.features, None, np.hstack(list(labels.values())), False)
        return cls(outcome, bool(left), tuple(covariates), labels, tuple(predictions), derivation)

    def decoded(self, chunk: Chunk) -> Chunk:
        """A chunk with what each prediction says on its rows, and how that is read."""
        answers = [self.derivation.guesses(chunk)] if self.derivation else []
        answers += [chunk.partial[prediction.column] for prediction in self.predictions[len(answers) :]]
        decoded = (prediction.decoder(values) for prediction, values in zip(self.predictions, answers, strict=True))
        return replace(chunk, answers=tuple(answers), decoded=tuple(decoded))


def _covariate(table: Table, name: str, predicted_by: list[str]) -> tuple[Covariate, Array, list[Prediction]]:
    """A predicted variable that the formula computes with, its encoded labels and its predictions."""
    truths = table.labeled.truths[name]
    covariate = Covariate.learn(name, truths, table.dtypes.get(name), table.roles.formula)
    labels = covariate.target.encode_true(truths)
    return covariate, labels, _predictions(table, predicted_by, covariate.target, labels)


def _predictions(
    table: Table, names: list[str], target: Codebook | None, labels: Array, has_main: bool = True
) -> list[Prediction]:
    found: list[Prediction] = []
    for name in names:
        prediction = Prediction.learn(name, target, has_main and not found, table.labeled.partial[name], labels)
        found.append(_fenced(table, prediction, labels))
    return found


def _fenced(table: Table, prediction: Prediction, labels: Array) -> Prediction:
    """A prediction without the wild numbers of its whole column."""
    name, decoder = prediction.column, prediction.decoder
    if decoder.numbers != (-np.inf, np.inf):
        return prediction
    if decoder.excerpt.pattern is None and name in table.census.histograms:
        counts = table.census.histograms[name]
    else:
        bare, is_whole = replace(decoder, classes=None), table.chunks.in_memory
        counts = table.chunks.sum(lambda chunk: outliers.histogram(bare(chunk.partial[name]), is_whole))
    real = slice(table.sampling.labeled)  # guessed labels would follow any wild number
    fences = outliers.fences(counts, decoder(table.labeled.partial[name][real]), labels[real])
    return replace(prediction, decoder=replace(decoder, numbers=fences))


def _derivation(table: Table, names: list[str], vetted: bool) -> Derivation:
    sources = []
    for name in names:
        covariate, _, main = _covariate(table, name, table.roles.predicted[name][:1])
        sources.append((covariate, main[0] if main else None))
    return Derivation.of(table.roles.formula, tuple(sources), table.labeled, vetted)


def _observed_outcome(table: Table, kind: str) -> tuple[Values, Values]:
    """An outcome that is known everywhere, on the labelled rows and on rows that show all its classes."""
    formula = table.roles.formula
    if table.chunks.in_memory:  # an expression sees all rows
        (chunk,) = table.chunks
        every = outcome_values(formula, chunk.variables)
        return every[chunk.chosen], every
    values = outcome_values(formula, table.labeled.variables)
    evaluate, names = partial(formula.value_of, formula.outcome), formula.variables_of(formula.outcome)
    if formula.outcome.computed and not transforms.is_row_wise(evaluate, table.labeled.variables, names):
        raise transforms.other_rows_error(formula.outcome.code, [])
    if kind not in ("classes", "ordered") and (kind != "binary" or len(columns.counts(values)) > 1):
        return values, values
    distinct = table.chunks.sum(lambda chunk: [pd.unique(outcome_values(formula, chunk.variables))])
    return values, columns.concatenate([values, *distinct])


def _outcome_predictions(
    table: Table, names: list[str], outcome: Codebook, labels: Array, derivation: Derivation | None
) -> tuple[list[Prediction], Derivation | None]:
    """The predictions of the outcome, and the derivation if the main one goes through it."""
    given = [table.roles.predicted[name] for name in names]
    if derivation and derivation.applies_to_predictions(table.labeled, outcome):
        name = ", ".join(each[0] for each in given)
        guesses = derivation.guesses(table.labeled)
        main = Prediction.learn(name, outcome, True, guesses, labels)  # its sources have no wild numbers left
        others = _predictions(table, [name for each in given for name in each[1:]], outcome, labels, False)
        return [main, *others], derivation
    direct = _predictions(table, [name for each in given for name in each], outcome, labels)
    if derivation and derivation.uses_all_rows:
        # It would mean something else for the predictions, so they serve as scores.
        direct = [replace(prediction, on_scale=False) for prediction in direct]
    return direct, None
