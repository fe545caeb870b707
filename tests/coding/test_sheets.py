"""Dealing documents to coders, as frames and as workbooks."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import debiasglm as dg
from debiasglm.errors import DebiasError

CLASSES = ["Health", "Tax", "None", "a, b"]


def test_the_deal_is_even_blind_and_shuffled(drawn):
    options = {"id": "doc", "show": ["body"], "code": ["topic"], "coders": ["A", "B", "C"], "overlap": 0.25}
    sheet = dg.coding_sheet(drawn, **options, seed=1)
    assert sheet.columns.tolist() == ["doc", "coder", "body", "topic"]
    assert set(sheet["doc"]) == set(drawn["doc"][drawn["R"]]) and sheet["topic"].isna().all()
    assert sheet["doc"].value_counts().value_counts().to_dict() == {1: 30, 3: 10}
    assert sheet.groupby("coder")["doc"].nunique().tolist() == [20, 20, 20]
    assert (sheet["body"] == "text " + sheet["doc"].astype(int).astype(str)).all()
    assert not sheet["doc"][:20].is_monotonic_increasing
    assert not sheet["doc"].duplicated(keep=False)[:10].all()
    assert sheet.equals(dg.coding_sheet(drawn, **options, seed=1))
    assert not sheet.equals(dg.coding_sheet(drawn, **options, seed=2))


def test_workbooks_keep_text_and_ids_and_offer_the_classes(tmp_path):
    bodies = ["=1+1", "#N/A", "bell\x07", "007"]
    table = pd.DataFrame({"doc": 2**62 + np.arange(4), "body": bodies, "R": True})
    path = tmp_path / "out" / "{coder}.xlsx"
    sheet = dg.coding_sheet(table, id="doc", show="body", code={"topic": CLASSES}, seed=0, path=path)
    book = openpyxl.load_workbook(file := tmp_path / "out" / "A.xlsx")
    page = book.active
    assert [cell.value for cell in page["A"]] == ["doc", *map(str, sheet["doc"])]
    assert {cell.value for cell in page["C"][1:]} == {"=1+1", "#N/A", "bell\ufffd", "007"}
    assert {cell.data_type for cell in page["C"]} == {"s"}
    (rule,) = page.data_validations.dataValidation
    title, cells = rule.formula1.split("!")
    assert rule.type == "list" and str(rule.sqref) == "D2:D5"
    assert [cell.value for (cell,) in book[title][cells]] == CLASSES

    for id, *_, answer in page.iter_rows(min_row=2):
        answer.value = CLASSES[int(id.value) % 4]
    book.save(file)
    assert dg.merge_labels(table, [file], id="doc", code="topic")["topic"].tolist() == CLASSES
    with pytest.raises(FileExistsError, match="may hold labels"):
        dg.coding_sheet(table, id="doc", code="topic", path=path)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda df: pa.Table.from_pandas(df, preserve_index=False)])
@pytest.mark.parametrize("declared", [False, True])
def test_other_tables_come_back_as_their_own_kind(drawn, filled, convert, declared, tmp_path):
    table = convert(drawn)
    code = {"topic": CLASSES} if declared else "topic"
    options = {"show": "body", "coders": ["A", "B"], "overlap": 0.25, "seed": 1, "path": tmp_path / "{coder}.xlsx"}
    sheet = dg.coding_sheet(table, id="doc", code=code, **options)
    assert type(sheet) is type(table) and sheet.to_pandas()["doc"].tolist() == filled["doc"].tolist()
    merged = dg.merge_labels(table, convert(filled), id="doc", code=code)
    assert type(merged) is type(table)
    topic = merged.to_pandas()["topic"]
    assert topic.astype(object).fillna("").tolist() == drawn["truth"].where(drawn["R"], "").tolist()
    if declared:
        assert topic.cat.categories.tolist() == CLASSES
    assert dg.merge_labels(merged, convert(filled), id="doc", code="topic").equals(merged)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda df: df.drop(columns="R"), {}, "labeled=True"),
        (lambda df: df.assign(R=False), {}, "No row is marked"),
        (lambda df: df.assign(R="rep"), {}, "marks the labelled rows.*'rep'"),
        (lambda df: df.assign(topic="Tax"), {}, "already has a value"),
        (lambda df: df.assign(doc=df["doc"].str[:2]), {}, "share the ids"),
        (lambda df: df.assign(doc=df["doc"].mask(df["R"], " ")), {}, "blank on 40 rows"),
        (lambda df: df.assign(body="x" * 40_000), {"path": "{coder}.xlsx"}, "32,767"),
        (lambda df: pl.from_pandas(df).lazy(), {}, "in memory"),
        (None, {"show": "bodi"}, "Did you mean 'body'"),
        (None, {"show": "topic"}, "two columns"),
        (None, {"overlap": 20}, "from 0 to 1"),
        (None, {"coders": ["A", "a"]}, "names that differ"),
        (None, {"coders": ["A", "B"], "path": "one.xlsx"}, "each coder a workbook"),
        (None, {"coders": ["A/B"], "path": "{coder}.xlsx"}, "file's name"),
        (None, {"code": {"topic": "Health"}}, "must be a list"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_written(drawn, change, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DebiasError, match=message):
        dg.coding_sheet(change(drawn) if change else drawn, **{"id": "doc", "show": "body", "code": "topic"} | options)
    assert not list(tmp_path.iterdir())
