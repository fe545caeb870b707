"""Projection on the dummies of any number of factors, without building them."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from debiasglm.arrays import Array
from debiasglm.errors import NoSolutionError
from debiasglm.moments.moment import Rows

_POISSON_STEPS = 50


class FixedEffects:
    """The factor with most levels is swept out exactly; conjugate gradients solve for the others."""

    def __init__(self, factors: tuple[Array, ...], weight: Array) -> None:
        self.factors = sorted(factors, key=lambda codes: -codes.max())
        self.weight = weight
        self.largest, *others = self.factors
        self.mass = np.maximum(np.bincount(self.largest, weight), 1e-300)
        starts = np.cumsum([0, *(codes.max() + 1 for codes in others)])
        self._others = [codes + start for codes, start in zip(others, starts, strict=False)]
        self._count = int(starts[-1])
        if others:
            self._cross: Any = sum(self._table(self.largest, codes, len(self.mass)) for codes in self._others)
            self._among: Any = sum(self._table(a, b, self._count) for a in self._others for b in self._others)

    def _table(self, first: Array, second: Array, height: int) -> sparse.csr_array:
        if first is second:
            return sparse.diags_array(np.bincount(first, self.weight, self._count)).tocsr()
        return sparse.csr_array((self.weight, (first, second)), shape=(height, self._count))

    def project(self, values: Array) -> Array:
        """The weighted least-squares fit of each column on the fixed effects."""
        return np.array([self.solve(self.weight * column) for column in values.T]).reshape(-1, len(values)).T

    def leverages(self, rows: Array) -> Array:
        """Some rows' shares in their own fitted effects: exact for one factor, and for balanced ones."""
        shares = sum(1 / np.bincount(codes, self.weight)[codes[rows]] for codes in self.factors)
        return np.minimum(self.weight[rows] * (shares - (len(self.factors) - 1) / self.weight.sum()), 1)

    def solve(self, loads: Array, rows: Array | slice = slice(None)) -> Array:
        """`D (D'WD)^-1 D' loads` for the dummies D, where only `rows` have a load and are wanted."""
        largest, others = self.largest[rows], [codes[rows] for codes in self._others]
        first = np.bincount(largest, loads, len(self.mass)) / self.mass
        if not others:
            return first[largest]
        totals = sum(np.bincount(codes, loads, self._count) for codes in others)
        rest = self._solve_rest(totals - first @ self._cross, float(np.linalg.norm(totals) + np.linalg.norm(loads)))
        return (first - self._cross @ rest / self.mass)[largest] + sum(rest[codes] for codes in others)

    def _solve_rest(self, right: Array, size: float) -> Array:
        def product(effects: Array) -> Array:
            return np.asarray(self._among @ effects - (self._cross @ effects / self.mass) @ self._cross)

        system = linalg.LinearOperator((self._count, self._count), product, dtype=float)
        scaling = sparse.diags_array(1 / np.maximum(self._among.diagonal(), 1e-300))
        effects, failed = linalg.cg(system, right, rtol=0, atol=1e-12 * size, maxiter=20_000, M=scaling)
        if failed:
            raise NoSolutionError(
                "The fixed effects did not converge: the factors of absorb= are too weakly connected. Absorb fewer."
            )
        return np.asarray(effects)


def profile_poisson(factors: tuple[Array, ...], rows: Rows, outcome: Array | None) -> tuple[Array, Array]:
    """A Poisson fit with fixed effects, as each row's centre and the offset that goes with its centred design.

    With those, the slopes' score is the fit's own to first order. The effects match the totals of `rows.y`. The
    slopes fit `outcome` if it is given, which may be negative.
    """
    # A level of zeros has no finite effect and no information; this keeps it finite.
    totals = rows.weight * (rows.y[:, 0] + 1e-12 * rows.y.mean())
    wanted = totals if outcome is None else rows.weight * outcome[:, 0]
    mass = rows.weight * (1.0 if rows.offset is None else np.exp(rows.offset[:, 0] - rows.offset.max()))
    sums, slopes = [np.bincount(codes, totals) for codes in factors], np.zeros(rows.x.shape[1])
    for _ in range(_POISSON_STEPS):
        for codes, total in zip(factors, sums, strict=True):
            mass = mass * (total / np.maximum(np.bincount(codes, mass), 1e-300))[codes]
        effects = FixedEffects(factors, mass)
        centre = effects.project(rows.x)
        within = rows.x - centre
        step = np.linalg.lstsq((within.T * mass) @ within, (wanted - mass) @ within)[0]
        change = within @ step + (effects.solve(totals - mass) if len(factors) > 1 else 0)
        size = np.sqrt(mass @ np.square(change) / mass.sum())
        if size < 1e-5:
            break
        slopes, mass = slopes + step / max(size, 1), mass * np.exp(np.clip(change / max(size, 1), -5, 5))
    log_mean = np.log(np.maximum(mass / rows.weight, 1e-300)) + np.clip(change - within @ step, -5, 5)
    return centre, (log_mean - within @ slopes)[:, None]


def is_nested(levels: Array, cluster: Array) -> bool:
    """Whether each level lies within one cluster."""
    home = np.zeros(levels.max() + 1, cluster.dtype)
    home[levels] = cluster
    return bool(np.array_equal(home[levels], cluster))
