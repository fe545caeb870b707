"""Variances from repeating a computation under changed weights: Fay's balanced replication.

Each replicate raises or lowers every unit's weight by a half. Weights stay positive and no row is ever left out, so
what works on the data works on a replicate. The signs are columns of a Hadamard matrix, which leaves far less
simulation error than independent draws do.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array

_STEP = 0.5


@dataclass(frozen=True)
class Replicates:
    """A Hadamard matrix, and each unit's column of it and signed step."""

    signs: Array
    columns: Array
    steps: Array

    @classmethod
    def of(cls, is_labeled: Array, damping: Array, most: int, random: np.random.Generator) -> Replicates:
        """Units share columns if they must, the labelled ones as little as possible. `damping` scales their steps."""
        units = len(is_labeled)
        count = 2 ** max(min(units, most - 1).bit_length(), 5)
        columns = np.empty(units, int)
        columns[np.lexsort([random.random(units), ~is_labeled])] = 1 + np.arange(units) % (count - 1)
        return cls(linalg.hadamard(count, np.int8), columns, _STEP * damping * random.choice([-1, 1], units))

    def __len__(self) -> int:
        return len(self.signs)

    def factors(self, replicate: int) -> Array:
        """What each unit's weight is multiplied by."""
        return 1 + self.steps * self.signs[replicate, self.columns]

    def influences(self, values: Array) -> Array:
        """From a row of values for each replicate, the influence of each column's units. Their squares add up."""
        return self.signs[:, 1:].T @ (values - values[0]) / (len(self) * _STEP)
