"""The report's tables, laid out for reading: one column of row labels, and few others."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.compendium.reporting.scores import GREW, STATUSES, Scores, time_label
from cdmirt.data.responses import Responses
from cdmirt.evaluate import passages as passage_effects
from cdmirt.evaluate.accuracy import classification_accuracy
from cdmirt.evaluate.subscores import added_value
from cdmirt.models.design import design
from cdmirt.models.diagnostics import unsupported_skills
from cdmirt.models.result import Fit
from cdmirt.progress import tracked
from cdmirt.studies.robustness import Robustness

_PLACE = ("skill", "group", "time")


def labelled(table: pd.DataFrame, keys: Iterable[str] = _PLACE) -> pd.DataFrame:
    """Those of the `keys` that the table has, joined as its row labels. The first key leads."""
    keys = [key for key in keys if key in table]
    table = table.iloc[np.argsort(pd.factorize(table[keys[0]])[0], kind="stable")]
    parts = [map(time_label if key == "time" else str, table[key]) for key in keys]
    labels = list(map(", ".join, zip(*parts, strict=True)))
    return table.drop(columns=keys).set_axis(pd.Index(labels, name=", ".join(keys)))


def occasions(data: Responses) -> pd.DataFrame:
    """By time: who was there, and how much they answered."""
    seen = data.observed
    table = {
        "position in time": [f"{value:g}" for value in data.blueprint.time_values],
        "students": seen.any(axis=2).sum(axis=0),
        "items": seen.any(axis=0).sum(axis=1),
        "responses": seen.sum(axis=(0, 2)),
    }
    return pd.DataFrame(table, pd.Index(map(str, data.times), name="time"))


def coverage(audit: pd.DataFrame) -> pd.DataFrame:
    """Of `evaluate.design`."""
    table = labelled(audit).rename(columns={"persons": "students"})
    shown = table[["items", "students"]]
    if "time" in audit or "group" in audit:
        shown = shown.assign(**{"common items": table["common_items"]})
        shown = shown.assign(**{"error of the link": table["link_se"]})
    return shown


def mastery(scores: Scores) -> pd.DataFrame:
    """Tidy: by (group,) (time,) and skill, the number with each status, and their points."""
    table = design(scores.data).filter(_PLACE)
    for code in (3, 1, 2, 0):
        counts = [(scores.status[rows] == code).sum(axis=0) for rows in scores.data.members]
        table[STATUSES[code] or "not tested"] = np.ravel(counts)
    shares = scores.measures["share of points"].reshape(len(scores.data.y), -1)
    earned = pd.concat(pd.DataFrame(shares[rows]).mean() for rows in scores.data.members)
    return table.assign(points=earned.map("{:.0%}".format, na_action="ignore").to_numpy())


def means(fit: Fit[Any]) -> pd.DataFrame:
    """Of `Fit.by_group`, with intervals."""
    table, binary = fit.by_group(), fit.model.family == "binary"
    if binary:  # the two classes of a skill that the answers do not show are arbitrary
        table["mean"] = table["mean"].mask(np.resize(unsupported_skills(fit.data), len(table)))
    table = labelled(table if fit.data.group is not None else table.drop(columns="group"))
    mean, margin = table["mean"], 1.96 * table["se"]
    low, high = mean - margin, mean + margin
    if binary:
        return _estimates("share of masters", mean, low.clip(0), high.clip(upper=1), "z.0%")
    return _estimates("mean score", mean, low, high, "z.2f")


def _estimates(
    name: str, estimate: pd.Series, low: pd.Series, high: pd.Series, style: str = "z.2f"
) -> pd.DataFrame:
    ends = [(f"{a:{style}}", f"{b:{style}}") for a, b in zip(low, high, strict=True)]
    intervals = [f"{a} to {b}" if a != b else "" for a, b in ends]
    figures = ["not measured" if np.isnan(value) else f"{value:{style}}" for value in estimate]
    return pd.DataFrame({name: figures, "95% interval": intervals}, estimate.index)


def effects(table: pd.DataFrame) -> pd.DataFrame:
    """Of `evaluate.effects`: a row for each skill and family."""
    table = labelled(table, ["skill", *["group"] * (table["group"].nunique() > 1), "family"])
    shown = _estimates("effect", table["effect"], table["low"], table["high"])
    return shown.assign(unit=table["unit"].replace("theta", "score"))


def coefficients(table: pd.DataFrame) -> pd.DataFrame:
    """Of `evaluate.regression`. Of several times: the first level, and growth to the last."""
    if "time" in table:
        first, last = table["time"].iloc[[0, -1]]
        level = table["measure"] == "level"
        table = table[np.where(level, table["time"] == first, table["time"] == last)]
        table = table.assign(measure=table["measure"].replace("level", "first level"))
    table = labelled(table, ["skill", "measure", "covariate"])
    return _estimates("coefficient", table["coefficient"], table["low"], table["high"], "z.3f")


def shapes(table: pd.DataFrame) -> pd.DataFrame:
    """Of `Verdict.shape`."""
    shown = _estimates("discreteness", table["discreteness"], table["low"], table["high"])
    return shown.assign(kind=table["kind"])


def who_grew(scores: Scores) -> pd.DataFrame:
    """By skill and group: the students whose growth was measured, and those who probably grew."""
    chance, data = scores.growth["chance of growth"], scores.data
    rows = [
        (skill, group, (own[:, k] > 0).sum(), (own[:, k] >= GREW).sum())
        for group, members in zip(data.blueprint.groups, data.members, strict=True)
        for own in [chance[members]]
        for k, skill in enumerate(data.skills)
    ]
    table = pd.DataFrame(rows, columns=["skill", "group", "growth measured", "probably grew"])
    return labelled(table if data.group is not None else table.drop(columns="group"))


def reliability(fits: Mapping[str, Fit[Any]]) -> pd.DataFrame:
    """Tidy: family, model, (time,) skill, reliability and, for binary skills, accuracy."""
    tables = []
    for family, fit in tracked(fits.items(), "Estimating reliability"):
        table = fit.reliability().assign(family=family, model=fit.model.description)
        if family == "binary":
            table = table.merge(classification_accuracy(fit, "EAP"), "left")
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def reliability_by_family(tidy: pd.DataFrame, data: Responses) -> pd.DataFrame:
    """Side by side, with Haberman's check of the subscores."""
    by_family = {family: labelled(rows) for family, rows in tidy.groupby("family", sort=False)}
    columns = {f"reliability, {family}": own["reliability"] for family, own in by_family.items()}
    if "binary" in by_family:
        columns["accuracy, binary"] = by_family["binary"]["accuracy"]
    if len(data.skills) > 1:
        subscores = labelled(added_value(data))
        adds = subscores["adds_value"].map({True: "yes", False: "no"})
        columns["adds to the total"] = adds.where(subscores["prmse_subscore"].notna(), "")
    return pd.DataFrame(columns)


