"""Whether one of the caller's objects can be saved, or would take data with it."""

import dis
import sys
from collections.abc import Callable, Iterator
from numbers import Number
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_MOST_VALUES = 200  # knots, cut-offs and settings are fewer; anything with a value per row is more


def reaches_data(root: Any, is_harmless: Callable[[str], bool]) -> bool:
    """Whether pickling an object would store other text than the harmless, a table, or many numbers."""
    seen: dict[int, Any] = {}  # it holds the objects, so that no id is used twice
    waiting, values = [root], 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            if not is_harmless(value):
                return True
        elif isinstance(value, Number | np.number | np.bool_):
            values += 1
        elif isinstance(value, bytes | bytearray | memoryview) or _is_table(value):
            return True
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting.extend(_contents(value))
        if values > _MOST_VALUES:
            return True
    return False


def _is_table(value: Any) -> bool:
    is_long = isinstance(value, np.ndarray | pd.Series | pd.Index) and value.size > _MOST_VALUES
    return is_long or hasattr(type(value), "columns")


def _contents(value: Any) -> Iterator[Any]:
    """What a pickle of an object holds, apart from code and the names of attributes."""
    match value:
        case None | ModuleType() | np.ufunc() | np.dtype() | range() | slice():
            pass
        case dict():
            yield from (*value, *value.values(), *getattr(value, "__dict__", {}).values())
        case list() | tuple() | set() | frozenset():
            yield from (*value, *getattr(value, "__dict__", {}).values())
        case pd.Series():
            yield from (*value.tolist(), value.index, *getattr(value.dtype, "categories", ()))
        case np.ndarray() | pd.Index():
            yield from np.asarray(value).ravel().tolist()
        case BuiltinFunctionType() | MethodType():
            yield from (value.__self__, getattr(value, "__func__", None))
        case staticmethod() | classmethod():
            yield value.__func__
        case property():
            yield from (value.fget, value.fset, value.fdel)
        case FunctionType() | type() if _is_importable(value):
            pass
        case FunctionType():
            yield from (value.__globals__.get(name) for name in _global_names(value.__code__))
            yield from (cell.cell_contents for cell in value.__closure__ or () if cell != CellType())
            yield from (value.__defaults__, *(value.__kwdefaults__ or {}).values(), *vars(value).values())
        case type():
            own = vars(value).items()
            yield from (*value.__bases__, *(v for k, v in own if isinstance(v, FunctionType) or not _is_internal(k)))
        case _:
            if isinstance(recipe := value.__reduce_ex__(4), tuple):  # or else it is saved by name
                make, arguments, state, *items = (*recipe, None)
                yield from (make, arguments, *map(list, filter(None, items[:2])))
                attributes = isinstance(state, dict) and state.keys() & getattr(value, "__dict__", {}).keys()
                yield from (v for k, v in state.items() if k != "__doc__") if attributes else [state]


def _is_internal(attribute: str) -> bool:
    return attribute.startswith(("__", "_abc_"))


def _is_importable(value: Any) -> bool:
    """Whether a function or a class is pickled by its name alone."""
    found = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _global_names(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname.endswith(("_GLOBAL", "_NAME"))}
    return own.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
