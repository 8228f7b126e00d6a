"""Saving fits and models, as a zip archive of one JSON document and NumPy arrays.

Loading runs no code from the file: it fills the fields of the classes listed here.
`docs/own-data.md` describes the format.
"""

import json
import os
import zipfile
from dataclasses import fields
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_size
from cdmirt.data.responses import Blueprint, Responses
from cdmirt.models.classes.family import ACDM, DINA, DINO, GDINA, LLM, RRUM
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.fohm import FOHM, FOHMFit
from cdmirt.models.classes.layout import Parameters
from cdmirt.models.irt.growth import JointCalibration, LinearGrowth
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.irt.parameters import LogisticParameters, Prior
from cdmirt.models.irt.result import LogisticFit
from cdmirt.models.irt.separate import FormParameters, SeparateCalibration, SeparateFit
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

VERSION = 1  # raise it when a stored class changes its fields
DOCUMENT = "cdmirt.json"
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Blueprint, Responses),
        *(DINA, DINO, ACDM, LLM, RRUM, GDINA, FOHM, Parameters, ClassFit, FOHMFit),
        *(Rasch, M2PL, M3PL, JointCalibration, LinearGrowth, Prior, LogisticParameters),
        *(LogisticFit, SeparateCalibration, FormParameters, SeparateFit),
    )
}


def save(fit: Fit[Any] | Model, path: str | PathLike[str]) -> None:
    """Write a fit, with its responses and IDs, or a model such as `fit.model`, which has neither.

    An earlier save at `path` is replaced in one step. Any other file there is left alone.
    """
    if not isinstance(fit, Fit | Model):
        raise InputError(f"`save` takes a fit or a model, then a path; got {type(fit).__name__}.")
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to save {path.name} in.")
    if path.is_dir() or (path.exists() and path.stat().st_size and not _is_saved(path)):
        raise InputError(f"{path} exists and is not a saved fit. Choose another name.")
    arrays: list[NDArray[Any]] = []
    document = {"version": VERSION, "content": _encode(fit, arrays)}
    with TemporaryDirectory(dir=path.parent, prefix=".cdmirt-") as folder:
        draft = Path(folder) / "draft"
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(DOCUMENT, "w") as member:
                member.write(json.dumps(document).encode())
            for count, array in enumerate(arrays):
                with archive.open(f"{count}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)


def load(path: str | PathLike[str]) -> Any:
    """The fit or the model that `save` wrote."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if not _is_saved(path):
        raise InputError(f"{path} is not a whole file from `cdmirt.save`.")
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), "bytes", path.name)
            document = json.loads(archive.read(DOCUMENT))
            if document["version"] != VERSION:
                raise InputError(
                    f"{path} has format version {document['version']}, and this cdmirt reads "
                    f"version {VERSION}. Load it with the cdmirt that saved it."
                )
            return _decode(document["content"], archive)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own
        raise InputError(f"{path} is damaged ({error!r}). Save the fit again.") from error


def _is_saved(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return DOCUMENT in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    name = type(value).__name__
    if _CLASSES.get(name) is type(value):
        members = {f.name: _encode(getattr(value, f.name), arrays) for f in fields(value) if f.init}
        return {"class": name, "fields": members}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"labels": value.tolist()}
        known = next((n for n, array in enumerate(arrays) if array is value), len(arrays))
        arrays[known : known + 1] = [value]
        return {"array": f"{known}.npy"}
    if isinstance(value, dict):
        return {"mapping": {name: _encode(member, arrays) for name, member in value.items()}}
    if isinstance(value, tuple):
        return [_encode(member, arrays) for member in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"A {name} cannot be saved: only cdmirt's own models and fits can.")


def _decode(entry: Any, archive: zipfile.ZipFile) -> Any:
    match entry:
        case {"class": name, "fields": members}:
            return _CLASSES[name](**_decode({"mapping": members}, archive))
        case {"mapping": members}:
            return {name: _decode(member, archive) for name, member in members.items()}
        case {"array": name}:
            with archive.open(name) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        case {"labels": labels}:
            return np.array(labels, object)
        case list():
            return tuple(_decode(member, archive) for member in entry)
        case dict():
            raise ValueError(f"unknown entry {list(entry)}")
    return entry