def parameters(fit: Fit[Any]) -> pd.DataFrame:
    """The items' estimates alone, for where standard errors cannot be had."""
    by_item = fit.items.stack().dropna().rename_axis(["term", "parameter"])
    return pd.DataFrame({"estimate": by_item})


def ranking(comparison: pd.DataFrame) -> pd.DataFrame:
    """The models that were fitted, the best AIC first."""
    fitted = comparison.dropna(subset="llf").sort_values(["aic", "llf"], ascending=[True, False])
    three = "{:.3f}".format
    shown = {
        "family": fitted["family"],
        "parameters": fitted["n_params"].astype(int),
        "AIC": fitted["aic"] - fitted["aic"].min(),
        "BIC": fitted["bic"] - fitted["bic"].min(),
        "Vuong's z": fitted["vuong_z"],
        "M2's p": fitted["pvalue"].map(three, na_action="ignore"),
        "RMSEA": fitted["rmsea"].map(three, na_action="ignore"),
    }
    return pd.DataFrame(shown)


def predictions(held_out: pd.DataFrame) -> pd.DataFrame:
    """Of `choice.held_out`, the best first."""
    table = held_out.sort_values("cv_llf", ascending=False)
    behind = table["cv_llf"].max() - table["cv_llf"]
    return table[["family"]].assign(**{"behind by": behind, "standard error": table["cv_se"]})


def losses(check: Robustness) -> pd.DataFrame:
    """Each wrong model's loss under each truth, with its Monte Carlo error."""
    table = check.overall_loss.dropna(subset="mean")
    pairs = zip(table["mean"], table["mc_se"], strict=True)
    cells = table.assign(
        way=table["measure"] + ", " + table["scoring"],
        case=table["wrong_model"] + ", if the skills are " + table["truth"],
        loss=[f"{mean:z.3f} ± {2 * error:.3f}" for mean, error in pairs],
    )
    wide = cells.pivot_table("loss", "way", "case", aggfunc="first", sort=False)  # type: ignore[arg-type]
    return wide.rename_axis(index="measure", columns=None)


def passages(fits: Mapping[str, Fit[Any]]) -> pd.DataFrame:
    """By passage: its items, and under each family the SD of its effect, with its error."""
    columns: dict[str, pd.Series] = {}
    for family, fit in fits.items():
        table = fit.testlets()  # type: ignore[attr-defined]
        columns |= {"items": table["items"], f"SD, {family}": table["sd"]}
        columns[f"its error, {family}"] = table["se"]
    return pd.DataFrame(columns)


def ignoring_passages(fit: Fit[Any], seed: int) -> pd.DataFrame:
    """The reliability that the fit states, beside what the same model states without passages."""
    names = {"reliability": "with passages", "ignoring": "ignoring them"}
    return labelled(passage_effects.ignoring_passages(fit, seed))[list(names)].rename(columns=names)
