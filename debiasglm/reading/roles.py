"""Which column plays which part in a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from debiasglm.data.source import Source
from debiasglm.errors import OptionError, listing, suggestion
from debiasglm.formula.formula import Formula, outcome_names
from debiasglm.options import column_list
from debiasglm.reading.spec import Spec

_ONE_COLUMN_OPTIONS = ("labeled", "pi", "weights", "offset", "exposure")


@dataclass(frozen=True)
class Roles:
    """The names of the columns in use. An array passed for an option is named after it, as in "offset="."""

    formula: Formula
    #: For each predicted variable, its prediction columns, the main one first.
    predicted: dict[str, list[str]]
    features: list[str]
    #: The columns of each fixed effect, by its name.
    absorb: dict[str, tuple[str, ...]]
    cluster: list[str]
    by: list[str]
    strata: list[str]
    #: The column of each of `_ONE_COLUMN_OPTIONS` that was given one.
    options: dict[str, str]
    #: `pi`, if it was a number.
    constant_pi: float | None
    #: `labeled`, if it was one answer for all rows.
    all_labeled: bool | None
    #: Whether the table has a column "pi" that the call seems to have forgotten.
    unused_pi: bool = False

    @classmethod
    def resolve(cls, spec: Spec, source: Source) -> tuple[Roles, dict[str, Any]]:
        """The roles, and the arrays that stand in for columns."""
        known = source.columns + (_truths_to_come(spec, source) if spec.labeled is False else [])
        formula = Formula(spec.formula, spec.engine, known, spec.namespace, source.size, spec.aggregates)
        arrays = {name: spec.namespace[name] for name in formula.variables if name not in known}
        constant_pi = float(spec.pi) if isinstance(spec.pi, Real) else None
        all_labeled = bool(spec.labeled) if isinstance(spec.labeled, bool | np.bool_) else None

        def given(option: str, most: int | None = None) -> list[str]:
            values = _columns_or_arrays(getattr(spec, option), source)
            if most and len(values) > most:
                raise OptionError(
                    f"{option}= takes {'one column' if most == 1 else 'one or two columns'}, not {len(values)}."
                )
            names = []
            for place, value in enumerate(values):
                names.append(source.require(option, value) if isinstance(value, str) else f"{option}={place or ''}")
                if not isinstance(value, str):
                    arrays[names[-1]] = value
            return list(dict.fromkeys(names))

        constants = {"pi": constant_pi, "labeled": all_labeled}
        options = {o: name for o in _ONE_COLUMN_OPTIONS if constants.get(o) is None for name in given(o, 1)}

        def named(option: str, value: Any) -> list[str]:
            return [source.require(option, name) for name in column_list(option, value)]

        features = named("features", spec.features)
        predicted = {name: named("pred", value) for name, value in _by_variable(spec.pred, formula).items()}
        effects = [*((name,) for name in column_list("absorb", spec.absorb)), *formula.parts.fixed_effects]
        absorb = {"^".join(effect): tuple(named("absorb", effect)) for effect in effects}
        ids = absorb, given("cluster", 2), named("by", spec.by), given("strata")
        roles = cls(formula, predicted, features, *ids, options, constant_pi, all_labeled)
        roles._check(has_other_evidence=bool(features) or spec.text is not None)
        is_unused = spec.pi is None and all_labeled is None and "pi" in source.columns and "pi" not in roles.columns
        return replace(roles, unused_pi=is_unused), arrays

    @cached_property
    def evidence(self) -> list[str]:
        """The prediction and feature columns, whose gaps drop no row."""
        return list(dict.fromkeys([*(name for names in self.predicted.values() for name in names), *self.features]))

    @cached_property
    def observed(self) -> list[str]:
        """The formula's variables that are known on every row."""
        return [name for name in self.formula.variables if name not in self.predicted]

    @cached_property
    def required(self) -> list[str]:
        """The columns in which a gap drops the row."""
        options = [name for option, name in self.options.items() if option not in ("labeled", "pi")]
        return list(dict.fromkeys([*self.observed, *self.identifiers, *options]))

    @cached_property
    def identifiers(self) -> list[str]:
        return [*chain(*self.absorb.values()), *self.cluster, *self.by]

    @cached_property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys(
                [*self.formula.variables, *self.evidence, *self.required, *self.strata, *self.options.values()]
            )
        )

    def to_select(self, source: Source, others: Sequence[str] = ()) -> list[str]:
        """Without covariates, only the other columns tell an empty row from one that the model refused."""
        names = dict.fromkeys([*self.columns, *others, *([] if self.required else source.free_columns)])
        return [name for name in names if name in source.columns]

    def _check(self, has_other_evidence: bool) -> None:
        for name, predictions in self.predicted.items():
            if not predictions and (not has_other_evidence or self.all_labeled is False):
                raise OptionError(f"pred= must name the column that holds the prediction of {name!r}.")
            if name in (*self.evidence, *self.identifiers, *self.strata, *self.options.values()):
                raise OptionError(
                    f"{name!r} holds true values, known on labelled rows only, so it cannot also be a prediction, a "
                    "feature or another option's column. The formula names the true variable; pred= its prediction."
                )


def _truths_to_come(spec: Spec, source: Source) -> list[str]:
    """The predicted variables, which need no column before any label exists."""
    if isinstance(spec.pred, Mapping) and spec.pred:
        return list(spec.pred)
    names = outcome_names(spec.formula, spec.engine, spec.aggregates)
    if any(name in source.columns for name in names):
        return []
    return [name for name in names if name not in spec.namespace][:1] or names[:1]


def _columns_or_arrays(value: Any, source: Source) -> list[Any]:
    """An argument that may be a name, a value per row, or several of either, as a list."""
    if value is None:
        return []
    if getattr(value, "ndim", 0) == 2:
        return [column for _, column in value.items()] if hasattr(value, "items") else list(value.T)
    is_several = isinstance(value, list | tuple) and len(value) != source.size
    return list(value) if is_several and all(isinstance(v, str) or np.ndim(v) for v in value[:1]) else [value]


def _by_variable(pred: Any, formula: Formula) -> dict[str, Any]:
    if isinstance(pred, Mapping) and pred:
        for name in pred:
            if name not in formula.variables:
                raise OptionError(
                    f"pred= has the key {name!r}, which is not a variable of the formula. Write "
                    f"pred={{true variable: prediction}}.{suggestion(name, formula.variables)}"
                )
        return dict(pred)
    outcomes = formula.variables_of(formula.outcome)
    if len(outcomes) != 1:
        raise OptionError(
            f"The outcome {formula.outcome.code!r} uses the variables [{listing(outcomes)}]. Say which one is "
            "predicted, with pred={variable: prediction}."
        )
    return {outcomes[0]: pred or None if isinstance(pred, Mapping) else pred}
