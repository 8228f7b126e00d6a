"""The stored format: records that name a kind and its keys, never a Python class or field.

A class joins the format in its `class` line, as `Stored` describes. `docs/own-data.md` describes
the file. Reading one runs no code from it: it only calls the constructors of known kinds.
"""

import json
import os
import pkgutil
import zipfile
from collections.abc import Mapping, Sized
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses

VERSION = 2  # raise it, and extend migration.py, when a released kind or key changes its meaning
DOCUMENT = "cdmirt.json"

T = TypeVar("T")
Shapes = Mapping[str, tuple[str | None, ...]]


@dataclass(frozen=True)
class Record:
    """An object as a file holds it. Values are scalars, arrays, tuples, dicts and records."""

    kind: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Schema:
    """How a class is stored: the keywords of `Stored`, with what it inherits."""

    kind: str | None
    keys: Mapping[str, str]
    shapes: Shapes


_SCHEMAS: dict[type, Schema] = {}
_CLASSES: dict[str, type] = {}


class Stored:
    """The base of all that can be saved. A subclass states its schema in its `class` line.

    Parameters
    ----------
    kind : str, optional
        Its name in files, unique in the package. A class without one is not saved itself.
    keys : dict, optional
        From each key in files to the attribute that holds its value, which is also the argument
        of the constructor. A key that a file lacks takes the argument's default, so the default
        of a key added later must be what older files meant.
    shapes : dict, optional
        From an array's attribute to its axes, checked on loading because kernels check no bounds.
        An axis is an attribute that holds a length or has one, or None for any length. Attributes
        may be dotted, and an array that is absent is not checked.

    Notes
    -----
    Keys and shapes are inherited. Classes and attributes may be renamed freely; a released kind
    or key may not.

    Examples
    --------
    A distribution with a share of masters for each skill::

        @dataclass(frozen=True)
        class Independent(
            Stored,
            kind="independent",
            keys={"skills": "skills", "mastery_rates": "rates"},
            shapes={"rates": ("skills",)},
        ):
            skills: tuple[str, ...]
            rates: Floats
    """

    kind: ClassVar[str]

    def __init_subclass__(
        cls,
        kind: str | None = None,
        keys: Mapping[str, str] | None = None,
        shapes: Shapes | None = None,
        **others: Any,
    ) -> None:
        super().__init_subclass__(**others)
        _register(cls, kind, keys or {}, shapes or {})
        if kind:
            cls.kind = kind


def _register(cls: type, kind: str | None, keys: Mapping[str, str], shapes: Shapes) -> None:
    for parent in cls.__mro__:
        if parent in _SCHEMAS:
            keys = {**_SCHEMAS[parent].keys, **keys}
            shapes = {**_SCHEMAS[parent].shapes, **shapes}
    if kind:
        if repr(_CLASSES.get(kind, cls)) != repr(cls):  # a notebook may define a class again
            raise TypeError(f"{_CLASSES[kind]} already has the kind {kind!r}.")
        _CLASSES[kind] = cls
    _SCHEMAS[cls] = Schema(kind, keys, shapes)


# These two cannot derive from Stored, because `data` imports nothing from `models`.
# They check their own shapes.
_register(
    Blueprint,
    kind="blueprint",
    keys={
        "q_matrix": "q",
        "items": "items",
        "skills": "skills",
        "times": "times",
        "time_values": "time_values",
        "groups": "groups",
        "unnamed": "unnamed",
        "maxima": "maxima",
        "testlets": "testlets",
    },
    shapes={},
)
_register(
    Responses,
    kind="responses",
    keys={
        "scores": "y",
        "blueprint": "blueprint",
        "persons": "persons",
        "forms": "forms",
        "notes": "notes",
        "group": "group",
        "weights": "weights",
        "replicates": "replicates",
        "replicate_scale": "replicate_scale",
        "covariates": "covariates",
    },
    shapes={},
)


@cache
def _import_models() -> None:
    """Let every class under `cdmirt.models` register itself."""
    package = import_module("cdmirt.models")
    for module in pkgutil.walk_packages(package.__path__, "cdmirt.models."):
        import_module(module.name)


def kinds(base: type[T]) -> dict[str, type[T]]:
    """The subclasses of `base` that have a kind, by that kind."""
    _import_models()
    return {kind: cls for kind, cls in sorted(_CLASSES.items()) if issubclass(cls, base)}


