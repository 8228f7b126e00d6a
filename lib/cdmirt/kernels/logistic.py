"""Adaptive quadrature for logistic items on a normal latent vector.

With z ~ N(0, I), skill k at time t is theta[t, k] = centre[t, k] + spread[t, k] @ z, and

    P(y[t, j] = 1 | z) = g[j] + (1 - g[j]) / (1 + exp(-(a[j] @ theta[t] + d[j]))).

Each person's integral over z uses a rule for N(0, I), moved to the mode of that person's
posterior and scaled by its curvature. By Fisher's identity, the person's score is the posterior
mean of the score at known z. The loops over points run in single precision and vectorise.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel

Array = NDArray[Any]
f32 = np.float32
FAST = {"nnan", "ninf", "nsz", "contract", "reassoc"}  # but true division, which is no slower
# These allocate nothing, so need no counting of references to arrays, which doubles the time.
inlined = register_jitable(fastmath=FAST, forceinline=True, error_model="numpy", _nrt=False)


class Terms(NamedTuple):
    """The model, in single precision. Item j has the slopes `first[j]` up to `first[j + 1]`."""

    first: Array  # (items + 1,)
    skill: Array  # (slopes,)
    a: Array  # (slopes,)
    d: Array  # (items,)
    g: Array  # (items,)
    log_unguessed: Array  # (items,) log(1 - g), in double precision
    centre: Array  # (times, skills)
    spread: Array  # (times, skills, dimensions)


class _Newton(NamedTuple):
    """Room for finding one person's mode."""

    score: Array  # (skills,) at one time
    information: Array  # (skills, skills) at one time
    theta: Array  # (skills,) at one time
    gradient: Array  # (dimensions,)
    step: Array  # (dimensions,)
    lower: Array  # (dimensions, dimensions): the curvature, then its Cholesky factor


class _Nodes(NamedTuple):
    """Room for one person's values at the points, which are the last axis of each."""

    z: Array  # (dimensions,)
    theta: Array  # (times, skills)
    residual: Array  # (responses,) the derivative of a response's log-probability by its logit
    solved: Array  # (responses,) the probability that a right answer was no guess
    logit: Array
    product: Array  # of the last few responses' probabilities
    mass: Array  # prior times likelihood, in double precision
    weight: Array  # the posterior


@register_jitable
def _workspace(terms: Terms, points: int) -> tuple[_Newton, _Nodes]:
    times, skills, size = terms.spread.shape
    score, theta, information = np.empty(skills), np.empty(skills), np.empty((skills, skills))
    gradient, step, lower = np.empty(size), np.empty(size), np.empty((size, size))
    z, thetas = np.empty((size, points), f32), np.empty((times, skills, points), f32)
    responses = (times * len(terms.d), points)
    residual, solved = np.empty(responses, f32), np.empty(responses, f32)
    logit, product, weight = np.empty(points, f32), np.empty(points, f32), np.empty(points, f32)
    nodes = _Nodes(z, thetas, residual, solved, logit, product, np.empty(points), weight)
    return _Newton(score, information, theta, gradient, step, lower), nodes


# Arithmetic. NumPy's own, in numba, allocates or does not vectorise.


@intrinsic
def _from_bits(_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), build


@inlined
def _exp(x: Any) -> Any:
    """exp(x) to 2e-7 for |x| < 87, as 2^n * 2^r. The C library's does not vectorise."""
    power = x * f32(1.4426950408889634)
    n = np.rint(power)
    r = power - n
    series = f32(0.00133908634) * r + f32(0.00967603192)
    series = (series * r + f32(0.0555035711)) * r + f32(0.240221075)
    series = (series * r + f32(0.693147188)) * r + f32(1.00000008)
    return series * _from_bits(np.int32((np.int32(n) + 127) << 23))  # type: ignore[call-arg]


@inlined
def _logistic(x: Any) -> Any:
    """Never below 2e-9, so that a product of four stays in single precision's range."""
    return f32(1) / (f32(1) + _exp(-min(max(x, f32(-20)), f32(20))))


