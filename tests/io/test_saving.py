import io
import pickle
import re
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier

import debiasglm as dg
from debiasglm.errors import DataError, DebiasWarning, OptionError
from debiasglm.io.archive import read_state

pytestmark = pytest.mark.filterwarnings("error:.*cannot be saved")

SECRET = "the full text of a document"


def saved(res, **options):
    file = io.BytesIO()
    res.save(file, **options)
    return file.getvalue()


def reopened(res, **options):
    return dg.load(io.BytesIO(saved(res, **options)))


def assert_same_tables(found, expected):
    # The commonest unused answers are never saved.
    words = [
        re.sub(r"The commonest: .*?\d\)\. ?", "", " ".join(str(res.summary()).split())) for res in (found, expected)
    ]
    assert words[0] == words[1]
    for table in (lambda res: res.tidy(), lambda res: res.cov_params(), lambda res: res.compare()):
        pd.testing.assert_frame_equal(table(found), table(expected), check_exact=True)
    pd.testing.assert_frame_equal(found.agreement, expected.agreement)


def assert_whole(found, expected, rows):
    assert_same_tables(found, expected)
    assert_allclose(found.predict(rows), expected.predict(rows), rtol=1e-12)
    assert_allclose(found.get_margeff().summary_frame(), expected.get_margeff().summary_frame(), rtol=1e-6)
    assert_allclose(found.avg_slopes().tidy(), expected.avg_slopes().tidy(), rtol=1e-6)
    assert_allclose(found.fit(cov_type="HC0").tidy(), expected.fit(cov_type="HC0").tidy(), rtol=1e-6)


FIT = """
import pickle, numpy as np, debiasglm as dg
from sklearn.tree import DecisionTreeClassifier

class Stump(DecisionTreeClassifier):
    pass

POWER = 2
def bend(values):
    return np.abs(values) ** POWER
half = lambda values: values / 2

data = dg.datasets.simulate(n=1000, n_labeled=300)
formula = "y ~ np.log(x1 + 9) + center(x2) + C(x3) + bend(x4) + half(x4)"
first = dg.ppi_glm(formula, data, "y_llm", engine="formulaic")
second = dg.dsl_glm(formula, data, "y_llm", learner=Stump(max_depth=2, random_state=0))
first.save("first.pickle")
open("second.pickle", "wb").write(pickle.dumps(second))
"""
OPEN = """
import pickle, debiasglm as dg
data = dg.datasets.simulate(n=1000, n_labeled=300)
first, second = dg.load("first.pickle"), pickle.load(open("second.pickle", "rb"))
"""
REPORT = """
for res in (first, second):
    print(res.summary(), res.predict(data[:3]), res.get_margeff().summary(), res.compare(), res.power([600]).round(6))
"""


def test_a_result_opens_whole_in_a_fresh_process(tmp_path):
    def run(script):
        command = [sys.executable, "-c", script + REPORT]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout

    expected = run(FIT)
    assert "Stump" in expected
    assert run(OPEN) == expected


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ center(x) * C(g) + np.log(z) + bs(hours, df=4)", {"cluster": "state", "weights": "w"}),
        ("y ~ x * topic", {"pred": {"y": ["y_llm", "score_llm"], "topic": "topic_llm"}, "features": "z"}),
        ("I(score > 0) ~ x", {"pred": "score_llm", "learner": None, "pi": 0.25}),
        ("score ~ C(state) + topic:x", {"pred": {"score": "score_llm", "topic": "topic_llm"}, "family": "ols"}),
        ("grade ~ x + C(g)", {"pred": "grade_llm", "family": "mnlogit"}),
        ("grade ~ x + C(g)", {"pred": "grade_llm", "family": "ordinal", "offset": "hours"}),
        ("score ~ x", {"pred": "score_llm", "family": "quantile", "q": 0.7}),
        ("visits ~ x", {"pred": "visits_llm", "family": sm.families.NegativeBinomial(alpha=3), "exposure": "hours"}),
        ("cost ~ x", {"pred": "cost_llm", "family": sm.families.Tweedie(sm.families.links.Power(0.1), 1.5)}),
    ],
)
def test_every_kind_of_model_opens_from_plain_data(study, formula, options, engine):
    class PlainOnly(pickle.Unpickler):
        def find_class(self, module, name):
            if (module, name) == ("debiasglm.results.saving", "restore"):
                return dict
            assert module.startswith("numpy"), f"{module}.{name} is not plain data"
            return super().find_class(module, name)

    res = dg.dsl_glm(formula, study, **{"pred": "y_llm"} | options, labeled="R", engine=engine)
    state = PlainOnly(io.BytesIO(saved(res))).load()
    assert not [value for group in ("namespace", "options") for value in state[group].values() if "pickle" in value[0]]
    assert_whole(reopened(reopened(res)), res, study[:20])


