"""The public function that says how well the coders agree."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.coding.alpha import krippendorff
from debiasglm.coding.corpus import read_variables
from debiasglm.coding.spellings import Spellings, is_rounded, loose
from debiasglm.coding.votes import LISTED, Votes, class_numbers
from debiasglm.errors import DataError, check_choice, listing


def coder_agreement(
    sheets: Any,
    id: str,
    *,
    code: str | Sequence[str] | Mapping[str, Sequence[Any] | None],
    level: str = "nominal",
) -> pd.DataFrame:
    """Krippendorff's alpha for each variable, on the documents that two or more coders labelled.

    Parameters
    ----------
    sheets, id, code
        As for `merge_labels`.
    level : {"nominal", "ordinal", "interval"}
        Whether labels only differ, have an order, or are numbers. Words take their order from the classes that `code`
        declares, or from an ordered Categorical.

    Returns
    -------
    pandas.DataFrame
        A row for each variable: ``alpha``, the ``lower`` and ``upper`` ends of its 95% interval, and the number ``n``
        of documents. If all their labels are the same, alpha is undefined and NaN.

    Examples
    --------
    >>> import pandas as pd
    >>> import debiasglm as dg
    >>> a = pd.DataFrame({"doc": range(10), "hostile": [0, 1, 0, 0, 0, 0, 0, 0, 1, 0]})
    >>> b = pd.DataFrame({"doc": range(10), "hostile": [1, 1, 1, 0, 0, 1, 0, 0, 0, 0]})
    >>> float(dg.coder_agreement([a, b], id="doc", code="hostile").loc["hostile", "alpha"].round(3))
    0.095
    """
    check_choice("level", level, ("nominal", "ordinal", "interval"))
    variables = read_variables(id, code)
    votes = Votes.read(sheets, id, variables)
    documents, table = _documents(votes), {}
    for name, declared in variables.items():
        order = declared or votes.orders.get(name)
        classes = order or votes.classes(name, [])
        cast = votes.cast(name, documents, classes)
        cast = cast[cast["document"].duplicated(keep=False)]
        if cast.empty:
            raise DataError(f"No document has two coders' labels of {name!r}. Deal sheets with an overlap above 0.")
        values = cast["label"].to_numpy()
        if level == "interval":
            values = class_numbers(name, classes, "level='interval'")[values]
        elif level == "ordinal" and not order:
            values = class_numbers(name, classes, f"Without an order in code={{{name!r}: [...]}}, level='ordinal'")[
                values
            ]
        shared, distinct = pd.factorize(cast["document"])
        table[name] = (*krippendorff(shared, values, level), len(distinct))
    return pd.DataFrame(table.values(), pd.Index(table, name="variable"), ["alpha", "lower", "upper", "n"])


def _documents(votes: Votes) -> Array:
    """Number the documents. With no table to go by, two spellings are two documents only if one coder has both."""
    spelt: dict[Any, dict[int, dict[Any, None]]] = defaultdict(lambda: defaultdict(dict))
    for id, coder in zip(votes.ids, votes.coders, strict=True):
        if not is_rounded(id):
            spelt[loose(id)][coder][id] = None
    known = Spellings(id for by_coder in spelt.values() for id in max(by_coder.values(), key=len))
    found = [known.candidates(id) for id in votes.ids]
    if unclear := [id for id, places in zip(votes.ids, found, strict=True) if len(places) != 1]:
        raise DataError(
            f"The ids {listing(dict.fromkeys(unclear), LISTED)} have lost digits, zeros or letter case, so their "
            "documents cannot be told apart. Pass the workbooks' paths, or read the sheets with dtype=str."
        )
    return np.ravel(found)
