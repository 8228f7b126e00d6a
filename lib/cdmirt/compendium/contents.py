"""The order in which the notebooks are read, on the site and in a class folder."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from cdmirt.compendium.runs import LEDGER

# A folder or a notebook that is not named here still has its place: at the `None`, by name.
_PARTS = {
    "primer": "Primer",
    "growth": "The growth study",
    "reading": "The reading study",
    "levels": "Between binary and continuous",
    None: "",
    LEDGER: "What replicates",
    "own_data": "Your own data",
}
_NOTEBOOKS = (
    "threshold_problem", "illustration_1", "illustration_2", "illustration_3", "spatial_rotation",
    "reading_comparison", "pisa_as_given", "reading_simulation",
    "without_guessing", "real_skills", "fair_mastery", None,
)  # fmt: skip


def parts(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Notebooks under the title of their part, in order. A notebook's variants follow it."""
    contents: dict[str, list[Path]] = {}
    for path in sorted(paths, key=_rank):
        name = _part(path)
        heading = _PARTS.get(name, name.replace("_", " ").capitalize())
        contents.setdefault(heading, []).append(path)
    return contents


def _part(path: Path) -> str:
    return path.stem.partition("-")[0] if path.parent.name == "notebooks" else path.parent.name


def _rank(path: Path) -> tuple[int, str, int, str]:
    part = _part(path)
    stem = path.stem.partition("-")[0]
    return (
        list(_PARTS).index(part if part in _PARTS else None),
        part,
        _NOTEBOOKS.index(stem if stem in _NOTEBOOKS else None),
        path.stem,
    )
