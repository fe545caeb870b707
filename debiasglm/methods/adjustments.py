"""Terms of order 1/n that the methods add to the equation. They vanish as labels accumulate."""

import numpy as np

from debiasglm.arrays import Array, summed
from debiasglm.inference.equation import Equation
from debiasglm.moments import Family
from debiasglm.sample import Layout, Sample

_AMPLE_LABELS = 100  # for each column; the labelled rows then show the Jacobian well enough to spare a pass
_PULL = 0.4  # in labels for each parameter, if the stand-ins are useless; better ones get less


def pull(equation: Equation, pilot: Array) -> Array:
    """The matrix of a pull toward the fit to the stand-ins.

    Where a cell has no labelled event, the correction takes its total to zero or below and its coefficient would run
    away. The pull is on the estimate and not on the learner, so it cannot grow with the learner's own penalties.
    """
    family = equation.moment
    if not (isinstance(family, Family) and family.is_unit_free):
        return np.zeros((len(pilot), len(pilot)))
    stack = [rows.times(equation.design.expansion) for rows in equation.stand_in]
    curvatures, axes = np.linalg.eigh(family.total(stack, pilot)[1])
    axes /= np.sqrt(np.maximum(np.abs(curvatures), 1e-12 * curvatures[-1]))
    label = np.square(equation.design.by_default().noise(equation.gaps(pilot)) @ axes).sum() / len(pilot)
    leverages = [np.abs(family.information(rows, pilot, axes).sum(axis=1)) / family.indices for rows in stack]
    return (
        _PULL * label * summed(family.ridge(r.x, h, family.index_metric) for r, h in zip(stack, leverages, strict=True))
    )


def without_squared_noise(equation: Equation, layout: Layout, pilot: Array) -> Equation:
    """Remove the bias that a predicted covariate picks up from many known columns, such as `C(id)`.

    The correction adds noise to each known column's product with the covariate and with the residual. The two
    are correlated, so the bias grows with the columns per label. Fixed effects and units have their own terms.
    """
    family, expansion = equation.moment, equation.design.expansion
    if not layout.covariates or equation.pairs or equation.truth[1:] or not isinstance(family, Family):
        return equation
    is_known = np.arange(len(layout.names)) < layout.known_columns
    known = family.free(np.tile(1.0 * is_known, (family.indices, 1))) != 0
    gaps = equation.gaps(pilot)
    moves = np.zeros_like(gaps)
    if len(expansion) > _AMPLE_LABELS * known.sum():
        jacobian = family.sums(equation.truth[0].times(expansion), pilot)[1]
    else:
        jacobian = equation.evaluate(pilot)[1]
    moves[:, known] = gaps[:, known] @ np.linalg.pinv(jacobian[np.ix_(known, known)], hermitian=True)
    bias = (expansion * (expansion - 1)) @ equation.gap_products(pilot, moves) * ~known
    return equation.adjusted(bias, np.zeros((len(pilot), len(pilot))))


def without_ratio_bias(equation: Equation, sample: Sample) -> Equation:
    """Beale's correction of a ratio, where the regressors are aggregates of partly labelled units.

    It adds the covariance of the noise in the Jacobian with that in the score. That removes the bias of order 1/n,
    and keeps the slope finite where the estimated variance happens to be near zero.
    """
    if not (sample.noise and sample.layout.covariates and isinstance(equation.moment, Family)):
        return equation
    zero = np.zeros(equation.truth[0].x.shape[1])
    inverse = np.linalg.pinv(equation.evaluate(zero)[1], hermitian=True)

    def term(theta: Array) -> Array:
        return np.square(equation.design.expansion) @ equation.gap_products(theta, equation.gaps(theta) @ inverse)

    vector = term(zero)  # the model is linear, and so is the term
    return equation.adjusted(vector, np.column_stack([vector - term(axis) for axis in np.eye(len(zero))]))
