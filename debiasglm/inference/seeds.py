"""The user's `seed`."""

from typing import Any

import numpy as np

from debiasglm.errors import OptionError


def generator(seed: Any) -> np.random.Generator:
    """A stream apart from the seed's own, which the user may have drawn the labels with."""
    try:
        return np.random.default_rng(seed).spawn(1)[0]
    except (TypeError, ValueError) as error:
        raise OptionError(f"seed={seed!r} must be a whole number, 0 or more, or a NumPy generator.") from error
