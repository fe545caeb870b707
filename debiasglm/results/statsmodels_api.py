"""The fitted result. marginaleffects knows a model by the word "statsmodels" in its type, hence this module's name."""

import itertools
import pickle
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.openfile import get_file_obj
from statsmodels.stats.contrast import MultiCompResult, t_test_multi

from debiasglm.arrays import Array
from debiasglm.errors import DebiasWarning, OptionError, check_choice, warn
from debiasglm.estimates.text_tables import FrameSummary, Summary
from debiasglm.fitting.analysis import Analysis
from debiasglm.io.archive import Archived, archive, read_state
from debiasglm.methods.fit import Fit
from debiasglm.results.coefficients import Coefficients
from debiasglm.results.model import Model
from debiasglm.results.planning_methods import PlanningMethods
from debiasglm.results.prediction_methods import PredictionMethods
from debiasglm.results.refitting import refit
from debiasglm.results.summaries import Report


def _robust(member: str, cov_type: str) -> property:
    def get(result: DebiasedResults) -> Any:
        other = result.fit(cov_type=cov_type)
        return other.bse if member == "standard errors" else other.cov_params().to_numpy()

    return property(get, doc=f"The {member} under ``fit(cov_type={cov_type!r})``.")


def _of_model(name: str) -> property:
    return property(lambda result: getattr(result.model, name), doc=f"The same as ``model.{name}``.")