@inlined
def _add(target: Array, factor: Any, source: Array) -> None:
    for p in range(len(target)):
        target[p] += factor * source[p]


@inlined
def _dot(left: Array, right: Array) -> Any:
    total = f32(0)
    for p in range(len(left)):
        total += left[p] * right[p]
    return total


@inlined
def _cholesky(lower: Array) -> None:
    """Factor in place. The prior's curvature is 1, so a smaller pivot is rounding error."""
    for m in range(len(lower)):
        for n in range(m + 1):
            rest = lower[m, n]
            for r in range(n):
                rest -= lower[m, r] * lower[n, r]
            lower[m, n] = np.sqrt(max(rest, 1.0)) if m == n else rest / lower[n, n]


@inlined
def _solve_transposed(lower: Array, x: Array) -> None:
    """Replace x by the solution of lower.T @ solution = x."""
    for m in range(len(x) - 1, -1, -1):
        for n in range(m + 1, len(x)):
            x[m] -= lower[n, m] * x[n]
        x[m] /= lower[m, m]


# One person's posterior mode


@inlined
def _skill_derivatives(y: Array, terms: Terms, newton: _Newton) -> None:
    """The score and the Fisher information of one time's responses, at `newton.theta`."""
    first, skill, a, d, g = terms[:5]
    score, information, theta = newton[:3]
    score.fill(0)
    information.fill(0)
    for j in range(len(y)):
        if y[j] < 0:
            continue
        logit = d[j]
        for s in range(first[j], first[j + 1]):
            logit += a[s] * f32(theta[skill[s]])
        p = _logistic(logit)
        right = g[j] + (f32(1) - g[j]) * p
        residual = (f32(y[j]) - right) * p / right
        weight = (f32(1) - right) * p * p / right
        for s in range(first[j], first[j + 1]):
            score[skill[s]] += a[s] * residual
            for r in range(first[j], first[j + 1]):
                information[skill[s], skill[r]] += a[s] * a[r] * weight


@inlined
def _latent_derivatives(y: Array, terms: Terms, z: Array, newton: _Newton) -> None:
    """The log posterior's gradient at z, and the lower triangle of its curvature."""
    score, information, theta, gradient, _, lower = newton
    times, skills, size = terms.spread.shape
    for m in range(size):
        gradient[m] = -z[m]
        for n in range(size):
            lower[m, n] = m == n
    for t in range(times):
        spread = terms.spread[t]
        for k in range(skills):
            theta[k] = terms.centre[t, k] + _dot(spread[k], z)
        _skill_derivatives(y[t], terms, newton)
        for k in range(skills):
            for m in range(size):
                gradient[m] += score[k] * spread[k, m]
                product = _dot(information[k], spread[:, m])
                for n in range(m + 1):
                    lower[m, n] += product * spread[k, n]


@inlined
def _find_mode(y: Array, terms: Terms, mode: Array, newton: _Newton) -> None:
    """Fisher scoring from `mode`, in place. It leaves the curvature's factor in `newton.lower`."""
    gradient, step, lower = newton[3:]
    decrement = 0.0  # Newton's: the last step's squared length, in posterior SDs
    for _ in range(60):
        _latent_derivatives(y, terms, mode, newton)
        _cholesky(lower)
        if decrement > 0 and _dot(gradient, step) < -0.5 * decrement:
            decrement *= 0.5  # steep items made the step overshoot: take half of it back
            _add(step, -0.5, step)
            _add(mode, -1.0, step)
            continue
        for m in range(len(step)):
            step[m] = (gradient[m] - _dot(lower[m, :m], step)) / lower[m, m]
        decrement = _dot(step, step)
        _solve_transposed(lower, step)
        _add(mode, 1.0, step)
        if decrement < 0.02:
            return


# One person's integral


