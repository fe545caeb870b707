"""Marginal effects, with the options and the tables of statsmodels' `get_margeff`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.errors import OptionError, check_choice, listing, suggestion
from debiasglm.inference.rows import Rows
from debiasglm.inference.text_tables import Summary, escaping, estimates_table, inference_headers
from debiasglm.reading import Block
from debiasglm.results.analysis import Analysis
from debiasglm.results.averages import NO_OUTCOME, Average, average, own_columns
from debiasglm.results.effects import Effects
from debiasglm.results.facts import Facts
from debiasglm.results.intervals import estimate_table, interval, p_values, ratio
from debiasglm.results.predicting import design_rows, refuse_absorbed, sample_rows
from debiasglm.results.response import Response

_METHODS = {"dydx": "dy/dx", "eyex": "d(lny)/d(lnx)", "dyex": "dy/d(lnx)", "eydx": "d(lny)/dx"}
_ROUNDING = 1e-7  # what a trip through the basis can do to a whole number


def marginal_effects(analysis: Analysis, at: str, method: str, atexog: Any, dummy: bool, count: bool) -> Margins:
    facts = analysis.facts
    refuse_absorbed(facts)
    at, method = (value.lower() if isinstance(value, str) else value for value in (at, method))
    check_choice("at", at, ("overall", "mean", "median", "zero", "all"))
    check_choice("method", method, _METHODS)
    if (dummy or count) and (method.endswith("ex") or at in ("median", "zero")):
        raise OptionError(f"dummy= and count= cannot be combined with at={at!r} and method={method!r}.")
    if atexog is not None and at == "zero":
        raise OptionError("at='zero' sets every column, so it cannot be combined with atexog=.")
    labeled_x = own_columns(analysis.problem)(analysis.problem.truth).x
    varies = np.ptp(labeled_x, axis=0) > 1e-11 * np.abs(labeled_x).max(axis=0)
    if not varies.any():
        raise OptionError("The model has no term but the intercept, so it has no marginal effects.")
    dummies, counts = _discrete_columns(analysis, labeled_x, varies) if dummy or count else ((), ())
    response = Response(analysis.family, facts.free, "log" if method.startswith("ey") else "mean")
    fixed = _fixed_columns(atexog, facts) if isinstance(atexog, Mapping) else {}
    effects = Effects(response, method.endswith("ex"), dummies if dummy else (), counts if count else (), fixed)
    given = None if atexog is None or isinstance(atexog, Mapping) else _given_rows(analysis, atexog)

    margins = Margins(facts, at, method, [name for name, kept in zip(facts.columns, varies, strict=True) if kept])
    if at == "all":
        values = effects.values(given or sample_rows(analysis, "at='all'"))
        return margins.holding(values[:, np.resize(varies, values.shape[1])], None)
    mean = _summarised(analysis, effects, at, given, varies)
    shown = np.resize(varies, len(mean.value))
    return margins.holding(mean.value[shown], mean.covariance(analysis)[np.ix_(shown, shown)])


def _summarised(analysis: Analysis, effects: Effects, at: str, given: Rows | None, varies: Array) -> Average:
    if at == "overall":
        return Average.of(effects, given) if given else average(analysis, effects)
    if at == "median":
        rows = given or sample_rows(analysis, "at='median'")
        medians = [_weighted_median(column, rows.weight) for column in _Columns().values(rows).T]
        return Average.of(effects, _points(np.array([medians])))
    centre = Average.of(_Columns(), given) if given else average(analysis, _Columns())
    if at == "zero":
        return Average.of(effects, _points(centre.value[None] * np.append(~varies, True)))
    result = Average.of(effects, _points(centre.value[None]))
    if centre.noise is None:
        return result
    up, down = (effects.values(_points(centre.value + sign * centre.noise)) for sign in (1, -1))
    return replace(result, noise=(up - down) / 2)


class _Columns:
    """The quantity that is a row's design, followed by its offset."""

    def values(self, rows: Rows) -> Array:
        return columns_to_matrix([rows.x, np.zeros(len(rows.x)) if rows.offset is None else rows.offset])

    def sums(self, rows: Rows) -> tuple[Array, Array]:
        return rows.weight @ self.values(rows), np.zeros(0)


def _points(columns: Array) -> Rows:
    """The inverse of `_Columns.values`."""
    return Rows(columns[:, :-1], NO_OUTCOME, np.ones(len(columns)), columns[:, -1:])


def _weighted_median(values: Array, weight: Array) -> float:
    if not np.ptp(weight):
        return float(np.median(values))
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2 * (1 + np.array([-1e-12, 1e-12])))]].mean())


def _given_rows(analysis: Analysis, atexog: Any) -> Rows:
    """Rows of the user's own, at the sample's mean offset."""
    x = design_rows("atexog", atexog, analysis.facts)
    offset = 0 if analysis.problem.truth.offset is None else average(analysis, _Columns()).value[-1]
    return _points(np.column_stack([x, np.full(len(x), offset)]))


