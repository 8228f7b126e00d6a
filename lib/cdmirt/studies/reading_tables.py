"""What the reading simulation records of each fit, and its figures under Liu and Bian's keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from cdmirt.arrays import Floats
from cdmirt.evaluate.recovery import pccr, sccr
from cdmirt.studies.ledger import KEYS, with_published
from cdmirt.studies.study import Study

CUTS = np.arange(10, 91) / 100
_BINS = np.linspace(0, 1, 21)
_CENTRES = ((_BINS[:-1] + _BINS[1:]) / 2).round(3)
_MODELS = {"R-RUM": "rrum", "G-DINA": "gdina", "M3PL": "mirt"}


def record(
    theta: Floats, score: Floats, probability: Floats, verdicts: Sequence[NDArray[Any]]
) -> pd.DataFrame:
    """A long table of measure, skill (0 for all at once), a place `x`, and value.

    The arrays are persons by skills, and `verdicts` has one for each of `CUTS`.
    """
    true = ndtr(theta)
    both = [(verdict, true > cut) for verdict, cut in zip(verdicts, CUTS, strict=True)]
    rates = np.array([sccr(*pair) for pair in both])
    found: dict[tuple[str, int], Any] = {("PCCR", 0): (CUTS, [pccr(*pair) for pair in both])}
    for k in range(theta.shape[1]):
        shares = np.histogram(probability[:, k], _BINS)[0] / len(theta)
        true_shares = np.histogram(true[:, k], _BINS)[0] / len(theta)
        found["SCCR", k + 1] = CUTS, rates[:, k]
        found["share", k + 1] = _CENTRES, shares
        found["true share", k + 1] = _CENTRES, true_shares
        found["distance", k + 1] = 0, [np.abs(shares - true_shares).sum() / 2]
        found["mean score", k + 1] = 0, [score[:, k].mean()]
        found["recovery", k + 1] = 0, [np.corrcoef(score[:, k], theta[:, k])[0, 1]]
    found["score", 1] = theta[::50, 0], score[::50, 0]
    found["score at 0", 1] = 0, score[theta[:, 0].round(2) == 0, 0]
    tables = {key: pd.DataFrame({"x": x, "value": value}) for key, (x, value) in found.items()}
    return pd.concat(tables, names=["measure", "skill"]).reset_index(["measure", "skill"])


def _only(study: Study, measure: str, skill: int | None) -> Study:
    return study.where(f"measure == '{measure}'" + (f" and skill == {skill}" if skill else ""))


def means(study: Study, measure: str, *by: str, skill: int | None = None) -> pd.DataFrame:
    """Each model's mean over replications, with its Monte Carlo error."""
    table = _only(study, measure, skill).summarise("value", [*by, "analysis"])
    return table.rename(columns={"analysis": "model"})


def leads(study: Study, measure: str, *by: str, skill: int | None = None) -> pd.DataFrame:
    """The M3PL minus each CDM, on the same samples."""
    table = _only(study, measure, skill).lead("M3PL", "value", by)
    return table.rename(columns={"analysis": "model"})


def wide(table: pd.DataFrame, index: str | list[str]) -> pd.DataFrame:
    """A column for each model's mean, and the largest of their Monte Carlo errors."""
    columns = table.pivot(index=index, columns="model", values="mean")[table["model"].unique()]
    return columns.rename_axis(columns=None).assign(mc_se=table.groupby(index)["mc_se"].max())


def overall(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rates averaged over the cut-offs; and the M3PL's leads, with the cut-offs where it leads."""
    measures = {
        "SCCR, skill 1": ("SCCR", 1),
        "SCCR, all skills": ("SCCR", None),
        "PCCR": ("PCCR", None),
    }
    rates, advantage = {}, []
    for label, (name, skill) in measures.items():
        rates[label] = wide(means(study, name, "correlation", skill=skill), "correlation")
        each = leads(study, name, "correlation", "x", skill=skill)
        ahead = (each["mean"] > 0).groupby([each["correlation"], each["model"]]).sum()
        lead = leads(study, name, "correlation", skill=skill).assign(measure=label)
        advantage.append(lead.merge(ahead.reset_index(name="cuts_ahead")))
    return pd.concat(rates, names=["measure"]), pd.concat(advantage, ignore_index=True)


def keyed(study: Study) -> pd.DataFrame:
    """The figures that the paper's text quotes, all of skill 1: KEYS, ours and mc_se."""
    over_cuts = means(study, "SCCR", "correlation", skill=1).sort_values("mean").groupby("model")
    rates = means(study, "SCCR", "correlation", "x", skill=1)
    turns = rates.sort_values("mean").assign(mean=rates["x"], mc_se=np.nan)
    by_curve = turns.groupby(["correlation", "model"])
    at_zero = means(study, "score at 0", "correlation")
    panel, place = "correlation {correlation}", "correlation {correlation}, cut-off {x}"
    sources = [
        ("SCCR, mean over cut-offs", "lowest of 5 correlations", over_cuts.head(1)),
        ("SCCR, mean over cut-offs", "highest of 5 correlations", over_cuts.tail(1)),
        ("SCCR", place, rates),
        ("SCCR, MIRT minus this model", place, leads(study, "SCCR", "correlation", "x", skill=1)),
        ("cut-off of the lowest rate", panel, by_curve.head(1)),
        ("cut-off of the highest rate", panel, by_curve.tail(1)),
        ("share of masters", "simulation", means(study, "mean score", skill=1)),
        ("share classed as masters at true score 0 (220 of 307)", panel, at_zero),
        ("mean estimate at true score 0", panel, at_zero),
    ]
    rows = []
    for exhibit, condition, table in sources:
        for row in table.to_dict("records"):
            key = f"text: skill 1 {exhibit}", condition.format_map(row), _MODELS[row["model"]]
            rows.append(("liu-bian", *key, "1", row["mean"], row["mc_se"]))
    figures = pd.DataFrame(rows, columns=[*KEYS, "ours", "mc_se"])
    return with_published(figures).drop(columns="published")


def beside_other_tests(figures: pd.DataFrame, varied: pd.DataFrame) -> pd.DataFrame:
    """A row for each quoted figure: published, ours, mc_se, and each `setting` of `varied`."""
    others = varied.pivot(index=KEYS, columns="setting", values="ours")
    table = with_published(figures).join(others, KEYS)
    table["figure"] = table["exhibit"].str.removeprefix("text: skill 1 ")
    table = table.set_index(["figure", "condition", "model"])
    return table[["published", "ours", "mc_se", *others.columns]]
