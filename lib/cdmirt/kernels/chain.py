"""Forward-backward for a Markov chain over latent classes. One time is a chain of length one.

The chain's probabilities are spread into one dense array, `latent`, with rows of `width`: the
initial distribution, then a square matrix for each step. The last matrix serves all later steps.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel, subroutine
from cdmirt.kernels.lanes import (
    LANES,
    as_exponent,
    larger,
    load,
    spread,
    spread_from,
    store,
    total,
)
from cdmirt.kernels.records import log_likelihoods, tally_posteriors
from cdmirt.kernels.runs import Runs, aligned, collect

Array = NDArray[Any]

_BUFFER = 2048  # doubles in a block of persons, to stay in the first-level cache
_ROUND = 1.5 * 2.0**52 + 1023  # adding it leaves a biased integer in the lowest bits


class Layout(NamedTuple):
    """Where a model's probabilities belong."""

    reduced: Array  # (items, classes) each class's reduced pattern
    cells: Array  # the place in `latent` of each latent probability; those that share one add up
    sources: Array  # for each block of LANES classes, the blocks that may move to it; then -1
    targets: Array  # the same, of the blocks that it may move to
    times: int
    steps: int  # the number of transition matrices
    width: int  # the classes, padded


class Filter(NamedTuple):
    """The forward pass over a block of persons, by record."""

    ahead: Array  # (records, width) P(class | earlier responses)
    joint: Array  # (records, width) that, times the record's likelihood over exp(peak)
    peak: Array  # (records,) the largest log-likelihood
    mass: Array  # (records,) the sum of `joint`


@kernel(forceinline=True)
def _exp(x: Any) -> Any:
    """exp(x) to 1e-12 for x <= 0, as 2^n * exp(r), and never below exp(-600)."""
    x = larger(x, spread(-600.0))
    rounded = x * spread(1.4426950408889634) + spread(_ROUND)
    r = x - (rounded - spread(_ROUND)) * spread(0.6931471805599453)
    square = r * r
    even = square * spread(1 / 3628800) + spread(1 / 40320)
    even = (even * square + spread(1 / 720)) * square + spread(1 / 24)
    even = (even * square + spread(1 / 2)) * square + spread(1.0)
    odd = (square * spread(1 / 362880) + spread(1 / 5040)) * square + spread(1 / 120)
    odd = (odd * square + spread(1 / 6)) * square + spread(1.0)
    return (odd * r + even) * as_exponent(rounded)


@kernel
def _zeros(rows: int, width: int) -> Array:
    return aligned(np.zeros(rows * width + LANES), width)


