"""The growth study's results under Huang and Bolt's keys, and laid out as they print them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.datasets import published_figures
from cdmirt.models.model import Model, Simulation
from cdmirt.models.result import Fit
from cdmirt.studies.contest import loss
from cdmirt.studies.ledger import KEYS, STUDENTS, with_published
from cdmirt.studies.replication import Condition
from cdmirt.studies.study import Study

SCORINGS = {"paper": "as published", "graded": "both graded", "yes_no": "both yes or no"}
ONE_SKILL = "one skill"
_TABLES = {ONE_SKILL: 4, "Q1": 5, "Q2": 6, "Q3": 7}
_REAL_MODELS = {"FOHM": "fohm", "Joint M2PL": "joint first and last", "Linear M2PL": "linear slope"}
_TABLE_9 = "table 9: a student's growth"

# The rows and columns of each table in the paper, and the order of their labels.
_BY_SKILL = ["skill"], ["truth", "model"], ["continuous", "binary", "separate", "joint", "fohm"]
_PAIRS = ["binary", "continuous", "fohm", "separate", "joint"]
_LAYOUTS = {
    3: (["truth", "model"], ["design", "skill"], _PAIRS),
    4: (["truth"], ["model"], _PAIRS),
} | dict.fromkeys([5, 6, 7], _BY_SKILL)


def keyed(
    study: Study, design: str = "", correlations: str = "paper", means: str = "mean_floored"
) -> pd.DataFrame:
    """A study's figures that the paper reports: KEYS, setting, ours, mc_se and one sample's sd.

    `design` is "one skill" or a Q-matrix's name, unless the study has a column Q. `setting`
    describes its other columns. `correlations` and `means` name columns of the results.
    """
    varied = [name for name in study.design if name not in ("truth", "Q")]
    rows = []
    for measure, column in ("correlation", correlations), ("mean", means), ("share", "share_grew"):
        if column not in study.results:
            continue
        table = study.summarise(column, [*study.design, "analysis", "skill"])
        table["skill"] = pd.factorize(table["skill"])[0] + 1
        for row in table.to_dict("records"):
            setting = ", ".join(f"{name} {row[name]}".replace("_", " ") for name in varied)
            figure = row["mean"], row["mc_se"], row["mc_se"] * np.sqrt(row["n"])
            rows.append((*_key(measure, row.get("Q", design), row), setting, *figure))
    figures = pd.DataFrame(rows, columns=[*KEYS, "setting", "ours", "mc_se", "sd"])
    return with_published(figures).drop(columns="published")


def _key(measure: str, design: str, row: Mapping[Any, Any]) -> tuple[str, ...]:
    model = row["analysis"].split()[0].lower()
    condition, skill = f"{row['truth']} {design}", str(row["skill"])
    if design == ONE_SKILL:
        condition, skill = row["truth"] + " rasch" * (measure == "mean"), ""
    if measure == "share":
        model = model.replace("separate", "irt")
    exhibits = {
        "correlation": f"table {_TABLES[design]}: growth correlation",
        "mean": "table 3: mean growth",
        "share": "illustration 1 text: share who grew",
    }
    return "huang-bolt", exhibits[measure], condition, model, skill


def described(figures: pd.DataFrame) -> pd.DataFrame:
    """Keyed figures, with the `truth` and `design` that their condition names."""
    return figures.assign(
        truth=figures["condition"].str.split().str[0],
        design=figures["condition"].str.extract(r"(Q\d)")[0].fillna(ONE_SKILL),
    )


def of_table(figures: pd.DataFrame, number: int) -> pd.DataFrame:
    """The keyed figures of one table, described, and with their published values."""
    return described(with_published(figures[figures["exhibit"].str.startswith(f"table {number}")]))


def as_printed(figures: pd.DataFrame, number: int) -> pd.DataFrame:
    """One of Tables 3 to 7 in the paper's layout, with a published row under each of ours."""
    rows, columns, order = _LAYOUTS[number]
    long = of_table(figures, number).melt([*rows, *columns], ["ours", "published"], "source")
    table = long.pivot(index=[*rows, "source"], columns=columns, values="value")

    def place(labels: pd.Index) -> pd.Index:
        return labels.map(lambda label: order.index(label) if label in order else label)

    table = table.sort_index(key=place).sort_index(axis=1, key=place)
    return table.rename(columns={"fohm": "FOHM"})


def three_scorings(study: Study, by: Sequence[str] | None = None) -> pd.DataFrame:
    """Growth correlations under each scoring."""
    tables = [study.summarise(key, by).assign(scoring=name) for key, name in SCORINGS.items()]
    return pd.concat(tables, ignore_index=True)


def losses(study: Study, right: Mapping[str, str], by: Sequence[str] = ()) -> pd.DataFrame:
    """What the wrong model loses under each scoring."""
    tables = [loss(study, key, right, by).assign(scoring=name) for key, name in SCORINGS.items()]
    return pd.concat(tables, ignore_index=True)


