"""`prevalence`, and the `Estimate` that it gives."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from debiasglm.arrays import Array
from debiasglm.data.source import Source
from debiasglm.errors import FewLabelsWarning, OptionError, listing, warn
from debiasglm.estimates.estimate import Estimate
from debiasglm.options import check_alpha
from debiasglm.plots.shares import shares_plot
from debiasglm.reading import Spec
from debiasglm.sample import Sample
from debiasglm.shares.groups import GroupedLabels, Shares, separate_shares
from debiasglm.shares.pooling import pooled_shares
from debiasglm.text.evidence import read_with_text

_POOLED = "Groups are pooled: coverage is an average over groups, and an unusual group is covered less often."


def prevalence(
    outcome: str,
    data: Any,
    pred: Any = None,
    labeled: Any = None,
    pi: Any = None,
    by: str | list[str] | None = None,
    *,
    cluster: Any = None,
    strata: Any = None,
    weights: Any = None,
    features: str | list[str] | None = None,
    text: Any = None,
    subset: Any = None,
    missing: str = "drop",
    pool: bool = False,
    as_frame: bool = True,
    alpha: float = 0.05,
) -> Any:
    """Estimate the share of each class, overall or by group, from predictions and a few expert labels.

    Each group's share is corrected by that group's own labels, so it is right even if the model errs
    differently from group to group.

    Parameters
    ----------
    outcome : str
        The column of expert labels: 0/1, booleans or any number of classes.
    data : DataFrame
        A pandas, Polars or Dask frame, or an Arrow table.
    pred : str or list of str
        The predictions of `outcome`: labels, probabilities or scores.
    labeled, pi, cluster, strata, weights, features, text, subset, missing
        As in `dsl_glm`.
    by : str or list of str, optional
        Columns that define groups or periods.
    pool : bool
        Let small groups borrow from the others. Intervals are much shorter, but hold their level on average over the
        groups and not for each one.
    as_frame : bool
        False gives an `Estimate` with the covariance of all shares, for tests, transforms and ``plot()``.
    alpha : float
        One minus the level of the table's intervals. An `Estimate` takes it in ``tidy(alpha)``.

    Returns
    -------
    pandas.DataFrame or Estimate
        A row per group and class, in sorted order, with the columns ``estimate``, ``se``, ``lower`` and
        ``upper``. Unless pooled, a group with fewer than two labelled rows (or clusters) has the interval [0, 1] and a
        standard error of 0.5.

    Examples
    --------
    >>> import debiasglm as dg
    >>> dg.prevalence("y", dg.datasets.simulate(), pred="y_llm", by="x3").round(2)
          estimate    se  lower  upper
    x3 y
    0  0  ...
       1  ...
    1  0  ...
       1  ...
    """
    check_alpha(alpha)
    if not isinstance(outcome, str):
        raise OptionError(f"outcome must be the name of the column of labels, not {type(outcome).__name__}.")
    if pool not in (True, False) or as_frame not in (True, False):
        raise OptionError(f"pool={pool!r} and as_frame={as_frame!r} must each be True or False.")
    if not as_frame and alpha != 0.05:
        raise OptionError(
            "An Estimate holds intervals of every level. Pass alpha= to its tidy(), conf_int() or plot()."
        )
    formula = f"Q({Source.of(data).require('outcome', outcome)!r}) ~ 1"
    options = {"cluster": cluster, "weights": weights, "features": features, "subset": subset, "missing": missing}
    spec = Spec(
        formula, pred, labeled, pi, by=by, strata=strata, text=text, outcome="classes", open_classes=True, **options
    )
    estimate = _estimate(read_with_text(spec, data), pool, full=not as_frame)
    if not as_frame:
        return estimate
    table = estimate.tidy(alpha)[["estimate", "se", "lower", "upper"]]
    if pool:  # in the columns' name, so that it is printed and exported with the table
        table.columns.name, table.attrs["note"] = "pooled: average coverage", _POOLED
    return table


def _estimate(sample: Sample, pool: bool, full: bool) -> ShareEstimate:
    grouped, target = GroupedLabels(sample, full, pool), sample.layout.outcome
    shares = pooled_shares(grouped) if pool and len(target.levels) > 1 else separate_shares(grouped)
    index = pd.Index(target.levels, name=target.name)
    if sample.groups:
        levels = [*sample.groups, index]
        cells = grouped.occurring[:, None] * len(index) + np.arange(len(index))
        codes = np.unravel_index(cells.ravel(), tuple(map(len, levels)))
        index = pd.MultiIndex.from_arrays([level[each] for level, each in zip(levels, codes, strict=True)])
    if shares.unknown.any() and sample.groups:
        warn(
            f"{shares.unknown.sum():,} of {len(shares.unknown):,} groups have fewer than two labelled "
            f"{'clusters' if sample.cluster_ids else 'rows'} "
            f"({listing(index.droplevel(-1)[:: len(target.levels)][shares.unknown])}), so their intervals are [0, 1]. "
            "Label more rows there, merge groups or pass pool=True.",
            FewLabelsWarning,
        )
    notes = [f"Corrected with {sample.n_labeled:,} labels among {sample.nobs:,} rows.", *[_POOLED] * pool]
    return ShareEstimate(shares, index, notes)


class ShareEstimate(Estimate):
    """The share of each class in each group, with intervals that stay between 0 and 1."""

    def __init__(self, shares: Shares, index: pd.Index, notes: list[str]) -> None:
        index, order = index.sort_values(return_indexer=True)
        df = np.repeat(shares.df, shares.estimate.shape[1])
        covariance = shares.covariance[order][:, order]
        super().__init__(shares.estimate.ravel()[order], covariance, df[order], index, title="Shares", notes=notes)
        self._shares, self._order = shares, order

    def plot(self, classes: Any = None, *, alpha: float = 0.05, ax: Any = None) -> Any:
        """Draw the shares with their intervals: lines over years or dates, and otherwise points.

        Parameters
        ----------
        classes : class or list of them, optional
            Those to show. By default, all.
        alpha : float
            One minus the intervals' level.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return shares_plot(self.tidy(alpha), classes, 1 - alpha, ax)

    def _interval(self, alpha: float) -> tuple[Array, Array]:
        shares = self._shares
        quantile = -special.stdtrit(shares.df if self.use_t else np.full(1, np.inf), alpha / 2)
        lower, upper = shares.limits(quantile[:, None])
        lower = np.where(shares.may_be_absent, 0, lower)
        others_absent = shares.may_be_absent.sum(axis=1, keepdims=True) - shares.may_be_absent == lower.shape[1] - 1
        return lower.ravel()[self._order], np.where(others_absent, 1, upper).ravel()[self._order]
