"""Adaptive quadrature for logistic items on a normal latent vector.

With z ~ N(0, I), skill k at time t is theta[t, k] = centre[t, k] + spread[t, k] @ z. Each passage
has an effect of its own at each time, which is N(0, 1).

Each person's integral over z uses a rule for N(0, I), moved to the mode of that person's
posterior and scaled by its curvature. At each of those outer points, the likelihood is a product
of one-dimensional integrals over the passages' effects, whose inner points are placed likewise.
By Fisher's identity, the person's score is the posterior mean of the score at known points.

Persons go side by side, one to a lane. The outer points go a batch at a time, to stay in the cache.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from cdmirt.kernels.jit import kernel
from cdmirt.kernels.logistic_items import Nodes, Terms, answer, item_scores
from cdmirt.kernels.logistic_mode import Newton, find_mode, workspace
from cdmirt.kernels.singles import (
    LANES,
    Array,
    add,
    anywhere,
    dot,
    everywhere,
    exp,
    fill,
    inlined,
    larger,
    log,
    read_lane,
    scale,
    solve_transposed,
    where,
    write_rows,
    zeros,
)

BATCH = 16  # outer points; a rule has a multiple of this
NEGLIGIBLE = -25  # a floor under the log of a relative weight, since denormal numbers are slow


class _Persons(NamedTuple):
    """Those in the lanes."""

    y: Array  # (times, items)
    mode: Array  # (dimensions + times * passages,)
    axes: Array  # (dimensions, dimensions) where each of the rule's axes points


class _Room(NamedTuple):
    """For a batch. The inner points are all the outer ones, once for each level of an effect."""

    z: Array  # (dimensions, outer points)
    outer: Nodes
    inner: Nodes
    share: Array  # (times, passages, inner points) the posterior, given the outer point


@register_jitable
def _nodes(times: int, steps: int, rows: int, points: int) -> Nodes:
    theta, by_theta = zeros((times, rows, points)), zeros((rows, points))
    residual, guessed = zeros((times, steps, points)), zeros((times, steps, points))
    logit, product = zeros((points,)), zeros((points,))
    log_mass, weight = zeros((points,)), zeros((points,))
    fill(product, 1)
    return Nodes(theta, residual, guessed, by_theta, logit, product, log_mass, weight)


@register_jitable
def _allocate(terms: Terms, levels: int) -> tuple[_Persons, Newton, _Room]:
    times, skills, size = terms.spread.shape
    passages, steps = len(terms.blocks) - 2, len(terms.d)
    y, mode = zeros((times, len(terms.members))), zeros((size + times * passages,))
    within = BATCH * levels if passages else 0
    # As a literal, BATCH would have `_nodes` compiled twice.
    outer = _nodes(times, steps, skills, np.int64(BATCH))  # type: ignore[arg-type]
    inner = _nodes(times, steps, skills + passages, within)
    room = _Room(zeros((size, BATCH)), outer, inner, zeros((times, passages, within)))
    return _Persons(y, mode, zeros((size, size))), workspace(times, skills, size, passages), room


# Placing the rule


@inlined
def _seat(y: Array, keys: Array, rule: Any, modes: Array, first: int, persons: _Persons) -> None:
    """Fill the lanes, from the `first` person on. The last one fills any that are left."""
    for lane in range(LANES):
        i = min(first + lane, len(y) - 1)
        read_lane(y[i], persons.y, lane)
        read_lane(modes[i], persons.mode, lane)
        read_lane(rule.rotations[keys[i] % np.uint64(len(rule.rotations))], persons.axes, lane)


@inlined
def _adapt(terms: Terms, persons: _Persons, newton: Newton) -> Any:
    """Find the mode, and scale the axes by the curvature. Returns the log of their volume."""
    find_mode(persons.y, terms, persons.mode, newton)
    log_volume = everywhere(0)
    for m in range(len(persons.axes)):
        solve_transposed(newton.lower, persons.axes[m])
        log_volume -= log(newton.lower[m, m])
    return log_volume


@inlined
def _place(rule: Any, start: int, persons: _Persons, room: _Room) -> None:
    """Put a batch of points in `z`, with their prior `log_mass`."""
    z, log_mass, axes = room.z, room.outer.log_mass, persons.axes
    for p in range(BATCH):
        squares = everywhere(0)
        for m in range(len(z)):
            place = persons.mode[m]
            for n in range(len(z)):
                place += axes[n, m] * rule.points[n, start + p]
            z[m, p] = place
            squares += place * place
        log_mass[p] = rule.log_weights[start + p] - 0.5 * squares


@inlined
def _fill_skills(t: int, terms: Terms, room: _Room) -> None:
    skills, size = terms.spread.shape[1:]
    for k in range(skills):
        theta, copies = room.outer.theta[t, k], room.inner.theta[t, k]
        fill(theta, terms.centre[t, k])
        for m in range(size):
            if terms.spread[t, k, m] != 0:
                add(theta, terms.spread[t, k, m], room.z[m])
        for p in range(len(copies)):
            copies[p] = theta[p % BATCH]


@inlined
def _place_effect(t: int, passage: int, rule: Any, regression: Array, room: _Room) -> None:
    """Put the inner points around the effect's mean at each outer one, with their `log_mass`."""
    theta, mean, sd = room.outer.theta[t], room.outer.logit, regression[-1]
    fill(mean, regression[-2])
    for k in range(len(theta)):
        add(mean, regression[k], theta[k])
    effect = room.inner.theta[t, len(theta) + passage]
    for level in range(len(rule.levels)):
        shift, log_weight = sd * rule.levels[level], log(sd * rule.level_weights[level])
        for p in range(BATCH):
            value = mean[p] + shift
            effect[level * BATCH + p] = value
            room.inner.log_mass[level * BATCH + p] = log_weight - 0.5 * value * value


