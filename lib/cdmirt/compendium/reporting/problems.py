"""One list of problem items, from every check: each with its reasons and a next step.

An item is listed only where the evidence is beyond chance, and the fault is large enough to matter.
"""

from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from IPython.display import display
from scipy.special import ndtri

from cdmirt.compendium.exhibits import picture
from cdmirt.compendium.reporting.page import image
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.result import Fit
from cdmirt.plots.items import item_fit
from cdmirt.progress import tracked

LEVEL = 0.05
WEAK = 0.15  # an item-rest correlation
MISFIT = 0.05  # an RMSD
DEPENDENT = 0.1  # a correlation, beyond the model's
MOST_PLOTS = 8

NEXT_STEPS = {  # the gravest first
    "key": "Check the key and the scoring. Correct them, and run the report again.",
    "weak": "Check for an unclear question or a second right answer, and revise or drop the item.",
    "misfit": "See in the plot which students depart from the line, and ask what misleads them.",
    "group": "Have the content reviewed for fairness before the groups are compared on it.",
    "time": "Ask whether the item was taught, leaked or changed. If so, leave it out at that time.",
    "skills": "If the item's content agrees, change its row of the Q-matrix.",
    "constant": "Replace it with an item that tells these students apart.",
}


class Finding(NamedTuple):
    item: str
    kind: str  # of `NEXT_STEPS`
    size: float  # which orders the findings of one kind
    reason: str


def item_statistics(data: Responses) -> pd.DataFrame:
    """By item: responses, the share of points, and correlations with the rest of that sitting."""
    q = data.blueprint.q.astype(float)
    weights = survey_of(data).weights
    totals = sum(np.array([w @ seen, w @ share]) for w, seen, share in _sittings(data, weights))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.divide(*np.asarray(totals)[::-1])
        table = {
            "skills": [" + ".join(np.compress(row, data.skills)) for row in data.blueprint.q],
            "responses": data.observed.sum(axis=(0, 1)),
            "share of points": mean,
        }
        for name, related in ("all items", 1), ("like items", q @ q.T > 0):
            others = related * (1 - np.eye(len(q), dtype="f"))
            table[f"correlation with {name}"] = _with_rest(data, weights, mean, others)
    return pd.DataFrame(table, pd.Index(data.items, name="item"))


