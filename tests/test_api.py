import gc
import inspect
import weakref

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.errors import OptionError

both = pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])


@pytest.fixture(scope="module")
def data():
    data = dg.datasets.simulate(n=1500, n_labeled=400)
    return data.assign(group=np.arange(1500) % 40, amount=np.exp(data.x2 / 4))


@both
def test_the_signature_and_docstring_name_every_option(fit):
    names = list(inspect.signature(fit).parameters)
    assert names[:5] == ["formula", "data", "pred", "labeled", "pi"]
    lines = [line.partition(" : ")[0] for line in fit.__doc__.split("Returns")[0].splitlines() if " : " in line]
    assert [name for line in lines for name in line.split(", ")] == names


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (dg.ppi_glm, {"labelled": "R"}, "no option 'labelled'. Did you mean 'labeled'"),
        (dg.dsl_glm, {"clusters": "group"}, "Did you mean 'cluster'"),
        (dg.dsl_glm, {"lam": 1}, "belongs to ppi_glm"),
        (dg.ppi_glm, {"learner": None}, "belongs to dsl_glm"),
        (dg.ppi_glm, {"features": ["x2"]}, "learner of dsl_glm"),
        (dg.ppi_glm, {"disp": 0}, r"to \.fit\(\)"),
        (dg.ppi_glm, {"cov_type": "nonrobust"}, "not available"),
        (dg.ppi_glm, {"freq_weights": "amount"}, "one label for all"),
        (dg.ppi_glm, {"cov_type": "HAC"}, "maxlags"),
        (dg.ppi_glm, {"weights": "amount", "var_weights": "amount"}, "another name"),
        (dg.ppi_glm, {"cov_type": "cluster"}, "needs the clusters"),
        (dg.dsl_glm, {"exposure": "amount"}, "needs a log link"),
        (dg.dsl_glm, {"exposure": "amount", "family": "ols"}, "needs a log link"),
        (dg.dsl_glm, {"exposure": "amount", "family": "ordinal"}, "needs a log link"),
    ],
)
def test_bad_options_are_refused(data, fit, options, message):
    with pytest.raises(OptionError, match=message):
        fit("y ~ x1", data, "y_llm", **options)


@both
@pytest.mark.parametrize(
    "options",
    [
        {"labeled": "fewer"},
        {"pi": np.resize([0.26, 0.275], 1500)},
        {"family": "gamma", "formula": "I(y + 1) ~ x1"},
        {"family": sm.families.NegativeBinomial(alpha=2), "exposure": "amount"},
        {"cluster": "group"},
        {"weights": "amount"},
        {"offset": "x2"},
        {"exposure": "amount"},
        {"cov_type": "HC0"},
        {"subset": np.arange(1500) > 100},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_option_reaches_the_fit(data, fit, options):
    base = {"formula": "y ~ x1", "data": data.assign(fewer=data.R * (data.index % 5 > 0)), "family": "poisson"}
    assert not np.allclose(fit(**base, pred="y_llm").tidy(), fit(**base | options, pred="y_llm").tidy(), rtol=1e-5)


def test_each_methods_own_options_reach_the_fit(data):
    tree = pytest.importorskip("sklearn.tree").DecisionTreeClassifier(max_depth=3, random_state=0)
    options = [{}, {"learner": None}, {"features": "p_llm"}, {"learner": tree}, {"learner": tree, "seed": 1}]
    slopes = [dg.dsl_glm("y ~ x1", data, "y_llm", **each).params["x1"] for each in options]
    slopes += [dg.ppi_glm("y ~ x1", data, "y_llm", lam=lam).params["x1"] for lam in ("auto", 0, 0.5)]
    assert len(set(np.round(slopes, 6))) == len(slopes)


@both
def test_the_formula_sees_the_callers_names_and_the_result_keeps_no_others(data, fit):
    def run():
        def double(values):
            return 2 * values

        outside, unrelated = data.x2.to_numpy(), np.ones(3)  # noqa: F841
        return fit("y ~ double(x1) + outside", data, "y_llm"), weakref.ref(unrelated)

    res, unrelated = run()
    gc.collect()
    assert unrelated() is None
    assert_allclose(res.fit(cov_type="HC0").params * [1, 2, 1], fit("y ~ x1 + x2", data, "y_llm").params, rtol=1e-6)
