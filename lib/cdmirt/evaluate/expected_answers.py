"""Each item's expected answers in each mastery pattern, and what a set of skills explains."""

from typing import NamedTuple

import numpy as np
import scipy  # scipy.sparse is slow to load, and this way waits until it is used

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.responses import Responses
from cdmirt.evaluate.free_items import FreeItems
from cdmirt.models.estimation.e_step import layout
from cdmirt.models.estimation.em import joined

TINY = 1e-9
_TOLERANCE = 0.02  # of EM: a fifth of a standard error costs this much log-likelihood


class Effects(NamedTuple):
    """(items, skills) of each skill, among those who are alike in the item's other skills."""

    size: Floats  # masters' share of right answers, less non-masters'
    z: Floats  # Cochran's statistic, as if the patterns had been observed


class ExpectedAnswers:
    """Under free items fitted to these data. Groups and times are pooled."""

    def __init__(self, free: FreeItems, data: Responses) -> None:
        parts, values = free.parts, free.estimate(data, _TOLERANCE)
        self._table, states = parts.states.table, np.arange(len(parts.states))
        where = layout(
            parts.items.reduced, states, parts.moves, parts.times, len(parts.transitions)
        )
        e_step = parts.e_step(data, classes=len(states))
        wrong, right = e_step.answers_by_class(where, joined(parts.components, values.vectors))
        self._answers = wrong + right, right  # each (items, states)

    def effects(self, q: Flags) -> Effects:
        """Of the skills in and out of `q` alike."""
        ends, sides = self._ends(q), np.hstack([1.0 - self._table, self._table])
        strata = self._strata(q).ravel(), np.tile(np.arange(len(sides)), len(q))
        shape = ends[-1], len(sides)
        tables = (scipy.sparse.coo_array((own.ravel(), strata), shape) for own in self._answers)
        sums = np.array([table @ sides for table in tables])
        # (responses or right ones, lacks or has the skill, patterns, skills)
        sums = sums.reshape(2, ends[-1], 2, -1).swapaxes(1, 2)
        # Two patterns that differ in the skill itself are one stratum.
        pattern, skill = np.indices((ends[-1], q.shape[1]))
        item = np.arange(len(q)).repeat(np.diff(ends))
        stratum = pattern - (pattern - ends[item, None] & self._places(q)[item])
        seen, right = merged = np.zeros_like(sums)
        np.add.at(merged, (..., stratum, skill), sums)  # type: ignore[arg-type]
        size = seen.sum(axis=0) + TINY
        rate, weight = right.sum(axis=0) / size, seen.prod(axis=0) / size
        terms = [right[1] - seen[1] * rate, weight, weight * rate * (1 - rate)]
        surplus, total, variance = self._by_item(np.array(terms), q)
        return Effects(surplus / (total + TINY), surplus / np.sqrt(variance + TINY))

    def variance(self, q: Flags) -> Floats:
        """(items,) of the success rate, over the patterns of these skills."""
        strata, size = self._strata(q).ravel(), self._ends(q)[-1]
        seen, right = (np.bincount(strata, own.ravel(), size) for own in self._answers)
        total, correct, squares = self._by_item(
            np.array([seen, right, right**2 / (seen + TINY)]), q
        )
        return (squares / (total + TINY) - (correct / (total + TINY)) ** 2).clip(0)

    def pvaf(self, q: Flags) -> Floats:
        """(items,) NaN where the success rate does not vary."""
        whole = self.variance(np.ones_like(q))
        return self.variance(q) / np.where(whole > 1e-6, whole, np.nan)

    @staticmethod
    def _places(q: Flags) -> Integers:
        """(items, skills) what each required skill adds to the number of an item's pattern."""
        return q * (1 << (q.sum(axis=1, keepdims=True) - q.cumsum(axis=1)))

    @staticmethod
    def _ends(q: Flags) -> Integers:
        return np.r_[0, np.cumsum(1 << q.sum(axis=1))]

    def _strata(self, q: Flags) -> Integers:
        """(items, states) the patterns of each item's skills, numbered through the test."""
        return (1.0 * self._places(q) @ self._table.T).astype(int) + self._ends(q)[:-1, None]

    def _by_item(self, terms: Floats, q: Flags) -> Floats:
        return np.add.reduceat(terms, self._ends(q)[:-1], axis=1)
