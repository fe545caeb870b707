"""Which column plays which part in a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from debiasglm.data.source import Source
from debiasglm.errors import OptionError, listing, suggestion
from debiasglm.formula.formula import Formula
from debiasglm.reading.spec import Spec, column_list

_ONE_COLUMN_OPTIONS = ("labeled", "pi", "cluster", "weights", "offset", "exposure")


@dataclass(frozen=True)
class Roles:
    """The names of the columns in use. An array passed for an option is named after it, as in "offset="."""

    formula: Formula
    #: For each predicted variable, its prediction columns, the main one first.
    predicted: dict[str, list[str]]
    features: list[str]
    absorb: list[str]
    #: The column of each of `_ONE_COLUMN_OPTIONS` that was given one.
    options: dict[str, str]
    #: `pi`, if it was a number.
    constant_pi: float | None

    @classmethod
    def resolve(cls, spec: Spec, source: Source) -> tuple[Roles, dict[str, Any]]:
        """The roles, and the arrays that stand in for columns."""
        formula = Formula(spec.formula, spec.engine, source.columns, spec.namespace, source.size)
        arrays = {name: spec.namespace[name] for name in formula.variables if name not in source.columns}
        constant_pi = float(spec.pi) if isinstance(spec.pi, Real) else None
        options = {}
        for option in _ONE_COLUMN_OPTIONS:
            value = getattr(spec, option)
            if isinstance(value, list | tuple) and value and len(value) != source.size and isinstance(value[0], str):
                if len(value) > 1:
                    raise OptionError(f"{option}= takes one column, not {len(value)}.")
                value = value[0]
            if isinstance(value, str):
                options[option] = source.require(option, value)
            elif value is not None and not (option == "pi" and constant_pi is not None):
                options[option], arrays[f"{option}="] = f"{option}=", value

        def named(option: str, value: Any) -> list[str]:
            return [source.require(option, name) for name in column_list(option, value)]

        features = named("features", spec.features)
        predicted = {name: named("pred", value) for name, value in _by_variable(spec.pred, formula).items()}
        roles = cls(formula, predicted, features, named("absorb", spec.absorb), options, constant_pi)
        roles._check()
        return roles, arrays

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
        return list(dict.fromkeys([*self.observed, *self.absorb, *options]))

    @cached_property
    def identifiers(self) -> list[str]:
        return [*self.absorb, *([self.options["cluster"]] if "cluster" in self.options else [])]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.formula.variables, *self.evidence, *self.required, *self.options.values()]))

    def _check(self) -> None:
        for name, predictions in self.predicted.items():
            if not predictions and not self.features:
                raise OptionError(f"pred= must name the column that holds the prediction of {name!r}.")
            if name in (*self.evidence, *self.absorb, *self.options.values()):
                raise OptionError(
                    f"{name!r} holds true values, known on labelled rows only, so it cannot also be a prediction, a "
                    "feature or another option's column. The formula names the true variable; pred= its prediction."
                )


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
