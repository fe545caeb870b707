"""The two tables as people have them, and the calls that must be refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import debiasglm as dg
from debiasglm.errors import DataError, IdentificationError, OptionError, SamplingError


def assert_same(first, second):
    assert first.nobs == second.nobs
    assert_allclose([first.params, first.bse], [second.params, second.bse], rtol=1e-6)


@pytest.mark.parametrize(
    ("left", "right"),
    [(float, int), (str, int), (int, str), (lambda i: f" {i}", float), (lambda i: f"c{i} ", lambda i: f"c{i}")],
)
def test_ids_match_however_they_are_typed(drawn, left, right):
    documents, units, fit = drawn()
    typed = documents.assign(unit=documents.unit.map(left))
    assert_same(fit(data=typed, unit_data=units.assign(unit=units.unit.map(right))), fit())


def test_months_categories_and_an_index_serve_as_ids(drawn):
    documents, units, fit = drawn()
    months = pd.date_range("2000", periods=200, freq="MS")
    for ids in (months, months.to_period(), pd.Categorical(np.arange(200))):
        table = units.assign(unit=ids).set_index("unit")
        assert_same(fit(data=documents.assign(unit=ids[documents.unit]), unit_data=table), fit())


def test_a_units_variables_and_options_may_be_in_either_table_or_both(drawn):
    documents, units, fit = drawn()
    options = {"formula": "y ~ mean(t) + x + party", "weights": "w", "cluster": "region"}
    expected, merged = fit(**options), documents.merge(units.assign(q=expected_share(documents)))
    untouched = merged.copy()
    assert_same(fit(data=merged, **options | {"pi_unit": "q"}), expected)
    pd.testing.assert_frame_equal(merged, untouched)
    merged.loc[merged.unit.duplicated() & (merged.index % 3 == 0), "x"] = np.nan
    merged["party"] = merged.party.where(merged.index % 2 == 0, merged.party.str.upper() + " ")
    arrays = {"weights": merged.w.to_numpy(), "cluster": merged.region, "pi_unit": merged.q}
    assert_same(
        fit(options["formula"], merged.sample(frac=1, random_state=0).sort_index(), unit_data=None, **arrays), expected
    )


def expected_share(documents):
    return documents.groupby("unit").t.count().gt(0).mean()


@pytest.mark.parametrize("library", ["polars", "dask.dataframe"])
def test_other_frames_give_the_same_fit(drawn, library):
    module, (documents, units, fit) = pytest.importorskip(library), drawn()
    documents = documents.merge(units[["unit", "party"]]).sample(frac=1, random_state=0).reset_index(drop=True)
    convert = module.from_pandas if library == "polars" else lambda frame: module.from_pandas(frame, npartitions=3)
    formula, pred = "y ~ mean(t) + mean(tone) + mean(words > 20) + party | region", {"t": "llm", "tone": "tone_llm"}
    result = fit(formula, convert(documents), pred, unit_data=convert(units.drop(columns="party")))
    assert_same(result, fit(formula, documents, pred))


def test_words_are_read_as_elsewhere(drawn):
    documents, _, fit = drawn()
    worded = documents.assign(t=documents.t.map({1: " Yes", 0: "no"}), llm=documents.llm.map({1: "yes.", 0: "NO"}))
    assert_same(fit(data=worded), fit())
    assert_same(fit(pred="llm"), fit())
    assert_same(
        fit("y ~ mean(`is hostile`) + x", documents.rename(columns={"t": "is hostile"}), "llm", engine="formulaic"),
        fit(),
    )
    formula = "y ~ mean(t) + mean(topic_llm == 'tax')"
    assert_same(fit(formula, documents.assign(topic_llm=documents.topic_llm.str.title() + " ")), fit(formula))


def test_gaps_drop_a_unit_or_a_document_and_never_a_label(drawn):
    documents, units, fit = drawn("uniform")
    gaps = units.assign(x=units.x.where(units.unit % 10 > 0))
    result = fit(unit_data=gaps)
    assert result.nobs == 180
    assert_allclose(result.params, fit(subset=documents.unit % 10 > 0).params, atol=0.01)
    with pytest.raises(DataError, match="'x' is missing"):
        fit(unit_data=gaps, missing="raise")

    nameless = pd.concat([documents, documents.head(5).assign(unit=np.nan)], ignore_index=True)
    assert_same(fit("y ~ mean(t) + mean(words)", nameless), fit("y ~ mean(t) + mean(words)"))
    short = documents.assign(words=documents.words.where(documents.words < 45))
    by_pandas = units.assign(words=short.groupby("unit").words.mean())
    assert_same(
        fit("y ~ mean(t) + mean(words)", short),
        fit("y ~ mean(t) + words", short.drop(columns="words"), unit_data=by_pandas),
    )


def test_units_without_documents_are_counted_as_dropped(drawn):
    _, units, fit = drawn()
    result = fit(unit_data=pd.concat([units, units.head(7).assign(unit=range(900, 907))]))
    assert_same(result, fit())
    assert "Dropped Rows: 7" in " ".join(str(result.summary()).split())


def test_a_document_is_labelled_only_if_it_has_every_true_value(drawn):
    documents, _, fit = drawn("uniform")
    formula, pred = "mean(tone) ~ mean(t)", {"t": "llm", "tone": "tone_llm"}
    assert_same(
        fit(formula, documents.assign(tone=documents.tone.fillna(documents.tone_llm[:50])), pred),
        fit(formula, pred=pred),
    )


def test_an_equal_count_in_every_unit_needs_no_probabilities(tables):
    documents, units = tables
    chosen = documents.sample(frac=1, random_state=0).groupby("unit").cumcount().sort_index() < 2
    some = documents.assign(t=documents.t.where(chosen), pi=2 / documents.groupby("unit").t.transform("size"))
    options = {"pred": "llm", "family": "ols", "unit": "unit", "unit_data": units, "learner": None}
    assert_same(
        dg.dsl_glm("y ~ mean(t)", some.drop(columns="pi"), **options),
        dg.dsl_glm("y ~ mean(t)", some, pi="pi", **options),
    )


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("won ~ mean(t)", "logit"),
        ("y ~ np.log(mean(t))", "ols"),
        ("y ~ I(mean(t) ** 2)", "ols"),
        ("y ~ I(mean(t) > 0.5)", "ols"),
        ("y ~ C(sum(t))", "ols"),
        ("y ~ bs(mean(t), 3)", "ols"),
        ("y ~ standardize(mean(t))", "ols"),
        ("y ~ mean(t):sum(t)", "ols"),
        ("np.log(1 + sum(t)) ~ x", "ols"),
        ("I(sum(t) > 0) ~ x", "logit"),
        ("mean(t) ~ x", "quantile"),
        ("sum(t) ~ x", "ordinal"),
    ],
)
def test_what_sampled_documents_cannot_identify_asks_for_whole_units(drawn, formula, family):
    with pytest.raises(IdentificationError, match="Label whole units"):
        drawn()[2](formula, family=family)


def test_a_regressor_needs_pairs_and_an_outcome_does_not(drawn):
    _, _, fit = drawn("uniform", 40)
    with pytest.raises(IdentificationError, match=r"pairs of labelled documents.*two or more documents"):
        fit()
    assert np.isfinite(fit("mean(t) ~ x").bse).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda d, u: {"formula": "y ~ mean(t) + words"}, DataError, "'words' varies within a unit"),
        (lambda d, u: {"weights": "words"}, DataError, "'words' varies within a unit"),
        (lambda d, u: {"formula": "y ~ mean(t) + t"}, OptionError, r"Write mean\(t\)"),
        (lambda d, u: {"formula": "t ~ mean(words)"}, OptionError, r"Write mean\(t\)"),
        (lambda d, u: {"formula": "y ~ x"}, OptionError, "must aggregate"),
        (lambda d, u: {"formula": "y ~ mean(tt)"}, DataError, "'tt', which is not a column"),
        (lambda d, u: {"formula": "y ~ mean()"}, OptionError, "expression of one document"),
        (lambda d, u: {"formula": "y ~ mean(t == 7)"}, IdentificationError, "is 0 on all"),
        (lambda d, u: {"formula": "y ~ mean(t) + mean(words)", "pred": "llm"}, OptionError, "Say which are predicted"),
        (lambda d, u: {"formula": "sum(t) ~ x", "family": "logit"}, DataError, "between 0 and 1"),
        (lambda d, u: {"unit_data": u[u.unit != 17]}, DataError, "no row for 1 of the units in 'unit': 17"),
        (lambda d, u: {"unit_data": pd.concat([u, u[5:6]])}, DataError, "more than one row for 5"),
        (lambda d, u: {"unit_data": u.drop(columns="unit")}, DataError, "needs the column 'unit'"),
        (lambda d, u: {"data": d.assign(x=1.0)}, DataError, "'x' differs between the data and unit_data"),
        (lambda d, u: {"unit": "county"}, DataError, "'county', which is not a column"),
        (lambda d, u: {"unit": None, "unit_data": None, "pi_unit": None}, OptionError, "needs unit="),
        (lambda d, u: {"unit": None, "pi_unit": None}, OptionError, "unit_data= needs unit="),
        (lambda d, u: {"unit": None, "unit_data": None}, OptionError, "pi_unit= needs unit="),
        (lambda d, u: {"pi_unit": None}, SamplingError, "pass each unit's probability as pi_unit="),
        (lambda d, u: {"pi_unit": 64}, SamplingError, "pi_unit must be a probability"),
        (lambda d, u: {"pi_unit": 0.1}, SamplingError, "pi exceeds pi_unit"),
        (lambda d, u: {"pi_unit": None, "data": d.assign(pi_unit=0.6 + d.unit / 1e4)}, SamplingError, "pi_unit="),
    ],
)
def test_a_mistake_is_named(drawn, change, error, message):
    documents, units, fit = drawn()
    with pytest.raises(error, match=message):
        fit(**change(documents, units))


def test_without_unit_sum_is_pythons_own_inside_an_expression(drawn):
    documents = drawn("uniform")[0]
    assert_same(*(dg.dsl_glm(f"t ~ I(words / {f}(words))", documents, "llm") for f in ("sum", "np.sum")))
    with pytest.raises(OptionError, match="needs unit="):
        dg.dsl_glm("sum(t) ~ words", documents, "llm")
