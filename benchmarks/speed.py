"""The validation page's tables of time and memory: each public call beside what a user would otherwise run."""

import resource
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import simulations as sim
import statsmodels.api as sm
import statsmodels.formula.api as smf
import units
from peer_cases import ppi_arrays
from peers import ask
from real_tables import SENTIMENT
from sklearn.feature_extraction.text import TfidfVectorizer
from statsmodels.miscmodels.ordinal_model import OrderedModel
from trials import Row, Settings

import debiasglm as dg

FORMULA, NAIVE = "y ~ x1 + x2 + x3 + x4", "y_llm ~ x1 + x2 + x3 + x4"
type Job = Callable[[], Any]


def best_times(jobs: dict[str, Job], budget: float = 1.0) -> dict[str, float]:
    """Milliseconds of processor time for each job. They run in turns, so that a busy spell slows all alike."""
    times, started, rounds = dict.fromkeys(jobs, np.inf), time.process_time(), 0
    while rounds < 2 or (time.process_time() - started < budget and rounds < 100):
        for name, job in jobs.items():
            before = time.process_time()
            job()
            times[name] = min(times[name], 1000 * (time.process_time() - before))
        rounds += 1
    return times


def against(work: str, arguments: dict[str, Any], reference: Job | float) -> Row:
    """Both methods beside a job, or beside a time that was taken elsewhere."""
    jobs = {"`dsl_glm`": lambda: dg.dsl_glm(**arguments).bse, "`ppi_glm`": lambda: dg.ppi_glm(**arguments).bse}
    times = best_times(jobs | {"reference": reference}) if callable(reference) else best_times(jobs)
    times.setdefault("reference", reference)
    return {"work": work, **times, "ratio": " / ".join(f"{times[name] / times['reference']:.2f}" for name in jobs)}


def beside(work: str, ours: Job, name: str, reference: Job) -> Row:
    times = best_times({"time": ours, "its time": reference})
    ratio = f"{times['time'] / times['its time']:.2f}"
    return {"call": work, "time": times["time"], "reference": name, "its time": times["its time"], "ratio": ratio}


def logit(formula: str, data: pd.DataFrame, **options: Any) -> Any:
    return smf.logit(formula, data).fit(disp=0, **options).bse


def with_labels(data: pd.DataFrame, n: int) -> pd.DataFrame:
    return data.assign(R=np.random.default_rng(0).permutation(len(data)) < n)


def logits(settings: Settings) -> Iterator[Row]:
    def timed(work: str, formula: str, data: pd.DataFrame, pred: str = "y_llm", peer: bool = False) -> Row:
        outcome, right = formula.split(" ~ ")
        arguments = {"formula": formula, "data": data, "pred": pred, "labeled": "R"}
        row = against(work, arguments, partial(logit, f"{pred} ~ {right}", data))
        if peer and settings.peers:
            x = smf.logit(f"{pred} ~ {right}", data).exog
            arrays = ppi_arrays(x, data[outcome].fillna(0).astype(int), data[pred], data["R"])
            row["ppi_py"] = ask(settings.peers, "ppi_logistic_ci", arrays, runs=3)["ms"]
        return row

    for size, labels in ((1_000, 200), (10_000, 500), (1_000_000, 1000)):
        yield timed(f"{size:,} rows", FORMULA, dg.datasets.simulate(size, labels, seed=1), peer=size > 1000)
    sentiment = with_labels(dg.datasets.load_sentiment(), 500)
    yield timed("sentiment, 12,000 rows", "positive ~ words + negation + contrast + modal", sentiment, "llm_bart")
    data = dg.datasets.simulate(300_000, 3000, seed=3)
    data["state"] = pd.Series(np.random.default_rng(3).integers(40, size=len(data))).map("state {}".format)
    yield timed("300,000 rows, a 40-level text factor", f"{FORMULA} + state", data)


