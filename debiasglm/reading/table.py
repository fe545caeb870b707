"""A table after its first pass: cleaned, coded and counted, with the labelled rows at hand."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns, outliers
from debiasglm.data.identifiers import Identifiers, distinct_ids
from debiasglm.data.partitions import Partitions, add
from debiasglm.data.source import Source
from debiasglm.errors import DataError, SamplingError, listing, rows
from debiasglm.reading.chunks import BLANKS_FOR_NO, STRATA, UNUSED_PI, Chunk, read_chunk
from debiasglm.reading.provisional import guess_labels
from debiasglm.reading.roles import Roles
from debiasglm.reading.sampling import Sampling, pi_range, span, stratum_shares
from debiasglm.reading.spec import Spec
from debiasglm.sample.coding import Coding, level_counts, shared_dtype

MOST_GATHERED = 1_000_000
_SPREAD = 4000  # the rows that stand in for the labelled ones before any label exists


@dataclass(frozen=True)
class Census:
    """What the first pass finds in some parts of a table: the labelled rows, and what all parts must agree on."""

    dropped: int
    lost: dict[str, int]
    size: int = 0
    labeled: list[Chunk] = field(default_factory=list)
    #: By column, the counts of the levels of each factor, of each column of `by` and of the strata.
    levels: dict[str, dict[Any, int]] = field(default_factory=dict)
    groups: dict[str, dict[Any, int]] = field(default_factory=dict)
    strata: dict[str, int] = field(default_factory=dict)
    ids: dict[str, pd.Index] = field(default_factory=dict)
    dtypes: dict[str, list[pd.CategoricalDtype]] = field(default_factory=dict)
    #: The least and the greatest probability of each part, in the column that the call names or has forgotten.
    pi: list[float] = field(default_factory=list)
    unused_pi: list[float] = field(default_factory=list)
    #: Of a Dask frame: the counts of the numbers that may be wild, and the bytes of its chunks, text included.
    histograms: dict[str, Array] = field(default_factory=dict)
    footprint: int = 0

    @classmethod
    def of(cls, chunk: Chunk, roles: Roles, is_lazy: bool) -> Census:
        dropped = len(chunk.kept) - len(chunk)
        if not len(chunk):
            return cls(dropped, chunk.lost)
        formula, complete = roles.formula, chunk.complete
        covariates = [name for name in roles.observed if formula.stands_alone(name) or formula.is_computed_on(name)]
        numeric, held = (roles.evidence, (complete | chunk.partial).values()) if is_lazy else ([], ())
        ids = [*roles.absorb, *roles.cluster, *[STRATA] * bool(roles.strata)]
        return cls(
            dropped,
            chunk.lost,
            len(chunk),
            labeled=[chunk.chosen_rows()] if len(chunk.chosen) else [],
            levels={name: counts for name in covariates if (counts := level_counts(name, complete[name], formula))},
            groups={name: columns.counts(complete[name]) for name in roles.by},
            strata=columns.counts(complete[STRATA]) if roles.strata else {},
            ids={name: distinct_ids(complete[name]) for name in ids},
            dtypes={name: [dtype] for name, dtype in chunk.declared.items()},
            pi=pi_range(chunk, roles),
            unused_pi=span(chunk.partial[UNUSED_PI]) if UNUSED_PI in chunk.partial else [],
            # Counting them now spares a pass over a Dask frame. In memory they are counted if they are needed.
            histograms={name: outliers.histogram(columns.numbers_or_nan(chunk.partial[name])) for name in numeric},
            footprint=sum(pd.Series(values, copy=False).memory_usage(deep=True) for values in held),
        )

    def __add__(self, other: Census) -> Census:
        if sum(map(len, self.labeled + other.labeled)) > MOST_GATHERED:
            raise DataError(
                f"More than {MOST_GATHERED:,} rows of the Dask frame count as labelled, and labelled rows are "
                "collected in memory. Mark the ones that experts labelled with labeled=, or pass data.compute()."
            )
        return Census(**add(vars(self), vars(other)))


@dataclass(frozen=True)
class Table:
    """In its chunks, the covariates are coded and the options' columns are in `Chunk.options`."""

    roles: Roles
    census: Census
    dtypes: dict[str, Any]
    chunks: Partitions[Chunk]
    #: Before any label exists, a spread of rows with guesses at their labels.
    labeled: Chunk
    sampling: Sampling
    codings: dict[str, Coding]
    #: The columns of ids by option. Groups are coded as a factor's levels are.
    identifiers: dict[str, list[Identifiers | Coding]]

    @classmethod
    def read(cls, spec: Spec, data: Any) -> Table:
        source = Source.of(data)
        roles, arrays = Roles.resolve(spec, source)
        frames, dtypes = source.select(roles.to_select(source, ["pi"] * roles.unused_pi), arrays, spec.subset)
        chunks = frames.map(partial(read_chunk, roles=roles, missing=spec.missing, spread=10 + _SPREAD // len(frames)))
        census = chunks.sum(partial(Census.of, roles=roles, is_lazy=not chunks.in_memory))
        _refuse_empty(roles, census)
        labeled = Chunk.join(census.labeled)
        if roles.all_labeled is not False and not spec.vetted:
            _refuse_unstated(roles, census, labeled)
        dtypes |= {name: shared_dtype(name, each) for name, each in census.dtypes.items()}
        codings = {name: Coding.learn(name, n, dtypes[name], roles.formula) for name, n in census.levels.items()}
        ids = {name: Identifiers(name, each) for name, each in census.ids.items()}
        identifiers: dict[str, list[Identifiers | Coding]] = {
            "cluster": [ids[name] for name in roles.cluster],
            "absorb": [ids[name] for name in roles.absorb],
            "by": [Coding.of_levels(name, census.groups[name], dtypes[name]) for name in roles.by],
            "strata": [ids[STRATA]] if roles.strata else [],
        }
        code = partial(_coded, roles=roles, codings=codings, identifiers=identifiers)
        labeled = code(labeled)
        if roles.all_labeled is False:
            said = {name: labeled.partial[predictions[0]] for name, predictions in roles.predicted.items()}
            truths = {n: guess_labels(n, said[n], dtypes.get(n), roles.formula, spec.outcome) for n in said}
            labeled, sampling = replace(labeled, truths=truths), Sampling(census.size, 0, None, 1.0, False)
        else:
            shares = stratum_shares(roles, ids[STRATA].index, census.strata, labeled) if roles.strata else None
            sampling = Sampling.of(roles, census.size, labeled, census.pi, shares)
        coded = chunks.split(lambda chunk: [code(chunk)] if len(chunk) else [])
        return cls(roles, census, dtypes, coded, labeled, sampling, codings, identifiers)

    @property
    def pi(self) -> Array:
        """The probabilities of the labelled rows."""
        return self.sampling.pi(self.labeled)


def _coded(
    chunk: Chunk, roles: Roles, codings: dict[str, Coding], identifiers: dict[str, list[Identifiers | Coding]]
) -> Chunk:
    complete = chunk.complete
    codes = {id(ids): ids for each in identifiers.values() for ids in each}  # clusters are often absorbed too
    coded = {key: ids.codes(complete[ids.name]) for key, ids in codes.items()}
    options: dict[str, Any] = {option: tuple(coded[id(ids)] for ids in each) for option, each in identifiers.items()}
    for option, name in roles.options.items():
        if option in ("weights", "offset", "exposure"):
            options[option] = _amounts(option, name, complete[name])
    variables = {
        name: codings[name].apply(complete[name]) if name in codings else complete[name] for name in roles.observed
    }
    return replace(chunk, complete=variables, options=options)


def _amounts(option: str, name: str, values: Any) -> Array:
    amounts = columns.numbers(name, values)
    if option != "offset" and (count := np.count_nonzero(amounts <= 0)):
        raise DataError(
            f"{option}= must be above zero, but column {name!r} is {listing(pd.unique(amounts[amounts <= 0]))} on "
            f"{rows(count)}. Correct them or leave them out with subset=."
        )
    return amounts


def _refuse_unstated(roles: Roles, census: Census, labeled: Chunk) -> None:
    """Raise where the table looks as if the call had left out which rows are labelled, or how they were drawn."""
    size = census.size
    for name, count in census.lost.items():
        if count > len(labeled) == size:
            raise DataError(
                f"Column {name!r} is missing on {count:,} unlabelled rows, so only the {len(labeled):,} labelled rows "
                "would be left. If it is a coded variable too, name its prediction with pred={variable: prediction, "
                "...}; otherwise fill it or leave it out."
            )
    if "labeled" not in roles.options and not roles.all_labeled:
        if len(labeled) == size:
            raise DataError(
                f"All {size:,} rows have a value of {listing(roles.predicted)}, so no prediction would be used. If the "
                "column was filled where it has no label, mark the labelled ones with labeled=, or set the others to "
                "missing. If experts labelled every row, pass labeled=True."
            )
        for name, values in labeled.truths.items():
            if (columns.numbers_or_nan(values, columns.answer_key) == 1).all():
                raise DataError(f"Column {name!r} has nothing but {listing(values[:1])} and blanks. {BLANKS_FOR_NO}")
    if (ends := census.unused_pi) and 0 <= min(ends) < max(ends) <= 1 and len(labeled) < size:
        raise SamplingError(
            "The data has a column 'pi' that varies, as after draw_sample(), but the call does not use it. Pass "
            "pi='pi'. If it is not the probability of being labelled, rename or drop the column."
        )


def _refuse_empty(roles: Roles, census: Census) -> None:
    size, dropped = census.size, census.dropped
    if not size:
        cause = f"all {dropped:,} rows lack a value in one of {listing(roles.required)}" if dropped else "it has none"
        raise DataError(f"The data has no rows to fit: {cause}.")
    if not census.labeled:
        marks = roles.options.get("labeled")
        cause = f"column {marks!r} marks none" if marks else f"none has a value for {listing(roles.predicted)}"
        raise DataError(
            f"There are no labelled rows: of the {size:,} rows, {cause}. Have experts label a random sample; "
            "draw_sample() chooses one."
        )
