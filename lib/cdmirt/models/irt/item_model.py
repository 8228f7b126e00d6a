"""Logistic items: P(right answer to item j) = g[j] + (1 - g[j]) * logistic(a[j] @ theta + d[j]).

Their parameters are a table of items by [a | d | g]. An item model says which entries it
estimates, and the rest are held at [Q | 0 | 0]. The free vector has the estimated entries row by
row, with g as its logit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.models.estimation.ascent import Point
from cdmirt.models.irt.prior import Prior
from cdmirt.models.model import Floats

A, D, G = slice(-2), -2, -1  # the table's columns
NO_GUESSING = 0.002  # a smaller g counts as 0, which its logit can only approach
STIFFNESS = 1e4  # of the penalty that holds a free rotation at its constraint


def item_table(a: NDArray[Any], d: ArrayLike, g: ArrayLike) -> Floats:
    """[a | d | g], where `d` and `g` may be one number for all items."""
    table = np.empty((len(a), a.shape[1] + 2))
    table[:, A], table[:, D], table[:, G] = a, d, g
    return table


def column_names(blueprint: Blueprint) -> list[str]:
    return [*(f"a_{skill}" for skill in blueprint.skills), "d", "g"]


def success(skills: Floats, table: Floats) -> Floats:
    """The item response function: (..., skills) to (..., items)."""
    return table[:, G] + (1 - table[:, G]) * expit(skills @ table[:, A].T + table[:, D])


@dataclass(frozen=True)
class ItemModel(ABC):
    """Which entries of the table are estimated, and how."""

    prior: Prior | None = field(default_factory=Prior)
    starts: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"`prior` must be a cdmirt.Prior or None, not {self.prior!r}.")
        if self.starts is not None:
            check_count("starts", self.starts, 1)

    @abstractmethod
    def estimated(self, q: NDArray[np.int8]) -> NDArray[np.bool_]:
        """A mask over the table."""


class Items:
    """An item model's parameters on one test."""

    def __init__(self, model: ItemModel, blueprint: Blueprint) -> None:
        self.prior, self.blueprint, self.q = model.prior, blueprint, blueprint.q
        self.estimated = model.estimated(self.q)
        self.held = item_table(self.q, 0, 0)
        self.item, self.column = np.nonzero(self.estimated)  # of each free parameter
        self.size = len(self.item)
        self.is_guess = self.column > self.q.shape[1]
        self.slots = np.full(self.held.shape, -1)  # each entry's place in the free vector
        self.slots[self.estimated] = np.arange(self.size)
        # A held slope gives its skill a unit. Without one, the distribution must.
        self.sets_unit = (self.q > self.estimated[:, A]).any(axis=0)
        # Where only intercepts are estimated, each skill's sum score is sufficient.
        self.scoring = self.q if (self.column == self.q.shape[1]).all() else None

    def unpack(self, x: Floats) -> Floats:
        table = self.held.copy()
        table[self.estimated] = np.where(self.is_guess, expit(x), x)
        return table

    def pack(self, table: Floats) -> Floats:
        entries = table[self.estimated]
        return np.where(self.is_guess, logit(entries.clip(1e-12, 1 - 1e-12)), entries)

    def names(self) -> list[tuple[str, str]]:
        items, columns = self.blueprint.items, column_names(self.blueprint)
        return [(items[j], columns[c]) for j, c in zip(self.item, self.column, strict=True)]

    def on_boundary(self, x: Floats) -> NDArray[np.bool_]:
        return self.is_guess & (x < logit(NO_GUESSING))

    def start(self, proportion_right: Floats, rng: np.random.Generator | None) -> Floats:
        """Moderate slopes, random given `rng`, and intercepts that suit the data."""
        a = self.q / self.q.sum(axis=1, keepdims=True) ** 0.75
        a *= 1 + 0.02 * np.cos(np.arange(a.size)).reshape(a.shape)  # off any symmetric saddle
        if rng is not None:
            a *= rng.lognormal(0, 0.5, a.shape)
        g = 0.15 * self.estimated[:, G]
        solved = ((proportion_right - g) / (1 - g)).clip(0.1 * self.estimated[:, G])
        # Averaging over N(0, 1) shrinks a logit by about 1.2.
        return self.pack(item_table(a, 1.2 * logit(solved), g))

    def log_prior(self, x: Floats) -> Point:
        location, precision = self._normal_prior
        gradient = precision @ (location - x)
        return Point(x, 0.5 * float((x - location) @ gradient), gradient, precision)

    @cached_property
    def nested_skills(self) -> list[tuple[int, int]]:
        """Pairs (inner, outer) where every item of the inner skill has a free slope on the outer.

        Adding a multiple of the outer skill to the inner one then changes nothing observable.
        """
        inside = self.q.T.astype(int) @ ~self.estimated[:, A] == 0
        return [(int(k), int(m)) for k, m in np.argwhere(inside) if k != m]

    @cached_property
    def _normal_prior(self) -> tuple[Floats, Floats]:
        """Its location and precision, with the constraints that identify nested skills."""
        location, precision = np.zeros(self.size), np.zeros((self.size, self.size))
        if prior := self.prior:
            kind = (self.column - self.q.shape[1] + 1).clip(0)  # slope, intercept or guess
            location = np.array([prior.slope_mean, 0, logit(prior.guess_mode)])[kind]
            sd = np.array([prior.slope_sd, prior.intercept_sd, prior.guess_sd])[kind]
            np.fill_diagonal(precision, sd**-2.0)
            for slopes in self.slots[self.estimated[:, A].sum(axis=1) > 1, A]:
                free = slopes[slopes >= 0]
                centring = np.eye(len(free)) - 1 / len(free)
                precision[free[:, None], free] += centring / prior.split_sd**2
        for inner, outer in self.nested_skills:
            difference = 1.0 * (self.column == inner) - (self.column == outer)
            contrast = difference * self.q[self.item, inner]
            precision += STIFFNESS * np.outer(contrast, contrast) / self.q[:, inner].sum()
        return location, precision
