"""What the figures share."""

from typing import Any

from debiasglm.errors import import_extra

#: Text properties under which a user's `$` or `_` is shown as it is.
PLAIN_TEXT = {"parse_math": False, "usetex": False}
DASHES = ("-", "--", "-.", ":")


def new_axes(width: float, height: float, **grid: Any) -> Any:
    """The axes of a new figure, with its size in inches."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained", **grid)[1]


def plain_legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """A legend that shows every label as it is; matplotlib would drop one that starts with an underscore."""
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **beside | options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN_TEXT)


def plain_log_ticks(axis: Any) -> None:
    """Label a log axis with ordinary numbers rather than powers of ten."""
    ticker = import_extra("matplotlib.ticker", "plot")
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
