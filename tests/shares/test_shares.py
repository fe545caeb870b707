import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special
from simulations import cluster_study, family_study, label, rare_share
from statsmodels.stats.proportion import proportion_confint

import debiasglm as dg
from debiasglm.errors import DataError, FewLabelsWarning, OptionError


def rare(seed, share=0.05, labels=60, recall=0.8, false_alarms=0.05):
    data = rare_share(np.random.default_rng(seed), share, recall, false_alarms)
    return data.assign(y=data["y"].where(data.index < labels))


def topics(labels=3000, size=30_000, design="equal"):
    random = np.random.default_rng(0)
    return label(family_study("mnlogit", random, size), random, labels, design)["data"].assign(
        period=lambda frame: np.digitize(frame["x"], [-0.5, 0.5]) + 2001
    )


@pytest.mark.parametrize(("recall", "false_alarms"), [(0.8, 0.05), (0.5, 0.01), (0.3, 0.3)])
def test_a_five_percent_class_with_60_labels(recall, false_alarms):
    rows = [dg.prevalence("y", rare(seed, 0.05, 60, recall, false_alarms), "guess").loc[1] for seed in range(250)]
    table = pd.DataFrame(rows)
    assert ((table["lower"] <= 0.05) & (table["upper"] >= 0.05)).mean() >= 0.93
    assert abs(table["estimate"].mean() - 0.05) < 0.005
    assert ((table["lower"] >= 0) & (table["upper"] > table["lower"]) & (table["upper"] < 0.3)).all()


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("No", "Yes")])
@pytest.mark.parametrize("false_alarms", [0, 0.05])
def test_no_labelled_event_is_an_ordinary_case(words, false_alarms):
    data = rare(0, share=0, false_alarms=false_alarms).apply(lambda column: column.map(dict(enumerate(words))))
    table = dg.prevalence("y", data, "guess")
    assert list(table.index) == list(words)
    assert_allclose(table["estimate"], [1, 0], atol=0.01)
    assert 0.03 < table["upper"].iloc[1] < 0.12
    assert (table["se"] > 0).all()


def test_a_class_that_is_declared_but_never_labelled_has_a_row():
    data = topics(200, 3000)
    data.loc[data.index % 40 == 0, "guess"] = "sport"
    data["y"] = pd.Categorical(data["y"], [*data["y"].dropna().unique(), "sport"])
    table = dg.prevalence("y", data, "guess", "R")
    assert table.loc["sport", "estimate"] < 0.002 < table.loc["sport", "upper"] < 0.05


@pytest.mark.parametrize("design", ["equal", "unequal"])
def test_classes_by_group_are_corrected_group_by_group(design):
    data = topics(design=design)
    table = dg.prevalence("y", data, "guess", "R", "pi" if design == "unequal" else None, by=["period", "d"])
    truth, naive = (
        data.groupby(["period", "d"])[name].value_counts(normalize=True).sort_index() for name in ("y", "guess")
    )
    assert table.index.tolist() == truth.index.tolist()
    assert list(table.columns) == ["estimate", "se", "lower", "upper"]
    assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
    assert (np.abs(naive.to_numpy() - truth) > 5 * table["se"]).any()
    assert_allclose(table["estimate"].groupby(["period", "d"]).sum(), 1)


def test_with_every_row_labelled_it_is_the_wilson_interval():
    data = rare(0, share=0.2, labels=2000)
    row = dg.prevalence("y", data, "guess", True, alpha=0.1).loc[1]
    assert row["estimate"] == pytest.approx(data["y"].mean())
    assert_allclose(row[["lower", "upper"]], proportion_confint(data["y"].sum(), 2000, 0.1, "wilson"), atol=1e-4)


def test_predictions_and_features_narrow_the_interval():
    data = dg.datasets.simulate().assign(noise=lambda frame: frame.index % 2)
    useless, one = (dg.prevalence("y", data, pred)["se"] for pred in ("noise", "y_llm"))
    assert_allclose(useless, np.sqrt(data["y"].var() / 500), rtol=0.03)
    assert (one < 0.75 * useless).all()
    assert (dg.prevalence("y", data, "noise", features="p_llm")["se"] < one).all()


def test_survey_weights_and_subset():
    data = topics().assign(w=lambda frame: np.exp(frame["x"] / 2))
    table = dg.prevalence("y", data, "guess", "R", weights="w", subset=data["d"] == 1)
    truth = data[data["d"] == 1].groupby("y")["w"].sum()
    assert (np.abs(table["estimate"] - truth / truth.sum()) < 3 * table["se"]).all()


