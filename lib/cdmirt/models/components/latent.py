"""What all distributions and all transitions offer."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.states import StateSpace
from cdmirt.models.estimation.component import Component
from cdmirt.models.records import Stored

Name = tuple[str, str]  # a term and a parameter, as in the table of standard errors


class Latent(Component, Stored):
    """Probabilities about states. `alike` labels the states, equally where no item parts them."""

    def __init__(self, states: StateSpace, alike: Integers) -> None:
        self.states, self.alike = states, alike

    @property
    @abstractmethod
    def names(self) -> list[Name]:
        """Of the parameters."""

    @abstractmethod
    def start(self, rng: np.random.Generator | None) -> Floats:
        """Parameters to start from; at random, given `rng`."""

    @property
    def n_identified(self) -> int:
        """Without the parameters that only tell alike states apart."""
        return self.n_params

    def closest(self, probabilities: Floats) -> Floats:
        """The parameters under which a large sample from these probabilities is most likely."""
        parameters = self.start(None)
        for _ in range(500):
            before, parameters = parameters, self.m_step(1e9 * probabilities, parameters)
            if abs(parameters - before).max() < 1e-10:
                break
        return parameters


class Distribution(Latent):
    """The probability of each state."""

    @cached_property
    def multinomial(self) -> Integers:
        return np.zeros(len(self.states), np.int64)

    @property
    def n_identified(self) -> int:
        return min(self.n_params, int(self.alike.max()))


class Transitions(Latent):
    """The probability of each of the possible `moves`, given the state that it is from."""

    def __init__(self, states: StateSpace, alike: Integers, forgetting: bool) -> None:
        super().__init__(states, alike)
        self.forgetting = forgetting
        self.moves = states.moves(forgetting)

    @property
    def multinomial(self) -> Integers:
        return self.moves[:, 0]

    def matrix(self, probabilities: Floats) -> Floats:
        """(..., moves) to (..., from, to)."""
        matrix = np.zeros((*probabilities.shape[:-1], len(self.states), len(self.states)))
        matrix[..., self.moves[:, 0], self.moves[:, 1]] = probabilities
        return matrix

    def named(self, parameters: Floats) -> dict[str, Floats]:
        """Draws (..., parameters), as users get them."""
        return {self.kind: parameters}
