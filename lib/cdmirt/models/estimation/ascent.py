"""A quasi-Newton search: L-BFGS on top of the curvature that the objective supplies.

SciPy's optimisers take no such curvature, and need exact function values. Here the gradient is
the more accurate of the two, so it decides near the maximum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cdmirt.arrays import Floats

MEMORY = 4  # the curvature is fresh at each step, so old steps mislead more than they help
LONG_MEMORY = 20  # where the curvature is only a diagonal
NOISE = 0.5  # a smaller loss in the objective may be integration error
SHORT = 0.1  # over a step that moves no parameter further, the gradient alone decides


class Point(NamedTuple):
    """The objective at one parameter vector."""

    x: Floats
    value: float
    gradient: Floats
    curvature: Floats  # positive semi-definite stand-in for minus the Hessian, or its diagonal
    loglik: float = 0.0  # the part of the value that is not prior


def _solved(here: Point, vector: Floats) -> Floats:
    """The inverse of the curvature, times a vector."""
    # Adding the gradient's size bounds steps where the curvature vanishes, and fades with it.
    damping = 0.5 * np.abs(here.gradient) + 1e-3
    if here.curvature.ndim == 1:
        return vector / (here.curvature + damping)
    damped = here.curvature + np.diag(damping)
    damped.flat[:: len(damped) + 1] *= 1 + 1e-5  # the curvature is summed in single precision
    return cho_solve(cho_factor(damped, check_finite=False), vector, check_finite=False)


def _integration_error(here: Point, there: Point) -> float:
    """The gap between a short step's gain and its gradients, where curvature cannot explain it."""
    moved, gain = there.x - here.x, there.value - here.value
    before, after = float(moved @ here.gradient), float(moved @ there.gradient)
    error = abs(gain - (before + after) / 2)
    return error if abs(moved).max() < SHORT and error > max(NOISE, before / 10) else 0.0


class Ascent:
    """A search that keeps what it has learnt of the curvature when the objective is refined."""

    def __init__(self) -> None:
        self.iterations = 0
        self._history: list[tuple[Floats, Floats]] = []  # steps, and the falls in gradient

    def run(
        self,
        objective: Callable[[Floats], Point],
        x: Floats,
        tolerance: float,
        limit: int,
        needless: Callable[[Point], bool] = lambda _: False,
    ) -> tuple[Point, bool]:
        """Ascend until the gain still to come is under `tolerance`. Says whether it got there.

        A gain under the objective's own error counts as none. The search gives up at a point from
        which to go on is `needless`.
        """
        here, error = objective(x), 0.0
        for _ in range(limit):
            if needless(here):
                break
            step = self._direction(here)
            if 0.5 * here.gradient @ step < max(tolerance, error):
                return here, True
            self.iterations += 1
            there = self._line_search(objective, here, step / max(1.0, np.abs(step).max()))
            if there is None:
                if not self._history:
                    break
                self._history.clear()
                continue
            moved, fall = there.x - here.x, here.gradient - there.gradient
            error = _integration_error(here, there)
            if moved @ fall > 0.01 * moved @ here.gradient:
                memory = MEMORY if here.curvature.ndim == 2 else LONG_MEMORY
                self._history = [*self._history[1 - memory :], (moved, fall)]
            here = there
        return here, False

    def _direction(self, here: Point) -> Floats:
        direction, shares = here.gradient.copy(), []
        for moved, fall in reversed(self._history):
            shares.append(moved @ direction / (moved @ fall))
            direction -= shares[-1] * fall
        direction = _solved(here, direction)
        for (moved, fall), share in zip(self._history, reversed(shares), strict=True):
            direction += (share - fall @ direction / (moved @ fall)) * moved
        return direction

    @staticmethod
    def _line_search(
        objective: Callable[[Floats], Point], here: Point, step: Floats
    ) -> Point | None:
        for _ in range(10):
            there = objective(here.x + step)
            before, after = float(here.gradient @ step), float(there.gradient @ step)
            gain = there.value - here.value
            noise = np.inf if abs(step).max() < SHORT else NOISE
            if gain > NOISE or (gain > -noise and after > -0.9 * before):
                return there
            step = step * (max(before / (before - after), 0.1) if after < -before else 0.4)
        return None
