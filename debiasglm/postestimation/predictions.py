"""Predictions for new rows and for the sample's own."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from debiasglm.arrays import Array, columns_to_matrix, ratio
from debiasglm.data.columns import by_index
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, check_choice, listing, rows, suggestion
from debiasglm.estimates.estimate import interval, p_values
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.postestimation.averages import Observations, Population, degrees_of_freedom, reported_gradient
from debiasglm.postestimation.response import Response

#: The families that statsmodels has as discrete models, whose members differ from a GLM's in name.
DISCRETE = ("logit", "probit", "poisson", "mnlogit", "ordinal")


def refuse_absorbed(record: FitRecord) -> None:
    if record.absorbed:
        raise OptionError(
            f"Predictions and marginal effects need the fixed effects of {listing(record.absorbed)}, which are not "
            "estimated. Under OLS, avg_slopes() works; to predict, put the factors in the formula with C()."
        )


def response_for(analysis: Analysis, which: str) -> Response:
    record = analysis.record
    refuse_absorbed(record)
    meanings = {"mean": "mean", "linear": "linear"}
    if record.kind == "ordered":
        meanings |= {"prob": "mean", "linpred": "linear", "cumprob": "cumprob"}
    check_choice("which", which, meanings)
    return Response(analysis.family, record.free, meanings[which])


def of_each_row(record: FitRecord, response: Response, chosen: Observations) -> PredictionResults:
    eta = response.index(chosen)
    if record.kind in ("classes", "ordered"):
        gradient = response.gradient(response.slope(eta)[..., None] * chosen.x[:, None, None, :])
        se, df = _uncertainty(reported_gradient(gradient, response.family, response.theta), record)
        return PredictionResults(record, response, response.at(eta), se, df, bounded=response.which != "linear")
    linear_se, df = _uncertainty(chosen.x[:, None, :], record)
    se = np.abs(response.slope(eta)[:, :, 0]) * linear_se
    return PredictionResults(record, response, response.at(eta), se, df, linear=(eta, linear_se))


def _uncertainty(gradient: Array, record: FitRecord) -> tuple[Array, Array]:
    """Standard errors and degrees of freedom."""
    variance = np.einsum("njp,njp->nj", np.tensordot(gradient, record.covariance, 1), gradient)
    return np.sqrt(np.maximum(variance, 0)), degrees_of_freedom(record, gradient)


def of_average(analysis: Analysis, response: Response, chosen: Observations | None, weights: Any) -> PredictionResults:
    """The mean over some rows, or else the corrected one over those of the fit."""
    if chosen is None:
        mean = Population(analysis.regression).average(response)
    else:
        weight = chosen.weight if weights is None else _per_row("agg_weights", weights, len(chosen.x), None)
        if gaps := np.count_nonzero(np.isnan(response.index(chosen)[:, 0] + weight)):
            raise DataError(f"The average is undefined: a value is missing on {rows(gaps)}. Drop or fill them first.")
        if not weight.sum() > 0:
            raise DataError("There is nothing to average: there are no rows, or their weights add up to zero.")
        mean = replace(chosen, weight=weight).average(response)
    covariance, df = mean.uncertainty(analysis)
    return PredictionResults(analysis.record, response, mean.value[None], np.sqrt(np.diag(covariance))[None], df[None])


def requested_rows(
    analysis: Analysis, exog: Any, transform: bool = True, offset: Any = None, exposure: Any = None
) -> tuple[Observations, pd.Index | None]:
    """The rows asked for, and their index if they came in a frame."""
    if exog is None:
        own = sample_rows(analysis, "A prediction for each of the sample's rows")
        if offset is not None or exposure is not None:
            own = replace(own, offset=_offset(analysis, offset, exposure, None, len(own.x)))
        return own, None
    if not transform or isinstance(exog, np.ndarray):
        frame, x = None, design_rows("exog", exog, analysis.record)
        index = exog.index if isinstance(exog, pd.DataFrame) else None
    else:
        frame = new_frame(exog, analysis.variables, analysis.record.offset_columns)
        x, index = analysis.matrix(frame), frame.index
    return Observations(x, np.ones(len(x)), _offset(analysis, offset, exposure, frame, len(x))), index


def sample_rows(analysis: Analysis, task: str) -> Observations:
    """All the sample's rows at once."""
    analysis.require_memory(task, "Pass the rows that you need, or ask for an average.")
    if (population := Population(analysis.regression)).is_estimated:
        raise OptionError(
            f"{task} needs the true {listing(analysis.record.predicted_covariates)}, which unlabelled rows lack; the "
            "LLM's value in its place would bring its bias back. Pass rows with true values, or ask for an average "
            "(avg_predictions(), avg_slopes()), which is corrected."
        )
    return population.everyone()


def design_rows(option: str, values: Any, record: FitRecord) -> Array:
    """Rows of the design given as numbers, with a column for each coefficient."""
    names = record.columns[record.hidden_columns :]
    if isinstance(values, pd.DataFrame) and set(names) <= set(values.columns):
        values = values[names]
    try:
        x = np.atleast_2d(np.asarray(values, float))
    except TypeError, ValueError:
        x = np.empty(0)
    if x.ndim != 2 or x.shape[1] != len(names):
        raise DataError(f"As a matrix, {option} must be numbers in the {len(names)} columns {listing(names, 10)}.")
    return np.hstack([np.ones((len(x), record.hidden_columns)), x])


