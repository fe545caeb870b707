"""How labels, classes and predictions are read."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from debiasglm.errors import DataError, IdentificationError, PastedLabelsWarning
from debiasglm.reading import Spec, read_sample


def read(data, formula="topic ~ x", pred="topic_llm", outcome="classes", **options):
    return read_sample(Spec(formula, pred, "R", outcome=outcome, **options), data)


def every(column, step, value):
    return column.astype(object).mask(column.index % step == 0, value)


@pytest.mark.parametrize("answer", [None, "", "I cannot help with that request", "banana", -1, 99, "N/A"])
def test_a_refusal_stays_in_and_is_counted(data, answer):
    for formula, pred, outcome in (("y ~ x", "y_llm", "binary"), ("topic ~ x", "topic_llm", "classes")):
        sample = read(data.assign(**{pred: every(data[pred], 20, answer)}), formula, pred, outcome)
        assert (sample.nobs, sample.n_labeled, sample.layout.predictions[0].unusable) == (2000, 400, 100)


def test_refusals_that_depend_on_the_truth_add_no_bias(full, data, fit):
    refused = data.assign(y_llm=data.y_llm.mask((full.y == 1) & (data.index % 3 > 0)))
    result = fit(refused, "y ~ 1", family="ols")
    assert abs(result.params.iloc[0] - full.y.mean()) < 2 * result.bse.iloc[0] < 0.06


def test_probabilities_are_on_the_labels_scale_and_scores_are_not(data):
    pred = ["p", "percent", "topic_llm"]
    probability, percent, words = read(data.assign(percent=100 * data.p), "y ~ x", pred, "binary").layout.predictions
    assert (probability.on_scale, percent.on_scale, percent.unusable) == (True, False, 0)
    assert sorted(words.words) == ["economy", "health", "sport"]


def test_text_classes_match_in_any_spelling(data, fit, same):
    spelt = data.assign(topic=data.topic.mask(data.index % 7 == 0, data.topic.str.upper()))
    spelt["topic_llm"] = " " + data.topic_llm.str.title() + "."
    same(*(fit(table, "topic ~ x", pred="topic_llm", family="mnlogit") for table in (spelt, data)))
    same(*(fit(table, "out ~ topic", pred={"topic": "topic_llm"}, family="ols") for table in (spelt, data)))


@pytest.mark.parametrize(
    "classes", [("F", "N", "T"), ("A", "A*", "B"), ("C", "C#", "C++"), ("*", "**", "***"), ("01", "02", "10")]
)
def test_similar_classes_stay_apart(data, classes):
    names = dict(zip(["economy", "health", "sport"], classes, strict=True))
    sample = read(data.assign(topic=data.topic.map(names), topic_llm=data.topic_llm.map(names)))
    assert sample.layout.outcome.levels == classes
    np.testing.assert_array_equal(sample.labeled.y, read(data).labeled.y)


def test_an_ordinal_outcome_needs_an_order(data):
    order = ("sport", "economy", "health")
    declared = data.assign(topic=pd.Categorical(data.topic, ["unused", *order], ordered=True))
    assert read(declared, outcome="ordered").layout.outcome.levels == order
    numbers = {"economy": "10", "health": "9", "sport": "-1"}
    numbered = data.assign(topic=data.topic.map(numbers), topic_llm=data.topic_llm.map(numbers))
    assert read(numbered, outcome="ordered").layout.outcome.levels == (-1, 9, 10)
    cut = read(data, "pd.cut(tone, [0, 0.8, 1.2, 9], labels=['low', 'mid', 'high']) ~ x", "tone_llm", "ordered")
    assert cut.layout.outcome.levels == ("low", "mid", "high")
    with pytest.raises(DataError, match=r"have no order.*Categorical"):
        read(data, outcome="ordered")


def test_only_a_declared_class_can_lack_labels(data):
    rare = data.assign(topic_llm=data.topic_llm.mask((data.index % 100 == 0) & (data.R == 0), "arts"))
    assert read(rare, open_classes=True).layout.outcome.levels == ("economy", "health", "sport")
    rare["topic"] = pd.Categorical(rare.topic, ["arts", "economy", "health", "sport", "war"])
    assert read(rare, open_classes=True).layout.outcome.levels == ("arts", "economy", "health", "sport", "war")
    for arguments in ((), ("out ~ C(topic) + x", {"topic": "topic_llm"}, "number")):
        with pytest.raises(DataError, match=r"predicts 'arts' on .* no labelled row has that class"):
            read(rare, *arguments)


def test_a_table_of_shares_has_both_yes_and_no(data):
    sample = read(data.assign(y=np.where(data.R, "No", None)), "y ~ 1", "y_llm", open_classes=True)
    assert (sample.layout.outcome.levels, sample.layout.predictions[0].unusable) == (("No", "Yes"), 0)


@pytest.mark.parametrize("outcome", ["binary", "share"])
@pytest.mark.parametrize(("no", "yes"), [("not hate", "hate"), ("nein", "ja"), (2, 1)])
def test_the_event_must_be_stated(data, engine, outcome, no, yes):
    def events(left, table):
        return read(table, f"{left} ~ x", "y_llm", outcome, engine=engine).labeled.y[:, 0]

    words = data.assign(y=data.y.map({0: no, 1: yes}))
    for table in (words, words.astype({"y": "category"})):
        with pytest.raises(DataError, match=rf"I\(y == {yes!r}\)"):
            events("y", table)
    expected = data.y.dropna()
    for left in (f"I(y == {yes!r})", f"C(y, Treatment({no!r}))", f"C(y, levels={[no, yes]})"):
        np.testing.assert_array_equal(events(left, words), expected)
    np.testing.assert_array_equal(events("y", words.assign(y=pd.Categorical(words.y, [no, yes], True))), expected)


def test_the_left_side_orders_the_classes(data, engine):
    def levels(left, outcome="classes"):
        return read(data, f"{left} ~ x", outcome=outcome, engine=engine).layout.outcome.levels

    assert levels("C(topic, Treatment('sport'))") == ("sport", "economy", "health")
    assert levels("C(topic, levels=['health', 'sport', 'economy'])", "ordered") == ("health", "sport", "economy")
    with pytest.raises(DataError, match="leaves out the labels 'sport'"):
        levels("C(topic, levels=['health', 'economy'])")
    with pytest.raises(DataError, match="baseline 'war'"):
        levels("C(topic, Treatment('war'))")


def test_labels_that_may_be_one_number_are_not_merged(data):
    names = {"economy": "1.1", "health": "1.10", "sport": "1.2"}
    coded = data.assign(topic=data.topic.map(names), topic_llm=data.topic_llm.map(names))
    with pytest.raises(DataError, match=r"'1.1' and '1.10'"):
        read(coded)
    sample = read(coded.astype({"topic": "category"}))
    assert sample.layout.outcome.levels == ("1.1", "1.10", "1.2")
    np.testing.assert_array_equal(sample.labeled.evidence[0], read(data).labeled.evidence[0])


def test_a_share_of_coders_is_a_logit_outcome(full, fit):
    shares = full.assign(y=(full.y + full.y_llm + full.b) / 3)
    np.testing.assert_allclose(fit(shares, "y ~ x", labeled=True).params, smf.logit("y ~ x", shares).fit(disp=0).params)
    result = fit(shares, "y ~ x")
    assert (abs(result.params - smf.logit("y ~ x", shares).fit(disp=0).params) < 3 * result.bse).all()


def test_a_predicted_covariate_with_one_labelled_level_does_not_vanish(data, fit):
    constant = data.assign(y=data.y * 0)
    with pytest.raises(IdentificationError, match="term 'y'"):
        fit(constant, "out ~ C(y) + x", pred={"y": "y_llm"}, family="ols")


def test_a_binary_covariate_in_any_form(data, fit, same):
    options = {"formula": "out ~ y * x", "pred": {"y": "y_llm"}, "family": "ols"}
    expected = fit(data, **options)
    for spellings, name in (({0: "no", 1: "Yes"}, "y[T.Yes]"), ({0: "0", 1: "1"}, "y")):
        result = fit(data.assign(y=data.y.map(spellings)), **options)
        assert name in result.params
        same(result, expected, names=False)
    assert "C(y)[T.1]" in fit(data, **options | {"formula": "out ~ C(y)"}).params


@pytest.mark.parametrize(
    ("outcome", "value", "words"),
    [("count", -2, "zero or more"), ("positive", 0, "above zero"), ("binary", 2, "two words.*family=")],
)
def test_outcomes_out_of_range_are_named(data, outcome, value, words):
    data["y"] += outcome == "positive"
    data.loc[data.R.idxmax(), "y"] = value
    with pytest.raises(DataError, match=f"'y' must be .*{words}") as caught:
        read(data, "y ~ x", "y_llm", outcome)
    assert str(value) in str(caught.value)


def test_pasted_labels_warn_when_chance_cannot_explain_them(data):
    pasted = data.assign(y_llm=data.y.fillna(data.y_llm))
    with pytest.warns(PastedLabelsWarning, match="'y_llm' equals the label on all 400"):
        assert read(pasted, "y ~ x", "y_llm", "binary").pasted == ("y_llm",)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert read(pasted[:200], "y ~ x", "y_llm", "binary").pasted == ()


def test_ids_weights_and_offsets_reach_the_rows(data):
    ids = data.assign(id=[f" {k * 10**19}" for k in data.k.tolist()], big=[10**20 + k for k in data.k.tolist()])
    sample = read(ids, cluster="id", absorb=["g", "big"], weights="size", offset="x", exposure="k")
    rows, labeled = data[data.R == 1], sample.labeled
    assert list(sample.absorbed[0][labeled.absorbed[0]]) == list(rows.g)
    np.testing.assert_array_equal([labeled.clusters[0], labeled.absorbed[1]], [rows.k - 1] * 2)
    np.testing.assert_allclose([labeled.weight, labeled.offset[:, 0]], [rows["size"], rows.x + np.log(rows.k)])


def test_groups_merge_spellings_but_ids_do_not_guess(data):
    mixed = data.assign(g=data.g.mask(data.index % 5 == 0, data.g.str.upper()))
    assert list(read(mixed, by="g").groups[0]) == ["east", "north", "south west"]
    with pytest.raises(DataError, match="differ only in letter case"):
        read(mixed, cluster="g")


def test_many_ids_are_read_alike_whether_or_not_they_are_tidy(data):
    names = pd.Series([f"id {row % 1500}" for row in data.index])
    for ids in (names, names.mask(data.index % 7 == 0, names + "\xa0"), names.astype("category")):
        sample = read(data.assign(id=ids), cluster="id")
        assert list(sample.cluster_ids[0][sample.labeled.clusters[0]]) == list(names[data.R == 1])
        assert len(sample.cluster_ids[0]) == 1500
