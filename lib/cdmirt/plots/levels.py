"""The estimated distributions of skills with ordered levels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.models.levels.fit import LevelFit
from cdmirt.models.levels.shape import THRESHOLD
from cdmirt.models.result import Fit
from cdmirt.plots.theme import GREY, palette, themed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 4


@themed
def shapes(fit: Fit[Any]) -> Figure:
    """Each skill's share of persons at each level, against what a normal curve would give.

    Parameters
    ----------
    fit : Fit
        Of a `GDM`, or of an `FOHM` of one. Each group and time has its own line.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = cm.plots.shapes(cm.GDM(levels=4).fit(cm.datasets.ecpe()))
    """
    import matplotlib.pyplot as plt

    if not isinstance(fit, LevelFit):
        raise InputError("Shapes need a fit with ordered levels, such as cm.GDM().fit(data).")
    table, skills = fit.distributions(), fit.data.skills
    occasions = table.filter(["group", "time"]).astype(str)
    table["line"] = occasions.agg(", ".join, axis=1) if occasions.shape[1] else "estimated"
    colours = palette(table["line"].unique())
    rows, columns = -(-len(skills) // _COLUMNS), min(len(skills), _COLUMNS)
    size = 1.2 + 2.3 * columns, 0.5 + 2.2 * rows
    figure, panels = plt.subplots(rows, columns, figsize=size, sharey=True, squeeze=False)
    for axes, skill in zip(panels.flat, skills, strict=False):
        own = table[table["skill"] == skill]
        for line, levels in own.groupby("line", sort=False):
            axes.plot(levels["score"], levels["probability"], "o-", color=colours[line])
        step, grid = own["score"].diff().iloc[1], np.linspace(-3, 3, 61)
        normal = step * np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi)
        axes.plot(grid, normal, color=GREY, linestyle=":")
        axes.set(title=f"{skill}\ndiscreteness {fit.discreteness[skill]:.2f}", xlim=(-3.5, 3.5))
    for axes in panels.flat[len(skills) :]:
        axes.set_visible(False)
    figure.legend(panels[0, 0].lines, [*colours, "normal"], loc="outside right upper")
    figure.supxlabel("Standardised score", size="medium")
    figure.supylabel("Share of persons", size="medium")
    return figure


@themed
def discreteness(table: pd.DataFrame) -> Figure:
    """Each skill's discreteness with its interval, coloured by its kind.

    Parameters
    ----------
    table : DataFrame
        From `fit.shape()`, or several such tables under `pandas.concat`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> row = {"discreteness": 0.7, "low": 0.6, "high": 0.8, "kind": "continuous"}
    >>> figure = cm.plots.discreteness(pd.DataFrame(row, ["reading"]))
    """
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6.5, 1.2 + 0.25 * len(table)))
    table, colours = table.assign(row=range(len(table))), palette(["binary", "continuous"])
    for kind, own in table.groupby("kind"):
        colour = colours.get(kind, GREY)
        axes.hlines(own["row"], own["low"], own["high"], colour)
        axes.plot(own["discreteness"], own["row"], "o", color=colour, label=kind)
    axes.axvline(THRESHOLD, color=GREY, linestyle=":")
    names = table.index.to_frame().astype(str).agg(": ".join, axis=1)
    axes.set_yticks(table["row"], names)
    axes.set_xticks([2 / np.pi, THRESHOLD, 1], ["0.64\nnormal", f"{THRESHOLD}", "1\ntwo points"])
    axes.set(xlabel="Discreteness", xlim=(0.5, 1.02), ylim=(len(table), -1))
    figure.legend(loc="outside upper center", ncols=3)
    return figure
