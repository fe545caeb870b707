"""The validation page's tables of real data, in which every row has a label that a draw may hide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import units
from intervals import judged_units
from trials import Calls, Row, Settings, Trials, both_methods, limits

import debiasglm as dg

MODELS = ["flan_base", "bart", "distilbert", "flan_small"]
SENTIMENT = (
    "positive ~ np.log(words) + negation + contrast",
    [f"{kind}_{model}" for model in MODELS for kind in ("llm", "prob")],
)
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
WITH_TEXTS = {name: PUBLISHED[name] for name in ("bills", "politeness")} | {
    "sotu": ("economy ~ I((year - 1985) / 10) + democrat + np.log(n_words)", ["economy_zero", "economy_1k"])
}


@dataclass(frozen=True)
class Task:
    """A fully labelled table. True values are read only on the rows that a draw marks."""

    name: str
    data: pd.DataFrame
    formula: str
    pred: Any
    family: str = "logit"

    @property
    def arguments(self) -> dict[str, Any]:
        return {"formula": self.formula, "data": self.data, "pred": self.pred, "family": self.family}

    @property
    def drawn(self) -> dict[str, Any]:
        return self.arguments | {"labeled": "R", "pi": "pi"}

    def truth(self) -> np.ndarray:
        return limits(dg.dsl_glm(**self.arguments, labeled=True))[0]

    def resampled(self, random: np.random.Generator) -> Self:
        """3,000 rows of the population that the table is."""
        return replace(self, data=self.data.sample(3000, replace=True, random_state=random, ignore_index=True))

    def uniform(self, n: int, random: np.random.Generator) -> Self:
        return replace(self, data=self.data.assign(R=random.permutation(len(self.data)) < n, pi=n / len(self.data)))

    def designed(self, n: int, waves: int, random: np.random.Generator, **options: Any) -> Self:
        """All labels at once, or a third of them first."""
        task = self
        for wave, size in enumerate([n] if waves == 1 else [n // 3, n - n // 3]):
            arguments = task.drawn if wave else task.arguments
            task = replace(task, data=dg.draw_sample(**arguments, n=size, seed=random, **options))
        return task

    def dsl(self, **options: Any) -> np.ndarray:
        return limits(dg.dsl_glm(**self.drawn | options))

    def ppi(self, **options: Any) -> np.ndarray:
        return limits(dg.ppi_glm(**self.drawn | {"pred": self.pred[0]} | options))


def tasks(settings: Settings, text: bool = False) -> Iterator[Task]:
    yield Task("tweets" if text else "sentiment", dg.datasets.load_sentiment(text=text), *SENTIMENT)
    for name, model in (WITH_TEXTS if text else PUBLISHED).items():
        if (table := settings.table(name, text)) is not None:
            yield Task(name, table, *model)


def gains(cases: dict[str, Trials], over: str) -> Iterator[Row]:
    """Each method's gain in each case, and their geometric means."""
    found = {name: {m: each.gain(m, over) for m in each.errors if m != over} for name, each in cases.items()}
    for name, trials in cases.items():
        yield {"table": name, "draws": trials.draws, **found[name], "left out": max(map(trials.refused, trials.errors))}
    yield {"table": "geometric mean", **np.exp(np.log(pd.DataFrame(found)).mean(axis=1))}


def precision(settings: Settings) -> Iterator[Row]:
    def trial(task: Task, random: np.random.Generator) -> Calls:
        drawn = task.uniform(200, random)
        return {
            "alone": partial(drawn.ppi, lam=0),
            "`ppi_glm`": drawn.ppi,
            "`dsl_glm`": partial(drawn.dsl, pred=task.pred[0]),
            "`dsl_glm`, all predictions": drawn.dsl,
        }

    draws = settings.draws(200)
    return gains({task.name: Trials(partial(trial, task), task.truth(), draws) for task in tasks(settings)}, "alone")


def covered(task: Task, n: int, draws: int, alone: bool) -> Row:
    trials = Trials(lambda r: both_methods(task.resampled(r).uniform(n, r).drawn, alone), task.truth(), draws)
    return {"table": task.name, "labels": n} | trials.row("dsl", "ppi")


def coverage(settings: Settings) -> Iterator[Row]:
    for task in tasks(settings):
        for n in (100, 300):
            yield covered(task, n, settings.draws(100), alone=False)


def other_models(settings: Settings) -> Iterator[Row]:
    data = dg.datasets.load_sentiment()
    data["ordered"] = data["sentiment"].astype(pd.CategoricalDtype(["negative", "neutral", "positive"], ordered=True))
    models = [
        ("rating ~ negation + contrast", "prob_flan_base", "ols"),
        ("sentiment ~ negation + contrast", "class_flan_base", "mnlogit"),
        ("ordered ~ negation + contrast", "class_flan_base", "ordinal"),
        ("words ~ positive + negation", {"positive": "prob_flan_base"}, "poisson"),
    ]
    for formula, pred, family in models:
        task = Task(f"sentiment: `{formula}`, {family}", data, formula, pred, family)
        yield covered(task, 300, settings.draws(300), alone=True)


