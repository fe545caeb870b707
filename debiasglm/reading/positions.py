"""Where the rows of a sample stand in the user's table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.source import Source
from debiasglm.reading.chunks import read_chunk
from debiasglm.reading.roles import Roles
from debiasglm.reading.spec import Spec
from debiasglm.sample import Sample

_POSITION = "position="


def kept_rows(spec: Spec, source: Source, others: Sequence[str] = ()) -> tuple[pd.DataFrame, Roles, Array]:
    """Read a table in memory again: the kept rows of the model's columns and of `others`, and their positions."""
    roles, arrays = Roles.resolve(spec, source)
    arrays[_POSITION] = np.arange(source.size or 0)
    (frame,), _ = source.select(roles.to_select(source, others), arrays, spec.subset)
    positions = frame.pop(_POSITION).to_numpy()
    kept = read_chunk(frame, roles, spec.missing).kept
    return frame[kept], roles, positions[kept]


def row_positions(spec: Spec, source: Source, sample: Sample) -> Array:
    """Where a sample's rows are in the table. That is read again only if some were left out."""
    if spec.subset is None and not sample.dropped:
        return np.arange(sample.nobs)
    if source.size is not None:
        return kept_rows(spec, source)[2]
    roles = Roles.resolve(spec, source)[0]
    parts = source.select(roles.to_select(source), {}, None)[0]
    return np.flatnonzero(np.concatenate(parts.sum(lambda part: [read_chunk(part, roles, spec.missing).kept])))
