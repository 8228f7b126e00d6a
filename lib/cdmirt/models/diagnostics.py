"""Standard errors and fit statistics of any fit, under the names of its items and times."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from cdmirt.data.errors import InputError
from cdmirt.data.responses import MISSING
from cdmirt.inference import information, margins
from cdmirt.inference.item_fit import item_fit as score_groups
from cdmirt.inference.m2 import M2, Untestable
from cdmirt.inference.m2 import m2 as limited_information
from cdmirt.inference.reliability import empirical_reliability
from cdmirt.kernels.threads import serial_blas

if TYPE_CHECKING:
    from cdmirt.models.result import Fit, Likelihood

MAX_PARAMETERS = 4000
MAX_CELLS = 4000  # times by items, for statistics of their pairs


@serial_blas()
def standard_errors(fit: Fit[Any]) -> pd.DataFrame:
    if getattr(fit, "draws", None):  # a posterior mean is no maximum: the draws give its spread
        drawn = fit.diagnostics  # type: ignore[attr-defined]
        return pd.DataFrame({"estimate": drawn["mean"], "se": drawn["sd"], "boundary": False})
    likelihood = _likelihood(fit)
    errors = information.standard_errors(
        likelihood.information(),
        lambda x: likelihood.reported(x).to_numpy(),
        likelihood.estimates,
        likelihood.on_boundary,
    )
    table = likelihood.reported(likelihood.estimates).to_frame("estimate")
    return table.assign(se=errors.se, boundary=errors.boundary)


def with_intervals(table: pd.DataFrame, level: float) -> pd.DataFrame:
    if not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.95, not {level!r}.")
    margin = ndtri((1 + level) / 2) * table["se"]
    table = table.assign(low=table["estimate"] - margin, high=table["estimate"] + margin)
    return table[["estimate", "se", "low", "high", "boundary"]]


@serial_blas()
def m2(fit: Fit[Any]) -> M2:
    y, likelihood = _cells(fit), _likelihood(fit)
    try:
        return limited_information(y, likelihood.nodes, likelihood.estimates, fit.n_identified)
    except Untestable as reason:
        raise InputError(str(reason)) from None


@serial_blas()
def item_fit(fit: Fit[Any], adjust: str) -> pd.DataFrame:
    likelihood = _likelihood(fit)
    table = score_groups(fit.data.y, likelihood.nodes, likelihood.estimates)
    return _adjusted(table.set_axis(pd.Index(fit.data.items, name="item")), adjust)


@serial_blas()
def pair_fit(fit: Fit[Any], adjust: str) -> pd.DataFrame:
    table = margins.pair_fit(_cells(fit), *fit.likelihood.nodes(fit.likelihood.estimates))
    names = {}
    for number, side in enumerate(("first", "second"), 1):
        time, item = np.divmod(table.pop(side).to_numpy(), len(fit.data.items))
        if fit.model.longitudinal:
            names[f"time_{number}"] = pd.Index(fit.data.times)[time]
        names[f"item_{number}"] = pd.Index(fit.data.items)[item]
    return _adjusted(pd.DataFrame(names).join(table), adjust)


def reliability(fit: Fit[Any]) -> pd.DataFrame:
    _, mean, sd = fit.posterior
    present = np.asarray(fit.data.observed.any(axis=2))
    rows = [
        (time, skill, empirical_reliability(mean[sat, t, k], sd[sat, t, k]))
        for t, (time, sat) in enumerate(zip(fit.data.times, present.T, strict=True))
        for k, skill in enumerate(fit.data.skills)
    ]
    table = pd.DataFrame(rows, columns=["time", "skill", "reliability"])
    return table if fit.model.longitudinal else table.drop(columns="time")


def _likelihood(fit: Fit[Any]) -> Likelihood:
    if fit.n_identified > MAX_PARAMETERS:
        raise InputError(
            f"Standard errors and fit statistics take at most {MAX_PARAMETERS:,} parameters; "
            f"this {fit.model.name} has {fit.n_identified:,}."
        )
    return fit.likelihood


def _cells(fit: Fit[Any]) -> NDArray[Any]:
    """(persons, cells), without the items that everyone answered alike, which can test nothing."""
    y = fit.data.y
    if y[0].size > MAX_CELLS:
        raise InputError(
            f"Statistics of item pairs take at most {MAX_CELLS:,} items times occasions; "
            f"these data have {y[0].size:,}."
        )
    varies = (y == 0).any(axis=(0, 1)) & (y == 1).any(axis=(0, 1))
    return np.where(varies, y, MISSING).reshape(len(y), -1)


def _adjusted(table: pd.DataFrame, method: str) -> pd.DataFrame:
    """With p-values that allow for the number of tests."""
    from statsmodels.stats.multitest import multipletests

    tested = table["pvalue"].dropna()
    try:
        adjusted = multipletests(tested, method=method)[1] if len(tested) else tested
    except ValueError:
        raise InputError(
            f"`adjust` must be a method of statsmodels' multipletests, such as 'holm' or "
            f"'fdr_bh', not {method!r}."
        ) from None
    return table.assign(p_adjusted=pd.Series(adjusted, tested.index))
