"""A fit of binary skills as a function of its free parameters, for standard errors and M2."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.responses import Responses
from cdmirt.inference.information import by_differences
from cdmirt.kernels.threads import chunks, serial_blas
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.components.testlets import shifted
from cdmirt.models.estimation.e_step import EStep
from cdmirt.models.estimation.em import joined, slices
from cdmirt.models.model import ALL, Steps
from cdmirt.models.passages import crossed

MOST_PATHS = 2**14
_STEP = 1e-7  # of differences: well inside the bounds, from a probability that is off them
_SHORT_STEP = 1e-8  # to one side only


class ClassLikelihood:
    """See `cdmirt.models.diagnostics.Likelihood`."""

    def __init__(self, parts: Assembly, values: Parameters, data: Responses) -> None:
        self._parts, self._values, self._data = parts, values, data
        self._e_step = parts.e_step(data, pooled=True)
        self._own_counts = slices([len(part.multinomial) for part in parts.components])
        self._coordinates = [
            part.coordinates(counts, own)
            for part, counts, own in zip(
                parts.components, self._counts(values.vectors), values.vectors, strict=True
            )
        ]
        self._own = slices([len(own.estimates) for own in self._coordinates])
        self.estimates = np.concatenate([own.estimates for own in self._coordinates])
        self.on_boundary = np.concatenate([own.on_boundary for own in self._coordinates])
        self._paths: dict[int, tuple[Integers, Integers, Floats]] = {}
        self._crossed: dict[int, tuple[Integers, Floats, Floats]] = {}

    def _vectors(self, x: Floats) -> list[Floats]:
        return [c.parameters(x[own]) for c, own in zip(self._coordinates, self._own, strict=True)]

    def values(self, x: Floats) -> Parameters:
        return self._parts.values(self._vectors(x))

    def _counts(self, vectors: list[Floats]) -> list[Floats]:
        probabilities = joined(self._parts.components, vectors)
        counts = self._e_step.counts(self._parts.layout, probabilities)[1]
        return [counts[own] for own in self._own_counts]

    def gradient(self, x: Floats) -> Floats:
        """By Fisher's identity, that of the expected complete-data log-likelihood."""
        vectors = self._vectors(x)
        parts = zip(self._coordinates, self._counts(vectors), vectors, strict=True)
        return np.concatenate([c.score(counts, own) for c, counts, own in parts])

    @serial_blas()
    def information(self) -> Floats:
        """The observed information. Only its part off the boundary has a meaning."""
        rows = np.flatnonzero(~self.on_boundary)
        information = np.zeros((len(self.estimates),) * 2)
        information[rows] = by_differences(self.gradient, self.estimates, rows, _STEP)
        return information

    def person_scores(self) -> Iterator[tuple[Integers, Floats]]:
        """Blocks of persons' positions, and the gradients of their unweighted log-likelihoods.

        They are (persons, parameters), and 0 for a parameter on a boundary.
        """
        parts, persons = self._parts, np.arange(len(self._data.y))
        for rows in chunks(len(persons), 2**23 // (len(self.estimates) + 1)):
            e_step = parts.e_step(self._data.take(persons[rows]))
            scores = np.zeros((len(self.estimates), len(persons[rows])))
            here = self._logliks(e_step, self.estimates)
            for k in np.flatnonzero(~self.on_boundary):
                step = _SHORT_STEP * (np.arange(len(scores)) == k)
                scores[k] = (self._logliks(e_step, self.estimates + step) - here) / _SHORT_STEP
            yield persons[rows], scores.T

    def _logliks(self, e_step: EStep, x: Floats) -> Floats:
        return e_step.logliks(self._parts.layout, joined(self._parts.components, self._vectors(x)))

    def means(self, x: Floats) -> Floats:
        return self._parts.means(self.values(x))

    def nodes(self, x: Floats, group: int = 0, steps: Steps = ALL) -> tuple[Floats, Floats]:
        """A node is a class at one time, or a path of states, with any passages' effects."""
        parts, values = self._parts, self.values(x)
        success, weights = self._of_skills(values, group, steps)
        if not parts.testlets:
            return success, weights
        if group not in self._crossed:
            at_estimates = self._of_skills(self._values, group, steps)[1]
            self._crossed[group] = crossed(at_estimates, parts.times * len(values.testlet_sd))
        node, share, normals = self._crossed[group]
        effects = values.effects(normals.reshape(len(node), parts.times, -1), steps)
        return shifted(success[node], effects.reshape(len(node), -1)), weights[node] * share

    def moved_steps(self, x: Floats, group: int) -> Integers:
        items, moved = self._parts.items, self._answers(x) != self._estimated_answers
        return np.unique(items.item_of[moved.reshape(-1, items.size).any(axis=0)])

    def _answers(self, x: Floats) -> Floats:
        parameters = self._coordinates[0].parameters(x[self._own[0]])
        return self._parts.components[0].probabilities(parameters)

    @cached_property
    def _estimated_answers(self) -> Floats:
        return self._answers(self.estimates)

    def _of_skills(self, values: Parameters, group: int, steps: Steps) -> tuple[Floats, Floats]:
        parts = self._parts
        success = parts.success(values)[parts.layout.reduced[steps].T]
        initial = parts.initial(values)[group]
        if parts.times == 1:
            return success, np.bincount(parts.layout.cells, initial).astype(float)
        if group not in self._paths:
            self._paths[group] = _paths(parts, self._values, group)
        states, moves, stands_for = self._paths[group]
        weights = stands_for * initial[states[:, 0]]
        for chances, own in zip(parts.steps(values)[group], moves.T, strict=True):
            weights *= chances[own]
        return success.take(states, axis=0).reshape(len(states), -1), weights / weights.sum()

    def reported(self, x: Floats) -> pd.Series:
        index, exists = self._index
        return pd.Series(self._reported(x)[1][exists], index, copy=False)

    def _reported(self, x: Floats) -> tuple[list[str], Floats]:
        answers, *latent = self._vectors(x)
        own = len(self._values.success)
        table = self._item_table(answers[:own], latent[0])
        by_item = np.array(list(table.values())).T.ravel()
        return list(table), np.concatenate([by_item, answers[own:], *latent])

    def _item_table(self, items: Floats, distribution: Floats) -> dict[str, Floats]:
        return self._parts.items.table(items)

    @cached_property
    def _index(self) -> tuple[pd.Index, Flags]:
        blueprint = self._parts.blueprint
        columns, values = self._reported(self.estimates)
        names = [(item, column) for item in blueprint.steps.items for column in columns]
        names += [(passage, "testlet sd") for passage in blueprint.passages]
        names += [name for group in blueprint.groups for name in self._parts.names(group)]
        exists = ~np.isnan(values)
        return pd.MultiIndex.from_tuples(names, names=["term", "parameter"])[exists], exists


def _paths(parts: Assembly, values: Parameters, group: int) -> tuple[Integers, Integers, Floats]:
    """Paths as states (paths, times) and moves (paths, times - 1), and how many each stands for.

    They are all the possible ones, unless that would be more than `MOST_PATHS`.
    """
    origin, destination = parts.moves.T
    first, ways = np.searchsorted(origin, np.arange(len(parts.states))), np.bincount(origin)
    states = np.arange(len(parts.states))[:, None]
    moves, stands_for = states[:, :0], np.ones(len(states))
    weights = parts.initial(values)[group]
    for step in parts.steps(values)[group]:
        onward = ways[states[:, -1]]
        path = np.arange(len(states)).repeat(onward)
        move = np.arange(len(path)) + (first[states[:, -1]] - onward.cumsum() + onward)[path]
        weights = weights[path] * step[move]
        kept, chance = _thinned(weights)
        path, move = path[kept], move[kept]
        states, moves = np.c_[states[path], destination[move]], np.c_[moves[path], move]
        weights, stands_for = weights[kept] / chance, stands_for[path] / chance
    return states, moves, stands_for


def _thinned(weights: Floats) -> tuple[Integers, Floats]:
    """Those kept, and the chance of that: the heavy for sure, and the rest by their weight.

    This is the optimal resampling of Fearnhead and Clifford (2003).
    """
    if len(weights) <= MOST_PATHS:
        return np.arange(len(weights)), np.ones(len(weights))
    light, heavy = np.split(np.partition(weights, -MOST_PATHS), [-MOST_PATHS])
    thresholds = (light.sum() + np.sort(heavy).cumsum()) / np.arange(1, MOST_PATHS + 1)
    chance = (weights / max(thresholds.min(), 1e-300)).clip(max=1)
    kept = np.flatnonzero(np.diff(np.floor(chance.cumsum() + 0.5), prepend=0))
    return kept, chance[kept]