# The integral


@inlined
def _attempted(y: Array, block: int, terms: Terms) -> Any:
    """Whether a block has a response. In a booklet design, most passages have none."""
    best = everywhere(-1)
    for j in terms.members[terms.blocks[block] : terms.blocks[block + 1]]:
        best = larger(best, y[j])
    return best >= 0


@inlined
def _relative(log_mass: Any, top: Any) -> Any:
    return exp(larger(log_mass - top, NEGLIGIBLE))


@inlined
def _sum_over_effect(attempted: Any, share: Array, room: _Room) -> None:
    """Multiply each outer point's mass by the sum of its inner points', and keep their shares."""
    log_mass = room.inner.log_mass
    for p in range(BATCH):
        top, total = log_mass[p], everywhere(0)
        for inner in range(p, len(share), BATCH):
            top = larger(top, log_mass[inner])
        for inner in range(p, len(share), BATCH):
            share[inner] = _relative(log_mass[inner], top)
            total += share[inner]
        inverse = 1 / total
        for inner in range(p, len(share), BATCH):
            share[inner] *= inverse
        room.outer.log_mass[p] += where(attempted, top + log(total), 0)


@inlined
def _weigh(y: Array, terms: Terms, rule: Any, regression: Array, room: _Room) -> None:
    """Add the log-likelihood at the outer points to their `log_mass`."""
    for t in range(len(y)):
        _fill_skills(t, terms, room)
        for block in range(len(terms.blocks) - 1):
            attempted = _attempted(y[t], block, terms) if block else everywhere(1)
            if not anywhere(attempted):
                continue
            if block:
                _place_effect(t, block - 1, rule, regression[t, block - 1], room)
            answer(y[t], t, block, terms, room.inner if block else room.outer)
            if block:
                _sum_over_effect(attempted, room.share[t, block - 1], room)


@inlined
def _accumulate(top: Any, total: Any, nodes: Nodes) -> tuple[Any, Any, Any]:
    """Add a batch to the integral, which is exp(top) * total, and set its `weight` on that scale.

    Returns those two, and the factor that brings earlier sums to the new scale.
    """
    before = top
    for p in range(BATCH):
        top = larger(top, nodes.log_mass[p])
    factor = _relative(before, top)
    total *= factor
    for p in range(BATCH):
        nodes.weight[p] = _relative(nodes.log_mass[p], top)
        total += nodes.weight[p]
    return top, total, factor


# The scores


@inlined
def _scores_at(y: Array, t: int, terms: Terms, room: _Room, slots: Array, out: Array) -> None:
    """Add time t's scores by the items to `out`, and leave those by the skills in `by_theta`."""
    outer, inner = room.outer, room.inner
    fill(outer.by_theta, 0)
    fill(inner.by_theta, 0)
    for block in range(len(terms.blocks) - 1):
        for p in range(len(inner.weight) if block else 0):
            inner.weight[p] = outer.weight[p % BATCH] * room.share[t, block - 1, p]
        item_scores(y, t, block, terms, inner if block else outer, slots, out)
    for k in range(len(outer.by_theta)):
        for p in range(len(inner.weight)):
            outer.by_theta[k, p % BATCH] += inner.by_theta[k, p]


@inlined
def _latent_scores(by_theta: Array, z: Array, out: Array) -> None:
    """Add one time's scores by [centre | spread], by the chain rule."""
    for k in range(len(out)):
        for p in range(BATCH):
            out[k, 0] += by_theta[k, p]
        for m in range(len(z)):
            out[k, 1 + m] += dot(by_theta[k], z[m])


