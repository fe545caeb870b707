"""Any statistic: against known truths, the labels alone and ppi_glm."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsmodels.stats.weightstats import DescrStatsW

import debiasglm as dg
from debiasglm.errors import DebiasError, FewLabelsWarning


def mean(rows, weights):
    return np.average(rows["y"], weights=weights)


def line(rows, weights):
    x = np.column_stack([np.ones(len(rows)), rows["x1"]])
    return np.linalg.solve(x.T * weights @ x, x.T * weights @ rows["y"].to_numpy())


def several(rows, weights):
    """A mean, a correlation and a Gini coefficient."""
    y, x, w = rows["y"].to_numpy(), rows["x"].to_numpy(), weights / weights.sum()
    order, dy, dx = np.argsort(y), y - w @ y, x - w @ x
    gini = (w * y)[order] @ (2 * np.cumsum(w[order]) - w[order] - 1) / (w @ y)
    return [w @ y, w @ (dx * dy) / np.sqrt(w @ dx**2 * (w @ dy**2)), gini]


@pytest.fixture(scope="module")
def table():
    return dg.datasets.simulate(4000, 400)


def test_it_agrees_with_ppi_glm(table):
    ours, theirs = dg.debias(line, table, {"y": "y_llm"}, "R"), dg.ppi_glm("y ~ x1", table, "y_llm", "R", family="ols")
    assert np.all(np.abs(ours.params.to_numpy() - theirs.params) < 0.5 * theirs.bse)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=0.15)


def test_with_every_label_it_is_the_statistic_and_its_usual_error():
    table = dg.datasets.simulate(200, 200)
    result = dg.debias(mean, table, {"y": "y_llm"}, True)
    np.testing.assert_allclose(
        [result.params["value"], result.bse["value"]], [table["y"].mean(), table["y"].sem()], 0.02
    )


def test_a_statistic_of_known_columns_uses_all_of_many_rows():
    table = dg.datasets.simulate(100_000, 300)
    result = dg.debias(lambda rows, w: [w @ rows["x1"], w @ rows["x1"] / w.sum()], table, {"y": "y_llm"})
    assert np.all(np.abs(result.params - [table["x1"].sum(), table["x1"].mean()]) < 0.5 * result.bse)
    assert result.bse[1] == pytest.approx(table["x1"].sem(), rel=0.15)


def population(random, size, design):
    group = np.arange(size) // 20
    x, shock = random.normal(size=size), random.normal(size=size // 20)[group] * (design == "clusters")
    y = np.exp(0.3 * x + 0.3 * shock + 0.3 * random.normal(size=size))
    llm = random.random(size) if design == "useless" else 1 + y + 0.1 * x + 0.2 * random.normal(size=size)
    pi = np.where(llm > 2, 0.3, 0.1) if design == "unequal" else np.full(size, 0.15)
    drawn = random.random(size) < pi if design != "clusters" else (random.random(size // 20) < 0.4)[group]
    frame = pd.DataFrame({"y": y, "x": x, "llm": llm, "g": group, "R": drawn, "pi": pi})
    return frame.assign(
        w=np.where(x > 0, 2.0, 1.0) if design == "unequal" else 1.0, pi=0.4 if design == "clusters" else pi
    )


def coverage_and_gain(draws, statistic, truth, **options):
    """How often the intervals cover, and the squared error relative to that of the labels alone."""
    covered, errors = [], []
    for table in draws:
        hidden, labeled = table.assign(y=table["y"].where(table["R"])), table[table["R"]]
        result = dg.debias(statistic, hidden, {"y": "llm"}, "R", "pi", weights="w", **options).tidy()
        covered.append((result["lower"] <= truth) & (truth <= result["upper"]))
        errors.append(
            [result["estimate"] - truth, statistic(labeled, (labeled["w"] / labeled["pi"]).to_numpy()) - truth]
        )
    ours, alone = np.mean(np.square(errors), axis=0)
    return np.mean(covered), ours / alone


@pytest.mark.parametrize(("design", "most"), [("unequal", 0.7), ("clusters", 0.8), ("useless", 1.1)])
def test_intervals_cover_and_the_labels_alone_do_no_better(design, most, monkeypatch):
    monkeypatch.setattr("debiasglm.statistic.correction._MOST_REPLICATES", 64)  # for speed
    random = np.random.default_rng(0)
    whole = population(random, 400_000, design)
    draws = (population(random, 1600, design) for _ in range(70))
    truth = np.array(several(whole, whole["w"].to_numpy()))
    coverage, gain = coverage_and_gain(draws, several, truth, cluster="g" if design == "clusters" else None)
    assert 0.92 <= coverage <= 0.98 and gain.max() < most


def test_on_a_real_table(real_table, monkeypatch):
    monkeypatch.setattr("debiasglm.statistic.correction._MOST_REPLICATES", 64)
    bills, random = real_table("bills"), np.random.default_rng(0)
    whole = pd.DataFrame({"y": bills["gold"], "llm": bills["prob_5shot"], "x1": bills["senate"], "w": 1.0, "pi": 0.15})
    draws = (
        whole.sample(3000, replace=True, random_state=random).assign(R=random.random(3000) < 0.15) for _ in range(80)
    )
    coverage, gain = coverage_and_gain(draws, line, line(whole, np.ones(len(whole))))
    assert 0.92 <= coverage <= 0.98 and gain.max() < 1


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: y.map({0: "Not hate", 1: "Hate"}),
        lambda y: y.map({0: "b", 1: "a"}).astype(pd.CategoricalDtype(["b", "a"], ordered=True)),
        lambda y: y.astype("boolean"),
        lambda y: (3 + 4 * y).astype("Int64"),
    ],
)
def test_the_statistic_sees_classes_as_the_labels_spell_them(table, spell):
    spelt, (no, yes) = table.assign(y=spell(table["y"])), spell(pd.Series([0.0, 1.0]))

    def share(rows, weights):
        assert rows["y"].dtype == spelt["y"].dtype and set(rows["y"].unique()) == {no, yes} and weights.min() > 0
        return weights @ (rows["y"] == yes).to_numpy(bool) / weights.sum()

    ours, plain = dg.debias(share, spelt, {"y": "p_llm"}), dg.debias(mean, table, {"y": "p_llm"})
    assert ours.params["value"] == pytest.approx(plain.params["value"], abs=0.3 * plain.bse["value"])


def test_stand_ins_stay_on_the_labels_scale():
    random = np.random.default_rng(0)
    score, drawn = random.normal(size=3000), random.random(3000) < 0.1
    truths = pd.DataFrame({"rating": np.clip(np.round(3 + score), 1, 5), "income": np.exp(score)})
    table = truths[drawn].reindex(range(3000)).assign(llm=40 * score + 10 * random.normal(size=3000))

    def both(rows, weights):
        assert rows["rating"].isin(range(1, 6)).all()
        return [np.average(values, weights=weights) for values in (rows["rating"] == 5, np.log(rows["income"]))]

    result = dg.debias(both, table, {"rating": "llm", "income": "llm"})
    assert np.all(np.abs(result.params - both(truths, np.ones(3000))) < 3 * result.bse)


def test_shares_add_up_and_weights_are_frequencies():
    table = dg.datasets.load_sentiment()
    table["y"] = table["sentiment"].where(table.index % 30 == 0)
    counts = dg.debias(lambda rows, w: pd.Series(w).groupby(rows["y"]).sum(), table, {"y": "class_bart"})
    assert counts.params.sum() == pytest.approx(len(table))
    assert np.all(np.abs(counts.params - table["sentiment"].value_counts()).to_numpy() < 3 * counts.bse.max())
    spread = dg.debias(lambda rows, w: DescrStatsW(rows["y"] == "positive", w, ddof=1).std, table, {"y": "class_bart"})
    assert spread.params["value"] == pytest.approx(table["positive"].std(), abs=0.01)


def test_the_seed_alone_decides_and_the_table_is_untouched(table):
    def meddling(rows, weights):
        rows["y"] += 1
        weights /= weights.sum()
        return weights @ rows["y"] - 1

    before, expected = table.copy(), dg.debias(mean, table, {"y": "y_llm"}, seed=3).tidy()
    with joblib.parallel_config("threading"):
        pd.testing.assert_frame_equal(dg.debias(meddling, table, {"y": "y_llm"}, seed=3, n_jobs=2).tidy(), expected)
    pd.testing.assert_frame_equal(dg.debias(mean, pl.from_pandas(table), {"y": "y_llm"}, seed=3).tidy(), expected)
    assert table.equals(before) and not dg.debias(mean, table, {"y": "y_llm"}, seed=4).tidy().equals(expected)


def test_labelled_rows_may_come_first_and_blank_rows_are_no_rows(table):
    ordered = table.sort_values("R", ascending=False, kind="stable", ignore_index=True)
    expected = dg.debias(mean, ordered, {"y": "y_llm"})
    assert abs(expected.params - dg.debias(mean, table, {"y": "y_llm"}).params).item() < 0.3 * expected.bse.item()
    with_blanks = ordered.reindex([-1, *ordered.index, -2])
    pd.testing.assert_frame_equal(dg.debias(mean, with_blanks, {"y": "y_llm"}).tidy(), expected.tidy())


def test_a_group_without_labels_has_no_estimate(table):
    def by_group(rows, weights):
        return (rows["y"] * weights).groupby(rows["g"]).sum() / pd.Series(weights).groupby(rows["g"]).sum()

    grouped = table.assign(g=np.where((table["R"] == 0) & (table.index < 5), "rare", "common"))
    with pytest.warns(FewLabelsWarning, match="'rare'"):
        result = dg.debias(by_group, grouped, {"y": "y_llm"})
    assert result.bse.isna().to_dict() == {"common": False, "rare": True}


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (lambda rows, w: rows["y"].mean(), {}, "does not change with its weights"),
        (lambda rows, w: mean(rows, w) - rows["x1"].mean(), {}, "ignores its weights in part"),
        (lambda rows, w: w @ rows["y"] / len(rows), {}, "ignores its weights in part"),
        (lambda rows, w: np.cov(rows["y"], fweights=w), {}, "need not be whole numbers"),
        (lambda rows, w: rows["z"], {}, "failed on the labelled rows: KeyError"),
        (lambda rows, w: np.nan, {}, "no finite number"),
        (lambda rows, w: mean(rows, w) if len(set(w.round(6))) != 2 else np.nan, {}, "under some changed weights"),
        (lambda rows, w: "high", {}, "must return a number"),
        (mean, {"pred": "y_llm"}, "which true column"),
        (mean, {"pi": 0.9}, "pi"),
        (mean, {"cluster": ["x3", "x1"]}, "one column of clusters"),
    ],
)
def test_faults_are_named(table, statistic, options, message):
    with pytest.raises(DebiasError, match=message):
        dg.debias(statistic, table, **{"pred": {"y": "y_llm"}} | options)
