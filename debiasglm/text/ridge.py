"""Ridge regressions on documents, beside other columns, with each row predicted by a fit that left its fold out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from debiasglm.arrays import Array
from debiasglm.text.corpus import Matrix

#: Penalties for rows of about unit length: the variance of the noise over that of the text's part.
_PENALTIES = 2.0 ** np.arange(-2, 6.5, 0.5)
_LIKELIHOOD_ROWS = 500  # the best penalty does not depend on the number of rows, and its cost is their cube


@dataclass(frozen=True)
class Partialling:
    """Takes out of each fold's training rows their mean, and what a mild ridge on the known columns explains.

    It multiplies by the inverse root of the covariance that those columns add, so a ridge on what is left equals
    the joint one. Unlike a projection, it leaves something to learn from where the columns outnumber the rows.
    """

    #: By fold, row and 1; by fold, row and direction; and by fold, direction and 1.
    trains: Array
    directions: Array
    shrinkage: Array

    @classmethod
    def of(cls, known: Array, trains: Array) -> Partialling:
        trains = trains[:, :, None]
        counts = np.maximum(trains.sum(axis=1, keepdims=True), 1)
        centred = trains * (known - (trains * known).sum(axis=1, keepdims=True) / counts)
        spread = np.sqrt((centred**2).sum(axis=1, keepdims=True) / counts)
        varies = spread > 1e-9 * np.abs(known).max(axis=0)
        directions, sizes, _ = np.linalg.svd(centred * varies / np.where(varies, spread, 1), full_matrices=False)
        shrinkage = 1 - 1 / np.sqrt(1 + sizes**2 / max(known.shape[1], 1))
        ones = np.ones((len(trains), 1))
        directions = np.concatenate([trains / np.sqrt(counts), directions], axis=2)
        return cls(trains, directions, np.hstack([ones, shrinkage])[:, :, None])

    def __call__(self, values: Array) -> Array:
        """Takes a matrix, or one for each fold, and gives one for each fold."""
        values = self.trains * values
        return values - self.directions @ (self.shrinkage * (self.directions.mT @ values))


@dataclass(frozen=True)
class TextRidge:
    """The regression of `values` on `known` and on the rows `documents` of `matrix`."""

    matrix: Matrix
    documents: Array
    known: Array
    values: Array

    def likeliest_penalty(self) -> Array:
        """Each column's, averaged over its marginal likelihood. Copies of a document agree too well, so one counts."""
        rows = np.unique(self.documents, return_index=True)[1][:_LIKELIHOOD_ROWS]
        partial = Partialling.of(self.known[rows], np.ones((1, len(rows)), bool))
        x = _compact(self.matrix[self.documents[rows]])
        kernel = (x @ x.T).toarray() if sparse.issparse(x) else x @ x.T
        spectrum, vectors = np.linalg.eigh(partial(partial(kernel).mT)[0])
        squares = (vectors.T @ partial(self.values[rows])[0]) ** 2 + 1e-200
        variances = 1 + spectrum / _PENALTIES[:, None]
        misfit = (len(rows) - 1) * np.log((1 / variances) @ squares) + np.log(variances).sum(axis=1, keepdims=True)
        likelihood = np.exp((misfit.min(axis=0) - misfit) / 2)
        return np.exp(np.log(_PENALTIES) @ likelihood / likelihood.sum(axis=0))

    def held_out(
        self, document: Array, fold: Array, trains: Array, penalty: Array | float, steps: Sequence[int]
    ) -> Array:
        """The text's part of the fit for rows with these documents and folds, by row, entry of `steps` and column.

        `trains` marks the rows that each fold learns from. The fit stops after so many `steps` of conjugate gradients:
        the first few find the broad themes, and later ones the single words.
        """
        x, partial = self.matrix[self.documents], Partialling.of(self.known, trains)
        compact = _compact(x)

        def product(duals: Array) -> Array:
            side_by_side = partial(duals).swapaxes(0, 1).reshape(x.shape[0], -1)
            spread = (compact @ (compact.T @ side_by_side)).reshape(x.shape[0], len(trains), -1)
            return partial(spread.swapaxes(0, 1)) + penalty * duals

        path = islice(_conjugate_gradients(product, partial(self.values)), max(steps))
        duals = np.concatenate([partial(duals) for step, duals in enumerate(path, 1) if step in steps], axis=2)
        # Centred on the training rows, a fold's level would tell which rows they were.
        centre = self.matrix.T @ np.full(self.matrix.shape[0], 1 / self.matrix.shape[0], x.dtype)
        fitted = np.empty((len(document), duals.shape[2]))
        for index, fold_duals in enumerate(duals):
            rows, slopes = np.flatnonzero(fold == index), x.T @ fold_duals.astype(x.dtype)
            fitted[rows] = self.matrix[document[rows]] @ slopes - centre @ slopes
        return fitted.reshape(len(document), len(steps), -1)

    def signal(self, fitted: Array) -> float:
        """The z statistic of held-out values on the training rows, as a predictor of what `known` leaves."""
        partial = Partialling.of(self.known, np.ones((1, len(fitted)), bool))
        agreement = (partial(fitted) * partial(self.values))[0].sum(axis=1)
        return float(agreement.sum() / (np.linalg.norm(agreement) or 1))


def _compact(x: Matrix) -> Matrix:
    """In double precision, and without the sparse columns that these rows never use."""
    if isinstance(x, np.ndarray):
        return x.astype(float, copy=False)
    used = np.zeros(x.shape[1], bool)
    used[x.indices] = True
    columns = np.cumsum(used, dtype=x.indices.dtype) - 1
    return sparse.csr_array((x.data.astype(float), columns[x.indices], x.indptr), shape=(x.shape[0], used.sum()))


def _conjugate_gradients(product: Callable[[Array], Array], target: Array) -> Iterator[Array]:
    """The iterates for every fold and column at once, which SciPy's solver would take one at a time."""

    def dot(left: Array, right: Array) -> Array:
        return np.einsum("fnk,fnk->fk", left, right)[:, None] + 1e-200

    solution, residual, direction = np.zeros_like(target), target, target
    size = dot(residual, residual)
    while True:
        image = product(direction)
        length = size / dot(direction, image)
        solution, residual = solution + length * direction, residual - length * image
        yield solution
        size, last = dot(residual, residual), size
        direction = residual + size / last * direction
