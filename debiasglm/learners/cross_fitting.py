"""A user's scikit-learn estimator as a source of predictions that no row's own label has shaped."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm
lazy from sklearn.base import clone, is_classifier

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.errors import DataError, OptionError
from debiasglm.learners.label_model import true_values
from debiasglm.sample import Block, Codebook, Prediction, Sample

FOLDS, REPEATS = 5, 3


def cross_fitted(sample: Sample, estimator: Any, seed: Any) -> Sample:
    """The sample with each target's out-of-fold predictions as its only evidence.

    Unlabelled rows have folds too, so that every row is predicted by models that saw no label of its clusters.
    """
    if not sample.blocks.in_memory:
        raise OptionError("A scikit-learn learner needs the rows in memory. On a Dask frame, use learner='auto'.")
    layout, labeled = sample.layout, sample.labeled_mask()
    inputs, rows = sample.gathered(partial(_inputs, sample)), np.flatnonzero(labeled)
    ways, random = sample.cluster_codes() or [np.arange(sample.nobs)], np.random.default_rng(seed)
    repeats = REPEATS if len(ways) == 1 else 1  # two ways of clustering make a grid of folds
    predicted = [np.zeros((sample.nobs, target.width)) for target in layout.targets]
    with tqdm(total=repeats * FOLDS ** len(ways), desc="Cross-fitting", delay=2, leave=False) as progress:
        for _ in range(repeats):
            folds = np.ravel_multi_index([_folds(codes, labeled, random) for codes in ways], [FOLDS] * len(ways))
            for fold, trained in enumerate(training_rows(folds, ways, rows)):
                progress.update()
                if not (held := folds == fold).any() or not trained.any():
                    continue
                for target, total in zip(layout.targets, predicted, strict=True):
                    truth = true_values(layout, sample.labeled, target)
                    model = _fresh(estimator, int(random.integers(2**31)))
                    total[held] += _fit_predict(model, target, inputs[rows[trained]], truth[trained], inputs[held])
    made = [Prediction(type(estimator).__name__, target, main=True) for target in layout.targets]
    return sample.with_evidence([(p, total / repeats) for p, total in zip(made, predicted, strict=True)], kept=())


def _inputs(sample: Sample, block: Block) -> Array:
    """The design's own known columns, the predictions and features, and the outcome if it is observed."""
    layout = sample.layout
    known = ~layout.predicted_columns
    raw = np.linalg.solve(layout.basis[known, : layout.known_columns].T, block.x[:, : layout.known_columns].T).T
    columns = [raw[:, int(layout.has_constant) :]]
    for prediction, values in zip(layout.predictions, block.evidence, strict=True):
        columns += [prediction.filled(values), *([np.isnan(values[:, 0])] if prediction.unusable else [])]
    return columns_to_matrix(columns + layout.observed(block))


def _folds(units: Array, labeled: Array, random: np.random.Generator) -> Array:
    """Deal the labelled units evenly into folds, and then the others."""
    order = random.permutation(units.max() + 1)
    has_label = np.bincount(units, labeled)[order] > 0
    fold = np.empty(len(order), int)
    fold[np.concatenate([order[has_label], order[~has_label]])] = np.arange(len(order)) % FOLDS
    return fold[units]


def _fresh(estimator: Any, seed: int) -> Any:
    model = clone(estimator)
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def _fit_predict(model: Any, target: Codebook, x: Array, y: Array, new: Array) -> Array:
    name = type(model).__name__
    if not is_classifier(model):
        return np.column_stack([model.fit(x, column).predict(new) for column in y.T])
    if not target.discrete:
        raise OptionError(f"{name} is a classifier, but {target.name!r} is numeric. Pass a regressor as learner=.")
    classes = target.class_shares(y).argmax(axis=1)
    if np.ptp(classes) == 0:  # most classifiers refuse a fold that lacks the rare class
        return np.repeat(y[:1], len(new), axis=0)
    shares = np.zeros((len(new), len(target.levels)))
    model.fit(x, classes)
    if hasattr(model, "predict_proba"):
        shares[:, model.classes_] = model.predict_proba(new)
    else:
        shares[np.arange(len(new)), model.predict(new)] = 1
    if not np.isfinite(shares).all():
        raise DataError(f"{name} predicted NaN for {target.name!r}. Pass another learner=.")
    return shares[:, -target.width :]


def training_rows(fold: Array, groupings: Sequence[Array], rows: Array) -> Array:
    """For each fold, the mask of those `rows` that share no group with any row of it."""
    trains = np.ones((fold.max() + 1, len(rows)), bool)
    for codes in groupings:
        in_fold = np.zeros((len(trains), codes.max() + 1), bool)
        in_fold[fold, codes] = True
        trains &= ~in_fold[:, codes[rows]]
    return trains
