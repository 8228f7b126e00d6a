"""What estimation and inference ask of each part of a model of discrete skills."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from cdmirt.arrays import Flags, Floats, Integers


class Coordinates(NamedTuple):
    """Free coordinates around some parameter values, such that each bound is a bound on one."""

    estimates: Floats
    on_boundary: Flags
    parameters: Callable[[Floats], Floats]  # at given coordinates
    score: Callable[[Floats, Floats], Floats]  # (counts, parameters): see `Component.m_step`


class Component(ABC):
    """Multinomial probabilities, as a function of one vector of parameters."""

    @property
    @abstractmethod
    def multinomial(self) -> Integers:
        """(probabilities,) which distribution each belongs to, numbered from 0."""

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def probabilities(self, parameters: Floats) -> Floats:
        """(probabilities,)"""

    @abstractmethod
    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        """New parameters that maximise, or at least raise, counts @ log(probabilities).

        `Coordinates.score` is the gradient of the same sum.
        """

    @abstractmethod
    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        """Around these estimates, at which these are the expected counts."""
