"""Checks that the labelled rows could have been drawn with the stated probabilities.

Each variable is reduced to indicators, so heavy tails do not matter, and each indicator's share among the
labelled rows is held to a tail bound. The bounds add up to less than `FALSE_ALARMS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from debiasglm.arrays import Array
from debiasglm.data.columns import Values

FALSE_ALARMS = 1e-6
GAPS = "is missing"
#: A level that is not tested, since the labelled rows themselves decided what falls into it.
OTHERS = "is something else"


@dataclass(frozen=True)
class Indicators:
    """For each variable, the tests to put it to: its levels, or the labelled rows' quartiles and extremes."""

    cuts: dict[str, list[tuple[str, object]]]

    @classmethod
    def around(cls, labeled: dict[str, Values], complete: set[str]) -> Indicators:
        cuts: dict[str, list[tuple[str, object]]] = {}
        for name, values in labeled.items():
            if isinstance(values, pd.Categorical):
                cuts[name] = [("is", level) for level in values.categories.tolist() if level != OTHERS]
            elif values.dtype.kind in "biufmM":
                cuts[name] = [(GAPS, None)] * (name not in complete)
                if len(known := values[values == values]):
                    points = known[known.argsort()[np.arange(5) * (len(known) - 1) // 4]]
                    cuts[name] += dict.fromkeys([*(("<", p) for p in points[:3]), *((">", p) for p in points[2:])])
        return cls(cuts)

    def totals(self, variables: dict[str, Values], weight: Array | None = None) -> Array:
        """For each indicator, the number of rows on which it holds, or their weight."""
        totals: list[Any] = []
        for name, cuts in self.cuts.items():
            values = variables[name]
            if isinstance(values, pd.Categorical):
                levels = values.categories.tolist()
                by_level = dict(zip(levels, np.bincount(values.codes, weight, len(levels)), strict=True))
                totals += [by_level.get(level, 0) for _, level in cuts]
                continue
            flags = (values != values if t == GAPS else values < cut if t == "<" else values > cut for t, cut in cuts)
            totals += [np.count_nonzero(each) if weight is None else weight @ each for each in flags]
        return np.array(totals, float)

    def describe(self, index: int) -> tuple[str, str]:
        """The variable of one indicator, and its condition in words."""
        name, test, cut = [(name, *cut) for name, cuts in self.cuts.items() for cut in cuts][index]
        if test == "is" and cut != GAPS:
            return name, f"is {cut!r}"
        return name, GAPS if test in (GAPS, "is") else f"is {'below' if test == '<' else 'above'} {cut}"


def clumping(pi: Array, cluster: Array, sizes: Array) -> float:
    """By how much labelling whole clusters can inflate the variance of a share: 1 if rows were drawn."""
    excess = np.bincount(cluster, 1 / pi, len(sizes)) - sizes
    by_rows = np.sum((1 / pi - 1) ** 2) + sizes.sum() - len(pi)
    # If every cluster has its due share of labels the ratio is below 1; rows are then the safe units.
    return max(1.0, float(excess @ excess / by_rows))


def surprise_if_uniform(labeled: Array, overall: Array, count: int, size: int) -> Array:
    """Minus the log of Chernoff's bound on the chance of each labelled share."""
    seen, due = labeled / count, overall / size
    return count * (special.rel_entr(seen, due) + special.rel_entr(1 - seen, 1 - due))


def surprise_if_weighted(gap: Array, variance: Array | float, largest: Array | float) -> Array:
    """Minus the log of Bennett's bound for a sum with this variance, of terms up to `largest`."""
    variance, largest = np.maximum(variance, 1e-300), np.maximum(largest, 1e-12)
    ratio = np.minimum(np.abs(gap) * largest / variance, 1e100)
    return variance / largest**2 * ((1 + ratio) * np.log1p(ratio) - ratio)


def is_implausible(surprise: Array | float, tests: float) -> Array:
    return np.asarray(surprise > np.log(4 * tests / FALSE_ALARMS))  # two tails, and half the budget


def surprise_of_total(total: Array | float, due: Array | float, pi: Array | float) -> Array:
    """Minus the log of Chernoff's bound for a sum of 1/pi with this mean, if no row's chance is below `pi`."""
    return pi * special.kl_div(total, due)


def weighted_imbalance(
    totals_of: Callable[[Array], Array],
    pi: Array,
    share: Array,
    inverse_totals: Callable[[], tuple[Array, float]],
    clumps: float,
) -> Array:
    """The surprise of each indicator among the labelled rows, whose weighted totals `totals_of` gives."""

    def variance(inside: Array, total: float) -> Array:
        return inside * (1 - share) ** 2 + (total - inside) * share**2

    gap = totals_of(1 / pi) - share * np.sum(1 / pi)
    largest = np.where(gap > 0, 1 - share, share) / pi.min()
    seen = variance(totals_of(pi**-2.0), np.sum(pi**-2.0))
    surprise = surprise_if_weighted(gap, seen, largest) / clumps
    if is_implausible(surprise, len(share)).any():
        # The labelled rows understate the variance where they are scarce, so ask all rows before raising.
        surprise = surprise_if_weighted(gap, np.maximum(seen, variance(*inverse_totals())), largest) / clumps
    return surprise
