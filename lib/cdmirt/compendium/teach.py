"""Copy the notebooks, parameters and data into a folder for a class."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

import jupytext
import nbformat
from nbformat import NotebookNode

from cdmirt.compendium import saved
from cdmirt.compendium.contents import parts
from cdmirt.compendium.pairs import KERNELSPEC, UNPAIRED, tagged, title, with_outputs
from cdmirt.compendium.runs import LEDGER, find_root, find_runs, notebooks
from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import InputError, listing

START = "start_here.ipynb"
_RESULTS = "results/paper"
_WELCOME = """\
# Start here

Are the skills that a test measures binary or continuous, and what does the wrong guess cost?
These notebooks teach both kinds of model, and then put them to that question.

Open a notebook below. It already shows its results, so you can read it as it is. To move its
sliders or do its exercises, first choose **Run > Run All Cells**. The first fit on a computer takes
up to a minute. The simulations take some minutes more: for a short run, copy the values from the
notebook's file in `params/quick/` into its first cell of code.

"""
_FOR_STUDENTS = """\
Write your answers in the cells marked `# Your answer`. Each notebook is one file, which holds all
your work: you can move it, rename it or hand it in by itself."""
_FOR_INSTRUCTORS = """\
**This copy has the solutions**, folded: click one to open it. Each notebook here is a pair of files
that are saved together, so move both or neither. `cdmirt teach DIR`, run in this folder, makes a
folder for the students with your edits."""


def teach(destination: Path, solutions: bool = False) -> None:
    """Fill a new or empty folder.

    Students get each notebook as one .ipynb file, with an empty cell in place of each solution.
    With `solutions` the folder is a compendium to edit and regenerate, whose notebooks are pairs.
    """
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} is not an empty folder. Name a new one.")
    root = find_root()
    origin = (root / "notebooks").resolve()
    lessons = {
        source.relative_to(root): with_outputs(source, source.with_suffix(".ipynb"))
        for source in notebooks(root)
    }
    solved = sum(bool(_solutions(notebook)) for notebook in lessons.values())
    if solutions and not solved:
        raise InputError(
            f"The notebooks in {origin} have no solutions to copy. For the package's own, "
            "give the command in a folder that has no notebooks."
        )
    has_ledger = any(name.stem == LEDGER for name in lessons)
    files, unsaved = _results(root, solutions) if has_ledger else ({}, [])
    files |= _read(root, "params/**/*.y*ml") | _read(ROOT, "data/**/*.*") | _read(ROOT, "docs/*.*")
    if solutions:
        files |= _read(root, "exhibits/**/*.*") | _read(ROOT, "notebooks/jupytext.toml")
    for name, content in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).write_bytes(content)
    for name, notebook in lessons.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        if name.stem == LEDGER:
            _point_at_results(notebook, depth=len(name.parent.parts))
        write = _write_pair if solutions else _write_for_students
        write(notebook, destination / name)
    nbformat.write(_start_page(lessons, solutions), destination / START)

    which = f"{solved} with solutions" if solutions else "without solutions"
    print(f"Copied {len(lessons)} notebooks, {which}, from {origin} to {destination}")
    if unsaved:
        print(f"No tables are saved for {listing(unsaved)}: the ledger needs `cdmirt regenerate`.")
    print(f"To begin, run `jupyter lab {START}` there.")


def _solutions(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tagged(cell, "solution")]


def _read(root: Path, pattern: str) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.glob(pattern)}


def _results(root: Path, solutions: bool) -> tuple[dict[Path, bytes], list[str]]:
    """The full-size tables and figures, which the ledger reads, and the runs that have none."""
    files = {}
    unsaved = []
    for run in find_runs(root):
        notebook = saved.executed(run)
        if notebook is None or not saved.folder(run).exists():
            unsaved.append(run.name)
            continue
        withheld = {} if solutions else saved.shown(_solutions(notebook))
        for file, content in saved.files(notebook, saved.folder(run)).items():
            if file not in withheld:
                files[Path(_RESULTS, run.name, file)] = content
    return files, unsaved


def _point_at_results(ledger: NotebookNode, depth: int) -> None:
    """Jupyter runs a notebook in its own folder, from which `results/` is further up."""
    for cell in ledger.cells:
        if tagged(cell, "parameters"):
            cell.source = cell.source.replace(f'"{_RESULTS}', f'"{"../" * depth}{_RESULTS}')


def _write_pair(notebook: NotebookNode, source: Path) -> None:
    nbformat.write(notebook, source.with_suffix(".ipynb"))
    notebook.metadata.jupytext = {
        "notebook_metadata_filter": "-all",
        "cell_metadata_filter": "tags,-all",
    }
    jupytext.write(notebook, source, fmt="py:percent")


def _write_for_students(notebook: NotebookNode, source: Path) -> None:
    notebook.cells = [
        nbformat.v4.new_code_cell("# Your answer", id=cell.id) if tagged(cell, "solution") else cell
        for cell in notebook.cells
    ]
    notebook.metadata.jupytext = UNPAIRED
    nbformat.write(notebook, source.with_suffix(".ipynb"))


def _start_page(lessons: dict[Path, NotebookNode], solutions: bool) -> NotebookNode:
    blocks = [_WELCOME + (_FOR_INSTRUCTORS if solutions else _FOR_STUDENTS)]
    for heading, names in parts(lessons).items():
        links = [
            f"- [{title(lessons[name])}]({quote(name.with_suffix('.ipynb').as_posix())})"
            for name in names
        ]
        blocks.append(f"## {heading}\n\n" + "\n".join(links))
    cell = nbformat.v4.new_markdown_cell("\n\n".join(blocks), id="start")
    metadata = {"kernelspec": KERNELSPEC, "jupytext": UNPAIRED}
    return nbformat.v4.new_notebook(cells=[cell], metadata=metadata)
