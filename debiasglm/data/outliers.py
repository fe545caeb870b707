"""Wild numbers in a prediction, such as 2023 among ratings: those past a gap that the column's tail cannot explain."""

import numpy as np

from debiasglm.arrays import Array

_BINS = 2**16  # by sign, exponent and the leading digits, which needs no look at the data and adds up exactly
_LEAST_GAP = np.log(2.5)
_SURPRISE = 8  # minus the log of the chance that a real tail has such a gap
_FEW = 0.1
_CLEAR = 9  # a squared t statistic


def histogram(numbers: Array, is_whole: bool = False) -> Array:
    """Counts that add up over the parts of a column. A whole one that cannot have wild numbers needs none."""
    if is_whole and not ((numbers < 0) | (numbers > 1)).any():
        return np.zeros(0, int)
    with np.errstate(over="ignore"):
        return np.bincount(numbers.astype(np.float32).view(np.uint32) >> 16, minlength=_BINS)


def fences(counts: Array, answers: Array, labels: Array) -> tuple[float, float]:
    """The range outside which a number is no answer, given the whole column's `histogram` and the labelled rows.

    The labels decide whether all numbers past a gap stay or go, so labelled and other rows are treated alike.
    """
    bins = np.flatnonzero(counts)
    values = (bins.astype(np.uint32) << 16).view(np.float32)
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known])]
    values, counts = np.nan_to_num(values[order]).astype(float), counts[bins][order]
    if not ((values < 0) | (values > 1)).any():
        return -np.inf, np.inf
    centre = values[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    radius, distance = np.inf, np.abs(answers - centre)
    for inner, outer, share in _gaps(np.abs(values - centre), counts):
        cut = np.sqrt(inner * outer)
        if not ((distance > cut) & (distance <= radius)).any():
            reach = np.abs(labels[:, 0] - centre)
            is_real = share > _FEW or (len(labels) and np.median(reach) <= inner and reach.max() > cut)
        else:
            kept, cleared = (correlation(np.where(distance <= r, answers, np.nan), labels) for r in (radius, cut))
            is_real = kept - cleared > (_CLEAR if share <= _FEW else -_CLEAR) / len(labels)
        if is_real:
            break
        radius = cut
    return centre - radius, centre + radius


def _gaps(distances: Array, counts: Array) -> list[tuple[float, float, float]]:
    """From the outside in: the distances on either side of each gap, and the share of rows beyond it."""
    order = np.argsort(-distances)[: np.count_nonzero(distances)]
    logs, times, size = np.log(distances[order]), counts[order], counts.sum()
    beyond, jumps, found = np.cumsum(times), -np.diff(logs), []
    for last in np.flatnonzero(jumps > _LEAST_GAP):
        # Under a Pareto tail, each jump times its rank is exponential, with the mean that Hill's estimator gives.
        # Ranks above two are not credited, since all the ranks together would give many false alarms.
        ranks, depth = beyond[last + 1 :] - beyond[last], max(30, size // 100, beyond[last])
        heaviness = (jumps[last + 1 :] * ranks[:-1])[ranks[:-1] < depth].sum() / min(depth, ranks[-1])
        if 2 * beyond[last] < size and min(beyond[last], 2) * jumps[last] > _SURPRISE * heaviness:
            found.append((np.exp(logs[last + 1]), np.exp(logs[last]), beyond[last] / size))
    return found


def correlation(numbers: Array, labels: Array) -> float:
    """The largest squared correlation with a column of the labels, with the mean number in any gap."""
    known = ~np.isnan(numbers)
    if known.sum() < 3:
        return 0.0
    left, right = numbers[known] - numbers[known].mean(), labels - labels.mean(axis=0)
    left /= np.abs(left).max() or 1
    scale = np.maximum(left @ left * np.sum(right**2, axis=0), np.finfo(float).tiny)
    return float(np.max((left @ right[known]) ** 2 / scale))
