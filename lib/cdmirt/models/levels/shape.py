"""How near a skill's distribution is to two points.

*Discreteness* is the share of the skill's variance that its best split in two explains: 2 / pi, or
0.64, for a normal curve, 0.75 for a flat one and 1 for two points. Its estimate often lies on the
boundary, so its interval comes from the profile likelihood, and not from a standard error.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.estimation.em import joined
from cdmirt.models.levels.posterior import LogPosterior

THRESHOLD = 0.85  # about halfway between a flat distribution and two points
Z = 1.96

_STIFFNESS = 4.0  # of the pull on discreteness, for each person: with much more, EM overshoots
_STEP = 2.5  # over the root of the number of persons: about as far as an end usually is
_SOFTNESS = 0.15  # of a step: splits that explain this nearly as much share the pull
_MOST_STEPS = 6
_NEAR = 0.5  # to Z, from where a secant finishes
_STOP = 0.05, 60  # EM's tolerance and limit
_ENDS = 0.55, 0.995  # beyond these, the interval is open


def explained(shares: Floats) -> Floats:
    """(..., levels) to (..., levels - 1): the share of variance that each split explains."""
    shares = shares / shares.sum(axis=-1, keepdims=True)
    centred = np.arange(shares.shape[-1]) - (shares @ np.arange(shares.shape[-1]))[..., None]
    below, moment = (values.cumsum(axis=-1)[..., :-1] for values in (shares, shares * centred))
    variance = np.vecdot(shares, centred**2)[..., None]
    return moment**2 / (variance * below * (1 - below) + 1e-15)


def kind_of(low: float, high: float) -> str:
    if low > THRESHOLD:
        return "binary"
    return "continuous" if high < THRESHOLD else "undecided"


class Profile:
    """The profile likelihood of each skill's discreteness at the first time, within groups."""

    def __init__(
        self, parts: Assembly, estimates: Sequence[Floats], data: Responses, design_effect: float
    ) -> None:
        self._parts, self._posterior = parts, LogPosterior(parts, data)
        self._estimates, self._peak = estimates, self._posterior.at(estimates)
        self._distributions = self._posterior.places[1 :: len(parts.latent)]
        weights = survey_of(data).weights
        self._persons = np.array([weights[rows].sum() for rows in data.members])
        self._design_effect = design_effect
        self._step = _STEP * np.sqrt(design_effect / self._persons.sum())

    def _shares(self, skill: int, probabilities: Floats) -> Floats:
        """(groups, levels)"""
        level = self._parts.states.table[:, skill]
        return np.array([np.bincount(level, probabilities[own]) for own in self._distributions])

    def discreteness(self, skill: int, vectors: Sequence[Floats] | None = None) -> float:
        probabilities = joined(self._parts.components, vectors or self._estimates)
        by_group = explained(self._shares(skill, probabilities)).max(axis=1)
        return float(np.average(by_group, weights=self._persons))

    def _penalty(self, skill: int, target: float, probabilities: Floats) -> tuple[float, Floats]:
        """The cost of being off the target, and the pull towards it, as counts."""
        shares, persons = self._shares(skill, probabilities), self._persons.sum()
        nudges = 1e-7 * np.eye(shares.shape[1] + 1, shares.shape[1], -1)  # the first is none
        splits = explained(shares[:, None] + nudges)
        # Where two splits tie, the best one has a corner, across which EM would swing for ever.
        softness = _SOFTNESS * self._step
        weights = np.exp((splits - splits.max(axis=2, keepdims=True)) / softness).sum(axis=2)
        best = (splits.max(axis=2) + softness * np.log(weights)) * self._persons[:, None] / persons
        force = _STIFFNESS * persons * (target - best[:, 0].sum())
        pull, level = np.zeros(len(probabilities)), self._parts.states.table[:, skill]
        for own, (here, *moved) in zip(self._distributions, best, strict=True):
            pull[own] = force * probabilities[own] * (np.subtract(moved, here) / 1e-7)[level]
        return force**2 / (2 * _STIFFNESS * persons), pull

    def _flattened(self, vectors: Sequence[Floats]) -> list[Floats]:
        """With some persons on every level, since EM hardly moves from an empty one."""
        parts = zip(self._parts.components, vectors, strict=True)
        return [own / 2 if part is self._parts.distribution else own for part, own in parts]

    def end(self, skill: int, side: int) -> float:
        """The lower (-1) or upper (1) end of the 95% interval.

        Each step pulls discreteness to a target and refits everything. The root of the deviance is
        nearly linear in discreteness, so a secant finds where it reaches Z.
        """
        estimate, vectors = self.discreteness(skill), self._estimates
        inner, outer = (estimate, 0.0), None  # discreteness and root, either side of the end
        step = self._step
        target = estimate + side * step
        if side < 0 and estimate > _ENDS[1]:
            vectors = self._flattened(vectors)
        for _ in range(_MOST_STEPS):
            if side * (inner[0] - _ENDS[side > 0]) >= 0:
                break
            penalty = partial(self._penalty, skill, target)
            vectors = self._posterior.ascend(vectors, *_STOP, penalty=penalty).parameters
            deviance = 2 * (self._peak - self._posterior.at(vectors)) / self._design_effect
            reached, root = self.discreteness(skill, vectors), max(deviance, 0) ** 0.5
            if side * (reached - inner[0]) <= 0:  # it slid back, or to another hill
                target += side * step
                continue
            before = inner
            if root < Z:
                inner = reached, root
            else:
                outer = reached, root
            end = _secant(inner, outer) if outer else _secant(before, inner)
            if abs(root - Z) < _NEAR:
                return min(end if outer else _secant((estimate, 0.0), inner), 1.0)
            if outer:
                target += end - reached
            else:  # near the peak, the secant says little
                target += side * (step if root < 1 else min(abs(end - reached), step))
        return _secant(inner, outer) if outer else float(side > 0)


def _secant(first: tuple[float, float], second: tuple[float, float]) -> float:
    """Where the line through two points reaches Z."""
    return first[0] + (second[0] - first[0]) * (Z - first[1]) / max(second[1] - first[1], 1e-9)
