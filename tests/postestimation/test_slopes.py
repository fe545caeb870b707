"""Average slopes and predictions, against statsmodels' predictions on changed rows and against a known truth."""

import io

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

import debiasglm as dg
from debiasglm.errors import DataError, FewLabelsWarning, OptionError

RIGHT = "x * topic + np.log(z) + I(x**2) + x:g + g"
MODELS = {
    "logit": ("y", smf.logit),
    "probit": ("y", smf.probit),
    "ols": ("score", smf.ols),
    "poisson": ("visits", smf.poisson),
    "gamma": ("cost", lambda *both: smf.glm(*both, family=sm.families.Gamma(sm.families.links.Log()))),
    "quantile": ("score", smf.quantreg),
    "mnlogit": ("grade", smf.mnlogit),
    "ordinal": ("grade", lambda *both: OrderedModel.from_formula(*both, distr="logit")),
}


def changes(predict, data):
    """Each row's slopes and contrasts, by hand."""
    found = {
        name: (predict(data.eval(f"{name} = {name} + 1e-4")) - predict(data.eval(f"{name} = {name} - 1e-4"))) / 2e-4
        for name in "xz"
    }
    found["topic"] = predict(data.assign(topic=1)) - predict(data.assign(topic=0))
    return found | {f"g[{g} - a]": predict(data.assign(g=g)) - predict(data.assign(g="a")) for g in "bc"}


@pytest.mark.parametrize("family", MODELS)
def test_every_family_against_statsmodels_predictions(make_study, family):
    (outcome, model), data = MODELS[family], make_study(n=600, share=0.5)
    res = dg.dsl_glm(f"{outcome} ~ {RIGHT}", data, f"{outcome}_llm", "R", family=family)
    theirs = model(f"{outcome} ~ {RIGHT}", data)
    info = patsy.dmatrix(RIGHT, data).design_info
    designs = {}

    def averages(flat):
        def predict(rows):
            key = pd.util.hash_pandas_object(rows[["x", "z", "topic", "g"]]).sum()
            if key not in designs:
                designs[key] = np.asarray(patsy.dmatrix(info, rows))[:, int(family == "ordinal") :]
            params = flat.reshape(res.params.shape, order="F")
            return np.reshape(theirs.predict(params, designs[key]), (len(rows), -1))

        by_hand = changes(predict, data)
        return np.concatenate([*(by_hand[name].mean(axis=0) for name in order), predict(data).mean(axis=0)])

    slopes, mean = res.avg_slopes(), res.avg_predictions()
    order = list(slopes.params.index.unique(0))
    assert sorted(order) == ["g[b - a]", "g[c - a]", "topic", "x", "z"]
    flat = np.ravel(res.params, order="F")
    assert_allclose([*slopes.params, *mean.params], averages(flat), rtol=1e-5, atol=1e-8)
    gradient = approx_fprime(flat, averages, 1e-5, centered=True)
    expected = gradient @ res.cov_params().to_numpy() @ gradient.T
    assert_allclose([*slopes.bse, *mean.bse], np.sqrt(np.diag(expected)), rtol=1e-4)
    assert_allclose(slopes.cov_params(), expected[: len(slopes.params), : len(slopes.params)], rtol=1e-3, atol=1e-8)


def test_groups_weights_and_exposure(study):
    study.loc[study.index[::40], "x"] = np.nan
    study["wave"] = np.where(study.k > 1, "late", "early")
    options = {"family": "poisson", "weights": "w", "exposure": "hours", "subset": study.z > 1.2}
    res, kept = dg.ppi_glm(f"visits ~ {RIGHT}", study, "visits_llm", "R", **options), study.query("z > 1.2").dropna()

    def by_group(values):
        return (values * kept.w).groupby([kept.wave, kept.g]).sum() / kept.w.groupby([kept.wave, kept.g]).sum()

    expected = by_group(res.predict(kept))
    pd.testing.assert_series_equal(res.avg_predictions(by=["wave", "g"]).params, expected)
    slopes = res.avg_slopes(by=["wave", "g"])
    assert slopes.params.index.names == ["variable", "wave", "g"]
    for name, values in changes(res.predict, kept).items():
        assert_allclose(slopes.params[name], by_group(values), rtol=1e-5)


def test_plain_terms_agree_with_get_margeff(study):
    res = dg.dsl_glm("y ~ x + z + topic", study, {"y": "y_llm", "topic": "topic_llm"}, "R", cluster="state")
    assert_allclose(res.avg_slopes().tidy(), res.get_margeff(dummy=True).tidy(), rtol=1e-3)
    mean = res.get_prediction(average=True)
    assert_allclose(res.avg_predictions().tidy()[["estimate", "se"]], [[mean.predicted[0], mean.se[0]]], rtol=1e-6)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_splines_jumps_and_baselines(study, engine):
    study["flag"] = study.z > 2
    base = "Treatment(2)" if engine == "patsy" else "contr.treatment(2)"
    formula = f"score ~ bs(x, df=4) + k + I(k > 1) + C(w, {base}) + flag + I(hours > 1)"
    res = dg.dsl_glm(formula, study, "score_llm", "R", family="ols", engine=engine)
    found, inner = res.avg_slopes(), study.assign(x=study.x.clip(study.x.min() + 1e-6, study.x.max() - 1e-6))
    slope = (res.predict(inner.eval("x = x + 5e-7")) - res.predict(inner.eval("x = x - 5e-7"))).mean() / 1e-6
    expected = {"x": slope, "k": res.params["k"], "flag": res.params.filter(like="flag").item()}
    expected |= {f"w[{level} - 2]": res.params.filter(like=f"[T.{level}]").item() for level in (1, 3)}
    assert found.params.to_dict() == pytest.approx(expected, rel=1e-4)
    assert "'hours'" in str(found.summary())
    with pytest.raises(OptionError, match="no slope for 'hours'"):
        res.avg_slopes("hours")


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_heavy_tails(study, unit):
    study["income"] = np.exp(3 * study.x) * unit
    res = dg.dsl_glm("score ~ np.log(income)", study, "score_llm", "R", family="ols")
    assert res.avg_slopes().params.item() == pytest.approx((res.params.iloc[1] / study.income).mean(), rel=1e-3)


