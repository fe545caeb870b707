import numpy as np
import pandas as pd
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.sm_exceptions import ValueWarning

import debiasglm as dg
from debiasglm.errors import DataError, DebiasWarning, NoSolutionError, OptionError


@pytest.fixture
def res(study):
    return dg.dsl_glm("y ~ x + z + C(g)", study, "y_llm", "R")


def test_default_inference_is_t_on_the_labels(res):
    assert res.df_resid == res.n_labeled - 5
    assert_allclose(res.pvalues, 2 * stats.t.sf(res.tvalues.abs(), res.df))
    assert_allclose(res.conf_int(0.2)[1], res.params + stats.t.ppf(0.9, res.df) * res.bse)
    tidy = res.tidy(0.2)
    assert_allclose(tidy, np.column_stack([res.params, res.bse, res.tvalues, res.pvalues, res.conf_int(0.2)]))
    assert res.t_test("x = 0").pvalue == pytest.approx(res.pvalues["x"])
    assert res.wald_test("x = 0").pvalue == pytest.approx(res.pvalues["x"])
    assert res.cov_params(column="x") == pytest.approx(res.bse["x"] ** 2)
    with pytest.raises(OptionError, match="alpha=95"):
        res.conf_int(95)


@pytest.mark.parametrize("name", ["llf", "aic", "bic", "prsquared", "llr_pvalue", "resid_pearson", "rsquared"])
def test_likelihood_statistics_say_why_they_are_absent(res, name):
    with pytest.raises(AttributeError, match=f"has no {name}: .*(likelihood|true values)"):
        getattr(res, name)


@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e6, 1e12])
def test_joint_tests_ignore_units(study, res, unit):
    scaled = dg.dsl_glm("y ~ x + z + C(g)", study.assign(x=study.x * unit), "y_llm", "R")
    expected = res.wald_test("x = 0, z = 0")
    found = scaled.wald_test("x = 0, z = 0")
    assert (found.statistic, found.df_num) == (pytest.approx(expected.statistic, rel=1e-6), 2)
    assert scaled.wald_test("x = z, x = -z").statistic == pytest.approx(expected.statistic, rel=1e-3)


def test_repeated_constraints_count_once(res):
    with pytest.warns(ValueWarning, match="Only 1 of the 2"):
        assert res.wald_test("x = 0, 2 * x = 0").pvalue == pytest.approx(res.pvalues["x"])


def test_statsmodels_global_engine_plays_no_part(res, study, monkeypatch):
    expected = res.wald_test_terms().table
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    pd.testing.assert_frame_equal(res.wald_test_terms().table, expected)
    assert res.t_test("C(g)[T.b] = 0").pvalue == pytest.approx(res.pvalues["C(g)[T.b]"])


def test_a_term_of_mnlogit_is_tested_in_all_classes(study):
    res = dg.ppi_glm("grade ~ x + C(g)", study, "grade_llm", "R", family="mnlogit")
    table = res.wald_test_terms().table
    assert table.df_constraint.to_dict() == {"Intercept": 3, "C(g)": 6, "x": 3}
    assert table.statistic["x"] == pytest.approx(res.wald_test("y2_x, y3_x, y4_x").statistic)
    assert res.tidy().loc[("3", "x"), "estimate"] == res.params.loc["x", 1]
    assert res.effective_n.index.equals(res.compare().index)


@pytest.mark.parametrize("family", ["mnlogit", "ordinal"])
def test_intervals_for_classes(study, family):
    res = dg.ppi_glm("grade ~ x", study, "grade_llm", "R", family=family)
    table = res.get_prediction({"x": [0, 12]}).summary_frame()
    assert list(table.index[:2]) == [(0, "1"), (0, "2")]
    assert ((table.ci_lower >= 0) & (table.ci_lower < table.predicted) & (table.ci_upper <= 1)).all()
    assert_allclose(table.se[0], res.get_prediction({"x": [0]}, average=True).se[0])


