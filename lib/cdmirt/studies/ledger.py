"""Our figures beside the published ones, and the evidence on why they differ."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdmirt.data.datasets import published_figures
from cdmirt.data.errors import InputError

KEYS = ["paper", "exhibit", "condition", "model", "skill"]
VERDICTS = ["within tolerance", "outside tolerance", "not comparable", "not run"]
STUDENTS = 350  # in the spatial rotation study
ONE_SAMPLE = "one sample"
_LEFT = 0.25  # the share of its misses that an experiment may leave, and still show its reason


def with_published(ours: pd.DataFrame) -> pd.DataFrame:
    """Those of our keyed figures that a paper reports, each with its `published` value."""
    return ours.merge(published_figures().rename(columns={"value": "published"}), on=KEYS)


def beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    """One exhibit's keyed figures for reading, with the published value of each."""
    table = with_published(ours).drop(columns=["paper", "exhibit"])
    return table if table["skill"].any() else table.drop(columns="skill")


class Results:
    """The folder of a regeneration, as the ledger reads it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        manifest = self.folder / "manifest.json"
        recorded = json.loads(manifest.read_text("utf-8")) if manifest.exists() else {}
        self.not_run: dict[str, str] = recorded.get("not_run", {})

    def has(self, file: str) -> bool:
        """Whether `run/tables/name.csv` or the like exists. Only unavailable data may excuse it."""
        if (self.folder / file).is_file():
            return True
        run = file.partition("/")[0]
        if run not in self.not_run:
            raise InputError(f"The ledger needs {file}. Make it with `cdmirt regenerate {run}`.")
        return False

    def table(self, run: str, name: str) -> pd.DataFrame:
        """A run's saved table; empty if the run's data could not be had."""
        file = f"{run}/tables/{name}.csv"
        if not self.has(file):
            return pd.DataFrame()
        table = pd.read_csv(self.folder / file, dtype=dict.fromkeys(KEYS, str))
        return table.fillna(dict.fromkeys(KEYS, ""))

    def stacked(self, runs: Sequence[str], name: str) -> pd.DataFrame:
        """The table of this name from each of several runs."""
        return pd.concat([self.table(run, name) for run in runs], ignore_index=True)

    def coverage(self, answers: dict[str, dict[str, list[str]]]) -> pd.DataFrame:
        """The file of each exhibit, from their names by paper and run."""
        supplements = {"shorter_tests": "Supplement 1", "five_times": "Supplement 2"}
        rows = []
        for paper, runs in answers.items():
            for run, names in runs.items():
                for name in names:
                    file = f"figures/{name}.png" if "figure" in name else f"tables/{name}.csv"
                    exhibit = supplements.get(name, name.replace("_", " ").title())
                    status = "written" if self.has(f"{run}/{file}") else "not run"
                    rows.append((paper, exhibit, f"{run}/{file}", status))
        return pd.DataFrame(rows, columns=["paper", "exhibit", "file", "status"])


def entries(
    ours: pd.DataFrame, tolerance: float, sccr_tolerance: float, real_data: bool = True
) -> pd.DataFrame:
    """Every published figure, with ours and a verdict. Only the real data's may be lacking."""
    ledger = published_figures().rename(columns={"value": "published"})
    ledger = ledger.merge(ours, "left", KEYS, validate="one_to_one")
    excused = ledger["exhibit"].str.match("table [89]") & (not real_data)
    if len(unanswered := ledger[ledger["ours"].isna() & ~excused]):
        raise InputError(f"No notebook answers these figures:\n{unanswered[KEYS].to_string()}")
    kinds = [ledger["exhibit"].str.contains(word) for word in ("table 8", "SCCR")]
    ledger["tolerance"] = np.select(kinds, [STUDENTS * tolerance, sccr_tolerance], tolerance)
    rules = {
        "not run": ledger["ours"].isna(),
        "not comparable": ledger["condition"] == "reading test",
        "within tolerance": (ledger["ours"] - ledger["published"]).abs() <= ledger["tolerance"],
    }
    return ledger.assign(verdict=np.select(list(rules.values()), list(rules), "outside tolerance"))


class Reason(NamedTuple):
    """A possible cause of differences, for the figures whose keys match `pattern`."""

    name: str  # also the `experiment` of the rows that test it
    pattern: str
    account: str


def explain(
    ledger: pd.DataFrame, varied: pd.DataFrame, reasons: Sequence[Reason]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ledger with a `reason` and its `status` for each difference, and a row for each reason.

    `varied` has KEYS, experiment, setting and ours. A figure belongs to the first reason that
    matches it. It is a miss if beyond both its tolerance and two `sd` of a single sample. A reason
    is shown if one setting, applied to all of its figures, leaves at most a quarter as many misses.
    It is then shown for those figures that the setting brings within reach.
    """
    text = ledger[KEYS].agg(" ".join, axis=1)
    matches = [text.str.contains(reason.pattern) for reason in reasons]
    names = np.select(matches, [reason.name for reason in reasons], "unexplained")
    ledger = ledger.assign(reason=names, reach=np.fmax(ledger["tolerance"], 2 * ledger["sd"]))
    compared = ledger[ledger["verdict"].isin(VERDICTS[:2])]
    ledger["status"], trials = "conjectured", {}
    for name, *_ in reasons:
        figures = compared[compared["reason"] == name]
        trials[name], left = _trial(figures, varied[varied["experiment"] == name])
        ledger.loc[figures.index[~left], "status"] = trials[name]["status"]
    table = pd.DataFrame.from_dict(trials, orient="index").rename_axis("reason")
    ledger.loc[~_missed(ledger, ledger["ours"]), ["reason", "status"]] = ONE_SAMPLE, "shown"
    ledger.loc[ledger["verdict"] != "outside tolerance", ["reason", "status"]] = ""
    return ledger.drop(columns="reach"), table


def _missed(figures: pd.DataFrame, ours: pd.Series) -> pd.Series:
    return (ours - figures["published"]).abs() > figures["reach"]


def _trial(figures: pd.DataFrame, varied: pd.DataFrame) -> tuple[dict[str, Any], pd.Series]:
    """A reason's row, and the misses at its best setting. A figure left out keeps its value."""
    before, tried = _missed(figures, figures["ours"]), {}
    for setting, rows in varied.groupby("setting", sort=False):
        changed = figures[KEYS].join(rows.set_index(KEYS)["ours"], KEYS)["ours"]
        if changed.notna().any():
            tried[setting] = _missed(figures, changed.fillna(figures["ours"]))
    best = min(tried, key=lambda setting: tried[setting].sum(), default="none")
    after = tried.get(best, before)
    shown = before.any() and after.sum() <= _LEFT * before.sum()
    row = {
        "figures": len(figures),
        "misses": before.sum(),
        "settings tried": len(tried),
        "best setting": best,
        "misses with it": after.sum(),
        "status": "shown" if shown else "conjectured",
    }
    return row, after
