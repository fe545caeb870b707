"""The standard errors that a regression on units would have with other numbers of labels and of documents."""

from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.forecasts.rows import Forecast
from debiasglm.methods.fit import Fit


class DocumentForecast:
    """As `Forecast`, but it counts documents. More of them are more units like the present ones."""

    def __init__(self, fit: Fit, counts: tuple[int, int]) -> None:
        """`counts` are those of all documents and of the labelled ones."""
        self.units = units = Forecast(fit)
        self.sample, self.counts = fit.regression.sample, counts
        # To the units' own forecast, an estimated aggregate is the truth, so its noise is part of `full`.
        least = np.minimum(units.design.expansion @ np.square(units.guessed), units.full)
        #: Of each parameter: the variance with every document labelled, and what the present labels add to that.
        self.full = np.clip(units.full - _within_units(fit), least, units.full)
        self.noise = np.diag(fit.cov_params) - self.full

    def variance(self, labels: float, rows: float) -> Array:
        """Of each parameter, with this many labelled documents among this many."""
        sample, (total, now) = self.sample, self.counts
        if not sample.noise:  # whole units are labelled
            per_label = sample.n_labeled / now
            # The labelled units may be larger than others, which matters only as the last ones are labelled.
            scaled = np.interp(labels / rows, [0, now / total, 1], [0, now * per_label / sample.nobs, 1])
            return self.units.variance(scaled * sample.nobs * rows / total, sample.nobs * rows / total)
        return self.full * total / rows + self.noise * (1 / labels - 1 / rows) / (1 / now - 1 / total)

    def df(self, labels: float, rows: float) -> float:
        design, (total, now) = self.units.design, self.counts
        units, reached = design.nobs * rows / total, labels if design.is_complete else len(design.pi) * labels / now
        return self.units.df(min(reached, units), units)


def _within_units(fit: Fit) -> Array:
    """The variance that each parameter would owe to sampling within units, if every unit had labels."""
    equation, (truth, *noise) = fit.equation, fit.equation.truth
    to_params, variance = (fit.report_jacobian @ fit.sandwich.inverse).T, np.zeros(len(fit.params))
    for rows in noise:
        ends = (replace(truth, x=truth.x + sign * rows.x, y=truth.y + sign * rows.y) for sign in (1, -1))
        slopes = np.subtract(*(equation.moment.scores(end, fit.theta) for end in ends)) @ to_params / 2
        variance -= (equation.design.expansion * rows.weight / truth.weight) @ np.square(slopes)
    return variance * fit.regression.inflation
