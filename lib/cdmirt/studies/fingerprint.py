"""What a result depends on: the library, and the user's functions with the values that they use.

A fingerprint is the digest of the pickle that a worker would get, less what differs from one
process to the next, such as the file name of a notebook cell.
"""

import dis
import hashlib
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
from numba.core.dispatcher import Dispatcher

_MEMOISED = type(cache(len))
_UUID = re.compile("[0-9a-f]{32}")
_PACKAGE = Path(__file__).parents[1]
# Read on import, so that it describes the code in memory even if the files change later.
_SOURCE = hashlib.sha256(
    b"".join(path.read_text("utf-8").encode() for path in sorted(_PACKAGE.rglob("*.py")))
).hexdigest()


@cache
def library() -> dict[str, str]:
    """The source of cdmirt, and the versions of what it computes with."""
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "pandas", "scipy")}
    return {"cdmirt": _SOURCE, "Python": "{}.{}".format(*sys.version_info), **versions}


def fingerprint(value: Any) -> str:
    """A digest that differs whenever a value or its code does, and not in a new process."""
    pickler = _Digester()
    with own_code_by_value():
        pickler.dump(value)
    for name, members in pickler.imports:  # the list grows as each module is pickled
        with suppress(ImportError):
            __import__(name, fromlist=members)  # members may be submodules
            with own_code_by_value():
                pickler.dump(sys.modules[name])
    return pickler.digest.hexdigest()


@contextmanager
def own_code_by_value() -> Iterator[None]:
    """Pickle the user's modules whole, since a worker may lack one or hold an old one."""
    with ExitStack() as stack:
        for name in filter(_is_own, list(sys.modules)):
            if name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _Digester(cloudpickle.Pickler):
    """Its pickles are only hashed, so `(str, (), parts)` may stand for any object."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.imports: list[tuple[str, Any]] = []
        super().__init__(SimpleNamespace(write=self.digest.update))

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # or else equal strings would differ by being one object or two
            return repr(value).encode()
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: Any) -> Any:
        attribute = "__name__" if isinstance(value, ModuleType) else "__module__"
        home = str(getattr(value, attribute, None))
        package = sys.modules.get(home.partition(".")[0])
        self.digest.update(str(getattr(package, "__version__", "")).encode())
        if isinstance(value, CodeType):
            self.imports += _imports(value)
            placeless = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](placeless)
        if isinstance(value, Dispatcher):  # numba adds a random identifier
            return str, (), (value.py_func, value.targetoptions)
        if isinstance(value, _MEMOISED) and _is_own(home):  # pickled by its name alone
            return str, (), (value.__wrapped__,)
        recipe = super().reducer_override(value)
        if recipe is NotImplemented:  # by name, or as plain pickle does
            return recipe
        if isinstance(value, type):  # cloudpickle adds a random identifier too
            arguments = [a for a in recipe[1] if not (type(a) is str and _UUID.fullmatch(a))]
            return str, (), (arguments, recipe[2:])
        # A function lists its packages' submodules, but only those that happen to be loaded.
        submodules = recipe[2][1].get("_cloudpickle_submodules", [])
        submodules[:] = [module for module in submodules if _is_own(module.__name__)]
        return recipe


def _imports(code: CodeType) -> Iterator[tuple[str, Any]]:
    """The modules and members that a function imports as it runs, which a pickle leaves out."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            if level.argval:
                raise pickle.PicklingError(f"{code.co_name} has a relative import inside it.")
            yield step.argval, members.argval


def _is_own(name: str) -> bool:
    """Whether a loaded module is the user's, so that no name and version say what its code is."""
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType) or name.partition(".")[0] == "cdmirt":
        return False
    attributes = object.__getattribute__(module, "__dict__")  # a lazy module stays unloaded
    if attributes.get("__name__") != name:  # an alias
        return False
    if file := attributes.get("__file__"):
        return not _is_installed(file)
    return not attributes.get("__spec__")  # a notebook, or a module made in memory


@cache
def _is_installed(file: str) -> bool:
    packaged = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return bool(packaged) or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
