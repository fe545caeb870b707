"""Refusals of models that the rows, the labels or the clusters cannot support."""

from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import DataError, IdentificationError, OptionError, listing
from debiasglm.inference.clusters import own_directions
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.methods.regression import Regression
from debiasglm.methods.within import Within
from debiasglm.moments import Family
from debiasglm.moments.fixed_effects import FixedEffects
from debiasglm.moments.glm import GLM, POISSON
from debiasglm.sample import Sample

_SPARE_LABELS = 20  # labelled rows that share a level with another; fewer cannot show that a term never varies
_FEWEST_DUMMIES = 4  # with fewer clusters than this, a dummy for each is a comparison rather than a fixed effect


def check_family(sample: Sample, family: Family) -> None:
    """Raise if the family cannot be combined with the formula or the options. This needs no label."""
    layout, labeled = sample.layout, sample.labeled
    if sample.absorbed:
        _check_fixed_effects(sample, family)
    if layout.instruments.any() and not family.is_linear:
        raise OptionError(f"Instruments need a linear model. Pass family='ols', not {family.name!r}.")
    if labeled.offset is not None and family.outcome == "classes":
        raise OptionError("offset= and exposure= are not supported with family='mnlogit'.")


def check_labels(sample: Sample, family: Family) -> None:
    """Raise if the labels are too few, or too alike."""
    layout, labeled = sample.layout, sample.labeled
    assert labeled.y is not None
    if family.outcome in ("count", "share") and np.ptp(labeled.y) == 0 and labeled.y[0, 0] in (0, 1):
        raise DataError(
            f"The outcome {layout.outcome.name!r} is {labeled.y[0, 0]:g} on all {len(labeled):,} labelled rows, so "
            "nothing can be said of what changes it. Label more rows."
        )
    columns, classes = len(layout.names) - bool(sample.absorbed), max(labeled.y.shape[1] - 1, 1)
    parameters = columns + classes - 1 if family.ties_indices else columns * classes
    if len(labeled) <= parameters:
        raise IdentificationError(
            f"{len(labeled)} labelled rows are too few for the {parameters} parameters of this model (its last term is "
            f"{layout.names[-1]!r}). Label more rows or drop terms."
        )


def _check_fixed_effects(sample: Sample, family: Family) -> None:
    layout = sample.layout
    if not sample.blocks.in_memory:
        raise OptionError("absorb= needs all rows in memory. Use C() in the formula, or compute() the columns used.")
    if not (family.is_linear or (isinstance(family, GLM) and replace(family, name="poisson") == POISSON)):
        raise OptionError(
            f"Fixed effects are absorbed with family='ols' or 'poisson' only, not {family.name!r}. Write C()."
        )
    if not family.is_linear and layout.covariates and not (sample.is_complete and not sample.noise):
        raise OptionError(
            f"With the predicted covariate {layout.covariates[0].name!r}, a Poisson model's fixed effects cannot be "
            "absorbed: each would need labelled rows of its own. If every level has some, put the factors in the "
            "formula with C(); otherwise use family='ols'."
        )
    if len(layout.names) == 1:
        raise OptionError("With absorb=, the formula needs a term besides the intercept.")


def refuse_absorbed_terms(regression: Within) -> None:
    """Raise if the fixed effects explain a term: on all rows, or for a predicted one on the labelled rows."""
    sample, truth = regression.sample, regression.truth[0]
    layout, (block,) = sample.layout, sample.blocks
    names = np.array(layout.names, object)

    def refuse_singular(within: Array, names: Array, where: str) -> None:
        eigenvalues, axes = np.linalg.eigh(within.T @ within)
        if len(eigenvalues) and eigenvalues[0] <= 1e-13 * len(within):
            raise IdentificationError(
                f"The term {names[np.flatnonzero(np.abs(axes[:, 0]) > 1e-4)[-1]]!r} is collinear with the fixed "
                f"effects of {listing(index.name for index in sample.absorbed)}{where}, alone or with the terms "
                "before it. Drop it from the formula."
            )

    refuse_singular(
        block.x[:, 1 : layout.known_columns] - regression.known_means, names[~layout.predicted_columns][1:], ""
    )
    factors = tuple(np.unique(codes, return_inverse=True)[1] for codes in sample.labeled.absorbed)
    spare = len(truth.x) - sum(int(codes.max()) + 1 for codes in factors)
    if layout.covariates and (spare >= _SPARE_LABELS or sample.is_complete):
        raw = np.linalg.solve(layout.basis.T, truth.x.T).T[:, layout.predicted_columns]
        x = (raw - raw.mean(axis=0)) / raw.std(axis=0)
        within = x - FixedEffects(factors, truth.weight).project(x)
        refuse_singular(within, names[layout.predicted_columns], " on the labelled rows")


def refuse_lone_clusters(regression: Regression, equation: Equation) -> None:
    """Raise if a term varies in one cluster only, as its effect is then that cluster's own noise.

    A term with columns for every cluster, such as their dummies or their trends, is a fixed effect and may stay.
    """
    for position, way in enumerate(equation.design.ways if equation.design.is_adjusted else ()):
        own, effects = own_directions(equation.truth[0].x, way), set()
        if len(own) == way.occupied >= _FEWEST_DUMMIES:
            effects = _fixed_effects(regression, list(own.values()))
        own = {cluster: each for cluster, each in own.items() if regression.terms_along(each) - effects}
        for directions in _on_all_rows(own, equation, position):
            if regression.terms_along(directions) - effects:
                raise IdentificationError(
                    f"The term {regression.term_along(directions, effects)!r} varies in only one cluster of "
                    f"{regression.informed.cluster_ids[position].name!r}, alone or combined with others, so its "
                    "effect cannot be told from that cluster's own noise. Drop or merge the term, or cluster at a "
                    "finer level."
                )


def _fixed_effects(regression: Regression, own: list[Array]) -> set[str]:
    """The terms that have a column for each cluster, unlike traits of the clusters that merely use them all up."""
    design, involved = regression.sample.layout.design, list(map(regression.terms_along, own))
    by_hand = sum(len(terms) == len(directions) for terms, directions in zip(involved, own, strict=True))
    if by_hand >= len(own) - 1 and len(set(map(len, own))) == 1:  # each dummy is a term
        return set(design.terms)
    variables = {term: set(design.formula.variables_of(*factors)) for term, factors in design.term_factors.items()}
    effects: set[str] = set()
    for term in set.intersection(*involved):
        with_margins = [other for other in variables if variables[other] <= variables[term]]  # the baseline's columns
        if len(design.with_terms(with_margins).names) >= len(own):
            effects.update(with_margins)
    return effects


def _on_all_rows(own: dict[int, Array], equation: Equation, way: int) -> list[Array]:
    """Those of the clusters' own directions along which other clusters' unlabelled rows are zero too."""

    def squares(part: Unlabeled) -> dict[int, Array]:
        outside = {g: part.stack[0].x @ each.T * (part.clusters[way] != g)[:, None] for g, each in own.items()}
        return {cluster: values.T @ values for cluster, values in outside.items()}

    if not (own and equation.stand_in):
        return list(own.values())
    found = {cluster: np.linalg.eigh(each) for cluster, each in equation.unlabeled_sum(squares).items()}
    return [axes.T[sizes < 1e-8] @ own[cluster] for cluster, (sizes, axes) in found.items() if sizes[0] < 1e-8]
