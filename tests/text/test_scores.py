import numpy as np
import pytest
from scipy import sparse

from debiasglm.text.corpus import Corpus
from debiasglm.text.ridge import TextRidge
from debiasglm.text.scores import answer_scores, label_scores

SIZE = 1500
ALPHABETS = {
    "English": ("abcdefghijklmnopqrstuvwxyz", 6, " "),
    "English without spaces": ("abcdefghijklmnopqrstuvwxyz", 6, ""),
    "Chinese": ([chr(point) for point in range(0x4E00, 0x4E40)], 2, ""),
    "Thai": ([chr(point) for point in range(0x0E01, 0x0E39)], 5, ""),
    "Hindi": ([chr(point) for point in range(0x0915, 0x094D)], 5, " "),
    "emoji": ([chr(point) for point in range(0x1F600, 0x1F640)], 1, ""),
}


def written(language="English", seed=0):
    """Documents, and a tone that is the sum of their words' tones."""
    random = np.random.default_rng(seed)
    letters, length, space = ALPHABETS[language]
    words = np.array(["".join(random.choice(list(letters), length)) for _ in range(40)])
    chosen = random.integers(len(words), size=(SIZE, 8))
    tone = random.normal(size=len(words))[chosen].sum(axis=1, keepdims=True)
    return np.array([space.join(row) for row in words[chosen]], object), (tone - tone.mean()) / tone.std()


def noisy(values, seed=1):
    return values + np.random.default_rng(seed).normal(size=values.shape)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def by_labels(corpus, labeled, truth, clusters=()):
    return label_scores(corpus, labeled, truth[labeled], np.empty((labeled.sum(), 0)), clusters)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_held_out_values_are_those_of_the_joint_ridge(kind):
    random = np.random.default_rng(0)
    x, known, y = random.normal(size=(60, 8)) / 3, random.normal(size=(40, 2)), random.normal(size=(40, 3))
    every = np.arange(60)
    trains = every[:40] % 3 != np.arange(3)[:, None]
    found = TextRidge(kind(x), every[:40], known, y).held_out(every, every % 3, trains, 1.5, [12])[:, 0]
    for fold, rows in enumerate(trains):
        # A penalty of 2 on the known columns, against noise of variance 1, is 2 * 1.5 against noise of 1.5.
        design = np.column_stack([x[:40][rows], known[rows] / known[rows].std(axis=0), np.ones(rows.sum())])
        slopes = np.linalg.solve(design.T @ design + np.diag([1.5] * 8 + [2, 2, 0]), design.T @ y[rows])
        np.testing.assert_allclose(found[fold::3], ((x - x.mean(axis=0)) @ slopes[:8])[fold::3], atol=1e-8)


def test_marginal_likelihood_finds_each_columns_true_penalty():
    random, penalty = np.random.default_rng(0), np.array([0.5, 2, 8])
    x = random.normal(size=(400, 100)) / 10
    y = x @ random.normal(size=(100, 3)) + np.sqrt(penalty) * random.normal(size=(400, 3))
    found = TextRidge(x, np.arange(400), x[:, :0], y).likeliest_penalty()
    np.testing.assert_allclose(np.log2(found), np.log2(penalty), atol=1)


@pytest.mark.parametrize("language", ALPHABETS)
def test_both_scores_find_the_tone_in_any_script(language):
    documents, tone = written(language)
    corpus = Corpus.of(documents)
    assert correlation(answer_scores(corpus, noisy(tone))[-1], tone) > 0.8
    assert correlation(by_labels(corpus, np.arange(SIZE) < 300, noisy(tone))[0], tone) > 0.6


def test_unrelated_text_gives_no_score_though_the_table_is_sorted_and_has_copies():
    corpus = Corpus.of(np.repeat(written()[0][: SIZE // 3], 3))
    values = np.repeat(np.sort(noisy(np.zeros(SIZE // 3))), 3)[:, None]
    assert answer_scores(corpus, values) == []
    draws = [np.random.default_rng(seed).random(SIZE) < 0.1 for seed in range(20)]
    assert sum(len(by_labels(corpus, labeled, values)) for labeled in draws) <= 4


@pytest.mark.parametrize("text", [[""] * SIZE, [None] * SIZE, ["same"] * SIZE, np.ones((SIZE, 3))])
def test_text_that_never_varies_gives_no_score(text):
    corpus, values = Corpus.of(text), noisy(np.zeros((SIZE, 2)))
    assert answer_scores(corpus, values) == by_labels(corpus, np.arange(SIZE) < 50, values) == []


def test_the_order_of_the_rows_changes_nothing():
    documents, tone = written()
    documents[:200] = documents[200:400]
    labeled, cluster, values = np.arange(SIZE) % 5 == 0, np.arange(SIZE) % 37, noisy(tone)

    def scores(order):
        corpus, codes = Corpus.of(documents[order]), (cluster[order] - cluster[order[0]]) % 37
        found = answer_scores(corpus, values[order]) + by_labels(corpus, labeled[order], values[order], [codes])
        return np.hstack(found)[np.argsort(order)]

    np.testing.assert_allclose(scores(np.random.default_rng(0).permutation(SIZE)), scores(np.arange(SIZE)), atol=1e-5)


@pytest.mark.parametrize("ways", [0, 1, 2])
def test_a_rows_score_ignores_its_own_label_its_copies_and_its_clusters(ways, monkeypatch):
    monkeypatch.setattr(TextRidge, "likeliest_penalty", lambda self: 2.0)  # the one number that all labels share
    documents, tone = written()
    documents[1:4] = documents[0]
    clusters = list(np.random.default_rng(0).integers(30, size=(ways, SIZE)))
    mates = np.any([codes == codes[0] for codes in (documents, *clusters)], axis=0)
    corpus, labeled, truth = Corpus.of(documents), np.arange(SIZE) < 400, noisy(tone)

    (score,) = by_labels(corpus, labeled, truth, clusters)
    (relabelled,) = by_labels(corpus, labeled, np.where(mates[:, None], -truth, truth), clusters)
    (unlabelled,) = by_labels(corpus, labeled & ~mates, truth, clusters)
    assert relabelled[0] == pytest.approx(score[0], abs=1e-6)
    assert unlabelled[0] == pytest.approx(score[0], abs=1e-5)
    assert np.abs(relabelled - score).max() > 0.01
