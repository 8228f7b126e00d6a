"""Maximum likelihood by EM, accelerated by quasi-Newton steps, for any list of components."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.kernels.acceleration import quasi_newton
from cdmirt.models.estimation.component import Component

_DEPTH = 16  # steps that the quasi-Newton method remembers
_STEP_LENGTHS = (1.0, 0.25)
_NEAR, _SAME = 0.5, 0.02  # in log-likelihood and in every probability, for two runs to have met
_TRIAL = 0.05  # persons put into an empty cell, to see whether it should grow


class Iterate(NamedTuple):
    """A point, and the E step there."""

    parameters: Sequence[Floats]  # by component
    probabilities: Floats
    llf: float
    counts: Floats


class Run(NamedTuple):
    """Where a run of EM ended."""

    llf: float
    parameters: Sequence[Floats]
    iterations: int
    converged: bool


def slices(lengths: Sequence[int]) -> list[slice]:
    """Where arrays of these lengths lie, once they are joined."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def joined(components: Sequence[Component], parameters: Sequence[Floats]) -> Floats:
    """The probabilities of all the components, in order."""
    return np.concatenate([c.probabilities(parameters[k]) for k, c in enumerate(components)])


class EM:
    """`e_step` takes the joined probabilities, and gives the log-likelihood and their counts."""

    def __init__(
        self, components: Sequence[Component], e_step: Callable[[Floats], tuple[float, Floats]]
    ) -> None:
        self._components, self._e_step = components, e_step
        self._own = slices([len(c.multinomial) for c in components])
        labels = [c.multinomial + own.start for c, own in zip(components, self._own, strict=True)]
        self._multinomial = np.concatenate(labels)
        self._iterations = 0

    def run(
        self,
        start: Sequence[Floats],
        tolerance: float,
        limit: int,
        rival: float = -np.inf,
        earlier: Sequence[Run] = (),
    ) -> Run:
        """Iterate until three steps gain under `tolerance`, or `rival` is out of reach.

        A run that comes up to the end of an `earlier` one would only repeat it, and returns that.
        """
        ends = [(run, joined(self._components, run.parameters)) for run in earlier if run.converged]
        self._iterations = 0
        here = self._evaluate(start)
        memory = np.empty((2, _DEPTH, len(here.counts)))
        history, remembered, last_trial = [here.llf], 0, -np.inf
        while self._iterations < limit and here.llf + _still_to_gain(history) >= rival:
            for run, its in ends:
                if 0 <= run.llf - here.llf < _NEAR and abs(here.probabilities - its).max() < _SAME:
                    return run
            plain = self._m_step(here.counts, here.parameters)
            target = joined(self._components, plain)
            root, direction, size, promised = quasi_newton(
                here.probabilities, target, here.counts, self._multinomial, memory, remembered
            )
            extrapolating = remembered > 0
            if len(history) > 3 and max(here.llf - history[-4], promised) < tolerance:
                # A probability near 0 that should grow does so too slowly to show in the gain.
                empty = (here.probabilities * size < _TRIAL / 10) & (size > 1)
                growing = empty & (target > 1.01 * here.probabilities)
                if not growing.any() or here.llf - last_trial < tolerance:
                    end = self._evaluate(plain)  # a plain step lands exactly on any bound
                    return Run(end.llf, plain, self._iterations, True)
                direction = np.sqrt(growing * _TRIAL / (size + 1))
                extrapolating, last_trial = True, here.llf
                history, remembered = [], -1
            if extrapolating and (better := self._extrapolate(here, plain, root, direction, size)):
                here = better
                remembered += 1
            else:
                here = self._evaluate(plain)
                # The first step, from a start that may be poor, tells nothing of the curvature.
                remembered = int(not extrapolating and len(history) > 1)
            history.append(here.llf)
        return Run(here.llf, here.parameters, self._iterations, False)

    def _extrapolate(
        self, here: Iterate, plain: Sequence[Floats], root: Floats, direction: Floats, size: Floats
    ) -> Iterate | None:
        """A step becomes pseudo-counts for an M step, which makes it meet every constraint."""
        for length in _STEP_LENGTHS:
            there = self._evaluate(self._m_step((root + length * direction) ** 2 * size, plain))
            if there.llf >= here.llf:
                return there
        return None

    def _evaluate(self, parameters: Sequence[Floats]) -> Iterate:
        self._iterations += 1
        probabilities = joined(self._components, parameters)
        return Iterate(parameters, probabilities, *self._e_step(probabilities))

    def _m_step(self, counts: Floats, parameters: Sequence[Floats]) -> list[Floats]:
        parts = zip(self._components, self._own, parameters, strict=True)
        return [component.m_step(counts[own], now) for component, own, now in parts]


def _still_to_gain(history: list[float]) -> float:
    """A generous guess at what a run with these log-likelihoods so far may yet add."""
    gain = abs(history[-1] - history[-3]) if len(history) > 2 else np.inf
    return 10 * gain + 10 * gain ** (1 / 3)
