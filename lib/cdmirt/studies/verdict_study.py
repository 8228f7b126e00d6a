"""How often `verdict` is right, wrong or withheld in worlds whose truth is known.

python -m cdmirt.studies.verdict_study data/verdict_study.csv
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.responses import Responses
from cdmirt.evaluate.verdict import verdict
from cdmirt.studies.replication import Condition, replicate
from cdmirt.studies.verdict_worlds import WORLDS, family_of, generate

SAMPLES = 50
SEED = 2027  # the rule was developed on seed 1


def judge(world: Condition, data: Responses, rng: np.random.Generator) -> pd.DataFrame:
    """One sample's outcome, and whether any items were called dependent."""
    found = verdict(data, seed=int(rng.integers(2**31)))
    truth = family_of(world["truth"])
    outcome = {
        "right": found.family == truth,
        "withheld": found.family is None,
        "wrong": found.family not in (truth, None),
        "dependence": bool(found.dependent_items),
    }
    return pd.DataFrame([outcome])


def verdict_study(
    worlds: pd.DataFrame = WORLDS, samples: int = SAMPLES, seed: int = SEED, **running: Any
) -> pd.DataFrame:
    """Each world's counts of outcomes. `running` holds options of `replicate`, such as `jobs`."""
    analyses = {"verdict": judge}
    study = replicate(worlds, generate, analyses, replications=samples, seed=seed, **running)
    by_world = study.results.groupby(list(worlds), sort=False)
    counts = by_world[["right", "withheld", "wrong", "dependence"]].sum().reset_index()
    return study.tally(list(worlds))[[*worlds, "failed"]].merge(counts, how="left")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run the study of the verdict.")
    parser.add_argument("output", help="the CSV file to write")
    parser.add_argument("--jobs", type=int, help="worker processes (default: one per core)")
    parser.add_argument("--cache", default="results/cache", help="where finished samples are kept")
    options = parser.parse_args()
    verdict_study(jobs=options.jobs, cache=options.cache).to_csv(options.output, index=False)