def _sittings(data: Responses, weights: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Blocks of sittings: their weights, where they answered, and their shares of the points."""
    for rows in chunks(len(data.y), 2**20 // data.y[0].size + 1):
        y = data.y[rows].reshape(-1, len(data.items))
        yield weights[rows].repeat(len(data.times)), y >= 0, y.clip(0) / data.blueprint.top


def _with_rest(
    data: Responses, weights: np.ndarray, mean: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Each item is centred first, so that a harder form does not pass for a weaker student."""
    sums = np.zeros((6, len(mean)))
    for w, seen, share in _sittings(data, weights):
        own, count = np.where(seen, share - mean, 0), seen.astype("f") @ others
        paired = seen & (count > 0)
        rest = own @ others / count.clip(1)
        sums += [w @ (paired * part) for part in (1, own, rest, own**2, rest**2, own * rest)]
    own, rest, own_squares, rest_squares, product = sums[1:] / sums[0]
    variance = (own_squares - own**2) * (rest_squares - rest**2)
    return np.where(variance > 1e-15, (product - own * rest) / np.sqrt(variance), np.nan)


def from_statistics(statistics: pd.DataFrame, data: Responses) -> Iterator[Finding]:
    """Wrong keys, weak items and constant ones, with no model."""
    # A student counts once, however many times they answered. Unequal weights count for less.
    weights = survey_of(data).weights
    answered = data.y.max(axis=1) >= 0
    total, squares = (np.einsum("i,ij->j", weights**power, answered) for power in (1, 2))
    persons = total**2 / squares.clip(1e-300)
    critical = -ndtri(LEVEL / (2 * len(statistics)))  # each item has two correlations
    columns = ["share of points", "correlation with all items", "correlation with like items"]
    typical = statistics[columns[1:]].max(axis=1).dropna().quantile(0.75)
    for (item, (share, overall, like)), size in zip(
        statistics[columns].iterrows(), persons, strict=True
    ):
        error, least = 1 / np.sqrt(max(size - 3, 1e-9)), np.fmin(overall, like)
        if share in (0, 1):
            earned = "Everyone earned every" if share else "Nobody earned a"
            yield Finding(str(item), "constant", 0, f"{earned} point, so it measures nothing.")
        elif not typical > 1.5 * error:  # the other items do not tell who is stronger
            continue
        elif overall < 0 and np.arctanh(max(least, -0.999)) < -critical * error:
            reason = f"Stronger students do worse on it (a correlation of {least:.2f})"
            yield Finding(str(item), "key", -least, f"{reason}: it may be wrongly keyed.")
        elif (best := np.fmax(overall, like)) + 2 * error < WEAK:
            reason = (
                f"Stronger students do little or no better on it (a correlation of {best:z.2f})."
            )
            yield Finding(str(item), "weak", -best, reason)


def from_item_fit(table: pd.DataFrame, blueprint: Blueprint) -> Iterator[Finding]:
    """`table` is that of `Fit.item_fit`."""
    flagged = table["rmsd"][(table["p_adjusted"] < LEVEL) & (table["rmsd"] >= MISFIT)]
    for item, gap in flagged.groupby(_item_of(blueprint), sort=False).max().items():
        reason = f"Its answers depart from the model by about {100 * gap:.0f} percentage points."
        yield Finding(str(item), "misfit", gap, reason)


def from_invariance(table: pd.DataFrame, kind: str) -> Iterator[Finding]:
    """From `dif`, whose kind is "group", or `drift`, whose kind is "time"."""
    where = "in the group" if kind == "group" else "at time"
    for item, row in table[
        (table["p_adjusted"] < LEVEL) & (table["size"] != "negligible")
    ].iterrows():
        reason = (
            f"For equally able students it is {'easier' if row['effect'] > 0 else 'harder'} "
            f"{where} {row[kind]} than {where} {row['reference']}: the odds differ by a factor of "
            f"{np.exp(abs(row['effect'])):.1f}, which is {row['size']}."
        )
        yield Finding(str(item), kind, abs(row["effect"]), reason)


def from_suggestions(table: pd.DataFrame, blueprint: Blueprint) -> Iterator[Finding]:
    """`table` is that of `suggest_q`."""
    for item, steps in table[table["change"]].groupby(_item_of(blueprint), sort=False):
        row = steps.iloc[0]
        reason = f"It seems to need {row['suggested']}, where the Q-matrix has {row['current']}."
        yield Finding(str(item), "skills", 1 - row["pvaf"], reason)


def _item_of(blueprint: Blueprint) -> dict[str, str]:
    """Under partial credit, tables have a row for each step of an item."""
    steps = zip(blueprint.steps.items, blueprint.step_of[0], strict=True)
    return {step: blueprint.items[item] for step, item in steps}


def problem_items(findings: list[Finding]) -> pd.DataFrame:
    """By item, the gravest first: the kind of its gravest fault, all reasons and the next step."""
    ordered = sorted(findings, key=lambda found: (list(NEXT_STEPS).index(found.kind), -found.size))
    by_item = pd.DataFrame(ordered, columns=list(Finding._fields)).groupby("item", sort=False)
    table = by_item.agg(kind=("kind", "first"), reasons=("reason", " ".join))
    return table.assign(**{"next step": table["kind"].map(NEXT_STEPS)})


def show_problems(problems: pd.DataFrame, fit: Fit[Any] | None, monotone: Fit[Any] | None) -> None:
    """A card for each item. The first few have plots, if there is a fit.

    A wrong key is drawn against the `monotone` model, since others can follow it downhill.
    """
    upright = (
        monotone.refit(fit.data) if fit and monotone and "key" in set(problems["kind"]) else fit
    )
    for place, (item, (kind, reasons, next_step)) in enumerate(
        tracked(list(problems.iterrows()), "Drawing the problem items")
    ):
        plot, against = "", upright if kind == "key" else fit
        if against and place < MOST_PLOTS and kind != "constant":
            figure = item_fit(against, [str(item)], by=kind if kind in ("group", "time") else None)
            plot = image(*picture(figure, f"Observed and expected answers to {item}. {reasons}"))
        card = (
            f'<div class="problem tex2jax_ignore mathjax_ignore"><div><h4>{escape(str(item))}</h4>'
            f"<p>{escape(reasons)}</p><p><strong>Next step.</strong> {next_step}</p></div>"
            f"{plot}</div>"
        )
        display({"text/html": card, "text/plain": f"{item}: {reasons} {next_step}"}, raw=True)


def dependent_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Of `Fit.pair_fit`, the pairs that go together well beyond the model, the closest first."""
    excess = pairs["observed"] - pairs["expected"]
    found = pairs.loc[
        excess[(pairs["p_adjusted"] < LEVEL) & (excess >= DEPENDENT)].nlargest(10).index
    ]
    names = [
        found[f"item_{side}"].astype(object)
        + (" at " + found[f"time_{side}"].map(str).astype(object) if "time_1" in found else "")
        for side in (1, 2)
    ]
    table = found[["observed", "expected"]].add_suffix(" correlation")
    return table.set_axis(pd.Index(names[0] + " and " + names[1], name="items"))