def test_columns_of_every_type_and_arrays_come_back(study):
    size = len(study)
    data = study.assign(
        y=study.y.astype("boolean").where(study.R == 1),
        y_llm=study.y_llm.astype(object).mask(study.k == 6, "refused"),
        x=study.x.astype("Float64").mask(study.k == 5),
        k=study.k.astype("Int64"),
        g=pd.Categorical(study.g, ["c", "unused", "a", "b"]),
        band=pd.cut(study.z, [0, 2, 3, 5]),
        word=study.g.sample(frac=1, random_state=0).to_numpy(),
        day=pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(study.state, "D"),
    ).astype({"word": "string"})
    outside, knots = np.cos(np.arange(size)), [1.0, 1.5]  # noqa: F841
    formula = "y ~ x + k + g + band + word + outside + bs(hours, knots=knots)"
    res = dg.ppi_glm(formula, data, "y_llm", cluster="day", weights=data.w.to_numpy(), subset=data.z > 1.2)
    found = reopened(res)
    assert_whole(found, res, data.assign(outside=outside)[data.z > 1.2][:20])
    pd.testing.assert_series_equal(found.fittedvalues, res.fittedvalues)


def test_fixed_effects_and_changes_by_fit_come_back(study):
    res = dg.dsl_glm("score ~ x", study, "score_llm", "R", family="ols", absorb="g")
    res = res.fit(cov_kwds={"groups": study.state.to_numpy()}, use_t=False)
    found = reopened(res)
    assert_same_tables(found, res)
    assert_allclose(found.estimate.cov_params, res.cov_params())
    assert reopened(found.fit(use_t=True)).use_t


@pytest.mark.parametrize(
    ("formula", "options"),
    [("score ~ x + town", {}), ("score ~ x", {"cluster": ["state", "town"]}), ("score ~ x", {"absorb": "town"})],
)
def test_a_loaded_result_is_clustered_by_a_saved_columns_name(study, formula, options):
    study["town"] = study.index % 50
    res = dg.dsl_glm(formula, study, "score_llm", "R", family="ols", **options)
    found, expected = (each.fit(cov_kwds={"groups": "town"}) for each in (reopened(res), res))
    for each in (found, reopened(found), found.fit(cov_type="HC0").fit(cov_type="default")):
        assert_allclose(each.tidy(), expected.tidy(), rtol=1e-6)
        assert "Cluster: town" in str(each.summary())
    with pytest.raises(OptionError, match="does not hold the column 'g'"):
        found.fit(cov_kwds={"groups": "g"})
    with pytest.raises(OptionError, match="one or two columns, not 3"):
        found.fit(cov_kwds={"groups": study[["town", "state", "k"]]})


def test_no_unused_column_is_saved(study):
    data = study.assign(text=SECRET).set_index(study.index.map(lambda row: f"{SECRET} {row}"))

    def relative(values):
        return values - data.x.mean()

    assert SECRET.encode() not in pickle.dumps(dg.dsl_glm("y ~ x", data, "y_llm", "R"))
    res = dg.dsl_glm("y ~ relative(x)", data, "y_llm", "R")
    with pytest.warns(DebiasWarning, match="'relative' cannot be saved, as it holds or can reach data"):
        file = saved(res)
    assert SECRET.encode() not in file
    assert set(read_state(io.BytesIO(file))["rows"]["columns"]) == {"y", "x"}
    assert_allclose(dg.load(io.BytesIO(file)).get_margeff().margeff, res.get_margeff().margeff)


