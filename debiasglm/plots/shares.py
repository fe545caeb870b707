"""Shares by group or over time, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from debiasglm.errors import OptionError, listing
from debiasglm.estimates.text_tables import flat_labels
from debiasglm.plots.axes import DASHES, PLAIN_TEXT, new_axes, plain_legend

_FEWEST_PERIODS = 4  # fewer numbers than this are codes of groups, as 0 and 1 are


def shares_plot(table: pd.DataFrame, classes: Any = None, level: float = 0.95, ax: Any = None) -> Any:
    """Draw a tidy table whose last index level is the class. Numbers or dates in the first give lines with bands."""
    table, known = table[["estimate", "lower", "upper"]], table.index.unique(-1)
    if classes is not None:
        chosen = classes if isinstance(classes, list) else [classes]
        if absent := [name for name in chosen if name not in known]:
            raise OptionError(f"classes= has {listing(absent)}, but the classes are {listing(known, 20)}.")
        table = table[table.index.isin(chosen, level=-1)]
    # A column for each series, and a row for each place on the horizontal axis.
    wide = table.unstack(list(range(1, table.index.nlevels))) if table.index.nlevels > 1 else table
    estimate, lower, upper = (pd.DataFrame(wide[name]).dropna(axis=1, how="all") for name in table)
    places = estimate.index.to_timestamp() if isinstance(estimate.index, pd.PeriodIndex) else estimate.index
    is_time = table.index.nlevels > 1 and places.dtype.kind in "iufM" and len(places) >= _FEWEST_PERIODS
    ax, handles, count = ax or new_axes(7.5, 4), [], len(estimate.columns)
    series = zip(*(part.T.to_numpy() for part in (estimate, lower, upper)), strict=True)
    for order, (middle, low, high) in enumerate(series):
        if is_time:
            handles += ax.plot(places, middle, linestyle=DASHES[order // 10 % len(DASHES)], marker=".")
            ax.fill_between(places, low, high, color=handles[-1].get_color(), alpha=0.2, linewidth=0)
        else:
            at = np.arange(len(places)) + 0.6 * ((order + 0.5) / count - 0.5)
            handles += ax.plot(at, middle, "o", markersize=4.5)
            ax.vlines(at, low, high, color=handles[-1].get_color())
    if not is_time:
        slant = {"rotation": 45, "ha": "right"} if len(places) > 6 else {}
        ax.set_xticks(range(len(places)), flat_labels(places), **PLAIN_TEXT, **slant)
    ax.set_xlabel(places.name, **PLAIN_TEXT)
    ax.set_ylabel(f"Share and {100 * level:g}% interval")
    ax.grid(axis="y", alpha=0.25)
    if table.index.nlevels > 1:
        plain_legend(ax, handles, flat_labels(estimate.columns), ncols=1 + count // 17)
    return ax
