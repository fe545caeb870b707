"""Krippendorff's alpha, against published values, its definition and simulations."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import debiasglm as dg
from debiasglm.coding.alpha import krippendorff
from debiasglm.errors import DataError

# The example with four coders and gaps in Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011).
PUBLISHED = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def sheets_of(rows):
    return [pd.DataFrame({"doc": range(len(row)), "v": [None if v == "." else v for v in row]}) for row in rows]


def agreement(sheets, code="v", **options):
    return dg.coder_agreement(sheets, id="doc", code=code, **options).loc["v"]


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_published_values(level, alpha):
    row = agreement(sheets_of(PUBLISHED), level=level)
    assert row["alpha"] == pytest.approx(alpha, abs=5e-4) and row["n"] == 11
    assert -1 < row["lower"] < alpha < row["upper"] < 1


def test_words_take_their_order_from_the_declared_classes():
    words = ["never", "seldom", "at times", "often", "always"]
    sheets = [sheet.assign(v=sheet["v"].map(dict(zip("12345", words, strict=True)))) for sheet in sheets_of(PUBLISHED)]
    assert agreement(sheets, {"v": words}, level="ordinal")["alpha"] == pytest.approx(0.815, abs=5e-4)
    ordered = [sheet.astype({"v": pd.CategoricalDtype(words, ordered=True)}) for sheet in sheets]
    assert agreement(ordered, level="ordinal")["alpha"] == pytest.approx(0.815, abs=5e-4)
    with pytest.raises(DataError, match="Without an order"):
        agreement(sheets, level="ordinal")


def test_respelt_ids_are_the_same_documents():
    sheets = sheets_of(PUBLISHED)
    sheets[0]["doc"] = sheets[0]["doc"].map("{:03}".format)
    sheets[1]["doc"] = sheets[1]["doc"].astype(float)
    assert agreement(sheets).equals(agreement(sheets_of(PUBLISHED)))
    with pytest.raises(DataError, match="lost digits"):
        agreement([sheet.assign(doc=np.arange(12) + 2.0**60) for sheet in sheets])


def test_edges():
    perfect = agreement(sheets_of(["01" * 15] * 2))
    assert perfect["alpha"] == perfect["upper"] == 1 and 0.6 < perfect["lower"] < 0.9
    assert np.isnan(agreement(sheets_of(["111", "111"]))["alpha"])
    with pytest.raises(DataError, match="overlap"):
        agreement(sheets_of(["01..", "..01"]))


def coverage(ratings, level, size, random):
    """How often samples of documents cover the alpha of them all."""

    def estimate(chosen):
        documents, coders = np.nonzero(~np.isnan(chosen))
        values = chosen[documents, coders]
        return krippendorff(documents, pd.factorize(values)[0] if level == "nominal" else values, level)

    truth = estimate(ratings)[0]
    _, lower, upper = np.transpose([estimate(random.choice(ratings, size)) for _ in range(600)])
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.mark.parametrize(
    ("level", "cuts"), [("nominal", [0]), ("nominal", [1.3]), ("ordinal", [-1, 0, 0.5, 1.5]), ("interval", None)]
)
def test_the_interval_covers(level, cuts):
    random = np.random.default_rng(0)
    ratings = 0.85 * random.normal(size=(50_000, 1)) + 0.5 * random.normal(size=(50_000, 3))
    ratings = ratings if cuts is None else np.digitize(ratings, cuts).astype(float)
    ratings[::2, 2] = np.nan
    assert 0.92 <= coverage(ratings, level, 80, random) <= 0.98


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_three_real_coders_with_gaps(real_table, level):
    experts = real_table("scotus").filter(like="expert")
    ratings = experts[experts.count(axis=1) > 1].to_numpy()
    distance = np.not_equal if level == "nominal" else lambda a, b: (a - b) ** 2
    units, pooled = [row[~np.isnan(row)] for row in ratings], ratings[~np.isnan(ratings)]
    observed = sum(distance(a, b) / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2))
    alpha = 1 - observed * (len(pooled) - 1) / distance(pooled[:, None], pooled).sum()
    sheet = experts.reset_index(names="doc").melt("doc", var_name="coder", value_name="v")
    assert agreement(sheet, level=level)[["alpha", "n"]].tolist() == pytest.approx([alpha, len(units)])
    assert 0.92 <= coverage(ratings, level, 60, np.random.default_rng(0)) <= 0.98
