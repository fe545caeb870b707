"""Run ppi_py or pyfixest in an environment of their own, since neither works on Python 3.15 with today's libraries.

    python3.14 -m venv ../peers && ../peers/bin/pip install -r benchmarks/peers.txt

Other scripts call `ask`, which runs this file with that environment's Python.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def ask(python: Path, function: str, arrays: dict[str, Any], runs: int = 1, **options: Any) -> dict[str, Any]:
    """A peer's `params` and `bse`, and its best processor time in `ms` over some runs."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        command = [python, __file__, file.name, json.dumps([function, runs, options])]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def _ppi_py(function: str, arrays: dict[str, Any], options: dict[str, Any]) -> tuple[Any, Any]:
    import ppi_py

    low, high = getattr(ppi_py, function)(**arrays, alpha=0.05, **options)
    return (low + high) / 2, (high - low) / 2 / 1.959964


def _pyfixest(function: str, data: pd.DataFrame, options: dict[str, Any]) -> tuple[Any, Any]:
    import pyfixest

    fit = getattr(pyfixest, function)(data=data, ssc=pyfixest.ssc(k_adj=False, G_adj=False), **options)
    return fit.coef().sort_index(), fit.se().sort_index()


def main() -> None:
    warnings.simplefilter("ignore")
    arrays, (function, runs, options) = dict(np.load(sys.argv[1])), json.loads(sys.argv[2])
    if function.startswith("ppi_"):
        job = partial(_ppi_py, function, arrays, options)
    else:
        job = partial(_pyfixest, function, pd.DataFrame(arrays), options)
    times = []
    for _ in range(runs):
        started = time.process_time()
        params, bse = job()
        times.append(1000 * (time.process_time() - started))
    print(json.dumps({"params": list(params), "bse": list(bse), "ms": min(times)}))


if __name__ == "__main__":
    main()