@inlined
def _keep(start: int, room: _Room, log_mass: Array, z: Array, inner: Array) -> None:
    """Copy a batch to its place among all the points."""
    times, passages, _, levels, _ = inner.shape
    skills = room.outer.theta.shape[1]
    for p in range(BATCH):
        log_mass[start + p] = room.outer.log_mass[p]
        for m in range(len(z)):
            z[m, start + p] = room.z[m, p]
        for t in range(times):
            for b in range(passages):
                for level in range(levels):
                    own = level * BATCH + p
                    inner[t, b, 0, level, start + p] = room.inner.theta[t, skills + b, own]
                    inner[t, b, 1, level, start + p] = room.share[t, b, own]


# All persons. y is (persons, times * items), and each result has a flat row for each person too.
# `modes` holds starting values, and is updated. A person's key picks a rotation of the rule, so
# that its errors cancel over persons.


@kernel
def posteriors(
    terms: Terms, passages: int, y: Array, keys: Array, rule: Any, modes: Array
) -> tuple[Array, ...]:
    """Log-likelihoods, weights (points) and places z (dimensions, points).

    Last come the inner points of the first so many passages: (times, passages, 2, levels, points),
    which are the effects and their shares. They mean nothing for a passage with no response.
    """
    size, points = rule.points.shape
    persons, newton, room = _allocate(terms, len(rule.levels))
    loglik, weight, z = zeros((1,)), zeros((points,)), zeros((size, points))
    inner = zeros((len(terms.centre), passages, 2, len(rule.levels), points))
    logliks, weights = _rows(len(y), loglik.size), _rows(len(y), weight.size)
    places, inners = _rows(len(y), z.size), _rows(len(y), inner.size)
    for first in range(0, len(y), LANES):
        _seat(y, keys, rule, modes, first, persons)
        log_volume, top, total = _adapt(terms, persons, newton), everywhere(-1e30), everywhere(0)
        for start in range(0, points, BATCH):
            _place(rule, start, persons, room)
            _weigh(persons.y, terms, rule, newton.regression, room)
            top, total, _ = _accumulate(top, total, room.outer)
            _keep(start, room, weight, z, inner)
        for p in range(points):
            weight[p] = _relative(weight[p], top) / total
        loglik[0] = log_volume + top + log(total)
        write_rows(persons.mode, modes, first)
        write_rows(loglik, logliks, first)
        write_rows(weight, weights, first)
        write_rows(z, places, first)
        write_rows(inner, inners, first)
    return logliks, weights, places, inners


@kernel
def scores(
    terms: Terms, slots: Array, y: Array, keys: Array, rule: Any, modes: Array
) -> tuple[Array, ...]:
    """Log-likelihoods, scores by the items' parameters, and scores by [centre | spread].

    `slots` (steps, skills + 3) gives the column for each of [a | c | d | logit g], where c is the
    slope on the passage's effect, or -1 for none.
    """
    times, skills, size = terms.spread.shape
    persons, newton, room = _allocate(terms, len(rule.levels))
    loglik, by_latent = zeros((1,)), zeros((times, skills, 1 + size))
    by_item = zeros((slots.max() + 2,))  # the last entry takes the unwanted
    logliks, of_items = _rows(len(y), loglik.size), _rows(len(y), by_item.size - 1)
    of_latent = _rows(len(y), by_latent.size)
    for first in range(0, len(y), LANES):
        _seat(y, keys, rule, modes, first, persons)
        log_volume, top, total = _adapt(terms, persons, newton), everywhere(-1e30), everywhere(0)
        fill(by_item, 0)
        fill(by_latent, 0)
        for start in range(0, len(rule.log_weights), BATCH):
            _place(rule, start, persons, room)
            _weigh(persons.y, terms, rule, newton.regression, room)
            top, total, factor = _accumulate(top, total, room.outer)
            if anywhere(factor < 1):
                scale(by_item, factor)
                scale(by_latent, factor)
            for t in range(times):
                _scores_at(persons.y[t], t, terms, room, slots, by_item)
                _latent_scores(room.outer.by_theta, room.z, by_latent[t])
        scale(by_item, 1 / total)
        scale(by_latent, 1 / total)
        loglik[0] = log_volume + top + log(total)
        write_rows(persons.mode, modes, first)
        write_rows(loglik, logliks, first)
        write_rows(by_item, of_items, first)
        write_rows(by_latent, of_latent, first)
    return logliks, of_items, of_latent


@register_jitable
def _rows(persons: int, entries: int) -> Array:
    return np.empty((persons, entries), np.float32)
