"""Each mistake gets an error that names its cause and the way out."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from debiasglm.errors import DataError, IdentificationError, OptionError, SamplingError
from debiasglm.reading import Spec, read_sample


def first_label(data, column, value):
    return data.assign(**{column: data[column].astype(object).mask(data.index == data.R.idxmax(), value)})


def unchanged(data):
    return data


def with_totals(data):
    return pd.concat([data, data.sum(numeric_only=True).round(1).to_frame("Total").T])


CLASSES = {"formula": "topic ~ x", "pred": "topic_llm", "family": "mnlogit"}
NUMBERS = {"formula": "tone ~ k", "pred": "tone_llm", "family": "ols"}
CASES = [
    (unchanged, {"formula": "y ~ sise"}, DataError, "'sise'.*Did you mean 'size'"),
    (unchanged, {"formula": "y ~ np.log(sise)"}, DataError, "Did you mean 'size'"),
    (unchanged, {"formula": "y ~ centre(x)"}, DataError, "function.*Did you mean 'center'"),
    (unchanged, {"formula": "y ~ x +"}, OptionError, "Cannot read the formula"),
    (unchanged, {"formula": "x + k"}, OptionError, "one outcome"),
    (unchanged, {"pred": "y_lmm"}, DataError, "pred=.*Did you mean 'y_llm'"),
    (unchanged, {"pred": "y"}, OptionError, "'y' holds true values"),
    (unchanged, {"pred": {"y_llm": "y"}}, OptionError, "not a variable of the formula"),
    (unchanged, {"labeled": "r"}, DataError, "labeled=.*Did you mean 'R'"),
    (unchanged, {"labeled": "k"}, DataError, "'k' marks the labelled rows and must be 1/0"),
    (unchanged, {"missing": "dorp"}, OptionError, "Did you mean 'drop'"),
    (unchanged, {"cluster": ["g", "x", "k"]}, OptionError, "one or two columns"),
    (lambda d: d.to_numpy(), {}, OptionError, "must be a pandas, Polars, Arrow or Dask frame"),
    (lambda d: d[:0], {}, DataError, "no rows"),
    (lambda d: pd.concat([d, d.x], axis=1), {}, DataError, "2 columns named 'x'"),
    (lambda d: first_label(d, "y", " "), {}, DataError, "'y' has no label on 1 row marked as labelled"),
    (lambda d: d.add_prefix("a;b;c;d;"), {}, DataError, "not a column of the data. Its columns are 'a;b;c;d;x'"),
    (lambda d: d.fillna({"topic": "N/A"}), {**CLASSES, "labeled": None}, DataError, "value of 'topic'.*labeled=True"),
    (lambda d: d.fillna({"tone": -99}), {**NUMBERS, "labeled": None}, DataError, "All 2,000 rows"),
    (unchanged, {"formula": "y ~ x + topic"}, DataError, "'topic' is missing on 1,600 unlabelled rows.*pred="),
    (with_totals, {**NUMBERS, "labeled": None}, DataError, "sum of the others in 'k'.*row of totals"),
    (unchanged, {**NUMBERS, "formula": "tone.rank() ~ x"}, OptionError, "most rows lack a label"),
    (lambda d: d.assign(y=d.y.where(d.y == 1)), {}, DataError, "no label on .*fillna"),
    (lambda d: d.assign(y=d.y.where(d.y == 1)), {"labeled": None, "family": "ols"}, DataError, "and blanks.*fillna"),
    (lambda d: d.assign(pi=0.1 + 0.2 * d.b), {}, SamplingError, "Pass pi='pi'"),
    (lambda d: first_label(d, "g", "aest"), {}, IdentificationError, "'aest' on one row only"),
    (lambda d: d.assign(g=d.g.mask((d.R == 0) & (d.index < 9), "a")), {}, IdentificationError, "row has 'g' at 'a'"),
    (lambda d: d.assign(R=0), {}, DataError, "no labelled rows.*'R' marks none"),
    (lambda d: d.assign(y=np.nan), {"labeled": None}, DataError, "no labelled rows"),
    (lambda d: d.assign(y=d.y * 0), {}, DataError, "'y' is 0 on all 400 labelled rows"),
    (
        lambda d: d.assign(g=d.g.mask(d.index == d.R.idxmin(), "west")),
        {},
        IdentificationError,
        r"too few to identify the term 'g\[T.west\]'",
    ),
    (lambda d: d.assign(z=2 * d.x - 1), {"formula": "y ~ x + z"}, IdentificationError, "'z' is collinear with.*'x'"),
    (unchanged, {"formula": "tone ~ x"}, DataError, "'tone' must be 0/1.*family="),
    (lambda d: d.assign(y=d.y + 1), {}, DataError, "has the values 1, 2"),
    (lambda d: first_label(d, "x", np.inf), {}, DataError, "'x' is infinite on 1 row"),
    (lambda d: first_label(d, "y_llm", -np.inf), {}, DataError, "'y_llm' is infinite"),
    (lambda d: first_label(d, "x", "1,5"), {}, DataError, "'x' should hold numbers.*1 row: '1,5'"),
    (lambda d: d.assign(x=d.k.astype(str) + ",5"), {}, DataError, r"'x' should hold numbers.*C\(x\)"),
    (lambda d: d.assign(x=(d.k.astype(str) + ",5").astype("category")), {}, DataError, "should hold numbers"),
    (lambda d: d.assign(x=d.k.astype(object).where(d.x > 1, "-")), {}, DataError, "should hold numbers.*'-'"),
    (lambda d: d.assign(x=[f"{-x}-" if x < 0 else x for x in d.x]), {}, DataError, "should hold numbers"),
    (lambda d: d.assign(x=[[1]] * 2000), {}, DataError, "one number or word per row"),
    (lambda d: d.assign(y_llm=[f"doc {row}" for row in d.index]), {}, DataError, "'y_llm' has no usable value"),
    (lambda d: d.assign(w=d.k - 1), {"weights": "w"}, DataError, "weights= must be above zero"),
    (lambda d: d.assign(w=pd.Timestamp("2020")), {"weights": "w"}, DataError, "'w' holds dates"),
    (unchanged, {"pi": 20}, SamplingError, r"\(0, 1\]"),
    (lambda d: d.assign(pi=0.2 * d.R), {"pi": "pi"}, SamplingError, r"'pi' must be a probability.*1,600 rows"),
    (lambda d: d.assign(pi=np.nan), {"pi": "pi"}, DataError, "'pi' is missing on 400 rows"),
    (unchanged, {"pi": 0.02}, SamplingError, "stand for 20,000 rows"),
    (unchanged, {"pi": 0.8}, SamplingError, "stand for 500 rows"),
    (lambda d: d.fillna({"y": 0}), {"pi": 0.2, "labeled": True}, SamplingError, "mark the labelled ones"),
    (lambda d: d.assign(y_llm=d.y_llm.mask(d.R == 1)), {}, SamplingError, "on 400 of 400 labelled rows"),
    (lambda d: d.assign(y_llm=d.y_llm.mask(d.R == 0)), {}, SamplingError, "on 0 of 400 labelled rows"),
    (lambda d: d.assign(y_llm=d.y_llm.mask((d.R == 1) & d.b)), {}, SamplingError, "run the model on every row"),
]


@pytest.mark.parametrize(("change", "options", "error", "words"), CASES, ids=[case[3] for case in CASES])
def test_error(data, fit, change, options, error, words):
    with pytest.raises(error, match=words):
        fit(change(data), **options)


@pytest.mark.parametrize("term", ["name", "C(id)", "C(id // 2)", "C(id % 50):C(id % 59)", "name.str.lower()", "day"])
def test_a_design_past_the_limit_is_refused_before_it_is_allocated(data, fit, term):
    large = pd.concat([data[["y", "y_llm", "R"]]] * 5, ignore_index=True).assign(id=range(10_000))
    large = large.assign(name="doc " + large.id.astype(str), day=pd.to_datetime(large.id, unit="D"))
    fit(data)  # so that the engine is imported
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=r"limit is 2,000.*absorb= or cluster="):
            fit(large, f"y ~ {term}")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_the_message_says_what_differs_and_asks_for_pi(data):
    message = r"not a uniform sample: 'g' is 'east' on 100.0% of the labelled rows, against 3\d.\d% of all rows.*pi="
    with pytest.raises(SamplingError, match=message):
        read_sample(Spec("y ~ g", "y_llm", data.R * (data.g == "east")), data)
