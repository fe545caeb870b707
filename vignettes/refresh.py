"""Run the vignettes and store their output: `python vignettes/refresh.py [NOTEBOOK ...]`.

Without names, it runs them all and redraws the README's figure.
"""

import os
import runpy
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parent
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


def executed(path: Path) -> nbformat.NotebookNode:
    """The notebook with fresh output, and nothing in it that tells when or where it ran."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True, store_widget_state=False)
    client.execute(cwd=str(path.parent), env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"})
    notebook.metadata = nbformat.from_dict(
        {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
            "language_info": {"name": "python"},
        }
    )
    for cell in notebook.cells:
        cell.metadata = {}
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":  # a warning names files of this machine
                raise RuntimeError(f"{path.name} warns or shows a progress bar:\n{output.text}")
    return notebook


def redraw() -> None:
    ax = runpy.run_path(str(FOLDER / "quick_start.py"))["res"].plot()
    ax.figure.savefig(FOLDER.parent / "docs" / "forest.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        print(path.name, flush=True)
        nbformat.write(executed(path), path)
    if not sys.argv[1:]:
        redraw()
