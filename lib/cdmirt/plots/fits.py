"""The usual figures of one fit, for either family."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import product
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.models.classes.fohm_fit import FOHMFit
from cdmirt.models.held_out import Predictor
from cdmirt.models.irt.item_table import success, unlabelled
from cdmirt.models.result import Fit
from cdmirt.plots.theme import CYCLE, GREY, palette, themed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ITEMS = 60
MOST_PATTERNS = 16
MOST_PERSONS = 2000  # evenly spaced ranks draw the same curve as everyone
MOST_ANSWERS = 4000  # to an item, which leaves a band an error of 0.02
Z90 = 1.645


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
    names = _chosen(items, blueprint.items, "item") or list(blueprint.items[:MOST_ITEMS])
    figure, panels = _panels(len(names), 5, (1.9, 1.6))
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
        axes.bar(["".join(map(str, pattern)) for pattern in own], chance, color=_colour(fit))
        axes.tick_params("x", rotation=90 if row.sum() == 3 else 0)
    else:
        by_count = chance.groupby(own.sum(axis=1))
        low, high = by_count.min(), by_count.max()
        axes.vlines(low.index, low, high, color=_colour(fit))
        axes.plot(by_count.mean(), "o", color=_colour(fit), markersize=3, clip_on=False)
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
    if not (names := _chosen(items, fit.data.items, "item")):
        raise InputError("Name at least one item.")
    figure, panels = _panels(len(names), 3, (3.3, 2.3), least=(3.3, 2.3))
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
        "group": 0 if data.group is None else data.group[person],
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


@themed
def mastery_profiles(fit: Fit[Any], persons: Iterable[Hashable] | None = None) -> Figure:
    """How many persons `classify` puts in each common pattern, or the scores of those named.

    Continuous skills count as mastered above θ = 0, and their scores have 90% intervals.
    A pattern is counted only where every skill was measured.

    Parameters
    ----------
    fit : Fit
    persons : list, optional
        The IDs of at most 60 persons, for a panel each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = cm.DINA().fit(cm.datasets.ecpe())
    >>> figure = cm.plots.mastery_profiles(fit)
    """
    if named := _chosen(persons, fit.data.persons.tolist(), "person"):
        return _person_profiles(fit, named)
    import seaborn as sns

    skills, times = fit.data.skills, fit.data.times
    mastery = fit.classify()["mastery"].to_numpy().reshape(-1, len(times), len(skills))
    ends = [t for t in sorted({0, len(times) - 1}) if (mastery[:, t] >= 0).all(axis=1).any()]
    if not ends:
        raise InputError("Nobody was measured on every skill. Name the `persons` to draw.")
    shares = {t: pd.DataFrame(mastery[:, t]).value_counts(normalize=True) for t in ends}
    table = pd.DataFrame(shares).fillna(0)
    common = table.loc[table.sum(axis=1).nlargest(MOST_PATTERNS).index]
    width = 0.4 * len(skills) + 0.6
    size = ((width + 4.5) / 2, 0.3 * len(common) + 1.8)
    figure, (key, bars) = _panels(2, 2, size, sharey=True, width_ratios=(width, 4.5))
    held = common.index.to_frame().to_numpy()
    row, column = np.indices(held.shape).reshape(2, -1)
    key.scatter(column, row, 70, np.where(held.ravel(), GREY, "white"), edgecolors=GREY)
    key.set_xticks(range(len(skills)), [fill(s, 20) for s in skills], rotation=45, ha="right")
    key.set(xlim=(-0.5, len(skills) - 0.5), ylabel="Pattern (filled: mastered)", yticks=[])
    key.grid(False)
    sns.despine(ax=key, left=True, bottom=True)
    height = 0.8 / len(ends)
    for place, t in enumerate(ends):
        centres = np.arange(len(common)) - 0.4 + height * (place + 0.5)
        colour = _colour(fit) if t == ends[-1] else "#BBBBBB"
        bars.barh(centres, common[t], height, color=colour)
    if len(ends) > 1:
        bars.legend(bars.containers, [str(times[t]) for t in ends], title="Time", loc="lower right")
    bars.xaxis.set_major_formatter("{x:.0%}")
    bars.set(xlabel="Persons classified so", ylim=(len(common) - 0.5, -0.5))
    cut = len(common) < len(table)
    figure.suptitle(fit.model.name + f": the {len(common)} most common patterns" * cut)
    return figure


def _person_profiles(fit: Fit[Any], persons: list[Any]) -> Figure:
    skills, times = fit.data.skills, fit.data.times
    binary = fit.model.family == "binary"
    size = (3, 0.15 * len(skills) * (1 + len(times)) + 1.3)
    figure, panels = _panels(len(persons), 3, size, sharex=True, sharey=True)
    scores = fit.scores()[["score", "sd"]].to_numpy().T.reshape(2, -1, len(times), len(skills))
    for person, axes in zip(persons, panels, strict=True):
        i = np.flatnonzero(fit.data.persons == person)[0]
        score, sd = scores[:, i]
        for t in range(len(times)):
            rows = np.arange(len(skills)) + 0.7 * ((t + 0.5) / len(times) - 0.5)
            spread = None if binary else Z90 * sd[t]
            colour = _colour(fit) if len(times) == 1 else CYCLE[t % len(CYCLE)]
            axes.errorbar(score[t], rows, xerr=spread, fmt="o", color=colour)
        axes.axvline(0.5 if binary else 0, color=GREY, linestyle=":")
        axes.set_yticks(range(len(skills)), [fill(skill, 20) for skill in skills])
        axes.set(title=fill(f"Person {person}", 30), ylim=(len(skills) - 0.5, -0.5))
        if binary:
            axes.set_xlim(-0.05, 1.05)
    if len(times) > 1:
        points = [line for line in panels[0].lines if line.get_marker() == "o"]
        figure.legend(points, map(str, times), loc="outside right center", title="Time")
    measure = "Probability of mastery" if binary else "θ, with its 90% interval"
    figure.supxlabel(f"{measure} ({fit.model.name})", size="medium")
    return figure


@themed
def transitions(fit: Fit[Any]) -> Figure:
    """An FOHM's chances of moving between patterns in one step, for the 16 most common ones.

    Parameters
    ----------
    fit : Fit
        Of an FOHM. If its steps or groups differ, their mean is drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from cdmirt.studies.growth_designs import OneSkill
    >>> data = OneSkill(persons=200).simulate("binary", np.random.default_rng(0)).data
    >>> figure = cm.plots.transitions(cm.FOHM(method="em").fit(data))
    """
    import seaborn as sns

    if not isinstance(fit, FOHMFit):
        raise InputError(f"{fit.model.name} has no transitions between patterns. Fit an FOHM.")
    initial, matrix = fit.initial.groupby("pattern").mean(), fit.transition.groupby("from").mean()
    if matrix.isna().any(axis=None):
        raise InputError("The design does not link every skill. See `fit.gains_and_losses()`.")
    initial = initial.fillna(1 / len(initial))
    common = (initial + initial @ matrix).nlargest(MOST_PATTERNS).index.sort_values()
    held = fit.patterns.loc[common].to_numpy()
    chances = matrix.loc[common, common]
    side = 0.36 * len(common) + 2
    figure, (axes,) = _panels(1, 1, (side + 1.2, side))
    sns.heatmap(
        chances,
        mask=(chances == 0) & (held[:, None] > held).any(axis=2),  # losses that are ruled out
        vmin=0,
        vmax=1,
        cmap=sns.light_palette(_colour(fit), as_cmap=True),
        annot=chances.map(lambda chance: f"{chance:.2f}".removeprefix("0")),
        fmt="",
        annot_kws={"size": 7.5},
        linewidths=0.5,
        square=True,
        cbar_kws={"label": "Probability", "shrink": 0.6},
        ax=axes,
    )
    axes.grid(False)
    axes.tick_params("y", rotation=0)
    digits = fill(f"Digits: {listing(fit.data.skills)}", 60)
    axes.set(xlabel=f"Pattern at the next time\n{digits}", ylabel="Pattern", title=fit.model.name)
    return figure


@themed
def growth(fit: Fit[Any], start: Hashable | None = None, end: Hashable | None = None) -> Figure:
    """Each person's growth in order of size, with a 90% interval, or chance of having learnt.

    Parameters
    ----------
    fit : Fit
        Of a longitudinal model.
    start, end : optional
        The labels of two times; by default the first and the last.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from cdmirt.studies.growth_designs import OneSkill
    >>> data = OneSkill(persons=200).simulate("binary", np.random.default_rng(0)).data
    >>> figure = cm.plots.growth(cm.FOHM(method="em").fit(data))
    """
    table = fit.growth(start, end).dropna()
    binary = fit.model.family == "binary"
    measure = "p_growth" if binary else "growth"
    figure, panels = _panels(len(fit.data.skills), 4, (2.4, 2.8), sharex=True, sharey=True)
    for skill, axes in zip(fit.data.skills, panels, strict=True):
        everyone = table[table["skill"] == skill].sort_values(measure)
        shown = everyone.iloc[:: 1 + len(everyone) // MOST_PERSONS]
        rank = np.linspace(0, 100, len(shown))
        if not binary:
            low, high = (shown["growth"] + z * shown["sd"] for z in (-Z90, Z90))
            axes.fill_between(rank, low, high, color=_colour(fit), alpha=0.2, linewidth=0)
        axes.plot(rank, shown[measure], color=_colour(fit))
        axes.axhline(0.5 if binary else 0, color=GREY, linestyle=":")
        sure = (everyone["p_growth"] >= 0.9).sum()
        found = f"{sure:,} with P(growth) ≥ 0.9" if len(everyone) else "growth not measured"
        axes.set_title(f"{fill(skill, 24)}\n{found}")
    figure.supxlabel(f"Persons, by percentile ({fit.model.name})", size="medium")
    label = "Probability of having learnt" if binary else "Growth in θ, with 90% interval"
    figure.supylabel(label, size="medium")
    return figure


def _panels(
    count: int,
    most_columns: int,
    size: tuple[float, float],
    least: tuple[float, float] = (4.5, 2.6),
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    import matplotlib.pyplot as plt

    columns = min(count, most_columns)
    rows = -(-count // columns)
    inches = (max(size[0] * columns, least[0]), max(size[1] * rows, least[1]))
    figure, grid = plt.subplots(rows, columns, figsize=inches, squeeze=False, **options)
    for spare in grid.ravel()[count:]:
        spare.remove()
    for above in grid.ravel()[max(count - columns, 0) : count]:
        above.tick_params(labelbottom=True)
    return figure, list(grid.ravel()[:count])


def _colour(fit: Fit[Any]) -> str:
    return palette([fit.model.name])[fit.model.name]


def _chosen(wanted: Iterable[Any] | None, known: Iterable[Any], kind: str) -> list[Any]:
    if wanted is None:
        return []
    names = [wanted] if isinstance(wanted, str | int) else list(wanted)
    labels = set(known)
    if unknown := [name for name in names if name not in labels]:
        raise InputError(f"This fit has no {kind} {listing(map(repr, unknown))}.")
    if len(names) > MOST_ITEMS:
        raise InputError(f"One figure holds at most {MOST_ITEMS} {kind}s. Draw them in parts.")
    return names
