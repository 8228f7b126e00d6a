"""Figures of one fit's items, for either family."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.models.held_out import Predictor
from cdmirt.models.irt.item_table import success, unlabelled
from cdmirt.models.result import Fit
from cdmirt.plots.panels import MOST_PANELS, chosen, colour_of, new_panels
from cdmirt.plots.theme import CYCLE, GREY, themed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ANSWERS = 4000  # to an item, which leaves a band an error of 0.02


@themed
def item_curves(fit: Fit[Any], items: Iterable[str] | None = None) -> Figure:
    """The chance of success on each item.

    Continuous or ordered skills: a curve for each required skill, with the others at or near 0.
    Binary skills: a bar for each pattern of the required skills, or past three skills, the range by
    number mastered. Under partial credit, the bars are the expected share of the points.

    Parameters
    ----------
    fit : Fit
    items : list of str, optional
        At most 60 names; by default the first 60.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = cm.DINA().fit(cm.datasets.ecpe())
    >>> figure = cm.plots.item_curves(fit, fit.data.items[:3])
    """
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    blueprint = fit.model.blueprint
    names = chosen(items, blueprint.items, "item") or list(blueprint.items[:MOST_PANELS])
    figure, panels = new_panels(len(names), 5, (1.9, 1.6))
    binary = fit.model.family == "binary"
    draw = {"binary": _pattern_bars, "continuous": _skill_curves, "ordered": _level_curves}
    for place, (name, axes) in enumerate(zip(names, panels, strict=True)):
        draw[fit.model.family](axes, fit, blueprint.items.index(name))
        axes.set_title(fill(name, 20), y=1)  # a given height spares a search at each draw
        axes.set(ylim=(0, 1), yticks=(0, 0.5, 1))
        axes.tick_params(labelleft=place % 5 == 0)
    if binary:
        figure.supxlabel("Mastery of the item's own skills, in the Q-matrix's order", size="medium")
    else:
        figure.supxlabel("θ, with the item's other skills at 0", size="medium")
        lines = {line.get_gid(): line for axes in panels for line in axes.lines}
        skills = [skill for skill in blueprint.skills if skill in lines]
        handles = [lines[skill] for skill in skills]
        figure.legend(handles, skills, loc="outside right upper", title="Skill")
    figure.supylabel("Chance of a right answer", size="medium")
    cut = items is None and len(names) < len(blueprint.items)
    figure.suptitle(fit.model.name + f": the first {len(names)} items" * cut)
    ConstrainedLayoutEngine().execute(figure)  # once: so many panels make it most of each save
    figure.set_layout_engine("none")
    return figure


def _skill_curves(axes: Axes, fit: Fit[Any], item: int) -> None:
    blueprint = fit.model.blueprint
    rows = fit.items.loc[[blueprint.items[item]]]  # several, if it was calibrated on several forms
    alone = Blueprint.of(blueprint.q_matrix.iloc[[item]])
    alone = replace(alone, maxima=blueprint.maxima[item : item + 1])
    theta = np.linspace(-4, 4, 81)
    for row, k in product(range(len(rows)), np.flatnonzero(blueprint.q[item])):
        skills = np.outer(theta, np.arange(len(blueprint.skills)) == k)
        steps = success(alone, unlabelled(alone, rows.iloc[[row]]), skills)
        at_least = steps.cumprod(axis=1)  # a curve for each score above 0
        axes.plot(theta, at_least, color=CYCLE[k % len(CYCLE)], gid=blueprint.skills[k])
    axes.set(xlim=(-4, 4), xticks=(-3, 0, 3))


def _level_curves(axes: Axes, fit: Fit[Any], item: int) -> None:
    blueprint, levels = fit.model.blueprint, fit.distributions()  # type: ignore[attr-defined]
    scales = [levels.loc[levels["skill"] == skill, "score"].unique() for skill in blueprint.skills]
    for k in np.flatnonzero(blueprint.q[item]):
        skills = np.tile([abs(scale).argmin() for scale in scales], (len(scales[k]), 1))
        skills[:, k] = range(len(skills))
        at_least = fit.model.success(skills)[:, blueprint.step_of[0] == item].cumprod(axis=1)
        axes.plot(scales[k], at_least, ".-", color=CYCLE[k % len(CYCLE)], gid=blueprint.skills[k])
    axes.set(xlim=(-4, 4), xticks=(-3, 0, 3))


def _pattern_bars(axes: Axes, fit: Fit[Any], item: int) -> None:
    row = fit.model.blueprint.q[item]
    own = np.array(list(product((0, 1), repeat=row.sum())))
    skills = np.zeros((len(own), len(row)), np.int8)
    skills[:, row == 1] = own
    steps = fit.model.success(skills)[:, fit.model.blueprint.step_of[0] == item]
    chance = pd.Series(steps.cumprod(axis=1).mean(axis=1))  # the expected share of the points
    if row.sum() <= 3:
        axes.bar(["".join(map(str, pattern)) for pattern in own], chance, color=colour_of(fit))
        axes.tick_params("x", rotation=90 if row.sum() == 3 else 0)
    else:
        by_count = chance.groupby(own.sum(axis=1))
        low, high = by_count.min(), by_count.max()
        axes.vlines(low.index, low, high, color=colour_of(fit))
        axes.plot(by_count.mean(), "o", color=colour_of(fit), markersize=3, clip_on=False)
        axes.set(xlabel="number mastered", xticks=low.index[:: 1 + len(low) // 7])
    axes.grid(False, axis="x")


@themed
def item_fit(fit: Fit[Any], items: Iterable[str], by: str | None = None) -> Figure:
    """Observed against expected answers, from the weakest persons to the strongest.

    Persons are banded by their share of the points on the other items with a skill in common. The
    line is what the model expects of them, given all their other responses. The bars are two
    standard errors under the model.

    Parameters
    ----------
    fit : Fit
    items : list of str
        At most 60 names.
    by : {"group", "time"}, optional
        Draw each group, or each time, apart.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = cm.plots.item_fit(cm.DINA().fit(cm.datasets.ecpe()), ["E1", "E2"])
    """
    if by not in (None, "group", "time"):
        raise InputError(f'`by` must be "group", "time" or None, not {by!r}.')
    if not (names := chosen(items, fit.data.items, "item")):
        raise InputError("Name at least one item.")
    figure, panels = new_panels(len(names), 3, (3.3, 2.3), least=(3.3, 2.3))
    labels = {"group": fit.data.blueprint.groups, "time": fit.data.times, None: ["observed"]}[by]
    for name, axes in zip(names, panels, strict=True):
        answers = _answers(fit, fit.data.items.index(name))
        handles: dict[str, Any] = {}
        for place, own in answers.groupby(by or np.zeros(len(answers), int)):
            colour = CYCLE[place % len(CYCLE)]
            rest, observed, expected, error = _in_bands(own)
            (line,) = axes.plot(rest, expected, "_-", color=colour if by else GREY, linewidth=1.2)
            bars = axes.errorbar(rest, observed, 2 * error, fmt="o", color=colour, ms=4, lw=1)
            handles |= {"time " * (by == "time") + str(labels[place]): bars[0]} | (
                {} if by else {"expected": line}
            )
        axes.legend(
            handles.values(), map(_short, handles), fontsize="small", ncols=1 + len(handles) // 4
        )
        axes.set(xlabel="Share of points on like items", ylabel="Share of its points")
        axes.set(title=_short(name, 30), xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure


def _short(label: str, width: int = 16) -> str:
    """A legend would hide a label that starts with an underscore."""
    return " " * label.startswith("_") + (label if len(label) <= width else f"{label[:width]}…")


def _answers(fit: Fit[Any], item: int) -> pd.DataFrame:
    """A row for each response to the item, with its expectation given the person's others."""
    data, blueprint = fit.data, fit.data.blueprint
    rows = np.flatnonzero((data.y[..., item] >= 0).any(axis=1))
    if not len(rows):
        raise InputError(f"Nobody answered {data.items[item]}.")
    data = data.take(np.random.default_rng(0).permutation(rows)[: MOST_ANSWERS // len(data.times)])
    person, time, score, log_chances = Predictor(fit.model, data).held_out(item, data.y[..., item])
    shares = np.arange(log_chances.shape[1]) / blueprint.top[item]
    expected, squares = (np.exp(log_chances) @ shares**power for power in (1, 2))
    others = np.arange(len(data.items)) != item
    like = others & (blueprint.q @ blueprint.q[item].astype(int) > 0)
    y, among = data.y[person, time], like if like.any() else others
    columns = {
        "group": data.group_numbers[person],
        "time": time,
        "weight": 1.0 if data.weights is None else data.weights[person],
        "rest": y.clip(0) @ (1.0 * among) / ((y >= 0) @ (among * blueprint.top)).clip(1),
        "observed": shares[score],
        "expected": expected,
        "variance": squares - expected**2,
    }
    return pd.DataFrame(columns)


def _in_bands(answers: pd.DataFrame) -> list[pd.Series]:
    """The means of `rest`, `observed` and `expected` in each band, and the error of `observed`."""
    count = int(np.clip(len(answers) // 40, 3, 7))
    band, weight = np.ceil(answers["rest"].rank(pct=True) * count), answers["weight"]
    share = weight / weight.groupby(band).transform("sum")
    means = [
        (share * answers[name]).groupby(band).sum() for name in ("rest", "observed", "expected")
    ]
    return [*means, (share**2 * answers["variance"].clip(0)).groupby(band).sum() ** 0.5]
