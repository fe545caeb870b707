"""Precision against the number of labels."""

from typing import Any

import pandas as pd

from debiasglm.plots.axes import DASHES, new_axes, plain_legend, plain_log_ticks

_LEGEND_ROWS = 16


def power_plot(table: pd.DataFrame, now: int, power_label: str | None = None, ax: Any = None) -> Any:
    """Draw each column against the index: standard errors or, given `power_label`, chances. `now` is marked."""
    legend_columns = 1 + len(table.columns) // _LEGEND_ROWS
    ax = ax or new_axes(5.5 + 1.5 * legend_columns, 4)
    marker = "o" if len(table) < 10 else None
    lines = [
        ax.plot(table.index, values, linestyle=DASHES[order // 10 % len(DASHES)], marker=marker, label=name)[0]
        for order, (name, values) in enumerate(table.items())
    ]
    lines.append(ax.axvline(now, color="0.3", linewidth=0.8, linestyle=":"))
    # A log scale shows standard errors of any size, and the same relative gain as the same drop.
    ax.set(xlabel="Labelled rows", xscale="log", ylabel=power_label or "Standard error")
    ax.set(**({"ylim": (0, 1.02)} if power_label else {"yscale": "log"}))
    for axis in (ax.xaxis,) if power_label else (ax.xaxis, ax.yaxis):
        plain_log_ticks(axis)
    ax.grid(alpha=0.25)
    plain_legend(ax, lines, [*table.columns, f"now: {now:,} labels"], ncols=legend_columns)
    return ax
