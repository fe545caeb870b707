"""Regressions on aggregated documents: bias and coverage under three ways of drawing labels, and speed.

python benchmarks/units.py validity --reps 300
python benchmarks/units.py real --data DIR
python benchmarks/units.py speed
"""

import argparse
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.special import expit

import debiasglm as dg

#: Each model's formula, family, and the term to judge.
MODELS = {
    "regressor": ("y ~ mean(t) + x", "ols", "mean(t)"),
    "regressor, fixed effects": ("y ~ mean(t) + x | region", "ols", "mean(t)"),
    "sum as regressor": ("y ~ sum(t) + x", "ols", "sum(t)"),
    "outcome": ("mean(t) ~ x", "ols", "x"),
    "outcome, fixed effects": ("mean(t) ~ x | region", "ols", "x"),
    "fractional logit": ("mean(t) ~ x", "logit", "x"),
    "poisson": ("sum(t) ~ x", "poisson", "x"),
}
DRAWS = ("uniform", "two-stage", "whole")
METHODS = {"dsl": dg.dsl_glm, "ppi": dg.ppi_glm}


def simulate(random, count=500, size=20):
    """Units of unequal size, whose documents the model misjudges alike, and more so where `x` is high."""
    region = np.arange(count) // 10
    x = random.normal(size=count) + random.normal(size=region[-1] + 1)[region] / 2
    unit = np.repeat(np.arange(count), 2 + random.negative_binomial(3, 3 / (1 + size), count))
    t = 1.0 * (random.random(len(unit)) < expit(-0.5 + x / 2 + 1.2 * random.normal(size=count))[unit])
    slant = (0.8 * random.normal(size=count) + x / 2)[unit]
    llm = 1.0 * (random.random(len(unit)) < expit(4.5 * t - 2 + slant))
    y = np.bincount(unit, t) / np.bincount(unit) + x / 4 + np.sin(region) / 5 + random.normal(size=count) / 4
    units = pd.DataFrame({"unit": np.arange(count), "x": x, "y": y, "region": region})
    return pd.DataFrame({"unit": unit, "t": t, "llm": llm}), units


