from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulations import Study, cluster_study, covariates, family_study, label, repeat

import debiasglm as dg

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
pytestmark = pytest.mark.filterwarnings("ignore::debiasglm.errors.FewLabelsWarning")


def test_with_every_row_labelled_the_default_is_hc3():
    study = family_study("ols", np.random.default_rng(0), 60)
    ours = dg.dsl_glm(study.formula, study.data, labeled=True, **study.options)
    assert_allclose(ours.bse, smf.ols(study.formula, study.data).fit(cov_type="HC3").bse)


def test_plain_clustered_errors_are_those_of_statsmodels():
    study = cluster_study(np.random.default_rng(0))
    groups = {"groups": study.data["group"], "use_correction": False}
    theirs = smf.probit(study.formula, study.data).fit(disp=0, cov_type="cluster", cov_kwds=groups)
    assert_allclose(
        dg.dsl_glm(study.formula, study.data, labeled=True, **study.options, cov_type="HC0").bse, theirs.bse
    )


def test_default_clustered_errors_are_close_to_the_jackknife():
    data = cluster_study(np.random.default_rng(0), 12, 40).data
    full = smf.ols("y ~ x + d", data).fit().params
    moves = np.array([smf.ols("y ~ x + d", data[data["group"] != g]).fit().params - full for g in range(12)])
    ours = dg.dsl_glm("y ~ x + d", data, "guess", True, family="ols", cluster="group")
    assert_allclose(ours.bse, np.sqrt((moves**2).sum(axis=0)), rtol=0.05)
    assert ours.df_resid == 11


@BOTH
@pytest.mark.parametrize(("design", "clusters", "rows"), [("equal", 25, 60), ("clusters", 100, 15)])
def test_coverage_with_25_labelled_clusters(fit, design, clusters, rows):
    run = repeat(fit, partial(cluster_study, clusters=clusters, rows=rows), 375, 200, design)
    assert run["failures"] == 0
    assert 0.93 <= run["coverage"].mean() <= 0.985


def test_ignoring_those_clusters_would_not_cover():
    run = repeat(lambda cluster, **options: dg.dsl_glm(**options), cluster_study, 375, 60)
    assert run["coverage"].mean() < 0.9


def rare_outcome(random):
    """A 10% outcome, a heavy-tailed covariate and a prediction that seldom errs."""
    data = covariates(random, 2000).assign(x=lambda frame: np.exp(0.7 * frame["x"]))
    y = 1 * (-3 + 0.4 * data["x"] + 0.5 * data["d"] + random.logistic(size=2000) > 0)
    guess = 1 * (random.random(2000) < np.where(y, 0.75, 0.02))
    return Study(data.assign(y=y, guess=guess), "y ~ x + d", [-3, 0.4, 0.5], {"pred": "guess"})


@pytest.mark.parametrize(("fit", "labels"), [(dg.dsl_glm, 50), (dg.ppi_glm, 100)])
def test_coverage_with_few_labels_of_a_rare_outcome(fit, labels):
    default = repeat(fit, rare_outcome, labels, 250)
    assert default["coverage"].min() >= 0.93
    assert repeat(partial(fit, cov_type="HC0"), rare_outcome, labels, 250)["coverage"].min() < default["coverage"].min()


@BOTH
def test_joint_wald_tests_keep_their_size(fit):
    rejected = []
    for seed in range(250):
        random = np.random.default_rng(seed)
        study = rare_outcome(random)
        result = fit(**label(study, random, 200))
        rejected.append(result.wald_test((np.eye(3), np.array(study.truth)), scalar=True).pvalue < 0.05)
    assert np.mean(rejected) <= 0.075


def test_an_estimated_pi_is_allowed_for():
    """A prediction that is off in level adds no noise once n/N is known, though the plain sandwich says so."""
    random = np.random.default_rng(0)
    y = random.normal(size=20_000)
    data = pd.DataFrame({"y": y, "guess": y + 3 + 0.5 * random.normal(size=20_000), "R": np.arange(20_000) < 1000})
    fit = partial(dg.dsl_glm, "y ~ 1", data, "guess", "R", family="ols", learner=None)
    assert_allclose(fit().bse, np.sqrt(1 / 20_000 + 0.25 * (1 / 1000 - 1 / 20_000)), rtol=0.06)
    assert_allclose(fit(pi=0.05).bse, fit().bse)
    assert (fit(cov_type="HC0").bse > 4 * fit().bse).all()


@BOTH
def test_with_many_labels_the_default_is_the_plain_sandwich_even_if_the_learner_is_wrong(fit):
    random = np.random.default_rng(0)
    data = covariates(random, 100_000).assign(R=lambda frame: frame.index < 20_000)
    data["guess"] = data["x"] + random.normal(size=100_000)
    data["y"] = data["guess"] + 2 * random.normal(size=100_000) * (data["x"].abs() < 0.5)
    options = {"formula": "y ~ x", "data": data, "pred": "guess", "labeled": "R", "family": "ols"}
    assert_allclose(fit(**options).bse, fit(**options, cov_type="HC0").bse, rtol=0.03)


@BOTH
@pytest.mark.parametrize("seed", range(10))
def test_the_covariance_is_positive_definite_with_very_few_labels(fit, seed):
    result = fit("y ~ x1 + x3", dg.datasets.simulate(500, 30, seed), "y_llm")
    assert np.linalg.eigvalsh(result.cov_params()).min() > 0
