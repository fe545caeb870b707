"""Opening saved results. Pickles name `restore`, so it must keep its name and stay in this module."""

import copyreg
from collections.abc import Mapping
from typing import Any

from debiasglm.io.archive import Archived, State, archive, read_state
from debiasglm.results.statsmodels_api import DebiasedResults


def load(fname: Any, namespace: Mapping[str, Any] | None = None) -> DebiasedResults:
    """Open a result that was written by its ``save`` method or by pickle.

    Its estimates and tables are the ones that were saved, whichever release opens it. The file is a pickle and
    holds a formula, and both are code: open only files from a source that you trust.

    Parameters
    ----------
    fname : str, path or binary file
        What to read.
    namespace : dict, optional
        Functions of the formula by name, or ``"learner"``, in place of the saved ones. It is needed only if an
        error asks for it.

    Returns
    -------
    DebiasedResults

    Examples
    --------
    >>> import io
    >>> import debiasglm as dg
    >>> res = dg.dsl_glm("y ~ center(x1) + C(x3)", dg.datasets.simulate(), pred="y_llm")
    >>> file = io.BytesIO()
    >>> res.save(file)
    >>> dg.load(io.BytesIO(file.getvalue())).params.equals(res.params)
    True
    """
    return restore(read_state(fname), namespace)


def restore(state: State, namespace: Mapping[str, Any] | None = None) -> DebiasedResults:
    return DebiasedResults(Archived(state, namespace or {}))


copyreg.pickle(DebiasedResults, lambda result: (restore, (archive(result._analysis),)))
