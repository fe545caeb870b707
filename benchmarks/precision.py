"""Precision and coverage of the default fits on real tables in which every row has a label.

python benchmarks/precision.py efficiency|coverage [--data FOLDER] [--labels N ...] [--reps N] [--jobs N]
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from design import SAMPLED, Task, error, repeat, run

import debiasglm as dg


def efficiency(task: Task, n: int, reps: int) -> dict[str, float]:
    """The error of the labels alone over that of each method, on uniform samples."""
    fits = {
        "ppi_glm": task.ppi,
        "dsl_glm, one prediction": replace(task, pred=task.pred[:1]).dsl,
        "dsl_glm, all": task.dsl,
    }
    draw = partial(task.uniform, n)
    expert = error(task, lambda frame: dg.ppi_glm(task.formula, frame, task.pred[0], lam=0, **SAMPLED), draw, reps)
    return {name: expert / error(task, fit, draw, reps) for name, fit in fits.items()}


def coverage(task: Task, n: int, reps: int) -> dict[str, float]:
    """Draw 3,000 rows with replacement, so that the fit to the whole table is the true value."""
    truth, scores = task.truth().to_numpy(), {}
    for name, fit in (("dsl", task.dsl), ("ppi", task.ppi)):

        def trial(random: np.random.Generator, fit: Any = fit) -> list[float]:
            result = fit(
                replace(task, data=task.data.sample(3000, replace=True, random_state=random)).uniform(n, random)
            )
            if len(result.params) < len(truth):
                raise dg.errors.IdentificationError("The draw lacks a level.")
            lower, upper = result.conf_int().to_numpy().T
            joint = result.wald_test((np.eye(len(truth)), truth)).pvalue < 0.05
            return [*((lower <= truth) & (truth <= upper)), joint]

        *covered, rejected = repeat(trial, reps).mean(axis=0)
        scores |= {name: np.mean(covered), f"{name} worst": min(covered), f"{name} Wald size": rejected}
    return scores


if __name__ == "__main__":
    run(__doc__, efficiency, coverage)
