"""What a result on units reports and keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from units import draw, simulate

import debiasglm as dg


def test_the_summary_counts_units_and_documents_and_judges_the_documents_predictions(drawn):
    documents, _, fit = drawn()
    text = " ".join(str(fit().summary()).split())
    assert "No. Observations: 200" in text
    assert f"No. Documents: {len(documents)}" in text
    assert f"No. Labelled Documents: {documents.t.count()}" in text
    assert "llm against t" in text


@pytest.mark.parametrize("design", ["uniform", "two-stage", "whole"])
def test_power_counts_documents_and_foresees_a_larger_sample(design):
    random = np.random.default_rng(0)
    documents, units = simulate(random, 2000)

    def fit(data, options):
        return dg.dsl_glm("mean(t) ~ x", data, "llm", family="ols", unit="unit", unit_data=units, **options)

    some, options = draw(documents, design, 2400, random)
    result, now = fit(some, options), some.t.count()
    forecast = result.power([now, 7200, len(documents)])["x"]
    later = [result, fit(*draw(documents, design, 7200, random)), fit(documents, {"labeled": True})]
    assert_allclose(forecast, [each.bse["x"] for each in later], rtol=0.2)


def test_a_saved_result_is_whole_and_holds_no_id_or_text(drawn, tmp_path):
    documents, units, fit = drawn()
    named = documents.assign(unit=documents.unit.map("Secretville {}".format), body="confidential words")
    result = fit("y ~ mean(t) + x", named, unit_data=units.assign(unit=units.unit.map("Secretville {}".format)))
    result.save(tmp_path / "fit")
    loaded = dg.load(tmp_path / "fit")
    assert str(loaded.summary()) == str(result.summary())
    pd.testing.assert_frame_equal(loaded.compare(), result.compare())
    pd.testing.assert_frame_equal(loaded.power([600, 1200]), result.power([600, 1200]))
    for content in (pickle.dumps(result), (tmp_path / "fit").read_bytes()):
        assert b"Secretville" not in content and b"confidential" not in content


def test_new_units_are_predicted_from_columns_named_as_typed(drawn):
    result = drawn()[2]()
    assert_allclose(result.predict(pd.DataFrame({"mean(t)": [0.5], "x": [2.0]})), result.params @ [1, 0.5, 2])
    assert len(drawn()[2]("mean(t) ~ x").fittedvalues) == 200
    assert_allclose(result.fit(cov_type="HC0").params, result.params)


def test_a_result_outlives_the_callers_functions_and_edits_of_the_unit_table(drawn, tmp_path):
    _, units, fit = drawn()
    result = fit("mean(t) ~ x + mean(shorten(words))", eval_env={"shorten": np.sqrt})
    expected = fit("mean(t) ~ x + mean(np.sqrt(words))", cluster="region")
    units["x"] = 0.0
    assert_allclose(result.fittedvalues, expected.fittedvalues, atol=0.01)
    assert_allclose(result.fit(cov_type="cluster", cov_kwds={"groups": "region"}).bse, expected.bse)
    result.save(tmp_path / "fit")
    assert_allclose(dg.load(tmp_path / "fit").power([900]), result.power([900]))
