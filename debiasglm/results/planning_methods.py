"""Forecasts and figures of a fitted result."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.estimates.estimate import interval
from debiasglm.estimates.text_tables import flat_labels
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.forecasts.goals import Precision, positions
from debiasglm.plots.forest import forest_plot
from debiasglm.plots.power import power_plot

_SOURCES = ("LLM-only", "Expert-only", "Corrected")


class PlanningMethods:
    """The members of a result that look ahead to more labels, and its plots."""

    _analysis: Analysis
    _record: FitRecord
    _df: Any
    compare: Callable[[], pd.DataFrame]

    def power(
        self, n_labeled: Any = None, *, n_total: int | None = None, effect: float | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Forecast the standard errors at other numbers of labels, drawn as the present ones were.

        Parameters
        ----------
        n_labeled : int or list of int, optional
            Numbers of labelled rows, the present ones included. They count rows even if whole clusters are
            labelled, and documents with ``unit=``. By default 1, 2, 4 and 8 times the present number, as far as
            there are rows.
        n_total : int, optional
            The number of rows with a prediction, if it is to change too.
        effect : float, optional
            Gives instead the power of a two-sided test to detect a coefficient of this size.
        alpha : float, default 0.05
            The level of that test.

        Returns
        -------
        pandas.DataFrame
            A row for each number of labels and a column for each coefficient.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> res.power([500, 2000])["x1"].round(1).tolist()
        [0.1, 0.0]
        """
        return Precision(self._analysis.estimate, self._record, None, n_total).table(n_labeled, effect, alpha)

    def labels_needed(
        self,
        term: Any,
        se: float | None = None,
        *,
        effect: float | None = None,
        power: float | None = None,
        alpha: float = 0.05,
        n_total: int | None = None,
        label_cost: float | None = None,
        llm_cost: float | None = None,
    ) -> Any:
        """The number of labels that gives a coefficient a wanted standard error or power.

        Parameters
        ----------
        term : str or list of str
            The coefficient, or several that must all reach the goal. For mnlogit, a name stands for that term in every
            class, and a pair (class, name) for one.
        se : float, optional
            The wanted standard error.
        effect, power, alpha : float, optional
            Or the size of a coefficient, the chance of detecting it (default 0.8) and the level of the two-sided test.
        n_total : int, optional
            The number of rows with a prediction; by default the present one. With costs, the most rows that can be
            had; by default there is no limit.
        label_cost, llm_cost : float, optional
            The cost of an expert's label of one row, and of the model's. The number of rows is then chosen too.

        Returns
        -------
        int or pandas.Series
            The number of labelled rows, the present ones included. With costs, the ``n_labeled``, ``n_total`` and
            ``cost`` of the cheapest study; if the two counts are equal, the model is not worth its cost.

        Raises
        ------
        debiasglm.errors.DataError
            If labelling every row would not be enough. The message says how many rows would be.

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> 1000 < res.labels_needed("x1", se=0.05) < 2000
        True
        >>> list(res.labels_needed("x2", effect=0.2, label_cost=2, llm_cost=0.01).index)
        ['n_labeled', 'n_total', 'cost']
        """
        precision = Precision(self._analysis.estimate, self._record, term, n_total)
        return precision.labels_needed(precision.goal(se, effect, power, alpha), label_cost, llm_cost)

    def plot(self, terms: Any = None, *, alpha: float = 0.05, scale: str = "auto", ax: Any = None) -> Any:
        """Draw the LLM-only, expert-only and corrected estimates with their intervals.

        Parameters
        ----------
        terms : str or list of str, optional
            The coefficients to show; by default all.
        alpha : float, default 0.05
            The intervals' level is ``1 - alpha``.
        scale : {"auto", "common", "own"}
            Whether the coefficients share one axis, or each is stretched to the full width around a shared zero.
            ``"auto"`` gives each its own scale if a common one would make some unreadable.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> [label.get_text() for label in res.plot(["x1", "x2"]).get_yticklabels()]
        ['x1', 'x2']
        """
        chosen, parts = positions(self._record, terms), {}
        table = self.compare().iloc[chosen]
        names = flat_labels(table.index, ": ")
        for source in _SOURCES:
            estimate = table[source].to_numpy()
            lower, upper = interval(estimate, table[f"{source} SE"].to_numpy(), self._df[chosen], alpha)
            parts[source] = pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}, names)
        return forest_plot(parts, level=1 - alpha, scale=scale, ax=ax)

    def plot_power(
        self,
        terms: Any = None,
        *,
        n_labeled: Any = None,
        n_total: int | None = None,
        effect: float | None = None,
        alpha: float = 0.05,
        ax: Any = None,
    ) -> Any:
        """Draw the standard errors, or the power to detect an `effect`, against the number of labels.

        Parameters
        ----------
        terms : str or list of str, optional
            The coefficients to show; by default all.
        n_labeled : list of int, optional
            Where to evaluate the curves; by default from half the present number to all rows.
        n_total, effect, alpha
            As in `power`.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import debiasglm as dg
        >>> res = dg.dsl_glm("y ~ x1 + x2", dg.datasets.simulate(), pred="y_llm")
        >>> res.plot_power("x2", effect=0.2).get_ylabel()
        'Power to detect 0.2 at level 0.05'
        """
        precision, now = Precision(self._analysis.estimate, self._record, terms, n_total), self._record.counts[1]
        if n_labeled is None:
            start = max(min(now, precision.rows) // 2, precision.fewest)
            n_labeled = np.unique(np.geomspace(start, precision.rows, 60).round())
        table = precision.table(n_labeled, effect, alpha).sort_index()
        label = None if effect is None else f"Power to detect {effect:g} at level {alpha:g}"
        return power_plot(table.set_axis(flat_labels(table.columns, ": "), axis=1), now, power_label=label, ax=ax)
