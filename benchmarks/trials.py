"""Repeat fits on fresh draws, and sum up how near they came to the truth."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import debiasglm as dg

type Row = dict[str, Any]
#: For each method, a call that gives the estimates, their lower limits and their upper ones.
type Calls = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Settings:
    """The folder of published tables, the Python that has the peers, and a multiple of the usual draws."""

    data: Path | None
    peers: Path | None
    scale: float

    def draws(self, usual: int) -> int:
        return max(round(usual * self.scale), 2)

    def table(self, name: str, text: bool = False) -> pd.DataFrame | None:
        if self.data is None or not (path := self.data / f"{name}.csv").exists():
            return None
        table = pd.read_csv(path)
        return table.join(pd.read_csv(self.data / "texts" / f"{name}.csv.gz")) if text else table


def limits(result: Any) -> np.ndarray:
    return np.vstack([np.ravel(result.params, order="F"), np.asarray(result.conf_int()).T])


def both_methods(arguments: dict[str, Any], alone: bool = True, **options: Any) -> Calls:
    """The default fits, refitted with any `options`, and the expert-only estimates."""
    dsl = cache(lambda: dg.dsl_glm(**arguments))
    calls: Calls = {
        "dsl": lambda: limits(dsl().fit(**options)),
        "ppi": lambda: limits(dg.ppi_glm(**arguments).fit(**options)),
    }
    return calls | ({"alone": lambda: np.tile(dsl().compare()["Expert-only"], (3, 1))} if alone else {})


class Trials:
    """Each method's errors: by draw, then estimate or limit, then coefficient. A refused fit's are NaN."""

    def __init__(self, trial: Callable[[np.random.Generator], Calls], truth: Any, draws: int) -> None:
        truth, self.draws = np.ravel(truth), draws
        self.errors: dict[str, np.ndarray] = defaultdict(lambda: np.full((draws, 3, len(truth)), np.nan))
        for seed in range(draws):
            for method, call in trial(np.random.default_rng(seed)).items():
                errors = self.errors[method]
                with suppress(dg.errors.DebiasError):
                    errors[seed] = call() - truth

    def fitted(self, method: str, *others: str) -> np.ndarray:
        """A method's errors in the draws that it and the others could fit."""
        lacking = np.any([np.isnan(self.errors[each]).any(axis=(1, 2)) for each in (method, *others)], axis=0)
        return self.errors[method][~lacking]

    def refused(self, method: str) -> int:
        return self.draws - len(self.fitted(method))

    def coverage(self, method: str) -> np.ndarray:
        _, lower, upper = self.fitted(method).swapaxes(0, 1)
        return 100 * np.mean((lower <= 0) & (upper >= 0), axis=0)

    def width(self, method: str) -> float:
        """The median width over that of a normal interval with the true root mean squared error."""
        error, lower, upper = self.fitted(method).swapaxes(0, 1)
        return np.mean(np.median(upper - lower, axis=0) / (3.92 * np.sqrt(np.mean(error**2, axis=0))))

    def bias(self, method: str) -> float:
        error = self.fitted(method)[:, 0]
        return np.max(np.abs(error.mean(axis=0)) / error.std(axis=0))

    def gain(self, method: str, over: str = "alone") -> float:
        """The other's mean squared error over this method's, as a geometric mean over the coefficients."""
        ours, theirs = (np.mean(self.fitted(a, b)[:, 0] ** 2, axis=0) for a, b in ((method, over), (over, method)))
        return np.exp(np.mean(np.log(theirs / ours)))

    def row(self, *methods: str) -> Row:
        """The usual columns, with the methods side by side."""
        columns: dict[str, Callable[[str], str]] = {
            "coverage": lambda method: f"{self.coverage(method).mean():.1f}",
            "lowest": lambda method: f"{self.coverage(method).min():.1f}",
            "width": lambda method: f"{self.width(method):.2f}",
            "bias": lambda method: f"{self.bias(method):.2f}",
            "gain": lambda method: f"{self.gain(method):.2f}",
            "refused": lambda method: str(self.refused(method)),
        }
        if "alone" not in self.errors:
            del columns["gain"]
        return {"draws": self.draws} | {name: " / ".join(map(cell, methods)) for name, cell in columns.items()}