def models(settings: Settings) -> Iterator[Row]:
    naive, random = "guess ~ x + d", np.random.default_rng(4)
    references: dict[str, Callable[[pd.DataFrame], Any]] = {
        "probit": lambda data: smf.probit(naive, data).fit(disp=0).bse,
        "ols": lambda data: smf.ols(naive, data).fit().bse,
        "poisson": lambda data: smf.poisson(naive, data).fit(disp=0).bse,
        "gamma": lambda data: smf.glm(naive, data, family=sm.families.Gamma(sm.families.links.Log())).fit().bse,
        "mnlogit": lambda data: smf.mnlogit("code ~ x + d", data).fit(disp=0).bse,
        "ordinal": lambda data: OrderedModel.from_formula(naive, data, distr="logit").fit(method="bfgs", disp=0).bse,
        "quantile": lambda data: smf.quantreg(naive, data).fit(q=0.75).bse,
    }
    for family, reference in references.items():
        arguments = sim.label(sim.family_study(family, random, 100_000), random, 1000)
        data = arguments["data"].assign(code=lambda frame: pd.factorize(frame["guess"])[0])
        yield against(family, arguments, partial(reference, data))
    for kind in ("binary", "continuous"):
        arguments = sim.label(sim.covariate_study(kind, random, 100_000), random, 1000)
        yield against(f"logit, a {kind} coded covariate", arguments, partial(logit, "y ~ guess + x", arguments["data"]))
    arguments = sim.label(sim.cluster_study(random, 2000, 50), random, 1000) | {"family": "logit"}
    groups = {"cov_type": "cluster", "cov_kwds": {"groups": arguments["data"]["group"]}}
    yield against("logit, 2,000 clusters", arguments, partial(logit, naive, arguments["data"], **groups))
    if (data := speeches(settings)) is not None:
        arguments = {"formula": "democrat ~ topic + n_words", "data": data, "pred": {"topic": "nli_1k"}, "labeled": "R"}
        work = f"logit, a coded covariate of {data['topic'].nunique()} classes (sotu)"
        yield against(work, arguments, partial(logit, "democrat ~ nli_1k + n_words", data))


def speeches(settings: Settings) -> pd.DataFrame | None:
    """The State of the Union table eight times over, with 4,000 labels."""
    table = settings.table("sotu")
    return None if table is None else with_labels(pd.concat([table] * 8, ignore_index=True), 4000)


def panels(settings: Settings) -> Iterator[Row]:
    if not settings.peers:
        return
    random, panel = np.random.default_rng(5), partial(sim.panel_study, levels=50_000)
    cases = {
        "two factors, coded outcome": (partial(panel, "y", ways=2), "guess ~ t + x | unit + period"),
        "one factor, coded covariate": (partial(panel, "t"), "y ~ guess + x | unit"),
        "two factors, coded covariate": (partial(panel, "t", ways=2), "y ~ guess + x | unit + period"),
        "instruments, coded treatment": (partial(sim.instrument_study, "t", size=10**6), "y ~ x | guess ~ z + z2"),
        "instruments and one factor, coded treatment": (
            partial(sim.instrument_study, "t", size=10**6, effects=True),
            "y ~ x | unit | guess ~ z + z2",
        ),
        "Poisson, two factors": (partial(sim.count_panel, levels=50_000, rows=20), "guess ~ t + x | unit + period"),
    }
    for work, (make, naive) in cases.items():
        arguments = sim.label(make(random), random, 10_000) | {"cluster": "unit"}
        function = "fepois" if arguments["family"] == "poisson" else "feols"
        peer = ask(settings.peers, function, dict(arguments["data"]), runs=2, fml=naive, vcov={"CRV1": "unit"})
        yield against(work, arguments, peer["ms"])


def calls(settings: Settings) -> Iterator[Row]:
    for size in (10_000, 1_000_000):
        yield from after_the_fit(dg.datasets.simulate(size, 500, seed=5))
    for size in (10_000, 3_000_000):
        data = dg.datasets.simulate(size, 0).drop(columns=["y", "R", "pi"])
        draw = partial(dg.draw_sample, FORMULA, data, "p_llm", 500)
        yield beside(f"`draw_sample`, {size:,} rows", draw, "`smf.logit`", partial(logit, NAIVE, data))
    if (data := speeches(settings)) is not None:
        shares = partial(dg.prevalence, "topic", data, ["nli_10k", "nli_1k", "nli_zero"], "R", by="year")
        coded = data.assign(code=pd.factorize(data["nli_10k"])[0])
        work = "`prevalence` of topics by year, three predictions (sotu)"
        yield beside(work, shares, "`smf.mnlogit`", lambda: smf.mnlogit("code ~ democrat", coded).fit(disp=0).bse)
    yield from of_units(500)
    yield from of_units(50_000)
    yield from of_texts()


def after_the_fit(data: pd.DataFrame) -> Iterator[Row]:
    fit, naive = partial(dg.dsl_glm, FORMULA, data, "y_llm"), lambda: smf.logit(NAIVE, data).fit(disp=0)
    ours, theirs, rows = fit(), naive(), f"{len(data):,} rows"
    pairs = {
        "fit and `summary()`": (lambda: str(fit().summary()), lambda: str(naive().summary())),
        "`get_margeff()`": (lambda: ours.get_margeff().margeff_se, lambda: theirs.get_margeff().margeff_se),
        "`predict(rows)`": (lambda: ours.predict(data), lambda: theirs.predict(data)),
    }
    for work, (job, reference) in pairs.items():
        yield beside(f"{work}, {rows}", job, "statsmodels'", reference)
    yield beside(f"`avg_slopes()`, {rows}", ours.avg_slopes, "its `get_margeff()`", pairs["`get_margeff()`"][1])
    yield beside(f"`prevalence`, {rows}", lambda: dg.prevalence("y", data, "y_llm", by="x3"), "`smf.logit`", naive)


