"""Each row's measure of size: its claim to a label, by a rule that a few thousand rows settle."""

from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import Block, join
from debiasglm.learners.label_model import LabelModel
from debiasglm.learners.prior import Prior
from debiasglm.moments import Family
from debiasglm.planning.allocation import coefficient_weights, hedge
from debiasglm.planning.influence import Influence
from debiasglm.sample import Sample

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
    influence = Influence.of(model, rows, family, target)
    variances, _, outcome = influence.spread(model, rows)
    variances, bounds = variances / np.square(counts)[:, None], (outcome.min(), np.ptp(outcome) or 1.0)
    weights, share = coefficient_weights(variances, counts, floor), 0.0
    if isinstance(model, Prior):
        useless = replace(model, useless=True)
        if_useless = influence.spread(useless, rows)[0] / np.square(counts)[:, None]
        safe = coefficient_weights(if_useless, counts, floor)
        share = hedge(variances @ weights, if_useless @ safe, if_useless, counts, floor)

    def measured(block: Block) -> list[tuple[Array, Array]]:
        variance, directions, outcome = influence.spread(model, block, weights)
        if share:
            variance = (1 - share) * variance + share * influence.spread(useless, block, safe)[0]
        return [(variance, _places(directions, (outcome - bounds[0]) / bounds[1]))]

    return Sizes(*join(sample.blocks.sum(measured)))


def _places(directions: Array, outcome: Array) -> Array:
    """A few coordinates of one byte each. Of many columns, they are random mixtures."""
    directions, outcome = (
        each.T
        if each.shape[1] <= _MOST_AXES
        else np.random.default_rng(0).uniform(-1, 1, (_MOST_AXES, each.shape[1])) @ each.T
        for each in (directions, outcome)
    )
    lengths = _OUTCOME_FIRST * np.sqrt(np.einsum("pn,pn->n", directions, directions)) + 1e-300
    return (127 * np.vstack([directions / lengths, np.clip(outcome, -1, 1)])).astype(np.int8).T


def subsample(sample: Sample) -> tuple[Block, Array]:
    """Rows that stand for all, with the labelled, rare and outlying ones among them, and how many each stands for."""
    width = len(sample.layout.names)
    rate = 2.0 if sample.absorbed else max(_ROWS, _ROWS_PER_COLUMN * width) / sample.nobs

    def thinned(block: Block) -> list[tuple[Block, Array]]:
        share = np.clip(rate * (1 + np.einsum("np,np->n", block.x, block.x) / width) / 2, block.labeled, 1)
        # Multiples of the golden ratio are spread evenly, and follow no period that sorted rows might have.
        turns = (np.arange(len(block)) + 0.5) * _GOLDEN + block.x[:, -1].sum()
        chosen = np.flatnonzero(turns - np.floor(turns) < share)
        return [(block.take(chosen), 1 / share[chosen])]

    blocks, counts = zip(*sample.blocks.sum(thinned), strict=True)
    rows, count = Block(**join([vars(block) for block in blocks])), np.concatenate(counts)
    return replace(rows, weight=rows.weight * count), count
