"""Differences between groups, and the effect of a treatment under several models."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cdmirt.data.errors import InputError
from cdmirt.evaluate.names import distinct
from cdmirt.models.contrasts import reference_group
from cdmirt.models.diagnostics import with_intervals
from cdmirt.models.result import Fit


def group_differences(
    fit: Fit[Any], reference: Hashable | None = None, level: float = 0.95
) -> pd.DataFrame:
    """Each group's mean theta, or share of masters, less that of a reference group.

    These are differences between the fitted distributions. Those between averages of scores would
    be too small, by the scores' unreliability.

    Parameters
    ----------
    fit : Fit
        Of data with two or more groups.
    reference : optional
        A group's label. By default the group called control, or else the first.
    level : float
        Of the intervals.

    Returns
    -------
    DataFrame
        Tidy: group, reference, (measure, time,) skill, difference, se, low, high, pvalue. With
        several times, `measure` is "level" at each time, and "growth" from the first time to each
        later one. The figures are NaN where the design does not link what they compare; see
        `cdmirt.evaluate.design`.

    Examples
    --------
    >>> truth = cm.Rasch().with_parameters([[1]] * 20, d=0, mean=[[0], [1]], groups=["a", "b"])
    >>> table = cm.evaluate.group_differences(cm.Rasch().fit(truth.simulate(2000).data))
    >>> table["difference"].round().tolist()
    [1.0]
    """
    data = check_groups(fit, "A difference").data
    base = reference_group(data.blueprint.groups, reference)
    contrasts = fit._contrasts(base)
    levels = contrasts.levels()
    found = {("level", time): levels[:, :, t] for t, time in enumerate(data.times)}
    for t, time in enumerate(data.times[1:], 1):
        found["growth", time] = contrasts.growth(0, t)
    rows = [
        (group, data.blueprint.groups[base], measure, time, skill, *figures[:, g, k])
        for g, group in enumerate(data.blueprint.groups)
        if g != base
        for (measure, time), figures in found.items()
        for k, skill in enumerate(data.skills)
    ]
    keys = ["group", "reference", "measure", "time", "skill"]
    table = pd.DataFrame(rows, columns=[*keys, "difference", "se"])
    table = with_tests(table, "difference", level, fit._survey.df)
    return table if len(data.times) > 1 else table.drop(columns=["measure", "time"])


def effects(
    fits: Fit[Any] | Iterable[Fit[Any]], control: Hashable | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The effect of a treatment on each skill under each model, in one table.

    At one time it is the treated group's mean less the control's. With several times it is the
    difference in their growth from the first time to the last. It is causal only if the design
    makes it so, and its error treats persons as independent unless there are replicate weights.

    Parameters
    ----------
    fits : Fit or iterable of Fit
        Of the same data, usually one of each family.
    control : optional
        A group's label. By default the group called control, or else the first.
    level : float
        Of the intervals.

    Returns
    -------
    DataFrame
        Tidy: group, control, skill, model, family, unit, effect, se, low, high, pvalue. The `unit`
        is "share of masters" or "theta". The figures are NaN where the design does not link the
        groups or the times.

    Examples
    --------
    >>> arms = {"mean": [[0], [0.5]], "groups": ["control", "taught"]}
    >>> data = cm.M2PL().with_parameters([[1]] * 20, d=0, **arms).simulate(2000).data
    >>> table = cm.evaluate.effects([cm.DINA().fit(data), cm.M2PL().fit(data)])
    >>> table["unit"].tolist(), bool((table["low"] > 0).all())
    (['share of masters', 'theta'], True)
    """
    fits = [check_groups(fit, "An effect") for fit in ([fits] if isinstance(fits, Fit) else fits)]
    if not fits:
        raise InputError("An effect needs at least one fit.")
    first, tables = fits[0].data, []
    for name, fit in zip(distinct(fit.model.name for fit in fits), fits, strict=True):
        data = fit.data
        same = data.blueprint.groups == first.blueprint.groups and data.times == first.times
        if not (same and np.array_equal(data.group_numbers, first.group_numbers)):
            raise InputError("The fits must be of the same persons, groups and times.")
        table = group_differences(fit, control, level)
        if len(data.times) > 1:
            overall = (table.pop("measure") == "growth") & (table.pop("time") == data.times[-1])
            table = table[overall]
        unit = "share of masters" if fit.model.family == "binary" else "theta"
        tables.append(table.assign(model=name, family=fit.model.family, unit=unit))
    table = pd.concat(tables).rename(columns={"reference": "control", "difference": "effect"})
    order = table.groupby(["group", "skill"], sort=False).ngroup().argsort(kind="stable")
    keys = ["group", "control", "skill", "model", "family", "unit"]
    table = table[[*keys, "effect", "se", "low", "high", "pvalue"]]
    return table.iloc[order].reset_index(drop=True)


def check_fit(fit: object, purpose: str) -> Fit[Any]:
    if not isinstance(fit, Fit):
        raise InputError(f"{purpose} needs the result of `fit`, not a {type(fit).__name__}.")
    return fit


def check_groups(fit: object, purpose: str) -> Fit[Any]:
    checked = check_fit(fit, purpose)
    if len(checked.data.blueprint.groups) < 2:
        raise InputError(
            f"{purpose} needs two or more groups. Name their column with `group=` in `read`, or "
            "use `data.with_groups(labels)`, and fit again."
        )
    return checked


def with_tests(table: pd.DataFrame, estimate: str, level: float, df: float) -> pd.DataFrame:
    """With Wald intervals and two-sided p-values, from this column and `se`."""
    limits = with_intervals(table.assign(estimate=table[estimate], boundary=False), level, df)
    pvalue = 2 * stdtr(df, -(table[estimate] / table["se"]).abs())
    return table.assign(low=limits["low"], high=limits["high"], pvalue=pvalue)
