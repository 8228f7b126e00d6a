"""Scoring a class against a saved calibration."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.data.export import write_csv
from cdmirt.data.reader import read
from cdmirt.models.result import Fit
from cdmirt.models.storage import load

File = str | PathLike[str]


def score(calibration: File, responses: File, output: File, **reading: Any) -> None:
    """Write the scores of these responses under a saved fit or model, as a new CSV file.

    Parameters
    ----------
    calibration : path
        From `cdmirt.save`. It supplies the Q-matrix.
    responses : path
    output : path
        Gets person, (time,) skill, score, sd and responses. A skill with no response has no score.
    **reading
        The options of `cdmirt.read`.
    """
    path = Path(output).expanduser()
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists. Choose another name for the scores, or remove it.")
    saved = load(calibration)
    model = saved.model if isinstance(saved, Fit) else saved
    test = model.blueprint
    data = read(responses, pd.DataFrame(test.q, list(test.items), list(test.skills)), **reading)
    print(data)
    data = data.aligned_to(test)
    posterior, answered = model.posterior(data), data.observed @ test.q.astype(int)
    levels = [data.persons, list(test.times), list(test.skills)]
    table = pd.MultiIndex.from_product(levels, names=["person", "time", "skill"]).to_frame(False)
    table["score"] = np.where(answered, posterior.mean, np.nan).ravel()
    table["sd"] = np.where(answered, posterior.sd, np.nan).ravel()
    table["responses"] = answered.ravel()
    write_csv(table if model.longitudinal else table.drop(columns="time"), path)
    print(f"Wrote {path}, scored by {model.description}.")
