"""Fixed effects."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulations import count_panel, label, panel_study, repeat

import debiasglm as dg
from debiasglm.errors import IdentificationError, OptionError
from debiasglm.moments.fixed_effects import FixedEffects

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])


def unbalanced(predicted="y", levels=40):
    random = np.random.default_rng(0)
    data = panel_study(predicted, random, levels, 20, 2).data.sample(frac=0.7, random_state=0)
    size = len(data)
    return data.assign(shop=random.integers(5, size=size), w=random.uniform(1, 3, size), R=random.random(size) < 0.6)


@pytest.mark.parametrize("seed", range(5))
def test_projection_is_weighted_least_squares_on_dummies(seed):
    random = np.random.default_rng(seed)
    first = random.integers(30, size=200)
    factors = (first, random.integers(12, size=200), first // 3, random.integers(2, size=200))[: 1 + seed]
    weight, values = random.uniform(0.1, 5, 200), random.normal(size=(200, 2)) + 1000
    dummies, root = np.hstack([np.eye(30)[codes] for codes in factors]), np.sqrt(weight)[:, None]
    expected = dummies @ np.linalg.lstsq(dummies * root, values * root, rcond=1e-10)[0]
    assert_allclose(FixedEffects(factors, weight).project(values), expected, atol=1e-6)


@pytest.mark.parametrize("absorb", [["unit"], ["unit", "period"], ["unit", "period", "shop"]])
@pytest.mark.parametrize("options", [{}, {"cluster": "period"}, {"weights": "w"}, {"offset": "w"}])
def test_a_predicted_outcome_gives_the_dummy_variable_fit(absorb, options):
    fit = partial(dg.dsl_glm, data=unbalanced(), pred="guess", labeled="R", family="ols", learner=None, cov_type="HC0")
    absorbed = fit("y ~ t * x", absorb=absorb, **options)
    dummies = fit("y ~ t * x + " + " + ".join(f"C({name})" for name in absorb), **options)
    assert list(absorbed.params.index) == ["t", "x", "t:x"]
    assert_allclose([absorbed.params, absorbed.bse], [dummies.params[-3:], dummies.bse[-3:]], rtol=1e-7)


@BOTH
@pytest.mark.parametrize("predicted", ["y", "t"])
def test_with_every_row_labelled_it_is_ols_with_dummies(fit, predicted):
    data = unbalanced(predicted)
    ours = fit("y ~ t + x", data, {predicted: "guess"}, True, family="ols", absorb=["unit", "period"], cov_type="HC0")
    theirs = smf.ols("y ~ C(unit) + C(period) + t + x", data).fit(cov_type="HC0")
    assert_allclose([ours.params, ours.bse], [theirs.params[-2:], theirs.bse[-2:]], rtol=1e-7)


@BOTH
@pytest.mark.parametrize("ways", [1, 2])
@pytest.mark.parametrize("predicted", ["y", "t"])
def test_unbiased_and_covering_when_most_levels_have_no_label(fit, predicted, ways):
    run = repeat(fit, partial(panel_study, predicted, levels=300, ways=ways), 300, 150)
    assert np.abs(run["bias"]).max() < 0.35
    assert 0.92 <= run["coverage"].mean() <= 0.99


@BOTH
@pytest.mark.parametrize("design", ["equal", "unequal", "clusters"])
@pytest.mark.parametrize("predicted", ["y", "t"])
def test_no_bias_shows_in_5000_levels_of_20_rows(fit, predicted, design):
    random = np.random.default_rng(1)
    study = panel_study(predicted, random, ways=2)
    result = fit(**label(replace(study, options=study.options | {"cluster": "unit"}), random, 5000, design))
    assert (np.abs(result.params - study.truth) < 3 * result.bse).all()
    assert (result.bse < 0.025).all()


@BOTH
@pytest.mark.parametrize("design", ["two in each level", "half of some levels"])
def test_labels_drawn_by_level_do_not_bias_a_covariate_whose_errors_share_a_level(fit, design):
    study = panel_study("t", np.random.default_rng(0), levels=10_000, rows=6)
    data = study.data.assign(t=lambda frame: frame["t"] + np.random.default_rng(1).normal(size=10_000)[frame["unit"]])
    data["R"] = data["period"] < 2 if design == "two in each level" else (data["period"] < 3) & (data["unit"] % 3 == 0)
    result = fit(study.formula, data, labeled="R", **study.options)
    assert abs(result.params["t"] - 1) < 3 * result.bse["t"] < 0.12
    with pytest.raises(IdentificationError, match="two labelled rows"):
        fit(study.formula, data, labeled=data["period"] == 0, **study.options)


@BOTH
def test_a_lone_binary_covariate_in_pairs_of_rows(fit):
    random, size = np.random.default_rng(0), 100_000
    effect = random.normal(size=size // 2).repeat(2)
    t = 1 * (effect + random.normal(size=size) > 0)
    data = pd.DataFrame({"t": t, "y": t + effect + random.normal(size=size), "pair": np.arange(size) // 2})
    data = data.assign(guess=np.where(random.random(size) < 0.15, 1 - t, t), R=random.random(size) < 0.2)
    result = fit("y ~ t", data, {"t": "guess"}, "R", family="ols", absorb="pair")
    assert abs(result.params["t"] - 1) < 3 * result.bse["t"] < 0.25


@BOTH
def test_row_order_and_units_change_no_statistic(fit):
    data = unbalanced("t", 80)
    other = data.sample(frac=1, random_state=1).assign(
        t=lambda frame: frame["t"] * 1e3, guess=lambda f: f["guess"] * 1e3
    )
    call = partial(fit, "y ~ t * x", pred={"t": "guess"}, labeled="R", family="ols", absorb=["unit", "period"])
    assert_allclose(call(other).tvalues, call(data).tvalues, rtol=1e-6)


@BOTH
@pytest.mark.parametrize("pred", [{"y": "guess"}, {"size": "size_llm"}])
def test_a_term_that_the_fixed_effects_explain_is_named(fit, pred):
    data = unbalanced().assign(
        size=lambda frame: np.sqrt(frame["unit"]), size_llm=lambda frame: frame["size"] + frame["t"]
    )
    with pytest.raises(IdentificationError, match=r"'size' .* fixed effects of 'unit'"):
        fit("y ~ x + size", data, pred, "R", family="ols", absorb="unit")


@BOTH
@pytest.mark.parametrize(("levels", "rows"), [(300, 10), (40, 75)])
def test_poisson_effects_need_no_label_in_a_level(fit, levels, rows):
    run = repeat(fit, partial(count_panel, levels=levels, rows=rows), 600, 50)
    assert run["failures"] == 0
    assert np.abs(run["bias"]).max() < 0.45
    assert run["coverage"].mean() >= 0.9


def test_absorbed_poisson_effects_give_the_fit_with_dummies():
    data = count_panel(np.random.default_rng(0), 15, 100).data.assign(time=lambda frame: 1 + frame["period"] % 3)
    call = {"data": data, "pred": "guess", "labeled": data.index % 2 == 0, "family": "poisson", "exposure": "time"}
    absorbed, dummies = (dg.dsl_glm(f"y ~ t + x {f}", **call, learner=None) for f in ("| unit", "+ C(unit)"))
    assert (np.abs(absorbed.params - dummies.params[-2:]) < 0.1 * absorbed.bse).all()
    assert_allclose(absorbed.bse, dummies.bse[-2:], rtol=0.1)
    assert np.isfinite(absorbed.compare()).all(axis=None)


@BOTH
def test_poisson_effects_with_a_predicted_covariate_are_refused(fit):
    data = count_panel(np.random.default_rng(0), 30).data
    with pytest.raises(OptionError, match=r"predicted covariate 't'.*C\(\)"):
        fit("y ~ t | unit", data, {"t": "x"}, data.index % 3 == 0, family="poisson")
