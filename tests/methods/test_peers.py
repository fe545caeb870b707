"""The textbook estimators against ppi_py, pyfixest, R's dsl and their own definitions."""

import json

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from peer_cases import FIXEST_CASES, FROZEN, PPI_CASES, fixest_table, ppi_case
from scipy.special import expit
from simulations import family_study, label

import debiasglm as dg

PEERS = json.loads(FROZEN.read_text())


@pytest.mark.parametrize(("family", "lam"), [case for case in PPI_CASES if case[1] != "auto"])
def test_fixed_lam_is_ppi_py(family, lam):
    ours, theirs = dg.ppi_glm(**ppi_case(family), lam=lam, cov_type="HC0"), PEERS[f"ppi_py {family} {lam}"]
    assert_allclose(ours.params, theirs["params"], atol=1e-5)
    assert_allclose(ours.bse, theirs["bse"], rtol=0.05)


def test_auto_is_close_to_ppi_py():
    ours, theirs = dg.ppi_glm(**ppi_case("logit")), PEERS["ppi_py logit auto"]
    assert (np.abs(ours.params - theirs["params"]) < 0.2 * ours.bse).all()
    assert_allclose(ours.bse, theirs["bse"], rtol=0.05)


@pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
@pytest.mark.parametrize("case", FIXEST_CASES)
def test_with_every_row_labelled_it_is_pyfixest(fit, case):
    (family, formula, options), theirs = FIXEST_CASES[case], PEERS[f"pyfixest {case}"]
    ours = fit(formula, fixest_table(family), "guess", True, family=family, cov_type="HC0", **options)
    assert_allclose(ours.params.sort_index(), theirs["params"], rtol=1e-6)
    assert_allclose(ours.bse.sort_index(), theirs["bse"], rtol=1e-5)


def test_lam_zero_is_the_expert_only_fit():
    data = dg.datasets.simulate()
    assert_allclose(dg.ppi_glm("y ~ x1", data, "y_llm", lam=0).params, smf.logit("y ~ x1", data).fit(disp=0).params)


@pytest.mark.parametrize("design", ["equal", "unequal"])
def test_no_learner_solves_the_pseudo_outcome_equation(design):
    random = np.random.default_rng(0)
    options = label(family_study("logit", random), random, 400, design)
    data = options["data"]
    pseudo = data["guess"] - data["R"] / data.get("pi", 400 / 3000) * (data["guess"] - data["y"])
    x = np.column_stack([np.ones(3000), data["x"], data["d"]])
    params = dg.dsl_glm(**options, learner=None).params
    assert_allclose(x.T @ (pseudo - expit(x @ params)), 0, atol=1e-7)


@pytest.mark.parametrize("absorb", [None, "corpus"])
def test_no_learner_on_the_shipped_data_is_least_squares_on_the_pseudo_outcome(absorb):
    """That is how R's dsl defines a linear model, and its standard errors."""
    data = dg.datasets.load_sentiment().assign(R=np.random.default_rng(0).permutation(12_000) < 600)
    data["pseudo"] = data["llm_bart"] + data["R"] * 20 * (data["positive"] - data["llm_bart"])
    options = {"family": "ols", "cluster": "document", "cov_type": "HC0", "learner": None, "absorb": absorb}
    ours = dg.dsl_glm("positive ~ negation + words", data, "llm_bart", "R", **options)
    clusters = {"groups": data["document"].factorize()[0], "use_correction": False}
    theirs = smf.ols(f"pseudo ~ negation + words + {absorb or 1}", data).fit(cov_type="cluster", cov_kwds=clusters)
    assert_allclose(ours.params, theirs.params[ours.params.index], rtol=1e-7)
    assert_allclose(ours.bse, theirs.bse[ours.params.index], rtol=1e-6)


PANEL = {"pred": {"log_gsp": "pred_log_gsp"}, "family": "ols", "cluster": "state"}
R_CASES = {
    "panchen": (
        "panchen",
        "SendOrNot ~ countyWrong + prefecWrong + connect2b + prevalence + regionj + groupIssue",
        {"pred": {"countyWrong": "pred_countyWrong"}},
    ),
    "lm": ("lm", "Y ~ X1 + X2 + X3 + X4 + X5", {"pred": "pred_Y", "family": "ols"}),
    "logit": ("logit", "Y ~ X1 + X2 + X4", {"pred": {"Y": "pred_Y", "X1": "pred_X1"}}),
    "unequal": ("unequal", "Y ~ X1 + X2 + X3", {"pred": "pred_Y", "pi": "sample_prob"}),
    "felm_oneway": ("felm", "log_pcap ~ log_gsp + log_pc + unemp", PANEL | {"absorb": "state"}),
    "felm_twoway": ("felm", "log_pcap ~ log_gsp + log_pc + unemp", PANEL | {"absorb": ["state", "year"]}),
}


@pytest.mark.filterwarnings("ignore::debiasglm.errors.PastedLabelsWarning")
@pytest.mark.parametrize("case", R_CASES)
def test_no_learner_is_r_dsl(real_table, case):
    table, formula, options = R_CASES[case]
    reference = real_table("r_dsl/reference").query("case == @case")
    result = dg.dsl_glm(formula, real_table(f"r_dsl/{table}"), learner=None, cov_type="HC0", **options)
    assert_allclose(result.params, reference["coef"], atol=2e-4)
    assert_allclose(result.bse, reference["se"], rtol=1e-3)
