"""Newton's method, which returns a verified root or raises."""

from collections.abc import Callable

import numpy as np

from debiasglm.arrays import Array
from debiasglm.moments import Moment, Rows

MAXITER = 80
_TOLERANCE = 3e-5  # of the last step, which is still taken: the error left is about its square
_FLAT = 1e-13  # curvature below this share of the largest is rounding error
_FIRST_RADIUS, _FARTHEST = 4.0, 1e5

Evaluate = Callable[[Array], tuple[Array, Array]]


class NoRoot(ArithmeticError):
    """The iterations ran away in `direction`, or ran out."""

    def __init__(self, direction: Array) -> None:
        self.direction = direction


def solve(
    moment: Moment, evaluate: Evaluate, start: Array, unit: float, maxiter: int = MAXITER, tolerance: float = _TOLERANCE
) -> Array:
    """Find where the score is zero and the Jacobian regular: positive definite, if the score is a gradient.

    The design must be near orthonormal, so that a step's length is the typical change in the index, and `unit`
    is a large such change. Negative weights can make the loss non-convex, hence the trust radius.
    """
    linear = moment.is_linear
    theta, radius = start, np.inf if linear else _FIRST_RADIUS * unit
    with np.errstate(all="ignore"):
        score, jacobian = evaluate(theta)
        for _ in range(maxiter):
            if not np.isfinite(jacobian).all() or not np.isfinite(score).all() or not jacobian.any():
                break
            inputs, curvatures, axes = _decomposed(jacobian, moment.is_gradient)
            flat = _FLAT * np.abs(curvatures).max()
            step = axes @ (score @ inputs / np.maximum(np.abs(curvatures), flat))
            length = _length(step)
            is_exact = linear and moment.is_gradient and curvatures[0] > 1e-4 * curvatures[-1]
            if is_exact or length <= tolerance * unit + 1e-13 * _length(theta):
                if curvatures[0] > flat:
                    return theta + step
                raise NoRoot(axes[:, 0])
            if (linear and curvatures[0] <= flat) or (not linear and _length(theta - start) > _FARTHEST * unit):
                raise NoRoot(axes[:, 0] if linear else theta - start)
            step *= min(1, radius / length)
            new_score, new_jacobian = evaluate(theta + step)
            # The loss falls along the step unless its slope at the far end has turned well upward.
            descends = step @ new_score > -0.7 * (step @ score) if moment.is_gradient else True
            if descends and np.isfinite(new_jacobian).all():
                theta, score, jacobian = theta + step, new_score, new_jacobian
                if length > radius:
                    radius *= 2 if step @ new_score > 0 else 0.5
            else:
                radius = _length(step) / 2
    raise NoRoot(theta - start)


def _decomposed(jacobian: Array, symmetric: bool) -> tuple[Array, Array, Array]:
    """U, s and V of `jacobian = U diag(s) V'`, with s rising."""
    if symmetric:
        curvatures, axes = np.linalg.eigh(jacobian)
        return axes, curvatures, axes
    inputs, curvatures, axes = np.linalg.svd(jacobian)
    return inputs[:, ::-1], curvatures[::-1], axes[::-1].T


def _length(vector: Array) -> float:
    return float(np.sqrt(vector @ vector))


def solve_penalised(
    moment: Moment, stack: list[Rows], penalty: Array, centre: Array, start: Array, unit: float, tolerance: float = 1e-2
) -> Array:
    """Fit rows held in memory, with a quadratic penalty on the distance from `centre`."""

    def evaluate(theta: Array) -> tuple[Array, Array]:
        score, jacobian = moment.total(stack, theta)
        return score - penalty @ (theta - centre), jacobian + penalty

    return solve(moment, evaluate, start, unit, tolerance=tolerance)
