"""Adaptive quadrature for logistic items on a normal latent vector.

With z ~ N(0, I), skill k at time t is theta[t, k] = centre[t, k] + spread[t, k] @ z. Each passage
has an effect of its own at each time, which is N(0, 1).

Each person's integral over z uses a rule for N(0, I), moved to the mode of that person's
posterior and scaled by its curvature. At each of those outer points, the likelihood is a product
of one-dimensional integrals over the passages' effects, whose inner points are placed likewise.
By Fisher's identity, the person's score is the posterior mean of the score at known points.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from cdmirt.kernels.jit import kernel
from cdmirt.kernels.logistic_items import Nodes, Terms, answer, item_scores, normalise
from cdmirt.kernels.logistic_mode import Newton, find_mode, workspace
from cdmirt.kernels.singles import FAST, Array, add, exp, f32, inlined, solve_transposed


class _Room(NamedTuple):
    """For one person. The inner points are all the outer ones, once for each level of an effect."""

    newton: Newton
    z: Array  # (dimensions, outer points)
    outer: Nodes
    inner: Nodes
    share: Array  # (times, passages, inner points) the posterior, given the outer point
    total: Array  # (outer points,) of the inner points' mass


@register_jitable
def _nodes(terms: Terms, rows: int, points: int) -> Nodes:
    times = len(terms.centre)
    theta, by_theta = np.empty((times, rows, points), f32), np.empty((rows, points), f32)
    by_step = np.empty((2, times, len(terms.d), points), f32)
    logit, running = np.empty(points, f32), np.empty(points, f32)
    product, mass, weight = np.ones(points, f32), np.empty(points), np.empty(points, f32)
    return Nodes(theta, by_step[0], by_step[1], by_theta, logit, running, product, mass, weight)


@register_jitable
def _room(terms: Terms, rule: Any) -> _Room:
    times, skills, size = terms.spread.shape
    passages, points = len(terms.blocks) - 2, len(rule.log_weights)
    within = points * len(rule.levels) if passages else 0
    outer, inner = _nodes(terms, skills, points), _nodes(terms, skills + passages, within)
    z, share = np.empty((size, points), f32), np.empty((times, passages, within), f32)
    return _Room(workspace(terms), z, outer, inner, share, np.empty(points))


# One person's integral


@inlined
def _place(rule: Any, key: Any, mode: Array, room: _Room) -> Any:
    """Turn, scale and move the rule. Their prior weights are `mass` times exp(the result)."""
    newton, nodes = room.newton, room.outer
    z, axis, log_weight = room.z, newton.step, nodes.weight
    rotation = rule.rotations[key % np.uint64(len(rule.rotations))]
    size, points = z.shape
    for m in range(size):
        z[m].fill(f32(mode[m]))
    for n in range(size):
        for m in range(size):
            axis[m] = rotation[m, n]
        solve_transposed(newton.lower, axis)
        for m in range(size):
            add(z[m], f32(axis[m]), rule.points[n])
    log_scale = 0.0
    log_weight.fill(0)
    for m in range(size):
        centre = f32(mode[m])
        log_scale -= np.log(newton.lower[m, m]) + 0.5 * centre * centre
        for p in range(points):
            log_weight[p] -= f32(0.5) * (z[m, p] - centre) * (z[m, p] + centre)
    for p in range(points):
        nodes.mass[p] = exp(min(max(log_weight[p] + rule.log_weights[p], f32(-85)), f32(85)))
    return log_scale


@inlined
def _fill_skills(t: int, terms: Terms, room: _Room) -> None:
    skills, size = terms.spread.shape[1:]
    points = room.z.shape[1]
    for k in range(skills):
        theta = room.outer.theta[t, k]
        theta.fill(terms.centre[t, k])
        for m in range(size):
            if terms.spread[t, k, m] != 0:
                add(theta, terms.spread[t, k, m], room.z[m])
        for start in range(0, len(room.inner.mass), points):
            copy = room.inner.theta[t, k, start:]
            for p in range(points):
                copy[p] = theta[p]


@inlined
def _place_effect(t: int, passage: int, rule: Any, room: _Room) -> None:
    """Put the inner points around the effect's mean at each outer one, with their prior `mass`."""
    regression, theta, mean = (
        room.newton.regression[t, passage],
        room.outer.theta[t],
        room.outer.logit,
    )
    mean.fill(f32(regression[-2]))
    for k in range(len(theta)):
        add(mean, f32(regression[k]), theta[k])
    sd, points = f32(regression[-1]), len(mean)
    for level in range(len(rule.levels)):
        effect = room.inner.theta[t, len(theta) + passage, level * points :]
        mass = room.inner.mass[level * points :]
        shift, weight = sd * rule.levels[level], sd * rule.level_weights[level]
        for p in range(points):
            value = mean[p] + shift
            effect[p] = value
            mass[p] = weight * exp(max(f32(-0.5) * value * value, f32(-80)))


@inlined
def _sum_over_effect(share: Array, room: _Room) -> None:
    """Multiply the outer points' mass by the sum of their inner points', and keep the shares."""
    total, points = room.total, len(room.total)
    total.fill(1e-290)
    for start in range(0, len(share), points):
        add(total, 1.0, room.inner.mass[start:])
    for p in range(points):
        room.outer.mass[p] *= total[p]
        total[p] = 1 / total[p]
    for start in range(0, len(share), points):
        own, mass = share[start:], room.inner.mass[start:]
        for p in range(points):
            own[p] = max(mass[p] * total[p], 1e-10)


