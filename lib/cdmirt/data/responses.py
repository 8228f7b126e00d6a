"""Scored responses of persons to items at one or more times, with their Q-matrix."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.cells import fold
from cdmirt.data.errors import InputError, listing

MISSING = -1
MAX_SCORE = 20
_BY_PERSON = ("y", "persons", "forms", "group", "weights")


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
            _whole_numbers("maxima", self.maxima, q.shape[:1], 1, MAX_SCORE)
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


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """A data set, as `cdmirt.read` returns it. `print` shows what was understood.

    Parameters
    ----------
    y : ndarray of int8, (persons, times, items)
        The scores, from 0 up, and -1 for no response.
    blueprint : Blueprint
        The Q-matrix, and the names of the items, skills, times and groups.
    persons : ndarray, (persons,)
        Labels, in the order of the input.
    forms : ndarray, (persons, times), optional
        The labels of the test forms, where the input named them.
    notes : tuple of str
        What the reader inferred, left out or found odd.
    group : ndarray of int, (persons,), optional
        Positions in `blueprint.groups`, if there are several.
    weights : ndarray, (persons,), optional
        Sampling weights. They are rescaled to a mean of 1.

    Examples
    --------
    >>> Responses(np.array([[[1, -1]]]), Blueprint.of([[1], [1]]), np.array(["Ada"]))
    Responses(1 persons, 2 items, 1 skill(s), 1 time(s), 50% of cells empty)
    """

    y: NDArray[np.int8]
    blueprint: Blueprint
    persons: NDArray[Any]
    forms: NDArray[Any] | None = None
    notes: tuple[str, ...] = ()
    group: NDArray[np.intp] | None = None
    weights: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        # The kernels index by these arrays, and check no bounds.
        if not isinstance(self.blueprint, Blueprint) or np.ndim(self.persons) != 1:
            raise InputError("Responses need a Blueprint, and an array of labels for the persons.")
        shape = (len(self.persons), len(self.times), len(self.items))
        y = _whole_numbers("y", self.y, shape, MISSING, max(self.blueprint.maxima, default=1))
        if self.blueprint.maxima and (over := (y > self.blueprint.top).any(axis=(0, 1))).any():
            raise InputError(
                f"Scores pass the maximum of {listing(np.compress(over, self.items))}."
            )
        object.__setattr__(self, "y", y.astype(np.int8, copy=False))
        if self.forms is not None and np.shape(self.forms) != shape[:2]:
            raise InputError(f"`forms` must have the shape {shape[:2]}, persons by times.")
        groups = len(self.blueprint.groups)
        if self.group is not None or groups > 1:
            group = _whole_numbers("group", self.group, shape[:1], 0, groups - 1)
            object.__setattr__(self, "group", group.astype(np.intp, copy=False))
        if self.weights is not None:
            object.__setattr__(self, "weights", _sampling_weights(self.weights, self.persons))

    @property
    def steps(self) -> Responses:
        """Right-or-wrong responses to the steps up each score. A step not reached is missing."""
        if not self.blueprint.maxima:
            return self
        item, step = self.blueprint.step_of
        score = self.y[..., item]
        y = np.where(score >= step - 1, score >= step, np.int8(MISSING))
        return replace(self, y=y, blueprint=self.blueprint.steps)

    @property
    def q_matrix(self) -> pd.DataFrame:
        return self.blueprint.q_matrix

    @property
    def items(self) -> tuple[str, ...]:
        return self.blueprint.items

    @property
    def skills(self) -> tuple[str, ...]:
        return self.blueprint.skills

    @property
    def times(self) -> tuple[Hashable, ...]:
        return self.blueprint.times

    @property
    def observed(self) -> NDArray[np.bool_]:
        """(persons, times, items): where there is a response."""
        return self.y != MISSING

    @property
    def n_answering(self) -> int:
        """The number of persons with a response."""
        complete = self.y.min(initial=0) > MISSING  # far quicker to tell
        return len(self.y) if complete else int(self.observed.any(axis=(1, 2)).sum())

    @property
    def n_sittings(self) -> int:
        """The number of persons and times with a response."""
        return int(self.observed.any(axis=2).sum())

    @property
    def members(self) -> list[NDArray[np.intp]]:
        """For each group, the positions of its persons."""
        if self.group is None:
            return [np.arange(len(self.y))]
        return [np.flatnonzero(self.group == g) for g in range(len(self.blueprint.groups))]

    def at_times(self, labels: Iterable[Hashable]) -> Responses:
        """The occasions with these labels, in their order in time."""
        kept = sorted({self.blueprint.time_index(label) for label in labels})
        if not kept:
            raise InputError(f"Name at least one of the times {listing(self.times)}.")
        blueprint = replace(
            self.blueprint,
            times=tuple(self.times[t] for t in kept),
            time_values=tuple(self.blueprint.time_values[t] for t in kept),
            unnamed=tuple(kind for kind in self.blueprint.unnamed if kind != "times"),
        )
        forms = None if self.forms is None else self.forms[:, kept]
        return replace(self, y=self.y.take(kept, axis=1), blueprint=blueprint, forms=forms)

    def take(self, rows: NDArray[Any]) -> Responses:
        """The persons at these positions, or under this mask."""
        by_person = {name: getattr(self, name) for name in _BY_PERSON}
        taken: dict[str, Any] = {k: v[rows] for k, v in by_person.items() if v is not None}
        return replace(self, **taken)

    def with_groups(self, labels: ArrayLike) -> Responses:
        """The same responses, with each person in the group of that label."""
        names, group = np.unique(np.asarray(labels, str), return_inverse=True)
        blueprint = replace(self.blueprint, groups=tuple(names.tolist()))
        return replace(self, blueprint=blueprint, group=group if len(names) > 1 else None)

    def with_q(self, q_matrix: pd.DataFrame | ArrayLike) -> Responses:
        """The same responses under another Q-matrix: a DataFrame indexed by item, or an array."""
        if not isinstance(q_matrix, pd.DataFrame):
            other = Blueprint.of(q_matrix)
            if len(other.items) != len(self.items):
                raise InputError(
                    f"The Q-matrix has {len(other.items)} rows for {len(self.items)} items."
                )
            skills = self.skills if len(other.skills) == len(self.skills) else other.skills
            q_matrix = pd.DataFrame(other.q, list(self.items), list(skills))
        q_matrix = q_matrix.rename(index=str)
        if odd := sorted(set(q_matrix.index) ^ set(self.items)):
            raise InputError(f"The items {listing(odd)} are not in both the data and the Q-matrix.")
        other = Blueprint.of(q_matrix.loc[list(self.items)])
        return replace(self, blueprint=replace(self.blueprint, q=other.q, skills=other.skills))

    def to_frame(self) -> pd.DataFrame:
        """A row per person and time, as `cdmirt.read` takes it; missing responses are NA."""
        persons, times, items = self.y.shape
        y = self.y.reshape(-1, items)
        keys: dict[str, Any] = {"person": np.repeat(self.persons, times)}
        if times > 1:
            keys["time"] = np.tile(pd.Index(self.times), persons)
        if self.forms is not None:
            keys["form"] = self.forms.ravel()
        cells = pd.DataFrame(y, columns=list(self.items), dtype="Int8").mask(y == MISSING)
        return pd.concat([pd.DataFrame(keys), cells], axis=1)

    def aligned_to(self, blueprint: Blueprint) -> Responses:
        """These responses in a fitted model's order of items and times; the rest are missing.

        Items and times match by name. Without names they match by position, and only if the model
        has just as many. The two Q-matrices must agree.
        """
        if self.blueprint is blueprint:
            return self
        columns, times = self.blueprint._items_in(blueprint), self.blueprint._times_in(blueprint)
        self.blueprint._check_skills(blueprint, columns)
        y = np.full((len(self.y), len(blueprint.times), len(blueprint.items)), MISSING, np.int8)
        y[:, times[:, None], columns] = self.y
        forms = None
        if self.forms is not None:
            forms = np.full(y.shape[:2], "", self.forms.dtype)
            forms[:, times] = self.forms
        return replace(self, y=y, blueprint=blueprint, forms=forms, group=self._among(blueprint))

    def _among(self, blueprint: Blueprint) -> NDArray[np.intp] | None:
        """Each person's position among a fitted model's groups."""
        if len(blueprint.groups) == 1:
            return None
        positions = pd.Index(blueprint.groups).get_indexer(pd.Index(self.blueprint.groups))
        if (positions < 0).any():
            raise InputError(
                f"The model describes the groups {listing(blueprint.groups)}. Say which of them "
                "each person is in, with `data.with_groups(labels)`."
            )
        return positions.repeat(len(self.y)) if self.group is None else positions[self.group]

    def __str__(self) -> str:
        seen = self.observed
        lines = [
            f"{len(self.persons):,} persons: {listing(self.persons[:4])}"
            + (", ..." if len(self.persons) > 4 else ""),
            f"{len(self.items):,} items: {listing(self.items)}",
            f"{len(self.skills)} skill(s): {listing(self.skills, 64)}",
            f"{len(self.times)} times, in order: {listing(self.times, 100)}"
            if len(self.times) > 1
            else "1 time",
            f"{seen.sum():,} responses; {seen.size - seen.sum():,} missing",
        ]
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        persons, times, items = self.y.shape
        return (
            f"Responses({persons:,} persons, {items} items, {len(self.skills)} skill(s), "
            f"{times} time(s), {1 - self.observed.mean():.0%} of cells empty)"
        )


def _whole_numbers(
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


def _sampling_weights(values: ArrayLike, persons: NDArray[Any]) -> NDArray[np.float64]:
    weights = np.asarray(values, np.float64)
    if weights.shape != persons.shape:
        raise InputError(f"`weights` must have one number for each of the {len(persons)} persons.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"The weight is negative or missing for the persons {listing(persons[bad])}."
        )
    if not weights.any():
        raise InputError("Every weight is 0.")
    return weights / weights.mean()


def constant_items(data: Responses) -> list[str]:
    """Sentences on the items whose answers do not vary, and on scores that nobody got."""
    top = data.blueprint.top
    used = np.array([(data.y == score).any(axis=(0, 1)) for score in range(top.max() + 1)])
    right, wrong = used[1:].any(axis=0), used[0]
    unused = [
        f"{score} on {data.items[j]}"
        for j in np.flatnonzero((top > 1) & right)
        for score in np.flatnonzero(~used[: top[j] + 1, j])
    ]
    kinds = {
        "Everyone answered {} rightly": right & ~wrong & (top == 1),
        "Everyone answered {} wrongly": wrong & ~right,
        "Nobody answered {}": ~right & ~wrong,
    }
    notes = [
        f"{who.format(listing(np.array(data.items)[found]))}, which says nothing about the skills."
        for who, found in kinds.items()
        if found.any()
    ]
    if unused:
        notes.append(f"Nobody scored {listing(unused)}, so a model makes that all but impossible.")
    return notes


def check_responses(data: object) -> Responses:
    """Refuse a raw table where a data set belongs."""
    if not isinstance(data, Responses):
        raise InputError(
            f"The data are a {type(data).__name__}. Pass them through "
            "`cdmirt.read(responses, q_matrix)` first."
        )
    return data