def class_of_kind(base: type[T], kind: str, argument: str = "kind") -> type[T]:
    """The subclass of `base` with this kind, or an `InputError` that lists those for `argument`."""
    if str(kind) not in _CLASSES:
        _import_models()
    found = _CLASSES.get(str(kind), object)
    if not issubclass(found, base):
        known = listing(map(repr, kinds(base)))
        raise InputError(f"`{argument}` must be one of {known}; got {kind!r}.")
    return found


def schemas() -> dict[str, Schema]:
    """The whole format, by kind."""
    return {kind: _SCHEMAS[cls] for kind, cls in kinds(object).items()}


def is_archive(path: Path) -> bool:
    """Whether `write` made this file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return DOCUMENT in archive.namelist()
    except zipfile.BadZipFile:
        return False


def write(content: Stored, path: str | PathLike[str]) -> None:
    """Write an archive. It replaces an earlier one in one step, and no other kind of file."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to save {path.name} in.")
    if path.is_dir() or (path.exists() and path.stat().st_size and not is_archive(path)):
        raise InputError(f"{path} exists and is not a saved fit. Choose another name.")
    arrays: list[NDArray[Any]] = []
    document = {"version": VERSION, "content": _encode(content, arrays)}
    with TemporaryDirectory(dir=path.parent, prefix=".cdmirt-") as folder:
        draft = Path(folder) / "draft"
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(DOCUMENT, "w") as member:
                member.write(json.dumps(document).encode())
            for count, array in enumerate(arrays):
                with archive.open(f"{count}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """A value as JSON. Its arrays of numbers are added to `arrays`, each once."""
    schema = _SCHEMAS.get(type(value))
    if schema and schema.kind:
        _check_keys(value, schema)
        keys = {key: _encode(getattr(value, name), arrays) for key, name in schema.keys.items()}
        return {"kind": schema.kind, "keys": keys}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"labels": value.tolist()}
        if not any(array is value for array in arrays):
            arrays.append(value)
        position = [array is value for array in arrays].index(True)
        return {"array": f"{position}.npy"}
    if isinstance(value, Mapping):
        return {"mapping": {name: _encode(member, arrays) for name, member in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(member, arrays) for member in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    name = type(value).__name__
    raise InputError(f"A {name} cannot be saved: only cdmirt's own models and fits can.")


def _check_keys(value: Any, schema: Schema) -> None:
    """A field that has no key would be lost without a word."""
    for field in fields(value) if is_dataclass(value) else ():
        if field.init and field.name not in schema.keys.values():
            raise TypeError(f"The kind {schema.kind!r} has no key for the field {field.name!r}.")


def parse(entry: Any, archive: zipfile.ZipFile) -> Any:
    """JSON as records, with their arrays read from the archive."""
    match entry:
        case {"kind": kind, "keys": members} | {"class": kind, "fields": members}:  # version 2, 1
            return Record(kind, parse({"mapping": members}, archive))
        case {"mapping": members}:
            return {name: parse(member, archive) for name, member in members.items()}
        case {"array": name}:
            with archive.open(name) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        case {"labels": labels}:
            return np.array(labels, object)
        case list():
            return tuple(parse(member, archive) for member in entry)
        case dict():
            raise ValueError(f"unknown entry {list(entry)}")
    return entry


def build(value: Any) -> Any:
    """Records as the objects that they stand for."""
    if isinstance(value, dict):
        return {name: build(member) for name, member in value.items()}
    if isinstance(value, tuple):
        return tuple(map(build, value))
    if not isinstance(value, Record):
        return value
    cls = kinds(object)[value.kind]
    schema = _SCHEMAS[cls]
    built = cls(**{schema.keys[key]: build(member) for key, member in value.values.items()})
    for name, axes in schema.shapes.items():
        _check_shape(built, name, axes)
    return built


def _check_shape(owner: Any, name: str, axes: tuple[str | None, ...]) -> None:
    array = _attribute(owner, name)
    if array is None:
        return
    shape = np.shape(array)
    for length, axis in zip(shape, axes, strict=False):
        size = _attribute(owner, axis) if axis else length
        if length != (len(size) if isinstance(size, Sized) else size):
            raise ValueError(f"{name} has shape {shape}, which does not match {axis}")
    if len(shape) != len(axes):
        raise ValueError(f"{name} has shape {shape}, and should have {len(axes)} axes")


def _attribute(owner: Any, dotted: str) -> Any:
    """An attribute or a dict's entry, or None where something on the way is absent."""
    for name in dotted.split("."):
        if owner is not None:
            owner = owner.get(name) if isinstance(owner, dict) else getattr(owner, name)
    return owner
