"""Formulas that give every cluster coefficients of its own, whose scores add up to zero within it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulations import family_study, instrument_study, label

import debiasglm as dg
from debiasglm.errors import IdentificationError
from debiasglm.moments import FAMILIES

BOTH = pytest.mark.parametrize("fit", [dg.dsl_glm, dg.ppi_glm])
STATES = 12


def panel(seed, labels=600, family="ols", size=1800):
    """States that do not differ, so that each dummy's coefficient is zero."""
    random = np.random.default_rng(seed)
    study = instrument_study("y", random, size) if family == "2sls" else family_study(family, random, size)
    options = label(study, random, labels)
    year, state = np.divmod(np.arange(size), STATES)
    county = state * 10 + year % (1 + state % 3)
    data = options["data"].assign(state=state, year=year % 15, county=county, post=1 * (year % 15 > 7))
    return options | {"data": data, "formula": options["formula"].replace("~", "~ C(state) +", 1), "cluster": "state"}


@pytest.mark.parametrize("family", [*FAMILIES, "2sls"])
@pytest.mark.parametrize(("fit", "labels"), [(dg.dsl_glm, 1800), (dg.dsl_glm, 700), (dg.ppi_glm, 700)])
def test_the_clusters_dummies_have_the_errors_that_they_report(family, fit, labels):
    tables = pd.concat(fit(**panel(seed, labels, family)).tidy().filter(like="C(state)", axis=0) for seed in range(15))
    assert 0.72 < np.sqrt(np.mean(tables["statistic"] ** 2)) < 1.25
    assert np.mean((tables["lower"] < 0) & (tables["upper"] > 0)) > 0.88


def test_with_a_regression_for_each_cluster_the_errors_are_those_of_hc3():
    options = panel(0, 1800) | {"formula": "y ~ C(state) * x"}
    ours, theirs = dg.dsl_glm(**options), smf.ols("y ~ C(state) * x", options["data"]).fit(cov_type="HC3")
    assert_allclose(ours.cov_params(), theirs.cov_params(), atol=1e-9)
    assert "coefficients of its own" in " ".join(str(ours.summary()).split())


def test_a_shared_slope_keeps_its_clustered_error():
    options = panel(1, 1800) | {"formula": "y ~ C(state) + x"}
    data = options["data"]
    data["y"] += data["x"] * (data["state"] % 3)  # which the rows alone would not show
    slopes = [smf.ols(options["formula"], data[data["state"] != s]).fit().params["x"] for s in range(STATES)]
    result = dg.dsl_glm(**options)
    assert result.bse["x"] == pytest.approx(np.sqrt(STATES * np.var(slopes)), rel=0.03)
    assert result.df["x"] <= STATES - 1 < result.df["C(state)[T.3]"]


def test_the_textbook_sandwich_stays_that_of_statsmodels():
    options = panel(2, 1800)
    keywords = {"groups": options["data"]["state"], "use_correction": False}
    theirs = smf.ols(options["formula"], options["data"]).fit(cov_type="cluster", cov_kwds=keywords)
    assert_allclose(dg.dsl_glm(**options, cov_type="HC0").bse, theirs.bse, rtol=1e-6)


@BOTH
@pytest.mark.parametrize(
    ("terms", "cluster"),
    [
        ("C(county)", "state"),
        ("C(county) + C(state):x", "state"),
        ("C(state) * year", "state"),
        ("C(state, Sum)", "state"),
        ("C(state // 3) * C(state % 3)", "state"),
        ("C(state):year | state", "state"),
        ("C(state) + C(year)", ["state", "year"]),
        ("C(state)", ["year", "state"]),
        (" + ".join(f"I(1 * (state == {s}))" for s in range(1, STATES)), "state"),
    ],
)
def test_any_form_of_the_clusters_own_effects_has_about_the_rows_errors(fit, terms, cluster):
    options = panel(3) | {"formula": f"y ~ d + {terms}"}
    ratios = fit(**options | {"cluster": cluster}).bse / fit(**options | {"cluster": None}).bse
    assert ratios.min() > 0.6 and ratios.max() < 1.7


@BOTH
@pytest.mark.parametrize("treated", [0, 5])
@pytest.mark.parametrize("effects", ["C(state)", "C(state) + C(year)", "C(county)", "C(state) * year"])
@pytest.mark.parametrize("law", ["post * (state == {})", "state + post * (state == {})"])
def test_one_treated_cluster_is_refused_beside_fixed_effects(fit, treated, effects, law):
    options = panel(4) | {"formula": f"y ~ law + x + {effects}"}
    options["data"]["law"] = options["data"].eval(law.format(treated))
    with pytest.raises(IdentificationError, match="'law' varies in only one cluster of 'state'"):
        fit(**options)


@BOTH
def test_forecasts_of_the_clusters_dummies_match_what_is_then_observed(fit):
    forecast = fit(**panel(5)).power([1000, 1800]).filter(like="C(state)")
    observed = [fit(**panel(5, labels)).bse[forecast.columns] for labels in (1000, 1800)]
    assert_allclose(forecast.mean(axis=1), np.mean(observed, axis=1), rtol=0.15)


@BOTH
def test_traits_that_use_up_the_clusters_are_no_fixed_effects(fit):
    options, traits = panel(6), np.random.default_rng(0).normal(size=(STATES, STATES - 1))
    data = options["data"].join(pd.DataFrame(traits).add_prefix("z"), on="state")
    with pytest.raises(IdentificationError, match=r"'z\d+' varies in only one cluster of 'state', alone or combined"):
        fit(**options | {"data": data, "formula": "y ~ x + " + " + ".join(data.filter(regex=r"^z\d"))})
