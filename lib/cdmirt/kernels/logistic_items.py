"""Logistic items at known skills: the chance of a score, and its derivatives.

An item has a step for each score above 0. Step k has the logit a @ theta + d[k], which is the log
odds of scoring k rather than k - 1. A right-or-wrong item has one step, and may be guessed:

    P(right) = g + (1 - g) / (1 + exp(-logit)).

theta holds the skills, and then an effect for each passage. All but `Terms` has a lane for each
person. A missing response has a probability of exactly 1, so skipping it changes nothing.
"""

from typing import Any, NamedTuple

from cdmirt.kernels.singles import (
    Array,
    add,
    anywhere,
    clip,
    everywhere,
    exp,
    fill,
    inlined,
    larger,
    log,
    logistic,
    where,
)

ROOM = 4  # chances that can be multiplied before single precision underflows
MAX_LOGIT = 40  # a product of two such odds stays in single precision's range


class Terms(NamedTuple):
    """The model, in single precision. Each array of offsets ends with the total."""

    opening: Array  # (items + 1,) offsets of each item's steps
    first: Array  # (steps + 1,) offsets of each step's slopes
    skill: Array  # (slopes,) places in theta
    a: Array  # (slopes,)
    d: Array  # (steps,)
    g: Array  # (steps,)
    odds: Array  # (steps,) exp(d)
    members: Array  # (items,) those that stand alone, then those of each passage
    blocks: Array  # (passages + 2,) offsets in `members`
    centre: Array  # (times, skills)
    spread: Array  # (times, skills, dimensions)


class Nodes(NamedTuple):
    """Room for values at some points, which are the last axis of each."""

    theta: Array  # (times, skills + passages)
    residual: Array  # (times, steps) the derivative of a response's log-probability by the logit
    guessed: Array  # (times, steps) the probability that the answer was a lucky guess
    by_theta: Array  # (skills + passages,) the score at one time, times `weight`
    logit: Array
    product: Array  # of the last few responses' probabilities
    log_mass: Array  # of prior times likelihood
    weight: Array  # proportional to the posterior


# At one point


@inlined
def _score_moments(logit: Any, step_odds: Array) -> tuple[Any, Any]:
    """The mean and variance of a partial-credit score, from the top step down."""
    odds = exp(clip(logit, MAX_LOGIT))
    failure, mean, square = everywhere(1), everywhere(0), everywhere(0)
    for step in range(len(step_odds) - 1, -1, -1):
        ratio = odds * step_odds[step]
        chance, failure = ratio / (failure + ratio), failure / (failure + ratio)
        square = chance * (1 + 2 * mean + square)
        mean = chance * (1 + mean)
    return mean, larger(square - mean * mean, 0)


@inlined
def derivatives(y: Array, terms: Terms, theta: Array, score: Array, information: Array) -> None:
    """The score and the Fisher information of one time's responses.

    No item has two passages, so they share the last column of `information`.
    """
    opening, first, skill, a, d, g, odds = terms[:7]
    last = information.shape[1] - 1
    fill(score, 0)
    fill(information, 0)
    for j in range(len(y)):
        seen = y[j] >= 0
        if not anywhere(seen):
            continue
        step, logit = opening[j], everywhere(0)
        for s in range(first[step], first[step + 1]):
            logit += a[s] * theta[skill[s]]
        if opening[j + 1] > step + 1:
            mean, weight = _score_moments(logit, odds[step : opening[j + 1]])
            residual = y[j] - mean
        else:
            p = logistic(logit + d[step])
            right = g[step] + (1 - g[step]) * p
            solved = p / right
            residual, weight = (y[j] - right) * solved, (1 - right) * p * solved
        for s in range(first[step], first[step + 1]):
            score[skill[s]] += a[s] * seen * residual
            for r in range(first[step], first[step + 1]):
                information[skill[s], min(skill[r], last)] += a[s] * a[r] * seen * weight