class DebiasedResults(Coefficients, PredictionMethods, PlanningMethods):
    """A corrected regression, as `ppi_glm` and `dsl_glm` return it, with the members of a statsmodels result.

    It is an `Estimate` of the coefficients. Likelihood statistics and residuals (``llf``, ``aic``, ``prsquared``,
    ``resid`` and the like) would be wrong here, so they raise an ``AttributeError`` that says why.

    Attributes
    ----------
    nobs, n_labeled : int
        The rows used, and how many of them are labelled.
    df_model, df_resid : int
        The parameters besides the constants; the labels less all parameters, or the labelled clusters less one.
    cov_type : str
        ``"small-sample"``, or the one asked for; with clusters, ``"cluster"``, ``"cluster HC0"`` and so on.
    use_t : bool
        Whether tests and intervals use the t distribution rather than the normal.
    """

    converged, method = True, "newton"  # a fit that does not converge raises
    HC0_se, HC1_se, HC2_se, HC3_se = (_robust("standard errors", f"HC{number}") for number in range(4))
    cov_HC0, cov_HC1, cov_HC2, cov_HC3 = (_robust("covariance", f"HC{number}") for number in range(4))
    family, J, K = map(_of_model, ("family", "J", "K"))

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis.record)
        self._analysis = analysis
        self.mle_retvals, self.mle_settings = {"converged": True, "warnflag": 0}, {"optimizer": self.method}
        self.cov_kwds = {"description": f"Standard errors are robust ({self.cov_type}).", "use_t": self.use_t}

    @property
    def estimate(self) -> Fit:
        """The solved equation, on which forecasts build."""
        return self._analysis.estimate

    @cached_property
    def model(self) -> Model:
        """The model's ``formula``, ``exog``, ``endog_names`` and so on, where other packages look for them."""
        return Model(self._analysis, self)

    @property
    def cov_params_default(self) -> Array:
        """`cov_params` as an array."""
        return self.cov_params().to_numpy()

    @property
    def eigenvals(self) -> Array:
        """The eigenvalues of the design's cross product, largest first."""
        return np.linalg.svdvals(self.model.exog) ** 2

    @property
    def condition_number(self) -> float:
        """The ratio of the design's largest singular value to its smallest."""
        return float(np.linalg.cond(self.model.exog))

    @property
    def effective_n(self) -> pd.Series:
        """For each term, how many labels an expert-only fit would need to be as precise."""
        return pd.Series(self._analysis.effective_labels, self._record.index(), name="effective_n", copy=True)

    @property
    def first_stage_f(self) -> pd.Series:
        """For each instrumented term, the robust F statistic of its instruments; empty without instruments."""
        return pd.Series(self._record.first_stage_f, name="first_stage_f", dtype=float)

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
        record, reasons = self._record, {}
        columns: dict[str, Any] = {}
        for name, fit in (self._analysis.baselines | {"Corrected": (record.params, record.se)}).items():
            if isinstance(fit, str):
                reasons[name] = fit
                warn(f"The {name} columns are NaN. {fit}", DebiasWarning)
            columns[name], columns[f"{name} SE"] = (np.nan, np.nan) if isinstance(fit, str) else fit
        table = pd.DataFrame(columns, record.index())
        table.attrs["reasons"] = reasons
        return table

    def t_test_pairwise(
        self, term_name: str, method: Any = "hs", alpha: float = 0.05, factor_labels: Any = None
    ) -> MultiCompResult:
        """Test the difference between each two levels of a factor, with p-values corrected for their number.

        Parameters
        ----------
        term_name : str
            The factor, as the formula writes it.
        method : str or list of str, default "hs"
            The correction, as in statsmodels' ``multipletests``.
        alpha : float, default 0.05
            The level at which a difference counts as significant.
        factor_labels : list of str, optional
            Names for the levels.

        Returns
        -------
        statsmodels.stats.contrast.MultiCompResult
            Its ``result_frame`` has a row for each pair; for mnlogit, in each class.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ C(x3)", dg.datasets.simulate(), pred="y_llm")
        >>> list(res.t_test_pairwise("C(x3)").result_frame.index)
        ['1-0']
        """
        check_choice("term_name", term_name, self._terms)
        if (factor := self._analysis.regression.sample.layout.design.contrasts(term_name)) is None:
            raise OptionError(f"{term_name!r} is not a single factor, so it has no levels to compare.")
        levels, coding = factor
        if factor_labels is not None and len(factor_labels) != len(levels):
            raise OptionError(f"factor_labels has {len(factor_labels)} names for {len(levels)} levels.")
        pairs = list(itertools.combinations(range(len(levels)), 2))
        names = list(levels if factor_labels is None else factor_labels)
        classes = [f"{level}: " for level in self._record.levels[1:]] if self._record.by_class else [""]
        labels = [f"{prefix}{names[b]}-{names[a]}" for prefix in classes for a, b in pairs]
        differences = np.array([coding[b] - coding[a] for a, b in pairs])
        matrix = np.vstack(differences @ np.eye(len(self._values))[self._terms[term_name]])
        frame = t_test_multi(self, matrix, method, alpha, contrast_names=labels)
        return MultiCompResult(
            result_frame=frame, contrasts=matrix, term=term_name, contrast_labels=labels, term_encoding_matrix=coding
        )

    def get_robustcov_results(self, cov_type: str = "HC1", use_t: bool | None = None, **kwds: Any) -> DebiasedResults:
        """The same as ``fit(cov_type=cov_type, cov_kwds=kwds)``, but keeping the result's ``use_t`` by default."""
        return self.fit(cov_type=cov_type, cov_kwds=kwds, use_t=self.use_t if use_t is None else use_t)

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
            statsmodels' choices of optimiser, start and tolerance, such as ``method="bfgs"``. They are accepted
            and change nothing, since every fit ends at the same verified root.

        Examples
        --------
        >>> import debiasglm as dg
        >>> dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm").fit(cov_type="HC0", disp=0).cov_type
        'HC0'
        """
        analysis = refit(self._analysis, cov_type, cov_kwds, maxiter, use_t, q, others)
        if callback := others.get("callback"):
            callback(analysis.record.params.copy())
        if disp:
            print("The estimating equation was solved successfully.")
        return self if analysis is self._analysis else DebiasedResults(analysis)

    def summary(  # type: ignore[override]
        self,
        yname: str | None = None,
        xname: Any = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
        yname_list: list[str] | None = None,
    ) -> Summary:
        """The regression table, with how the fit was made and what the predictions bought.

        Parameters
        ----------
        yname, xname, title : optional
            Names for the outcome, the terms (a list) and the table.
        alpha : float, default 0.05
            The intervals have level ``1 - alpha``.
        slim : bool, default False
            Whether to shorten the header, and to leave out every note but the warnings.
        yname_list : list of str, optional
            For mnlogit, the heading of each class's table.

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
        return Report(self._analysis, yname, xname, title, alpha).summary(yname_list, slim)

    def summary2(
        self,
        yname: str | None = None,
        xname: Any = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> FrameSummary:
        """`summary` in statsmodels' second layout, whose ``tables`` are data frames."""
        return Report(self._analysis, yname, xname, title, alpha).frame_summary(float_format)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Write the result for `debiasglm.load`, ``sm.load`` or pickle, with only the columns that the model used.

        Parameters
        ----------
        fname : str, path or binary file
            Where to write.
        remove_data : bool, default False
            Whether to leave out the rows, as is always done for a Dask frame. Tables, tests and predictions for
            new rows work without them; margins and forecasts do not.
        """
        saved = DebiasedResults(self._analysis)
        if remove_data:
            saved.remove_data()
        content = pickle.dumps(saved, protocol=4)  # first, so that a failure leaves an older file whole
        with get_file_obj(fname, "wb") as file:
            file.write(content)

    def remove_data(self) -> None:
        """Let go of the rows. Tables, tests and predictions for new rows still work; margins and forecasts do not."""
        self._analysis = Archived(archive(self._analysis, with_rows=False), {})
        self.__dict__.pop("model", None)

    @classmethod
    def load(cls, fname: Any) -> DebiasedResults:
        """The same as `debiasglm.load`."""
        return cls(Archived(read_state(fname), {}))

    def __repr__(self) -> str:
        record = self._record
        total, labeled = record.counts
        size = f"{total:,} {'documents' if record.documents else 'rows'}, {labeled:,} labelled"
        return f"<{record.method} {record.family} fit of {record.formula!r}: {size}>"

    def _repr_html_(self) -> str:
        return self.summary().as_html()
