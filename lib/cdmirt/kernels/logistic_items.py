"""Logistic items at known skills: the chance of a score, and its derivatives.

An item has a step for each score above 0. Step k has the logit a @ theta + d[k], which is the log
odds of scoring k rather than k - 1. A right-or-wrong item has one step, and may be guessed:

    P(right) = g + (1 - g) / (1 + exp(-logit)).

theta holds the skills, and then an effect for each passage. The loops over points vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from cdmirt.kernels.singles import Array, add, exp, f32, inlined, logistic

ROOM = 4  # steps whose chances can be multiplied before single precision underflows


class Terms(NamedTuple):
    """The model, in single precision. Each array of offsets ends with the total."""

    opening: Array  # (items + 1,) offsets of each item's steps
    first: Array  # (steps + 1,) offsets of each step's slopes
    skill: Array  # (slopes,) places in theta
    a: Array  # (slopes,)
    d: Array  # (steps,)
    g: Array  # (steps,)
    log_unguessed: Array  # (steps,) log(1 - g), in double precision
    members: Array  # (items,) those that stand alone, then those of each passage
    blocks: Array  # (passages + 2,) offsets in `members`
    centre: Array  # (times, skills)
    spread: Array  # (times, skills, dimensions)


class Nodes(NamedTuple):
    """Room for one person's values at the points, which are the last axis of each."""

    theta: Array  # (times, skills + passages)
    residual: Array  # (times, steps) the derivative of a response's log-probability by the logit
    solved: Array  # (times, steps) the probability that a right answer was no guess
    by_theta: Array  # (skills + passages,) the score at one time, times `weight`
    logit: Array
    running: Array  # a chance that is carried from step to step
    product: Array  # of the last few responses' probabilities
    mass: Array  # prior times likelihood, in double precision
    weight: Array  # the posterior


@inlined
def _odds(logit: Any) -> Any:
    """A product of two stays in single precision's range."""
    return exp(min(max(logit, f32(-40)), f32(40)))


# At one point


@inlined
def _score_moments(logit: Any, d: Array) -> tuple[Any, Any]:
    """The mean and variance of a partial-credit score, from the top step down."""
    odds, failure, mean, square = _odds(logit), f32(1), f32(0), f32(0)
    for step in range(len(d) - 1, -1, -1):
        ratio = odds * _odds(d[step])
        chance, failure = ratio / (failure + ratio), failure / (failure + ratio)
        square = chance * (f32(1) + f32(2) * mean + square)
        mean = chance * (f32(1) + mean)
    return mean, max(square - mean * mean, f32(0))


@inlined
def derivatives(y: Array, terms: Terms, theta: Array, score: Array, information: Array) -> None:
    """The score and the Fisher information of one time's responses.

    No item has two passages, so they share the last column of `information`.
    """
    opening, first, skill, a, d, g = terms[:6]
    last = information.shape[1] - 1
    score.fill(0)
    information.fill(0)
    for j in range(len(y)):
        if y[j] < 0:
            continue
        step, logit = opening[j], f32(0)
        for s in range(first[step], first[step + 1]):
            logit += a[s] * f32(theta[skill[s]])
        if opening[j + 1] > step + 1:
            mean, weight = _score_moments(logit, d[step : opening[j + 1]])
            residual = f32(y[j]) - mean
        else:
            p = logistic(logit + d[step])
            right = g[step] + (f32(1) - g[step]) * p
            residual = (f32(y[j]) - right) * p / right
            weight = (f32(1) - right) * p * p / right
        for s in range(first[step], first[step + 1]):
            score[skill[s]] += a[s] * residual
            for r in range(first[step], first[step + 1]):
                information[skill[s], min(skill[r], last)] += a[s] * a[r] * weight


# At all the points


@inlined
def _fill_logit(step: int, t: int, sign: Any, intercept: Any, terms: Terms, nodes: Nodes) -> None:
    first, skill, a = terms[1:4]
    theta, logit = nodes.theta[t], nodes.logit
    k, slope = skill[first[step]], sign * a[first[step]]
    for p in range(len(logit)):
        logit[p] = intercept + slope * theta[k, p]
    for s in range(first[step] + 1, first[step + 1]):
        add(logit, sign * a[s], theta[skill[s]])


