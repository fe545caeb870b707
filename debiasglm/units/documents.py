"""The documents' true values and stand-ins, added up by unit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.errors import DataError, IdentificationError, OptionError, listing
from debiasglm.inference.design import LabelDesign
from debiasglm.learners.cross_fitting import cross_fitted
from debiasglm.learners.default import Learnt
from debiasglm.learners.label_model import PlugIn
from debiasglm.learners.text import read_with_text
from debiasglm.reading import Block, Sample
from debiasglm.units.plan import Plan

_LABELED = "labeled="

#: A value for each row of a block.
type Guess = Callable[[Block], Array]


def read_documents(plan: Plan) -> list[Sample]:
    """A sample for each estimated aggregate. All have the same rows, and the same labelled ones."""
    specs = {each.argument: plan.of_documents(each) for each in plan.estimated}
    data = plan.documents.data
    if plan.spec.labeled is None and any(len(spec.pred) < len(plan.pred) for spec in specs.values()):
        data, marks = _jointly_labeled(plan)
        specs = {argument: replace(spec, labeled=marks) for argument, spec in specs.items()}
    samples = {argument: read_with_text(spec, data) for argument, spec in specs.items()}
    for argument, sample in samples.items():
        if np.ptp(labels := _labels(sample)) == 0:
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
    return [samples[each.argument] for each in plan.estimated]


def _jointly_labeled(plan: Plan) -> tuple[Any, Any]:
    """The table, and a `labeled=` for the documents that have every true value."""
    source, names = plan.documents, list(plan.pred)

    def marks(frame: pd.DataFrame) -> pd.Series:
        return pd.Series(~np.logical_or.reduce([columns.clean(frame[name])[1] for name in names]), frame.index)

    if source.size is None:
        return source.data.assign(**{_LABELED: source.data[names].map_partitions(marks, meta=(None, bool))}), _LABELED
    (frame,), _ = source.select(names, {}, None)
    known = marks(frame).to_numpy()
    return source.data, None if known.all() else known  # the reader asks whether a full column is meant


@dataclass(frozen=True)
class Totals:
    """One expression of a document, as far as it is known."""

    #: On the labelled documents: the true values, and stand-ins that their own labels have not shaped.
    labels: Array
    held_out: Array
    #: By unit: the sum of the other documents' stand-ins, and of all main predictions if those are on its scale.
    unlabeled: Array
    predicted: Array | None

    @classmethod
    def of(cls, sample: Sample, learner: Any = "auto", seed: Any = 0, lam: Any = "auto") -> Totals:
        """The arguments are those of the fitting functions, and say what stands in for a label."""
        labels, count = _labels(sample), len(sample.cluster_ids[0])
        plain = partial(_plain, PlugIn(sample.layout)) if PlugIn.is_possible(sample.layout) else None
        is_alone = plain and len(sample.layout.predictions) == 1
        if learner is None and not is_alone:
            raise OptionError(
                "learner=None uses one prediction as it is, so it needs just one for each variable, on the scale of "
                "the labels. Use learner='auto'."
            )
        guess: Guess
        if sample.is_complete:
            guess, held_out = (lambda block: np.zeros(len(block))), labels
        elif plain and is_alone and (learner is None or lam != "auto"):
            guess, held_out = plain, plain(sample.labeled)
        else:
            is_own = learner is not None and not isinstance(learner, str)
            informed = cross_fitted(sample, learner, seed) if is_own else sample
            model = Learnt.fit(informed, LabelDesign.of(informed), uses_design=False)
            guess, held_out = partial(_plain, model), _plain(model.held_out(), informed.labeled)
            if is_own:
                predicted = plain and sample.blocks.sum(partial(_sums, count, plain, False))
                return cls(labels, held_out, informed.blocks.sum(partial(_sums, count, guess, True)), predicted)
        predicted = plain and sample.blocks.sum(partial(_sums, count, plain, False))
        return cls(labels, held_out, sample.blocks.sum(partial(_sums, count, guess, True)), predicted)

    def shrunk(self, share: float, pi: Array, unlabeled: Array) -> Totals:
        """With only a share of each stand-in's distance from the mean label, given each unit's `unlabeled` count."""
        rest = (1 - share) * np.average(self.labels, weights=1 / pi)
        return replace(self, held_out=share * self.held_out + rest, unlabeled=share * self.unlabeled + rest * unlabeled)


def _labels(sample: Sample) -> Array:
    assert sample.labeled.y is not None
    return sample.labeled.y[:, 0]


def _plain(model: Learnt | PlugIn, block: Block) -> Array:
    (scenario,) = model.scenarios(block)
    return scenario.rows.y[:, 0]


def _sums(count: int, guess: Guess, only_unlabeled: bool, block: Block) -> Array:
    return np.bincount(block.clusters[0], guess(block) * ~block.labeled if only_unlabeled else guess(block), count)
