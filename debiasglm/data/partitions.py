"""Rows in parts. Every pass over the data is a `map` or a `sum` here, so it runs in memory and on Dask alike."""

import operator
from collections import UserList
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import chain
from typing import Any

import pandas as pd
lazy import dask

from debiasglm.errors import OptionError

type _Step = Callable[[Any], Iterable[Any]]

MOST_CACHED = 2**30  # bytes, over all workers
_THINNING = 12
_FAN_IN = 8  # how many summaries one task adds; each can be as long as the list of clusters


def add(left: Any, right: Any) -> Any:
    """Add two summaries: tuples by position, dicts by key, indexes as sets, and anything else (lists too) with `+`."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right, strict=False))
    if isinstance(left, dict):
        return left | {key: add(left[key], value) if key in left else value for key, value in right.items()}
    if isinstance(left, pd.Index):
        return left.append(right).unique()
    return left + right


class Partitions[Part]:
    """Parts held in memory, where a `map` is computed at once and kept."""

    in_memory = True

    def __init__(self, parts: Iterable[Part]) -> None:
        self.parts = list(parts)

    def __iter__(self) -> Iterator[Part]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def cached(self, size: float) -> Partitions[Part]:
        """The same parts, which take about `size` bytes, computed once and for all if that is little enough."""
        return self

    def split[Result](self, function: Callable[[Part], Iterable[Result]]) -> Partitions[Result]:
        """Replace each part by any number of new ones."""
        return Partitions(result for part in self.parts for result in function(part))

    def map[Result](self, function: Callable[[Part], Result]) -> Partitions[Result]:
        """Replace each part by a new one."""
        return self.split(lambda part: [function(part)])

    def sum[Result](self, function: Callable[[Part], Result]) -> Result:
        """Summarise each part and `add` the summaries, in the order of the rows."""
        return reduce(add, map(function, self.parts))

    def thinned(self) -> tuple[Partitions[Part], float] | None:
        """Some parts from all over the table and their share of its parts, if that saves much work."""
        some = self.parts[:-1:_THINNING]  # the last part may be short
        return (Partitions(some), len(some) / len(self.parts)) if len(some) > 1 else None


class LazyPartitions[Part](Partitions[Part]):
    """The partitions of a Dask frame. Unless `cached`, each `sum` reads them again, one to a task."""

    in_memory = False

    def __init__(self, delayed: list[Any], steps: tuple[_Step, ...] = ()) -> None:
        self.delayed, self.steps = delayed, steps

    def __iter__(self) -> Iterator[Part]:
        raise OptionError("This needs all rows in memory, so it cannot run on a Dask frame. Pass data.compute().")

    def split[Result](self, function: Callable[[Part], Iterable[Result]]) -> Partitions[Result]:
        return LazyPartitions(self.delayed, (*self.steps, function))

    def __len__(self) -> int:
        return len(self.delayed)

    def cached(self, size: float) -> Partitions[Part]:
        if size > MOST_CACHED:
            return self
        packed = self._tasks(lambda part: UserList([part]))  # Dask would search a plain list for tasks
        return LazyPartitions(list(dask.persist(*packed)), (lambda parts: parts or (),))

    def thinned(self) -> None:
        """A partition is too large a piece of a sorted table to stand for the others."""

    def sum[Result](self, function: Callable[[Part], Result]) -> Result:
        totals = self._tasks(function)
        while len(totals) > 1:
            totals = [dask.delayed(_total)(*totals[i : i + _FAN_IN]) for i in range(0, len(totals), _FAN_IN)]
        return totals[0].compute()

    def _tasks(self, function: Callable[[Part], Any]) -> list[Any]:
        # As one opaque value, the steps are pickled once instead of once per partition.
        work = dask.delayed(partial(_summary, self.steps, function), traverse=False)
        return [dask.delayed(operator.call)(work, partition) for partition in self.delayed]


def _summary(steps: tuple[_Step, ...], summarise: Callable[[Any], Any], partition: Any) -> Any:
    """What one task does to one partition."""
    parts: Iterable[Any] = [partition]
    for step in steps:
        parts = chain.from_iterable(map(step, parts))
    return reduce(_total, map(summarise, parts), None)


def _total(*summaries: Any) -> Any:
    """Add summaries, of which a partition without rows has None."""
    present = [summary for summary in summaries if summary is not None]
    return reduce(add, present) if present else None
