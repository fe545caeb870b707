"""Columns and the caller's objects as builtins and NumPy arrays, which no upgrade can make unreadable.

A frozen value is a tuple of a tag and what the tag needs. Saved results hold these, so no tag may change its meaning.
"""

import importlib
import inspect
import pickle
import sys
from numbers import Real
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from statsmodels.genmod import families

from debiasglm.moments.glm import have_one_variance

Frozen = tuple[Any, ...]

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SCALARS = (type(None), bool, int, float, str, bytes)
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, dict)}


def freeze(value: Any) -> Frozen:
    """Any object. One that is not plain data, such as a function, becomes bytes; one that cannot is "lost"."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype == np.longdouble:
        value = value.astype(float)  # its width differs between platforms
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if type(value) in _SCALARS or (type(value) is np.ndarray and value.dtype.kind != "O"):
        return "plain", value
    if type(value) in _CONTAINERS.values():
        items = list(map(freeze, value.items() if isinstance(value, dict) else value))
        return next((item for item in items if is_lost(item)), (type(value).__name__, items))
    if isinstance(value, ModuleType):
        return "module", value.__name__
    if isinstance(value, pd.Interval):
        return "interval", freeze(value.left), freeze(value.right), value.closed
    if isinstance(value, pd.Timestamp):
        return "timestamp", value.isoformat(), getattr(value.tz, "key", None)  # or else its offset says enough
    if isinstance(value, pd.Period):
        return "period", value.start_time.isoformat(), value.freqstr
    own, link = (_recipe(value), _recipe(value.link)) if isinstance(value, families.Family) else (None, None)
    if own and link and have_one_variance(type(value)(**own[1]), value):
        return "family", own, link
    try:
        return "pickle", cloudpickle.dumps(value), _PYTHON
    except Exception as error:  # an object's own pickling can raise anything
        return "lost", str(error)


def is_lost(frozen: Frozen) -> bool:
    return bool(frozen[0] == "lost")


def thaw(frozen: Frozen) -> Any:
    match frozen:
        case "plain", value:
            return value
        case kind, items if kind in _CONTAINERS:
            return _CONTAINERS[kind](map(thaw, items))
        case "module", name:
            return importlib.import_module(name)
        case "interval", left, right, closed:
            return pd.Interval(thaw(left), thaw(right), closed)
        case "timestamp", text, zone:
            return pd.Timestamp(text, tz=zone)
        case "period", start, frequency:
            return pd.Period(start, frequency)
        case "family", (name, options), (link, link_options):
            return getattr(families, name)(link=getattr(families.links, link)(**link_options), **options)
        case "pickle", data, python:
            if python != _PYTHON and b"CodeType" in data:  # another version's bytecode can crash the interpreter
                raise pickle.UnpicklingError(f"it was compiled by Python {python}")
            return pickle.loads(data)
    raise pickle.UnpicklingError(frozen[1])


def _recipe(value: Any) -> tuple[str, dict[str, float]] | None:
    """The class name and numeric arguments of one of statsmodels' own families or links."""
    cls = type(value)
    if not cls.__module__.startswith("statsmodels.") or cls is families.links.CDFLink:
        return None
    given = {name: getattr(value, name, None) for name in inspect.signature(cls).parameters}
    return cls.__name__, {k: float(v) for k, v in given.items() if isinstance(v, Real) and not isinstance(v, bool)}


def freeze_column(column: Any) -> dict[str, Any]:
    """NumPy's own values as they are, and others as codes of their distinct values."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return {"values": np.array(column)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        values, levels = column.array, freeze(column.dtype.categories.tolist())
        return {"codes": values.codes.copy(), "levels": levels, "ordered": bool(values.ordered)}
    codes, distinct = pd.factorize(column)
    if column.dtype.kind in "biuf":
        return {"codes": codes, "numbers": np.array(distinct.tolist())}
    return {"codes": codes.astype(np.min_scalar_type(-len(distinct) - 1)), "levels": freeze(distinct.tolist())}


def thaw_column(frozen: dict[str, Any]) -> Any:
    if "values" in frozen:
        return frozen["values"]
    if "numbers" in frozen:
        return pd.array(frozen["numbers"]).take(frozen["codes"], allow_fill=True)
    levels = thaw(frozen["levels"])
    if "ordered" in frozen:
        return pd.Categorical.from_codes(frozen["codes"], levels, frozen["ordered"])
    return np.fromiter([*levels, None], object)[frozen["codes"]]
