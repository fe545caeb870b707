"""The precision that more labels would give, and the fewest labels or the cheapest study that reach a goal."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from debiasglm.arrays import Array
from debiasglm.errors import DataError, OptionError, listing, suggestion
from debiasglm.fitting.record import FitRecord
from debiasglm.forecasts.documents import DocumentForecast
from debiasglm.forecasts.rows import Forecast
from debiasglm.methods.fit import Fit
from debiasglm.options import check_alpha, is_count, one_or_more

_MOST_ROWS = 10**15


#: Whether this many labels among this many rows reach the goal.
type Goal = Callable[[float, float], bool]


class Precision:
    """Forecasts for some of a fit's parameters, in a table of `n_total` rows or else of the present number."""

    def __init__(self, fit: Fit, record: FitRecord, terms: Any, n_total: Any) -> None:
        self.forecast = DocumentForecast(fit, record.counts) if record.documents else Forecast(fit, record.fixed_lam)
        self.record, self.terms, self.chosen = record, terms, positions(record, terms)
        #: The fewest labels that the model can be fitted on.
        self.fewest = len(record.params) + 1
        self.most_rows = None if n_total is None else _count("n_total", n_total, self.fewest, np.inf)
        self.rows = self.most_rows or record.counts[0]

    def se(self, labels: float, rows: float) -> Array:
        return np.sqrt(self.forecast.variance(labels, rows)[self.chosen])

    def power(self, labels: float, rows: float, effect: float, alpha: float) -> Array:
        """The chance that a two-sided test rejects zero, by the shifted t distribution."""
        df = self.forecast.df(labels, rows) if self.record.use_t else np.inf
        critical, distance = special.stdtrit(df, 1 - alpha / 2), abs(effect) / np.maximum(self.se(labels, rows), 1e-300)
        return np.asarray(special.stdtr(df, distance - critical) + special.stdtr(df, -distance - critical))

    def table(self, n_labeled: Any, effect: Any, alpha: Any) -> pd.DataFrame:
        """For each number of labels, the standard errors or the power to detect an `effect`."""
        if n_labeled is None:
            n_labeled = np.unique(np.minimum(self.record.counts[1] * 2 ** np.arange(4), self.rows))
        counts = [_count("n_labeled", count, self.fewest, self.rows) for count in one_or_more(n_labeled)]
        _check_test(effect, alpha)
        values = [self.se(n, self.rows) if effect is None else self.power(n, self.rows, effect, alpha) for n in counts]
        return pd.DataFrame(values, pd.Index(counts, name="n_labeled"), self.record.index()[self.chosen], dtype=float)

    def goal(self, se: Any, effect: Any, power: Any, alpha: Any) -> Goal:
        if (se is None) == (effect is None) or (se is not None and power is not None):
            raise OptionError("Pass either se=, or effect= with power= (0.8 by default).")
        _check_test(effect, alpha)
        if se is not None:
            most = _positive("se", se)
            return lambda labels, rows: bool(self.se(labels, rows).max() <= most * (1 + 1e-9))
        wanted = 0.8 if power is None else power
        if not (isinstance(wanted, Real) and alpha < wanted < 1):
            raise OptionError(f"power={power!r} must be a chance between alpha ({alpha}) and 1, such as 0.8.")
        return lambda labels, rows: bool(self.power(labels, rows, effect, alpha).min() >= wanted)

    def labels_needed(self, goal: Goal, label_cost: Any, llm_cost: Any) -> Any:
        if (label_cost is None) != (llm_cost is None):
            raise OptionError("Pass both label_cost= and llm_cost=, or neither.")
        if label_cost is None:
            if count := least(lambda labels: goal(labels, self.rows), self.fewest, self.rows):
                return count
        else:
            costs = _positive("label_cost", label_cost), _positive("llm_cost", llm_cost)
            if study := cheapest(goal, self.fewest, self.most_rows or _MOST_ROWS, *costs):
                return pd.Series(study, ["n_labeled", "n_total", "cost"], dtype=object)
        enough = cheapest(goal, self.fewest, _MOST_ROWS, 1, 1)
        raise DataError(
            f"No number of labels is enough for {self.terms!r}: the rows are the limit. With all {self.rows:,} "
            f"labelled, its standard error would be {self.se(self.rows, self.rows).max():.3g}. "
            + (f"It takes {enough[1]:,} rows or more; plan for them with n_total=." if enough else "Ask for less.")
        )


def positions(record: FitRecord, terms: Any) -> Array:
    """Where the named coefficients are among the parameters."""
    index = record.index()
    if terms is None:
        return np.arange(len(index))
    names, is_pair = index.get_level_values(-1), index.nlevels > 1 and isinstance(terms, tuple) and len(terms) == 2
    found = []
    for term in [terms] if is_pair else one_or_more(terms):
        key = tuple(map(str, term)) if isinstance(term, tuple) else term
        matches = [i for i, entry in enumerate(index) if key in (names[i], tuple(map(str, entry)))]
        if not matches:
            raise OptionError(
                f"{term!r} is not a coefficient of this model, which has {listing(names.unique(), 20)}."
                f"{suggestion(term, names)}"
            )
        found += matches
    if not found:
        raise OptionError("Name at least one coefficient.")
    return pd.unique(np.array(found))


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
    goal: Goal, fewest: int, most_rows: int, label_cost: float, llm_cost: float
) -> tuple[int, int, float] | None:
    """The labels, rows and cost of the cheapest study that reaches a goal, if one does within `most_rows`."""
    alone = least(lambda count: goal(count, count), fewest, most_rows)
    if alone is None:
        return None

    def study(log_rows: float) -> tuple[int, int, float]:
        rows = min(max(round(math.exp(log_rows)), alone), most_rows)
        labels = least(lambda count: goal(count, rows), fewest, rows) or rows
        return labels, rows, labels * label_cost + rows * llm_cost

    # Fewer rows than experts alone need cannot do, and the model's labels of more than this cost more than they do.
    bounds = np.log([alone, max(alone, min(alone * label_cost / llm_cost, most_rows))])
    best = optimize.minimize_scalar(lambda at: study(at)[2], bounds=bounds, method="bounded", options={"xatol": 1e-3})
    return min((alone, alone, alone * label_cost), study(best.x), study(bounds[1]), key=lambda found: found[2])


def _check_test(effect: Any, alpha: Any) -> None:
    check_alpha(alpha)
    if effect is None and alpha != 0.05:
        raise OptionError("alpha= is the level of a test, so it needs effect=.")
    if effect is not None and not (isinstance(effect, Real) and 0 < abs(float(effect)) < np.inf):
        raise OptionError(f"effect={effect!r} must be one number other than zero: the coefficient to detect.")


def _positive(option: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise OptionError(f"{option}={value!r} must be a number above zero.")
    return float(value)


def _count(option: str, value: Any, low: int, high: float) -> int:
    if not is_count(value, low):
        raise OptionError(f"{option}={value!r} must be a whole number of rows, and at least {low} for this model.")
    if float(value) > high:
        raise OptionError(f"{option}={value:,} is more than the {high:,} rows. To plan for more rows, pass n_total=.")
    return int(float(value))
