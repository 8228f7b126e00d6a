"""The API reference: its page, and a Sphinx extension that keeps private names out of it."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import cdmirt
from cdmirt.models.model import Model
from cdmirt.models.records import kinds
from cdmirt.models.result import Fit


def reference() -> str:
    """`api.rst`, then the bases of models and the kinds of fit, which no module exports."""
    unexported = dict.fromkeys(
        parent
        for base in (Model, Fit)
        for kind in kinds(base).values()
        for parent in reversed(kind.__mro__)
        if issubclass(parent, base) and _public(parent) and parent.__name__ not in cdmirt.__all__
    )
    # The empty brackets hide a signature: no user calls these classes.
    entries = (
        f"\n.. autoclass:: {kind.__module__}.{kind.__name__}()\n   :members:\n"
        for kind in unexported
    )
    return Path(__file__).with_name("api.rst").read_text("utf-8") + "".join(entries)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-bases", _public_bases)
    app.connect("autodoc-process-signature", _real_defaults)
    app.connect("autodoc-process-docstring", _no_signature_as_text)


def _public(kind: type) -> bool:
    return not kind.__name__.startswith("_")


def _public_bases(app: Sphinx, name: str, kind: type, options: Any, bases: list[Any]) -> None:
    bases[:] = [next(filter(_public, getattr(base, "__mro__", ())), base) for base in bases]


def _real_defaults(
    app: Sphinx, what: str, name: str, kind: Any, options: Any, signature: str | None, returns: Any
) -> tuple[str, Any] | None:
    """A dataclass shows `<factory>` where a reader wants `M2PL()`."""
    if not signature or not dataclasses.is_dataclass(kind):
        return None
    for field in dataclasses.fields(kind):
        if field.default_factory is not dataclasses.MISSING:
            default = f"{type(field.default_factory()).__name__}()"
            signature = re.sub(rf"\b{field.name}=<factory>", f"{field.name}={default}", signature)
    return signature, returns


def _no_signature_as_text(
    app: Sphinx, what: str, name: str, kind: Any, options: Any, lines: list[str]
) -> None:
    """A dataclass without a docstring is given its signature as one."""
    if what == "class" and lines and lines[0].startswith(f"{kind.__name__}("):
        lines.clear()
