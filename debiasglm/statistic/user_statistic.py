"""The user's statistic on a set of rows, and the checks that it uses its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, listing
from debiasglm.estimates.delta import as_series

type Statistic = Callable[[pd.DataFrame, Array], Any]

ROUNDING = 1e-10


@dataclass(frozen=True)
class WeightedRows:
    """The statistic on one set of rows. `where` names them in a message."""

    statistic: Statistic
    where: str
    frame: pd.DataFrame
    weights: Array
    units: Array

    def at(self, factors: Array | float = 1.0, total: float | None = None) -> pd.Series:
        """The statistic with each row's weight times a factor, and perhaps scaled to a total."""
        weights = self.weights * factors
        weights *= 1 if total is None else total / weights.sum()
        try:
            value = self.statistic(self.frame.copy(deep=False), weights)
        except Exception as error:
            raise OptionError(
                f"The statistic failed on {self.where}{' under changed weights' * bool(np.ndim(factors))}: {error!r}. "
                "It is called as statistic(rows, weights), with a pandas frame and an array of positive weights, "
                "which need not be whole numbers."
            ) from error
        series = as_series(value)
        if series.empty or not series.index.is_unique:
            raise OptionError(f"The statistic must return values with distinct names, not [{listing(series.index)}].")
        return series

    def take(self, rows: Array) -> WeightedRows:
        frame = self.frame.iloc[rows].reset_index(drop=True)
        return replace(self, frame=frame, weights=self.weights[rows], units=self.units[rows])


def aligned(series: pd.Series, index: pd.Index) -> Array:
    values = (series if series.index.equals(index) else series.reindex(index)).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def responding(truth: WeightedRows, index: pd.Index, point: Array, total: float, random: np.random.Generator) -> Array:
    """The mask of the entries that very uneven weights move. Raises if there is none."""
    if np.isnan(point).all():
        raise OptionError("The statistic gives no finite number on the labelled rows. Do its columns have gaps?")
    responds = np.zeros(len(point), bool)
    for unevenness in (0.5, 0.5, 1, 1, 2, 2, 3, 3, 4, 4, 8, 8):
        try:
            moved = aligned(truth.at(random.lognormal(0, unevenness, len(truth.weights)), total), index)
        except OptionError:  # a fit need not survive such weights
            if not responds.any():
                raise
            break
        responds |= ~np.isclose(moved, point, rtol=ROUNDING, atol=0, equal_nan=True)
        if (responds | np.isnan(point)).all():
            break
    if responds.any():
        return responds
    raise OptionError(
        "The statistic does not change with its weights. It must use them, as np.average(rows.y, weights=weights) "
        "does. If it does, the labelled rows are too alike: label more."
    )


def refuse_unweighted(
    truth: WeightedRows, index: pd.Index, point: Array, influence: Array, total: float, random: np.random.Generator
) -> None:
    """Raise if part of the statistic counts rows: sharing a row's weight among copies of it must change nothing."""
    changes = []
    for _ in range(8):
        times = random.choice([1, 8], len(truth.weights), p=[0.85, 0.15])
        rows = np.repeat(np.arange(len(times)), times)
        split = replace(truth.take(rows), where="the labelled rows, some of them repeated")
        changes.append(aligned(split.at(1 / times[rows], total), index) - point)
    change, se = np.sqrt(np.mean(np.square(changes), axis=0)), np.linalg.norm(influence, axis=0)
    if (unweighted := change > 0.7 * se + 1e-6 * np.abs(point) + ROUNDING).any():
        raise OptionError(
            f"The statistic ignores its weights in part of {listing(index[unweighted])}: it changes when a row is "
            "split into copies that share its weight. Weight every mean, rank and fit, write weights.sum() for "
            "len(rows), and fix the seed of any random step."
        )
