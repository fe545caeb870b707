"""A formula with its names resolved: which are variables and which the caller's objects, and their evaluation."""

import builtins
import importlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import patsy.builtins
lazy from formulaic.transforms import TRANSFORMS

from debiasglm.arrays import Array
from debiasglm.data.columns import other_columns
from debiasglm.errors import DataError, OptionError, suggestion
from debiasglm.formula.expressions import INDEX, Columns, Expression, parse_formula
from debiasglm.formula.notation import Parts, aggregates_in, as_typed, with_aliases

_MULTIPLIES = re.compile(r"\*|\b(power|pow|square|multiply)\(")
_SAFE_INTEGER = 2**12  # its fifth power still fits in 64 bits


class Namespace(dict):
    """The caller's objects that a formula names. Modules are pickled by name."""

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        return _restore_namespace, (modules, {k: v for k, v in self.items() if k not in modules})


def _restore_namespace(modules: dict[str, str], others: dict[str, Any]) -> Namespace:
    return Namespace({name: importlib.import_module(module) for name, module in modules.items()} | others)


@dataclass(frozen=True)
class Lost:
    """Stands for one of the caller's objects that a saved result lacks."""

    name: str
    reason: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise DataError(
            f"This needs {self.name!r}, which the saved result lacks, as {self.reason}. Its tables work without it; "
            f"for more, pass it as load(..., namespace={{{self.name!r}: ...}})."
        )


class RowNumber(int):
    """Stands for a row's text in a saved result, which has the factors that read it in `Formula.tabulated`."""

    @classmethod
    def up_to(cls, size: int) -> Array:
        return np.fromiter(map(cls, range(size)), object, size)

    @classmethod
    def are(cls, values: Any) -> bool:
        return isinstance(values, np.ndarray) and values.dtype == object and any(isinstance(v, cls) for v in values[:1])


