"""Adaptive quadrature for logistic items on a normal latent vector.

With z ~ N(0, I), skill k at time t is theta[t, k] = centre[t, k] + spread[t, k] @ z, and

    P(y[t, j] = 1 | z) = g[j] + (1 - g[j]) / (1 + exp(-(a[j] @ theta[t] + d[j]))).

Each person's integral over z uses a rule for N(0, I), moved to the mode of that person's
posterior and scaled by its curvature. The loops over points run in single precision and
vectorise. The slopes are sparse: item j has `a[first[j]:first[j + 1]]` on the skills `skill[...]`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel

Array = NDArray[Any]
f32 = np.float32
FAST = {"nnan", "ninf", "nsz", "contract", "reassoc"}  # but true division, which is no slower


class Terms(NamedTuple):
    """The model in whitened form, in single precision."""

    first: Array  # (items + 1,)
    skill: Array  # (slopes,)
    a: Array  # (slopes,)
    d: Array  # (items,)
    g: Array  # (items,)
    centre: Array  # (times, skills)
    spread: Array  # (times, skills, dimensions)


class Rule(NamedTuple):
    """Points for integrating against N(0, I), in single precision."""

    points: Array  # (dimensions, points)
    log_weights: Array  # (points,) less the log of the normal kernel at the point
    rotations: Array  # (rotations, dimensions, dimensions)


@intrinsic
def _from_bits(_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), build


@kernel(fastmath=FAST, forceinline=True)
def _exp(x: Any) -> Any:
    """exp(x) to 2e-7 for |x| < 87, as 2^n * 2^r. The C library's does not vectorise."""
    power = x * f32(1.4426950408889634)
    n = np.rint(power)
    r = power - n
    series = f32(0.00133908634) * r + f32(0.00967603192)
    series = (series * r + f32(0.0555035711)) * r + f32(0.240221075)
    series = (series * r + f32(0.693147188)) * r + f32(1.00000008)
    return series * _from_bits(np.int32((np.int32(n) + 127) << 23))  # type: ignore[call-arg]


@kernel(fastmath=FAST, forceinline=True)
def _logistic(x: Any) -> Any:
    """Never below 2e-9, so that a product of four stays in single precision's range."""
    return f32(1) / (f32(1) + _exp(-min(max(x, f32(-20)), f32(20))))


@kernel(fastmath=FAST)
def _laplace(y: Array, i: int, terms: Terms, modes: Array, lower: Array, work: Array) -> None:
    """Move modes[i] to person i's posterior mode; `lower` gets the curvature's Cholesky factor."""
    first, skill, a, d, g, centre, spread = terms
    times, skills, size = spread.shape
    # Rows of `work`: the skills, their score, the gradient, the step, then the skills' information.
    theta, score, gradient, step, information = 0, 1, 2, 3, 4
    ascent = 0.0
    for _ in range(60):
        for m in range(size):
            work[gradient, m] = -modes[i, m]
            for n in range(size):
                lower[m, n] = m == n
        for t in range(times):
            for k in range(skills):
                total = centre[t, k]
                for m in range(size):
                    total += spread[t, k, m] * modes[i, m]
                work[theta, k] = total
                work[score, k] = 0
                for n in range(skills):
                    work[information + k, n] = 0
            for j in range(len(d)):
                if y[i, t, j] < 0:
                    continue
                logit = d[j]
                for s in range(first[j], first[j + 1]):
                    logit += a[s] * f32(work[theta, skill[s]])
                p = _logistic(logit)
                right = g[j] + (f32(1) - g[j]) * p
                residual = (f32(y[i, t, j]) - right) * p / right
                weight = (f32(1) - right) * p * p / right
                for s in range(first[j], first[j + 1]):
                    work[score, skill[s]] += a[s] * residual
                    for r in range(first[j], first[j + 1]):
                        work[information + skill[s], skill[r]] += a[s] * a[r] * weight
            for k in range(skills):
                for m in range(size):
                    work[gradient, m] += work[score, k] * spread[t, k, m]
                    product = 0.0
                    for r in range(skills):
                        product += work[information + k, r] * spread[t, r, m]
                    for n in range(m + 1):
                        lower[m, n] += product * spread[t, k, n]
        for m in range(size):
            for n in range(m + 1):
                rest = lower[m, n]
                for r in range(n):
                    rest -= lower[m, r] * lower[n, r]
                lower[m, n] = np.sqrt(max(rest, 1.0)) if m == n else rest / lower[n, n]
        if ascent > 0:
            slope = 0.0
            for m in range(size):
                slope += work[gradient, m] * work[step, m]
            if slope < -0.5 * ascent:  # steep items made the last step overshoot: take half back
                ascent *= 0.5
                for m in range(size):
                    work[step, m] *= 0.5
                    modes[i, m] -= work[step, m]
                continue
        ascent = 0.0
        for m in range(size):
            rest = work[gradient, m]
            for n in range(m):
                rest -= lower[m, n] * work[step, n]
            work[step, m] = rest / lower[m, m]
            ascent += work[step, m] ** 2
        for m in range(size - 1, -1, -1):
            for n in range(m + 1, size):
                work[step, m] -= lower[n, m] * work[step, n]
            work[step, m] /= lower[m, m]
            modes[i, m] += work[step, m]
        if ascent < 0.02:
            return


