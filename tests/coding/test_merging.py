"""Sheets as they really come back."""

import numpy as np
import pandas as pd
import pytest

import debiasglm as dg
from debiasglm.errors import DataError


def merge(table, sheets, **options):
    return dg.merge_labels(table, sheets, **{"id": "doc", "code": "topic"} | options)


def small(ids, **columns):
    return pd.DataFrame({"doc": ids, **columns})


RETURNS = {
    "as sent": lambda s: s,
    "shuffled": lambda s: s.sample(frac=1, random_state=0),
    "integer ids": lambda s: s.assign(doc=s["doc"].astype(int)),
    "float ids and blank rows": lambda s: s.assign(doc=s["doc"].astype(float)).reindex(range(60)),
    "floats printed": lambda s: s.assign(doc=s["doc"].astype(float).astype(str)),
    "spaces": lambda s: s.assign(doc=s["doc"] + " ", topic=" " + s["topic"]),
    "shouted headers": lambda s: s.rename(columns=str.upper),
    "a few shouted labels": lambda s: s.assign(topic=s["topic"].mask(s.index % 9 == 0, s["topic"].str.upper())),
    "passed twice": lambda s: [s, s],
    "a nameless sheet each": lambda s: [pile.drop(columns="coder") for _, pile in s.groupby("coder")],
    "one coder skipped shared rows": lambda s: s.assign(topic=s["topic"].mask(s["doc"].duplicated(), "")),
}


@pytest.mark.parametrize("change", RETURNS.values(), ids=RETURNS)
def test_the_table_keeps_its_rows_and_gains_the_labels(drawn, filled, change):
    before = drawn.copy()
    pd.testing.assert_frame_equal(merge(drawn, change(filled)), before.assign(topic=before["truth"].where(before["R"])))
    pd.testing.assert_frame_equal(drawn, before)


@pytest.mark.parametrize(
    ("table", "sheet"),
    [
        ([1, 2], ["2", "1.0"]),
        (["ab", "cd"], ["CD", "Ab"]),
        (["ab", "AB"], ["AB", "ab"]),
        (["1", "001"], ["001", "1"]),
        (["1.1", "1.10"], ["1.10", "1.1"]),
        ([2**62, 2**62 + 1], [str(2**62 + 1), str(2**62)]),
        ([1234567890123456789, 1234567890223456789], [1.23456789022345e18, 1.23456789012345e18]),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), ["2020-01-02 00:00:00", "2020-01-01 00:00:00"]),
    ],
)
def test_ids_are_matched_where_only_one_document_fits(table, sheet):
    assert merge(small(table, R=True), small(sheet, topic=["b", "a"]))["topic"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "sheet"),
    [(["1", "001"], [1, 1]), (["ab", "Ab"], ["AB", "AB"]), ([2**53, 2**53 + 1], [2.0**53, 2.0**53])],
)
def test_ambiguous_ids_are_refused(table, sheet):
    with pytest.raises(DataError, match="fit several documents"):
        merge(small(table, R=True), small(sheet, topic="a"))


def test_long_ids_survive_beside_a_sheet_of_floats():
    sheets = [small([2**60 + 1, 2**60], topic=["b", "a"]), small([5.0], topic="c")]
    assert merge(small([2**60, 2**60 + 1, 5], R=1), sheets)["topic"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("d1", "A", "x"), ("d2", "A", "x"), ("d9", "A", "x")], "unknown ids 'd9'"),
        ([("d1", "A", "x"), ("d2", "A", "x"), ("d3", "A", "x")], "'d3', which were not drawn"),
        ([("d1", "A", "x"), ("d2", "A", "x"), ("D2", "a", "y")], "two different labels.*'D2'"),
        ([("d1", "A", "x"), ("d2", "A", "x"), ("d2", "B", "y")], "tie on 'topic' for the id 'd2'"),
        ([("d1", "A", "x"), ("d2", "A", " ")], "Nobody labelled 'topic' for the id 'd2'"),
        ([("d1", "A", "x")], "Nobody labelled 'topic' for the id 'd2'"),
        ([("d1", "A", "x"), (None, "A", "x")], "a label but no 'doc' on 1 row"),
        ([("d1", "A", "x"), ("d2", None, "x")], "'coder' is blank for the ids 'd2'"),
        ([("d1", "A", "x"), ("d2", "A", "yy")], "'yy' is none of its classes. Did you mean 'y'.*'d2'"),
    ],
)
def test_what_needs_a_decision_is_refused_with_its_ids(rows, message):
    table = small(["d1", "d2", "d3"], R=[1, 1, 0])
    with pytest.raises(DataError, match=message):
        merge(table, pd.DataFrame(rows, columns=["doc", "coder", "topic"]), code={"topic": ["x", "y"]})


