"""From documents to a `Sample` of units, on which every method then runs unchanged.

A unit counts as labelled if any of its documents is. Its "true" aggregate is then an unbiased estimate, and the
noise that this adds to squares is handed over to be taken out again.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.source import Source
from debiasglm.errors import QUIET, DebiasError
from debiasglm.learners.evidence import gathered, with_evidence
from debiasglm.learners.text import read_with_text
from debiasglm.moments import Family
from debiasglm.reading import Block, Codebook, Prediction, Sample, Spec, read_sample
from debiasglm.reading.positions import kept_rows
from debiasglm.reading.sample import Noise
from debiasglm.units.documents import Totals, read_documents
from debiasglm.units.draws import Draw
from debiasglm.units.linearity import outcome_at, refuse_nonlinear
from debiasglm.units.plan import PREDICTED, Plan, refuse_without_unit
from debiasglm.units.table import unit_table

_LABELED, _PI = "labeled=", "pi="


@dataclass(frozen=True)
class _Aggregates:
    """The estimated aggregates, a column each."""

    #: What turns each unit's sum into the aggregate; the stand-ins' aggregate; and that corrected by its labels.
    factors: Array
    stand_in: Array
    estimate: Array
    #: The labelled documents' true values less their stand-ins.
    errors: Array

    @classmethod
    def of(cls, totals: list[Totals], draw: Draw, factors: Array) -> _Aggregates:
        labels, held_out, rest = (
            np.column_stack([vars(t)[k] for t in totals]) for k in ("labels", "held_out", "unlabeled")
        )
        errors = labels - held_out
        # Written so that a unit that is labelled whole has its exact value.
        corrected = rest + draw.total(labels + errors * (1 / draw.chance[:, None] - 1))
        return cls(
            factors, (rest + draw.total(held_out)) / np.round(1 / factors), corrected / np.round(1 / factors), errors
        )


def read_units(
    spec: Spec, data: Any, family: Family, learner: Any = "auto", seed: Any = 0, lam: Any = "auto"
) -> Sample:
    """The sample of a call with `unit=`. The last arguments are the method's, and choose the documents' stand-ins."""
    if spec.unit is None:
        refuse_without_unit(spec)
        return read_with_text(spec, data)
    plan = Plan.of(spec, data)
    unit_spec, roles, arrays = plan.of_units()
    samples, names, pi_unit = read_documents(plan), [each.name for each in plan.estimated], plan.pi_unit
    documents = samples[0]
    table, empty = unit_table(plan, documents, roles.required + [pi_unit] * isinstance(pi_unit, str), arrays)
    draw = Draw.of(documents, _probabilities(pi_unit, table))
    factors = np.column_stack([1 / draw.sizes ** (each.function == "mean") for each in plan.estimated])

    def aggregates(share: float) -> _Aggregates:
        return _Aggregates.of(
            [t.shrunk(share, documents.labeled.pi, draw.sizes - draw.counts) for t in totals], draw, factors
        )

    totals = [Totals.of(sample, learner, seed, lam) for sample in samples]
    found = aggregates(1.0 if lam == "auto" else float(lam))
    learnt = aggregates(1.0).stand_in
    evidence = {}
    for j, (name, each) in enumerate(zip(names, totals, strict=True)):
        evidence[name] = [] if each.predicted is None else [(each.predicted * factors[:, j], True)]
        if each.predicted is None or len(samples[j].layout.predictions) > 1:
            evidence[name].append((learnt[:, j], False))
        table[name], table[PREDICTED + name] = found.estimate[:, j], evidence[name][0][0]
    table[_LABELED], table[_PI] = draw.labeled, draw.pi_unit
    unit_spec = replace(unit_spec, labeled=_LABELED, pi=None if draw.labeled.all() else _PI)
    if not draw.is_whole:
        refuse_nonlinear(roles.formula, family, table[draw.labeled], names)
        if not set(names).isdisjoint(roles.formula.outcome.names):
            unit_spec = replace(unit_spec, outcome="number")  # an estimate may leave the family's range

    try:
        with QUIET.set(True):
            sample = read_sample(unit_spec, table)
    except DebiasError as error:
        raise type(error)(f"{error} (The rows here are the units of {spec.unit!r}.)") from None
    kept = kept_rows(unit_spec, Source(table))[2] if sample.dropped else np.arange(len(table))
    chosen, own = kept[draw.labeled[kept]], draw.among(kept)
    if unit_spec.outcome != spec.outcome:
        outcome = Codebook(sample.layout.outcome.name, "share" if spec.outcome == "binary" else spec.outcome)
        seen = draw.total(np.column_stack([t.labels for t in totals]))[chosen] / draw.counts[chosen, None]
        plain = dict(zip(names, (seen * np.round(draw.sizes[:, None] * factors)[chosen]).T, strict=True))
        outcome.encode_true(outcome_at(roles.formula, table.take(chosen), plain))
        sample = _with_outcome(sample, outcome)
    sample = _with_exact_evidence(sample, {name: [(v[kept], s) for v, s in each] for name, each in evidence.items()})
    sample = replace(
        sample,
        dropped=sample.dropped + empty * (spec.subset is None),
        documents=(int(own.sizes.sum()), int(own.counts.sum())),
        pasted=tuple(dict.fromkeys(name for each in samples for name in each.pasted)),
    )
    if draw.is_whole:
        return sample

    layout, labeled, units = sample.layout, sample.labeled, table.take(chosen)
    base = found.estimate[chosen]

    def moved(steps: Array) -> tuple[Array, Array]:
        """The change in the labelled units' design and outcome, if their aggregates move."""
        ends = [dict(zip(names, values.T, strict=True)) for values in (base + steps, base)]
        x = np.subtract(*(layout.x_given(labeled, end) for end in ends))
        y = np.subtract(*(outcome_at(roles.formula, units, end) for end in ends))
        return x, y[:, None]

    def noise(aggregates: _Aggregates) -> Noise:
        if not layout.covariates:
            return ()
        variances, axes = np.linalg.eigh(
            own.noise(aggregates.errors, factors[kept], gathered(sample, lambda b: b.weight))
        )
        signs = (-1) ** np.arange(len(chosen))[:, None]  # which keep center() from absorbing the step
        return tuple((*moved(axes[:, :, k] * signs), -variances[:, k] * labeled.weight) for k in range(len(names)))

    alone = aggregates(0.0)
    values = dict(zip(names, alone.estimate[chosen].T, strict=True))
    block: Block = replace(
        labeled,
        y=labeled.y + moved(alone.estimate[chosen] - base)[1],
        covariates={name: values[name][:, None] for name in labeled.covariates},
    )
    return replace(sample, noise=noise(found), labels_alone=(block, noise(alone)))


