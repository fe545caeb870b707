"""Predicted covariates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import statsmodels.formula.api as smf
from simulations import covariate_study, label, mislabel, panel_study, repeat

import debiasglm as dg

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])


@BOTH
@pytest.mark.parametrize("kind", ["binary", "categorical", "continuous"])
def test_coverage(fit, kind):
    run = repeat(fit, partial(covariate_study, kind, size=2000), 300, 120, "unequal")
    assert run["failures"] == 0
    assert 0.925 <= run["coverage"].mean() <= 0.985
    assert np.abs(run["bias"]).max() < 0.35


@BOTH
@pytest.mark.parametrize("right", ["t * x + C(k)", "bs(s, df=4) + t:C(k)", "np.log(s) + I(s**2) + center(s):t"])
def test_several_predicted_variables_inside_transforms(fit, right):
    random, size = np.random.default_rng(0), 30_000
    data = covariate_study("binary", random, size).data.assign(
        k=random.integers(3, size=size), R=np.arange(size) < 6000
    )
    data["s"] = random.uniform(0.5, 3, size) + data["y"] * 0.3
    data["s"] = data["s"].round(1).clip(0.5, 3)
    data["s_llm"] = data["s"] - 1 + 0.5 * random.normal(size=size)
    data["k_llm"], data["y_llm"] = mislabel(random, data["k"], 3, data["x"]), mislabel(random, data["y"], 2, data["x"])
    pred = {"y": "y_llm", "t": "guess", "s": "s_llm", "k": "k_llm"}
    pred = {name: column for name, column in pred.items() if name in "yt" or f"({name}" in right}
    result, target = fit(f"y ~ {right}", data, pred, "R"), smf.logit(f"y ~ {right}", data).fit(disp=0)
    assert list(result.params.index) == list(target.params.index)
    assert (np.abs(result.params - target.params) < 3.5 * result.bse).all()


@BOTH
def test_many_dummies_do_not_bias_a_predicted_covariate(fit):
    def with_dummies(random):
        study = panel_study("t", random, levels=60, rows=25)
        return replace(study, formula="y ~ C(unit) + t + x", options=study.options | {"absorb": None})

    def slope(fit):
        return np.mean(
            [fit(**label(with_dummies(r), r, 600)).params["t"] for r in map(np.random.default_rng, range(40))]
        )

    assert abs(slope(fit) - 1) < 0.015
    assert slope(partial(dg.dsl_glm, learner=None)) > 1.04


@pytest.mark.filterwarnings("ignore::debiasglm.errors.FewLabelsWarning")
def test_bills_covers_and_beats_the_labels_alone(real_table):
    data, formula = real_table("bills"), "passed_house ~ gold + senate + democrat"
    target, errors, covered = smf.logit(formula, data).fit(disp=0).params, [], []
    for seed in range(100):
        sample = data.assign(R=np.random.default_rng(seed).permutation(len(data)) < 1000)
        if (sample["R"] & (sample["gold"] == 1) & (sample["passed_house"] == 1)).any():  # else expert-only is infinite
            result = dg.dsl_glm(formula, sample, {"gold": "llm_5shot"}, "R")
            errors.append([result.params - target, smf.logit(formula, sample[sample["R"]]).fit(disp=0).params - target])
            low, high = result.conf_int().loc["gold"]
            covered.append(low < target["gold"] < high)
    ours, expert = np.mean(np.square(errors), axis=0)
    assert (ours < expert).all()
    assert np.mean(covered) >= 0.92


def test_a_coded_covariate_of_the_shipped_data_covers_and_beats_the_labels_alone():
    data, formula = dg.datasets.load_sentiment(), "negation ~ positive + words"
    target, errors, covered = smf.logit(formula, data).fit(disp=0).params, [], []
    for random in map(np.random.default_rng, range(60)):
        sample = data.sample(4000, replace=True, random_state=random).assign(R=np.arange(4000) < 400)
        result = dg.dsl_glm(formula, sample, {"positive": ["llm_bart", "prob_bart"]}, "R")
        errors.append([result.params - target, smf.logit(formula, sample[:400]).fit(disp=0).params - target])
        covered.append((result.conf_int()[0] < target) & (target < result.conf_int()[1]))
    ours, expert = np.mean(np.square(errors), axis=0)
    assert (ours < expert).all() and np.mean(covered) >= 0.91
