"""The default learner: a penalised regression of one true value on the design and the predictions."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.inference.covariance import Units, leave_out_moves
from debiasglm.inference.rows import Rows, row_jacobian_products, row_scores, score_and_jacobian, weighted_products
from debiasglm.inference.solver import NoRoot, solve_penalised
from debiasglm.moments import FAMILIES, Family
from debiasglm.moments.glm import expit

_FAMILY_OF = {
    "binary": "logit",
    "share": "logit",
    "number": "ols",
    "count": "poisson",
    "positive": "gamma",
    "classes": "mnlogit",
    "ordered": "ordinal",
}
_NEVER_SEPARATED = ("number", "positive")
_LABELS_PER_PARAMETER = 10
# Ridge penalties, in rows' worth of information.
_UNPENALISED, _TRUSTED, _BEND = 1e-7, 0.5, 2.0
_CANDIDATES = 2.0 ** np.arange(0, 13)


@dataclass(frozen=True)
class _NullModel:
    """The fit with a constant alone. Ridge penalties pull toward it, and are measured in its information."""

    family: Family
    theta: Array
    curvature: Array
    unit: float

    @classmethod
    def of(cls, family: Family, rows: Rows) -> _NullModel:
        centre = (rows.weight @ rows.y / rows.weight.sum())[None, :]
        eta, coefficients = family.link(centre), np.zeros((family.indices, rows.x.shape[1]))
        coefficients[:, 0] = eta[0]
        return cls(family, family.free(coefficients), family.derivatives(eta, centre)[1], family.unit(rows.y, centre))

    def penalty(self, ridge: Array) -> Array:
        roots = np.diag(np.sqrt(ridge))
        return weighted_products(self.family, roots, np.repeat(self.curvature, len(ridge), axis=0), roots)


@dataclass(frozen=True)
class _Bend:
    """The standardised probability from a logit without the predictions, as one more column.

    A prediction's odds of being right level off where the covariates are extreme. The design alone cannot say so.
    """

    theta: Array
    centre: float
    scale: float

    @classmethod
    def of(cls, plain: Learner) -> _Bend:
        chance = expit(plain.rows.x @ plain.theta)
        return cls(plain.theta, chance.mean(), 1 / max(chance.std(), 1e-6))

    def added_to(self, z: Array) -> Array:
        return columns_to_matrix([z, (expit(z[:, : len(self.theta)] @ self.theta) - self.centre) * self.scale])


@dataclass(frozen=True)
class Learner:
    """A fitted regression. The first column of its design is the constant."""

    family: Family
    theta: Array
    #: The labelled rows, and the same with the pseudo-observations that guard against separation.
    rows: Rows
    smoothed: Rows
    null: _NullModel
    penalty: Array
    bend: _Bend | None

    @classmethod
    def fit(cls, kind: str, z: Array, y: Array, weight: Array, free: int, trusted: Array) -> Learner:
        """Fit with no penalty on the first `free` columns of `z`; `trusted` marks those of the rest with a mild one.

        The other columns share a ridge penalty, chosen by marginal likelihood.
        """
        if kind == "ordered" and _LABELS_PER_PARAMETER * (y.shape[1] - 1) * z.shape[1] <= len(z):
            kind = "classes"  # a model's confusions need not follow the order of the classes
        family = FAMILIES[_FAMILY_OF[kind]].tuned(z, y, weight)
        rows = Rows(z, y, weight * weight.sum() / (weight @ weight))  # they add up to the effective sample size
        doubtful = np.concatenate([np.zeros(free, bool), ~trusted])
        ridge = np.concatenate([np.full(free, _UNPENALISED), np.where(trusted, _TRUSTED, 0)])

        # Firth's own weights follow the errors that the predictions happened to make, and amplify that noise by
        # up to a tenth. Those of a fit without the predictions do not.
        information, bend = rows.weight, None
        if family.outcome not in _NEVER_SEPARATED and free > 1:
            plain = cls._penalised(family, replace(rows, x=z[:, :free]), information, ridge[:free], None)
            information = np.trace(plain.rows.derivatives(family, plain.theta)[1], axis1=1, axis2=2)
            information = information * rows.weight.sum() / information.sum()
            # A designed sample gives the extreme rows little weight, and the bend then fits them badly.
            if family.outcome == "binary" and np.ptp(weight) == 0:
                bend = _Bend.of(plain)
        learner = cls._penalised(family, rows, information, ridge + doubtful * max(doubtful.sum(), 4), bend)
        if doubtful.any():
            ridge = ridge + doubtful * learner._likeliest_strength(ridge, doubtful)
            learner = cls._penalised(family, rows, information, ridge, bend, learner.theta)
        return learner._recentred()

    def design(self, z: Array) -> Array:
        """The columns that `theta` multiplies, given those that `fit` was given."""
        return self.bend.added_to(z) if self.bend else z

    @classmethod
    def _penalised(
        cls,
        family: Family,
        rows: Rows,
        information: Array,
        ridge: Array,
        bend: _Bend | None,
        start: Array | None = None,
    ) -> Learner:
        smoothed = _with_pseudo_observations(family, rows, information, ridge)
        if bend:  # its ridge guards it, so it needs no pseudo-observations
            z, ridge = bend.added_to(rows.x), np.append(ridge, _BEND)
            rows, smoothed = replace(rows, x=z), replace(smoothed, x=z)
        null = _NullModel.of(family, smoothed)
        penalty, start = null.penalty(ridge), null.theta if start is None else start
        theta = solve_penalised(family, [smoothed], penalty, null.theta, start, null.unit)
        return cls(family, theta, rows, smoothed, null, penalty, bend)

    def _likeliest_strength(self, ridge: Array, doubtful: Array) -> float:
        """The penalty on the `doubtful` columns that maximises a Laplace approximation to the marginal likelihood."""
        if self.bend:
            ridge, doubtful = np.append(ridge, _BEND), np.append(doubtful, False)
        fixed, shape = self.null.penalty(ridge), self.null.penalty(doubtful * 1.0)
        score, jacobian = score_and_jacobian(self.family, [self.smoothed], self.theta)
        penalties, distance = fixed + _CANDIDATES[:, None, None] * shape, self.theta - self.null.theta
        pulls = penalties @ distance
        steps = np.linalg.solve(jacobian + penalties, (score - pulls)[:, :, None])[:, :, 0]
        fit = (np.sum((score - pulls) * steps, axis=1) - pulls @ distance) / max(self.dispersion, 1e-300)
        freedom = np.count_nonzero(np.diag(shape))
        evidence = fit - np.linalg.slogdet(jacobian + penalties)[1] + freedom * np.log(_CANDIDATES)
        return float(_CANDIDATES[np.argmax(evidence)])

    def _recentred(self) -> Learner:
        """Undo the pseudo-observations' pull on the mean, which would inflate a rare outcome's share."""
        if not self.family.canonical or self.smoothed is self.rows:
            return self
        rows, coefficients = self.rows, self.family.unpack(self.theta).copy()
        constant = replace(rows, x=rows.x[:, :1], offset=self.family.index(rows.x, self.theta, None))
        zero = np.zeros(self.family.indices)
        with suppress(NoRoot):  # a class that no weighted row has keeps its smoothed share
            coefficients[:, 0] += solve_penalised(self.family, [constant], np.diag(zero), zero, zero, self.null.unit)
        return replace(self, theta=self.family.free(coefficients))

    @cached_property
    def inverse(self) -> Array:
        """The inverse of the penalised Jacobian."""
        return np.linalg.inv(score_and_jacobian(self.family, [self.smoothed], self.theta)[1] + self.penalty)

    @cached_property
    def residuals(self) -> Array:
        """Pearson residuals of a numeric value, scaled up for the parameters fitted."""
        mean = self.family.mean(self.family.index(self.rows.x, self.theta, None))
        fitted = len(self.theta) - np.sum(self.inverse * self.penalty)
        shrinkage = max(1 - fitted / len(mean), 0.1)
        return ((self.rows.y - mean) / np.sqrt(self.family.variance(mean) * shrinkage))[:, 0]

    @cached_property
    def dispersion(self) -> float:
        if self.family.outcome in ("binary", "classes", "ordered"):
            return 1.0
        return float(np.average(self.residuals**2, weights=self.rows.weight))

    @property
    def smoothing(self) -> Array:
        """The events that the pseudo-observations add to each row, less those that recentring takes back."""
        rows, smoothed = self.rows, self.smoothed
        added = (smoothed.weight - rows.weight)[:, None]
        mean = self.family.mean(self.family.index(rows.x, self.theta, None))
        events = added * (1 / max(rows.y.shape[1], 2) - mean)
        spread = rows.weight[:, None] * mean * (1 - mean)
        net = events - spread * events.sum(axis=0) / spread.sum(axis=0)
        return net if net.shape[1] == 1 else net - mean * net.sum(axis=1, keepdims=True)

    def moves(self, units: Units) -> Array:
        """Each labelled row's share of how far the parameters would move back without its unit."""
        scores = row_scores(self.family, [self.rows], self.theta)
        return leave_out_moves(
            scores,
            self.inverse,
            lambda moves: row_jacobian_products(self.family, [self.smoothed], self.theta, moves),
            units,
        )


def _with_pseudo_observations(family: Family, rows: Rows, information: Array, ridge: Array) -> Rows:
    """Firth's penalty as data: each row gains its leverage in weight, spread evenly over the classes."""
    if family.outcome in _NEVER_SEPARATED:
        return rows
    weighted = rows.x.T * information
    leverage = np.einsum("np,pn->n", rows.x, np.linalg.solve(weighted @ rows.x + np.diag(ridge), weighted))
    if family.outcome == "count":  # half an event per unit of leverage, and no weight
        half = rows.y[rows.y > 0].min() / 2
        return Rows(rows.x, rows.y + (half * leverage / (rows.weight + leverage + 1e-9))[:, None], rows.weight + 1e-9)
    classes = max(rows.y.shape[1], 2)
    extra = leverage * (classes / 2 if family.outcome == "classes" else 1) + 1e-9
    total = rows.weight + extra
    return Rows(rows.x, (rows.y * rows.weight[:, None] + extra[:, None] / classes) / total[:, None], total)
