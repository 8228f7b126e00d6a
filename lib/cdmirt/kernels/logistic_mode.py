"""The mode of a person's posterior, and its curvature, by Fisher scoring.

A mode holds z, and then each time's passage effects. Given the skills those are independent, so
each is found alone and eliminated, at a cost linear in their number.

A person who has arrived stands still while those in other lanes go on, and so gets the same result
in any company.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from cdmirt.kernels.logistic_items import Terms, derivatives
from cdmirt.kernels.singles import (
    Array,
    add,
    anywhere,
    cholesky,
    clip,
    dot,
    everywhere,
    fill,
    inlined,
    solve_transposed,
    sqrt,
    where,
    zeros,
)

NEAR = 0.02  # the squared length of a last step, in posterior SDs


class Newton(NamedTuple):
    """Room for finding the mode."""

    score: Array  # (skills + passages,) at one time
    information: Array  # (skills + passages, skills + 1) at one time
    theta: Array  # (skills + passages,) at one time
    gradient: Array  # (dimensions,)
    step: Array  # (dimensions,)
    taken: Array  # (dimensions,) the last step, less what was taken back
    lower: Array  # (dimensions, dimensions): the curvature, then its Cholesky factor
    # (times, passages, skills + 2): an effect's regression on the skills, its intercept and its SD
    regression: Array


@register_jitable
def workspace(times: int, skills: int, size: int, passages: int) -> Newton:
    score, theta = zeros((skills + passages,)), zeros((skills + passages,))
    information, lower = zeros((skills + passages, skills + 1)), zeros((size, size))
    gradient, step, taken = zeros((size,)), zeros((size,)), zeros((size,))
    regression = zeros((times, passages, skills + 2))
    return Newton(score, information, theta, gradient, step, taken, lower, regression)


@inlined
def _find_effects(y: Array, terms: Terms, effects: Array, newton: Newton) -> None:
    """Move one time's passage effects near their mode given the skills, with the derivatives."""
    score, information, theta = newton[:3]
    skills = len(theta) - len(effects)
    limit = 1.5  # on a step. It shrinks, so that steep items cannot make the search cycle
    for _ in range(30):
        for b in range(len(effects)):
            theta[skills + b] = effects[b]
        derivatives(y, terms, theta, score, information)
        moved = False
        for b in range(len(effects)):
            curvature = 1 + information[skills + b, skills]
            step = (score[skills + b] - effects[b]) / curvature
            far = curvature * step * step > NEAR
            effects[b] += far * clip(step, limit)
            moved |= anywhere(far)
        if not moved:
            return
        limit *= 0.8


@inlined
def _eliminate_effects(regression: Array, newton: Newton) -> None:
    """Leave the skills' derivatives with the effects integrated out (a Schur complement)."""
    score, information, theta = newton[:3]
    skills = len(theta) - len(regression)
    for b in range(len(regression)):
        cross, effect = information[skills + b], theta[skills + b]
        variance = 1 / (1 + cross[skills])
        step = variance * (score[skills + b] - effect)
        regression[b, -2] = effect + step + variance * dot(cross[:skills], theta)
        regression[b, -1] = sqrt(variance)
        for k in range(skills):
            regression[b, k] = 0 - variance * cross[k]
            score[k] -= cross[k] * step
            add(information[k], regression[b, k], cross)


@inlined
def _latent_derivatives(y: Array, terms: Terms, mode: Array, newton: Newton) -> None:
    """The log posterior's gradient by z, and the lower triangle of its curvature."""
    score, information, theta, gradient, _, _, lower, regression = newton
    times, skills, size = terms.spread.shape
    passages = regression.shape[1]
    fill(lower, 0)
    for m in range(size):
        gradient[m] = 0 - mode[m]
        lower[m, m] = everywhere(1)
    for t in range(times):
        spread, place = terms.spread[t], size + t * passages
        for k in range(skills):
            theta[k] = terms.centre[t, k] + dot(spread[k], mode)
        _find_effects(y[t], terms, mode[place : place + passages], newton)
        _eliminate_effects(regression[t], newton)
        for k in range(skills):
            for m in range(size):
                gradient[m] += score[k] * spread[k, m]
                add(lower[m, : m + 1], dot(spread[:, m], information[k]), spread[k])


@inlined
def _newton_step(newton: Newton) -> Any:
    """Factor the curvature and solve for `step`. Returns its squared length, in posterior SDs."""
    step, lower = newton.step, newton.lower
    cholesky(lower)
    for m in range(len(step)):
        step[m] = (newton.gradient[m] - dot(lower[m, :m], step)) / lower[m, m]
    length = dot(step, step)
    solve_transposed(lower, step)
    return length


@inlined
def find_mode(y: Array, terms: Terms, mode: Array, newton: Newton) -> None:
    """Fisher scoring from `mode`, in place. It leaves the curvature's factor in `newton.lower`."""
    gradient, step, taken = newton[3:6]
    decrement, moving = everywhere(0), everywhere(1)
    fill(taken, 0)
    for _ in range(60):
        _latent_derivatives(y, terms, mode, newton)
        length = _newton_step(newton)
        overshot = dot(gradient, taken) < -0.5 * decrement  # as steep items can: take half back
        moving = where(overshot, 1, length > NEAR)
        if not anywhere(moving):
            break
        decrement = where(overshot, 0.5 * decrement, moving * length)
        for m in range(len(step)):
            taken[m] = where(overshot, 0.5 * taken[m], moving * step[m])
            mode[m] += (1 - 2 * overshot) * taken[m]
    add(mode[: len(step)], 1 - moving, step)
