"""The validation page's tables of simulations with a known truth."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import simulations as sim
import units
from trials import Calls, Row, Settings, Trials, both_methods, limits

import debiasglm as dg
from debiasglm.moments import FAMILIES


def judged(name: str, make: Callable[..., sim.Study], labels: int, design: str, draws: int, **options: Any) -> Row:
    def trial(random: np.random.Generator) -> Calls:
        return both_methods(sim.label(make(random), random, labels, design), **options)

    trials = Trials(trial, make(np.random.default_rng(0)).truth, draws)
    return {"case": name, "labels": labels, "drawn": design} | trials.row("dsl", "ppi")


def families(settings: Settings) -> Iterator[Row]:
    for family in FAMILIES:
        for design in ("equal", "unequal"):
            yield judged(family, partial(sim.family_study, family), 300, design, settings.draws(200))


def covariates(settings: Settings) -> Iterator[Row]:
    for kind in ("binary", "categorical", "continuous"):
        yield judged(kind, partial(sim.covariate_study, kind), 300, "unequal", settings.draws(200))


def structures(settings: Settings) -> Iterator[Row]:
    draws, panel = settings.draws(200), {"levels": 300, "rows": 10, "ways": 2}
    cases = [
        ("logit, strata of the answer", partial(sim.family_study, "logit"), 300, "strata"),
        ("probit, 25 clusters", sim.cluster_study, 300, "equal"),
        ("probit, 25 of 100 clusters labelled", partial(sim.cluster_study, clusters=100, rows=20), 500, "clusters"),
        ("OLS, 40 by 30 clusters", sim.crossed_study, 600, "equal"),
        ("OLS, fixed effects, coded outcome", partial(sim.panel_study, "y", **panel), 600, "equal"),
        ("OLS, fixed effects, coded covariate", partial(sim.panel_study, "t", **panel), 600, "equal"),
        ("Poisson, fixed effects", sim.count_panel, 600, "equal"),
        ("instruments, coded outcome", partial(sim.instrument_study, "y"), 600, "equal"),
        ("instruments, coded instrument", partial(sim.instrument_study, "z"), 600, "equal"),
        ("instruments, fixed effects, coded treatment", partial(sim.instrument_study, "t", effects=True), 600, "equal"),
    ]
    for case in cases:
        yield judged(*case, draws)
    yield judged("OLS, HAC, 20 lags", sim.series_study, 600, "equal", draws, cov_type="HAC", cov_kwds={"maxlags": 20})


def judged_units(make: Callable[..., Any], population: Any, model: str, design: str, draws: int) -> Row:
    """How the fits to tables from `make` fare against the fit to the `population`'s documents and units."""
    formula, family = units.MODELS[model]
    arguments = {"formula": formula, "pred": {"t": "llm"}, "family": family, "unit": "unit"}
    truth = dg.dsl_glm(data=population[0], unit_data=population[1], labeled=True, cov_type="HC0", **arguments).params

    def trial(random: np.random.Generator) -> Calls:
        documents, table = make(random)
        documents, options = units.draw(documents, design, 600, random)
        return both_methods(arguments | options | {"data": documents, "unit_data": table})

    return {"model": f"`{formula}`, {family}", "drawn": design} | Trials(trial, truth, draws).row("dsl", "ppi")


def aggregates(settings: Settings) -> Iterator[Row]:
    population = units.simulate(np.random.default_rng(10**6), 100_000)
    cases = [("regressor", design) for design in ("uniform", "two-stage", "whole")]
    for model, design in [*cases, ("outcome", "uniform"), ("fractional logit", "two-stage"), ("poisson", "two-stage")]:
        yield judged_units(units.simulate, population, model, design, settings.draws(100))


def judged_share(share: float, recall: float, false_alarms: float, labels: int, draws: int) -> Row:
    def trial(random: np.random.Generator) -> Calls:
        data = sim.rare_share(random, share, recall, false_alarms)
        return {
            "ours": lambda: limits(dg.prevalence("y", data, "guess", data.index < labels, as_frame=False))[:, 1:],
            "alone": lambda: data["y"][:labels].mean(),
        }

    case = {"share": f"{share:.0%}", "recall": f"{recall:.0%}", "false alarms": f"{false_alarms:.0%}", "labels": labels}
    return case | Trials(trial, share, draws).row("ours")


def shares(settings: Settings) -> Iterator[Row]:
    for case in ((0.3, 0.85, 0.1, 300), (0.05, 0.8, 0.05, 60), (0.05, 0.5, 0.01, 60), (0.05, 0.3, 0.3, 60)):
        yield judged_share(*case, settings.draws(200))


def correlation_and_spread(rows: pd.DataFrame, weights: np.ndarray) -> pd.Series:
    (of_y, joint), (_, of_x) = np.cov(rows["y"].to_numpy(), rows["x"].to_numpy(), aweights=weights, ddof=0)
    return pd.Series({"correlation": joint / np.sqrt(of_y * of_x), "spread": np.sqrt(of_y)})


def statistics(settings: Settings) -> Iterator[Row]:
    population = sim.family_study("ols", np.random.default_rng(10**6), 2_000_000).data

    def trial(random: np.random.Generator) -> Calls:
        data = sim.label(sim.family_study("ols", random), random, 300)["data"]
        return {
            "ours": lambda: limits(dg.debias(correlation_and_spread, data, {"y": "guess"}, "R", n_jobs=1)),
            "alone": lambda: correlation_and_spread(data[data["R"]], np.ones(300)).to_numpy(),
        }

    trials = Trials(trial, correlation_and_spread(population, np.ones(len(population))), settings.draws(100))
    yield {"statistic": "a correlation and a standard deviation", "labels": 300} | trials.row("ours")


def extreme_quantile(random: np.random.Generator) -> sim.Study:
    study = sim.family_study("quantile", random)
    return replace(study, truth=[-0.3 + 1.8808, 0.6, 0.5 + 1.8808 / 2], options=study.options | {"q": 0.97})


def rare_events(random: np.random.Generator) -> sim.Study:
    data = sim.covariates(random, 2000)
    y = 1 * (-5 + 1.5 * data["x"] + random.logistic(size=2000) > 0)
    guess = 1 * (random.random(2000) < np.where(y, 0.7, 0.05))
    return sim.Study(data.assign(y=y, guess=guess), "y ~ x", [-5, 1.5], {"pred": "guess"})


def shortages(settings: Settings) -> Iterator[Row]:
    """The cases in which the fitting functions warn."""
    cases = [
        ("5 of 100 clusters labelled", partial(sim.cluster_study, clusters=100, rows=20), 100, "clusters"),
        ("gamma", partial(sim.family_study, "gamma"), 20, "equal"),
        ("the 0.97 quantile", extreme_quantile, 100, "equal"),
        ("logit, a 2% outcome", rare_events, 100, "equal"),
    ]
    for case in cases:
        yield judged(*case, settings.draws(200), alone=False)


TABLES = (families, covariates, structures, aggregates, shares, statistics, shortages)