def test_a_function_that_cannot_be_saved_costs_no_table(study):
    lock = threading.Lock()

    def guarded(values):
        with lock:
            return values**2

    res = dg.dsl_glm("y ~ guarded(x)", study, "y_llm", "R")
    with pytest.warns(DebiasWarning, match="'guarded' cannot be saved"):
        file = saved(res)
    found = dg.load(io.BytesIO(file))
    assert_same_tables(found, res)
    with pytest.raises(DataError, match=r"needs 'guarded'.*namespace="):
        found.predict(study)
    assert_whole(dg.load(io.BytesIO(file), namespace={"guarded": guarded}), res, study)


def test_a_function_from_another_python_is_not_run(study, monkeypatch):
    square = lambda values: values**2  # noqa: E731, F841
    file = saved(dg.dsl_glm("y ~ square(x)", study, "y_llm", "R"))
    monkeypatch.setattr("debiasglm.io.plain._PYTHON", "3.99")
    with pytest.raises(DataError, match="compiled by Python"):
        dg.load(io.BytesIO(file)).predict(study)


def test_without_rows_the_tables_and_predictions_remain(study):
    res = dg.dsl_glm("y ~ center(x) + C(g)", study, "y_llm", "R")
    found = reopened(res, remove_data=True)
    assert len(saved(res, remove_data=True)) < 5000
    assert_same_tables(found, res)
    assert_allclose(found.get_prediction(study).summary_frame(), res.get_prediction(study).summary_frame())
    with pytest.raises(OptionError, match="saved without them"):
        found.get_margeff()


def test_arrays_edited_since_the_fit_change_nothing(study):
    marks = study.R.to_numpy(copy=True)
    res = dg.dsl_glm("y ~ x", study, "y_llm", marks)
    expected = res.fit(cov_kwds={"groups": "state"}).bse
    marks[:100] = 1
    for each, groups in ((res, "state"), (reopened(res), study.state)):
        assert_allclose(each.fit(cov_kwds={"groups": groups}).bse, expected)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    "right",
    [
        "x + text.str.len()",
        "topic * center(np.log(text.str.len())) + x:C(text.str.count('!') > 1)",
        "I(x * (outlet == 'wire')) + topic",
        "x + I(ranked >= 'm') + C(day.dt.month)",
    ],
)
def test_no_text_of_the_table_is_saved(study, right, engine):
    secrets = SECRET + study.k.astype(str)
    data = study.assign(
        text=[SECRET + "!" * (row % 7) for row in range(len(study))],
        outlet=pd.Categorical(secrets.where(study.g > "a", "wire")),
        ranked=pd.Categorical(
            secrets.where(study.g > "a", "a").where(study.g < "c", "m"), ["a", *sorted(set(secrets)), "m"], True
        ),
        day=pd.Timestamp("2024-01-20", tz="dateutil/Europe/Paris") + pd.to_timedelta(study.state, "D"),
        author=SECRET + study.state.astype(str),
        y=study.y.astype(object).where(study.R == 1, SECRET),
        y_llm=study.y_llm.astype(str).mask(study.k == 6, f"I cannot rate {SECRET}"),
        kind=secrets,
    )
    pred = {"y": ["y_llm", "kind"]} | ({"topic": "topic_llm"} if "topic" in right else {})
    res = dg.dsl_glm(f"y ~ {right}", data, pred, "R", cluster="author", features="kind", engine=engine)
    again = reopened(res).fit(cov_type="HC0")
    for file in (saved(res), saved(res, remove_data=True), saved(again)):
        assert SECRET.encode() not in file
    for found, expected in ((reopened(res), res), (reopened(again), res.fit(cov_type="HC0"))):
        assert_allclose(found.predict(data[study.R == 1]), expected.predict(data[study.R == 1]))
        assert_allclose(found.get_margeff().summary_frame(), expected.get_margeff().summary_frame(), rtol=1e-6)
        assert_allclose(found.avg_slopes("x").tidy(), expected.avg_slopes("x").tidy(), rtol=1e-6)


class Lookup:
    def __init__(self, documents):
        self.documents = documents

    def __call__(self, rows):
        return np.array([len(self.documents[row]) for row in rows], float)


def as_default(documents):
    return lambda rows, texts=documents: Lookup(texts)(rows)


def as_global(documents):
    return eval("lambda rows: np.array([len(TEXTS[row]) for row in rows], float)", {"TEXTS": documents, "np": np})


