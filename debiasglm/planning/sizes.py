"""Each row's measure of size: its claim to a label, by a rule that a few thousand rows settle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block
from debiasglm.data.columns import concatenate
from debiasglm.learners.label_model import LabelModel
from debiasglm.learners.prior import Prior
from debiasglm.moments import Family
from debiasglm.planning.allocation import coefficient_weights, hedge
from debiasglm.planning.influence import Influence
from debiasglm.reading import Sample

_ROWS, _ROWS_PER_COLUMN = 5000, 50
_GOLDEN = (np.sqrt(5) - 1) / 2
_OUTCOME_FIRST = 3  # errors differ more between answers than along any one term
_MOST_AXES = 8  # neighbours mean little in more dimensions than this


@dataclass(frozen=True)
class Sizes:
    """A row for each row of a sample, or for each group of rows."""

    #: The variance that a label would take out of the coefficients, each weighted; in units of no meaning.
    variance: Array
    #: Coordinates in which neighbours would err alike: the direction of the influence, and the expected outcome.
    places: Array

    def by_unit(self, units: Array, count: int) -> Sizes:
        """Add up the rows of each unit; a unit with none of them needs nothing."""
        rows = np.maximum(np.bincount(units, minlength=count), 1)
        places = [(np.bincount(units, axis, count) / rows).astype(np.int8) for axis in self.places.T]
        return Sizes(np.bincount(units, self.variance, count), np.transpose(places))


def sizes_of(sample: Sample, family: Family, target: list[str], floor: float, model: LabelModel | None = None) -> Sizes:
    """The sizes under a model of the labels; by default under the prior, hedged against its being wrong."""
    rows, counts = subsample(sample)
    model = model or Prior.of(sample.layout, rows, family.linear_in_outcome)
    models = [model, replace(model, useless=True)] if isinstance(model, Prior) else [model]
    influences = [Influence.of(each, rows, family, target) for each in models]
    spreads = [influence.spread(each, rows) for influence, each in zip(influences, models, strict=True)]
    variances = [spread[0] / np.square(counts)[:, None] for spread in spreads]
    weights = [coefficient_weights(each, counts, floor) for each in variances]
    shares = [1.0]
    if models[1:]:
        share = hedge(variances[0] @ weights[0], variances[1] @ weights[1], variances[1], counts, floor)
        shares = [1 - share, share][: 1 + (share > 0)]
    mixture = [(m, i.weighted(w * share)) for m, i, w, share in zip(models, influences, weights, shares, strict=False)]
    atlas = Atlas.of(
        spreads[0][1] * (np.sqrt(weights[0]) if spreads[0][1].shape[1] == len(weights[0]) else 1), spreads[0][2]
    )

    def measured(block: Block) -> list[tuple[Array, Array]]:
        (variance, *where), *others = (influence.spread(each, block, pooled=True) for each, influence in mixture)
        return [(variance + sum(other[0] for other in others), atlas.places(*where))]

    return Sizes(*map(np.concatenate, zip(*sample.blocks.sum(measured), strict=True)))


@dataclass(frozen=True)
class Atlas:
    """Takes rows' directions and expected outcomes to a few coordinates of one byte each."""

    axes: Array
    least: float
    span: float

    @classmethod
    def of(cls, directions: Array, expected: Array) -> Atlas:
        axes = np.diag(1 / np.maximum(np.linalg.norm(directions, axis=0), 1e-300))
        if len(axes) > _MOST_AXES:
            axes = axes @ np.linalg.eigh(axes @ directions.T @ directions @ axes)[1][:, -_MOST_AXES:]
        return cls(axes, expected.min(), np.ptp(expected) or 1.0)

    def places(self, directions: Array, expected: Array) -> Array:
        directions = self.axes.T @ directions.T
        directions /= np.maximum(np.sqrt(np.einsum("pn,pn->n", directions, directions)), 1e-300)
        outcome = np.clip((expected.T[:_MOST_AXES] - self.least) / self.span, -1, 1)
        return (127 * np.vstack([directions / _OUTCOME_FIRST, outcome])).astype(np.int8).T


def subsample(sample: Sample) -> tuple[Block, Array]:
    """Rows that stand for all, with the rare and outlying ones among them, and how many each stands for."""
    width = len(sample.layout.names)
    rate = 2.0 if sample.absorbed else max(_ROWS, _ROWS_PER_COLUMN * width) / sample.nobs

    def thinned(block: Block) -> list[tuple[Block, Array]]:
        share = np.minimum(rate * (1 + np.einsum("np,np->n", block.x, block.x) / width) / 2, 1)
        # Multiples of the golden ratio are spread evenly, and follow no period that sorted rows might have.
        turns = (np.arange(len(block)) + 0.5) * _GOLDEN + block.x[:, -1].sum()
        chosen = np.flatnonzero(turns - np.floor(turns) < share)
        return [(block.take(chosen), 1 / share[chosen])]

    blocks, counts = zip(*sample.blocks.sum(thinned), strict=True)
    rows, count = Block(**_joined([vars(block) for block in blocks])), np.concatenate(counts)
    return replace(rows, weight=rows.weight * count), count


def _joined(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if isinstance(first, dict):
        return {name: _joined([part[name] for part in parts]) for name in first}
    if isinstance(first, tuple):
        return tuple(map(_joined, zip(*parts, strict=True)))
    if first is None:
        return None
    return np.hstack([part.T for part in parts]).T if first.ndim == 2 else concatenate(list(parts))
