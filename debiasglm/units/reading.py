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
from debiasglm.data.partitions import Partitions
from debiasglm.data.source import Source
from debiasglm.errors import QUIET, SamplingError
from debiasglm.formula.formula import Formula
from debiasglm.moments import Family
from debiasglm.reading import Spec
from debiasglm.reading.positions import row_positions
from debiasglm.sample import Codebook, Prediction, Sample
from debiasglm.sample.sample import Noise
from debiasglm.text.evidence import read_with_text
from debiasglm.units.aggregates import Aggregates
from debiasglm.units.documents import UnitTotals, read_documents, with_outcome
from debiasglm.units.draws import Draw
from debiasglm.units.linearity import outcome_of, refuse_nonlinear
from debiasglm.units.plan import LEARNT, PREDICTED, Plan, refuse_without_unit
from debiasglm.units.table import read_unit_table, unit_table

_LABELED, _PI = "labeled=", "pi="


def read_units(spec: Spec, data: Any, family: Family, **method: Any) -> Sample:
    """The sample of any call. With `unit=`, the method's options choose what stands in for the documents' labels."""
    if spec.unit is None:
        refuse_without_unit(spec)
        return read_with_text(spec, data)
    return _Units.of(spec, data, **method).sample(family)


def rows_of_units(spec: Spec, data: Any) -> tuple[Spec, pd.DataFrame]:
    """The regression's table, indexed by the units' ids, and how it is read."""
    with QUIET.set(True):
        units = _Units.of(spec, data)
    return units.spec, units.frame.set_axis(units.documents[0].cluster_ids[0])


