"""The primer's figures of fitted models, in the current theme."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cdmirt.arrays import Floats
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.fohm_fit import FOHMFit
from cdmirt.models.result import Fit
from cdmirt.plots.theme import GREY, palette

_SIMULATED = 100_000  # students, enough for a smooth line
_FEWEST = 30  # students behind a plotted share


def rest_score_curves(fits: Mapping[str, Fit[Any]], items: Sequence[str], seed: int) -> Figure:
    """Each item's share right by the number right on the others, observed and under each model."""
    data = next(iter(fits.values())).data
    simulated = {name: _simulated(fit, seed) for name, fit in fits.items()}
    figure, panels = plt.subplots(1, len(items), figsize=(8, 3.4), sharey=True, squeeze=False)
    for axes, item in zip(panels[0], items, strict=True):
        column = list(data.items).index(item)
        observed = _by_rest_score(data.y[:, 0], column)
        axes.plot(observed, "o", color=GREY, markersize=4, label="observed")
        for name, colour in palette(fits).items():
            expected = _by_rest_score(simulated[name], column).reindex(observed.index)
            axes.plot(expected, color=colour, label=name)
        axes.set(title=item, xlabel="Number right on the other items", ylim=(0, 1))
        axes.locator_params("x", integer=True)
    panels[0, 0].set_ylabel("Share right")
    panels[0, 0].legend()
    return figure


def _simulated(fit: Fit[Any], seed: int) -> Any:
    return fit.model.simulate(_SIMULATED, seed=seed).data.y[:, 0]


def _by_rest_score(y: Any, item: int) -> pd.Series:
    groups = pd.Series(y[:, item]).groupby(y.sum(axis=1) - y[:, item])
    return groups.mean()[groups.size() >= _FEWEST]


def partial_mastery(fits: Mapping[str, ClassFit], items: Sequence[str]) -> Figure:
    """Each item's chance of success under each model, by the pattern of the item's own skills."""
    first = next(iter(fits.values()))
    q = first.data.q_matrix
    figure, panels = plt.subplots(1, len(items), figsize=(9, 3.3), sharey=True, squeeze=False)
    for axes, item in zip(panels[0], items, strict=True):
        skills = q.columns[q.loc[item] == 1]
        own = first.patterns[skills].astype(str).sum(axis=1)
        success = pd.DataFrame({name: fit.class_success[item] for name, fit in fits.items()})
        colours = list(palette(fits).values())
        success.groupby(own).mean().plot.bar(ax=axes, color=colours, rot=0, legend=False)
        axes.set(title=item, xlabel=", ".join(skills), ylim=(0, 1))
    panels[0, 0].set_ylabel("Chance of a right answer")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def slopes_against(fits: Mapping[str, Fit[Any]], reference: Fit[Any]) -> Figure:
    """Each estimated slope against the reference's. The axis compresses runaway values."""

    def slopes(fit: Fit[Any]) -> Floats:
        return np.asarray(fit.items.filter(like="a_"))[reference.data.blueprint.q == 1]

    figure, panels = plt.subplots(1, len(fits), figsize=(8, 3.6), sharey=True, squeeze=False)
    for axes, (title, fit) in zip(panels[0], fits.items(), strict=True):
        line = np.sort(slopes(reference))
        axes.plot(line, line, "--", color=GREY)
        axes.scatter(slopes(reference), slopes(fit), s=18)
        axes.set(title=title, xlabel=f"Slope from {reference.nobs:,} students")
    left = panels[0, 0]
    left.set_yscale("symlog", linthresh=2, linscale=1.5)
    ticks = [-30, -10, -2, -1, 0, 1, 2, 10, 30]
    low, high = left.get_ylim()
    left.set_yticks(ticks, list(map(str, ticks)))
    left.set(ylim=(low, high), ylabel=f"Slope from {fit.nobs:,} students")
    left.minorticks_off()
    return figure


def traces(chains: Floats, name: str, marks: Mapping[str, float]) -> Figure:
    """One parameter's draws (chains, draws) in order, beside their histogram, with named values."""
    figure, (path, spread) = plt.subplots(1, 2, figsize=(8, 3), sharey=True, width_ratios=(3, 1))
    path.plot(chains.T, linewidth=0.4, alpha=0.8)
    path.set(xlabel="Sweep", ylabel=name)
    spread.hist(chains.ravel(), bins=30, orientation="horizontal", color="0.75")
    spread.set(xlabel="Draws")
    for (label, value), style in zip(marks.items(), ("--", ":"), strict=False):
        path.axhline(value, color="black", linestyle=style, label=label)
        spread.axhline(value, color="black", linestyle=style)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def pairs_and_totals(fits: Mapping[str, Fit[Any]], seed: int) -> Figure:
    """What M2 sees, the pairs of items, beside what it does not, the total score."""
    y = next(iter(fits.values())).data.y[:, 0]

    def shares(answers: Any) -> Floats:
        return np.bincount(answers.sum(axis=1), minlength=y.shape[1] + 1) / len(answers)

    figure, (pairs, totals) = plt.subplots(1, 2, figsize=(9, 3.6))
    totals.bar(range(y.shape[1] + 1), shares(y), color="0.8", label="observed")
    for name, colour in palette(fits).items():
        table = fits[name].pair_fit()
        pairs.scatter(table["expected"], table["observed"], s=8, color=colour)
        totals.plot(shares(_simulated(fits[name], seed)), color=colour, label=name)
    middle = table["observed"].mean()
    pairs.axline((middle, middle), slope=1, color=GREY, linestyle="--", linewidth=1)
    pairs.set(title="Pairs of items", xlabel="Fitted correlation", ylabel="Observed correlation")
    totals.set(title="All items at once", xlabel="Number right", ylabel="Share of students")
    totals.locator_params("x", integer=True)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def class_growth(binary: FOHMFit, linear: Any) -> Figure:
    """Each skill's share of masters over time, beside its mean under linear growth."""
    times, skills = np.array(binary.data.times), binary.data.skills
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4))
    for skill in skills:
        baseline, slope = linear.latent_mean[[f"{skill} baseline", f"{skill} slope"]]
        left.plot(binary.mastery_rates.loc[skill], marker="o", label=skill)
        right.plot(times, baseline + slope * (times - times[0]), marker="o")
    left.set(title=binary.model.name, xlabel="Test", ylabel="Share of masters", xticks=times)
    right.set(title=linear.model.name, xlabel="Test", ylabel="Mean skill θ", xticks=times)
    figure.legend(title="Skill", loc="outside right center")
    return figure
