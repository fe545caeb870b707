import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import debiasglm as dg
from debiasglm.errors import DataError, IdentificationError, OptionError
from debiasglm.planning.aggregates import Documents
from debiasglm.planning.sizes import Sizes
from debiasglm.planning.two_stage import two_stage_draw

DRAWN = {"labeled": "R", "pi": "pi", "pi_unit": "pi_unit"}


@pytest.fixture(scope="module")
def study():
    """300 counties of 1 to about 60 documents, on which the model errs alike."""
    random, count = np.random.default_rng(0), 300
    x, county = random.normal(size=count), np.repeat(np.arange(count), random.geometric(1 / 12, count))
    t = 1.0 * (random.random(len(county)) < expit(x / 2 + 1.2 * random.normal(size=count))[county])
    llm = 1.0 * (random.random(len(county)) < expit(4.5 * t - 2 + random.normal(size=count)[county]))
    y = np.bincount(county, t) / np.bincount(county) + x / 4 + random.normal(size=count) / 4
    counties = pd.DataFrame(
        {"county": np.arange(count), "x": x, "y": y, "won": 1 * (y > 0.5), "state": np.arange(count) // 30}
    )
    words = np.array(["peace", "war"])
    columns = {"county": county, "t": t, "llm": llm, "topic": words[t.astype(int)], "said": words[llm.astype(int)]}
    return pd.DataFrame(columns), counties


def draw(study, formula="y ~ mean(t) + x", n=401, pred=None, **options):
    options = {"family": "ols", "seed": 0, "unit": "county", "unit_data": study[1]} | options
    return dg.draw_sample(formula, study[0], pred or {"t": "llm"}, n, **options)


@pytest.mark.parametrize(
    ("formula", "pred", "family", "least"),
    [
        ("y ~ mean(t) + x", {"t": "llm"}, "ols", 2),
        ("y ~ sum(t) + x | state", {"t": "llm"}, "ols", 2),
        ("y ~ mean(topic == 'war') * x", {"topic": "said"}, "ols", 2),
        ("y ~ mean(t) + sum(topic == 'war')", {"t": "llm", "topic": "said"}, "ols", 2),
        ("mean(t) ~ x", "llm", "logit", 1),
        ("I(100 * mean(t)) ~ x | state", "llm", "ols", 1),
        ("sum(t) ~ x", "llm", "poisson", 1),
    ],
)
def test_a_draw_without_labels_is_fitted_near_the_truth(study, formula, pred, family, least):
    documents, counties = study
    drawn = draw((documents.drop(columns=["t", "topic"]), counties), formula, 601, pred, family=family)
    units = drawn.groupby("county").agg(
        rows=("R", "size"), labels=("R", "sum"), due=("pi", "sum"), pi=("pi_unit", "first"), ways=("pi_unit", "nunique")
    )
    reached = units[units["labels"] > 0]
    assert drawn["R"].sum() == 601 and (units["ways"] == 1).all() and units["pi"].sum() == pytest.approx(len(reached))
    assert (reached["labels"] >= np.minimum(least, reached["rows"])).all()
    np.testing.assert_allclose(reached["due"] / reached["pi"], reached["labels"])
    options = {"family": family, "unit": "county", "unit_data": counties}
    fit = dg.dsl_glm(formula, drawn.assign(**documents[["t", "topic"]]), pred, **DRAWN, **options)
    truth = dg.dsl_glm(formula, documents, pred, True, **options).params
    assert (np.abs(fit.params - truth) < 3.5 * fit.bse).all()


@pytest.mark.parametrize("formula", ["y ~ mean(t) + x", "mean(t) ~ x"])
def test_the_draw_beats_a_simple_random_sample_of_documents(study, formula):
    (documents, counties), random = study, np.random.default_rng(0)

    def fit(data, **drawn):
        return dg.dsl_glm(formula, data, {"t": "llm"}, family="ols", unit="county", unit_data=counties, **drawn).params

    truth = fit(documents, labeled=True)
    designed = [fit(draw(study, formula, seed=seed), **DRAWN) - truth for seed in range(20)]
    uniform = [fit(documents, labeled=random.permutation(len(documents)) < 401) - truth for _ in range(20)]
    assert np.log(np.mean(np.square(designed), axis=0) / np.mean(np.square(uniform), axis=0)).mean() < 0


def documents_of(lengths, needs_pairs, random):
    unit = random.permutation(np.repeat(np.arange(len(lengths)), lengths))
    leverage = Sizes(random.lognormal(size=len(lengths)), random.normal(size=(len(lengths), 2)))
    return Documents(slice(None), unit, random.lognormal(size=len(unit)), leverage, needs_pairs)


@pytest.mark.parametrize("needs_pairs", [False, True])
def test_weights_have_mean_one(needs_pairs):
    random = np.random.default_rng(0)
    documents = documents_of([1, 1, 2, 3, 3, 4, 5, 6, 6, 7, 9, 12], needs_pairs, random)
    draws = np.array([two_stage_draw(documents, 23, 0.5, random) for _ in range(600)])
    weights = draws[:, 0] / draws[:, 1]
    assert (np.abs(weights.mean(axis=0) - 1) <= 4 * weights.std(axis=0) / np.sqrt(600) + 1e-9).all()


@pytest.mark.parametrize("seed", range(40))
def test_any_units_share_exactly_n_documents(seed):
    random = np.random.default_rng(seed)
    lengths = random.geometric(random.choice([0.7, 0.3, 0.03]), random.integers(10, 60))
    documents = documents_of(lengths, bool(seed % 2), random)
    for n in (*random.integers(min(12, lengths.sum()), lengths.sum() + 1, 4), lengths.sum()):
        labeled, pi, pi_unit = two_stage_draw(documents, n, (0.3, None)[seed % 3 == 0], random)
        counts = np.bincount(documents.unit, labeled)
        assert labeled.sum() == n and (pi > 0).all() and (pi <= pi_unit).all() and (pi_unit <= 1).all()
        assert (counts >= np.minimum(lengths, 1 + seed % 2))[counts > 0].all()


def test_pairs_cannot_make_an_odd_number():
    random = np.random.default_rng(0)
    with pytest.raises(DataError, match="Draw 8"):
        two_stage_draw(documents_of([2] * 20, True, random), 7, 0.3, random)


def test_a_uniform_draw_gives_documents_about_the_same_probability(study):
    np.testing.assert_allclose(draw(study, uniform=True)["pi"].quantile([0.05, 0.95]), 401 / len(study[0]), rtol=0.15)


def test_a_nonlinear_model_takes_whole_units_in_any_number_of_waves(study):
    model = {"formula": "won ~ mean(t) + x", "family": "logit"}
    with pytest.raises(IdentificationError, match="cluster='county'"):
        draw(study, **model)
    drawn = draw(study, **model, n=60, cluster="county")
    drawn = draw((drawn, study[1]), **model, n=40, cluster="county", labeled="R", pi="pi")
    assert drawn.groupby("county")["R"].mean().value_counts().to_dict() == {0: 200, 1: 100}
    options = {"family": "logit", "unit": "county", "unit_data": study[1]}
    fit = dg.dsl_glm(model["formula"], drawn, {"t": "llm"}, **DRAWN, **options)
    truth = dg.dsl_glm(model["formula"], study[0], {"t": "llm"}, True, **options).params
    assert (np.abs(fit.params - truth) < 3.5 * fit.bse).all()


def test_gaps_are_drawn_around(study):
    documents, counties = study
    documents = documents.assign(county=documents["county"].mask(documents.index % 50 == 0))
    counties = counties.assign(x=counties["x"].mask(counties.index % 20 == 0))
    drawn = draw((documents, counties))
    assert drawn["pi"].isna().equals(documents["county"].isna()) and drawn["R"].sum() == 401
    dg.dsl_glm("y ~ mean(t) + x", drawn, {"t": "llm"}, **DRAWN, family="ols", unit="county", unit_data=counties)


@pytest.mark.parametrize("library", ["dask.dataframe", "polars"])
def test_other_tables_get_the_same_draw(study, library):
    module, documents = pytest.importorskip(library), study[0][["county", "llm"]]
    data = module.from_pandas(documents, **({} if library == "polars" else {"npartitions": 3}))
    drawn = draw((data, study[1]))
    assert type(drawn) is type(data)
    drawn = drawn.to_pandas() if library == "polars" else drawn.compute()
    pd.testing.assert_frame_equal(drawn, draw((documents, study[1])))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labeled": "t"}, "further wave"),
        ({"strata": "said"}, "strata= cannot apply"),
        ({"n": 10**6}, "more than the"),
        ({"unit": None}, "needs unit="),
        ({"formula": "y ~ x"}, "must aggregate"),
        ({"target": "z"}, "no term"),
    ],
)
def test_mistakes_are_named(study, options, message):
    with pytest.raises((DataError, OptionError), match=message):
        draw(study, **options)
