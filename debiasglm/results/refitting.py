"""The options of statsmodels' `.fit()`, as a change to the call behind a result."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.data.columns import by_index
from debiasglm.errors import OptionError, check_choice, suggestion
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.call import covariance_type
from debiasglm.fitting.record import FitRecord
from debiasglm.inference.solver import MAXITER

_OPTIONS = ("cov_type", "cov_kwds", "maxiter", "disp", "use_t", "q")
#: The options by which statsmodels' models choose a way to the estimate, or a scale that no sandwich depends on.
_SOLVER_OPTIONS = """
    method start_params full_output callback retall skip_hessian warn_convergence tol atol rtol tol_criterion gtol xtol
    ftol pgtol avextol factr m norm epsilon maxfun ridge_factor max_start_irls wls_method optim_hessian attach_wls scale
    max_iter p_tol
"""
#: Entries of `cov_kwds` that are accepted with the value that describes what is done anyway.
_AS_IT_IS = {"df_correction": True, "kernel": "bartlett"}
_INSTEAD = dict.fromkeys(("cluster-jk", "cluster-crv3"), "it allows for each cluster's leverage, as a jackknife does")
_INSTEAD["hac-panel"] = "clusters by unit allow for any correlation over time"
_INSTEAD["hac-groupsum"] = "clusters by unit and by period allow for correlation within either"
_OPTIMISERS = "newton irls pinv qr nm bfgs lbfgs powell cg ncg basinhopping minimize"


def refit(
    analysis: Analysis, cov_type: Any, cov_kwds: Any, maxiter: Any, use_t: Any, q: Any, others: dict[str, Any]
) -> Analysis:
    """The analysis under these options, which is fitted again only if they change it."""
    _refuse_others(others)
    record, keywords = analysis.record, dict(cov_kwds or {})
    if maxiter is not None and not (isinstance(maxiter, Integral) and int(maxiter) > 0):
        raise OptionError(f"maxiter={maxiter!r} must be a whole number above zero.")
    groups = keywords.pop("groups", None)
    wanted = _covariance(record, cov_type, keywords, clustered=groups is not None or "cluster" in record.options)
    changes = {name: value for name, value in wanted.items() if value != getattr(record, name)}
    if maxiter is not None and maxiter < MAXITER:  # a higher limit cannot change a fit that has converged
        changes["maxiter"] = int(maxiter)
    if q is not None and q != record.q:
        changes["q"] = q
    if changes or groups is not None:
        call = analysis.call
        if groups is not None:
            call = call.clustered([_on_all_rows(analysis, way) for way in _ways(groups)])
        analysis = Analysis.run(replace(call, **changes))
    if use_t is None and "cov_type" not in changes:
        use_t = record.use_t
    return analysis if use_t is None or use_t == analysis.record.use_t else analysis.with_record(use_t=bool(use_t))


def _covariance(record: FitRecord, cov_type: Any, keywords: dict[str, Any], clustered: bool) -> dict[str, Any]:
    """The call's `cov_type` and `maxlags` for statsmodels' arguments."""
    if advice := _INSTEAD.get(str(cov_type).lower()):
        raise OptionError(f"cov_type={cov_type!r} is not available. Use cov_type='cluster': {advice}.")
    for name, value in keywords.items():
        check_choice("cov_kwds", name, ("groups", "maxlags", "use_correction", *_AS_IT_IS))
        if name in _AS_IT_IS and value != _AS_IT_IS[name]:
            raise OptionError(f"cov_kwds takes {name!r} only as {_AS_IT_IS[name]!r}.")
    wanted = record.cov_type if cov_type is None else covariance_type(cov_type, clustered)
    lags = keywords.get("maxlags", record.maxlags if wanted == "HAC" else None)
    if not (isinstance(lags, Integral) and int(lags) >= 0 if wanted == "HAC" else lags is None):
        raise OptionError("cov_type='HAC' and cov_kwds={'maxlags': a whole number, 0 or more} go together.")
    if wanted != "HAC" and "use_correction" in keywords:
        wanted = "default" if keywords["use_correction"] else "HC0"
    return {"cov_type": wanted, "maxlags": lags}


def _refuse_others(others: dict[str, Any]) -> None:
    for name in others:
        if name not in _SOLVER_OPTIONS.split():
            raise OptionError(f"fit() has no option {name!r}.{suggestion(name, (*_OPTIONS, *_SOLVER_OPTIONS.split()))}")
    method = str(others.get("method", "newton")).lower()
    if method.startswith("l1"):
        raise OptionError(f"method={method!r} is a penalised fit, whose bias would undo the correction.")
    check_choice("method", method, _OPTIMISERS.split())


def _ways(groups: Any) -> list[Any]:
    """The one or two variables in any of statsmodels' forms of `groups`, or in a list of names."""
    if getattr(groups, "ndim", 0) == 2:
        return [way for _, way in groups.items()] if isinstance(groups, pd.DataFrame) else [*np.asarray(groups).T]
    return list(groups) if isinstance(groups, list | tuple) and len(groups) <= 2 else [groups]


def _on_all_rows(analysis: Analysis, groups: Any) -> Any:
    """Clusters given for the data's rows or, as statsmodels wants them, for the rows that the fit kept."""
    if isinstance(groups, str):
        return groups
    analysis.require_memory("An array of groups", "Name their column instead.")
    if np.ndim(groups) != 1:
        raise OptionError("cov_kwds['groups'] must be one or two columns, or their names.")
    used = analysis.call.used_rows()
    if len(groups) == used.size:
        return groups
    if len(groups) != len(used.positions):
        raise OptionError(
            f"cov_kwds['groups'] has {len(groups):,} values, but the data has {used.size:,} rows, of which the fit "
            f"uses {len(used.positions):,}."
        )
    codes = pd.factorize(pd.Series(by_index(groups, used.frame.index)))[0]
    spread = np.zeros(used.size)  # the other rows stay out of the fit, whatever their cluster
    spread[used.positions] = np.where(codes < 0, np.nan, codes)
    return spread
