"""`text=`: the documents' scores, as further predictions of each true value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.checks import balance
from debiasglm.data.source import NarwhalsSource, Source
from debiasglm.errors import OptionError, SamplingError
from debiasglm.learners.label_model import true_values
from debiasglm.reading import Spec, read_sample
from debiasglm.reading.positions import row_positions
from debiasglm.sample import TEXT, Codebook, Prediction, Sample
from debiasglm.text.corpus import Corpus, Matrix, as_rows
from debiasglm.text.scores import answer_scores, label_scores


def read_with_text(spec: Spec, data: Any) -> Sample:
    """`read_sample` and, if the call has `text=`, the evidence of the documents."""
    if spec.text is None:
        return read_sample(spec, data)
    if Source.of(data).size is None:
        raise OptionError("text= needs the rows in memory, so it cannot read a Dask frame. Pass data.compute().")
    sample = read_sample(spec, data)
    texts = Texts.of(spec, data, sample)
    if sample.is_complete:
        return sample
    corpus = texts.corpus()
    if sample.n_labeled:
        _refuse_gaps_that_follow_labels(sample, corpus)
    return with_text(sample, corpus)


@dataclass(frozen=True, repr=False)
class Texts:
    """The user's documents or embeddings, and the position among them of each row of a sample."""

    values: Matrix
    positions: Array

    @classmethod
    def of(cls, spec: Spec, data: Any, sample: Sample) -> Texts:
        source, text = Source.of(data), spec.text
        if isinstance(text, str):
            text = _column(source, source.require("text", text))
        values = as_rows(text)
        return cls(values, _aligned(text, values.shape[0], source)[row_positions(spec, source, sample)])

    def corpus(self, rows: Array | slice = slice(None)) -> Corpus:
        """The documents of all or some of the sample's rows."""
        positions = self.positions[rows]
        is_whole = np.array_equal(positions, np.arange(self.values.shape[0]))  # which spares a copy
        return Corpus.of(self.values, slice(None) if is_whole else positions)


def _column(source: Source, name: str) -> Any:
    if isinstance(source, NarwhalsSource):  # pandas has no dtype for a column of arrays
        return source.data.lazy().select(name).collect()[name].to_numpy()
    return source.frame([name])[name]


def _aligned(text: Any, count: int, source: Source) -> Array:
    """Each row's position in `text`. Two pandas objects are matched by their index, as for every other option."""
    if isinstance(text, pd.Series | pd.DataFrame) and isinstance(source.data, pd.DataFrame):
        (frame,), _ = source.select([], {TEXT: pd.Series(np.arange(count), text.index)}, None)
        return frame[TEXT].to_numpy()
    if count != source.size:
        raise OptionError(
            f"text= must be one column's name, or have a document or an embedding for each of the {source.size:,} "
            f"rows, labelled or not. It has {count:,}."
        )
    return np.arange(count)


def _refuse_gaps_that_follow_labels(sample: Sample, corpus: Corpus) -> None:
    """A blank or a placeholder on the labelled rows alone, or on the others alone, would bias the correction."""
    labeled, rows = sample.labeled_mask(), sample.labeled
    commonest = [np.bincount(corpus.document[side]).argmax() for side in (labeled, ~labeled)]
    flags = corpus.document[:, None] == commonest
    inverse = np.nan_to_num(1 / np.maximum(sample.gathered(lambda block: block.pi), 1e-12), nan=1 / rows.pi.min())
    groupings = sample.cluster_codes() or [codes for block in sample.blocks for codes in block.absorbed]
    clumps = max((balance.clumping(rows.pi, codes[labeled], np.bincount(codes)) for codes in groupings), default=1.0)
    surprise = balance.weighted_imbalance(
        lambda weight: weight @ flags[labeled],
        rows.pi,
        flags.mean(axis=0),
        lambda: (inverse @ flags, inverse.sum()),
        clumps,
    )
    is_exact = (flags == ~labeled[:, None]).all(axis=0) & (sample.nobs > 2 * sample.n_labeled)
    for column in flags.T[balance.is_implausible(surprise, len(commonest)) | is_exact]:
        raise SamplingError(
            f"text= is blank, or one and the same document, on {column[labeled].sum():,} of {sample.n_labeled:,} "
            f"labelled rows and on {column[~labeled].sum():,} of {(~labeled).sum():,} other rows. The correction "
            "compares the two, so give the text of every row, labelled or not, and draw the labels from all rows."
        )


