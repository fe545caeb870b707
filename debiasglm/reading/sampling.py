"""How the labelled rows were drawn: their probabilities, and whether the rows bear them out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.checks import balance
from debiasglm.data import columns
from debiasglm.errors import DataError, SamplingError, listing, rows
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.roles import Roles

_LEEWAY = 0.1  # a rounded pi, such as 0.05 for 0.052, is no mistake however many labels reveal it


def pi_range(chunk: Chunk, roles: Roles) -> list[float]:
    """Check a chunk's column of probabilities, which may have gaps on unlabelled rows, and give its range."""
    name = roles.options.get("pi")
    if name is None:
        return []
    pi = columns.numbers(name, chunk.partial[name])
    if gaps := np.count_nonzero(np.isnan(pi[chunk.labeled])):
        raise DataError(f"Column {name!r} is missing on {rows(gaps)} with a label. Give each its probability.")
    _refuse_outside(f"Column {name!r}", pi)
    return span(pi)


def span(pi: Array) -> list[float]:
    """The least and the greatest of some numbers with gaps, or nothing."""
    ends = [np.fmin.reduce(pi, initial=np.inf), np.fmax.reduce(pi, initial=-np.inf)]
    return [float(end) for end in ends if np.isfinite(end)]


def _refuse_outside(what: str, pi: Array) -> None:
    outside = pi[(pi <= 0) | (pi > 1)]
    if len(outside):
        raise SamplingError(
            f"{what} must be a probability in (0, 1], but is {listing(pd.unique(outside))} on {rows(len(outside))}. "
            "Pass each row's chance of being labelled, not a weight or a percentage, and leave out rows that had none."
        )


def stratum_shares(roles: Roles, strata: pd.Index, counts: dict[str, int], labeled: Chunk) -> Array:
    """The labelled share of each stratum. Two labels are the fewest that show how its rows vary."""
    sizes = np.array([counts[stratum] for stratum in strata])
    labels = np.bincount(labeled.options["strata"][0], minlength=len(strata))
    if len(few := np.flatnonzero(labels < np.minimum(sizes, 2))):
        raise SamplingError(
            f"Each stratum of {listing(roles.strata)} needs two labelled rows, but {len(few):,} of {len(strata):,} "
            f"have fewer: {listing(strata[few])} (the first has {labels[few[0]]} of {rows(sizes[few[0]])}). Label "
            "more rows there, or pass the groups within which the rows were really drawn."
        )
    return labels / sizes


@dataclass(frozen=True)
class Sampling:
    """The probabilities of being labelled: a column, one number, or each stratum's labelled share."""

    size: int
    labeled: int
    column: str | None
    least: float
    stated: bool
    shares: Array | None = None

    @property
    def varies(self) -> bool:
        return self.column is not None or self.shares is not None

    @classmethod
    def of(cls, roles: Roles, size: int, labeled: Chunk, seen: list[float], shares: Array | None) -> Sampling:
        """`seen` has the least and the greatest probability of each part of the table."""
        if roles.constant_pi is not None:
            _refuse_outside("pi", np.broadcast_to(np.nan_to_num(roles.constant_pi), size))
            seen = [roles.constant_pi]
        uniform = cls(size, len(labeled), None, len(labeled) / size, False)
        if not seen:
            return uniform if shares is None else cls(size, len(labeled), None, shares.min(), True, shares)
        stated = cls(size, len(labeled), roles.options["pi"] if min(seen) < max(seen) else None, min(seen), True)
        if len(labeled) < size:
            return stated
        stated.check_total(stated.pi(labeled), 1.0)
        return uniform  # with every label at hand, how they were drawn is moot

    def pi(self, chunk: Chunk) -> Array:
        if self.shares is not None:
            return self.shares[chunk.options["strata"][0]]
        if self.column is None:
            return np.broadcast_to(self.least, len(chunk))
        return columns.numbers_or_nan(chunk.partial[self.column])

    def inverse(self, chunk: Chunk) -> Array:
        """Each row's 1/pi, or the greatest for a blank. A 1 on an unlabelled row can only stand in for a blank."""
        pi = self.pi(chunk)
        return np.nan_to_num(1 / np.where((pi == 1) & ~chunk.labeled, np.nan, pi), nan=1 / self.least)

    def count_from(self, floor: float, chunk: Chunk) -> int:
        """The rows whose chance is known to be `floor` or more."""
        if not self.varies:
            return 0
        pi = self.pi(chunk)
        return int(np.count_nonzero((pi >= floor) & ((pi < 1) | chunk.labeled)))

    def check_total(self, pi: Array, clumps: float, likely: tuple[float, int] = (1.0, 0)) -> None:
        """The labelled rows, each standing for 1/pi rows, must add up to about all of them.

        One tiny pi makes any total plausible, so the likelier rows are judged without it: their sum cannot far
        exceed the size of the table, nor can the total fall far below `likely`, a floor with its `count_from`.
        """
        descending = np.sort(pi)[::-1]
        sums = np.cumsum(1 / descending)
        total = sums[-1]
        over = sums > (1 + _LEEWAY) * self.size
        surprises = [balance.surprise_of_total(sums[over], self.size, descending[over]).max(initial=0)]
        for floor, due in ((self.least, self.size), likely):
            if total < (1 - _LEEWAY) * due:
                surprises.append(balance.surprise_of_total(total, due, floor))
        tests = 2 + np.log2(descending[0] / descending[-1] * 2)
        if balance.is_implausible(max(surprises) / clumps, tests) or (pi.min() == 1 and self.labeled < self.size):
            advice = "If the sample was uniform, leave pi out."
            if self.labeled == self.size:
                advice = "Pass the unlabelled rows too, and mark the labelled ones with labeled=."
            raise SamplingError(
                f"pi does not fit the labels: the {self.labeled:,} labelled rows stand for {total:,.0f} rows (the sum "
                f"of 1/pi), but there are {self.size:,}. pi is each row's probability of being labelled, so it "
                f"should add up to about the number of labels. {advice}"
            )
