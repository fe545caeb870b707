"""A figure of merit against the number of labels or rows, with a curve for each method."""

from typing import Any

import numpy as np
import pandas as pd

from debiasglm.errors import OptionError
from debiasglm.plots.axes import new_axes, plain_legend, plain_log_ticks

#: Colour, dashes and marker. A method's plainer form is its dashed twin.
_STYLES = {
    "llm": ("#D55E00", "-", "s"),
    "expert": ("#7F7F7F", "-", "^"),
    "ppi_original": ("#E69F00", "--", "v"),
    "ppi": ("#E69F00", "-", "D"),
    "dsl_raw": ("#0072B2", "--", "p"),
    "dsl": ("#0072B2", "-", "o"),
    "dsl_designed": ("#009E73", "-", "P"),
}
_PANELS_IN_A_ROW = 3


def curve_plot(table: pd.DataFrame, metric: str, label: str, goal: float | None, ax: Any) -> Any:
    """Draw a column of a benchmark's table: on a linear scale around its `goal`, or else on a log scale."""
    by_total = table["n_total"].nunique() > 1
    x, fixed, unit = ("n_total", "n_labeled", "labels") if by_total else ("n_labeled", "n_total", "rows")
    panels = list(table.groupby(fixed))
    axes = _new_panels(len(panels)) if ax is None else np.ravel(ax)
    if len(axes) != len(panels):
        raise OptionError(f"ax= must hold {len(panels)} axes, one for each panel, not {len(axes)}.")
    for panel, (size, part) in zip(axes, panels, strict=True):
        lines = _draw_panel(panel, part, x, metric, goal)
        panel.set(title=f"{size:,} {unit}", xlabel="Rows in all" if by_total else "Labelled rows")
    axes[0].set_ylabel(label)
    if table["failures"].any():
        lines["some fits failed"] = axes[0].plot([], [], "o", color="0.3", markerfacecolor="white")[0]
    corner = axes[:_PANELS_IN_A_ROW][-1]
    plain_legend(corner, list(lines.values()), list(lines))
    return axes if len(axes) > 1 else axes[0]


def _draw_panel(ax: Any, table: pd.DataFrame, x: str, metric: str, goal: float | None) -> dict[str, Any]:
    """Draw one panel, and return each method's line."""
    lines = {}
    if goal is None:
        table = table.assign(**{metric: table[metric].where(table[metric] > 0)})
    for name, part in table.groupby("method", sort=False):
        colour, dashes, marker = _STYLES[name]
        at, value, reach = part[x], part[metric], 2 * part[f"{metric}_se"]
        # On a log scale the band is that of the logarithm, which cannot reach zero.
        band = (
            (value - reach, value + reach) if goal is not None else [value * np.exp(s * reach / value) for s in (-1, 1)]
        )
        (lines[name],) = ax.plot(at, value, color=colour, linestyle=dashes, marker=marker, markersize=4, label=name)
        if value.count() > 1:
            ax.fill_between(at, *band, color=colour, alpha=0.13, linewidth=0)
        else:
            ax.vlines(at, *band, color=colour, alpha=0.4)
        failed = part["failures"] > 0
        ax.scatter(at[failed], value[failed], s=30, marker=marker, edgecolor=colour, facecolor="white", zorder=3)
    if goal is not None:
        ax.axhline(goal, color="0.3", linewidth=0.8, zorder=1)
    elif table[metric].notna().any():
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    ax.set(xscale="log", xlim=(table[x].min() / 1.2, table[x].max() * 1.2))  # also where every fit failed
    plain_log_ticks(ax.xaxis)
    ax.grid(alpha=0.25)
    return lines


def _new_panels(count: int) -> Any:
    columns = min(count, _PANELS_IN_A_ROW)
    rows = -(-count // columns)
    axes = np.ravel(new_axes(4 + 2.8 * columns, 0.6 + 3.2 * rows, nrows=rows, ncols=columns, sharey=True))
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]
