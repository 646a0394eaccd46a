"""Keys: digests of values, and of functions with all that they read."""

import copyreg
import dataclasses
import dis
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from lunglab.files import digest
from lunglab.store.encoding import Encoder
from lunglab.store.source import code_digests, is_library

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


def key_of(*parts: Any) -> str:
    """A digest of values. Arrays count by their content, data sets by their `fingerprint`, and
    functions and classes by the code that they reach and the values that they read."""
    describe = _Description()
    tree = describe(list(parts))
    code = code_digests(describe.names)
    return digest(json.dumps([tree, code] if code else tree).encode())


def array_digest(array: np.ndarray) -> str:
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return digest(f"{array.dtype}{array.shape}{digest(content)}".encode())


class _Description(Encoder):
    """lunglab's code counts by its source, whose `names` are gathered here. The user's counts as
    it stands in memory, because a cell has no file and a module may have been edited since."""

    def __init__(self) -> None:
        super().__init__(array_digest)
        self.names: set[str] = set()
        self._open: list[int] = []

    def dtype_name(self, dtype: Any) -> str:
        return "object" if dtype == "str" else str(dtype)  # pandas 3 renamed it

    def other(self, value: Any) -> Any:
        if id(value) in self._open:
            return {"recursion": self._open.index(id(value))}
        self._open.append(id(value))
        try:
            return {"object": self(self._parts(value))}
        finally:
            self._open.pop()

    def _parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _members(value) if _is_users(value.__name__) else self._named(value.__name__)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            if _is_users(value.__module__):
                return [value.__name__, value.__bases__, _members(value)]
            return self._named(f"{value.__module__}.{value.__qualname__}")
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property | cached_property):
            return value.fget if isinstance(value, property) else value.func
        if hasattr(value, "__wrapped__"):  # as caches and static methods have it
            return value.__wrapped__
        if isinstance(value, BaseModel):
            return [type(value), dict(value)]
        if hasattr(type(value), "fingerprint"):
            return [type(value), value.fingerprint]
        if dataclasses.is_dataclass(value):
            return [type(value), [getattr(value, f.name) for f in dataclasses.fields(value)]]
        if hasattr(value, "detach"):  # a tensor would pickle with its address
            return [str(value.dtype), value.detach().cpu().double().numpy()]
        return _reduced(value)

    def _named(self, name: str) -> str:
        self.names.add(name)
        return name

    def _function(self, function: FunctionType) -> list:
        module = function.__globals__.get("__name__", "")
        enclosed = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is not bound yet
                enclosed.append(cell.cell_contents)
        if module.partition(".")[0] == "lunglab":
            return [self._named(f"{module}.{function.__code__.co_qualname}"), enclosed]
        if not _is_users(module):
            name = f"{module.partition('.')[0]}.{function.__qualname__}"
            return [name, getattr(function, "__wrapped__", None)]
        steps = list(self._instructions(function.__code__, function.__globals__))
        return [steps, function.__defaults__, function.__kwdefaults__, enclosed]

    def _instructions(self, code: CodeType, namespace: dict[str, Any]) -> Iterator:
        """What the code does, without lines or docstring, and the global values that it reads."""
        yield code.co_varnames, code.co_argcount
        steps = [step for step in dis.get_instructions(code) if step.opname != "NOP"]
        for position, step in enumerate(steps):
            yield step.opname
            if isinstance(step.argval, CodeType):
                yield from self._instructions(step.argval, namespace)
            elif step.opname == "KW_NAMES":
                yield code.co_consts[step.arg]  # type: ignore[index]
            else:
                yield step.argval
            if step.opname == "IMPORT_NAME":
                self._named(step.argval)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
                path = takewhile(lambda later: later.opname in _ATTRIBUTE, steps[position + 1 :])
                yield self._attribute(namespace[step.argval], [later.argval for later in path])

    def _attribute(self, value: Any, path: list[str]) -> Any:
        """Of a module or a namespace, only the part that is read counts."""
        if isinstance(value, ModuleType) and not _is_users(value.__name__):
            return self._named(".".join([value.__name__, *path]))
        holder = isinstance(value, ModuleType | SimpleNamespace) or type(value).__name__ == "Step"
        if holder and path and hasattr(value, path[0]):
            return self._attribute(getattr(value, path[0]), path[1:])
        return value


def _is_users(module: str) -> bool:
    if module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    if file is None:  # built in, or a folder of modules
        return not all(map(is_library, getattr(sys.modules[module], "__path__", [])))
    return module.partition(".")[0] != "lunglab" and not is_library(file)


def _members(owner: Any) -> dict[str, Any]:
    """What a module or a class defines, without what Python and its libraries add."""
    return {
        name: member
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType)
        or not (name.startswith(("__", "_abc_")) or type(member).__name__.endswith("descriptor"))
    }


def _reduced(value: Any) -> Any:
    """The parts from which pickle would rebuild an object."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except TypeError:
        raise ValueError(
            f"The function reads a {type(value).__name__}, so there is no telling whether its "
            "stored result still holds. Make that object inside the function."
        ) from None
    if isinstance(parts, str):
        return parts
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
