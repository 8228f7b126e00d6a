"""Scored responses of persons to items at one or more times, with their Q-matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.data.blueprint import Blueprint, whole_numbers
from cdmirt.data.cells import fold
from cdmirt.data.errors import InputError, listing

MISSING = -1
_BY_PERSON = ("y", "persons", "forms", "group", "weights", "replicates")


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
    replicates : ndarray, (persons, replicates), optional
        Each replicate weight as a multiple of the person's weight.
    replicate_scale : float
        A variance is this times the sum over replicates of an estimate's squared change.
    covariates : dict of ndarray, each (persons,)
        Numbers that describe the persons, by name.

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
    weights: Floats | None = None
    replicates: Floats | None = None
    replicate_scale: float = 1.0
    covariates: Mapping[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The kernels index by these arrays, and check no bounds.
        if not isinstance(self.blueprint, Blueprint) or np.ndim(self.persons) != 1:
            raise InputError("Responses need a Blueprint, and an array of labels for the persons.")
        shape = (len(self.persons), len(self.times), len(self.items))
        y = whole_numbers("y", self.y, shape, MISSING, max(self.blueprint.maxima, default=1))
        if self.blueprint.maxima and (over := (y > self.blueprint.top).any(axis=(0, 1))).any():
            raise InputError(
                f"Scores pass the maximum of {listing(np.compress(over, self.items))}."
            )
        object.__setattr__(self, "y", y.astype(np.int8, copy=False))
        if self.forms is not None and np.shape(self.forms) != shape[:2]:
            raise InputError(f"`forms` must have the shape {shape[:2]}, persons by times.")
        groups = len(self.blueprint.groups)
        if self.group is not None or groups > 1:
            group = whole_numbers("group", self.group, shape[:1], 0, groups - 1)
            object.__setattr__(self, "group", group.astype(np.intp, copy=False))
        if self.weights is not None:
            object.__setattr__(self, "weights", _sampling_weights(self.weights, self.persons))
        if self.replicates is not None and np.shape(self.replicates)[:-1] != shape[:1]:
            raise InputError("`replicates` must have a row for each person.")
        for name, values in self.covariates.items():
            if np.shape(values) != shape[:1] or not np.isfinite(values).all():
                raise InputError(f"The covariate {name} must have a number for each person.")

    @property
    def weighted(self) -> bool:
        """Whether the persons are other than a simple random sample."""
        return self.weights is not None or self.replicates is not None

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
    def observed(self) -> Flags:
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
    def group_numbers(self) -> NDArray[np.intp]:
        """`group`, also where there is only one."""
        return np.zeros(len(self.y), np.intp) if self.group is None else self.group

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
        covariates = {name: values[rows] for name, values in self.covariates.items()}
        return replace(self, **taken, covariates=covariates)

    def with_groups(self, labels: ArrayLike) -> Responses:
        """The same responses, with each person in the group of that label."""
        names, group = np.unique(np.asarray(labels, str), return_inverse=True)
        order = np.argsort([fold(name) for name in names], kind="stable")  # whatever their case
        blueprint = replace(self.blueprint, groups=tuple(names[order].tolist()))
        group = order.argsort()[group]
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
        """A row per person and time, as `cdmirt.read` takes it; missing responses are NA.

        Any `group`, `weight`, `replicate1` and so on, and covariates follow the items.
        """
        persons, times, items = self.y.shape
        y = self.y.reshape(-1, items)
        keys: dict[str, Any] = {"person": np.repeat(self.persons, times)}
        if times > 1:
            keys["time"] = np.tile(pd.Index(self.times), persons)
        if self.forms is not None:
            keys["form"] = self.forms.ravel()
        cells = pd.DataFrame(y, columns=list(self.items), dtype="Int8").mask(y == MISSING)
        about = self._about_persons().take(np.arange(persons).repeat(times))
        return pd.concat([pd.DataFrame(keys), cells, about.reset_index(drop=True)], axis=1)

    def _about_persons(self) -> pd.DataFrame:
        """A row per person, with the group, weights and covariates."""
        columns: dict[str, Any] = {}
        if self.group is not None:
            columns["group"] = np.array(self.blueprint.groups)[self.group]
        if self.weighted:
            columns["weight"] = np.ones(len(self.y)) if self.weights is None else self.weights
        for r, multiple in enumerate(() if self.replicates is None else self.replicates.T, 1):
            columns[f"replicate{r}"] = multiple * columns["weight"]
        parts = [
            pd.DataFrame(dict(part), range(len(self.y))) for part in (columns, self.covariates)
        ]
        return pd.concat(parts, axis=1)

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
        return "\n".join([*lines, *self._features(), *self.notes])

    def _features(self) -> Iterable[str]:
        """A line for each of partial credit, passages, groups, weights and covariates."""
        blueprint = self.blueprint
        tops = zip(self.items, blueprint.top, strict=True)
        if graded := [f"{item} (0 to {top})" for item, top in tops if top > 1]:
            yield f"Partial credit: {listing(graded)}"
        if passages := [f"{name} ({len(own)} items)" for name, own in blueprint.passages.items()]:
            yield f"{len(passages)} passage(s): {listing(passages)}"
        if self.group is not None:
            sizes = zip(blueprint.groups, map(len, self.members), strict=True)
            yield f"Groups: {listing(f'{name} ({size:,} persons)' for name, size in sizes)}"
        if self.weights is not None:
            yield f"Weights from {self.weights.min():.3g} to {self.weights.max():.3g}, with mean 1"
        if self.replicates is not None:
            yield f"{self.replicates.shape[1]} replicate weights"
        if self.covariates:
            yield f"Covariates: {listing(self.covariates)}"

    def __repr__(self) -> str:
        persons, times, items = self.y.shape
        return (
            f"Responses({persons:,} persons, {items} items, {len(self.skills)} skill(s), "
            f"{times} time(s), {1 - self.observed.mean():.0%} of cells empty)"
        )


def _sampling_weights(values: ArrayLike, persons: NDArray[Any]) -> Floats:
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
