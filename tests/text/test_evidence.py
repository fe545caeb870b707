"""`text=` through the public functions."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import debiasglm as dg
from debiasglm.errors import DataError, OptionError, SamplingError

SIZE, LABELS = 2000, 400
WORDS = np.array([f"zq{letter}{number}" for letter in "abcde" for number in range(6)])
TRUE = ["y", "z", "k", "size", "level"]
MODELS = {
    "logit": ("y ~ x", "y_llm", {}),
    "probit": ("y ~ x", "y_llm", {"family": "probit"}),
    "ols": ("z ~ x", "z_llm", {"family": "ols"}),
    "quantile": ("z ~ x", "z_llm", {"family": "quantile"}),
    "poisson": ("k ~ x", "k_llm", {"family": "poisson"}),
    "gamma": ("size ~ x", "size_llm", {"family": "gamma"}),
    "mnlogit": ("level ~ x", "level_llm", {"family": "mnlogit"}),
    "ordinal": ("level ~ x", "level_llm", {"family": "ordinal"}),
    "covariate": ("outcome ~ y + x", {"y": "y_llm"}, {"family": "ols"}),
    "both": ("z ~ y + x", {"y": "y_llm", "z": "z_llm"}, {"family": "ols"}),
    "clusters": ("z ~ x", "z_llm", {"family": "ols", "cluster": ["group", "year"]}),
    "fixed effects": ("z ~ x | group", "z_llm", {"family": "ols"}),
    "weights": ("y ~ x", "y_llm", {"weights": "w"}),
    "no pred": ("y ~ x", None, {}),
}


def population(seed=0, size=SIZE):
    """The model sees a part of what the words say. Also gives each document's counts of the words."""
    tones = np.random.default_rng(0).normal(size=(len(WORDS), 2)) / 2
    random = np.random.default_rng([1, seed])
    chosen, x = random.integers(len(WORDS), size=(size, 6)), random.normal(size=size)
    seen, unseen = tones[chosen].sum(axis=1).T
    data = pd.DataFrame({"body": [" ".join(row) for row in WORDS[chosen]], "x": x, "w": random.uniform(1, 2, size)})
    data["group"], data["year"] = random.integers(100, size=(2, size))
    for suffix, tone, noise in (("", seen + unseen, 0.5), ("_llm", seen, 1.5)):
        z = data[f"z{suffix}"] = tone + x / 2 + noise * random.normal(size=size)
        data[f"y{suffix}"], data[f"level{suffix}"] = (z > 0).astype(int), np.digitize(z, [-1, 1])
        data[f"k{suffix}"], data[f"size{suffix}"] = random.poisson(np.exp(1 + z / 3)), np.exp(z / 3)
    data["outcome"] = data["y"] + x + random.normal(size=size)
    return data, np.eye(len(WORDS))[chosen].sum(axis=1)


def hidden(data, labeled=None):
    labeled = np.arange(len(data)) < LABELS if labeled is None else labeled
    return data.assign(**{name: data[name].where(labeled) for name in TRUE})


TABLE, COUNTS = population()
DATA = hidden(TABLE)


