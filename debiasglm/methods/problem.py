"""A sample and a family, from which each method's equation is built."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from debiasglm.arrays import Array
from debiasglm.data.blocks import block_slices, take
from debiasglm.data.partitions import Partitions
from debiasglm.errors import DataError, IdentificationError, OptionError
from debiasglm.inference.covariance import Units
from debiasglm.inference.equation import Equation, Unlabeled
from debiasglm.inference.rows import Rows
from debiasglm.methods.absorbing import Absorbed, Centring
from debiasglm.methods.pairs import Pairs
from debiasglm.methods.stand_ins import LabelModel, true_rows
from debiasglm.moments import Family
from debiasglm.reading import Block, Sample

StandIn = Callable[[Block], list[Rows]]


@dataclass(frozen=True)
class Setup:
    """An equation, with what its covariance needs to know about how it was made."""

    equation: Equation
    #: The learners behind the stand-ins, if they saw the labels.
    model: LabelModel | None = None
    #: Whether the outcome's learner has absorbed the correction.
    imputes: bool = False
    #: Takes a version of the labelled rows to the equation's coordinates.
    centre: Callable[[Rows], Rows] = lambda rows: rows
    pairs: Pairs | None = None

    def held_out_stand_in(self, problem: Problem) -> list[Rows]:
        """The labelled rows' stand-ins as they would be had each one's unit not been labelled."""
        if self.model is None:
            return self.equation.stand_in
        return list(map(self.centre, self.model.held_out(problem.units).stand_in(problem.informed.labeled)))

    def scaled(self, scale: float) -> Setup:
        return replace(self, equation=replace(self.equation, scale=scale))


class Problem:
    """`corrected` says whether the covariance is the default one rather than HC0."""

    def __init__(self, sample: Sample, family: Family, corrected: bool = True) -> None:
        _check(sample, family)
        self.sample, self.corrected = sample, corrected
        self.absorbed = Absorbed(sample) if sample.absorbed else None
        self.truth = true_rows(sample.layout, sample.labeled)
        self.family = family.tuned(self.truth.x, self.truth.y, self.truth.weight / sample.labeled.pi)
        if self.absorbed:
            self.absorbed.refuse_absorbed_terms(self.truth)
        #: Clusters that the fixed effects call for where the user named none.
        self.implied_clusters = None
        self.units = Units() if sample.clusters is None else Units(sample.labeled.cluster, len(sample.clusters))
        if self.absorbed and corrected and sample.clusters is None:
            self.implied_clusters = codes = self.absorbed.clusters()
            if codes is not None:
                self.units = Units(codes[self.absorbed.labeled], int(codes.max()) + 1)
        self.df_resid = self._degrees_of_freedom()

    @property
    def basis(self) -> Array:
        """The basis of the columns that have a coefficient."""
        return self.sample.layout.basis[1:, 1:] if self.absorbed else self.sample.layout.basis

    @property
    def names(self) -> list[str]:
        return self.sample.layout.names[1:] if self.absorbed else self.sample.layout.names

    @cached_property
    def labeled_clusters(self) -> int | None:
        return None if self.units.codes is None else len(np.unique(self.units.codes))

    @cached_property
    def informed(self) -> Sample:
        """The sample with everything that a learner may use."""
        return self.absorbed.with_level_means() if self.absorbed else self.sample

    @cached_property
    def label_model(self) -> LabelModel:
        """The default learner's model of the true values."""
        return LabelModel.fit(self.informed, self.family.linear_in_outcome)

    def pilot(self, setup: Setup) -> tuple[Array, float]:
        """Where to start solving. Without fixed effects, that is the same for every method."""
        return setup.equation.pilot(self.sample.labeled.pi) if self.absorbed else self._shared_pilot

    @cached_property
    def _shared_pilot(self) -> tuple[Array, float]:
        return self.expert_setup().equation.pilot(self.sample.labeled.pi)

    def cluster_codes(self, block: Block) -> Array | None:
        return block.cluster if self.implied_clusters is None else self.implied_clusters

    def setup(self, stand_in: StandIn, boost: Array, model: LabelModel | None = None, tuned: bool = False) -> Setup:
        """The equation with these stand-ins; `tuned` says that their scale will be chosen later."""
        sample = self.informed if model else self.sample
        labeled = stand_in(sample.labeled)
        if not self.absorbed:
            unlabeled = _Deferred(lambda: sample.blocks.map(lambda b: Unlabeled.of(stand_in(b), b.labeled, b.cluster)))
            return Setup(Equation(self.family, unlabeled, labeled, self.truth, boost), model)
        (block,) = sample.blocks
        stack, cluster = stand_in(block), self.cluster_codes(block)
        # A scaled stand-in does not cancel the outcome's centring, which must then be free of labels.
        uses_labels = boost.any() and not sample.is_complete and (bool(sample.layout.covariates) or not tuned)
        centring, pairs = self.absorbed.centre(stack, self.truth, boost if uses_labels else None, cluster)
        centre = centring.take(self.absorbed.labeled)
        unlabeled = _Deferred(lambda: Partitions(_centred_blocks(stack, centring, block, cluster)))
        extra = pairs.linear_term if pairs else None
        equation = Equation(self.family, unlabeled, list(map(centre, labeled)), centre(self.truth), boost, extra=extra)
        return Setup(equation, model, centre=centre, pairs=pairs)

    def complete_setup(self) -> Setup:
        """The ordinary fit's equation, for a sample in which every row is labelled."""
        truth = self.truth
        if self.absorbed:
            return self.setup(lambda _: [truth], np.ones(len(truth.x))).scaled(0)
        return self.expert_setup()

    def expert_setup(self) -> Setup:
        """The equation with no stand-ins, for a model without fixed effects."""
        return Setup(Equation(self.family, Partitions([]), [], self.truth, 1 / self.sample.labeled.pi, scale=0))

    def _degrees_of_freedom(self) -> int:
        labels = self.sample.n_labeled
        parameters = len(self.family.pack(np.zeros((self.family.indices, len(self.names)))))
        if labels <= parameters:
            raise IdentificationError(
                f"{labels} labelled rows are too few for the {parameters} parameters of this model (its last term is "
                f"{self.names[-1]!r}). Label more rows or drop terms."
            )
        if self.labeled_clusters is None:
            return labels - parameters
        if self.labeled_clusters < 2:
            raise IdentificationError("All labelled rows are in one cluster. Label rows of several, or drop cluster=.")
        return min(self.labeled_clusters - 1, labels - parameters)


