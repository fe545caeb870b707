"""The fitted result. marginaleffects knows a model by the word "statsmodels" in its type, hence this module's name."""

import pickle
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper
from statsmodels.iolib.openfile import get_file_obj

from debiasglm.errors import DebiasWarning, warn
from debiasglm.inference.text_tables import FrameSummary, Summary
from debiasglm.methods.fit import Fit
from debiasglm.results import summaries
from debiasglm.results.analysis import Analysis
from debiasglm.results.archive import archive
from debiasglm.results.coefficients import CoefficientMethods
from debiasglm.results.model import Model
from debiasglm.results.planning_methods import PlanningMethods
from debiasglm.results.prediction_methods import PredictionMethods
from debiasglm.results.refitting import refit

_NO_LIKELIHOOD = (
    "the estimate solves a corrected equation and maximises no likelihood. To compare nested models, use "
    "wald_test() or wald_test_terms()"
)
_NO_RESIDUALS = "it needs the true values of every row, and on the predictions it would be wrong"
_UNAVAILABLE = dict.fromkeys(
    ("llf", "llnull", "llr", "llr_pvalue", "aic", "bic", "prsquared", "deviance", "null_deviance", "lr_test"),
    _NO_LIKELIHOOD,
) | dict.fromkeys(
    ("rsquared", "rsquared_adj", "ssr", "pearson_chi2", "pred_table", "get_influence", "resid"), _NO_RESIDUALS
)


