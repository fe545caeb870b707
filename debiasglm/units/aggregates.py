"""The units' aggregates of predicted variables: as predicted, and as estimated from their labelled documents."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array
from debiasglm.formula.notation import Aggregate
from debiasglm.inference.design import pseudo_outcomes
from debiasglm.units.documents import UnitTotals
from debiasglm.units.draws import Draw


@dataclass(frozen=True)
class Aggregates:
    """Matrices have a column for each aggregate."""

    terms: list[Aggregate]
    totals: list[UnitTotals]
    draw: Draw

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @cached_property
    def divisors(self) -> Array:
        """What each unit's sum is divided by."""
        return np.column_stack([self.draw.sizes ** (term.function == "mean") for term in self.terms])

    @cached_property
    def errors(self) -> Array:
        """The labelled documents' true values less their stand-ins."""
        return self._labels - self._held_out

    @cached_property
    def estimates(self) -> Array:
        """Unbiased for a labelled unit, and exact for one that is labelled whole."""
        corrected = pseudo_outcomes(self._labels, self._held_out, 1 / self.draw.chance)
        rest = np.column_stack([each.unlabeled for each in self.totals])
        rest[self.draw.counts == self.draw.sizes] = 0  # rather than a rounding error
        return np.asarray((rest + self.draw.total(corrected)) / self.divisors)

    @property
    def extrapolated(self) -> Array:
        """As if a unit's other documents were like its labelled ones. Unlike estimates, these are possible values."""
        means = self.draw.total(self._labels) / np.maximum(self.draw.counts, 1)[:, None]
        return np.asarray(means * (self.draw.sizes[:, None] / self.divisors))

    def shrunk(self, share: float) -> Aggregates:
        """With only a share of each stand-in's distance from the mean label."""
        draw, totals = self.draw, []
        weight = 1 / (draw.chance * draw.pi_unit[draw.unit])
        for each in self.totals:
            rest = (1 - share) * np.average(each.labels, weights=weight)
            unlabeled = share * each.unlabeled + rest * (draw.sizes - draw.counts)
            totals.append(replace(each, held_out=share * each.held_out + rest, unlabeled=unlabeled))
        return replace(self, totals=totals)

    def by_name(self, matrix: Array) -> dict[str, Array]:
        return dict(zip(self.names, matrix.T, strict=True))

    @property
    def _labels(self) -> Array:
        return np.column_stack([each.labels for each in self.totals])

    @property
    def _held_out(self) -> Array:
        return np.column_stack([each.held_out for each in self.totals])
