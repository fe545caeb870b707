"""Adding columns of evidence to a sample, and the folds of the learners that make them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block, spans
from debiasglm.data.partitions import Partitions
from debiasglm.reading import Prediction, Sample


def with_evidence(sample: Sample, added: Sequence[tuple[Prediction, Array]], alone: bool = False) -> Sample:
    """The sample with further predictions, given for all its rows, after those that it has or `alone`."""
    kept = slice(0 if alone else None)

    def extended(block: Block, rows: slice | Array) -> Block:
        return replace(block, evidence=(*block.evidence[kept], *(values[rows] for _, values in added)))

    blocks = list(map(extended, sample.blocks, spans(map(len, sample.blocks)), strict=True))
    predictions = (*sample.layout.predictions[kept], *(prediction for prediction, _ in added))
    return replace(
        sample,
        layout=replace(sample.layout, predictions=predictions),
        blocks=Partitions(blocks),
        labeled=extended(sample.labeled, sample.labeled_mask()),
    )


def training_rows(fold: Array, groupings: Sequence[Array], rows: Array) -> Array:
    """For each fold, the mask of those `rows` that share no group with any row of it."""
    trains = np.ones((fold.max() + 1, len(rows)), bool)
    for codes in groupings:
        in_fold = np.zeros((len(trains), codes.max() + 1), bool)
        in_fold[fold, codes] = True
        trains &= ~in_fold[:, codes[rows]]
    return trains
