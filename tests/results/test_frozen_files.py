"""Files in every format that has been released must open with the numbers that they were saved with.

Those named py311 were saved under Python 3.11 and pandas 2, from calls that today's reader refuses or reads otherwise.
Never rewrite them. When the format's version rises, run this module as a script to add that version's files.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.io.archive import VERSION

FOLDER = Path(__file__).parent / "frozen"
NEW_ROWS = pd.DataFrame({"x1": [-1, 0.5], "x2": [0.3, -0.4], "x3": [0, 1], "g": ["b", "a"], "y": [1, 0], "hours": 2})
NEW_ROWS = NEW_ROWS.assign(stance=["Pro", "anti"], big=[1, 0])


def numbers(res):
    tables = {
        "tidy": res.tidy(),
        "cov_params": res.cov_params(),
        "compare": res.compare(),
        "effective_n": res.effective_n,
        "prediction": res.get_prediction(NEW_ROWS).summary_frame(),
    }
    return {name: table.to_numpy().tolist() for name, table in tables.items()}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pickle")), ids=lambda path: path.stem)
def test_a_frozen_file_opens_whole(path):
    res, expected = dg.load(path), json.loads(path.with_suffix(".json").read_text())
    for name, table in numbers(res).items():
        assert_allclose(table, expected[name], rtol=1e-7, err_msg=name)  # SciPy's t quantiles vary by release
    assert f"{np.ravel(res.params)[0]:.4f}" in str(res.summary())
    # The correction for a predicted covariate is rebuilt by today's estimator.
    assert_allclose(res.get_margeff().margeff, expected["margeff"], rtol=0.05 if "covariate" in path.stem else 1e-6)
    again = pickle.loads(pickle.dumps(res))  # in today's format
    assert_allclose(again.get_margeff().margeff, res.get_margeff().margeff)
    for refitted in (res.fit(cov_type="HC0"), again.fit(cov_type="HC0")):
        assert refitted.tidy().index.equals(res.tidy().index)
        assert (np.abs(refitted.params - res.params) < res.bse).all(axis=None)


def test_the_current_format_has_frozen_files():
    assert list(FOLDER.glob(f"format{VERSION}_*.pickle"))


def write_files():
    data = dg.datasets.simulate(n=400, n_labeled=200).drop(columns="p_llm")
    rows = np.arange(len(data))
    data = data.assign(g=np.array(["a", "b", "c"])[rows % 3], school=rows % 40, hours=1 + rows % 2)
    data = data.assign(grade=data.y + data.x3, grade_llm=data.y_llm + data.x3)
    formula, counts = "y ~ np.log(x1 + 9) + center(x2) + C(g)", sm.families.NegativeBinomial(alpha=0.5)
    results = {
        "patsy": dg.dsl_glm(formula, data, "y_llm", "R", "pi", cluster="school"),
        "formulaic": dg.ppi_glm(formula, data, "y_llm", engine="formulaic"),
        "mnlogit": dg.ppi_glm("grade ~ x1", data, "grade_llm", family="mnlogit", weights="hours"),
        "ordinal": dg.dsl_glm("grade ~ x1", data, "grade_llm", family="ordinal"),
        "covariate": dg.dsl_glm("x3 ~ y + x2", data, {"y": "y_llm"}, family=counts, exposure="hours"),
        "text_covariate": dg.dsl_glm(
            "x3 ~ y * g.str.len()",
            data.assign(g=[g * hours for g, hours in zip(data.g, data.hours, strict=True)]),
            {"y": "y_llm"},
        ),
        "instruments": dg.dsl_glm(
            "grade ~ x1 | x2 ~ z", data.eval("z = x2 + x4"), "grade_llm", family="ols", strata="g"
        ),
        "units": dg.dsl_glm("mean(y) ~ hours", data, {"y": "y_llm"}, family="ols", unit="school"),
    }
    for name, res in results.items():
        path = FOLDER / f"format{VERSION}_{name}.pickle"
        with path.open("xb") as file:
            res.save(file)
        expected = numbers(res) | {"margeff": res.get_margeff().margeff.tolist()}
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_files()
