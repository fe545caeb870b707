import csv
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.errors import PastedLabelsWarning


def texts(res):
    return [" ".join(str(summary).split()) for summary in (res.summary(), res.summary2())]


def test_a_summary_says_how_the_fit_was_made(study):
    study["y"] = pd.Categorical.from_codes(study.y, ["ham", "spam"], ordered=True)
    study["y_llm"] = study.y_llm.map({0: "ham", 1: "spam"}).mask(np.arange(len(study)) % 50 == 1, "???")
    study.loc[study.index[::100], "x"] = np.nan
    res = dg.ppi_glm("y ~ x", study, "y_llm", "R", cluster="state", weights="w")
    for text in texts(res):
        for expected in (
            "Method: PPI++",
            "Modelled level: spam",
            "No. Observations: 1485",
            f"No. Labelled: {res.n_labeled}",
            "Dropped Rows: 15",
            f"Lambda: {res.estimate.details['lam']:.3f}",
            "No. Clusters: 30",
            "no usable answer on 30 rows",
            "commonest: '???' (30)",
            "Cluster: state; weights: w",
            f"{res.params['x']:.4f}",
            "P>|t|",
        ):
            assert expected in text


def test_fixed_effects_and_the_clusters_they_imply(study):
    study["author"] = np.arange(len(study)) // 10
    for text in texts(dg.dsl_glm("score ~ x", study, "score_llm", "R", family="ols", absorb=["g", "author"])):
        assert "g (3 levels), author (150 levels)" in text
        assert "clustered by author" in text
        assert "Learner: auto" in text


def test_a_summary_explains_a_small_gain(study):
    study["noise"] = np.random.default_rng(0).permutation(study.y_llm)
    assert "say little about the labels" in texts(dg.dsl_glm("y ~ x", study, "noise", "R"))[0]
    res = dg.dsl_glm("y ~ x", study.assign(R=study.R.where(np.arange(len(study)) % 2 == 0, 0)), "y_llm", "R")
    assert "say little" not in texts(res)[0]
    assert f"precision of about {res.effective_n.median():,.0f}" in texts(res)[0]
    assert re.search("wider .* The default", texts(dg.ppi_glm("y ~ x", study, "noise", "R", lam=1))[0])
    assert "Most rows are labelled" in texts(dg.dsl_glm("y ~ x", study, "y_llm", np.arange(len(study)) % 20 > 0))[0]
    assert "ordinary fit" in texts(dg.dsl_glm("y ~ x", study, "y_llm", True))[0]


@pytest.mark.parametrize("fit", [dg.dsl_glm, dg.ppi_glm])
@pytest.mark.parametrize("options", [{}, {"cluster": "state"}, {"weights": "w"}])
def test_the_stated_gain_is_that_in_compare(make_study, fit, options):
    res = fit("y ~ x + z", make_study(share=0.1), "y_llm", "R", **options)
    table = res.compare()
    narrower = 1 - (table["Corrected SE"] / table["Expert-only SE"]).median()
    assert f"{narrower:.0%} narrower than from the labels alone" in texts(res)[0]


@pytest.mark.filterwarnings("ignore::debiasglm.errors.FewLabelsWarning")
@pytest.mark.parametrize("limit", ["clusters differ", "could not be read", "rows are the limit"])
def test_a_limit_other_than_accuracy_is_named_and_no_count_promised(make_study, limit):
    study, random = make_study(n=3000, share=0.1), np.random.default_rng(5)
    study["group"] = random.integers(12, size=len(study))
    study["score"] += 3 * random.normal(size=12)[study.group]
    study["said"] = study.score + random.normal(0, 0.05, len(study))
    if limit == "could not be read":
        study.loc[random.random(len(study)) < 0.9, "said"] = np.nan
    cluster = "group" if limit == "clusters differ" else None
    text = texts(dg.dsl_glm("score ~ 1", study, "said", "R", family="ols", cluster=cluster))[0]
    assert limit in text
    assert not re.search("say little|precision of about|Effective Labels", text)


def test_a_rare_class_makes_the_gain_rough(study):
    study["y"] = ((study.x > 1.9) & (study.k > 0)).astype(int)
    text = texts(dg.dsl_glm("y ~ z", study.assign(y_llm=(study.x > 1.9) * 1), "y_llm", "R"))[0]
    assert f"y is 1 on only {study.y @ study.R} of the labelled rows" in text
    assert not re.search("say little|precision of about", text)


