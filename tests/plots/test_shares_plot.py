import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from debiasglm.errors import OptionError
from debiasglm.plots.shares import shares_plot


def table(*levels):
    index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else pd.Index(levels[0])
    share = np.linspace(0.2, 0.8, len(index))
    return pd.DataFrame({"estimate": share, "lower": share - 0.1, "upper": share + 0.05}, index)


@pytest.mark.parametrize("times", [range(2000, 2005), pd.period_range("2020", periods=5, freq="M")])
def test_periods_give_a_line_and_a_band_for_each_class(times):
    shares = table(times, ["_a", "b$", "c"])
    ax = shares_plot(shares, classes=["_a", "b$"])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "b$"]
    own = shares.xs("b$", level=1)
    assert_allclose(ax.lines[1].get_ydata(), own.estimate)
    assert set(ax.collections[1].get_paths()[0].vertices[:, 1]) == {*own.lower, *own.upper}


@pytest.mark.parametrize("levels", [[["a", "b"]], [["a", "b"], [0, 1]], [["a", "b"], ["x", "y"], [0, 1]]])
def test_groups_give_points_and_bars(levels):
    shares = table(*levels)
    ax = shares_plot(shares)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]
    bars = np.array([segment[:, 1] for bars in ax.collections for segment in bars.get_segments()])
    assert_allclose(np.sort(bars, axis=0), shares[["lower", "upper"]])
    with pytest.raises(OptionError, match="the classes are"):
        shares_plot(shares, classes="z")
