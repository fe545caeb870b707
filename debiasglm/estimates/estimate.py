"""Named values with a covariance, and every test, interval and table that follows from those."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from statsmodels.stats.contrast import ContrastResults
from statsmodels.tools.sm_exceptions import ValueWarning

from debiasglm.arrays import Array, ratio
from debiasglm.errors import OptionError
from debiasglm.estimates.delta import linearize
from debiasglm.estimates.text_tables import Summary, estimates_table, flat_labels, inference_headers
from debiasglm.formula.constraints import linear_constraint
from debiasglm.inference.freedom import combined_df
from debiasglm.options import check_alpha

_NEGLIGIBLE = 1e-14
_MANY = 5000
_MOST_DF = 1e10  # SciPy's F distribution takes no infinity


class Estimate:
    """Named values with a covariance.

    Each member builds its value afresh, so editing one cannot change the estimate.

    Parameters
    ----------
    values : array or Series
        The estimates.
    covariance : array or scipy.sparse array
        Their covariance, which may be singular.
    df : float or array, default inf
        The degrees of freedom, of all values or of each. Infinity stands for the normal distribution.
    index : list or pandas.Index, optional
        The values' names; by default those of a Series.
    title, notes : optional
        The heading of the `summary`, and the sentences below it.

    Attributes
    ----------
    use_t : bool
        Whether tests and intervals use the t distribution rather than the normal.

    Examples
    --------
    >>> import debiasglm as dg
    >>> shares = dg.Estimate([0.2, 0.3], [[0.0009, 0], [0, 0.0016]], index=["before", "after"])
    >>> shares.transform(lambda p: p["after"] - p["before"]).tidy().round(3)
           estimate    se  statistic  pvalue  lower  upper
    value       0.1  0.05        2.0   0.046  0.002  0.198
    """

    def __init__(
        self,
        values: Any,
        covariance: Any,
        df: Any = np.inf,
        index: Any = None,
        *,
        title: str = "Estimates",
        notes: Iterable[str] = (),
    ) -> None:
        self._values = np.array(values, float, ndmin=1)
        self._covariance: Any = (
            covariance.tocsr() if sparse.issparse(covariance) else np.array(covariance, float, ndmin=2)
        )
        index = pd.Series(values).index if index is None else index
        self._index = index.copy() if isinstance(index, pd.Index) else pd.Index(index)
        size = len(self._index)
        if (self._values.shape, self._covariance.shape) != ((size,), (size, size)):
            raise OptionError(
                f"{size} names need {size} values and a {size} by {size} covariance, but the shapes are "
                f"{self._values.shape} and {self._covariance.shape}."
            )
        if np.shape(df) not in ((), (size,)) or np.any(np.asarray(df) <= 0):
            raise OptionError(f"df must be above zero: one number, or one for each of the {size} values.")
        self._t_df = np.full(size, df, float)
        self.use_t = bool(np.isfinite(self._t_df).any())
        self._title, self._notes = title, list(notes)

    @property
    def params(self) -> Any:
        """The estimates."""
        return self._shaped(self._values)

    @property
    def bse(self) -> Any:
        """Their standard errors."""
        return self._shaped(self._se)

    @property
    def tvalues(self) -> Any:
        """The estimates over their standard errors."""
        return self._shaped(ratio(self._values, self._se))

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values of the hypotheses that they are zero."""
        return self._shaped(p_values(ratio(self._values, self._se), self._df))

    @property
    def df(self) -> Any:
        """The degrees of freedom of each one's test and interval; infinite for the normal distribution."""
        return self._shaped(self._df)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Confidence intervals of level ``1 - alpha``: a row per value, with its limits in the columns 0 and 1."""
        check_alpha(alpha)
        return pd.DataFrame(np.column_stack(self._interval(alpha)), self._labels())

    def cov_params(
        self, r_matrix: Any = None, column: Any = None, scale: Any = None, cov_p: Any = None, other: Any = None
    ) -> Any:
        """The covariance of the estimates.

        Parameters
        ----------
        r_matrix, other : array, optional
            Gives instead, as an array, the covariance of ``r_matrix @ params`` with itself or with ``other @ params``.
        column : name, position or list of them, optional
            Gives that of these estimates only.
        scale : float, optional
            As in statsmodels, it leaves a robust covariance as it is.
        cov_p : array, optional
            A covariance to use in place of the estimate's.
        """
        if (r_matrix is not None and column is not None) or (r_matrix is None and other is not None):
            raise OptionError("Pass either column=, or r_matrix= with or without other=.")
        covariance = self._block(np.arange(len(self._values)), cov_p)
        if r_matrix is not None:
            return np.asarray(r_matrix) @ covariance @ np.asarray(r_matrix if other is None else other).T
        frame = pd.DataFrame(covariance, self._labels(), self._labels())
        if column is None:
            return frame
        return (frame.iloc if np.asarray(column).dtype.kind == "i" else frame.loc)[column, column]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The table as a frame.

        Returns
        -------
        pandas.DataFrame
            A row per value, with its ``estimate``, ``se``, ``statistic``, ``pvalue``, and the ``lower`` and ``upper``
            limits of level ``1 - alpha``.
        """
        check_alpha(alpha)
        statistic, (lower, upper) = ratio(self._values, self._se), self._interval(alpha)
        test = {"estimate": self._values, "se": self._se, "statistic": statistic}
        return pd.DataFrame(
            test | {"pvalue": p_values(statistic, self._df), "lower": lower, "upper": upper}, self._index.copy()
        )

    def summary(self, alpha: float = 0.05) -> Summary:
        """The table, to print or to export by ``as_latex()``, ``as_html()`` or ``as_csv()``."""
        table = estimates_table(self.tidy(alpha), ["estimate", "std err", *inference_headers(self.use_t, alpha)])
        table.title = self._title
        return Summary([table], self._notes)

    def transform(self, function: Callable[[Any], Any]) -> Estimate:
        """Any smooth function of the values, with its covariance by the delta method.

        Parameters
        ----------
        function : callable
            Takes `params` and returns a number, a Series or a dict: a difference, a ratio, an entropy. Entries of a
            Series that are undefined, as the first of ``p.diff()`` is, have a standard error of NaN.
        """
        if not callable(function):
            raise OptionError(f"transform takes a function of params, as in lambda p: p / p.sum(), not {function!r}.")
        result, read, jacobian = linearize(lambda values: function(self._shaped(values)), self._values, self._se)
        covariance = self._block(read)
        df = combined_df(jacobian, np.diag(covariance), self._df[read])
        return Estimate(result, jacobian @ covariance @ jacobian.T, df, notes=self._notes)

    def t_test(self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None) -> ContrastResults:
        """Test linear hypotheses one by one.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Text such as ``"x1 = x2, x3 = 1"``, a matrix R for ``R @ params = 0``, or a pair (R, q). A name that is a
            number or has several parts goes in brackets: ``"[2016, Health] = [1996, Health]"``. For mnlogit, the
            coefficient of ``x1`` in class ``b`` is ``yb_x1``.
        cov_p : array, optional
            A covariance to use in place of the estimate's.
        use_t : bool, optional
            Whether to use the t distribution rather than the normal. By default, as the intervals do.
        """
        matrix, effect, wanted, covariance, df = self._contrasts(r_matrix, cov_p)
        sd = np.sqrt(np.maximum(np.sum(matrix @ covariance * matrix, axis=1), 0))
        if len(effect) == 1:  # statsmodels' shape
            sd = sd[:, None]
        statistic = ratio(effect - wanted, sd)
        if self.use_t if use_t is None else use_t:
            return ContrastResults(effect=effect, t=statistic, sd=sd, df_denom=df if np.ptp(1 / df) else df[0])
        return ContrastResults(effect=effect, statistic=statistic, sd=sd, distribution="norm")

    def wald_test(
        self, r_matrix: Any, cov_p: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> ContrastResults:
        """Test linear hypotheses jointly. The result does not depend on the values' units.

        Parameters
        ----------
        r_matrix, cov_p
            As in `t_test`.
        use_f : bool, optional
            Whether to use the F distribution rather than chi-squared. By default, F if the intervals use t.
        scalar : bool, default True
            Whether the statistic is a number rather than a 1 by 1 array.
        """
        matrix, effect, wanted, covariance, df = self._contrasts(r_matrix, cov_p)
        statistic, rank = _quadratic_form(matrix, effect - wanted, covariance)
        if rank < len(matrix):
            message = f"Only {rank} of the {len(matrix)} constraints are independent, and the test is of those."
            warnings.warn(message, ValueWarning, stacklevel=2)
        shaped = statistic if scalar else np.array([[statistic]])
        if self.use_t if use_f is None else use_f:
            pooled = combined_df(np.ones((1, len(df))), np.ones(len(df)), df)[0]
            return ContrastResults(F=shaped / rank, df_denom=min(pooled, _MOST_DF), df_num=rank)
        return ContrastResults(chi2=shaped, df_denom=rank, statistic=shaped, distribution="chi2", distargs=(rank,))

    def f_test(self, r_matrix: Any, cov_p: Any = None) -> ContrastResults:
        """`wald_test` with the F distribution."""
        return self.wald_test(r_matrix, cov_p, use_f=True)

    def __repr__(self) -> str:
        return "\n".join([repr(self.tidy()), *self._notes])

    def _interval(self, alpha: float) -> tuple[Array, Array]:
        """The limits that `conf_int`, `tidy` and `summary` show. A subclass may choose others."""
        return interval(self._values, self._se, self._df, alpha)

    def _labels(self) -> pd.Index:
        return self._index.copy()

    def _shaped(self, flat: Array) -> Any:
        return pd.Series(flat, self._labels(), copy=True)

    def _hypothesis_names(self) -> list[str]:
        plain = (isinstance(label, str) and label[:1].isidentifier() for label in self._index)
        return [text if bare else f"[{text}]" for text, bare in zip(flat_labels(self._index), plain, strict=True)]

    @property
    def _se(self) -> Array:
        return np.sqrt(np.maximum(self._covariance.diagonal(), 0))

    @property
    def _df(self) -> Array:
        return self._t_df if self.use_t else np.full(len(self._values), np.inf)

    def _block(self, positions: Array, cov_p: Any = None) -> Array:
        block: Any = (self._covariance if cov_p is None else np.asarray(cov_p, float))[np.ix_(positions, positions)]
        return block.toarray() if sparse.issparse(block) else block

    def _contrasts(self, hypotheses: Any, cov_p: Any) -> tuple[Array, Array, Array, Array, Array]:
        """For R @ params = q: R, R @ params, q, the covariance and each row's df, over the values that R reads."""
        matrix, wanted = linear_constraint(hypotheses, self._hypothesis_names())
        read = np.flatnonzero(matrix.any(axis=0))
        matrix, covariance = matrix[:, read], self._block(read, cov_p)
        df = combined_df(matrix, np.diag(covariance), self._t_df[read])
        return matrix, matrix @ self._values[read], wanted, covariance, df


def p_values(statistic: Array, df: Any) -> Array:
    """Two-sided, from the t distribution; from the normal where `df` is infinite."""
    return np.asarray(2 * special.stdtr(df, -np.abs(statistic)))


def interval(estimate: Array, se: Array, df: Any, alpha: float) -> tuple[Array, Array]:
    check_alpha(alpha)
    if np.size(df) <= _MANY:
        critical = -special.stdtrit(df, alpha / 2)
    else:  # quantiles are slow to compute, and smooth in 1 / df
        grid = np.linspace(1 / df.max(), 1 / df.min(), _MANY)
        critical = np.interp(1 / df, grid, -special.stdtrit(ratio(1, grid), alpha / 2))
    return estimate - critical * se, estimate + critical * se


def _quadratic_form(matrix: Array, distance: Array, covariance: Array) -> tuple[float, int]:
    """`d' (R V R')^+ d` and the rank, from a square root of V in which every value has the same scale."""
    se = np.sqrt(np.maximum(np.diag(covariance), 0))
    variances, axes = np.linalg.eigh(np.nan_to_num(ratio(covariance, np.outer(se, se)), posinf=0, neginf=0))
    kept = variances > _NEGLIGIBLE * variances.max(initial=0)
    root = (matrix * se) @ (axes[:, kept] * np.sqrt(variances[kept]))
    lengths = np.linalg.norm(root, axis=1)
    varies = lengths > _NEGLIGIBLE * np.linalg.norm(matrix * se, axis=1)
    if not varies.any() or np.isnan(distance).any():
        raise OptionError("The hypothesis cannot be tested: what it is about is undefined, or has no sampling error.")
    root, distance = root[varies] / lengths[varies, None], distance[varies] / lengths[varies]
    solution, _, rank, _ = np.linalg.lstsq(root, distance, rcond=10 * _NEGLIGIBLE)
    return float(solution @ solution), int(rank)
