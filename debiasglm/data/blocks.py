"""A set of rows as arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.columns import Values, concatenate

_CELLS_PER_BLOCK = 2**16  # the design and a temporary of its size then stay in the processor's cache
_FEWEST_ROWS = 4096


@dataclass(frozen=True)
class Block:
    """Some rows of the sample. True values of predicted variables are valid in `Sample.labeled` only.

    Saved results hold these fields by name, so none may be renamed and a new one needs a default.
    """

    #: The design in the layout's basis, without the part that depends on predicted covariates.
    x: Array
    y: Array | None
    labeled: Array
    pi: Array
    weight: Array
    #: The encoded predictions and features, in the order of `Layout.predictions`.
    evidence: tuple[Array, ...]
    offset: Array | None = None
    #: Codes of each way of clustering, each absorbed factor, each column of `by`, and the stratum.
    clusters: tuple[Array, ...] = ()
    absorbed: tuple[Array, ...] = ()
    groups: tuple[Array, ...] = ()
    stratum: Array | None = None
    #: The encoded true values of the predicted covariates, and the variables that share a term with them.
    covariates: dict[str, Array] = field(default_factory=dict)
    companions: dict[str, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labeled)

    def take(self, rows: slice | Array, **changes: Any) -> Block:
        return Block(**take(vars(self), rows) | changes)


def take(values: Any, rows: slice | Array) -> Any:
    """The given rows of an array, or of every array in a dict or tuple."""
    if isinstance(values, dict):
        return {name: take(value, rows) for name, value in values.items()}
    if isinstance(values, tuple):
        return tuple(take(value, rows) for value in values)
    if getattr(values, "ndim", 0) == 2 and isinstance(rows, np.ndarray) and rows.dtype != bool:
        return values.T.take(rows, axis=1).T  # indexing would lose the column-major order
    return None if values is None else values[rows]


def join(parts: Sequence[Any]) -> Any:
    """The rows of several arrays, or of several like dicts or tuples of arrays."""
    first = parts[0]
    if isinstance(first, dict):
        return {name: join([part[name] for part in parts]) for name in first}
    if isinstance(first, tuple):
        return tuple(map(join, zip(*parts, strict=True)))
    if first is None:
        return None
    return np.hstack([part.T for part in parts]).T if first.ndim == 2 else concatenate(list(parts))


def block_slices(size: int, width: int, shortest: int = 0) -> Iterator[slice]:
    """Cut rows into blocks. One that yields a sum per cluster should be no shorter than their number."""
    length = max(_CELLS_PER_BLOCK // width, _FEWEST_ROWS, shortest)
    return (slice(start, start + length) for start in range(0, size, length))


def spans(lengths: Iterable[int]) -> list[slice]:
    """The places of consecutive runs of these lengths."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
