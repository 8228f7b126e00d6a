"""Item models, and a test's items under them.

An item sorts the states into *reduced patterns*, each with one chance of success. The parameters of
a test are those chances, item by item.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.kernels.class_items import BOUND, saturated_step, wrong_and_right
from cdmirt.models.components.states import StateSpace, patterns
from cdmirt.models.estimation.component import Component, Coordinates

MAX_CELLS = 2**24  # items times states
TIE = 1e-7  # chances of success this close are equal


class ItemModel:
    """How the chance of success depends on an item's skills. By default it does so freely."""

    keywords: ClassVar[tuple[str, ...]] = ()  # of `with_parameters`, besides guess and slip

    def bits(self, required: Integers) -> Integers:
        """Items that require this many skills have 2^bits reduced patterns."""
        return required

    def reduce(self, mastered: NDArray[Any]) -> NDArray[Any]:
        """(items, states) reduced patterns, from the number of the pattern of an item's skills."""
        return mastered

    def n_params(self, bits: Integers, possible: Integers) -> Integers:
        """Of items that have this many `possible` reduced patterns."""
        return possible

    def link(self, p: Floats) -> Floats:
        """Probabilities on the scale where the model is linear."""
        return p

    def inverse_link(self, eta: Floats) -> Floats:
        return eta

    def slope(self, p: Floats) -> Floats:
        """The derivative of the inverse link, where it equals p."""
        return np.ones_like(p)

    def m_step(
        self, counts: Floats, first: Integers, bits: Integers, monotone: bool, success: Floats
    ) -> None:
        """Update `success` for the items that begin at `first`.

        Each reduced pattern takes its share of right answers, pooled by isotonic regression.
        """
        saturated_step(counts, first, bits, monotone, success)

    def coordinates(
        self, p: Floats, possible: Flags, tied: Flags, monotone: bool
    ) -> tuple[Floats, Floats, Flags]:
        """For one item: the map from coordinates to the link scale, their values and those held."""
        held = at_bound(p) | (tied & monotone)
        return np.eye(len(p))[:, possible], self.link(p)[possible], held[possible]

    def table(self, items: Items, own: Integers, success: Floats) -> dict[str, Floats]:
        """The parameters of the items `own` beyond guess and slip, and NaN where one has none."""
        return {}

    def given(self, items: Items, *values: Any) -> Floats:
        """Chances of success from the values of `keywords`."""
        raise NotImplementedError

    def from_row(self, row: pd.Series, skills: list[str]) -> Floats:
        """The inverse of `table`, for an item on these skills. NaN where the row does not say."""
        return np.full(1, np.nan)


def at_bound(success: Floats) -> Flags:
    return abs(success - 0.5) > 0.5 - 1.5 * BOUND


def _block_diagonal(blocks: Sequence[Floats]) -> Any:
    """As a sparse matrix. SciPy's own takes far longer over many small blocks."""
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
    places = np.vstack([np.argwhere(block) + corners[k] for k, block in enumerate(blocks)])
    entries = np.concatenate([block[block != 0] for block in blocks])
    return scipy.sparse.csc_array((entries, places.T), tuple(corners[-1]))


