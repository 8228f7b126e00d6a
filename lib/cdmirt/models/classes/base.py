"""What the models of discrete skills do once they have parameter values."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats, Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks, serial_blas
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.components.testlets import shifted
from cdmirt.models.estimation.e_step import layout
from cdmirt.models.estimation.em import joined
from cdmirt.models.model import Model, Posterior

_GROUPS, _STEPS = "blueprint.groups", "assembly.transitions"
_SHAPES = {
    "success": ("assembly.items.length",),
    "initial": (_GROUPS, "assembly.sizes.initial"),
    "transition": (_GROUPS, _STEPS, "assembly.sizes.transition"),
    "testlet_sd": ("blueprint.passages",),
}


class ClassModel(
    Model[Parameters],
    shapes={f"parameters.{name}": axes for name, axes in _SHAPES.items()}
    | {f"parameters.sample.{name}": (None, *axes) for name, axes in _SHAPES.items()},
):
    """Discrete skills: an item model on states, which may change from time to time."""

    @abstractmethod
    def assemble(self, blueprint: Blueprint) -> Assembly:
        """The components that the settings name, for this test."""

    @property
    @abstractmethod
    def stopping(self) -> tuple[float, int]:
        """EM's tolerance, and its limit of iterations."""

    @cached_property
    def assembly(self) -> Assembly:
        return self.assemble(self.blueprint)

    @serial_blas()
    def expected(
        self, data: Responses, scores_at: Callable[[Parameters], Floats | None] = lambda _: None
    ) -> tuple[Floats, Floats]:
        """`EStep.smooth`, whose second result is averaged over any draws of the parameters.

        Scores may depend on the draw, as those on a standardised scale do.
        """
        smooth, draws = self._smoother(data), self.values.draws
        loglik, means = smooth(self.values, scores_at(self.values))
        if self.values.sample:
            means = reduce(np.add, (smooth(own, scores_at(own))[1] for own in draws)) / len(draws)
        return loglik, means

    def _smoother(self, data: Responses) -> Callable[..., tuple[Floats, Floats]]:
        """Smoothing at given values. `weights` (times, states) multiply the states' chances."""
        parts, states = self.assembly, len(self.assembly.states)
        e_step = parts.e_step(data.aligned_to(self.blueprint), classes=states)
        where = layout(
            parts.items.reduced, np.arange(states), parts.moves, parts.times, parts.times - 1
        )

        def smooth(
            values: Parameters, scores: Floats | None, weights: Floats | None = None
        ) -> tuple[Floats, Floats]:
            initial, steps = parts.initial(values), parts.steps(values)
            if weights is not None:
                initial *= weights[0]
                steps *= weights[1:, parts.moves[:, 1]]
            latent = np.hstack([initial, steps.reshape(len(steps), -1)])
            responses = parts.components[0].probabilities(values.vectors[0])
            return e_step.smooth(where, np.concatenate([responses, latent.ravel()]), scores)

        return smooth

    @serial_blas()
    def loglik(self, data: Responses) -> Floats:
        parts = self.assembly
        probabilities = joined(parts.components, self.values.vectors)
        return parts.e_step(data.aligned_to(self.blueprint)).logliks(parts.layout, probabilities)

    def posterior(self, data: Responses) -> Posterior:
        def moments(values: Parameters) -> Floats:
            scores = self.assembly.scores(values)
            return np.stack([scores, scores**2], axis=-1)

        loglik, both = self.expected(data, moments)
        mean, square = np.moveaxis(both, -1, 0)
        if self.family == "binary":
            mean = mean.clip(0, 1)
        return Posterior(loglik, mean, np.sqrt((square - mean**2).clip(0)))

    @serial_blas()
    def of_moves(
        self, data: Responses, start: int, end: int, figures: Floats, draws: Sequence[Parameters]
    ) -> Floats:
        """The posterior means (persons, skills, figures) of what depends on each skill's move.

        `figures` is (skills, level at `start`, level at `end`, figures). The chance of a move is
        that of its first level, times that of its second among the paths through the first.
        """
        table, smooth = self.assembly.states.table, self._smoother(data)
        at_level = np.eye(figures.shape[1])[table]  # (states, skills, levels)
        total = np.zeros((len(data.y), len(figures), figures.shape[3]))
        for values in draws:
            margins = smooth(values, at_level)[1]
            for k, top in enumerate(table.max(axis=0)):
                total[:, k] += margins[:, end, k] @ figures[k, top]
                for level in range(top):
                    weights = np.ones((self.assembly.times, len(table)))
                    weights[start, table[:, k] != level] = 1e-100  # not 0, if nobody is there
                    excess = at_level[:, k] @ (figures[k, level] - figures[k, top])
                    given = smooth(values, excess, weights)[1]
                    total[:, k] += margins[:, start, k, level, None] * given[:, end]
        return total / len(draws)

    @serial_blas()
    def best_paths(self, data: Responses, prior: bool) -> Integers:
        """(persons, times): the most probable states, or without `prior` the most likely."""
        parts, values, data = self.assembly, self.values, data.aligned_to(self.blueprint)
        initial, matrices = parts.initial(values), parts.matrices(values)
        if not prior:
            initial = np.ones_like(initial)
            matrices[..., parts.moves[:, 0], parts.moves[:, 1]] = 1
        tie = 1e-9 * parts.states.table.sum(axis=1)  # to the pattern with fewer skills
        paths = np.empty(data.y.shape[:2], np.int64)
        size = max(16, 2**21 // (sum(parts.items.reduced.shape) + matrices[0, :1].size))
        for group, persons in enumerate(data.members):
            with np.errstate(divide="ignore"):
                logs = np.log(initial[group]), np.log(matrices[group])
            for rows in chunks(len(persons), size):
                loglik = self._by_state(data.y[persons[rows]].swapaxes(0, 1))
                paths[persons[rows]] = _viterbi(loglik - tie, *logs)
        return paths

    def _by_state(self, y: NDArray[np.int8]) -> Floats:
        """The log-likelihoods (..., states) of scores (..., items), each up to a constant."""
        parts, records = self.assembly, y.reshape(-1, 1, y.shape[-1])
        once = replace(self.blueprint, times=(1,), time_values=(1.0,), groups=("all",))
        states = len(parts.states)
        responses = parts.components[0].probabilities(self.values.vectors[0])
        e_step = parts.e_step(Responses(records, once, np.arange(len(records))), classes=states)
        where = layout(parts.items.reduced, np.arange(states), parts.moves, 1, 0)
        posterior = e_step.smooth(where, np.append(responses, np.ones(states)))[1]
        return np.log(posterior).reshape(*y.shape[:-1], states)

    def draw_skills(self, persons: int, rng: np.random.Generator, group: int = 0) -> NDArray[Any]:
        parts, values = self.assembly, self.values
        paths = np.empty((parts.times, persons), np.int64)
        paths[0] = rng.choice(len(parts.states), persons, p=parts.initial(values)[group])
        steps = zip(pairwise(paths), parts.matrices(values)[group], strict=True)
        for (before, after), matrix in steps:
            for state, row in enumerate(matrix):
                there = before == state
                after[there] = rng.choice(len(row), there.sum(), p=row)
        return parts.states.table[paths.T]

    def success(self, skills: NDArray[Any]) -> Floats:
        states = self.assembly.states.find(np.asarray(skills))
        return self.assembly.success(self.values)[self.assembly.items.reduced.T[states]]

    def draw_success(self, skills: NDArray[Any], rng: np.random.Generator) -> Floats:
        if not (passages := len(self.blueprint.passages)):
            return self.success(skills)
        normals = rng.standard_normal((*skills.shape[:-1], passages))
        return shifted(self.success(skills), self.values.effects(normals))


def _viterbi(loglik: Floats, initial: Floats, matrices: Floats) -> Integers:
    """The best paths (persons, times), from `loglik` (times, persons, states) and log priors."""
    best, origins = initial + loglik[0], []
    for matrix, later in zip(matrices, loglik[1:], strict=True):
        ways = best[:, None, :] + matrix.T
        origins.append(ways.argmax(axis=2))
        best = ways.max(axis=2) + later
    path = [best.argmax(axis=1)]
    for origin in reversed(origins):
        path.append(origin[np.arange(len(best)), path[-1]])
    return np.column_stack(path[::-1])
