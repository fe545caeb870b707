"""Tests of linear hypotheses, whose results do not depend on the covariates' units."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults, WaldTestResults
from statsmodels.tools.sm_exceptions import ValueWarning

from debiasglm.arrays import Array
from debiasglm.errors import OptionError, listing
from debiasglm.formula.constraints import linear_constraint
from debiasglm.results.facts import Facts
from debiasglm.results.intervals import ratio

_NEGLIGIBLE = 1e-14


def t_test(facts: Facts, hypotheses: Any, covariance: Array, use_t: bool) -> ContrastResults:
    matrix, values = _constraint(facts, hypotheses)
    effect, sd = matrix @ facts.params, np.sqrt(np.sum(matrix @ covariance * matrix, axis=1))
    if len(effect) == 1:  # statsmodels' shape
        sd = sd[:, None]
    statistic = ratio(effect - values, sd)
    if use_t:
        return ContrastResults(effect=effect, t=statistic, sd=sd, df_denom=facts.df_resid)
    return ContrastResults(effect=effect, statistic=statistic, sd=sd, df_denom=facts.df_resid, distribution="norm")


def wald_test(facts: Facts, hypotheses: Any, covariance: Array, use_f: bool, scalar: bool = True) -> ContrastResults:
    matrix, values = _constraint(facts, hypotheses)
    statistic, rank = _quadratic_form(matrix, matrix @ facts.params - values, covariance)
    if rank < len(matrix):
        message = f"Only {rank} of the {len(matrix)} constraints are independent, and the test is of those."
        warnings.warn(message, ValueWarning, stacklevel=3)
    shaped = statistic if scalar else np.array([[statistic]])
    if use_f:
        return ContrastResults(F=shaped / rank, df_denom=facts.df_resid, df_num=rank)
    return ContrastResults(chi2=shaped, df_denom=rank, statistic=shaped, distribution="chi2", distargs=(rank,))


def wald_test_terms(facts: Facts, skip_single: bool, extra: Any, combine: Any, scalar: bool) -> WaldTestResults:
    identity = np.eye(len(facts.params)).reshape(-1, len(facts.names), len(facts.params))
    hidden, terms = facts.hidden_columns, {}
    for name, (start, stop) in facts.terms.items():
        if start >= hidden and stop > start:
            terms[name] = np.concatenate(identity[:, start - hidden : stop - hidden])
    tests = [(name, matrix) for name, matrix in terms.items() if len(matrix) > 1 or not skip_single]
    for part in [combine] if isinstance(combine, str) else combine or []:
        if not (matrices := [matrix for name, matrix in terms.items() if part in name]):
            raise OptionError(f"combine_terms= has {part!r}, which is in none of the terms {listing(terms, 10)}.")
        tests.append((part, np.vstack(matrices)))
    tests += extra or []
    results = [wald_test(facts, hypotheses, facts.covariance, facts.use_t, scalar) for _, hypotheses in tests]
    columns = {
        "statistic": [result.statistic for result in results],
        "pvalue": [float(result.pvalue) for result in results],
        "df_constraint": [result.df_num if facts.use_t else result.df_denom for result in results],
    }
    table = pd.DataFrame(columns, [name for name, _ in tests])
    if facts.use_t:
        table["df_denom"] = facts.df_resid
    return WaldTestResults(None, "F" if facts.use_t else "chi2", None, table=table)


def _constraint(facts: Facts, hypotheses: Any) -> tuple[Array, Array]:
    names = [f"y{level}_{name}" for level, name in facts.index()] if facts.by_class else facts.names
    return linear_constraint(hypotheses, names)


def _quadratic_form(matrix: Array, distance: Array, covariance: Array) -> tuple[float, int]:
    """`d' (R V R')^+ d` and the rank, from a square root of V in which every parameter has the same scale."""
    se = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(np.nan_to_num(ratio(covariance, np.outer(se, se))))
    kept = variances > _NEGLIGIBLE * variances[-1]
    root = (matrix * se) @ (axes[:, kept] * np.sqrt(variances[kept]))
    lengths = np.linalg.norm(root, axis=1)
    solution, _, rank, _ = np.linalg.lstsq(root / lengths[:, None], distance / lengths, rcond=10 * _NEGLIGIBLE)
    return float(solution @ solution), int(rank)
