"""Running an adaptive quadrature kernel over a sample, in chunks and threads."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.estimation.pooling import Pooled
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.model import Floats

Result = TypeVar("Result")

# The work in a pair of chunks, in responses times points.
FOR_SCORES = 1e8  # ends soon enough for Ctrl-C
FOR_POSTERIORS = 4e6  # their output is bulky, and should stay in the cache
ONE_THREAD = 2e5  # less is not worth handing to a thread


def integrate(
    kernel: Callable[..., tuple[Any, ...]],
    patterns: Pooled,
    rule: QuadratureRule,
    modes: Floats,
    reduce: Callable[..., Result],
    budget: float,
) -> Iterator[Result]:
    """`reduce(rows, *kernel(y, keys, rule, modes))` for each chunk of rows, in order."""

    def work(rows: slice) -> Result:
        return reduce(rows, *kernel(patterns.y[rows], patterns.keys[rows], rule, modes[rows]))

    dimensions, points = rule.points.shape
    cost = points * (patterns.y.size + len(modes) * dimensions**2)
    if modes.shape[1] > dimensions:  # the rest are passages' effects
        cost *= len(rule.levels)
    pairs = int(max(cost / budget, len(modes) / 4096, 1))  # which keep two cores even
    count = 1 if cost < ONE_THREAD else 2 * pairs
    return in_threads(work, chunks(len(modes), len(modes) // count + 1))
