"""A table read for fitting: its rows in blocks, its labelled rows, and their layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks.basis import dependence, triangle
from debiasglm.data.blocks import Block, block_slices, spans, take
from debiasglm.data.partitions import Partitions
from debiasglm.errors import IdentificationError
from debiasglm.sample.layout import Layout
from debiasglm.sample.predictions import Prediction

#: The x, y and weight of signed rows, aligned with the labelled ones, that take sampling noise out of squares.
type Noise = tuple[tuple[Array, Array, Array], ...]


@dataclass(frozen=True)
class Sample:
    """Everything that an estimator reads. Saved results hold its fields, and its predictions', by name."""

    layout: Layout
    blocks: Partitions[Block]
    labeled: Block
    nobs: int
    dropped: int = 0
    #: The ids behind the codes in `Block.absorbed`.
    absorbed: tuple[pd.Index, ...] = ()
    #: The predictions that equal the labels on every labelled row.
    pasted: tuple[str, ...] = ()
    #: The ids behind the codes in `Block.clusters`, and the levels behind those in `Block.groups`.
    cluster_ids: tuple[pd.Index, ...] = ()
    groups: tuple[pd.Index, ...] = ()
    #: The number of strata, or 0.
    strata: int = 0
    #: Where the rows are units: the `Noise` of their aggregates, the numbers of documents and of labelled ones,
    #: and the labelled block and its noise as estimated without predictions.
    noise: Noise = ()
    documents: tuple[int, int] | None = None
    labels_alone: tuple[Block, Noise] | None = None
    #: The samples of the units' documents. They hold ids, and are never saved.
    sources: tuple[Sample, ...] = ()

    @property
    def n_labeled(self) -> int:
        return len(self.labeled)

    @property
    def labels(self) -> Array:
        """The encoded outcome of the labelled rows."""
        assert self.labeled.y is not None
        return self.labeled.y

    @property
    def is_complete(self) -> bool:
        return self.n_labeled == self.nobs

    def gathered(self, part: Callable[[Block], Array]) -> Array:
        """One array for all rows of a sample in memory."""
        return np.concatenate([part(block) for block in self.blocks])

    def labeled_mask(self) -> Array:
        return self.gathered(lambda block: block.labeled)

    def cluster_codes(self) -> list[Array]:
        return [np.concatenate(codes) for codes in zip(*(block.clusters for block in self.blocks), strict=True)]

    def edited(self, edit: Callable[[Block, slice | Array], Block], **changes: Any) -> Sample:
        """The sample with its blocks and its labelled rows edited alike, each given its place among all rows."""
        blocks = Partitions(map(edit, self.blocks, spans(map(len, self.blocks)), strict=True))
        labeled = np.flatnonzero(self.labeled_mask())
        alone = self.labels_alone and (edit(self.labels_alone[0], labeled), self.labels_alone[1])
        return replace(self, blocks=blocks, labeled=edit(self.labeled, labeled), labels_alone=alone, **changes)

    def with_evidence(self, added: Sequence[tuple[Prediction, Array]], kept: Sequence[int] | None = None) -> Sample:
        """The sample with further predictions, given for all rows, after all its own or those at the places `kept`."""
        kept = range(len(self.layout.predictions)) if kept is None else kept

        def extended(block: Block, rows: slice | Array) -> Block:
            return replace(block, evidence=(*(block.evidence[i] for i in kept), *(take(v, rows) for _, v in added)))

        predictions = (*(self.layout.predictions[i] for i in kept), *(prediction for prediction, _ in added))
        return self.edited(extended, layout=replace(self.layout, predictions=predictions))

    def with_clusters(self, codes: tuple[Array, ...], ids: tuple[pd.Index, ...]) -> Sample:
        return self.edited(lambda block, rows: replace(block, clusters=take(codes, rows)), cluster_ids=ids)

    def with_companions(self, columns: dict[str, Any]) -> Sample:
        return self.edited(lambda block, rows: replace(block, companions=block.companions | take(columns, rows)))

    def with_rows(self, rows: Block) -> Sample:
        """The same layout on other rows, whose true values are read where they are labelled."""
        labeled = rows.take(np.flatnonzero(rows.labeled))
        names = self.layout.names
        ordered = [names[index] for index in np.argsort(self.layout.predicted_columns, kind="stable")]
        if found := dependence(triangle(self.layout.true_x(labeled)), ordered):
            raise IdentificationError(f"The labelled rows are too few to identify the term {found[0]!r}.")
        blocks = [rows.take(chosen) for chosen in block_slices(len(rows), len(names))]
        return replace(self, blocks=Partitions([rows] if self.absorbed else blocks), labeled=labeled, nobs=len(rows))
