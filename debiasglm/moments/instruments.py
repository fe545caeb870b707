"""Two-stage least squares."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from debiasglm.arrays import Array
from debiasglm.moments.moment import Moment, Rows


@dataclass(frozen=True)
class TwoStage(Moment):
    """Both stages stacked: `theta` is the coefficients, then each regressor's fit on the exogenous columns.

    The Jacobian leaves out how the first stage moves the second, which has mean zero if the instruments are valid.
    """

    #: A row's `x` times these gives orthonormal versions of its regressors, and of its controls and instruments.
    regressors: Array
    exogenous: Array
    #: Which of the design's columns are regressors.
    reported: Array
    is_gradient = False
    is_linear = True

    @classmethod
    def of(cls, basis: Array, endogenous: Array, instruments: Array) -> TwoStage:
        columns = np.linalg.inv(basis)
        return cls(np.linalg.qr(columns[:, ~instruments])[0], np.linalg.qr(columns[:, ~endogenous])[0], ~instruments)

    def scores(self, rows: Rows, theta: Array) -> Array:
        beta, first = self._split(theta)
        x, z = rows.x @ self.regressors, rows.x @ self.exogenous
        return self._stacked(rows, z, first, rows.net_outcome[:, 0] - x @ beta, x - z @ first.T)

    def products(self, rows: Rows, theta: Array, directions: Array) -> Array:
        beta, first = self._split(directions)
        x, z = rows.x @ self.regressors, rows.x @ self.exogenous
        return self._stacked(rows, z, self._split(theta)[1], np.vecdot(x, beta), np.einsum("nkl,nl->nk", first, z))

    def sums(self, rows: Rows, theta: Array) -> tuple[Array, Array]:
        (beta, first), weighted = self._split(theta), rows.x.T * rows.weight
        zx, zy = self.exogenous.T @ (weighted @ rows.x), self.exogenous.T @ (weighted @ rows.net_outcome[:, 0])
        zx, zz = zx @ self.regressors, zx @ self.exogenous
        score = np.concatenate([first @ (zy - zx @ beta), (zx.T - first @ zz).ravel()])
        return score, linalg.block_diag(first @ zx, *[zz] * len(beta))

    def start(self, rows: Rows) -> tuple[Array, float]:
        first = np.linalg.lstsq(rows.x @ self.exogenous, rows.x @ self.regressors)[0].T
        return np.concatenate([np.zeros(len(first)), first.ravel()]), float(np.std(rows.net_outcome)) or 1.0

    def coefficients(self, theta: Array, basis: Array) -> tuple[Array, Array]:
        change = (basis @ self.regressors)[self.reported] @ self._split(np.eye(len(theta)))[0].T
        return change @ theta, change

    def first_stage(self, basis: Array, column: int) -> Array:
        """The matrix that takes `theta` to the instruments' coefficients in the fit of one of the design's columns."""
        mixture, size = np.linalg.inv(basis)[:, column] @ self.regressors, self.regressors.shape[1]
        fitted = (basis @ self.exogenous)[~self.reported]
        return np.hstack([np.zeros((len(fitted), size)), np.kron(mixture, fitted)])

    def _split(self, theta: Array) -> tuple[Array, Array]:
        size = self.regressors.shape[1]
        return theta[..., :size], theta[..., size:].reshape(*theta.shape[:-1], size, -1)

    def _stacked(self, rows: Rows, z: Array, first: Array, residual: Array, first_residuals: Array) -> Array:
        z = z * rows.weight[:, None]
        return np.hstack(
            [z @ first.T * residual[:, None], (first_residuals[:, :, None] * z[:, None]).reshape(len(z), -1)]
        )
