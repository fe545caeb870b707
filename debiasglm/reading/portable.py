"""What it takes to build the design of new rows, as plain values that any later release can read."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from debiasglm.arrays import Array
from debiasglm.formula.engines import design_class
from debiasglm.formula.formula import Formula
from debiasglm.reading.coding import Coding
from debiasglm.reading.layout import Layout, new_matrix

_CODING_FIELDS = ("levels", "categorical", "ordered", "quoted")


def to_plain(layout: Layout) -> dict[str, Any]:
    """Builtins and NumPy values, besides the user's own levels (such as dates). It holds no row."""
    formula = layout.design.formula
    return {
        "formula": formula.text,
        "engine": formula.engine,
        "aggregates": bool(formula.aggregates),
        "variables": list(formula.variables),
        "codings": {name: {key: getattr(c, key) for key in _CODING_FIELDS} for name, c in layout.codings.items()},
        "design": layout.design.to_plain(),
    }


def matrix_from(plain: dict[str, Any], namespace: Mapping[str, Any]) -> Callable[[Any], Array]:
    """The equal of `Layout.matrix`, given the caller's objects that the formula names."""
    formula = Formula(
        plain["formula"], plain["engine"], plain["variables"], namespace, None, plain.get("aggregates", False)
    )
    design = design_class(formula.engine).from_plain(formula, plain["design"])
    return partial(new_matrix, design, {name: Coding(name, **fields) for name, fields in plain["codings"].items()})
