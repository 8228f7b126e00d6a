"""Probabilities that are products of free multinomial probabilities.

These have an M step in closed form, and conjugate priors, so Gibbs sampling takes them too.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.kernels import multinomials as kernels
from cdmirt.models.estimation.component import Component, Coordinates

EMPTY = 0.05  # a probability that fewer persons than this are expected to use is at 0


class Multinomials(Component):
    """The parameters are a few distributions in a row, each of which adds up to 1."""

    @property
    @abstractmethod
    def sizes(self) -> Integers:
        """(distributions,) the number of parameters in each."""

    @cached_property
    def first(self) -> Integers:
        """(distributions + 1,) where each begins."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def factors(self) -> Integers:
        """(probabilities, factors) the parameters whose product each probability is."""
        return np.arange(self.first[-1])[:, None].copy()

    @property
    def prior(self) -> Floats:
        """(parameters,) the shapes of the Dirichlet priors, for Gibbs sampling."""
        return np.ones(self.first[-1])

    @property
    def n_params(self) -> int:
        return int((self.sizes - 1).sum())

    def normalised(self, weights: Floats) -> Floats:
        return weights / np.add.reduceat(weights, self.first[:-1]).repeat(self.sizes)

    def probabilities(self, parameters: Floats) -> Floats:
        return kernels.products(self.factors, parameters)

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        return kernels.proportions(self.factors, self.first, counts, parameters)

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        """The parameters, less the largest of each distribution."""
        size, distribution = len(parameters), np.arange(len(self.sizes)).repeat(self.sizes)
        largest = np.lexsort([-parameters, distribution])[self.first[:-1]]
        free = np.delete(np.arange(size), largest)

        def at(x: Floats) -> Floats:
            moved = np.zeros(size)
            moved[free] = x
            moved[largest] = 1 - np.bincount(distribution, moved)
            return moved

        def score(counts: Floats, parameters: Floats) -> Floats:
            used = kernels.uses(self.factors, counts, size)
            slope = np.divide(used, parameters, out=np.zeros(size), where=parameters != 0)
            return slope[free] - slope[largest[distribution[free]]]

        empty = kernels.uses(self.factors, counts, size) < EMPTY
        return Coordinates(parameters[free], empty[free], at, score)
