"""statsmodels' public members and options: each works, or raises with the statistical reason."""

import inspect
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.errors import OptionError

MODELS = {
    "Logit": ("y", smf.logit, "logit"),
    "OLS": ("score", smf.ols, "ols"),
    "GLM": ("visits", lambda *both: smf.glm(*both, family=sm.families.Poisson()), sm.families.Poisson()),
    "MNLogit": ("grade", smf.mnlogit, "mnlogit"),
}
REASON = "likelihood|true values"
#: A step of statsmodels' own constructor, and a stub that only raises there.
NOT_FOR_USERS = {"initialize", "margeff"}
#: The optimiser's record, and words of our own.
OWN_VALUES = {"method", "mle_retvals", "mle_settings", "cov_kwds", "model", "family"}


@pytest.fixture(scope="module", params=MODELS)
def pair(request, make_study):
    outcome, theirs, family = MODELS[request.param]
    data, formula = make_study(n=500)[::-1], f"{outcome} ~ x + C(g)"
    quiet = {} if request.param == "OLS" else {"disp": 0}
    ours = dg.dsl_glm(formula, data, f"{outcome}_llm", True, family=family, cov_type="HC0")
    return ours, theirs(formula, data).fit(cov_type="HC0", **quiet)


def test_every_member_of_a_result(pair):
    ours, theirs = pair
    for name in {name for name in dir(theirs) if not name.startswith("_")} - NOT_FOR_USERS:
        try:
            value = getattr(ours, name)
        except AttributeError as error:
            assert re.search(f"has no {name}: .*({REASON})", str(error))
            continue
        if callable(value):
            wanted = set(inspect.signature(getattr(theirs._results, name)).parameters)
            # Their stand-ins for **kwargs, and parts of the computation that a caller may supply.
            wanted -= {"args", "kwargs", "invcov", "df_constraints", "ignore", "y_values", "weights"}
            own = inspect.signature(value).parameters
            assert wanted <= set(own) or any(p.kind == p.VAR_KEYWORD for p in own.values()), name
        elif name == "cov_type":
            assert value == theirs.cov_type
        elif name not in OWN_VALUES:
            assert_allclose(value, getattr(theirs._results, name), rtol=1e-5, atol=1e-9, err_msg=name)


