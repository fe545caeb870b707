"""Array helpers that every layer shares."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def summed(arrays: Iterable[Array]) -> Array:
    """The sum of one array or more, without the copy that starting from 0 would make."""
    return reduce(operator.add, arrays)


def group_sums(values: Array, groups: Array, count: int) -> Array:
    """Sum the rows of a matrix within groups numbered from 0 to `count` - 1."""
    return np.array([np.bincount(groups, column, count) for column in values.T]).T


def columns_to_matrix(columns: list[Array]) -> Array:
    """Join vectors and matrices side by side, in the column-major order that row-wise products are fast in."""
    return np.vstack([column.T for column in columns], dtype=float).T


def cross_product(left: Array, right: Array) -> Array:
    """`left.T @ right`. With few columns, BLAS is twice as fast if it takes those of `left` one at a time."""
    return (left.T[:, None] @ right)[:, 0] if left.shape[1] < 10 else left.T @ right


def ratio(top: Any, bottom: Any) -> Array:
    """A quotient that is NaN, without a warning, where both are zero."""
    with np.errstate(all="ignore"):
        return np.divide(top, bottom)
