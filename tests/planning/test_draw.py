import numpy as np
import pandas as pd
import pytest

import debiasglm as dg
from debiasglm.errors import DataError, OptionError
from debiasglm.planning import draw_sample

MODELS = [
    ("y ~ x + g", ["y_llm", "p_llm"], {}),
    ("y ~ x", "num_llm", {"family": "probit", "weights": "w"}),
    ("y ~ x + g", "p_llm", {"engine": "formulaic"}),
    ("num ~ x", ["num_llm", "size_llm"], {"family": "ols"}),
    ("num ~ x", "num_llm", {"family": "ols", "absorb": "doc"}),
    ("num ~ x", "num_llm", {"family": "quantile", "q": 0.8}),
    ("count ~ x", "count_llm", {"family": "poisson", "exposure": "w"}),
    ("size ~ x", "size_llm", {"family": "gamma"}),
    ("np.log(size) ~ x", "size_llm", {"family": "ols"}),
    ("I(num > 1) ~ x", "y_llm", {}),
    ("word ~ x", "word_llm", {"family": "mnlogit"}),
    ("level ~ x", "level_llm", {"family": "ordinal"}),
    ("level ~ x", "num_llm", {"family": "ordinal"}),
    ("z ~ y + x", {"y": "p_llm"}, {"family": "ols"}),
    ("z ~ C(level) * x", {"level": "level_llm"}, {"family": "ols"}),
    ("num ~ x | doc + g", "num_llm", {"family": "ols"}),
    ("count ~ x | g", "count_llm", {"family": "poisson", "exposure": "w"}),
    ("z ~ w | num ~ x", {"num": "num_llm"}, {"family": "ols"}),
    ("num ~ 1 | g | p_llm ~ x", "num_llm", {"family": "ols", "target": "p_llm"}),
    ("y ~ count + z", {"y": "y_llm", "count": "count_llm"}, {}),
]


def chances(data, formula="y ~ x + z", pred="y_llm", n=150, **options):
    return draw_sample(formula, data, pred, n, seed=0, **options)["pi"].to_numpy()


@pytest.mark.parametrize(("formula", "pred", "options"), MODELS)
def test_every_model_is_drawn_without_labels_and_fitted_after_three_waves(table, formula, pred, options):
    truths = (
        list(pred)
        if isinstance(pred, dict)
        else [c for c in ("y", "num", "count", "size", "word", "level") if c in formula]
    )
    drawn = draw_sample(formula, table.drop(columns=truths), pred, 100, seed=0, **options)
    assert drawn["pi"].sum() == pytest.approx(100) and drawn["pi"].std() > 0.005
    for total in (200, 300):
        before = drawn["R"]
        drawn[truths] = table[truths].where(before)
        drawn = draw_sample(formula, drawn, pred, 100, labeled="R", pi="pi", seed=0, **options)
        assert drawn["R"].sum() == total and drawn["R"][before].all()
        assert ((drawn["pi"] > 0) & (drawn["pi"] <= 1)).all()
    options = {name: value for name, value in options.items() if name != "target"}
    result = dg.dsl_glm(formula, drawn.assign(**table[truths]), pred, labeled="R", pi="pi", **options).tidy()
    truth = dg.dsl_glm(formula, table, pred, True, **options).tidy()["estimate"]
    assert (np.abs(result["estimate"] - truth) < 3.5 * result["se"]).all()


