"""The two-by-two tables of pairs of cells, observed and expected, and the fit of each pair."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from cdmirt.inference.mixture import Floats, Group, inside
from cdmirt.kernels.threads import chunks


class Margins(NamedTuple):
    """Counts among the persons who answered both cells of a pair, each (cells, cells)."""

    seen: Floats
    right: Floats  # the row's cell is right
    both: Floats

    @classmethod
    def observed(cls, y: NDArray[Any]) -> "Margins":
        counts = np.zeros((3, y.shape[1], y.shape[1]))
        for rows in chunks(len(y), 8192):
            seen, right = (y[rows] >= 0).astype("f"), (y[rows] == 1).astype("f")
            counts += (seen.T @ seen, right.T @ seen, right.T @ right)
        return cls(*counts)

    def expected(self, success: Floats, weights: Floats) -> "Margins":
        """The counts that a mixture predicts for the same persons."""
        success = inside(success)
        right, both = (weights @ success)[:, None], success.T * weights @ success
        return Margins(self.seen, self.seen * right, self.seen * both)

    def pairs(self) -> tuple[NDArray[np.intp], ...]:
        """The first and second cells of the pairs that someone answered."""
        return np.nonzero(np.triu(self.seen, 1))

    def tables(self) -> Floats:
        """(4, pairs): both right, only the first, only the second, neither."""
        i, j = self.pairs()
        both, first, second = self.both[i, j], self.right[i, j], self.right[j, i]
        neither = self.seen[i, j] - first - second + both
        return np.array([both, first - both, second - both, neither]).clip(0)

    def correlations(self) -> Floats:
        """(pairs,), NaN where a cell does not vary."""
        a, b, c, d = self.tables()
        spread = np.sqrt((a + b) * (c + d) * (a + c) * (b + d))
        return (a * d - b * c) / np.where(spread > 0, spread, np.nan)


def pair_fit(groups: list[Group], estimates: Floats) -> pd.DataFrame:
    """Each pair's residual log odds ratio over its standard error (Chen et al., 2013)."""
    counts = 0
    for y, nodes in groups:
        own = Margins.observed(y)
        counts += np.array([own, own.expected(*nodes(estimates))])
    observed, expected = (Margins(*own) for own in np.asarray(counts))
    first, second = observed.pairs()
    found, predicted = observed.tables() + 0.5, expected.tables() + 0.5
    z = np.array([1, -1, -1, 1]) @ np.log(found / predicted) / np.sqrt((1 / predicted).sum(axis=0))
    return pd.DataFrame(
        {
            "first": first,
            "second": second,
            "n": observed.seen[first, second].astype(int),
            "observed": observed.correlations(),
            "expected": expected.correlations(),
            "z": z,
            "pvalue": 2 * ndtr(-np.abs(z)),
        }
    )
