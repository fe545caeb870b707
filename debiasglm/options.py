"""Options that several public functions read alike: seeds, levels, counts, lists and the caller's names."""

import inspect
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from debiasglm.errors import OptionError, suggestion


def generator(seed: Any, wave: int | None = None) -> np.random.Generator:
    """A stream apart from the seed's own, which the user may have drawn the labels with.

    Each `wave` has one of its own, as one seed used twice would tie a wave's luck to the last one's.
    """
    try:
        own = np.random.default_rng(seed)
        return own.spawn(1)[0] if wave is None else np.random.default_rng([int(own.integers(2**63)), wave])
    except (TypeError, ValueError) as error:
        raise OptionError(f"seed={seed!r} must be a whole number, 0 or more, or a NumPy generator.") from error


def check_alpha(alpha: Any) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise OptionError(f"alpha={alpha!r} must be between 0 and 1; 0.05 gives a 95% interval.")


def is_count(value: Any, least: int) -> bool:
    """Whether a value is a whole number, such as 200 or 2e3, of at least this size."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and float(value).is_integer() and float(value) >= least


def one_or_more(value: Any) -> list[Any]:
    """An option that takes a value or several, as a list."""
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def whole_number(option: str, value: Any, least: int) -> int:
    if not is_count(value, least):
        raise OptionError(f"{option}= takes whole numbers of {least} or more, not {value!r}.")
    return int(value)


def column_list(option: str, value: Any) -> list[str]:
    """An argument that takes a column or a list of columns, as a list without repeats."""
    if value is None:
        return []
    names: Any = [value] if isinstance(value, str) else value
    if getattr(names, "dtype", None) is not None and names.ndim == 1 and len(names) <= 10_000:
        names = list(names)  # such as data.columns[3:]
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise OptionError(f"{option}= takes a column name or a list of them, not {type(value).__name__}.")
    return list(dict.fromkeys(names))


def caller_namespace(eval_env: Any = None) -> Mapping[str, Any]:
    """The variables of whoever called the public function that calls this, or those that `eval_env` names."""
    if isinstance(namespace := getattr(eval_env, "namespace", eval_env), Mapping) or hasattr(eval_env, "namespace"):
        return namespace
    if not isinstance(eval_env, int | None):
        raise OptionError(f"eval_env={eval_env!r} must be a number of calling frames, or a dict of names.")
    if eval_env == -1:  # statsmodels' clean environment
        return {}
    frame = sys._getframe(2 + (eval_env or 0))
    return ChainMap(frame.f_locals, frame.f_globals)


def check_jobs(n_jobs: Any) -> None:
    if not isinstance(n_jobs, Integral | None) or n_jobs == 0:
        raise OptionError(f"n_jobs={n_jobs!r} must be a number of processes, or -1 for one on each core.")


def refuse_unknown(function: Callable[..., Any], unknown: Iterable[str], advice: Mapping[str, str]) -> None:
    """Raise for a keyword that a function lacks, with its `advice` or else the nearest one that it has."""
    for name in unknown:
        hint = f" {advice[name]}" if name in advice else suggestion(name, inspect.signature(function).parameters)
        raise OptionError(f"{function.__name__} has no option {name!r}.{hint}")
