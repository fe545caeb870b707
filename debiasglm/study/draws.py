"""The rows of one repetition, and which of them keep their labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.partitions import Partitions
from debiasglm.errors import DataError
from debiasglm.sample import Sample


@dataclass(frozen=True)
class Resample:
    """Positions in the table, in order, and, if it has clusters, a code for each drawn copy of one."""

    rows: Array
    clusters: Array | None

    @classmethod
    def whole(cls, table: Sample) -> Resample:
        return cls(np.arange(table.nobs), next(iter(table.labeled.clusters), None))

    @classmethod
    def of(cls, table: Sample, size: int, with_replacement: bool, random: np.random.Generator) -> Resample:
        """Draw rows, or else whole clusters, of which the last is cut at random to give `size` rows."""
        whole = cls.whole(table)
        if size == table.nobs and not with_replacement:
            return whole
        if (codes := whole.clusters) is None:
            return cls(np.sort(random.choice(table.nobs, size, with_replacement)), None)
        lengths = np.bincount(codes)
        order = random.integers(len(lengths), size=size) if with_replacement else random.permutation(len(lengths))
        copies = np.searchsorted(np.cumsum(lengths[order]), np.arange(size), side="right")
        place_in_cluster = np.arange(size) - np.searchsorted(copies, copies)
        by_cluster, starts = np.lexsort((random.random(table.nobs), codes)), np.cumsum(lengths) - lengths
        rows = by_cluster[starts[order[copies]] + place_in_cluster]
        return cls(np.sort(rows), copies[np.argsort(rows, kind="stable")])

    def sample(self, table: Sample, labeled: Array | None = None, pi: Array | None = None) -> Sample:
        """These rows of a fully labelled table, with labels on all of them or on the `labeled` ones."""
        rows = table.labeled.take(self.rows)
        if self.clusters is not None:
            rows = replace(rows, clusters=(self.clusters, *rows.clusters[1:]))
            table = replace(table, cluster_ids=(pd.RangeIndex(self.clusters.max() + 1), *table.cluster_ids[1:]))
        if labeled is not None and pi is not None:
            rows = replace(rows, labeled=labeled, pi=pi)
        sample = table.with_rows(rows)
        # The layout has the whole table's classes, but a user would have no coefficient for one without a label.
        outcome, labels = sample.layout.outcome, sample.labels
        if outcome.discrete and not outcome.class_shares(labels).any(axis=0).all():
            raise DataError(f"A class of {outcome.name!r} is on none of the {len(labels):,} labelled rows.")
        return sample

    def blind_sample(self, blind: Sample) -> Sample:
        """These rows of the table as it reads before any label exists."""
        starts = np.cumsum([0, *map(len, blind.blocks)])[:-1]
        parts = zip(blind.blocks, np.split(self.rows, np.searchsorted(self.rows, starts[1:])), starts, strict=True)
        blocks = Partitions(block.take(rows - start) for block, rows, start in parts if len(rows))
        return replace(blind, blocks=blocks, nobs=len(self.rows))
