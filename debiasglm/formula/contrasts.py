"""How a design codes the levels of a factor."""

from typing import Any

import numpy as np

from debiasglm.arrays import Array


def contrasts(design: Any, term: str) -> tuple[list[Any], Array] | None:
    """The levels of a term that is one factor, and a row of the term's columns for each; None for any other term."""
    if len(design.term_factors[term]) != 1:
        return None
    if design.formula.engine == "patsy":
        ((code, matrix),) = design.products[term][-1].items()
        return None if matrix is None else (list(design.levels[code]), matrix)
    state = design.spec.factor_contrasts.get(term)
    if state is None:
        return None
    reduced = len(design.names[design.terms[term]]) < len(state.levels)
    return list(state.levels), np.asarray(state.get_coding_matrix(reduced_rank=reduced))