class ItemSet(Component):
    """A test's items, each with a chance of success for each of its reduced patterns."""

    def __init__(self, blueprint: Blueprint, states: StateSpace) -> None:
        self.blueprint, self.states = blueprint, states
        self.required = blueprint.q.sum(axis=1, dtype=np.int64)  # (items,) the number of skills
        self.anchored = np.zeros(len(self.required), bool)
        self._check()

    def _check(self) -> None:
        if len(self.required) * len(self.states) > MAX_CELLS:
            raise InputError(
                f"With {len(self.states.skills)} skills, this model takes at most "
                f"{MAX_CELLS // len(self.states):,} items; the Q-matrix has {len(self.required):,}."
            )
        if not self.required.all():
            idle = np.array(self.blueprint.items)[self.required == 0]
            raise InputError(f"The Q-matrix gives the items {listing(idle)} no skill.")

    def set_sizes(self, sizes: Integers) -> None:
        """Before any use: each item's number of reduced patterns."""
        self.first = np.concatenate([[0], np.cumsum(sizes)])  # (items + 1,)
        self.size = int(self.first[-1])
        self.item_of = np.arange(len(sizes)).repeat(sizes)  # (reduced patterns,)

    @property
    def length(self) -> int:
        """Of the vector of parameters."""
        return self.size

    @property
    @abstractmethod
    def reduced(self) -> NDArray[np.uint32]:
        """(items, states) the reduced pattern of each state, numbered through the test."""

    @property
    @abstractmethod
    def item_parameters(self) -> Integers:
        """(items,) the number of free parameters."""

    @abstractmethod
    def start(self, right: Floats, rng: np.random.Generator | None) -> Floats:
        """Items that discriminate, with these shares of `right` answers; random, given `rng`."""

    @abstractmethod
    def table(self, parameters: Floats, /) -> dict[str, Floats]:
        """The customary parameters, each (items,), and NaN for an item that does not have one."""

    @cached_property
    def alike(self) -> Integers:
        """(states,) labels from 0, equal for states that no item tells apart."""
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(key.tobytes(), len(seen)) for key in self.reduced.T])

    @cached_property
    def multinomial(self) -> Integers:
        return np.arange(2 * self.size) % self.size

    @property
    def n_params(self) -> int:
        return int(self.item_parameters.sum())


