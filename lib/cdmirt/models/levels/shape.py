"""How near a skill's distribution is to two points.

*Discreteness* is the share of the skill's variance that its best split in two explains: 2 / pi, or
0.64, for a normal curve, 0.75 for a flat one and 1 for two points. Its estimate often lies on the
boundary, so its interval comes from the profile likelihood, and not from a standard error.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.estimation.em import joined
from cdmirt.models.levels.posterior import LogPosterior
from cdmirt.models.model import Floats

THRESHOLD = 0.85  # about halfway between a flat distribution and two points
Z = 1.96

_STIFFNESS = 4.0  # of the pull on discreteness, for each person: with much more, EM overshoots
_STEP = 2.5  # over the root of the number of persons: about as far as an end usually is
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

    def _with_gradient(self, skill: int, probabilities: Floats) -> tuple[float, Floats]:
        """Discreteness, and its gradient in the logarithms of the probabilities."""
        level, value = self._parts.states.table[:, skill], 0.0
        gradient = np.zeros(len(probabilities))
        for own, share in zip(
            self._distributions, self._persons / self._persons.sum(), strict=True
        ):
            shares = np.bincount(level, probabilities[own])
            nudged = np.vstack([shares, shares + 1e-7 * np.eye(len(shares))])
            here, *moved = explained(nudged).max(axis=1)
            value += share * here
            gradient[own] = share * probabilities[own] * ((np.array(moved) - here) / 1e-7)[level]
        return value, gradient

    def discreteness(self, skill: int, vectors: Sequence[Floats] | None = None) -> float:
        probabilities = joined(self._parts.components, vectors or self._estimates)
        return self._with_gradient(skill, probabilities)[0]

    def _penalty(self, skill: int, target: float, probabilities: Floats) -> tuple[float, Floats]:
        value, gradient = self._with_gradient(skill, probabilities)
        force = _STIFFNESS * self._persons.sum() * (target - value)
        return force * (target - value) / 2, force * gradient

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
        step = _STEP * np.sqrt(self._design_effect / self._persons.sum())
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
