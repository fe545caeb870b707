"""What each row adds to an equation, which is what every covariance squares."""

from operator import methodcaller

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.equation import Equation


class RowTerms:
    """The rows' terms at `theta`. Under fixed weights, only the gaps' spread around their mean is noise."""

    def __init__(self, equation: Equation, theta: Array) -> None:
        self.equation, self.theta, moment = equation, theta, equation.moment
        self.true, self.fitted = moment.stacked_scores(equation.truth, theta), equation.stand_in_scores(theta)
        self.mean_gaps = equation.design.mean_gaps(self.true - self.fitted)
        self.pairs = equation.reach * moment.stacked_scores(equation.pairs, theta) if equation.pairs else 0
        #: Gives a block's terms and their Jacobian. Workers are sent this, so it holds none of the equation's rows.
        self.unlabeled = methodcaller("terms", moment, equation.scale, theta, self.mean_gaps)

    def labeled(self, true: Array, balance: Array | None = None) -> Array:
        """The labelled rows' terms if they had these scores."""
        return self.equation.design.terms(self.fitted + self.pairs, true - self.fitted, self.mean_gaps, balance)

    def in_order(self, labeled: Array) -> tuple[Array, list[Array]]:
        """Every row's term in the table's order, and its clusters."""
        equation, terms = self.equation, self.unlabeled
        if equation.design.is_complete and not equation.scale:
            return labeled, [way.codes for way in equation.design.ways if way.codes is not None]
        gathered = equation.unlabeled_sum(lambda part: ([terms(part)[0]], [part.mask], *([c] for c in part.clusters)))
        rows, mask, *clusters = map(np.concatenate, gathered)
        rows[~mask] = labeled
        return rows, clusters
