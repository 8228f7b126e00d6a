"""Which skills a design measures at which times, and how well common items link them.

An *occasion* is a group at a time. Two occasions are compared through the items that they share,
directly or by way of others. In the two-way layout of occasions by a skill's items, the variance of
that comparison is the resistance between the two in a network with a unit conductor for each
response. What it has beyond a design with every item in common is the error of the link:

    link_se^2 = (resistance - 1 / responses[a] - 1 / responses[b]) / INFORMATION
                + sum over a and b of (1 / persons who took a common item - 1 / persons)

Only the places of the responses are used, never their values.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import listing
from cdmirt.data.responses import Responses, check_responses
from cdmirt.kernels.threads import chunks

INFORMATION = 0.2  # of one response about its logit: p(1 - p), at a typical p of 0.7
MAX_LINK_SE = 0.5  # logits: as large as the growth that a study hopes to find
LEAK = 1e-10  # to earth, so that unlinked occasions have a huge resistance, not an undefined one


def responses_by_skill(data: Responses, items: Flags | bool = True) -> NDArray[np.int32]:
    """(persons, times, skills): the responses to the items that need each skill."""
    q = (data.blueprint.q * items).astype("f")
    counts = np.empty((*data.y.shape[:2], q.shape[1]), np.int32)
    for rows in chunks(len(counts), 8192):
        counts[rows] = (data.y[rows] >= 0).astype("f") @ q
    return counts


class Design:
    """The audit of one data set. Arrays are (groups, times, skills) unless they say otherwise."""

    def __init__(self, data: Responses) -> None:
        self.data = data
        self.shape = len(data.blueprint.groups), len(data.times), len(data.skills)

    def _by_group(self, values: NDArray) -> NDArray[np.int64]:
        return np.array([values[rows].sum(axis=0) for rows in self.data.members])

    @cached_property
    def by_person(self) -> NDArray[np.int32]:
        """(persons, times, skills): the number of responses."""
        return responses_by_skill(self.data)

    @cached_property
    def _cells(self) -> NDArray[np.int64]:
        """(skills, occasions, items): the number of responses."""
        counts = self._by_group(self.data.observed).reshape(-1, len(self.data.items))
        return self.data.blueprint.q.T[:, None] * counts

    @cached_property
    def _common(self) -> Flags:
        """(skills, items): given on more than one occasion."""
        return (self._cells > 0).sum(axis=1) > 1

    @cached_property
    def _persons(self) -> NDArray[np.int64]:
        return self._by_group(self.by_person > 0)

    def _sampling(self, persons: NDArray[np.int64]) -> Floats:
        """The variance that comes of seeing only these of a group's persons, whose SD is 1."""
        everyone = self._by_group(self.by_person.max(axis=(1, 2)) > 0)[:, None, None]
        return np.where(persons > 0, 1 / persons.clip(1) - 1 / everyone.clip(1), np.inf)

    @cached_property
    def measured(self) -> Flags:
        """Whether enough of a group answered items of the skill to speak for it."""
        return self._sampling(self._persons) <= MAX_LINK_SE**2

    @cached_property
    def _resistance(self) -> Floats:
        """(skills, occasions, occasions): the excess, which is infinite with no link."""
        cells = self._cells
        totals, identity = cells.sum(axis=2)[..., None], np.eye(cells.shape[1])
        through_items = cells / cells.sum(axis=1, keepdims=True).clip(1) @ cells.mT
        inverse = np.linalg.inv(identity * (totals + LEAK * totals.clip(1)) - through_items)
        own = np.diagonal(inverse, axis1=1, axis2=2)[..., None]
        resistance = own + own.mT - inverse - inverse.mT
        ideal = 1 / totals.clip(1) + 1 / totals.clip(1).mT
        apart = resistance * LEAK * cells.sum() > 0.5
        return np.where(apart, np.inf, (resistance - ideal).clip(0))

    @cached_property
    def link_se(self) -> Floats:
        """(groups, times, groups, times, skills): the error of the link between two occasions."""
        linking = self._by_group(responses_by_skill(self.data, self._common.T) > 0)
        own = self._sampling(linking).reshape(-1, self.shape[2])
        variance = self._resistance.transpose(1, 2, 0) / INFORMATION + own + own[:, None]
        same = np.arange(len(own))
        variance[same, same] = np.where(self.measured.reshape(own.shape), 0, np.inf)
        return np.sqrt(variance).reshape(*self.shape[:2], *self.shape)

    @cached_property
    def origins(self) -> Flags:
        """Where no common item at all ties the skill to an earlier occasion."""
        tied = np.tril(np.isfinite(self._resistance), -1).max(axis=2)
        return ~tied.T.reshape(self.shape)

    @cached_property
    def _to_first(self) -> Floats:
        """The error of the link to the first occasion that measures the skill."""
        skills = self.shape[2]
        first = self.measured.reshape(-1, skills).argmax(axis=0)
        return self.link_se.reshape(-1, *self.shape)[first, ..., np.arange(skills)].transpose(
            1, 2, 0
        )

    @property
    def linked(self) -> Flags:
        """Where a mean is on the scale of the skill's first occasion."""
        return self._to_first <= MAX_LINK_SE

    @property
    def growth_se(self) -> Floats:
        """(groups, start, end, skills): the error of the link between two times of one group."""
        return np.einsum("gsgek->gsek", self.link_se)

    @property
    def shows_growth(self) -> Flags:
        """(groups, start, end, skills)"""
        return self.growth_se <= MAX_LINK_SE

    @cached_property
    def _reasons(self) -> NDArray[np.str_]:
        reasons = {
            "Nobody was tested": self._persons == 0,
            "Too few persons were tested": ~self.measured,
            "No common item gives a link": np.isinf(self._to_first),
            "Too few responses to common items give a link": ~self.linked,
        }
        return np.select(list(reasons.values()), list(reasons), "")

    @cached_property
    def free_probabilities(self) -> int:
        """Of the groups' tables of response patterns. No model can identify more parameters."""
        scores = (self._by_group(self.data.observed) > 0) * self.data.blueprint.top + 1
        return sum(math.prod(own.ravel().tolist()) - 1 for own in scores)

    def table(self) -> pd.DataFrame:
        """See `design`."""
        blueprint, given = self.data.blueprint, self._cells > 0
        columns = {
            "items": given.sum(axis=2).T,
            "persons": self._persons,
            "responses": self._cells.sum(axis=2).T,
            "common_items": (given & self._common[:, None]).sum(axis=2).T,
            "link_se": np.where(np.isinf(self._to_first), np.nan, self._to_first),
            "measured": self.measured,
            "linked": self.linked,
            "reason": self._reasons,
        }
        levels = {"group": blueprint.groups, "time": blueprint.times, "skill": blueprint.skills}
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        table = pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()
        return table.drop(columns=[name for name in ("group", "time") if len(levels[name]) == 1])

    def notes(self) -> Iterator[str]:
        """Why some figures are withheld."""
        for reason in np.unique(self._reasons[~self.linked]):
            places = listing(self._place(*at) for at in np.argwhere(self._reasons == reason))
            yield (
                f"{reason} for {places}. No mean, share of masters or growth that would rest on "
                "this is reported."
            )
        unseen = (self.by_person == 0) & (self._persons > 0).any(axis=0)
        if persons := int(unseen.any(axis=(1, 2)).sum()):
            when = " at some time" * (self.shape[1] > 1)
            yield (
                f"{persons:,} person(s) gave no response on some skill{when}, and have no score "
                "there. `predictions()` has what the model expects of them."
            )

    def _place(self, group: int, time: int, skill: int) -> str:
        blueprint = self.data.blueprint
        when = f" at time {blueprint.times[time]}" * (self.shape[1] > 1)
        where = f" in {blueprint.groups[group]}" * (self.shape[0] > 1)
        return blueprint.skills[skill] + when + where


def design(data: Responses) -> pd.DataFrame:
    """Audit the design, with no model: which skill is measured when, and how well it is linked.

    Every fit reports means, shares of masters and growth only where this finds support for them.

    Parameters
    ----------
    data : Responses

    Returns
    -------
    DataFrame
        A row for each (group,) (time,) and skill.

        - `items`, `persons`, `responses`: what measures the skill there.
        - `common_items`: those items that are also given at another time or to another group.
        - `link_se`: the error, in logits, that the link to the skill's first measurement adds to a
          comparison with it. It is 0 when everyone takes the same items, and NaN with no link.
        - `measured`: whether enough persons were tested to speak for their group.
        - `linked`: whether `link_se` is at most 0.5.
        - `reason`: why not, or "".

    Examples
    --------
    >>> data = cm.JointCalibration().with_parameters([[1, 0], [0, 1]] * 4, d=0).simulate(99).data
    >>> data.y[:, 0, 1::2] = -1  # the second skill is not tested at first
    >>> cm.evaluate.design(data)["reason"].tolist()
    ['', 'Nobody was tested', '', '']
    """
    return Design(check_responses(data)).table()