def test_labels_are_not_read_and_the_frame_is_not_changed(table):
    given = table.set_axis(np.arange(len(table)) // 2)
    kept = given.copy()
    drawn = draw_sample("y ~ x", given, "y_llm", 100, seed=1)
    pd.testing.assert_frame_equal(given, kept)
    pd.testing.assert_frame_equal(drawn.drop(columns=["R", "pi"]), kept)
    for other in (given.drop(columns="y"), given.assign(y=np.nan), given.assign(y="?")):
        again = draw_sample("y ~ x", other, "y_llm", 100, seed=1)
        pd.testing.assert_frame_equal(again[["R", "pi"]], drawn[["R", "pi"]])
    assert not draw_sample("y ~ x", given, "y_llm", 100, seed=2)["R"].equals(drawn["R"])


def test_pi_is_the_chance_of_being_drawn(table):
    small = table.head(40)
    draws = [draw_sample("y ~ x", small, "p_llm", 12, strata="g", seed=seed) for seed in range(300)]
    pi = draws[0]["pi"]
    assert all(draw["pi"].equals(pi) for draw in draws)
    assert (np.abs(np.mean([draw["R"] for draw in draws], axis=0) - pi) <= 3.5 * np.sqrt(pi * (1 - pi) / 300)).all()


def test_uncertain_rows_are_favoured(table):
    unsure = np.abs(table["p_llm"] - 0.5) < 0.3
    confident = table.assign(conf=100 * np.maximum(table["p_llm"], 1 - table["p_llm"]))
    for pred in ("p_llm", "num_llm", ["y_llm", "conf"]):
        pi = chances(confident, "y ~ z", pred)
        assert pi[unsure].mean() > 1.15 * pi[~unsure].mean()
    second = table.assign(other=1 * (table["num"] > 0.3))
    pi, differ = chances(second, "y ~ z", ["y_llm", "other"]), second["other"] != second["y_llm"]
    assert pi[differ].mean() > 1.3 * pi[~differ].mean()
    rare = table["num_llm"] > 2
    pi = chances(table.assign(y_llm=rare), "y ~ z")
    assert pi[rare].mean() > 1.5 * pi[~rare].mean()


def test_target_favours_the_rows_that_move_it(table):
    far = np.abs(table["z"]) > 1.5
    on_z, on_x = chances(table, target="z"), chances(table, target=["x"])
    assert on_z[far].mean() > 2 * on_x[far].mean()
    by_term = chances(table, "y ~ x + C(g)", target="C(g)")
    np.testing.assert_allclose(by_term, chances(table, "y ~ x + C(g)", target="g"))
    np.testing.assert_allclose(by_term, chances(table, "y ~ x + C(g)", target=[f"C(g)[T.{k}]" for k in "bcd"]))


def test_the_floor_holds_and_uniform_is_uniform(table):
    assert chances(table, target="z").min() == pytest.approx(0.03)
    assert chances(table, target="z", floor=0.7).min() == pytest.approx(0.07)
    assert (chances(table, uniform=True) == 0.1).all()
    np.testing.assert_allclose(chances(table, floor=1), 0.1)
    np.testing.assert_allclose(chances(table, n=1500), 1)


def test_model_options_change_the_design(table):
    numeric = {"formula": "num ~ x", "pred": "num_llm"}
    designs = [chances(table, **numeric, family="quantile", q=q) for q in (0.2, 0.8)]
    designs += [chances(table, **numeric, family="ols", **o) for o in ({}, {"weights": "w"}, {"absorb": "doc"})]
    designs += [chances(table), chances(table, offset="x", formula="y ~ z"), chances(table, formula="y ~ z")]
    assert all(np.abs(a - b).max() > 0.01 for i, a in enumerate(designs) for b in designs[:i])
    assert np.corrcoef(designs[3] / designs[2], table["w"])[0, 1] > 0.8


def test_the_design_does_not_depend_on_units(table):
    np.testing.assert_allclose(chances(table.assign(x=1e6 * table["x"])), chances(table), rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (0.2, 0.2), (0.1, 0.9)])
def test_useless_predictions_cost_under_a_tenth(shape):
    pi = chances(pd.DataFrame({"p": np.random.default_rng(0).beta(*shape, 20_000)}), "y ~ 1", "p", 400)
    assert np.mean(1 / pi - 1) / (20_000 / 400 - 1) < 1.1


def test_a_designed_sample_beats_a_uniform_one():
    data, formula = dg.datasets.load_sentiment().iloc[::4], "positive ~ words + negation + modal"
    pred = ["llm_flan_base", "prob_flan_base", "prob_bart"]
    truth = dg.dsl_glm(formula, data, pred, True).params

    def error(**options):
        draws = (draw_sample(formula, data, pred, 300, seed=seed, **options) for seed in range(60))
        squares = [(dg.dsl_glm(formula, draw, pred, "R", "pi").params - truth) ** 2 for draw in draws]
        return np.exp(np.log(np.mean(squares, axis=0)).mean())

    assert error() < error(uniform=True) / 1.2