# At several points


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
def _right_or_wrong(y: Any, step: int, t: int, terms: Terms, nodes: Nodes) -> None:
    """Multiply `product` by the probability of the answer."""
    residual, guessed = nodes.residual[t, step], nodes.guessed[t, step]
    logit, product = nodes.logit, nodes.product
    seen, guess = y >= 0, terms.g[step]
    sign = seen * (2 * y - 1)
    _fill_logit(step, t, sign, where(seen, sign * terms.d[step], MAX_LOGIT), terms, nodes)
    if guess == 0:
        for p in range(len(logit)):
            chance = logistic(logit[p])
            residual[p] = sign - sign * chance
            product[p] *= chance
        return
    lucky, unguessed = guess * (y > 0), 1 - guess * seen
    for p in range(len(logit)):
        chance = logistic(logit[p])
        probability = lucky + unguessed * chance
        inverse = 1 / probability
        guessed[p] = lucky * inverse
        residual[p] = unguessed * chance * inverse * (sign - sign * chance)
        product[p] *= probability


@inlined
def _partial_credit(y: Any, start: int, top: int, t: int, terms: Terms, nodes: Nodes) -> None:
    """Add the log-probability of the score to `log_mass`.

    The chance of passing a step, once reached, follows from that of failing the next. Going by
    those, nothing can overflow.
    """
    residual, step_odds, seen = nodes.residual[t, start:], terms.odds[start:], y >= 0
    _fill_logit(start, t, everywhere(1), everywhere(0), terms, nodes)
    for p in range(len(nodes.logit)):
        odds = exp(clip(nodes.logit[p], MAX_LOGIT))
        failure, reached, probability = everywhere(1), seen, everywhere(1)
        for k in range(top - 1, -1, -1):
            ratio = odds * step_odds[k]
            inverse = 1 / (failure + ratio)
            residual[k, p] = ratio * inverse  # for now, the chance of passing
            failure = larger(failure * inverse, 1e-30)
            probability = where(y == k, failure, probability)
        for k in range(top):
            probability *= where(y > k, residual[k, p], 1)
            reached *= residual[k, p]
            residual[k, p] = (y > k) - reached
        nodes.log_mass[p] += log(larger(probability, 1e-35))


@inlined
def answer(y: Array, t: int, block: int, terms: Terms, nodes: Nodes) -> None:
    """Add the log-likelihood of a block of items at time t to `log_mass`."""
    members = terms.members[terms.blocks[block] : terms.blocks[block + 1]]
    for first in range(0, len(members), ROOM):
        multiplied = False
        for j in members[first : first + ROOM]:
            if not anywhere(y[j] >= 0):
                continue
            start, top = terms.opening[j], terms.opening[j + 1] - terms.opening[j]
            if top > 1:
                _partial_credit(y[j], start, top, t, terms, nodes)
            else:
                _right_or_wrong(y[j], start, t, terms, nodes)
                multiplied = True
        for p in range(len(nodes.product) if multiplied else 0):
            nodes.log_mass[p] += log(larger(nodes.product[p], 1e-37))
            nodes.product[p] = everywhere(1)


@inlined
def item_scores(
    y: Array, t: int, block: int, terms: Terms, nodes: Nodes, slots: Array, out: Array
) -> None:
    """After `answer`, add the block's scores to `out`, and to `by_theta`."""
    opening, first, skill, a, _, g = terms[:6]
    theta, weight, by_theta = nodes.theta[t], nodes.weight, nodes.by_theta
    for j in terms.members[terms.blocks[block] : terms.blocks[block + 1]]:
        seen = y[j] >= 0
        if not anywhere(seen):
            continue
        for step in range(opening[j], opening[j + 1]):
            residual, by_d = nodes.residual[t, step], everywhere(0)
            for s in range(first[step], first[step + 1]):
                k, slope, by_d, by_a = skill[s], a[s], everywhere(0), everywhere(0)
                for p in range(len(weight)):
                    term = weight[p] * residual[p]
                    by_d += term
                    by_a += term * theta[k, p]
                    by_theta[k, p] += slope * term
                out[slots[step, min(k, terms.centre.shape[1])]] += by_a
            out[slots[step, -2]] += by_d
            if g[step] > 0:
                by_g, expected = everywhere(0), g[step] * seen
                for p in range(len(weight)):
                    by_g += weight[p] * (nodes.guessed[t, step, p] - expected)
                out[slots[step, -1]] += by_g
