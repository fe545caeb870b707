import io

import numpy as np
import pytest

import debiasglm as dg
from debiasglm.errors import DebiasWarning, OptionError

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(scope="module")
def data():
    return dg.datasets.simulate(4000, 400)


def estimates(ax):
    return {bars.get_label(): np.asarray(bars.lines[0].get_xdata(), float) for bars in ax.containers}


def intervals(ax):
    return np.array(ax.containers[-1].lines[2][0].get_segments())[:, :, 0]


def test_the_forest_shows_the_three_fits_on_the_given_axes(data):
    result, ax = dg.dsl_glm("y ~ x1 + x4", data, "y_llm"), plt.subplots()[1]
    assert result.plot(alpha=0.1, ax=ax) is ax
    assert list(estimates(ax)) == ["LLM-only", "Expert-only", "Corrected"]
    for name, shown in estimates(ax).items():
        np.testing.assert_allclose(shown, result.compare()[name])
    np.testing.assert_allclose(intervals(ax), result.conf_int(0.1))


def test_coefficients_of_any_size_stay_readable(data):
    result = dg.dsl_glm("y ~ I(1000 * x1) + I(x2 / 1000)", data, "y_llm")
    own, common = (
        np.ptp(intervals(ax), axis=1) / np.ptp(ax.get_xlim()) for ax in (result.plot(), result.plot(scale="common"))
    )
    assert own.min() > 0.05 and common.min() < 0.001
    with pytest.raises(OptionError, match="scale="):
        result.plot(scale="log")


def test_a_baseline_that_does_not_exist_is_left_out(data):
    result = dg.dsl_glm("y ~ x1", data.assign(score=100 * data["p_llm"]), "score")
    with pytest.warns(DebiasWarning, match="LLM-only"):
        assert list(estimates(result.plot())) == ["Expert-only", "Corrected"]


def test_the_curves_are_the_forecasts(data):
    result, counts = dg.ppi_glm("y ~ x1 + x2", data, "y_llm"), [200, 400, 1600]
    for options in ({}, {"effect": 0.2, "alpha": 0.1, "n_total": 9000}):
        ax = plt.subplots()[1]
        assert result.plot_power("x2", n_labeled=counts, ax=ax, **options) is ax
        np.testing.assert_allclose(ax.lines[0].get_ydata(), result.power(counts, **options)["x2"])
    assert result.plot_power().lines[0].get_xdata()[[0, -1]].tolist() == [200, 4000]


def test_names_stay_text(data):
    result = dg.dsl_glm("y ~ _price", data.assign(_price=np.where(data["x3"], r"$5_^ to \x $9", "$ free")), "y_llm")
    forest, curve = result.plot(), result.plot_power()
    for ax, texts in ((forest, forest.get_yticklabels()), (curve, curve.get_legend().get_texts())):
        ax.figure.savefig(io.BytesIO())  # read as mathematics, the name could not be drawn
        assert texts[1].get_text() == r"_price[T.$5_^ to \x $9]"