def test_strata_get_their_share_and_at_least_one(table):
    data = table.assign(g=np.where(table.index < 2, "tiny", table["g"]))
    for options in ({}, {"uniform": True}):
        totals = draw_sample("y ~ x", data, "y_llm", 60, strata="g", seed=0, **options).groupby("g")[["R", "pi"]].sum()
        assert (np.abs(totals["R"] - totals["pi"]) < 1).all() and totals["R"]["tiny"] == 1
    messy = data.assign(g=np.where(data.index % 2, data["g"].str.upper() + " ", data["g"]))
    np.testing.assert_array_equal(chances(messy, strata=["g", "y_llm"]), chances(data, strata=["g", "y_llm"]))


def test_clusters_are_labelled_whole(table):
    drawn = draw_sample("y ~ x", table, "y_llm", 20, cluster="doc", seed=0)
    assert drawn.groupby("doc")["pi"].first().sum() == pytest.approx(20)
    drawn = draw_sample("y ~ x", drawn, "y_llm", 15, cluster="doc", labeled="R", pi="pi", seed=0)
    by_cluster = drawn.groupby("doc")[["R", "pi"]]
    assert (by_cluster.nunique() == 1).all(axis=None) and by_cluster.first()["R"].sum() == 35


def test_dropped_rows_and_refusals_can_be_drawn(table):
    gaps, refused = table.index % 10 == 0, table.index % 10 == 1
    data = table.assign(x=table["x"].mask(gaps), y_llm=np.where(refused, "I cannot say", table["y_llm"]))
    drawn = draw_sample("y ~ x", data, "y_llm", 150, seed=0)
    np.testing.assert_allclose(drawn["pi"][gaps], 0.03)
    assert drawn["pi"][refused].mean() > 1.05 * drawn["pi"][~gaps & ~refused].mean()
    drawn = draw_sample("y ~ x", drawn, "y_llm", 150, labeled="R", pi="pi", seed=0)
    assert dg.dsl_glm("y ~ x", drawn, "y_llm", "R", "pi").n_labeled == drawn["R"][~gaps].sum()


@pytest.mark.parametrize("spelling", [(False, True), ("No ", "YES"), ("ham", "spam"), ("0", "1.0")])
def test_spellings_of_a_prediction_give_one_design(table, spelling):
    data = table.assign(y_llm=np.array(spelling)[table["y_llm"]])
    np.testing.assert_allclose(chances(data), chances(table), rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "value"), [("logit", 0), ("logit", "no"), ("mnlogit", "a"), ("poisson", 0), ("ols", 2)]
)
def test_a_constant_prediction_leaves_the_influence_to_go_by(table, family, value):
    pi = chances(table.assign(y_llm=value), family=family)
    assert np.corrcoef(pi, np.hypot(table["x"], table["z"]))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ t + x", "logit"), ("z ~ C(t) * x", "ols"), ("z ~ 1 | t ~ x", "ols")]
)
def test_a_covariate_that_is_always_predicted_alike_can_be_drawn_for(table, formula, family):
    pi = chances(table.assign(llm=0), formula, {"t": "llm"}, family=family)
    assert pi.sum() == pytest.approx(150) and pi.min() >= 0.03 - 1e-12


def test_the_text_points_to_the_answers_that_are_wrong():
    random = np.random.default_rng(0)
    truth, wrong = random.random((2, 2000)) < [[0.3], [0.1]]
    body = [" ".join(f"w{word}" for word in random.integers(60, size=8) + 40 * each) for each in truth]
    data = pd.DataFrame({"llm": truth ^ wrong, "body": body})
    without, with_text = (chances(data, "y ~ 1", "llm", text=text) for text in (None, "body"))
    assert with_text[wrong].mean() > 1.2 * without[wrong].mean()


