"""The default learner, several predictions, and scikit-learn learners."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from simulations import Study, cluster_study, covariate_study, covariates, family_study, label, panel_study, repeat
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import debiasglm as dg
from debiasglm.errors import OptionError

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
EXPERT = partial(dg.ppi_glm, lam=0)


def gain(fit, baseline, make, labels=200, reps=120):
    """The baseline's mean squared error over the fit's, as a geometric mean."""
    return np.exp(
        2 * np.log(repeat(baseline, make, labels, reps)["rmse"] / repeat(fit, make, labels, reps)["rmse"]).mean()
    )


def logit_with(**columns):
    def make(random):
        study = family_study("logit", random)
        data = study.data.assign(**{name: value(study.data, random) for name, value in columns.items()})
        return replace(study, data=data)

    return make


def test_dsl_beats_ppi_when_errors_depend_on_covariates():
    def biased(data, random):
        """Where d is 1, the model invents most events; elsewhere it misses most."""
        return np.where(random.random(len(data)) < 0.55, data["d"], data["y"])

    assert gain(dg.dsl_glm, dg.ppi_glm, logit_with(guess=biased), reps=80) > 1.1


@BOTH
@pytest.mark.parametrize(
    "guess",
    [lambda d, r: r.integers(2, size=len(d)), lambda d, r: 1, lambda d, r: 1 - d["guess"]],
    ids=["noise", "constant", "inverted"],
)
def test_a_useless_prediction_costs_under_five_percent(fit, guess):
    assert gain(fit, EXPERT, logit_with(guess=guess)) > 1 / 1.05


def test_dsl_learns_from_an_inverted_prediction():
    options = label(logit_with()(np.random.default_rng(0)), np.random.default_rng(0), 300)
    inverted = options | {"data": options["data"].assign(guess=lambda frame: 1 - frame["guess"])}
    assert_allclose(dg.dsl_glm(**inverted).params, dg.dsl_glm(**options).params, atol=1e-7)


@BOTH
def test_eight_near_duplicates_with_100_labels_do_not_hurt(fit):
    copies = {f"copy{i}": lambda d, r: np.where(r.random(len(d)) < 0.03, 1 - d["guess"], d["guess"]) for i in range(7)}
    several = lambda **options: fit(**options | {"pred": ["guess", *copies]})  # noqa: E731
    assert gain(several, fit, logit_with(**copies), 100) > 0.93


def test_many_useless_features_do_not_hurt():
    noise = {f"noise{i}": lambda d, r: r.normal(size=len(d)) for i in range(40)}
    assert gain(partial(dg.dsl_glm, features=list(noise)), dg.dsl_glm, logit_with(**noise), reps=60) > 0.93


@BOTH
def test_a_second_prediction_on_any_scale_helps(fit):
    random = np.random.default_rng(0)
    options = label(logit_with(score=lambda d, r: 3 * d["y"] + r.normal(size=len(d)))(random), random, 400)
    both = options | {"pred": ["guess", "score"]}
    assert (fit(**both).bse < 0.9 * fit(**options).bse).all()
    rescaled = both | {"data": both["data"].assign(score=lambda frame: 100 - 40 * frame["score"])}
    assert_allclose(fit(**rescaled).params, fit(**both).params, atol=1e-7)


@pytest.mark.parametrize("family", ["logit", "probit", "ols", "poisson", "gamma", "quantile"])
@pytest.mark.parametrize("learner", ["auto", DummyRegressor()])
def test_the_estimate_is_consistent_however_wrong_the_learner(family, learner):
    """The truth bends in x and in the prediction, and pi follows both; the target is the fit on all labels."""
    random, size = np.random.default_rng(0), 60_000
    data = covariates(random, size).assign(guess=random.normal(size=size))
    bend = np.sin(2 * data["guess"]) + 0.5 * data["x"] - 0.3 * data["x"] ** 2 + data["guess"] * data["d"] * 0.7
    noisy = bend + 0.5 * random.normal(size=size)
    data["y"] = {"logit": noisy > 0, "probit": noisy > 0, "poisson": random.poisson(np.exp(bend / 2))}.get(
        family, np.exp(noisy / 2)
    )
    data["pi"] = 0.05 + 0.4 * expit(3 * data["guess"] - 2 * data["x"])
    data["R"] = random.random(size) < data["pi"]
    target = dg.dsl_glm("y ~ x + d", data, "guess", True, family=family).params
    result = dg.dsl_glm("y ~ x + d", data, "guess", "R", "pi", family=family, learner=learner)
    assert (np.abs(result.params - target) < 3 * result.bse).all()
    assert (result.bse < 0.05).all()


@BOTH
def test_survey_weights_reach_the_weighted_target_and_their_scale_is_moot(fit):
    random, size = np.random.default_rng(0), 60_000
    data = covariates(random, size).assign(w=np.where(random.random(size) < 0.3, 6.0, 1.0), R=np.arange(size) < 8000)
    data["y"] = 1 * (np.where(data["w"] > 1, 1, -1) + 0.5 * data["x"] + random.logistic(size=size) > 0)
    data["guess"] = np.where(random.random(size) < 0.3, 1 - data["y"], data["y"])
    target = smf.glm("y ~ x", data, family=sm.families.Binomial(), var_weights=data["w"]).fit(cov_type="HC0")
    complete = fit("y ~ x", data, "guess", True, weights="w", cov_type="HC0")
    assert_allclose([complete.params, complete.bse], [target.params, target.bse], rtol=1e-6)
    result = fit("y ~ x", data, "guess", "R", weights="w")
    assert (np.abs(result.params - target.params) < 3 * result.bse).all()
    assert abs(fit("y ~ x", data, "guess", "R").params.iloc[0] - target.params.iloc[0]) > 10 * result.bse.iloc[0]
    assert_allclose(fit("y ~ x", data.assign(w=data["w"] * 1e4), "guess", "R", weights="w").tvalues, result.tvalues)


@BOTH
def test_a_fully_labelled_stratum_is_fine(fit):
    data = dg.datasets.simulate(3000, 3000).assign(pi=lambda frame: np.where(frame["x3"] == 1, 1, 0.2))
    data["R"] = np.random.default_rng(0).random(3000) < data["pi"]
    result, target = fit("y ~ x1 + x3", data, "y_llm", "R", "pi"), smf.logit("y ~ x1 + x3", data).fit(disp=0)
    assert (np.abs(result.params - target.params) < 2 * result.bse).all()
    assert (result.bse < 2 * target.bse).all()


def checkerboard(random):
    """An outcome that a forest can learn from two features and a linear learner cannot."""
    data = covariates(random, 2000).assign(a=random.normal(size=2000), b=random.normal(size=2000))
    return Study(data.assign(y=1 * (data["a"] * data["b"] > 0)), "y ~ x", [0, 0], {"features": ["a", "b"]})


def test_a_forest_works_from_features_alone_and_is_seeded():
    options = label(checkerboard(np.random.default_rng(0)), np.random.default_rng(0), 400)
    forest = ExtraTreesClassifier(15)
    first, again = dg.dsl_glm(**options, learner=forest), dg.dsl_glm(**options, learner=forest)
    assert (first.bse < 0.7 * dg.dsl_glm(**options).bse).all()
    assert first.params.equals(again.params)
    assert not first.params.equals(dg.dsl_glm(**options, learner=forest, seed=1).params)
    assert not hasattr(forest, "estimators_")
    assert "ExtraTreesClassifier" in str(first.summary())


def test_a_learner_that_memorises_still_covers():
    run = repeat(partial(dg.dsl_glm, learner=KNeighborsRegressor(1)), partial(family_study, "logit", size=800), 200, 50)
    assert run["coverage"].mean() >= 0.92


class Spy(LinearRegression):
    """Fails if it predicts a row of a cluster that it was trained on; the last input is the cluster."""

    def fit(self, x, y):
        self.seen_ = set(x[:, -1])
        return super().fit(x, y)

    def predict(self, x):
        assert self.seen_.isdisjoint(x[:, -1])
        return super().predict(x)


def test_folds_keep_clusters_whole():
    options = label(cluster_study(np.random.default_rng(0)), np.random.default_rng(0), 300)
    options |= {"learner": Spy(), "features": "group"}
    dg.dsl_glm(**options)
    with pytest.raises(AssertionError):
        dg.dsl_glm(**options | {"cluster": None})


@pytest.mark.parametrize(
    ("make", "learner"),
    [
        (partial(family_study, "mnlogit"), LogisticRegression()),
        (partial(family_study, "ordinal"), LinearRegression()),
        (partial(family_study, "logit"), LinearSVC()),
        (partial(covariate_study, "categorical"), LogisticRegression()),
        (partial(covariate_study, "continuous"), LinearRegression()),
        (partial(panel_study, "t", levels=200), LinearRegression()),
    ],
)
def test_learners_suit_every_kind_of_variable(make, learner):
    study = make(np.random.default_rng(0))
    result = dg.dsl_glm(**label(study, np.random.default_rng(0), 600), learner=learner)
    params, bse = (np.asarray(values).ravel(order="F") for values in (result.params, result.bse))
    assert (np.abs(params - study.truth) < 3.5 * bse).all()
    assert isinstance(result.compare(), pd.DataFrame)


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (dg.dsl_glm, {"learner": None, "pred": ["y_llm", "p_llm"]}, "cannot use several"),
        (dg.dsl_glm, {"learner": None, "pred": "x4"}, "not on the scale"),
        (dg.dsl_glm, {"learner": "atuo"}, "Did you mean 'auto'"),
        (dg.dsl_glm, {"learner": LogisticRegression}, "scikit-learn estimator"),
        (dg.dsl_glm, {"learner": LogisticRegression(), "family": "ols"}, "is a classifier"),
        (dg.ppi_glm, {"lam": 1.5}, "from 0"),
        (dg.ppi_glm, {"lam": float("nan")}, "from 0"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(fit, options, message):
    with pytest.raises(OptionError, match=message):
        fit("y ~ x1", dg.datasets.simulate(1000, 200), **{"pred": "y_llm"} | options)


@BOTH
@pytest.mark.parametrize("family", ["ols", "poisson"])
@pytest.mark.parametrize("code", [-999, 9999])
def test_a_missing_code_that_no_labelled_row_shows_is_a_missing_prediction(fit, family, code):
    options = label(family_study(family, np.random.default_rng(0)), np.random.default_rng(0), 300)
    data = options.pop("data")
    failed = data.index.isin(data.index[~data["R"]][:20])
    coded, blank = (fit(data=data.assign(guess=data["guess"].mask(failed, v)), **options) for v in (code, np.nan))
    assert_allclose([coded.params, coded.bse], [blank.params, blank.bse])
    assert coded.agreement["unusable"].iloc[0] == 20


def test_a_number_like_a_code_is_an_answer_among_others_of_its_size():
    options = label(family_study("ols", np.random.default_rng(0)), np.random.default_rng(0), 300)
    data = options.pop("data").assign(guess=lambda frame: (70 + 10 * frame["guess"]).round())
    assert (data["guess"] == 99).any()
    assert dg.dsl_glm(data=data, **options).agreement["unusable"].iloc[0] == 0


@pytest.mark.parametrize("family", ["logit", "poisson", "mnlogit", "ordinal"])
def test_the_order_of_the_terms_changes_no_estimate(family):
    options = label(family_study(family, np.random.default_rng(0)), np.random.default_rng(0), 200)
    first, second = (dg.dsl_glm(**options | {"formula": f}).tidy() for f in ("y ~ x + d", "y ~ d + x"))
    assert_allclose(first.sort_index(), second.sort_index(), atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "width"),
    [
        *(("y ~ x", family, 130) for family in ("ols", "poisson", "gamma", "logit")),
        ("out ~ y + x", "ols", 130),
        ("y ~ x", "ols", 450),  # more than the learner keeps
    ],
)
@pytest.mark.parametrize("is_useful", [True, False])
def test_more_features_than_labels_leak_no_label_and_lose_no_precision(formula, family, width, is_useful):
    errors = []
    for random in map(np.random.default_rng, range(10)):
        x, trait, noise = random.normal(size=(3, 600))
        index = x + trait + noise / 3
        y = {"poisson": random.poisson(np.exp(index / 2 + 1)), "gamma": np.exp(index / 2), "logit": 1 * (index > 0)}
        features = pd.DataFrame(is_useful * trait[:, None] + 3 * random.normal(size=(600, width))).add_prefix("f")
        data = features.assign(x=x, y=y.get(family, index), out=index + random.normal(size=600), R=np.arange(600) < 80)
        data["guess"] = data["y"].mask(random.random(600) < 0.5, random.permutation(data["y"]))
        fit = partial(dg.dsl_glm, formula, data, {"y": "guess"}, family=family)
        ours, plain, whole = fit("R", features=list(features)), fit("R"), fit(True)
        noise = np.sqrt(np.maximum(ours.bse**2 - whole.bse**2, 1e-12))
        errors.append([(ours.params - whole.params) / noise, ours.bse / plain.bse])
    standardised, widths = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert standardised < 1.5
    assert widths < (0.98 if is_useful else 1.1)


@pytest.mark.parametrize("family", ["ols", "poisson"])
def test_features_of_the_few_labelled_clusters_do_not_pass_their_noise_for_signal(family):
    def study(random):
        group = np.arange(3000) // 15
        x, shock, *features = random.normal(size=(17, 200))[:, group]
        y = x / 2 + shock / 2
        y = random.poisson(np.exp(y - 1 / 8 + 1)) if family == "poisson" else y + 1 + random.normal(size=3000) / 2
        guess = np.where(random.random(3000) < 0.35, random.permutation(y), y)
        data = pd.DataFrame(np.transpose(features)).add_prefix("f").assign(y=y, guess=guess, x=x, group=group)
        return Study(data, "y ~ x", [1, 0.5], {"family": family, "pred": "guess", "cluster": "group"})

    wide = repeat(partial(dg.dsl_glm, features=[f"f{i}" for i in range(15)]), study, 300, 100, "clusters")
    assert wide["coverage"].min() >= 0.9
    assert (wide["rmse"] < 1.25 * repeat(dg.dsl_glm, study, 300, 100, "clusters")["rmse"]).all()
