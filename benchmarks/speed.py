"""Time every feature through its public call, beside what a user would otherwise run.

    python benchmarks/speed.py [fits|families|features|scaling|memory ...] [--data FOLDER]

A fit is timed from formula to standard errors. statsmodels gets the easier job of fitting the predictions alone,
and ppi_py starts warm from ready arrays. Each time is the best of several runs, taken in turns.
"""

import argparse
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from simulations import cluster_study, covariate_study, family_study, label, panel_study
from statsmodels.miscmodels.ordinal_model import OrderedModel

import debiasglm as dg

FORMULA = "y ~ x1 + x2 + x3 + x4"
Job = Callable[[], Any]
Row = dict[str, Any]


def best_times(jobs: dict[str, Job], budget: float = 3.0) -> dict[str, float]:
    """Milliseconds for each job. They run in turns, so that a busy spell slows all alike."""
    times, started, rounds = dict.fromkeys(jobs, np.inf), time.perf_counter(), 0
    while rounds < 2 or (time.perf_counter() - started < budget and rounds < 100):
        for name, job in jobs.items():
            before = time.perf_counter()
            job()
            times[name] = min(times[name], 1000 * (time.perf_counter() - before))
        rounds += 1
    return times


def against(work: str, arguments: dict[str, Any], peer: Job, ppi_py: Job | None = None) -> Row:
    jobs = {
        "ppi_glm": lambda: dg.ppi_glm(**arguments).bse,
        "dsl_glm": lambda: dg.dsl_glm(**arguments).bse,
        "peer": peer,
    }
    times = best_times(jobs)
    if ppi_py:
        times |= best_times({"ppi_py": ppi_py}, budget=1)
    slower = max(times["ppi_glm"], times["dsl_glm"])
    return {
        "work": work,
        **times,
        "ours/peer": slower / times["peer"],
        "ppi_py/ours": times.get("ppi_py", np.nan) / slower,
    }


def logit_row(work: str, formula: str, data: pd.DataFrame, pred: str = "y_llm") -> Row:
    from ppi_py import ppi_logistic_ci

    outcome, right = (side.strip() for side in formula.split("~"))
    naive = f"{pred} ~ {right}"
    x, marked = smf.logit(naive, data).exog, data["R"].to_numpy(bool)
    y, guess = data[outcome].to_numpy()[marked].astype(int), data[pred].to_numpy()
    ready = partial(ppi_logistic_ci, x[marked], y, guess[marked], x[~marked], guess[~marked])
    arguments = {"formula": formula, "data": data, "pred": pred, "labeled": "R"}
    return against(work, arguments, lambda: smf.logit(naive, data).fit(disp=0).bse, ready)


def with_labels(data: pd.DataFrame, count: int) -> pd.DataFrame:
    return data.assign(R=np.random.default_rng(0).permutation(len(data)) < count)


def fits(folder: Path | None) -> Iterator[Row]:
    for name in ("amazon", "misinfo") if folder else ():
        yield logit_row(f"{name}, 500 labels", FORMULA, with_labels(pd.read_csv(folder / f"{name}.csv"), 500))
    sentiment = with_labels(dg.datasets.load_sentiment(), 500)
    yield logit_row("sentiment, 12,000 rows", "positive ~ words + negation + contrast + modal", sentiment, "llm_bart")
    for size, labels in ((1_000, 200), (10_000, 500), (50_000, 500), (1_000_000, 1000)):
        yield logit_row(f"{size:,} rows", FORMULA, dg.datasets.simulate(size, labels, seed=1))
    data = dg.datasets.simulate(1_000_000, 1000, seed=2)
    yield logit_row("1,000,000 rows, discrete", FORMULA, data.round({"x1": 0, "x2": 0, "x4": 0}))
    data = dg.datasets.simulate(300_000, 3000, seed=3)
    data["state"] = pd.Series(np.random.default_rng(3).integers(40, size=len(data))).map("state {}".format)
    yield logit_row("300,000 rows, 40-level text factor", f"{FORMULA} + state", data)


def families(_: Path | None) -> Iterator[Row]:
    naive = "guess ~ x + d"
    gamma = sm.families.Gamma(sm.families.links.Log())
    peers: dict[str, Callable[[pd.DataFrame], Any]] = {
        "probit": lambda data: smf.probit(naive, data).fit(disp=0),
        "ols": lambda data: smf.ols(naive, data).fit(),
        "poisson": lambda data: smf.poisson(naive, data).fit(disp=0),
        "gamma": lambda data: smf.glm(naive, data, family=gamma).fit(),
        "mnlogit": lambda data: smf.mnlogit("code ~ x + d", data).fit(disp=0),
        "ordinal": lambda data: OrderedModel.from_formula(naive, data, distr="logit").fit(method="bfgs", disp=0),
        "quantile": lambda data: smf.quantreg(naive, data).fit(q=0.75),
    }
    random = np.random.default_rng(4)
    for family, peer in peers.items():
        for size in (100_000, 1_000_000) if family == "ols" else (100_000,):
            arguments = label(family_study(family, random, size), random, 1000)
            data = arguments["data"].assign(code=lambda frame: pd.factorize(frame["guess"])[0])
            yield against(f"{family}, {size:,} rows", arguments, lambda: peer(data).bse)  # noqa: B023
    for kind in ("binary", "continuous"):
        arguments = label(covariate_study(kind, random, 100_000), random, 1000)
        model = partial(smf.logit, "y ~ guess + x", arguments["data"])
        yield against(f"{kind} predicted covariate, 100,000 rows", arguments, lambda: model().fit(disp=0).bse)  # noqa: B023
    arguments = label(cluster_study(random, 2000, 50), random, 1000) | {"family": "logit"}
    groups = {"cov_type": "cluster", "cov_kwds": {"groups": arguments["data"]["group"]}}
    yield against(
        "2,000 clusters, 100,000 rows", arguments, lambda: smf.logit(naive, arguments["data"]).fit(disp=0, **groups).bse
    )
    yield from fixed_effects(random)


