"""Seeded documents in units, and three ways of drawing their labels, for the validation page and the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

#: Each model's formula and family.
MODELS = {
    "regressor": ("y ~ mean(t) + x", "ols"),
    "outcome": ("mean(t) ~ x", "ols"),
    "fractional logit": ("mean(t) ~ x", "logit"),
    "poisson": ("sum(t) ~ x", "poisson"),
}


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


def redrawn(table, random=None):
    """Documents and units, drawn with replacement from a real table's units; without `random`, each unit once."""
    members = list(table.groupby("unit").indices.values())
    chosen = np.arange(len(members)) if random is None else random.integers(len(members), size=len(members))
    rows = [members[each] for each in chosen]
    unit = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    units = table.groupby("unit")[["x", "y"]].mean().iloc[chosen].reset_index(drop=True)
    return table[["t", "llm"]].iloc[np.concatenate(rows)].assign(unit=unit), units.assign(unit=np.arange(len(rows)))
