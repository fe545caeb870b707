import joblib
import numpy as np
import pandas as pd
import pytest

import debiasglm as dg
from debiasglm.errors import DataError, OptionError
from debiasglm.reading import Spec, read_sample
from debiasglm.study.draws import Resample
from debiasglm.study.sizes import grid


def test_results_are_the_same_for_any_n_jobs(table):
    def squared(values):
        return values**2

    tables = []
    for n_jobs in (1, 2):
        study = dg.benchmark(
            "z ~ y + squared(x1)", table, {"y": "y_llm"}, 150, [600, 1200], 3, family="ols", n_jobs=n_jobs
        )
        tables.append(study.table)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_only_the_seed_changes_a_cell(run):
    def cell(**options):
        return run(**options).table.query("method == 'dsl_designed' and n_labeled == 200").iloc[-1]

    alone = cell(methods="dsl_designed")
    assert alone.equals(cell(n_labeled=[100, 200], n_total=[500, 1200]))
    assert len({alone["srmse"], *(cell(methods="dsl_designed", seed=seed)["srmse"] for seed in (1, None, None))}) == 4


def test_default_sizes_are_those_of_the_two_experiments():
    assert grid(None, None, 10_000) == {10_000: [200, 309, 477, 737, 1138, 1758, 2714, 4192, 6475, 10_000]}
    assert grid(None, [6000, 1000], 10_000) == {1000: [200, 1000], 6000: [200, 1000, 5000]}
    assert grid(None, None, 150)[150][::9] == [75, 150]
    assert grid(np.array([300.0, 100, 300]), 1e3, 2000) == {1000: [100, 300]}


@pytest.mark.parametrize("with_replacement", [False, True])
def test_clusters_are_drawn_whole(table, with_replacement):
    sample, random = (
        read_sample(Spec("y ~ x1", "y_llm", labeled=True, cluster="group"), table),
        np.random.default_rng(0),
    )
    sizes, repeats = table["group"].value_counts(), 0
    for _ in range(20):
        draw = Resample.of(sample, 700, with_replacement, random)
        copies = table.iloc[draw.rows].groupby(draw.clusters)["group"]
        assert len(draw.rows) == len(set(zip(draw.rows, draw.clusters, strict=True))) == 700
        assert (copies.nunique() == 1).all()
        assert copies.size().tolist()[:-1] == sizes[copies.first()].tolist()[:-1]
        repeats += copies.first().duplicated().sum()
    assert (repeats > 0) == with_replacement


def test_other_tables_give_the_same_figures(run, table):
    polars = pytest.importorskip("polars")
    untidy = pd.concat([table, table.head(30).assign(x1=np.nan)]).sort_index(kind="stable")
    before, expected = untidy.copy(), run().table
    for data in (untidy, polars.from_pandas(table)):
        pd.testing.assert_frame_equal(run(data=data).table, expected)
    pd.testing.assert_frame_equal(untidy, before)
    with pytest.raises(DataError, match="x1"):
        run(data=untidy, missing="raise")


def test_a_score_leaves_out_the_methods_that_need_labels(run):
    assert run(pred="z_llm", reps=1).table["method"].tolist() == ["expert", "ppi", "dsl", "dsl_designed"]


def test_without_predictions_the_text_alone_is_tried(run):
    assert run(pred=None, text="body", reps=1).table["method"].tolist() == ["expert", "dsl"]
    with pytest.raises(OptionError, match="needs a prediction"):
        run(pred=None, text="body", methods="dsl_designed")


@pytest.mark.parametrize("progress", [False, True])
def test_progress_bar(run, capsys, progress):
    run(progress=progress, reps=1, methods="expert")
    assert ("benchmark" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_labeled": 1201}, "more than the 1,200 rows"),
        ({"n_total": 1201}, "more than the 1,200 usable rows"),
        ({"n_total": [100, 500]}, "less than every label count"),
        ({"n_labeled": [0.1]}, "whole numbers"),
        ({"n_labeled": "200"}, "whole numbers"),
        ({"n_labeled": []}, "empty"),
        ({"reps": 0}, "reps="),
        ({"seed": -1}, "seed="),
        ({"n_jobs": 0}, "n_jobs="),
        ({"alpha": 95}, "alpha="),
        ({"methods": ["dls"]}, "Did you mean 'dsl'"),
        ({"methods": "llm", "pred": "z_llm"}, "not on the scale"),
        ({"methods": "ppi", "features": "x4"}, "has neither"),
        ({"methods": "ppi", "text": "body"}, "has neither"),
        ({"learner": None}, "dsl_raw"),
        ({"absorb": "group"}, r"C\(\)"),
        ({"labeled": "R"}, "label on every row"),
        ({"n_job": 2}, "Did you mean 'n_jobs'"),
        ({"exposure": "time"}, "log link"),
    ],
)
def test_bad_options_are_refused(run, options, message):
    with pytest.raises((OptionError, DataError), match=message):
        run(**options)


def test_unlabelled_rows_are_refused(run, table):
    with pytest.raises(DataError, match="missing on 5 rows of 1,200"):
        run(data=table.assign(y=table["y"].where(table.index >= 5)))
    with pytest.raises(DataError, match="true values on every row"):
        run(data=table.assign(y=table["y"].where(table["x1"] > 0)))


def test_dask_is_refused(run, table):
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2)
    with pytest.raises(OptionError, match="compute"):
        run(data=frame)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends_give_the_same_figures(run, backend):
    options = {"formula": "y ~ np.exp(x1)", "methods": "dsl", "text": "body", "reps": 2}
    with joblib.parallel_config(backend=backend):
        found = run(n_jobs=2, **options).table
    pd.testing.assert_frame_equal(found, run(**options).table)
