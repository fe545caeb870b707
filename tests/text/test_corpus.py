from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from debiasglm.errors import DataError, OptionError
from debiasglm.text import terms as text_terms
from debiasglm.text.corpus import Corpus

DOCUMENTS = ["a tax on tea", "no tax on tea", None, "A  tax on TEA ", "", "tea on a tax"]
EMBEDDINGS = np.random.default_rng(0).normal(size=(6, 4)).round(2)[[0, 1, 2, 0, 4, 5]]


def kernel(corpus):
    rows = corpus.matrix[corpus.document]
    return (rows @ rows.T).toarray() if sparse.issparse(rows) else rows @ rows.T


def test_short_words_give_scikit_learns_tf_idf_of_words_and_pairs():
    random = np.random.default_rng(0)
    words = ["tax", "tea", "on", "a", "no", "war", "bill", "é", "7"]
    documents = sorted({" ".join(random.choice(words, random.integers(3, 12))) for _ in range(60)})

    def terms(document):
        return [*document.split(), *zip(["", *document.split()], document.split(), strict=False)]

    reference = TfidfVectorizer(analyzer=lambda d: map(str, terms(d)), min_df=2, sublinear_tf=True, smooth_idf=False)
    expected = reference.fit_transform(documents)
    np.testing.assert_allclose(kernel(Corpus.of(documents)), (expected @ expected.T).toarray(), atol=1e-6)


def test_case_and_spacing_make_no_new_document_but_word_order_does():
    assert pd.factorize(Corpus.of(DOCUMENTS).document)[0].tolist() == [0, 1, 2, 0, 2, 3]


@pytest.mark.parametrize(
    "kind",
    [tuple, pd.Series, pd.Categorical, pl.Series, pa.array, pd.DataFrame, lambda d: pd.array(d, "string"), np.array],
)
def test_documents_in_any_container_are_the_same_corpus(kind):
    assert Corpus.of(kind(DOCUMENTS)).key == Corpus.of(DOCUMENTS).key


@pytest.mark.parametrize(
    "kind",
    [
        np.ndarray.tolist,
        list,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        lambda e: pd.DataFrame(e).convert_dtypes(),
        lambda e: pd.Series(list(e)),
        lambda e: e * 1000 + 5,
    ],
)
def test_embeddings_in_any_container_or_unit_have_the_same_geometry(kind):
    np.testing.assert_allclose(kernel(Corpus.of(kind(EMBEDDINGS))), kernel(Corpus.of(EMBEDDINGS)), atol=1e-9)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_equal_embeddings_are_one_document_and_the_input_is_untouched(kind):
    values = np.where(np.arange(6)[:, None] == 2, np.nan, EMBEDDINGS)
    given = kind(values)
    corpus = Corpus.of(given)
    assert pd.factorize(corpus.document)[0].tolist() == [0, 1, 2, 0, 3, 4]
    assert not kernel(corpus)[2].any()
    np.testing.assert_array_equal(given.toarray() if sparse.issparse(given) else given, values)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (np.arange(5.0), DataError, "features="),
        (pd.DataFrame({"title": ["a", "b"], "body": ["c", "d"]}), DataError, "Join several columns"),
        ([["a", "b"], ["c", "d"]], DataError, "Join lists of words"),
        ([[1.0, 2.0], [3.0]], DataError, "equally many"),
        (np.array([[1.0, np.inf], [0, 1]]), DataError, "infinite"),
        (np.zeros((2, 2, 2)), OptionError, r"shape \(2, 2, 2\)"),
        (True, OptionError, "given bool"),
    ],
)
def test_what_is_no_text_is_refused(text, error, message):
    with pytest.raises(error, match=message):
        Corpus.of(text)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(st.characters(exclude_categories=()), max_size=30), min_size=1, max_size=8))
def test_a_documents_terms_do_not_depend_on_its_neighbours(documents):
    counts, fingerprints = text_terms.term_counts(documents)
    for row, document in enumerate(documents):
        alone, (fingerprint,) = text_terms.term_counts([document])
        assert (alone != counts[[row]]).nnz == 0
        assert fingerprint == fingerprints[row]


def test_batches_change_nothing(monkeypatch):
    documents = ["x" * 100, *(f"document number {i}" for i in range(50))]
    whole = text_terms.term_counts(documents)[0]
    monkeypatch.setattr(text_terms, "_BATCH_CHARACTERS", 40)
    assert (text_terms.term_counts(documents)[0] != whole).nnz == 0


def test_the_work_is_reused_by_content_and_not_kept_for_ever():
    documents = ["tax on tea", "tea"]
    first = Corpus.of(documents)
    assert Corpus.of(pd.Series(documents)) is first
    assert Corpus.of(["tax on ", "teatea"]) is not first
    for other in range(5):
        Corpus.of([f"text {other}"])
    assert Corpus.of(documents) is not first


def test_threads_get_their_own_corpus():
    sizes = list(range(2, 8)) * 10
    with ThreadPoolExecutor(4) as pool:
        corpora = pool.map(lambda size: Corpus.of([f"text {i}" for i in range(size)]), sizes)
    assert [len(corpus.document) for corpus in corpora] == sizes
