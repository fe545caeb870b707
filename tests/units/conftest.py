import numpy as np
import pytest
from units import draw, simulate

import debiasglm as dg


@pytest.fixture(scope="session")
def _tables():
    random = np.random.default_rng(0)
    documents, units = simulate(random, 200, 12)
    size = len(documents)
    topic = np.where(documents.t == 1, "war", random.choice(["tax", "farm"], size))
    guess = np.where(random.random(size) < 0.8, topic, random.choice(["war", "tax", "farm"], size))
    tone = random.normal(size=200)[documents.unit] + random.normal(size=size)
    documents = documents.assign(topic=topic, topic_llm=guess, tone=tone, tone_llm=tone + random.normal(0, 0.5, size))
    units = units.assign(w=random.uniform(1, 3, 200), party=random.choice(["left", "right"], 200), z=units.x + units.y)
    return documents.assign(words=random.integers(5, 50, size)), units.assign(won=1 * (units.y > 0.4))


@pytest.fixture
def tables(_tables):
    """Documents with every true value, and their units."""
    return tuple(table.copy() for table in _tables)


@pytest.fixture
def drawn(tables):
    """Documents of which some have their true values, their units, and a function that fits them."""

    def make(design="two-stage", n=500):
        documents, options = draw(tables[0], design, n, np.random.default_rng(1))
        documents.loc[documents.t.isna(), ["topic", "tone"]] = np.nan

        def fit(formula="y ~ mean(t) + x", data=documents, pred=None, method=dg.dsl_glm, **changes):
            shared = {"family": "ols", "unit": "unit", "unit_data": tables[1]} | options
            return method(formula, data, pred or {"t": "llm"}, **shared | changes)

        return documents, tables[1], fit

    return make
