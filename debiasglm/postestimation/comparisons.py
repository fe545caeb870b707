"""What it means to move one variable, with every term that it is part of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import take
from debiasglm.errors import OptionError
from debiasglm.formula.design import Design
from debiasglm.postestimation.averages import Observations
from debiasglm.sample import Layout

_STEP = 1e-5
#: A column that covers this share of its range within one step has jumped, as `I(x > 0)` does.
_JUMP = 0.05

#: A design, and the factor by which each row's prediction at it counts.
type Version = tuple[Array | float, Array]


@dataclass(frozen=True)
class Comparison:
    """Named sums of the predictions at some versions of the rows. This one is just the prediction itself."""

    names: list[str]
    #: A row for each name, and a column for each version.
    matrix: Array

    def versions(self, rows: Observations) -> Iterator[Version]:
        yield 1.0, rows.x


@dataclass(frozen=True)
class Terms:
    """The terms that contain a variable."""

    variable: str
    design: Design
    #: Where their columns are in the rows' `x`, and which of the design's columns are there: no instrument is.
    places: Array
    used: Array

    @classmethod
    def of(cls, variable: str, layout: Layout) -> Terms:
        moved, used = layout.design.columns_of([variable]), ~layout.instruments
        return cls(variable, layout.design.restricted_to([variable]), np.flatnonzero(moved[used]), used[moved])

    def at(self, variables: dict[str, Any], values: Any) -> Array:
        """Their columns if the variable had these values."""
        return self.design.evaluate(variables | {self.variable: values}, len(values))(slice(None))[:, self.used]

    def into(self, x: Array, columns: Array) -> Array:
        x = x.copy(order="F")
        x[:, self.places] = columns
        return x


@dataclass(frozen=True)
class Contrast(Comparison):
    """The change from one level to each of the others."""

    terms: Terms
    #: As the formula takes them, the baseline first.
    levels: Any

    def versions(self, rows: Observations) -> Iterator[Version]:
        for position in range(len(self.levels)):
            values = self.levels[np.full(len(rows.x), position)]
            yield 1.0, self.terms.into(rows.x, self.terms.at(rows.variables, values))


@dataclass(frozen=True)
class Derivative(Comparison):
    """A central difference that stays within the variable's range, outside which a spline or a log may fail."""

    terms: Terms
    bounds: tuple[float, float]
    #: A step is in proportion to the value, held between these sizes, so that it suits a log and a polynomial alike.
    sizes: tuple[float, float]
    #: How far each of the terms' columns ranges.
    ranges: Array

    def versions(self, rows: Observations) -> Iterator[Version]:
        factor, up, down = self.ends(rows.variables)
        yield factor, self.terms.into(rows.x, up)
        yield factor, self.terms.into(rows.x, down)

    def ends(self, variables: dict[str, Any]) -> tuple[Array, Array, Array]:
        """One over the distance between the two ends, and the terms' columns at each."""
        values = np.asarray(variables[self.terms.variable], float)
        step = _STEP * np.clip(np.abs(values), *self.sizes)
        high, low = (np.clip(values + move, *self.bounds) for move in (step, -step))
        up, down = self.terms.at(variables, high), self.terms.at(variables, low)
        if (jumps := np.abs(up - down) > _JUMP * self.ranges).any():
            here = self.terms.at(variables, values)
            up, down = np.where(jumps, here, up), np.where(jumps, here, down)
        return 1 / (high - low), up, down


def comparison_for(variable: str, values: Any, layout: Layout, known: Observations) -> Contrast | Derivative | None:
    """How a variable moves, given all its true values and the labelled rows. None if it has no levels and no slope."""
    terms = Terms.of(variable, layout)
    _refuse_dependent_rows(terms, known)
    coding = layout.codings.get(variable)
    if coding is not None and coding.levels is not None:
        base = _baseline(terms, list(coding.levels))
        order = np.array([base, *(place for place in range(len(coding.levels)) if place != base)])
        names = [f"{variable}[{coding.levels[place]} - {coding.levels[base]}]" for place in order[1:]]
        names = [variable] if coding.levels in ((0, 1), (False, True)) and not base else names
        return Contrast(names, _differences(len(order)), terms, coding.from_codes(order))
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf" or values.min() == values.max():
        return None
    if ((values == 0) | (values == 1)).all():
        return Contrast([variable], _differences(2), terms, np.array([0, 1], values.dtype))
    spread, some = float(values.std()), _some(known)
    small = np.quantile(np.abs(values[values != 0][:: 1 + len(values) // 10**5], dtype=float), 0.01)
    ranges = np.array([np.ptp(known.x[:, place]) for place in terms.places])
    bounds = float(values.min()), float(values.max())
    found = Derivative([variable], -_differences(2), terms, bounds, (min(float(small), spread), spread), ranges)
    return found if np.not_equal(*found.ends(take(known.variables, some))[1:]).any() else None


def _differences(count: int) -> Array:
    return np.eye(count)[1:] - np.eye(count)[0]


def _some(known: Observations) -> slice:
    """A few thousand rows from all over the table, and never all of them."""
    return slice(None, None, 2 + len(known.x) // 4000)


def _baseline(terms: Terms, levels: list[Any]) -> int:
    """The level that the formula codes as all zeros, or else the first."""
    for term in terms.design.terms:
        if factor := terms.design.contrasts(term):
            for level, row in zip(*factor, strict=True):
                if level in levels and not np.any(row):
                    return levels.index(level)
    return 0


def _refuse_dependent_rows(terms: Terms, known: Observations) -> None:
    """Moving `x` on every row leaves `x - x.mean()` where it was, which would pass for no effect."""
    some = take(known.variables, _some(known))
    again, fitted = terms.at(some, some[terms.variable]), known.x[_some(known)][:, terms.places]
    if (np.abs(again - fitted) > 1e-6 * np.abs(fitted).max(axis=0) + 1e-9 * np.abs(known.x[0]).max()).any():
        raise OptionError(
            f"A term with {terms.variable!r} depends on other rows, as x - x.mean() does, so the variable cannot be "
            "moved on its own. Use center() or standardize(), or compute the term as a column."
        )
