"""Predictions for new rows and for the sample's own."""

from dataclasses import dataclass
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
from debiasglm.postestimation.averages import Average, Observations, Population, degrees_of_freedom, reported_gradient
from debiasglm.postestimation.response import Means, Response

#: The families that statsmodels has as discrete models, whose members differ from a GLM's in name.
DISCRETE = ("logit", "probit", "poisson", "mnlogit", "ordinal")


@dataclass(frozen=True)
class Request:
    """The arguments that say which rows to predict for, and what."""

    exog: Any = None
    transform: bool = True
    which: str = "mean"
    offset: Any = None
    exposure: Any = None


def refuse_absorbed(record: FitRecord) -> None:
    if record.absorbed:
        raise OptionError(
            f"Predictions and marginal effects need the fixed effects of {listing(record.absorbed)}, which are not "
            "estimated. Under OLS, avg_slopes() works; to predict, put the factors in the formula with C()."
        )


def predict(analysis: Analysis, request: Request) -> Any:
    response = _response(analysis, request.which)
    chosen, index = requested_rows(analysis, request)
    values = Means(response).values(chosen)
    if _by_class(analysis.record, response):
        return values if index is None else pd.DataFrame(values, index)
    return values[:, 0] if index is None else pd.Series(values[:, 0], index)


def prediction(analysis: Analysis, request: Request, average: bool, agg_weights: Any) -> PredictionResults:
    record, response = analysis.record, _response(analysis, request.which)
    classes = None
    if _by_class(record, response):
        classes = record.levels[1:] if response.which == "linear" else record.levels
    if average:
        mean = _average(analysis, request, Means(response), agg_weights)
        covariance, df = mean.uncertainty(analysis)
        se = np.sqrt(np.diag(covariance))
        return PredictionResults(record, mean.value[None], se[None], df[None], pd.RangeIndex(1), classes)
    if agg_weights is not None:
        raise OptionError("agg_weights= weights an average, so it needs average=True.")
    chosen, index = requested_rows(analysis, request)
    index = pd.RangeIndex(len(chosen.x)) if index is None else index
    eta = response.index(chosen)
    if classes or record.kind == "ordered":
        gradient = response.gradient(response.slope(eta)[..., None] * chosen.x[:, None, None, :])
        se, df = _uncertainty(reported_gradient(analysis, gradient), record)
        return PredictionResults(
            record, response.value(eta), se, df, index, classes, bounded=response.which != "linear"
        )
    linear_se, df = _uncertainty(chosen.x[:, None, :], record)
    se = np.abs(response.slope(eta)[:, :, 0]) * linear_se
    return PredictionResults(record, response.value(eta), se, df, index, linear=(response, eta, linear_se))


def _uncertainty(gradient: Array, record: FitRecord) -> tuple[Array, Array]:
    """Standard errors and degrees of freedom."""
    variance = np.einsum("njp,njp->nj", np.tensordot(gradient, record.covariance, 1), gradient)
    return np.sqrt(np.maximum(variance, 0)), degrees_of_freedom(record, gradient)


def _by_class(record: FitRecord, response: Response) -> bool:
    return record.by_class or (record.kind == "ordered" and response.which != "linear")


def _response(analysis: Analysis, which: str) -> Response:
    record = analysis.record
    refuse_absorbed(record)
    meanings = {"mean": "mean", "linear": "linear"}
    if record.kind == "ordered":
        meanings |= {"prob": "mean", "linpred": "linear", "cumprob": "cumprob"}
    check_choice("which", which, meanings)
    return Response(analysis.family, record.free, meanings[which])


def _average(analysis: Analysis, request: Request, means: Means, agg_weights: Any) -> Average:
    if all(value is None for value in (request.exog, request.offset, request.exposure, agg_weights)):
        return Population.of(analysis).average(means)
    chosen = requested_rows(analysis, request)[0]
    weight = chosen.weight if agg_weights is None else _per_row("agg_weights", agg_weights, len(chosen.x), None)
    if gaps := np.count_nonzero(np.isnan(means.response.index(chosen)[:, 0] + weight)):
        raise DataError(f"The average is undefined: a value is missing on {rows(gaps)}. Drop or fill them first.")
    if not weight.sum() > 0:
        raise DataError("There is nothing to average: there are no rows, or their weights add up to zero.")
    return Average.of(means, Observations(chosen.x, weight, chosen.offset))


def requested_rows(analysis: Analysis, request: Request) -> tuple[Observations, pd.Index | None]:
    """The rows asked for, and their index if they came in a frame."""
    record = analysis.record
    if request.exog is None:
        return _own_rows(analysis, request), None
    exog = request.exog
    if not request.transform or isinstance(exog, np.ndarray):
        frame, x = None, design_rows("exog", exog, record)
        index = exog.index if isinstance(exog, pd.DataFrame) else None
    else:
        frame = new_frame(exog, analysis.variables, record.offset_columns)
        x, index = analysis.matrix(frame), frame.index
    return Observations(x, np.ones(len(x)), _offset(analysis, request, frame, len(x))), index


def sample_rows(analysis: Analysis, task: str) -> Observations:
    """All the sample's rows at once."""
    analysis.require_memory(task, "Pass the rows that you need, or ask for an average.")
    if (population := Population.of(analysis)).is_estimated:
        raise OptionError(
            f"{task} needs the true {listing(analysis.record.predicted_covariates)}, which unlabelled rows lack; the "
            "LLM's value in its place would bring its bias back. Pass rows with true values, or ask for an average "
            "(avg_predictions(), avg_slopes()), which is corrected."
        )
    return population.everyone()


def _own_rows(analysis: Analysis, request: Request) -> Observations:
    own = sample_rows(analysis, "A prediction for each of the sample's rows")
    if request.offset is None and request.exposure is None:
        return own
    return Observations(own.x, own.weight, _offset(analysis, request, None, len(own.x)))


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


def _offset(analysis: Analysis, request: Request, frame: pd.DataFrame | None, size: int) -> Array | None:
    record, total = analysis.record, None
    if request.exposure is not None and not analysis.family.has_log_link:
        raise OptionError(f"exposure= needs a log link, which {record.family!r} does not have.")
    if request.offset is not None and record.by_class:
        raise OptionError("offset= is not supported with family='mnlogit'.")
    for option, neutral in (("offset", 0), ("exposure", 1)):
        given, column = getattr(request, option), record.options.get(option)
        if given is None and column is not None:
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
        values: Array,
        se: Array,
        df: Array,
        index: pd.Index,
        classes: list[str] | None = None,
        linear: tuple[Response, Array, Array] | None = None,
        bounded: bool = False,
    ) -> None:
        self._record, self._classes, self._linear, self._bounded = record, classes, linear, bounded
        self.row_labels = index
        self.predicted, self.se, self.df = (part if classes else part[:, 0] for part in (values, se, df))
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
            response, eta, se = self._linear
            first, second = (response.value(end)[:, 0] for end in interval(eta, se, df[:, None], alpha))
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
        if self._classes:
            index = pd.MultiIndex.from_product([index.to_flat_index(), self._classes], names=[index.name, "class"])
        table = columns_to_matrix([self.predicted.ravel(), self.se.ravel(), self.conf_int(alpha).reshape(-1, 2)])
        return pd.DataFrame(table, index, names, copy=False)