@inlined
def _right_or_wrong(y: int, step: int, t: int, terms: Terms, nodes: Nodes) -> Any:
    """Multiply `product` by the probability of the answer, over exp(the result)."""
    residual, solved = nodes.residual[t, step], nodes.solved[t, step]
    logit, product = nodes.logit, nodes.product
    sign, guess = f32(2 * y - 1), terms.g[step]
    _fill_logit(step, t, sign, sign * terms.d[step], terms, nodes)
    if guess > 0 and y > 0:
        for p in range(len(logit)):
            chance = logistic(logit[p])
            right = guess + (f32(1) - guess) * chance
            share = (f32(1) - guess) * chance / right
            solved[p] = share
            residual[p] = share * (f32(1) - chance)
            product[p] *= right
        return 0.0
    for p in range(len(logit)):
        chance = logistic(logit[p])
        residual[p] = sign - sign * chance
        product[p] *= chance
    return terms.log_unguessed[step]


@inlined
def _partial_credit(y: int, start: int, top: int, t: int, terms: Terms, nodes: Nodes) -> None:
    """Multiply `product` by the probability of the score.

    The chance of passing a step, once reached, follows from that of failing the next. Going by
    those, nothing can overflow.
    """
    odds, running, product = nodes.logit, nodes.running, nodes.product
    _fill_logit(start, t, f32(1), f32(0), terms, nodes)
    for p in range(len(odds)):
        odds[p] = _odds(odds[p])
        running[p] = 1
    for k in range(top - 1, -1, -1):
        chance, factor = nodes.residual[t, start + k], _odds(terms.d[start + k])
        for p in range(len(odds)):
            ratio = odds[p] * factor
            scale = f32(1) / (running[p] + ratio)
            chance[p] = ratio * scale
            running[p] = max(running[p] * scale, f32(1e-30))
        if k == y:
            for p in range(len(odds)):
                product[p] *= running[p]
    running.fill(1)
    for k in range(top):
        residual, passed = nodes.residual[t, start + k], f32(k < y)
        for p in range(len(odds)):
            running[p] = max(running[p] * residual[p], f32(1e-30))
            residual[p] = passed - running[p]
        if k + 1 == y:
            for p in range(len(odds)):
                product[p] *= running[p]
    for p in range(len(odds)):
        product[p] = max(product[p], f32(1e-35))


@inlined
def _absorb(product: Array, mass: Array) -> None:
    for p in range(len(mass)):
        mass[p] *= product[p]
        product[p] = 1


@inlined
def normalise(mass: Array) -> Any:
    """Divide by the total, and return its log."""
    total = 0.0
    for p in range(len(mass)):
        total += mass[p]
    for p in range(len(mass)):
        mass[p] *= 1 / total
    return np.log(total)


@inlined
def answer(y: Array, t: int, block: int, terms: Terms, nodes: Nodes) -> Any:
    """Multiply `mass` by the likelihood of a block of items at time t, over exp(the result)."""
    log_scale, pending, absorbed = 0.0, 0, 0
    for j in terms.members[terms.blocks[block] : terms.blocks[block + 1]]:
        if y[j] < 0:
            continue
        start, top = terms.opening[j], terms.opening[j + 1] - terms.opening[j]
        if pending + top > ROOM:
            _absorb(nodes.product, nodes.mass)
            pending, absorbed = 0, absorbed + 1
            if absorbed % 6 == 0:  # before double precision can underflow
                log_scale += normalise(nodes.mass)
        pending += top
        if top > 1:
            _partial_credit(y[j], start, top, t, terms, nodes)
        else:
            log_scale += _right_or_wrong(y[j], start, t, terms, nodes)
    _absorb(nodes.product, nodes.mass)
    return log_scale


@inlined
def item_scores(
    y: Array, t: int, block: int, terms: Terms, nodes: Nodes, slots: Array, out: Array
) -> None:
    """After `answer`, add the block's scores to `out`, and to `by_theta`."""
    opening, first, skill, a, _, g = terms[:6]
    theta, weight, by_theta = nodes.theta[t], nodes.weight, nodes.by_theta
    for j in terms.members[terms.blocks[block] : terms.blocks[block + 1]]:
        if y[j] < 0:
            continue
        for step in range(opening[j], opening[j + 1]):
            residual, by_d = nodes.residual[t, step], f32(0)
            for s in range(first[step], first[step + 1]):
                k, slope, by_d, by_a = skill[s], a[s], f32(0), f32(0)
                for p in range(len(weight)):
                    term = weight[p] * residual[p]
                    by_d += term
                    by_a += term * theta[k, p]
                    by_theta[k, p] += slope * term
                out[slots[step, min(k, terms.centre.shape[1])]] += by_a
            out[slots[step, -2]] += by_d
            if g[step] > 0:
                guessed = f32(0)
                if y[j] > 0:
                    for p in range(len(weight)):
                        guessed += weight[p] * (f32(1) - nodes.solved[t, step, p])
                out[slots[step, -1]] += guessed - g[step]
