"""What is kept of the full-size runs, so that the site and a class need not repeat them.

A committed .ipynb holds the figures of the run with its defaults. The rest is in `exhibits/<run>/`:
the captions, every table in full, any figure that is not shown, and a variant's executed notebook.
"""

from __future__ import annotations

import json
import shutil
from base64 import b64decode
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from cdmirt.compendium.exhibits import CAPTIONS
from cdmirt.compendium.pairs import code_cells, with_outputs
from cdmirt.compendium.runs import Run


def folder(run: Run) -> Path:
    return run.file.parents[1] / "exhibits" / run.name


def captions(results: Path) -> dict[str, str]:
    """The caption of each exhibit in a run's folder, by its file."""
    path = results / CAPTIONS
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def shown(cells: list[NotebookNode]) -> dict[str, NotebookNode]:
    """The output that shows each exhibit of these cells, by its file."""
    found = {}
    for cell in cells:
        for position, output in enumerate(cell.get("outputs", ())):
            if file := output.get("metadata", {}).get("exhibit"):
                # A figure stands just above its caption.
                found[file] = cell.outputs[position - 1] if file.endswith(".png") else output
    return found


def save(run: Run, notebook: NotebookNode, results: Path) -> None:
    """Replace what is kept of a run with what is in its folder of results."""
    kept = folder(run)
    shutil.rmtree(kept, ignore_errors=True)
    figures = [file for file in shown(notebook.cells) if file.endswith(".png")]
    for file in [*captions(results), CAPTIONS]:
        if file not in figures and (results / file).exists():
            (kept / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(results / file, kept / file)
    if run.departures():
        kept.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, kept / f"{run.name}.ipynb")


def executed(run: Run, results: Path | None = None) -> NotebookNode | None:
    """A run's notebook with its outputs: the committed one, or a variant's from its folder."""
    if not run.departures():
        return with_outputs(run.notebook, run.notebook.with_suffix(".ipynb"))
    donor = (results or folder(run)) / f"{run.name}.ipynb"
    return with_outputs(run.notebook, donor) if donor.exists() else None


def files(notebook: NotebookNode, results: Path) -> dict[str, bytes]:
    """The content of a run's tables and figures, from its folder and its notebook."""
    paths = {file: results / file for file in captions(results)}
    contents = {file: path.read_bytes() for file, path in paths.items() if path.exists()}
    for file, output in shown(code_cells(notebook)).items():
        if "image/png" in output.data:
            contents[file] = b64decode(output.data["image/png"])
    return contents
