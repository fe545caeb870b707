"""The design, the predictions and other evidence as standardised columns for the default learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.learners.ridge import Role

_SUREST = 1e-6  # a stated probability nearer to 0 or 1 than this counts as this

type Transform = Callable[[Array], Array]


@dataclass(frozen=True)
class Features:
    """Transforms of some arrays, chosen and standardised on the labelled rows, after a constant."""

    steps: list[tuple[int, Transform]]
    centre: Array
    scale: Array
    roles: Array
    #: Takes the columns to fewer, where they are more than a fit can afford.
    compression: Array | None = None

    @classmethod
    def learn(cls, inputs: Sequence[Array], roles: Sequence[Role], size: int, scale: str, most: int) -> Features:
        """Choose at most `most` columns for an index on the `scale` "odds", "log" or "plain"."""
        steps, by_column, columns = [], [Role.FREE], [np.ones((size, 1))]
        for index, (values, role) in enumerate(zip(inputs, roles, strict=True)):
            for rank, transform in enumerate(
                [_for_design(values, scale)] if role == Role.DESIGN else _transforms(values, scale)
            ):
                steps.append((index, transform))
                columns.append(transform(values))
                by_column += [role if rank == 0 else Role.FURTHER] * columns[-1].shape[1]
        matrix = columns_to_matrix(columns)
        known = matrix == matrix
        centre = np.sum(matrix, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        spread = np.sqrt(np.sum((matrix - centre) ** 2, axis=0, where=known) / size)
        if (is_design := np.array(by_column) == Role.DESIGN).any():  # one scale, so that its basis does not matter
            spread[is_design] = np.sqrt(np.mean(np.square(spread[is_design])))
        varies = spread > 1e-9 * np.abs(centre)
        features = cls(steps, centre, varies / np.where(varies, spread, 1), np.array(by_column))
        return features if len(centre) <= most else features._compressed(features.design(inputs, size), most)

    def design(self, inputs: Sequence[Array], size: int) -> Array:
        """The columns for any rows. A gap is the mean, and has an indicator of its own."""
        matrix = np.empty((len(self.centre), size))
        matrix[0], filled = 1, 1
        for index, transform in self.steps:
            values = transform(inputs[index]).T
            span = slice(filled, filled := filled + len(values))
            np.subtract(values, self.centre[span, None], out=matrix[span])
        matrix[1:] *= self.scale[1:, None]
        matrix[np.isnan(matrix)] = 0
        return matrix.T if self.compression is None else (self.compression.T @ matrix).T

    def _compressed(self, matrix: Array, most: int) -> Features:
        """Keep the free columns, and share the room left among the other roles' leading principal components."""
        kinds, sizes = np.unique_counts(self.roles)
        order, axes = np.lexsort([sizes, kinds != Role.FREE]), []  # what the narrow roles leave goes to the wide
        roles: list[Role] = []
        for waiting, role in zip(range(len(order), 0, -1), kinds[order], strict=True):
            own, room = np.eye(len(self.roles))[:, self.roles == role], max(most - len(roles), 0) // waiting
            if role != Role.FREE and own.shape[1] > room:
                variances, directions = np.linalg.eigh(own.T @ matrix.T @ matrix @ own)
                # Components that tie are kept or dropped together, since which comes first is arbitrary.
                own = own @ directions[:, variances > max(variances[-1 - room] * (1 + 1e-6), 1e-9 * variances[-1])]
            axes.append(own)
            roles += [role] * own.shape[1]
        return replace(self, roles=np.array(roles), compression=np.hstack(axes))


def _transforms(values: Array, scale: str) -> list[Transform]:
    """Put the evidence on the scale of the learner's index, the most natural form first."""
    known = values[values == values]
    gaps: list[Transform] = [_is_gap] * (len(known) < values.size)
    if not len(known):
        return gaps
    low, high = known.min(), known.max()
    if scale == "log" and high > low:
        # The learner's mean is exponential, so a value far outside the labelled range must not reach it.
        clipped = partial(np.clip, a_min=low, a_max=high)
        if low >= 0:
            return [partial(_log, floor=low or known[known > 0].min() / 2), clipped, *gaps]
        return [clipped, partial(_log, floor=np.abs(known).mean() / 4), *gaps]
    if scale == "odds" and low >= 0 and high <= 1 and ((known > 0) & (known < 1)).any():
        return [_log_odds, np.asarray, *gaps]
    return [np.asarray, *gaps]


def _for_design(values: Array, scale: str) -> Transform:
    whitened = _whitening(values)
    return whitened if scale == "plain" else partial(_tempered, whitened=whitened, centre=whitened(values).mean(axis=0))


def _tempered(values: Array, whitened: Transform, centre: Array) -> Array:
    """Outlying rows drawn in. Log odds that ran on in a line would be surest of the rows that matter most."""
    columns = whitened(values).T - centre[:, None]
    columns /= np.sqrt(1 + np.einsum("pn,pn->n", columns, columns) / max(len(columns), 1))
    return columns.T


def _whitening(values: Array) -> Transform:
    """Uncorrelated columns, on which one penalty treats all directions alike. A fit's basis has them already."""
    centred = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(values))
    if (np.abs(variances - 1) < 1e-6).all():
        return np.asarray
    kept = variances > 1e-9 * variances[-1]
    return partial(_times, matrix=axes[:, kept] / np.sqrt(variances[kept]))


def _times(values: Array, matrix: Array) -> Array:
    return (matrix.T @ values.T).T


def _is_gap(values: Array) -> Array:
    return np.isnan(values[:, :1])


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, floor))


def _log_odds(values: Array) -> Array:
    chance = np.clip(values, _SUREST, 1 - _SUREST)
    return np.log(chance / (1 - chance))
