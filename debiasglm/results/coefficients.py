"""The members of a result that its coefficients and their covariance determine."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from debiasglm.arrays import Array
from debiasglm.errors import OptionError
from debiasglm.results import hypotheses
from debiasglm.results.facts import Facts
from debiasglm.results.intervals import estimate_table, interval, p_values, ratio


class CoefficientMethods:
    """Each member builds its value afresh, so that editing one cannot change the result."""

    _facts: Facts

    @property
    def params(self) -> Any:
        """The coefficients: a Series or, for mnlogit, a frame with a column for each class but the first."""
        return self._shaped(self._facts.params)

    @property
    def bse(self) -> Any:
        """The standard errors, shaped as `params`."""
        return self._shaped(self._facts.se)

    @property
    def tvalues(self) -> Any:
        """The coefficients over their standard errors."""
        return self._shaped(ratio(self._facts.params, self._facts.se))

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values."""
        return self._shaped(p_values(ratio(self._facts.params, self._facts.se), self._facts.df))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals of level ``1 - alpha``, with a row per parameter.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm")
        >>> res.conf_int(alpha=0.1).shape
        (2, 2)
        """
        facts = self._facts
        limits = np.column_stack(interval(facts.params, facts.se, facts.df, alpha))
        return pd.DataFrame(limits, facts.index((facts.outcome, None)), ["lower", "upper"] if facts.by_class else None)

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> Any:
        """The covariance of the parameters.

        Parameters
        ----------
        r_matrix : array, optional
            Gives the covariance of ``r_matrix @ params`` instead, as an array.
        column : name, position or list of them, optional
            Gives that of these parameters only.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm")
        >>> list(res.cov_params().columns)
        ['Intercept', 'x1']
        """
        facts = self._facts
        if r_matrix is not None and column is not None:
            raise OptionError("Pass r_matrix= or column=, not both.")
        if r_matrix is not None:
            return np.asarray(r_matrix) @ facts.covariance @ np.asarray(r_matrix).T
        index = facts.index((facts.outcome, None))
        frame = pd.DataFrame(facts.covariance, index, index.copy(), copy=True)
        if column is None:
            return frame
        return (frame.iloc if np.asarray(column).dtype.kind == "i" else frame.loc)[column, column]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The table of coefficients as a frame.

        Returns
        -------
        pandas.DataFrame
            A row per ``term`` (per ``class`` and ``term`` for mnlogit), with its ``estimate``, ``se``,
            ``statistic``, ``pvalue``, and the ``lower`` and ``upper`` limits of level ``1 - alpha``.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm")
        >>> list(res.tidy().columns)
        ['estimate', 'se', 'statistic', 'pvalue', 'lower', 'upper']
        """
        facts = self._facts
        return estimate_table(facts.params, facts.se, facts.df, alpha, facts.index())

    def t_test(self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None) -> ContrastResults:
        """Test linear hypotheses one by one.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Text such as ``"x1 = x2, x3 = 1"``, a matrix R for ``R @ params = 0``, or a pair (R, q). For mnlogit,
            the coefficient of ``x1`` in class ``b`` is ``yb_x1``.
        cov_p : array, optional
            A covariance to use in place of the result's.
        use_t : bool, optional
            Whether to use the t distribution rather than the normal. By default, as the result does.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> bool(res.t_test("x1 = x2").pvalue < 0.001)
        True
        """
        return hypotheses.t_test(self._facts, r_matrix, self._covariance(cov_p), self._uses_t(use_t))

    def wald_test(
        self, r_matrix: Any, cov_p: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> ContrastResults:
        """Test linear hypotheses jointly.

        Parameters
        ----------
        r_matrix, cov_p
            As in `t_test`.
        use_f : bool, optional
            Whether to use the F distribution rather than chi-squared. By default, F if the result uses t.
        scalar : bool, default True
            Whether the statistic is a number rather than a 1 by 1 array.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> res.wald_test("x1 = 0, x2 = 0").df_num
        2
        """
        return hypotheses.wald_test(self._facts, r_matrix, self._covariance(cov_p), self._uses_t(use_f), scalar)

    def f_test(self, r_matrix: Any, cov_p: Any = None) -> ContrastResults:
        """`wald_test` with the F distribution."""
        return hypotheses.wald_test(self._facts, r_matrix, self._covariance(cov_p), use_f=True)

    def wald_test_terms(
        self, skip_single: bool = False, extra_constraints: Any = None, combine_terms: Any = None, scalar: bool = True
    ) -> WaldTestResults:
        """Test each term of the formula, jointly over its columns and, for mnlogit, over the classes.

        Parameters
        ----------
        skip_single : bool, default False
            Whether to leave out the terms that have one parameter.
        extra_constraints : list of (name, hypotheses), optional
            Further tests.
        combine_terms : list of str, optional
            For each, a joint test of all the terms whose name contains it.
        scalar : bool, default True
            As in `wald_test`.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ bs(x1, df=3) + x2", dg.datasets.simulate(), pred="y_llm")
        >>> res.wald_test_terms().table["df_constraint"].to_dict()
        {'Intercept': 1, 'bs(x1, df=3)': 3, 'x2': 1}
        """
        return hypotheses.wald_test_terms(self._facts, skip_single, extra_constraints, combine_terms, scalar)

    def _shaped(self, flat: Array) -> Any:
        names = self._facts.names
        if self._facts.by_class:
            return pd.DataFrame(flat.reshape(-1, len(names)).T, names, copy=True)
        return pd.Series(flat, names, copy=True)

    def _covariance(self, given: Any) -> Array:
        return self._facts.covariance if given is None else np.asarray(given, float)

    def _uses_t(self, given: bool | None) -> bool:
        return self._facts.use_t if given is None else given