def test_new_rows_as_people_bring_them(res, study):
    expected = res.predict(study[:3])
    messy = study[:3].assign(g=study.g[:3].str.upper() + " ", x=study.x[:3].astype(str))
    pd.testing.assert_series_equal(res.predict(messy), expected)
    assert res.predict(study.iloc[0]).item() == pytest.approx(expected.iloc[0])
    assert res.predict(study.iloc[0].to_dict()).item() == pytest.approx(expected.iloc[0])
    gap = study[:3].assign(x=[np.nan, 0, 1])
    assert res.predict(gap).isna().tolist() == [True, False, False]
    assert res.get_prediction(gap).summary_frame().isna().sum(axis=1).tolist() == [4, 0, 0]
    assert res.predict(study[:0]).empty
    with pytest.raises(DataError, match="missing on 1 row"):
        res.get_prediction(gap, average=True)
    with pytest.raises(DataError, match="no column 'x'"):
        res.predict(study.drop(columns="x"))
    with pytest.raises(OptionError, match="log link"):
        res.predict(study, exposure=2)


def test_editing_a_member_leaves_the_result_alone(res):
    before = str(res.summary())
    for member in (res.params, res.bse, res.cov_params(), res.effective_n, res.compare(), res.tidy()):
        member.iloc[:] = 0
    assert str(res.summary()) == before


def test_editing_the_frame_leaves_the_result_alone(study):
    def fit(data):
        return dg.dsl_glm("score ~ x + topic", data, {"topic": "topic_llm"}, "R", family="ols", weights="hours")

    expected, res = fit(study.copy()), fit(study)
    study.loc[:, ["score", "x", "hours"]] = np.nan
    study.loc[:, ["topic", "topic_llm", "R"]] = 0
    assert str(res.summary()) == str(expected.summary())
    pd.testing.assert_frame_equal(res.compare(), expected.compare())
    pd.testing.assert_series_equal(res.fit(cov_type="HC0").bse, expected.fit(cov_type="HC0").bse)


def test_compare_holds_the_two_ordinary_fits(study):
    table = dg.ppi_glm("y ~ x + z", study, "y_llm", "R", cov_type="HC0").compare()
    for name, formula, rows in (
        ("LLM-only", "y_llm ~ x + z", study),
        ("Expert-only", "y ~ x + z", study[study.R == 1]),
    ):
        expected = smf.logit(formula, rows).fit(cov_type="HC0", disp=0)
        assert_allclose(table[[name, f"{name} SE"]], np.column_stack([expected.params, expected.bse]), rtol=1e-6)


def test_a_learner_does_not_change_what_the_llm_said(study):
    learner = pytest.importorskip("sklearn.linear_model").LogisticRegression()
    plain, learnt = (dg.dsl_glm("y ~ x", study, "y_llm", "R", learner=choice) for choice in ("auto", learner))
    pd.testing.assert_frame_equal(learnt.compare().iloc[:, :2], plain.compare().iloc[:, :2])
    pd.testing.assert_frame_equal(learnt.agreement, plain.agreement)


def test_compare_says_why_a_fit_is_absent(study):
    res = dg.dsl_glm("y ~ x", study.assign(rating=study.y_llm * 40 + study.z), "rating", "R")
    with pytest.warns(DebiasWarning, match="LLM-only columns are NaN"):
        table = res.compare()
    assert table.isna().all().tolist() == [True, True, False, False, False, False]
    assert "scale" in table.attrs["reasons"]["LLM-only"]


@pytest.mark.parametrize(("outcome", "family", "mean"), [("y", "logit", "binary"), ("grade", "mnlogit", "macro")])
def test_agreement_equals_scikit_learn(study, outcome, family, mean):
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(3)
    study["pi"] = np.where(study.x > 0, 0.5, 0.15)
    study["R"] = random.random(len(study)) < study.pi
    refused = random.random(len(study)) < 0.05
    study["said"] = study[f"{outcome}_llm"].astype(object).mask(refused, "I cannot say")
    res = dg.dsl_glm(f"{outcome} ~ x", study, "said", "R", "pi", family=family, features="z")
    rows = study[study.R & ~refused]
    pair, options = (rows[outcome], rows[f"{outcome}_llm"]), {"sample_weight": 1 / rows.pi}
    expected = [
        metrics.accuracy_score(*pair, **options),
        metrics.precision_score(*pair, average=mean, **options),
        metrics.recall_score(*pair, average=mean, **options),
        metrics.cohen_kappa_score(*pair, **options),
        np.nan,
        refused.sum(),
    ]
    assert list(res.agreement.index) == ["said"]
    assert_allclose(res.agreement.drop(columns="variable").loc["said"], expected)


