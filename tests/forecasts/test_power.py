import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulations import family_study
from statsmodels.stats.power import normal_power

import debiasglm as dg
from debiasglm.errors import DataError, OptionError
from debiasglm.planning import draw_sample


def documents(random, count=300):
    """Ten rows a document, which share part of the outcome and of the prediction's error."""
    doc = np.repeat(np.arange(count), 10)
    x, own, slip = random.normal(size=(3, len(doc)))
    z, shared, habit = random.normal(size=(3, count))[:, doc]
    y = x + z + shared + own
    return pd.DataFrame({"doc": doc, "x": x, "z": z, "y": y, "guess": 0.5 + y + 0.7 * habit + slip})


def labelled(data, n, how, random):
    if how == "designed":
        return draw_sample("y ~ x + z", data, "guess", n, family="ols", seed=random)
    marks = (
        (random.permutation(len(data) // 10) < n // 10)[data["doc"]]
        if how == "whole"
        else random.permutation(len(data)) < n
    )
    return data.assign(R=marks, pi=n / len(data))


@pytest.mark.parametrize(
    ("fit", "how", "options"),
    [
        (dg.dsl_glm, "rows", {}),
        (dg.dsl_glm, "designed", {}),
        (dg.dsl_glm, "rows", {"cluster": "doc"}),
        (dg.dsl_glm, "whole", {"cluster": "doc"}),
        (dg.dsl_glm, "rows", {"cov_type": "HC0", "learner": None}),
        (dg.ppi_glm, "designed", {}),
        (dg.ppi_glm, "whole", {"cluster": "doc"}),
        (dg.ppi_glm, "rows", {"lam": 1}),
    ],
)
def test_forecasts_match_what_is_then_observed(fit, how, options):
    forecasts, observed, random = [], [], np.random.default_rng(0)
    for _ in range(12):
        data = documents(random)
        pilot, *later = (
            fit("y ~ x + z", labelled(data, n, how, random), "guess", "R", "pi", family="ols", **options)
            for n in (400, 1000, 2400, 3000)
        )
        np.testing.assert_allclose(pilot.power(400).iloc[0], pilot.bse)
        forecasts.append(pilot.power([1000, 2400, 3000]))
        observed.append([result.bse for result in later])
    np.testing.assert_allclose(np.mean(forecasts, axis=0), np.mean(observed, axis=0), rtol=0.1)


@pytest.mark.parametrize(("fit", "pilot_labels"), [(dg.dsl_glm, 400), (dg.dsl_glm, 1000), (dg.ppi_glm, 1000)])
def test_forecasts_for_more_rows_even_from_a_fully_labelled_pilot(fit, pilot_labels):
    def result(rows, labels, seed):
        return fit("y ~ x1 + x2", dg.datasets.simulate(rows, labels, seed), ["y_llm", "p_llm"], "R")

    forecasts = [result(1000, pilot_labels, seed).power(800, n_total=8000).iloc[0] for seed in range(15)]
    observed = [result(8000, 800, seed).bse for seed in range(15)]
    np.testing.assert_allclose(np.mean(forecasts, axis=0), np.mean(observed, axis=0), rtol=0.1)


def test_what_fixed_effects_cost_does_not_fade():
    data = documents(np.random.default_rng(0)).assign(pair=np.arange(3000) // 2, R=np.arange(3000) % 5 < 3)
    options = {"family": "ols", "absorb": "pair"}
    forecast = dg.dsl_glm("y ~ x", data, "guess", "R", **options).power(3000).iloc[0]
    np.testing.assert_allclose(forecast, dg.dsl_glm("y ~ x", data, "guess", True, **options).bse, rtol=0.1)


@pytest.fixture(scope="module")
def result():
    return dg.dsl_glm("y ~ x1 + x2 + x3", dg.datasets.simulate(), "y_llm")


def test_labels_needed_is_the_least_count(result):
    count = result.labels_needed("x1", se=0.05)
    fewer, enough = result.power([count - 1, count])["x1"]
    assert enough <= 0.05 < fewer
    assert result.labels_needed("x1", se=result.bse["x1"]) == 500
    assert result.labels_needed(["x1", "x3"], se=0.07) == result.labels_needed("x3", se=0.07)
    assert result.labels_needed("x1", se=0.05, n_total=10**6) < count


@pytest.mark.parametrize(("power", "alpha"), [(0.8, 0.05), (0.95, 0.01)])
def test_power_is_statsmodels(result, power, alpha):
    count = result.labels_needed("x2", effect=-0.15, power=power, alpha=alpha)
    assert normal_power(0.15 / result.power(count)["x2"].item(), 1, alpha) == pytest.approx(power, abs=0.003)
    assert result.power(count, effect=0.15, alpha=alpha)["x2"].item() == pytest.approx(power, abs=0.001)


@pytest.mark.parametrize(("how", "labels", "df"), [("whole", 60, 5), ("whole", 240, 23), ("rows", 240, 29)])
def test_power_with_few_clusters_has_their_degrees_of_freedom(how, labels, df):
    random = np.random.default_rng(0)
    data = labelled(documents(random, 30), 120, how, random)
    result = dg.dsl_glm("y ~ x", data, "guess", "R", family="ols", cluster="doc")
    effect = stats.t.ppf(0.975, df) * result.power(labels)["x"].item()  # which is found half of the time
    assert result.power(labels, effect=effect)["x"].item() == pytest.approx(0.5, abs=0.003)


def test_power_on_whole_units_counts_units_and_not_documents():
    data = labelled(documents(random := np.random.default_rng(0), 60), 300, "whole", random)
    result = dg.dsl_glm("mean(y) ~ z", data, "guess", "R", family="ols", unit="doc")
    effect = stats.t.ppf(0.975, 10 - 2) * result.power(100)["z"].item()
    assert result.power(100, effect=effect)["z"].item() == pytest.approx(0.5, abs=0.003)


def test_the_rows_can_be_the_limit(result):
    with pytest.raises(DataError, match=r"rows are the limit.*10,000.*It takes \d\d,\d\d\d rows"):
        result.labels_needed("x1", se=0.01)
    with pytest.raises(DataError, match="rows are the limit"):
        result.labels_needed("x1", se=0.01, label_cost=1, llm_cost=0.01, n_total=20_000)


def test_the_cheapest_mix_beats_every_other(result):
    best = result.labels_needed("x1", se=0.05, label_cost=2, llm_cost=0.01)
    assert best["cost"] == pytest.approx(2 * best["n_labeled"] + 0.01 * best["n_total"])
    assert result.power(best["n_labeled"], n_total=best["n_total"])["x1"].item() <= 0.05
    others = [2 * result.labels_needed("x1", se=0.05, n_total=rows) + 0.01 * rows for rows in range(4000, 60_000, 4000)]
    assert best["cost"] <= min(others) + 4 < best["cost"] * 1.02
    # Rows that save no whole label are not bought.
    assert 4950 < result.labels_needed("x1", se=0.05, label_cost=2, llm_cost=0.01, n_total=5000)["n_total"] <= 5000
    dear = result.labels_needed("x1", se=0.05, label_cost=2, llm_cost=1.9)
    assert dear["n_labeled"] == dear["n_total"] == dear["cost"] / 2


def test_terms_of_a_multinomial_model():
    data = family_study("mnlogit", np.random.default_rng(0), 1500).data
    result = dg.dsl_glm("y ~ x", data, "guess", data.index % 5 == 0, family="mnlogit")
    assert result.power().columns.equals(result.tidy().index) and list(result.power().index) == [300, 600, 1200, 1500]
    each = [result.labels_needed((word, "x"), se=0.12) for word in ("health", "war")]
    assert each[0] != each[1] and result.labels_needed("x", se=0.12) == max(each)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.power(10_001), "n_total="),
        (lambda r: r.power([3]), "at least 5"),
        (lambda r: r.power("many"), "whole number"),
        (lambda r: r.power(500, alpha=0.1), "needs effect="),
        (lambda r: r.labels_needed("X1", se=0.1), "Did you mean 'x1'"),
        (lambda r: r.labels_needed("x1"), "either"),
        (lambda r: r.labels_needed("x1", se=0.1, effect=1), "either"),
        (lambda r: r.labels_needed("x1", se=-1), "above zero"),
        (lambda r: r.labels_needed("x1", effect=0), "other than zero"),
        (lambda r: r.labels_needed("x1", effect=1, power=80), "such as 0.8"),
        (lambda r: r.labels_needed("x1", se=0.1, label_cost=1), "both"),
    ],
)
def test_mistakes_are_named(result, call, message):
    with pytest.raises(OptionError, match=message):
        call(result)
