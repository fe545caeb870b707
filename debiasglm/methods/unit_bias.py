"""The bias of a slope whose denominator, the variance of an aggregate, is estimated from few pairs of documents."""

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.equation import Equation
from debiasglm.methods.regression import Regression


def without_ratio_bias(regression: Regression, equation: Equation) -> Equation:
    """Beale's correction of a ratio, where the regressors are aggregates of partly labelled units.

    It adds the covariance of the noise in the Jacobian with that in the score. That removes the bias of order 1/n,
    and keeps the slope finite where the estimated variance happens to be near zero.
    """
    sample, moment = regression.sample, equation.moment
    if not (sample.noise and sample.layout.covariates and moment is regression.family):
        return equation
    zero = np.zeros(equation.truth[0].x.shape[1])
    inverse = np.linalg.pinv(equation.evaluate(zero)[1], hermitian=True)
    change = [*equation.truth, *(rows.times(-equation.scale) for rows in equation.stand_in)]

    def term(theta: Array) -> Array:
        return np.square(equation.design.boost) @ moment.stacked_products(change, theta, equation.gaps(theta) @ inverse)

    vector = term(zero)  # the model is linear, and so is the term
    return equation.adjusted(vector, np.column_stack([vector - term(axis) for axis in np.eye(len(zero))]))
