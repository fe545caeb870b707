"""What a benchmark found."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, check_choice
from debiasglm.plots.curves import curve_plot
from debiasglm.study import metrics
from debiasglm.study.contenders import BASELINE
from debiasglm.study.repetition import Outcome

_KEYS = ["method", "n_labeled", "n_total"]
_AXIS_LABELS = {
    "relative_rmse": "RMSE relative to expert-only",
    "srmse": "Standardised RMSE",
    "bias": "Standardised bias",
    "coverage": "Coverage of the intervals",
    "width": "Width relative to all labels",
}

Key = tuple[str, int, int]
#: The outcomes of each method at each size, by repetition.
Outcomes = dict[Key, list[Outcome]]


class Benchmark:
    """The result of `benchmark`.

    Attributes
    ----------
    reference : Series
        The coefficients of the fit on all expert labels.
    """

    def __init__(self, params: Outcomes, limits: Outcomes, reference: pd.Series, width: Array, alpha: float) -> None:
        self.reference = reference
        self._params, self._limits, self._reference_width, self._alpha = params, limits, width, alpha

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per method and size. A column that ends in ``_se`` is the Monte Carlo error of the one before."""
        with np.errstate(divide="ignore", invalid="ignore"):  # a reference coefficient may be zero
            return pd.DataFrame(map(self._summary, self._params))

    @cached_property
    def by_term(self) -> pd.DataFrame:
        """A row per method, size and coefficient, with errors and widths in the coefficient's own units."""
        terms, parts = self.reference.rename("reference").reset_index(), {}
        for key in self._params:
            errors, (covers, widths) = self._errors(key), self._intervals(key)
            values = {"rmse": errors**2, "bias": errors, "coverage": covers, "width": widths}
            means = pd.DataFrame({name: pd.DataFrame(each).mean() for name, each in values.items()})
            parts[key] = terms.join(means.assign(rmse=np.sqrt(means["rmse"])))
        return pd.concat(parts, names=_KEYS).reset_index(_KEYS).reset_index(drop=True)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every estimate: a row per method, size and repetition, which is NaN if the fit failed."""
        parts = {key: pd.DataFrame(self._estimates(key), columns=self.reference.index) for key in self._params}
        return pd.concat(parts, names=[*_KEYS, "rep"])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Why fits failed: a row per method, size and reason, with its count among estimates and intervals."""
        counts = Counter(
            (*key, outcome)
            for key in self._params
            for outcome in self._params[key] + self._limits[key]
            if isinstance(outcome, str)
        )
        return pd.DataFrame([(*case, count) for case, count in counts.items()], columns=[*_KEYS, "reason", "count"])

    def relative_to(self, method: str) -> pd.DataFrame:
        """Each method's RMSE relative to that of `method`, as ``relative_rmse`` is to expert-only.

        Examples
        --------
        >>> import debiasglm as dg
        >>> df = dg.datasets.load_sentiment()
        >>> study = dg.benchmark("positive ~ negation", df, "llm_bart", 200, reps=5, methods=["ppi", "dsl"])
        >>> study.relative_to("ppi").columns.tolist()
        ['method', 'n_labeled', 'n_total', 'relative_rmse', 'relative_rmse_se']
        """
        check_choice("method", method, dict.fromkeys(name for name, *_ in self._params))
        rows = [(*key, *self._relative_rmse(key, method)) for key in self._params]
        return pd.DataFrame(rows, columns=[*_KEYS, "relative_rmse", "relative_rmse_se"])

    def plot(self, metric: str = "srmse", ax: Any = None) -> Any:
        """Draw a curve for each method, with a band of two Monte Carlo errors. Hollow points had failed fits.

        The curves run over the label counts or, if the total varies, over the totals, with a panel for each count.

        Parameters
        ----------
        metric : {"srmse", "relative_rmse", "bias", "coverage", "width"}
            The column of `table` to draw.
        ax : matplotlib Axes, optional
            Where to draw; a sequence of them if there are several panels.

        Returns
        -------
        Axes, or an array of them if there are several panels.
        """
        of_intervals = metric in ("coverage", "width")
        check_choice("metric", metric, _AXIS_LABELS)
        if of_intervals and not any(self._limits.values()):
            raise OptionError(f"The {metric} was not measured. Run the benchmark with intervals=True.")
        table = self.table.assign(failures=self.table["interval_failures" if of_intervals else "failures"])
        goal = {"coverage": 1 - self._alpha, "bias": 0.0}.get(metric)
        return curve_plot(table, metric, _AXIS_LABELS[metric], goal, ax)

    def __repr__(self) -> str:
        return repr(self._overview)

    def _repr_html_(self) -> str | None:
        return self._overview._repr_html_()

    @property
    def _overview(self) -> pd.DataFrame:
        return self.table.set_index(_KEYS).filter(regex="(?<!_se)$").round(3)

    def _summary(self, key: Key) -> dict[str, Any]:
        errors, (covers, widths) = self._errors(key), self._intervals(key)
        standardised = -errors / self.reference.to_numpy()
        figures = {
            "srmse": metrics.root_mean_square(standardised),
            "bias": metrics.mean(standardised),
            "relative_rmse": self._relative_rmse(key, BASELINE),
            "coverage": metrics.mean(covers),
            "width": metrics.mean(widths / self._reference_width),
        }
        row: dict[str, Any] = dict(zip(_KEYS, key, strict=True))
        for name, (value, se) in figures.items():
            row |= {name: value, f"{name}_se": se}
        failures = {"failures": metrics.failures(errors), "interval_failures": metrics.failures(widths)}
        return row | failures | {"reps": len(errors)}

    def _relative_rmse(self, key: Key, method: str) -> metrics.Figure:
        return metrics.relative_rmse(self._errors(key), self._errors((method, *key[1:])))

    def _estimates(self, key: Key) -> Array:
        return _stacked(self._params[key], (len(self.reference),))

    def _errors(self, key: Key) -> Array:
        return self._estimates(key) - self.reference.to_numpy()

    def _intervals(self, key: Key) -> tuple[Array, Array]:
        """Whether each interval covers the reference, and its width."""
        reference = self.reference.to_numpy()
        lower, upper = _stacked(self._limits[key], (2, len(reference))).swapaxes(0, 1)
        return np.where(np.isnan(lower), np.nan, (lower <= reference) & (reference <= upper)), upper - lower


def _stacked(outcomes: list[Outcome], shape: tuple[int, ...]) -> Array:
    return np.reshape([np.full(shape, np.nan) if isinstance(each, str) else each for each in outcomes], (-1, *shape))
