"""A Dask frame gives the fit of the same rows in memory, or an error, and is never collected."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.special import expit

import debiasglm as dg
from debiasglm.errors import DataError, IdentificationError, OptionError, SamplingError
from debiasglm.reading import Spec, read_sample


@pytest.fixture(scope="module")
def data():
    """Sorted, so that most partitions lack a level or a labelled row."""
    random, n = np.random.default_rng(3), 3000
    data = pd.DataFrame({"x": random.normal(50, 2, n), "k": random.integers(4, size=n), "w": random.uniform(1, 2, n)})
    data["g"], data["unit"] = random.choice(["b", "a", "c"], n), [f"u{i}" for i in random.integers(60, size=n)]
    data["y"] = 1.0 * (random.random(n) < expit(data.x - 50))
    data["tone"] = np.exp(0.2 * (data.x - 50 + random.normal(size=n)))
    data["grade"] = np.digitize(data.x - 50 + 2 * random.logistic(size=n), [-1, 1])
    data["out"] = data.y + data.tone + data.grade + random.normal(size=n)
    data["y_llm"] = np.where(
        random.random(n) < 0.05, "unsure", np.where(data.y + random.normal(0, 0.4, n) > 0.5, "Yes", "No")
    )
    data["tone_llm"] = data.tone + random.normal(0, 0.2, n)
    data["grade_llm"] = np.where(random.random(n) < 0.8, data.grade, random.integers(3, size=n))
    words = np.array(["low", "mid", "high"])
    data["topic"], data["topic_llm"] = words[data.grade], words[data.grade_llm]
    data["pi"] = np.where(data.g == "a", 0.3, 0.15)
    data["R"] = random.random(n) < data.pi
    for name in ("y", "tone", "grade", "topic"):
        data[name] = data[name].where(data.R)
    data.loc[::37, "x"] = np.nan
    return data.sort_values(["R", "g", "k"], ignore_index=True)


def partitioned(data):
    """Uneven partitions; one is empty, and one has only rows that are dropped."""
    gaps, rest = data[data.x.isna()], data[data.x.notna()]
    parts = [rest[:0], rest[:700], gaps, rest[700:2500], rest[2500:2501], rest[2501:2700], rest[2700:]]
    return dd.from_map(lambda part: part, parts, meta=data[:0])


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(function, formula, lazy, data, **options):
    options = {"pred": "y_llm", "pi": "pi"} | options
    result, expected = (function(formula, table, **options) for table in (lazy, data))
    assert list(result.params.index) == list(expected.params.index)
    assert result.nobs == expected.nobs
    np.testing.assert_allclose(result.params, expected.params, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(result.bse, expected.bse, rtol=1e-6)


MODELS = {
    "levels": ("y ~ x * g + C(k)", {}),
    "clusters": ("y ~ x + g", {"cluster": "unit", "weights": "w", "labeled": "R"}),
    "transforms": ("y ~ center(x) * standardize(np.log(w), ddof=1) + C(k // 2) + I(g == 'a')", {}),
    "spline": ("y ~ bs(w, knots=[1.5], lower_bound=1, upper_bound=2)", {"cov_type": "HC0"}),
    "formulaic": ("y ~ scale(x) + center(w):g + C(k > 1)", {"engine": "formulaic"}),
    "left side": ("np.log(tone) ~ x", {"pred": "tone_llm", "family": "ols"}),
    "classes": ("topic ~ x", {"pred": "topic_llm", "family": "mnlogit"}),
    "ordinal": ("grade ~ x", {"pred": "grade_llm", "family": "ordinal"}),
    "counts": ("grade ~ g", {"pred": "grade_llm", "family": "poisson", "exposure": "w"}),
    "quantile": ("tone ~ x", {"pred": "tone_llm", "family": "quantile"}),
    "covariates": ("I(2 * out) ~ y * g + topic", {"pred": {"y": "y_llm", "topic": "topic_llm"}, "family": "ols"}),
    "curves": ("out ~ bs(tone, df=4) + center(x)", {"pred": {"tone": "tone_llm"}, "family": "ols"}),
}


@pytest.mark.parametrize("function", [dg.ppi_glm, dg.dsl_glm])
@pytest.mark.parametrize("model", MODELS)
def test_the_fit_equals_the_one_in_memory(data, function, model):
    formula, options = MODELS[model]
    assert_same(function, formula, partitioned(data), data, **options)


@pytest.mark.parametrize("options", [{}, {"by": ["g", "k"]}, {"by": "g", "cluster": "unit", "weights": "w"}])
def test_shares_equal_those_in_memory(data, options):
    shares = (dg.prevalence("topic", table, "topic_llm", pi="pi", **options) for table in (partitioned(data), data))
    pd.testing.assert_frame_equal(*shares, rtol=1e-6)


def test_on_a_cluster_of_processes(data, tmp_path):
    data = data.assign(g=pd.Categorical(data.g, ["c", "unused", "a", "b"]))
    dd.from_pandas(data, npartitions=10).to_parquet(tmp_path)

    def squared(values):
        return values**2

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client, dask.config.set(scheduler=client):
        formula, lazy = "y ~ center(x) + squared(w) + g", dd.read_parquet(tmp_path)
        for function in (dg.ppi_glm, dg.dsl_glm):
            result = function(formula, lazy, pred="y_llm", pi="pi", cluster="unit")
            expected = function(formula, data, pred="y_llm", pi="pi", cluster="unit")
            pd.testing.assert_series_equal(result.params, expected.params, rtol=1e-6)
            pd.testing.assert_series_equal(result.bse, expected.bse, rtol=1e-6)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 100


def test_categories_that_each_partition_infers(data):
    lazy = partitioned(data.sort_values("g", ascending=False)).astype({"g": "category", "topic": "category"})
    assert not lazy.g.cat.known
    assert_same(dg.dsl_glm, "topic ~ g", lazy, data, pred="topic_llm", family="mnlogit")


def test_subset(data):
    assert_same(dg.dsl_glm, "y ~ x + C(k)", partitioned(data), data, subset=lambda rows: rows.k > 0)


def test_only_the_columns_in_use_are_read(data):
    asked = set()

    def read(part, columns=None):
        asked.update(columns or part.columns)
        return part[columns or part.columns]

    dg.ppi_glm("y ~ x", dd.from_map(read, [data[::2], data[1::2]], meta=data[:0]), pred="y_llm", pi="pi")
    assert asked == {"y", "x", "y_llm", "pi"}


@pytest.mark.parametrize("fits_in_cache", [True, False])
def test_a_small_table_is_read_twice(data, monkeypatch, fits_in_cache):
    reads = []

    def read(half):
        reads.append(half)
        return data[half::2]

    if not fits_in_cache:
        monkeypatch.setattr("debiasglm.data.partitions.MOST_CACHED", 0)
    assert_same(dg.dsl_glm, "y ~ x + g", dd.from_map(read, [0, 1], meta=data[:0]), data)
    assert (reads.count(0) == 2) == fits_in_cache


def test_a_table_that_is_mostly_labelled_is_not_collected(data, monkeypatch):
    monkeypatch.setattr("debiasglm.reading.table.MOST_GATHERED", 1000)
    with pytest.raises(DataError, match="More than 1,000 rows"):
        dg.dsl_glm("y ~ x", partitioned(data.fillna({"y": 0})), pred="y_llm")


def test_the_rows_cannot_be_collected(data):
    blocks = read_sample(Spec("y ~ x", "y_llm", pi="pi"), partitioned(data)).blocks
    assert blocks.sum(len) == data.x.count()
    with pytest.raises(OptionError, match="cannot run on a Dask frame"):
        list(blocks)


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("y ~ bs(x, df=4)", {}, OptionError, "whole column.*knots="),
        ("y ~ bs(x, knots=[x.median()], lower_bound=0, upper_bound=99)", {}, OptionError, "fixed knots="),
        ("y ~ poly(x, 2)", {"engine": "formulaic"}, OptionError, "whole column"),
        ("y ~ center(center(x) ** 2)", {}, OptionError, "whole column"),
        ("y ~ I(x - x.mean())", {}, OptionError, "other rows"),
        ("y ~ I(k / k.max())", {}, OptionError, "other rows"),
        ("y ~ x.clip(upper=x.quantile(0.99))", {}, OptionError, "other rows"),
        ("y ~ pd.qcut(x, 3)", {}, OptionError, "other rows"),
        ("I(out > out.median()) ~ y", {"pred": {"y": "y_llm"}}, OptionError, "other rows"),
        ("y ~ x", {"weights": np.ones(3000)}, OptionError, "column's name"),
        ("y ~ x", {"subset": np.ones(3000, bool)}, OptionError, "condition on its columns"),
        ("tone ~ x", {"pred": "tone_llm", "family": "ols", "absorb": "unit"}, OptionError, "in memory"),
        ("y ~ np.log(k)", {}, DataError, "NaN or infinite"),
        ("y ~ k + I(2 * k)", {}, IdentificationError, "collinear with 'k' on all rows"),
        ("y ~ g", {"pi": None}, SamplingError, "Pass pi='pi'"),
        ("y ~ g", {"pi": 0.2}, SamplingError, "do not match pi"),
    ],
)
def test_what_cannot_run_raises(data, formula, options, error, words):
    with pytest.raises(error, match=words):
        dg.dsl_glm(formula, partitioned(data), **{"pred": "y_llm", "pi": "pi"} | options)


def test_fits_in_threads_leave_the_process_as_it_was(data):
    def fit(case):
        dg.dsl_glm("y ~ np.exp(w) + C(k // 2)", case[0], "y_llm", pi="pi", engine=case[1])

    cases = list(product([data, dd.from_pandas(data, 2)], ["patsy", "formulaic"]))
    for case in cases:  # imports may add filters of their own
        fit(case)
    before = list(warnings.filters), repr(dask.config.config)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fit, cases * 3))
    assert (list(warnings.filters), repr(dask.config.config)) == before


@pytest.mark.parametrize("order", [sorted, lambda levels: sorted(levels, reverse=True)])
def test_partitions_that_each_know_only_their_own_categories(data, order):
    def own_categories(part):
        return part.assign(g=pd.Categorical(part["g"], order(set(part["g"]))))

    by_group = data.sort_values("g", ignore_index=True)
    lazy = dd.from_pandas(by_group, 4).map_partitions(own_categories, meta=by_group.astype({"g": "category"})[:0])
    ours, expected = (dg.dsl_glm("y ~ g", each, "y_llm", "R", "pi") for each in (lazy, by_group))
    np.testing.assert_allclose(ours.predict(by_group[::500]), expected.predict(by_group[::500]), rtol=1e-6)
