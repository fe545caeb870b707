"""The arguments that say how to read a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from debiasglm.errors import OptionError, check_choice


@dataclass(frozen=True)
class Spec:
    """The data arguments of a fitting function, as the user gave them."""

    formula: str
    pred: Any = None
    labeled: Any = None
    pi: Any = None
    features: Any = None
    cluster: Any = None
    weights: Any = None
    offset: Any = None
    exposure: Any = None
    absorb: Any = None
    by: Any = None
    strata: Any = None
    drop_cols: Any = None
    subset: Any = None
    missing: str = "drop"
    engine: str = "patsy"
    #: The valid outcomes, as a family names them.
    outcome: str = "binary"
    #: Whether a class that is predicted but never labelled joins the outcome's levels instead of being refused.
    open_classes: bool = False
    #: Whether a call such as `mean(hostile)` is the variable of that name.
    aggregates: bool = False
    #: Whether the rows passed the checks of an earlier release, which saved them.
    vetted: bool = False
    #: The reader ignores these: the documents, and how they are aggregated into units.
    text: Any = None
    unit: Any = None
    unit_data: Any = None
    pi_unit: Any = None
    #: The caller's variables and functions.
    namespace: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("drop", "raise", "none"))
        check_choice("engine", self.engine, ("patsy", "formulaic"))
        if not isinstance(self.formula, str):
            raise OptionError(f"The formula must be text such as 'y ~ x', not {type(self.formula).__name__}.")
