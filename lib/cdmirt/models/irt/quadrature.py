"""Running the quadrature kernel over a data set."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels import logistic
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.estimation.pooling import pool
from cdmirt.models.model import Floats

Result = TypeVar("Result")
Singles = NDArray[np.float32]


def terms(
    q: NDArray[Any], a: Floats, d: Floats, g: Floats, centre: Floats, spread: Floats
) -> logistic.Terms:
    """Parameter values in the kernel's form."""
    item, skill = np.nonzero(q)
    values = (np.ascontiguousarray(v, np.float32) for v in (a[item, skill], d, g, centre, spread))
    return logistic.Terms(np.searchsorted(item, np.arange(len(q) + 1)), skill.copy(), *values)


class Patterns(NamedTuple):
    """One representative of each group of persons who share a posterior."""

    y: NDArray[np.int8]  # (patterns, times, items)
    keys: NDArray[np.uint64]
    counts: Floats
    of_person: NDArray[np.intp]

    @classmethod
    def of(cls, y: NDArray[np.int8], scoring: NDArray[Any] | None = None) -> Patterns:
        """Group equal responses or, given a Q-matrix to score by, equal sum scores (Rasch)."""
        return cls(*pool(y, scoring))

    def integrate(
        self,
        model: logistic.Terms,
        rule: logistic.Rule,
        modes: Floats,
        reduce: Callable[[slice, Floats, Singles], Result],
        derivatives: int = 0,
    ) -> Iterator[Result]:
        """Run the kernel by chunks, and `reduce` each one's rows, log-likelihoods and output.

        The output is that many derivatives per person or, with none, the posteriors.
        """
        dimensions, points = rule.points.shape

        def work(rows: slice) -> Result:
            y = self.y[rows]
            out = np.zeros((len(y), derivatives), np.float32)
            posterior = np.empty((0 if derivatives else len(y), 1 + dimensions, points), np.float32)
            loglik = logistic.integrate(
                y, self.keys[rows], model, rule, modes[rows], out, posterior
            )
            return reduce(rows, loglik, out if derivatives else posterior)

        # Chunks end soon enough for Ctrl-C, and come in pairs to keep two cores even. Posteriors
        # are bulky, so their chunks are smaller.
        cost = points * (self.y[0].size + model.spread.size) * len(self.y)
        pairs = max(cost / (1e8 if derivatives else 4e6), len(self.y) / 4096, 1)
        count = 1 if cost < 2e5 else 2 * int(pairs)
        return in_threads(work, chunks(len(self.y), -(-len(self.y) // count)))
