"""A step of Fisher scoring within bounds, for M steps that have no closed form."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import numpy as np

from cdmirt.arrays import Floats

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method) -> Method:
    """Keep the last results of a method of a parameter vector, which callers must not change.

    The E step, the derivatives and the check of a step all ask about the same few points.
    """
    at = lru_cache(8)(lambda part, parameters: method(part, np.frombuffer(parameters)))
    return wraps(method)(lambda part, x: at(part, np.asarray(x, float).tobytes()))  # type: ignore[return-value]


def scoring_step(
    objective: Callable[[Floats], Floats],
    x: Floats,
    score: Floats,
    information: Floats,
    low: Floats | float,
    high: Floats | float,
) -> Floats:
    """Raise an objective (blocks,) of independent blocks of parameters, `x` (blocks, size)."""
    held = ((x <= low) & (score <= 0)) | ((x >= high) & (score >= 0))
    diagonal = np.einsum("bii->bi", information)
    # Adding the gradient's size bounds steps where the information vanishes, and fades with it.
    diagonal += abs(score) / 2 + 1e-9 * diagonal.max(axis=1, keepdims=True) + 1e-12 + 1e20 * held
    step = np.linalg.solve(information, score[..., None])[..., 0]
    new = (x + step).clip(low, high)
    if (stopped := (new != x + step) & ~held).any():  # the others' steps counted on these
        diagonal += 1e20 * stopped
        step = np.linalg.solve(information, (score + 1e20 * stopped * (new - x))[..., None])[..., 0]
        new = np.where(stopped, new, (x + step).clip(low, high))
    elif (step * score).sum(axis=1).max() < 1e-7:  # too short for an overshoot to matter
        return new
    before = objective(x)
    for _ in range(12):
        worse = objective(new) < before - 1e-9
        if not worse.any():
            return new
        step[worse] /= 2
        new = (x + step).clip(low, high)
    return np.where(worse[:, None], x, new)