@inlined
def _integrate(y: Array, key: Any, mode: Array, terms: Terms, rule: Any, room: _Room) -> Any:
    """The log-likelihood. It leaves the posterior in the outer `weight`, and in `share`."""
    find_mode(y, terms, mode, room.newton)
    loglik, outer = _place(rule, key, mode, room), room.outer
    for t in range(len(y)):
        _fill_skills(t, terms, room)
        for block in range(len(terms.blocks) - 1):
            if block and not _attempted(y[t], block, terms):
                continue
            if block:
                _place_effect(t, block - 1, rule, room)
            loglik += answer(y[t], t, block, terms, room.inner if block else outer)
            if block:
                _sum_over_effect(room.share[t, block - 1], room)
            loglik += normalise(outer.mass)
    for p in range(len(outer.mass)):
        outer.weight[p] = max(outer.mass[p], 1e-20)  # denormal numbers are slow
    return loglik


@inlined
def _attempted(y: Array, block: int, terms: Terms) -> bool:
    """Whether a block has a response. In a booklet design, most passages have none."""
    best = -1
    for j in terms.members[terms.blocks[block] : terms.blocks[block + 1]]:
        best = max(best, y[j])
    return best >= 0


# One person's scores


@inlined
def _scores_at(y: Array, t: int, terms: Terms, room: _Room, slots: Array, out: Array) -> None:
    """Add time t's scores by the items to `out`, and leave those by the skills in `by_theta`."""
    outer, inner, points = room.outer, room.inner, len(room.total)
    outer.by_theta.fill(0)
    inner.by_theta.fill(0)
    for block in range(len(terms.blocks) - 1):
        if block and not _attempted(y, block, terms):
            continue
        for start in range(0, len(inner.weight) if block else 0, points):
            weight, share = inner.weight[start:], room.share[t, block - 1, start:]
            for p in range(points):
                weight[p] = outer.weight[p] * share[p]
        item_scores(y, t, block, terms, inner if block else outer, slots, out)
    for k in range(len(outer.by_theta)):
        for start in range(0, len(inner.weight), points):
            add(outer.by_theta[k], f32(1), inner.by_theta[k, start:])


@inlined
def _latent_scores(by_theta: Array, z: Array, out: Array) -> None:
    """One time's scores by [centre | spread], by the chain rule."""
    for k in range(len(out)):
        for m in range(len(z)):
            by_centre, by_spread = f32(0), f32(0)
            for p in range(z.shape[1]):
                by_centre += by_theta[k, p]
                by_spread += by_theta[k, p] * z[m, p]
            out[k, 0], out[k, 1 + m] = by_centre, by_spread


# All persons. y is (persons, times, items). `modes` holds starting values, and is updated. A
# person's key picks a rotation of the rule, so that its errors cancel over persons.


@kernel(fastmath=FAST)
def posteriors(
    terms: Terms, passages: int, y: Array, keys: Array, rule: Any, modes: Array
) -> tuple[Array, ...]:
    """Log-likelihoods, weights (persons, points) and places z (persons, dimensions, points).

    Last come the inner points of the first so many passages: (persons, times, passages, 2, inner
    points), which are the effects and their shares, or 0 for a passage with no response.
    """
    (size, points), (times, skills) = rule.points.shape, terms.centre.shape
    room, loglik = _room(terms, rule), np.empty(len(y))
    weights, z = np.zeros((len(y), points), f32), np.zeros((len(y), size, points), f32)
    inner = np.zeros((len(y), times, passages, 2, len(room.inner.mass)), f32)
    for i in range(len(y)):
        loglik[i] = _integrate(y[i], keys[i], modes[i], terms, rule, room)
        add(weights[i], f32(1), room.outer.weight)
        for m in range(size):
            add(z[i, m], f32(1), room.z[m])
        for t in range(times):
            for b in range(passages):
                if _attempted(y[i, t], b + 1, terms):
                    add(inner[i, t, b, 0], f32(1), room.inner.theta[t, skills + b])
                    add(inner[i, t, b, 1], f32(1), room.share[t, b])
    return loglik, weights, z, inner


@kernel(fastmath=FAST)
def scores(
    terms: Terms, slots: Array, y: Array, keys: Array, rule: Any, modes: Array
) -> tuple[Array, ...]:
    """Log-likelihoods, scores by the items' parameters, and scores by [centre | spread].

    `slots` (steps, skills + 3) gives the column for each of [a | c | d | logit g], where c is the
    slope on the passage's effect, or -1 for none.
    """
    times, skills, size = terms.spread.shape
    room, loglik = _room(terms, rule), np.empty(len(y))
    by_item = np.zeros((len(y), slots.max() + 2), f32)  # the last column takes the unwanted
    by_latent = np.empty((len(y), times, skills, 1 + size), f32)
    for i in range(len(y)):
        loglik[i] = _integrate(y[i], keys[i], modes[i], terms, rule, room)
        for t in range(times):
            _scores_at(y[i, t], t, terms, room, slots, by_item[i])
            _latent_scores(room.outer.by_theta, room.z, by_latent[i, t])
    return loglik, by_item[:, :-1], by_latent
