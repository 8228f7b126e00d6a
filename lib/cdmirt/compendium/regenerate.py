"""Run the notebooks into `results/`. A run replaces its earlier results only once it has succeeded.

results/quick/, results/paper/   a folder per run, and manifest.json
results/cache/                   finished replications, from which an interrupted run resumes
results/unfinished/              runs under way, and what is left of those that failed
"""

from __future__ import annotations

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from cdmirt.compendium import manifest
from cdmirt.compendium.execute import NotebookFailed, execute
from cdmirt.compendium.pairs import edited_apart
from cdmirt.compendium.runs import LEDGER, Run, defaults, find_root, find_runs
from cdmirt.data.errors import DataUnavailable

RESULTS = Path("results")


def regenerate(
    names: Sequence[str] = (), quick: bool = False, strict: bool = False, jobs: int | None = None
) -> bool:
    """Do the runs, and return whether all went well. Only `strict` minds unavailable data."""
    root = find_root()
    where = "the current folder's notebooks" if root == Path() else "the packaged notebooks"
    print(f"Using {where} ({(root / 'notebooks').resolve()}).", flush=True)
    # Every parameter file is checked before the first run, which may be long, begins.
    plan = {run: run.parameters(quick) for run in find_runs(root, names)}
    folder = RESULTS / ("quick" if quick else "paper")
    outcomes = {}
    for number, (run, parameters) in enumerate(plan.items(), 1):
        print(f"[{number}/{len(plan)}] {run.name}", flush=True)
        if root == Path() and edited_apart(run.notebook):
            print(f"  Running {run.notebook}, which lacks the newer edits in its .ipynb.")
        outcomes[run.name] = _attempt(run, parameters, folder, jobs)
    for outcome in ("not_run", "failed"):
        if affected := [name for name in outcomes if outcomes[name] == outcome]:
            print(f"{outcome.replace('_', ' ').capitalize()}: {', '.join(affected)}")
    counts = Counter(outcomes.values())
    print(f"{counts['runs']} of {len(plan)} runs written to {folder}")
    return not counts["failed"] and not (strict and counts["not_run"])


def _attempt(run: Run, parameters: dict[str, Any], folder: Path, jobs: int | None) -> str:
    """Do one run, and return the section of the manifest that it belongs to."""
    unfinished = RESULTS / "unfinished" / folder.name
    # The ledger finds the other runs' folders beside its own.
    draft = folder / f".{run.name}" if run.notebook.stem == LEDGER else unfinished / run.name
    declared = defaults(run.notebook)
    filled = {"output_dir": draft.as_posix(), "cache_dir": (RESULTS / "cache").as_posix()}
    if jobs is not None:
        parameters = parameters | ({"jobs": jobs} if "jobs" in declared else {})
    parameters = parameters | {name: filled[name] for name in filled if name in declared}
    executed = draft / f"{run.name}.ipynb"
    folder.mkdir(parents=True, exist_ok=True)
    unfinished.mkdir(parents=True, exist_ok=True)

    with FileLock(unfinished / f"{run.name}.lock"):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        start = time.perf_counter()
        entry: Any
        try:
            execute(run.notebook, parameters, executed)
        except NotebookFailed as failure:
            if failure.cause == DataUnavailable.__name__:
                section, entry = "not_run", failure.cause_message
                shutil.rmtree(draft)
                print(f"  not run: {entry}", flush=True)
            else:
                section, entry = "failed", str(failure)
                trace = f"\nThe traceback is in {executed}" if executed.exists() else ""
                print(f"  FAILED in {failure}{trace}", flush=True)
        else:
            used = declared | parameters | {"output_dir": (folder / run.name).as_posix()}
            section, entry = "runs", _record(run, used, time.perf_counter() - start)
            _publish(draft, folder / run.name, unfinished / f"{run.name}.earlier")
            print(f"  done in {entry['seconds']:.0f} s", flush=True)
        with FileLock(unfinished.with_suffix(".lock")):
            manifest.note(folder, section, run.name, entry)
    return section


def _record(run: Run, parameters: dict[str, Any], seconds: float) -> dict[str, Any]:
    return {
        "notebook": run.notebook.relative_to(run.file.parents[1]).as_posix(),
        "parameters": parameters,
        "seed": parameters.get("seed"),
        "versions": manifest.versions(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 1),
    }


def _publish(draft: Path, final: Path, aside: Path) -> None:
    """Swap folders by renaming, so that no reader meets half of either."""
    shutil.rmtree(aside, ignore_errors=True)
    if final.exists():
        final.rename(aside)
    draft.rename(final)
    shutil.rmtree(aside, ignore_errors=True)
