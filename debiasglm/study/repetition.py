"""One repetition: every method, at every label count, on one draw of rows."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from debiasglm.arrays import Array
from debiasglm.errors import DebiasError, OptionError
from debiasglm.estimates.estimate import interval
from debiasglm.inference.solver import NoRoot
from debiasglm.methods.fit import Fit, regression_of
from debiasglm.methods.regression import Regression
from debiasglm.moments import Family
from debiasglm.planning.frame import FLOOR, SamplingFrame
from debiasglm.planning.sizes import sizes_of
from debiasglm.sample import Sample
from debiasglm.study.contenders import BASELINE, Contender
from debiasglm.study.draws import Resample
from debiasglm.text.corpus import Corpus
from debiasglm.text.evidence import Texts, with_text

#: A fit's estimates, or the lower and upper ends of its intervals; or else why it has none.
type Outcome = Array | str


@dataclass(frozen=True)
class Experiment:
    """What all repetitions share."""

    #: The fully labelled table and, if a method needs a design, the same rows read without their labels.
    table: Sample
    blind: Sample | None
    texts: Texts | None
    family: Family
    contenders: dict[str, Contender]
    cov_type: str
    alpha: float
    seed: int

    def repeat(self, total: int, counts: list[int], rep: int, for_intervals: bool) -> dict[tuple[str, int], Outcome]:
        """The outcome of each method at each label count."""
        repetition = Repetition(self, total, rep, for_intervals)
        with threadpool_limits(1):  # the rounding of a sum depends on how many threads share it
            return {(name, n): outcome for n in counts for name, outcome in repetition.outcomes(n).items()}


class Repetition:
    """Intervals are for a population, so they are tried on rows drawn from the table with replacement.

    The random streams depend on the sizes and the repetition's number alone, not on what else is run.
    """

    def __init__(self, experiment: Experiment, total: int, rep: int, for_intervals: bool) -> None:
        self.experiment, self.total, self.for_intervals = experiment, total, for_intervals
        self._key = (total, rep, int(for_intervals))
        random = self._stream(0)
        self.draw = Resample.of(experiment.table, total, for_intervals, random)
        self._turns = random.permutation(total)
        self._without_labels: dict[str, Outcome] = {}

    def labels(self, scheme: str, n: int) -> tuple[Array, Array]:
        """Which of the drawn rows keep their label, and each one's chance of that."""
        if scheme == "designed":
            wave = self._frame.first_wave(n, self._stream(n))
            return wave.labeled, wave.pi
        return self._turns < n, np.full(self.total, n / self.total)

    def outcomes(self, n: int) -> dict[str, Outcome]:
        experiment = self.experiment

        @cache
        def sample(scheme: str) -> Sample:
            return self.draw.sample(experiment.table, *(() if scheme == "none" else self.labels(scheme, n)))

        @cache
        def regression(scheme: str, evidence: tuple[int, ...], reads_text: bool) -> Regression:
            """Methods that share one share its learner."""
            rows = sample(scheme).with_evidence([], evidence)
            rows = with_text(rows, self._corpus) if reads_text else rows
            return regression_of(rows, experiment.family, experiment.cov_type)

        @cache
        def outcome(name: str) -> Outcome:
            contender = experiment.contenders[name]
            evidence = contender.evidence(experiment.table.layout)
            reads_text = experiment.texts is not None and contender.reads == "everything" and name != BASELINE
            try:
                return self._read(contender.fit(regression(contender.labels, evidence, reads_text)))
            except OptionError:
                raise
            except (DebiasError, NoRoot, np.linalg.LinAlgError) as error:
                return str(error) if isinstance(error, DebiasError) else "The fit broke down numerically."

        found = {}
        for name, contender in experiment.contenders.items():
            if contender.labels != "none":
                found[name] = outcome(BASELINE if n == self.total else name)  # with every label, all fits are one
            elif name not in self._without_labels:
                self._without_labels[name] = outcome(name)
        return self._without_labels | found

    @cached_property
    def _corpus(self) -> Corpus:
        assert self.experiment.texts is not None
        return self.experiment.texts.corpus(self.draw.rows)

    @cached_property
    def _frame(self) -> SamplingFrame:
        """The frame that `draw_sample` follows by default. No label is read."""
        experiment = self.experiment
        assert experiment.blind is not None
        sample = self.draw.blind_sample(experiment.blind)
        sample = sample if experiment.texts is None else with_text(sample, self._corpus)
        sizes = sizes_of(sample, experiment.family, [], FLOOR)
        return SamplingFrame(np.arange(self.total), np.zeros(self.total, int), sizes)

    def _stream(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.experiment.seed, spawn_key=(*self._key, purpose)))

    def _read(self, fit: Fit) -> Outcome:
        values = np.array(limits(fit, self.experiment.alpha)) if self.for_intervals else fit.params
        return values if np.isfinite(values).all() else "An estimate or its standard error is not finite."


def limits(fit: Fit, alpha: float) -> tuple[Array, Array]:
    """The intervals that `conf_int` reports."""
    df = fit.sandwich.df if fit.regression.design.is_adjusted else np.inf
    return interval(fit.params, np.sqrt(np.diag(fit.cov_params)), df, alpha)
