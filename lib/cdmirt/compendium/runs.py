"""What there is to run: notebooks, and the parameter files that go with them."""

from __future__ import annotations

import ast
import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from cdmirt.compendium.pairs import read_source, tagged
from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import InputError, listing

LEDGER = "replication"  # reads the results of the other runs, so it goes last
_PLUMBING = ("output_dir", "cache_dir", "jobs", "cluster")


@dataclass(frozen=True)
class Run:
    """A notebook with one parameter file, `params/<stem>.yaml` or `<stem>-<variant>.yaml`."""

    notebook: Path
    file: Path

    @property
    def name(self) -> str:
        return self.file.stem

    def parameters(self, quick: bool = False) -> dict[str, Any]:
        """The file's values, under those of its namesake in `quick/` for a quick run."""
        declared = defaults(self.notebook)
        overrides = self.file.parent / "quick" / self.file.name
        values = _read_parameters(self.file, declared)
        if quick and overrides.exists():
            values |= _read_parameters(overrides, declared)
        return values

    def departures(self) -> dict[str, Any]:
        """The values of a full run that are not the notebook's defaults, and affect its results."""
        declared = defaults(self.notebook)
        return {
            name: value
            for name, value in self.parameters().items()
            if value != declared[name] and name not in _PLUMBING
        }


def find_root() -> Path:
    """The current folder if it has notebooks, else the packaged compendium."""
    return Path() if notebooks(Path()) else ROOT


def notebooks(root: Path, names: Sequence[str] = ()) -> list[Path]:
    """The percent sources under `root`: all, or those with these stems or in these folders."""
    sources = sorted(
        path
        for path in (root / "notebooks").rglob("*.py")
        if not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    return [sources[i] for i in _chosen([{s.stem, s.parent.name} for s in sources], names)]


def find_runs(root: Path, names: Sequence[str] = ()) -> list[Run]:
    """The runs in order: all, or those with these names, notebooks or folders."""
    by_stem: dict[str, Path] = {}
    for source in notebooks(root):
        if by_stem.setdefault(source.stem, source) != source:
            raise InputError(f"{source} and {by_stem[source.stem]} share a name. Rename one.")
    files = _parameter_files(root / "params")
    if not files:
        raise InputError(f"There are no parameter files in {root / 'params'}.")
    for overrides in _parameter_files(root / "params" / "quick"):
        if root / "params" / overrides.name not in files:
            raise InputError(f"{overrides} overrides nothing: params/ has no file of that name.")
    runs = []
    for file in files:
        stems = [stem for stem in by_stem if f"{file.stem}-".startswith(f"{stem}-")]
        if not stems:
            raise InputError(
                f"{file} names no notebook. Call it <notebook>.yaml or <notebook>-<variant>.yaml; "
                f"the notebooks are {listing(by_stem, 30)}."
            )
        runs.append(Run(by_stem[max(stems, key=len)], file))
    runs.sort(key=lambda run: (run.notebook.stem == LEDGER, run.notebook, run.name))
    aliases = [{run.name, run.notebook.stem, run.notebook.parent.name} for run in runs]
    return [runs[i] for i in _chosen(aliases, names)]


def defaults(notebook: Path) -> dict[str, Any]:
    """What the cell tagged `parameters` declares. A value that is no literal stays as its code."""
    cells = [cell for cell in read_source(notebook).cells if tagged(cell, "parameters")]
    if not cells:
        raise InputError(f"{notebook} has no cell tagged `parameters`.")
    try:
        statements = ast.parse(cells[0].source).body
    except SyntaxError as error:
        raise InputError(f"{notebook}, in the cell tagged `parameters`: {error}") from None
    declared = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.expr() as value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                try:
                    # Through JSON, so that tuples become the lists that YAML gives.
                    declared[name] = json.loads(json.dumps(ast.literal_eval(value)))
                except (ValueError, TypeError):
                    declared[name] = ast.unparse(value)
    return declared


def _parameter_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix in (".yaml", ".yml"))


def _read_parameters(file: Path, declared: dict[str, Any]) -> dict[str, Any]:
    from papermill.iorw import NoDatesSafeLoader

    try:
        with file.open("rb") as stream:
            values = yaml.load(stream, NoDatesSafeLoader) or {}  # as `papermill -f` reads it
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold lines of `name: value`.")
    for name, value in values.items():
        if name not in declared:
            raise InputError(f"{file} sets an unknown parameter, {_unknown(name, list(declared))}")
        if isinstance(value, str) and isinstance(declared[name], int | float):
            raise InputError(
                f"{file} sets {name} to the text {value!r}, where the default is "
                f"{declared[name]}. Write numbers in full, as in 3000 or 0.001."
            )
    return values


def _chosen(aliases: list[set[str]], names: Sequence[str]) -> list[int]:
    """The positions whose aliases include one of `names`; all, if no name is given."""
    known = sorted(set().union(*aliases))
    for name in names:
        if name not in known:
            raise InputError(f"There is nothing called {_unknown(name, known)}")
    return [i for i, own in enumerate(aliases) if not names or own.intersection(names)]


def _unknown(name: object, known: list[str]) -> str:
    close = get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(known, 40)}."
    return f"{name!r}. {hint}"
