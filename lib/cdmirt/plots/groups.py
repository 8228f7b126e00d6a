"""Figures of the differences between groups or times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.plots.theme import GREY, palette, themed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@themed
def dif(tables: pd.DataFrame | Mapping[str, pd.DataFrame]) -> Figure:
    """Each item's DIF or drift, with its 95% interval. Points are solid where `p_adjusted` < 0.05.

    Parameters
    ----------
    tables : DataFrame or dict of DataFrame
        From `cdmirt.evaluate.dif` or `drift`. Those of several models, by name, get a panel each.

    Returns
    -------
    Figure

    Examples
    --------
    >>> data = cm.datasets.ecpe().take(range(600)).with_groups(["odd", "even"] * 300)
    >>> len(cm.plots.dif(cm.evaluate.dif(cm.DINA().fit(data))).axes)
    1
    """
    import matplotlib.pyplot as plt

    named = {"": tables} if isinstance(tables, pd.DataFrame) else dict(tables)
    if not named or any({"effect", "se", "p_adjusted"} - {*table} for table in named.values()):
        raise InputError("This figure takes the table of `cdmirt.evaluate.dif` or `drift`.")
    items = pd.Index(dict.fromkeys(item for table in named.values() for item in table.index))
    size = 1.5 + 3.2 * len(named), min(1.4 + 0.2 * len(items), 60)
    figure, panels = plt.subplots(1, len(named), figsize=size, sharex=True, sharey=True)
    for axes, (name, colour) in zip(np.ravel(panels), palette(named).items(), strict=True):
        table, place = named[name], items.get_indexer(named[name].index)
        axes.axvline(0, color=GREY, linewidth=1)
        axes.errorbar(table["effect"], place, xerr=1.96 * table["se"], fmt="none", color=colour)
        fill = np.where(table["p_adjusted"] < 0.05, colour, "white")
        axes.scatter(table["effect"], place, facecolors=fill, edgecolors=colour, zorder=3)
        axes.set(title=name, xlabel="Log odds ratio, at equal skill", ylim=(len(items), -1))
    figure.axes[0].set_yticks(range(len(items)), items)
    figure.axes[0].set_ylabel("Item")
    return figure