def test_clusters_are_allowed_for():
    truth = cluster_study(np.random.default_rng(0), 100_000, 4).data["y"].mean()
    covered = []
    for random in map(np.random.default_rng, range(150)):
        data = label(cluster_study(random), random, 400)["data"]
        rows = [dg.prevalence("y", data, "guess", "R", cluster=cluster).loc[1] for cluster in ("group", None)]
        covered.append([row["lower"] <= truth <= row["upper"] for row in rows])
    clustered, plain = np.mean(covered, axis=0)
    assert plain < 0.85
    assert clustered >= 0.92


def test_a_group_without_labels_gets_the_whole_range_and_a_warning():
    data = dg.datasets.simulate().assign(group="common")
    data.loc[data.index[data["R"] == 0][:30], "group"] = "unseen"
    with pytest.warns(FewLabelsWarning, match="1 of 2 groups .*'unseen'"):
        table = dg.prevalence("y", data, "y_llm", by="group")
    assert table.loc[("unseen", 1), ["lower", "upper"]].tolist() == [0, 1]


def test_row_order_changes_nothing_and_the_frame_is_left_alone():
    data = topics(300, 3000)
    before = data.copy()
    table = dg.prevalence("y", data, "guess", "R", by="period")
    pd.testing.assert_frame_equal(
        table, dg.prevalence("y", data.sample(frac=1, random_state=0), "guess", "R", by="period")
    )
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "x33"}, DataError, "by= names 'x33'.*'x3'"),
        ({"outcome": "yy"}, DataError, "outcome= names 'yy'"),
        ({"alpha": 95}, OptionError, "alpha"),
        ({"pool": True, "by": "x3"}, OptionError, "4 or more groups"),
        ({"pool": "no"}, OptionError, "True or False"),
        ({"as_frame": False, "alpha": 0.1}, OptionError, "tidy"),
        ({"by": ["x1", "x2"]}, OptionError, "limit"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        dg.prevalence(**{"outcome": "y", "data": dg.datasets.simulate(2000, 200), "pred": "y_llm"} | options)


def periods(random, groups=4, size=4000, labels=400, design="rows"):
    """A 0/1 label whose share, and whose prediction's bias, differ by group; and each group's true share."""
    group, first, second = (random.integers(count, size=size) for count in (groups, 40, 30))
    level, bias = 0.3 * random.normal(size=(2, groups))
    shocks = (0.4 * random.normal(size=40)[first] + 0.3 * random.normal(size=30)[second]) * (design == "two-way")
    score = level[group] + shocks + np.sqrt(0.75 if design == "two-way" else 1) * random.normal(size=size)
    guess, stratum = score + bias[group] + 0.6 * random.normal(size=size) > 0, score + random.normal(size=size) > 0
    drawn = random.permutation(size) < labels
    if design == "strata":
        drawn = pd.Series(random.random(size)).groupby(stratum).rank() <= np.where(stratum, 0.7, 0.3) * labels
    columns = {"y": np.where(drawn, score > 0, np.nan), "guess": 1 * guess, "g": group, "a": first, "b": second}
    return pd.DataFrame(columns | {"h": stratum, "w": random.lognormal(0, 0.5, size)}), special.ndtr(level)


@pytest.mark.parametrize(
    ("design", "options"),
    [("rows", {"weights": "w"}), ("strata", {"strata": "h"}), ("two-way", {"cluster": ["a", "b"]})],
)
def test_shares_and_their_differences_are_covered(design, options):
    random, covered = np.random.default_rng(0), []
    for _ in range(80):
        data, truth = periods(random, design=design)
        shares = dg.prevalence("y", data, "guess", by="g", as_frame=False, **options)
        limits, steps = shares.conf_int().xs(1, level="y"), np.diff(np.eye(8)[1::2], axis=0)
        low, high = shares.t_test(steps).conf_int().T
        covered += [*(limits[0] <= truth) & (truth <= limits[1]), *(low <= np.diff(truth)) & (np.diff(truth) <= high)]
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("options", [{}, {"cluster": "k"}, {"cluster": ["k", "j"]}, {"pool": True}, {"weights": "w"}])
def test_the_estimate_is_the_table_with_a_valid_covariance(options):
    data = topics(600, 6000).assign(k=np.arange(6000) % 37, j=np.arange(6000) % 29, w=1 + np.arange(6000) % 3)
    table, shares = (
        dg.prevalence("y", data, "guess", "R", by=["period", "d"], as_frame=each, **options) for each in (True, False)
    )
    pd.testing.assert_frame_equal(shares.tidy()[table.columns], table, check_names=False)
    assert shares.params.index.names == ["period", "d", "y"]
    covariance = shares.cov_params()
    assert np.linalg.eigvalsh(covariance).min() > -1e-12
    assert_allclose(covariance.groupby(["period", "d"]).sum(), 0, atol=1e-12)  # a group's shares add up to 1
    assert ("average coverage" in str(table)) == ("average over groups" in str(shares.summary())) == ("pool" in options)


def test_with_every_label_clustered_shares_covary_as_in_statsmodels():
    data = periods(np.random.default_rng(0), labels=4000, design="two-way")[0]
    ours = dg.prevalence("y", data, "guess", True, by="g", cluster="a", as_frame=False).cov_params().iloc[1::2, 1::2]
    assert_allclose(
        ours, smf.ols("y ~ 0 + C(g)", data).fit("pinv", "cluster", {"groups": data["a"]}).cov_params(), 0.01
    )


def test_strata_that_tell_of_the_errors_narrow_the_interval():
    data = periods(np.random.default_rng(0), design="strata")[0]
    pi = data["y"].notna().groupby(data["h"]).transform("mean")
    stratified, plain = (dg.prevalence("y", data, "guess", **each).loc[1] for each in ({"strata": "h"}, {"pi": pi}))
    assert stratified["se"] < plain["se"] and abs(stratified["estimate"] - plain["estimate"]) < plain["se"]


def test_pooling_helps_small_groups_and_covers_on_average():
    random, covered, errors = np.random.default_rng(0), [], []
    for _ in range(25):
        data, truth = periods(random, groups=25)
        apart, pooled = (dg.prevalence("y", data, "guess", by="g", pool=p).xs(1, level="y") for p in (False, True))
        covered.append((pooled["lower"] <= truth) & (truth <= pooled["upper"]))
        errors.append([np.mean((each["estimate"] - truth) ** 2) for each in (apart, pooled)])
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(errors, axis=0) @ [-0.7, 1] < 0


@pytest.mark.parametrize(("pool", "most_error", "most_width"), [(False, 0.026, 0.17), (True, 0.0205, 0.07)])
def test_topics_by_year_on_a_real_table(real_table, pool, most_error, most_width):
    sotu, tables = real_table("sotu"), []
    for random in map(np.random.default_rng, range(15)):
        data = sotu.assign(topic=sotu["topic"].where(random.permutation(len(sotu)) < 1000))
        tables.append(dg.prevalence("topic", data, "nli_1k", by="year", pool=pool))
    table = pd.concat(tables)
    truth = sotu.groupby("year")["topic"].value_counts(normalize=True).reindex(table.index, fill_value=0)
    covered = (table["lower"] <= truth) & (truth <= table["upper"])
    assert covered.mean() >= 0.93 and covered[truth == 0].mean() >= 0.93
    assert np.sqrt(np.mean((table["estimate"] - truth) ** 2)) <= most_error
    assert np.mean(table["upper"] - table["lower"]) <= most_width


def test_small_groups_of_the_shipped_data_are_covered_and_gain_from_pooling():
    whole = dg.datasets.load_sentiment().assign(length=lambda frame: frame["words"].clip(3, 32))
    truth, errors = whole.groupby("length")["sentiment"].value_counts(normalize=True), {}
    for pool in (False, True):
        samples = (whole.assign(R=np.random.default_rng(seed).permutation(len(whole)) < 600) for seed in range(12))
        table = pd.concat(
            dg.prevalence("sentiment", each, "class_bart", "R", by="length", pool=pool) for each in samples
        )
        true = truth.reindex(table.index, fill_value=0)
        assert ((table["lower"] <= true) & (true <= table["upper"])).mean() >= 0.92
        errors[pool] = np.mean((table["estimate"] - true) ** 2)
    assert errors[True] < errors[False] / 2


def test_the_plot_shows_the_estimates():
    data = periods(np.random.default_rng(0), groups=6)[0]
    shares = dg.prevalence("y", data, "guess", by="g", as_frame=False)
    (line,) = shares.plot(1, ax=matplotlib.figure.Figure().subplots()).lines
    assert_allclose(line.get_ydata(), shares.params.xs(1, level="y"))


def test_the_text_narrows_the_intervals():
    random = np.random.default_rng(0)
    topic, drawn = random.choice(["tax", "war", "health"], 1500), random.random(1500) < 0.2
    word = np.where(random.random(1500) < 0.9, topic, random.permutation(topic))
    guess = np.where(random.random(1500) < 0.3, topic, random.permutation(topic))
    body = "a speech on " + word + " in town" + random.integers(200, size=1500).astype(str)
    data = pd.DataFrame({"y": pd.Series(topic).where(drawn), "guess": guess, "body": body})
    plain, read = (dg.prevalence("y", data, "guess", text=text) for text in (None, "body"))
    assert (read["se"] < 0.8 * plain["se"]).all()
    assert (np.abs(read["estimate"] - pd.Series(topic).value_counts(normalize=True)) < 3 * read["se"]).all()


def test_pooled_groups_without_any_event_still_allow_for_some():
    data = periods(np.random.default_rng(0))[0]
    table = dg.prevalence("y", data.assign(y=0 * data["y"]), "guess", by="g", pool=True).xs(1, level="y")
    assert (table["lower"] == 0).all() and table["upper"].between(2 / 400, 0.05).all()