def fit(data=DATA, text="body", **options):
    return dg.dsl_glm("y ~ x", data, "y_llm", text=text, **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("function", [dg.dsl_glm, dg.ppi_glm])
def test_text_narrows_the_intervals_around_the_fit_on_all_labels(function, model):
    formula, pred, options = MODELS[model]
    truth = dg.dsl_glm(formula, TABLE, pred or "y_llm", labeled=True, **options).params
    plain = function(formula, DATA, pred or "y_llm", **options)
    found = function(formula, DATA, pred, text="body", **options)
    assert np.all(abs(found.params - truth) < 3 * found.bse)
    assert np.mean(found.bse / plain.bse) < 0.95


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_embeddings_narrow_them_too(kind):
    assert np.all(fit(text=kind(COUNTS)).bse < 0.85 * fit(text=None).bse)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_a_column_of_vectors_is_read_as_embeddings(convert):
    assert_allclose(fit(convert(DATA.assign(vector=list(COUNTS))), "vector").params, fit(text=COUNTS).params)


def test_a_polars_column_of_arrays_is_too():
    data = pl.from_pandas(DATA).with_columns(vector=pl.Series(COUNTS))
    assert_allclose(fit(data, "vector").params, fit(text=COUNTS).params)


def test_intervals_cover_with_unequal_chances_and_labelled_copies():
    # Each document comes twice with one label, which a fit that left out single rows would seem to predict exactly.
    truth, scores = dg.dsl_glm("y ~ x", population(999, 100_000)[0], "y_llm", labeled=True).params, []
    for seed in range(60):
        data = population(seed, 300)[0]
        data = pd.concat([data, data], ignore_index=True).assign(pair=np.tile(np.arange(300), 2))
        pi = 0.2 + 0.3 * expit(data["x"])
        result = fit(hidden(data, np.random.default_rng(seed).random(600) < pi), pi=pi, cluster="pair")
        scores.append((result.params - truth) / result.bse)
    assert np.all(np.abs(np.mean(scores, axis=0)) < 0.4)
    assert 0.8 < np.std(scores) < 1.15


def test_useless_text_leaves_the_estimate_alone():
    plain = fit(text=None)
    assert_allclose(fit(text=population(1)[0]["body"]).params, plain.params, atol=0.01 * plain.bse.min())


def test_dropped_rows_take_their_texts_with_them():
    data = DATA.assign(x=DATA["x"].mask(DATA.index % 7 == 0))
    chosen = (data["w"] < 1.8).to_numpy()
    kept = chosen & data["x"].notna().to_numpy()
    expected = fit(data[kept]).params
    for table, text in [(data, "body"), (data, data["body"].tolist()), (pl.from_pandas(data), "body")]:
        assert_allclose(fit(table, text, subset=chosen).params, expected, rtol=1e-6)
    assert_allclose(fit(data, COUNTS, subset=chosen).params, fit(data[kept], COUNTS[kept]).params, rtol=1e-6)


def test_pandas_objects_are_matched_by_index_and_the_rows_order_does_not_matter():
    shuffled = DATA.sample(frac=1, random_state=0)
    assert_allclose(fit(shuffled, DATA["body"]).params, fit().params, atol=1e-4)
    assert_allclose(fit(shuffled, pd.DataFrame(COUNTS)).params, fit(text=COUNTS).params, atol=1e-4)


def test_a_missing_document_keeps_its_row():
    gaps = DATA.index % 5 == 0
    result = fit(text=DATA["body"].mask(gaps))
    assert result.nobs == SIZE
    assert_allclose(result.params, fit(text=DATA["body"].mask(gaps, " ")).params)


@pytest.mark.parametrize(
    ("labels", "has_text"),
    [(400, DATA.index < 400), (400, DATA.index >= 400), (400, DATA.index < 900), (25, DATA.index < 25)],
)
def test_text_that_follows_the_labels_is_refused(labels, has_text):
    data = hidden(TABLE, TABLE.index < labels)
    for text in (data["body"].where(has_text), data["body"].where(has_text, "n/a"), COUNTS * has_text[:, None]):
        with pytest.raises(SamplingError, match="give the text of every row"):
            fit(data, text)


def test_blank_documents_may_be_drawn_less_often():
    blank = DATA.index % 2 == 0
    pi = np.where(blank, 0.02, 0.4)
    data = hidden(TABLE, np.random.default_rng(0).random(SIZE) < pi)
    assert fit(data, data["body"].mask(blank), pi=pi).nobs == SIZE


def test_a_scikit_learn_learner_gets_the_scores():
    options = {"learner": LogisticRegression()}
    assert np.all(fit(**options).bse < 0.9 * fit(text=None, **options).bse)


def test_shares_gain_from_the_text():
    plain, found = (dg.prevalence("level", DATA, "level_llm", text=text) for text in (None, COUNTS))
    assert (found["se"] / plain["se"]).mean() < 0.92


def test_the_scores_are_not_reported_as_a_models_answers():
    summary = str(fit().summary())
    assert "text=" not in summary
    assert "text" in summary.lower()


@pytest.mark.parametrize("text", ["body", DATA["body"].tolist()], ids=["column", "list"])
def test_no_word_reaches_a_saved_result(text, tmp_path, recwarn):
    result = fit(text=text)
    result.save(tmp_path / "result")
    for saved in ((tmp_path / "result").read_bytes(), pickle.dumps(result)):
        for encoding in ("utf-8", "utf-32-le"):
            assert not any(word.encode(encoding) in saved for word in ("zqa1 ", " zqb2", "zqc3 "))
    opened = dg.load(tmp_path / "result")
    assert_allclose(opened.get_margeff().margeff_se, result.get_margeff().margeff_se)
    assert not recwarn.list


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"text": "bdoy"}, DataError, "Did you mean 'body'"),
        ({"text": "x"}, DataError, "features="),
        ({"text": ["body", "group"]}, OptionError, "one column's name"),
        ({"text": COUNTS[:LABELS]}, OptionError, "2,000 rows, labelled or not. It has 400"),
        ({"text": DATA["body"][:LABELS]}, OptionError, "index of text="),
        ({"data": dd.from_pandas(DATA, npartitions=2)}, OptionError, "compute"),
        ({"learner": None}, OptionError, "learner='auto'"),
    ],
)
def test_bad_input_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        fit(**options)
