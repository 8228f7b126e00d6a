"""Figures of the two replicated papers, from the tidy tables of their notebooks."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from cdmirt.plots.theme import GREY, ORANGE, palette, themed


def _legend(figure: Figure, axes: Any) -> Figure:
    """One legend above the panels, from the entries of one of them."""
    entries = axes.get_legend_handles_labels()
    for panel in figure.axes:
        if own := panel.get_legend():
            own.remove()
    figure.legend(*entries, loc="outside upper center", ncols=4)
    return figure


@themed
def q_matrices(matrices: Mapping[str, pd.DataFrame]) -> Figure:
    """Skills by items, with the entries that each matrix adds to the one before in orange."""
    figure, panels = plt.subplots(len(matrices), figsize=(8, 4.4), sharex=True)
    colours = ListedColormap(["#F4F4F4", GREY, ORANGE])
    before = next(iter(matrices.values()))
    for axes, (name, q) in zip(panels, matrices.items(), strict=True):
        cells = (q + (q > before)).set_axis(range(1, len(q) + 1)).T
        sns.heatmap(cells, cmap=colours, vmin=0, vmax=2, cbar=False, linewidths=1, ax=axes)
        axes.set(title=name, xlabel="", ylabel="")
        axes.tick_params(labelrotation=0)
        before = q
    numbers = np.arange(5, len(before) + 1, 5)
    panels[-1].set(xlabel="Item", xticks=numbers - 0.5, xticklabels=numbers)
    return figure


@themed
def across_q(recovery: pd.DataFrame, nested: str) -> Figure:
    """A line across the Q-matrices for each model and skill, bold for the `nested` skill."""
    figure, panels = plt.subplots(1, 2, figsize=(8, 4), sharey=True)
    colours = palette(recovery["analysis"].unique())
    for axes, (truth, rows) in zip(panels, recovery.groupby("truth"), strict=True):
        for (model, skill), line in rows.groupby(["analysis", "skill"], sort=False):
            style = {"color": colours[model], "marker": "o" if model == "FOHM" else "s"}
            if skill == nested:
                errors = 2 * line["mc_se"].fillna(0)
                label = f"{model}, {nested}"
                axes.errorbar(line["Q"], line["mean"], errors, lw=2.5, label=label, **style)
            else:
                axes.plot(line["Q"], line["mean"], lw=1, ms=3, alpha=0.45, **style)
        axes.set_xticks(range(3), ["Q1\nreal", "Q2\nno single skills", "Q3\nnested too"])
        axes.set(title=f"{truth} truth", xlim=(-0.3, 2.3))
    panels[0].set_ylabel("Growth correlation")
    panels[0].set_ylim(bottom=min(0, recovery["mean"].min() - 0.05))
    return _legend(figure, panels[0])


@themed
def evidence_of_growth(growth: pd.DataFrame, confidence: float) -> Figure:
    """For each skill and model, how many students exceed each probability of growth."""
    skills = growth.groupby("skill", sort=False)
    figure, grid = plt.subplots(2, 2, figsize=(7.5, 5.5), sharex=True, sharey=True)
    colours = palette(growth["model"].unique())
    for axes, (skill, rows) in zip(grid.flat, skills, strict=True):
        for model, own in rows.groupby("model", sort=False):
            chances = own["p_growth"].sort_values(ascending=False)
            axes.step(chances, np.arange(1, len(own) + 1), color=colours[model], label=model)
        axes.axvline(confidence, color="black", linestyle=":")
        axes.set(title=skill, xlabel="Probability of growth", ylabel="Students above it")
        axes.label_outer()
    return _legend(figure, grid[0, 0])


@themed
def scores_against_truth(scores: pd.DataFrame, correlations: list[float]) -> Figure:
    """The CDMs' verdicts above the M3PL's estimates, from the rows that record single scores."""
    keys = ["correlation", "replication", "x"]
    points = scores.pivot(index=keys, columns="analysis", values="value")
    colours = palette(points.columns)
    figure, grid = plt.subplots(
        2, len(correlations), figsize=(9, 5), sharex=True, sharey="row", height_ratios=[1, 2.5]
    )
    for (upper, lower), correlation in zip(grid.T, correlations, strict=True):
        shown = points.loc[correlation].reset_index()
        same = shown["G-DINA"] == shown["R-RUM"]
        for name, rows, shift in ("G-DINA", shown[same], 0), ("R-RUM", shown[~same], 0.2):
            label = "G-DINA; R-RUM disagrees" if shift else "G-DINA; R-RUM agrees"
            upper.plot(rows["x"], rows["G-DINA"] + shift, "|", color=colours[name], label=label)
        lower.plot(shown["x"], shown["M3PL"], ".", ms=3, color=colours["M3PL"], label="M3PL")
        lower.axline((0, 0), slope=1, color=GREY, lw=1)
        upper.set(title=f"Skill correlation {correlation}", yticks=[0, 1], ylim=(-0.3, 1.5))
        lower.set_xlabel("True θ")
    grid[0, 0].set_ylabel("Mastery")
    grid[1, 0].set_ylabel("Estimated θ")
    figure.legend(handles=[*upper.lines, lower.lines[0]], loc="outside upper center", ncols=3)
    return figure


@themed
def against_cut_off(rates: pd.DataFrame, ylabel: str) -> Figure:
    """Each model's classification rate at each cut-off `x`, in a panel for each correlation."""
    panels = rates.groupby("correlation")
    figure, grid = plt.subplots(1, len(panels), figsize=(10, 3.4), sharey=True, squeeze=False)
    colours = palette(rates["model"].unique())
    for axes, (correlation, rows) in zip(grid[0], panels, strict=True):
        sns.lineplot(rows, x="x", y="mean", hue="model", style="model", palette=colours, ax=axes)
        axes.set(title=f"Skill correlation {correlation}", xlabel="Cut-off", ylabel=ylabel)
        axes.set_xticks([0.1, 0.3, 0.5, 0.7, 0.9])
    return _legend(figure, grid[0, 0])


