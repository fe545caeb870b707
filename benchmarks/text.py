"""Measure what `text=` gains and what it costs.

    python benchmarks/text.py speed|memory|gain|useless|coverage [--data FOLDER] [--embeddings FOLDER] [--reps N]

The shipped tweets are always used. FOLDER may hold the published tables named in `PUBLISHED`, with their documents in
`texts/NAME.csv.gz`. The embeddings' folder may hold `NAME.npy`, a row for each row of the table.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import debiasglm as dg
from debiasglm.errors import DebiasWarning, IdentificationError

TWEETS = ("positive ~ np.log(words) + negation + contrast", ["llm_flan_base", "prob_flan_base"])
PUBLISHED = {
    "bills": ("gold ~ senate + democrat + dw1", ["llm_5shot", "llm_0shot", "prob_5shot", "prob_0shot"]),
    "politeness": (
        "gold ~ hedge + first_person_plural + direct_question + np.log(n_words)",
        ["llm_gpt4o", "llm_gpt35", "conf_gpt4o", "conf_gpt35"],
    ),
    "sotu": ("economy ~ I((year - 1985) / 10) + democrat + np.log(n_words)", ["economy_zero", "economy_1k"]),
}
type Row = dict[str, Any]


@dataclass(frozen=True)
class Corpus:
    """A table with a label and a text on every row."""

    name: str
    data: pd.DataFrame
    formula: str
    pred: list[str]
    embeddings: np.ndarray | None

    def truth(self) -> pd.Series:
        return dg.dsl_glm(self.formula, self.data, self.pred, labeled=True).params

    def fit(self, data: pd.DataFrame, n: int, seed: int, text: Any) -> Any:
        labeled = np.random.default_rng(seed).permutation(len(data)) < n
        return dg.dsl_glm(self.formula, data.assign(R=labeled), self.pred, "R", text=text)

    def error(self, n: int, reps: int, text: Any) -> float:
        """The geometric mean over the coefficients of the mean squared error. All texts get the same draws."""
        errors = repeated(lambda seed: self.fit(self.data, n, seed, text).params, reps) - self.truth()
        return float(np.exp(np.log((errors**2).mean()).mean()))


def repeated(trial: Callable[[int], pd.Series], reps: int) -> pd.DataFrame:
    """A row for each seed whose labels can identify the model."""
    rows = []
    for seed in range(reps):
        with suppress(IdentificationError):
            rows.append(trial(seed))
    return pd.DataFrame(rows)


def corpora(data: Path | None, embeddings: Path | None) -> Iterator[Corpus]:
    tables = {"tweets": (dg.datasets.load_sentiment(text=True), *TWEETS)}
    for name, model in PUBLISHED.items():
        if data and (texts := data / "texts" / f"{name}.csv.gz").exists():
            tables[name] = (pd.read_csv(data / f"{name}.csv").join(pd.read_csv(texts)), *model)
    for name, table in tables.items():
        path = embeddings and embeddings / f"{name}.npy"
        yield Corpus(name, *table, np.load(path) if path and path.exists() else None)


def gain(corpus: Corpus, reps: int) -> Iterator[Row]:
    """The squared error without the text over that with it."""
    plain = corpus.error(400, reps, None)
    texts = {"documents": "text", "embeddings": corpus.embeddings}
    yield {"labels": 400} | {k: plain / corpus.error(400, reps, t) for k, t in texts.items() if t is not None}


def useless(corpus: Corpus, reps: int) -> Iterator[Row]:
    """The squared error with the texts dealt to other rows, over that without them."""
    shuffled = corpus.data["text"].sample(frac=1, random_state=0).to_numpy()
    for n in (100, 400):
        yield {"labels": n, "cost": corpus.error(n, reps, shuffled) / corpus.error(n, reps, None)}


def coverage(corpus: Corpus, reps: int) -> Iterator[Row]:
    """Rows are drawn with replacement, so that the table is the population. Many documents then have copies."""
    truth = corpus.truth()

    def covers(n: int, seed: int) -> pd.Series:
        rows = corpus.data.sample(3000, replace=True, random_state=seed, ignore_index=True)
        limits = corpus.fit(rows, n, seed, "text").conf_int()
        return truth.between(limits[0], limits[1])

    for n in (100, 400):
        shares = repeated(partial(covers, n), reps).mean()
        yield {"labels": n, "mean": shares.mean(), "worst": shares.min()}


def enlarged(corpus: Corpus, size: int, n: int) -> pd.DataFrame:
    """Distinct documents, each the start of its row's text and the end of another's."""
    rows = corpus.data.sample(size, replace=True, random_state=0, ignore_index=True)
    ends = corpus.data["text"].sample(size, replace=True, random_state=1)
    texts = [own[: len(own) // 2] + other[len(other) // 2 :] for own, other in zip(rows["text"], ends, strict=True)]
    return rows.assign(text=texts, R=np.arange(size) < n)


def seconds(job: Callable[[], Any]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def speed(corpus: Corpus, reps: int) -> Iterator[Row]:
    """The best of five turns. Each turn's texts differ in one row, so that its first fit finds nothing to reuse."""
    for size, n in [(10_000, 400), (100_000, 20_000)]:
        data, turns = enlarged(corpus, size, n), []
        jobs = {
            "TfidfVectorizer": lambda data=data: TfidfVectorizer().fit_transform(data["text"]),
            "first fit": lambda data=data: dg.dsl_glm(corpus.formula, data, corpus.pred, "R", text="text").bse,
        }
        jobs["second fit"] = jobs["first fit"]
        for turn in range(5):
            data.loc[0, "text"] = f"turn {turn}"
            turns.append({name: seconds(job) for name, job in jobs.items()})
        best = pd.DataFrame(turns).min()
        yield {"rows": size, "labels": n, **best, "first/Tfidf": best["first fit"] / best["TfidfVectorizer"]}


def five_classes() -> float:
    """Seconds for 10,000 embeddings of 384 columns, with 1,000 labels."""
    random = np.random.default_rng(0)
    embeddings = random.normal(size=(10_000, 384))
    scores = embeddings @ random.normal(size=(384, 5)) / 10
    truth, answer = (scores + random.gumbel(size=(2, *scores.shape))).argmax(axis=2)
    data = pd.DataFrame({"y": truth, "llm": answer, "x": random.normal(size=10_000), "R": np.arange(10_000) < 1000})
    return seconds(lambda: dg.dsl_glm("y ~ x", data, "llm", "R", family="mnlogit", text=embeddings).bse)


def memory(corpus: Corpus, reps: int) -> Iterator[Row]:
    """The process's peak so far, table included."""
    data = enlarged(corpus, 1_000_000, 1000)
    taken = seconds(lambda: dg.dsl_glm(corpus.formula, data, corpus.pred, "R", text="text").bse)
    yield {"rows": len(data), "seconds": taken, "GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    measures = {measure.__name__: measure for measure in (speed, memory, gain, useless, coverage)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=measures)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--embeddings", type=Path)
    parser.add_argument("--reps", type=int, default=300)
    parser.add_argument("--corpora", nargs="+", choices=["tweets", *PUBLISHED])
    args = parser.parse_args()
    warnings.simplefilter("ignore", DebiasWarning)
    chosen = (each for each in corpora(args.data, args.embeddings) if each.name in (args.corpora or [each.name]))
    rows = ({"corpus": each.name} | row for each in chosen for row in measures[args.what](each, args.reps))
    print(pd.DataFrame(rows).round(3).to_string(index=False))
    if args.what == "speed":
        print(f"Embeddings with five classes: {five_classes():.2f} s")


if __name__ == "__main__":
    main()
