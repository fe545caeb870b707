"""How much a label of each row would steady each coefficient."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.data.blocks import block_slices
from debiasglm.errors import OptionError, listing, suggestion
from debiasglm.methods.regression import Regression
from debiasglm.moments.fixed_effects import FixedEffects
from debiasglm.planning.hunches import Hunches
from debiasglm.planning.rough import Scenario, rough_fit, thinned
from debiasglm.reading import Block

_MOST_AXES = 8  # neighbours mean little in more dimensions than this

Scenarios = Callable[[Block], list[Scenario]]


@dataclass(frozen=True)
class Needs:
    """A row for each row or cluster."""

    #: The variance of its influence on each coefficient that matters, which its label would remove.
    variances: Array
    #: The same if the predictions had nothing to do with the truth.
    if_useless: Array
    #: Coordinates in which neighbours would err alike: the direction of the influence, and the expected value.
    places: Array

    def by_unit(self, units: Array, count: int) -> Needs:
        """Add up the rows of each unit; a unit with none of them needs nothing."""
        sizes = np.maximum(np.bincount(units, minlength=count), 1)[:, None]
        variances, if_useless, places = (group_sums(values, units, count) for values in vars(self).values())
        return Needs(variances, if_useless, places / sizes)


def needs_by_hunch(regression: Regression, target: list[str]) -> Needs:
    """The needs in a regression whose rows are all labelled by their predictions."""
    sample = regression.sample
    slices = block_slices(sample.nobs, len(regression.names), sample.nobs if sample.absorbed else 0)
    blocks = [sample.labeled.take(rows) for rows in slices]
    hunches, wanted = Hunches.of(sample, regression.family), _wanted_columns(regression, target)
    if_useless = _influences(regression, blocks, replace(hunches, useless=True).scenarios, wanted)[0]
    variances, directions, expected = _influences(regression, blocks, hunches.scenarios, wanted)
    return Needs(variances, if_useless, _places(directions, expected))


def variances_by_labels(regression: Regression, target: list[str]) -> Array:
    """`Needs.variances` according to the default learner, fitted on the labels so far."""

    def scenarios(block: Block) -> list[Scenario]:
        return [(each.chance, each.rows) for each in regression.learner.scenarios(block, for_variance=True)]

    wanted = _wanted_columns(regression, target)
    return _influences(regression, regression.informed.blocks, scenarios, wanted)[0]


def _wanted_columns(regression: Regression, target: list[str]) -> Array:
    """The mask of the design's columns that `target=` names."""
    for name in target:
        if not _columns_named(regression, name).any():
            nearest = suggestion(name, [*regression.names, *regression.sample.layout.design.terms])
            raise OptionError(
                f"target= names {name!r}, which is no term of the formula. The coefficients are "
                f"{listing(regression.names, 20)}.{nearest}"
            )
    masks = [_columns_named(regression, name) for name in target]
    return np.logical_or.reduce(masks) if masks else np.ones(len(regression.names), bool)


def _columns_named(regression: Regression, name: str) -> Array:
    """A coefficient by its name; else all those of a term; else all those in which a variable appears."""
    design = regression.sample.layout.design
    mask = np.array([column.replace(" ", "") == name.replace(" ", "") for column in design.names])
    for term, span in design.terms.items():
        mask[span] |= term.replace(" ", "") == name.replace(" ", "")
    # Before labels exist, the levels of a predicted covariate are a guess, so any of them stands for the variable.
    guessed = [c.name for c in regression.sample.layout.covariates if name.startswith((f"{c.name}[", f"C({c.name})["))]
    return (mask if mask.any() else design.columns_of([name, *guessed]))[-len(regression.names) :]


def _influences(regression: Regression, blocks: Iterable[Block], scenarios: Scenarios, wanted: Array) -> list[Array]:
    """The variance of each row's influence on the wanted coefficients, its direction, and the expected outcome."""
    sample = regression.sample
    if sample.absorbed:
        parts = [_without_fixed_effects(block, scenarios(block)) for block in blocks]
        some: list[Scenario] = parts[0]
    else:
        some = [scenario for block in blocks for scenario in scenarios(thinned(block, block.x, sample.nobs))]
    stack = [rows.times(chance) for chance, rows in some]
    family, theta = rough_fit(regression.family, stack)
    reported = family.coefficients(theta, regression.basis)[1]
    inverse = np.linalg.pinv(family.for_covariance().total(stack, theta)[1], hermitian=True)
    to_influence = (reported @ inverse)[family.free(np.tile(wanted * 1.0, (family.indices, 1))) != 0].T

    def describe(part: list[Scenario]) -> tuple[Array, Array, Array]:
        chances = [np.reshape(chance, (-1, 1)) for chance, _ in part]
        influences = [(to_influence.T @ family.scores(rows, theta).T).T for _, rows in part]
        mean = sum(chance * influence for chance, influence in zip(chances, influences, strict=True))
        variances = sum(chance * (influence - mean) ** 2 for chance, influence in zip(chances, influences, strict=True))
        expected = sum(chance * rows.y for chance, (_, rows) in zip(chances, part, strict=True))
        return variances, influences[-1] - influences[0], expected  # type: ignore[return-value]

    described = map(describe, parts if sample.absorbed else map(scenarios, blocks))
    return [np.hstack([piece.T for piece in pieces]).T for pieces in zip(*described, strict=True)]


def _places(directions: Array, expected: Array) -> Array:
    directions = directions / np.maximum(np.sqrt(np.einsum("np,np->p", directions, directions)), 1e-300)
    if directions.shape[1] > _MOST_AXES:
        directions = directions @ np.linalg.eigh(directions.T @ directions)[1][:, -_MOST_AXES:]
    lengths = np.maximum(np.sqrt(np.einsum("np,np->n", directions, directions)), 1e-300)
    expected = expected[:, :_MOST_AXES]
    return np.hstack([directions / lengths[:, None], expected / np.maximum(np.ptp(expected, axis=0), 1e-300)])


def _without_fixed_effects(block: Block, scenarios: list[Scenario]) -> list[Scenario]:
    """Take the fixed effects' fit to the expected values out of every scenario, and drop the constant."""
    columns = [np.hstack([r.x[:, 1:], r.y if r.offset is None else r.y - r.offset]) for _, r in scenarios]
    expected = sum(np.reshape(chance, (-1, 1)) * values for (chance, _), values in zip(scenarios, columns, strict=True))
    fitted = FixedEffects(block.absorbed, block.weight).project(np.asarray(expected))
    return [
        (chance, replace(rows, x=(values - fitted)[:, :-1], y=(values - fitted)[:, -1:], offset=None))
        for (chance, rows), values in zip(scenarios, columns, strict=True)
    ]