class _Deferred(Partitions[Unlabeled]):
    """Stand-ins that are built when first summed: PPI sets up two equations and solves one."""

    def __init__(self, build: Callable[[], Partitions[Unlabeled]]) -> None:
        self._build = cache(build)

    def sum(self, function: Callable[[Unlabeled], Any]) -> Any:
        return self._build().sum(function)

    def thinned(self) -> tuple[Partitions[Unlabeled], float] | None:
        return self._build().thinned()


def _centred_blocks(stack: list[Rows], centring: Centring, whole: Block, cluster: Array | None) -> Iterator[Unlabeled]:
    for chosen in block_slices(len(whole), whole.x.shape[1], 0 if cluster is None else cluster.max()):
        centred = [centring.take(chosen)(Rows(**take(vars(rows), chosen))) for rows in stack]
        yield Unlabeled.of(centred, whole.labeled[chosen], take(cluster, chosen))


def _check(sample: Sample, family: Family) -> None:
    layout, labeled = sample.layout, sample.labeled
    if sample.absorbed and not sample.blocks.in_memory:
        raise OptionError("absorb= needs all rows in memory. Use C() in the formula, or compute() the columns used.")
    if sample.absorbed and not family.linear_in_index:
        raise OptionError(f"absorb= is supported with family='ols' only, not {family.name!r}. Use C() in the formula.")
    if sample.absorbed and len(layout.names) == 1:
        raise OptionError("With absorb=, the formula needs a term besides the intercept.")
    if labeled.offset is not None and family.outcome == "classes":
        raise OptionError("offset= and exposure= are not supported with family='mnlogit'.")
    assert labeled.y is not None
    if family.outcome in ("count", "share") and np.ptp(labeled.y) == 0 and labeled.y[0, 0] in (0, 1):
        raise DataError(
            f"The outcome {layout.outcome.name!r} is {labeled.y[0, 0]:g} on all {len(labeled):,} labelled rows, so "
            "nothing can be said of what changes it. Label more rows."
        )
