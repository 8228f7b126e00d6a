"""Maps from the latent vector u to the skills at each time.

u is made of blocks, each with an entry for every skill, and theta[t] = sum of w[t, b] * block b.
The first block is the skills at the first time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.models.records import Stored


@dataclass(frozen=True)
class TimeMap(Stored, ABC):
    """What the latent vector's entries mean."""

    @abstractmethod
    def weights(self, blueprint: Blueprint) -> Floats:
        """w, (times, blocks)."""

    @abstractmethod
    def names(self, blueprint: Blueprint) -> list[str]:
        """Of the latent vector's entries."""

    @abstractmethod
    def start(self, blocks: int) -> Floats:
        """A moderate covariance of the blocks, each scaled to a largest weight of 1."""

    def loadings(self, blueprint: Blueprint) -> Floats:
        """(times, skills, dimensions): theta = loadings @ u."""
        weights, skills = self.weights(blueprint), len(blueprint.skills)
        by_block = np.einsum("tb,km->tkbm", weights, np.eye(skills))
        return by_block.reshape(len(weights), skills, -1)


class Joint(TimeMap, kind="joint times"):
    """A block for each time. One time is a case of it."""

    def weights(self, blueprint: Blueprint) -> Floats:
        return np.eye(len(blueprint.times))

    def names(self, blueprint: Blueprint) -> list[str]:
        skills, times = blueprint.skills, blueprint.times
        return [f"{s} at {t}" if len(times) > 1 else s for t in times for s in skills]

    def start(self, blocks: int) -> Floats:
        return 0.6 + 0.4 * np.eye(blocks)


class Linear(TimeMap, kind="linear times"):
    """Baselines, then slopes per unit of time."""

    def weights(self, blueprint: Blueprint) -> Floats:
        elapsed = np.subtract(blueprint.time_values, blueprint.time_values[0])
        return np.column_stack([np.ones(len(elapsed)), elapsed])

    def names(self, blueprint: Blueprint) -> list[str]:
        return [f"{skill} {part}" for part in ("baseline", "slope") for skill in blueprint.skills]

    def start(self, blocks: int) -> Floats:
        return np.diag([1, 0.4])
