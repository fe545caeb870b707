"""A formula's text as terms, and each factor as a Python expression."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import patsy
lazy import formulaic  # only when asked for: it is slow to import

from debiasglm.errors import OptionError
from debiasglm.formula.notation import as_typed, without_backticks

#: The values of some variables by name and, under `INDEX`, optionally the labels of their rows.
Columns = Mapping[str, Any]
INDEX = "index="


@dataclass(frozen=True)
class Expression:
    """One factor of a formula, such as `x`, `C(g)` or `np.log(x + 1)`."""

    code: str
    #: Every name that it reads, in order.
    names: tuple[str, ...] = field(compare=False)
    #: The names that it calls as functions.
    functions: frozenset[str] = field(compare=False)
    #: The variable, if the factor is nothing else, or nothing but `C(variable, ...)`.
    bare: str | None = field(compare=False)
    inside_c: str | None = field(compare=False)
    strings: frozenset[str] = field(compare=False)

    @classmethod
    def parse(cls, code: str) -> Expression:
        tree = ast.parse(code, mode="eval").body
        nodes = list(ast.walk(tree))
        local = {n.arg for n in nodes if isinstance(n, ast.arg)}
        local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        calls = [n for n in nodes if isinstance(n, ast.Call)]
        is_c = isinstance(tree, ast.Call) and _called(tree) == "C" and tree.args
        names = tuple(dict.fromkeys(name for n in nodes if (name := _variable(n)) and name not in local))
        return cls(
            code,
            names,
            frozenset(name for call in calls if (name := _called(call))),
            _variable(tree),
            _variable(calls[0].args[0]) if is_c else None,
            frozenset(n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)),
        )

    @property
    def variable(self) -> str | None:
        """The variable that the factor is, with or without `C()`."""
        return self.bare or self.inside_c

    @property
    def computed(self) -> bool:
        return not self.variable


#: The factors of an interaction; the intercept has none.
Term = tuple[Expression, ...]


def _called(call: ast.Call) -> str | None:
    return call.func.id if isinstance(call.func, ast.Name) else None


def _variable(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call) and _called(node) == "Q" and node.args:
        return str(node.args[0].value) if isinstance(node.args[0], ast.Constant) else None
    return as_typed(node.id) if isinstance(node, ast.Name) else None


@lru_cache(maxsize=128)
def parse_formula(text: str, engine: str) -> tuple[Expression, tuple[Term, ...]]:
    """The outcome, and the terms on the right."""
    try:
        left, right = (_patsy_sides if engine == "patsy" else _formulaic_sides)(text)
        terms = tuple(tuple(map(Expression.parse, term)) for term in right)
        outcomes = [Expression.parse(code) for term in left for code in term]
    except Exception as error:  # each engine, and Python, has its own class for bad syntax
        raise OptionError(f"Cannot read the formula {text!r}: {error}") from error
    if len(outcomes) != 1 or not terms:
        raise OptionError(f"The formula {text!r} needs one outcome left of '~' and a term on its right.")
    return outcomes[0], terms


def _patsy_sides(text: str) -> list[list[list[str]]]:
    parsed = patsy.ModelDesc.from_formula(text)
    return [[[f.name() for f in term.factors] for term in side] for side in (parsed.lhs_termlist, parsed.rhs_termlist)]


def _formulaic_sides(text: str) -> list[list[list[str]]]:
    def code(factor: Any) -> str:
        if factor.eval_method.value == "lookup":
            return factor.expr if factor.expr.isidentifier() else f"Q({factor.expr!r})"
        return without_backticks(factor.expr)

    parsed = formulaic.Formula(text, _ordering="none")
    sides = (getattr(parsed, "lhs", []), getattr(parsed, "rhs", parsed))
    return [[list(map(code, read_factors(term))) for term in side] for side in sides]


def read_factors(term: Any) -> list[Any]:
    """The factors of a term of formulaic's that are read from the data, unlike the 1 of an intercept."""
    return [factor for factor in term.factors if factor.eval_method.value != "literal"]
