"""Any statistic, by predict-then-debias (Kluger, Lu, Zrnic, Wang and Bates, 2025).

    estimate = s(labels) + tuning * (s(stand-ins of all rows) - s(stand-ins of the labelled rows))

with the labelled rows weighted by 1 / pi. The gap in brackets is noise around zero, so any tuning is valid.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg
lazy from joblib import Parallel, delayed
lazy from tqdm import tqdm

from debiasglm.arrays import Array
from debiasglm.errors import FewLabelsWarning, OptionError, listing, warn
from debiasglm.estimates.estimate import Estimate
from debiasglm.inference.design import LabelDesign
from debiasglm.inference.freedom import df_of_influences
from debiasglm.statistic.imputed_rows import Copies, Imputer, stand_ins
from debiasglm.statistic.replicates import Replicates
from debiasglm.statistic.user_statistic import ROUNDING, Statistic, WeightedRows, aligned, refuse_unweighted, responding

_MOST_REPLICATES = 256
_BATCH = 16
_MOST_TUNING = 2  # calibrated stand-ins call for about 1
_SPARE_ROWS = 5000  # enough unlabelled rows to tell their small part of the variance
_SLOW = 10  # seconds of the processor: below this, starting workers costs more than it saves


def debiased(
    statistic: Statistic, frame: pd.DataFrame, imputers: list[Imputer], random: np.random.Generator, n_jobs: int | None
) -> Estimate:
    """The corrected statistic of a table, whose predicted variables have been read one by one."""
    sample, positions, is_labeled = imputers[0].sample, imputers[0].positions, imputers[0].sample.labeled_mask()
    weight, (units,) = sample.gathered(lambda block: block.weight), sample.cluster_codes() or [positions]
    design, labeled, expanded = LabelDesign.of(sample), np.flatnonzero(is_labeled), weight.copy()
    expanded[labeled] *= design.expansion
    units, standing_for, kept = _thinned(units, is_labeled, random)
    has_label = np.bincount(units[labeled], minlength=len(standing_for)) > 0
    if has_label.sum() < 2:
        raise OptionError("A standard error needs labels in at least two rows.")
    total = weight.sum()

    def term(where: str, copies: Copies, weights: Array) -> WeightedRows:
        true = {imputer.column.name: imputer.spelt(v) for imputer, v in zip(imputers, copies.plain, strict=True)}
        rows = frame.iloc[positions[copies.rows]].reset_index(drop=True).assign(**true)
        return WeightedRows(statistic, where, rows, weights[copies.rows] * copies.shares, units[copies.rows])

    labels = Copies(labeled, np.ones(len(labeled)), tuple(imputer.labels for imputer in imputers))
    truth = term("the labelled rows", labels, expanded)
    values, terms = [truth.at(total=total)], [truth]
    if not sample.is_complete:
        copies = stand_ins(imputers, random)
        terms.append(term("the labelled rows' stand-ins", copies.take(is_labeled[copies.rows]), expanded))
        everyone = term("the stand-ins of all rows", copies, weight)
        values += [terms[1].at(total=total), everyone.at()]
        terms.append(everyone.take(np.flatnonzero(kept[copies.rows])))
        terms[2] = replace(terms[2], weights=terms[2].weights * standing_for[terms[2].units])
    index = (
        values[0].index if set(values[-1].index) <= set(values[0].index) else values[0].index.union(values[-1].index)
    )
    points = np.array([aligned(value, index) for value in values])
    responds = responding(truth, index, points[0], total, random)

    replicates = Replicates.of(has_label, 1 / np.sqrt(standing_for), _MOST_REPLICATES, random)
    repeated = _repeated(terms, replicates, index, total, n_jobs)
    if (broken := np.isnan(repeated[0]).any(axis=0) & ~np.isnan(points[0])).any():
        raise OptionError(f"The statistic gives no finite {listing(index[broken])} under some changed weights.")
    influences = np.array([replicates.influences(each) for each in repeated])
    refuse_unweighted(truth, index, points[0], influences[0], total, random)

    estimate, influence = _combined(points, influences)
    if not sample.is_complete and len((others := _relabeled(labels, imputers, random)).rows):
        mixed = term("the labelled rows with other labels", others, expanded)
        unseen = _half_an_error(truth, mixed, design.pi, index, total, random)
        influence = np.vstack([influence, unseen])
    count = int(has_label.sum())
    df = np.minimum(df_of_influences(np.nan_to_num(influence)), min(count, len(replicates)) - 1)
    # An entry that no weight moves is a constant, such as the diagonal of a correlation matrix, or else unknown.
    unknown = np.isnan(points[0]) | (~responds & ~np.isclose(points[0], points[-1], rtol=ROUNDING, atol=0))
    if unknown.any():
        warn(
            f"The labelled rows say nothing of the error in {listing(index[unknown])}, whose standard error is NaN. "
            "Label more rows there, or check that it uses the weights.",
            FewLabelsWarning,
        )
    influence[:, unknown] = np.nan
    note = f"Corrected with {sample.n_labeled:,} labels among {sample.nobs:,} rows."
    covariance = influence.T @ influence * count / (count - 1)
    return Estimate(estimate, covariance, df, index, title="Debiased statistic", notes=[note])


def _thinned(units: Array, is_labeled: Array, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The replicates use every unit with a label and a sample of the others.

    Returns the rows' units, numbered among those used; how many units each stands for; and the mask of their rows.
    """
    units = pd.factorize(units)[0]
    has_label = np.bincount(units, is_labeled) > 0
    others = np.flatnonzero(~has_label)
    wanted = max(_SPARE_ROWS * len(has_label) // len(units), int(has_label.sum()), _MOST_REPLICATES)
    used = has_label.copy()
    used[random.permutation(others)[:wanted]] = True
    standing_for = np.where(has_label[used], 1, max(len(others) / wanted, 1))
    return (np.cumsum(used) - 1)[units], standing_for, used[units]


def _repeated(
    terms: list[WeightedRows], replicates: Replicates, index: pd.Index, total: float, n_jobs: int | None
) -> Array:
    """Each term's values in each replicate."""
    batches = np.arange(len(replicates)).reshape(-1, _BATCH)
    started = time.process_time()
    first = _batch(terms, replicates, index, total, batches[0, :2])
    if n_jobs is None:
        n_jobs = -1 if (time.process_time() - started) * len(replicates) / 2 > _SLOW else 1
    tasks = (delayed(_batch)(terms, replicates, index, total, batch[batch >= 2]) for batch in batches)
    done = tqdm(Parallel(n_jobs, return_as="generator")(tasks), "debias", len(batches), leave=False, delay=2)
    return np.concatenate([first, *done]).swapaxes(0, 1)


def _batch(terms: list[WeightedRows], replicates: Replicates, index: pd.Index, total: float, numbers: Array) -> Array:
    def values(factors: Array) -> list[Array]:
        return [aligned(term.at(factors[term.units], total), index) for term in terms]

    return np.array([values(replicates.factors(number)) for number in numbers])


def _combined(points: Array, influences: Array) -> tuple[Array, Array]:
    """The estimate and its influences, with the tuning that gives each entry its least variance."""
    own = influences[0]
    if len(points) == 1:
        return points[0], own
    gap, noise = points[2] - points[1], influences[2] - influences[1]
    usable = ~np.isnan(gap + noise.sum(axis=0) + points[0])
    gap, noise = np.where(usable, gap, 0), np.where(usable, noise, 0)
    size = np.sum(noise**2, axis=0)
    best = np.divide(-np.sum(own * noise, axis=0), size, np.zeros(len(gap)), where=size > 0)
    tuning = np.clip(np.nan_to_num(best), 0, _MOST_TUNING)
    estimate, influence = points[0] + tuning * gap, own + tuning * noise

    # Entries tuned one by one would break what always holds among them, such as that shares add up to 1.
    scale = np.linalg.norm(own, axis=0)
    free = np.flatnonzero(scale > ROUNDING * np.abs(points[0]))
    if 1 < len(free) < np.count_nonzero(np.abs(own[:, free[0]]) > ROUNDING * scale[free[0]]) / 2:
        identities = linalg.null_space(own[:, free] / scale[free], rcond=ROUNDING) / scale[free, None]
        breaches = influence[:, free] @ identities
        slopes = linalg.pinv(breaches, atol=np.sqrt(ROUNDING)) @ influence[:, free]
        estimate[free] -= (estimate - points[0])[free] @ identities @ slopes
        influence[:, free] -= breaches @ slopes
    return estimate, influence


def _relabeled(labels: Copies, imputers: list[Imputer], random: np.random.Generator) -> Copies:
    """Each labelled row with another class of one variable, if any variable has classes."""
    plain = [values.copy() for values in labels.plain]
    varied = [values for values, imputer in zip(plain, imputers, strict=True) if imputer.has_classes and np.ptp(values)]
    if not varied:
        return labels.take(np.arange(0))
    for values, rows in zip(varied, np.array_split(random.permutation(len(labels.rows)), len(varied)), strict=True):
        classes, codes = np.unique_inverse(values)
        values[rows] = classes[(codes[rows] + random.integers(1, len(classes), len(rows))) % len(classes)]
    return replace(labels, plain=tuple(plain))


def _half_an_error(
    truth: WeightedRows, relabeled: WeightedRows, pi: Array, index: pd.Index, total: float, random: np.random.Generator
) -> Array:
    """The influence of half a wrong prediction more, as in Jeffreys' prior. A few labels may show none at all."""
    both = truth.take(np.tile(np.arange(len(pi)), 2))
    both = replace(both, frame=pd.concat([truth.frame, relabeled.frame], ignore_index=True), where=relabeled.where)
    step, moved = 0.01, []
    for _ in range(_BATCH):
        shift = step * np.sqrt(1 - pi) * random.choice([-1, 1], len(pi))
        ends = [both.at(np.r_[1 - share, share], total) for share in (1.5 * step + shift, 1.5 * step - shift)]
        moved.append((aligned(ends[0], index) - aligned(ends[1], index)) / (2 * step))
    moved = np.nan_to_num(moved)
    _, sizes, axes = np.linalg.svd(moved / np.sqrt(2 * _BATCH * len(pi)), full_matrices=False)
    return np.asarray(sizes[:, None] * axes)
