"""The real data sets. `data/README.md` gives their sources, credit and licences."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.bundled import ROOT
from cdmirt.data.errors import DataUnavailable
from cdmirt.data.reader import read
from cdmirt.data.responses import Responses

__all__ = [
    "ecpe",
    "fraction_subtraction",
    "pisa_reading",
    "pisa_reading_whole",
    "published_figures",
    "spatial_rotation",
]

SPATIAL_URL = (
    "https://raw.githubusercontent.com/cran/hmcdm/a1b376a6476e79e1cc78030977bf82ef79e9f257/data/"
)
SPATIAL_SHA256 = {
    "Y_real_array.rda": "e69ed4f7bf18fe34cc9a7c09cbdf8b9abe1fceeaa5d8cadb01af674b55192f79",
    "Q_matrix.rda": "a80dfd63980d9ca6e53560c2d08e2f5b42692a9736e13aacb3d1d286ee552189",
}


def ecpe() -> Responses:
    """The ECPE grammar section: 2,922 examinees, 28 items, 3 skills (Templin & Hoffman, 2013)."""
    return read(ROOT / "data/ecpe.csv", ROOT / "data/ecpe_q.csv")


def fraction_subtraction() -> Responses:
    """Subtraction of fractions: 536 students, 20 items, 8 skills (Tatsuoka, 1984)."""
    return read(ROOT / "data/fraction_subtraction.csv", ROOT / "data/fraction_subtraction_q.csv")


def pisa_reading() -> Responses:
    """PISA 2000 reading: 1,095 German students, 20 items, 5 skills (OECD; Chen & Chen, 2016)."""
    return read(ROOT / "data/pisa_reading.csv", ROOT / "data/pisa_reading_q.csv")


def pisa_reading_whole(
    *,
    partial_credit: bool = True,
    passages: bool = True,
    weights: bool = True,
    replicate_weights: bool = True,
    groups: bool = False,
) -> Responses:
    """PISA 2000 reading as it was given: 1,095 German students, 26 items and 6 skills.

    Parameters
    ----------
    partial_credit : bool
        If False, only full credit is right.
    passages : bool
        Whether the items are grouped by their passage.
    weights, replicate_weights : bool
        Whether to keep the students' weights, and with them the 80 replicates of Fay's method.
    groups : bool
        Whether boys and girls are groups. `female` is always a covariate.

    Returns
    -------
    Responses

    References
    ----------
    The data are the OECD's, and the Q-matrix is that of Chen & de la Torre (2014).

    Examples
    --------
    >>> cm.datasets.pisa_reading_whole(weights=False, groups=True).blueprint.groups
    ('boys', 'girls')
    """
    frame = pd.read_csv(ROOT / "data/pisa_reading_whole.csv.gz")
    q = pd.read_csv(ROOT / "data/pisa_reading_whole_q.csv", index_col="item")
    if not partial_credit:
        frame[q.index] //= q.pop("max")
    if not passages:
        del q["passage"]
    options: dict[str, Any] = {"weights": "W_FSTUWT"} if weights else {}
    if weights and replicate_weights:
        options |= {"replicate_weights": "W_FSTR", "replicate_method": "fay", "fay_factor": 0.5}
    data = replace(read(frame, q, covariates="female", **options), notes=())
    return data.with_groups(np.where(frame["female"], "girls", "boys")) if groups else data


def spatial_rotation() -> Responses:
    """350 students on five forms of ten items, at five times (Wang et al., 2018).

    The skills are rotations by 90 and 180 degrees about the x and y axes. The files are downloaded
    on first use; `DataUnavailable` says what to do when they cannot be.
    """
    import rdata

    y, q = (np.asarray(*rdata.read_rda(_fetch(name)).values()) for name in SPATIAL_SHA256)
    items = [f"item{j + 1:02}" for j in range(len(q))]
    data = read(y.transpose(0, 2, 1), pd.DataFrame(q, items, ["x90", "y90", "x180", "y180"]))
    return replace(data, forms=(data.observed.argmax(axis=2) // 10 + 1).astype(str), notes=())


def published_figures() -> pd.DataFrame:
    """The two papers' numerical results: paper, exhibit, condition, model, skill, value."""
    figures = pd.read_csv(ROOT / "data/published_figures.csv", dtype=str, keep_default_na=False)
    return figures.astype({"value": float})


def _fetch(name: str) -> Path:
    """A checked copy of one spatial rotation file, from the cache if it is there."""
    import pooch

    cache = os.environ.get("CDMIRT_DATA") or pooch.os_cache("cdmirt")
    folder = Path(cache).expanduser() / "spatial-rotation"
    path = folder / name
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SPATIAL_SHA256[name]:
        return path
    if os.environ.get("CDMIRT_OFFLINE", "") not in ("", "0"):
        reason = "CDMIRT_OFFLINE forbids downloads"
    else:
        try:
            return Path(pooch.retrieve(SPATIAL_URL + name, SPATIAL_SHA256[name], name, folder))
        except OSError as error:
            reason = f"the download failed ({type(error).__name__})"
        except ValueError:
            reason = "the download has the wrong checksum"
    state = "has the wrong checksum" if path.is_file() else "is not in the cache"
    addresses = " and ".join(SPATIAL_URL + file for file in SPATIAL_SHA256)
    raise DataUnavailable(
        f"The spatial rotation file {name} {state}, and {reason}. "
        f"Download {addresses}, and put them in {folder} (CDMIRT_DATA names the folder above it)."
    )
