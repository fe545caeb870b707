"""What the predictions bought, and whether there are labels enough to trust the intervals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.errors import FewLabelsWarning, warn
from debiasglm.methods.fit import Fit
from debiasglm.moments.quantile import Quantile

# Below these counts, coverage fell short in the simulations of benchmarks/intervals.py.
FEWEST_LABELS, FEWEST_EVENTS, FEWEST_IN_CELL, FEWEST_CLUSTERS = 30, 5, 10, 10


def variance_alone(fit: Fit) -> Array:
    """The variances of an expert-only fit, taken at this fit's estimate so that they exist under separation."""
    return np.diag(replace(fit, equation=replace(fit.equation, scale=0, adjustment=None, pull=None)).cov_params)


def warn_if_few(fit: Fit) -> list[str]:
    """Warn of the first shortage that can make intervals too short, and give the message."""
    for shortage in _shortages(fit):
        message = f"{shortage}, so estimates may be biased and intervals may be too short. Label more."
        warn(message, FewLabelsWarning)
        return [message]
    return []


def _shortages(fit: Fit) -> Iterator[str]:
    regression, family = fit.regression, fit.regression.family
    labeled, layout = regression.sample.labeled, regression.sample.layout
    for way in regression.design.ways:
        if way.occupied < FEWEST_CLUSTERS:
            yield f"Only {way.occupied} clusters have a labelled row"
    if len(labeled) < FEWEST_LABELS:
        yield f"Only {len(labeled)} {'units have a label' if regression.sample.documents else 'rows are labelled'}"
    outcome, y = layout.outcome, regression.truth[0].y
    if isinstance(family, Quantile) and len(labeled) * min(family.q, 1 - family.q) < FEWEST_EVENTS:
        yield f"Fewer than {FEWEST_EVENTS} labelled rows are expected beyond the {family.q:g} quantile"
    if outcome.kind == "count" and (events := np.count_nonzero(y)) < FEWEST_EVENTS:
        yield f"{outcome.name!r} is above zero on only {events} of the labelled rows"
    for target in layout.targets:
        if target.discrete:
            shares = target.class_shares(y if target is outcome else labeled.covariates[target.name])
            counts = shares.sum(axis=0)
            if counts.min() < FEWEST_EVENTS:
                level = target.levels[int(counts.argmin())]
                yield f"{target.name!r} is {level!r} on only {counts.min():.0f} of the labelled rows"
            if target is not outcome and outcome.discrete and "lam" in fit.details:
                fewest = (shares.T @ outcome.class_shares(y)).min()
                if fewest < FEWEST_IN_CELL:
                    yield f"One combination of {target.name!r} and {outcome.name!r} has only {fewest:.0f} labelled rows"
