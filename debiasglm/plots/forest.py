"""Several estimates of the same coefficients, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from debiasglm.errors import check_choice
from debiasglm.plots.axes import PLAIN_TEXT, new_axes, plain_legend

_STYLES = (("#D55E00", "s"), ("#7F7F7F", "^"), ("#0072B2", "o"))  # told apart without colour vision too
_SPACING = 0.22
_NARROWEST = 0.03  # on a common axis, an interval under this share of the width is no longer readable
_MOST_INCHES = 100


def forest_plot(parts: dict[str, pd.DataFrame], level: float = 0.95, scale: str = "auto", ax: Any = None) -> Any:
    """Draw up to three tables with the same rows and the columns `estimate`, `lower` and `upper`.

    The last table's numbers are written beside its rows. A table that is all NaN is left out.
    """
    check_choice("scale", scale, ("auto", "common", "own"))
    *_, main = parts.values()
    limits = np.hstack([part[["lower", "upper"]].to_numpy() for part in parts.values()])
    reach = np.fmax.reduce(np.abs(limits), axis=1)
    if scale == "auto":
        width = np.nanmax(limits, initial=0) - np.nanmin(limits, initial=0)
        is_cramped = ((main["upper"] - main["lower"]) < _NARROWEST * width) & (reach < reach.max() / 3)
        scale = "own" if is_cramped.any() else "common"
    unit = np.where(reach > 0, reach, 1) if scale == "own" else 1.0
    ax = ax or new_axes(7.5, min(1.2 + 0.55 * len(main), _MOST_INCHES))
    rows, handles = np.arange(len(main)), {}
    for order, ((name, part), (colour, marker)) in enumerate(zip(parts.items(), _STYLES[-len(parts) :], strict=True)):
        if part["estimate"].notna().any():
            estimate, lower, upper = (part[column].to_numpy() / unit for column in ("estimate", "lower", "upper"))
            heights, errors = rows + _SPACING * (order - (len(parts) - 1) / 2), [estimate - lower, upper - estimate]
            handles[name] = ax.errorbar(estimate, heights, xerr=errors, fmt=marker, color=colour, ms=4.5, label=name)
    for row in rows[1::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.5", alpha=0.08, linewidth=0)
    ax.axvline(0, color="0.3", linewidth=0.8, zorder=1)
    ax.set_yticks(rows, list(main.index), **PLAIN_TEXT)
    ax.set_ylim(len(main) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel(f"Coefficient and {100 * level:g}% interval" + ", each row on its own scale" * (scale == "own"))
    if scale == "own":
        ax.set_xticks([0], ["0"])
    numbers = ax.secondary_yaxis("right")
    texts = [f"{row.estimate:.3g} [{row.lower:.3g}, {row.upper:.3g}]" for row in main.itertuples()]
    numbers.set_yticks(rows, texts, fontsize="small", color=_STYLES[-1][0])
    numbers.tick_params(length=0)
    plain_legend(ax, list(handles.values()), list(handles), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax
