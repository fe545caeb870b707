"""The fewest labels, and the cheapest mix of labels and rows, that reach a wanted precision."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from debiasglm.arrays import Array
from debiasglm.methods.fit import Fit
from debiasglm.methods.power import Forecast

_MOST_ROWS = 10**15


@dataclass(frozen=True)
class Outlook:
    """Forecasts for some of a fit's parameters."""

    fit: Fit
    forecast: Forecast
    chosen: Array
    use_t: bool

    @property
    def fewest(self) -> int:
        """The fewest labels that the model can be fitted on."""
        return len(self.fit.params) + 1

    def se(self, labels: float, rows: float) -> Array:
        return np.sqrt(self.forecast.variance(labels, rows)[self.chosen])

    def power(self, labels: float, rows: float, effect: float, alpha: float) -> Array:
        """The chance that a two-sided test rejects zero, by the shifted t distribution."""
        df = self._degrees_of_freedom(labels, rows)
        critical, distance = special.stdtrit(df, 1 - alpha / 2), abs(effect) / np.maximum(self.se(labels, rows), 1e-300)
        return np.asarray(special.stdtr(df, distance - critical) + special.stdtr(df, -distance - critical))

    def _degrees_of_freedom(self, labels: float, rows: float) -> float:
        design, by_rows = self.forecast.design, max(labels - len(self.fit.params), 1)
        if not self.use_t:
            return 1e12
        if not design.ways:
            return by_rows
        clusters = min(design.ways, key=lambda way: way.count)
        reached = clusters.occupied * labels / len(design.pi)
        if design.drawn.codes is None:
            reached = max(reached, min(clusters.occupied, labels))
        return max(min(by_rows, reached - 1, clusters.count * rows / design.nobs - 1), 1)


#: Whether this many labels among this many rows reach the goal.
Goal = Callable[[float, float], bool]


def least(suffices: Callable[[int], bool], low: int, high: int) -> int | None:
    """The least count from `low` to `high` that suffices, if any does."""
    failed, count = low - 1, low
    # Small steps, since with a fixed lam the error rises again as the unlabelled rows run out.
    while not suffices(count):
        if count >= high:
            return None
        failed, count = count, min(math.ceil(count * 1.25), high)
    while count - failed > 1:
        middle = (count + failed) // 2
        failed, count = (failed, middle) if suffices(middle) else (middle, count)
    return count


def cheapest(
    goal: Goal, fewest: int, most_rows: int | None, label_cost: float, llm_cost: float
) -> tuple[int, int, float] | None:
    """The labels, rows and cost of the cheapest study that reaches a goal, if one does within `most_rows`."""
    alone = least(lambda count: goal(count, count), fewest, most_rows or _MOST_ROWS)
    if alone is None:
        return None

    def study(log_rows: float) -> tuple[int, int, float]:
        rows = min(max(round(math.exp(log_rows)), alone), most_rows or _MOST_ROWS)
        labels = least(lambda count: goal(count, rows), fewest, rows) or rows
        return labels, rows, labels * label_cost + rows * llm_cost

    # Fewer rows than experts alone need cannot do, and the model's labels of more than this cost more than they do.
    bounds = np.log([alone, max(alone, min(alone * label_cost / llm_cost, most_rows or _MOST_ROWS))])
    best = optimize.minimize_scalar(lambda at: study(at)[2], bounds=bounds, method="bounded", options={"xatol": 1e-3})
    return min((alone, alone, alone * label_cost), study(best.x), study(bounds[1]), key=lambda found: found[2])
