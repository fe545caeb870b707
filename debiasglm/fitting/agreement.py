"""How well each prediction matches the labels."""

from typing import Any

import numpy as np

from debiasglm.arrays import Array, ratio
from debiasglm.data.codebook import to_plain
from debiasglm.learners.label_model import true_values
from debiasglm.sample import TEXT, Codebook, Prediction, Sample

_MEASURES = ("accuracy", "precision", "recall", "kappa", "correlation")


def agreement_rows(sample: Sample) -> list[dict[str, Any]]:
    """A row for each prediction, as the labelled rows with a usable answer estimate it for all rows."""
    layout, labeled = sample.layout, sample.labeled
    rows = []
    for prediction, said in zip(layout.predictions, labeled.evidence, strict=True):
        if (target := prediction.target) is None or prediction.column == TEXT:
            continue
        true = true_values(layout, labeled, target)
        usable = ~np.isnan(said[:, 0])
        weight = (labeled.weight / labeled.pi)[usable]
        measures = _measures(prediction, target, true[usable], said[usable], weight) if usable.any() else {}
        rows.append(
            {"prediction": prediction.column, "variable": target.name}
            | {name: float(measures.get(name, np.nan)) for name in _MEASURES}
            | {"unusable": int(prediction.unusable), "commonest": prediction.commonest}
            | _rarest(target, true)
        )
    return rows


def _rarest(target: Codebook, true: Array) -> dict[str, Any]:
    """The class with the fewest labels."""
    if not (target.discrete or target.zero_or_one):
        return {}
    counts = (true if target.width > 1 else np.hstack([1 - true, true])).sum(axis=0)
    return {"rarest": str((target.levels or (0, 1))[counts.argmin()]), "rarest_count": int(counts.min())}


def _measures(prediction: Prediction, target: Codebook, true: Array, said: Array, weight: Array) -> dict[str, Any]:
    if prediction.words:
        return {}
    hard = bool(np.isin(said, (0, 1)).all())
    as_classes = prediction.on_scale and (target.discrete or (target.kind == "share" and hard))
    measures = _class_measures(_classes(true), _classes(said), weight, true.shape[1]) if as_classes else {}
    if target.kind != "classes" and (target.kind == "ordered" or not (as_classes and hard)):
        true, said = (values - np.average(values, weights=weight) for values in map(to_plain, (true, said)))
        measures["correlation"] = ratio(weight @ (true * said), np.sqrt((weight @ true**2) * (weight @ said**2)))
    return measures


def _classes(encoded: Array) -> Array:
    return (encoded[:, 0] > 0.5).astype(int) if encoded.shape[1] == 1 else encoded.argmax(axis=1)


def _class_measures(true: Array, said: Array, weight: Array, width: int) -> dict[str, Any]:
    """Precision and recall are the event's, or else plain means over the classes."""
    count = max(width, 2)
    table = np.bincount(true * count + said, weight / weight.sum(), count**2).reshape(count, count)
    right, labels, answers = np.diag(table), table.sum(axis=1), table.sum(axis=0)
    precision, recall, chance = ratio(right, answers), ratio(right, labels), labels @ answers
    if width > 1:
        precision, recall = np.nan_to_num(precision), np.nan_to_num(recall)
    return {
        "accuracy": right.sum(),
        "precision": precision[-width:].mean(),
        "recall": recall[-width:].mean(),
        "kappa": ratio(right.sum() - chance, 1 - chance),
    }
