"""Right-or-wrong responses of persons to items at one or more times, with their Q-matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.cells import key
from cdmirt.data.errors import InputError, listing

MISSING = -1


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a test measures and when: everything about a data set but its persons."""

    q: NDArray[np.int8]  # (items, skills)
    items: tuple[str, ...]
    skills: tuple[str, ...]
    times: tuple[Hashable, ...] = (1,)  # labels, earliest first
    time_values: tuple[float, ...] = (1.0,)  # their spacing, for linear growth
    groups: tuple[str, ...] = ("all",)  # populations, each with its own distribution of skills

    @classmethod
    def of(cls, q_matrix: pd.DataFrame | ArrayLike, n_times: int = 1) -> Blueprint:
        """From a Q-matrix: a DataFrame indexed by item, or an array, which gets numbered names."""
        q = np.asarray(q_matrix)
        if q.ndim != 2 or not np.isin(q, (0, 1)).all():
            raise InputError("The Q-matrix must be a table of 0 and 1, items by skills.")
        if isinstance(q_matrix, pd.DataFrame):
            items, skills = tuple(map(str, q_matrix.index)), tuple(map(str, q_matrix.columns))
        else:
            items = tuple(f"item{j + 1}" for j in range(q.shape[0]))
            skills = tuple(f"skill{k + 1}" for k in range(q.shape[1]))
        times = tuple(range(1, n_times + 1))
        return cls(q.astype(np.int8), items, skills, times, tuple(map(float, times)))

    @property
    def q_matrix(self) -> pd.DataFrame:
        """The Q-matrix, labelled."""
        return pd.DataFrame(self.q, pd.Index(self.items, name="item"), list(self.skills))

    def time_index(self, label: Hashable) -> int:
        """The position of the time with this label."""
        names = [key(time) for time in self.times]
        if key(label) not in names:
            raise InputError(f"There is no time {label!r}. The times are {listing(self.times)}.")
        return names.index(key(label))


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """A data set, as `cdmirt.read` returns it."""

    y: NDArray[np.int8]  # (persons, times, items): 1, 0 or MISSING
    blueprint: Blueprint
    persons: NDArray[Any]  # labels, in the order of the input
    forms: NDArray[Any] | None = None  # (persons, times) labels, where the input named them
    notes: tuple[str, ...] = ()  # what the reader set aside or found odd
    group: NDArray[np.intp] | None = None  # (persons,) positions in `blueprint.groups`, if several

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

    def at_times(self, labels: Iterable[Hashable]) -> Responses:
        """The occasions with these labels, in their order in time."""
        kept = sorted({self.blueprint.time_index(label) for label in labels})
        if not kept:
            raise InputError(f"Name at least one of the times {listing(self.times)}.")
        blueprint = replace(
            self.blueprint,
            times=tuple(self.times[t] for t in kept),
            time_values=tuple(self.blueprint.time_values[t] for t in kept),
        )
        forms = None if self.forms is None else self.forms[:, kept]
        return replace(self, y=self.y.take(kept, axis=1), blueprint=blueprint, forms=forms)

    def take(self, rows: NDArray[Any]) -> Responses:
        """The persons at these positions, or under this mask."""
        forms = None if self.forms is None else self.forms[rows]
        group = None if self.group is None else self.group[rows]
        return replace(self, y=self.y[rows], persons=self.persons[rows], forms=forms, group=group)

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
        """These responses in a fitted model's order of items and times; the rest are missing."""
        if self.blueprint is blueprint:
            return self
        position = {key(item): j for j, item in enumerate(blueprint.items)}
        columns = np.array([position.get(key(item), -1) for item in self.items])
        if (columns < 0).any():
            unknown = np.array(self.items)[columns < 0]
            raise InputError(f"The model has no parameters for the items {listing(unknown)}.")
        single = len(self.times) == len(blueprint.times) == 1
        times = np.array([0] if single else [blueprint.time_index(t) for t in self.times])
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

    def __repr__(self) -> str:
        persons, times, items = self.y.shape
        return (
            f"Responses({persons:,} persons, {items} items, {len(self.skills)} skill(s), "
            f"{times} time(s), {1 - self.observed.mean():.0%} of cells empty)"
        )


def check_responses(data: object) -> Responses:
    """Refuse a raw table where a data set belongs."""
    if not isinstance(data, Responses):
        raise InputError(
            f"The data are a {type(data).__name__}. Pass them through "
            "`cdmirt.read(responses, q_matrix)` first."
        )
    return data
