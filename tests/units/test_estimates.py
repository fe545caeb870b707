"""Regressions on units equal statsmodels on the aggregated table, and are unbiased with a sample of labels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from units import draw, simulate

import debiasglm as dg
from debiasglm.reading import Spec, read_sample
from debiasglm.units.draws import Draw

each_method = pytest.mark.parametrize("method", [dg.dsl_glm, dg.ppi_glm])
PRED = {"t": "llm", "topic": "topic_llm", "tone": "tone_llm"}
FAMILIES = {"ols": sm.families.Gaussian(), "logit": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def aggregated(documents, units):
    groups = documents.assign(war=documents.topic == "war", long=documents.t * documents.words).groupby("unit")
    means = groups[["t", "llm", "war", "tone", "words"]].mean()
    return units.join(means, on="unit").join(groups.agg(n=("t", "sum"), long=("long", "sum"), size=("t", "size")))


@each_method
@pytest.mark.parametrize(
    ("formula", "plain", "family"),
    [
        ("y ~ mean(t) * party + x", "y ~ t * party + x", "ols"),
        ("mean(tone) ~ mean(topic == 'war') + mean(words)", "tone ~ war + words", "ols"),
        ("y ~ sum(t * words) + I(mean(t) ** 2)", "y ~ long + I(t ** 2)", "ols"),
        ("np.log(1 + sum(t)) ~ x + np.log(sum(1))", "np.log(1 + n) ~ x + np.log(size)", "ols"),
        ("mean(t) ~ x + party", "t ~ x + party", "logit"),
        ("won ~ mean(t) + x", "won ~ t + x", "logit"),
        ("sum(t) ~ x + mean(tone)", "n ~ x + tone", "poisson"),
    ],
)
def test_with_every_label_it_is_statsmodels_on_the_aggregated_table(tables, method, formula, plain, family):
    documents, units = tables
    pred = {name: column for name, column in PRED.items() if f"({name})" in formula or f"({name} " in formula}
    options = {"unit": "unit", "unit_data": units.sample(frac=1, random_state=0), "cov_type": "HC0", "weights": "w"}
    result = method(formula, documents.sample(frac=1, random_state=0), pred, True, family=family, **options)
    expected = smf.glm(plain, aggregated(*tables), family=FAMILIES[family], var_weights=units.w).fit(cov_type="HC0")
    assert result.nobs == 200
    assert_allclose([result.params, result.bse], [expected.params, expected.bse], rtol=1e-5)


def test_fixed_effects_clusters_exposure_and_instruments_are_the_units(tables):
    documents, units = tables
    table, options = aggregated(*tables), {"unit": "unit", "unit_data": units, "cov_type": "HC0", "labeled": True}
    result = dg.dsl_glm("y ~ mean(t) + x | region", documents, "llm", family="ols", cluster="region", **options)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": table.region, "use_correction": False}}
    expected = smf.ols("y ~ t + x + C(region)", table).fit(**clustered)
    assert_allclose([result.params, result.bse], [expected.params[-2:], expected.bse[-2:]])

    result = dg.ppi_glm("sum(t) ~ x", documents, "llm", family="poisson", exposure="w", **options)
    assert_allclose(result.params, smf.poisson("n ~ x", table, exposure=table.w).fit(disp=0).params, rtol=1e-6)

    result = dg.dsl_glm("y ~ 1 | mean(t) ~ z", documents, "llm", family="ols", **options)
    assert_allclose(result.params["mean(t)"], table.y.cov(table.z) / table.t.cov(table.z))


@each_method
@pytest.mark.parametrize(("formula", "family"), [("won ~ np.sqrt({}) + x", "logit"), ("I({} > 0.4) ~ x", "probit")])
def test_whole_units_are_the_labelled_rows_of_the_aggregated_table(drawn, method, formula, family):
    documents, units, fit = drawn("whole", 1000)
    expected = method(formula.format("t"), aggregated(documents, units), {"t": "llm"}, family=family)
    for pi_unit in (None, documents.pi[0]):
        result = fit(formula.format("mean(t)"), method=method, family=family, pi_unit=pi_unit)
        assert_allclose([result.params, result.bse], [expected.params, expected.bse], rtol=1e-6)


@pytest.mark.parametrize("design", ["two-stage", "independent", "unequal", "some single"])
def test_estimates_and_their_noise_are_unbiased_for_the_sum_and_its_square(design):
    """Many copies of one unit, whose errors are alike, show the mean over draws."""
    random, count, errors = np.random.default_rng(0), 30_000, np.array([1.0, 2, 0.5, 3, 1.5, 1])
    unit, pi = np.repeat(np.arange(count), 6), np.tile([0.1, 0.3] if design == "unequal" else [0.2, 0.2], 3 * count)
    chosen, stated = random.random(len(unit)) < pi, None
    if design in ("two-stage", "some single"):
        wanted = np.full(count, 3) if design == "two-stage" else 1 + np.arange(count) % 2
        rank = random.random((count, 6)).argsort(axis=1)
        chosen = ((rank < wanted[:, None]) & (random.random((count, 1)) < 0.5)).ravel()
        pi, stated = wanted[unit] / 12, np.full(count, 0.5)
    table = pd.DataFrame({"unit": unit, "e": np.tile(errors, count), "p": random.random(len(unit))})
    sample = read_sample(Spec("e ~ 1", "p", chosen, pi, cluster="unit", outcome="number"), table)
    found = Draw.of(sample, stated)
    estimate = found.total(sample.labeled.y / found.chance[:, None])[found.labeled, 0]
    noise = found.noise(sample.labeled.y, np.ones((count, 1)), np.ones(count), True)[:, 0, 0]
    assert_allclose(np.sum(1 / found.pi_unit[found.labeled]), count, rtol=0.02)
    assert_allclose(estimate.mean(), 9, rtol=0.02)
    assert_allclose(np.mean(estimate**2 - noise), 81, rtol=0.02)
    assert np.mean(estimate**2) > 85


@each_method
@pytest.mark.parametrize("design", ["uniform", "two-stage", "whole"])
def test_many_labels_recover_the_fit_to_all_labels_and_the_predictions_alone_do_not(method, design):
    random = np.random.default_rng(3)
    documents, units = simulate(random, 8000, 10)
    some, options = draw(documents, design, 12_000, random, each=3)
    for formula, family in [("y ~ mean(t) + x | region", "ols"), ("mean(t) ~ x", "logit"), ("sum(t) ~ x", "poisson")]:
        shared = {"pred": "llm", "family": family, "unit": "unit", "unit_data": units}
        truth, result = method(formula, documents, labeled=True, **shared), method(formula, some, **shared, **options)
        table = result.compare()
        assert ((result.params - truth.params).abs() < 3 * result.bse).all()
        assert ((table["Expert-only"] - truth.params).abs() < 3 * table["Expert-only SE"]).all()
        assert ((table["LLM-only"] - truth.params).abs() > 3 * table["LLM-only SE"]).any()
        assert (result.bse < table["Expert-only SE"]).all()


@pytest.mark.parametrize(("design", "count", "size"), [("uniform", 4000, 4), ("two-stage", 400, 20)])
def test_the_slope_of_an_aggregated_regressor_is_steady_and_covered(design, count, size):
    random, found = np.random.default_rng(4), []
    for _ in range(80):
        documents, units = simulate(random, count, size)
        some, options = draw(documents, design, 600, random)
        result = dg.dsl_glm("y ~ mean(t) + x", some, "llm", family="ols", unit="unit", unit_data=units, **options)
        found.append([result.params["mean(t)"], *result.conf_int().loc["mean(t)"]])
    estimate, lower, upper = np.transpose(found)
    assert abs(estimate.mean() - 1) < 0.45 * estimate.std() < 0.45 * 0.25
    assert np.mean((lower < 1) & (upper > 1)) >= 0.88


def test_several_aggregates_share_their_noise():
    """The sampling errors of two shares of the same documents are correlated, which must not pass for a slope."""
    random = np.random.default_rng(5)
    unit = np.repeat(np.arange(4000), 30)
    shares = random.dirichlet([2, 2, 2], 4000)[unit]
    topic = (random.random((len(unit), 1)) > shares.cumsum(axis=1)).sum(axis=1)
    llm = np.where(random.random(len(unit)) < 0.6, topic, random.integers(3, size=len(unit)))
    documents = pd.DataFrame({"unit": unit, "t": topic, "llm": llm})
    some, options = draw(documents, "two-stage", 16_000, random)
    shared = {"family": "ols", "unit": "unit", "pred": "llm"}
    truth = dg.dsl_glm("mean(t == 0) ~ sum(t == 1)", documents, labeled=True, **shared).params
    result = dg.dsl_glm("mean(t == 0) ~ sum(t == 1)", some, **shared, **options)
    assert ((result.params - truth).abs() < 3 * result.bse).all()
    assert result.bse.iloc[1] < abs(truth.iloc[1]) / 8


def test_rescaling_an_aggregate_rescales_its_slope(drawn):
    _, _, fit = drawn()
    plain, scaled = fit("mean(tone) ~ mean(t)", pred={"t": "llm", "tone": "tone_llm"}), {"t": "llm", "tone": "tone_llm"}
    for formula, factor in [("I(3 * mean(tone) + 1) ~ I(100 * mean(t))", 0.03), ("center(mean(tone)) ~ mean(t)", 1)]:
        result = fit(formula, pred=scaled)
        assert_allclose(result.params.iloc[1], factor * plain.params.iloc[1], rtol=0.02)
        assert_allclose(result.compare()["Expert-only"].iloc[1], factor * plain.compare()["Expert-only"].iloc[1], 0.01)


def test_the_baselines_are_the_naive_fit_and_the_fit_that_ignores_the_predictions(drawn):
    documents, units, fit = drawn()
    table = fit().compare()
    assert_allclose(table["LLM-only"], smf.ols("y ~ llm + x", aggregated(documents, units)).fit().params)
    shuffled = documents.assign(llm=documents.llm.sample(frac=1, random_state=0).to_numpy())
    assert_allclose(fit(data=shuffled).compare()["Expert-only"], table["Expert-only"])
    assert_allclose(fit(method=dg.ppi_glm, lam=0).params, table["Expert-only"], rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"learner": None},
        {"learner": LogisticRegression()},
        {"features": "words"},
        {"pred": {"t": ["llm", "topic_llm"]}},
        {"pred": {"t": "topic_llm"}},
        {"method": dg.ppi_glm, "lam": 0.7},
    ],
)
def test_every_kind_of_stand_in_gives_a_sound_fit(drawn, options):
    result = drawn()[2](**options)
    assert abs(result.params["mean(t)"] - 1) < 3 * result.bse["mean(t)"] < 0.6


@pytest.mark.parametrize(("name", "unit"), [("bills", "congress"), ("sotu", "year")])
def test_a_real_table_with_few_large_units(real_table, name, unit):
    table = real_table(name).rename(columns={"economy": "gold", "economy_1k": "llm_5shot"})
    formula, options = "mean(gold) ~ mean(democrat)", {"pred": "llm_5shot", "family": "ols", "unit": unit}
    truth = smf.ols("gold ~ democrat", table.groupby(unit)[["gold", "democrat"]].mean()).fit().params
    assert_allclose(dg.dsl_glm(formula, table, labeled=True, **options).params, truth)
    result = dg.dsl_glm(formula, table.assign(gold=table.gold.sample(1500, random_state=0)), **options)
    assert (np.abs(result.params.to_numpy() - truth.to_numpy()) < 2 * result.bse).all()


def test_the_text_alone_can_stand_in(drawn, tables):
    _, _, fit = drawn()
    body = tables[0].llm.map({1: "an awful thing", 0: "a calm thing"})
    result, expected = fit(pred={"t": None}, text=body), fit()
    assert ((result.params - expected.params).abs() < expected.bse).all()
    every = {"data": tables[0], "labeled": True, "pi": None, "pi_unit": None}
    assert_allclose(fit(pred={"t": None}, text=body, **every).params, fit(**every).params)
