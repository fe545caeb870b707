"""Strata, two ways of clustering, series, and the textbook sandwiches."""

from functools import partial

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulations import crossed_study, family_study, label, repeat, series_study

import debiasglm as dg

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])


def test_a_stratified_mean_has_the_textbook_variance():
    """Cochran's stratified variance, plus that of the rows themselves."""
    random = np.random.default_rng(0)
    options = label(family_study("ols", random, 20_000), random, 400, "strata") | {"formula": "y ~ 1"}
    data = options["data"]
    shares, labels = data["high"].value_counts(normalize=True), data[data["R"]].groupby("high")["y"]
    within = shares**2 * labels.var() * (1 / 200 - 1 / (20_000 * shares))
    result = dg.ppi_glm(**options, lam=0, cov_type="HC0")
    assert result.params.item() == pytest.approx(shares @ labels.mean())
    assert result.bse.item() == pytest.approx(np.sqrt(within.sum() + data["y"].var() / 20_000), rel=0.01)


@BOTH
@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_coverage_with_labels_stratified_by_the_prediction(fit, family):
    run = repeat(fit, partial(family_study, family, size=2000), 300, 100, "strata")
    assert np.abs(run["bias"]).max() < 0.35
    assert 0.92 <= run["coverage"].mean() <= 0.985


@BOTH
def test_two_way_clusters_cover_where_one_way_does_not(fit):
    make = partial(crossed_study, rows=2)
    assert 0.92 <= repeat(fit, make, 600, 80)["coverage"].mean() <= 0.99
    assert repeat(lambda cluster, **options: fit(**options, cluster="state"), make, 600, 80)["coverage"].min() < 0.9


def test_two_ways_with_few_clusters_never_give_a_negative_variance():
    for random in map(np.random.default_rng, range(8)):
        data = family_study("ols", random, 300).data.assign(a=np.arange(300) % 3, b=np.arange(300) % 4)
        result = dg.dsl_glm("y ~ x + d", data, "guess", True, family="ols", cluster=["a", "b"], cov_type="HC0")
        assert (result.bse > 0).all()


@BOTH
def test_hac_covers_in_a_series_where_independent_rows_do_not(fit):
    def with_lags(**options):
        return fit(**options).fit(cov_type="HAC", cov_kwds={"maxlags": 20})

    assert 0.91 <= repeat(with_lags, series_study, 1000, 80)["coverage"].mean() <= 0.99
    assert repeat(fit, series_study, 1000, 80)["coverage"].mean() < 0.88


@pytest.mark.parametrize("family", ["ols", "logit"])
def test_hac_with_every_row_labelled_is_that_of_statsmodels(family):
    data, lags = series_study(np.random.default_rng(0), 500).data, {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}}
    data["y"] = data["y"] if family == "ols" else 1 * (data["y"] > 0)
    theirs = getattr(smf, family)("y ~ x", data).fit(**lags, **({"disp": 0} if family == "logit" else {}))
    assert_allclose(dg.dsl_glm("y ~ x", data, "guess", True, family=family).fit(**lags).bse, theirs.bse, rtol=1e-6)


@BOTH
@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC3"])
def test_the_covariance_asked_for_does_not_move_the_estimate(fit, cov_type):
    options = label(family_study("logit", np.random.default_rng(0)), np.random.default_rng(0), 200, "unequal")
    assert_allclose(fit(**options, cov_type=cov_type).params, fit(**options).params, rtol=1e-12)
