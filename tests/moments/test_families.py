"""One battery of checks over every family."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import norm
from simulations import family_study, label, repeat
from statsmodels.miscmodels.ordinal_model import OrderedModel

import debiasglm as dg
from debiasglm.errors import DataError, OptionError
from debiasglm.moments import FAMILIES

links = sm.families.links
BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
# Each statsmodels family, with the named family whose data suits it.
OBJECTS = {
    "cloglog": ("logit", sm.families.Binomial(links.CLogLog())),
    "cauchy": ("logit", sm.families.Binomial(links.Cauchy())),
    "binomial": ("logit", sm.families.Binomial()),
    "negative binomial": ("poisson", sm.families.NegativeBinomial(alpha=0.5)),
    "tweedie": ("poisson", sm.families.Tweedie(var_power=1.5)),
    "log gaussian": ("gamma", sm.families.Gaussian(links.Log())),
    "inverse gaussian": ("gamma", sm.families.InverseGaussian(links.Log())),
}
EVERY = pytest.mark.parametrize("name", [*FAMILIES, *OBJECTS])


def arguments(name, labels=400, design="equal", size=2000):
    random = np.random.default_rng(0)
    base, family = OBJECTS.get(name, (name, name))
    return label(family_study(base, random, size), random, labels, design) | {"family": family}


def flat(values):
    return np.asarray(values).ravel(order="F")


def statsmodels_fit(name, data):
    formula = "y ~ x + d"
    if name == "mnlogit":
        return smf.mnlogit(formula, data.assign(y=data["y"].astype("category").cat.codes)).fit(disp=0, cov_type="HC0")
    if name == "ordinal":
        return OrderedModel.from_formula(formula, data, distr="logit").fit(method="newton", disp=0, cov_type="HC0")
    if name in ("logit", "probit", "poisson"):
        return getattr(smf, name)(formula, data).fit(disp=0, cov_type="HC0")
    if name == "ols":
        return smf.ols(formula, data).fit(cov_type="HC0")
    family = sm.families.Gamma(links.Log()) if name == "gamma" else OBJECTS[name][1]
    return smf.glm(formula, data, family=family).fit(cov_type="HC0", tol=1e-13)


@BOTH
@pytest.mark.parametrize("name", [*(name for name in FAMILIES if name != "quantile"), *OBJECTS])
def test_with_every_row_labelled_it_is_the_statsmodels_fit(fit, name):
    options = arguments(name, labels=2000)
    ours, theirs = fit(**options, cov_type="HC0"), statsmodels_fit(name, options["data"])
    assert_allclose(flat(ours.params), flat(theirs.params), atol=2e-6)
    if name != "ordinal":  # OrderedModel's own per-row scores are only approximate for the thresholds
        assert_allclose(flat(ours.bse), flat(theirs.bse), rtol=1e-4)
    assert_allclose(flat(ours.bse)[:2], flat(theirs.bse)[:2], rtol=1e-3)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.75])
def test_quantile_is_the_statsmodels_fit_up_to_smoothing(q):
    options = arguments("quantile", labels=5000, size=5000) | {"q": q}
    ours, theirs = dg.dsl_glm(**options), smf.quantreg("y ~ x + d", options["data"]).fit(q=q)
    assert (np.abs(ours.params - theirs.params) < 0.4 * theirs.bse).all()
    # QuantReg's errors assume one density for all rows, so the intercept's is checked against theory.
    baseline_rows = (options["data"]["d"] == 0).sum()
    assert_allclose(ours.bse["Intercept"], np.sqrt(q * (1 - q) / baseline_rows) / norm.pdf(norm.ppf(q)), rtol=0.15)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_a_constant_gives_the_plain_quantile_of_a_skewed_outcome(q):
    options = arguments("gamma", labels=4000, size=40_000) | {"family": "quantile", "q": q, "formula": "y ~ 1"}
    result = dg.dsl_glm(**options)
    assert abs(result.params.iloc[0] - options["data"]["y"].quantile(q)) < 2.5 * result.bse.iloc[0]


@BOTH
@EVERY
def test_engine_row_order_and_units_change_no_statistic(fit, name):
    options = arguments(name, design="unequal")
    data = options.pop("data")
    other = data.sample(frac=1, random_state=1).assign(x=lambda frame: frame["x"] * 1e5)
    assert_allclose(
        fit(**options, data=other, engine="formulaic").tvalues, fit(**options, data=data).tvalues, rtol=1e-6
    )


@BOTH
@pytest.mark.parametrize("name", FAMILIES)
def test_coverage_with_a_biased_prediction(fit, name):
    runs = [repeat(fit, partial(family_study, name, size=2000), 300, 120, design) for design in ("equal", "unequal")]
    for run in runs:
        assert run["failures"] == 0
        assert 0.925 <= run["coverage"].mean() <= 0.985
        assert np.abs(run["bias"]).max() < 0.45


@pytest.mark.parametrize("name", FAMILIES)
def test_the_prediction_alone_misleads_so_that_coverage_means_something(name):
    study = family_study(name, np.random.default_rng(0), 20_000)
    naive = dg.dsl_glm(study.formula, study.data.assign(y=study.data["guess"]), labeled=True, **study.options)
    assert np.abs((flat(naive.params) - study.truth) / flat(naive.bse)).max() > 5


@BOTH
@pytest.mark.parametrize("name", ["ols", "quantile"])
def test_scores_on_a_shifted_scale_help(fit, name):
    options = arguments(name)
    options["data"] = options["data"].assign(guess=lambda frame: 50 + 20 * frame["guess"])
    assert (fit(**options).bse < 0.9 * dg.ppi_glm(**options, lam=0).bse).all()


@BOTH
@pytest.mark.parametrize("option", ["offset", "exposure"])
def test_offset_and_exposure(fit, option):
    random = np.random.default_rng(0)
    data = family_study("poisson", random, 20_000).data.assign(time=random.uniform(0.2, 5, 20_000))
    data["y"] = random.poisson(data["time"] * np.exp(0.5 * data["x"]))
    data = data.assign(guess=random.binomial(data["y"], 0.7), R=data.index < 1000, log_time=np.log(data["time"]))
    given = {option: "time" if option == "exposure" else "log_time"}
    theirs = smf.poisson("y ~ x", data, exposure=data["time"]).fit(disp=0)
    assert_allclose(fit("y ~ x", data, "guess", True, family="poisson", **given).params, theirs.params)
    result = fit("y ~ x", data, "guess", "R", family="poisson", **given)
    assert (np.abs(result.params - [0, 0.5]) < 3 * result.bse).all()


def test_an_ordinal_offset_has_the_sign_of_a_term():
    options = arguments("ordinal", labels=2000)
    plain, offset = dg.dsl_glm(**options), dg.dsl_glm(**options, offset="x")
    assert_allclose(offset.params, plain.params - [1, 0, 0, 0], atol=1e-7)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"family": "logitt"}, OptionError, "Did you mean 'logit'"),
        ({"family": "ols", "q": 0.5}, OptionError, "quantile"),
        ({"family": "quantile", "q": 50}, OptionError, "between 0 and 1"),
        ({"family": "probit", "absorb": "d"}, OptionError, "'ols' or 'poisson' only"),
        ({"family": "mnlogit", "offset": "x"}, OptionError, "not supported"),
        ({"family": "gamma"}, DataError, "above zero"),
    ],
)
def test_what_a_family_cannot_do_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        dg.dsl_glm(**arguments("logit") | options)
