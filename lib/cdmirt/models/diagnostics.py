"""Standard errors and fit statistics of any fit, under the names of its items and times."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import MISSING, Responses
from cdmirt.inference import margins
from cdmirt.inference.item_fit import item_fit as score_groups
from cdmirt.inference.m2 import M2, Untestable
from cdmirt.inference.m2 import m2 as limited_information
from cdmirt.inference.mixture import STEP, Group, Slopes, nudged
from cdmirt.inference.reliability import agreement, empirical_reliability
from cdmirt.inference.survey import Survey
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.design import responses_by_skill
from cdmirt.models.model import ALL, Posterior, Steps

MAX_CELLS = 4000  # times by items, for statistics of their pairs

# In standard errors. In a pilot of tests/inference/small_samples.py, the weak continuous items
# whose reliability was overstated lay at about 4, and strong items in a class of 30 at about 9.
LEAST_AGREEMENT = 6.0


class Likelihood(Protocol):
    """A fit as a function of its vector of free parameters: all that inference needs."""

    @property
    def estimates(self) -> Floats:
        """(parameters,)"""

    @property
    def on_boundary(self) -> Flags:
        """(parameters,): held at a bound or by an active constraint."""

    def information(self) -> Floats:
        """Minus the Hessian of what the fit maximised. Entries on a boundary are not read."""

    def person_scores(self) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        """Blocks of persons' positions, and the gradients of their unweighted log-likelihoods."""

    def nodes(self, x: Floats, group: int = 0, steps: Steps = ALL) -> tuple[Floats, Floats]:
        """A group as a mixture: success probabilities (nodes, times * steps), and weights."""

    def moved_steps(self, x: Floats, group: int) -> Integers:
        """All the steps of the items whose chances at the nodes may differ from the estimates'."""

    def means(self, x: Floats) -> Floats:
        """(groups, times, skills): the mean of theta, or the share of masters."""

    def reported(self, x: Floats) -> pd.Series:
        """The customary parameters, indexed by (term, parameter), such as ("item3", "slip")."""


def survey_of(data: Responses) -> Survey:
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    return Survey(weights, data.replicates, data.replicate_scale)


def with_intervals(table: pd.DataFrame, level: float, df: float = np.inf) -> pd.DataFrame:
    if not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.95, not {level!r}.")
    margin = stdtrit(df, (1 + level) / 2) * table["se"]
    table = table.assign(low=table["estimate"] - margin, high=table["estimate"] + margin)
    return table[["estimate", "se", "low", "high", "boundary"]]


@serial_blas()
def m2(data: Responses, likelihood: Likelihood, identified: int) -> M2:
    try:
        groups = _groups(data, _cells(data), likelihood)
        return limited_information(groups, survey_of(data), identified, len(data.items))
    except Untestable as reason:
        raise InputError(str(reason)) from None


@serial_blas()
def item_fit(data: Responses, likelihood: Likelihood, adjust: str) -> pd.DataFrame:
    groups = _groups(data, data.y.reshape(len(data.y), -1), likelihood)
    table = score_groups(groups, survey_of(data), likelihood.on_boundary, data.blueprint.q)
    return _adjusted(table.set_axis(pd.Index(data.items, name="item")), adjust)


@serial_blas()
def pair_fit(data: Responses, likelihood: Likelihood, adjust: str) -> pd.DataFrame:
    groups = _groups(data, _cells(data), likelihood)
    table = margins.pair_fit(groups, survey_of(data), data.y[0].size)
    names = {}
    for number, side in enumerate(("first", "second"), 1):
        time, item = np.divmod(table.pop(side).to_numpy(), len(data.items))
        if len(data.times) > 1:
            names[f"time_{number}"] = pd.Index(data.times)[time]
        names[f"item_{number}"] = pd.Index(data.items)[item]
    return _adjusted(pd.DataFrame(names).join(table), adjust)


def unsupported_skills(data: Responses) -> Flags:
    """(skills,) those whose stated reliability and accuracy would come mostly from the prior."""
    y = data.y if data.weights is None else data.y[data.weights > 0]
    return agreement(y.reshape(-1, len(data.items)), data.blueprint.q) < LEAST_AGREEMENT


def on_unsupported_skills(data: Responses) -> list[str]:
    if not len(skills := np.array(data.skills)[unsupported_skills(data)]):
        return []
    return [
        f"Reliability and accuracy are withheld for {listing(skills)}: in this sample, the "
        "skill's items agree too little to tell how well they measure. To score one class, use a "
        "calibration saved from a larger sample, with `cdmirt score` or `fit.scores(data)`."
    ]


def reliability(data: Responses, posterior: Posterior) -> pd.DataFrame:
    _, mean, sd = posterior
    weights = survey_of(data).weights
    measured = responses_by_skill(data).transpose(1, 2, 0) > 0
    rows = [
        (time, skill, empirical_reliability(mean[sat, t, k], sd[sat, t, k], weights[sat]))
        for t, time in enumerate(data.times)
        for k, (skill, sat) in enumerate(zip(data.skills, measured[t], strict=True))
    ]
    table = pd.DataFrame(rows, columns=["time", "skill", "reliability"])
    table.loc[np.tile(unsupported_skills(data), len(data.times)), "reliability"] = np.nan
    return table if len(data.times) > 1 else table.drop(columns="time")


def _groups(data: Responses, y: NDArray[Any], likelihood: Likelihood) -> list[Group]:
    """Without the persons who have no weight."""
    sampling, groups = survey_of(data).weights, []
    for group, members in enumerate(data.members):
        rows = members[sampling[members] > 0]
        if (y[rows] >= 0).any():
            success, weights = likelihood.nodes(likelihood.estimates, group)
            by_step = success.reshape(len(weights), len(data.times), -1)
            slopes = partial(_slopes, likelihood, group, by_step, weights)
            groups.append(Group(y[rows], rows, success, weights, slopes))
    return groups


def _slopes(likelihood: Likelihood, group: int, success: Floats, weights: Floats) -> Slopes:
    """By forward differences from the mixture at the estimates, with (nodes, times, steps)."""
    cells = np.arange(success[0].size).reshape(success[0].shape)
    by_cell, columns = success.reshape(len(weights), -1).T.copy(), []
    for parameter, x in enumerate(nudged(likelihood.estimates)):
        steps = likelihood.moved_steps(x, group)
        new_success, new_weights = likelihood.nodes(x, group, steps)
        own = cells[:, steps].ravel()
        change = new_success.T - by_cell[own]
        moved = change.any(axis=1)
        slopes = change[moved] / STEP, (new_weights - weights)[None] / STEP
        columns.append((np.full(moved.sum(), parameter), own[moved], *slopes))
    return Slopes._make(map(np.concatenate, zip(*columns, strict=True)))


def _cells(data: Responses) -> NDArray[Any]:
    """(persons, cells), without the items that everyone answered alike, which can test nothing."""
    y = data.y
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

    tested = table["pvalue"].fillna(1)  # a test that only bad answers would allow counts too
    try:
        adjusted = multipletests(tested, method=method)[1] if len(tested) else tested
    except ValueError:
        raise InputError(
            f"`adjust` must be a method of statsmodels' multipletests, such as 'holm' or "
            f"'fdr_bh', not {method!r}."
        ) from None
    return table.assign(p_adjusted=pd.Series(adjusted, table.index).where(table["pvalue"].notna()))
