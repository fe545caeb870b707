"""Polars frames and Arrow tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from debiasglm.reading import Spec, read_sample

LIBRARIES = {"polars": pl.from_pandas, "lazy": lambda data: pl.from_pandas(data).lazy(), "arrow": pa.table}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def test_the_fit_equals_that_of_pandas(data, fit, same, convert):
    data = data.convert_dtypes().assign(day=pd.to_datetime(data.k * 5, unit="h", utc=True).dt.tz_convert("Asia/Tokyo"))
    data.loc[::17, "k"] = data.loc[::19, "b"] = data.loc[::23, "g"] = data.loc[::29, "y_llm"] = None
    same(fit(convert(data)), fit(data))
    options = {"formula": "out ~ topic + I(day.dt.hour)", "pred": {"topic": "topic_llm"}, "family": "ols"}
    same(fit(convert(data), **options), fit(data, **options))


def test_arrays_and_masks_stand_for_columns(data, fit, same, convert):
    result = fit(
        convert(data), labeled=pl.Series(data.R), weights=data["size"].to_numpy(), subset=pl.Series(data.k > 1)
    )
    same(result, fit(data[data.k > 1], weights="size"))


def test_a_polars_condition_as_subset(data, fit, same):
    same(fit(pl.from_pandas(data), subset=pl.col("out") > 1), fit(data[data.out > 1]))


def test_long_ids_with_gaps_stay_distinct(data, convert):
    ids = data.assign(id=(2**60 + data.k.astype("Int64")).mask(data.index == 0))
    assert len(read_sample(Spec("y ~ x", "y_llm", cluster="id"), convert(ids)).cluster_ids[0]) == 4


def test_an_enum_keeps_its_order_and_a_categorical_is_sorted(data):
    order = ["sport", "economy", "health"]
    frame = pl.from_pandas(data.sort_values("g", ascending=False)).cast({"topic": pl.Enum(order), "g": pl.Categorical})
    layout = read_sample(Spec("topic ~ g", "topic_llm", outcome="ordered"), frame).layout
    assert list(layout.outcome.levels) == order
    assert layout.names == ["Intercept", "g[T.north]", "g[T.south west]"]


def test_other_columns_are_never_computed(data, fit, same):
    failing = pl.from_pandas(data).lazy().with_columns(pl.col("topic_llm").cast(pl.Int64))
    same(fit(failing), fit(data))


def test_new_rows(data, fit, convert):
    result = fit(data, "y ~ center(x) * g + b")
    np.testing.assert_array_equal(result.predict(convert(data[:9])), result.predict(data[:9]))


def test_polars_wide_integers(data):
    wide = pl.from_pandas(data).with_columns(pl.col("k").cast(pl.Int128), id=pl.col("k").cast(pl.Int128) * 10**25)
    sample = read_sample(Spec("y ~ k", "y_llm", cluster="id"), wide)
    np.testing.assert_array_equal(sample.labeled.clusters[0], data.k[data.R == 1] - 1)
    np.testing.assert_allclose(sample.labeled.x, read_sample(Spec("y ~ k", "y_llm"), data).labeled.x)
