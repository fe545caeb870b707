import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import debiasglm as dg

TOPICS = np.array(["economy", "health", "sport"])


@pytest.fixture
def full():
    """Every true value, a noisy prediction of each, and a uniform sample of 400 of the 2,000 rows in R."""
    random, n = np.random.default_rng(7), 2000
    data = pd.DataFrame({"x": random.normal(size=n), "k": random.integers(1, 5, n), "b": random.random(n) < 0.4})
    data["g"] = random.choice(["east", "north", "south west"], n)
    data["size"] = np.round(np.exp(random.normal(1, 0.5, n)), 3)
    data["y"] = (random.random(n) < expit(data.x - 0.3 * data.k + 0.5)).astype(int)
    data["p"] = expit(3 * data.y - 1.5 + random.normal(size=n))
    data["y_llm"] = (data.p > 0.5).astype(int)
    topic = np.digitize(data.x + random.logistic(size=n), [-0.7, 0.9])
    data["topic"] = TOPICS[topic]
    data["topic_llm"] = TOPICS[np.where(random.random(n) < 0.8, topic, random.integers(3, size=n))]
    data["tone"] = np.exp(0.3 * data.x + 0.3 * random.normal(size=n))
    data["tone_llm"] = data.tone + 0.3 * random.normal(size=n)
    data["out"] = data.x + data.y + data.tone + topic + random.normal(size=n)
    data["R"] = (random.permutation(n) < 400).astype(int)
    return data


@pytest.fixture
def data(full):
    """The same table as a study has it, with true values on the labelled rows only."""
    return full.assign(**{name: full[name].where(full.R == 1) for name in ("y", "topic", "tone")})


@pytest.fixture
def fit(engine):
    """dsl_glm under each engine, on a default model."""

    def fit(data, formula="y ~ x + g + C(k) + b", **options):
        return dg.dsl_glm(formula, data, **{"pred": "y_llm", "labeled": "R", "engine": engine} | options)

    return fit


@pytest.fixture
def same():
    """Assert that two fits have the same estimates and standard errors and, by default, the same names."""

    def same(left, right, names=True, rtol=1e-7):
        assert not names or list(left.params.index) == list(right.params.index)
        np.testing.assert_allclose(left.params, right.params, rtol=rtol, atol=1e-9)
        np.testing.assert_allclose(left.bse, right.bse, rtol=rtol)

    return same
