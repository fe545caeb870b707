"""Bars, aggregates, and the options that name groups of rows."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from debiasglm.errors import DebiasError
from debiasglm.formula.notation import aggregates_in
from debiasglm.reading import Spec, read_sample
from debiasglm.reading.matrices import new_matrix

each_engine = pytest.mark.parametrize("engine", ["patsy", "formulaic"])


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 5)), columns=["x", "d", "z", "w", "llm"])
    frame = frame.assign(state=rng.choice(list("abc"), 900), year=rng.integers(2000, 2004, 900))
    return frame.assign(y=(frame.llm + rng.normal(size=900)).where(frame.index % 3 == 0))


def read(formula, frame, pred="llm", **options):
    return read_sample(Spec(formula, pred, outcome="number", **options), frame)


def design(sample):
    return pd.DataFrame(
        sample.layout.true_x(sample.labeled) @ np.linalg.inv(sample.layout.basis), columns=sample.layout.names
    )


@each_engine
def test_bars_give_fixed_effects_and_instruments(panel, engine):
    text = "y ~ x + I((x > 1) | (w > 1)) | state + state^year | d + d:x ~ z + x:z + w"
    sample = read(text, panel, engine=engine)
    layout, names = sample.layout, np.array(sample.layout.names)
    assert layout.design.formula.text == text
    assert set(names[layout.endogenous]) == {"d", "d:x"}
    assert set(names[layout.instruments]) == {"z", "x:z", "w"}
    assert len(names) == 8
    assert [(ids.name, len(ids)) for ids in sample.absorbed] == [("state", 3), ("state^year", 12)]


@each_engine
def test_an_instrument_may_be_predicted(panel, engine):
    layout = read("x ~ 1 | d ~ y", panel, {"y": "llm"}, engine=engine).layout
    assert layout.names == ["Intercept", "d", "y"]
    assert_array_equal(layout.instruments, layout.predicted_columns)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | d + w ~ z", "as many instruments"),
        ("y ~ x | d ~ x", "as many instruments"),
        ("y ~ x + d | d ~ z", "'d' is endogenous"),
        ("y ~ x | d ~ z | state", "Cannot read the bars"),
        ("y ~ x |", "Cannot read the bars"),
        ("y ~ x | state[x]", "must be a column"),
        ("y ~ x | stat", "Did you mean 'state'"),
    ],
)
def test_bad_bars(panel, formula, message):
    with pytest.raises(DebiasError, match=message):
        read(formula, panel)


@each_engine
def test_aggregates_are_variables_named_as_typed(panel, engine):
    text = 'mean(y) ~ np.exp(sum(a+b)) + mean(t == "war"):x + C(state) + np.exp(x - np.mean(1))'
    assert aggregates_in(text, engine)[1:] == [("sum(a+b)", "sum", "a+b"), ('mean(t == "war")', "mean", 't == "war"')]
    units = panel.rename(columns={"y": "mean(y)", "d": "sum(a+b)", "z": 'mean(t == "war")'})
    sample = read(text, units, engine=engine, aggregates=True)
    assert sample.layout.outcome.name == "mean(y)"
    assert_allclose(design(sample)["np.exp(sum(a+b))"], np.exp(panel.d[::3]))
    assert_allclose(design(sample)['mean(t == "war"):x'], (panel.z * panel.x)[::3])
    assert_allclose(
        new_matrix(*pickle.loads(pickle.dumps((sample.layout.design, sample.layout.codings))), units[::3]),
        design(sample),
        atol=1e-10,
    )


@each_engine
def test_drop_cols(panel, engine):
    options = {"pred": {"y": "llm"}, "engine": engine}
    whole = design(read("x ~ d + state * y", panel, **options))
    dropped = ["d", "state[T.b]:y"]
    assert_allclose(
        design(read("x ~ d + state * y", panel, drop_cols=dropped, **options)), whole.drop(columns=dropped), atol=1e-10
    )
    with pytest.raises(DebiasError, match="drop_cols= names 'dd'"):
        read("y ~ d", panel, drop_cols=["dd"])


def test_two_ways_of_clustering_and_groups(panel):
    for cluster in (["state", "year"], [panel.state, panel.year.to_numpy()], panel[["state", "year"]]):
        sample = read("y ~ x", panel, cluster=cluster, by="year")
        for ids, codes, name in zip(
            sample.cluster_ids + sample.groups,
            sample.labeled.clusters + sample.labeled.groups,
            ["state", "year", "year"],
            strict=True,
        ):
            assert_array_equal(ids[codes], panel[name][::3])
    with pytest.raises(DebiasError, match="one or two columns, not 3"):
        read("y ~ x", panel, cluster=["state", "year", "x"])


@pytest.mark.parametrize("lazy", [False, True])
def test_a_stratum_has_its_labelled_share_as_pi(panel, lazy):
    frame = panel.assign(llm=np.sign(panel.llm).mask(panel.w > 1), y=panel.llm + panel.x)
    groups = frame.groupby(["llm", "state"], dropna=False)
    frame["R"] = groups.cumcount() < 20
    table = dd.from_pandas(frame, 4) if lazy else frame
    sample = read("y ~ x", table, labeled="R", strata=["llm", "state"])
    assert sample.strata == 9
    assert_allclose(sample.labeled.pi, 20 / groups.x.transform("size")[frame.R])
    frame["R"] &= (frame.state != "b") | ~frame.state.duplicated()
    with pytest.raises(DebiasError, match="have fewer: 'b'"):
        read("y ~ x", frame, labeled="R", strata="state")


def test_labeled_true(panel):
    assert read("x ~ d", panel, labeled=True).is_complete
    with pytest.raises(DebiasError, match="no label on 600 rows"):
        read("y ~ d", panel, labeled=True)
