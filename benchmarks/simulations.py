"""Seeded data with a known truth and a biased prediction, shared by the coverage benchmark and the tests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, special, stats


@dataclass(frozen=True)
class Study:
    """A fully labelled table, the arguments that fit it, and the coefficients it was drawn from."""

    data: pd.DataFrame
    formula: str
    truth: list[float]
    options: dict[str, Any] = field(default_factory=dict)


def covariates(random: np.random.Generator, size: int) -> pd.DataFrame:
    return pd.DataFrame({"x": random.normal(size=size), "d": random.integers(2, size=size)})


def mislabel(random: np.random.Generator, classes: Any, count: int, x: Any) -> Any:
    """Classes with errors that grow with x and lean toward the last class."""
    wrong = random.random(len(classes)) < special.expit(-1.5 + 0.8 * x)
    return np.where(wrong, np.minimum(random.integers(count + 1, size=len(classes)), count - 1), classes)


def family_study(family: str, random: np.random.Generator, size: int = 3000) -> Study:
    """`y ~ x + d` in one family."""
    data = covariates(random, size)
    x, d = data["x"].to_numpy(), data["d"].to_numpy()
    truth, options = [-0.3, 0.6, 0.5], {"family": family, "pred": "guess"}
    eta, noise = truth[0] + truth[1] * x + truth[2] * d, random.normal(size=size)
    if family in ("logit", "probit"):
        y = 1 * (eta + (noise if family == "probit" else random.logistic(size=size)) > 0)
        guess = mislabel(random, y, 2, x)
    elif family in ("ols", "quantile"):
        y = eta + noise * (1 + 0.5 * d)
        guess = 2 + 0.7 * y + 0.4 * x + 0.5 * random.normal(size=size)
        if family == "quantile":
            options["q"], shift = 0.75, stats.norm.ppf(0.75)
            truth = [truth[0] + shift, truth[1], truth[2] + 0.5 * shift]
    elif family == "poisson":
        y = random.poisson(np.exp(eta))
        guess = random.binomial(y, 0.8) + random.poisson(0.3 * np.exp(-0.5 * x))
    elif family == "gamma":
        y = random.gamma(2, np.exp(eta) / 2)
        guess = y**0.8 * np.exp(0.3 * x + 0.4 * noise)
    elif family == "mnlogit":
        truth += [0.2, -0.4, 0.3]
        utilities = np.column_stack([0 * x, eta, truth[3] + truth[4] * x + truth[5] * d])
        classes = np.argmax(utilities + random.gumbel(size=(size, 3)), axis=1)
        names = np.array(["economy", "health", "war"])
        y, guess = names[classes], names[mislabel(random, classes, 3, x)]
    else:
        y = np.digitize(eta - truth[0] + random.logistic(size=size), [-0.5, 1.0])
        guess, truth = mislabel(random, y, 3, x), [truth[1], truth[2], -0.5, np.log(1.5)]
    return Study(data.assign(y=y, guess=guess), "y ~ x + d", truth, options)


def covariate_study(kind: str, random: np.random.Generator, size: int = 3000) -> Study:
    """A logit on a predicted covariate `t`, which is binary, categorical or continuous."""
    data = covariates(random, size)
    x = data["x"].to_numpy()
    if kind == "continuous":
        t = 0.5 * x + random.normal(size=size)
        guess, effect, truth = 3 + 2 * t + x + random.normal(size=size), 0.7 * t, [-0.3, 0.7, 0.5]
    else:
        count = 2 if kind == "binary" else 3
        t = np.digitize(0.5 * x + random.logistic(size=size), [0.0] if count == 2 else [-0.7, 0.7])
        guess, effect = mislabel(random, t, count, x), np.array([0, 0.8, -0.5])[t]
        truth = [-0.3, *[0.8, -0.5][: count - 1], 0.5]
    y = 1 * (-0.3 + effect + 0.5 * x + random.logistic(size=size) > 0)
    formula = "y ~ C(t) + x" if kind == "categorical" else "y ~ t + x"
    return Study(data.assign(y=y, t=t, guess=guess), formula, truth, {"pred": {"t": "guess"}})


def cluster_study(random: np.random.Generator, clusters: int = 25, rows: int = 80) -> Study:
    """A probit in which the outcome, the prediction's errors and the covariate `x` are shared within clusters."""
    group = np.repeat(np.arange(clusters), rows)
    x, shock, slip = (random.normal(size=clusters)[group] for _ in range(3))
    d = random.integers(2, size=len(group))
    y = 1 * (-0.3 + 0.4 * x + 0.5 * d + 0.5 * shock + np.sqrt(0.75) * random.normal(size=len(group)) > 0)
    data = pd.DataFrame({"y": y, "guess": mislabel(random, y, 2, x + slip), "x": x, "d": d, "group": group})
    return Study(data, "y ~ x + d", [-0.3, 0.4, 0.5], {"family": "probit", "pred": "guess", "cluster": "group"})


