"""Hidden folders for work in progress, which a later run clears if their owner was killed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

_PREFIX = ".cdmirt-"
_LOCK = "cdmirt-draft.lock"  # the system releases it when its process ends, however that is
_MARK = "cdmirt-draft"  # written once the lock is held, so that no live draft looks abandoned


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A new draft, removed afterwards. The folder's abandoned drafts are removed first."""
    for mark in list(folder.glob(f"{_PREFIX}*/{_MARK}")):
        if not mark.parent.is_symlink():
            _clear_if_abandoned(mark.parent)
    with (
        TemporaryDirectory(dir=folder.absolute(), prefix=_PREFIX) as name,
        FileLock(Path(name, _LOCK)),
    ):
        Path(name, _MARK).touch()
        yield Path(name)


def _clear_if_abandoned(draft: Path) -> None:
    with suppress(OSError):  # it is locked, or another user's, or gone already
        with FileLock(draft / _LOCK, blocking=False):
            pass
        shutil.rmtree(draft)