@inlined
def _place(rule: Any, key: Any, mode: Array, newton: _Newton, nodes: _Nodes) -> Any:
    """Turn, scale and move the rule. Their prior weights are `mass` times exp(the result)."""
    z, axis, log_weight = nodes.z, newton.step, nodes.weight
    rotation = rule.rotations[key % np.uint64(len(rule.rotations))]
    size, points = z.shape
    for m in range(size):
        z[m].fill(f32(mode[m]))
    for n in range(size):
        for m in range(size):
            axis[m] = rotation[m, n]
        _solve_transposed(newton.lower, axis)
        for m in range(size):
            _add(z[m], f32(axis[m]), rule.points[n])
    log_scale = 0.0
    log_weight.fill(0)
    for m in range(size):
        centre = f32(mode[m])
        log_scale -= np.log(newton.lower[m, m]) + 0.5 * centre * centre
        for p in range(points):
            log_weight[p] -= f32(0.5) * (z[m, p] - centre) * (z[m, p] + centre)
    for p in range(points):
        nodes.mass[p] = _exp(min(max(log_weight[p] + rule.log_weights[p], f32(-85)), f32(85)))
    return log_scale


@inlined
def _respond(y: int, j: int, theta: Array, terms: Terms, nodes: _Nodes, row: int) -> Any:
    """Multiply `product` by the probability of answer y to item j, over exp(the result)."""
    first, skill, a, d, g = terms[:5]
    residual, solved, logit, product = nodes[2:6]
    sign = f32(2 * y - 1)
    k, slope, intercept = skill[first[j]], sign * a[first[j]], sign * d[j]
    for p in range(len(logit)):
        logit[p] = intercept + slope * theta[k, p]
    for s in range(first[j] + 1, first[j + 1]):
        _add(logit, sign * a[s], theta[skill[s]])
    guess = g[j]
    if guess > 0 and y > 0:
        for p in range(len(logit)):
            chance = _logistic(logit[p])
            right = guess + (f32(1) - guess) * chance
            share = (f32(1) - guess) * chance / right
            solved[row, p] = share
            residual[row, p] = share * (f32(1) - chance)
            product[p] *= right
        return 0.0
    for p in range(len(logit)):
        chance = _logistic(logit[p])
        residual[row, p] = sign - sign * chance
        product[p] *= chance
    return terms.log_unguessed[j]


@inlined
def _absorb(product: Array, mass: Array) -> None:
    for p in range(len(mass)):
        mass[p] *= product[p]
        product[p] = 1


@inlined
def _normalise(mass: Array) -> Any:
    """Divide by the total, and return its log."""
    total = 0.0
    for p in range(len(mass)):
        total += mass[p]
    for p in range(len(mass)):
        mass[p] *= 1 / total
    return np.log(total)


@inlined
def _integrate(y: Array, terms: Terms, nodes: _Nodes) -> Any:
    """The log of the sum of `mass` times the likelihood. It leaves the posterior in `weight`."""
    times, skills, size = terms.spread.shape
    log_total, row = 0.0, 0
    nodes.product.fill(1)
    for t in range(times):
        theta = nodes.theta[t]
        for k in range(skills):
            theta[k].fill(terms.centre[t, k])
            for m in range(size):
                if terms.spread[t, k, m] != 0:
                    _add(theta[k], terms.spread[t, k, m], nodes.z[m])
        for j in range(y.shape[1]):
            if y[t, j] < 0:
                continue
            log_total += _respond(y[t, j], j, theta, terms, nodes, row)
            row += 1
            if row % 4 == 0:  # before single precision can underflow
                _absorb(nodes.product, nodes.mass)
            if row % 24 == 0:  # before double precision can
                log_total += _normalise(nodes.mass)
    _absorb(nodes.product, nodes.mass)
    log_total += _normalise(nodes.mass)
    for p in range(len(nodes.mass)):
        nodes.weight[p] = max(nodes.mass[p], 1e-20)  # denormal numbers are slow
    return log_total


