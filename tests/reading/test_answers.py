"""However the model words its answers, they are read as well as the labelled rows allow."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import debiasglm as dg
from debiasglm.reading import Spec, read_sample

WORDINGS = [
    lambda answer, row: answer,
    lambda answer, row: f"{row % 10 + 1}. {answer.title()}",
    lambda answer, row: f"< {answer} >",
    lambda answer, row: f"The answer is **{answer.upper()}**.",
    lambda answer, row: json.dumps({"id": row + 10, "label": answer}),
    lambda answer, row: json.dumps({"label": answer, "reason": f"see line {row}"}),
    lambda answer, row: f"{answer}\nGoing by sentence {row}, it can't be otherwise",
]
NAMES = [
    ["economy", "health", "sport"],
    ["hate", "not hate", "hate_speech"],
    ["error", "none", "unknown"],
    ["C", "A", "B"],
    ["Sí", "Nein", "はい"],
    [2, 3, 1],
    [-1, 0, 1],
]


def read(formula, data, pred, outcome, **options):
    return read_sample(Spec(formula, pred, "R", outcome=outcome, **options), data)


def evidence(sample):
    return np.vstack(sample.blocks.sum(lambda block: [block.evidence[0]]))


@pytest.mark.parametrize("seed", range(40))
def test_renaming_classes_and_rewording_answers_changes_no_estimate(data, seed):
    random, topics = np.random.default_rng(seed), NAMES[0]
    classes = NAMES[random.integers(len(NAMES))]
    said = classes if seed % 2 else NAMES[random.integers(len(NAMES))]
    wording = WORDINGS[seed % len(WORDINGS)]
    other = data.assign(
        topic=data.topic.map(dict(zip(topics, classes, strict=True))),
        topic_llm=[wording(str(said[topics.index(answer)]), row) for row, answer in data.topic_llm.items()],
    )
    expected, got = (dg.prevalence("topic", table, "topic_llm") for table in (data, other))
    assert_allclose(got.loc[classes], expected.loc[topics], atol=1e-7)
    expected, got = (
        dg.dsl_glm(f"out ~ x + C(topic, Treatment({names[0]!r}))", table, {"topic": "topic_llm"}, family="ols")
        for table, names in ((data, topics), (other, classes))
    )
    assert_allclose(np.sort(got.params), np.sort(expected.params), atol=0.02 * expected.bse.min())


@pytest.mark.parametrize("wording", WORDINGS)
@pytest.mark.parametrize("outcome", ["binary", "number"])
@pytest.mark.parametrize("words", [("no", "yes"), ("0", "1"), ("B", "A")])
def test_yes_and_no_in_any_wording(data, wording, outcome, words):
    worded = data.assign(y_llm=[wording(words[answer], row) for row, answer in data.y_llm.items()])
    assert_array_equal(evidence(read("y ~ x", worded, "y_llm", outcome))[:, 0], data.y_llm)


@pytest.mark.parametrize("wording", [*WORDINGS, lambda answer, row: f"Rating: {answer}/5"])
@pytest.mark.parametrize(("name", "pred", "outcome"), [("tone", "tone_llm", "number"), ("y", "p", "binary")])
def test_numbers_in_any_wording(data, wording, name, pred, outcome):
    numbers = data[pred].round(2)
    worded = data.assign(said=[wording(str(answer), row) for row, answer in numbers.items()])
    assert_allclose(evidence(read(f"{name} ~ x", worded, "said", outcome))[:, 0], numbers)


def test_a_model_that_errs_is_read_as_it_is(full):
    """Its 1 is usually wrong, and its "health" is mostly economy. Neither is another code for the labels."""
    full["y"] *= full.index % 6 == 0
    assert_array_equal(evidence(read("y ~ x", full, "y_llm", "binary"))[:, 0], full.y_llm)
    full["topic_llm"] = full.topic_llm.mask((full.topic == "economy") & (full.index % 4 > 0), "health")
    assert_array_equal(evidence(read("topic ~ x", full, "topic_llm", "classes")), pd.get_dummies(full.topic_llm))


def test_its_own_label_does_not_tell_what_a_rare_answer_means(data):
    strays = data.index % 4 == 0
    sample = read(
        "topic ~ x",
        data.assign(topic_llm=data.topic_llm.mask(strays, [f"w{row // 8}" for row in data.index])),
        "topic_llm",
        "classes",
    )
    assert_array_equal(np.isnan(evidence(sample)[:, 0]), strays)


def test_unclear_answers_are_left_to_the_learner(data):
    (prediction,) = read("y ~ x", data, "g", "binary").layout.predictions
    assert (prediction.on_scale, sorted(prediction.words)) == (False, ["east", "north", "south west"])


def test_the_commonest_unused_answers_are_kept_for_the_summary(data):
    said = data.topic_llm.mask(data.index % 50 == 0, "economy, sport").mask(data.index % 100 == 1, "N/A")
    (prediction,) = read("topic ~ x", data.assign(topic_llm=said), "topic_llm", "classes").layout.predictions
    assert (prediction.unusable, prediction.commonest) == (60, (("economy, sport", 40), ("N/A", 20)))


def test_words_predict_an_experts_codes(real_table):
    tweets = real_table("scotus").dropna(subset="expert2")
    tweets["R"] = np.random.default_rng(0).random(len(tweets)) < 0.3
    expected = tweets.llm_word.str.strip().map({"Negative": 0, "Neutral": 1, "Positive": 2})
    decoded = evidence(read("expert2 ~ case", tweets, "llm_word", "ordered"))
    assert_array_equal(decoded @ [0, 1, 2], expected)


def table_of(truth, said, random):
    return pd.DataFrame({"y": truth, "llm": said, "R": random.permutation(len(truth)) < 300})


@pytest.mark.parametrize("wild", [[2023], [75, 75], [-400, 2023, 1e30, 90], [-9] * 200, [999] * 1200])
@pytest.mark.parametrize("labeled", [False, True])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_wild_numbers_are_no_answer(wild, labeled, noise):
    random = np.random.default_rng(len(wild))
    truth = random.integers(1, 6, 4000)
    table = table_of(truth, np.clip(truth + random.integers(-1, 2, 4000), 1, 5) + random.normal(0, noise, 4000), random)
    rows = table.index[(labeled == table.R) | (len(wild) > 9)][: len(wild)]
    table.loc[rows, "llm"] = wild
    for frame in (table, dd.from_pandas(table, 3)):
        assert_array_equal(np.flatnonzero(np.isnan(evidence(read("y ~ 1", frame, "llm", "number")))), rows)


TAILS = {
    "incomes": lambda random: random.lognormal(10, 2, 4000),
    "pareto": lambda random: random.pareto(1, 4000),
    "sparse counts": lambda random: random.negative_binomial(0.03, 0.005, 4000),
    "a few far larger": lambda random: random.normal(size=4000) + 500 * (random.random(4000) < 0.03),
    "years": lambda random: random.integers(1990, 2020, 4000),
}


@pytest.mark.parametrize("tail", TAILS)
def test_real_tails_stay(tail):
    lost = 0
    for random in np.random.default_rng(1).spawn(25):
        truth = TAILS[tail](random)
        table = table_of(
            truth, np.round(truth * random.lognormal(0, 0.01 if tail == "years" else 0.1, 4000), 1), random
        )
        lost += read("y ~ 1", table, "llm", "number").layout.predictions[0].unusable > 0
    assert lost == 0


def test_many_rare_answers_raise_no_false_alarm(data):
    """The commonest words are chosen on the labelled rows, so they are commoner there than elsewhere."""
    random = np.random.default_rng(0)
    table = pd.concat([data.assign(R=data.R * (copy == 0)) for copy in range(10)], ignore_index=True)
    table["said"] = [f"w{word}" for word in random.integers(400, size=len(table))]
    assert len(read("topic ~ x", table, "said", "classes").layout.predictions[0].words) > 20


def test_classes_that_the_labels_missed_raise_no_false_alarm():
    """An accurate model names them on a third of all rows, and hardly ever on a labelled one."""
    random = np.random.default_rng(0)
    truth = random.integers(100, size=20_000)
    table = pd.DataFrame(
        {"y": truth, "llm": np.where(random.random(20_000) < 0.95, truth, 0), "R": np.arange(20_000) < 100}
    )
    assert read("y ~ 1", table, "llm", "classes", open_classes=True).layout.predictions[0].unusable > 5000
