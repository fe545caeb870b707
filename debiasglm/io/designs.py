"""What it takes to build the design of new rows, as plain values that any later release can read."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from debiasglm.formula.design import Design
from debiasglm.formula.engines import design_class
from debiasglm.formula.formula import Formula
from debiasglm.sample.coding import Coding

_CODING_FIELDS = ("levels", "categorical", "ordered", "quoted")


def design_to_plain(design: Design, codings: dict[str, Coding], predicted: Collection[str]) -> dict[str, Any]:
    """Builtins and NumPy values, besides the user's own levels (such as dates). It holds no row."""
    formula, kept = design.formula, {}
    for name, coding in codings.items():
        if name not in predicted and not names_terms(name, coding, formula):
            needs_dtype = coding.ordered or formula.uses_accessor(name, "cat")
            coding = replace(coding, levels=None, ordered=needs_dtype, quoted=tuple(sorted(formula.strings)))
        kept[name] = {key: getattr(coding, key) for key in _CODING_FIELDS}
    return {
        "formula": formula.text,
        "engine": formula.engine,
        "aggregates": bool(formula.aggregates),
        "variables": list(formula.variables),
        "codings": kept,
        "design": design.to_plain(),
    }


def names_terms(name: str, coding: Coding, formula: Formula) -> bool:
    """Whether any text among a variable's levels is in the names of the model's terms anyway."""
    return formula.stands_alone(name) or not any(isinstance(level, str) for level in coding.levels or ())


def design_from_plain(plain: dict[str, Any], namespace: Mapping[str, Any]) -> tuple[Design, dict[str, Coding]]:
    """The inverse of `design_to_plain`, given the caller's objects that the formula names."""
    text, engine = plain["formula"], plain["engine"]
    formula = Formula(text, engine, plain["variables"], namespace, None, plain.get("aggregates", False))
    codings = {name: Coding(name, **fields) for name, fields in plain["codings"].items()}
    return design_class(engine).from_plain(formula, plain["design"]), codings
