from importlib import resources

import numpy as np
import pytest

from debiasglm.datasets import load_sentiment

MODELS = ["distilbert", "flan_small", "flan_base", "bart"]
INDICATORS = ["negation", "contrast", "modal"]
THREE_CLASS = ["class_flan_base", "class_bart"]


@pytest.fixture(scope="module")
def df():
    return load_sentiment()


def test_has_the_documented_columns_and_no_text(df):
    human = ["corpus", "document", "rating", "positive", "sentiment"]
    models = [f"{prefix}_{model}" for prefix in ("llm", "prob") for model in MODELS]
    assert list(df) == [*human, "words", *INDICATORS, *models, *THREE_CLASS]
    assert df.notna().all(axis=None)
    assert df["document"].str.fullmatch(r"[a-z]+-\d+").all()


def test_the_tweets_come_with_their_own_texts(df):
    tweets = load_sentiment(text=True)
    assert tweets.drop(columns="text").equals(df[df["corpus"] == "tweets"])
    # `words` was counted when the table was built, and only a replaced telephone number can change it.
    whole = tweets[~tweets["text"].str.contains("number_removed")]
    assert len(whole) > 2990
    assert whole["text"].str.split().str.len().eq(whole["words"]).all()
    assert not tweets["text"].str.contains(r"\d{3}[ .-]\d{3}[ .-]\d{4}|@(?!anonymous)\w").any()


def test_corpora_and_their_documents(df):
    assert df["corpus"].value_counts().eq(3000).all()
    documents = df.groupby("corpus")["document"].nunique().to_dict()
    assert documents == {"tweets": 3000, "movies": 3000, "products": 298, "editorials": 498}
    # Clustering the pooled table needs ids that no two corpora share.
    assert df["document"].nunique() == sum(documents.values())


def test_human_labels_follow_the_rating(df):
    assert df["rating"].between(-4, 4).all()
    assert df["positive"].eq(df["rating"] >= 0.5).all()
    expected = np.select([df["rating"] >= 0.5, df["rating"] <= -0.5], ["positive", "negative"], "neutral")
    assert df["sentiment"].eq(expected).all()


@pytest.mark.parametrize("model", MODELS)
def test_model_labels_follow_the_probability(df, model):
    assert df[f"prob_{model}"].between(0, 1).all()
    assert df[f"llm_{model}"].eq(df[f"prob_{model}"] > 0.5).all()


@pytest.mark.parametrize("model", MODELS)
def test_models_are_informative_but_imperfect_in_every_corpus(df, model):
    # Labels joined to the wrong rows would have no correlation.
    for _, corpus in df.groupby("corpus"):
        assert 0.2 < corpus[f"llm_{model}"].corr(corpus["positive"]) < 0.9


@pytest.mark.parametrize("column", ["sentiment", *THREE_CLASS])
def test_every_class_occurs_in_every_corpus(df, column):
    for _, corpus in df.groupby("corpus"):
        assert set(corpus[column]) == {"negative", "neutral", "positive"}


@pytest.mark.parametrize("feature", INDICATORS)
def test_200_rows_of_a_corpus_should_fill_every_cell(df, feature):
    expected = df.groupby(["corpus", "positive", feature]).size() * 200 / 3000
    assert len(expected) == 16
    assert expected.min() > 4


def test_each_call_gives_a_fresh_table():
    first = load_sentiment()
    first["positive"] = np.nan
    assert load_sentiment()["positive"].notna().all()


def test_the_licence_ships_with_the_data():
    notice = resources.files("debiasglm.datasets").joinpath("SENTIMENT_LICENSE.txt").read_text("utf-8")
    assert "Copyright (c) 2016 C.J. Hutto" in notice
    assert "Permission is hereby granted" in notice
