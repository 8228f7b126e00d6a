"""Figures of one fit's persons, their mastery and their growth, for either family."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError, listing
from cdmirt.models.classes.fohm_fit import FOHMFit
from cdmirt.models.result import Fit
from cdmirt.plots.panels import chosen, colour_of, new_panels
from cdmirt.plots.theme import CYCLE, GREY, themed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PATTERNS = 16
MOST_PERSONS = 2000  # evenly spaced ranks draw the same curve as everyone
Z90 = 1.645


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
    if named := chosen(persons, fit.data.persons.tolist(), "person"):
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
    figure, (key, bars) = new_panels(2, 2, size, sharey=True, width_ratios=(width, 4.5))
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
        colour = colour_of(fit) if t == ends[-1] else "#BBBBBB"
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
    figure, panels = new_panels(len(persons), 3, size, sharex=True, sharey=True)
    scores = fit.scores()[["score", "sd"]].to_numpy().T.reshape(2, -1, len(times), len(skills))
    for person, axes in zip(persons, panels, strict=True):
        i = np.flatnonzero(fit.data.persons == person)[0]
        score, sd = scores[:, i]
        for t in range(len(times)):
            rows = np.arange(len(skills)) + 0.7 * ((t + 0.5) / len(times) - 0.5)
            spread = None if binary else Z90 * sd[t]
            colour = colour_of(fit) if len(times) == 1 else CYCLE[t % len(CYCLE)]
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
    figure, (axes,) = new_panels(1, 1, (side + 1.2, side))
    sns.heatmap(
        chances,
        mask=(chances == 0) & (held[:, None] > held).any(axis=2),  # losses that are ruled out
        vmin=0,
        vmax=1,
        cmap=sns.light_palette(colour_of(fit), as_cmap=True),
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
    figure, panels = new_panels(len(fit.data.skills), 4, (2.4, 2.8), sharex=True, sharey=True)
    for skill, axes in zip(fit.data.skills, panels, strict=True):
        everyone = table[table["skill"] == skill].sort_values(measure)
        shown = everyone.iloc[:: 1 + len(everyone) // MOST_PERSONS]
        rank = np.linspace(0, 100, len(shown))
        if not binary:
            low, high = (shown["growth"] + z * shown["sd"] for z in (-Z90, Z90))
            axes.fill_between(rank, low, high, color=colour_of(fit), alpha=0.2, linewidth=0)
        axes.plot(rank, shown[measure], color=colour_of(fit))
        axes.axhline(0.5 if binary else 0, color=GREY, linestyle=":")
        sure = (everyone["p_growth"] >= 0.9).sum()
        found = f"{sure:,} with P(growth) ≥ 0.9" if len(everyone) else "growth not measured"
        axes.set_title(f"{fill(skill, 24)}\n{found}")
    figure.supxlabel(f"Persons, by percentile ({fit.model.name})", size="medium")
    label = "Probability of having learnt" if binary else "Growth in θ, with 90% interval"
    figure.supylabel(label, size="medium")
    return figure
