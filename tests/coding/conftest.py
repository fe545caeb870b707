import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def drawn():
    """200 documents on a shuffled index with repeats, 40 of them drawn."""
    random = np.random.default_rng(0)
    table = {
        "doc": [f"{number:03}" for number in range(200)],
        "body": [f"text {number}" for number in range(200)],
        "truth": random.choice(["Health", "Tax", "None"], 200),
        "llm": random.choice(["Health", "Tax"], 200),
        "R": random.permutation(200) < 40,
        "pi": 0.2,
    }
    return pd.DataFrame(table, random.integers(50, size=200))


@pytest.fixture
def filled(drawn):
    """The sheet of two coders who make no mistake."""
    import debiasglm as dg

    sheet = dg.coding_sheet(drawn, id="doc", show="body", code="topic", coders=["A", "B"], overlap=0.25, seed=1)
    return sheet.assign(topic=sheet["doc"].map(drawn.set_index("doc")["truth"]))
