"""Formulas mean what they mean to statsmodels."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf
from scipy.stats import zscore

import debiasglm as dg
from debiasglm.errors import DataError, OptionError
from debiasglm.io.designs import design_from_plain, design_to_plain
from debiasglm.reading import Spec, read_sample
from debiasglm.reading.matrices import new_matrix

RIGHT_SIDES = [
    "x + size + x:k",
    "size:x + x - 1",
    "x * g + b",
    "g:C(k) + x:g",
    "0 + g + np.log(size)",
    "C(g, Treatment('north')) + C(k, Sum)",
    "bs(x, df=4) + center(size):b",
    "cr(x, df=3) - 1",
    "standardize(x) + I(center(size) ** 2) + I(k > 2)",
    "C(x > 0) * C(k // 2) + Q('size')",
    "C(pd.qcut(x, 3, labels=False)) + I(size - size.mean())",
    "I(g == 'east') + I(g.str.len() * x)",
    "C(pd.Series(np.where(x > 0, 'up', 'down'))) + pd.cut(size, [0, 2, 3, 99])",
]


@pytest.fixture
def ols(engine, monkeypatch):
    """statsmodels' own fit under the same engine."""
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    return lambda formula, data: smf.ols(formula, data).fit(cov_type="HC0")


@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_names_order_and_values_are_statsmodels(full, fit, ols, same, right):
    formula = f"tone ~ {right}"
    same(fit(full, formula, pred="tone_llm", labeled=True, family="ols", cov_type="HC0"), ols(formula, full))


@pytest.mark.parametrize("right", ["y * topic", "C(y) + np.log(tone):g", "bs(tone, df=4) + center(y)", "I(tone > 1)"])
def test_predicted_covariates_have_statsmodels_columns(full, fit, ols, same, right):
    pred = {name: f"{name}_llm" for name in ("y", "topic", "tone") if name in right}
    same(
        fit(full, f"out ~ {right}", pred=pred, labeled=True, family="ols", cov_type="HC0"), ols(f"out ~ {right}", full)
    )


@pytest.mark.parametrize("right", [right for right in RIGHT_SIDES if "qcut" not in right])
def test_new_rows_get_the_fitted_columns_after_saving(data, engine, right):
    layout = read_sample(Spec(f"y ~ {right}", "y_llm", engine=engine), data).layout
    plain = pickle.dumps(design_to_plain(layout.design, layout.codings, []))
    assert not any(module in plain for module in (b"debiasglm", b"patsy.", b"formulaic."))
    expected, copy = new_matrix(layout.design, layout.codings, data)[[5, 2]], pickle.loads(pickle.dumps(layout))
    for learnt in (
        (layout.design, layout.codings),
        (copy.design, copy.codings),
        design_from_plain(pickle.loads(plain), {}),
    ):
        np.testing.assert_allclose(new_matrix(*learnt, data.iloc[[5, 2]]), expected)


def test_new_rows_with_an_unseen_level_are_refused(data, fit):
    result = fit(data, "y ~ g + C(k // 2)")
    with pytest.raises(DataError, match="west"):
        result.predict(data.assign(g="west"))
    with pytest.raises(DataError, match="4"):
        result.predict(data.assign(k=8))


def test_engines_and_units_change_no_test_statistic(data):
    formula = "y ~ x * size + g"
    expected = dg.ppi_glm(formula, data, pred="y_llm").tvalues
    rescaled = data.assign(x=data.x * 1e9, size=data["size"] * 1e-7)
    np.testing.assert_allclose(dg.ppi_glm(formula, rescaled, pred="y_llm", engine="formulaic").tvalues, expected, 1e-6)


def test_the_callers_functions_and_variables(data, engine, same):
    def halved(values):
        return values / 2

    cutoff, extra, lookup = 2, data["size"].to_numpy(), pd.Series({"east": 1.0, "north": 4.0, "south west": 2.0})
    gaps = data.assign(x=data.x.mask(data.index % 9 == 0))
    result = dg.ppi_glm("y ~ halved(x) + I(k > cutoff) + extra + g.map(lookup)", gaps, pred="y_llm", engine=engine)
    ready = gaps.assign(x=halved(gaps.x), k=data.k > cutoff, size=extra, g=data.g.map(lookup))
    same(result, dg.ppi_glm("y ~ x + k + size + g", ready, pred="y_llm", engine=engine), names=False)


def test_another_frames_column_is_never_matched_to_the_wrong_rows(data, engine, same):
    other = data.sample(frac=1, random_state=0)
    inside = dg.ppi_glm("y ~ I(x * k)", other, pred="y_llm", engine=engine)
    same(dg.ppi_glm("y ~ I(x * other.k)", other, pred="y_llm", engine=engine), inside, names=False)
    with pytest.raises(DataError, match="outside the data"):
        dg.ppi_glm("y ~ I(x * data.k)", other, pred="y_llm", engine=engine)


def test_integers_do_not_overflow(data, fit, same):
    large = data.assign(k=data.k * 10**10, j=(data["size"] * 10**10).astype(int))
    for formula in ("y ~ k:j", "y ~ I(k ** 2)"):
        same(fit(large, formula), fit(large.astype({"k": float, "j": float}), formula))