class Formula:
    """A parsed formula. `variables` are the names that have a value per row."""

    def __init__(
        self,
        text: str,
        engine: str,
        columns: Collection[Any],
        caller: Mapping[str, Any],
        size: int | None,
        aggregates: bool = False,
    ) -> None:
        self.text, self.engine = text, engine
        self.aggregates = [found.name for found in aggregates_in(text)] if aggregates else []
        self.parts = Parts.of(with_aliases(text) if aggregates else text)
        self.outcome, self.terms = parse_formula(self.parts.joined, engine)
        expressions = [self.outcome, *self.factors]
        functions = {name for expression in expressions for name in expression.functions}
        alone = {expression.variable for expression in expressions}
        self.variables: list[str] = []
        self.tabulated: dict[str, Any] = {}
        self.namespace = Namespace(np=np, pd=pd)
        for name in dict.fromkeys(name for expression in expressions for name in expression.names):
            if name not in functions and (name in columns or _is_column(caller.get(name), size)):
                self.variables.append(name)
            elif name in alone or not (name in caller or name in self._builtins() or hasattr(builtins, name)):
                raise DataError(self._not_found(name, name in functions, columns))
            elif name in caller and not (name in functions and not callable(caller[name])):
                self.namespace[name] = caller[name]

    def _not_found(self, name: str, is_called: bool, columns: Collection[Any]) -> str:
        if not is_called:
            return f"The formula names {name!r}, which is not a column of the data.{other_columns(name, columns)}"
        if name in columns:
            return f"The formula uses {name!r} both as a function and as a column. Rename the column."
        return (
            f"The formula calls {name!r}, which is not a function that it can see.{suggestion(name, self._builtins())}"
        )

    def aliased(self, data: dict[str, Any]) -> dict[str, Any]:
        """Variables by name, and the aggregates among them also by the name that expressions use."""
        return data | {with_aliases(name): data[name] for name in self.aggregates if name in data}

    def stages(self) -> tuple[set[frozenset[Expression]], set[frozenset[Expression]]]:
        """The endogenous terms, and the instruments that are not controls, each as the set of its factors."""
        if not self.parts.endogenous:
            return set(), set()
        sides = (self.parts.model, f"y ~ {self.parts.endogenous}", f"y ~ {self.parts.instruments}")
        controls, endogenous, instruments = (
            {frozenset(t) for t in parse_formula(s, self.engine)[1] if t} for s in sides
        )
        for term in endogenous & (controls | instruments):
            name = as_typed(":".join(sorted(factor.code for factor in term)))
            raise OptionError(f"{name!r} is endogenous, so it cannot also be a control or an instrument.")
        return endogenous, instruments - controls

    @cached_property
    def factors(self) -> list[Expression]:
        """The distinct factors on the right-hand side."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def computed(self) -> list[Expression]:
        """The expressions, on either side, that are more than a variable or its `C()`."""
        return [expression for expression in (self.outcome, *self.factors) if expression.computed]

    @property
    def strings(self) -> set[str]:
        """The text in quotes, such as a reference level."""
        return {text for factor in (self.outcome, *self.factors) for text in factor.strings}

    def variables_of(self, *factors: Expression) -> list[str]:
        used = {name for factor in factors for name in factor.names}
        return [name for name in self.variables if name in used]

    def is_factor(self, name: str) -> bool:
        """Whether the formula wraps a variable in `C()`."""
        return any(factor.inside_c == name for factor in self.factors)

    def stands_alone(self, name: str) -> bool:
        """Whether a variable is a factor by itself, with or without `C()`."""
        return any(factor.variable == name for factor in self.factors)

    def is_computed_on(self, name: str) -> bool:
        """Whether a variable enters an expression other than `C()`."""
        return any(name in expression.names for expression in self.computed)

    def uses_accessor(self, name: str, accessor: str) -> bool:
        """Whether an expression uses a variable's `.str` or `.cat` methods."""
        return any(re.search(rf"\b{re.escape(name)}\W*\.\s*{accessor}\b", e.code) for e in self.computed)

    def as_series(self, columns: Columns, names: Iterable[str]) -> dict[str, pd.Series]:
        """Those of the named variables that are among the columns, as users' expressions expect them."""
        index = columns.get(INDEX)
        return {n: pd.Series(self._widened(n, columns[n]), index, copy=False) for n in names if n in columns}

    def _widened(self, name: str, values: Any) -> Any:
        """Numbers in a dtype in which arithmetic neither overflows nor wraps below zero."""
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf" or not self.is_computed_on(name):
            return values
        multiplied = any(name in e.names and _MULTIPLIES.search(e.code) for e in self.computed)
        if values.dtype.kind == "f" or (multiplied and np.abs(values, dtype=float).max(initial=0) > _SAFE_INTEGER):
            return values.astype(float, copy=False)
        return values.astype(np.int64, copy=False)

    def evaluate(self, expression: Expression, columns: Columns) -> pd.Series:
        """The value of an expression that is one column."""
        value = self.value_of(expression, columns)
        if np.ndim(value) != 1 or (INDEX in columns and len(value) != len(columns[INDEX])):
            raise DataError(f"{expression.code} must be one column with a value for each row.")
        return pd.Series(value, name=expression.code)

    def value_of(self, expression: Expression, columns: Columns) -> Any:
        """An expression's value on some rows, with `C()` as a plain conversion to categories."""
        if (value := self.saved_value(expression, columns)) is not None:
            return value
        value = self._run(expression, self.as_series(columns, self.variables_of(expression)), _as_categories)
        value = getattr(value, "__wrapped__", value)
        return pd.DataFrame(value) if isinstance(value, dict) else value  # as formulaic's splines are

    def saved_value(self, expression: Expression, columns: Columns) -> Any:
        """On the rows of a saved result, the value of a factor of their text. None if it can be evaluated."""
        hidden = [name for name in expression.names if RowNumber.are(columns.get(name))]
        if hidden and expression.code in self.tabulated:
            return self.tabulated[expression.code][columns[hidden[0]].astype(np.intp)]
        if hidden:
            raise DataError(
                f"This needs {expression.code}, but the text of {hidden[0]!r} is never saved. Fit the model again, "
                "and to save it whole, compute what you need of the text as a column."
            )
        for name in expression.names:
            if isinstance(lost := self.namespace.get(name), Lost):
                lost()
        return None

    def outcome_contrast(self) -> tuple[Any, list[Any] | None]:
        """The baseline and the levels that `C()` gives the outcome, or None for either."""
        if not (name := self.outcome.inside_c):
            return None, None

        def arguments(_: Any, contrast: Any = None, levels: Any = None, contrasts: Any = None) -> tuple[Any, Any]:
            return contrast or contrasts, None if levels is None else list(levels)

        contrast, levels = self._run(self.outcome, {name: None}, arguments)
        if contrast is not None and not getattr(contrast, "__name__", type(contrast).__name__).startswith("Treatment"):
            raise OptionError(f"On the left of a formula, C() takes Treatment() or levels= only: {self.outcome.code}.")
        baseline = getattr(contrast, "reference", getattr(contrast, "base", None))
        return baseline if np.isscalar(baseline) else None, levels

    def _run(self, expression: Expression, data: dict[str, Any], as_factor: Callable[..., Any]) -> Any:
        plain = {"Q": data.__getitem__, "C": as_factor}
        try:
            with np.errstate(all="ignore"):
                return eval(expression.code, self._builtins() | self.namespace | plain | self.aliased(data))
        except Exception as error:
            raise DataError(as_typed(f"Cannot evaluate {expression.code!r}: {error}")) from error

    def refuse_misaligned(self, columns: Columns) -> None:
        """Raise if an expression reads another frame's column, as `np.log(other.x)` does, on other rows."""
        for expression in self.computed:
            if any(isinstance(self.namespace.get(name), pd.Series | pd.DataFrame) for name in expression.names):
                value = self.value_of(expression, columns)
                if isinstance(value, pd.Series | pd.DataFrame) and not value.index.equals(columns[INDEX]):
                    raise DataError(
                        f"{expression.code} reads values from outside the data, whose rows are not those in use. "
                        "Put them in a column of the data and name that column."
                    )

    def _builtins(self) -> dict[str, Any]:
        if self.engine == "patsy":
            return {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__} | {"np": np, "pd": pd}
        return dict(TRANSFORMS, pd=pd)


def outcome_names(text: str, engine: str, aggregates: bool) -> list[str]:
    """The names on the left of a formula that could be variables."""
    outcome = parse_formula(Parts.of(with_aliases(text) if aggregates else text).joined, engine)[0]
    others = {"np", "pd", *outcome.functions}
    return [outcome.variable] if outcome.variable else [name for name in outcome.names if name not in others]


def _as_categories(values: Any, *_: Any, **__: Any) -> Any:
    return values.astype("category") if isinstance(values, pd.Series) else pd.Categorical(values)


def _is_column(value: Any, size: int | None) -> bool:
    return isinstance(value, pd.Series | np.ndarray | list) and np.shape(value) == (size,)
