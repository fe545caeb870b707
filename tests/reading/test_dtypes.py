"""Frames as users bring them give the fit of the clean frame."""

import io

import numpy as np
import pandas as pd
import pytest

import debiasglm as dg
from debiasglm.errors import DataError, OptionError


def empty_rows(data):
    blank = pd.DataFrame(np.nan, index=range(30), columns=data.columns)
    return pd.concat([rows.astype({"k": "Int64", "b": object}) for rows in (data, blank)], ignore_index=True)


def untidy(column):
    spellings = [str, str, str, str.upper, " {}\xa0".format, lambda text: text.replace(" ", "  ")]
    return [spellings[row % 6](text) for row, text in enumerate(column)]


FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "text": lambda d: d.astype(str).assign(b=d.b),
    "categorical": lambda d: d.astype(dict.fromkeys(["g", "k", "y", "y_llm", "R"], "category")),
    "unused levels": lambda d: d.assign(g=pd.Categorical(d.g, ["", "central", "east", "north", "south west", "z"])),
    "small": lambda d: d.astype({"k": "uint8", "y_llm": "int8", "R": bool, "y": "float32"}),
    "sparse": lambda d: d.astype({"x": "Sparse[float]", "R": "Sparse[int]"}),
    "repeated index": lambda d: d.set_axis([0, 1] * 1000),
    "text index": lambda d: d.set_axis([f"doc {-row}" for row in range(2000)]),
    "multi-index": lambda d: d.set_index([d.g.rename("i"), d.k.rename("j")]),
    "shuffled": lambda d: d.sample(frac=1, random_state=0),
    "sorted": lambda d: d.sort_values(["R", "g"], ascending=False),
    "empty rows": empty_rows,
    "untidy levels": lambda d: d.assign(g=untidy(d.g)),
    "other columns": lambda d: pd.concat([d, d[["out", "out"]], pd.Series([[1]] * 2000)], axis=1),
    "dict": lambda d: {name: d[name].to_numpy() for name in d},
    "records": lambda d: d.to_records(),
    "hidden values": lambda d: d.assign(y=d.y.astype(object).where(d.R == 1, "to do")),
    "ticked rows": lambda d: d.assign(R=np.where(d.R, "Yes", "")),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_frame_changes_nothing(data, fit, same, form):
    formula = "y ~ center(x) + g + C(k) + b + I(x * (k - 3))"
    brought = FORMS[form](data)
    before = brought.copy(deep=True) if isinstance(brought, pd.DataFrame) else None
    same(fit(brought, formula), fit(data, formula))
    if before is not None:
        pd.testing.assert_frame_equal(brought, before)


@pytest.mark.parametrize(
    ("labels", "answers"),
    [
        ((False, True), (0, 1)),
        (("0", "1"), ("0.0", " 1 ")),
        (("no", "yes"), ("No.", " Yes")),
        ((0, 1), ("**No**", '"YES"')),
        (("N", "Y"), (False, True)),
        (("FALSE", "TRUE"), ("no", "yes")),
        ((-1, 1), (-1, 1)),
        ((-1, 1), (0, 1)),
        ((0, 1), ("nein", "ja")),
    ],
)
@pytest.mark.parametrize("blank", [None, "", "  "])
def test_labels_in_any_spelling(data, same, labels, answers, blank):
    spelt = data.assign(
        y=pd.Series([blank if y != y else labels[int(y)] for y in data.y], dtype=object),
        y_llm=[answers[y] for y in data.y_llm],
    )
    same(dg.ppi_glm("y ~ x", spelt, pred="y_llm"), dg.ppi_glm("y ~ x", data, pred="y_llm", labeled="R"))


def test_a_level_is_one_level_however_it_is_stored(data, fit, same):
    forms = {1: [1, "1", 1.0, "\uff11"], 2: ["caf\xe9", "cafe\u0301", "\ufeffcaf\xe9"], 3: ["x"], 4: ["y", "y\u200b"]}
    stored = [forms[k][row % len(forms[k])] for row, k in enumerate(data.k)]
    same(fit(data.assign(k=stored)), fit(data), names=False)


def test_a_linear_probability_model_reads_yes_and_no(data, fit, same):
    words = {0: "no", 1: " Yes"}
    same(fit(data.assign(y_llm=data.y_llm.map(words)), family="ols"), fit(data, family="ols"))
    same(fit(data.assign(y=data.y.map(words)), family="ols"), fit(data, family="ols"))


def test_rows_with_a_gap_are_dropped_before_any_transform(data, fit, same):
    gaps = data.assign(x=data.x.mask(data.index % 11 == 0), g=data.g.mask(data.index % 13 == 0, " "))
    kept = data[(data.index % 11 > 0) & (data.index % 13 > 0)]
    formula = "y ~ standardize(x) + center(size) + g"
    same(fit(gaps.set_axis([0] * 2000), formula), fit(kept, formula))
    with pytest.raises(DataError, match="'x' is missing on 182 rows"):
        fit(gaps, formula, missing="raise")


def test_empty_rows_are_told_from_refusals_without_covariates(data, fit, same):
    refused = data.assign(y_llm=data.y_llm.mask(data.index % 10 == 0))
    same(fit(empty_rows(refused), "y ~ 1", labeled=None), fit(refused, "y ~ 1"))
    ticked = refused[["y", "y_llm"]].assign(R=refused.R.where(refused.R == 1))
    same(fit(ticked, "y ~ 1"), fit(refused, "y ~ 1"))


@pytest.mark.parametrize(
    "mask",
    [
        lambda d: d.k > 1,
        lambda d: (d.k > 1).astype(int),
        lambda d: list(d.k > 1),
        lambda d: (d.k > 1).iloc[::-1],
        lambda d: (d.k > 1).astype("boolean").where(d.k > 1),
        lambda d: d.index[d.k > 1],
        lambda _: lambda d: d.k > 1,
    ],
)
def test_subset(data, same, mask):
    same(dg.ppi_glm("y ~ x", data, "y_llm", subset=mask(data)), dg.ppi_glm("y ~ x", data[data.k > 1], "y_llm"))


def test_series_for_an_option_align_by_index(data, fit, same):
    same(fit(data, labeled=data.R.iloc[::-1], weights=data["size"].to_numpy()), fit(data, weights="size"))
    with pytest.raises(OptionError, match="index of labeled= does not match"):
        fit(data.iloc[1000:], labeled=pd.Series(np.resize(data.R.to_numpy()[1000:], 1500)))


@pytest.mark.parametrize(
    ("write", "read"),
    [
        ({"sep": ";", "decimal": ","}, {"sep": ";", "decimal": ","}),
        ({"quoting": 1}, {"dtype": str}),
        ({}, {"keep_default_na": False}),
        ({"na_rep": " "}, {}),
    ],
)
def test_a_spreadsheets_csv(data, fit, same, write, read):
    saved = pd.read_csv(io.StringIO(data.to_csv(index=False, **write)), **read)
    same(fit(saved, "y ~ x + g + C(k)", pred=["y_llm", "p"]), fit(data, "y ~ x + g + C(k)", pred=["y_llm", "p"]))


@pytest.mark.parametrize("options", [{"formula": "y ~ x"}, {"pred": "p"}, {"pred": ["y_llm", "p"]}, {"features": "p"}])
def test_decimal_commas_are_refused_in_every_role(data, fit, options):
    saved = pd.read_csv(io.StringIO(data.to_csv(index=False, sep=";", decimal=",")), sep=";").assign(y=data.y)
    with pytest.raises(DataError, match=r"Column '[xp]' should hold numbers.*decimal="):
        fit(saved, **{"formula": "y ~ g"} | options)
