"""Each item's expected answers in each mastery pattern, and what a set of skills explains."""

from typing import NamedTuple

import numpy as np

from cdmirt.data.responses import Responses
from cdmirt.evaluate.free_items import FreeItems
from cdmirt.models.components.items import Flags
from cdmirt.models.estimation.e_step import layout
from cdmirt.models.estimation.em import joined
from cdmirt.models.model import Floats, Integers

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
        self._table, shape = parts.states.table, parts.items.reduced.shape
        responses = parts.components[0].probabilities(values.vectors[0])
        responses = responses.reshape(-1, parts.items.size)[:, parts.items.reduced].ravel()
        states = np.arange(shape[1])
        apart = np.arange(parts.items.reduced.size, dtype=np.uint32).reshape(shape)
        where = layout(apart, states, parts.moves, parts.times, len(parts.transitions))
        latent = joined(parts.components[1:], values.vectors[1:])
        counts = parts.e_step(data, classes=len(states)).counts(where, np.r_[responses, latent])[1]
        wrong, self._right = counts[: len(responses)].reshape(2, -1, *shape).sum(axis=1)
        self._seen = wrong + self._right

    def effects(self, q: Flags) -> Effects:
        """Of the skills in and out of `q` alike."""
        strata, effects = self._strata(q), []
        for has, place in zip(self._table.T, self._places(q).T, strict=True):
            others = strata - place[:, None] * has
            seen, right = self._sums(2 * others + has, 2 * self._ends(q)[-1]).reshape(2, -1, 2).mT
            size = seen.sum(axis=0) + TINY
            rate, weight = right.sum(axis=0) / size, seen.prod(axis=0) / size
            terms = [right[1] - seen[1] * rate, weight, weight * rate * (1 - rate)]
            surplus, total, variance = self._by_item(np.array(terms), q)
            effects.append([surplus / (total + TINY), surplus / np.sqrt(variance + TINY)])
        return Effects(*np.moveaxis(np.array(effects), 0, -1))

    def variance(self, q: Flags) -> Floats:
        """(items,) of the success rate, over the patterns of these skills."""
        seen, right = self._sums(self._strata(q), self._ends(q)[-1])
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

    def _sums(self, cells: Integers, size: int) -> Floats:
        """The responses and the right answers in each of the cells."""
        both = self._seen, self._right
        return np.array([np.bincount(cells.ravel(), own.ravel(), size) for own in both])

    def _by_item(self, terms: Floats, q: Flags) -> Floats:
        return np.add.reduceat(terms, self._ends(q)[:-1], axis=1)
