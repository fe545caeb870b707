import numpy as np
import pytest

import debiasglm as dg
from debiasglm.errors import DataError, FewLabelsWarning, SamplingError
from debiasglm.planning import draw_sample
from debiasglm.planning.frame import SamplingFrame
from debiasglm.planning.sizes import Sizes
from debiasglm.planning.waves import Waves

SO_FAR = {"labeled": "R", "pi": "pi"}


def sized(variance):
    return Sizes(variance, variance[:, None])


def design(size, random):
    return SamplingFrame(np.arange(size), np.zeros(size, int), sized(random.lognormal(size=size)))


@pytest.mark.parametrize("counts", [(4, 4, 4), (9, 9)])
def test_weights_have_mean_one_although_each_wave_chases_the_rows_drawn_before(counts, monkeypatch):
    monkeypatch.setattr("debiasglm.planning.frame._LABELS_FOR_HALF", 1e-9)
    random = np.random.default_rng(0)
    plan, weights = design(20, random), []
    for _ in range(1200):
        drawn = plan.first_wave(counts[0], random)
        for n in counts[1:]:
            learnt = sized(np.where(drawn.labeled | np.roll(drawn.labeled, 1), 100.0, 1.0))
            drawn = plan.further_wave(drawn, learnt, n, random)
        assert drawn.labeled.sum() == sum(counts) and drawn.pi.min() > 0
        weights.append(drawn.labeled / drawn.pi)
    errors = (np.mean(weights, axis=0) - 1) * np.sqrt(1200) / np.maximum(np.std(weights, axis=0), 1e-6)
    assert np.abs(errors).max() < 3.5


@pytest.mark.parametrize("seed", range(30))
def test_any_waves_draw_their_counts_with_valid_probabilities(seed):
    random = np.random.default_rng(seed)
    plan, totals = design(30, random), np.append(np.sort(random.choice(np.arange(1, 30), 5, replace=False)), 30)
    drawn = plan.first_wave(totals[0], random)
    for total, n in zip(totals[1:], np.diff(totals), strict=True):
        drawn = plan.further_wave(drawn, sized(random.lognormal(0, 3, 30)), n, random)
        assert drawn.labeled.sum() == total and drawn.pi.min() > 0 and drawn.pi.max() <= 1
    np.testing.assert_allclose(drawn.pi, 1)


def test_a_later_wave_makes_up_for_a_uniform_pilot():
    random = np.random.default_rng(0)
    plan, pilot = design(5000, random), Waves(random.permutation(5000) < 100, np.full(5000, 0.02))
    at_once, in_two = plan.first_wave(500, random), plan.further_wave(pilot, None, 400, random)
    np.testing.assert_allclose(in_two.pi, at_once.pi, rtol=0.05)


def test_two_uniform_waves_are_one_uniform_sample(table):
    drawn = draw_sample("y ~ x", table, "y_llm", 100, uniform=True, seed=0)
    np.testing.assert_allclose(draw_sample("y ~ x", drawn, "y_llm", 200, uniform=True, **SO_FAR)["pi"], 0.2)


def test_a_pilot_from_elsewhere_needs_no_pi(table):
    ticked = table.index % 15 == 0
    pilot = table.assign(y=table["y"].where(ticked), seen=np.where(ticked, "yes", ""))
    draws = [draw_sample("y ~ x", pilot, "y_llm", 50, labeled="seen", pi=pi, seed=0) for pi in (None, 1 / 15)]
    assert draws[0]["seen"].sum() == 150 and draws[0]["seen"][ticked].all()
    np.testing.assert_allclose(draws[0]["pi"], draws[1]["pi"])


def test_clusters_can_follow_a_pilot_of_rows(table):
    pilot = draw_sample("y ~ x", table, "y_llm", 100, uniform=True, seed=0)
    drawn = draw_sample("y ~ x", pilot, "y_llm", 30, cluster="doc", seed=0, **SO_FAR)
    assert drawn.groupby("doc")["R"].all().sum() == 30
    assert (drawn["R"] / drawn["pi"]).mean() == pytest.approx(1, abs=0.1)


def test_a_later_wave_goes_where_the_labels_showed_errors(table):
    said_yes = table["y_llm"] == 1
    ratios = []
    for erring in (said_yes, ~said_yes):
        data = table.assign(y=np.where(erring & (table.index % 2 == 0), 1 - table["y_llm"], table["y_llm"]))
        pilot = draw_sample("y ~ z", data, "y_llm", 300, uniform=True, seed=0)
        pi = draw_sample("y ~ z", pilot, "y_llm", 300, seed=0, **SO_FAR)["pi"].mask(pilot["R"])
        ratios.append(pi[said_yes].mean() / pi[~said_yes].mean())
    assert ratios[0] > 1.4 and ratios[1] < 1 / 1.4


def test_labels_outside_the_marks_are_not_read(table):
    pilot = draw_sample("y ~ x", table, "y_llm", 100, seed=0)
    hidden = pilot.assign(y=pilot["y"].where(pilot["R"]))
    first, second = (draw_sample("y ~ x", data, "y_llm", 100, seed=0, **SO_FAR) for data in (pilot, hidden))
    assert first["pi"].equals(second["pi"])


@pytest.mark.parametrize(("count", "changes"), [(2, {}), (30, {"y": 0}), (30, {"y": "ham", "y_llm": "ham"})])
def test_labels_that_teach_nothing_still_count_as_a_wave(table, count, changes):
    pilot = draw_sample("y ~ x + z", table.assign(**changes), "y_llm", count, seed=0)
    with pytest.warns(FewLabelsWarning, match="follows the predictions"):
        assert draw_sample("y ~ x + z", pilot, "y_llm", 50, **SO_FAR)["R"].sum() == count + 50


def test_a_faulty_earlier_wave_is_refused(table):
    pilot = draw_sample("y ~ x", table, "y_llm", 300, seed=0)
    with pytest.raises(DataError, match="no label on 300 rows"):
        draw_sample("y ~ x", pilot.assign(y=np.nan), "y_llm", 50, **SO_FAR)
    with pytest.raises(SamplingError, match="does not fit"):
        draw_sample("y ~ x", pilot.assign(pi=pilot["pi"] / 4), "y_llm", 50, **SO_FAR)
    with pytest.raises(DataError, match="already has 'pi'"):
        draw_sample("y ~ x", pilot, "y_llm", 50, labeled="R")


def test_intervals_cover_after_three_waves():
    hits, formula = [], "y ~ x1 + x2 + x3 + x4"
    for seed in range(40):
        data = dg.datasets.simulate(2000, 2000, seed).drop(columns=["R", "pi"])
        for wave in range(3):
            data = draw_sample(formula, data, ["y_llm", "p_llm"], 80, seed=seed, **(SO_FAR if wave else {}))
        for fit in (dg.dsl_glm, dg.ppi_glm):
            lower, upper = fit(formula, data, "y_llm", **SO_FAR).conf_int().to_numpy().T
            hits.append((lower < [-0.5, 1, -0.5, 0.5, 0]) & (upper > [-0.5, 1, -0.5, 0.5, 0]))
    assert 0.93 <= np.mean(hits) < 0.99
