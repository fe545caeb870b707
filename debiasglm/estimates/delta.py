"""The derivatives of a user's function, for the delta method."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, listing

_STEP = 1e-4  # in standard errors
_KINK = 0.1  # slopes to the left and right that differ by this share belong to no one derivative

type Function = Callable[[Array], Array]


def linearize(function: Callable[[Array], Any], values: Array, se: Array) -> tuple[pd.Series, Array, Array]:
    """A function's result, the positions of the values that it reads, and its Jacobian with respect to those."""
    with np.errstate(all="ignore"):  # the log of a share of zero is met on purpose
        result = as_series(function(values))
        centre, se = result.to_numpy(), np.nan_to_num(se, posinf=0)
        defined = np.isfinite(centre)
        if not defined.any():
            raise OptionError("The function gives no finite number at the estimate. Does it divide by a value of 0?")

        def change(move: Array) -> Array:
            try:
                moved = as_series(function(values + move))
                moved = moved if moved.index.equals(result.index) else moved.reindex(result.index)
            except ArithmeticError, ValueError:  # outside its domain
                return np.where(defined, np.nan, 0)
            return np.where(defined, moved.to_numpy() - centre, 0)

        # Uneven, so that two moves cannot cancel in a difference; and never lost in the value's rounding.
        uneven = np.random.default_rng(0).uniform(0.5, 1, len(values))
        steps = uneven * np.maximum(_STEP * se, 1e-10 * np.abs(values))
        steps = np.where(np.isfinite(values), (values + np.where(steps > 0, steps, _STEP)) - values, 0)
        read = np.fromiter(_read(change, steps, np.arange(len(values))), int)
        jacobian = np.zeros((len(centre), len(read)))
        for column, position in enumerate(read):
            unit = np.eye(1, len(values), position)[0]
            jacobian[:, column] = _slope(change, unit, steps[position], max(se[position], steps[position]))
        flat = ~jacobian.any(axis=1)
        far = [change(sign * 2 * uneven * se) for sign in (1, -1)] if flat.any() else [flat]
        stepped = flat & (np.abs(far) > 1e-12 * np.abs(centre)).any(axis=0)
    if (rough := stepped | np.isnan(jacobian).any(axis=1)).any() or not len(read):
        where = f" for {listing(result.index[rough])}" if len(result) > 1 and rough.any() else ""
        raise OptionError(
            f"The function does not change smoothly with its argument{where}, so it has no standard error. Compute "
            "from the values that it is given, without rounding, ranking or comparing them."
        )
    jacobian[~defined] = np.nan
    return result, read, jacobian


def as_series(result: Any) -> pd.Series:
    if isinstance(result, pd.DataFrame):
        result = result.T.stack(list(range(result.index.nlevels)))
    try:
        if isinstance(result, pd.Series | dict) or np.ndim(result) == 1:
            return pd.Series(result, dtype=float)
        return pd.Series({"value": float(result)})
    except TypeError, ValueError:
        raise OptionError(f"The function must return a number or a Series of numbers, not {result!r:.80}.") from None


def _read(change: Function, steps: Array, positions: Array) -> Iterator[int]:
    """Which values matter. Halving finds two among hundreds in a few dozen calls."""
    move = np.zeros(len(steps))
    move[positions] = steps[positions]
    if not change(move).any():
        return
    if len(positions) == 1:
        yield positions[0]
    else:
        for part in np.array_split(positions, 2 if len(positions) > 8 else len(positions)):
            yield from _read(change, steps, part)


def _slope(change: Function, unit: Array, step: float, se: float) -> Array:
    """A central difference; at a kink or the edge of the domain, the steeper secant over one standard error."""
    right, left = (change(move * unit) / move for move in (step, -step))
    smooth = np.isfinite(right + left) & (np.abs(right - left) <= _KINK * np.abs(right + left))
    if smooth.all():
        return (right + left) / 2
    up, down = (
        np.nan_to_num(change(move * unit) / move, nan=np.nan, posinf=np.nan, neginf=np.nan) for move in (se, -se)
    )
    return np.where(smooth, (right + left) / 2, np.where(np.isnan(up) | (np.abs(down) > np.abs(up)), down, up))
