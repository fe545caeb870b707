"""Rerun the experiments of Audinet de Pieuchon, Daoud, Jerzak, Johansson and Johansson (EMNLP 2025).

    python benchmarks/paper_study.py [--jobs N]

It runs on the shipped sentiment data, four corpora by four models, and on the paper's amazon.csv and misinfo.csv if
they are in the folder DEBIASGLM_DATA (by default ../shared/data beside the checkout). The summary figures, and no row
of any table, go to paper_study.csv.gz, which vignettes/5_benchmark_study.ipynb reads.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import debiasglm as dg

HERE = Path(__file__).resolve().parent
PUBLISHED = Path(os.environ.get("DEBIASGLM_DATA", HERE.parents[1] / "shared" / "data"))
KEYS = ["method", "n_labeled", "n_total"]
#: The grid is read as an average over its 16 tasks, so each needs fewer repetitions.
GRID_REPS, PUBLISHED_REPS = 60, 150


@dataclass(frozen=True)
class Task:
    source: str
    name: str
    formula: str
    data: pd.DataFrame
    label: str
    probability: str | None
    reps: int

    def experiments(self) -> Iterator[tuple[str, dict[str, Any]]]:
        size = len(self.data)
        yield "labels", {"pred": self.label}
        totals = [*(total for total in (200, 500, 1_000, 2_000, 5_000) if total < size), size]
        yield "total", {"pred": self.label, "n_total": totals, "methods": ["ppi", "dsl"], "intervals": False}
        if self.probability:
            both, methods = [self.label, self.probability], ["ppi", "dsl", "dsl_designed"]
            yield "probability", {"pred": both, "n_labeled": 200, "methods": methods, "intervals": False}


def tasks() -> Iterator[Task]:
    formula = "positive ~ words + negation + contrast + modal"
    for corpus, data in dg.datasets.load_sentiment().groupby("corpus"):
        for model in ("distilbert", "flan_small", "flan_base", "bart"):
            yield Task("sentiment", f"{corpus}, {model}", formula, data, f"llm_{model}", f"prob_{model}", GRID_REPS)
    for name in ("amazon", "misinfo"):
        if (path := PUBLISHED / f"{name}.csv").exists():
            yield Task(name, name, "y ~ x1 + x2 + x3 + x4", pd.read_csv(path), "y_llm", None, PUBLISHED_REPS)
        else:
            print(f"{path} is absent, so the results will lack it")


def summary(task: Task, seed: int, jobs: int, options: dict[str, Any]) -> pd.DataFrame:
    study = dg.benchmark(task.formula, task.data, reps=task.reps, seed=seed, n_jobs=jobs, **options)
    against_ppi = study.relative_to("ppi").set_index(KEYS).set_axis(["vs_ppi", "vs_ppi_se"], axis=1)
    accuracy = (task.data[task.label] == task.data[task.formula.split()[0]]).mean()
    return study.table.join(against_ppi, on=KEYS).assign(accuracy=accuracy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1, help="processes; the figures do not depend on it")
    jobs, parts = parser.parse_args().jobs, {}
    for seed, task in enumerate(tasks()):  # a seed each, so that the tasks' Monte Carlo errors are independent
        print(task.name, flush=True)
        for experiment, options in task.experiments():
            parts[experiment, task.source, task.name] = summary(task, seed, jobs, options)
    table = pd.concat(parts, names=["experiment", "source", "task"]).droplevel(-1)
    table.to_csv(HERE / "paper_study.csv.gz", float_format="%.4g", compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    main()