def draw(documents, design, n, random, each=4):
    """The documents with `t` on about `n` of them, and the arguments that describe the draw."""
    unit = documents.unit.to_numpy()
    sizes = np.bincount(unit)
    if design == "uniform":
        return documents.assign(t=documents.t.where(random.permutation(len(unit)) < n)), {}
    wanted = sizes if design == "whole" else np.minimum(sizes, max(each, n // len(sizes)))
    drawn = random.permutation(len(sizes)) < round(n / wanted.mean())
    rank = pd.Series(random.random(len(unit))).groupby(unit).rank().to_numpy()
    chosen, pi = drawn[unit] & (rank <= wanted[unit]), drawn.mean() * (wanted / sizes)[unit]
    return documents.assign(t=documents.t.where(chosen), pi=pi), {"pi": "pi", "pi_unit": drawn.mean()}


def judge(make, models, args):
    """Print how each method fares on tables from `make(random)`, against the fit to a hundred times their units."""
    random = np.random.default_rng(args.seed)

    def fit(method, model, documents, units, **options):
        formula, family, term = models[model]
        result = method(formula, documents, {"t": "llm"}, family=family, unit="unit", unit_data=units, **options)
        return result.params[term], result.bse[term], *result.conf_int().loc[term]

    population = make(random, 100)
    for model in [name for name in models if not args.models or name in args.models]:
        truth = fit(dg.dsl_glm, model, *population, labeled=True, cov_type="HC0")[0]
        for design in args.draws:
            found = {method: [] for method in args.methods}
            for _ in range(args.reps):
                documents, units = make(random, 1)
                documents, options = draw(documents, design, args.labels, random)
                for method, fits in found.items():
                    with suppress(dg.errors.DebiasError):
                        fits.append(fit(METHODS[method], model, documents, units, **options))
            for method, fits in found.items():
                estimate, se, lower, upper = np.reshape(fits, (-1, 4)).T
                sd, covered = estimate.std(), np.mean((lower < truth) & (truth < upper))
                print(
                    f"{model:26} {design:10} {method}  truth {truth:7.3f}  sd {sd:.4f}  bias/sd "
                    f"{(estimate.mean() - truth) / sd:5.2f}  se/sd {np.median(se) / sd:.2f}  coverage {covered:.1%}  "
                    f"refused {args.reps - len(fits)}",
                    flush=True,
                )


def validity(args):
    judge(lambda random, times: simulate(random, args.units * times, args.size), MODELS, args)


def redrawn(table):
    """Tables whose units are drawn with replacement from a real one's, which is then the population."""
    members = list(table.groupby("unit").indices.values())
    values = table.groupby("unit")[["x", "y"]].mean()

    def make(random, times):
        chosen = np.arange(len(members)) if times > 1 else random.integers(len(members), size=len(members))
        rows = [members[each] for each in chosen]
        unit = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        units = values.iloc[chosen].reset_index(drop=True).assign(unit=np.arange(len(rows)))
        return table[["t", "llm"]].iloc[np.concatenate(rows)].assign(unit=unit), units

    return make


def real(args):
    bills, sotu, stories = (pd.read_csv(Path(args.data) / f"{name}.csv") for name in ("bills", "sotu", "stories"))
    tables = {
        "bills by state": bills.eval("unit = state\nt = gold\nllm = llm_5shot\nx = democrat\ny = dw1"),
        "bills by congress": bills.eval("unit = congress\nt = gold\nllm = llm_5shot\nx = democrat\ny = passed_house"),
        "sotu by year": sotu.eval("unit = year\nt = economy\nllm = economy_1k\nx = democrat\ny = n_words"),
        "stories by prompt": stories.eval(
            "unit = prompt_id\nt = gold_coherence\nllm = chatgpt_coherence\nx = length / 100\ny = gold_engagement"
        ),
    }
    for name, table in tables.items():
        models = {f"{name}: {model}": MODELS[model] for model in ("regressor", "outcome")}
        judge(redrawn(table.dropna(subset=["unit", "t", "x", "y"])), models, args)


def uncorrected(documents, units):
    means = documents.groupby("unit").llm.mean().reset_index().merge(units, on="unit")
    return smf.ols("y ~ llm + x", means).fit(cov_type="HC0").bse


def speed(args):
    for count, ids in ((500, int), (50_000, int), (50_000, "county {}".format)):
        random = np.random.default_rng(args.seed)
        documents, units = simulate(random, count)
        documents, options = draw(documents, "two-stage", max(600, count // 25), random)
        documents, units = (table.assign(unit=table.unit.map(ids)) for table in (documents, units))
        options |= {"family": "ols", "unit": "unit", "unit_data": units}
        calls = {"groupby and smf.ols": partial(uncorrected, documents, units)}
        calls |= {name: partial(fit, "y ~ mean(t) + x", documents, "llm", **options) for name, fit in METHODS.items()}
        times = {name: [] for name in calls}
        for _ in range(9):
            for name, call in calls.items():
                start = time.process_time()
                call()
                times[name].append(time.process_time() - start)
        best = pd.Series(times).map(np.median)
        print(f"{len(documents):,} documents in {count:,} units, with ids such as {ids(7)!r}")
        print(pd.DataFrame({"seconds": best, "ratio": best / best.iloc[0]}).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["validity", "real", "speed"])
    for option, default in {"reps": 300, "labels": 600, "units": 500, "size": 20, "seed": 0}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--draws", nargs="+", choices=DRAWS, default=DRAWS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--data", help="the folder with bills.csv, sotu.csv and stories.csv")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dg.errors.FewLabelsWarning)
    globals()[arguments.task](arguments)
