"""Log-linear probabilities of levels, at the first time and from one time to the next.

With x the levels, centred, the distribution has

    log P(x) = constant + sum_k (linear[k] x[k] + square[k] x[k]^2 + cube[k] x[k]^3)
               + sum_{k < m} pair[k, m] x[k] x[m].

A negative square gives a normal curve, a large positive one two points, and the cube skew.
"""

from abc import abstractmethod
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.latent import Distribution, Name, Transitions
from cdmirt.models.components.parametric import Scored
from cdmirt.models.estimation.scoring import remembered

_NEGLIGIBLE = 1e-6  # of a typical multinomial's count: this adds nothing to the information
_MOST_SATURATED = 5  # skills


class _Terms(Scored):
    """Each multinomial is the softmax of a sum of terms."""

    bound = 1e3

    @property
    @abstractmethod
    def terms(self) -> dict[Name, Floats]:
        """Each term's value for every probability."""

    @cached_property
    def _named(self) -> tuple[list[Name], Floats]:
        terms = self.terms
        return list(terms), np.stack(list(terms.values()), axis=1, dtype=float)

    @property
    def names(self) -> list[Name]:
        return self._named[0]

    @property
    def design(self) -> Floats:
        return self._named[1]

    @cached_property
    def _first(self) -> Integers:
        return np.flatnonzero(np.diff(self.multinomial, prepend=-1))

    @remembered
    def probabilities(self, parameters: Floats) -> Floats:
        logs = self.design @ parameters
        logs -= np.maximum.reduceat(logs, self._first)[self.multinomial]
        weights = np.exp(logs.clip(-200))
        return weights / np.add.reduceat(weights, self._first)[self.multinomial]

    def derivatives(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        sizes = np.add.reduceat(counts, self._first)
        expected = sizes[self.multinomial] * self.probabilities(parameters)
        kept = np.flatnonzero(expected > _NEGLIGIBLE * sizes.sum() / len(expected))
        design, weights = self.design[kept], expected[kept, None]
        first = np.flatnonzero(np.diff(self.multinomial[kept], prepend=-1))
        weighted = weights * design
        totals = np.add.reduceat(weighted, first)
        information = weighted.T @ design - totals.T @ (totals / np.add.reduceat(weights, first))
        return (counts - expected) @ self.design, information

    def _centred(self, table: Integers) -> dict[str, Floats]:
        top = self.states.table[-1]
        return dict(zip(self.states.skills, (table - top / 2).T, strict=True))


class Shapes(_Terms, Distribution):
    """A few skills with two levels each get every interaction, as in the saturated LLM."""

    @property
    def terms(self) -> dict[Name, Floats]:
        x, tops, terms = self._centred(self.states.table), self.states.table[-1], {}
        for skill, top in zip(x, tops, strict=True):
            for power, name in enumerate(("linear", "square", "cube")[:top], 1):
                terms[skill, name] = x[skill] ** power
        order = len(x) if tops.max() == 1 and len(x) <= _MOST_SATURATED else 2
        for size in range(2, order + 1):
            for first, *others in combinations(x, size):
                product = x[first] * np.prod([x[other] for other in others], axis=0)
                terms[first, f"with {' and '.join(others)}"] = product
        return terms

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Correlated skills, between a normal curve and a flat one."""
        skills, top = len(self.states.skills), self.states.table[-1]
        sd = (top + 1) / 4 * (1 if rng is None else rng.uniform(0.7, 2, skills))
        z = (self.states.table - top / 2) / sd
        precision = np.linalg.inv(0.5 + 0.5 * np.eye(skills))
        logs = -(z @ precision * z).sum(axis=1) / 2
        return np.linalg.lstsq(np.c_[self.design, np.ones(len(logs))], logs)[0][:-1]


class Shifts(_Terms, Transitions, kind="shifts"):
    """Each skill's change has a mean, a spread and a chance of being 0, and changes go together.

    As the terms for loss fall without limit, the model with forgetting becomes the one without.
    """

    @property
    def terms(self) -> dict[Name, Floats]:
        before, after = (self._centred(levels) for levels in self.states.table[self.moves.T])
        change: dict[str, Any] = {skill: after[skill] - before[skill] for skill in after}
        terms: dict[Name, Any] = {}
        for skill, top in zip(change, self.states.table[-1], strict=True):
            own = {
                "change": change[skill],
                "change by level": change[skill] * before[skill],
                "no change": change[skill] == 0,
                "change squared": change[skill] ** 2,
            }
            # Few levels have few moves, which leave the later terms nothing to describe.
            names = list(own)[: top * (top + 1) // 2]
            terms |= {(skill, name): own[name] for name in names}
            if self.forgetting:
                terms[skill, "loss"] = change[skill] < 0
        if len(change) > 1:  # a term for each pair of skills scored growth worse, by overfitting
            total, level = sum(change.values()), sum(before.values())
            terms["skills", "change together"] = sum(d * (total - d) for d in change.values()) / 2
            terms["skills", "change by the others' levels"] = sum(
                change[skill] * (level - before[skill]) for skill in change
            )
        return terms

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Most stay put."""
        typical = {"no change": 1.0, "change squared": -0.3, "loss": -1.0}
        values = np.array([typical.get(name, 0.0) for _, name in self.names])
        return values if rng is None else values * rng.uniform(0.3, 2, len(values))
