"""What the latent-class models do once they have parameter values."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks, serial_blas
from cdmirt.models.by_hand import in_order, shaped
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import (
    Integers,
    Layout,
    Parameters,
    Rule,
    allowed_moves,
    pattern_labels,
    pattern_numbers,
    patterns,
)
from cdmirt.models.model import Floats, Model, Posterior


def probabilities(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    p = shaped(name, values, shape)
    if not ((p >= 0) & (p <= 1)).all():
        raise InputError(f"`{name}` must be probabilities, from 0 to 1.")
    return p


def distribution(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """Probabilities over patterns that add up to 1, rounding apart; equal ones for None."""
    values = in_order(values, pattern_labels(shape[-1].bit_length() - 1))
    p = probabilities(name, 1 / shape[-1] if values is None else values, shape)
    total = p.sum(axis=-1, keepdims=True)
    if (abs(total - 1) > 0.01).any():
        raise InputError(f"`{name}` must add up to 1{' in each row' * (len(shape) > 1)}.")
    return p / total


class ClassModel(
    Model[Parameters],
    shapes={
        "parameters.success": ("layout.groups",),
        "parameters.initial": ("layout.class_of",),
        "parameters.sample.success": (None, "layout.groups"),
        "parameters.sample.initial": (None, "layout.class_of"),
        "parameters.sample.transition": (None, "layout.class_of", "layout.class_of"),
    },
):
    """Binary skills: an item model on mastery patterns, which may change from time to time."""

    family = "binary"
    monotone: bool

    @property
    @abstractmethod
    def rule(self) -> Rule:
        """How an item's skills combine."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.blueprint, self.rule)

    def evidence(self, data: Responses) -> Evidence:
        return Evidence(data.aligned_to(self.blueprint).y, self.layout.class_group.shape[1])

    @serial_blas()
    def expected(
        self, data: Responses, summarise: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Log-likelihoods, and a linear summary of the posterior (persons, times, classes).

        After Gibbs sampling the summary is averaged over the draws of the parameters.
        """
        layout, values, evidence = self.layout, self.values, self.evidence(data)

        def at(success: Floats, initial: Floats, transition: Floats) -> tuple[Floats, Floats]:
            theta = layout.pack(success, initial, transition)
            parts = evidence.smooth(layout, theta, lambda _, posterior: summarise(posterior))
            logliks, summaries = zip(*parts, strict=True)
            return np.concatenate(logliks), np.concatenate(summaries)

        loglik, summary = at(values.success, values.initial, values.transition)
        if values.sample:
            draws = [values.sample[name] for name in ("success", "initial", "transition")]
            summary = reduce(np.add, (at(*draw)[1] for draw in zip(*draws, strict=True)))
            summary /= len(draws[0])
        return loglik, summary

    def posterior(self, data: Responses) -> Posterior:
        class_of, skills = self.layout.class_of, self.layout.skills
        sizes = np.bincount(class_of)
        mastery = np.stack([np.bincount(class_of, bit) / sizes for bit in patterns(skills).T], 1)
        loglik, mean = self.expected(
            data, lambda p: (p.reshape(-1, len(mastery)) @ mastery).reshape(len(p), -1, skills)
        )
        mean = mean.clip(0, 1)
        return Posterior(loglik, mean, np.sqrt(mean * (1 - mean)))

    @serial_blas()
    def best_paths(self, data: Responses, prior: bool) -> Integers:
        """(persons, times): the most probable patterns, or without `prior` the most likely.

        Viterbi's algorithm. Ties go to the pattern with fewer skills.
        """
        layout, values, y = self.layout, self.values, data.aligned_to(self.blueprint).y
        p = values.success[layout.group]
        wrong, right = np.log(np.maximum([1 - p, p], 1e-100))
        start: Floats = np.ones(p.shape[1])
        moves: NDArray[Any] = np.empty((0, 0))
        if prior:
            start, moves = values.initial, values.transition
        elif layout.times > 1:
            moves = 1.0 * allowed_moves(layout.skills)
        with np.errstate(divide="ignore"):
            start, moves = np.log(start), np.log(moves)
        paths = np.empty(y.shape[:2], np.int64)
        tie = 1e-9 * patterns(layout.skills).sum(axis=1)
        for rows in chunks(len(y), max(16, 2**21 // (sum(p.shape) + moves.size))):
            best, origins = start, []
            for t in range(layout.times):
                if t:
                    ways = best[:, None, :] + moves.T
                    origins.append(ways.argmax(axis=2))
                    best = ways.max(axis=2)
                best = (
                    best + 1.0 * (y[rows, t] == 1) @ right + 1.0 * (y[rows, t] == 0) @ wrong - tie
                )
            paths[rows, -1] = best.argmax(axis=1)
            for t in reversed(range(len(origins))):
                paths[rows, t] = origins[t][np.arange(len(best)), paths[rows, t + 1]]
        return paths

    def draw_skills(self, persons: int, rng: np.random.Generator) -> NDArray[Any]:
        values = self.values
        paths = np.empty((self.layout.times, persons), np.int64)
        paths[0] = rng.choice(len(values.initial), persons, p=values.initial)
        for before, after in pairwise(paths):
            for pattern, row in enumerate(values.transition):
                there = before == pattern
                after[there] = rng.choice(len(row), there.sum(), p=row)
        return patterns(self.layout.skills)[paths.T]

    def success(self, skills: NDArray[Any]) -> Floats:
        skills = np.asarray(skills)
        if skills.shape[-1:] != (self.layout.skills,) or ((skills != 0) & (skills != 1)).any():
            raise InputError(f"{self.name} takes {self.layout.skills} skill(s), each 0 or 1.")
        return self.values.success[self.layout.group.T[pattern_numbers(skills)]]
