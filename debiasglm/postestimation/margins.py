"""Marginal effects, with the options and the tables of statsmodels' `get_margeff`."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.errors import OptionError, check_choice, listing, suggestion
from debiasglm.estimates.estimate import Estimate
from debiasglm.estimates.text_tables import Summary, escaping, estimates_table, inference_headers
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.postestimation.averages import Average, Observations, Population
from debiasglm.postestimation.effects import Effects
from debiasglm.postestimation.predictions import design_rows, refuse_absorbed, sample_rows
from debiasglm.postestimation.response import Response

_METHODS = {"dydx": "dy/dx", "eyex": "d(lny)/d(lnx)", "dyex": "dy/d(lnx)", "eydx": "d(lny)/dx"}
_ROUNDING = 1e-7  # what a trip through the basis can do to a whole number


def marginal_effects(analysis: Analysis, at: str, method: str, atexog: Any, dummy: bool, count: bool) -> Any:
    record = analysis.record
    refuse_absorbed(record)
    at, method = (value.lower() if isinstance(value, str) else value for value in (at, method))
    check_choice("at", at, ("overall", "mean", "median", "zero", "all"))
    check_choice("method", method, _METHODS)
    if (dummy or count) and (method.endswith("ex") or at in ("median", "zero")):
        raise OptionError(f"dummy= and count= cannot be combined with at={at!r} and method={method!r}.")
    if atexog is not None and at == "zero":
        raise OptionError("at='zero' sets every column, so it cannot be combined with atexog=.")
    population = Population(analysis.regression)
    labeled_x = population.labeled().x
    varies = np.ptp(labeled_x, axis=0) > 1e-11 * np.abs(labeled_x).max(axis=0)
    if not varies.any():
        raise OptionError("The model has no term but the intercept, so it has no marginal effects.")
    dummies, counts = _discrete_columns(population, labeled_x, varies) if dummy or count else ((), ())
    response = Response(analysis.family, record.free, "log" if method.startswith("ey") else "mean")
    fixed = _fixed_columns(atexog, record) if isinstance(atexog, Mapping) else {}
    effects = Effects(response, method.endswith("ex"), dummies if dummy else (), counts if count else (), fixed)
    given = None if atexog is None or isinstance(atexog, Mapping) else _given_rows(atexog, record, population)

    options = {"method": method, "at": at}
    if at == "all":
        values = effects.values(given or sample_rows(analysis, "at='all'"))
        return RowMargins(_by_class(values[:, np.resize(varies, values.shape[1])], record), options)
    if at == "median":
        rows = given or sample_rows(analysis, "at='median'")
        medians = [_weighted_median(column, rows.weight) for column in _Columns().values(rows).T]
        mean = _points(np.array([medians])).average(effects)
    else:
        mean = _summarised(effects, at, given or population, varies)
    shown = np.resize(varies, len(mean.value))
    covariance, df = mean.uncertainty(analysis)
    names = [name for name, kept in zip(record.columns, varies, strict=True) if kept]
    return Margins(mean.value[shown], covariance[np.ix_(shown, shown)], df[shown], names, record, options)


def _summarised(effects: Effects, at: str, rows: Observations | Population, varies: Array) -> Average:
    if at == "overall":
        return rows.average(effects)
    centre = rows.average(_Columns())
    if at == "zero":
        return _points(centre.value[None] * np.append(~varies, True)).average(effects)
    result = _points(centre.value[None]).average(effects)
    if centre.noise is None:
        return result
    up, down = (effects.values(_points(centre.value + sign * centre.noise)) for sign in (1, -1))
    return replace(result, noise=(up - down) / 2)


class _Columns:
    """The quantity that is a row's design, followed by its offset."""

    def values(self, rows: Observations) -> Array:
        return columns_to_matrix([rows.x, np.zeros(len(rows.x)) if rows.offset is None else rows.offset])

    def sums(self, rows: Observations) -> tuple[Array, Array]:
        return rows.weight @ self.values(rows), np.zeros(0)


def _points(columns: Array) -> Observations:
    """The inverse of `_Columns.values`."""
    return Observations(columns[:, :-1], np.ones(len(columns)), columns[:, -1:])


def _weighted_median(values: Array, weight: Array) -> float:
    if not np.ptp(weight):
        return float(np.median(values))
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2 * (1 + np.array([-1e-12, 1e-12])))]].mean())


def _given_rows(atexog: Any, record: FitRecord, population: Population) -> Observations:
    """Rows of the user's own, at the sample's mean offset."""
    x = design_rows("atexog", atexog, record)
    offset = population.average(_Columns()).value[-1] if record.offset_columns else 0
    return _points(np.column_stack([x, np.full(len(x), offset)]))


