"""Studies in which a careless default gives a wrong estimate or too short an interval."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from simulations import Study, family_study, label, repeat

import debiasglm as dg
from debiasglm.errors import IdentificationError

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
pytestmark = pytest.mark.filterwarnings("ignore::debiasglm.errors.DebiasWarning")


def test_many_classes_are_not_shrunk():
    slopes, ratios = np.linspace(0, 1.5, 9), []
    for random in map(np.random.default_rng, range(15)):
        x = random.normal(size=3000)
        y = (np.outer(x, slopes) + random.gumbel(size=(3000, 9))).argmax(axis=1)
        data = pd.DataFrame({"x": x, "y": y, "guess": np.where(random.random(3000) < 0.9, y, y[::-1])})
        found = dg.dsl_glm("y ~ x", data, "guess", data.index < 300, family="mnlogit").params.loc["x"].to_numpy()
        ratios.append(found @ slopes[1:] / (slopes @ slopes))
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_an_accurate_rating_is_not_shrunk():
    def rating(random):
        x, cuts = random.normal(size=3000), np.linspace(-2.5, 2.5, 6)
        y = np.digitize(1.5 * x + random.logistic(size=3000), cuts)
        guess = np.clip(y + random.choice([-1, 0, 1], 3000, p=[0.015, 0.97, 0.015]), 0, 6)
        data = pd.DataFrame({"x": x, "y": y, "guess": guess})
        return Study(data, "y ~ x", [1.5, -2.5, *[0] * 5], {"family": "ordinal", "pred": "guess"})

    run = repeat(dg.dsl_glm, rating, 200, 40)
    assert abs(run["bias"][0]) < 0.45
    assert run["coverage"].mean() >= 0.92


@BOTH
@pytest.mark.parametrize("family", ["logit", "probit"])
def test_a_skewed_covariate_on_which_the_model_is_wrong(fit, family):
    random, size = np.random.default_rng(0), 30_000
    trait = random.normal(size=size)
    y = 1 * (random.random(size) < expit(trait))
    table = pd.DataFrame({"x": np.exp(1.2 * trait.clip(max=2.5)), "y": y, "guess": y ^ (random.random(size) < 0.15)})
    truth = getattr(smf, family)("y ~ x", table).fit(disp=0).params.tolist()

    def redrawn(random):
        rows = table.sample(3000, replace=True, random_state=random, ignore_index=True)
        return Study(rows, "y ~ x", truth, {"family": family, "pred": "guess"})

    assert repeat(fit, redrawn, 300, 100)["coverage"].min() >= 0.89


@pytest.mark.parametrize("family", ["poisson", "gamma", "ols"])
def test_a_nearly_perfect_prediction_of_a_skewed_amount_serves_dsl_as_well_as_ppi(family):
    errors = []
    for random in map(np.random.default_rng, range(50)):
        x = random.normal(size=4000)
        y = random.poisson(np.exp(0.5 * x) * random.gamma(0.4, 2.5, 4000)) + (family == "gamma")
        data = pd.DataFrame({"x": x, "y": y, "guess": y + (random.random(4000) < 0.05)})
        call = {"formula": "y ~ x", "data": data, "pred": "guess", "family": family}
        whole = dg.dsl_glm(**call, labeled=True).params
        errors.append([fit(**call, labeled=data.index < 200).params - whole for fit in (dg.dsl_glm, dg.ppi_glm)])
    dsl, ppi = np.mean(np.square(errors), axis=(0, 2))
    assert dsl < 1.3 * ppi


@BOTH
@pytest.mark.parametrize(("family", "most"), [("ols", 1), ("poisson", 1), ("poisson", 3)])
def test_rare_events_that_the_prediction_misses_and_few_labels_show(fit, family, most):
    def rare(random):
        y = (random.random(5000) < 0.03) * random.integers(1, most + 1, 5000)
        guess = np.where(y, y * (random.random(5000) < 0.7), random.random(5000) < 0.02)
        mean = 0.03 * (most + 1) / 2
        data = pd.DataFrame({"y": y, "guess": guess, "pi": np.where(guess, 0.5, 0.02)})
        return Study(data, "y ~ 1", [mean if family == "ols" else np.log(mean)], {"family": family, "pred": "guess"})

    hits = []
    for random in map(np.random.default_rng, range(80)):
        study = rare(random)
        drawn = random.random(5000) < study.data["pi"]
        low, high = fit("y ~ 1", study.data, labeled=drawn, pi="pi", **study.options).conf_int().iloc[0]
        hits.append(low < study.truth[0] < high)
    assert np.mean(hits) >= 0.88


@BOTH
@pytest.mark.parametrize("below", [0.49, 0.51, 0.6])
def test_the_interval_of_a_ratings_median_holds_it_even_beside_a_jump(fit, below):
    hits, widths = [], []
    for random in map(np.random.default_rng, range(15)):
        y = random.choice([1.0, 2, 3, 4], 3000, p=[0.2, below - 0.2, 0.8 - below, 0.2])
        data = pd.DataFrame({"y": y, "guess": np.where(random.random(3000) < 0.85, y, y[::-1])})
        result = fit("y ~ 1", data, "guess", data.index < 600, family="quantile")
        low, high = result.conf_int().iloc[0]
        hits.append(low <= (2 if below > 0.5 else 3) <= high)
        widths.append(high - low)
    assert np.mean(hits) >= 0.85
    assert below < 0.6 or (np.median(widths) < 0.3 and result.params.iloc[0] == pytest.approx(2, abs=1e-3))


@pytest.mark.parametrize("q", [0.3, 0.75])
def test_a_quantile_of_counts_by_group_is_that_of_statsmodels(q):
    random = np.random.default_rng(0)
    group = random.integers(2, size=2000)
    data = pd.DataFrame({"g": group, "y": random.poisson(2 + 3 * group), "guess": 0})
    ours = dg.dsl_glm("y ~ g", data, "guess", True, family="quantile", q=q)
    assert_allclose(ours.params, smf.quantreg("y ~ g", data).fit(q=q).params, atol=1e-3)


def by_state(random, treated=2):
    state = np.repeat(np.arange(30), 50)
    y = random.normal(random.normal(size=30)[state])
    data = pd.DataFrame({"state": state, "treated": 1 * (state < treated), "y": y, "guess": random.normal(y, 0.4)})
    return Study(data, "y ~ treated", [0, 0], {"family": "ols", "pred": "guess", "cluster": "state"})


@BOTH
@pytest.mark.parametrize(
    "formula", ["y ~ treated", "y ~ I(1 - treated)", "y ~ treated:guess2", "y ~ treated:guess2 | state"]
)
def test_a_term_that_varies_in_one_cluster_is_refused_by_name(fit, formula):
    options = label(by_state(np.random.default_rng(0), 1), np.random.default_rng(0), 400) | {"formula": formula}
    options["data"]["guess2"] = np.arange(1500) % 2
    with pytest.raises(IdentificationError, match=r"treated.* only one cluster of 'state'"):
        fit(**options)


@BOTH
def test_two_treated_clusters_have_few_degrees_of_freedom(fit):
    result = fit(**label(by_state(np.random.default_rng(0)), np.random.default_rng(0), 400))
    assert result.df["treated"] < 2 < 20 < result.df["Intercept"]
    assert repeat(fit, by_state, 400, 80)["coverage"].min() >= 0.9


@BOTH
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_small_group_whose_predictions_are_worse(fit, is_binary):
    def small(random):
        rare = 1 * (np.arange(3000) % 40 == 0)
        y = random.normal(size=3000)
        data = pd.DataFrame({"rare": rare, "y": y, "guess": random.normal(y + rare, 0.5 + rare)})
        if is_binary:
            data = data.assign(y=1 * (y > 0), guess=1 * (y > 0) ^ (random.random(3000) < 0.12 + 0.15 * rare))
        return Study(data, "y ~ rare", [is_binary / 2, 0], {"family": "ols", "pred": "guess"})

    assert repeat(fit, small, 200, 150)["coverage"].min() >= 0.91


@BOTH
def test_a_rounded_pi_changes_nothing(fit):
    call = partial(fit, **label(family_study("logit", np.random.default_rng(0), 4000), np.random.default_rng(0), 200))
    assert_allclose(call(pi=0.0501).tidy(), call().tidy())


def test_a_rare_share_is_not_pulled_toward_one_half():
    shares = []
    for random in map(np.random.default_rng, range(300)):
        y = 1 * (random.random(1000) < 0.1)
        data = pd.DataFrame({"y": y, "guess": y ^ (random.random(1000) < 0.3)})
        if y[:50].any():
            shares.append(expit(dg.dsl_glm("y ~ 1", data, "guess", data.index < 50).params.iloc[0]))
    assert np.mean(shares) == pytest.approx(0.1, abs=0.008)


def test_a_familys_own_variance_is_used():
    data, family = family_study("gamma", np.random.default_rng(0), 500).data, sm.families.Poisson()
    family.variance = sm.families.varfuncs.mu_squared
    theirs = smf.glm("y ~ x", data, family=family).fit(tol=1e-12)
    assert_allclose(dg.dsl_glm("y ~ x", data, "guess", True, family=family).params, theirs.params, atol=1e-6)
