"""State spaces: explicit tables of the states that a person may be in, by skills."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError, listing
from cdmirt.models.records import Stored

MAX_SKILLS = 16


@cache
def patterns(skills: int) -> Integers:
    """(2^skills, skills): the binary numbers in order, first skill most significant."""
    bits = np.arange(2**skills)[:, None] >> np.arange(skills)[::-1] & 1
    bits.flags.writeable = False
    return bits


def pattern_numbers(mastery: NDArray[Any]) -> Integers:
    """The inverse of `patterns`: (..., skills) to (...)."""
    return mastery.astype(np.int64) @ (1 << np.arange(mastery.shape[-1])[::-1])


def labels_of(table: Integers) -> list[str]:
    """Each row's digits, such as "011"."""
    return (table + ord("0")).astype(np.uint32).view(f"U{table.shape[1]}").ravel().tolist()


@dataclass(frozen=True, eq=False)
class StateSpace:
    """Mastery patterns, in the order of their numbers."""

    table: Integers  # (states, skills)
    skills: tuple[str, ...]

    @classmethod
    def complete(cls, skills: tuple[str, ...]) -> StateSpace:
        if len(skills) > MAX_SKILLS:
            raise InputError(
                f"Binary-skill models take at most {MAX_SKILLS} skills; the Q-matrix has "
                f"{len(skills)}."
            )
        return cls(patterns(len(skills)), skills)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def labels(self) -> list[str]:
        return labels_of(self.table)

    def find(self, skills: NDArray[Any]) -> Integers:
        """The states of these skills: (..., skills) to (...)."""
        if skills.shape[-1:] != (len(self.skills),) or ((skills != 0) & (skills != 1)).any():
            raise InputError(f"The model takes {len(self.skills)} skill(s), each 0 or 1.")
        state = np.full(2 ** len(self.skills), -1)
        state[pattern_numbers(self.table)] = np.arange(len(self))
        found = state[pattern_numbers(skills)]
        if (found < 0).any():
            raise InputError("The hierarchy rules out some of these mastery patterns.")
        return found

    def scores(self, reference: Floats) -> Floats:
        """(states, skills) on any scale that the `reference` probabilities set: here 0 or 1."""
        return self.table.astype(float)

    def moves(self, forgetting: bool) -> Integers:
        """(moves, 2): the possible pairs of states, from and to, in order."""
        keeps = (self.table[:, None] <= self.table).all(axis=2)
        return np.argwhere(keeps | forgetting)


@dataclass(frozen=True)
class Hierarchy(Stored, kind="hierarchy", keys={"prerequisites": "prerequisites"}):
    """Skills that cannot be mastered before others: a `structure` for any CDM.

    A pattern in which a skill is mastered and a prerequisite is not has probability 0. Each other
    pattern has a probability of its own.

    Parameters
    ----------
    prerequisites : dict
        For each skill that has any, the skills that come first.

    References
    ----------
    Templin, J. & Bradshaw, L. (2014). Hierarchical diagnostic classification models.
    *Psychometrika, 79*, 317-339.

    Examples
    --------
    >>> order = cm.Hierarchy({"cohesive": ["lexical"], "morphosyntactic": ["cohesive"]})
    >>> list(cm.GDINA(structure=order).fit(cm.datasets.ecpe()).patterns.index)
    ['000', '001', '011', '111']
    """

    prerequisites: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        if not isinstance(self.prerequisites, Mapping):
            raise InputError('A hierarchy is a dict of prerequisites, such as {"B": ["A"]}.')
        named = {str(skill): _names(first) for skill, first in self.prerequisites.items()}
        object.__setattr__(self, "prerequisites", named)
        try:
            TopologicalSorter(named).prepare()
        except CycleError as circle:
            raise InputError(
                f"The prerequisites go round in a circle: {' before '.join(circle.args[1])}."
            ) from None

    def __hash__(self) -> int:
        return hash(frozenset(self.prerequisites.items()))

    def restrict(self, states: StateSpace) -> StateSpace:
        """The states that this hierarchy allows."""
        pairs = [(skill, first) for skill, own in self.prerequisites.items() for first in own]
        if unknown := {*self.prerequisites, *(first for _, first in pairs)} - {*states.skills}:
            raise InputError(
                f"The hierarchy names {listing(sorted(unknown))}, but the skills are "
                f"{listing(states.skills, MAX_SKILLS)}."
            )
        has = dict(zip(states.skills, states.table.T, strict=True))
        allowed = np.ones(len(states), bool)
        for skill, first in pairs:
            allowed &= has[skill] <= has[first]
        return StateSpace(states.table[allowed], states.skills)


def _names(skills: Any) -> tuple[str, ...]:
    several = isinstance(skills, Iterable) and not isinstance(skills, str)
    return tuple(map(str, skills if several else [skills]))
