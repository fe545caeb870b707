"""Files in format 1 hold the model's raw columns. They are put in a form that today's reader takes as it did."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from debiasglm.data import columns
from debiasglm.data.codebook import Codebook
from debiasglm.fitting.record import FitRecord
from debiasglm.formula.formula import Formula
from debiasglm.formula.notation import has_bar
from debiasglm.io.plain import thaw_column
from debiasglm.reading import Spec


def upgraded_record(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if k != "corrected"} | {
        "cov_type": "default" if fields["corrected"] else "HC0"
    }


def upgraded_design(plain: dict[str, Any]) -> dict[str, Any]:
    """A bar outside brackets was a logical or."""
    text = plain["formula"]
    for code in {code for codes in plain["design"]["factors"].values() for code in codes if has_bar(code)}:
        text = re.sub(r"\s*".join(map(re.escape, code.replace(" ", ""))), lambda found: f"({found[0]})", text)
    return plain | {"formula": text}


def upgraded_rows(
    rows: dict[str, Any], record: FitRecord, formula: Formula, levels: Mapping[str, Any], namespace: Mapping[str, Any]
) -> tuple[Spec, pd.DataFrame]:
    """The arguments and the table, with the classes in the order that they had. `levels` are the covariates'."""
    data = pd.DataFrame({name: thaw_column(column) for name, column in rows["columns"].items()}, rows["index"])
    arguments, text = dict(rows["arguments"]), formula.text
    if record.n_labeled == record.nobs and "labeled" not in arguments:
        arguments["labeled"] = True
    for name in record.predicted_covariates:
        if levels[name]:
            data[name] = _as_classes(data[name], levels[name], getattr(data[name].dtype, "ordered", False))

    if record.levels and (outcome := formula.outcome.variable):  # C() on the left was ignored
        data[outcome] = _as_classes(data[outcome], record.levels, True)
        text = f"Q({outcome!r}) ~{text.split('~', 1)[1]}" if formula.outcome.inside_c else text
    return Spec(text, **arguments, namespace=namespace, vetted=True), data


def _as_classes(column: pd.Series, levels: Any, ordered: bool) -> pd.Categorical:
    values, gaps = columns.clean(column)
    spelt = [int(level) if columns.is_whole(level) and "." not in str(level) else level for level in levels]
    codes = columns.look_up(values, Codebook("", "classes", tuple(spelt)).position, -1)
    codes[gaps] = -1
    return pd.Categorical.from_codes(codes, pd.Index(spelt, object), ordered)
