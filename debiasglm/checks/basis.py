"""A basis in which the design is well conditioned, and the errors for one that has none."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array
from debiasglm.errors import IdentificationError, listing

_TOLERANCE = 1e-10  # of what is left of a column after the earlier ones, relative to its length


def triangle(x: Array) -> Array:
    """The square R of a QR decomposition. That of stacked R's is that of the stacked rows."""
    factor = np.linalg.qr(x, mode="r")
    return np.vstack([factor, np.zeros((x.shape[1] - len(factor), x.shape[1]))])


def dependence(factor: Array, names: list[str]) -> tuple[str, list[str]] | None:
    """The first column that the earlier ones explain, and which of them do, given the `triangle`."""
    lengths = np.linalg.norm(factor, axis=0)
    lost = np.flatnonzero(np.abs(np.diag(factor)) <= _TOLERANCE * lengths)
    if not len(lost):
        return None
    first = lost[0]
    shares = np.abs(np.linalg.solve(factor[:first, :first], factor[:first, first])) * lengths[:first]
    return names[first], [name for name, share in zip(names, shares, strict=False) if share > 1e-6 * lengths[first]]


def orthonormal_basis(x: Array, names: list[str], order: Array, of_all_rows: Callable[[], Array]) -> Array:
    """The matrix B for which `x @ B` has orthogonal columns of mean square 1.

    Column j of the product mixes the columns `order[: j + 1]` only. `x` holds the labelled rows, which must
    identify every term; `of_all_rows` gives the triangle of all rows, to tell the user which is at fault.
    """
    factor, ordered = triangle(x[:, order]), [names[index] for index in order]
    if found := dependence(factor, ordered):
        if overall := dependence(of_all_rows(), names):
            raise IdentificationError(f"The term {_explain(*overall)} on all rows. Drop it from the formula.")
        raise IdentificationError(
            f"The {len(x):,} labelled rows are too few to identify the term {found[0]!r}: on them, "
            f"{_explain(*found)}. Label more rows where it varies, merge rare levels, or drop the term."
        )
    factor *= np.sign(np.diag(factor))[:, None] / np.sqrt(len(x))
    return linalg.solve_triangular(factor, np.eye(len(order)), check_finite=False)[np.argsort(order)]


def _explain(name: str, others: list[str]) -> str:
    return f"{name!r} is collinear with {listing(others)}" if others else f"{name!r} is zero"
