"""Quick fits on a few thousand rows, which is all the precision that a design needs."""

from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference import equation
from debiasglm.moments import Family, Rows
from debiasglm.reading import Block

_ROWS, _ROWS_PER_COLUMN = 10_000, 50
_GOLDEN = (np.sqrt(5) - 1) / 2

#: One version of a block's rows, and each row's chance of it.
Scenario = tuple[Array | float, Rows]


def thinned(block: Block, x: Array, total: int) -> Block:
    """A block's share of a weighted subsample of `total` rows, which keeps the rare and outlying rows of `x`."""
    width = x.shape[1]
    rate = max(_ROWS, _ROWS_PER_COLUMN * width) / total
    if rate >= 1:
        return block
    share = np.minimum(rate * (1 + np.einsum("np,np->n", x, x) / width) / 2, 1)
    # Multiples of the golden ratio are spread evenly, and follow no period that sorted rows might have.
    chosen = np.flatnonzero(np.arange(len(block)) * _GOLDEN % 1 < share)
    some = block.take(chosen)
    return replace(some, weight=some.weight / share[chosen])


def rough_fit(family: Family, stack: list[Rows]) -> tuple[Family, Array]:
    """The family tuned to some rows, and a fit to them that always exists."""
    x, y, weight = (np.concatenate([getattr(rows, name) for rows in stack]) for name in ("x", "y", "weight"))
    offsets = [rows.offset for rows in stack if rows.offset is not None]
    rows = Rows(x, y, weight, np.concatenate(offsets) if offsets else None)
    return (family := family.tuned(rows)), equation.rough_fit(family, [rows], rows)[0]
