"""Write each pair's .ipynb from its source, without running anything."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import nbformat

from cdmirt.compendium.pairs import code_cells, edited_apart, with_outputs
from cdmirt.compendium.runs import find_runs, notebooks
from cdmirt.data.errors import InputError


def sync(names: Sequence[str] = (), outputs: bool = False) -> None:
    """Unchanged cells keep their outputs. With `outputs`, all take those in `results/paper/`."""
    sources = notebooks(Path(), names)
    if not sources:
        raise InputError("There is no notebooks/ folder with .py notebooks here.")
    updated = {}
    for source in sources:
        paired = source.with_suffix(".ipynb")
        if edited_apart(source):
            raise InputError(
                f"{paired} has edits that are newer than {source.name}. To keep them, run "
                f"`jupytext --sync {paired}`; to drop them, delete the .ipynb."
            )
        donor = _full_run(source) if outputs else None
        notebook = updated[paired] = with_outputs(source, donor or paired)
        if donor and any(c.execution_count is None and c.source for c in code_cells(notebook)):
            raise InputError(f"{donor} is missing or stale. Run `cdmirt regenerate {source.stem}`.")
    for paired, notebook in updated.items():
        nbformat.write(notebook, paired)
        print(f"Wrote {paired}")


def _full_run(source: Path) -> Path | None:
    """The executed notebook of the run that used the defaults, which are what a reader sees."""
    runs = [run for run in find_runs(Path()) if run.notebook == source]
    for run in runs:
        if not run.departures():
            return Path("results", "paper", run.name, f"{run.name}.ipynb")
    if runs:
        raise InputError(f"No parameter file has the defaults that {source} declares.")
    return None
