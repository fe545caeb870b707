"""The fitting functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from debiasglm.errors import OptionError
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.call import Call, covariance_type
from debiasglm.methods.dsl import DSL
from debiasglm.methods.ppi import PPI
from debiasglm.options import caller_namespace, refuse_unknown
from debiasglm.reading import Spec
from debiasglm.results import DebiasedResults

_SHARED_PARAMETERS = """\
formula : str
    The model, in terms of the *true* variables, such as ``"y ~ x1 + C(party)"``. A predicted variable holds
    the expert's label on labelled rows, and is not read elsewhere. Fixed effects and instruments follow bars, as
    in ``"y ~ x | state + year | d ~ z"``.
data : DataFrame
    All rows, labelled or not: a pandas, Polars or Dask frame, or an Arrow table. It is never changed.
pred : str, list of str or dict
    The column with the outcome's prediction, or a list of them with the main one first. For other variables,
    a dict such as ``{"topic": "topic_llm"}``, whose values may be lists too.
labeled : str, array or True, optional
    Marks the rows that experts labelled; True says that all are. By default, those where every predicted
    variable has its true value.
pi : str, array or float, optional
    Each row's probability of being labelled. By default, the labelled share of the rows.
family : str or statsmodels family, default "logit"
    ``"logit"``, ``"probit"``, ``"ols"``, ``"poisson"``, ``"gamma"`` (log link), ``"mnlogit"``, ``"ordinal"``,
    ``"quantile"``, or an object such as ``sm.families.NegativeBinomial(alpha=1)``.
q : float, optional
    The quantile, for ``family="quantile"``. By default, the median.
cluster : str, array or list of two, optional
    Groups of rows that are not independent of each other; two for two-way clustering.
weights, var_weights : str or array, optional
    Survey weights, under either name. They say whom a row stands for, and have nothing to do with `pi`.
offset, exposure : str or array, optional
    Added to the linear predictor: `offset` as it is, `exposure` as its log, which needs a log link.
absorb : str or list of str, optional
    Columns whose fixed effects are removed rather than estimated, for ``family="ols"`` or ``"poisson"``.
strata : str, list of str or array, optional
    The groups within which a fixed number of rows was drawn. Without `pi`, a group's is its labelled share.
unit : str, optional
    Makes the regression's rows the values of this column. ``mean(expr)`` and ``sum(expr)`` in the formula
    aggregate a unit's documents, and any other variable must be constant within a unit or in `unit_data`.
unit_data : DataFrame, optional
    A row for each unit, with the column `unit`.
pi_unit : str or float, optional
    Where units were drawn first and documents within them second, the unit's probability.
text : str or matrix, optional
    The column of documents, or their embeddings with a row per row, as further evidence of the true values.
cov_type : {None, "HC0", "HC1", "HC2", "HC3"}
    By default, a robust covariance adjusted for few labels, with t intervals. The others are the textbook
    sandwiches, with normal intervals. All are clustered if `cluster` is given.
subset : array, optional
    A boolean mask, or labels of the index, of the rows to use.
missing : {"drop", "raise"}
    What to do with a row that lacks a covariate. A row that lacks a prediction always stays.
engine : {"patsy", "formulaic"}
    The library that reads the formula.
drop_cols : str or list of str, optional
    Columns of the design to leave out.
eval_env : int or dict, optional
    Where the formula finds functions and variables: so many frames above the caller, or in this dict."""

_SHARED_SECTIONS = """\
Returns
-------
DebiasedResults
    The fitted model, with the members of a statsmodels result. Calling ``.fit()`` on it is optional.

