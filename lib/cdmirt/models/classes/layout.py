"""Mastery patterns, and how an item model sorts them into groups that succeed alike."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Blueprint
from cdmirt.kernels import class_items
from cdmirt.kernels.classes import TILE
from cdmirt.kernels.lanes import LANES
from cdmirt.models.model import Floats
from cdmirt.models.records import Stored

MAX_SKILLS = 16
MAX_CELLS = 2**24  # items times patterns
TIE = 1e-7  # chances of success this close are equal

Integers = NDArray[np.int64]
Rule = Literal["all", "any", "saturated", "identity", "logit", "log"]
LINKS = {"identity": class_items.IDENTITY, "logit": class_items.LOGIT, "log": class_items.LOG}


@cache
def patterns(skills: int) -> Integers:
    """(2^skills, skills): the binary numbers in order, first skill most significant."""
    bits = np.arange(2**skills)[:, None] >> np.arange(skills)[::-1] & 1
    bits.flags.writeable = False
    return bits


def pattern_labels(skills: int) -> list[str]:
    return [format(number, f"0{skills}b") for number in range(2**skills)]


def pattern_numbers(mastery: NDArray[Any]) -> Integers:
    """The inverse of `patterns`: (..., skills) to (...)."""
    return mastery.astype(np.int64) @ (1 << np.arange(mastery.shape[-1])[::-1])


def allowed_moves(skills: int) -> NDArray[np.bool_]:
    """(from, to): the transitions that lose no skill."""
    numbers = np.arange(2**skills)
    return numbers[:, None] & numbers == numbers[:, None]


def link(p: Floats, rule: Rule) -> Floats:
    """Probabilities on the scale where the rule adds effects."""
    if rule == "logit":
        return np.log(p / (1 - p))
    return np.log(p) if rule == "log" else p


def inverse_link(eta: Floats, rule: Rule) -> Floats:
    if rule == "logit":
        return (1 + np.tanh(eta / 2)) / 2
    return np.exp(eta) if rule == "log" else eta


@dataclass(frozen=True, eq=False)
class Parameters(
    Stored,
    kind="class parameters",
    keys={
        "blueprint": "blueprint",
        "success": "success",
        "initial": "initial",
        "transition": "transition",
        "sample": "sample",
    },
):
    """The values of a latent-class model."""

    blueprint: Blueprint
    success: Floats  # (groups,) item by item
    initial: Floats  # (patterns,)
    transition: Floats  # (patterns, patterns); (0, 0) for one time
    sample: dict[str, Floats] = field(default_factory=dict)  # posterior draws of those three


@dataclass(frozen=True, eq=False)
class Layout:
    """An item model on a Q-matrix.

    An item's groups are the patterns of the skills that it requires, or under the rules "all" and
    "any" just two. At one time, patterns that are in the same group on every item form one class.
    """

    blueprint: Blueprint
    rule: Rule

    def __post_init__(self) -> None:
        items, skills = self.blueprint.q.shape
        if skills > MAX_SKILLS:
            raise InputError(
                f"Binary-skill models take at most {MAX_SKILLS} skills; the Q-matrix has {skills}."
            )
        if items << skills > MAX_CELLS:
            raise InputError(
                f"With {skills} skills, binary-skill models take at most {MAX_CELLS >> skills:,} "
                f"items; the Q-matrix has {items:,}."
            )
        if not self.required.all():
            idle = np.array(self.blueprint.items)[self.required == 0]
            raise InputError(f"The Q-matrix gives the items {listing(idle)} no skill.")

    @property
    def skills(self) -> int:
        return len(self.blueprint.skills)

    @property
    def times(self) -> int:
        return len(self.blueprint.times)

    @cached_property
    def required(self) -> Integers:
        """(items,) the number of skills."""
        return self.blueprint.q.sum(axis=1, dtype=np.int64)

    @cached_property
    def bits(self) -> Integers:
        """(items,) an item has 2^bits groups."""
        return np.ones_like(self.required) if self.rule in ("all", "any") else self.required

    @cached_property
    def first(self) -> Integers:
        """(items + 1,) where each item's groups begin."""
        return np.concatenate([[0], np.cumsum(1 << self.bits)])

    @cached_property
    def groups(self) -> int:
        return int(self.first[-1])

    @cached_property
    def item_of(self) -> Integers:
        """(groups,)"""
        return np.repeat(np.arange(len(self.bits)), 1 << self.bits)

    @cached_property
    def level(self) -> Floats:
        """(groups,) the share of its item's skills that a group has."""
        number = np.arange(self.groups) - self.first[self.item_of]
        return patterns(int(self.bits.max())).sum(axis=1)[number] / self.bits[self.item_of]

    @property
    def item_parameters(self) -> Integers:
        """(items,) the number of free parameters."""
        return self.bits + 1 if self.rule in LINKS else 1 << self.bits

    @property
    def n_params(self) -> int:
        """By the usual convention, which counts every pattern and every possible transition."""
        return int(self.item_parameters.sum()) + (2 if self.times == 1 else 3) ** self.skills - 1

    @cached_property
    def group(self) -> NDArray[np.uint32]:
        """(items, patterns) the group of each pattern."""
        q = self.blueprint.q
        number = (q * 2.0 ** (self.required[:, None] - q.cumsum(axis=1))) @ patterns(self.skills).T
        if self.rule == "all":
            number = number == number[:, -1:]
        elif self.rule == "any":
            number = number > 0
        return (number + self.first[:-1, None]).astype(np.uint32)

    @cached_property
    def alike(self) -> Integers:
        """(patterns,) labels from 0, equal for patterns that no item tells apart."""
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(key.tobytes(), len(seen)) for key in self.group.T])

    @cached_property
    def class_of(self) -> Integers:
        """(patterns,) A chain keeps every pattern, since alike ones may move on differently."""
        return self.alike if self.times == 1 else np.arange(2**self.skills)

    @cached_property
    def class_group(self) -> NDArray[np.uint32]:
        """(items, classes)"""
        return self.group.take(np.unique(self.class_of, return_index=True)[1], axis=1)

    @cached_property
    def edges(self) -> tuple[Integers, Integers]:
        """The pairs of groups of an item in which the second has one more skill."""
        number = np.arange(self.groups) - self.first[self.item_of]
        upper, bit = np.nonzero(number[:, None] >> np.arange(self.bits.max()) & 1)
        return upper - (1 << bit), upper

    def rises(self, success: Floats) -> Floats:
        """(edges,) what the one more skill adds to the chance of success."""
        return success[self.edges[1]] - success[self.edges[0]]

    def tied(self, success: Floats) -> NDArray[np.bool_]:
        """(groups,): as likely to succeed as a group that differs by one skill."""
        found = np.zeros(self.groups, bool)
        found[np.array(self.edges)[:, abs(self.rises(success)) < TIE]] = True
        return found

    def pack(self, success: Floats, initial: Floats, transition: Floats) -> Floats:
        """The kernels' flat vector of probabilities."""
        classes = self.class_group.shape[1]
        width = padded(classes)
        latent = np.zeros((1 if self.times == 1 else width + 1, width))
        latent[0, :classes] = np.bincount(self.class_of, initial)
        if self.times > 1:
            latent[1 : classes + 1, :classes] = transition
        return np.concatenate([1 - success, success, latent.ravel()])

    def unpack(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The inverse of `pack`. The patterns of a class share its probability equally."""
        sizes = np.bincount(self.class_of)
        latent = theta[2 * self.groups :].reshape(-1, padded(len(sizes)))[:, : len(sizes)]
        transition = latent[1 : len(sizes) + 1].copy() if self.times > 1 else np.empty((0, 0))
        return theta[self.groups : 2 * self.groups], (latent[0] / sizes)[self.class_of], transition


def padded(classes: int) -> int:
    """The kernels' width for this many classes."""
    if classes <= 256:
        return -(-classes // LANES) * LANES
    return (-(-classes // TILE) | 1) * TILE  # rows a power of two apart would evict each other
