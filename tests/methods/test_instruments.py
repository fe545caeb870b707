"""Two-stage least squares."""

from functools import partial

import numpy as np
import pytest
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose
from simulations import instrument_study, label, repeat

import debiasglm as dg
from debiasglm.errors import OptionError

BOTH = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])


@pytest.mark.parametrize(("endogenous", "instruments"), [("t", "z"), ("t", "z + z2"), ("t + tt", "z + z2 + zz")])
@pytest.mark.parametrize("weights", [None, "w"])
def test_with_every_row_labelled_it_is_linearmodels(endogenous, instruments, weights):
    data = instrument_study("t", np.random.default_rng(0), 800).data
    data = data.assign(tt=data["t"] ** 2, zz=data["z"] ** 2, w=1 + data["period"])
    call = {"family": "ols", "cov_type": "HC0", "weights": weights}
    ours = dg.dsl_glm(f"y ~ x | {endogenous} ~ {instruments}", data, {"t": "guess"}, True, **call)
    model = IV2SLS.from_formula(f"y ~ 1 + x + [{endogenous} ~ {instruments}]", data, weights=weights and data[weights])
    theirs = model.fit(cov_type="robust")
    assert_allclose([ours.params, ours.bse], [theirs.params, theirs.std_errors], rtol=1e-7)
    wald = theirs.first_stage.diagnostics["f.stat"]
    assert_allclose([ours.first_stage_f[name] for name in wald.index], wald / len(instruments.split("+")), rtol=1e-6)


@BOTH
@pytest.mark.parametrize(
    ("predicted", "effects"), [("y", False), ("t", False), ("z", False), ("x", False), ("t", True)]
)
def test_errors_that_follow_the_instrument_leave_no_bias(fit, predicted, effects):
    run = repeat(fit, partial(instrument_study, predicted, size=2400, effects=effects), 600, 60)
    assert run["failures"] == 0
    assert np.abs(run["bias"]).max() < 0.4
    assert run["coverage"].mean() >= 0.9


@BOTH
def test_the_first_stage_f_is_corrected_and_the_other_members_work(fit):
    random = np.random.default_rng(0)
    options = label(instrument_study("t", random, 6000), random, 600) | {"formula": "y ~ x | t ~ z2"}
    data = options["data"].assign(z2=random.normal(size=6000))
    fooled = options | {"data": data.assign(guess=data["guess"] + data["z2"])}
    assert fit(**fooled).first_stage_f["t"] < 10
    result = fit(**options)
    assert result.first_stage_f["t"] > 20
    assert np.isfinite(result.compare()).all(axis=None)
    assert_allclose(result.power([600]).iloc[0], result.bse)


def test_instruments_need_a_linear_model():
    data = instrument_study("t", np.random.default_rng(0), 300).data
    with pytest.raises(OptionError, match="family='ols'"):
        dg.dsl_glm("I(y > 0) ~ x | t ~ z", data, {"t": "guess"}, data.index < 100)