class DebiasedResults(CoefficientMethods, PredictionMethods, PlanningMethods, ResultsWrapper):
    """A corrected regression, as `ppi_glm` and `dsl_glm` return it, with the members of a statsmodels result.

    Likelihood statistics and residuals (``llf``, ``aic``, ``prsquared``, ``resid`` and the like) would be
    wrong here, so they raise an ``AttributeError`` that says why.

    Attributes
    ----------
    nobs, n_labeled : int
        The rows used, and how many of them are labelled.
    df_model, df_resid : int
        The parameters besides the constants; the labels less all parameters, or the labelled clusters less one.
    cov_type : str
        ``"small-sample"`` or ``"HC0"``; with clusters, ``"cluster"`` or ``"cluster HC0"``.
    use_t : bool
        Whether tests and intervals use the t distribution rather than the normal.
    """

    # stargazer asks for a ResultsWrapper. Nothing is wrapped, so its forwarding is undone.
    __getattribute__, __dir__ = object.__getattribute__, object.__dir__

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._facts = facts = analysis.facts
        self.nobs, self.n_labeled, self.df_resid, self.use_t = facts.nobs, facts.n_labeled, facts.df_resid, facts.use_t
        slopes = len(facts.columns) - (facts.columns[0] == "Intercept")
        self.df_model = slopes * (len(facts.levels) - 1 if facts.by_class else 1)
        self.cov_type = summaries.covariance_name(facts)

    def __getattr__(self, name: str) -> Any:
        reason = _UNAVAILABLE.get("resid" if name.startswith("resid_") else name)
        if reason is None:
            return object.__getattribute__(self, name)
        raise AttributeError(f"A corrected regression has no {name}: {reason}.")

    @property
    def estimate(self) -> Fit:
        """The solved equation, on which forecasts build."""
        return self._analysis.estimate

    @cached_property
    def model(self) -> Model:
        """The model's ``formula``, ``endog_names`` and ``exog_names``, where other packages look for them."""
        return Model(self._analysis)

    @property
    def effective_n(self) -> pd.Series:
        """For each term, how many labels an expert-only fit would need to be as precise."""
        return pd.Series(self._analysis.effective_labels, self._facts.index(), name="effective_n", copy=True)

    @property
    def agreement(self) -> pd.DataFrame:
        """How well each prediction matches the labels, weighted by 1/pi so as to describe all rows.

        Classes have ``accuracy``, ``precision``, ``recall`` and ``kappa``, and scores a ``correlation``. With more
        than two classes, precision and recall are means over the classes. Rows without a usable answer are left
        out of these, and counted in ``unusable``.
        """
        columns = ["prediction", "variable", "accuracy", "precision", "recall", "kappa", "correlation", "unusable"]
        return pd.DataFrame(self._analysis.agreement, columns=columns).set_index("prediction")

    def compare(self) -> pd.DataFrame:
        """The fits on the predictions alone and on the labels alone, beside the corrected one.

        Returns
        -------
        pandas.DataFrame
            A row per term, with the columns ``LLM-only``, ``Expert-only`` and ``Corrected``, each followed by its
            standard error. A fit that does not exist is NaN; a warning and ``.attrs["reasons"]`` say why.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x4", dg.datasets.simulate(), pred="y_llm")
        >>> list(res.compare().columns)
        ['LLM-only', 'LLM-only SE', 'Expert-only', 'Expert-only SE', 'Corrected', 'Corrected SE']
        """
        facts, reasons = self._facts, {}
        columns: dict[str, Any] = {}
        for name, fit in (self._analysis.baselines | {"Corrected": (facts.params, facts.se)}).items():
            if isinstance(fit, str):
                reasons[name] = fit
                warn(f"The {name} columns are NaN. {fit}", DebiasWarning)
            columns[name], columns[f"{name} SE"] = (np.nan, np.nan) if isinstance(fit, str) else fit
        table = pd.DataFrame(columns, facts.index())
        table.attrs["reasons"] = reasons
        return table

    def fit(
        self,
        *,
        cov_type: str | None = None,
        cov_kwds: dict[str, Any] | None = None,
        maxiter: int | None = None,
        disp: bool | int = False,
        use_t: bool | None = None,
        q: float | None = None,
        **others: Any,
    ) -> DebiasedResults:
        """The result under the options of statsmodels' ``fit``. It is fitted already, so this call is optional.

        Parameters
        ----------
        cov_type : {None, "default", "HC0", "cluster"}
            None keeps the covariance. ``"cluster"`` is the default covariance, with clusters.
        cov_kwds : dict, optional
            ``"groups"``: the clusters, as a column name or a value for each row of the data or of the fit.
            ``"use_correction": False`` gives the plain sandwich.
        maxiter : int, optional
            The most Newton steps. If they are too few, this raises.
        disp : bool, default False
            Whether to print that the fit converged.
        use_t : bool, optional
            Whether to use the t distribution. By default, unless the covariance is HC0.
        q : float, optional
            The quantile, for ``family="quantile"``.
        **others
            Refused, unless they ask for what is done anyway, as ``method="newton"`` does.

        Examples
        --------
        >>> import debiasglm as dg
        >>> dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm").fit(cov_type="HC0", disp=0).cov_type
        'HC0'
        """
        analysis = refit(self._analysis, cov_type, cov_kwds, maxiter, use_t, q, others)
        if disp:
            print("The estimating equation was solved successfully.")
        return self if analysis is self._analysis else DebiasedResults(analysis)

    def summary(
        self, yname: str | None = None, xname: Any = None, title: str | None = None, alpha: float = 0.05
    ) -> Summary:
        """The regression table, with how the fit was made and what the predictions bought.

        Parameters
        ----------
        yname, xname, title : optional
            Names for the outcome, the terms (a list) and the table.
        alpha : float, default 0.05
            The intervals have level ``1 - alpha``.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or export it by ``as_latex()``, ``as_html()`` or ``as_csv()``.

        Examples
        --------
        >>> import debiasglm as dg
        >>> print(dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm").summary())
                                 DSL Logit Regression Results
        ...
        Modelled level:                     1   No. Labelled:                      500
        ...
        """
        return summaries.summary(self._analysis, yname, xname, title, alpha)

    def summary2(
        self,
        yname: str | None = None,
        xname: Any = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> FrameSummary:
        """`summary` in statsmodels' second layout, whose ``tables`` are data frames."""
        return summaries.frame_summary(self._analysis, yname, xname, title, alpha, float_format)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Write the result for `debiasglm.load`: its numbers, and only those columns that the model used.

        Parameters
        ----------
        fname : str, path or binary file
            Where to write.
        remove_data : bool, default False
            Whether to leave out the rows, as is always done for a Dask frame. Tables, tests and predictions for
            new rows work without them; margins and forecasts do not.
        """
        state = archive(self._analysis, with_rows=not remove_data)
        with get_file_obj(fname, "wb") as file:
            pickle.dump(state, file, protocol=4)  # under 5, NumPy 1 cannot read the arrays of NumPy 2

    @classmethod
    def load(cls, fname: Any) -> DebiasedResults:
        """The same as `debiasglm.load`."""
        from debiasglm.results.saving import load  # which imports this module

        return load(fname)

    def __reduce__(self) -> tuple[Any, ...]:
        from debiasglm.results.saving import restore

        return restore, (archive(self._analysis),)

    def __repr__(self) -> str:
        facts = self._facts
        size = f"{facts.nobs:,} rows, {facts.n_labeled:,} labelled"
        return f"<{facts.method} {facts.family} fit of {facts.formula!r}: {size}>"

    def _repr_html_(self) -> str:
        return self.summary().as_html()
