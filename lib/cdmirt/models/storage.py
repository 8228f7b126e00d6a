"""Saving and loading fits and models. `records.py` has the format."""

import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_size
from cdmirt.models import migration, records
from cdmirt.models.model import Model
from cdmirt.models.result import Fit


def save(fit: Fit[Any] | Model, path: str | PathLike[str]) -> None:
    """Write a fit or a model to a file that `load` reads.

    Parameters
    ----------
    fit : Fit or Model
        A fit is saved with its responses and IDs. A model, such as ``fit.model``, has neither.
    path : str or path-like
        An earlier save here is replaced in one step. Any other file is left alone.

    Examples
    --------
    >>> fit = cm.DINA().fit(cm.datasets.ecpe())
    >>> cm.save(fit, "ecpe.cdmirt")
    >>> cm.load("ecpe.cdmirt").llf == fit.llf
    True
    """
    if not isinstance(fit, Fit | Model):
        raise InputError(f"`save` takes a fit or a model, then a path; got {type(fit).__name__}.")
    records.write(fit, path)


def load(path: str | PathLike[str]) -> Any:
    """Read a file from `save`, of this release or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Fit or Model
        Whichever was saved.

    Examples
    --------
    >>> cm.save(cm.GDINA(monotone=False), "model.cdmirt")
    >>> cm.load("model.cdmirt").monotone
    False
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if not records.is_archive(path):
        raise InputError(f"{path} is not a whole file from `cdmirt.save`.")
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), "bytes", path.name)
            document = json.loads(archive.read(records.DOCUMENT))
            version = document["version"]
            if version not in (1, records.VERSION):
                raise InputError(
                    f"{path} has format version {version}, and this cdmirt reads versions up to "
                    f"{records.VERSION}. Load it with the cdmirt that saved it."
                )
            content = records.parse(document["content"], archive)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own
        raise InputError(f"{path} is damaged ({error!r}). Save the fit again.") from error
    try:
        return records.build(migration.upgrade(content) if version == 1 else content)
    except Exception as error:  # an unknown kind or key, or values that a constructor refuses
        raise InputError(f"{path} is damaged, or from a later cdmirt ({error!r}).") from error
