"""The public function that puts the coders' labels into the table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.coding.corpus import CodedCorpus, read_variables
from debiasglm.coding.spellings import Spellings, is_rounded
from debiasglm.coding.votes import LISTED, Votes, class_codes, class_numbers
from debiasglm.errors import DataError, check_choice, listing


def merge_labels(
    data: Any,
    sheets: Any,
    id: str,
    *,
    code: str | Sequence[str] | Mapping[str, Sequence[Any] | None],
    resolve: str = "majority",
    labeled: str | bool | None = None,
) -> Any:
    """Put the coders' labels into the table, whose rows stay as they are.

    Sheets may come back in any order, with blank rows, and with ids and labels turned into numbers or text or
    another letter case. Labels that the table already has are kept, so a second wave adds to the first.

    Parameters
    ----------
    data : DataFrame
        The pandas, Polars or Arrow table that `draw_sample` returned.
    sheets : DataFrame, path or list of them
        The filled sheets, or the paths of their workbooks. A sheet without a column ``coder`` is one coder's.
    id, code
        As for `coding_sheet`. A label that is none of the declared classes is refused.
    resolve : {"majority", "mean"}
        A document with several coders gets the label that most of them gave, or the mean of their numbers.
    labeled : str or True, default "R"
        The column that marks the drawn rows, or True for all rows. If there is no ``R``, the documents that the sheets
        list count as drawn.

    Returns
    -------
    DataFrame
        A copy of `data`, of the same kind, with the `code` columns filled on the drawn rows.

    Raises
    ------
    DataError
        With the ids and the way to settle them, for an id that is unknown, ambiguous or not drawn, a coder who gave a
        document two labels, a tie, a label at odds with the table's, and a drawn document that nobody labelled.

    Examples
    --------
    >>> import pandas as pd
    >>> import debiasglm as dg
    >>> df = pd.DataFrame({"doc": ["001", "002", "003"], "R": [True, False, True]})
    >>> sheet = pd.DataFrame({"doc": [3, 1, 1], "coder": ["A", "A", "B"], "topic": ["Tax", "Health", "health "]})
    >>> dg.merge_labels(df, sheet, id="doc", code="topic")["topic"].tolist()
    ['Health', nan, 'Tax']
    """
    check_choice("resolve", resolve, ("majority", "mean"))
    corpus = CodedCorpus.read(data, id, read_variables(id, code), labeled)
    votes = Votes.read(sheets, id, corpus.variables)
    documents = _locate(corpus, votes.ids)
    drawn = np.unique(documents) if corpus.drawn is None else np.flatnonzero(corpus.drawn)
    merged = {name: _merged(corpus, votes, documents, name, resolve) for name in corpus.variables}
    for name, (codes, _) in merged.items():
        if len(skipped := drawn[codes[drawn] < 0]):
            raise DataError(
                f"Nobody labelled {name!r} for {_documents(corpus, skipped)}. They were drawn, and leaving out the "
                "hard cases would bias the study. Have them coded, if need be with a class such as 'unclear', and "
                "pass that sheet with the others."
            )
    return corpus.with_labels(merged)


def _documents(corpus: CodedCorpus, positions: Any) -> str:
    ids = listing(corpus.frame[corpus.id].iloc[positions], LISTED)
    return f"the id {ids}" if len(positions) == 1 else f"{len(positions):,} documents, with the ids {ids}"


def _locate(corpus: CodedCorpus, ids: list[Any]) -> Array:
    """The table's row for each id in the sheets."""
    column = corpus.frame[corpus.id]
    positions = np.flatnonzero(column.notna() if corpus.drawn is None else corpus.drawn)
    drawn = Spellings(corpus.ids(positions))
    found = [drawn.candidates(id) for id in ids]
    if unclear := [id for id, places in zip(ids, found, strict=True) if len(places) > 1]:
        raise DataError(
            f"The ids {listing(dict.fromkeys(unclear), LISTED)} in the sheets fit several documents: {unclear[0]!r} "
            f"could be {listing(drawn.known[place] for place in drawn.candidates(unclear[0]))}. They have lost digits, "
            "zeros or letter case. Pass the workbooks' paths, or read the sheets with dtype=str."
        )
    if respelt := dict.fromkeys(id for id in ids if id not in drawn):
        everyone = set(column.tolist())
        if undrawn := [id for id in respelt if id in everyone and not is_rounded(id)]:
            raise DataError(
                f"The sheets have the ids {listing(undrawn, LISTED)}, which were not drawn. Only a random draw can "
                "correct the model: delete those rows, or pass the table that the latest draw_sample returned."
            )
    if unknown := [id for id, places in zip(ids, found, strict=True) if not places]:
        raise DataError(
            f"The sheets have the unknown ids {listing(dict.fromkeys(unknown), LISTED)}, which no drawn row has in "
            f"{corpus.id!r}. Restore them from the sheet that went out, or delete those rows. A spreadsheet rounds "
            "long numbers, so keep ids as text."
        )
    return positions[np.ravel(found)]


def _merged(corpus: CodedCorpus, votes: Votes, documents: Array, name: str, resolve: str) -> tuple[Array, list[Any]]:
    """A variable's earlier labels together with the sheets', as `CodedCorpus.with_labels` takes them."""
    codes, earlier = corpus.labels(name)
    declared = corpus.variables[name]
    if resolve == "mean":
        classes = declared or votes.classes(name, [])
        cast = votes.cast(name, documents, classes)
        scores = pd.Series(class_numbers(name, classes, "resolve='mean'")[cast["label"]], cast["document"])
        means = scores.groupby(level=0).mean()
        values = [*class_numbers(name, earlier, "resolve='mean'"), *means]
        verdicts = pd.Series(len(earlier) + np.arange(len(means)), means.index)
        differs = ~np.isclose(np.take([*values, np.nan], codes[means.index]), means, rtol=1e-6, atol=0)
    else:
        values = declared or votes.classes(name, earlier)
        codes = np.append(class_codes(name, earlier, values), -1)[codes]
        verdicts = _majorities(corpus, name, votes.cast(name, documents, values), codes >= 0)
        differs = codes[verdicts.index] != verdicts.to_numpy()
    is_new = codes[verdicts.index] < 0
    if len(disputed := verdicts.index[differs & ~is_new]):
        raise DataError(
            f"The table already has another value of {name!r} than the sheets give for {_documents(corpus, disputed)}. "
            "To take the sheets' labels, blank those values or drop the column. To keep the table's, delete those "
            "rows from the sheets."
        )
    codes[verdicts.index[is_new]] = verdicts[is_new]
    return codes, values


def _majorities(corpus: CodedCorpus, name: str, cast: pd.DataFrame, is_settled: Array) -> pd.Series:
    """Each document's commonest label. One that the table has already settles a tie."""
    tally = cast.groupby(["document", "label"]).size()
    leaders = tally[tally == tally.groupby("document").transform("max")].index.to_frame(index=False)
    is_tied = leaders["document"].duplicated(keep=False)
    if len(tied := leaders["document"][is_tied & ~is_settled[leaders["document"]]].unique()):
        raise DataError(
            f"The coders tie on {name!r} for {_documents(corpus, tied)}. Add a sheet with a further coder's labels "
            "for them, or write the agreed label into the table. For ratings, pass resolve='mean'."
        )
    return leaders[~is_tied].set_index("document")["label"]