@dataclass(frozen=True)
class _Units:
    """A table with a row for each unit, and what it was made from."""

    spec: Spec
    formula: Formula
    frame: pd.DataFrame
    aggregates: Aggregates
    documents: list[Sample]
    #: How many units of `unit_data` have no document.
    empty: int

    @classmethod
    def of(cls, spec: Spec, data: Any, **method: Any) -> _Units:
        plan = Plan.of(spec, data)
        own, roles, arrays = plan.of_units()
        documents, pi_unit = read_documents(plan), plan.pi_unit
        names = [*roles.required, pi_unit] if isinstance(pi_unit, str) else roles.required
        frame, empty = unit_table(plan, documents[0], names, arrays)
        draw = _draw(documents[0], _probabilities(pi_unit, frame), spec.pi_unit is not None)
        aggregates = Aggregates(plan.estimated, [UnitTotals.of(each, **method) for each in documents], draw)
        if (lam := method.get("lam", "auto")) != "auto":
            aggregates = aggregates.shrunk(lam)
        added, pred = {_LABELED: draw.labeled, _PI: draw.pi_unit} | aggregates.by_name(aggregates.estimates), {}
        for name, totals, divisor in zip(aggregates.names, aggregates.totals, aggregates.divisors.T, strict=True):
            sums = {PREDICTED + name: totals.predicted, LEARNT + name: totals.learnt}
            pred[name] = [column for column, values in sums.items() if values is not None]
            added |= {column: sums[column] / divisor for column in pred[name]}
        own = replace(own, pred=pred, labeled=_LABELED, pi=None if draw.labeled.all() else _PI)
        frame = pd.DataFrame(dict(frame.items()) | added, copy=False)
        return cls(own, roles.formula, frame, aggregates, documents, empty if spec.subset is None else 0)

    def sample(self, family: Family) -> Sample:
        spec, draw, names = self.spec, self.aggregates.draw, self.aggregates.names
        if not draw.is_whole:
            refuse_nonlinear(self.formula, family, self.frame[draw.labeled], names)
            if not set(names).isdisjoint(self.formula.outcome.names):
                spec = replace(spec, outcome="number")  # an estimate may leave the family's range
        with QUIET.set(True):  # the documents have had their warnings
            sample = read_unit_table(spec, self.frame, self.documents[0].cluster_ids[0].name)
        kept = row_positions(spec, Source(self.frame), sample)
        sample = replace(
            self._with_exact_evidence(sample, kept),
            dropped=sample.dropped + self.empty,
            documents=(int(draw.sizes[kept].sum()), int(draw.counts[kept].sum())),
            sources=tuple(
                replace(each, blocks=Partitions([])) for each in {id(s.labeled): s for s in self.documents}.values()
            ),
            pasted=tuple(dict.fromkeys(name for each in self.documents for name in each.pasted)),
        )
        return sample if draw.is_whole else self._with_noise(sample, kept)

    def _with_exact_evidence(self, sample: Sample, kept: Array) -> Sample:
        """The predictions as they are: the reader would take the sum of a huge unit for a slip."""
        has_raw, added = all(each.predicted is not None for each in self.aggregates.totals), []
        for place, read in enumerate(sample.layout.predictions):
            if read.target and read.target.name in self.aggregates.names and not read.target.discrete:
                values = self.frame[read.column].to_numpy()[kept, None]
                read = Prediction(read.column, read.target, read.main, True, mean=values.mean(axis=0))
            else:
                values = sample.gathered(lambda block, place=place: block.evidence[place])  # type: ignore[misc]
            added.append((replace(read, on_scale=read.on_scale and has_raw), values))  # or no fit is LLM-only
        return sample.with_evidence(added, kept=())

    def _with_noise(self, sample: Sample, kept: Array) -> Sample:
        """The sample of partly labelled units, with the noise of their estimates, and both without predictions."""
        layout, labeled, found, draw = sample.layout, sample.labeled, self.aggregates, self.aggregates.draw
        chosen, weight = kept[draw.labeled[kept]], np.zeros(len(self.frame))
        weight[kept] = sample.gathered(lambda block: block.weight)
        outcome, base = outcome_of(self.formula, self.frame.take(chosen)), found.estimates[chosen]

        def rows(values: Array) -> Array:
            return np.column_stack([layout.x_given(labeled, found.by_name(values)), outcome(found.by_name(values))])

        # The rows are affine in the aggregates. Steps of both signs keep center() from absorbing them.
        steps, here = (-1) ** np.arange(len(base))[:, None] * (np.abs(base).max(axis=0) + 1e-300), rows(base)
        slopes = np.array(
            [(rows(base + steps * axis) - here) / steps[:, axis] for axis in np.eye(len(base.T), dtype=bool)]
        )

        def noise(aggregates: Aggregates) -> Noise:
            covariances = draw.noise(aggregates.errors, aggregates.divisors, weight, bool(layout.covariates))
            variances, axes = np.linalg.eigh(covariances[weight[draw.labeled] > 0])
            moves = zip(np.einsum("jup,ujk->kup", slopes, axes), variances.T, strict=True)
            return tuple((move[:, :-1], move[:, -1:], -variance * labeled.weight) for move, variance in moves)

        alone = found.shrunk(0)
        values = alone.estimates[chosen]
        block = replace(
            labeled,
            y=labeled.y + np.vecdot(slopes[:, :, -1].T, values - base)[:, None],
            covariates={name: found.by_name(values)[name][:, None] for name in labeled.covariates},
        )
        if layout.outcome_is_predicted and self.spec.outcome != "number":
            kind = Codebook(layout.outcome.name, "share" if self.spec.outcome == "binary" else self.spec.outcome)
            kind.encode_true(outcome(found.by_name(found.extrapolated[chosen])))  # which checks the range
            sample = with_outcome(sample, kind)
        return replace(sample, noise=noise(found), labels_alone=(block, noise(alone)))


def _draw(documents: Sample, pi_unit: Array | None, is_stated: bool) -> Draw:
    draw = Draw.of(documents, pi_unit if is_stated else None)
    if not (is_stated or pi_unit is None or draw.is_whole) and pd.Series(pi_unit).nunique() > 1:
        raise SamplingError(
            "The data has a column 'pi_unit' that varies, as after draw_sample(unit=), but the call does not use it. "
            "Pass pi_unit='pi_unit'. If it is not the unit's probability of being drawn, rename or drop the column."
        )
    return draw


def _probabilities(pi_unit: str | float | None, frame: pd.DataFrame) -> Array | None:
    if not isinstance(pi_unit, str):
        return None if pi_unit is None else np.full(len(frame), pi_unit)
    values, gaps = columns.clean(frame[pi_unit])
    return np.where(gaps, np.nan, columns.numbers(pi_unit, values))