Raises
------
debiasglm.errors.DebiasError
    If the options, the data or the labels do not allow the fit. It is a ``ValueError``."""

_ELSEWHERE = {
    "lam": "lam= belongs to ppi_glm; dsl_glm learns how far to trust a prediction, as learner= says.",
    "learner": "learner= belongs to dsl_glm; ppi_glm weights the prediction by lam=.",
    "features": "features= are columns for the learner of dsl_glm; ppi_glm takes predictions only, in pred=.",
    "seed": "seed= sets the folds of dsl_glm's learner; ppi_glm draws nothing at random.",
    "alpha": "Pass alpha= to summary() or conf_int() of the result.",
    "freq_weights": "A row that stands for several documents has one label for all of them, which frequency weights "
    "would count as several. Give each document a row, or pass weights= for survey weights.",
    "groups": "Pass the clusters as cluster=.",
    "sample_prob": "Pass the probabilities of being labelled as pi=.",
} | {name: f"Pass {name}= to .fit() of the result." for name in ("cov_kwds", "disp", "maxiter", "use_t")}


def _documented[Function: Callable[..., Any]](function: Function) -> Function:
    """Fill in the text that both functions share, and keep the catch-all for misspelt options out of sight."""
    if function.__doc__:
        function.__doc__ = inspect.cleandoc(function.__doc__).format(shared=_SHARED_PARAMETERS, rest=_SHARED_SECTIONS)
    signature = inspect.signature(function)
    known = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    function.__signature__ = signature.replace(parameters=known)  # type: ignore[attr-defined]
    return function


@_documented
def ppi_glm(
    formula: str,
    data: Any,
    pred: Any = None,
    labeled: Any = None,
    pi: Any = None,
    *,
    family: Any = "logit",
    q: float | None = None,
    cluster: Any = None,
    weights: Any = None,
    var_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    absorb: str | list[str] | None = None,
    strata: Any = None,
    unit: str | None = None,
    unit_data: Any = None,
    pi_unit: str | float | None = None,
    text: Any = None,
    cov_type: str | None = None,
    subset: Any = None,
    missing: str = "drop",
    engine: str = "patsy",
    drop_cols: str | list[str] | None = None,
    eval_env: int | Mapping[str, Any] | None = None,
    lam: float | str = "auto",
    **unknown: Any,
) -> DebiasedResults:
    """Fit a regression on predicted variables by prediction-powered inference (PPI++).

    The predictions give a fit on all rows, and the labelled rows measure and remove its bias.

    Parameters
    ----------
    {shared}
    lam : "auto" or float, default "auto"
        The weight of the predictions. ``"auto"`` chooses the most precise (PPI++), 1 is the original PPI and
        0 uses the labels alone.

    {rest}

    See Also
    --------
    dsl_glm : Usually more precise, as it learns where the predictions err.

    Examples
    --------
    >>> import debiasglm as dg
    >>> data = dg.datasets.simulate()
    >>> res = dg.ppi_glm("y ~ x1 + x2 + x3 + x4", data, pred="y_llm", labeled="R")
    >>> res.nobs, res.n_labeled
    (10000, 500)
    >>> lower, upper = res.conf_int().loc["x1"]
    >>> bool(lower < 1 < upper)  # the true coefficient
    True
    """
    arguments = dict(locals())
    refuse_unknown(ppi_glm, unknown, _ELSEWHERE)
    return _fit(PPI(lam), arguments, caller_namespace(eval_env))


@_documented
def dsl_glm(
    formula: str,
    data: Any,
    pred: Any = None,
    labeled: Any = None,
    pi: Any = None,
    *,
    family: Any = "logit",
    q: float | None = None,
    cluster: Any = None,
    weights: Any = None,
    var_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    absorb: str | list[str] | None = None,
    strata: Any = None,
    unit: str | None = None,
    unit_data: Any = None,
    pi_unit: str | float | None = None,
    text: Any = None,
    cov_type: str | None = None,
    subset: Any = None,
    missing: str = "drop",
    engine: str = "patsy",
    drop_cols: str | list[str] | None = None,
    eval_env: int | Mapping[str, Any] | None = None,
    learner: Any = "auto",
    features: str | list[str] | None = None,
    seed: int | None = 0,
    **unknown: Any,
) -> DebiasedResults:
    """Fit a regression on predicted variables by design-based supervised learning (DSL).

    A learner models the true values given the predictions, and the labelled rows remove whatever bias is left.

    Parameters
    ----------
    {shared}
    learner : "auto", None or scikit-learn estimator, default "auto"
        ``"auto"`` is a penalised regression on the predictions and the model's own terms. None takes the
        prediction as it is. An estimator is cross-fitted.
    features : str or list of str, optional
        Further columns for the learner. With these, `pred` may be left out.
    seed : int or None, default 0
        The seed of the folds in which an estimator is cross-fitted.

    {rest}

    See Also
    --------
    ppi_glm : Prediction-powered inference, which needs no learner.

    Examples
    --------
    >>> import debiasglm as dg
    >>> data = dg.datasets.simulate()
    >>> res = dg.dsl_glm("y ~ x1 + x2 + x3 + x4", data, pred="y_llm", labeled="R", pi="pi")
    >>> bool(res.pvalues["x4"] > 0.05)  # the predictions alone find an effect that is not there
    True
    """
    arguments = dict(locals())
    refuse_unknown(dsl_glm, unknown, _ELSEWHERE)
    return _fit(DSL(learner, seed), arguments, caller_namespace(eval_env))


def _fit(method: PPI | DSL, arguments: dict[str, Any], namespace: Mapping[str, Any]) -> DebiasedResults:
    reading = {name: value for name, value in arguments.items() if name in Spec.__dataclass_fields__}
    cov_type = covariance_type(arguments["cov_type"], clustered=arguments["cluster"] is not None)
    if cov_type == "HAC":
        raise OptionError("cov_type='HAC' needs its lags. Write .fit(cov_type='HAC', cov_kwds={'maxlags': 4}) instead.")
    if arguments["var_weights"] is not None:
        if arguments["weights"] is not None:
            raise OptionError("var_weights= is another name for weights=. Pass one of them.")
        reading["weights"] = arguments["var_weights"]
    spec = Spec(**reading, namespace=namespace)
    call = Call(method, spec, arguments["data"], arguments["family"], arguments["q"], cov_type)
    return DebiasedResults(Analysis.run(call))