def test_a_tie_is_settled_by_a_third_coder_or_in_the_table():
    table, sheets = small([1], R=True), [small([1], topic="x"), small([1], topic="y")]
    assert merge(table, [*sheets, small([1], topic="y")])["topic"].tolist() == ["y"]
    assert merge(table.assign(topic="z"), sheets)["topic"].tolist() == ["z"]
    with pytest.raises(DataError, match="already has another value"):
        merge(table.assign(topic="z"), sheets[0])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1", 0, 1.0], [1, 0, 1]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
        (["01", 1, 2], ["01", "01", "2"]),
        ([True, False, True], [True, False, True]),
        (["NA", "None", "null"], ["NA", "None", "null"]),
    ],
)
def test_labels_keep_their_meaning(labels, expected):
    assert merge(small([1, 2, 3], R=1), small([1, 2, 3], topic=labels))["topic"].tolist() == expected


def test_a_categorical_declares_the_classes_and_stays_one(drawn, filled):
    dtype = pd.CategoricalDtype(["Tax", "None", "Health", "Unused"], ordered=True)
    merged = merge(
        drawn.assign(topic=pd.Categorical([None] * 200, dtype=dtype)), filled.assign(topic=filled["topic"].str.lower())
    )
    pd.testing.assert_series_equal(merged["topic"], drawn["truth"].where(drawn["R"]).astype(dtype), check_names=False)


def test_a_second_wave_adds_to_the_first():
    table = dg.datasets.simulate(2000, 2000)
    truth, table = table["y"], table.drop(columns=["y", "R", "pi"]).reset_index(names="doc")
    sheets = []
    for earlier in ({}, {"labeled": "R", "pi": "pi"}):
        table = dg.draw_sample("y ~ x1", table, "y_llm", n=100, seed=0, **earlier)
        sheet = dg.coding_sheet(table, id="doc", code="y", seed=0)
        sheets.append(sheet.assign(y=sheet["doc"].map(truth)))
        table = merge(table, sheets[-1], code="y")
    assert len(sheets[1]) == 100 and set(sheets[0]["doc"]).isdisjoint(sheets[1]["doc"])
    pd.testing.assert_series_equal(table["y"], truth.where(table["R"]))
    assert merge(table, sheets, code="y").equals(table)
    assert merge(table.drop(columns="y"), sheets, code="y")["y"].equals(table["y"])


def test_three_real_coders_with_gaps(real_table):
    table = real_table("scotus").reset_index(names="doc")
    experts = table.filter(like="expert")
    sheets = [small(table["doc"], topic=experts[name]) for name in experts]
    table["R"] = experts.notna().any(axis=1)
    sheets = [sheet[table["R"]] for sheet in sheets]
    merged = merge(table, sheets, resolve="mean")
    np.testing.assert_allclose(merged["topic"], experts.mean(axis=1))
    assert merge(merged, sheets, resolve="mean").equals(merged)
    modes = experts.mode(axis=1)
    with pytest.raises(DataError, match=f"tie on 'topic' for {modes[1].count()} documents"):
        merge(table, sheets)
    settled = merge(table.assign(topic=modes[0].where(modes[1].notna())), sheets)
    np.testing.assert_array_equal(settled["topic"], modes[0])
