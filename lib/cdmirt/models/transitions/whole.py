"""Transitions of whole patterns: each possible move has a probability of its own."""

from functools import cached_property

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.latent import Name, Transitions
from cdmirt.models.components.multinomials import Multinomials


class Whole(Multinomials, Transitions, kind="whole"):
    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.moves[:, 0])

    @property
    def names(self) -> list[Name]:
        labels = self.states.labels
        return [("transition", f"{labels[a]} to {labels[b]}") for a, b in self.moves]

    @property
    def n_identified(self) -> int:
        return len(np.unique(self.alike[self.moves], axis=0)) - int(self.alike.max()) - 1

    @property
    def prior(self) -> Floats:
        """Flat without loss. With it, a flat row of 2^K moves would outweigh dozens of persons."""
        return np.full(len(self.moves), 2 / len(self.states) if self.forgetting else 1.0)

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Over half stay put."""
        weights = np.ones(len(self.moves)) if rng is None else rng.gamma(2, size=len(self.moves))
        return (self.normalised(weights) + (self.moves[:, 0] == self.moves[:, 1])) / 2

    def probabilities(self, parameters: Floats) -> Floats:
        return parameters

    def closest(self, probabilities: Floats) -> Floats:
        return probabilities

    def named(self, parameters: Floats) -> dict[str, Floats]:
        return {"transition": self.matrix(parameters)}
