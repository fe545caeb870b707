"""Fixed effects in a linear model whose levels mostly have no labelled row.

Every version of a row is centred on the fixed-effect fit of the *stand-ins*, which uses no label, so the
usual correction stays unbiased. What that centring misses when a covariate is predicted, the fixed-effect fit
of the prediction errors, is estimated from pairs of labelled rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.data.partitions import Partitions
from debiasglm.errors import IdentificationError, listing
from debiasglm.inference.fixed_effects import FixedEffects, is_nested
from debiasglm.inference.rows import Rows
from debiasglm.methods.pairs import Pairs
from debiasglm.reading import Block, Prediction, Sample

_MANY_LEVELS, _SMALL_LEVEL = 50, 50
_SPARE_LABELS = 20  # labelled rows that share a level with another; fewer cannot show that a term never varies


@dataclass(frozen=True)
class Centring:
    """What to subtract from each row's design, less its constant, and from its outcome."""

    x: Array
    y: Array

    def __call__(self, rows: Rows) -> Rows:
        return Rows(rows.x[:, 1:] - self.x, _net_outcome(rows) - self.y, rows.weight)

    def take(self, chosen: Array | slice) -> Centring:
        return Centring(self.x[chosen], self.y[chosen])


def _net_outcome(rows: Rows) -> Array:
    return rows.y if rows.offset is None else rows.y - rows.offset


class Absorbed:
    """The fixed effects of a sample, which is one block."""

    def __init__(self, sample: Sample) -> None:
        (self.block,) = sample.blocks
        self.sample = sample
        self.effects = FixedEffects(self.block.absorbed, self.block.weight)
        self.labeled = np.flatnonzero(self.block.labeled)

    @cached_property
    def _known_means(self) -> Array:
        return self.effects.project(self.block.x[:, 1 : self.sample.layout.known_columns])

    def with_level_means(self) -> Sample:
        """The sample with the fixed-effect fits of its columns as further evidence for a learner."""
        layout, block = self.sample.layout, self.block
        columns = [p.filled(values) for p, values in zip(layout.predictions, block.evidence, strict=True) if p.main]
        columns += [] if block.y is None or layout.outcome_is_predicted else [block.y]
        means = columns_to_matrix([self._known_means, *(self.effects.project(values) for values in columns)])

        def extended(rows: Block, values: Array) -> Block:
            return replace(rows, evidence=(*rows.evidence, values))

        return replace(
            self.sample,
            layout=replace(layout, predictions=(*layout.predictions, Prediction("level means", None))),
            blocks=Partitions([extended(block, means)]),
            labeled=extended(self.sample.labeled, means[self.labeled]),
        )

    def clusters(self) -> Array | None:
        """The largest factor, if its levels must be the independent units of the default covariance.

        Rows of a small level are tied by its estimated mean, and labelled rows by their pairs.
        """
        levels = len(self.effects.mass)
        tied = len(self.block) < _SMALL_LEVEL * levels or (
            self.sample.layout.covariates and not self.sample.is_complete
        )
        return self.effects.largest if levels >= _MANY_LEVELS and tied else None

    def inflation(self, cluster: Array | None) -> float:
        """The degrees-of-freedom factor for the fixed effects that are not nested in the clusters."""
        fitted = sum(int(codes.max()) for codes in self.effects.factors if not is_nested(codes, cluster))
        return len(self.block) / max(len(self.block) - fitted, 1)

    def centre(
        self, stack: list[Rows], truth: Rows, boost: Array | None, cluster: Array | None
    ) -> tuple[Centring, Pairs | None]:
        """The centring for these stand-ins. `boost` is None where the labels play no part."""
        layout, labeled = self.sample.layout, self.labeled
        known = layout.known_columns
        chances = [(rows.weight / self.block.weight)[:, None] for rows in stack]
        x = np.sum([chance * rows.x[:, known:] for chance, rows in zip(chances, stack, strict=True)], axis=0)
        y = np.sum([chance * _net_outcome(rows) for chance, rows in zip(chances, stack, strict=True)], axis=0)
        errors = np.hstack(
            [np.zeros((len(labeled), known - 1)), truth.x[:, known:] - x[labeled], _net_outcome(truth) - y[labeled]]
        )
        pairs = None
        if boost is not None and layout.covariates:
            pairs = Pairs.of(self.effects, self.block, errors, cluster)
        elif boost is not None:
            # With a known design the root ignores the outcome's centring; this one gives the dummy fit's residuals.
            y[labeled] += boost[:, None] * errors[:, -1:]
        return Centring(columns_to_matrix([self._known_means, self.effects.project(x)]), self.effects.project(y)), pairs

    def refuse_absorbed_terms(self, truth: Rows) -> None:
        """Raise if the fixed effects explain a term: on all rows, or for a predicted one on the labelled rows."""
        layout = self.sample.layout
        names = np.array(layout.names, object)
        within = self.block.x[:, 1 : layout.known_columns] - self._known_means
        self._refuse_singular(within, names[~layout.predicted_columns][1:], "")
        factors = tuple(np.unique(codes, return_inverse=True)[1] for codes in self.sample.labeled.absorbed)
        spare = len(truth.x) - sum(int(codes.max()) + 1 for codes in factors)
        if layout.covariates and (spare >= _SPARE_LABELS or self.sample.is_complete):
            raw = np.linalg.solve(layout.basis.T, truth.x.T).T[:, layout.predicted_columns]
            x = (raw - raw.mean(axis=0)) / raw.std(axis=0)
            within = x - FixedEffects(factors, truth.weight).project(x)
            self._refuse_singular(within, names[layout.predicted_columns], " on the labelled rows")

    def _refuse_singular(self, within: Array, names: Array, where: str) -> None:
        eigenvalues, axes = np.linalg.eigh(within.T @ within)
        if len(eigenvalues) and eigenvalues[0] <= 1e-13 * len(within):
            term = names[np.flatnonzero(np.abs(axes[:, 0]) > 1e-4)[-1]]
            factors = listing(index.name for index in self.sample.absorbed)
            raise IdentificationError(
                f"The term {term!r} is collinear with the fixed effects of {factors}{where}, alone or with the terms "
                "before it. Drop it from the formula."
            )