def panel_study(
    predicted: str, random: np.random.Generator, levels: int = 5000, rows: int = 20, ways: int = 1
) -> Study:
    """`y ~ t + x` with fixed effects that move both sides and the prediction's error; `predicted` is y or t."""
    unit, period = np.divmod(np.arange(levels * rows), rows)
    effect, slip = random.normal(size=levels)[unit], random.normal(size=levels)[unit]
    trend = random.normal(size=rows)[period] * (ways == 2)
    t, x = effect + trend + random.normal(size=len(unit)), random.normal(size=len(unit))
    y = t - 0.5 * x + 2 * effect + trend + random.normal(size=len(unit))
    data = pd.DataFrame({"y": y, "t": t, "x": x, "unit": unit, "period": period})
    data["guess"] = 0.8 * data[predicted] + 0.3 * x + 0.5 * slip + 0.7 * random.normal(size=len(unit))
    options = {"family": "ols", "pred": {predicted: "guess"}, "absorb": ["unit", "period"][:ways]}
    return Study(data, "y ~ t + x", [1.0, -0.5], options)


def count_panel(random: np.random.Generator, levels: int = 300, rows: int = 10) -> Study:
    """Counts with two sets of fixed effects, which also move a covariate and the prediction's errors."""
    unit, period = np.divmod(np.arange(levels * rows), rows)
    effect, slip = random.normal(size=levels)[unit], random.normal(size=levels)[unit]
    trend = random.normal(0, 0.5, rows)[period]
    t, x = 0.5 * effect + trend + random.normal(size=len(unit)), random.normal(size=len(unit))
    y = random.poisson(np.exp(0.4 * t - 0.3 * x + effect + trend - 0.5))
    guess = random.binomial(y, 0.8) + random.poisson(0.3 * np.exp(0.5 * x + 0.5 * slip))
    data = pd.DataFrame({"y": y, "guess": guess, "t": t, "x": x, "unit": unit, "period": period})
    return Study(data, "y ~ t + x | unit + period", [0.4, -0.3], {"family": "poisson", "pred": "guess"})


def instrument_study(predicted: str, random: np.random.Generator, size: int = 3000, effects: bool = False) -> Study:
    """A confounded treatment `t`. The prediction of y, t, x or the instrument z has errors that follow z."""
    unit, period = np.divmod(np.arange(size), 12)
    effect = random.normal(size=unit.max() + 1)[unit] * effects
    x, z, z2, confounder = random.normal(size=(4, size))
    z = z + 0.4 * x + effect
    t = 0.8 * z + 0.4 * z2 + confounder + random.normal(size=size)
    y = 1 + 0.5 * t - 0.5 * x + confounder + effect + random.normal(size=size)
    data = pd.DataFrame({"y": y, "t": t, "x": x, "z": z, "z2": z2, "unit": unit, "period": period})
    data["guess"] = 0.8 * data[predicted] + 0.4 * z + 0.3 * confounder + 0.6 * random.normal(size=size)
    formula, truth = ("y ~ x | unit | t ~ z + z2", [-0.5, 0.5]) if effects else ("y ~ x | t ~ z + z2", [1, -0.5, 0.5])
    return Study(data, formula, truth, {"family": "ols", "pred": {predicted: "guess"}})


