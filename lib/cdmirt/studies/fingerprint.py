"""What a result depends on: the library, and the user's functions with the values that they use.

A pickle will not do as a cache key. It names an imported function without its code, and it holds
the file name of a notebook cell, which changes with every kernel.
"""

import copyreg
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parents[1]
# Read on import, so that it describes the code in memory even if the files change later.
_SOURCE = hashlib.sha256(
    b"".join(path.read_text("utf-8").encode() for path in sorted(_PACKAGE.rglob("*.py")))
).hexdigest()
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
    *("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__warningregistry__"),
    *("__dataclass_fields__", "_abc_impl"),
}


@cache
def library() -> dict[str, str]:
    """The source of cdmirt, and the versions of what it computes with."""
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "pandas", "scipy")}
    return {"cdmirt": _SOURCE, "Python": "{}.{}".format(*sys.version_info), **versions}


class Fingerprint:
    """Digests that are the same in every process, and differ whenever a value or its code does."""

    def __init__(self) -> None:
        self.own_modules: set[str] = set()  # the user's, among those met
        self._seen: dict[int, tuple[Any, str]] = {}  # holding an object keeps its id unique

    def __call__(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return hashlib.sha256(repr(value).encode()).hexdigest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            parts = (type(value).__qualname__, *self._parts(value))
            self._seen[id(value)] = value, self(" ".join(map(self, parts)))
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if type(value) in (tuple, list):
            yield from value
        elif type(value) in (set, frozenset):
            yield from sorted(map(self, value))
        elif isinstance(value, Mapping) and type(value).__module__ == "builtins":
            yield from value.items()
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            yield from (value.co_argcount, value.co_flags, value.co_exceptiontable)
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, ModuleType | type):
            module = value.__module__ if isinstance(value, type) else value.__name__
            yield from (value.__name__, _release(module), getattr(value, "__bases__", ()))
            if self._is_own(module):
                yield {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif is_dataclass(value) and not self._is_own(type(value).__module__):
            yield type(value), [getattr(value, f.name) for f in fields(value)]  # not its caches
        elif hasattr(type(value), "py_func") or hasattr(value, "cache_info"):
            yield value.__wrapped__  # compiled by numba, or memoised
        else:
            yield from _reduced(value)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        module = function.__globals__.get("__name__", "__main__")
        yield from (function.__qualname__, _release(module))
        own = self._is_own(module)
        if own or "<" in function.__code__.co_qualname:  # a closure is more than its name
            yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
            yield [cell.cell_contents for cell in function.__closure__ or ()]
        if own:
            yield vars(function)
            for operation, name in _instructions(function.__code__):
                if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
                    yield function.__globals__.get(name)
                elif operation == "IMPORT_NAME" and name and find_spec(name.partition(".")[0]):
                    yield import_module(name)

    def _is_own(self, module: str) -> bool:
        own = not _installed(module)
        if own:
            self.own_modules.add(module)
        return own


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    yield from ((step.opname, step.argval) for step in dis.get_instructions(code))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _reduced(value: Any) -> Iterator[Any]:
    """What pickle would rebuild the value from."""
    yield type(value)
    if isinstance(value, staticmethod | classmethod):
        yield value.__func__
        return
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:  # a lock or the like, which holds no value
        return
    for part in [recipe] if isinstance(recipe, str) else recipe:
        yield list(part) if isinstance(part, Iterator) else part


def _installed(module: str) -> bool:
    """Whether a module's name and version say what its code is."""
    if module.partition(".")[0] in ("cdmirt", *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or file is None:
        return False
    path = Path(file)
    packaged = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(packaged) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _release(module: str) -> str:
    package = sys.modules.get(module.partition(".")[0])
    return f"{module} {vars(package).get('__version__') if package else None}"
