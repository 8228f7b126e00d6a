"""A command's output folder, in which only its own unchanged files are ever replaced."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cdmirt.compendium.drafts import draft_in
from cdmirt.data.errors import InputError, listing

STUDENT_FILES = ("students.html", "scores.csv", "growth.csv", "scores_key.csv")
TABLES = (  # which name nobody
    "design.csv", "by_group.csv", "effects.csv", "differences.csv", "regression.csv",
    "problem_items.csv", "item_statistics.csv", "item_fit.csv", "pair_fit.csv", "dif.csv",
    "drift.csv", "q_suggestions.csv", "passages.csv", "reliability.csv", "comparison.csv",
    "shape.csv", "robustness.csv", "parameters.csv",
)  # fmt: skip


@dataclass(frozen=True)
class Folder:
    """Where `cdmirt <command>` may write these `files`."""

    path: Path
    command: str
    files: tuple[str, ...]

    @property
    def record(self) -> str:
        """The file with the checksums of what the command wrote."""
        return f".cdmirt-{self.command}.json"

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Inside the folder, so that an unwritable one fails now and files move in one step."""
        self.path.mkdir(parents=True, exist_ok=True)
        with draft_in(self.path) as draft:
            yield draft

    def publish(self, draft: Path) -> None:
        """Move the draft's files here, and remove what is left of an earlier run."""
        old = self.own_files()
        new = [name for name in self.files if (draft / name).exists()]
        # Recording both generations first leaves no file unowned if this is cut short.
        checksums = [_checksum(draft / name) for name in new] + list(old.values())
        (draft / self.record).write_text(json.dumps({"sha256": checksums}, indent=1))
        for name in (self.record, *new):
            os.replace(draft / name, self.path / name)
        for name in old.keys() - set(new):
            (self.path / name).unlink()

    def own_files(self) -> dict[str, str]:
        """The checksums of an earlier run's files. Anything else by those names is refused."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder for the output.")
        paths = {name: self.path / name for name in (*self.files, self.record)}
        present = {name: path for name, path in paths.items() if os.path.lexists(path)}
        try:
            recorded = set(json.loads(present[self.record].read_bytes())["sha256"])
            del present[self.record]
        except (KeyError, TypeError, ValueError, OSError):
            recorded = set()
        plain = {name: p for name, p in present.items() if p.is_file() and not p.is_symlink()}
        own = {name: sum_ for name, p in plain.items() if (sum_ := _checksum(p)) in recorded}
        if foreign := [name for name in present if name not in own]:
            raise InputError(
                f"{self.path} holds {listing(foreign)}, which `cdmirt {self.command}` did not "
                "write, or which changed since. Nothing was overwritten. Move or rename that, or "
                "choose another folder."
            )
        return own


def _checksum(path: Path) -> str:
    """Of the name and the content, so that a copy under another name is the user's."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(path.name.encode())).hexdigest()
