"""The user's table: what a design reads from it besides the formula, and the copy that it gets back."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.planning.waves import Earlier
from debiasglm.reading import Spec
from debiasglm.reading.table import Table


def as_pandas(data: Any) -> pd.DataFrame:
    """The table as a pandas frame, which may share its memory."""
    source = Source.of(data)
    if not isinstance(source.data, pd.DataFrame | nw.DataFrame):
        raise OptionError(
            f"draw_sample needs a table in memory, not a lazy {type(data).__name__}. Load an id, the formula's columns "
            "and the predictions with compute() or collect()."
        )
    (frame,) = [source.data] if isinstance(source.data, pd.DataFrame) else source.select(source.columns, {}, None)[0]
    if frame.empty:
        raise DataError("The data has no rows to draw from.")
    return frame


def with_columns(data: Any, new: dict[str, Array]) -> Any:
    """A copy of the table, of the same kind, with some columns added or replaced."""
    if isinstance(data, pd.DataFrame | Mapping):
        return pd.DataFrame(data).assign(**new) if isinstance(data, Mapping) else data.assign(**new)
    frame = nw.from_native(data, eager_only=True)
    backend = nw.get_native_namespace(frame)
    return frame.with_columns(nw.new_series(name, values, backend=backend) for name, values in new.items()).to_native()


def output_names(present: pd.Index, names: Any, spec: Spec, overwrite: bool) -> tuple[str, str]:
    """The columns for the marks and the probabilities. A further wave updates those that it was given."""
    if names is None:
        names = [given if isinstance(given, str) else usual for given, usual in ((spec.labeled, "R"), (spec.pi, "pi"))]
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names) and len(names) == 2):
        raise OptionError(f"columns={names!r} must be two names, such as ('R', 'pi').")
    if names[0] == names[1]:
        raise OptionError(f"The marks and the probabilities cannot both go in the column {names[0]!r}.")
    asked = [
        isinstance(given, str) and given == name for name, given in zip(names, (spec.labeled, spec.pi), strict=True)
    ]
    taken = [name for name, is_asked in zip(names, asked, strict=True) if name in present and not is_asked]
    if taken and not overwrite:
        raise DataError(
            f"The data already has {listing(taken)}. To add a wave to that sample, pass labeled={names[0]!r} and "
            f"pi={names[1]!r}. Otherwise choose other names with columns=, or pass overwrite=True."
        )
    return names[0], names[1]


def read_earlier(spec: Spec, frame: pd.DataFrame) -> Earlier:
    """The marks and probabilities of every row, even one that the formula drops."""
    bare = Spec("_truth ~ 1", "_guess", spec.labeled, spec.pi)
    table = Table.read(bare, frame.copy(deep=False).assign(_truth=0, _guess=0))
    (chunk,) = table.chunks
    return Earlier(chunk.labeled, table.sampling.pi(chunk))


def group_codes(option: str, names: list[str], frame: pd.DataFrame) -> Array:
    """Number the combinations of some columns from 0. A gap is a stratum like any other, but a cluster of one row."""
    source, codes = Source.of(frame), np.zeros(len(frame), int)
    (chosen,) = source.select([source.require(option, name) for name in names], {}, None)[0]
    for name in names:
        values, gaps = columns.clean(chosen[name])
        if isinstance(values, pd.Categorical):
            values = columns.look_up(values, columns.fold, None, object)
        own = np.where(gaps, np.arange(len(frame)) if option == "cluster" else 0, pd.factorize(values)[0] + len(frame))
        codes = pd.factorize(codes * 2 * len(frame) + own)[0]
    return codes


def strata_of_units(strata: Array, units: Array, cluster: Any) -> Array:
    by_unit = np.zeros(units.max() + 1, int)
    by_unit[units] = strata
    if split := len(np.unique(units[by_unit[units] != strata])):
        raise DataError(
            f"{split:,} clusters of {cluster!r} have rows in several strata. Whole clusters are drawn, so stratify by "
            "columns that are constant within each."
        )
    return by_unit