def side_by_side(lost: pd.DataFrame, rows: str) -> pd.DataFrame:
    """`losses`, with a pair of columns for each scoring."""
    guesses = {"continuous": "wrongly binary", "binary": "wrongly continuous"}
    table = lost.assign(guess=lost["truth"].map(guesses))
    table = table.pivot(index=rows, columns=["scoring", "guess"], values="mean")
    columns = pd.MultiIndex.from_product([list(SCORINGS.values()), list(guesses.values())])
    return table.reindex(index=lost[rows].unique(), columns=columns)


def mean_growth(
    model: Model, condition: Condition, sample: Simulation, rng: np.random.Generator
) -> pd.DataFrame:
    """An analysis for `replicate`: three ways to average a fit's growth estimates, by skill."""
    growth = model.fit(sample.data, seed=rng).growth()
    estimate, skill = growth["growth"], growth["skill"]
    centred = estimate - estimate.groupby(skill).transform("mean")
    ways = {"floored": estimate.clip(0), "unfloored": estimate, "centred": centred.clip(0)}
    return pd.DataFrame(ways).groupby(skill, sort=False).mean().reset_index()


def readings(study: Study, design: str = "") -> pd.DataFrame:
    """The keyed figures of a study of `mean_growth`, with each way to average as a setting."""
    ways = "floored", "unfloored", "centred"
    return pd.concat([keyed(study, design, means=way).assign(setting=way) for way in ways])


def by_setting(figures: pd.DataFrame, rows: Sequence[str]) -> pd.DataFrame:
    """The mean of keyed figures for each of `rows`: as published, and under each setting."""
    figures = described(with_published(figures))
    ours = figures.pivot_table("ours", list(rows), "setting", sort=False)
    published = figures.groupby(list(rows))["published"].mean()
    return ours.rename_axis(columns=None).join(published)


def scatter(ours: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Root mean square deviations of correlations: by sample, over `others`, and from the paper."""
    cells = described(with_published(ours[ours["exhibit"].str.contains("correlation")]))
    cells = cells.join(others.groupby(KEYS)["ours"].std().rename("others"), KEYS, how="inner")
    deviations = {
        "between samples": cells["sd"],
        "between matrices": cells["others"],
        "ours from published": cells["ours"] - cells["published"],
    }
    return (pd.DataFrame(deviations) ** 2).groupby([cells["truth"], cells["model"]]).mean() ** 0.5


def keyed_real(fit: Fit) -> pd.DataFrame:
    """Tables 8 and 9 from one fit to the spatial rotation data. Students go by their row."""
    model = _REAL_MODELS[fit.model.name]
    growth = fit.growth()["growth"].to_numpy(float).reshape(STUDENTS, -1)
    steps = len(fit.data.times) - 1 if model == "linear slope" else 1
    rows = []
    for skill, estimates in enumerate(growth.T, 1):
        count = "table 8: students who gained, of 350", "spatial rotation"
        rows.append((*count, str(skill), (estimates > 0).sum()))
        for student, estimate in enumerate(estimates, 1):
            rows.append((_TABLE_9, f"student {student}", str(skill), estimate / steps))
    figures = pd.DataFrame(rows, columns=["exhibit", "condition", "skill", "ours"])
    figures = figures.assign(paper="huang-bolt", model=model, mc_se=np.nan)
    return with_published(figures)[[*KEYS, "ours", "mc_se"]]


def table_8(figures: pd.DataFrame) -> pd.DataFrame:
    """Models by skills, as in the paper."""
    long = of_table(figures, 8).melt(["model", "skill"], ["ours", "published"], "source")
    return long.pivot(index=["model", "source"], columns="skill", values="value").astype(int)


def table_9(figures: pd.DataFrame, fohm: Fit) -> pd.DataFrame:
    """The paper's eight examples, with the first and last state that our FOHM gives each."""
    keys = ["skill", "student"]
    examples = published_figures().query("exhibit == @_TABLE_9")
    order = examples[["skill", "condition"]].drop_duplicates()
    long = of_table(figures, 9).rename(columns={"condition": "student"})
    table = long.pivot(index=keys, columns="model", values=["ours", "published"])
    table = table.swaplevel(axis=1).sort_index(axis=1)
    table = table.reindex(pd.MultiIndex.from_frame(order, names=keys))
    mastery = fohm.classify()["mastery"].to_numpy(int).reshape(STUDENTS, len(fohm.data.times), -1)
    paths = [mastery[int(name.split()[1]) - 1, :, int(skill) - 1] for skill, name in table.index]
    table["FOHM", "ours"] = [f"{path[0]} to {path[-1]}" for path in paths]
    table["FOHM", "published"] = ["0 to 0", "1 to 1"] * 4  # the paper has one of each per skill
    return table
