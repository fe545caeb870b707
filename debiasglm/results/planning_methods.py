"""Forecasts and figures of a fitted result."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import DataError, OptionError, listing, suggestion
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.record import FitRecord
from debiasglm.inference.estimate import check_alpha, interval
from debiasglm.methods.power import Forecast
from debiasglm.plots.forest import forest_plot
from debiasglm.plots.power import power_plot
from debiasglm.postestimation.budgets import Goal, Outlook, cheapest, least

_SOURCES = ("LLM-only", "Expert-only", "Corrected")


class PlanningMethods:
    """The members of a result that look ahead to more labels, and its plots."""

    _analysis: Analysis
    _record: FitRecord
    compare: Callable[[], pd.DataFrame]

    def power(
        self, n_labeled: Any = None, *, n_total: int | None = None, effect: float | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Forecast the standard errors at other numbers of labels, drawn as the present ones were.

        Parameters
        ----------
        n_labeled : int or list of int, optional
            Numbers of labelled rows, the present ones included. They count rows even if whole clusters are
            labelled. By default 1, 2, 4 and 8 times the present number, as far as there are rows.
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
        outlook, rows = self._outlook(None), self._rows(n_total)
        if n_labeled is None:
            n_labeled = np.unique(np.minimum(outlook.fit.regression.sample.n_labeled * 2 ** np.arange(4), rows))
        given = list(n_labeled) if np.iterable(n_labeled) and not isinstance(n_labeled, str) else [n_labeled]
        counts = [_count("n_labeled", count, outlook.fewest, rows) for count in given]
        _check_test(effect, alpha)
        values = [outlook.se(n, rows) if effect is None else outlook.power(n, rows, effect, alpha) for n in counts]
        return pd.DataFrame(values, pd.Index(counts, name="n_labeled"), self._record.index(), dtype=float)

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
        outlook, rows = self._outlook(term), self._rows(n_total)
        goal = _goal(outlook, se, effect, power, alpha)
        if (label_cost is None) != (llm_cost is None):
            raise OptionError("Pass both label_cost= and llm_cost=, or neither.")
        if label_cost is None or llm_cost is None:
            if count := least(lambda labels: goal(labels, rows), outlook.fewest, rows):
                return count
        elif study := cheapest(
            goal, outlook.fewest, n_total and rows, _positive("label_cost", label_cost), _positive("llm_cost", llm_cost)
        ):
            return pd.Series(study, ["n_labeled", "n_total", "cost"], dtype=object)
        enough = cheapest(goal, outlook.fewest, None, 1, 1)
        raise DataError(
            f"No number of labels is enough for {term!r}: the rows are the limit. With all {rows:,} labelled, its "
            f"standard error would be {outlook.se(rows, rows).max():.3g}. "
            + (f"It takes {enough[1]:,} rows or more; plan for them with n_total=." if enough else "Ask for less.")
        )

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
        table, parts = self.compare().iloc[self._positions(terms)], {}
        df = np.broadcast_to(self._record.df if self._record.use_t else np.inf, len(self._record.params))[
            self._positions(terms)
        ]
        for source in _SOURCES:
            estimate = table[source].to_numpy()
            lower, upper = interval(estimate, table[f"{source} SE"].to_numpy(), df, alpha)
            parts[source] = pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}, _flat(table.index))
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
        chosen, rows = self._positions(terms), self._rows(n_total)
        now = self._analysis.regression.sample.n_labeled
        if n_labeled is None:
            start = max(min(now, rows) // 2, len(self._record.params) + 1)
            n_labeled = np.unique(np.geomspace(start, rows, 60).round())
        table = self.power(n_labeled, n_total=n_total, effect=effect, alpha=alpha).iloc[:, chosen].sort_index()
        label = None if effect is None else f"Power to detect {effect:g} at level {alpha:g}"
        return power_plot(table.set_axis(_flat(table.columns), axis=1), now, power_label=label, ax=ax)

    def _outlook(self, terms: Any) -> Outlook:
        analysis, chosen = self._analysis, self._positions(terms)
        fixed_lam = getattr(analysis.call.method, "lam", "auto") != "auto"
        return Outlook(analysis.estimate, Forecast.of(analysis.estimate, fixed_lam), chosen, self._record.use_t)

    def _rows(self, n_total: Any) -> int:
        if n_total is None:
            return self._analysis.regression.sample.nobs
        return _count("n_total", n_total, len(self._record.params) + 1, np.inf)

    def _positions(self, terms: Any) -> Array:
        """Where the named coefficients are among the parameters."""
        index = self._record.index()
        if terms is None:
            return np.arange(len(index))
        names, is_pair = index.get_level_values(-1), index.nlevels > 1 and isinstance(terms, tuple) and len(terms) == 2
        found = []
        for term in terms if np.iterable(terms) and not isinstance(terms, str) and not is_pair else [terms]:
            key = tuple(map(str, term)) if isinstance(term, tuple) else term
            matches = [i for i, entry in enumerate(index) if key in (names[i], tuple(map(str, entry)))]
            if not matches:
                raise OptionError(
                    f"{term!r} is not a coefficient of this model, which has {listing(names.unique(), 20)}."
                    f"{suggestion(term, names)}"
                )
            found += matches
        if not found:
            raise OptionError("Name at least one coefficient.")
        return pd.unique(np.array(found))


def _goal(outlook: Outlook, se: Any, effect: Any, power: Any, alpha: Any) -> Goal:
    if (se is None) == (effect is None) or (se is not None and power is not None):
        raise OptionError("Pass either se=, or effect= with power= (0.8 by default).")
    _check_test(effect, alpha)
    if se is not None:
        most = _positive("se", se)
        return lambda labels, rows: bool(outlook.se(labels, rows).max() <= most * (1 + 1e-9))
    wanted = 0.8 if power is None else power
    if not (isinstance(wanted, Real) and alpha < wanted < 1):
        raise OptionError(f"power={power!r} must be a chance between alpha ({alpha}) and 1, such as 0.8.")
    return lambda labels, rows: bool(outlook.power(labels, rows, effect, alpha).min() >= wanted)


def _check_test(effect: Any, alpha: Any) -> None:
    check_alpha(alpha)
    if effect is None and alpha != 0.05:
        raise OptionError("alpha= is the level of a test, so it needs effect=.")
    if effect is not None and not (isinstance(effect, Real) and 0 < abs(float(effect)) < np.inf):
        raise OptionError(f"effect={effect!r} must be one number other than zero: the coefficient to detect.")


def _positive(option: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise OptionError(f"{option}={value!r} must be a number above zero.")
    return float(value)


def _count(option: str, value: Any, low: int, high: float) -> int:
    if not (isinstance(value, Real) and float(value).is_integer() and low <= float(value)):
        raise OptionError(f"{option}={value!r} must be a whole number of rows, and at least {low} for this model.")
    if float(value) > high:
        raise OptionError(f"{option}={value:,} is more than the {high:,} rows. To plan for more rows, pass n_total=.")
    return int(float(value))


def _flat(index: pd.Index) -> list[str]:
    return [": ".join(map(str, entry)) if isinstance(entry, tuple) else str(entry) for entry in index]
