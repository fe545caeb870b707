"""The user's table: what a design reads from it besides the formula, and the copy that it gets back."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
lazy import dask.dataframe

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.blocks import spans, take
from debiasglm.data.source import DaskSource, Source
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.planning.waves import Waves
from debiasglm.reading import Spec
from debiasglm.reading.table import Table


def collect(source: Source, names: list[str]) -> tuple[pd.DataFrame, list[int]]:
    """A few columns on all rows, even those that the formula drops, and the lengths of the table's partitions."""
    if not names and source.size is not None:
        return pd.DataFrame(index=pd.RangeIndex(source.size)), [source.size]
    parts = source.select(list(dict.fromkeys(names)), {}, None)[0].sum(lambda part: [part])
    return pd.concat(parts), [len(part) for part in parts]


def with_columns(data: Any, new: dict[str, Array], lengths: list[int]) -> Any:
    """A copy of the table, of the same kind, with some columns added or replaced."""
    if isinstance(Source.of(data), DaskSource):
        parts = data.simplify().to_delayed(optimize_graph=False)
        own = [take(new, span) for span in spans(lengths)]
        parts = [part.assign(**values) for part, values in zip(parts, own, strict=True)]
        meta = data._meta.assign(**{name: values[:0] for name, values in new.items()})
        return dask.dataframe.from_delayed(parts, meta, data.divisions if data.known_divisions else None)
    if isinstance(data, pd.DataFrame | Mapping | np.ndarray):
        return Source.of(data).data.assign(**new)
    frame = nw.from_native(data)
    if isinstance(frame, nw.LazyFrame):
        return nw.from_native(with_columns(frame.collect().to_native(), new, lengths)).lazy().to_native()
    backend = nw.get_native_namespace(frame)
    return frame.with_columns(nw.new_series(name, values, backend=backend) for name, values in new.items()).to_native()


def with_blanks(data: Any, names: list[str]) -> Any:
    """The table with an empty column for each of some names that it lacks."""
    source = Source.of(data)
    absent = [name for name in names if name not in source.columns]
    if isinstance(source.data, nw.DataFrame | nw.LazyFrame):
        return source.data.with_columns(nw.lit(None, nw.Float64).alias(name) for name in absent).to_native()
    return source.data.assign(**dict.fromkeys(absent, np.nan))


def output_names(present: list[Any], names: Any, spec: Spec, overwrite: bool) -> list[str]:
    """The columns for the marks and the probabilities. A further wave updates those that it was given."""
    given = [name if isinstance(name, str) else None for name in (spec.labeled, spec.pi)]
    usual = [given[0] or "R", given[1] or "pi", *["pi_unit"] * (spec.unit is not None)]
    names = usual if names is None else names
    if not (
        isinstance(names, list | tuple) and all(isinstance(n, str) for n in names) and 2 <= len(names) <= len(usual)
    ):
        raise OptionError(f"columns={names!r} must be two names, such as ('R', 'pi'), or three with unit=.")
    if len(set(names := [*names, *usual[len(names) :]])) < len(names):
        raise OptionError(f"The marks and the probabilities need a column each, but are to go in {listing(names)}.")
    given.append(None if spec.labeled is None else names[-1])
    taken = [name for name, own in zip(names, given, strict=False) if name in present and name != own]
    if taken and not overwrite:
        raise DataError(
            f"The data already has {listing(taken)}. To add a wave to that sample, pass labeled={names[0]!r} and "
            f"pi={names[1]!r}. Otherwise choose other names with columns=, or pass overwrite=True."
        )
    return names


def read_waves(spec: Spec, frame: pd.DataFrame) -> Waves:
    """The marks and probabilities of every row, even one that the formula drops."""
    bare = Spec("_truth ~ 1", "_guess", spec.labeled, spec.pi)
    table = Table.read(bare, frame.copy(deep=False).assign(_truth=0, _guess=0))
    (chunk,) = table.chunks
    return Waves(chunk.labeled, table.sampling.pi(chunk))


def group_codes(option: str, names: list[str], frame: pd.DataFrame) -> Array:
    """Number the combinations of some columns from 0. A gap is a stratum like any other, but a cluster of one row."""
    codes = np.zeros(len(frame), int)
    for name in names:
        values, gaps = columns.clean(frame[name])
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