def test_expressions_see_text_as_typed(data, fit, same):
    texts = data.assign(text=["A" + " " * k + "b\n" * (k % 2) for k in data.k])
    same(fit(texts, "y ~ text.str.len()"), fit(texts.assign(n=texts.text.str.len()), "y ~ n"), names=False)


def test_codes_count_unused_categories(data, fit, same):
    declared = data.assign(c=pd.Categorical(data.k**2, range(17)))
    same(fit(declared, "y ~ I(c.cat.codes)"), fit(data, "y ~ I(k ** 2)"), names=False)


def test_quoted_levels_match_any_spelling(data, fit, same):
    formula = "y ~ I(g == 'east') + I(k == '2')"
    brought = data.assign(g=data.g.str.title() + " ", k=data.k.astype(str))
    same(fit(brought, formula), fit(data, formula.replace("'2'", "2")), names=False)


@pytest.mark.parametrize(
    ("left", "name", "expression", "family"),
    [
        ("I(1 - y)", "y", lambda y: 1 - y, "logit"),
        ("I(y == 1)", "y", lambda y: y, "logit"),
        ("I(tone > 1)", "tone", lambda tone: 1.0 * (tone > 1), "logit"),
        ("I(2 * tone)", "tone", lambda tone: 2 * tone, "ols"),
        ("np.log(tone)", "tone", lambda tone: np.log(tone.where(tone > 0)), "ols"),
        ("I(topic == 'Sport')", "topic", lambda topic: 1.0 * (topic == "sport"), "logit"),
    ],
)
def test_an_expression_on_the_left_applies_to_the_prediction_too(data, fit, same, left, name, expression, family):
    pred = "p" if name == "y" else f"{name}_llm"
    ready = data.assign(v=expression(data[name]), v_llm=expression(data[pred]))
    expected = fit(ready, "v ~ x", pred="v_llm", family=family, learner=None)
    same(fit(data, f"{left} ~ x", pred=pred, family=family, learner=None), expected)


def test_a_prediction_of_the_expression_itself(data, fit, same):
    ready = data.assign(tone=5 * data.tone, high=data.tone > 1, high_llm=data.tone_llm > 1)
    same(fit(ready, "I(tone > 5) ~ x", pred="high_llm"), fit(ready, "high ~ x", pred="high_llm"))


def test_an_outcome_that_uses_other_rows_is_the_same_on_labelled_rows(data, fit, same):
    options = {"pred": {"y": "y_llm"}, "family": "ols"}
    expected = fit(data.assign(out=zscore(data.out)), "out ~ y", **options)
    same(fit(data, "I((out - out.mean()) / out.std(ddof=0)) ~ y", **options), expected)


def test_centring_a_predicted_outcome_moves_only_the_intercept(data, fit):
    plain, centred = (fit(data, f"{left} ~ x", pred="tone_llm", family="ols") for left in ("tone", "center(tone)"))
    np.testing.assert_allclose(plain.params - centred.params, [data.tone.mean(), 0], atol=1e-8)


@pytest.mark.parametrize("term", ["center(tone)", "standardize(tone * size)", "bs(tone, df=4)"])
def test_the_state_of_a_predicted_covariate_ignores_row_order(data, fit, same, term):
    options = {"formula": f"out ~ {term} + center(x)", "pred": {"tone": "tone_llm"}, "family": "ols"}
    same(fit(data.sort_values("size"), **options), fit(data, **options))


@pytest.mark.parametrize("term", ["I(tone - tone.mean())", "I(y / y.max())", "tone.rank()", "y:I(x - x.mean())"])
def test_a_predicted_covariate_may_not_use_other_rows(data, fit, term):
    name = "tone" if "tone" in term else "y"
    with pytest.raises(OptionError, match="uses other rows"):
        fit(data, f"out ~ {term}", pred={name: f"{name}_llm"}, family="ols")


@pytest.mark.parametrize("term", ["np.log(k - 1)", "np.sqrt(x)", "pd.cut(x, [-1, 0, 1])", "x.shift()"])
def test_a_transform_without_a_value_is_refused(data, fit, term):
    with pytest.raises(DataError, match=r"NaN or infinite|is missing"):
        fit(data, f"y ~ {term}")


@pytest.mark.parametrize(
    "term",
    [
        "tone.groupby(id).transform('mean')",
        "tone.groupby(id).cumsum()",
        "tone.shift(-1).fillna(0)",
        "I(tone > tone.median())",
    ],
)
@pytest.mark.parametrize("formula", ["out ~ {}", "{} ~ x"])
def test_aggregates_by_hand_are_sent_to_unit(data, fit, engine, term, formula):
    """No two labelled rows share an id, so on them each group's mean is the row's own value."""
    grouped = data.assign(id=data.R.cumsum())
    if engine == "formulaic" and not term.startswith("I("):  # its grammar has no bare chain of methods
        term = f"I({term})"
    with pytest.raises(OptionError, match=r"mean\(tone\).*unit="):
        fit(grouped, formula.format(term), pred={"tone": "tone_llm"}, family="ols")


def test_formulaics_hashed_factor_has_no_levels_to_check(full):
    formula = "out ~ x + hashed(g, levels=2) - 1"
    ours = dg.dsl_glm(formula, full, "tone_llm", True, family="ols", engine="formulaic")
    y, x = formulaic.model_matrix(formula, full)
    np.testing.assert_allclose(ours.params[x.columns], np.linalg.lstsq(x, y["out"])[0])
