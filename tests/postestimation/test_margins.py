"""Marginal effects and average predictions where statsmodels has no answer to compare with."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime

import debiasglm as dg
from debiasglm.errors import OptionError

INVERSE = sm.families.Gamma(sm.families.links.InversePower())
CASES = [("grade", "mnlogit"), ("grade", "ordinal"), ("cost", "gamma"), ("score", "ols"), ("score", "quantile")]


@pytest.mark.parametrize("method", ["dydx", "dyex", "eyex"])
@pytest.mark.parametrize(("outcome", "family"), [*CASES, ("cost", INVERSE)])
def test_effects_and_errors_follow_from_predictions(study, outcome, family, method):
    study["score"], study["score_llm"], study["cost"] = study.score + 9, study.score_llm + 9, study.cost * 1e4
    res = dg.dsl_glm(f"{outcome} ~ z + topic", study, f"{outcome}_llm", "R", family=family)
    dummy = method == "dydx"

    def effects(params):
        def mean(z, topic):
            values = res.model.predict(params, np.column_stack([np.ones(len(study)), z, topic]))
            return np.reshape(np.log(values) if method == "eyex" else values, (len(study), -1))

        z, topic = study.z.to_numpy(), study.topic.to_numpy()
        step = 1e-3 * (z if method.endswith("ex") else np.ones_like(z))
        slope = (mean(z + step, topic) - mean(z - step, topic)) / 2e-3
        change = (
            mean(z, 1 + 0 * z) - mean(z, 0 * z) if dummy else (mean(z, 1.001 * topic) - mean(z, 0.999 * topic)) * 500
        )
        return np.column_stack([slope.mean(axis=0), change.mean(axis=0)]).ravel()

    params, se = (np.ravel(values, order="F") for values in (res.params, res.bse))
    gradient = approx_fprime(0 * params, lambda move: effects(params + se * move), 1e-3, centered=True) / se
    found = res.get_margeff(method=method, dummy=dummy)
    assert_allclose(found.margeff.ravel(order="F"), effects(params), rtol=1e-4, atol=1e-8)
    assert_allclose(found.margeff_cov, gradient @ res.cov_params().to_numpy() @ gradient.T, rtol=2e-3, atol=1e-9)


@pytest.mark.parametrize("at", ["overall", "mean", "median"])
def test_survey_weights_count_as_repeated_rows(study, at):
    res = dg.dsl_glm("y ~ x + z + topic", study, "y_llm", True, weights="w")
    repeated = smf.logit("y ~ x + z + topic", study.loc[study.index.repeat(study.w)]).fit(disp=0)
    assert_allclose(res.get_margeff(at).margeff, repeated.get_margeff(at).margeff, rtol=1e-6)
    assert res.get_prediction(average=True).predicted[0] == pytest.approx(np.average(study.y, weights=study.w))


@pytest.mark.parametrize("fit", [dg.dsl_glm, dg.ppi_glm])
def test_averages_over_a_predicted_covariate_are_unbiased_and_their_errors_right(make_study, fit):
    """The LLM overstates the topic, and more so where labels are scarce. The covariates stay fixed."""
    data, random = make_study(3000), np.random.default_rng(1)
    data["topic_llm"] = np.where(random.random(len(data)) < np.where(data.x < 0, 0.5, 0.1), 1, data.topic)
    data["pi"] = np.where(data.x < 0, 0.08, 0.2)
    rate = np.exp(1 + 0.8 * data.topic + 0.1 * data.x)

    def measures(res):
        mean, overall, centre = res.get_prediction(average=True), res.get_margeff(), res.get_margeff("mean")
        values = [mean.predicted[0], overall.margeff[0], centre.margeff[0]]
        return values, [mean.se[0], overall.margeff_se[0], centre.margeff_se[0]]

    options = {"formula": "visits ~ topic + x", "pred": {"topic": "topic_llm"}, "family": "poisson"}
    truth = [rate.mean(), 0.8 * rate.mean(), 0.8 * np.exp(np.log(rate).mean())]
    draws = (data.assign(R=random.random(len(data)) < data.pi, visits=random.poisson(rate)) for _ in range(200))
    values, errors = np.array([measures(fit(data=d, labeled="R", pi="pi", **options)) for d in draws]).swapaxes(0, 1)
    spread = values.std(axis=0)
    assert (np.abs(values.mean(axis=0) - truth) < 0.3 * spread).all()
    assert_allclose(errors.mean(axis=0) / spread, 1.08, atol=0.2)  # the default covariance errs on the wide side


def test_a_complete_sample_uses_true_covariates(study):
    res = dg.dsl_glm("y ~ x * topic", study, {"topic": "topic_llm"}, True, cov_type="HC0")
    expected = smf.logit("y ~ x * topic", study).fit(cov_type="HC0", disp=0)
    assert_allclose(res.predict(), expected.predict(), rtol=1e-6)
    assert_allclose(res.get_margeff(dummy=True).margeff_se, expected.get_margeff(dummy=True).margeff_se, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"learner": None}, {"cluster": "state"}, {"weights": "w"}])
def test_a_predicted_dummy_changes_from_zero_to_one(study, options):
    res = dg.dsl_glm("y ~ x + topic", study, {"topic": "topic_llm"}, "R", **options)
    change = res.predict(study.assign(topic=1)) - res.predict(study.assign(topic=0))
    expected = np.average(change, weights=study.w if "weights" in options else None)
    found = res.get_margeff(dummy=True)
    assert found.margeff[1] == pytest.approx(expected, rel=1e-6)
    assert np.linalg.eigvalsh(found.margeff_cov).min() > 0


def test_rows_of_the_sample_need_true_covariates(study):
    res = dg.dsl_glm("y ~ x + topic", study, {"topic": "topic_llm"}, "R")
    for ask in (res.predict, res.get_prediction, lambda: res.get_margeff("all"), lambda: res.get_margeff("median")):
        with pytest.raises(OptionError, match="needs the true 'topic'"):
            ask()


def test_atexog_by_name_and_units(study):
    res = dg.dsl_glm("y ~ x + z", study, "y_llm", "R")
    assert_allclose(res.get_margeff(atexog={"z": 2}).margeff, res.get_margeff(atexog={2: 2}).margeff)
    scaled = dg.dsl_glm("y ~ x + z", study.assign(z=study.z * 1e-14), "y_llm", "R")
    assert_allclose(scaled.get_margeff(dummy=True).tvalues, res.get_margeff().tvalues, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "means"}, "Did you mean 'mean'"),
        ({"method": "eyex", "dummy": True}, "cannot be combined"),
        ({"at": "zero", "atexog": {"x": 1}}, "cannot be combined"),
        ({"atexog": {"xx": 1}}, "Did you mean 'x'"),
        ({"atexog": np.ones(5)}, "2 columns"),
    ],
)
def test_refusals(study, options, message):
    with pytest.raises(ValueError, match=message):
        dg.dsl_glm("y ~ x", study, "y_llm", "R").get_margeff(**options)


def test_absorbed_effects_cannot_predict(study):
    res = dg.dsl_glm("score ~ x", study, "score_llm", "R", family="ols", absorb="state")
    assert list(res.params.index) == list(res.wald_test_terms().table.index) == ["x"]
    for ask in (res.predict, res.get_prediction, res.get_margeff):
        with pytest.raises(OptionError, match="fixed effects of 'state'"):
            ask()
