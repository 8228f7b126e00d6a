"""The record of what made a folder of results."""

from __future__ import annotations

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

_PACKAGES = (
    "cdmirt", "numpy", "scipy", "pandas", "numba", "llvmlite", "statsmodels", "matplotlib",
    "seaborn", "joblib", "papermill",
)  # fmt: skip


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def note(folder: Path, section: str, run: str, entry: Any) -> None:
    """Enter a run in `manifest.json`.

    "runs" describes the results that are in the folder. "not_run" and "failed" give the reason
    where the latest attempt made none, in which case an entry under "runs" is of an earlier one.
    """
    path = folder / "manifest.json"
    empty: dict[str, Any] = {"runs": {}, "not_run": {}, "failed": {}}
    manifest = json.loads(path.read_text("utf-8")) if path.exists() else empty
    manifest["not_run"].pop(run, None)
    manifest["failed"].pop(run, None)
    manifest[section][run] = entry
    draft = folder / ".manifest.json"
    draft.write_text(json.dumps(manifest, indent=1, default=str) + "\n", "utf-8")
    draft.replace(path)
