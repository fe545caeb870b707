"""A table is read before any label exists."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from debiasglm.reading import Spec, read_sample

MODELS = [
    ("y ~ x + g", "y_llm", "binary"),
    ("y ~ x", ["p", "y_llm"], "binary"),
    ("topic ~ x", "topic_llm", "classes"),
    ("I(topic == 'sport') ~ x", "topic_llm", "binary"),
    ("I(topic == 'sport') ~ x", "y_llm", "binary"),
    ("I(tone > 3) ~ x", "y_llm", "binary"),
    ("np.log(tone) ~ x", "tone_llm", "number"),
    ("tone ~ x", "tone_llm", "positive"),
    ("out ~ y * x + topic + np.log(tone)", {"y": "p", "topic": "topic_llm", "tone": "tone_llm"}, "number"),
]


def unlabeled(formula, table, pred, outcome, **options):
    return read_sample(Spec(formula, pred, False, outcome=outcome, **options), table)


def evidence(sample):
    return np.vstack(sample.blocks.sum(lambda block: [np.hstack(block.evidence)]))


@pytest.mark.parametrize(("formula", "pred", "outcome"), MODELS)
@pytest.mark.parametrize("lazy", [False, True])
def test_the_layout_is_that_which_labels_would_give(full, formula, pred, outcome, lazy):
    bare = full.drop(columns=["y", "topic", "tone", "R"])
    sample = unlabeled(formula, dd.from_pandas(bare, 3) if lazy else bare, pred, outcome)
    truths = full.assign(
        topic=full.topic.mask((full.y == 1) & (pred == "y_llm"), "sport"),
        tone=full.tone + 2.5 * full.y * (pred == "y_llm"),
    )
    later = read_sample(Spec(formula, pred, "R", outcome=outcome), truths)
    assert (sample.n_labeled, sample.nobs, sample.layout.names) == (0, 2000, later.layout.names)
    assert sample.layout.outcome.width == later.layout.outcome.width
    assert_allclose(evidence(sample), evidence(later))


def test_declared_classes_and_wrapped_answers(full):
    order = ["sport", "arts", "health", "economy"]
    said = [f'{{"id": {row}, "topic": "{answer}"}}' for row, answer in full.topic_llm.items()]
    for truth, levels in ((np.nan, sorted(order)[1:]), (pd.Categorical([None] * 2000, order, True), order)):
        sample = unlabeled("topic ~ x", full.assign(topic=truth, said=said), "said", "classes")
        assert list(sample.layout.outcome.levels) == levels
        assert list(np.array(levels)[evidence(sample).argmax(axis=1)]) == list(full.topic_llm)


def test_a_level_that_the_spread_of_rows_misses():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=40_000), "llm": random.integers(2, size=40_000), "g": "a"})
    table.loc[[5, 9, 30_000], "g"] = ["b", "c", "d"]
    sample = unlabeled("y ~ x + g", table, "llm", "binary")
    assert_allclose(sample.blocks.sum(lambda block: block.x.T @ block.x) / 40_000, np.eye(5), atol=1e-8)
