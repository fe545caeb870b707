"""The second pass over a table: tally the predictions, and check the labelled rows against all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks import balance
from debiasglm.data import columns
from debiasglm.data.codebook import Codebook, Declared
from debiasglm.data.columns import Values
from debiasglm.data.identifiers import Identifiers
from debiasglm.errors import DataError, IdentificationError, PastedLabelsWarning, SamplingError, listing, rows, warn
from debiasglm.reading.chunks import BLANKS_FOR_NO, Chunk
from debiasglm.reading.table import Table
from debiasglm.reading.variables import Variables
from debiasglm.sample import Prediction
from debiasglm.sample.coding import Coding

# Fewer labels than this, or fewer outside the commonest class, often agree with a good model by chance.
_PASTED_LABELS, _PASTED_MINORITY = 100, 10


def audit(table: Table, variables: Variables, vetted: bool) -> Variables:
    """The variables with their predictions tallied. Raises if the labelled rows contradict their probabilities."""
    sampling, pi, predictions = table.sampling, table.pi, variables.predictions
    is_sample = 0 < sampling.labeled < sampling.size and not vetted
    # Whole clusters may have been labelled or, where none are named, whole levels of a fixed effect.
    option = "cluster" if table.identifiers["cluster"] else "absorb"
    unit_counts = [len(ids.index) for ids in table.identifiers[option]]
    groups = table.identifiers["by"]
    labeled = _watched(table.labeled, predictions, groups) if is_sample else {}
    indicators = balance.Indicators.around(labeled, set(table.labeled.complete))
    quartile = float(np.sort(pi)[len(pi) // 4])

    def tally(chunk: Chunk) -> tuple[Any, ...]:
        return (
            tuple(map(Prediction.tally, predictions, chunk.answers, chunk.decoded, strict=True)),
            indicators.totals(_watched(chunk, predictions, groups) if is_sample else {}),
            tuple(np.bincount(c, minlength=n) for c, n in zip(chunk.options[option], unit_counts, strict=True)),
            sampling.count_from(quartile, chunk),
        )

    tallies, totals, unit_sizes, likely_rows = table.chunks.sum(tally)
    decoded = [each[: sampling.labeled] for each in table.labeled.decoded]
    tallied = tuple(p.tallied(t, sampling.size, d) for p, t, d in zip(predictions, tallies, decoded, strict=True))
    if is_sample:
        for prediction, (*_, unused) in zip(predictions, tallies, strict=True):
            _refuse_unlabeled_class(prediction, unused, table)
        units = zip(table.labeled.options[option], unit_sizes, strict=True)
        clumps = max((balance.clumping(pi, codes, sizes) for codes, sizes in units), default=1.0)
        sampling.check_total(pi, clumps, (quartile, likely_rows))
        if len(totals):
            _refuse_imbalance(table, tallied, indicators, totals, clumps)
    return replace(variables, predictions=tallied)


def _refuse_imbalance(
    table: Table, predictions: tuple[Prediction, ...], indicators: balance.Indicators, totals: Array, clumps: float
) -> None:
    """Raise for the indicator that most plainly contradicts the probabilities, given its `totals` on all rows."""
    sampling, pi, groups = table.sampling, table.pi, table.identifiers["by"]
    share = totals / sampling.size
    totals_of = partial(indicators.totals, _watched(table.labeled, predictions, groups))

    def inverse_totals(chunk: Chunk) -> tuple[Array, float]:
        inverse = sampling.inverse(chunk)
        return indicators.totals(_watched(chunk, predictions, groups), inverse), inverse.sum()

    if sampling.varies:
        surprise = balance.weighted_imbalance(totals_of, pi, share, lambda: table.chunks.sum(inverse_totals), clumps)
    else:
        surprise = balance.surprise_if_uniform(totals_of(), totals, sampling.labeled, sampling.size) / clumps
    worst = int(np.argmax(surprise))
    if not balance.is_implausible(surprise[worst], len(totals)):
        return
    name, condition = indicators.describe(worst)
    for prediction, decoded in zip(predictions, table.labeled.decoded, strict=True):
        if (name, condition) == (prediction.column, balance.GAPS):
            raise prediction.follows_labels(decoded, sampling.size)
    cause = "do not match pi: weighted by 1/pi," if sampling.stated else "are not a uniform sample:"
    raise SamplingError(
        f"The labelled rows {cause} {name!r} {condition} on {totals_of(1 / pi)[worst] / np.sum(1 / pi):.1%} of the "
        f"labelled rows, against {share[worst]:.1%} of all rows. Pass each row's probability of being labelled as "
        "pi=, and cluster= if whole clusters were labelled."
    )


def _watched(
    chunk: Chunk, predictions: tuple[Prediction, ...], groups: list[Identifiers | Coding]
) -> dict[str, Values]:
    """The variables on which the labelled rows should resemble the others."""
    watched = dict(chunk.complete)
    watched |= {name: chunk.options[name] for name in ("weights", "offset", "exposure") if name in chunk.options}
    for group, codes in zip(groups, chunk.options["by"], strict=True):
        watched[group.name] = pd.Categorical.from_codes(codes, group.index, validate=False)
    for prediction, said, values in zip(predictions, chunk.answers, chunk.decoded, strict=True):
        if levels := prediction.levels:
            codes = np.fmin(values, len(levels)).astype(np.int8) + (np.isnan(values) & pd.notna(said))
            names = pd.Index([*levels, balance.GAPS, balance.OTHERS], object)
            values = pd.Categorical.from_codes(codes, names, validate=False)
        watched.setdefault(prediction.column, values)
    return watched


def _refuse_unlabeled_class(prediction: Prediction, unused: dict[Any, int], table: Table) -> None:
    """A regression cannot leave out a class that the user declared and the model finds."""
    target = prediction.target
    if target and target.discrete and prediction.main:
        declared = Codebook(target.name, "classes", Declared.by(table.dtypes.get(target.name)).classes)
        if found := {v: n for v, n in unused.items() if declared.position(v) >= 0 > target.position(v)}:
            raise DataError(
                f"Column {prediction.column!r} predicts {listing(found)} on {rows(sum(found.values()))}, but no "
                f"labelled row has that class of {target.name!r}. Label more rows or merge the class with another; "
                "if it is no class, take it out of the Categorical."
            )


def refuse_constant(variables: Variables, count: int) -> None:
    """Raise if the labels of a discrete variable are all the same."""
    if len((outcome := variables.outcome).levels) == 1:
        raise DataError(
            f"The outcome {outcome.name!r} is {outcome.levels[0]!r} on all {count:,} labelled rows, so nothing can be "
            f"said of what changes it. Label more rows; draw_sample() favours the rarer class. {BLANKS_FOR_NO}"
        )
    for covariate in variables.covariates:
        if not np.ptp(labels := variables.labels[covariate.name], axis=0).any():
            raise IdentificationError(
                f"The {count:,} labelled rows are too few to identify the term {covariate.name!r}: it is "
                f"{listing(covariate.target.levels or labels[0])} on all of them. Label more rows where it varies, "
                "or drop the term."
            )


def refuse_lone_levels(table: Table) -> None:
    """Raise if a factor has a level on one row, whose perfect fit would be blamed on some other term."""
    for name, (level, *_) in _rare_levels(table, lambda name: table.census.levels[name], 1).items():
        raise IdentificationError(
            f"{name!r} is {level!r} on one row only, which is too few to identify the term '{name}[T.{level}]' and its "
            "standard error. If it is mistyped, correct it; otherwise merge it with another level or leave the row out."
        )


def unlabeled_levels(table: Table) -> str:
    """A sentence on the levels that no labelled row has. Where one is the baseline, no term is named after it."""
    found = _rare_levels(table, lambda name: columns.counts(table.labeled.complete[name]), 0)
    return "".join(f" No labelled row has {name!r} at {listing(levels)}." for name, levels in found.items())


def _rare_levels(table: Table, counts_of: Callable[[str], dict[Any, int]], most: int) -> dict[str, list[Any]]:
    found = {}
    for name, coding in table.codings.items():
        if coding.levels and any(len(term) == 1 and term[0].variable == name for term in table.roles.formula.terms):
            counts = counts_of(name)
            sizes = np.bincount(coding.codes(pd.Categorical(list(counts))), list(counts.values()), len(coding.levels))
            if rare := [level for level, size in zip(coding.levels, sizes, strict=True) if size == most]:
                found[name] = rare
    return found


def pasted(table: Table, variables: Variables) -> tuple[str, ...]:
    """The predictions that equal their labels, each with a warning."""
    found = []
    for prediction, decoded in zip(variables.predictions, table.labeled.decoded, strict=True):
        labels = variables.labels[prediction.target.name] if prediction.target else None
        if labels is not None and np.array_equal(prediction.encode(decoded), labels) and _is_telling(decoded):
            found.append(prediction.column)
            warn(
                f"Column {prediction.column!r} equals the label on all {len(labels):,} labelled rows. If labels "
                "were pasted over it, nothing is corrected and the intervals are far too short: use the model's "
                "own answers on every row.",
                PastedLabelsWarning,
            )
    return tuple(found)


def _is_telling(labels: Array) -> bool:
    """Whether these labels are so many and so varied that no model would get them all right."""
    return (
        len(labels) >= _PASTED_LABELS and len(labels) - int(np.unique_counts(labels).counts.max()) >= _PASTED_MINORITY
    )