class Items(ItemSet):
    """Items on binary skills. `models` pairs each item model with the positions of its items."""

    def __init__(
        self,
        blueprint: Blueprint,
        states: StateSpace,
        models: Sequence[tuple[ItemModel, Integers]],
        monotone: bool,
    ) -> None:
        super().__init__(blueprint, states)
        self.models, self.monotone = models, monotone
        self.bits = np.empty_like(self.required)
        for model, own in models:
            self.bits[own] = model.bits(self.required[own])
        self.set_sizes(1 << self.bits)
        self.hold(np.full(self.size, np.nan))

    def hold(self, known: Floats) -> None:
        """Before any use: fix the chances (reduced patterns,) that are not NaN, item by item."""
        self._known, self.anchored = known, ~np.isnan(known[self.first[:-1]])
        free = [(model, own[~self.anchored[own]]) for model, own in self.models]
        self._steps = [(model.m_step, self.first[own], self.bits[own]) for model, own in free]

    # How the items sort the states

    @cached_property
    def places(self) -> Integers:
        """(items, skills) the number of the pattern with that required skill alone, or 0."""
        q = self.blueprint.q
        return q * (1 << (self.required[:, None] - q.cumsum(axis=1)))

    @cached_property
    def reduced(self) -> NDArray[np.uint32]:
        number = (1.0 * self.places) @ self.states.table.T
        for model, own in self.models:
            number[own] = model.reduce(number[own])
        return (number + self.first[:-1, None]).astype(np.uint32)

    @cached_property
    def possible(self) -> Flags:
        """(reduced patterns,) those that some state has. A hierarchy rules some out."""
        return np.bincount(self.reduced.ravel(), minlength=self.size) > 0

    @cached_property
    def level(self) -> Floats:
        """(reduced patterns,) the share of its item's skills that each has."""
        number = np.arange(self.size) - self.first[self.item_of]
        return patterns(int(self.bits.max())).sum(axis=1)[number] / self.bits[self.item_of]

    @cached_property
    def _neighbours(self) -> Integers:
        """(2, pairs) of an item's reduced patterns, in which the second has one more skill."""
        number = np.arange(self.size) - self.first[self.item_of]
        upper, bit = np.nonzero(number[:, None] >> np.arange(self.bits.max()) & 1)
        pairs = np.array([upper - (1 << bit), upper])
        return pairs[:, self.possible[pairs].all(axis=0)]

    def rises(self, success: Floats) -> Floats:
        """What one more skill adds to the chance of success, in every possible way."""
        return success[self._neighbours[1]] - success[self._neighbours[0]]

    def tied(self, success: Floats) -> Flags:
        """(reduced patterns,) as likely to succeed as one that differs by a skill."""
        found = np.zeros(self.size, bool)
        found[self._neighbours[:, abs(self.rises(success)) < TIE]] = True
        return found

    # As a component

    @cached_property
    def item_parameters(self) -> Integers:
        counts = np.add.reduceat(self.possible, self.first[:-1], dtype=np.int64)
        for model, own in self.models:
            counts[own] = model.n_params(self.bits[own], counts[own])
        return counts * ~self.anchored

    def start(self, right: Floats, rng: np.random.Generator | None) -> Floats:
        shift = 2 * self.level - 1
        if rng is not None:
            shift = shift * rng.uniform(0.5, 2, len(right))[self.item_of]
            shift += rng.uniform(-0.5, 0.5, self.size) + rng.uniform(-0.5, 0.5)
        odds = (right / (1 - right))[self.item_of] * np.exp(shift)
        success = np.where(np.isnan(self._known), odds / (1 + odds), self._known)
        counts = 100 * self.probabilities(success)
        for m_step, first, bits in self._steps:  # onto the monotone form of each model
            m_step(counts, first, bits, True, success)
        return success

    def probabilities(self, parameters: Floats) -> Floats:
        return wrong_and_right(parameters)

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        success = parameters.copy()
        for m_step, first, bits in self._steps:
            m_step(counts, first, bits, self.monotone, success)
        return success

    def on_each(self, method: str, values: Floats) -> Floats:
        """A link, inverse link or slope of values by reduced pattern, each under its own model."""
        if len(self.models) == 1:
            return getattr(self.models[0][0], method)(values)
        out = np.empty_like(values)
        for (model, _), own in zip(self.models, self._patterns_by_model, strict=True):
            out[own] = getattr(model, method)(values[own])
        return out

    @cached_property
    def _patterns_by_model(self) -> list[Integers]:
        return [np.flatnonzero(np.isin(self.item_of, own)) for _, own in self.models]

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        """An anchor, or an item that nobody answered, keeps its values, and has no coordinates."""
        tied, found = self.tied(parameters), {}
        for model, own in self.models:
            for j in own:
                at = slice(self.first[j], self.first[j + 1])
                found[j] = model.coordinates(
                    parameters[at], self.possible[at], tied[at], self.monotone
                )
        designs, values, held = zip(*(found[j] for j in sorted(found)), strict=True)
        answered = np.bincount(self.item_of, counts.reshape(2, -1).sum(axis=0)) > 0
        kept = (answered & ~self.anchored).repeat([len(own) for own in values])
        design, estimates = _block_diagonal(designs)[:, kept], np.concatenate(values)[kept]
        transposed, fixed = design.T, self.on_each("link", parameters) - design @ estimates

        def score(counts: Floats, p: Floats) -> Floats:
            by_chance = counts[self.size :] / p - counts[: self.size] / (1 - p)
            return transposed @ (by_chance * self.on_each("slope", p))

        def success(x: Floats) -> Floats:
            return self.on_each("inverse_link", design @ x + fixed)

        return Coordinates(estimates, np.concatenate(held)[kept], success, score)

    def table(self, success: Floats) -> dict[str, Floats]:
        table = {"guess": success[self.first[:-1]], "slip": 1 - success[self.first[1:] - 1]}
        if len(self.models) == 1:  # standard errors ask for it once for each parameter
            ((model, own),) = self.models
            return table | model.table(self, own, success)
        for model, own in self.models:
            for name, values in model.table(self, own, success).items():
                table.setdefault(name, np.full(len(self.bits), np.nan))[own] = values
        return table
