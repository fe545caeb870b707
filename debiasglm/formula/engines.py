"""The formula engines by name."""

from debiasglm.formula.design import Design
from debiasglm.formula.patsy_design import PatsyDesign
lazy from debiasglm.formula.formulaic_design import FormulaicDesign


def design_class(engine: str) -> type[Design]:
    return PatsyDesign if engine == "patsy" else FormulaicDesign
