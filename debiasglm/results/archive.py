"""An analysis as plain data, and the analysis that opens from it.

The numbers are stored, so they stay as published whatever later releases do. The rows and options are stored too,
and what needs them (margins, forecasts, a refit) rebuilds the estimate from them when it is first asked for.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import pandas as pd

from debiasglm.arrays import Array
from debiasglm.errors import DataError, DebiasError, DebiasWarning, OptionError, import_extra, warn
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.call import Call
from debiasglm.fitting.record import FitRecord
from debiasglm.methods.dsl import DSL
from debiasglm.methods.ppi import PPI
from debiasglm.moments import Family, get_family
from debiasglm.reading import Spec
from debiasglm.reading.portable import matrix_from, to_plain
from debiasglm.reading.spec import column_list
from debiasglm.results.plain import Frozen, freeze, freeze_column, is_lost, thaw, thaw_column

FORMAT, VERSION = "debiasglm result", 1

State = dict[str, Any]


def archive(analysis: Analysis, with_rows: bool = True) -> State:
    """The state to save: builtins and NumPy arrays only."""
    record = asdict(analysis.record)
    record["details"] = freeze(record["details"])
    if isinstance(analysis, Archived):
        return analysis.state | {"facts": record} | ({} if with_rows else {"rows": None})
    call, layout = analysis.call, analysis.regression.sample.layout
    objects = dict(layout.design.formula.namespace)
    method = vars(call.method).copy()
    if hasattr(method.get("learner"), "get_params"):  # a fitted estimator may hold rows
        method["learner"] = import_extra("sklearn.base", "learn").clone(method["learner"])
    state = {
        "format": FORMAT,
        "version": VERSION,
        "release": sys.modules["debiasglm"].__version__,
        "facts": record,
        "rows": None,
        "effective_labels": analysis.effective_labels,
        "agreement": [row | {"commonest": ()} for row in analysis.agreement],
        "baselines": analysis.baselines,
        "variables": analysis.variables,
        "design": freeze(to_plain(layout)),
        "namespace": _frozen(objects),
        "method": "ppi" if isinstance(call.method, PPI) else "dsl",
        "options": _frozen(method | {"family": call.family}),
    }
    if not (with_rows and analysis.in_memory):
        return state
    with suppress(DebiasError):
        whole = state | {"rows": _rows(call)}
        if analysis.is_read_by(Archived(whole, objects | method | {"family": call.family}).call):
            return whole
    warn(
        "The result is saved without its rows, since they no longer give the same fit, as after an edit in place. "
        "Its tables and predictions will work; for margins and forecasts, fit it again before saving.",
        DebiasWarning,
    )
    return state


def _frozen(objects: dict[str, Any]) -> dict[str, Frozen]:
    frozen = {name: freeze(value) for name, value in objects.items()}
    for name, value in frozen.items():
        if is_lost(value):
            warn(
                f"{name!r} cannot be saved, as {value[1]}. The result's tables will open without it; for predictions "
                f"and margins, pass it as load(..., namespace={{{name!r}: ...}}).",
                DebiasWarning,
            )
    return frozen


def _rows(call: Call) -> State:
    used, spec = call.used_rows(), call.spec
    roles, index = used.roles, used.frame.index
    arguments = {
        "pred": roles.predicted,
        "features": roles.features,
        "pi": roles.constant_pi,
        "labeled": roles.all_labeled,
    }
    arguments |= {
        "absorb": column_list("absorb", spec.absorb),
        "cluster": roles.cluster or None,
        "strata": roles.strata or None,
    }
    arguments |= {"drop_cols": column_list("drop_cols", spec.drop_cols), "aggregates": spec.aggregates}
    return {
        "columns": {name: freeze_column(column) for name, column in used.frame.items()},
        # Any other index is a column that the model did not use.
        "index": index.to_numpy() if index.dtype == "int64" and not index.equals(pd.RangeIndex(len(index))) else None,
        "arguments": arguments | roles.options | {"missing": spec.missing, "engine": spec.engine},
    }


class Archived(Analysis):
    """An analysis opened from its state. `supplied` objects take the place of saved ones of the same name."""

    def __init__(self, state: State, supplied: Mapping[str, Any]) -> None:
        if state["version"] > VERSION:
            raise DataError(
                f"This result was saved by debiasglm {state.get('release')} in format {state['version']}, and this "
                f"release reads formats up to {VERSION}. Upgrade debiasglm."
            )
        self.state, self._supplied = state, dict(supplied)
        record = state["facts"] | {"details": thaw(state["facts"]["details"])}
        if "corrected" in record:
            record["cov_type"] = "default" if record.pop("corrected") else "HC0"
        self.record = FitRecord(**record)
        self.effective_labels, self.agreement = state["effective_labels"], state["agreement"]
        self.expert_only = state["baselines"]["Expert-only"]
        self.baselines, self.variables, self.in_memory = state["baselines"], state["variables"], True

    @cached_property
    def call(self) -> Call:  # type: ignore[override]
        state, record = self.state, self.record
        if (rows := state["rows"]) is None:
            raise OptionError(
                "This needs the rows, but the result was saved without them, from a Dask frame or with "
                "remove_data=True. Its tables and its predictions for new rows work; for more, fit it again."
            )
        options = self._thawed("options")
        family = options.pop("family")
        data = pd.DataFrame({name: thaw_column(column) for name, column in rows["columns"].items()}, rows["index"])
        spec = Spec(record.formula, **rows["arguments"], namespace=self._thawed("namespace"))
        return Call(
            (PPI if state["method"] == "ppi" else DSL)(**options),
            spec,
            data,
            family,
            record.q,
            record.cov_type,
            maxlags=record.maxlags,
        )

    @cached_property
    def family(self) -> Family:
        family, record = get_family(self._object("options", "family"), self.record.q), self.record
        has_classes = record.kind in ("classes", "ordered")
        return replace(family, indices=len(record.levels) - 1) if has_classes else family  # type: ignore[type-var]

    def matrix(self, frame: pd.DataFrame) -> Array:
        return matrix_from(thaw(self.state["design"]), self._thawed("namespace"))(frame)

    def refuse_edited(self) -> None:
        """Nobody else holds its rows."""

    def _thawed(self, group: str) -> dict[str, Any]:
        return {name: self._object(group, name) for name in self.state[group]}

    def _object(self, group: str, name: str) -> Any:
        if name in self._supplied and (group == "namespace" or self.state[group][name][0] != "plain"):
            return self._supplied[name]
        try:
            return thaw(self.state[group][name])
        except Exception as error:  # unpickling can raise anything
            raise DataError(
                f"This needs {name!r}, which cannot be restored here: {error}. The result's tables work without it; "
                f"for more, pass it as load(..., namespace={{{name!r}: ...}})."
            ) from error