def test_fixed_effects_cancel_from_the_slopes_of_least_squares(study):
    options = {"data": study, "pred": "score_llm", "labeled": "R", "family": "ols", "absorb": "state"}
    res = dg.dsl_glm("score ~ x * z", **options)
    expected = res.t_test([1, 0, study.z.mean()])
    assert_allclose(
        res.avg_slopes("x").tidy()[["estimate", "se"]], [[expected.effect.item(), expected.sd.item()]], 1e-6
    )
    with pytest.raises(OptionError, match="fixed effects"):
        res.avg_predictions()


def test_spellings_of_a_group_are_one_and_a_group_without_labels_has_no_error(study):
    study["typed"] = study.g.mask(study.k == 0, " " + study.g.str.upper())
    study["late"] = (study.R == 0) & (study.x > 1)
    res = dg.dsl_glm("y ~ x * topic", study, {"topic": "topic_llm"}, "R")
    assert_allclose(res.avg_predictions(by="typed").tidy(), res.avg_predictions(by="g").tidy())
    with pytest.warns(FewLabelsWarning, match="1 of 2 groups"):
        errors = res.avg_slopes(by="late").bse
    assert list(errors.index[errors.isna()]) == [("x", True)]  # a contrast of the topic needs no label


def test_a_term_that_reads_other_rows_is_refused(study):
    res = dg.dsl_glm("y ~ I(x - x.mean()) + center(z)", study, "y_llm", "R")
    assert res.avg_slopes("z").params.item() == pytest.approx(res.get_margeff().margeff[1])
    with pytest.raises(OptionError, match="depends on other rows"):
        res.avg_slopes()


def test_an_aggregate_moves_as_a_variable_of_the_units(study):
    states = pd.DataFrame({"state": range(30), "size": np.linspace(0, 3, 30), "south": np.arange(30) % 2})
    states["vote"] = study.groupby("state").topic.mean() * (1 + states["size"]) + np.sin(states.state) / 20
    states["coast"] = states.south.where(states.state > 2)
    options = {"family": "ols", "unit": "state", "unit_data": states}
    res = dg.dsl_glm("vote ~ mean(topic) * size", study, {"topic": "topic_llm"}, "R", **options)
    expected = res.params["mean(topic)"] + res.params["mean(topic):size"] * states.groupby("south")["size"].mean()
    assert_allclose(res.avg_slopes("mean(topic)", by="south").params, expected, rtol=1e-6)
    with pytest.raises(DataError, match="missing"):
        res.avg_slopes(by="coast")
    with pytest.raises(OptionError, match="needs the true 'mean"):  # every unit has labels, but none has all
        res.predict()


def test_a_loaded_result(study):
    res, file = dg.dsl_glm(f"y ~ {RIGHT}", study, {"topic": "topic_llm"}, "R"), io.BytesIO()
    res.save(file)
    loaded = dg.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.avg_slopes(by="g").tidy(), res.avg_slopes(by="g").tidy())
    with pytest.raises(DataError, match="'state'"):
        loaded.avg_predictions(by="state")


def test_intervals_cover_with_a_predicted_covariate(make_study):
    """The model overstates the topic where labels are scarce. The covariates stay fixed."""
    data, random = make_study(2000), np.random.default_rng(2)
    data["topic_llm"] = np.where(random.random(len(data)) < np.where(data.x < 0, 0.4, 0.1), 1, data.topic)
    data["pi"] = np.where(data.x < 0, 0.15, 0.3)

    def mean(rows):
        return expit(-0.5 + rows.topic + (0.2 + 0.8 * rows.topic) * rows.x)

    def average(values, by):
        return (values * data.w).groupby(by).sum() / data.w.groupby(by).sum()

    by_hand = changes(mean, data)
    truth = np.concatenate(
        [average(by_hand["x"], data.g), average(by_hand["topic"], data.g), average(mean(data), data.topic)]
    )
    covered = []
    for _ in range(100):
        drawn = data.assign(R=random.random(len(data)) < data.pi, y=(random.random(len(data)) < mean(data)) * 1)
        res = dg.ppi_glm("y ~ x * topic", drawn, {"topic": "topic_llm"}, "R", "pi", weights="w")
        limits = np.vstack([res.avg_slopes(by="g").conf_int(), res.avg_predictions(by="topic").conf_int()])
        covered.append((limits[:, 0] < truth) & (truth < limits[:, 1]))
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(covered, axis=0).min() > 0.88


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "xx"}, "Did you mean 'x'"),
        ({"variables": []}, "at least one"),
        ({"by": "stat"}, "Did you mean 'state'"),
        ({"by": "y"}, "labelled rows only"),
        ({"by": "gaps"}, "missing on"),
        ({"by": "x"}, "limit"),
    ],
)
def test_refusals(make_study, options, message):
    study = make_study(n=3000).eval("gaps = k.where(k > 0)")
    with pytest.raises(ValueError, match=message):
        dg.dsl_glm("y ~ x + z", study, "y_llm", "R").avg_slopes(**options)
