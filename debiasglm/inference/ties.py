"""A quantile of an outcome with ties, such as a rating or a count, whose equation is a staircase.

Smoothing would leave the estimate between two values, and a tangent says nothing of how far the root can jump. So
the bandwidth is narrowed until the root rests on a step, and the interval reaches to the roots of the equations
that the sampling error cannot rule out (after Woodruff, 1952).
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.covariance import Sandwich
from debiasglm.inference.equation import Equation
from debiasglm.inference.solver import NoRoot, solve
from debiasglm.moments.quantile import Quantile

_TIED = 0.02  # the share of the labels on one value from which ties matter
_NARROWING, _STAGES, _STAGES_FOR_ENDS = 4.0, 9, 5
_STEPS_A_STAGE = 30
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Lattice:
    #: The family with a bandwidth that bridges the gaps between the outcome's values.
    smooth: Quantile

    @classmethod
    def of(cls, equation: Equation) -> Lattice | None:
        """None unless the equation is that of a quantile, and of an outcome with ties."""
        if not isinstance(family := equation.moment, Quantile):
            return None
        values, counts = np.unique(equation.truth[0].net_outcome, return_counts=True)
        if counts.max() < max(_TIED * counts.sum(), 4) or len(values) < 2:
            return None
        width = max(family.density_bandwidth, float(np.median(np.diff(values))) / 2)
        return cls(replace(family, bandwidth=width, density_bandwidth=width))

    def sharpened(self, equation: Equation, theta: Array, stages: int = _STAGES) -> tuple[Equation, Array]:
        """The equation at the narrowest bandwidth that still has a root, and that root."""
        start = theta
        with suppress(NoRoot):
            for stage in range(stages):
                family = replace(self.smooth, bandwidth=self.smooth.bandwidth / _NARROWING**stage)
                narrower = replace(equation, moment=family)
                root = solve(family, narrower.evaluate, start, family.bandwidth, _STEPS_A_STAGE, 1e-3)
                # Near a step, the root's distance from it is in proportion to the bandwidth.
                start, equation, theta = root + (root - theta) / _NARROWING * (stage > 0), narrower, root
        return equation, theta

    def reach(self, equation: Equation, theta: Array, smooth: Sandwich, contrasts: Array) -> Array:
        """For each coefficient, its standard error as a multiple of the one that the tangent gives."""
        ratios, jacobian = [], np.linalg.inv(smooth.inverse)
        for contrast in contrasts:
            move = smooth.covariance @ contrast
            move *= _NORMAL_95 / np.sqrt(max(contrast @ move, 1e-300))
            ends = [
                self.sharpened(equation.adjusted(jacobian @ step, 0 * jacobian), theta + step, _STAGES_FOR_ENDS)[1]
                for step in (move, -move)
            ]
            # An end rests a few bandwidths short of its step.
            margin = 8 * self.smooth.bandwidth / _NARROWING ** (_STAGES_FOR_ENDS - 1) * np.linalg.norm(contrast)
            ratios.append((np.abs((ends - theta) @ contrast).max() + margin) / max(contrast @ move, 1e-300))
        return np.array(ratios)
