"""The members of a result that its coefficients, their covariance and the formula's terms determine."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, listing
from debiasglm.estimates.estimate import Estimate
from debiasglm.fitting.record import FitRecord
from debiasglm.results.refusals import RESULT_MEMBERS, refuse_member


class Coefficients(Estimate, ResultsWrapper):
    """A regression's coefficients in statsmodels' shapes: all that the table packages read."""

    # stargazer asks for a ResultsWrapper. Nothing is wrapped, so its forwarding is undone.
    __getattribute__, __dir__ = object.__getattribute__, object.__dir__
    __getstate__ = object.__getstate__

    model: Any

    def __init__(self, record: FitRecord) -> None:
        super().__init__(record.params, record.covariance, record.df, record.index())
        self._record, self.use_t = record, record.use_t
        self.nobs, self.n_labeled, self.df_resid = record.nobs, record.n_labeled, record.df_resid
        self.k_constant = int(record.names[0] == "Intercept")
        self.df_model = len(self._slopes)
        self.cov_type = _covariance_name(record)

    def __getattr__(self, name: str) -> Any:
        return refuse_member(self, name, RESULT_MEMBERS)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    @property
    def equations(self) -> list[Coefficients]:
        """For mnlogit, a result for each class but the first: table packages take one column of coefficients each.

        Examples
        --------
        >>> import debiasglm as dg
        >>> data = dg.datasets.simulate().eval("grade = y + x3").eval("grade_llm = y_llm + x3")
        >>> res = dg.dsl_glm("grade ~ x1", data, pred="grade_llm", family="mnlogit")
        >>> [equation.model.endog_names for equation in res.equations]
        ['grade=1', 'grade=2']
        """
        record = self._record
        if not record.by_class:
            return [self]
        found = []
        for level, own in zip(record.levels[1:], self._positions_by_class, strict=True):
            numbers: dict[str, Any] = {
                "params": self._values[own],
                "covariance": self._block(own),
                "df_params": self._t_df[own],
            }
            part = replace(record, outcome=f"{record.outcome}={level}", kind="number", **numbers)
            found.append(equation := Coefficients(part))
            equation.model = SimpleNamespace(endog_names=part.outcome, exog_names=part.names)
        return found

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals of level ``1 - alpha``, with a row per parameter."""
        limits = super().conf_int(alpha)
        return limits.set_axis(["lower", "upper"], axis=1) if self._record.by_class else limits

    @property
    def fvalue(self) -> float:
        """The Wald F statistic of the hypothesis that every slope is zero."""
        return float(self._overall_test().statistic) if self.df_model else np.nan

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        return float(self._overall_test().pvalue) if self.df_model else np.nan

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
        identity = np.eye(len(self._values))
        terms = {name: identity[positions.ravel()] for name, positions in self._terms.items()}
        tests = [(name, matrix) for name, matrix in terms.items() if len(matrix) > 1 or not skip_single]
        for part in [combine_terms] if isinstance(combine_terms, str) else combine_terms or []:
            if not (matrices := [matrix for name, matrix in terms.items() if part in name]):
                raise OptionError(f"combine_terms= has {part!r}, which is in none of the terms {listing(terms, 10)}.")
            tests.append((part, np.vstack(matrices)))
        tests += extra_constraints or []
        results = [self.wald_test(hypotheses, scalar=scalar) for _, hypotheses in tests]
        columns = {
            "statistic": [result.statistic for result in results],
            "pvalue": [float(result.pvalue) for result in results],
            "df_constraint": [result.df_num if self.use_t else result.df_denom for result in results],
        }
        if self.use_t:
            columns["df_denom"] = [result.df_denom for result in results]
        table = pd.DataFrame(columns, [name for name, _ in tests])
        return WaldTestResults(None, "F" if self.use_t else "chi2", None, table=table)

    def _overall_test(self) -> ContrastResults:
        return self.f_test(np.eye(len(self._values))[self._slopes])

    @property
    def _positions_by_class(self) -> Array:
        return np.arange(len(self._values)).reshape(-1, len(self._record.names))

    @property
    def _terms(self) -> dict[str, Array]:
        """The positions of each term's parameters, a row per class."""
        hidden, positions = self._record.hidden_columns, self._positions_by_class
        spans = ((name, start - hidden, stop - hidden) for name, (start, stop) in self._record.terms.items())
        return {name: positions[:, start:stop] for name, start, stop in spans if 0 <= start < stop}

    @property
    def _slopes(self) -> Array:
        record = self._record
        return self._positions_by_class[:, self.k_constant : len(record.columns) - record.hidden_columns].ravel()

    def _labels(self) -> pd.Index:
        return self._record.index((self._record.outcome, None))

    def _shaped(self, flat: Array) -> Any:
        names = self._record.names
        if self._record.by_class:
            return pd.DataFrame(flat.reshape(-1, len(names)).T, names, copy=True)
        return pd.Series(flat, names, copy=True)

    def _hypothesis_names(self) -> list[str]:
        return [f"y{level}_{name}" for level, name in self._index] if self._record.by_class else self._record.names


def _covariance_name(record: FitRecord) -> str:
    if record.clusters:
        return "cluster" if record.cov_type == "default" else f"cluster {record.cov_type}"
    return "small-sample" if record.cov_type == "default" else record.cov_type