@kernel(fastmath=FAST)
def integrate(
    y: Array, keys: Array, terms: Terms, rule: Rule, modes: Array, out: Array, posterior: Array
) -> Array:
    """Marginal log-likelihoods of y (persons, times, items), with scores or posteriors.

    `modes` (persons, dimensions) holds starting values, and is updated. `keys` picks each person's
    rotation of the rule, so that its errors cancel over persons instead of adding up.

    `posterior` (persons, 1 + dimensions, points) gets each point's weight and place. If it is
    empty, the zeros in `out` get each person's derivatives by `centre`, `spread`, `d`, `a` and, if
    there is room, logit(g), in that order.
    """
    first, skill, a, d, g, centre, spread = terms
    x, log_weights, rotations = rule
    persons, times, items = y.shape
    _, skills, size = spread.shape
    points = len(log_weights)
    at_spread = times * skills
    at_d = at_spread * (1 + size)
    at_a = at_d + items
    at_g = at_a + len(a)

    loglik = np.empty(persons)
    lower = np.empty((size, size))
    root = np.empty((size, size))
    work = np.empty((4 + skills, max(size, skills)))
    z = np.empty((size, points), f32)
    theta = np.empty((times * skills, points), f32)
    pull = np.empty((skills, points), f32)
    residual = np.empty((times * items, points), f32)
    known = np.empty((times * items, points), f32)
    line = np.empty(points, f32)
    weight = np.empty(points, f32)
    recent = np.ones(points, f32)
    mass = np.empty(points)
    log_unguessed = np.empty(items)
    for j in range(items):
        log_unguessed[j] = np.log(1.0 - g[j])

    log_scale: Any
    for i in range(persons):
        _laplace(y, i, terms, modes, lower, work)
        turn = keys[i] % np.uint64(len(rotations))
        log_scale = 0.0
        for m in range(size - 1, -1, -1):
            log_scale -= np.log(lower[m, m])
            for n in range(size):
                rest = rotations[turn, m, n]
                for r in range(m + 1, size):
                    rest -= lower[r, m] * root[r, n]
                root[m, n] = rest / lower[m, m]

        # The points, and the prior's share of their weights.
        for p in range(points):
            weight[p] = log_weights[p]
        for m in range(size):
            mode = f32(modes[i, m])
            for p in range(points):
                z[m, p] = mode
            for n in range(size):
                factor = f32(root[m, n])
                for p in range(points):
                    z[m, p] += factor * x[n, p]
            log_scale -= 0.5 * mode * mode
            for p in range(points):
                weight[p] -= f32(0.5) * (z[m, p] - mode) * (z[m, p] + mode)
        for p in range(points):
            mass[p] = _exp(min(max(weight[p], f32(-85)), f32(85)))

        # The likelihood's share. Residuals are kept for the derivatives.
        seen = 0
        for t in range(times):
            for k in range(skills):
                row, level = t * skills + k, centre[t, k]
                for p in range(points):
                    theta[row, p] = level
                for m in range(size):
                    factor = spread[t, k, m]
                    if factor != 0:
                        for p in range(points):
                            theta[row, p] += factor * z[m, p]
            for j in range(items):
                if y[i, t, j] < 0:
                    continue
                sign = f32(2 * y[i, t, j] - 1)
                row, factor, level = t * skills + skill[first[j]], sign * a[first[j]], sign * d[j]
                for p in range(points):
                    line[p] = level + factor * theta[row, p]
                for s in range(first[j] + 1, first[j + 1]):
                    row, factor = t * skills + skill[s], sign * a[s]
                    for p in range(points):
                        line[p] += factor * theta[row, p]
                guess = g[j]
                if guess > 0 and sign > 0:
                    for p in range(points):
                        chance = _logistic(line[p])
                        right = guess + (f32(1) - guess) * chance
                        share = (f32(1) - guess) * chance / right
                        known[seen, p] = share
                        residual[seen, p] = share * (f32(1) - chance)
                        recent[p] *= right
                else:
                    log_scale += log_unguessed[j]
                    for p in range(points):
                        chance = _logistic(line[p])
                        residual[seen, p] = sign - sign * chance
                        recent[p] *= chance
                seen += 1
                if seen % 4 == 0:
                    for p in range(points):
                        mass[p] *= recent[p]
                        recent[p] = 1
                if seen % 24 == 0:  # before a long test can underflow
                    total = 0.0
                    for p in range(points):
                        total += mass[p]
                    log_scale += np.log(total)
                    for p in range(points):
                        mass[p] *= 1 / total
        total = 0.0
        for p in range(points):
            mass[p] *= recent[p]
            recent[p] = 1
            total += mass[p]
        loglik[i] = log_scale + np.log(total)
        for p in range(points):
            weight[p] = max(mass[p] / total, 1e-20)  # denormal numbers are slow

        if len(posterior):
            for p in range(points):
                posterior[i, 0, p] = weight[p]
            for m in range(size):
                for p in range(points):
                    posterior[i, 1 + m, p] = z[m, p]
            continue

        seen = 0
        for t in range(times):
            for k in range(skills):
                for p in range(points):
                    pull[k, p] = 0
            for j in range(items):
                if y[i, t, j] < 0:
                    continue
                by_d = f32(0)
                for s in range(first[j], first[j + 1]):
                    k, factor = skill[s], a[s]
                    row, by_d, by_a = t * skills + k, f32(0), f32(0)
                    for p in range(points):
                        term = weight[p] * residual[seen, p]
                        by_d += term
                        by_a += term * theta[row, p]
                        pull[k, p] += factor * term
                    out[i, at_a + s] += by_a
                out[i, at_d + j] += by_d
                if out.shape[1] > at_g:
                    guessed = f32(0)
                    if g[j] > 0 and y[i, t, j] > 0:
                        for p in range(points):
                            guessed += weight[p] * (f32(1) - known[seen, p])
                    out[i, at_g + j] += guessed - g[j]
                seen += 1
            for k in range(skills):
                row, by_centre = t * skills + k, f32(0)
                for m in range(size):
                    by_centre, by_spread = f32(0), f32(0)
                    for p in range(points):
                        by_centre += pull[k, p]
                        by_spread += pull[k, p] * z[m, p]
                    out[i, at_spread + row * size + m] = by_spread
                out[i, row] = by_centre
    return loglik
