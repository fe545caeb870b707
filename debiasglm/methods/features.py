"""Predictions and other evidence as standardised columns for the default learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix

_SUREST = 1e-6  # a stated probability nearer to 0 or 1 than this counts as this

Transform = Callable[[Array], Array]


@dataclass(frozen=True)
class Features:
    """Transforms of some arrays of evidence, chosen and standardised on the labelled rows."""

    steps: list[tuple[int, Transform]]
    centre: Array
    scale: Array
    #: The columns that are expected to matter, and so are barely penalised.
    trusted: Array

    @classmethod
    def learn(cls, evidence: Sequence[Array], trusted: Sequence[bool], outcome: str) -> Features:
        steps, flags, columns = [], [], [np.empty((len(evidence[0]), 0))] if evidence else [np.empty((1, 0))]
        for index, (values, is_trusted) in enumerate(zip(evidence, trusted, strict=True)):
            for rank, transform in enumerate(_transforms(values, outcome)):
                steps.append((index, transform))
                columns.append(transform(values))
                flags += [is_trusted and rank == 0] * values.shape[1]
        matrix = columns_to_matrix(columns)
        known = np.maximum(np.count_nonzero(matrix == matrix, axis=0), 1)
        centre = np.nansum(matrix, axis=0) / known
        spread = np.sqrt(np.nansum((matrix - centre) ** 2, axis=0) / len(matrix))
        varies = spread > 1e-9 * np.abs(centre)
        return cls(steps, centre, varies / np.where(varies, spread, 1), np.array(flags, bool))

    def design(self, leading: list[Array], evidence: Sequence[Array]) -> Array:
        """The leading columns, then the features. A gap is the mean, and has an indicator of its own."""
        matrix = columns_to_matrix([*leading, *(transform(evidence[index]) for index, transform in self.steps)])
        features = matrix.T[matrix.shape[1] - len(self.centre) :]
        features -= self.centre[:, None]
        features *= self.scale[:, None]
        features[np.isnan(features)] = 0
        return matrix


def _transforms(values: Array, outcome: str) -> list[Transform]:
    """Put the evidence on the scale of the learner's index, the most natural form first."""
    known = values[values == values]
    gaps: list[Transform] = [np.isnan] * (len(known) < values.size)
    if not len(known):
        return gaps
    low, high = known.min(), known.max()
    if outcome in ("count", "positive") and high > low:
        # The learner's mean is exponential, so a value far outside the labelled range must not reach it.
        clipped = partial(np.clip, a_min=low, a_max=high)
        if low >= 0:
            return [partial(_log, floor=low or known[known > 0].min() / 2), clipped, *gaps]
        return [clipped, partial(_log, floor=np.abs(known).mean() / 4), *gaps]
    if outcome != "number" and low >= 0 and high <= 1 and ((known > 0) & (known < 1)).any():
        return [_log_odds, np.asarray, *gaps]
    return [np.asarray, *gaps]


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, floor))


def _log_odds(values: Array) -> Array:
    chance = np.clip(values, _SUREST, 1 - _SUREST)
    return np.log(chance / (1 - chance))