def crossed_study(random: np.random.Generator, states: int = 40, years: int = 30, rows: int = 3) -> Study:
    """OLS in which the covariate, the outcome and the prediction's errors are shared within states and within years."""
    state, year = np.divmod(np.arange(states * years * rows) // rows, years)
    x, shock, slip = (
        random.normal(size=states)[state] + random.normal(size=years)[year] + 2 * random.normal(size=len(state))
        for _ in range(3)
    )
    data = pd.DataFrame(
        {"y": 0.5 * x + shock, "guess": 0.3 * x + shock + slip / 2, "x": x, "state": state, "year": year}
    )
    return Study(data, "y ~ x", [0, 0.5], {"family": "ols", "pred": "guess", "cluster": ["state", "year"]})


def series_study(random: np.random.Generator, size: int = 3000) -> Study:
    """OLS on a series in which the covariate, the outcome and the prediction's errors are all autocorrelated."""
    x, shock, slip = signal.lfilter([1], [1, -0.7], random.normal(size=(3, size)))
    data = pd.DataFrame({"y": 0.5 * x + shock, "guess": 0.3 * x + shock + slip / 3, "x": x})
    return Study(data, "y ~ x", [0, 0.5], {"family": "ols", "pred": "guess"})


def rare_share(random: np.random.Generator, share: float, recall: float, false_alarms: float) -> pd.DataFrame:
    """2,000 rows of a 0/1 class and its prediction."""
    y = 1 * (random.random(2000) < share)
    return pd.DataFrame({"y": y, "guess": 1 * (random.random(2000) < np.where(y, recall, false_alarms))})


def label(study: Study, random: np.random.Generator, count: int, design: str = "equal") -> dict[str, Any]:
    """The arguments that fit a study with about `count` labels: `equal`, `unequal` or by whole `clusters`.

    `strata` gives the rows with a high prediction, a fifth of all, half of the labels.
    """
    data, options = study.data, study.options | {"labeled": "R"}
    if design == "equal":
        data = data.assign(R=random.permutation(len(data)) < count)
    elif design == "strata":
        data = data.assign(high=data["guess"].rank(method="first", pct=True) > 0.8)
        turns = pd.Series(random.random(len(data)), data.index).groupby(data["high"]).rank()
        data, options["strata"] = data.assign(R=turns <= count // 2), "high"
    elif design == "unequal":
        ranks = data["guess"].rank(pct=True).to_numpy()
        size = 0.4 + ranks + special.expit(2 * data["x"].to_numpy())
        data = data.assign(pi=size * count / size.sum())
        data, options["pi"] = data.assign(R=random.random(len(data)) < data["pi"]), "pi"
    else:
        groups = data[options["cluster"]]
        data = data.assign(R=groups.isin(random.permutation(groups.nunique())[: count * groups.nunique() // len(data)]))
    return {"formula": study.formula, "data": data, **options}


def repeat(
    fit: Callable[..., Any], make: Callable[[Any], Study], count: int, reps: int, design: str = "equal"
) -> dict[str, Any]:
    """Coverage of 95% intervals, bias in standard deviations and RMSE of each coefficient over fresh draws."""
    errors, hits, failures = [], [], 0
    for seed in range(reps):
        random = np.random.default_rng(seed)
        study = make(random)
        try:
            result = fit(**label(study, random, count, design))
        except ValueError:
            failures += 1
            continue
        low, high = np.asarray(result.conf_int()).T
        errors.append((low + high) / 2 - study.truth)
        hits.append((low <= study.truth) & (study.truth <= high))
    return {
        "coverage": np.mean(hits, axis=0),
        "bias": np.mean(errors, axis=0) / np.std(errors, axis=0),
        "rmse": np.sqrt(np.mean(np.square(errors), axis=0)),
        "failures": failures,
    }
