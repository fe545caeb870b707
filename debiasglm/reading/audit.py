"""The second pass over a table: tally the predictions, and check the labelled rows against all rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks import balance
from debiasglm.data.columns import Values
from debiasglm.errors import PastedLabelsWarning, SamplingError, warn
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.classes import Standard, unlabeled_classes
from debiasglm.reading.coding import Coding
from debiasglm.reading.table import Table
from debiasglm.reading.variables import Variables

# Fewer labels than this, or fewer outside the commonest class, often agree with a good model by chance.
_PASTED_LABELS, _PASTED_MINORITY = 100, 10


@dataclass(frozen=True)
class Audit:
    #: With the predictions tallied.
    variables: Variables
    #: For each prediction, the classes that it predicts and no labelled row has.
    unlabeled_classes: list[dict[Any, int]]
    pasted: tuple[str, ...] = ()
    #: The error to raise if the labelled rows contradict their probabilities.
    imbalance: SamplingError | None = None


def audit(table: Table, variables: Variables, standard: Standard) -> Audit:
    sampling, pi = table.sampling, table.pi
    is_complete = sampling.labeled == sampling.size
    groups = [ids for ids in table.identifiers["absorb"] + table.identifiers["by"] if isinstance(ids, Coding)]
    # Whole clusters may have been labelled or, where none are named, whole levels of a fixed effect.
    option = "cluster" if table.identifiers["cluster"] or groups else "absorb"
    unit_counts = [len(ids.index) for ids in table.identifiers[option]]
    answers = variables.answers(table.labeled)
    evidence = variables.evidence(answers)
    labeled = _watched(table.labeled, variables, evidence, groups)
    indicators = balance.Indicators.around({} if is_complete else labeled, set(table.labeled.complete))
    quartile = float(np.sort(pi)[len(pi) // 4])

    def tally(chunk: Chunk) -> tuple[Any, ...]:
        answers = variables.answers(chunk)
        encoded = variables.evidence(answers)
        return (
            tuple(p.tally(*both) for p, *both in zip(variables.predictions, answers, encoded, strict=True)),
            indicators.totals(_watched(chunk, variables, encoded, groups)),
            tuple(np.bincount(c, minlength=n) for c, n in zip(chunk.options[option], unit_counts, strict=True)),
            sampling.count_from(quartile, chunk),
        )

    def inverse_totals(chunk: Chunk) -> tuple[Array, float]:
        inverse = np.nan_to_num(1 / sampling.known_pi(chunk), nan=1 / sampling.least)
        watched = _watched(chunk, variables, variables.evidence(variables.answers(chunk)), groups)
        return indicators.totals(watched, inverse), inverse.sum()

    tallies, totals, unit_sizes, likely_rows = table.chunks.sum(tally)
    predictions = [
        p.tallied(t, sampling.size, e) for p, t, e in zip(variables.predictions, tallies, evidence, strict=True)
    ]
    result = Audit(replace(variables, predictions=tuple(predictions)), [{} for _ in predictions])
    if is_complete:
        return result

    classes = [
        unlabeled_classes(p.target, said, sampling.size, on_labeled, table.dtypes.get(p.target.name), standard)
        if said and p.target and variables.predicts_classes(p)
        else {}
        for p, (*_, said), on_labeled in zip(predictions, tallies, answers, strict=True)
    ]
    units = zip(table.labeled.options[option], unit_sizes, strict=True)
    clumps = max((balance.clumping(pi, codes, sizes) for codes, sizes in units), default=1.0)
    sampling.check_total(pi, clumps, (quartile, likely_rows))
    found = sampling.imbalance(indicators, labeled, pi, totals, lambda: table.chunks.sum(inverse_totals), clumps)
    if not found:
        return replace(result, unlabeled_classes=classes, pasted=_pasted(table, variables, evidence))
    name, condition, message = found
    for prediction, encoded in zip(predictions, evidence, strict=True):
        if condition == balance.GAPS and name.partition(" = ")[0] == prediction.column:
            gaps = int(np.isnan(encoded[:, 0]).sum())
            message = prediction.follows_labels(gaps, sampling.labeled, prediction.unusable, sampling.size)
    return replace(result, unlabeled_classes=classes, imbalance=SamplingError(message))


def _watched(
    chunk: Chunk, variables: Variables, evidence: tuple[Array, ...], groups: list[Coding]
) -> dict[str, Values]:
    """The variables on which the labelled rows should resemble the others."""
    watched = dict(chunk.complete)
    watched |= {
        option: chunk.options[option] for option in ("weights", "offset", "exposure") if option in chunk.options
    }
    for group, codes in zip(groups, chunk.options["by"] or chunk.options["absorb"], strict=False):
        watched[group.name] = pd.Categorical.from_codes(codes, group.index, validate=False)
    for prediction, encoded in zip(variables.predictions, evidence, strict=True):
        levels = prediction.words or (prediction.target.levels if prediction.target else ())
        for index, values in enumerate(encoded.T):
            suffix = f" = {levels[index]}" if encoded.shape[1] > 1 else ""
            watched.setdefault(prediction.column + suffix, values)
    return watched


def _pasted(table: Table, variables: Variables, evidence: tuple[Array, ...]) -> tuple[str, ...]:
    truths = {c.name: c.target.encode_true(table.labeled.truths[c.name]) for c in variables.covariates}
    truths[variables.outcome.name] = variables.labels
    pasted = []
    for prediction, encoded in zip(variables.predictions, evidence, strict=True):
        if prediction.target and np.array_equal(encoded, truths[prediction.target.name]) and _is_telling(encoded):
            pasted.append(prediction.column)
            warn(
                f"Column {prediction.column!r} equals the label on all {len(encoded):,} labelled rows. If labels "
                "were pasted over it, nothing is corrected and the intervals are far too short: use the model's "
                "own answers on every row.",
                PastedLabelsWarning,
            )
    return tuple(pasted)


def _is_telling(labels: Array) -> bool:
    """Whether these labels are so many and so varied that no model would get them all right."""
    commonest = np.unique(labels, axis=0, return_counts=True)[1].max()
    return len(labels) >= _PASTED_LABELS and len(labels) - commonest >= _PASTED_MINORITY
