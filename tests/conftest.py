import inspect
import os
from pathlib import Path

import pytest
lazy import numpy as np  # lazily, so that the setting below comes first
lazy import pandas as pd
lazy import statsmodels.formula.api as smf
lazy from scipy.special import expit

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel instead

SHARED = Path(os.environ.get("DEBIASGLM_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_table():
    """Read one of the published tables that are not distributed with the package, or skip."""

    def read(name):
        path = SHARED / f"{name}.csv"
        if not path.exists():
            pytest.skip(f"{name}.csv is other people's data; set DEBIASGLM_DATA to the folder that holds it")
        return pd.read_csv(path)

    return read


@pytest.fixture(scope="session")
def marginaleffects():
    """The package, unless it fails on a plain statsmodels fit too, as 0.6.1 does with Polars 2."""
    module = pytest.importorskip("marginaleffects")
    plain = smf.ols("y ~ x", pd.DataFrame({"x": [0.5, 1.5, 2.0, 4.0], "y": [1.0, 3.0, 2.0, 5.0]})).fit()
    try:
        module.avg_slopes(plain)
    except Exception as error:
        pytest.skip(f"marginaleffects fails on a plain statsmodels fit: {error!r:.100}")
    return module


def simulate_study(n=1500, share=0.25, seed=0):
    """True values of every kind on every row, each with a biased prediction; `R` marks a uniform sample."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=n), random.uniform(1, 4, n)
    g, k = random.choice(["a", "b", "c"], n), random.poisson(2, n)
    topic = (random.random(n) < expit(x - 0.5)).astype(int)
    eta = -0.6 + 0.5 * x + 0.15 * z + 0.4 * (g == "b") + 0.8 * topic - 0.1 * k
    hours = random.uniform(0.5, 2, n)
    true = {
        "y": (random.random(n) < expit(eta)).astype(int),
        "score": eta + random.normal(size=n),
        "visits": random.poisson(hours * np.exp(eta)),
        "cost": random.gamma(4, np.exp(eta) / 4),
        "grade": np.digitize(eta + random.logistic(size=n), [-1, 0.3, 1.5]) + 1,
        "topic": topic,
    }
    wrong = random.random(n) < 0.25 * expit(2 * x)
    guesses = {f"{name}_llm": np.where(wrong, random.permutation(values), values) for name, values in true.items()}
    design = {"R": (random.permutation(n) < share * n).astype(int), "w": random.integers(1, 4, n)}
    others = {"x": x, "z": z, "g": g, "k": k, "hours": hours, "state": random.integers(30, size=n)}
    return pd.DataFrame(true | guesses | design | others, index=np.arange(n) * 3 + 7)


@pytest.fixture(scope="session")
def make_study():
    return simulate_study


@pytest.fixture
def study():
    return simulate_study()


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request):
    return request.param


@pytest.fixture
def concrete_kinds():
    """The package's public classes that implement an abstraction, so that a battery can show that it has them all."""

    def kinds(base):
        below = {kind for own in base.__subclasses__() for kind in {own} | kinds(own)}
        ours = (kind for kind in below if kind.__module__.startswith("debiasglm.") and kind.__name__[0] != "_")
        return {kind for kind in ours if not inspect.isabstract(kind)}

    return kinds