def _fixed_columns(atexog: Mapping[Any, Any], record: FitRecord) -> dict[int, float]:
    names, fixed = record.columns[record.hidden_columns :], {}
    for key, value in atexog.items():
        if not (key in names or (isinstance(key, Integral) and -len(names) <= int(key) < len(names))):
            raise OptionError(
                f"atexog= has the key {key!r}, which is neither a position nor one of the columns "
                f"{listing(names, 10)}.{suggestion(key, names)}"
            )
        if not isinstance(value, Real):
            raise OptionError(f"atexog= must give {key!r} one number, not {value!r}.")
        fixed[record.columns.index(key if key in names else names[key])] = float(value)
    return fixed


def _discrete_columns(population: Population, labeled_x: Array, varies: Array) -> tuple[tuple[int, ...], ...]:
    """The columns that hold only 0 and 1, and the others that hold only whole numbers from 0 up."""
    observe = population.observe

    def survey(x: Array) -> Array:
        whole = np.round(x)
        not_count = ((np.abs(x - whole) > _ROUNDING) | (whole < 0)).any(axis=0)
        return np.array([not_count, (whole == 1).any(axis=0), (whole > 1).any(axis=0)], int)

    # A block has zeros in the columns of predicted covariates.
    of_blocks = population.sample.blocks.sum(lambda block: survey(observe(block).x))
    not_count, has_one, above_one = (survey(labeled_x) + of_blocks) > 0
    kinds = (has_one & ~above_one, above_one)
    return tuple(tuple(np.flatnonzero(varies & ~not_count & kind).tolist()) for kind in kinds)


def _classes(record: FitRecord) -> list[str]:
    return [f"{record.outcome}={level}" for level in record.levels] if record.kind in ("classes", "ordered") else []


def _by_class(flat: Array, record: FitRecord) -> Array:
    """statsmodels' shape, with the classes on a last axis of their own."""
    if not (classes := _classes(record)):
        return flat.copy()
    return np.swapaxes(flat.reshape(*flat.shape[:-1], len(classes), -1), -1, -2).copy()


class RowMargins:
    """Each row's own marginal effects, which have no standard errors."""

    def __init__(self, margeff: Array, options: dict[str, str]) -> None:
        self.margeff, self.margeff_options = margeff, options

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(Margins, name):
            raise OptionError("With at='all' there are only the effects, in .margeff. Use at='overall' for tests.")
        return object.__getattribute__(self, name)


class Margins(Estimate):
    """Marginal effects: an `Estimate` whose statsmodels members are arrays, with a last axis for any classes.

    Attributes
    ----------
    margeff : numpy.ndarray
        The effect of each column of the design.
    margeff_options : dict
        The `method` and `at` that were asked for.
    """

    def __init__(
        self, values: Array, covariance: Array, df: Array, names: list[str], record: FitRecord, options: dict[str, str]
    ) -> None:
        classes = _classes(record)
        index = pd.MultiIndex.from_product([classes, names], names=["endog", "exog"]) if classes else names
        super().__init__(values, covariance, df, index, title=f"{record.method} Marginal Effects")
        self._record, self.margeff, self.margeff_options = record, _by_class(values, record), options

    @property
    def margeff_cov(self) -> Array:
        """The effects' covariance, class by class if there are classes."""
        return self.cov_params().to_numpy()

    @property
    def margeff_se(self) -> Array:
        """Their standard errors."""
        return _by_class(self._se, self._record)

    @property
    def tvalues(self) -> Array:
        """The effects over their standard errors."""
        return _by_class(super().tvalues.to_numpy(), self._record)

    @property
    def pvalues(self) -> Array:
        """Two-sided p-values."""
        return _by_class(super().pvalues.to_numpy(), self._record)

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The lower and upper limits, on the second axis."""
        return np.stack([_by_class(limit, self._record) for limit in self._interval(alpha)], axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The table as a frame, with statsmodels' column names."""
        effect, letter = _METHODS[self.margeff_options["method"]], "t" if self.use_t else "z"
        limits = ["Conf. Int. Low", "Cont. Int. Hi."]  # sic
        return self.tidy(alpha).set_axis([effect, "Std. Err.", letter, f"Pr(>|{letter}|)", *limits], axis=1)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The table, for printing."""
        frame, options = self.summary_frame(alpha), self.margeff_options
        about = [["Dep. Variable:", self._record.outcome], ["Method:", options["method"]], ["At:", options["at"]]]
        top = SimpleTable(about, title=self._title, txt_fmt={"data_aligns": "lr", "colwidths": 18})
        headers = [frame.columns[0], "std err", *inference_headers(self.use_t, alpha)]
        parts = {name: frame.loc[name] for name in _classes(self._record)} or {"": frame}
        return Summary([escaping(top), *(estimates_table(part, headers, name) for name, part in parts.items())], [])
