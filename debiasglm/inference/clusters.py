"""The directions in which only one cluster has anything to say, such as that of its own dummy."""

import numpy as np

from debiasglm.arrays import Array
from debiasglm.inference.design import Grouping, LabelDesign

_WHOLE = 1 - 1e-8


def own_directions(rows: Array, way: Grouping) -> dict[int, Array]:
    """For each cluster that has any, a row for each combination of the columns that is zero outside it."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    to_unit = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1]))
    rows, found = rows @ to_unit, {}
    for cluster in np.flatnonzero(way.sum(np.vecdot(rows, rows)[:, None]) > _WHOLE):
        _, leverages, directions = np.linalg.svd(rows[way.codes == cluster], full_matrices=False)
        if leverages[0] > _WHOLE:
            found[int(cluster)] = directions[leverages > _WHOLE] @ to_unit.T
    return found


def own_effects(design: LabelDesign, scores: Array) -> dict[int, Array]:
    """The clusters' own parameters, for each way in which there are such. The textbook sandwiches ignore them."""
    found = {}
    for position, way in enumerate(design.ways):
        if design.cov_type in ("default", "asymptotic") and way.count == way.occupied <= scores.shape[1]:
            directions = own_directions(scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300), way)
            if 2 * len(directions) > way.count:  # not all, as a cluster of one row may have a score of zero
                found[position] = np.vstack(list(directions.values()))
    return found
