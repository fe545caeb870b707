"""Results in the packages that people use with statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary2 import summary_col

import debiasglm as dg

pytestmark = pytest.mark.filterwarnings("ignore:.*get_categories:DeprecationWarning")  # between two other packages


@pytest.fixture(scope="module")
def data():
    data = dg.datasets.simulate(n=1200, n_labeled=300)
    random = np.random.default_rng(1)
    data["g"] = random.choice(["north", "south", "west"], len(data))
    data["hours"] = random.uniform(1, 2, len(data))
    data["wave"] = random.integers(3, size=len(data))
    data["grade"], data["grade_llm"] = data.y + data.x3, data.y_llm + data.x3
    data.loc[:9, "x2"] = np.nan
    return data


@pytest.fixture(scope="module")
def results(data):
    return [
        dg.ppi_glm("y ~ x1 + x2", data, "y_llm"),
        dg.dsl_glm("y ~ x1 + x2", data, "y_llm", weights="hours"),
        dg.dsl_glm("x4 ~ x1 + y", data, {"y": "y_llm"}, family="ols", absorb="g"),
        dg.dsl_glm("grade ~ x1", data, "grade_llm", family="ordinal"),
    ]


def assert_shows(text, results):
    for res in results:
        assert f"{res.params['x1']:.3f}" in text
        assert f"({res.bse['x1']:.3f})" in text
        assert str(res.n_labeled) in text


def test_summary_col(results):
    table = summary_col(results, "%.3f", stars=True, info_dict={"Labels": lambda res: res.n_labeled})
    assert_shows(table.as_text(), results)
    assert "R-squared" not in table.as_text()


def test_stargazer(results):
    table = pytest.importorskip("stargazer.stargazer").Stargazer(results)
    table.add_line("Labels", [res.n_labeled for res in results])
    for text in (table.render_latex(), table.render_html()):
        assert_shows(text, results)
        assert "1190" in text
        assert "Residual" not in text


def test_maketables(results):
    maketables = pytest.importorskip("maketables")
    table = maketables.ETable(results, custom_model_stats={"Labels": [res.n_labeled for res in results]})
    assert_shows(table.make(type="tex"), results)
    assert results[0].params.index.name is None


def test_the_classes_of_mnlogit_are_a_column_each(data):
    res = dg.dsl_glm("grade ~ x1 + x2", data, "grade_llm", family="mnlogit")
    pages = [
        summary_col(res.equations, "%.3f").as_text(),
        pytest.importorskip("stargazer.stargazer").Stargazer(res.equations).render_latex(),
        pytest.importorskip("maketables").ETable(res.equations).make(type="tex"),
    ]
    for page in pages:
        assert all(f"{value:.3f}" in page for value in (*res.params.loc["x1"], *res.bse.loc["x2"]))
    assert "grade=2" in pages[0]


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(("family", "term"), [("logit", "x1"), ("logit", "center(x1)"), ("ols", "center(x1)")])
def test_average_slopes_equal_get_margeff(marginaleffects, data, engine, family, term):
    res = dg.dsl_glm(f"y ~ {term} + x2 + C(g)", data, "y_llm", family=family, engine=engine)
    slopes = marginaleffects.avg_slopes(res).sort("term", "contrast")
    expected = res.get_margeff().summary_frame().loc[[term, "x2"]]
    assert slopes["term"].to_list() == ["g", "g", "x1", "x2"]
    assert_allclose(slopes["estimate"][2:], expected["dy/dx"], rtol=1e-4)
    assert_allclose(slopes["std_error"][2:], expected["Std. Err."], rtol=1e-2)
    kept = data.dropna(subset="x2")
    change = res.predict(kept.assign(g="south")).mean() - res.predict(kept.assign(g="north")).mean()
    assert slopes["estimate"][0] == pytest.approx(change)


@pytest.mark.parametrize("family", ["mnlogit", "ordinal"])
def test_average_slopes_by_class(marginaleffects, data, family):
    res = dg.dsl_glm("grade ~ x1 + x2", data, "grade_llm", family=family)
    slopes, expected = marginaleffects.avg_slopes(res).sort("term", "group"), res.get_margeff()
    assert_allclose(slopes["estimate"], expected.margeff.ravel(), atol=1e-5)
    assert_allclose(slopes["std_error"], expected.margeff_se.ravel(), rtol=1e-2)


def test_average_slopes_with_exposure_and_integer_levels(marginaleffects, data):
    res = dg.ppi_glm("grade ~ x1 + C(wave)", data, "grade_llm", family="poisson", exposure="hours")
    slopes = marginaleffects.avg_slopes(res).sort("term", "contrast")
    assert slopes["term"].to_list() == ["wave", "wave", "x1"]
    assert slopes["estimate"][-1] == pytest.approx(res.get_margeff().margeff[-1], rel=1e-4)
    assert marginaleffects.avg_predictions(res)["estimate"][0] == pytest.approx(res.predict().mean())


def test_averages_by_a_column_outside_the_model(marginaleffects, data):
    data = data.assign(y_llm=data.y_llm.astype(object).mask(data.index % 50 == 0, "refused"))
    res = dg.dsl_glm("y ~ x1", data, "y_llm")
    expected = res.predict(data).groupby(data.wave).mean()
    assert_allclose(marginaleffects.avg_predictions(res, by="wave")["estimate"], expected)


@pytest.mark.parametrize("formula", ["y ~ np.exp(x1) + g", "y ~ center(x1) + g"])
def test_new_rows_are_never_cut_to_the_labelled_ones(marginaleffects, data, formula):
    res = dg.dsl_glm(formula, data, "y_llm")
    with pytest.raises(dg.errors.DataError, match="drops the rows on which 'y'"):
        marginaleffects.avg_predictions(res, newdata=data)
    found = marginaleffects.avg_predictions(res, newdata=data[["x1", "g"]])["estimate"][0]
    assert found == pytest.approx(res.predict().mean())
    assert res.model.formula == formula


def test_predictions_on_a_grid(marginaleffects, data):
    res = dg.dsl_glm("y ~ center(x1) + C(g)", data, "y_llm")
    from marginaleffects.datagrid import datagrid
    from marginaleffects.predictions import predictions

    grid = datagrid(model=res, x1=[0.0, 1.0], g="west")
    expected = res.predict({"x1": [0, 1], "g": ["west", "west"]})
    assert_allclose(predictions(res, newdata=grid)["estimate"], expected)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("x3 ~ y + x1", {"pred": {"y": "y_llm"}}, "known on labelled rows only"),
        ("y ~ x1", {"pred": "y_llm", "weights": "hours"}, "survey weights"),
        ("y ~ x1", {"pred": "y_llm", "absorb": "g", "family": "ols"}, "fixed effects"),
    ],
)
def test_marginaleffects_is_refused_where_it_would_be_wrong(marginaleffects, data, formula, options, reason):
    with pytest.raises(dg.errors.OptionError, match=reason):
        marginaleffects.avg_slopes(dg.dsl_glm(formula, data, **options))


def test_compare_exports(results):
    pytest.importorskip("tabulate")
    table = results[0].compare()
    for text in (table.to_latex(float_format="%.3f", escape=True), table.to_markdown(floatfmt=".3f")):
        assert "Expert-only SE" in text
        assert f"{results[0].params['x1']:.3f}" in text
