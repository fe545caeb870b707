"""The members of a result that predict."""

from typing import Any

import pandas as pd
lazy from scipy import stats

from debiasglm.errors import OptionError
from debiasglm.estimates.estimate import Estimate
from debiasglm.fitting.analysis import Analysis
from debiasglm.postestimation import predictions, slopes
from debiasglm.postestimation.margins import Margins, marginal_effects
from debiasglm.postestimation.predictions import PredictionResults, requested_rows, response_for


class PredictionMethods:
    """With fixed effects, which are not estimated, only the slopes of least squares are available."""

    _analysis: Analysis
    model: Any

    def predict(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        which: str = "mean",
        offset: Any = None,
        exposure: Any = None,
    ) -> Any:
        """Predict the true outcome from the true covariates.

        Parameters
        ----------
        exog : DataFrame or dict, optional
            New rows, with the formula's covariates; a row with a gap gives NaN. By default the rows of the fit,
            unless a covariate is predicted, as its true value is then unknown on most of them.
        transform : bool, default True
            False if `exog` is a design matrix already.
        which : {"mean", "linear"}
            The mean (a probability per class for mnlogit and ordinal) or the linear predictor. The ordinal
            family also takes ``"prob"``, ``"linpred"`` and ``"cumprob"``.
        offset, exposure : float or array, optional
            By default, the columns that the model was fitted with.

        Returns
        -------
        Series, DataFrame or array
            With the index of `exog`; an array if it has none.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm")
        >>> res.predict({"x1": [-9, 9]}).round(1).tolist()
        [0.0, 1.0]
        """
        response = response_for(self._analysis, which)
        rows, index = requested_rows(self._analysis, exog, transform, offset, exposure)
        values = response.values(rows)
        if response.by_class:
            return values if index is None else pd.DataFrame(values, index)
        return values[:, 0] if index is None else pd.Series(values[:, 0], index)

    def get_prediction(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        which: str = "mean",
        average: bool = False,
        agg_weights: Any = None,
        row_labels: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> PredictionResults:
        """Predictions with standard errors and confidence intervals.

        Parameters
        ----------
        exog, transform, which, offset, exposure
            As in `predict`.
        average : bool, default False
            Whether to give the mean over the rows. Over the rows of the fit, it uses the survey weights and is
            corrected for predicted covariates.
        agg_weights : array, optional
            The weights of that mean.
        row_labels : list, optional
            The index of the table of predictions.

        Returns
        -------
        PredictionResults
            With ``predicted``, ``se``, ``conf_int()`` and ``summary_frame()``.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1", dg.datasets.simulate(), pred="y_llm")
        >>> list(res.get_prediction(average=True).summary_frame().columns)
        ['predicted', 'se', 'ci_lower', 'ci_upper']
        """
        analysis, response = self._analysis, response_for(self._analysis, which)
        if average:
            is_whole = all(value is None for value in (exog, offset, exposure, agg_weights))
            rows = None if is_whole else requested_rows(analysis, exog, transform, offset, exposure)[0]
            found = predictions.of_average(analysis, response, rows, agg_weights)
        elif agg_weights is not None:
            raise OptionError("agg_weights= weights an average, so it needs average=True.")
        else:
            rows, index = requested_rows(analysis, exog, transform, offset, exposure)
            found = predictions.of_each_row(analysis.record, response, rows)
            if index is not None:
                found.row_labels = index
        if row_labels is not None:
            found.row_labels = pd.Index(row_labels)
        return found

    def avg_slopes(self, variables: Any = None, by: Any = None) -> Estimate:
        """How much the predicted outcome changes with each variable, on average over the rows of the fit.

        A variable moves with all its interactions and transforms. A number gives the change per unit, a 0/1 variable
        that from 0 to 1, and a factor that from its baseline to each other level. The averages use the survey
        weights and offsets, and are corrected for predicted covariates.

        Parameters
        ----------
        variables : str or list of str, optional
            The variables, by their column's name; by default all of the formula's.
        by : str or list of str, optional
            Columns of the data within whose groups to average. A predicted covariate with classes will do.

        Returns
        -------
        Estimate
            Indexed by variable, then by group and, for mnlogit and ordinal, by class.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 * x3 + I(x1**2)", dg.datasets.simulate(), pred="y_llm")
        >>> res.avg_slopes().params.round(1).to_dict()
        {'x1': 0.2, 'x3': 0.1}
        """
        return slopes.average_slopes(self._analysis, variables, by)

    def avg_predictions(self, by: Any = None) -> Estimate:
        """The mean prediction over the rows of the fit, or over each group `by`, computed as in `avg_slopes`.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x3", dg.datasets.simulate(), pred="y_llm")
        >>> res.avg_predictions(by="x3").params.round(1).to_dict()
        {0: 0.4, 1: 0.5}
        """
        return slopes.average_predictions(self._analysis, by)

    def get_margeff(
        self, at: str = "overall", method: str = "dydx", atexog: Any = None, dummy: bool = False, count: bool = False
    ) -> Margins:
        """Marginal effects of each column of the design.

        Averages use the survey weights and offsets, and are corrected for predicted covariates.

        Parameters
        ----------
        at : {"overall", "mean", "median", "zero", "all"}
            The average of the rows' effects, the effect at one point, or every row's own.
        method : {"dydx", "eyex", "dyex", "eydx"}
            Slopes, elasticities or semi-elasticities.
        atexog : dict or array, optional
            Values at which to hold columns, by name or position; or whole rows of the design.
        dummy : bool, default False
            Whether the effect of a 0/1 column is the change from 0 to 1.
        count : bool, default False
            Whether that of a column of counts is the change per unit from one less to one more.

        Returns
        -------
        Margins
            With ``margeff``, ``margeff_se``, ``pvalues``, ``conf_int()``, ``summary()`` and ``summary_frame()``.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> res.get_margeff().margeff.round(1).tolist()
        [0.2, -0.1]
        """
        return marginal_effects(self._analysis, at, method, atexog, dummy, count)

    def get_distribution(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        """The SciPy distribution of a 0/1 outcome or a Poisson count on each row. The arguments are `predict`'s."""
        name = self._analysis.record.family.lower()
        if not name.startswith(("logit", "probit", "binomial", "poisson")):
            raise OptionError("A distribution needs the residuals' spread, and so the true values of every row.")
        mean = self.predict(exog, transform, **options)
        return stats.poisson(mean) if name.startswith("poisson") else stats.bernoulli(mean)

    @property
    def mu(self) -> Any:
        """The same as ``predict()``."""
        return self.predict()

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """For each row of the fit, as in statsmodels: the linear predictor of a discrete model, else the mean."""
        analysis = self._analysis
        values = self.predict(which="linear" if analysis.record.family in predictions.DISCRETE else "mean")
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, self.model.data.row_labels)
