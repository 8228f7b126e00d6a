"""Simulation summaries, each with its Monte Carlo error."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdmirt.plots.theme import palette, themed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cdmirt.studies.robustness import Robustness


@themed
def summaries(
    table: pd.DataFrame,
    x: str,
    ylabel: str,
    *,
    hue: str = "analysis",
    row: str | None = None,
    col: str | None = None,
    xlabel: str | None = None,
    height: float = 2.8,
) -> Figure:
    """Means with two Monte Carlo errors either side: lines over a numeric `x`, otherwise bars.

    Parameters
    ----------
    table : DataFrame
        With ``mean`` and ``mc_se``, as from ``Study.summarise``.
    x, hue, row, col : str
        The columns that set the horizontal position, the colour and the panels.
    ylabel, xlabel : str
        The titles of the axes.
    height : float
        Of a row of panels, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"items": [10, 20], "mean": [0.7, 0.8], "mc_se": 0.01})
    >>> figure = cm.plots.summaries(table.assign(analysis="DINA"), "items", "Recovery")
    """
    import matplotlib.pyplot as plt

    rows, cols = (list(table[name].unique()) if name else [None] for name in (row, col))
    size = (1.5 + max(5.0, 3.0 * len(cols)), 0.5 + height * len(rows))
    figure, grid = plt.subplots(len(rows), len(cols), figsize=size, sharey=True, squeeze=False)
    colours = palette(table[hue].unique())
    for (r, c), axes in np.ndenumerate(grid):
        facet = {name: level for name, level in ((row, rows[r]), (col, cols[c])) if name}
        panel = table[(table[list(facet)] == pd.Series(facet)).all(axis=1)]
        _draw(axes, panel, x, hue, colours)
        titles = (f"{v} truth" if name == "truth" else str(v) for name, v in facet.items())
        axes.set_title(", ".join(titles))
        axes.set_xlabel(xlabel or x.capitalize())
        axes.label_outer()
    if len(rows) == 1:
        grid[0, 0].set_ylabel(ylabel)
    else:
        figure.supylabel(ylabel, fontsize="medium")
    handles = [plt.Rectangle((0, 0), 1, 1, color=colour) for colour in colours.values()]
    figure.legend(handles, list(map(str, colours)), loc="outside upper center", ncols=4)
    return figure


def _draw(axes: Any, panel: pd.DataFrame, x: str, hue: str, colours: dict[Any, str]) -> None:
    levels, width = pd.Index(panel[x].unique()), 0.8 / len(colours)
    numeric = pd.api.types.is_numeric_dtype(levels)
    for n, (name, colour) in enumerate(colours.items()):
        part = panel[panel[hue] == name]
        errors = 2 * part["mc_se"].fillna(0)
        if numeric:
            # Each line is thinner than the last, so that those which coincide all show.
            size = 1 + (len(colours) - 1 - n) / max(len(colours) - 1, 2)
            style = {"marker": "osD^v"[n % 5], "ms": 3.5 * size, "lw": 1.1 * size**1.5}
            axes.errorbar(part[x], part["mean"], errors, color=colour, elinewidth=1.1, **style)
        else:
            places = levels.get_indexer(pd.Index(part[x])) - 0.4 + (n + 0.5) * width
            axes.bar(places, part["mean"], width, yerr=errors, color=colour, error_kw={"lw": 1})
    if not numeric:
        crowded = sum(len(str(level)) + 2 for level in levels) > 34
        slant = {"rotation": 30, "ha": "right"} if crowded else {}
        axes.set_xticks(range(len(levels)), list(map(str, levels)), **slant)
        axes.xaxis.grid(False)


def robustness(result: Robustness) -> Figure:
    """Each model's recovery of each truth, by skill: a row of panels for each scoring.

    Parameters
    ----------
    result : Robustness
        From `cdmirt.robustness`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = result.recovery
    table = table.assign(way=table["measure"].str.capitalize() + ",\n" + table["scoring"])
    return summaries(
        table, "skill", "Recovery of the truth", hue="model", row="way", col="truth", height=2.3
    )