@kernel
def new_filter(times: int, width: int) -> Any:
    """For a multiple of four persons, which `_multiply` needs."""
    fewest = 8 if times > 1 else 1  # many persons share each load of a transition matrix
    records = 4 * max(_BUFFER // (4 * times * width), fewest) * times
    ahead, joint = _zeros(records * (times > 1), width), _zeros(records, width)
    return Filter(ahead, joint, np.empty(records), np.empty(records))


@kernel
def dense(probabilities: Array, layout: Layout) -> Array:
    """`latent`, flat, from the probabilities of the states and the possible moves."""
    latent = _zeros(1 + layout.steps * layout.width, layout.width).reshape(-1)
    for k in range(len(probabilities)):
        latent[layout.cells[k]] += probabilities[k]
    return latent


@kernel(forceinline=True, _nrt=False)
def _four_products(sums: Any, numbers: Array, at: int, apart: int, row: Any) -> Any:
    """To four sums, add `row` times four numbers. One load of a matrix then serves them all."""
    return (
        sums[0] + spread_from(numbers, at) * row,
        sums[1] + spread_from(numbers, at + apart) * row,
        sums[2] + spread_from(numbers, at + 2 * apart) * row,
        sums[3] + spread_from(numbers, at + 3 * apart) * row,
    )


@subroutine
def _multiply(
    rows: Array, matrix: Array, blocks: Array, persons: int, times: int, out: Array
) -> None:
    """out[::times] = rows[::times] @ matrix, whose columns are 0 outside their `blocks`."""
    width, zero = rows.shape[1], spread(0.0)
    apart = times * width
    for c in range(0, width, LANES):
        for first in range(0, persons * apart, 4 * apart):
            sums = zero, zero, zero, zero
            for block in blocks[c // LANES]:
                if block < 0:
                    break
                for lane in range(LANES):
                    row = load(matrix, (block + lane) * width + c)
                    sums = _four_products(sums, rows, first + block + lane, apart, row)
            for i in range(4):
                store(out, first + i * apart + c, sums[i])


@subroutine
def _add_outer(
    left: Array, right: Array, blocks: Array, persons: int, times: int, out: Array
) -> None:
    """out += left[::times].T @ right[::times], within the `blocks` of each column."""
    width, zero = left.shape[1], spread(0.0)
    for c in range(0, width, LANES):
        for block in blocks[c // LANES]:
            if block < 0:
                break
            low = high = zero, zero, zero, zero
            for first in range(0, persons * times * width, times * width):
                row = load(right, first + c)
                low = _four_products(low, left, first + block, 1, row)
                high = _four_products(high, left, first + block + 4, 1, row)
            for lane in range(4):
                at = (block + lane) * width + c
                store(out, at, load(out, at) + low[lane])
                store(out, at + 4 * width, load(out, at + 4 * width) + high[lane])


@subroutine
def forward(
    table: Array, runs: Runs, latent: Array, layout: Layout, first: int, persons: int, out: Filter
) -> None:
    """Filter `persons` persons from `first` on."""
    ahead, joint, peak, mass = out
    times, sources, width = layout.times, layout.sources, layout.width
    log_likelihoods(table, runs, first * times, persons * times, joint, peak)
    for r in range(0, persons * times, times):
        weight = spread(0.0)
        for c in range(0, width, LANES):
            both = load(latent, c) * _exp(load(joint, r * width + c) - spread(peak[r]))
            store(joint, r * width + c, both)
            weight += both
        mass[r] = total(weight)
    for t in range(1, times):
        matrix = latent[width + (min(t, layout.steps) - 1) * width * width :]
        _multiply(joint[t - 1 :], matrix, sources, persons, times, ahead[t:])
        for r in range(t, persons * times, times):
            weight, scale = spread(0.0), spread(1 / mass[r - 1])
            for c in range(r * width, (r + 1) * width, LANES):
                prior = load(ahead, c) * scale
                both = prior * _exp(load(joint, c) - spread(peak[r]))
                store(ahead, c, prior)
                store(joint, c, both)
                weight += both
            mass[r] = total(weight)


@subroutine
def _backward(state: Filter, persons: int, layout: Layout, reverse: Array, slope: Array) -> None:
    """Turn `joint` into the posterior times `mass`, from the last time to the first.

    `reverse` holds the transposed transition matrices; `slope`, unless it is empty, gathers the
    gradient by them.
    """
    ahead, joint, _, mass = state
    times, width = layout.times, joint.shape[1]
    for t in range(times - 2, -1, -1):
        matrix = min(t, layout.steps - 1) * width
        for r in range(t + 1, persons * times, times):
            scale, before = spread(1 / mass[r]), spread(mass[r - 1])
            for c in range(r * width, (r + 1) * width, LANES):
                store(ahead, c, load(joint, c) * scale / (load(ahead, c) * before + spread(1e-290)))
        if len(slope):
            _add_outer(ahead[t + 1 :], joint[t:], layout.targets, persons, times, slope[matrix:])
        # The first time's rows of `ahead` are spare.
        _multiply(ahead[t + 1 :], reverse[matrix:], layout.targets, persons, times, ahead)
        for r in range(t, persons * times, times):
            mass[r] = 1.0
            for c in range(r * width, (r + 1) * width, LANES):
                store(joint, c, load(joint, c) * load(ahead, c - t * width))


@subroutine
def _weigh(state: Filter, persons: int, times: int, weights: Array, loglik: Array) -> float:
    """A block's log-likelihood. Unless they are empty, applies `weights` and fills `loglik`."""
    _, _, peak, mass = state
    llf, product = 0.0, 1.0
    if len(weights) == len(loglik) == 0:
        for r in range(persons * times):
            llf += peak[r]
            product *= mass[r]  # one logarithm serves many records
            if product < 1e-30:
                llf, product = llf + np.log(product), 1.0
        return llf + np.log(product)
    for i in range(persons):
        own = 0.0
        for r in range(i * times, (i + 1) * times):
            own += peak[r] + np.log(mass[r])
        if len(loglik):
            loglik[i] = own
        if len(weights):
            own *= weights[i]
            mass[(i + 1) * times - 1] /= weights[i]
        llf += own
    return llf


@kernel
def expect(
    probabilities: Array,
    layout: Layout,
    runs: Runs,
    table: Array,
    weights: Array,
    first: int,
    last: int,
    tally: Array,
    response_counts: Array,
    latent_counts: Array,
    loglik: Array,
    posterior: Array,
) -> float:
    """The log-likelihood of the persons from `first` to `last`, under the latent `probabilities`.

    Given `tally`, which is zeros like `table`, adds their expected counts to the two arrays of
    counts. Without it, fills `loglik` (persons,) and any `posterior` (persons, times, width).
    What is not wanted is empty, and empty `weights` are all 1.
    """
    times, steps, width = layout.times, layout.steps, layout.width
    latent = dense(probabilities, layout)
    reverse, slope = _zeros(steps * width, width), _zeros(steps * width * (len(tally) > 0), width)
    for step in range(steps):
        for c in range(width):
            for to in range(width):
                reverse[step * width + to, c] = latent[(1 + step * width + c) * width + to]
    state, counts, llf = new_filter(times, width), np.zeros(len(latent)), 0.0
    for block in range(first, last, len(state.mass) // times):
        persons = min(len(state.mass) // times, last - block)
        forward(table, runs, latent, layout, block, persons, state)
        llf += _weigh(state, persons, times, weights[block:], loglik[block - first :])
        if len(tally) or len(posterior):
            _backward(state, persons, layout, reverse, slope)
        for r in range(persons * times if len(posterior) else 0):
            scale, at = spread(1 / state.mass[r]), (block - first) * times * width
            for c in range(r * width, (r + 1) * width, LANES):
                store(posterior, at + c, load(state.joint, c) * scale)
        if not len(tally):
            continue
        tally_posteriors(tally, runs, block * times, persons * times, state.joint, state.mass)
        for c in range(0, width, LANES):
            share = load(counts, c)
            for i in range(persons):
                share += load(state.joint, i * times * width + c)
            store(counts, c, share)
    if not len(tally):
        return llf
    collect(tally, layout.reduced, runs, response_counts)
    for step in range(steps):
        for c in range(width):
            for to in range(width):
                moved = slope[step * width + to, c] * reverse[step * width + to, c]
                counts[(1 + step * width + c) * width + to] = moved
    for k in range(len(probabilities)):
        if latent[layout.cells[k]] != 0:
            latent_counts[k] += probabilities[k] / latent[layout.cells[k]] * counts[layout.cells[k]]
    return llf


@kernel
def add_counts(
    layout: Layout, runs: Runs, first: int, joint: Array, mass: Array, tally: Array, counts: Array
) -> None:
    """The responses' part of `expect`, for posteriors `joint / mass` that were found elsewhere."""
    tally_posteriors(tally, runs, first, len(joint), joint, mass)
    collect(tally, layout.reduced, runs, counts)
