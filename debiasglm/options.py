"""Options that several public functions read alike: seeds, levels, counts and lists."""

from numbers import Real
from typing import Any

import numpy as np

from debiasglm.errors import OptionError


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
