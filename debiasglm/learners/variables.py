"""The default learner of one variable, for a yes or no, for classes and for a number."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from debiasglm.arrays import Array, columns_to_matrix
from debiasglm.inference.design import Grouping
from debiasglm.inference.solver import NoRoot
from debiasglm.learners.choice import Choice
from debiasglm.learners.features import Features
from debiasglm.learners.ridge import Ridge, Role
from debiasglm.moments import FAMILIES, Rows

#: Labels' worth of pure chance, spread over the rows. A few labels cannot show that a prediction never errs.
_PSEUDO_LABELS = 2.0
_MOST_PARAMETERS = 400
_MOST_CONFUSIONS = 150  # past this many pairs of answer and class, each has too few labels to be worth a coefficient
_FEW_EVENTS = 10  # labelled events, in effect, that cannot show whether the prediction misses others
_RESIDUAL_QUANTILES = (np.arange(12) + 0.5) / 12

#: A value for every row, and each row's chance of it.
type Node = tuple[Array, Array | float]


@dataclass(frozen=True)
class Labels:
    """The encoded labels of a variable, with weights that add up to their effective number."""

    y: Array
    weight: Array
    drawn: Grouping

    def smoothed(self, x: Array) -> Rows:
        extra = _PSEUDO_LABELS * self.weight.mean() / self.weight.sum()
        total = self.weight + extra
        return Rows(x, (self.y * self.weight[:, None] + extra / max(self.y.shape[1], 2)) / total[:, None], total)


@dataclass(frozen=True)
class VariableLearner(ABC):
    features: Features
    ridge: Ridge

    def mean(self, inputs: Sequence[Array], size: int) -> Array:
        """The expected encoded value."""
        return self.ridge.mean(self.features.design(inputs, size))

    @abstractmethod
    def nodes(self, mean: Array, most: int, for_variance: bool) -> list[Node]:
        """At most `most` encoded values that stand for the distribution around `mean`."""

    def held_out(self) -> Self:
        return replace(self, ridge=self.ridge.held_out)


def learn(
    kind: str, inputs: Sequence[Array], roles: Sequence[Role], answers: list[bool], labels: Labels
) -> VariableLearner:
    """The learner that suits the labels. `answers` marks the inputs that are encoded as they are."""
    if kind in ("classes", "ordered"):
        return ClassLearner.fit(inputs, roles, answers, labels, kind == "ordered")
    if np.isin(labels.y, (0, 1)).all():
        return BinaryLearner.fit(inputs, roles, labels)
    return NumberLearner.fit(kind, inputs, roles, labels)


def _is_graded(values: Array) -> bool:
    """Whether the values are probabilities, rather than indicators or scores."""
    return bool(((values > 0) & (values < 1)).any() and not ((values < 0) | (values > 1)).any())


class BinaryLearner(VariableLearner):
    @classmethod
    def fit(cls, inputs: Sequence[Array], roles: Sequence[Role], labels: Labels) -> Self:
        features = Features.learn(inputs, roles, len(labels.y), "odds", _MOST_PARAMETERS)
        rows = labels.smoothed(features.design(inputs, len(labels.y)))
        return cls(features, Ridge.fit(FAMILIES["logit"], rows, features.roles, labels.drawn, False))

    def nodes(self, mean: Array, most: int, for_variance: bool) -> list[Node]:
        if most < 2:
            return [(mean, 1.0)]
        return [(np.broadcast_to(0.0, mean.shape), 1 - mean[:, 0]), (np.broadcast_to(1.0, mean.shape), mean[:, 0])]


@dataclass(frozen=True)
class ClassColumns:
    """The design of a `Choice` among classes."""

    classes: int
    #: The inputs that hold an answer or a probability for each class, and whether any is a probability.
    answers: list[tuple[int, bool]]
    is_ordered: bool

    def design(self, features: Array, inputs: Sequence[Array], is_own: Array) -> Array:
        """`is_own` marks the features with a coefficient for each class. The others shift a row along the order."""
        runs: list[Array] = []
        places = np.linspace(-1, 1, self.classes)
        for index, is_graded in self.answers:
            said = np.nan_to_num(inputs[index])
            runs += [said, np.log(np.maximum(said, 0) + 0.01 / self.classes)] if is_graded else [said]
            if self.is_ordered:
                runs.append(said @ np.abs(places - places[:, None]))
        runs += [np.outer(places, column).T for column in features.T[~is_own]]
        return columns_to_matrix([features[:, is_own], *runs])


@dataclass(frozen=True)
class ClassLearner(VariableLearner):
    columns: ClassColumns
    #: The inputs behind the features, and which features have a coefficient for each class.
    sources: list[int]
    is_own: Array

    @classmethod
    def fit(
        cls, inputs: Sequence[Array], roles: Sequence[Role], answers: list[bool], labels: Labels, is_ordered: bool
    ) -> Self:
        size, classes = labels.y.shape
        graded = [(i, _is_graded(inputs[i])) for i, is_answer in enumerate(answers) if is_answer]
        columns = ClassColumns(classes, graded, is_ordered)
        # A score on another scale, unlike an answer, needs a penalty: it has a coefficient for each class.
        by_source = {i: role or Role.FURTHER for i, role in enumerate(roles)}
        by_source = {i: role for i, role in by_source.items() if not answers[i]}
        if classes**2 <= _MOST_CONFUSIONS:
            by_source |= {i: Role.CONFUSION for i, _ in graded if roles[i] == Role.FREE}
        sources = list(by_source)
        chosen = [inputs[i] for i in sources]
        features = Features.learn(chosen, list(by_source.values()), size, "odds", max(_MOST_PARAMETERS // classes, 2))
        is_own = np.isin(features.roles, (Role.FREE, Role.CONFUSION)) | (not is_ordered)
        x = columns.design(features.design(chosen, size), inputs, is_own)
        model = Choice(classes, int(is_own.sum()), (x.shape[1] - is_own.sum()) // classes)
        shared = np.append(np.full(model.shared - np.sum(~is_own), Role.FREE), features.roles[~is_own])
        by_parameter = np.append(np.tile(features.roles[is_own], classes), shared)
        ridge = Ridge.fit(model, labels.smoothed(x), by_parameter, labels.drawn, False)
        return cls(features, ridge, columns, sources, is_own)

    def mean(self, inputs: Sequence[Array], size: int) -> Array:
        features = self.features.design([inputs[i] for i in self.sources], size)
        return self.ridge.mean(self.columns.design(features, inputs, self.is_own))

    def nodes(self, mean: Array, most: int, for_variance: bool) -> list[Node]:
        values = np.eye(mean.shape[1])
        if most >= len(values):
            return [(np.broadcast_to(value, mean.shape), share) for value, share in zip(values, mean.T, strict=True)]
        # Leaving out each row's unlikely classes adds only the squares of their chances to the variance.
        likeliest = np.argpartition(-mean, most - 1, axis=1)[:, :most]
        shares = np.take_along_axis(mean, likeliest, axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        return [(values[classes], share) for classes, share in zip(likeliest.T, shares.T, strict=True)]


@dataclass(frozen=True)
class NumberLearner(VariableLearner):
    """A mean that is linear or log-linear, with a variance that is a power of it, as the labels prefer."""

    #: The least and the greatest mean that the variable allows.
    bounds: tuple[float, float]
    #: A row's variance is `dispersion * max(mean, level) ** power`.
    level: float = 1.0
    power: int = 0
    dispersion: float = 1.0
    #: The standardised errors, and the variance of one further error that the labels did not show.
    errors: Array | None = None
    unseen: float = 0.0

    @classmethod
    def fit(cls, kind: str, inputs: Sequence[Array], roles: Sequence[Role], labels: Labels) -> Self:
        y, weight = labels.y[:, 0], labels.weight
        bounds = (-np.inf if kind == "number" else 0, 1 if kind == "share" else np.inf)
        forms = [("ols", "plain")]
        if kind in ("count", "positive") and y.min() >= 0:
            forms.append(("gamma" if kind == "positive" and y.min() > 0 else "poisson", "log"))
        learners: list[Self] = []
        for family, scale in forms:
            features = Features.learn(inputs, roles, len(y), scale, _MOST_PARAMETERS)
            rows = Rows(features.design(inputs, len(y)), labels.y, weight)
            with suppress(NoRoot):  # which a linear fit cannot raise
                learners.append(
                    cls(features, Ridge.fit(FAMILIES[family], rows, features.roles, labels.drawn, True), bounds)
                )
        means = np.array([np.clip(each.ridge.held_out.mean(each.ridge.rows.x)[:, 0], *bounds) for each in learners])
        # Errors count as they do in a model of such an outcome: for more where its mean is small.
        importance = weight / np.maximum(means.mean(axis=0), np.abs(y).mean() / 10) ** (2 if kind == "positive" else 1)
        best = int(np.argmin(np.square(y - means) @ importance))
        return learners[best]._with_spread(y, means[best], weight)

    def mean(self, inputs: Sequence[Array], size: int) -> Array:
        return np.clip(super().mean(inputs, size), *self.bounds)

    def nodes(self, mean: Array, most: int, for_variance: bool) -> list[Node]:
        variance = self.dispersion * np.maximum(mean, self.level) ** self.power
        spread = np.sqrt(variance + self.unseen * for_variance)
        steps = np.array([-1.0, 1.0]) if most > 1 else np.zeros(1)
        if self.errors is not None and most >= len(_RESIDUAL_QUANTILES):
            steps = np.quantile(self.errors, _RESIDUAL_QUANTILES)
        return [(mean + step * spread, 1 / len(steps)) for step in steps]

    def _with_spread(self, y: Array, mean: Array, weight: Array) -> Self:
        errors, level = y - mean, np.abs(y).mean() / 10
        shapes = np.maximum(mean, level) ** np.arange(3 if y.min() >= 0 else 1)[:, None]
        dispersions = np.average(errors**2 / shapes, axis=1, weights=weight) + 1e-300
        power = int(np.argmin(np.log(dispersions) + np.average(np.log(shapes), axis=1, weights=weight)))
        standardised = errors / np.sqrt(dispersions[power] * shapes[power])
        # An unseen error is as large as those that matter, as the step between two values, or as a rare event.
        size = (
            np.sum(np.square(np.square(standardised)))
            / (np.sum(standardised**2) + 1e-300)
            * dispersions[power]
            * shapes[power].min()
        )
        values, which = np.unique_inverse(y)
        step, events = np.diff(values).min(initial=np.ptp(y)), y - values[np.bincount(which, weight).argmax()]
        if weight @ (events != 0) < weight.sum() / 2:
            size = max(
                size, events @ events / max(np.count_nonzero(events), 1) / (1 + weight @ (events != 0) / _FEW_EVENTS)
            )
        spread = {"level": level, "power": power, "dispersion": dispersions[power]}
        return replace(self, errors=standardised, unseen=max(size, step**2) / weight.sum(), **spread)
