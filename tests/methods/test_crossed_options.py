"""Every family, crossed with offsets, weights, clusters and unequal probabilities, against the fit on all labels."""

import itertools

import numpy as np
import pytest
from scipy import stats
from simulations import covariate_study, family_study, label

import debiasglm as dg
from debiasglm.moments import FAMILIES

OPTIONS = {"offset": "shift", "weights": "w", "cluster": "group", "pi": None}
pytestmark = pytest.mark.filterwarnings("ignore::debiasglm.errors.DebiasWarning")


def errors(fit, name, chosen, seed):
    """The estimate's distance from the fit on all labels, over the standard error that labelling adds."""
    random, size = np.random.default_rng([seed, len(chosen)]), 4000
    study = family_study(name, random, size) if name in FAMILIES else covariate_study(name, random, size)
    arguments = label(study, random, 400, "unequal" if "pi" in chosen else "equal")
    data = arguments.pop("data")
    # Each option follows the data, so that ignoring it would move the target.
    shift = 0.5 * np.sin(2 * data["x"]) + random.normal(0, 5 if name in ("ols", "quantile") else 0.2, size)
    data = data.assign(shift=shift, w=np.exp(0.4 * data["x"] - data["d"]), group=data["x"].rank() // 40)
    if "offset" in chosen and name in ("ols", "quantile"):
        data = data.assign(y=data["y"] + shift, guess=data["guess"] + shift)
    arguments |= {option: OPTIONS[option] for option in chosen if option != "pi"}
    whole = fit(**arguments | {"data": data.drop(columns="pi", errors="ignore"), "labeled": True, "pi": None}).tidy()
    part = fit(**arguments, data=data).tidy()
    added = np.maximum(part["se"] ** 2 - whole["se"] ** 2, part["se"] ** 2 / 4)
    return ((part["estimate"] - whole["estimate"]) / np.sqrt(added)).to_numpy()


@pytest.mark.parametrize("fit", [dg.ppi_glm, dg.dsl_glm])
@pytest.mark.parametrize("name", [*FAMILIES, "binary", "categorical", "continuous"])
def test_the_errors_are_standard_normal_in_every_combination(fit, name):
    options = [option for option in OPTIONS if (name, option) != ("mnlogit", "offset")]
    subsets = [chosen for count in range(len(options) + 1) for chosen in itertools.combinations(options, count)]
    found = {chosen: errors(fit, name, chosen, seed) for seed, chosen in enumerate(subsets)}
    assert {chosen for chosen, z in found.items() if np.abs(z).max() > stats.norm.isf(2e-5)} == set()
    assert 0.6 < np.sqrt(np.mean(np.square(list(found.values())))) < 1.35
