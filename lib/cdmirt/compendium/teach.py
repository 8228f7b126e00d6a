"""Copy the notebooks, parameters and data into a folder for a class."""

from __future__ import annotations

import shutil
from pathlib import Path

import jupytext
import nbformat

from cdmirt.compendium.pairs import tagged, with_outputs
from cdmirt.compendium.runs import find_root, notebooks
from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import InputError

_PAIRING = "notebooks/jupytext.toml"


def teach(destination: Path, solutions: bool = False) -> None:
    """Fill a new or empty folder. Without `solutions`, an empty cell stands in place of each."""
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} is not an empty folder. Name a new one.")
    root = find_root()
    files = {path.relative_to(root): path for path in root.glob("params/**/*.y*ml")}
    files |= {path.relative_to(ROOT): path for path in ROOT.glob("data/**/*.*")}
    files[Path(_PAIRING)] = ROOT / _PAIRING
    for name, path in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination / name)  # not its mode: an installation may be read-only
    sources = notebooks(root)
    for source in sources:
        notebook = with_outputs(source, source.with_suffix(".ipynb"))
        if not solutions:
            notebook.cells = [
                nbformat.v4.new_code_cell("# Your answer", id=cell.id)
                if tagged(cell, "solution")
                else cell
                for cell in notebook.cells
            ]
        copy = destination / source.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, copy.with_suffix(".ipynb"))
        notebook.metadata.jupytext = {
            "notebook_metadata_filter": "-all",
            "cell_metadata_filter": "tags,-all",
        }
        jupytext.write(notebook, copy, fmt="py:percent")
    which = "with" if solutions else "without"
    print(f"Copied {len(sources)} notebooks, {which} solutions, to {destination}")
