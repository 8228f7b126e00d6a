"""Gibbs sampling for a Markov chain over latent classes: whole paths, then the probabilities.

Each item has two chances of success, with a uniform prior. The latent probabilities are products
of multinomials, with Dirichlet priors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.chain import Layout, dense, forward, new_filter
from cdmirt.kernels.jit import kernel
from cdmirt.kernels.lanes import LANES
from cdmirt.kernels.multinomials import products, uses
from cdmirt.kernels.runs import Runs, aligned, collect, tabulate

Array = NDArray[Any]

_RELAX = -0.9  # the correlation of an overrelaxed step


class Conjugate(NamedTuple):
    """One group's latent probabilities, as in `kernels.multinomials`, and their prior."""

    factors: Array
    first: Array
    prior: Array  # (parameters,) the Dirichlet shapes
    sources: Array  # (classes, classes + 1) those that may move to a class, likeliest first; -1


@kernel
def _count_paths(
    table: Array,
    runs: Runs,
    latent: Array,
    layout: Layout,
    sources: Array,
    first: int,
    last: int,
    rng: Any,
    tally: Array,
) -> Array:
    """Draw the persons' paths backwards. Adds them to `tally`, and returns counts like `latent`."""
    start, rows, times, width = runs.start, runs.rows, layout.times, table.shape[1]
    state, counts = new_filter(times, width), np.zeros(len(latent))
    ahead, joint, _, mass = state
    for block in range(first, last, len(mass) // times):
        persons = min(len(mass) // times, last - block)
        forward(table, runs, latent, layout, block, persons, state)
        for i in range(persons):
            end = (i + 1) * times - 1
            left, now = rng.random() * mass[end], width - 1
            while now > 0 and left >= joint[end, now]:
                left -= joint[end, now]
                now -= 1
            for t in range(times - 1, -1, -1):
                r = i * times + t
                if r < end:
                    later, tried = now, 0
                    column = width + min(t, layout.steps - 1) * width * width + later
                    left = rng.random() * ahead[r + 1, later] * mass[r]
                    while left >= 0 and sources[later, tried] >= 0:
                        now = sources[later, tried]
                        left -= joint[r, now] * latent[column + now * width]
                        tried += 1
                    counts[column + now * width] += 1
                for k in range(start[block * times + r], start[block * times + r + 1]):
                    tally[rows[k], now] += 1
            counts[now] += 1
    return counts


@kernel
def _gamma(shape: float, now: float, rng: Any) -> float:
    """A Gamma variate; given one as `now`, a successor on the other side of the centre.

    The cube root of a Gamma variate is nearly normal, so that is Adler's overrelaxation of the cube
    root, made exact by a Metropolis test.
    """
    if now == 0 or shape < 1:
        return rng.standard_gamma(shape)
    centre, root = (shape - 1 / 3) ** (1 / 3), now ** (1 / 3)
    sd = 1 / np.sqrt(9 * centre)
    z = (root - centre) / sd
    new_z = _RELAX * z + np.sqrt(1 - _RELAX**2) * rng.standard_normal()
    new = centre + sd * new_z
    if new <= 0:
        return now
    odds = (3 * shape - 1) * np.log(new / root) - new**3 + now + (new_z**2 - z**2) / 2
    return new**3 if -rng.standard_exponential() < odds else now


@kernel(forceinline=True)
def _dirichlet(p: Array, shapes: Array, cells: Any, relax: bool, rng: Any) -> None:
    """Update the distribution p[cells], whose posterior is Dirichlet with these shapes."""
    scale, mass = 0.0, 0.0
    if relax:  # times a Gamma total, the probabilities are independent Gamma variates
        for at in cells:
            scale += shapes[at]
        scale = rng.standard_gamma(scale)
    for at in cells:
        p[at] = _gamma(shapes[at], scale * p[at], rng)
        mass += p[at]
    for at in cells:
        p[at] /= mass


@kernel
def _slice(low: float, high: float, wrong: Array, right: Array, rng: Any) -> Any:
    """Slice-sample two ordered Beta variates along the boundary low = high, then across it."""

    def density(low: float, high: float) -> float:
        if not 0 < low < high < 1:
            return -np.inf
        failures = (wrong[0] - 1) * np.log(1 - low) + (wrong[1] - 1) * np.log(1 - high)
        return failures + (right[0] - 1) * np.log(low) + (right[1] - 1) * np.log(high)

    for sign in (1.0, -1.0):
        level = density(low, high) - rng.standard_exponential()
        near = -rng.random()
        far = near + 1
        for _ in range(200):
            step = near + rng.random() * (far - near)
            if density(low + sign * step, high + step) > level:
                low, high = low + sign * step, high + step
                break
            near, far = (step, far) if step < 0 else (near, step)
    return low, high


@kernel
def _draw_items(responses: Array, shapes: Array, monotone: bool, relax: bool, rng: Any) -> None:
    """Update each item's two chances of success, in order if `monotone`."""
    half = len(responses) // 2
    success, wrong, right = responses[half:], shapes[:half], shapes[half:]
    for low in range(0, half, 2):
        high = low + 1
        before = success[low], success[high]
        for k in (low, high):
            _dirichlet(responses, shapes, range(k, 2 * half, half), relax, rng)
        if monotone and success[low] >= success[high]:
            success[low], success[high] = before  # a Metropolis rejection
        # Where the counts are against the order, most moves are rejected.
        if monotone and right[low] * wrong[high] > right[high] * wrong[low]:
            moved = _slice(success[low], success[high], wrong[low:], right[low:], rng)
            success[low], success[high] = moved
        for k in (low, high):
            responses[k] = 1 - success[k]


@kernel
def sweep(
    responses: Array,
    parameters: Array,
    layout: Layout,
    conjugate: Conjugate,
    runs: Runs,
    bounds: Array,
    table: Array,
    monotone: bool,
    relax: Array,
    rng: Any,
    out: Array,
) -> None:
    """Update the probabilities of the `responses`, and the latent `parameters` (groups, size).

    Group g is the persons from bounds[g] to bounds[g + 1]. Each sweep fills a row of `out` with the
    chances of success, then the parameters. `relax` says which sweeps overrelax, not draw afresh.
    """
    factors, first, prior, sources = conjugate
    groups, size = parameters.shape
    half, counts = len(responses) // 2, np.empty(len(factors))
    for s in range(len(out)):
        tally, item_shapes = (
            aligned(np.zeros(table.size + LANES), table.shape[1]),
            np.ones(len(responses)),
        )
        tabulate(responses, layout.reduced, runs, table)
        for g in range(groups):
            own = parameters[g]
            latent = dense(products(factors, own), layout)
            paths = _count_paths(
                table, runs, latent, layout, sources, bounds[g], bounds[g + 1], rng, tally
            )
            for k in range(len(counts)):
                counts[k] = paths[layout.cells[k]]
            shapes = uses(factors, counts, size)
            for k in range(size):
                shapes[k] += prior[k]
            for b in range(len(first) - 1):
                _dirichlet(own, shapes, range(first[b], first[b + 1]), relax[s], rng)
            for k in range(size):
                out[s, half + g * size + k] = own[k]
        collect(tally, layout.reduced, runs, item_shapes)
        _draw_items(responses, item_shapes, monotone, relax[s], rng)
        for k in range(half):
            out[s, k] = responses[half + k]