def new_frame(exog: Any, needed: list[str], optional: list[str]) -> pd.DataFrame:
    """The columns that a prediction reads, from any table, a dict or one row."""
    if isinstance(exog, pd.Series):
        is_column = exog.name in needed and not set(needed) <= set(exog.index)
        exog = exog.to_frame() if is_column else pd.DataFrame([exog])
    elif isinstance(exog, dict) and not any(map(np.ndim, exog.values())):
        exog = pd.DataFrame([exog])
    source = Source.of(exog)
    if source.size is None:
        raise OptionError(
            "New rows must be in memory. For a Dask frame, use "
            "frame.map_partitions(res.predict, meta=res.predict(frame.head()))."
        )
    for name in needed:
        if name not in source.columns:
            raise DataError(f"The new rows have no column {name!r}.{suggestion(name, source.columns)}")
    names = list(dict.fromkeys(needed + [name for name in optional if name in source.columns]))
    return source.frame(names or source.columns[:1])


def _offset(analysis: Analysis, offset: Any, exposure: Any, frame: pd.DataFrame | None, size: int) -> Array | None:
    record, total = analysis.record, None
    if exposure is not None and not analysis.family.has_log_link:
        raise OptionError(f"exposure= needs a log link, which {record.family!r} does not have.")
    if offset is not None and record.by_class:
        raise OptionError("offset= is not supported with family='mnlogit'.")
    for option, given, neutral in (("offset", offset, 0), ("exposure", exposure, 1)):
        if given is None and (column := record.options.get(option)) is not None:
            if frame is None or column not in frame:
                where = "" if column == f"{option}=" else f"include the column {column!r} or "
                raise DataError(
                    f"The model has an {option}, so predictions need one too: {where}pass {option}= "
                    f"({option}={neutral} leaves it out)."
                )
            given = frame[column]
        if given is not None:
            values = _per_row(option, given, size, None if frame is None else frame.index)
            if option == "exposure" and (count := np.count_nonzero(values <= 0)):
                raise DataError(f"exposure= must be above zero, but is not on {rows(count)}.")
            total = (0 if total is None else total) + (np.log(values) if option == "exposure" else values)[:, None]
    return total


def _per_row(option: str, values: Any, size: int, index: pd.Index | None) -> Array:
    if isinstance(values, pd.Series):
        values = values if index is None else by_index(values, index)
        values = values.to_numpy(na_value=np.nan) if values.hasnans else values.to_numpy()
    try:
        return np.broadcast_to(np.asarray(values, float), size)
    except TypeError, ValueError:
        raise OptionError(f"{option}= must be a number, or a number for each of the {rows(size)}.") from None


class PredictionResults:
    """Predictions with their uncertainty: a value per row, or a column per class.

    Attributes
    ----------
    predicted, se : numpy.ndarray
        The predictions and their standard errors; also named ``predicted_mean`` and ``se_mean``.
    """

    def __init__(
        self,
        record: FitRecord,
        response: Response,
        values: Array,
        se: Array,
        df: Array,
        linear: tuple[Array, Array] | None = None,
        bounded: bool = False,
    ) -> None:
        self._record, self._response, self._linear, self._bounded = record, response, linear, bounded
        self.row_labels: pd.Index = pd.RangeIndex(len(values))
        self.predicted, self.se, self.df = (part if response.by_class else part[:, 0] for part in (values, se, df))
        self.predicted_mean, self.se_mean = self.predicted, self.se

    @property
    def var_pred(self) -> Array:
        """The predictions' variances."""
        return self.se**2

    var_pred_mean = var_pred

    @property
    def tvalues(self) -> Array:
        """The predictions over their standard errors."""
        return ratio(self.predicted, self.se)

    def conf_int(self, alpha: float = 0.05, obs: bool = False) -> Array:
        """The lower and upper limits, on the last axis. Those of one row's mean stay within its range."""
        if obs:
            raise OptionError("An interval for a new outcome needs residuals, and so the true values of every row.")
        df = self.df
        if self._linear:
            first, second = (self._response.at(end)[:, 0] for end in interval(*self._linear, df[:, None], alpha))
            return columns_to_matrix([np.minimum(first, second), np.maximum(first, second)])  # a link may decrease
        if not self._bounded:
            return np.stack(interval(self.predicted, self.se, df, alpha), axis=-1)
        chance = np.clip(self.predicted, 1e-15, 1 - 1e-15)
        se = np.where(chance == self.predicted, self.se, 0) / (chance * (1 - chance))
        return special.expit(np.stack(interval(special.logit(chance), se, df, alpha), axis=-1))

    def t_test(self, value: float = 0) -> tuple[Array, Array]:
        """The statistics and two-sided p-values of the hypothesis that each prediction equals `value`."""
        statistic = ratio(self.predicted - value, self.se)
        return statistic, p_values(statistic, self.df)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The predictions, standard errors and limits, under the names of the family's model in statsmodels."""
        names = ["predicted", "se", "ci_lower", "ci_upper"]
        if self._record.family not in DISCRETE:
            names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        index = self.row_labels
        if self._response.by_class:
            classes = self._record.levels[1:] if self._response.which == "linear" else self._record.levels
            index = pd.MultiIndex.from_product([index.to_flat_index(), classes], names=[index.name, "class"])
        table = columns_to_matrix([self.predicted.ravel(), self.se.ravel(), self.conf_int(alpha).reshape(-1, 2)])
        return pd.DataFrame(table, index, names, copy=False)
