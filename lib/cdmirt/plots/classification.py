"""Figures of the reading study's comparison and of its fairer contest, in the current theme."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from scipy.special import ndtri

from cdmirt.arrays import Floats
from cdmirt.models.result import Fit
from cdmirt.plots.theme import GREY, palette


def pair_residuals(fits: Mapping[str, Fit[Any]]) -> Figure:
    """A triangle of item pairs for each model, coloured by the z of `pair_fit`."""
    figure, panels = plt.subplots(1, len(fits), figsize=(11, 4), sharey=True, squeeze=False)
    style: dict[str, Any] = {"vmin": -5, "vmax": 5, "cmap": "vlag", "cbar": False}
    for axes, (name, fit) in zip(panels[0], fits.items(), strict=True):
        items = list(fit.data.items)
        z = fit.pair_fit().pivot(index="item_2", columns="item_1", values="z")
        sns.heatmap(z.reindex(items, columns=items), ax=axes, xticklabels=1, yticklabels=1, **style)
        axes.set(title=name, xlabel="Item", ylabel="")
        axes.tick_params(labelsize=6.5)
        axes.grid(False)
    panels[0, 0].set_ylabel("Item")
    label = "Residual log odds ratio (z)"
    figure.colorbar(axes.collections[0], ax=panels[0], label=label, extend="both")
    return figure


def one_student(fits: Mapping[str, Fit[Any]], row: int) -> Figure:
    """A student's probabilities of mastery, beside the continuous scores with 90% intervals."""
    skills = next(iter(fits.values())).data.skills
    places, colours = np.arange(len(skills)), palette(fits)
    binary = [name for name, fit in fits.items() if fit.model.family == "binary"]
    height = 0.8 / len(binary)
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 1.3 + 0.45 * len(skills)), sharey=True)
    for name, fit in fits.items():
        mean, sd = fit.posterior.mean[row, 0], fit.posterior.sd[row, 0]
        style = {"color": colours[name], "label": name}
        if name in binary:
            left.barh(places - 0.4 + (binary.index(name) + 0.5) * height, mean, height, **style)
        else:
            right.errorbar(mean, places, xerr=ndtri(0.95) * sd, fmt="o", **style)
    left.set(xlim=(0, 1), xlabel="Probability of mastery", ylabel="Skill")
    left.set_yticks(places, skills)
    left.invert_yaxis()
    right.axvline(0, color=GREY, linewidth=1)
    right.set(xlim=(-3, 3), xlabel="θ, with its 90% interval")
    figure.legend(loc="outside upper center", ncols=len(fits))
    return figure


def misclassified(level: Floats, chance: Floats, passed: Mapping[str, Any], cut: float) -> Figure:
    """Students by true level and probability of mastery, with each rule's two kinds of error."""
    figure, panels = plt.subplots(1, len(passed), figsize=(8, 3.8), sharey=True, squeeze=False)
    master = level > cut
    for axes, (rule, passes) in zip(panels[0], passed.items(), strict=True):
        kinds = {
            "classified rightly": passes == master,
            "a master who fails": master & ~passes,
            "a non-master who passes": passes & ~master,
        }
        colours = "0.8", *palette(["binary", "continuous"]).values()
        for (label, which), colour in zip(kinds.items(), colours, strict=True):
            axes.scatter(level[which], chance[which], s=5, lw=0, color=colour, label=label)
        axes.axvline(cut, color=GREY)
        title = f"{rule}: {passes.mean():.0%} pass, {np.mean(passes == master):.0%} right"
        axes.set(title=title, xlabel="True level Φ(θ)")
    ticks = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
    panels[0, 0].set(yscale="logit", ylabel="Probability of mastery (logit scale)")
    panels[0, 0].set_yticks(ticks, list(map(str, ticks)))
    panels[0, 0].minorticks_off()
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=3, markerscale=3)
    return figure


def rates_by_cut(rates: pd.DataFrame, leads: pd.DataFrame, leader: str) -> Figure:
    """A column for each rule: the SCCR by cut-off, and below it the lead on a scale of its own.

    Both tables have the columns rule, analysis, cut, mean and mc_se.
    """
    rules, colours = rates["rule"].unique(), palette(rates["analysis"].unique())
    figure, grid = plt.subplots(2, len(rules), figsize=(10, 5.8), sharex=True, squeeze=False)
    cuts = np.sort(rates["cut"].unique())
    for (top, bottom), rule in zip(grid.T, rules, strict=True):
        top.plot(cuts, np.maximum(cuts, 1 - cuts), ":", color=GREY, label="one verdict for all")
        # Each line is thinner than the last, so that those which coincide all show.
        for (name, colour), width in zip(colours.items(), (4.5, 2.2, 1.2), strict=False):
            own = "rule == @rule and analysis == @name"
            rate, lead = rates.query(own), leads.query(own)
            top.plot(rate["cut"], rate["mean"], color=colour, lw=width, label=name)
            points, error = 100 * lead["mean"], 200 * lead["mc_se"].fillna(0)
            bottom.plot(lead["cut"], points, color=colour)
            bottom.fill_between(lead["cut"], points - error, points + error, fc=colour, alpha=0.2)
        top.set(title=rule.capitalize(), ylim=(0.48, 0.95))
        bottom.axhline(0, color=GREY, linewidth=1)
        bottom.set(xlabel="Cut-off")
    grid[0, 0].set_ylabel("SCCR")
    grid[1, 0].set_ylabel(f"{leader}'s lead, in points\n(each panel has its own scale)")
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def lead_bars(leads: pd.DataFrame, leader: str) -> Figure:
    """A labelled bar for each rule and rival, with a panel for each measure and truth.

    The table has the columns measure, truth, rule, analysis, mean and mc_se.
    """
    measures, truths, rules = (leads[name].unique() for name in ("measure", "truth", "rule"))
    colours = palette(leads["analysis"].unique())
    shape, height = (len(measures), len(truths)), 0.8 / len(colours)
    figure, grid = plt.subplots(*shape, figsize=(9, 5), sharex=True, sharey=True, squeeze=False)
    indexed = leads.set_index(["measure", "truth", "analysis", "rule"]).sort_index()
    for (row, column), axes in np.ndenumerate(grid):
        for n, (name, colour) in enumerate(colours.items()):
            points = 100 * indexed.loc[(measures[row], truths[column], name)].loc[rules]
            places = np.arange(len(rules)) - 0.4 + (n + 0.5) * height
            errors = 2 * points["mc_se"].fillna(0)
            bars = axes.barh(places, points["mean"], height, xerr=errors, color=colour, label=name)
            axes.bar_label(bars, fmt="{:+z.1f}", padding=3, fontsize="small")
        axes.axvline(0, color=GREY, linewidth=1)
        axes.set_title(f"{measures[row]}, {truths[column]} truth")
        axes.set_yticks(range(len(rules)), rules)
        axes.margins(x=0.15)
        axes.yaxis.grid(False)
    grid[0, 0].invert_yaxis()
    figure.supxlabel(f"{leader}'s lead, in percentage points", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
