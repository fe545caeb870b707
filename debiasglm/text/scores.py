"""What the documents say about a true value: first by the model's answers, then by the labels."""

from collections.abc import Sequence

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.learners.cross_fitting import training_rows
from debiasglm.text.corpus import Corpus, Memory, digest
from debiasglm.text.ridge import TextRidge

_ANSWER_FOLDS, _ANSWER_PENALTY, _ANSWER_STEPS = 5, 2.0, (2, 8)
_LABEL_STEPS = 16
#: Documents times columns that a regression on the answers learns from. More would add time and little else.
_MOST_ANSWERS = 100_000
#: A score must beat this z statistic, or it would cost a coefficient for nothing. Answers are plentiful, labels not.
_ANSWER_SIGNAL, _LABEL_SIGNAL = 4.0, 2.0

_SCORES = Memory(8)


def answer_scores(corpus: Corpus, answers: Array) -> list[Array]:
    """What the model answered on other documents like each row's: a broad and a sharp score, or none if useless.

    `answers` has a row for each row of the table, with NaN where there is none. No label is read.
    """
    key = digest([corpus.key, np.ascontiguousarray(answers, float)])
    return [scores[corpus.document] for scores in _SCORES.recall(key, lambda: _by_document(corpus, answers))]


def _by_document(corpus: Corpus, answers: Array) -> list[Array]:
    every, usable = np.arange(corpus.matrix.shape[0]), ~np.isnan(answers).any(axis=1)
    counts = np.bincount(corpus.document[usable], minlength=len(every))
    documents = np.flatnonzero(counts)[: max(_MOST_ANSWERS // answers.shape[1], 5000)]
    if len(documents) < _ANSWER_FOLDS:
        return []
    means = group_sums(answers[usable], corpus.document[usable], len(every))[documents] / counts[documents, None]
    ridge, fold = TextRidge(corpus.matrix, documents, np.empty((len(documents), 0)), means), every % _ANSWER_FOLDS
    trains = fold[documents] != np.arange(_ANSWER_FOLDS)[:, None]
    scores = ridge.held_out(every, fold, trains, _ANSWER_PENALTY, _ANSWER_STEPS).swapaxes(0, 1)
    return [score for score in scores if ridge.signal(score[documents]) > _ANSWER_SIGNAL]


def label_scores(
    corpus: Corpus, labeled: Array, truth: Array, known: Array, clusters: Sequence[Array] = ()
) -> list[Array]:
    """What the labels of other documents like each row's add to `known`: one score, or none if useless.

    `truth` and `known` have a row for each row that the mask `labeled` marks. Unlabelled rows have folds too, so a
    row's score is the same whether or not it, a copy of it or any row of its clusters was labelled. The rows are not
    weighted: their chances depend on what is known of them, which does not change what a document says of its label.
    """
    order = np.lexsort([*known.T, *truth.T, corpus.document[labeled]])
    rows = np.flatnonzero(labeled)[order]
    ridge = TextRidge(corpus.matrix, corpus.document[rows], known[order], truth[order])
    fold = _folds(corpus.document, clusters, int(np.clip(10_000 // truth.size, 5, 20)))
    trains = training_rows(fold, [corpus.document, *clusters], rows)
    score = ridge.held_out(corpus.document, fold, trains, ridge.likeliest_penalty(), [_LABEL_STEPS])[:, 0]
    return [score] if ridge.signal(score[rows]) > _LABEL_SIGNAL else []


def _folds(document: Array, clusters: Sequence[Array], most: int) -> Array:
    """Deal the documents into folds or, if there are any, the clusters. Two kinds of cluster make a grid of folds."""
    if not clusters:
        return document % most
    side, fold = max(int(most ** (1 / len(clusters))), 3), np.zeros_like(document)
    for codes in clusters:
        mark = np.bincount(codes, document)  # unlike a cluster's code, the same in any order of the rows
        fold = fold * side + np.unique(mark, return_inverse=True)[1][codes] % side
    return fold
