"""`cdmirt report`: the own-data notebook, run on a user's files and turned into one page."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from papermill.parameterize import parameterize_notebook

from cdmirt.compendium.execute import NotebookFailed, execute
from cdmirt.compendium.reporting.folder import STUDENT_FILES, TABLES, Folder
from cdmirt.compendium.reporting.options import STANDARD, check_standard, for_reading
from cdmirt.compendium.reporting.page import page
from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import InputError
from cdmirt.data.reader import read

NOTEBOOK = ROOT / "notebooks" / "own_data" / "own_data.py"
FILES = (
    *STUDENT_FILES,
    *TABLES,
    "all_scores.csv",
    "calibration.cdmirt",
    "report.ipynb",
    "report.html",
)


def report(
    responses: str | os.PathLike[str],
    q_matrix: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    standard: float = STANDARD,
    replications: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: str | float | Sequence[str] | Mapping[str, str] | None,
) -> Path:
    """Write `report.html` and the files beside it into `output`, and return the page's path.

    `reading` holds the options of `cdmirt.read`. Only an earlier report's files are replaced, and
    only if nobody has changed them.
    """
    folder = Folder(Path(output).expanduser(), "report", FILES)
    folder.own_files()
    check_standard(standard)
    if seed < 0 or (replications is not None and replications < 2):
        raise InputError("`seed` must be at least 0, and `replications` at least 2.")
    options = for_reading(reading)
    print(read(responses, q_matrix, **options), flush=True)  # before a kernel is started
    parameters = {
        "responses": str(Path(responses).expanduser().absolute()),
        "q_matrix": str(Path(q_matrix).expanduser().absolute()),
        **options,
        **{"standard": standard, "replications": replications, "seed": seed, "jobs": jobs},
    }
    with folder.draft() as draft:
        folder.publish(_write(parameters, draft))
    print(f"The report is {folder.path / 'report.html'}")
    return folder.path / "report.html"


def _write(parameters: dict[str, Any], draft: Path) -> Path:
    """Run the notebook, and return the folder that holds the report's files."""
    try:
        in_draft = parameters | {"output_dir": str(draft)}
        notebook = execute(NOTEBOOK, in_draft, draft / "run.ipynb", closes_files=True)
    except NotebookFailed as failure:
        if failure.cause == "InputError":
            raise InputError(failure.cause_message) from None
        raise
    files = draft / "tables"
    # Without the draft's `output_dir`, the copy can be edited and run again.
    template = parameterize_notebook(notebook, parameters)
    del template.metadata["papermill"]
    nbformat.write(template, files / "report.ipynb")
    written = [name for name in FILES if (files / name).exists()]
    name = Path(parameters["responses"]).name
    (files / "report.html").write_text(page(notebook, name, written), "utf-8")
    return files
