"""How a row's prediction changes with each column of its design."""

from dataclasses import dataclass, replace

import numpy as np

from debiasglm.arrays import Array
from debiasglm.postestimation.averages import Observations
from debiasglm.postestimation.response import Response


@dataclass(frozen=True)
class Effects:
    """A quantity with a value for each output and column, the columns varying fastest."""

    response: Response
    #: Whether a slope is multiplied by its column, as an elasticity is.
    proportional: bool
    #: The columns whose effect is the change from 0 to 1, and those where it is half that from x - 1 to x + 1.
    dummies: tuple[int, ...]
    counts: tuple[int, ...]
    #: The columns that are set to one value on every row.
    fixed: dict[int, float]

    def values(self, rows: Observations) -> Array:
        rows, response = self._fixed(rows), self.response
        eta = response.index(rows)
        effects = np.tensordot(response.slope(eta), self._coefficients, 1)
        if self.proportional:
            effects *= rows.x[:, None, :]
        for column in (*self.dummies, *self.counts):
            ends = self._ends(rows, eta, column)
            effects[:, :, column] = sum(factor * response.at(moved) for factor, _, moved in ends)
        return effects.reshape(len(eta), -1)

    def sums(self, rows: Observations) -> tuple[Array, Array]:
        rows, response, coefficients = self._fixed(rows), self.response, self._coefficients
        eta, x, weight = response.index(rows), rows.x, rows.weight
        first, second = response.derivatives(eta)
        # Axes: n rows, j outputs, i and a indices, k and l columns.
        weights = weight[:, None] * x if self.proportional else weight[:, None]
        slopes = np.tensordot(first, weights, (0, 0))
        bends = np.array([(weights.T * bend) @ x for bend in second.reshape(len(x), -1).T])
        bends = bends.reshape(*second.shape[1:], *bends.shape[1:])
        total = np.einsum("jik,ik->jk", slopes, coefficients)
        gradient = np.einsum("jiakl,ik->jkal", bends, coefficients)
        gradient += np.einsum("jak,kl->jkal", slopes, np.eye(x.shape[1]))
        for column in (*self.dummies, *self.counts):
            total[:, column], gradient[:, column] = 0, 0
            for factor, shift, moved in self._ends(rows, eta, column):
                slope = response.slope(moved) * (factor * weight)[:, None, None]
                total[:, column] += factor * weight @ response.at(moved)
                gradient[:, column] += np.tensordot(slope, x, (0, 0))
                gradient[:, column, :, column] += np.tensordot(shift, slope, 1)
        return total.ravel(), response.gradient(gradient).reshape(total.size, -1)

    @property
    def _coefficients(self) -> Array:
        return self.response.family.unpack(self.response.theta)

    def _fixed(self, rows: Observations) -> Observations:
        if not self.fixed:
            return rows
        x = rows.x.copy(order="K")
        x[:, list(self.fixed)] = list(self.fixed.values())
        return replace(rows, x=x)

    def _ends(self, rows: Observations, eta: Array, column: int) -> list[tuple[float, Array, Array]]:
        """For each end of a discrete change: its factor, how far the column moves, and the indices there."""
        values = rows.x[:, column]
        ends = [(1.0, 1 - values), (-1.0, -values)]
        if column in self.counts:
            ends = [(step / 2, np.full(len(values), step)) for step in (1.0, -1.0)]
        return [(factor, shift, eta + np.outer(shift, self._coefficients[:, column])) for factor, shift in ends]
