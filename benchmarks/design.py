"""Measure `draw_sample` and `power` on tables in which every row has a label.

    python benchmarks/design.py gain|coverage|useless|power [--data FOLDER] [--reps N] [--tasks NAME ...]

The shipped sentiment data is always used. FOLDER may hold any of the published tables named in `PUBLISHED`.
"""

import argparse
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import debiasglm as dg
from debiasglm.errors import DebiasError, DebiasWarning

MODELS = ["flan_base", "bart", "distilbert", "flan_small"]
SHIPPED = {
    "sentiment, one label": ("positive ~ np.log(words) + negation + contrast + modal", ["llm_flan_base"]),
    "sentiment, all": (
        "positive ~ corpus + np.log(words) + negation",
        [f"{kind}_{model}" for kind in ("llm", "prob") for model in MODELS],
    ),
}
PUBLISHED = {
    "amazon": ("y ~ x1 + x2 + x3 + x4", ["y_llm"]),
    "misinfo": ("y ~ x1 + x2 + x3 + x4", ["y_llm"]),
    "bills": ("gold ~ senate + democrat + dw1", ["llm_5shot", "llm_0shot", "prob_5shot", "prob_0shot"]),
    "politeness": (
        "gold ~ hedge + first_person_plural + direct_question + np.log(n_words)",
        ["llm_gpt4o", "llm_gpt35", "conf_gpt4o", "conf_gpt35"],
    ),
    "inequality": ("gold ~ I((year - 1995) / 10) + magazine", ["llm_gpt4", "llm_llama3", "llm_llama31", "llm_gemma2"]),
}
SAMPLED = {"labeled": "R", "pi": "pi"}