def with_text(sample: Sample, corpus: Corpus) -> Sample:
    """The sample with the scores that the answers give each document and, if it has labels, that those give."""
    targets = sample.layout.targets
    sample = sample.with_evidence([each for target in targets for each in _by_answers(sample, corpus, target)])
    if sample.n_labeled:
        sample = sample.with_evidence([each for target in targets for each in _by_labels(sample, corpus, target)])
    # Useless text leaves a column of zeros, so that which method runs does not depend on the labels.
    scored = [prediction.target for prediction in sample.layout.predictions if prediction.column == TEXT]
    blank = np.zeros((sample.nobs, 1))
    return sample.with_evidence([_evidence(target, blank, False) for target in targets if target not in scored])


def _by_answers(sample: Sample, corpus: Corpus, target: Codebook) -> Iterator[tuple[Prediction, Array]]:
    predictions = sample.layout.predictions
    if (first := sample.layout.main_prediction(target)) is None:
        return
    main = predictions[first]
    alike = [i for i, each in enumerate(predictions) if each.target is target and each.levels == main.levels]
    answers = [sample.gathered(lambda block, i=i: block.evidence[i]) for i in alike]  # type: ignore[misc]
    if main.on_scale:
        answers = [_evened(target, values) for values in answers]
    for scores in answer_scores(corpus, _consensus(answers, answers[alike.index(first)])):
        yield _evidence(target, scores, main.on_scale)


def _consensus(answers: list[Array], main: Array) -> Array:
    """The sum of the standardised answers, each weighted by its correlation with the main one, or NaN for none."""

    def standardised(values: Array) -> Array:
        centred = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum((values == values).sum(axis=0), 1))
        return centred / (np.sqrt(np.mean(centred**2)) or 1)

    reference = standardised(main)
    total = sum(values * np.mean(values * reference) for values in map(standardised, answers))
    return np.where(np.isnan(np.stack(answers)).all(axis=0), np.nan, total)


def _by_labels(sample: Sample, corpus: Corpus, target: Codebook) -> Iterator[tuple[Prediction, Array]]:
    layout, rows = sample.layout, sample.labeled
    known = [rows.x[:, : layout.known_columns]]
    for prediction, values in zip(layout.predictions, rows.evidence, strict=True):
        is_answer = prediction.target is target and prediction.on_scale
        known.append(_evened(target, prediction.filled(values)) if is_answer else prediction.filled(values))
    known += layout.observed(rows)
    labeled, truth = sample.labeled_mask(), _evened(target, true_values(layout, rows, target))
    for scores in label_scores(corpus, labeled, truth, columns_to_matrix(known), sample.cluster_codes()):
        yield _evidence(target, scores, True)


def _evened(target: Codebook, encoded: Array) -> Array:
    """Values as a least-squares fit learns them best: ordered classes as ranks, and skewed amounts as roots."""
    if target.kind == "ordered":
        return encoded @ np.arange(target.width)[:, None]
    return np.sqrt(np.maximum(encoded, 0)) if target.kind in ("count", "positive") else encoded


def _evidence(target: Codebook, scores: Array, of_target: bool) -> tuple[Prediction, Array]:
    """Scores with a column for each class are marked as on its scale, so that the classes share one coefficient."""
    on_scale = of_target and target.kind == "classes"
    return Prediction(TEXT, target, on_scale=on_scale, mean=np.zeros(scores.shape[1])), scores / (scores.std() or 1)
