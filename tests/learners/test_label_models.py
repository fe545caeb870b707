"""One battery over every model of the labels, for every kind of predicted variable."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulations import covariate_study, family_study, label

from debiasglm.learners.default import Learnt
from debiasglm.learners.label_model import LabelModel, PlugIn
from debiasglm.learners.prior import Prior
from debiasglm.methods.fit import regression_of
from debiasglm.moments import FAMILIES, get_family
from debiasglm.planning.aggregates import Perturbed
from debiasglm.planning.sizes import subsample
from debiasglm.reading import Spec, read_sample

STUDIES = {name: partial(family_study, name) for name in FAMILIES}
STUDIES |= {kind: partial(covariate_study, kind) for kind in ("binary", "categorical", "continuous")}
MODELS = {
    "plug-in": lambda regression: PlugIn(regression.sample.layout),
    "default": lambda regression: regression.learner,
    "calibrated": lambda regression: Learnt.fit(regression.sample, regression.design, uses_design=False),
    "prior": lambda regression: Prior.of(
        regression.sample.layout, subsample(regression.sample)[0], regression.family.linear_in_outcome
    ),
    "perturbed": lambda regression: Perturbed.of(regression.sample),
}
NUMBERS = ("ols", "quantile", "continuous")  # which is all that a unit's aggregates can be
each_model = pytest.mark.parametrize(
    ("study", "model"), [(s, m) for s in STUDIES for m in MODELS if m != "perturbed" or s in NUMBERS]
)


def regression(study, size=1500, labels=300, edit=lambda data: data):
    options = label(STUDIES[study](np.random.default_rng(0), size), np.random.default_rng(1), labels)
    family = get_family(options.get("family", "logit"), options.get("q"))
    spec = Spec(options["formula"], options["pred"], "R", outcome=family.outcome)
    return regression_of(read_sample(spec, edit(options["data"])), family)


def expected(model, block):
    return sum(rows.weight[:, None] * np.hstack([rows.x, rows.y]) for rows in model.stand_in(block))


def test_no_model_is_left_out(concrete_kinds):
    assert concrete_kinds(LabelModel) == {type(model(regression("ols"))) for model in MODELS.values()}


@each_model
@pytest.mark.parametrize("for_variance", [False, True])
def test_each_rows_chances_add_up_to_one(study, model, for_variance):
    fitted = regression(study)
    for block in fitted.sample.blocks:
        chances = [each.chance * np.ones(len(block)) for each in MODELS[model](fitted).scenarios(block, for_variance)]
        assert_allclose(np.sum(chances, axis=0), 1)
        assert np.min(chances) >= 0


@each_model
def test_a_rows_stand_in_depends_on_no_other_row_and_not_on_being_labelled(study, model):
    fitted = regression(study)
    (block,), stand_in = fitted.sample.blocks, partial(expected, MODELS[model](fitted))
    assert_allclose(
        stand_in(replace(block.take(slice(5, 9)), labeled=np.ones(4, bool))), stand_in(block)[5:9], atol=1e-12
    )
    assert_allclose(stand_in(fitted.sample.labeled), stand_in(block)[block.labeled], atol=1e-12)


@each_model
def test_a_held_out_row_follows_its_own_label_less(study, model):
    def swapped(data):
        name = "t" if "t" in data else "y"
        first, others = data.index[data["R"]][0], data.loc[data["R"], name]
        return data.assign(**{name: data[name].mask(data.index == first, others[others != others[first]].iloc[0])})

    def first_row(fitted, view):
        row = expected(view(MODELS[model](fitted)), fitted.sample.labeled)[0]
        return np.append(np.linalg.solve(fitted.basis.T, row[: len(fitted.basis)]), row[len(fitted.basis) :])

    fits = regression(study), regression(study, edit=swapped)
    held, own = (
        np.ptp([first_row(f, view) for f in fits], axis=0).max() for view in (lambda m: m.held_out(), lambda m: m)
    )
    assert held <= 0.7 * own + 1e-9  # the penalties still see the label


@each_model
def test_the_corrected_score_is_that_of_all_labels_within_its_noise(study, model):
    fitted, whole = regression(study, 20_000, 2000), regression(study, 20_000, 20_000)
    equation = fitted.equation(MODELS[model](fitted))
    theta = equation.pilot(equation.truth)[0]
    rows = replace(whole.truth[0], x=whole.truth[0].x @ np.linalg.solve(whole.basis, fitted.basis))
    error = equation.evaluate(theta)[0] - equation.moment.sums(rows, theta)[0]
    assert (np.abs(error) < 3.5 * np.linalg.norm(equation.design.noise(equation.gaps(theta)), axis=0)).all()
