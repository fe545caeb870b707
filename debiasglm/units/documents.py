"""The documents' true values and stand-ins, added up by unit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.errors import DataError, IdentificationError, OptionError, listing
from debiasglm.inference.design import LabelDesign
from debiasglm.learners.cross_fitting import cross_fitted
from debiasglm.learners.default import Learnt
from debiasglm.learners.label_model import LabelModel, PlugIn
from debiasglm.sample import Block, Codebook, Sample
from debiasglm.text.evidence import read_with_text
from debiasglm.units.plan import Plan

_LABELED = "labeled="


def read_documents(plan: Plan) -> list[Sample]:
    """A sample for each estimated aggregate. All have the same rows, and the same labelled ones."""
    specs = {each.argument: plan.of_documents(each) for each in plan.estimated}
    data = plan.documents.data
    if plan.spec.labeled is None and any(len(spec.pred) < len(plan.pred) for spec in specs.values()):
        data, marks = _jointly_labeled(plan)
        specs = {argument: replace(spec, labeled=marks) for argument, spec in specs.items()}
    samples = {argument: read_with_text(spec, data) for argument, spec in specs.items()}
    for argument, sample in samples.items():
        if np.ptp(labels := sample.labels[:, 0]) == 0:
            raise IdentificationError(
                f"{argument} is {labels[0]:g} on all {len(labels):,} labelled documents, so nothing can be said of how "
                "it varies between units. Check its spelling, or label more documents."
            )
    if len({sample.nobs for sample in samples.values()}) > 1:
        observed = [name for each in plan.estimated for name in plan.formulas[each].variables if name not in plan.pred]
        raise DataError(
            f"Gaps in {listing(dict.fromkeys(observed))} leave the aggregates {listing(samples)} with different "
            "documents. Fill the gaps, or leave those documents out with subset=."
        )
    return [_as_binary(samples[each.argument]) for each in plan.estimated]


def with_outcome(sample: Sample, outcome: Codebook) -> Sample:
    """The sample with its outcome, encoded as before, taken for another kind."""
    layout = sample.layout
    predictions = tuple(replace(p, target=outcome) if p.target is layout.outcome else p for p in layout.predictions)
    return replace(sample, layout=replace(layout, outcome=outcome, predictions=predictions))


def _as_binary(sample: Sample) -> Sample:
    """Labels of 0 and 1 as classes, which a classifier can learn and whose accuracy can be told."""
    outcome = sample.layout.outcome
    is_binary = outcome.zero_or_one and all(0 <= p.mean[0] <= 1 for p in sample.layout.predictions if p.main)
    return with_outcome(sample, Codebook(outcome.name, "binary", (0, 1))) if is_binary else sample


def _jointly_labeled(plan: Plan) -> tuple[Any, Any]:
    """The table, and a `labeled=` for the documents that have every true value."""
    source, names = plan.documents, list(plan.pred)

    def marks(frame: pd.DataFrame) -> pd.Series:
        return pd.Series(columns.are_filled(frame[name] for name in names), frame.index)

    if source.size is None:
        return source.data.assign(**{_LABELED: source.data[names].map_partitions(marks, meta=(None, bool))}), _LABELED
    known = marks(source.frame(names)).to_numpy()
    return source.data, None if known.all() else known  # the reader asks whether a full column is meant


@dataclass(frozen=True)
class UnitTotals:
    """One expression of a document, as far as it is known."""

    #: On the labelled documents: the true values, and stand-ins that their own labels have not shaped.
    labels: Array
    held_out: Array
    #: By unit: the sum of the other documents' stand-ins.
    unlabeled: Array
    #: By unit: the sum of the main prediction if that is on the labels' scale, and of the learner's if it knows more.
    predicted: Array | None
    learnt: Array | None

    @classmethod
    def of(cls, sample: Sample, learner: Any = "auto", seed: Any = 0, lam: Any = "auto") -> UnitTotals:
        """The arguments are those of the fitting functions, and say what stands in for a label."""
        labels, raw = sample.labels[:, 0], PlugIn(sample.layout)
        if not sample.layout.predictions:  # text= alone, which goes unread when every document is labelled
            nothing = np.zeros(len(sample.cluster_ids[0]))
            return cls(labels, labels, nothing, None, nothing)
        predicted = _sums(sample, raw) if raw.is_possible(sample.layout) else None
        is_alone = predicted is not None and len(sample.layout.predictions) == 1
        if learner is None and not is_alone:
            raise OptionError(
                "learner=None uses one prediction as it is, so it needs just one for each variable, on the scale of "
                "the labels. Use learner='auto'."
            )
        model: LabelModel = raw
        if not (is_alone and (learner is None or lam != "auto" or sample.is_complete)):
            if not isinstance(learner, str) and not sample.is_complete:
                sample, is_alone = cross_fitted(sample, learner, seed), False
            model = Learnt.fit(sample, LabelDesign.of(sample), uses_design=False)
        total, unit = predicted if model is raw else _sums(sample, model), sample.labeled.clusters[0]
        assert total is not None
        unlabeled = total - np.bincount(unit, _guesses(model, sample.labeled), len(total))
        # Held-out values stay out of `learnt`: beside the prediction's sum, they would reveal a unit's own error.
        return cls(
            labels, _guesses(model.held_out(), sample.labeled), unlabeled, predicted, None if is_alone else total
        )


def _guesses(model: LabelModel, block: Block) -> Array:
    (scenario,) = model.scenarios(block)
    return scenario.rows.y[:, 0]


def _sums(sample: Sample, model: LabelModel) -> Array:
    count = len(sample.cluster_ids[0])
    return sample.blocks.sum(lambda block: np.bincount(block.clusters[0], _guesses(model, block), count))
