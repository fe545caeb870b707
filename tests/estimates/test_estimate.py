import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse, stats
from statsmodels.tools.sm_exceptions import ValueWarning

from debiasglm.errors import OptionError
from debiasglm.estimates.estimate import Estimate


def shares(values, n=400, df=np.inf):
    p = np.array(values)
    return Estimate(p, (np.diag(p) - np.outer(p, p)) / n, df, list("abcd")[: len(p)])


@pytest.mark.parametrize("use_t", [True, False])
def test_members_equal_those_of_statsmodels(use_t):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "x", "z"])
    theirs = smf.ols("y ~ x + z", data).fit(use_t=use_t)
    ours = Estimate(theirs.params, theirs.cov_params(), theirs.df_resid if use_t else np.inf)
    for name in ("params", "bse", "tvalues", "pvalues"):
        pd.testing.assert_series_equal(getattr(ours, name), getattr(theirs, name))
    pd.testing.assert_frame_equal(ours.conf_int(0.1), theirs.conf_int(0.1))
    pd.testing.assert_frame_equal(ours.cov_params(), theirs.cov_params())
    for hypothesis in ("x = z", "x = 1, 2 * z = Intercept"):
        assert_allclose(ours.t_test(hypothesis).summary_frame(), theirs.t_test(hypothesis).summary_frame())
        assert_allclose(ours.wald_test(hypothesis).pvalue, theirs.wald_test(hypothesis, scalar=True).pvalue)


def test_each_value_has_its_own_degrees_of_freedom():
    estimate = Estimate([1, 2, 3], np.diag([1, 3, 1]), [4, 40, np.inf], ["a", "b", "c"])
    assert_allclose(estimate.pvalues, [2 * stats.t.sf(1, 4), 2 * stats.t.sf(2 / 3**0.5, 40), 2 * stats.norm.sf(3)])
    assert_allclose(estimate.t_test(np.eye(3)).conf_int(), estimate.conf_int())
    combined = 1 / (0.25 / 4 + 0.75 / 40)
    assert estimate.t_test("a = b").df_denom == pytest.approx(combined)
    assert estimate.transform(lambda p: p.a - p.b).df.item() == pytest.approx(combined)
    assert estimate.wald_test("a = b").pvalue == pytest.approx(estimate.t_test("a = b").pvalue)
    assert estimate.wald_test("a, c").df_denom == pytest.approx(8)
    assert estimate.f_test("c").pvalue == pytest.approx(estimate.pvalues.c, rel=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_ratio_has_the_textbook_variance_in_any_units(unit):
    covariance = np.array([[0.04, 0.01], [0.01, 0.09]])
    found = Estimate(np.array([2, 5]) * unit, covariance * unit**2).transform(lambda p: p[0] / p[1])
    gradient = np.array([1 / 5, -2 / 25])
    assert found.bse.item() == pytest.approx(np.sqrt(gradient @ covariance @ gradient), rel=1e-6)


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_a_function_of_two_values_among_many_takes_few_calls(matrix):
    index, calls = pd.MultiIndex.from_product([range(2000, 2025), list("abcdefghijklmnopqrst")]), []
    estimate = Estimate(np.full(500, 0.05), matrix(np.eye(500) * 1e-4), 30, index)
    change = estimate.transform(lambda p: calls.append(1) or p[2016, "c"] - p[2016, "d"])
    assert change.bse.item() == pytest.approx(np.sqrt(2e-4))
    assert len(calls) < 60
    assert estimate.t_test("[2016, c] = [2016, d]").sd.item() == pytest.approx(np.sqrt(2e-4))


def test_shares_that_add_to_one():
    estimate = shares([0.2, 0.3, 0.5])
    assert estimate.transform(lambda p: p.sum()).bse.item() < 1e-8
    log = np.log([0.2, 0.3, 0.5])
    variance = (estimate.params @ log**2 - (estimate.params @ log) ** 2) / 400
    assert estimate.transform(stats.entropy).bse.item() == pytest.approx(np.sqrt(variance), rel=1e-6)
    with pytest.warns(ValueWarning, match="Only 2 of the 3"):
        whole = estimate.wald_test("a = 0.25, b = 0.25, c = 0.5")
    assert whole.statistic == pytest.approx(estimate.wald_test("a = 0.25, b = 0.25").statistic)
    with pytest.raises(OptionError, match="no sampling error"):
        estimate.wald_test("a + b + c = 1")


@pytest.mark.parametrize("entropy", [stats.entropy, lambda p: -(p * np.log(p)).sum()])
def test_a_share_of_zero(entropy):
    assert_allclose(shares([0.4, 0.6, 0]).transform(entropy).tidy(), shares([0.4, 0.6]).transform(entropy).tidy(), 1e-6)
    uncertain = Estimate([0.4, 0.6, 0], np.diag([0, 0, 1e-4]))
    assert uncertain.transform(entropy).bse.item() == pytest.approx(-0.01 * np.log(0.01), rel=0.15)
    assert uncertain.transform(lambda p: math.sqrt(p[2])).bse.item() == pytest.approx(0.1)


def test_series_keep_their_names_and_undefined_entries_spoil_no_others():
    steps = shares([0.2, 0.3, 0.5]).transform(lambda p: p.diff())
    assert steps.bse.isna().to_dict() == {"a": True, "b": False, "c": False}
    total = steps.transform(lambda d: {"rise": d.b + d.c})
    assert total.bse["rise"] == pytest.approx(shares([0.2, 0.3, 0.5]).t_test("c - a").sd.item())
    tied = shares([0.25, 0.25, 0.5])
    assert_allclose(tied.transform(lambda p: p.sort_values()).bse.sort_index(), tied.bse)
    assert tied.transform(lambda p: p / p.a).bse.a == 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("a / b", "takes a function"),
        (lambda p: None, "must return a number"),
        (lambda p: "high", "must return a number"),
        (lambda p: np.outer(p, p), "must return a number"),
        (lambda p: p.a / p.c, "no finite number"),
        (lambda p: 3.0, "smoothly"),
        (lambda p: p.a > 0.39, "smoothly"),
        (lambda p: {"fine": p.a, "rounded": round(p.b, 2)}, "smoothly with its argument for 'rounded'"),
    ],
)
def test_bad_functions(function, message):
    with pytest.raises(OptionError, match=message):
        shares([0.4, 0.6, 0]).transform(function)


def test_a_subclass_sets_the_interval_of_every_table():
    class Widest(Estimate):
        def _interval(self, alpha):
            return np.zeros(1), np.ones(1)

    estimate = Widest([0.5], [[0.01]], index=["<b>"], notes=["An average."])
    assert (
        estimate.conf_int().to_numpy().tolist() == estimate.tidy()[["lower", "upper"]].to_numpy().tolist() == [[0, 1]]
    )
    page = estimate.summary().as_html()
    assert "1.000" in page and "&lt;b&gt;" in page and "An average." in page


def test_numbers_as_names_are_not_read_as_constants():
    estimate = Estimate([0.4, 0.6], np.eye(2), index=[0, 1])
    assert estimate.t_test("[1] = 0").effect.item() == 0.6


@pytest.mark.parametrize("arguments", [([1, 2], np.eye(3)), ([1, 2], np.eye(2), 0), ([1], [[1]], 5, ["a", "b"])])
def test_bad_arguments(arguments):
    with pytest.raises(OptionError):
        Estimate(*arguments)
