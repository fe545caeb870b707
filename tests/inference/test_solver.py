import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.errors import NoSolutionError

FORMULA = "y ~ x1 + x2 + x3 + x4"
pytestmark = pytest.mark.filterwarnings("ignore::debiasglm.errors.FewLabelsWarning")


def test_almost_collinear_covariates_reach_the_root(real_table):
    data = real_table("misinfo")
    assert_allclose(
        dg.dsl_glm(FORMULA, data, "y_llm", True).params, smf.logit(FORMULA, data).fit(disp=0).params, rtol=1e-8
    )


def test_almost_collinear_covariates_of_the_shipped_data_reach_the_root():
    data = dg.datasets.load_sentiment().eval("length = words + 1e-4 * contrast")
    ours = dg.dsl_glm("positive ~ words + length", data, "llm_bart", True).params
    apart = smf.logit("positive ~ words + contrast", data).fit(disp=0).params
    assert_allclose([ours["words"] + ours["length"], 1e-4 * ours["length"]], apart[1:], rtol=1e-5)


@pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
def test_a_raw_polynomial_in_years_is_as_exact_as_a_centred_one(fit):
    data = dg.datasets.simulate(3000, 400).assign(t=lambda frame: (frame["x1"] * 5).round())
    centred = fit("y ~ t + I(t**2) + I(t**3)", data, "y_llm")
    raw = fit("y ~ t + I(t**2) + I(t**3)", data.assign(t=data["t"] + 2000), "y_llm")
    assert_allclose(raw.tvalues.iloc[-1], centred.tvalues.iloc[-1], rtol=1e-5)


@pytest.mark.parametrize("family", ["ols", "quantile", "gamma"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
def test_the_units_of_the_outcome_change_no_slope_statistic(fit, family, scale):
    data = dg.datasets.simulate(2000, 300).assign(
        y=lambda f: np.exp(f["x1"] / 2), guess=lambda f: f["y"] * (1 + f["p_llm"])
    )
    scaled = data.assign(y=data["y"] * scale, guess=data["guess"] * scale)
    first, second = (fit("y ~ x2 + x3", frame, "guess", "R", family=family).tvalues for frame in (data, scaled))
    assert_allclose(first[1:], second[1:], rtol=1e-5)


@pytest.mark.parametrize("order", ["x1", "y_llm", "x2"])
def test_the_start_taken_from_some_blocks_of_a_large_sorted_table_leaves_no_trace(order):
    data = dg.datasets.simulate(250_000)
    first, second = (dg.dsl_glm(FORMULA, frame, "y_llm") for frame in (data, data.sort_values(order)))
    assert_allclose(first.tvalues, second.tvalues, rtol=1e-8)


def separated():
    """A dummy on whose labelled rows the outcome is always 0."""
    data = dg.datasets.simulate(2000, 200, seed=1)
    data["rare"] = 1 * (data.index % 20 == 0)
    data.loc[data["rare"] == 1, "y"] *= 0
    return data


@pytest.mark.parametrize("options", [{"lam": 0}, {"lam": 0, "family": "probit"}, {"lam": 0, "family": "poisson"}])
def test_separated_labels_raise_and_name_the_term(options):
    with pytest.raises(NoSolutionError, match="'rare' does not settle"):
        dg.ppi_glm("y ~ x1 + rare", separated(), "y_llm", **options)


def test_a_separated_complete_table_raises():
    data = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40) >= 20, "guess": np.arange(40) % 2})
    with pytest.raises(NoSolutionError, match="separated"):
        dg.dsl_glm("y ~ x", data, "guess", True)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_the_default_learner_has_an_answer_where_the_labels_are_separated(family):
    result = dg.dsl_glm("y ~ x1 + rare", separated(), "y_llm", family=family)
    assert -8 < result.params["rare"] < 0
    assert result.bse["rare"] < 25  # the labels allow any negative value


def test_auto_finds_a_lam_with_a_root_whenever_a_fixed_one_has():
    rescued = 0
    for seed in range(25):
        data = dg.datasets.simulate(1000, 40, seed).assign(rare=lambda frame: 1 * (frame.index % 7 == 0))
        outcomes = {}
        for lam in ("auto", 0, 0.1, 0.33, 0.6, 1):
            try:
                outcomes[lam] = dg.ppi_glm("y ~ x1 + x3 + rare", data, "y_llm", lam=lam)
            except ValueError:
                continue
        assert "auto" in outcomes or not outcomes
        rescued += "auto" in outcomes and len(outcomes) < 6
    assert rescued >= 3