def test_the_model(pair):
    ours, theirs = (result.model for result in pair)
    for name in ("exog", "endog", "df_model", "df_resid", "k_constant"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert ours.data.row_labels.equals(theirs.data.row_labels)
    pd.testing.assert_frame_equal(ours.data.orig_exog, theirs.data.orig_exog, atol=1e-12)
    assert ours.fit(use_t=True).use_t
    with pytest.raises(AttributeError, match="likelihood"):
        ours.loglike  # noqa: B018


def test_every_option_of_fit(pair):
    ours, theirs = pair
    defaults = {name: p.default for name, p in inspect.signature(theirs.model.fit).parameters.items()}
    del defaults["kwargs"]
    seen = []
    for options in (defaults, {"method": "bfgs", "start_params": np.ravel(theirs.params), "callback": seen.append}):
        found = ours.fit(**options | {"cov_type": "HC0"})
        assert found.converged and found.mle_retvals["converged"]
        assert_allclose(found.params, theirs.params, rtol=1e-5)
    assert_allclose(seen[-1], np.ravel(theirs.params, order="F"), rtol=1e-5)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize("term", ["g", "C(g, Sum)", "C(g, Treatment('b'))", "C(k > 1)"])
def test_pairwise_tests(study, engine, term):
    theirs = smf.logit(f"y ~ x + {term}", study).fit(cov_type="HC0", disp=0).t_test_pairwise(term, ["hs", "bonferroni"])
    if engine == "formulaic":
        term = term.replace("Sum", "contr.sum").replace("Treatment", "contr.treatment")
    res = dg.dsl_glm(f"y ~ x + {term}", study, "y_llm", True, cov_type="HC0", engine=engine)
    found = res.t_test_pairwise(term, ["hs", "bonferroni"])
    pd.testing.assert_frame_equal(found.result_frame, theirs.result_frame, rtol=1e-5)
    with pytest.raises(OptionError, match="not a single factor"):
        res.t_test_pairwise("x")


@pytest.mark.filterwarnings("ignore::debiasglm.errors.FewLabelsWarning")
@pytest.mark.parametrize("cov_type", ["HC1", "HC2", "HC3", "HAC", "cluster"])
def test_other_covariances_of_least_squares(study, cov_type):
    two_ways = {"groups": study[["state", "k"]].to_numpy(), "use_correction": False}
    keywords = {"HAC": {"maxlags": 3}, "cluster": two_ways}.get(cov_type, {})
    ours, theirs = dg.dsl_glm("score ~ x", study, "score_llm", True, family="ols"), smf.ols("score ~ x", study)
    found, expected = (model.fit(cov_type=cov_type, cov_kwds=keywords) for model in (ours, theirs))
    assert_allclose(found.conf_int(), expected.conf_int(), rtol=1e-7)
    found, expected = (model.fit().get_robustcov_results(cov_type, **keywords) for model in (ours, theirs))
    assert_allclose(found.bse, expected.bse, rtol=1e-7)
    assert found.use_t


def test_lags_stay_with_their_covariance(study):
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R").fit(cov_type="HAC", cov_kwds={"maxlags": 2})
    assert res.fit() is res.fit(cov_type="HAC") is res
    assert "up to 2 apart" in " ".join(str(res.summary()).split())
    assert res.fit(cov_type="default").cov_type == "small-sample"


def test_pairwise_tests_in_each_class(study):
    res = dg.ppi_glm("grade ~ g", study, "grade_llm", "R", family="mnlogit")
    table = res.t_test_pairwise("g").result_frame
    assert table.loc["3: c-b", "coef"] == pytest.approx(res.params.loc["g[T.c]", 1] - res.params.loc["g[T.b]", 1])


def test_rows_are_refused_where_their_true_values_are_unknown(study):
    model = dg.dsl_glm("y ~ topic", study, {"y": "y_llm", "topic": "topic_llm"}, "R").model
    for name in ("exog", "endog"):
        assert not hasattr(model, name)
        with pytest.raises(OptionError, match="unlabelled rows lack"):
            getattr(model, name)


def test_a_transform_of_the_coefficients(study):
    res = dg.dsl_glm("y ~ x + z", study, "y_llm", "R")
    assert_allclose(res.transform(np.exp).bse, np.exp(res.params) * res.bse, rtol=1e-6)
    assert res.transform(lambda b: b.x - b.z).pvalues.item() == pytest.approx(res.t_test("x = z").pvalue, rel=1e-6)
    classes = dg.ppi_glm("grade ~ x", study, "grade_llm", "R", family="mnlogit")
    assert_allclose(classes.transform(lambda b: 2 * b).bse, 2 * classes.tidy().se, rtol=1e-6)
    margins = res.get_margeff()
    assert margins.transform(lambda effect: -effect.x).bse.item() == pytest.approx(margins.margeff_se[0])


def test_a_slim_summary_and_a_distribution(study):
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R")
    slim = str(res.summary(slim=True))
    assert f"{res.params['x']:.4f}" in slim and "No. Labelled" in slim and "Sampling" not in slim
    assert_allclose(res.get_distribution(study[:3]).mean(), res.predict(study[:3]))


def test_saving_as_statsmodels_does(study, tmp_path):
    res, path = dg.dsl_glm("y ~ center(x)", study, "y_llm", "R"), tmp_path / "fit.pickle"
    before, expected = str(res.summary()), res.predict(study)
    res.save(path, remove_data=True)
    assert res.model.exog.shape == (len(study), 2)
    res.remove_data()
    for other in (res, sm.load(path), pickle.loads(path.read_bytes())):
        assert str(other.summary()) == before
        assert_allclose(other.predict(study), expected)
        assert not hasattr(other.model, "exog")


@pytest.mark.parametrize(("outcome", "family"), [("y", "logit"), ("grade", "mnlogit")])
def test_the_advice_for_a_dask_frame_runs(study, outcome, family):
    frame = pytest.importorskip("dask.dataframe").from_pandas(study, npartitions=3)
    res = dg.dsl_glm(f"{outcome} ~ x + g", study, f"{outcome}_llm", "R", family=family)
    with pytest.raises(OptionError, match="map_partitions") as caught:
        res.predict(frame)
    advice = str(caught.value).split("use ")[1].removesuffix(".")
    assert_allclose(eval(advice, {"frame": frame, "res": res}).compute(), res.predict(study))