def of_units(number: int) -> Iterator[Row]:
    random = np.random.default_rng(0)
    documents, table = units.simulate(random, number)
    documents, options = units.draw(documents, "two-stage", max(600, number // 25), random)
    fit = partial(
        dg.dsl_glm, "y ~ mean(t) + x", documents, "llm", family="ols", unit="unit", unit_data=table, **options
    )

    def uncorrected() -> Any:
        means = documents.groupby("unit")["llm"].mean().reset_index().merge(table, on="unit")
        return smf.ols("y ~ llm + x", means).fit(cov_type="HC0").bse

    yield beside(f"`unit=`, {len(documents):,} documents in {number:,} units", fit, "`groupby`, `smf.ols`", uncorrected)


def many_tweets(size: int, labels: int) -> pd.DataFrame:
    """Distinct documents, each the start of its row's text and the end of another's."""
    tweets = dg.datasets.load_sentiment(text=True)
    rows, ends = (tweets.sample(size, replace=True, random_state=seed, ignore_index=True) for seed in (0, 1))
    texts = [a[: len(a) // 2] + b[len(b) // 2 :] for a, b in zip(rows["text"], ends["text"], strict=True)]
    return with_labels(rows.assign(text=texts), labels)


def fit_texts(data: pd.DataFrame, text: Any = "text") -> Any:
    return dg.dsl_glm(SENTIMENT[0], data, SENTIMENT[1][:2], "R", text=text).bse


def of_texts() -> Iterator[Row]:
    data, turns = many_tweets(10_000, 400), count()

    def first_fit() -> Any:
        data.loc[0, "text"] = f"turn {next(turns)}"  # so that it finds nothing to reuse
        return fit_texts(data)

    reference = "`TfidfVectorizer`", lambda: TfidfVectorizer().fit_transform(data["text"])
    yield beside("`text=`, 10,000 tweets", first_fit, *reference)
    yield beside("the same again", partial(fit_texts, data), *reference)


def parquet(_: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for part in range(10):
            dg.datasets.simulate(1_000_000, 500, seed=part).to_parquet(f"{folder}/{part}.parquet")
        yield beside(
            "`dsl_glm` on Dask, 10,000,000 rows",
            lambda: dg.dsl_glm(FORMULA, dd.read_parquet(folder), "y_llm", "R").bse,
            "`pd.read_parquet` and the fit in memory",
            lambda: dg.dsl_glm(FORMULA, pd.read_parquet(folder), "y_llm", "R").bse,
        )


def growth(_: Settings) -> Iterator[Row]:
    random = np.random.default_rng(6)
    studies = {
        "200,000 rows": lambda k: sim.family_study("logit", random, 200_000 * k),
        "5,000 clusters of 20": lambda k: sim.cluster_study(random, 5000 * k, 20),
        "5,000 fixed effects of 20": lambda k: sim.panel_study("t", random, 5000 * k, 20, 2),
    }
    for work, study in studies.items():
        fits = {k: partial(dg.dsl_glm, **sim.label(study(k), random, 2000 * k)) for k in (1, 10)}
        times = best_times({"time": fits[1], "on ten times as many": fits[10]})
        yield {"table": work, **times, "ratio": times["on ten times as many"] / times["time"]}


def memory(_: Settings) -> Iterator[Row]:
    data = dg.datasets.simulate(5_000_000, 1000)
    jobs: dict[str, Job] = {
        "`dsl_glm`": lambda: dg.dsl_glm(FORMULA, data, "y_llm", "R").bse,
        "`ppi_glm`": lambda: dg.ppi_glm(FORMULA, data, "y_llm", "R").bse,
        "`smf.logit`": partial(logit, NAIVE, data),
    }
    for work, job in jobs.items():
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"call": work, "MB": peak / 1e6, "design matrices": peak / (len(data) * 5 * 8)}


def million_texts() -> Row:
    data, started = many_tweets(1_000_000, 1000), time.process_time()
    fit_texts(data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"documents": f"{len(data):,}", "seconds": time.process_time() - started, "GB": peak / 1e9}


def text_memory(_: Settings) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
        yield fresh.submit(million_texts).result()


TABLES = (logits, models, panels, calls, parquet, growth, memory, text_memory)