def as_class_attribute(documents):
    return type("Local", (Lookup,), {"documents": documents, "__init__": lambda self: None})()


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda texts: dict(enumerate(texts))])
@pytest.mark.parametrize(
    "holder",
    [Lookup, as_default, as_global, as_class_attribute, lambda d: Lookup(d).__call__, lambda d: partial(Lookup(d))],
)
def test_no_data_that_a_function_can_reach_is_saved(study, holder, container, remove_data):
    length = holder(container([SECRET + "!" * k for k in range(20)]))  # noqa: F841
    res = dg.ppi_glm("y ~ length(k)", study, "y_llm", "R")
    with pytest.warns(DebiasWarning, match="'length' cannot be saved"):
        file = saved(res, remove_data=remove_data)
    assert SECRET.encode() not in file
    assert SECRET.encode("utf-32-le") not in file


def test_a_refit_keeps_unseeded_folds(study):
    res = dg.dsl_glm("y ~ x", study, "y_llm", "R", learner=DecisionTreeClassifier(max_depth=4), seed=None)
    assert_allclose(reopened(res).fit(cov_type="HC0").params, res.params, rtol=1e-4)


def test_a_familys_own_variance_is_saved(study):
    family = sm.families.Poisson()
    family.variance = sm.families.varfuncs.mu_squared
    res = dg.dsl_glm("cost ~ x", study, "cost_llm", "R", family=family)
    assert_whole(reopened(res), res, study[:5])


def test_empty_rows_stay_out_and_refusals_stay_in(study):
    data = study[["y", "y_llm", "g"]].assign(y=study.y.where(study.R == 1), y_llm=study.y_llm.mask(study.k == 5))
    res = dg.dsl_glm("y ~ 1", data.reindex([*data.index, -1, -2]), "y_llm")
    assert reopened(res).estimate.regression.sample.nobs == len(res.fittedvalues) == len(data)


def test_saved_numbers_outlive_a_change_to_the_estimator(study, monkeypatch):
    res = dg.ppi_glm("y ~ x + z", study, "y_llm", "R")
    file, other = saved(res), dg.ppi_glm("y ~ x + z", study, "y_llm", "R", lam=0).estimate
    monkeypatch.setattr("debiasglm.methods.ppi.PPI.fit", lambda *_: other)
    found = dg.load(io.BytesIO(file))
    assert_same_tables(found, res)
    assert_allclose(found.get_margeff().summary_frame(), res.get_margeff().summary_frame())
    assert found.estimate is other


def test_other_files_are_refused(study):
    newer = read_state(io.BytesIO(saved(dg.ppi_glm("y ~ x", study, "y_llm", "R")))) | {"version": 99}
    for content, message in ((pickle.dumps(newer), "Upgrade"), (pickle.dumps([1]), "holds a list"), (b"", "cut short")):
        with pytest.raises(DataError, match=message):
            dg.load(io.BytesIO(content))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("score ~ x | author", {"pred": "score_llm"}),
        ("score ~ x | z ~ hours + k", {"pred": "score_llm", "cluster": ["author", "k"], "engine": "formulaic"}),
        ("score ~ x + g", {"pred": "score_llm", "strata": "kind", "drop_cols": ["g[T.c]"]}),
        ("y ~ x", {"pred": None, "text": "text"}),
        ("turnout ~ mean(half(score)) + income", {"pred": {"score": "score_llm"}, "unit": "author"}),
        ("mean(y) ~ income", {"pred": {"y": "y_llm"}, "unit": "author"}),
    ],
)
def test_panels_texts_and_units_come_back_without_their_names(study, formula, options):
    half = lambda values: values / 2  # noqa: E731, F841
    author = np.arange(len(study)) % 60
    data = study.assign(author=[f"{SECRET} {each}" for each in author], turnout=np.sin(author), income=np.cos(author))
    data = data.assign(kind=SECRET + data.g, text=SECRET + " " + data.y_llm.map({0: "bad", 1: "good"}) + " " + data.g)
    res = dg.dsl_glm(formula, data, labeled="R", family="ols", **options)
    found = reopened(res)
    assert b"document" not in saved(res).replace(b"documents", b"")
    assert_same_tables(found, res)
    assert_allclose(found.fit(cov_type="HC0").tidy(), res.fit(cov_type="HC0").tidy(), rtol=1e-6)
    if "|" not in formula or "~ hours" in formula:
        assert_allclose(found.get_margeff().summary_frame(), res.get_margeff().summary_frame(), rtol=1e-6)
