"""Coders' sheets as Excel workbooks."""

import re
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd
lazy from openpyxl import Workbook
lazy from openpyxl.styles import Alignment, Font
lazy from openpyxl.utils import get_column_letter
lazy from openpyxl.worksheet.datavalidation import DataValidation

from debiasglm.coding.corpus import CODER, Variables
from debiasglm.errors import DataError, OptionError, import_extra, listing

_LONGEST_CELL = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|]|^\.+$')


def read_workbook(path: str | PathLike[str]) -> pd.DataFrame:
    """A workbook's first sheet as it was typed: "001" stays text, and "None" and "NA" are labels."""
    if Path(path).suffix.lower() != ".xlsx":
        raise OptionError(f"{fspath(path)!r} is no .xlsx workbook. Read it yourself, ids as text, and pass the frame.")
    import_extra("openpyxl", "sheets")
    return pd.read_excel(path, engine="openpyxl", dtype=object, keep_default_na=False)


def write_workbooks(sheet: pd.DataFrame, variables: Variables, path: str | PathLike[str], overwrite: bool) -> None:
    """Write each coder's rows to a file, or nothing if any file is refused."""
    import_extra("openpyxl", "sheets")
    piles = dict(list(sheet.groupby(CODER, sort=False)))
    files = _files(fspath(path), list(piles), overwrite)
    books = [_workbook(pile, variables) for pile in piles.values()]
    for book, file in zip(books, files, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        book.save(file)


def _files(pattern: str, coders: list[str], overwrite: bool) -> list[Path]:
    if not pattern.lower().endswith(".xlsx") or (len(coders) > 1 and "{coder}" not in pattern):
        raise OptionError(f"path={pattern!r} must give each coder a workbook, as 'wave1_{{coder}}.xlsx' does.")
    if unfit := list(filter(_NOT_IN_FILE_NAMES.search, coders)):
        raise OptionError(f"The coders' names {listing(unfit)} cannot be part of a file's name.")
    files = [Path(pattern.replace("{coder}", coder)).expanduser() for coder in coders]
    if not overwrite and (present := [str(file) for file in files if file.exists()]):
        raise FileExistsError(f"{present[0]} exists and may hold labels. Choose another path, or pass overwrite=True.")
    return files


def _workbook(pile: pd.DataFrame, variables: Variables) -> Workbook:
    book = Workbook()
    page = book.active
    page.title, page.freeze_panes = "coding", "A2"
    wrapped, ids = Alignment(wrap_text=True, vertical="top"), pile.iloc[:, 0]
    for place, (name, column) in enumerate(pile.items(), 1):
        _put(page.cell(1, place), name).font = Font(bold=True)
        # A spreadsheet keeps 15 digits of a number, so ids go in as text.
        values = [None if gap else str(v) if place == 1 else v for v, gap in zip(column, column.isna(), strict=True)]
        lengths = pd.Series([len(str(value)) for value in values], ids)
        if len(long := lengths.index[lengths > _LONGEST_CELL]):
            raise DataError(
                f"A workbook's cell holds {_LONGEST_CELL:,} characters, and {name!r} is longer for the ids "
                f"{listing(long)}. Show an excerpt or a link instead."
            )
        is_text = any(isinstance(label, str) for label in variables.get(name) or ())
        for row, value in enumerate(values, 2):
            cell = _put(page.cell(row, place), value)
            cell.alignment = wrapped
            if place == 1 or is_text:  # or a typed "1.10" turns into a number, and "1-2" into a date
                cell.number_format = "@"
        page.column_dimensions[get_column_letter(place)].width = min(max(lengths.max(), len(name), 14) + 2, 90)
        if classes := variables.get(name):
            _offer(book, classes, place, len(pile))
    return book


def _put(cell: Any, value: Any) -> Any:
    """Fill a cell so that text is never a formula, even after a coder has clicked into it."""
    if value is None or (isinstance(value, int | float) and abs(value) < 1e15):
        cell.value = value
    else:
        cell.value = _NOT_IN_XML.sub("\ufffd", str(value))
        cell.data_type, cell.quotePrefix = "s", True
    return cell


def _offer(book: Workbook, classes: list[Any], place: int, count: int) -> None:
    """Give a column a drop-down. Its classes go on a hidden sheet, as an inline list allows no commas or length."""
    lists = book["classes"] if "classes" in book else book.create_sheet("classes")
    lists.sheet_state, letter = "hidden", get_column_letter(place)
    for row, label in enumerate(classes, 1):
        _put(lists.cell(row, place), label)
    source = f"classes!${letter}$1:${letter}${len(classes)}"
    rule = DataValidation(
        "list", source, allow_blank=True, showErrorMessage=True, sqref=f"{letter}2:{letter}{count + 1}"
    )
    book["coding"].add_data_validation(rule)
