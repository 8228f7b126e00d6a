"""Our figures beside the published ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from cdmirt.data.datasets import published_figures
from cdmirt.data.errors import InputError
from cdmirt.studies.study import Study

KEYS = ["paper", "exhibit", "condition", "model", "skill"]


def growth_figures(study: Study, value: str, exhibit: str, condition: str) -> pd.DataFrame:
    """A growth study's means under Huang and Bolt's keys, in the order of `study.summarise`.

    `condition` is a template for the design's columns, such as "{truth} {Q}".
    """
    means = study.summarise(value, [*study.design.columns, "analysis", "skill"])
    numbers, skills = pd.factorize(means["skill"])
    return pd.DataFrame(
        {
            "paper": "huang-bolt",
            "exhibit": exhibit,
            "condition": [condition.format_map(row) for row in means.to_dict("records")],
            "model": means["analysis"].str.split().str[0].str.lower(),
            "skill": (numbers + 1).astype(str) if len(skills) > 1 else "",
            "ours": means["mean"],
            "mc_se": means["mc_se"],
        }
    )


def beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    """One exhibit's keyed figures for reading, with the published value of each."""
    published = published_figures().set_index(KEYS)["value"].rename("published")
    table = ours.join(published, on=KEYS).drop(columns=["paper", "exhibit"])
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


def verdicts(ledger: pd.DataFrame) -> pd.Series:
    """For rows of KEYS, published, ours, tolerance and comparable. The first rule that fits wins.

    A figure's conclusion is whether it is above or below the other family's in the same cell of
    the exhibit or, for a figure that is itself a difference, above or below zero.
    """
    figures = ledger[["published", "ours"]]
    binary = ledger["model"].isin(["fohm", "rrum", "gdina"])
    cell = [ledger[key] for key in ("exhibit", "condition", "skill")]
    of_binary, of_continuous = (
        figures.where(family, axis=0).groupby(cell).transform("mean")
        for family in (binary, ~binary)
    )
    rival = of_continuous.where(binary, of_binary, axis=0)
    rival = rival.mask(ledger["exhibit"].str.contains("minus"), 0, axis=0)
    rules = {
        "not run": ledger["ours"].isna(),
        "not comparable": ~ledger["comparable"],
        "reproduced": (ledger["ours"] - ledger["published"]).abs() <= ledger["tolerance"],
        "same conclusion": (figures - rival).prod(axis=1, skipna=False) > 0,
    }
    return pd.Series(np.select(list(rules.values()), list(rules), "differs"), ledger.index)
