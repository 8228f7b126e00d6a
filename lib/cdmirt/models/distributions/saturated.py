"""The saturated distribution: each state has a probability of its own."""

from functools import cached_property

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.latent import Distribution, Name
from cdmirt.models.components.multinomials import Multinomials


class Saturated(Multinomials, Distribution, kind="saturated"):
    @cached_property
    def sizes(self) -> Integers:
        return np.array([len(self.states)])

    @property
    def names(self) -> list[Name]:
        return [("class", label) for label in self.states.labels]

    @property
    def prior(self) -> Floats:
        """Flat up to four skills. Beyond them it would outweigh a small sample."""
        return np.full(len(self.states), min(1, 16 / len(self.states)), float)

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Alike states start with equal shares, and EM then keeps them equal."""
        members = np.bincount(self.alike)
        weights = members if rng is None else rng.gamma(2 * members)
        return (weights / members / weights.sum())[self.alike]

    def probabilities(self, parameters: Floats) -> Floats:
        return parameters

    def closest(self, probabilities: Floats) -> Floats:
        return probabilities
