from functools import partial

import numpy as np
import pytest

import debiasglm as dg


@pytest.fixture(scope="session")
def table():
    """1,200 fully labelled rows, with an outcome and a prediction of it for every family."""
    data = dg.datasets.simulate(1200, 1200, seed=3).drop(columns=["R", "pi"])
    random, size = np.random.default_rng(0), len(data)
    data["group"] = random.integers(80, size=size)
    data["w"], data["time"] = random.uniform(0.5, 2, (2, size))
    data["z"] = 1 + data["x1"] + data["y"] + random.normal(size=80)[data["group"]] + random.normal(size=size)
    data["z_llm"] = data["z"] + 0.3 * data["x2"] + random.normal(0, 0.7, size)
    data["k"] = random.poisson(data["time"] * np.exp(0.5 + 0.3 * data["x1"]))
    data["k_llm"] = data["k"] + random.poisson(0.5, size)
    for suffix in ("", "_llm"):
        data[f"level{suffix}"] = np.digitize(data[f"z{suffix}"], [0.5, 2.5])
        data[f"size{suffix}"] = np.exp(data[f"z{suffix}"] / 3)
    cue = np.where(data["y"] + random.normal(0, 0.5, size) > 0.5, "fine", "poor")
    data["body"] = [
        f"{word} item {a} {b}" for word, (a, b) in zip(cue, random.integers(50, size=(size, 2)), strict=True)
    ]
    return data


@pytest.fixture(scope="session")
def run(table):
    """A small benchmark of a logit, unless told otherwise."""
    return partial(dg.benchmark, formula="y ~ x1 + x2", data=table, pred="y_llm", n_labeled=200, reps=3, progress=False)
