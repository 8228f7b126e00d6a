"""`cdmirt score`: a class's results under a saved calibration."""

from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

from cdmirt.compendium.reporting.folder import STUDENT_FILES, Folder
from cdmirt.compendium.reporting.options import STANDARD, check_standard, for_reading
from cdmirt.compendium.reporting.scores import Scores, without
from cdmirt.compendium.reporting.students import write_students
from cdmirt.data.errors import InputError, listing
from cdmirt.data.reader import read
from cdmirt.models.forms import UNDECIDED, grouped_like
from cdmirt.models.result import Fit
from cdmirt.models.storage import load

File = str | PathLike[str]


def score(
    calibration: File,
    responses: File,
    output: File,
    *,
    q_matrix: File | None = None,
    standard: float = STANDARD,
    **reading: Any,
) -> None:
    """Write the students' files of a report, under a saved calibration and with no fitting.

    Parameters
    ----------
    calibration : path
        A report's `calibration.cdmirt`, or a fit or model from `cdmirt.save`.
    responses : path
    output : path
        The folder for `students.html`, `scores.csv`, its key and any `growth.csv`.
    q_matrix : path, optional
        For a class that took only some of the items. By default it is the calibration's.
    standard : float
        The share of a skill's points that a master is expected to earn, unless skills are binary.
    **reading
        The options of `cdmirt.read`.
    """
    folder = Folder(Path(output).expanduser(), "score", STUDENT_FILES)
    folder.own_files()
    check_standard(standard)
    saved = load(calibration)
    test = (saved.model if isinstance(saved, Fit) else saved).blueprint
    whole = test.q_matrix.assign(max=test.top) if test.maxima else test.q_matrix
    data = read(responses, q_matrix or whole, **for_reading(reading))
    print(data, flush=True)
    if isinstance(saved, Fit):
        data = grouped_like(data, saved.data)
    if len(test.groups) > 1 and data.blueprint.groups == UNDECIDED:
        raise InputError(
            f"The calibration has the groups {listing(test.groups)}. Add a column that says which "
            "each student is in, and name it with --group."
        )
    data = data.aligned_to(test)
    if isinstance(saved, Fit):
        unknown = (saved.data.y.max(axis=(0, 1)) < 0) & (data.y.max(axis=(0, 1)) >= 0)
        if items := list(compress(test.items, unknown)):
            print(f"Set aside, as the calibration has no answers to them: {listing(items, 40)}.")
            data = without(data, items)
    scores = Scores(saved, data, standard)
    with folder.draft() as draft:
        write_students(scores, Path(responses).name, draft)
        folder.publish(draft)
    print(f"Scored by {scores.source}. The results are in {folder.path / 'students.html'}")