def _probabilities(pi_unit: str | float | None, table: pd.DataFrame) -> Array | None:
    if not isinstance(pi_unit, str):
        return None if pi_unit is None else np.full(len(table), pi_unit)
    values, gaps = columns.clean(table[pi_unit])
    return np.where(gaps, np.nan, columns.numbers(pi_unit, values))


def _with_outcome(sample: Sample, outcome: Codebook) -> Sample:
    layout = sample.layout
    predictions = tuple(replace(p, target=outcome) if p.target is layout.outcome else p for p in layout.predictions)
    return replace(sample, layout=replace(layout, outcome=outcome, predictions=predictions))


def _with_exact_evidence(sample: Sample, evidence: dict[str, list[tuple[Array, bool]]]) -> Sample:
    """The aggregates' predictions as they are: the reader would take the sum of a huge unit for a slip."""
    added = []
    for place, read in enumerate(sample.layout.predictions):
        assert read.target
        if read.target.name not in evidence or read.target.discrete:
            is_naive = all(each[0][1] for each in evidence.values())
            added.append(
                (replace(read, on_scale=read.on_scale and is_naive), gathered(sample, lambda b, i=place: b.evidence[i]))
            )
            continue
        for rank, (values, is_raw) in enumerate(evidence[read.target.name]):
            made = Prediction(read.column, read.target, not rank, is_raw, mean=values.mean(keepdims=True))
            added.append((made, values[:, None]))
    return with_evidence(sample, added, alone=True)
