"""The state space of skills with ordered levels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError
from cdmirt.models.components.states import StateSpace


@dataclass(frozen=True, eq=False)
class LevelSpace(StateSpace):
    """Every combination of levels, which count from 0. The last skill changes fastest."""

    @classmethod
    def of(cls, levels: tuple[int, ...], skills: tuple[str, ...]) -> LevelSpace:
        return cls(np.indices(levels).reshape(len(levels), -1).T.copy(), skills)

    @cached_property
    def levels(self) -> Integers:
        """(skills,) how many each has."""
        return self.table[-1] + 1

    @cached_property
    def labels(self) -> list[str]:
        return [".".join(map(str, row)) for row in self.table.tolist()]

    def find(self, skills: NDArray[Any]) -> Integers:
        if skills.shape[-1:] != self.levels.shape or (skills % self.levels // 1 != skills).any():
            raise InputError(
                f"The model takes {len(self.skills)} skill(s), each as the number of a level, "
                "counted from 0."
            )
        return np.ravel_multi_index(tuple(np.moveaxis(skills.astype(int), -1, 0)), self.levels)

    @cached_property
    def at_level(self) -> Floats:
        """(states, skills, most levels): 1 at each skill's level."""
        return (self.table[..., None] == np.arange(self.levels.max())).astype(float)

    def margins(self, probabilities: Floats) -> Floats:
        """(..., states) to each skill's probabilities of its levels, (..., skills, most levels)."""
        return np.tensordot(probabilities, self.at_level, 1)

    def by_state(self, by_level: Floats) -> Floats:
        """(skills, most levels) to (states, skills)."""
        return by_level[np.arange(len(self.skills)), self.table]

    def scale(self, reference: Floats) -> Floats:
        """(skills, most levels) scores that have mean 0 and SD 1 under these probabilities."""
        shares, level = self.margins(reference), np.arange(self.levels.max())
        centred = level - (shares @ level)[:, None]
        return centred / np.sqrt(np.vecdot(shares, centred**2))[:, None]

    def scores(self, reference: Floats) -> Floats:
        return self.by_state(self.scale(reference))
