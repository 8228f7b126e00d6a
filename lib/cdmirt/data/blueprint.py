"""What a test measures and when, and how one test's items and times match another's."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.cells import fold
from cdmirt.data.errors import InputError, listing

MAX_SCORE = 20


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a test measures and when: everything about a data set but its persons.

    Parameters
    ----------
    q : ndarray of 0 and 1, (items, skills)
        The Q-matrix.
    items, skills : tuple of str
        The names of its rows and columns.
    times, time_values : tuple
        The labels of the times, earliest first, and their spacing, for linear growth.
    groups : tuple of str
        The populations, each with its own distribution of skills.
    unnamed : tuple of str
        "items" or "times", where the input gave no names and these only count positions.
    maxima : tuple of int
        Each item's highest score. Empty if all are right or wrong.
    testlets : tuple of str
        Each item's passage, or "" for an item that stands alone. Empty if all do.

    Examples
    --------
    >>> Blueprint.of([[1, 0], [1, 1]]).skills
    ('skill1', 'skill2')
    """

    q: NDArray[np.int8]
    items: tuple[str, ...]
    skills: tuple[str, ...]
    times: tuple[Hashable, ...] = (1,)
    time_values: tuple[float, ...] = (1.0,)
    groups: tuple[str, ...] = ("all",)
    unnamed: tuple[str, ...] = ()
    maxima: tuple[int, ...] = ()
    testlets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        q = np.asarray(self.q)
        if q.shape != (len(self.items), len(self.skills)) or not ((q == 0) | (q == 1)).all():
            raise InputError("The Q-matrix must be a table of 0 and 1, items by skills.")
        object.__setattr__(self, "q", q.astype(np.int8, copy=False))
        for kind in ("items", "skills", "times", "groups"):
            names = getattr(self, kind)
            if not 0 < len(set(names)) == len(names):
                raise InputError(f"The {kind} need a name each, all different: {listing(names)}.")
        steps = pairwise((-math.inf, *self.time_values, math.inf))
        if len(self.time_values) != len(self.times) or not all(a < b for a, b in steps):
            raise InputError("`time_values` must hold a number for each time, in rising order.")
        if self.maxima:
            whole_numbers("maxima", self.maxima, q.shape[:1], 1, MAX_SCORE)
        if len(self.testlets) not in (0, len(q)):
            raise InputError("`testlets` must have a label for each item.")

    @property
    def top(self) -> NDArray[np.int64]:
        """(items,) the highest scores."""
        return np.array(self.maxima) if self.maxima else np.ones(len(self.items), np.int64)

    @property
    def passages(self) -> dict[str, NDArray[np.intp]]:
        """The positions of the items of each testlet that has several."""
        labels = np.array(self.testlets)
        found = {name: np.flatnonzero(labels == name) for name in self.testlets if name}
        return {name: items for name, items in found.items() if len(items) > 1}

    @cached_property
    def steps(self) -> Blueprint:
        """The test with an item for each step up a score, such as "R1 step 2"; see `Responses`."""
        if not self.maxima:
            return self
        item, step = self.step_of
        names = [
            f"{self.items[j]} step {k}" if self.maxima[j] > 1 else self.items[j]
            for j, k in zip(item, step, strict=True)
        ]
        testlets = tuple(self.testlets[j] for j in item) if self.testlets else ()
        return replace(self, q=self.q[item], items=tuple(names), maxima=(), testlets=testlets)

    @property
    def step_of(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each (steps,): the position of the step's item, and the score that it leads to."""
        item = np.arange(len(self.items)).repeat(self.top)
        return item, np.arange(len(item)) - item.searchsorted(item) + 1

    @classmethod
    def of(cls, q_matrix: pd.DataFrame | ArrayLike, n_times: int = 1) -> Blueprint:
        """From a Q-matrix: a DataFrame indexed by item, or an array, which gets numbered names."""
        q = np.asarray(q_matrix)
        if q.ndim != 2:
            raise InputError("The Q-matrix must be a table of 0 and 1, items by skills.")
        if isinstance(q_matrix, pd.DataFrame):
            items, skills = tuple(map(str, q_matrix.index)), tuple(map(str, q_matrix.columns))
        else:
            items = tuple(f"item{j + 1}" for j in range(q.shape[0]))
            skills = tuple(f"skill{k + 1}" for k in range(q.shape[1]))
        times = tuple(range(1, n_times + 1))
        named = isinstance(q_matrix, pd.DataFrame) and items != tuple(map(str, range(len(q))))
        unnamed = ("times",) if named else ("items", "times")
        return cls(q, items, skills, times, tuple(map(float, times)), unnamed=unnamed)

    @property
    def q_matrix(self) -> pd.DataFrame:
        """The Q-matrix, labelled."""
        return pd.DataFrame(self.q, pd.Index(self.items, name="item"), list(self.skills))

    def time_index(self, label: Hashable) -> int:
        """The position of the time with this label."""
        names = [fold(time) for time in self.times]
        if fold(label) not in names:
            raise InputError(f"There is no time {label!r}. The times are {listing(self.times)}.")
        return names.index(fold(label))

    def _items_in(self, fitted: Blueprint) -> NDArray[np.intp]:
        """The position of each item among a fitted model's."""
        if "items" in self.unnamed:
            if len(self.items) != len(fitted.items):
                raise InputError(
                    f"The data have {len(self.items)} items without names, and the model has "
                    f"{len(fitted.items)}. Name them as the model does: {listing(fitted.items)}."
                )
            return np.arange(len(self.items))
        position = {fold(item): j for j, item in enumerate(fitted.items)}
        if unknown := [item for item in self.items if fold(item) not in position]:
            raise InputError(
                f"The model has no parameters for the items {listing(unknown)}. "
                f"Its items are {listing(fitted.items)}."
            )
        return np.array([position[fold(item)] for item in self.items])

    def _times_in(self, fitted: Blueprint) -> NDArray[np.intp]:
        """The position of each time among a fitted model's."""
        if len(self.times) == len(fitted.times) == 1:
            return np.arange(1)
        if "times" not in self.unnamed:
            return np.array([fitted.time_index(time) for time in self.times])
        if len(self.times) != len(fitted.times):
            raise InputError(
                f"The data have {len(self.times)} time(s) without labels, and the model has "
                f"{listing(fitted.times)}. Add a time column that says which they are."
            )
        return np.arange(len(self.times))

    def _check_skills(self, fitted: Blueprint, rows: NDArray[np.intp]) -> None:
        """Refuse items that measure other skills than the model's items in these rows do."""
        if 1 in (len(self.skills), len(fitted.skills)):  # one overall skill contradicts nothing
            return
        names = [fold(skill) for skill in fitted.skills]
        for skill, column in zip(self.skills, self.q.T, strict=True):
            differs = fitted.q[rows] != column[:, None]
            nearest = differs.sum(axis=0).argmin()
            same = names.index(fold(skill)) if fold(skill) in names else nearest
            if differs[:, same].any():
                raise InputError(
                    f"The data's Q-matrix differs from the model's for the skill {skill}, at "
                    f"{listing(np.compress(differs[:, same], self.items))}. If these are the "
                    "model's items, read them with its Q-matrix, `model.blueprint.q_matrix`."
                )


def whole_numbers(
    name: str, values: ArrayLike | None, shape: tuple[int, ...], least: int, most: int
) -> NDArray[Any]:
    """The array, if it has this shape and its values are whole and within these bounds."""
    array = np.asarray(values)
    if array.shape != shape:
        raise InputError(f"`{name}` must have the shape {shape}, not {array.shape}.")
    whole = array.dtype.kind in "biu"
    if not whole or (array.size and (array.min() < least or array.max() > most)):
        raise InputError(f"`{name}` must be an array of integers from {least} to {most}.")
    return array
