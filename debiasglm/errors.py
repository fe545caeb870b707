"""Errors and warnings, and the helpers that word them."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np


class DebiasError(ValueError):
    """The data or the model cannot be fitted as given."""


class OptionError(DebiasError):
    """An argument is misspelt, out of range or cannot be combined with another."""


class DataError(DebiasError):
    """A column is absent or holds values that the model cannot use."""


class SamplingError(DebiasError):
    """The labelled rows contradict the stated sampling probabilities."""


class IdentificationError(DebiasError):
    """The rows, or the labelled ones, cannot tell some terms apart."""


class NoSolutionError(DebiasError):
    """The estimating equation has no finite root."""


class DebiasWarning(UserWarning):
    """The base of this package's warnings."""


class FewLabelsWarning(DebiasWarning):
    """There are so few labels, labelled events or clusters that intervals may be too short."""


class PastedLabelsWarning(DebiasWarning):
    """A prediction equals the expert's label on every labelled row."""


#: `with QUIET.set(True)` silences this package in one thread; the warning filters are shared by all.
QUIET = ContextVar("QUIET", default=False)


def warn(message: str, category: type[DebiasWarning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    if QUIET.get():
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("debiasglm."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggestion(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    folded = {str(choice).strip().casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).strip().casefold(), folded, n=1, cutoff=0.5)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listing(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, quoted and cut to a readable length."""
    shown = [repr(v.item() if hasattr(v, "item") else v)[:60] for v in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def rows(count: int | np.integer) -> str:
    """A count of rows, in words."""
    return "1 row" if count == 1 else f"{count:,} rows"


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is none of an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{option}={value!r} is not one of {listing(choices, 12)}.{suggestion(value, choices)}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with the '{extra}' extra. "
            f'In a clone of debiasglm, run: pip install ".[{extra}]"'
        ) from error
