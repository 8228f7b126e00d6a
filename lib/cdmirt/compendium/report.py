"""`cdmirt report`: the own-data notebook, run on a user's files and turned into one page."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from papermill.parameterize import parameterize_notebook

from cdmirt.compendium.drafts import draft_in
from cdmirt.compendium.execute import NotebookFailed, execute
from cdmirt.compendium.report_page import page
from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import InputError, listing
from cdmirt.data.reader import read

NOTEBOOK = ROOT / "notebooks" / "own_data" / "own_data.py"
TABLES = (
    *("scores", "growth", "parameters", "item_statistics", "comparison", "item_fit"),
    *("q_suggestions", "reliability", "robustness"),
)
FILES = (*(f"{name}.csv" for name in TABLES), "report.ipynb", "report.html")
RECORD = ".cdmirt-report.json"  # the checksums of what a report wrote, which it may replace


def report(
    responses: str | os.PathLike[str],
    q_matrix: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    replications: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: str | float | Sequence[str] | Mapping[str, str] | None,
) -> Path:
    """Write `report.html`, its tables and its notebook into `output`, and return the page's path.

    `reading` holds the options of `cdmirt.read`. Only an earlier report's files are replaced, and
    only if nobody has changed them.
    """
    folder = Path(output).expanduser()
    _own_files(folder)
    if seed < 0 or (replications is not None and replications < 2):
        raise InputError("`seed` must be at least 0, and `replications` at least 2.")
    options = {name: _plain(name, value) for name, value in reading.items()}
    print(read(responses, q_matrix, **options), flush=True)  # before a kernel is started
    parameters = {
        "responses": str(Path(responses).expanduser().absolute()),
        "q_matrix": str(Path(q_matrix).expanduser().absolute()),
        **options,
        **{"replications": replications, "seed": seed, "jobs": jobs},
    }
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, so that an unwritable one fails now and each file moves in one step.
    with draft_in(folder) as draft:
        _publish(_write(parameters, draft), folder)
    print(f"The report is {folder / 'report.html'}")
    return folder / "report.html"


def _plain(name: str, value: Any) -> Any:
    """An option of `read`, as a notebook's parameter. The command line gives lists of texts."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    words = list(value)
    if name == "waves" and len(words) == 1 and str(words[0]).isdecimal():
        return int(words[0])
    return words[0] if name in ("key", "replicate_weights") and len(words) == 1 else words


def _write(parameters: dict[str, Any], draft: Path) -> Path:
    """Run the notebook, and return the folder that holds the report's files."""
    try:
        notebook = execute(NOTEBOOK, parameters | {"output_dir": str(draft)}, draft / "run.ipynb")
    except NotebookFailed as failure:
        if failure.cause == "InputError":
            raise InputError(failure.cause_message) from None
        raise
    files = draft / "tables"
    tables = [name for name in FILES if (files / name).exists()]
    (files / "report.html").write_text(page(notebook, tables), "utf-8")
    # Without the draft's `output_dir`, the copy can be edited and run again.
    template = parameterize_notebook(notebook, parameters)
    del template.metadata["papermill"]
    nbformat.write(template, files / "report.ipynb")
    return files


def _publish(draft: Path, folder: Path) -> None:
    old = _own_files(folder)  # again, for the run took a while
    new = [name for name in FILES if (draft / name).exists()]
    # Recording both generations first leaves no file unowned if this is cut short.
    checksums = [_checksum(draft / name) for name in new] + list(old.values())
    (draft / RECORD).write_text(json.dumps({"sha256": checksums}, indent=1))
    for name in (RECORD, *new):
        os.replace(draft / name, folder / name)
    for name in old.keys() - set(new):
        (folder / name).unlink()


def _own_files(folder: Path) -> dict[str, str]:
    """The checksums of an earlier report's files. Anything else by those names is refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the report.")
    present = {name: folder / name for name in (*FILES, RECORD) if os.path.lexists(folder / name)}
    try:
        recorded = set(json.loads(present[RECORD].read_bytes())["sha256"])
        del present[RECORD]
    except (KeyError, TypeError, ValueError, OSError):
        recorded = set()
    own = {
        name: checksum
        for name, path in present.items()
        if path.is_file() and not path.is_symlink() and (checksum := _checksum(path)) in recorded
    }
    if foreign := [name for name in present if name not in own]:
        raise InputError(
            f"{folder} holds {listing(foreign)}, which a report did not write, or which changed "
            "since. Nothing was overwritten. Move or rename that, or choose another folder."
        )
    return own


def _checksum(path: Path) -> str:
    """Of the name and the content, so that a copy under another name is the user's."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(path.name.encode())).hexdigest()
