"""An analysis as plain data, and the analysis that opens from it.

The numbers are stored, so they stay as published whatever later releases do. The sample and the options are stored
too, and what needs them (margins, forecasts, a refit) rebuilds the estimate from them when it is first asked for.
"""

import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from statsmodels.iolib.openfile import get_file_obj
lazy from sklearn.base import clone

from debiasglm.errors import DataError, DebiasWarning, OptionError, warn
from debiasglm.fitting.analysis import Analysis
from debiasglm.fitting.call import Call
from debiasglm.fitting.record import FitRecord
from debiasglm.formula.design import Design
from debiasglm.formula.formula import Lost
from debiasglm.io import format1
from debiasglm.io.designs import design_from_plain, design_to_plain
from debiasglm.io.plain import Frozen, freeze, is_lost, thaw
from debiasglm.io.privacy import reaches_data
from debiasglm.io.samples import SavedCall, sample_from_plain, sample_to_plain
from debiasglm.methods.dsl import DSL
from debiasglm.methods.ppi import PPI
from debiasglm.moments import Family, get_family
from debiasglm.reading import Spec
from debiasglm.sample.coding import Coding

FORMAT, VERSION = "debiasglm result", 2

type State = dict[str, Any]

_SETTING = re.compile(r"[\w+.-]{0,30}")  # such as an estimator's criterion="gini"


def archive(analysis: Analysis, with_rows: bool = True) -> State:
    """The state to save: builtins and NumPy arrays only."""
    record = asdict(analysis.record)
    record["details"] = freeze(record["details"])
    if isinstance(analysis, Archived) and not analysis.can_be_upgraded:
        return analysis.state | {"facts": record} | ({} if with_rows else {"rows": None})
    with_rows &= analysis.in_memory and not (isinstance(analysis, Archived) and analysis.state["rows"] is None)
    learnt = analysis.regression.sample.layout if with_rows else analysis
    design = design_to_plain(learnt.design, learnt.codings, analysis.record.predicted_covariates)
    levels = [str(level) for coding in design["codings"].values() for level in coding["levels"] or ()]
    public = "\n".join([analysis.record.formula, *analysis.design.names, *analysis.record.levels, *levels])
    method, options = analysis.options
    if hasattr(options.get("learner"), "get_params"):  # a fitted estimator may hold rows
        options["learner"] = clone(options["learner"])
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
        "design": freeze(design),
        "namespace": _frozen(analysis.design.formula.namespace, public.__contains__),
        "method": method,
        "options": _frozen(options, lambda text: bool(_SETTING.fullmatch(text))),
    }
    if with_rows:
        state["rows"] = sample_to_plain(analysis.regression.sample, analysis.call)
    return state


def _frozen(objects: Mapping[str, Any], is_harmless: Callable[[str], bool]) -> dict[str, Frozen]:
    frozen = {}
    for name, value in objects.items():
        frozen[name] = ("lost", value.reason) if isinstance(value, Lost) else freeze(value)
        if not is_lost(frozen[name]) and frozen[name][0] != "family" and reaches_data(value, is_harmless):
            frozen[name] = "lost", "it holds or can reach data"
        if is_lost(frozen[name]):
            warn(
                f"{name!r} cannot be saved, as {frozen[name][1]}. The result opens without it; where it is needed, as "
                f"to predict new rows, pass it as load(..., namespace={{{name!r}: ...}}).",
                DebiasWarning,
            )
    return frozen


def read_state(fname: Any) -> State:
    """The state in a file, whether that is the state itself or the pickle of a result."""
    try:
        with get_file_obj(fname, "rb") as file:
            state = _StateUnpickler(file).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise DataError(f"{fname} is not a saved result, or is cut short: {error}") from error
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise DataError(f"{fname} holds a {type(state).__name__}, not a result saved by debiasglm.")
    return state


class _StateUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return dict if (module, name) == ("debiasglm.results.saving", "restore") else super().find_class(module, name)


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
        self.record = FitRecord(**format1.upgraded_record(record) if "corrected" in record else record)
        self.effective_labels, self.agreement = state["effective_labels"], state["agreement"]
        self.baselines, self.variables, self.in_memory = state["baselines"], state["variables"], True
        self.expert_only = state["baselines"]["Expert-only"]

    @property
    def can_be_upgraded(self) -> bool:
        """Whether it is in an older format, and has all that it takes to save it in today's."""
        objects = (value for group in ("namespace", "options") for value in self._objects(group).values())
        return self.state["version"] < VERSION and not any(isinstance(value, Lost) for value in objects)

    @cached_property
    def _design(self) -> tuple[Design, dict[str, Coding]]:
        plain = thaw(self.state["design"])
        plain = format1.upgraded_design(plain) if self.state["version"] == 1 else plain
        return design_from_plain(plain, self._objects("namespace"))

    @property
    def design(self) -> Design:
        return self._design[0]

    @property
    def codings(self) -> dict[str, Coding]:
        return self._design[1]

    @property
    def options(self) -> tuple[str, dict[str, Any]]:
        return self.state["method"], self._objects("options")

    @cached_property
    def call(self) -> Call:  # type: ignore[override]
        record, (name, options) = self.record, self.options
        if (rows := self.state["rows"]) is None:
            raise OptionError(
                "This needs the rows, but the result was saved without them, from a Dask frame or with "
                "remove_data=True. Its tables and its predictions for new rows work; for more, fit it again."
            )
        shared = {
            "family": _present(options.pop("family")),
            "q": record.q,
            "cov_type": record.cov_type,
            "maxlags": record.maxlags,
        }
        method = (PPI if name == "ppi" else DSL)(**options)
        if self.state["version"] == 1:
            levels = {name: coding.levels for name, coding in self.codings.items()}
            namespace = {name: _present(value) for name, value in self._objects("namespace").items()}
            return Call(method, *format1.upgraded_rows(rows, record, self.design.formula, levels, namespace), **shared)
        sample, used = sample_from_plain(rows, self.design, self.codings)
        return SavedCall(method, Spec(record.formula), None, **shared, sample=sample, rows=used, options=record.options)

    @cached_property
    def family(self) -> Family:
        family, record = get_family(_present(self._objects("options", "family")["family"]), self.record.q), self.record
        has_classes = record.kind in ("classes", "ordered")
        return replace(family, indices=len(record.levels) - 1) if has_classes else family  # type: ignore[type-var]

    def _objects(self, group: str, *names: str) -> dict[str, Any]:
        """The caller's objects. One that cannot be restored is `Lost`, and raises only where it is needed."""
        objects = {}
        for name in names or self.state[group]:
            frozen = self.state[group][name]
            try:
                is_supplied = name in self._supplied and (group == "namespace" or frozen[0] != "plain")
                objects[name] = self._supplied[name] if is_supplied else thaw(frozen)
            except Exception as error:  # unpickling can raise anything
                objects[name] = Lost(name, str(error))
        return objects


def _present(value: Any) -> Any:
    return value() if isinstance(value, Lost) else value
