"""statsmodels' summary tables, in which users' text stays text in HTML, LaTeX and CSV."""

import csv
import html
import io
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
from statsmodels.iolib import summary, summary2
from statsmodels.iolib.table import Cell, SimpleTable
from statsmodels.iolib.tableformatting import fmt_params

_WIDTH = 78
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
)


def escape(text: str, output_format: str) -> str:
    if output_format in ("latex", "ltx"):
        return text.translate(_LATEX)
    return html.escape(text, quote=False) if output_format == "html" else text


class TextCell(Cell):
    """statsmodels escapes nothing in HTML, and only some characters of some cells in LaTeX."""

    def format(self, width: int, output_format: str = "txt", **fmt_dict: Any) -> str:
        escaped = Cell(escape(str(self.data), output_format), self.datatype, self.row, **self._fmt)
        return str(escaped.format(width, output_format, **(fmt_dict | {"replacements": {}})))


def escaping(table: SimpleTable) -> SimpleTable:
    for row in table:
        for cell in row:
            cell.__class__ = TextCell
    return table


def inference_headers(use_t: bool, alpha: float) -> list[str]:
    """The headers of a statistic, its p-value and an interval."""
    letter = "t" if use_t else "z"
    return [letter, f"P>|{letter}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


def flat_labels(index: pd.Index, separator: str = ", ") -> list[str]:
    return [separator.join(map(str, label)) if isinstance(label, tuple) else str(label) for label in index]


def estimates_table(table: pd.DataFrame, headers: list[str], corner: str = "") -> SimpleTable:
    """A tidy table as statsmodels prints one."""
    cells = [
        [summary.forg(estimate, 4), summary.forg(se), summary.forg(statistic), f"{p:6.3f}", *map(summary.forg, ends)]
        for estimate, se, statistic, p, *ends in table.to_numpy()
    ]
    result = SimpleTable(cells, headers, flat_labels(table.index), txt_fmt=fmt_params)
    if corner:
        result[0][0].data, result[0][0].datatype = corner, "header"
    return escaping(result)


def _notes(notes: Iterable[str], output_format: str) -> str:
    separator = "<br/>\n" if output_format == "html" else " \\newline\n"
    return separator.join(escape(note, output_format) for note in notes)


class Summary(summary.Summary):
    """Tables, and notes below them."""

    def __init__(self, tables: list[SimpleTable], notes: list[str]) -> None:
        super().__init__()
        self.tables = tables
        self.add_extra_txt([textwrap.fill(note, _WIDTH) for note in notes])

    def add_extra_txt(self, etext: list[str]) -> None:
        self._paragraphs = [" ".join(note.split()) for note in etext]
        self.extra_txt = "\n".join(etext) or None

    def as_html(self) -> str:
        tables = self._render("html")
        return f"{tables}<br/>\n{_notes(self._paragraphs, 'html')}"

    def as_latex(self) -> str:
        return f"{self._render('latex')}\n\n{_notes(self._paragraphs, 'latex')}"

    def as_csv(self) -> str:
        text = io.StringIO()
        lines = [[str(cell.data).strip() for cell in row] for table in self.tables for row in table]
        csv.writer(text, lineterminator="\n").writerows([[self.tables[0].title], *lines, *zip(self._paragraphs)])
        return text.getvalue()

    def _render(self, output_format: str) -> str:
        first = self.tables[0]
        title, first.title = first.title, first.title and escape(first.title, output_format)
        try:
            return str(summary.summary_return(self.tables, output_format))
        finally:
            first.title = title


class FrameSummary(summary2.Summary):
    """A summary whose tables are data frames."""

    def as_html(self) -> str:
        tables = "\n".join(table.as_html() for table in self._simple_tables())
        return f"{tables}<br/>\n{_notes(self.extra_txt, 'html')}"

    def as_latex(self, label: str = "") -> str:
        caption = f"\\caption{{{escape(self.title or '', 'latex')}}}\n\\label{{{label}}}"
        tables = "\n".join(table.as_latex_tabular() for table in self._simple_tables())
        return f"\\begin{{table}}\n{caption}\n{tables}\n\\end{{table}}\n{_notes(self.extra_txt, 'latex')}"

    def _simple_tables(self) -> Iterable[SimpleTable]:
        for frame, settings in zip(self.tables, self.settings, strict=True):
            cells = [[settings["float_format"] % v if isinstance(v, float) else v for v in row] for row in frame.values]
            headers = list(map(str, frame.columns)) if settings["header"] else None
            yield escaping(SimpleTable(cells, headers, list(map(str, frame.index)) if settings["index"] else None))
