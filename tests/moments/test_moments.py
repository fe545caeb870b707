"""One battery over every moment, against numerical derivatives."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime

from debiasglm.learners.choice import Choice
from debiasglm.moments import FAMILIES, Moment, Rows, get_family
from debiasglm.moments.instruments import TwoStage
from debiasglm.moments.shares import Share

links = sm.families.links
OBJECTS = {
    "cloglog": sm.families.Binomial(links.CLogLog()),
    "negative binomial": sm.families.NegativeBinomial(alpha=0.5),
    "log gaussian": sm.families.Gaussian(links.Log()),
    "inverse gaussian": sm.families.InverseGaussian(links.Log()),
}
SIZE = 200
CASES = [*FAMILIES, *OBJECTS, "two-stage", "choice"]


@pytest.fixture(params=CASES)
def case(request):
    return case_of(request.param)


def case_of(name):
    """A moment, rows that suit it, and parameters near its start."""
    random = np.random.default_rng(0)
    x = np.column_stack([np.ones(SIZE), random.normal(size=(SIZE, 4))])
    weight, classes = random.uniform(0.5, 2, SIZE), np.eye(3)[random.integers(3, size=SIZE)]
    rows = Rows(x, random.gamma(2, size=(SIZE, 1)), weight, random.normal(0, 0.2, (SIZE, 1)))
    if name == "choice":
        moment, rows = Choice(3, own=2, shared=1), Rows(np.asfortranarray(x), classes, weight)
    elif name == "two-stage":
        moment = TwoStage.of(np.triu(np.ones((5, 5))), np.arange(5) == 2, np.arange(5) > 2)
    else:
        family = get_family(OBJECTS.get(name, name))
        y = {"binary": classes[:, :1], "share": classes[:, :1], "classes": classes, "ordered": classes}
        rows = Rows(x, y.get(family.outcome, rows.y), weight, None if name == "mnlogit" else rows.offset)
        moment = family.tuned(rows)
    start = moment.start(rows)[0]
    return moment, rows, start + random.normal(0, 0.03, len(start))


def test_no_moment_is_left_out(concrete_kinds):
    assert concrete_kinds(Moment) == {type(case_of(name)[0]) for name in CASES} | {Share}


def test_a_share_is_a_regression_on_dummies_held_compactly():
    random = np.random.default_rng(0)
    group, y, weight = random.integers(4, size=SIZE), random.random((SIZE, 3)), random.normal(size=SIZE)
    share, rows, theta, dummies = Share(4), Rows(group, y, weight), random.random((4, 3)), np.eye(4)[group]
    for k in range(3):
        ols, dense = FAMILIES["ols"], Rows(dummies, y[:, [k]], weight)
        for compact, full in [
            (share.scores(rows, theta), ols.scores(dense, theta[:, k])),
            (share.products(rows, theta, y), ols.products(dense, theta[:, k], dummies * y[:, [k]])),
        ]:
            assert_allclose(compact[:, [k]] * dummies, full)
        (total, mass), (score, jacobian) = share.sums(rows, theta), ols.sums(dense, theta[:, k])
        assert_allclose(total[:, k], score)
        assert_allclose(np.diag(mass[:, 0]), jacobian)


def test_the_jacobian_is_minus_the_derivative_of_the_score(case):
    moment, rows, theta = case
    score, jacobian = moment.sums(rows, theta)
    numerical = -approx_fprime(theta, lambda at: moment.sums(rows, at)[0], centered=True)
    if isinstance(moment, TwoStage):  # which holds the first stage fixed in the second, as 2SLS's errors do
        numerical[:3, 3:] = 0
    assert_allclose(jacobian, numerical, atol=1e-6 * np.abs(jacobian).max())
    assert_allclose(moment.scores(rows, theta).sum(axis=0), score, atol=1e-9)
    assert np.allclose(jacobian, jacobian.T) == moment.is_gradient


def test_each_shortcut_agrees_with_the_rows_own_products(case):
    moment, rows, theta = case
    axes = np.random.default_rng(1).normal(size=(len(theta), 2))
    assert_allclose(moment.sums(rows, theta)[1], Moment.sums(moment, rows, theta)[1], atol=1e-9)
    assert_allclose(moment.information(rows, theta, axes), Moment.information(moment, rows, theta, axes), atol=1e-9)
    for ours, plain in zip(
        moment.scores_and_jacobian(rows, theta), Moment.scores_and_jacobian(moment, rows, theta), strict=True
    ):
        assert_allclose(ours, plain, atol=1e-9)


def test_the_score_is_linear_in_the_outcome_where_it_says_so(case):
    moment, rows, theta = case
    outcomes = (rows.y, rows.y[::-1], (rows.y + rows.y[::-1]) / 2)
    first, second, middle = (moment.scores(Rows(rows.x, y, rows.weight, rows.offset), theta) for y in outcomes)
    assert np.allclose((first + second) / 2, middle) == moment.linear_in_outcome


def test_the_coefficients_derivative(case):
    moment, _, theta = case
    basis = np.triu(np.ones((5, 5)))
    numerical = approx_fprime(theta, lambda at: moment.coefficients(at, basis)[0], centered=True)
    assert_allclose(moment.coefficients(theta, basis)[1], numerical, atol=1e-6)
