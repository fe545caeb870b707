"""The outcome, the predicted covariates and their predictions, as the labelled rows show them."""

from dataclasses import dataclass
from typing import Any

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.columns import Values
from debiasglm.reading.building import ON_DASK, other_rows_error
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.codebook import Codebook
from debiasglm.reading.covariates import Covariate
from debiasglm.reading.outcome import Derivation, outcome_is_row_wise, outcome_target, outcome_values
from debiasglm.reading.predictions import Prediction
from debiasglm.reading.table import Table


@dataclass(frozen=True)
class Variables:
    outcome: Codebook
    outcome_is_predicted: bool
    #: The encoded outcome of the labelled rows.
    labels: Array
    covariates: tuple[Covariate, ...]
    predictions: tuple[Prediction, ...]
    #: Set if the outcome's main prediction is the left-hand side's expression of other predictions.
    derivation: Derivation | None

    @classmethod
    def learn(cls, table: Table, kind: str, more_classes: dict[Any, int]) -> Variables:
        roles, formula = table.roles, table.roles.formula
        left = [name for name in formula.variables_of(formula.outcome) if name in roles.predicted]
        derivation = _derivation(table, left) if left and formula.outcome.computed else None
        if derivation:
            labels = derivation.labels(table.labeled, table.pi)
        else:
            labels = table.labeled.truths[left[0]] if left else _observed_outcome(table)
        counts: dict[Any, int] = {}
        if Codebook("", kind).discrete and left:
            counts = more_classes | columns.counts(labels)
        elif Codebook("", kind).discrete:
            counts = table.chunks.sum(lambda chunk: columns.counts(outcome_values(formula, chunk.variables)))
        outcome = outcome_target(formula, kind, labels, counts, table.dtypes)

        predictions, derivation = _outcome_predictions(table, left, outcome, derivation)
        right = formula.variables_of(*formula.factors)
        covariates = tuple(_covariate(table, name) for name in right if name in roles.predicted)
        predictions += [p for c in covariates for p in _predictions(table, c.name, c.target)]
        predictions += [Prediction.learn(name, None, False, table.labeled.partial[name]) for name in roles.features]
        return cls(outcome, bool(left), outcome.encode_true(labels), covariates, tuple(predictions), derivation)

    def predicts_classes(self, prediction: Prediction) -> bool:
        """Whether a prediction could name more classes than the labels show."""
        target = prediction.target
        if not (target and target.discrete and prediction.main and prediction.on_scale):
            return False
        return target.kind != "binary" or not (target is self.outcome or target.is_yes_no)

    def answers(self, chunk: Chunk) -> list[Values]:
        """What each prediction says on a chunk's rows."""
        derived = [self.derivation.guesses(chunk)] if self.derivation else []
        return derived + [chunk.partial[prediction.column] for prediction in self.predictions[len(derived) :]]

    def evidence(self, answers: list[Values]) -> tuple[Array, ...]:
        return tuple(prediction.encode(values) for prediction, values in zip(self.predictions, answers, strict=True))


def _covariate(table: Table, name: str) -> Covariate:
    return Covariate.learn(name, table.labeled.truths[name], table.dtypes[name], table.roles.formula)


def _predictions(table: Table, name: str, target: Codebook, has_main: bool = True) -> list[Prediction]:
    named = enumerate(table.roles.predicted[name])
    return [Prediction.learn(c, target, has_main and not rank, table.labeled.partial[c]) for rank, c in named]


def _derivation(table: Table, names: list[str]) -> Derivation:
    covariates = [_covariate(table, name) for name in names]
    sources = [(c, next(iter(_predictions(table, c.name, c.target)), None)) for c in covariates]
    return Derivation(table.roles.formula, tuple(sources))


def _observed_outcome(table: Table) -> Values:
    """On the labelled rows, an outcome that is known everywhere. An expression of it sees all rows."""
    formula = table.roles.formula
    if formula.outcome.computed and table.chunks.in_memory:
        (chunk,) = table.chunks
        return outcome_values(formula, chunk.variables)[chunk.labeled]
    if formula.outcome.computed and not outcome_is_row_wise(formula, table.labeled.variables):
        raise other_rows_error(formula.outcome.code, ON_DASK)
    return outcome_values(formula, table.labeled.variables)


def _outcome_predictions(
    table: Table, names: list[str], outcome: Codebook, derivation: Derivation | None
) -> tuple[list[Prediction], Derivation | None]:
    """The predictions of the outcome, and the derivation if the main one goes through it."""
    direct = [p for name in names for p in _predictions(table, name, outcome, name == names[0])]
    if not derivation:
        return direct, None
    is_row_wise = derivation.is_row_wise(table.labeled)
    if not (is_row_wise or derivation.uses_only_averages or table.sampling.labeled == table.sampling.size):
        raise other_rows_error(outcome.name, "needs labels that most rows lack")
    if not derivation.applies_to_predictions(table.labeled, outcome):
        return direct, None
    if not is_row_wise:
        # It would mean something else on each set of rows, so the predictions serve as scores.
        return [Prediction.as_score(p.column, outcome, p.main, table.labeled.partial[p.column]) for p in direct], None
    mains = [table.roles.predicted[name][0] for name in names]
    main = Prediction.learn(", ".join(mains), outcome, True, derivation.guesses(table.labeled))
    return [main, *(prediction for prediction in direct if prediction.column not in mains)], derivation
