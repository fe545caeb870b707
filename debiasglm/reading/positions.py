"""Where the rows of a sample stand in the user's table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.source import Source
from debiasglm.reading.chunks import read_chunk
from debiasglm.reading.roles import Roles
from debiasglm.reading.spec import Spec

_POSITION = "position="


def kept_rows(spec: Spec, source: Source, others: Sequence[str] = ()) -> tuple[pd.DataFrame, Roles, Array]:
    """Read a table in memory again: the kept rows of the model's columns and of `others`, and their positions."""
    roles, arrays = Roles.resolve(spec, source)
    # Without covariates, the other columns tell which rows are empty.
    names = dict.fromkeys([*roles.columns, *others, *([] if roles.required else source.free_columns)])
    arrays[_POSITION] = np.arange(source.size or 0)
    (frame,), _ = source.select([name for name in names if name in source.columns], arrays, spec.subset)
    positions = frame.pop(_POSITION).to_numpy()
    kept = read_chunk(frame, roles, spec.missing).kept
    return frame[kept], roles, positions[kept]
