"""Forward-backward and path sampling for a Markov chain over latent classes.

One time is a chain of length one. A *record* is one person at one time. Records share runs of
responses, so their log-likelihoods are sums of a few rows of one table: row 2j + y holds
log P(y | class) for item j, and each later row is an earlier row plus one of those. Expected
counts flow back along the same sums. A missing response has no row, and costs nothing.

Classes are padded to `width`, a multiple of LANES. Probabilities and counts share one flat layout:

    wrong (groups) | right (groups) | initial (width) | transition (width * width, if times > 1)

where `group[j, c]` is the group of class c on item j. A class moves only to classes whose bits
contain its own, so whole blocks of the transition matrix are skipped.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel
from cdmirt.kernels.lanes import LANES, as_exponent, larger, largest, load, spread, store, total

Array = NDArray[Any]

TILE = 64  # classes taken at a time, so that a wide table is read from the cache
_BUFFER = 1024  # doubles in a block of persons, to stay in the first-level cache
_RELAX = -0.9  # the correlation of an overrelaxed step
_ROUND = 1.5 * 2.0**52 + 1023  # adding it leaves a biased integer in the lowest bits


class Runs(NamedTuple):
    """Responses as rows of the table."""

    parent: Array  # (rows,) a row is its parent ...
    leaf: Array  # (rows,) ... plus this row of a single response
    start: Array  # (records + 1,)
    rows: Array  # record r is the sum of rows[start[r]:start[r + 1]]


@kernel
def grow_runs(y: Array, item: int, used: int, most: int, parent: Array, leaf: Array) -> Any:
    """Add rows for the items from `item` on, until `most` are added. At most 3 * most + 6 are.

    Returns each record's row (-1 for no response), the next item and the rows now in use.
    """
    records, items = y.shape
    row = np.empty(records, np.int32)
    for r in range(records):
        row[r] = -1
    child = np.empty((len(parent), 2), np.int32)
    first_item, first_row = item, used
    while item < items and used - first_row + 2 * (item - first_item) <= most:
        for known in range(2 * first_item, 2 * item):
            child[known, 0] = child[known, 1] = -1
        for known in range(first_row, used):
            child[known, 0] = child[known, 1] = -1
        for r in range(records):
            answer, known = y[r, item], row[r]
            if answer < 0:
                continue
            if known < 0:
                row[r] = 2 * item + answer
                continue
            if child[known, answer] < 0:
                child[known, answer] = used
                parent[used], leaf[used] = known, 2 * item + answer
                used += 1
            row[r] = child[known, answer]
        item += 1
    return row, item, used


@kernel
def tabulate(theta: Array, group: Array, groups: int, runs: Runs, table: Array) -> None:
    """Fill the table of log-likelihoods, (rows, width)."""
    items, classes = group.shape
    width = table.shape[1]
    logs = np.empty(2 * groups)
    for g in range(2 * groups):
        logs[g] = np.log(max(theta[g], 1e-100))
    for row in range(2 * items):
        for c in range(classes):
            table[row, c] = logs[row % 2 * groups + group[row // 2, c]]
        for c in range(classes, width):
            table[row, c] = table[row, 0]
    for row in range(2 * items, len(table)):
        parent, leaf = runs.parent[row] * width, runs.leaf[row] * width
        for c in range(0, width, LANES):
            store(table, row * width + c, load(table, parent + c) + load(table, leaf + c))


@kernel
def _collect(tally: Array, group: Array, groups: int, runs: Runs, counts: Array) -> None:
    """The reverse of `tabulate`: add counts by row and class to counts by group."""
    items, classes = group.shape
    width = tally.shape[1]
    for row in range(len(tally) - 1, 2 * items - 1, -1):
        parent, leaf = runs.parent[row] * width, runs.leaf[row] * width
        for c in range(0, width, LANES):
            count = load(tally, row * width + c)
            store(tally, parent + c, load(tally, parent + c) + count)
            store(tally, leaf + c, load(tally, leaf + c) + count)
    for c in range(classes):
        for row in range(2 * items):
            counts[row % 2 * groups + group[row // 2, c]] += tally[row, c]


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


class _Filter(NamedTuple):
    """The forward pass over a block of persons, by record."""

    ahead: Array  # (records, width) P(class | earlier responses)
    joint: Array  # (records, width) that, times the record's likelihood over exp(peak)
    peak: Array  # (records,) the largest log-likelihood
    mass: Array  # (records,) the sum of `joint`


@kernel
def _new_filter(times: int, width: int) -> Any:
    records = max(_BUFFER // (times * width), 4 if width <= 256 else 64) * times
    shape = (records, width)
    return _Filter(np.empty(shape), np.empty(shape), np.empty(records), np.empty(records))


@kernel
def _forward(
    table: Array, runs: Runs, latent: Array, first: int, persons: int, times: int, out: _Filter
) -> None:
    """Filter `persons` persons from `first` on. `latent` is initial | transition."""
    ahead, joint, peak, mass = out
    start, rows = runs.start[first * times :], runs.rows
    width = table.shape[1]
    for tile in range(0, width, TILE):
        for r in range(persons * times):
            begin, end = start[r], start[r + 1]
            top = spread(peak[r] if tile else -np.inf)
            for c in range(tile, min(tile + TILE, width), LANES):
                loglik = spread(0.0)
                for k in range(begin, end):
                    loglik += load(table, rows[k] * width + c)
                store(joint, r * width + c, loglik)
                top = larger(top, loglik)
            peak[r] = largest(top)
    for r in range(0, persons * times, times):
        weight = spread(0.0)
        for c in range(0, width, LANES):
            both = load(latent, c) * _exp(load(joint, r * width + c) - spread(peak[r]))
            store(joint, r * width + c, both)
            weight += both
        mass[r] = total(weight)
    for t in range(1, times):
        for r in range(t, persons * times, times):
            weight, scale = spread(0.0), spread(1 / mass[r - 1])
            for c in range(0, width, LANES):
                prior, block = spread(0.0), c
                while True:  # over the blocks whose bits are within this block's
                    part = spread(0.0)
                    for lane in range(LANES):
                        source = block + lane
                        part += spread(joint[np.uint64(r - 1), np.uint64(source)]) * load(
                            latent, (source + 1) * width + c
                        )
                    prior += part * scale
                    if block == 0:
                        break
                    block = (block - 1) & c
                both = prior * _exp(load(joint, r * width + c) - spread(peak[r]))
                store(ahead, r * width + c, prior)
                store(joint, r * width + c, both)
                weight += both
            mass[r] = total(weight)


@kernel
def _backward(state: _Filter, persons: int, times: int, reverse: Array, moves: Array) -> None:
    """Turn `joint` into the posterior times `mass`, from the last time to the first.

    `reverse` is the transposed transition matrix; `moves` gathers the gradient with respect to it.
    """
    ahead, joint, _, mass = state
    width = joint.shape[1]
    for t in range(times - 2, -1, -1):
        for r in range(t + 1, persons * times, times):
            scale = spread(1 / mass[r])
            for c in range(r * width, (r + 1) * width, LANES):
                store(ahead, c, load(joint, c) * scale / (load(ahead, c) + spread(1e-290)))
        for r in range(t, persons * times, times):
            scale = spread(1 / mass[r])
            for c in range(0, width, LANES):
                before = load(joint, r * width + c)
                filtered, back, block = before * scale, spread(0.0), c
                while block < width:  # over the blocks whose bits contain this block's
                    for lane in range(LANES):
                        ratio = spread(ahead[np.uint64(r + 1), np.uint64(block + lane)])
                        at = (block + lane) * width + c
                        back += ratio * load(reverse, at)
                        store(moves, at, load(moves, at) + ratio * filtered)
                    block = (block + LANES) | c
                store(joint, r * width + c, before * back)


@kernel
def expect(
    theta: Array,
    group: Array,
    groups: int,
    runs: Runs,
    table: Array,
    weights: Array,
    first: int,
    last: int,
    tally: Array,
    loglik: Array,
    posterior: Array,
) -> Any:
    """The log-likelihood and expected counts of the persons from `first` to `last`.

    Empty `weights` are all 1. `tally` is zeros like `table`, from NumPy, which asks for huge pages.
    Unless they are empty, fills `loglik` (persons,) and `posterior` (persons, times, width).
    """
    times, width = posterior.shape[1:]
    latent, rows = theta[2 * groups :], runs.rows
    side = width if times > 1 else 0
    reverse, moves = np.empty((side, side)), np.zeros((side, side))
    for c in range(side):
        for to in range(side):
            reverse[to, c] = latent[(c + 1) * width + to]
    counts = np.zeros(len(theta))
    state = _new_filter(times, width)
    _, joint, peak, mass = state
    llf, product = 0.0, 1.0
    for block in range(first, last, len(mass) // times):
        persons = min(len(mass) // times, last - block)
        _forward(table, runs, latent, block, persons, times, state)
        if len(weights) or len(loglik):
            for i in range(persons):
                own = 0.0
                for r in range(i * times, (i + 1) * times):
                    own += peak[r] + np.log(mass[r])
                if len(loglik):
                    loglik[block - first + i] = own
                if len(weights):
                    own *= weights[block + i]
                    mass[(i + 1) * times - 1] /= weights[block + i]
                llf += own
        else:
            for r in range(persons * times):
                llf += peak[r]
                product *= mass[r]  # one logarithm serves many records
                if product < 1e-30:
                    llf, product = llf + np.log(product), 1.0
        _backward(state, persons, times, reverse, moves)
        start = runs.start[block * times :]
        for tile in range(0, width, TILE):
            for r in range(persons * times):
                scale, begin, end = spread(1 / mass[r]), start[r], start[r + 1]
                for c in range(tile, min(tile + TILE, width), LANES):
                    share = load(joint, r * width + c) * scale
                    store(joint, r * width + c, share)
                    for k in range(begin, end):
                        store(tally, rows[k] * width + c, load(tally, rows[k] * width + c) + share)
        for c in range(0, width, LANES):
            share = load(counts, 2 * groups + c)
            for i in range(persons):
                share += load(joint, i * times * width + c)
            store(counts, 2 * groups + c, share)
        if len(posterior):
            for c in range(0, persons * times * width, LANES):
                store(posterior, (block - first) * times * width + c, load(joint, c))
    _collect(tally, group, groups, runs, counts)
    for c in range(side):
        for to in range(side):
            counts[2 * groups + (c + 1) * width + to] = moves[to, c] * reverse[to, c]
    return llf + np.log(product), counts


@kernel
def _count_paths(
    table: Array, runs: Runs, latent: Array, times: int, rng: Any, tally: Array, counts: Array
) -> None:
    """Draw every person's path backwards; add it to `tally` and to the latent `counts`."""
    start, rows = runs.start, runs.rows
    everyone, width = (len(start) - 1) // times, table.shape[1]
    state = _new_filter(times, width)
    ahead, joint, _, mass = state
    for block in range(0, everyone, len(mass) // times):
        persons = min(len(mass) // times, everyone - block)
        _forward(table, runs, latent, block, persons, times, state)
        for i in range(persons):
            last = (i + 1) * times - 1
            left, now = rng.random() * mass[last], width - 1
            while now > 0 and left >= joint[last, now]:
                left -= joint[last, now]
                now -= 1
            for r in range(last, last - times, -1):
                if r < last:
                    later = now
                    left = rng.random() * ahead[r + 1, later] * mass[r]
                    while now > 0:  # over the subsets of the later class, staying put first
                        left -= joint[r, now] * latent[(now + 1) * width + later]
                        if left < 0:
                            break
                        now = (now - 1) & later
                    counts[(now + 1) * width + later] += 1
                for k in range(start[block * times + r], start[block * times + r + 1]):
                    tally[rows[k], now] += 1
            counts[now] += 1


@kernel
def _gamma(shape: float, now: float, rng: Any) -> float:
    """A Gamma variate; given one as `now`, a successor on the other side of the centre.

    The cube root of a Gamma variate is nearly normal, so that is Adler's overrelaxation of the cube
    root, made exact by a Metropolis test.
    """
    if now == 0:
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


@kernel
def _dirichlet(theta: Array, counts: Array, cells: Array, relax: bool, rng: Any) -> None:
    """Update the distribution theta[cells] given its counts, under a flat prior."""
    scale, mass = 0.0, 0.0
    if relax:  # times a Gamma total, the probabilities are independent Gamma variates
        for at in cells:
            scale += 1 + counts[at]
        scale = rng.standard_gamma(scale)
    for at in cells:
        theta[at] = _gamma(1 + counts[at], scale * theta[at], rng)
        mass += theta[at]
    for at in cells:
        theta[at] /= mass


@kernel
def _slice(low: float, high: float, counts: Array, g: int, groups: int, rng: Any) -> Any:
    """Slice-sample ordered success probabilities along the boundary low = high, then across it."""

    def density(low: float, high: float) -> float:
        if not 0 < low < high < 1:
            return -np.inf
        wrong = counts[g] * np.log(1 - low) + counts[g + 1] * np.log(1 - high)
        return wrong + counts[groups + g] * np.log(low) + counts[groups + g + 1] * np.log(high)

    for sign in (1.0, -1.0):
        level = density(low, high) - rng.standard_exponential()
        left = -rng.random()
        right = left + 1
        for _ in range(200):
            step = left + rng.random() * (right - left)
            if density(low + sign * step, high + step) > level:
                low, high = low + sign * step, high + step
                break
            left, right = (step, right) if step < 0 else (left, step)
    return low, high


@kernel
def gibbs(
    theta: Array,
    group: Array,
    runs: Runs,
    table: Array,
    times: int,
    monotone: bool,
    relax: Array,
    rng: Any,
    out: Array,
) -> None:
    """Sweep once for each row of `out`, for items with two groups, updating `theta` in place.

    A row of `out` is right (groups) | initial (classes) | transition (classes * classes).
    `relax` (sweeps,) says which sweeps overrelax the parameters instead of drawing them afresh.
    """
    items, classes = group.shape
    groups, width = 2 * items, table.shape[1]
    latent, pair, cells = theta[2 * groups :], np.empty(2, np.int64), np.empty(classes, np.int64)
    for sweep in range(len(out)):
        counts, tally = np.zeros(len(theta)), np.zeros(table.shape)
        tabulate(theta, group, groups, runs, table)
        _count_paths(table, runs, latent, times, rng, tally, counts[2 * groups :])
        _collect(tally, group, groups, runs, counts)
        for g in range(0, groups, 2):
            low, high = theta[groups + g], theta[groups + g + 1]
            for side in range(2):
                pair[0], pair[1] = g + side, groups + g + side
                _dirichlet(theta, counts, pair, relax[sweep], rng)
            if monotone and theta[groups + g] >= theta[groups + g + 1]:
                theta[groups + g], theta[groups + g + 1] = low, high  # a Metropolis rejection
            # Where the counts are against the order, most moves are rejected.
            guessed = (1 + counts[groups + g]) / (2 + counts[g] + counts[groups + g])
            solved = (1 + counts[groups + g + 1]) / (2 + counts[g + 1] + counts[groups + g + 1])
            if monotone and guessed > solved:
                low, high = _slice(theta[groups + g], theta[groups + g + 1], counts, g, groups, rng)
                theta[groups + g], theta[groups + g + 1] = low, high
            for side in range(g, g + 2):
                theta[side], out[sweep, side] = 1 - theta[groups + side], theta[groups + side]
        for row in range(classes + 1):  # the initial probabilities, then each row of transitions
            held, free = max(row - 1, 0), 0
            for c in range(classes):
                if c & held == held:
                    cells[free] = 2 * groups + row * width + c
                    free += 1
            _dirichlet(theta, counts, cells[:free], relax[sweep], rng)
            for c in range(classes):
                out[sweep, groups + row * classes + c] = latent[row * width + c]
