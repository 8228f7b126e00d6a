"""The log-linear distribution (Xu & von Davier, 2008), with a term for each skill and each pair:

    log P(alpha) = constant + sum_k main[k] alpha[k] + sum_{k < m} pair[k, m] alpha[k] alpha[m].

A pair's term is the log odds ratio of its two skills, given all the others.
"""

from functools import cached_property
from itertools import combinations

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.latent import Name
from cdmirt.models.components.parametric import Parametric
from cdmirt.models.estimation.scoring import remembered


class LogLinear(Parametric, kind="log-linear"):
    """A term is the pattern of its skills, so sums over terms and states are sums over subsets."""

    @property
    def names(self) -> list[Name]:
        skills = self.states.skills
        mains = [(skill, "log-linear main") for skill in skills]
        return mains + [(one, f"log-linear with {other}") for one, other in combinations(skills, 2)]

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Skills that go together a little, each mastered by about half."""
        skills = len(self.states.skills)
        pair = (1.0 if rng is None else rng.uniform(0, 4)) / skills
        main = np.zeros(skills) if rng is None else rng.uniform(-0.7, 0.7, skills)
        return np.r_[main - pair * (skills - 1) / 2, np.full(len(self._terms) - skills, pair)]

    @cached_property
    def _terms(self) -> Integers:
        mains = 1 << np.arange(len(self.states.skills))[::-1]
        return np.array([*mains, *map(sum, combinations(mains, 2))])

    @cached_property
    def _contains(self) -> tuple[Floats, Floats]:
        """For each half of the skills, whether one pattern (row) contains another (column)."""
        skills = len(self.states.skills)
        first, second = (np.arange(2**half) for half in (skills - skills // 2, skills // 2))
        return 1.0 * (first[:, None] & first == first), 1.0 * (second[:, None] & second == second)

    @remembered
    def probabilities(self, parameters: Floats) -> Floats:
        first, second = self._contains
        terms = np.zeros(len(self.states))
        terms[self._terms] = parameters
        logs = (first @ terms.reshape(len(first), -1) @ second.T).ravel()
        weights = np.exp(logs - logs.max()) + 1e-100
        return weights / weights.sum()

    def derivatives(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        expected, terms = self._with_all(self.probabilities(parameters)), self._terms
        means = expected[terms]
        covariance = expected[terms[:, None] | terms] - np.outer(means, means)
        return self._with_all(counts)[terms] - counts.sum() * means, counts.sum() * covariance

    def _with_all(self, weights: Floats) -> Floats:
        """For each pattern, the weight of the states that have all of its skills."""
        first, second = self._contains
        return (first.T @ weights.reshape(len(first), -1) @ second).ravel()
