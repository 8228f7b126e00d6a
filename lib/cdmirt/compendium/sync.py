"""Write each pair's .ipynb from its source, without running anything."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from cdmirt.compendium import saved
from cdmirt.compendium.pairs import code_cells, edited_apart, stands_alone, with_outputs
from cdmirt.compendium.runs import Run, find_runs, notebooks
from cdmirt.data.errors import InputError

_RESULTS = Path("results", "paper")


def sync(names: Sequence[str] = (), outputs: bool = False) -> None:
    """Unchanged cells keep their outputs.

    With `outputs`, all take those in `results/paper/`, and the runs' tables go into `exhibits/`.
    """
    sources = notebooks(Path(), names)
    if not sources:
        raise InputError("There is no notebooks/ folder with .py notebooks here.")
    updated = {}
    finished: dict[Run, NotebookNode] = {}
    for source in sources:
        paired = source.with_suffix(".ipynb")
        _refuse_to_lose_work(source, paired)
        updated[paired] = with_outputs(source, paired)
        for run in _runs_to_save(source) if outputs else ():
            finished[run] = _executed(run)
            if not run.departures():
                updated[paired] = finished[run]
    for paired, notebook in updated.items():
        nbformat.write(notebook, paired)
        print(f"Wrote {paired}")
    for run, notebook in finished.items():
        saved.save(run, notebook, _RESULTS / run.name)


def _refuse_to_lose_work(source: Path, paired: Path) -> None:
    if stands_alone(paired):
        raise InputError(
            f"{paired} comes from a class folder, and may hold a student's answers. "
            "Move it out of notebooks/, and give the command again."
        )
    if edited_apart(source):
        raise InputError(
            f"{paired} has edits that are newer than {source.name}. To keep them, run "
            f"`jupytext --sync {paired}`; to drop them, delete the .ipynb."
        )


def _runs_to_save(source: Path) -> list[Run]:
    """The run with the defaults, which are what a reader sees, and the variants that were run."""
    runs = [run for run in find_runs(Path()) if run.notebook == source]
    if runs and all(run.departures() for run in runs):
        raise InputError(f"No parameter file has the defaults that {source} declares.")
    private = source.stem == "own_data"  # its variants hold somebody's students
    return [
        run
        for run in runs
        if not run.departures() or ((_RESULTS / run.name).exists() and not private)
    ]


def _executed(run: Run) -> NotebookNode:
    donor = _RESULTS / run.name / f"{run.name}.ipynb"
    notebook = with_outputs(run.notebook, donor)
    if any(cell.execution_count is None and cell.source for cell in code_cells(notebook)):
        raise InputError(f"{donor} is missing or stale. Run `cdmirt regenerate {run.name}`.")
    return notebook
