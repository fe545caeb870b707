"""Coverage of default 95% intervals, in simulations with a known truth.

python benchmarks/intervals.py [families|predicted|clusters|panels|shares|shortages ...] [--reps N]
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulations import Study, cluster_study, covariate_study, covariates, family_study, panel_study, rare_share, repeat

import debiasglm as dg
from debiasglm.moments import FAMILIES

#: A name, a maker of studies, a number of labels and a sampling design.
Cell = tuple[str, Callable[[Any], Study], int, str]


def families() -> Iterator[Cell]:
    for family in FAMILIES:
        for design in ("equal", "unequal"):
            yield family, partial(family_study, family), 300, design


def predicted() -> Iterator[Cell]:
    for kind in ("binary", "categorical", "continuous"):
        yield f"{kind} covariate", partial(covariate_study, kind), 300, "unequal"


def clusters() -> Iterator[Cell]:
    yield "25 clusters", cluster_study, 300, "equal"
    yield "25 of 100 clusters", partial(cluster_study, clusters=100, rows=20), 500, "clusters"


def panels() -> Iterator[Cell]:
    for predicted in ("y", "t"):
        yield f"5,000 levels, {predicted} predicted", partial(panel_study, predicted), 5000, "equal"


def extreme_quantile(random: np.random.Generator) -> Study:
    study = family_study("quantile", random)
    return replace(study, truth=[-0.3 + 1.8808, 0.6, 0.5 + 1.8808 / 2], options=study.options | {"q": 0.97})


def rare_events(random: np.random.Generator) -> Study:
    data = covariates(random, 2000)
    y = 1 * (-5 + 1.5 * data["x"] + random.logistic(size=2000) > 0)
    guess = 1 * (random.random(2000) < np.where(y, 0.7, 0.05))
    return Study(data.assign(y=y, guess=guess), "y ~ x", [-5, 1.5], {"pred": "guess"})


def shortages() -> Iterator[Cell]:
    """The cases in which the fitting functions warn."""
    yield "5 of 100 clusters", partial(cluster_study, clusters=100, rows=20), 100, "clusters"
    yield "gamma", partial(family_study, "gamma"), 20, "equal"
    yield "0.97 quantile", extreme_quantile, 100, "equal"
    yield "2% outcome", rare_events, 100, "equal"


def measure(cell: Cell, fit: Callable[..., Any], reps: int) -> dict[str, Any]:
    warnings.simplefilter("ignore", dg.errors.DebiasWarning)
    name, make, labels, design = cell
    run = repeat(fit, make, labels, reps, design)
    figures = {"coverage": run["coverage"].mean(), "worst": run["coverage"].min(), "bias": np.abs(run["bias"]).max()}
    return {"case": name, "labels": labels, "pi": design, "fit": fit.__name__, **figures, "refused": run["failures"]}


def measure_share(recall: float, false_alarms: float, reps: int) -> dict[str, Any]:
    rows = []
    for random in map(np.random.default_rng, range(reps)):
        data = rare_share(random, 0.05, recall, false_alarms)
        rows.append(dg.prevalence("y", data, "guess", data.index < 60).loc[1])
    table = pd.DataFrame(rows)
    covered = (table["lower"] <= 0.05) & (table["upper"] >= 0.05)
    return {
        "recall": recall,
        "false alarms": false_alarms,
        "coverage": covered.mean(),
        "mean": table["estimate"].mean(),
    }


def main() -> None:
    sections = {section.__name__: section for section in (families, predicted, clusters, panels, shortages)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=[*sections, "shares"])
    parser.add_argument("--reps", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name == "shares":
            jobs = [delayed(measure_share)(*rates, arguments.reps) for rates in ((0.8, 0.05), (0.5, 0.01), (0.3, 0.3))]
        else:
            fits = (dg.ppi_glm, dg.dsl_glm)
            jobs = [delayed(measure)(cell, fit, arguments.reps) for cell in sections[name]() for fit in fits]
        print(pd.DataFrame(Parallel(n_jobs=-1)(jobs)).round(3).to_string(index=False), "\n", flush=True)


if __name__ == "__main__":
    main()
