"""The seeded cases on which the tests compare with ppi_py and pyfixest. To freeze those packages' answers again:

python benchmarks/peer_cases.py ../peers/bin/python
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import ask
from simulations import count_panel, family_study, instrument_study, label

FROZEN = Path(__file__).resolve().parents[1] / "tests" / "methods" / "peers.json"
PPI_NAMES = {"logit": "logistic", "ols": "ols", "poisson": "poisson"}
PPI_CASES = [(family, lam) for family in PPI_NAMES for lam in (0.3, 1)] + [("logit", "auto")]
#: The family, the formula, and further options of ours.
FIXEST_CASES = {
    "ols": ("ols", "y ~ t + x | unit + period", {}),
    "ols, two-way clusters": ("ols", "y ~ t + x | unit", {"cluster": ["unit", "period"]}),
    "instrument": ("ols", "y ~ x | t ~ z", {}),
    "instruments with fixed effects": ("ols", "y ~ x | unit + period | t ~ z + z2", {"cluster": "unit"}),
    "poisson": ("poisson", "y ~ t + x | unit", {}),
    "poisson, two factors": ("poisson", "y ~ t + x | unit + period", {"weights": "w"}),
    "poisson, two-way clusters": ("poisson", "y ~ t + x | unit + period", {"cluster": ["unit", "period"]}),
}


def ppi_case(family: str) -> dict[str, Any]:
    random = np.random.default_rng(0)
    options = label(family_study(family, random, 10_000), random, 2000)
    data = options["data"]
    if family != "logit":  # ppi_py centres the gaps, and the plain sandwich does not: they agree if errors are level
        neighbours = data.groupby(data["x"].round(1))["y"].shift().fillna(0)
        data["guess"] = np.where(random.random(10_000) < 0.3, neighbours, data["y"])
    return options


def ppi_arrays(x: Any, y: Any, guess: Any, marked: Any) -> dict[str, Any]:
    y, guess, marked = np.asarray(y), np.asarray(guess), np.asarray(marked, bool)
    labeled = {"X": x[marked], "Y": y[marked], "Yhat": guess[marked]}
    return labeled | {"X_unlabeled": x[~marked], "Yhat_unlabeled": guess[~marked]}


def fixest_table(family: str) -> pd.DataFrame:
    """An unbalanced panel. In the counts, some units are zero throughout."""
    random = np.random.default_rng(0)
    data = (count_panel(random, 80, 12) if family == "poisson" else instrument_study("y", random, 960)).data
    data = data.assign(w=random.uniform(1, 3, len(data)))
    return data[random.random(len(data)) < 0.8]


def main(python: Path) -> None:
    frozen = {}
    for family, lam in PPI_CASES:
        data = ppi_case(family)["data"]
        arrays = ppi_arrays(
            np.column_stack([np.ones(len(data)), data[["x", "d"]]]), data["y"], data["guess"], data["R"]
        )
        exact = {} if family == "ols" else {"optimizer_options": {"ftol": 1e-15, "gtol": 1e-10}}
        found = ask(python, f"ppi_{PPI_NAMES[family]}_ci", arrays, lam=None if lam == "auto" else lam, **exact)
        frozen[f"ppi_py {family} {lam}"] = found
    for name, (family, formula, options) in FIXEST_CASES.items():
        clusters = np.atleast_1d(options.get("cluster", []))
        theirs = {
            "vcov": {"CRV1": "+".join(clusters)} if len(clusters) else "hetero",
            "weights": options.get("weights"),
        }
        exact = {"iwls_tol": 1e-12} if family == "poisson" else {}
        function = "fepois" if family == "poisson" else "feols"
        frozen[f"pyfixest {name}"] = ask(python, function, dict(fixest_table(family)), fml=formula, **theirs, **exact)
    numbers = {name: {key: found[key] for key in ("params", "bse")} for name, found in frozen.items()}
    FROZEN.write_text(json.dumps(numbers, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
