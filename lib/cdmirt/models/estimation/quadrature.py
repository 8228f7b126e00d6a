"""Running an adaptive quadrature kernel over a sample, in chunks and threads."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from cdmirt.arrays import Floats
from cdmirt.kernels.singles import LANES
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.estimation.pooling import Pooled
from cdmirt.models.estimation.rules import QuadratureRule

Result = TypeVar("Result")

# The work in a pair of chunks, in responses times points.
FOR_SCORES = 3e8  # ends soon enough for Ctrl-C
FOR_POSTERIORS = 8e5  # their output is bulky, and should stay in the cache
ONE_THREAD = 1e6  # less is not worth handing to a thread


def integrate(
    kernel: Callable[..., tuple[Any, ...]],
    patterns: Pooled,
    rule: QuadratureRule,
    modes: Floats,
    reduce: Callable[..., Result],
    budget: float,
) -> Iterator[Result]:
    """`reduce(rows, log-likelihoods, *the kernel's other results)` for each chunk, in order."""

    def work(turns: slice) -> Result:
        rows = slice(turns.start * LANES, turns.stop * LANES)
        y = patterns.y[rows].reshape(-1, math.prod(patterns.y.shape[1:]))
        loglik, *others = kernel(y, patterns.keys[rows], rule, modes[rows])
        return reduce(rows, loglik[:, 0].astype(float), *others)

    dimensions, points = rule.points.shape
    cost = points * (patterns.y.size + len(modes) * dimensions**2)
    if modes.shape[1] > dimensions:  # the rest are passages' effects
        cost *= len(rule.levels)
    pairs = int(max(cost / budget, len(modes) / 4096, 1))  # which keep two cores even
    count = 1 if cost < ONE_THREAD else 2 * pairs
    turns = math.ceil(len(modes) / LANES)  # of the kernel, which takes that many persons at once
    return in_threads(work, chunks(turns, turns // count + 1))