def fixed_effects(random: np.random.Generator) -> Iterator[Row]:
    import pyfixest

    for predicted, ways in (("y", 1), ("y", 2), ("t", 1), ("t", 2)):
        arguments = label(panel_study(predicted, random, 50_000, 20, ways), random, 10_000) | {"cluster": "unit"}
        formula = "y ~ t + x".replace(predicted, "guess") + " | " + " + ".join(arguments["absorb"])
        peer = partial(pyfixest.feols, formula, arguments["data"], vcov={"CRV1": "unit"})
        yield against(f"absorb {ways}, {predicted} predicted, 1,000,000 rows (pyfixest)", arguments, peer)


def features(_: Path | None) -> Iterator[Row]:
    for size in (10_000, 1_000_000):
        yield from features_on(dg.datasets.simulate(size, 500, seed=5))
    imports = {
        "ours": partial(subprocess.run, [sys.executable, "-c", "import debiasglm"], check=True),
        "peer": partial(subprocess.run, [sys.executable, "-c", "import statsmodels.formula.api"], check=True),
    }
    yield {"work": "import", **best_times(imports)}


def features_on(data: pd.DataFrame) -> Iterator[Row]:
    ours = dg.dsl_glm(FORMULA, data, "y_llm")
    theirs = smf.logit("y_llm" + FORMULA[1:], data).fit(disp=0)
    unlabeled = data.drop(columns=["y", "R", "pi"])
    jobs: dict[str, dict[str, Job]] = {
        "get_margeff": {"ours": lambda: ours.get_margeff().margeff_se, "peer": lambda: theirs.get_margeff().margeff_se},
        "predict": {"ours": lambda: ours.predict(data), "peer": lambda: theirs.predict(data)},
        "fit and summary": {
            "ours": lambda: str(dg.dsl_glm(FORMULA, data, "y_llm").summary()),
            "peer": lambda: str(smf.logit("y_llm" + FORMULA[1:], data).fit(disp=0).summary()),
        },
        "prevalence by group": {"ours": lambda: dg.prevalence("y", data, "y_llm", by="x3")},
        "draw_sample": {"ours": lambda: dg.draw_sample(FORMULA, unlabeled, "p_llm", 500)},
        "power": {"ours": lambda: ours.power(n_labeled=[1000, 2000])},
    }
    for work, pair in jobs.items():
        yield {"work": f"{work}, {len(data):,} rows", **best_times(pair, budget=1)}


def scaling(_: Path | None) -> Iterator[Row]:
    """Ten times the rows, clusters or levels should cost about ten times as much."""
    random = np.random.default_rng(6)
    studies = {
        "rows": lambda k: family_study("logit", random, 200_000 * k),
        "clusters": lambda k: cluster_study(random, 10_000 * k, 20),
        "levels": lambda k: panel_study("t", random, 10_000 * k, 20, 2),
    }
    for work, study in studies.items():
        calls = {f"x{k}": partial(dg.dsl_glm, **label(study(k), random, 2000 * k)) for k in (1, 10)}
        times = best_times(calls)
        yield {"work": work, **times, "ratio": times["x10"] / times["x1"]}


def memory(_: Path | None) -> Iterator[Row]:
    """Peak memory above the frame, in design matrices."""
    data = dg.datasets.simulate(10_000_000, 1000)
    jobs: dict[str, Job] = {
        "ppi_glm": lambda: dg.ppi_glm(FORMULA, data, "y_llm", "R").bse,
        "dsl_glm": lambda: dg.dsl_glm(FORMULA, data, "y_llm", "R").bse,
        "smf.logit": lambda: smf.logit("y_llm" + FORMULA[1:], data).fit(disp=0).bse,
    }
    for work, job in jobs.items():
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"work": work, "MB": peak / 1e6, "design matrices": peak / (len(data) * 5 * 8)}


def main() -> None:
    sections = {section.__name__: section for section in (fits, families, features, scaling, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--data", type=Path, help="a folder with amazon.csv and misinfo.csv")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.sections:
        print(pd.DataFrame(sections[name](arguments.data)).round(2).to_string(index=False, na_rep=""), "\n", flush=True)


if __name__ == "__main__":
    main()