@dataclass(frozen=True)
class Task:
    """A fully labelled table. True values are read only on the rows that a draw marks."""

    data: pd.DataFrame
    formula: str
    pred: list[str]

    def truth(self) -> pd.Series:
        return dg.dsl_glm(self.formula, self.data, self.pred, labeled=True).params

    def uniform(self, n: int, random: np.random.Generator) -> pd.DataFrame:
        return self.data.assign(R=random.permutation(len(self.data)) < n, pi=n / len(self.data))

    def designed(self, n: int, waves: int, random: np.random.Generator) -> pd.DataFrame:
        """A first wave of a third of the labels, and the rest in one or two more; or all at once."""
        frame = self.data
        for wave, size in enumerate([n // 3] * (waves - 1) + [n - n // 3 * (waves - 1)]):
            frame = dg.draw_sample(self.formula, frame, self.pred, size, seed=random, **(SAMPLED if wave else {}))
        return frame

    def dsl(self, frame: pd.DataFrame) -> Any:
        return dg.dsl_glm(self.formula, frame, self.pred, **SAMPLED)

    def ppi(self, frame: pd.DataFrame) -> Any:
        return dg.ppi_glm(self.formula, frame, self.pred[0], **SAMPLED)


def repeat(trial: Any, reps: int) -> np.ndarray:
    """A trial's results over seeds, without the draws that cannot be fitted."""
    warnings.simplefilter("ignore", DebiasWarning)
    results = []
    for seed in range(reps):
        with suppress(DebiasError):
            results.append(trial(np.random.default_rng(seed)))
    if len(results) < 0.95 * reps:
        print(f"{reps - len(results)} of {reps} draws could not be fitted")
    return np.array(results, float)


def error(task: Task, fit: Any, draw: Any, reps: int) -> float:
    """The geometric mean over the coefficients of the mean squared error."""
    squares = (repeat(lambda random: fit(draw(random)).params, reps) - task.truth().to_numpy()) ** 2
    return float(np.exp(np.log(squares.mean(axis=0)).mean()))


def gain(task: Task, n: int, reps: int) -> dict[str, float]:
    """The error of PPI++ on a uniform sample, over that of DSL on each kind of sample."""
    baseline = error(task, task.ppi, lambda random: task.uniform(n, random), reps)
    draws = {
        "uniform": lambda random: task.uniform(n, random),
        "one wave": lambda random: task.designed(n, 1, random),
        "two waves": lambda random: task.designed(n, 2, random),
    }
    return {name: baseline / error(task, task.dsl, draw, reps) for name, draw in draws.items()}


def useless(task: Task, n: int, reps: int) -> dict[str, float]:
    """The error of a designed sample over that of a uniform one, once the predictions are shuffled."""
    shuffled = task.data[task.pred].sample(frac=1, random_state=0).set_axis(task.data.index)
    task = replace(task, data=task.data.assign(**shuffled))
    baseline = error(task, task.dsl, lambda random: task.uniform(n, random), reps)
    return {
        name: error(task, task.dsl, lambda random, waves=waves: task.designed(n, waves, random), reps) / baseline
        for name, waves in (("one wave", 1), ("two waves", 2))
    }


def coverage(task: Task, n: int, reps: int) -> dict[str, float]:
    """Draw 3,000 rows with replacement, so that the fit to the whole table is the true value."""
    truth, scores = task.truth().to_numpy(), {}
    for waves in (1, 2, 3):

        def trial(random: np.random.Generator, waves: int = waves) -> list[np.ndarray]:
            rows = task.data.sample(3000, replace=True, random_state=random)
            frame = replace(task, data=rows).designed(n, waves, random)
            return [fit(frame).conf_int().to_numpy().T - truth for fit in (task.dsl, task.ppi)]

        limits = repeat(trial, reps)
        for name, (lower, upper) in zip(("dsl", "ppi"), limits.transpose(1, 2, 0, 3), strict=True):
            hits, middle = ((lower <= 0) & (upper >= 0)).mean(axis=0), (lower + upper) / 2
            width = np.median(upper - middle, axis=0) / (1.96 * np.sqrt(np.mean(middle**2, axis=0)))
            scores |= {f"{name} {waves}": hits.mean(), f"{name} {waves} worst": hits.min()}
            scores[f"{name} {waves} width"] = width.mean()
    return dict(sorted(scores.items()))


def power(task: Task, n: int, reps: int) -> dict[str, float]:
    """The mean forecast over the mean standard error then observed, for the coefficient furthest from 1."""
    scores = {}
    for name, draw in (("uniform", task.uniform), ("designed", lambda n, random: task.designed(n, 1, random))):
        counts = {times: times * n for times in (2, 5) if times * n <= len(task.data)}

        def trial(random: np.random.Generator, draw: Any = draw, counts: Any = counts) -> list[Any]:
            forecast = task.dsl(draw(n, random)).power(list(counts.values()))
            return [forecast.to_numpy(), [task.dsl(draw(count, random)).bse for count in counts.values()]]

        for times, ratios in zip(counts, np.divide(*repeat(trial, reps).mean(axis=0)), strict=True):
            scores[f"{name} x{times}"] = ratios[np.argmax(np.abs(np.log(ratios)))]
    return scores


def run(description: str | None, *offered: Any) -> None:
    """The command line: run one of the offered studies on every table."""
    studies = {study.__name__: study for study in offered}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data", type=Path, help="a folder of published tables, as NAME.csv")
    parser.add_argument("--tasks", nargs="+", choices=[*SHIPPED, *PUBLISHED])
    parser.add_argument("--labels", type=int, nargs="+", default=[200, 500])
    parser.add_argument("--reps", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    tasks = {name: Task(dg.datasets.load_sentiment(), *model) for name, model in SHIPPED.items()}
    for name, model in PUBLISHED.items():
        if args.data and (args.data / f"{name}.csv").exists():
            tasks[name] = Task(pd.read_csv(args.data / f"{name}.csv"), *model)
    cells = [(name, n) for name in tasks if name in (args.tasks or tasks) for n in args.labels]
    scores = Parallel(args.jobs)(delayed(studies[args.study])(tasks[name], n, args.reps) for name, n in cells)
    table = pd.DataFrame(scores, pd.MultiIndex.from_tuples(cells, names=["table", "labels"]))
    table.loc[("geometric mean", ""), :] = np.exp(np.log(table[table > 0]).mean())
    print(table.round(3).to_string())


if __name__ == "__main__":
    run(__doc__, gain, coverage, useless, power)
