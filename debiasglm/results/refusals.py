"""The members of statsmodels' results and models that would be wrong here, each with its reason."""

from fnmatch import fnmatchcase
from typing import Any

_LIKELIHOOD = (
    "the estimate solves a corrected equation and maximises no likelihood. To compare nested models, use "
    "wald_test() or wald_test_terms()"
)
_RESIDUALS = "it needs the true values of every row, and on the predictions it would be wrong"
_MODEL_BASED = "a model-based covariance would take the predictions for true values. Use cov_params()"

#: By reason, the patterns of the members' names.
RESULT_MEMBERS = {
    _LIKELIHOOD: """
        llf* llnull llr* aic bic* info_criteria prsquared pseudo_rsquared *deviance null set_null_options fit_history
        lr_test score_test compare_*_test el_test conf_int_el im_ratio
    """,
    _RESIDUALS: """
        resid* wresid rsquared* ssr ess *centered_tss mse_* pearson_chi2 *scale pred_table get_influence outlier_test
        get_hat_matrix_diag plot_added_variable plot_*_residuals
    """,
    _MODEL_BASED: "normalized_cov_params",
}
MODEL_MEMBERS = {
    _LIKELIHOOD: "loglike* score* hessian* information fit_regularized fit_constrained",
    _RESIDUALS: "scale estimate_*",
    _MODEL_BASED: "normalized_cov_params",
}


def refuse_member(owner: object, name: str, members: dict[str, str]) -> Any:
    """What `__getattr__` does: raise with the reason if there is one, and else as Python would have."""
    for reason, patterns in members.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            raise AttributeError(f"A corrected regression has no {name}: {reason}.")
    return object.__getattribute__(owner, name)
