"""Measure the tables of docs/validation.md again, and write them into that page.

    python benchmarks/validate.py [SECTION or TABLE ...] [--data FOLDER] [--peers PYTHON] [--scale N]

A table holds only what was just measured, so rows that need the published data or the peers go if those are not given.
"""

import argparse
import re
import time
import warnings
from pathlib import Path
from typing import Any

import intervals
import pandas as pd
import real_tables
import speed
from trials import Row, Settings

from debiasglm.errors import DebiasWarning

PAGE = Path(__file__).resolve().parents[1] / "docs" / "validation.md"
SECTIONS = {"speed": speed.TABLES, "simulations": intervals.TABLES, "real": real_tables.TABLES}
TABLES = {table.__name__: table for tables in SECTIONS.values() for table in tables}


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return str(value)


def markdown(rows: list[Row]) -> str:
    if not rows:
        return "Not measured: this table needs `--data` or `--peers`."
    table = pd.DataFrame([{name: cell(value) for name, value in row.items()} for row in rows]).fillna("")
    return "\n".join(f"| {' | '.join(line)} |" for line in (table.columns, ["---"] * table.shape[1], *table.to_numpy()))


def with_table(page: str, name: str, table: str) -> str:
    """The page with `table` between the comments that bear its name."""
    before, _, after = re.split(f"<!-- /?{name} -->", page)
    return f"{before}<!-- {name} -->\n\n{table}\n\n<!-- /{name} -->{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", choices=[*SECTIONS, *TABLES], help="by default, all")
    parser.add_argument("--data", type=Path, help="the folder of published tables, as NAME.csv and texts/NAME.csv.gz")
    parser.add_argument("--peers", type=Path, help="the Python of an environment with benchmarks/peers.txt")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of draws")
    parser.add_argument("--page", type=Path, default=PAGE, help="the file to write into")
    options = parser.parse_args()
    settings = Settings(options.data, options.peers, options.scale)
    warnings.simplefilter("ignore", DebiasWarning)
    for name in options.names or SECTIONS:
        for measure in SECTIONS.get(name) or [TABLES[name]]:
            started, table = time.process_time(), markdown(list(measure(settings)))
            print(f"{measure.__name__} ({time.process_time() - started:.0f} s)\n{table}\n", flush=True)
            page = options.page.read_text(encoding="utf-8")
            options.page.write_text(with_table(page, measure.__name__, table), encoding="utf-8")


if __name__ == "__main__":
    main()
