"""The API reference, from signatures and docstrings, which are Markdown."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any

from cdmirt.data.responses import Blueprint
from cdmirt.models.model import Model, Simulation
from cdmirt.models.result import Fit

MODULES = {
    "cdmirt": "Data, models and comparisons",
    "cdmirt.datasets": "Data sets",
    "cdmirt.evaluate": "Evaluation",
    "cdmirt.studies": "Simulation studies",
    "cdmirt.plots": "Plots",
    "cdmirt.compendium": "In a notebook",
}


def reference() -> str:
    blocks = ["# API reference"]
    seen: set[Any] = set()
    for path, heading in MODULES.items():
        module = import_module("cdmirt").datasets if "datasets" in path else import_module(path)
        blocks += [f"## {heading}", f"```{{py:currentmodule}} {path}\n```"]
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        for name in getattr(module, "__all__", own):
            value = getattr(module, name)
            if callable(value) and value not in seen and not name.startswith("_"):
                seen.add(value)
                blocks.append(_entry(name, value))
    blocks += ["## What models and results offer", "```{py:currentmodule} None\n```"]
    shared = (Model, Simulation, Blueprint, *_family(Fit))
    blocks += [_entry(kind.__name__, kind) for kind in shared if kind not in seen]
    return "\n\n".join(blocks) + "\n"


def _family(kind: type) -> Iterator[type]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


def _entry(name: str, value: Any) -> str:
    if not inspect.isclass(value):
        return _directive("function", name + _signature(value), value)
    members = []
    for member, function in inspect.getmembers_static(value):
        owner = next(kind for kind in value.__mro__ if member in vars(kind))
        if member.startswith("_") or not _listed(value, member, owner):
            continue
        if isinstance(function, property | cached_property):
            members.append(_directive("property", member, function))
        elif inspect.isroutine(function) and owner.__module__.startswith("cdmirt"):
            method = getattr(value, member)
            members.append(_directive("method", member + _signature(method), method))
    called = not issubclass(value, Exception | Fit)
    header = name + (_signature(value) if called else "")
    if value is not Fit and issubclass(value, Fit):
        members.insert(0, f"It adds to {{py:class}}`{value.__mro__[1].__name__}`:")
    # A model that only names a rule has its settings described in the class above it.
    inherits = issubclass(value, Model) and "__init__" not in vars(value) and value is not Model
    docs = [_doc(kind) for kind in value.__mro__[: 1 + inherits]]
    return "\n\n".join([f"`````{{py:class}} {header}", *docs, *members, "`````"])


def _listed(kind: type, member: str, owner: type) -> bool:
    """What all models or all fits offer is listed once, and the engines' own methods not at all."""
    if kind is not Model and issubclass(kind, Model):
        return member == "with_parameters"
    return owner is kind or not issubclass(kind, Fit)


def _directive(kind: str, header: str, value: Any) -> str:
    return f"````{{py:{kind}}} {header}\n\n{_doc(value)}\n````"


def _doc(value: Any) -> str:
    """The docstring, with its lines of `argument: meaning` as a list."""
    return re.sub(r"(?m)^([a-z_]+(?:, [a-z_]+)*): ", r"- `\1`: ", inspect.getdoc(value) or "")


def _signature(value: Any) -> str:
    """Names and defaults, without the annotations."""
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("<factory>", "...")
