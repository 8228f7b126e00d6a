"""A notebook is a pair: a percent source, and an .ipynb with the same cells and their outputs."""

from __future__ import annotations

import ast
import re
from collections import defaultdict, deque
from pathlib import Path
from zlib import crc32

import jupytext
import nbformat
from nbformat import NotebookNode

from cdmirt.data.errors import InputError

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
# In a notebook's metadata, this overrides any jupytext.toml: no .py is read or written with it.
UNPAIRED = {"formats": "ipynb"}
_WARNING = re.compile(r"^(?:.*?:\d+: )?(\w*Warning: .*)$", re.MULTILINE)


def tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def read_source(source: Path) -> NotebookNode:
    """The percent source as a notebook without outputs. Solutions and plumbing are folded."""
    notebook = jupytext.reads(source.read_text("utf-8-sig"), "py:percent")
    notebook.metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
    seen: defaultdict[int, int] = defaultdict(int)
    for cell in notebook.cells:
        # Ids follow the content, so that a diff shows only the cells that changed.
        checksum = crc32(cell.source.encode())
        seen[checksum] += 1
        cell.id = f"{checksum:08x}-{seen[checksum]}"
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        if tagged(cell, "solution"):
            cell.metadata.jupyter = {"source_hidden": True}
            if cell.cell_type == "code":
                cell.metadata.jupyter.outputs_hidden = cell.metadata.collapsed = True
        elif tagged(cell, "hide-input") or _only_prose(cell):
            cell.metadata.jupyter = {"source_hidden": True}
    return notebook


def _only_prose(cell: NotebookNode) -> bool:
    """A lone call of `say`, whose code would only repeat its output."""
    if cell.cell_type != "code" or not cell.source.startswith("say("):
        return False
    try:
        return len(ast.parse(cell.source).body) == 1
    except SyntaxError:
        return False


def title(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.partition("\n")[0].lstrip("# ")


def read_notebook(path: Path) -> NotebookNode:
    """An .ipynb file, less the cell that papermill injects."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except ValueError as error:
        raise InputError(f"{path} is not a notebook: {error}") from None
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "injected-parameters")]
    return notebook


def agree(source: Path) -> bool:
    """Whether the two files of a pair have the same cells."""

    def cells(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
        return [(c.cell_type, c.source, c.metadata.get("tags", [])) for c in notebook.cells]

    paired = source.with_suffix(".ipynb")
    return paired.exists() and cells(read_source(source)) == cells(read_notebook(paired))


def edited_apart(source: Path) -> bool:
    """Whether the .ipynb was saved after its source, with cells that the source lacks."""
    paired = source.with_suffix(".ipynb")
    return paired.exists() and paired.stat().st_mtime > source.stat().st_mtime and not agree(source)


def stands_alone(path: Path) -> bool:
    """Whether an .ipynb is a student's, which no source may overwrite."""
    settings = read_notebook(path).metadata.get("jupytext", {}) if path.exists() else {}
    return settings.get("formats") == UNPAIRED["formats"]


def with_outputs(source: Path, donor: Path) -> NotebookNode:
    """The source's cells, each with the outputs of the identical cell in the notebook `donor`."""
    notebook = read_source(source)
    outputs: defaultdict[str, deque[list[NotebookNode]]] = defaultdict(deque)
    for cell in code_cells(read_notebook(donor)) if donor.exists() else ():
        if cell.execution_count is not None:
            outputs[cell.source].append(cell.outputs)
    for count, cell in enumerate(code_cells(notebook), 1):
        if outputs[cell.source]:
            cell.execution_count = count
            cell.outputs = _lasting(outputs[cell.source].popleft(), count)
    return notebook


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _lasting(outputs: list[NotebookNode], count: int) -> list[NotebookNode]:
    """Outputs without progress bars. Warnings stay, without the path of the file that gave them."""
    kept = []
    for output in outputs:
        if output.get("name") == "stderr":
            output.text = "".join(f"{line}\n" for line in _WARNING.findall(output.text))
        if "execution_count" in output:
            output.execution_count = count
        widget = "application/vnd.jupyter.widget-view+json" in output.get("data", ())
        if output.get("text") != "" and not widget:
            kept.append(output)
    return kept
