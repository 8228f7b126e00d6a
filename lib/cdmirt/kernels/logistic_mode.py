"""The mode of one person's posterior, and its curvature, by Fisher scoring.

A mode holds z, and then each time's passage effects. Given the skills those are independent, so
each is found alone and eliminated, at a cost linear in their number.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from cdmirt.kernels.logistic_items import Terms, derivatives
from cdmirt.kernels.singles import Array, add, cholesky, dot, inlined, solve_transposed

NEAR = 0.02  # the squared length of a last step, in posterior SDs


class Newton(NamedTuple):
    """Room for finding one person's mode."""

    score: Array  # (skills + passages,) at one time
    information: Array  # (skills + passages, skills + 1) at one time
    theta: Array  # (skills + passages,) at one time
    gradient: Array  # (dimensions,)
    step: Array  # (dimensions,)
    lower: Array  # (dimensions, dimensions): the curvature, then its Cholesky factor
    # (times, passages, skills + 2): an effect's regression on the skills, its intercept and its SD
    regression: Array


@register_jitable
def workspace(terms: Terms) -> Newton:
    times, skills, size = terms.spread.shape
    passages = len(terms.blocks) - 2
    score, theta = np.empty(skills + passages), np.empty(skills + passages)
    information = np.empty((skills + passages, skills + 1))
    gradient, step, lower = np.empty(size), np.empty(size), np.empty((size, size))
    regression = np.empty((times, passages, skills + 2))
    return Newton(score, information, theta, gradient, step, lower, regression)


@inlined
def _find_effects(y: Array, terms: Terms, effects: Array, newton: Newton) -> None:
    """Move one time's passage effects to their mode given the skills, and take the derivatives."""
    score, information, theta = newton[:3]
    skills = len(theta) - len(effects)
    limit = 1.5  # on a step. It shrinks, so that steep items cannot make the search cycle
    for _ in range(30):
        for b in range(len(effects)):
            theta[skills + b] = effects[b]
        derivatives(y, terms, theta, score, information)
        longest = 0.0
        for b in range(len(effects)):
            curvature = 1 + information[skills + b, skills]
            step = (score[skills + b] - effects[b]) / curvature
            effects[b] += min(max(step, -limit), limit)
            longest = max(longest, curvature * step * step)
        if longest < NEAR:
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
        regression[b, -1] = np.sqrt(variance)
        for k in range(skills):
            regression[b, k] = -variance * cross[k]
            score[k] -= cross[k] * step
            add(information[k], regression[b, k], cross)


@inlined
def _latent_derivatives(y: Array, terms: Terms, mode: Array, newton: Newton) -> None:
    """The log posterior's gradient by z, and the lower triangle of its curvature."""
    score, information, theta, gradient, _, lower, regression = newton
    times, skills, size = terms.spread.shape
    passages = regression.shape[1]
    for m in range(size):
        gradient[m] = -mode[m]
        for n in range(size):
            lower[m, n] = m == n
    for t in range(times):
        spread, place = terms.spread[t], size + t * passages
        for k in range(skills):
            theta[k] = terms.centre[t, k] + dot(spread[k], mode)
        _find_effects(y[t], terms, mode[place : place + passages], newton)
        _eliminate_effects(regression[t], newton)
        for k in range(skills):
            for m in range(size):
                gradient[m] += score[k] * spread[k, m]
                product = dot(spread[:, m], information[k])
                for n in range(m + 1):
                    lower[m, n] += product * spread[k, n]


@inlined
def find_mode(y: Array, terms: Terms, mode: Array, newton: Newton) -> None:
    """Fisher scoring from `mode`, in place. It leaves the curvature's factor in `newton.lower`."""
    gradient, step, lower = newton[3:6]
    z = mode[: len(step)]
    decrement = 0.0  # Newton's: the last step's squared length, in posterior SDs
    for _ in range(60):
        _latent_derivatives(y, terms, mode, newton)
        cholesky(lower)
        if decrement > 0 and dot(gradient, step) < -0.5 * decrement:
            decrement *= 0.5  # steep items made the step overshoot: take half of it back
            add(step, -0.5, step)
            add(z, -1.0, step)
            continue
        for m in range(len(step)):
            step[m] = (gradient[m] - dot(lower[m, :m], step)) / lower[m, m]
        decrement = dot(step, step)
        solve_transposed(lower, step)
        add(z, 1.0, step)
        if decrement < NEAR:
            return
