"""The higher-order distribution (de la Torre & Douglas, 2004), with two parameters a skill.

Given one general ability theta ~ N(0, 1), skills are mastered independently:

    P(skill k | theta) = logistic(slope[k] * theta + intercept[k]).
"""

from functools import cached_property

import numpy as np
from scipy.special import expit

from cdmirt.arrays import Floats
from cdmirt.models.components.latent import Name
from cdmirt.models.components.parametric import Parametric
from cdmirt.models.components.states import patterns
from cdmirt.models.estimation.scoring import remembered

# Equally spaced nodes integrate a logistic curve with slope 5 to about 1e-4.
_THETA = np.linspace(-4.5, 4.5, 24)
_WEIGHTS = np.exp(-(_THETA**2) / 2) / np.exp(-(_THETA**2) / 2).sum()
_TERMS = np.array([_THETA, np.ones_like(_THETA)])
_MOST_STATES = 512  # from which the information is taken


class HigherOrder(Parametric, kind="higher-order"):
    """The skills are split in two halves, so that sums over all patterns are matrix products."""

    bound = 10.0  # a steeper curve is a step between two nodes

    @property
    def names(self) -> list[Name]:
        kinds = ("higher-order slope", "higher-order intercept")
        return [(skill, kind) for skill in self.states.skills for kind in kinds]

    def start(self, rng: np.random.Generator | None) -> Floats:
        typical = np.tile([1.5, 0.0], len(self.states.skills))
        return typical if rng is None else typical + rng.uniform(-1, 1, len(typical))

    @cached_property
    def _halves(self) -> tuple[Floats, Floats]:
        """Each (its patterns, all skills), with zeros for the other half's skills."""
        skills = len(self.states.skills)
        size, table = 2 ** (skills // 2), patterns(skills)
        return table[::size].astype(float), table[:size].astype(float)

    @remembered
    def _at_nodes(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """P(skill | node), and two factors (half-patterns, nodes) of P(pattern and node)."""
        logits = parameters.reshape(-1, 2) @ _TERMS
        first, second = self._halves
        none = _WEIGHTS * expit(-logits).prod(axis=0)
        return expit(logits), np.exp(first @ logits) * none, np.exp(second @ logits)

    def probabilities(self, parameters: Floats) -> Floats:
        _, first, second = self._at_nodes(parameters)
        return (first @ second.T).ravel()

    def derivatives(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        mastery, first, second = self._at_nodes(parameters)
        p = first @ second.T
        ratio = counts.reshape(p.shape) / p
        by_first, by_second = first * (ratio @ second), second * (ratio.T @ first)
        masters = self._halves[0].T @ by_first + self._halves[1].T @ by_second
        score = (masters - mastery * by_first.sum(axis=0)) @ _TERMS.T

        states, shares = self._representatives(p.ravel())
        row, column = np.divmod(states, len(second))
        posterior = first[row] * second[column] / p[row, column, None]
        expected = posterior @ (mastery[:, None] * _TERMS).reshape(-1, len(_THETA)).T
        observed = self.states.table[states, :, None] * (posterior @ _TERMS.T)[:, None]
        scores = observed.reshape(expected.shape) - expected
        return score.ravel(), counts.sum() * (scores.T * shares) @ scores

    @staticmethod
    def _representatives(p: Floats) -> tuple[np.ndarray, Floats]:
        """A systematic sample of states. The information only steers, so it need not be exact."""
        if len(p) <= _MOST_STATES:
            return np.arange(len(p)), p
        importance = np.sqrt(p)  # so that the rare states, which bound the steps, are seen too
        gap = importance.sum() / _MOST_STATES
        states = np.searchsorted(importance.cumsum(), gap * (np.arange(_MOST_STATES) + 0.5))
        return states, gap * importance[states]
