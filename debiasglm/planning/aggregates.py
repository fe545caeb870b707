"""The sizes of units and of their documents, for a regression on aggregates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from debiasglm.arrays import Array, summed
from debiasglm.data.blocks import join
from debiasglm.data.source import Source
from debiasglm.errors import IdentificationError
from debiasglm.formula.formula import outcome_names
from debiasglm.formula.notation import aggregates_in
from debiasglm.learners.label_model import LabelModel, PlugIn, Scenario
from debiasglm.learners.prior import Prior
from debiasglm.moments import Family, Rows
from debiasglm.planning import tables
from debiasglm.planning.sizes import Sizes, sizes_of, subsample
from debiasglm.reading import Spec
from debiasglm.reading.positions import row_positions
from debiasglm.sample import Block, Layout, Sample
from debiasglm.text.evidence import read_with_text
from debiasglm.units.linearity import refuse_nonlinear
from debiasglm.units.plan import PREDICTED, Plan
from debiasglm.units.table import read_unit_table, unit_table

_STEP = 0.25  # of an aggregate's spread over the units
#: A regressor's error is squared too, which adds noise in any unit: about this share of the typical unit's.
_SQUARED = 0.5


@dataclass(frozen=True)
class Documents:
    """The documents that a regression on units uses. No label is read."""

    #: Where they are in the table, and each one's unit.
    positions: Array
    unit: Array
    #: Each one's variance, and for each unit what a variance in its documents' sum costs the coefficients.
    variance: Array
    leverage: Sizes
    #: Whether an aggregate is a regressor, whose square takes pairs of labels in a unit.
    needs_pairs: bool

    @classmethod
    def read(cls, spec: Spec, data: Any, family: Family, target: list[str], floor: float, whole: bool) -> Documents:
        """`whole` says that a drawn unit will have all its documents labelled, as some models need."""
        plan = Plan.of(spec, data := tables.with_blanks(data, _true_names(spec)))
        own, roles, arrays = plan.of_units()
        specs = [plan.of_documents(each) for each in plan.estimated]
        samples = [read_with_text(each, data) for each in specs]
        frame = unit_table(plan, samples[0], roles.required, arrays)[0]
        variances, costs = [], []
        for aggregate, sample in zip(plan.estimated, samples, strict=True):
            unit, mean, variance = _moments(sample)
            divisor = np.bincount(unit) ** (aggregate.function == "mean")
            frame[aggregate.name] = frame[PREDICTED + aggregate.name] = np.bincount(unit, mean) / divisor
            variances.append(variance / variance.mean())
            costs.append(divisor**-2.0 / np.mean(divisor**-2.0 * np.bincount(unit) ** 2))
        if not whole:
            try:
                refuse_nonlinear(roles.formula, family, frame, [each.name for each in plan.estimated])
            except IdentificationError as error:
                raise IdentificationError(f"{error} With cluster={spec.unit!r}, n counts whole units.") from None

        own = replace(own, labeled=False, outcome="share" if own.outcome == "binary" else own.outcome)
        units = read_unit_table(own, frame, spec.unit)
        sizes = sizes_of(units, family, target, floor, None if whole else Perturbed.of(units))
        needs_pairs = bool(units.layout.covariates)
        sizes = replace(sizes, variance=sizes.variance + needs_pairs * _SQUARED * sizes.variance.mean())
        sizes = sizes.by_unit(row_positions(own, Source(frame), units), len(frame))
        leverage = replace(sizes, variance=sizes.variance * summed(costs))
        return cls(row_positions(specs[0], plan.documents, samples[0]), unit, summed(variances), leverage, needs_pairs)

    @property
    def sizes(self) -> Sizes:
        """Each document's own."""
        return Sizes(self.variance * self.leverage.variance[self.unit], self.leverage.places[self.unit])


@dataclass(frozen=True)
class Perturbed(LabelModel):
    """Each aggregate a step above and below its prediction. As the step is the same in all units, their
    influence shows their leverage alone."""

    layout: Layout
    #: For each of the layout's targets.
    steps: Array

    @classmethod
    def of(cls, units: Sample) -> Perturbed:
        layout, rows = units.layout, subsample(units)[0]
        (fit,) = PlugIn(layout).scenarios(rows)
        spreads = np.array([np.std(values) for values in (*fit.covariates.values(), fit.rows.y)])
        return cls(layout, _STEP * np.where(spreads > 0, spreads, 1)[: len(layout.targets)])

    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        (fit,), signs = PlugIn(self.layout).scenarios(block), np.eye(len(self.steps))
        for steps in np.vstack([signs, -signs]) * self.steps:
            plain = {name: v + step for (name, v), step in zip(fit.covariates.items(), steps, strict=False)}
            y = fit.rows.y + steps[-1] * self.layout.outcome_is_predicted
            yield Scenario(
                0.5 / len(steps), Rows(self.layout.x_given(block, plain), y, block.weight, block.offset), plain
            )


def _true_names(spec: Spec) -> list[str]:
    """The variables that may have no column yet."""
    if isinstance(spec.pred, Mapping) and spec.pred:
        return list(spec.pred)
    arguments = [f"I({each.argument}) ~ 1" for each in aggregates_in(spec.formula, spec.engine) if each.argument]
    names = [name for text in arguments for name in outcome_names(text, "patsy", False)]
    return [name for name in names if name not in spec.namespace][:1]


def _moments(sample: Sample) -> tuple[Array, ...]:
    """Each document's unit, and the mean and variance of what it adds to an aggregate."""
    (prior,) = Prior.of(sample.layout, subsample(sample)[0]).variables
    parts = sample.blocks.sum(lambda block: [(block.clusters[0], *(m[:, 0] for m in prior.moments(block, False)))])
    return join(parts)