@inlined
def _item_scores(
    y: Array,
    t: int,
    terms: Terms,
    nodes: _Nodes,
    row: int,
    slots: Array,
    out: Array,
    by_theta: Array,
) -> int:
    """Add time t's scores to `out`, and its weighted ones by the skills to `by_theta`."""
    first, skill, a, _, g = terms[:5]
    theta, weight = nodes.theta[t], nodes.weight
    for j in range(len(y)):
        if y[j] < 0:
            continue
        by_d = f32(0)
        for s in range(first[j], first[j + 1]):
            k, slope, by_d, by_a = skill[s], a[s], f32(0), f32(0)
            for p in range(len(weight)):
                term = weight[p] * nodes.residual[row, p]
                by_d += term
                by_a += term * theta[k, p]
                by_theta[k, p] += slope * term
            out[slots[j, k]] += by_a
        out[slots[j, -2]] += by_d
        if g[j] > 0:
            guessed = f32(0)
            if y[j] > 0:
                for p in range(len(weight)):
                    guessed += weight[p] * (f32(1) - nodes.solved[row, p])
            out[slots[j, -1]] += guessed - g[j]
        row += 1
    return row


@inlined
def _latent_scores(by_theta: Array, z: Array, out: Array) -> None:
    """One time's scores by [centre | spread], by the chain rule."""
    for k in range(len(by_theta)):
        for m in range(len(z)):
            by_centre, by_spread = f32(0), f32(0)
            for p in range(z.shape[1]):
                by_centre += by_theta[k, p]
                by_spread += by_theta[k, p] * z[m, p]
            out[k, 0], out[k, 1 + m] = by_centre, by_spread


# All persons. y is (persons, times, items). `modes` holds starting values, and is updated. A
# person's key picks a rotation of the rule, so that its errors cancel over persons.


@kernel(fastmath=FAST)
def posteriors(terms: Terms, y: Array, keys: Array, rule: Any, modes: Array) -> tuple[Array, ...]:
    """Log-likelihoods, weights (persons, points) and places z (persons, dimensions, points)."""
    size, points = rule.points.shape
    newton, nodes = _workspace(terms, points)
    loglik = np.empty(len(y))
    weights, z = np.zeros((len(y), points), f32), np.zeros((len(y), size, points), f32)
    for i in range(len(y)):
        _find_mode(y[i], terms, modes[i], newton)
        loglik[i] = _place(rule, keys[i], modes[i], newton, nodes) + _integrate(y[i], terms, nodes)
        _add(weights[i], f32(1), nodes.weight)
        for m in range(size):
            _add(z[i, m], f32(1), nodes.z[m])
    return loglik, weights, z


@kernel(fastmath=FAST)
def scores(
    terms: Terms, slots: Array, y: Array, keys: Array, rule: Any, modes: Array
) -> tuple[Array, ...]:
    """Log-likelihoods, scores by the items' parameters, and scores by [centre | spread].

    `slots` (items, skills + 2) gives the column for each of [a | d | logit g], or -1 for none.
    """
    times, skills, size = terms.spread.shape
    newton, nodes = _workspace(terms, len(rule.log_weights))
    by_theta = np.empty((skills, len(rule.log_weights)), f32)
    loglik = np.empty(len(y))
    by_item = np.zeros((len(y), slots.max() + 2), f32)  # the last column takes the unwanted
    by_latent = np.empty((len(y), times, skills, 1 + size), f32)
    for i in range(len(y)):
        _find_mode(y[i], terms, modes[i], newton)
        loglik[i] = _place(rule, keys[i], modes[i], newton, nodes) + _integrate(y[i], terms, nodes)
        row = 0
        for t in range(times):
            by_theta.fill(0)
            row = _item_scores(y[i, t], t, terms, nodes, row, slots, by_item[i], by_theta)
            _latent_scores(by_theta, nodes.z, by_latent[i, t])
    return loglik, by_item[:, :-1], by_latent
