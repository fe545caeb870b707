"""The public function that deals the drawn documents to the coders."""

from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals as nw

from debiasglm.arrays import Array
from debiasglm.coding.corpus import CODER, CodedCorpus, names_of, read_variables
from debiasglm.coding.spellings import loose
from debiasglm.coding.workbooks import write_workbooks
from debiasglm.data.source import Source
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.options import generator


def coding_sheet(
    data: Any,
    id: str,
    *,
    show: str | Sequence[str] = (),
    code: str | Sequence[str] | Mapping[str, Sequence[Any] | None],
    coders: str | Sequence[str] = "A",
    overlap: float = 0.2,
    labeled: str | bool | None = None,
    seed: Any = None,
    path: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Any:
    """Deal the drawn documents that still lack a label to the coders, in random order.

    Coders see only the columns that you name, so the predictions and `pi` cannot sway them.

    Parameters
    ----------
    data : DataFrame
        The pandas, Polars or Arrow table that `draw_sample` returned.
    id : str
        A column that tells all rows apart.
    show : str or list of str
        The columns that coders need to see, such as the text.
    code : str, list of str or dict
        The variables to code. A dict also declares their classes, as in ``{"topic": ["Health", "Tax"]}``, and so does
        a Categorical or Enum column of that name in `data`.
    coders : str or list of str
        The coders' names.
    overlap : float, default 0.2
        The share of the documents that every coder gets. The others go to one coder each.
    labeled : str or True, default "R"
        The column that marks the drawn rows, or True if all rows are to be coded.
    seed : int or numpy.random.Generator, optional
        Makes the deal reproducible.
    path : str or path, optional
        Also write a workbook for each coder, such as ``"wave1_{coder}.xlsx"``, with a drop-down of any declared
        classes. This needs the ``sheets`` extra.
    overwrite : bool
        Allow the workbooks to replace existing files.

    Returns
    -------
    DataFrame
        Of the same kind as `data`, with a row for each document and coder: `id`, ``coder``, the `show` columns and
        the empty `code` columns.

    Examples
    --------
    >>> import debiasglm as dg
    >>> df = dg.datasets.simulate().drop(columns="y").reset_index(names="doc")
    >>> sheet = dg.coding_sheet(df, id="doc", show="x1", code="y", coders=["A", "B"], overlap=0.2, seed=1)
    >>> sheet.columns.tolist(), sheet["coder"].value_counts().to_dict()
    (['doc', 'coder', 'x1', 'y'], {'A': 300, 'B': 300})
    """
    shown, names = names_of("show", show), names_of("coders", coders)
    if not names or len(set(map(loose, names))) < len(names):
        raise OptionError(f"coders= needs at least one name, and names that differ: {listing(names)}.")
    if not (isinstance(overlap, Real) and 0 <= float(overlap) <= 1):
        raise OptionError(f"overlap={overlap!r} must be a share of the documents, from 0 to 1.")
    corpus = CodedCorpus.read(data, id, read_variables(id, code, shown), labeled)
    columns = [id, *(corpus.source.require("show", name) for name in shown)]
    positions, owners = _deal(_uncoded(corpus), len(names), overlap, seed)
    sheet = _sheet(corpus, columns, positions, [names[owner] for owner in owners])
    if path is not None:
        frame = Source.of(sheet).frame(list(nw.from_native(sheet).columns))
        write_workbooks(frame, corpus.variables, path, overwrite)
    return sheet


def _uncoded(corpus: CodedCorpus) -> Array:
    """The positions of the drawn rows that lack a label."""
    if corpus.drawn is None:
        raise DataError(
            "The data has no column 'R' to mark the drawn rows. Pass the table that draw_sample returned, name the "
            "column with labeled=, or pass labeled=True to have every row coded."
        )
    if not corpus.drawn.any():
        raise DataError("No row is marked as drawn. Pass the table that draw_sample returned.")
    lacking = np.any([corpus.labels(name)[0] < 0 for name in corpus.variables], axis=0)
    if not len(positions := np.flatnonzero(corpus.drawn & lacking)):
        raise DataError(
            f"Every drawn row already has a value of {listing(corpus.variables)}. Draw a further wave, or drop the "
            "column to have these rows coded afresh."
        )
    corpus.ids(positions)  # faulty ids must come to light before the coders' work, not after it
    return positions


def _deal(positions: Array, coders: int, overlap: float, seed: Any) -> tuple[Array, Array]:
    """Each coder's rows in turn, shuffled so that the shared ones do not stand out, and whose they are."""
    random = generator(seed)
    shared, single = np.split(random.permutation(positions), [round(overlap * len(positions))])
    piles = [random.permutation(np.r_[shared, single[coder::coders]]) for coder in range(coders)]
    return np.concatenate(piles), np.repeat(np.arange(coders), list(map(len, piles)))


def _sheet(corpus: CodedCorpus, columns: list[str], positions: Array, coders: list[str]) -> Any:
    table, order = corpus.source.data, [corpus.id, CODER, *columns[1:], *corpus.variables]
    if isinstance(table, pd.DataFrame):
        chosen = corpus.source.frame(columns)
        sheet = chosen.iloc[positions].reset_index(drop=True)  # the index could give away the order or a prediction
        return sheet.assign(**{CODER: coders}, **dict.fromkeys(corpus.variables))[order]
    blanks = (nw.lit(None, nw.String).alias(name) for name in corpus.variables)
    owners = nw.new_series(CODER, coders, backend=table.implementation)
    return table[positions, columns].with_columns(owners, *blanks).select(order).to_native()
