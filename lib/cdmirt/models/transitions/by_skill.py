"""Transitions skill by skill: each is gained, or lost, whatever happens to the others.

P(to | from) = product over k of P_k(to[k] | from[k])
"""

from functools import cached_property

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError
from cdmirt.models.components.latent import Name, Transitions
from cdmirt.models.components.multinomials import Multinomials


class BySkill(Multinomials, Transitions, kind="by-skill"):
    @cached_property
    def _changes(self) -> list[tuple[int, int]]:
        """One skill's possible moves."""
        return [(0, 0), (0, 1), (1, 0), (1, 1)] if self.forgetting else [(0, 0), (0, 1), (1, 1)]

    @cached_property
    def sizes(self) -> Integers:
        return np.tile(
            np.bincount([before for before, _ in self._changes]), len(self.states.skills)
        )

    @cached_property
    def factors(self) -> Integers:
        skills = len(self.states.skills)
        if len(self.states) < 2**skills:
            raise InputError(
                'Under a hierarchy skills cannot move independently: use transitions="whole".'
            )
        position = np.zeros((2, 2), np.int64)
        position[tuple(np.transpose(self._changes))] = np.arange(len(self._changes))
        before, after = self.states.table[self.moves.T]
        return position[before, after] + len(self._changes) * np.arange(skills)

    @property
    def names(self) -> list[Name]:
        return [(skill, f"{a} to {b}") for skill in self.states.skills for a, b in self._changes]

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Over half stay put."""
        stays = np.tile([a == b for a, b in self._changes], len(self.states.skills))
        weights = np.ones(len(stays)) if rng is None else rng.gamma(2, size=len(stays))
        return (self.normalised(weights) + stays) / 2

    def named(self, parameters: Floats) -> dict[str, Floats]:
        by_skill = parameters.reshape(*parameters.shape[:-1], -1, len(self._changes))
        return {"gain": by_skill[..., 1], "loss": by_skill[..., 2] * self.forgetting}