def real_units(settings: Settings) -> Iterator[Row]:
    recipes = {
        "bills": "unit = state\nt = gold\nllm = llm_5shot\nx = democrat\ny = dw1",
        "stories": "unit = prompt_id\nt = gold_coherence\nllm = chatgpt_coherence\nx = length\ny = gold_engagement",
    }
    for name, recipe in recipes.items():
        if (table := settings.table(name)) is not None:
            table = table.eval(recipe).dropna(subset=["unit", "t", "x", "y"])
            make = partial(units.redrawn, table)
            for model in ("regressor", "outcome"):
                yield {"table": name} | judged_units(make, make(), model, "two-stage", settings.draws(100))


def real_shares(settings: Settings) -> Iterator[Row]:
    if (table := settings.table("sotu")) is None:
        return
    table["topic"] = table["topic"].astype("category")
    truth = pd.crosstab(table["year"], table["topic"], normalize="index").stack()

    def trial(random: np.random.Generator) -> Calls:
        marked = random.permutation(len(table)) < 1000

        def shares(pool: bool) -> pd.DataFrame:
            found = dg.prevalence("topic", table, "nli_1k", marked, by="year", pool=pool)
            return found.loc[truth.index, ["estimate", "lower", "upper"]].T.to_numpy()

        return {f"`pool={pool}`": partial(shares, pool) for pool in (False, True)}

    trials = Trials(trial, truth, settings.draws(30))
    for method in trials.errors:
        error, lower, upper = trials.fitted(method).swapaxes(0, 1)
        sizes = {"RMSE": f"{np.sqrt(np.mean(error**2)):.4f}", "mean width": f"{np.mean(upper - lower):.3f}"}
        yield {"call": method, "draws": len(error), "coverage": f"{trials.coverage(method).mean():.1f}", **sizes}


def designs(settings: Settings) -> Iterator[Row]:
    def trial(task: Task, random: np.random.Generator) -> Calls:
        drawn = task.uniform(300, random)
        return {
            "ppi": drawn.ppi,
            "uniform": drawn.dsl,
            "one wave": lambda: task.designed(300, 1, random).dsl(),
            "two waves": lambda: task.designed(300, 2, random).dsl(),
        }

    draws = settings.draws(150)
    return gains({task.name: Trials(partial(trial, task), task.truth(), draws) for task in tasks(settings)}, "ppi")


def texts(settings: Settings) -> Iterator[Row]:
    def trial(task: Task, random: np.random.Generator) -> Calls:
        drawn = task.uniform(400, random)
        return {
            "ppi": drawn.ppi,
            "uniform": drawn.dsl,
            "uniform, with text": partial(drawn.dsl, text="text"),
            "two waves, with text": lambda: task.designed(400, 2, random, text="text").dsl(text="text"),
        }

    draws = settings.draws(50)
    return gains({t.name: Trials(partial(trial, t), t.truth(), draws) for t in tasks(settings, text=True)}, "ppi")


def designed_coverage(settings: Settings) -> Iterator[Row]:
    sentiment, tweets = next(tasks(settings)), next(tasks(settings, text=True))

    def shuffled(task: Task, random: np.random.Generator) -> Task:
        return replace(
            task, data=task.data.assign(**task.data[task.pred].sample(frac=1, random_state=random).to_dict("list"))
        )

    cases = {
        "one wave": (sentiment, lambda task, r: task.designed(300, 1, r).dsl()),
        "two waves": (sentiment, lambda task, r: task.designed(300, 2, r).dsl()),
        "one wave, shuffled predictions": (sentiment, lambda task, r: shuffled(task, r).designed(300, 1, r).dsl()),
        "uniform, with text": (tweets, lambda task, r: task.uniform(300, r).dsl(text="text")),
    }

    def trial(task: Task, fit: Any, random: np.random.Generator) -> Calls:
        rows = task.resampled(random)
        return {"dsl": partial(fit, rows, random), "alone": partial(rows.uniform(300, random).ppi, lam=0)}

    for name, (task, fit) in cases.items():
        trials = Trials(partial(trial, task, fit), task.truth(), settings.draws(100))
        yield {"table": task.name, "drawn": name} | trials.row("dsl")


def forecasts(settings: Settings) -> Iterator[Row]:
    """The mean forecast of a standard error over the mean one then observed."""
    task, draws = next(tasks(settings)), settings.draws(30)
    for name, draw in (("uniform", task.uniform), ("one wave", lambda n, random: task.designed(n, 1, random))):
        pairs = [
            (dg.dsl_glm(**draw(200, random).drawn).power([1000]).iloc[0], dg.dsl_glm(**draw(1000, random).drawn).bse)
            for random in map(np.random.default_rng, range(draws))
        ]
        ratios = np.divide(*np.mean(pairs, axis=0))
        yield {"drawn": name, "draws": draws, "least ratio": ratios.min(), "greatest ratio": ratios.max()}


TABLES = (precision, coverage, other_models, real_units, real_shares, designs, texts, designed_coverage, forecasts)
