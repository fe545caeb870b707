"""With every row labelled, each member equals that of the family's own model in statsmodels."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import debiasglm as dg

RIGHT = " ~ x + np.log(z) + C(g) + k + topic"
NEWTON = {"method": "newton", "disp": 0}


def glm(family):
    return lambda formula, data: smf.glm(formula, data, family=family).fit(cov_type="HC0", **NEWTON)


def discrete(model):
    return lambda formula, data: model(formula, data).fit(cov_type="HC0", disp=0)


CLOGLOG = sm.families.Binomial(sm.families.links.CLogLog())
MODELS = {
    "logit": ("y", "logit", discrete(smf.logit)),
    "probit": ("y", "probit", discrete(smf.probit)),
    "poisson": ("visits", "poisson", discrete(smf.poisson)),
    "mnlogit": ("grade", "mnlogit", discrete(smf.mnlogit)),
    "ols": ("score", "ols", lambda formula, data: smf.ols(formula, data).fit(cov_type="HC0")),
    "gamma": ("cost", "gamma", glm(sm.families.Gamma(sm.families.links.Log()))),
    "cloglog": ("y", CLOGLOG, glm(CLOGLOG)),
}


def both(name, data, **options):
    outcome, family, reference = MODELS[name]
    ours = dg.dsl_glm(outcome + RIGHT, data, f"{outcome}_llm", True, family=family, cov_type="HC0", **options)
    return ours, reference(outcome + RIGHT, data)


def assert_same(ours, theirs, rtol=2e-5):
    assert type(ours) is type(theirs)
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, rtol=rtol, atol=1e-8)
    for own, other in zip(getattr(ours, "axes", ()), getattr(theirs, "axes", ()), strict=True):
        assert list(own) == list(other)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize("name", MODELS)
def test_members(study, name, engine):
    ours, theirs = both(name, study, engine=engine)
    for member in ("params", "bse", "tvalues"):
        assert_same(getattr(ours, member), getattr(theirs, member))
    assert_same(ours.pvalues, theirs.pvalues, rtol=1e-2)
    assert_same(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-4)
    assert_same(ours.cov_params(), theirs.cov_params())
    assert_same(ours.predict(study[::7]), theirs.predict(study[::7]))
    assert_same(ours.predict(), theirs.predict())
    assert_allclose(ours.fittedvalues, theirs._results.fittedvalues, atol=1e-5)  # its wrapper fails for mnlogit
    assert list(ours.fittedvalues.index) == list(study.index)
    assert (ours.nobs, ours.df_resid, ours.df_model) == (theirs.nobs, theirs.df_resid, theirs.df_model)


@pytest.mark.parametrize("name", ["logit", "probit", "poisson", "gamma", "ols"])
def test_prediction_intervals(study, name):
    ours, theirs = both(name, study)
    expected = theirs.get_prediction(study[:9]).summary_frame(alpha=0.1).iloc[:, :4]
    found = ours.get_prediction(study[:9]).summary_frame(alpha=0.1)
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(study.index[:9])
    assert_allclose(found, expected, rtol=2e-5)


@pytest.mark.parametrize("options", [{}, {"which": "linear"}, {"agg_weights": True}])
def test_average_prediction(study, options):
    ours, theirs = both("logit", study)
    if "agg_weights" in options:
        options = {"agg_weights": (study.w / study.w.mean()).to_numpy()}
    for rows in (None, study):
        found, expected = (res.get_prediction(rows, average=True, **options).summary_frame() for res in (ours, theirs))
        if options.get("which"):  # statsmodels ignores average= here
            mean = theirs.model.exog.mean(axis=0)
            expected = theirs.get_prediction(mean[None], transform=False, which="linear").summary_frame()
        assert_allclose(found, expected, rtol=1e-5)


MARGIN_OPTIONS = [
    {},
    {"at": "mean"},
    {"at": "median"},
    {"at": "zero"},
    {"method": "eyex"},
    {"method": "dyex", "at": "mean"},
    {"method": "eydx"},
    {"dummy": True},
    {"dummy": True, "count": True, "at": "mean"},
    {"dummy": True, "count": True, "method": "eydx"},
    {"atexog": {3: 1.5}},
    {"atexog": {3: 1.5, 1: 1}, "at": "mean"},
    {"atexog": np.array([[1, 0, 1, 0.3, 1, 2, 1], [1, 1, 0, -1, 0.5, 0, 0]])},
]


@pytest.mark.parametrize("name", ["logit", "probit", "poisson", "mnlogit"])
def test_marginal_effects(make_study, name):
    ours, theirs = both(name, make_study(400))
    for options in MARGIN_OPTIONS:
        if name == "mnlogit" and ("dummy" in options or "ex" in options.get("method", "")):  # see test_margins
            continue
        found, expected = ours.get_margeff(**options), theirs.get_margeff(**options)
        assert_same(found.margeff, expected.margeff)
        assert_same(found.margeff_se, expected.margeff_se, rtol=1e-4)
    found, expected = ours.get_margeff(), theirs.get_margeff()
    assert_same(found.summary_frame(), expected.summary_frame(), rtol=1e-2)
    assert_same(found.conf_int(), expected.conf_int(), rtol=1e-3)
    assert_same(found.margeff_cov, expected.margeff_cov, rtol=1e-3)
    assert_same(ours.get_margeff(at="all").margeff, theirs.get_margeff(at="all").margeff)


def test_ordinal(study):
    ours = dg.ppi_glm("grade" + RIGHT, study, "grade_llm", True, family="ordinal", cov_type="HC0")
    design = smf.ols("grade" + RIGHT, study).data.orig_exog.drop(columns="Intercept")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = OrderedModel(study.grade, design, distr="logit").fit(cov_type="HC0", **NEWTON)
    assert list(ours.params.index[-3:]) == ["1/2", "2/3", "3/4"]
    assert_same(ours.params, theirs.params, rtol=1e-4)
    assert_same(ours.bse, theirs.bse, rtol=1e-3)
    for which in ("prob", "linpred", "cumprob"):
        expected = np.asarray(theirs.predict(design[:5], which=which))
        assert_allclose(ours.predict(study[:5], which=which), expected, atol=1e-5)
        assert_allclose(ours.predict(design[:5], transform=False, which=which), expected, atol=1e-5)
    assert "Intercept" not in ours.wald_test_terms().table.index


def test_offset_and_exposure(study):
    options = {"offset": study.x / 5, "exposure": study.hours}
    theirs = smf.poisson("visits ~ z + C(g)", study, **options).fit(cov_type="HC0", disp=0)
    data = study.assign(shift=study.x / 5)
    ours = dg.ppi_glm(
        "visits ~ z + C(g)",
        data,
        "visits_llm",
        True,
        family="poisson",
        offset="shift",
        exposure="hours",
        cov_type="HC0",
    )
    expected = theirs.predict(study, **options)
    assert_same(ours.predict(data), expected)
    assert_same(ours.predict(study[["z", "g"]], **options), expected)
    assert_same(ours.predict(), theirs.predict())
    assert_same(ours.predict(data, offset=0, exposure=1), theirs.predict(study))
    assert_allclose(ours.get_margeff().margeff, expected.mean() * theirs.params[1:], rtol=1e-5)
    with pytest.raises(dg.errors.DataError, match="column 'hours' or pass exposure="):
        ours.predict(data.drop(columns="hours"))


@pytest.mark.parametrize("name", ["logit", "mnlogit"])
def test_hypotheses(study, name):
    ours, theirs = both(name, study)
    one, two = ("x = 0.4", "x = k, topic = 1") if name == "logit" else ("y2_x = y3_x", "y2_x = 0, y4_k = 0.1")
    for hypotheses in (one, two, np.eye(ours.params.size)[1:3]):
        found, expected = ours.t_test(hypotheses), theirs.t_test(hypotheses)
        for member in ("effect", "sd", "statistic", "pvalue"):
            assert_same(getattr(found, member), getattr(expected, member), rtol=1e-4)
        assert str(found) == str(expected)
        for use_f in (False, True):
            found, expected = (res.wald_test(hypotheses, use_f=use_f, scalar=True) for res in (ours, theirs))
            assert_allclose([found.statistic, found.pvalue], [expected.statistic, expected.pvalue], rtol=1e-4)


def test_terms(study):
    ours, theirs = both("logit", study)
    for options in (
        {},
        {"skip_single": True, "combine_terms": ["g"], "extra_constraints": [("same", np.eye(7)[3:4] - np.eye(7)[5:6])]},
    ):
        found, expected = (res.wald_test_terms(scalar=True, **options).summary_frame() for res in (ours, theirs))
        pd.testing.assert_frame_equal(found, expected.astype(float), check_dtype=False, rtol=1e-4)


def test_fit_with_clusters(study):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": study.state, "use_correction": False}, "disp": 0}
    theirs = smf.logit("y" + RIGHT, study).fit(**options)
    assert_same(dg.dsl_glm("y" + RIGHT, study, "y_llm", True).fit(**options).bse, theirs.bse)