def test_instruments_and_strata(study):
    study["tone"] = study.z + np.random.default_rng(9).normal(size=len(study))
    res = dg.dsl_glm("score ~ x | tone ~ z", study, "score_llm", "R", family="ols", strata="g")
    first = smf.ols("tone ~ x + z", study).fit(cov_type="HC0")
    assert res.first_stage_f.to_dict() == {"tone": pytest.approx(first.tvalues["z"] ** 2, rel=0.1)}
    assert f"first-stage F is {res.first_stage_f['tone']:,.1f} for tone" in texts(res)[0]
    assert "No. Strata: 3" in texts(res)[0]
    expected = res.params["Intercept"] + study[["x", "tone"]] @ res.params[["x", "tone"]]
    assert_allclose(res.fittedvalues, expected)
    assert_allclose(res.avg_slopes().tidy(), res.tidy()[1:], rtol=1e-5)
    assert_allclose(res.get_margeff().margeff, res.params[1:])
    assert_allclose(res.predict(study[["x", "tone"]]), expected)


def test_the_text_is_evidence_but_no_prediction(study):
    study["body"] = np.where(study.y == 1, "good and fine ", "bad and poor ") + study.g
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R", text="body")
    assert list(res.agreement.index) == ["y_llm"]
    assert "text was used" in texts(res)[0]


def test_a_summary_says_when_a_prediction_was_calibrated(study):
    study["rating"] = study.y_llm * 40 + study.z
    assert "were calibrated" in texts(dg.ppi_glm("y ~ x", study, "rating", "R"))[0]
    assert "calibrated" not in texts(dg.ppi_glm("y ~ x", study, "y_llm", "R", lam=1))[0]


def test_warnings_stay_in_the_summary(study, monkeypatch):
    monkeypatch.setattr("debiasglm.fitting.record.warn_if_few", lambda fit: ["Too few."])
    with pytest.warns(PastedLabelsWarning):
        res = dg.dsl_glm("y ~ x", study.assign(y_llm=study.y.where(study.R == 1, study.y_llm)), "y_llm", "R")
    for text in texts(res):
        assert "Warning: Too few." in text
        assert "Warning: y_llm equals the label" in text


def test_summary_arguments(study):
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R", cov_type="HC0")
    for summary in (res.summary, res.summary2):
        text = str(summary(yname="Vote", xname=["Base", "Income"], title="Table 1", alpha=0.1))
        assert all(word in text for word in ("Vote", "Income", "Table 1", "[0.05", "P>|z|"))
        assert f"{res.conf_int(0.1).iloc[1, 0]:.3f}"[:-1] in text
    assert res.summary2().tables[1].loc["x", "Coef."] == res.params["x"]
    assert res._repr_html_() == res.summary().as_html()


@pytest.mark.parametrize("family", ["mnlogit", "logit"])
def test_users_text_stays_text(study, family):
    level = r"z<b>R&D, 5%_$\x{^~#"
    study["g"] = study.g.replace("c", level)
    for name in ("y", "y_llm"):
        study[name] = pd.Categorical.from_codes(study[name], ["a", level], ordered=True)
    res = dg.dsl_glm("y ~ g", study.rename(columns={"y_llm": "<b>_%"}), "<b>_%", "R", family=family)
    first = res.summary(title="<b>_%")
    for summary in (first, res.summary2(title="<b>_%"), res.get_margeff().summary()):
        for page in (summary.as_html(), summary._repr_html_(), first.tables[1].as_html()):
            assert "<b>" not in page
            assert "z&lt;b&gt;R&amp;D" in page
        for page in (summary.as_latex(), summary._repr_latex_(), first.tables[1].as_latex_tabular()):
            assert r"z\textless{}b\textgreater{}R\&D, 5\%\_\$\textbackslash{}x\{\textasciicircum{}" in page
            assert not re.search(r"(?<!\\)[%_#]", page.replace("%\\caption", ""))
        assert level in summary.as_text()
    assert any(row[0].strip() == f"g[T.{level}]" for row in csv.reader(first.as_csv().splitlines()))