def test_agreement_of_scores_and_covariates(study):
    res = dg.dsl_glm("score ~ topic", study, {"score": ["score_llm", "x"], "topic": "topic_llm"}, "R", family="ols")
    rows, table = study[study.R == 1], res.agreement
    assert table.variable.to_dict() == {"score_llm": "score", "x": "score", "topic_llm": "topic"}
    assert_allclose(table.correlation[:2], rows[["score_llm", "x"]].corrwith(rows.score))
    assert table.accuracy["topic_llm"] == pytest.approx((rows.topic == rows.topic_llm).mean())


def test_effective_n_is_the_labels_alone_when_predictions_are_unused(study, res):
    assert_allclose(dg.ppi_glm("y ~ x", study, "y_llm", "R", lam=0).effective_n, res.n_labeled, rtol=1e-6)
    assert (res.effective_n > 1.3 * res.n_labeled).all()


def test_fit_without_a_change_is_the_result(res, capsys):
    assert res.fit(disp=0, maxiter=1000, method="newton") is res
    assert capsys.readouterr().out == ""
    res.fit(disp=1)
    assert "solved" in capsys.readouterr().out


def test_fit_options(study, res):
    plain = dg.dsl_glm("y ~ x + z + C(g)", study, "y_llm", "R", cov_type="HC0")
    pd.testing.assert_frame_equal(res.fit(cov_type="HC0").tidy(), plain.tidy())
    pd.testing.assert_frame_equal(plain.fit(cov_type="default").tidy(), res.tidy())
    assert_allclose(res.fit(use_t=False).pvalues, 2 * stats.norm.sf(res.tvalues.abs()))
    assert res.use_t and not plain.use_t and plain.fit(use_t=True).use_t
    with pytest.raises(NoSolutionError, match="maxiter=1"):
        res.fit(maxiter=1)
    median, upper = (dg.ppi_glm("score ~ x", study, "score_llm", "R", family="quantile", q=q) for q in (None, 0.8))
    pd.testing.assert_series_equal(median.fit(q=0.8).params, upper.params)


def test_fit_takes_groups_of_all_rows_or_of_the_kept_ones(study):
    study.loc[study.index[::9], "x"] = np.nan
    study["state"] = "s" + study.state.astype(str)
    options = {"formula": "y ~ x", "data": study, "pred": "y_llm", "labeled": "R", "subset": study.z > 1.3}
    res, expected = dg.ppi_glm(**options), dg.ppi_glm(**options, cluster="state")
    kept = study.state[study.x.notna() & (study.z > 1.3)]
    for groups in ("state", study.state, study.state.to_numpy(), kept, kept[::-1], list(kept), kept.to_frame()):
        found = res.fit(cov_type="cluster", cov_kwds={"groups": groups})
        pd.testing.assert_frame_equal(found.tidy(), expected.tidy())
    assert (found.df_resid, found.cov_type) == (29, "cluster")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "nonrobust"}, "not available"),
        ({"cov_type": "cluster"}, "needs the clusters"),
        ({"cov_type": "hac-panel", "cov_kwds": {"time": 1}}, "clusters by unit"),
        ({"cov_type": "HAC"}, "maxlags"),
        ({"cov_kwds": {"group": 1}}, "Did you mean 'groups'"),
        ({"cov_kwds": {"groups": [1, 2, 3]}}, "has 3 values"),
        ({"cov_kwds": {"groups": np.ones((1500, 3))}}, "one or two"),
        ({"method": "bgfs"}, "Did you mean 'bfgs'"),
        ({"method": "l1"}, "penalised"),
        ({"maxitre": 5}, "Did you mean 'maxiter'"),
        ({"maxiter": 0}, "above zero"),
        ({"q": 0.3}, "quantile"),
    ],
)
def test_fit_refuses_what_it_cannot_honour(res, options, message):
    with pytest.raises(OptionError, match=message):
        res.fit(**options)
