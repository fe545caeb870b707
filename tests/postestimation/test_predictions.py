"""The ways to say which rows to predict for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import debiasglm as dg
from debiasglm.errors import DataError, OptionError


def test_row_labels_name_the_table_and_each_row_has_its_test(study):
    res = dg.dsl_glm("score ~ x", study, "score_llm", "R", family="ols", cov_type="HC0")
    found = res.get_prediction({"x": [-0.1, 0.2]}, row_labels=["low", "high"])
    assert list(found.summary_frame().index) == ["low", "high"]
    design = np.array([[1, -0.1], [1, 0.2]])
    expected = (design @ res.params - 0.1) / np.sqrt(np.diag(res.cov_params(design)))
    assert_allclose(found.t_test(0.1), [expected, 2 * stats.norm.sf(np.abs(expected))], rtol=1e-6)


def test_a_series_is_a_column_if_it_has_the_variables_name_and_else_a_row(study):
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R")
    expected = res.predict(study[5:8])
    pd.testing.assert_series_equal(res.predict(study.x[5:8]), expected)
    pd.testing.assert_series_equal(res.predict(study.iloc[5]), expected[:1])


@pytest.mark.parametrize("is_new", [True, False])
def test_a_passed_offset_or_exposure_replaces_the_models(study, is_new):
    res = dg.dsl_glm("visits ~ x", study, "visits_llm", "R", family="poisson", exposure="hours")
    exog, rate = study if is_new else None, np.exp(res.params["Intercept"] + res.params["x"] * study.x)
    assert_allclose(res.predict(exog), rate * study.hours)
    assert_allclose(res.predict(exog, exposure=1), rate)
    assert_allclose(res.predict(exog, offset=study.z, exposure=2), 2 * rate * np.exp(study.z))
    assert_allclose(res.get_prediction(exog, exposure=1, average=True).predicted, rate.mean())
    with pytest.raises(DataError, match="above zero"):
        res.predict(exog, exposure=0)
    with pytest.raises(OptionError, match="a number for each"):
        res.predict(exog, exposure=[1, 2])


def test_a_series_of_exposures_is_matched_by_its_index(study):
    res = dg.dsl_glm("visits ~ x", study, "visits_llm", "R", family="poisson", exposure="hours")
    assert_allclose(res.predict(study[["x"]], exposure=study.hours[::-1]), res.predict(study))
    with pytest.raises(DataError, match="include the column 'hours' or pass exposure="):
        res.predict(study[["x"]])
