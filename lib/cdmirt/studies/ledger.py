"""Our figures beside the published ones."""

import pandas as pd

from cdmirt.data.datasets import published_figures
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
