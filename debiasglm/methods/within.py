"""A regression with fixed effects, whose levels mostly have no labelled row.

Every version of a row is centred on the fixed-effect fit of the *stand-ins*, which uses no single label, so the
usual correction stays unbiased. What that centring misses when a covariate is predicted, the fixed-effect fit
of the prediction errors, is estimated from pairs of labelled rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.data.blocks import block_slices, take
from debiasglm.data.partitions import Partitions
from debiasglm.inference.design import LabelDesign, pseudo_outcomes
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.learners.label_model import LabelModel, Scenario
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family, Rows
from debiasglm.moments.fixed_effects import FixedEffects, is_nested, profile_poisson
from debiasglm.moments.pairs import shared_errors
from debiasglm.sample import Prediction, Sample

_MANY_LEVELS, _SMALL_LEVEL = 50, 50
_LABELS_FOR_HALF = 10  # with this many labels, a level's own errors count half in its Poisson effect


@dataclass(frozen=True)
class Centring:
    """What to subtract from each row's design, less its constant, and its fixed effects as an offset."""

    x: Array
    offset: Array

    def __call__(self, rows: Rows) -> Rows:
        return Rows(rows.x[:, 1:] - self.x, rows.y, rows.weight, self.offset)

    def take(self, chosen: Array | slice) -> Centring:
        return Centring(**take(vars(self), chosen))


class Within(Regression):
    """The sample is one block."""

    hidden = 1

    def __init__(self, sample: Sample, family: Family, cov_type: str = "default", maxlags: int | None = None) -> None:
        (block,) = sample.blocks
        self.effects = FixedEffects(block.absorbed, block.weight)
        self.known_means = self.effects.project(block.x[:, 1 : sample.layout.known_columns])
        self._labeled = np.flatnonzero(block.labeled)
        super().__init__(sample, family, cov_type, maxlags)
        (self._block,) = self.informed.blocks
        if cov_type != "HC0":
            free = [codes for codes in block.absorbed if not any(is_nested(codes, c) for c in self._block.clusters)]
            self.inflation = len(block) / max(len(block) - sum(int(codes.max()) for codes in free), 1)

    def equation(self, model: LabelModel | None, design: LabelDesign | None = None, rescaled: bool = False) -> Equation:
        design, block, truth = design or self.design, self._block, self.truth[0]
        scenarios = list(model.scenarios(block)) if model else [Scenario(1.0, truth, {})]
        has_errors = not design.is_complete and design.expansion.any()
        if self.family.is_linear:
            centring, pairs = self._linear(scenarios, design if has_errors else None, rescaled)
        else:
            centring, pairs = self._corrected_poisson if has_errors else self._poisson(scenarios[0].rows.y), []
        centre = centring.take(self._labeled)

        def unlabeled() -> Iterator[Unlabeled]:
            stack = [scenario.rows.times(scenario.chance) for scenario in scenarios if model]
            for chosen in block_slices(
                len(block), block.x.shape[1], max((way.count for way in design.ways), default=0)
            ):
                own = centring.take(chosen)
                yield Unlabeled.of((own(Rows(**take(vars(rows), chosen))) for rows in stack), block.take(chosen))

        # The fixed effects' fit takes its share of an estimated value's noise.
        left = 1 - self.effects.leverages(self._labeled) if self.truth[1:] else 1
        noise = [Rows(rows.x[:, 1:], rows.y, rows.weight * left) for rows in self.truth[1:]]
        return Equation(
            self.moment,
            design,
            [centre(truth), *noise],
            list(map(centre, model.held_out().stand_in(self.informed.labeled))) if model else [],
            cache(lambda: Partitions(unlabeled())),
            float(model is not None),
            self._predictive(centre),
            pairs,
            # Leaving out a row whose partners are in other units removes their terms too.
            reach=1 if pairs and any(is_nested(self.effects.largest, codes) for codes in block.clusters) else 2,
        )

    def _linear(
        self, scenarios: list[Scenario], design: LabelDesign | None, rescaled: bool
    ) -> tuple[Centring, list[Rows]]:
        layout, labeled, truth, block = self.sample.layout, self._labeled, self.truth[0], self._block
        known = layout.known_columns
        x = np.sum([np.reshape(each.chance, (-1, 1)) * each.rows.x[:, known:] for each in scenarios], axis=0)
        y = np.sum([np.reshape(each.chance, (-1, 1)) * each.rows.net_outcome for each in scenarios], axis=0)
        errors = [np.zeros((len(labeled), known - 1)), truth.x[:, known:] - x[labeled], truth.net_outcome - y[labeled]]
        pairs = []
        if design and layout.covariates:
            pairs = shared_errors(
                self.effects, block, np.hstack(errors), design.drawn.codes if design.drawn_whole else None
            )
        elif design and not rescaled:
            # With a known design and a whole stand-in, the root ignores the outcome's centring. This one gives the
            # residuals of the fit with dummies.
            y[labeled] = pseudo_outcomes(truth.net_outcome, y[labeled], design.expansion)
        offset = self.effects.project(y) + (0 if block.offset is None else block.offset)
        return Centring(columns_to_matrix([self.known_means, self.effects.project(x)]), offset), pairs

    def _poisson(self, totals: Array, outcome: Array | None = None) -> Centring:
        block = self._block
        return Centring(
            *profile_poisson(block.absorbed, Rows(block.x[:, 1:], totals, block.weight, block.offset), outcome)
        )

    @cached_property
    def _corrected_poisson(self) -> Centring:
        """A level's corrected total can be negative, so its effect trusts its few labels only in part."""
        block, labeled = self._block, self._labeled
        totals = self.learner.mean(-1, block, block.x).copy()
        corrected = totals.copy()
        corrected[labeled] = pseudo_outcomes(self.truth[0].y, totals[labeled], self.design.expansion)
        totals += 1e-3 * totals.mean()
        for codes in self.effects.factors:
            labels = np.bincount(codes, block.labeled)
            ratio = np.bincount(codes, block.weight * corrected[:, 0]) / np.bincount(codes, block.weight * totals[:, 0])
            totals *= np.clip(1 + (ratio - 1) * labels / (labels + _LABELS_FOR_HALF), 0.25, 4)[codes, None]
        return self._poisson(totals, corrected)

    def _informed(self, cov_type: str) -> Sample:
        """The fixed-effect fits of the columns are further evidence, and small levels are clusters."""
        sample, effects = self.sample, self.effects
        layout, (block,), levels = sample.layout, sample.blocks, len(effects.mass)
        # Rows of a small level are tied by its estimated mean, and labelled rows by their pairs.
        are_tied = len(block) < _SMALL_LEVEL * levels or (layout.covariates and not sample.is_complete)
        if cov_type == "default" and not block.clusters and levels >= _MANY_LEVELS and are_tied:
            sample = sample.with_clusters((effects.largest,), (max(sample.absorbed, key=len),))
        columns = [p.filled(values) for p, values in zip(layout.predictions, block.evidence, strict=True) if p.main]
        columns += [] if block.y is None or layout.outcome_is_predicted else [block.y]
        means = columns_to_matrix([self.known_means, *map(effects.project, columns)])
        return sample.with_evidence([(Prediction("level means", None), means)])
