"""A repetition's fits are those of the public functions on the same rows."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import debiasglm as dg
from debiasglm.study.repetition import Repetition

MODELS = {
    "logit": ("y ~ x1 + x2", "y_llm", {}),
    "hc0": ("y ~ x1 + x2", "y_llm", {"cov_type": "HC0"}),
    "formulaic": ("y ~ x1 + C(x3)", "y_llm", {"engine": "formulaic"}),
    "several": ("y ~ x1 + x2", ["y_llm", "p_llm"], {}),
    "features": ("y ~ x1 + x2", "y_llm", {"features": "x4"}),
    "text": ("y ~ x1 + x2", "y_llm", {"text": "body"}),
    "probit": ("y ~ x1", "y_llm", {"family": "probit"}),
    "weights": ("z ~ x1", "z_llm", {"family": "ols", "weights": "w"}),
    "cluster": ("z ~ x1", "z_llm", {"family": "ols", "cluster": "group"}),
    "offset": ("z ~ x1", "z_llm", {"family": "ols", "offset": "time"}),
    "exposure": ("k ~ x1", "k_llm", {"family": "poisson", "exposure": "time"}),
    "gamma": ("size ~ x1", "size_llm", {"family": "gamma"}),
    "mnlogit": ("level ~ x1", "level_llm", {"family": "mnlogit"}),
    "ordinal": ("level ~ x1", "level_llm", {"family": "ordinal"}),
    "quantile": ("z ~ x1", "z_llm", {"family": "quantile", "q": 0.3}),
    "covariate": ("z ~ y * x1", {"y": "y_llm"}, {"family": "ols"}),
    "both": ("z ~ y + x1", {"y": "y_llm", "z": "z_llm"}, {"family": "ols"}),
}


@pytest.fixture
def seen(monkeypatch, table):
    """The frame that each scheme of labelling produced, for the estimates (False) and the intervals (True)."""
    frames, labels = {}, Repetition.labels

    def record(self, scheme, n):
        labeled, pi = labels(self, scheme, n)
        frame = table.iloc[self.draw.rows].assign(R=labeled, pi=pi)
        if self.draw.clusters is not None:
            frame["group"] = self.draw.clusters
        frames[scheme, self.for_intervals] = frame
        return labeled, pi

    monkeypatch.setattr(Repetition, "labels", record)
    return frames


def public_fit(method, frame, formula, pred, options):
    main = pred[0] if isinstance(pred, list) else pred
    plain = {name: value for name, value in options.items() if name not in ("features", "text")}
    function, pred, options = {
        "ppi_original": (dg.ppi_glm, main, plain | {"lam": 1}),
        "ppi": (dg.ppi_glm, pred, plain),
        "dsl_raw": (dg.dsl_glm, main, plain | {"learner": None}),
    }.get(method, (dg.dsl_glm, pred, options))
    hidden = {name: frame[name].where(frame["R"]) for name in (pred if isinstance(pred, dict) else formula.split()[:1])}
    return function(formula, frame.assign(**hidden), pred, "R", "pi", **options)


@pytest.mark.parametrize("model", MODELS)
def test_estimates_and_intervals_equal_the_public_calls(run, seen, table, model):
    formula, pred, options = MODELS[model]
    study = run(formula=formula, pred=pred, n_labeled=300, n_total=1000, reps=1, alpha=0.1, **options)
    # The learner of a predicted covariate has a ridge on the design, whose basis is here that of the whole table.
    close = 1e-3 if isinstance(pred, dict) else 1e-5
    complete = dg.dsl_glm(formula, table, pred, labeled=True, **options).tidy()
    assert study.reference.index.equals(complete.index)
    np.testing.assert_allclose(study.reference, complete["estimate"], rtol=1e-6)

    for method in ("ppi_original", "ppi", "dsl_raw", "dsl", "dsl_designed"):
        scheme = "designed" if method == "dsl_designed" else "uniform"
        fit, resampled = (
            public_fit(method, seen[scheme, purpose], formula, pred, options) for purpose in (False, True)
        )
        assert (fit.nobs, fit.n_labeled) == (resampled.nobs, resampled.n_labeled) == (1000, 300)
        np.testing.assert_allclose(study.estimates.loc[method].iloc[0], fit.tidy()["estimate"], atol=close)
        ends, terms = resampled.tidy(alpha=0.1), study.by_term.query("method == @method")
        np.testing.assert_allclose(terms["width"], ends["upper"] - ends["lower"], rtol=10 * close)
        assert terms["coverage"].tolist() == study.reference.between(ends["lower"], ends["upper"]).tolist()

    compared = public_fit("dsl", seen["uniform", False], formula, pred, options).compare()
    np.testing.assert_allclose(study.estimates.loc["expert"].iloc[0], compared["Expert-only"], atol=1e-5)
    # A quantile's smoothing follows the number of labels, which the LLM-only fit of a benchmark does not have.
    tolerance = 0.05 if model == "quantile" else 1e-5
    np.testing.assert_allclose(study.estimates.loc["llm"].iloc[0], compared["LLM-only"], atol=tolerance)


@pytest.mark.parametrize("text", [None, "body"])
def test_the_designed_sample_has_the_chances_of_draw_sample(run, seen, text):
    run(pred=["y_llm", "p_llm"], n_total=1000, reps=1, methods="dsl_designed", text=text)
    for for_intervals in (False, True):
        frame = seen["designed", for_intervals]
        drawn = dg.draw_sample(
            "y ~ x1 + x2", frame.drop(columns=["y", "R", "pi"]), ["y_llm", "p_llm"], n=200, text=text
        )
        np.testing.assert_allclose(frame["pi"], drawn["pi"], rtol=1e-4)


def test_a_learner_is_that_of_dsl_glm(run, seen):
    learner = GaussianNB()
    study = run(reps=1, methods="dsl", learner=learner, intervals=False)
    frame = seen["uniform", False]
    fit = public_fit("dsl", frame, "y ~ x1 + x2", "y_llm", {"learner": learner})
    assert abs(fit.params - public_fit("dsl", frame, "y ~ x1 + x2", "y_llm", {}).params).max() > 1e-3
    np.testing.assert_allclose(study.estimates.loc["dsl"].iloc[0], fit.params, atol=1e-5)
