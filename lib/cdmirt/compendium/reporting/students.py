"""The files that name students: their scores and growth, a key to both, and a page to search."""

import base64
import hashlib
import json
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.compendium.reporting.page import asset
from cdmirt.compendium.reporting.scores import GREW, STATUSES, SURE, Scores, time_label
from cdmirt.data.errors import listing
from cdmirt.data.export import write_csv


def write_students(scores: Scores, name: str, folder: Path) -> None:
    """Write the files, where `name` is that of the data. Only several times have growth."""
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(scores.table(), folder / "scores.csv")
    if scores.growth:
        write_csv(scores.growth_table(), folder / "growth.csv")
    write_csv(key(scores), folder / "scores_key.csv")
    (folder / "students.html").write_text(_page(scores, name), "utf-8")


def meaning_of_mastery(scores: Scores) -> str:
    """What the model takes a master to be."""
    if scores.family == "binary":
        return (
            "The model finds two kinds of student on each skill, and a master is of the kind that "
            "does better. The data draw that line; nobody has checked it against a standard."
        )
    if scores.family is None:
        return "No model could be fitted, so nobody is classified."
    cuts = zip(scores.data.skills, scores.cuts, strict=True)
    places = (f"{k} {cut:z.2f}" if cut < np.inf else f"{k} out of reach" for k, cut in cuts)
    return (
        "The model gives scores by degrees, so a master is taken to be a student who can be "
        f"expected to earn {scores.standard:.0%} of the points on the skill's items. On the scale "
        f"of the scores, the lines are: {listing(places, 64)}."
    )


def key(scores: Scores) -> pd.DataFrame:
    """What each column of the scores and of growth means."""
    blank = "Blank if the student answered none of the skill's items."
    meanings = {
        "status": f"'mastered' if the chance of mastery is {SURE:g} or more, 'not yet' if it is "
        f"{1 - SURE:g} or less, and otherwise 'not enough evidence'. {blank}",
        "chance of mastery": f"{meaning_of_mastery(scores)} The chance is rounded towards 0.5. It "
        "is blank where the calibration did not measure the skill well enough to tell.",
        "score": "The estimate of the skill. Higher is better, and 0 is the average of the "
        "calibration's first group at its first time.",
        "sd": "The likely error of the score. The truth is within two of these for about 95% of "
        "students.",
        "share of points": "The points earned on the skill's items, as a share of those possible.",
        "responses": "The number of the skill's items that the student answered.",
    }
    rows = [("scores.csv", name, meanings[name]) for name in ("status", *scores.measures)]
    change = "The change in the score"
    if scores.family == "binary":
        change = "1 if the likelier state changed to mastery, -1 if it changed from it, else 0,"
    growth = {
        "growth": f"{change} from the first time to the last. Blank if the student missed either, "
        "or if no common items link the two.",
        "sd": "The likely error of the growth.",
        "chance of growth": f"The chance that the skill rose. From {GREW:g} it probably did.",
        "responses": "The smaller of the numbers of responses at the two times.",
    }
    rows += [("growth.csv", name, growth[name]) for name in scores.growth]
    table = pd.DataFrame(rows, columns=["file", "column", "meaning"])
    table["column"] = "(skill): " + table["column"]
    table.loc[len(table)] = ["both", "model", f"The model behind every figure: {scores.source}."]
    return table


def _page(scores: Scores, name: str) -> str:
    data, script = scores.data, asset("students.js")
    content = {
        "name": name,
        "model": scores.source,
        "persons": list(map(str, data.persons)),
        "groups": data.blueprint.groups,
        "group": None if data.group is None else data.group.tolist(),
        "times": list(map(time_label, data.times)),
        "skills": data.skills,
        "statuses": ["not tested", *STATUSES[1:]],
        "status": scores.status.ravel().tolist(),
        "measures": {name: _numbers(values) for name, values in scores.measures.items()},
        "growth": _numbers(scores.growth["chance of growth"]) if scores.growth else None,
        "grew": GREW,
    }
    return Template(asset("students.html")).substitute(
        name=escape(name),
        model=escape(scores.source),
        mastery=escape(meaning_of_mastery(scores)),
        sure=f"{SURE:.0%}",
        unlikely=f"{1 - SURE:.0%}",
        style=asset("report.css"),
        # Without "<", no name can close the element that holds it.
        content=json.dumps(content, separators=(",", ":")).replace("<", r"\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _numbers(values: NDArray[Any]) -> list[Any]:
    return np.where(np.isnan(values), None, values).ravel().tolist()  # type: ignore[call-overload]
