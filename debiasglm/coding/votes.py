"""The sheets that came back, as one label for each coder, document and variable."""

from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.coding.corpus import CODER, Variables, in_memory
from debiasglm.coding.spellings import Spellings, cells, classes_among, loose
from debiasglm.coding.workbooks import read_workbook
from debiasglm.data.columns import other_columns
from debiasglm.errors import DataError, OptionError, listing, rows, suggestion

#: How many ids a message lists.
LISTED = 20


@dataclass(frozen=True)
class Votes:
    """The rows of all sheets that have an id, cell by cell as they were typed."""

    ids: list[Any]
    coders: Array
    labels: dict[str, list[Any]]
    #: The categories of each variable that a sheet holds as an ordered Categorical.
    orders: dict[str, list[Any]]

    @classmethod
    def read(cls, sheets: Any, id: str, variables: Variables) -> Votes:
        sheets = list(sheets) if isinstance(sheets, list | tuple) or hasattr(sheets, "__next__") else [sheets]
        if not sheets:
            raise OptionError("The list of sheets is empty.")
        frames = [_read_sheet(sheet, number, id, list(variables)) for number, sheet in enumerate(sheets, 1)]
        # Joined as objects: beside another sheet's floats, long ids would lose digits.
        typed = {name: [cell for frame in frames for cell in cells(frame[name])] for name in (id, CODER, *variables)}
        table = pd.DataFrame(typed, dtype=object)
        filled = table[list(variables)].notna().any(axis=1)
        if count := (filled & table[id].isna()).sum():
            raise DataError(f"The sheets have a label but no {id!r} on {rows(count)}. Restore those ids.")
        if len(nameless := table[id][filled & table[CODER].isna()]):
            raise DataError(f"The {CODER!r} is blank for the ids {listing(nameless, LISTED)}. Say who coded them.")
        table = table[table[id].notna()]
        if table.empty:
            raise DataError("The sheets list no document.")
        orders = {
            name: frame[name].cat.categories.tolist()
            for frame in frames
            for name in variables
            if getattr(frame[name].dtype, "ordered", False)
        }
        coders = pd.factorize(table[CODER].map(loose))[0]
        return cls(table[id].tolist(), coders, {name: table[name].tolist() for name in variables}, orders)

    def cast(self, name: str, documents: Array, classes: list[Any]) -> pd.DataFrame:
        """One variable's `document` and `label`, a position among the classes, with a row for each coder's verdict."""
        given = np.flatnonzero([label is not None for label in self.labels[name]])
        labels = class_codes(name, [self.labels[name][row] for row in given], classes, [self.ids[row] for row in given])
        votes = pd.DataFrame({"document": documents[given], CODER: self.coders[given], "label": labels}, given)
        votes = votes.drop_duplicates()
        if len(torn := votes[votes.duplicated(["document", CODER])].drop_duplicates("document")):
            raise DataError(
                f"One coder gave two different labels of {name!r} to the ids "
                f"{listing((self.ids[row] for row in torn.index), LISTED)}. Delete the row that no longer holds or, "
                f"if two people coded them, put their names in a column {CODER!r}."
            )
        return votes

    def classes(self, name: str, settled: list[Any]) -> list[Any]:
        """The classes of a variable that has no declared ones."""
        return classes_among([label for label in self.labels[name] if label is not None], settled)


def class_codes(name: str, labels: list[Any], classes: list[Any], ids: list[Any] | None = None) -> Array:
    """Each label's position among the classes."""
    known = Spellings(classes)
    found = {label: known.candidates(label) for label in set(labels)}
    if strays := [row for row, label in enumerate(labels) if len(found[label]) != 1]:
        first = labels[strays[0]]
        where = f"the ids {listing((ids[row] for row in strays), LISTED)}" if ids else "the table"
        problem = (
            f"{first!r} could be any of {listing(classes[place] for place in found[first])}"
            if found[first]
            else f"{listing(dict.fromkeys(labels[row] for row in strays))} is none of its classes"
        )
        hint = "" if found[first] else suggestion(first, classes)
        raise DataError(f"In {name!r}, {problem}.{hint} Correct the labels of {where}, or declare the class in code=.")
    return np.array([found[label][0] for label in labels], int)


def class_numbers(name: str, classes: list[Any], option: str) -> Array:
    """The classes as numbers, which `option` needs."""
    if words := [label for label in classes if isinstance(loose(label), str)]:
        raise DataError(f"{option} needs numbers, but {name!r} has the labels {listing(words)}.")
    return np.array([float(loose(label)) for label in classes])


def _read_sheet(sheet: Any, number: int, id: str, variables: list[str]) -> pd.DataFrame:
    """One sheet's columns under their proper names. If it names no coder, it is the work of one."""
    is_file = isinstance(sheet, str | PathLike)
    source, title = (
        in_memory(read_workbook(sheet) if is_file else sheet),
        fspath(sheet) if is_file else f"Sheet {number}",
    )
    header, found = Spellings(source.columns), {}
    for name in (id, CODER, *variables):
        places = header.candidates(name)
        if len(places) == 1:
            found[source.columns[places[0]]] = name
        elif places or name != CODER:
            raise DataError(f"{title} needs one column {name!r}.{other_columns(name, source.columns)}")
    frame = source.frame(list(found)).rename(columns=found)
    return frame if CODER in frame else frame.assign(**{CODER: f"\0{number}"})