def _fixed_columns(atexog: Mapping[Any, Any], facts: Facts) -> dict[int, float]:
    names, fixed = facts.columns[facts.hidden_columns :], {}
    for key, value in atexog.items():
        if not (key in names or (isinstance(key, Integral) and -len(names) <= int(key) < len(names))):
            raise OptionError(
                f"atexog= has the key {key!r}, which is neither a position nor one of the columns "
                f"{listing(names, 10)}.{suggestion(key, names)}"
            )
        if not isinstance(value, Real):
            raise OptionError(f"atexog= must give {key!r} one number, not {value!r}.")
        fixed[facts.columns.index(key if key in names else names[key])] = float(value)
    return fixed


def _discrete_columns(analysis: Analysis, labeled_x: Array, varies: Array) -> tuple[tuple[int, ...], ...]:
    """The columns that hold only 0 and 1, and the others that hold only whole numbers from 0 up."""
    own = own_columns(analysis.problem)

    def survey(x: Array) -> Array:
        whole = np.round(x)
        not_count = ((np.abs(x - whole) > _ROUNDING) | (whole < 0)).any(axis=0)
        return np.array([not_count, (whole == 1).any(axis=0), (whole > 1).any(axis=0)], int)

    def of_block(block: Block) -> Array:  # a block has zeros in the columns of predicted covariates
        return survey(own(block).x)

    not_count, has_one, above_one = (survey(labeled_x) + analysis.problem.sample.blocks.sum(of_block)) > 0
    kinds = (has_one & ~above_one, above_one)
    return tuple(tuple(np.flatnonzero(varies & ~not_count & kind).tolist()) for kind in kinds)


@dataclass(frozen=True, repr=False)
class Margins:
    """Marginal effects: a value per column of the design, and per class on a further axis if there are classes.

    With ``at="all"`` there is a first axis for the rows, and no standard errors.
    """

    _facts: Facts
    _at: str
    _method: str
    _names: list[str]
    _flat: Any = None
    _covariance: Array | None = None

    def holding(self, flat: Array, covariance: Array | None) -> Margins:
        return replace(self, _flat=flat, _covariance=covariance)

    @property
    def margeff_options(self) -> dict[str, str]:
        """The `method` and `at` that were asked for."""
        return {"method": self._method, "at": self._at}

    @property
    def margeff(self) -> Array:
        """The effects."""
        return self._shaped(self._flat)

    @property
    def margeff_cov(self) -> Array:
        """Their covariance, class by class if there are classes."""
        if self._covariance is None:
            raise OptionError("With at='all' there are only the effects, in .margeff. Use at='overall' for tests.")
        return self._covariance

    @property
    def margeff_se(self) -> Array:
        """Their standard errors."""
        return self._shaped(self._se)

    @property
    def tvalues(self) -> Array:
        """The effects over their standard errors."""
        return ratio(self.margeff, self.margeff_se)

    @property
    def pvalues(self) -> Array:
        """Two-sided p-values."""
        return p_values(self.tvalues, self._facts.df)

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The lower and upper limits, on the second axis."""
        return np.stack(interval(self.margeff, self.margeff_se, self._facts.df, alpha), axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The table as a frame, with statsmodels' column names."""
        index = pd.Index(self._names)
        if self._classes:
            index = pd.MultiIndex.from_product([self._classes, self._names], names=["endog", "exog"])
        table = estimate_table(self._flat, self._se, self._facts.df, alpha, index)
        letter = "t" if self._facts.use_t else "z"
        limits = ["Conf. Int. Low", "Cont. Int. Hi."]  # sic
        return table.set_axis([_METHODS[self._method], "Std. Err.", letter, f"Pr(>|{letter}|)", *limits], axis=1)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The table, for printing."""
        facts, frame = self._facts, self.summary_frame(alpha)
        about = [["Dep. Variable:", facts.outcome], ["Method:", self._method], ["At:", self._at]]
        top = SimpleTable(
            about, title=f"{facts.method} Marginal Effects", txt_fmt={"data_aligns": "lr", "colwidths": 18}
        )
        headers = [_METHODS[self._method], "std err", *inference_headers(facts.use_t, alpha)]
        tables = [estimates_table(frame.loc[name] if name else frame, headers, name) for name in self._classes or [""]]
        return Summary([escaping(top), *tables], [])

    @property
    def _classes(self) -> list[str]:
        facts = self._facts
        return [f"{facts.outcome}={level}" for level in facts.levels] if facts.kind in ("classes", "ordered") else []

    @property
    def _se(self) -> Array:
        return np.sqrt(np.maximum(np.diag(self.margeff_cov), 0))

    def _shaped(self, flat: Array) -> Array:
        if not self._classes:
            return flat
        return np.swapaxes(flat.reshape(*flat.shape[:-1], len(self._classes), -1), -1, -2)