@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "mnlogit"), ("x ~ C(y)", "ols")])
def test_among_many_classes_the_rare_ones_are_favoured(formula, family):
    random = np.random.default_rng(0)
    answers = random.choice(20, 3000, p=np.repeat([0.01, 0.09], 10))
    data = pd.DataFrame({"x": random.normal(size=3000), "llm": answers})
    pi = chances(data, formula, {"y": "llm"}, family=family)
    assert pi[answers < 10].mean() > 1.5 * pi[answers >= 10].mean()


def test_a_rare_level_in_a_long_table_is_found():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"rare": np.arange(60_000) % 10_000 == 7, "p": random.random(60_000)})
    assert chances(data, "y ~ rare", "p", 300)[data["rare"]].min() > 0.9


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_tables_come_back_as_they_came(table, library):
    module, columns = pytest.importorskip(library), table[["x", "z", "y_llm"]].to_dict("list")
    data = module.DataFrame(columns) if library == "polars" else module.table(columns)
    drawn = draw_sample("y ~ x + z", data, "y_llm", 150, seed=0)
    assert type(drawn) is type(data) and data.shape[1] == 3
    np.testing.assert_allclose(np.asarray(drawn["pi"]), chances(table))
    if library == "polars":
        assert draw_sample("y ~ x + z", data.lazy(), "y_llm", 150, seed=0).collect().equals(drawn)


@pytest.mark.parametrize("options", [{}, {"strata": "g"}, {"cluster": "doc"}])
def test_a_dask_frame_is_drawn_from_as_the_same_rows_in_memory_are(table, options, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    data = table.assign(x=table["x"].mask(table.index % 7 == 0))
    dd.from_pandas(data.assign(row=data.index), npartitions=4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, data = lazy[lazy["row"] >= 400], data.assign(row=data.index)[400:]  # which leaves a partition empty
    for so_far in ({}, {"labeled": "R", "pi": "pi"}):
        lazy, data = (draw_sample("y ~ x", t, "p_llm", 40, seed=0, **options, **so_far) for t in (lazy, data))
        assert isinstance(lazy, dd.DataFrame)
        pd.testing.assert_frame_equal(lazy.compute(), data, check_dtype=False, rtol=1e-5)


def test_columns_are_overwritten_only_when_asked(table):
    data = table.assign(pi=3.14)
    with pytest.raises(DataError, match="already has 'pi'"):
        chances(data)
    assert chances(data, overwrite=True).max() <= 1
    drawn = draw_sample("y ~ x", data, "y_llm", 50, columns=("chosen", "chance"))
    assert drawn["chosen"].sum() == 50 and (drawn["pi"] == 3.14).all()
    assert draw_sample("y ~ x", drawn, "y_llm", 50, labeled="chosen", pi="chance")["chosen"].sum() == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 0.1}, "whole number"),
        ({"n": 1501}, "more than the 1,500 unlabelled rows"),
        ({"n": 101, "cluster": "doc"}, "100 unlabelled clusters"),
        ({"n": 3, "strata": "g"}, "4 strata"),
        ({"n": 10, "strata": "g", "cluster": "doc"}, "several strata"),
        ({"strata": "gg"}, "Did you mean 'g'"),
        ({"target": "xx"}, "Did you mean 'x'"),
        ({"target": "x", "uniform": True}, "cannot apply"),
        ({"floor": 0}, "above 0"),
        ({"pi": 0.1}, "needs labeled="),
        ({"columns": "R"}, "two names"),
        ({"pred": "llm"}, "not a column"),
        ({"pred": None}, "pred="),
        ({"formula": "y ~ x | g"}, "'ols' or 'poisson' only"),
        ({"formula": "y ~ 1 | x ~ z"}, "linear model"),
        ({"labeled": True}, "no earlier wave"),
        ({"formula": "y ~ xx"}, "Did you mean 'x'"),
        ({"formula": "num ~ x", "pred": "num_llm", "family": "ols", "exposure": "w"}, "log link"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises((DataError, OptionError), match=message):
        chances(table, **options)
