"""What the learners that add columns of evidence to a sample share: all its rows at once, and their folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block
from debiasglm.data.partitions import Partitions
from debiasglm.reading import Prediction, Sample


def gathered(sample: Sample, part: Callable[[Block], Array]) -> Array:
    """One array for all rows of a sample in memory."""
    return np.concatenate([part(block) for block in sample.blocks])


def cluster_codes(sample: Sample) -> list[Array]:
    return [np.concatenate(codes) for codes in zip(*(block.clusters for block in sample.blocks), strict=True)]


def with_evidence(sample: Sample, added: Sequence[tuple[Prediction, Array]], alone: bool = False) -> Sample:
    """The sample with further predictions, given for all its rows, after those that it has or `alone`."""
    kept = slice(0 if alone else None)

    def extended(block: Block, rows: slice | Array) -> Block:
        return replace(block, evidence=(*block.evidence[kept], *(values[rows] for _, values in added)))

    ends = np.cumsum([len(block) for block in sample.blocks])
    blocks = [extended(block, slice(end - len(block), end)) for block, end in zip(sample.blocks, ends, strict=True)]
    predictions = (*sample.layout.predictions[kept], *(prediction for prediction, _ in added))
    return replace(
        sample,
        layout=replace(sample.layout, predictions=predictions),
        blocks=Partitions(blocks),
        labeled=extended(sample.labeled, gathered(sample, lambda block: block.labeled)),
    )


def training_rows(fold: Array, groupings: Sequence[Array], rows: Array) -> Array:
    """For each fold, the mask of those `rows` that share no group with any row of it."""
    trains = np.ones((fold.max() + 1, len(rows)), bool)
    for codes in groupings:
        in_fold = np.zeros((len(trains), codes.max() + 1), bool)
        in_fold[fold, codes] = True
        trains &= ~in_fold[:, codes[rows]]
    return trains