@themed
def mastery_histograms(shares: pd.DataFrame, correlations: list[float]) -> Figure:
    """Models by correlations: the share of students in each bin `x`, against that of the truth."""
    colours = palette(name for name in shares["model"].unique() if name != "truth")
    percent = 100 * shares.pivot(index="x", columns=["model", "correlation"], values="mean")
    figure, grid = plt.subplots(
        len(colours), len(correlations), figsize=(8.5, 6.5), sharex=True, sharey="row"
    )
    for row, (model, colour) in zip(grid, colours.items(), strict=True):
        for axes, correlation in zip(row, correlations, strict=True):
            axes.bar(percent.index, percent[model, correlation], 0.045, color=colour)
            axes.plot(percent["truth", correlation], "k--", lw=1.2, label="The truth")
            axes.set(title=f"{model}, correlation {correlation}", xlabel="Mastery probability")
            axes.set_ylabel("% of students")
            axes.label_outer()
    return _legend(figure, grid[0, 0])


@themed
def against_published(figures: pd.DataFrame, tolerance: float) -> Figure:
    """Our growth correlations against the published ones, in a panel for each truth."""
    names = {"fohm": "FOHM", "separate": "Separate", "joint": "Joint"}
    figures = figures.assign(model=figures["model"].map(names))
    colours = palette(names.values())
    figure, panels = plt.subplots(1, 2, figsize=(8.5, 4.2), sharex=True, sharey=True)
    for axes, (truth, rows) in zip(panels, figures.groupby("truth"), strict=True):
        edge = np.array([0.0, 1.0])
        axes.fill_between(edge, edge - tolerance, edge + tolerance, color="0.92")
        sns.scatterplot(
            rows, x="published", y="ours", hue="model", style="model", palette=colours, ax=axes
        )
        axes.set(title=f"{truth} truth", xlabel="Published correlation", ylabel="Ours")
        axes.set(xlim=(0, 1), ylim=(min(0, figures["ours"].min()) - 0.02, 1))
    return _legend(figure, panels[0])
