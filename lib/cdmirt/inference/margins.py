"""The two-by-two tables of pairs of cells, observed and expected, and the fit of each pair.

Under routing, those who answered a pair are a select few, and their table is not the model's. So
the table is completed with what the model expects of the others, given their own responses.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from cdmirt.inference.mixture import Cells, Floats, Group, inside, linked, posteriors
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

    def tables(self, i: Cells, j: Cells) -> Floats:
        """(4, pairs): both right, only the first, only the second, neither."""
        both, first, second = self.both[i, j], self.right[i, j], self.right[j, i]
        neither = self.seen[i, j] - first - second + both
        return np.array([both, first - both, second - both, neither]).clip(0)

    def correlations(self, i: Cells, j: Cells) -> Floats:
        """(pairs,), NaN where a cell does not vary."""
        a, b, c, d = self.tables(i, j)
        spread = np.sqrt((a + b) * (c + d) * (a + c) * (b + d))
        return (a * d - b * c) / np.where(spread > 0, spread, np.nan)


class _Comparison(NamedTuple):
    """Each of its fields is (cells, cells), or three such for `Margins`, and adds over parts."""

    observed: Floats
    completed: Floats
    expected: Floats
    informed: Floats  # persons, each counted by how much their responses say about the pair


def _compare(y: NDArray[Any], success: Floats, weights: Floats) -> _Comparison:
    success, observed = inside(success), np.array(Margins.observed(y))
    everyone, centre = np.full(observed[0].shape, float(len(y))), weights @ success
    expected = everyone * [
        everyone > 0,
        centre[:, None] * (everyone > 0),
        success.T * weights @ success,
    ]
    if (y >= 0).all():
        return _Comparison(observed, observed, expected, everyone)
    right = np.zeros(y.shape[1])
    both, products, known, possible = np.zeros((4, *everyone.shape))
    y = y[np.lexsort(np.packbits(y < 0, axis=1).T)]  # so that a design's persons are together
    for rows, posterior in posteriors(y, success, weights):
        missing = y[rows] < 0
        filled = np.where(missing, posterior @ success, y[rows])
        guessed = filled * missing
        right += filled.sum(axis=0)
        both += filled.T @ filled - guessed.T @ guessed
        starts = np.flatnonzero(np.r_[True, (missing[1:] != missing[:-1]).any(axis=1)])
        for gaps, mass in zip(missing[starts], np.add.reduceat(posterior, starts), strict=True):
            both[np.ix_(gaps, gaps)] += success[:, gaps].T * mass @ success[:, gaps]
        x = filled - centre
        squares = x**2 + filled * (1 - filled)
        products += x.T @ x
        known += (x**2).T @ x**2
        possible += squares.T @ squares
    # The share of the variance of a pair's product that the responses determine.
    mean = products**2 / len(y)
    share = (known - mean).clip(1e-12) / (possible - mean).clip(1e-12)
    completed = np.array([everyone, right[:, None] * (everyone > 0), both])
    return _Comparison(observed, completed, expected, everyone * share)


def _pairs(comparison: _Comparison) -> dict[str, NDArray[Any]]:
    """The columns of `pair_fit`, but for the p-value, and the persons who inform each pair."""
    observed, completed, expected = (Margins(*counts) for counts in comparison[:3])
    i, j = np.nonzero(np.triu(observed.seen, 1))
    informed = comparison.informed[i, j]
    share = informed / completed.seen[i, j]
    found, predicted = completed.tables(i, j) + 0.5, expected.tables(i, j) + 0.5
    # Between the two tables, where the z value agrees with the likelihood ratio's to second order.
    variance = (found ** (-2 / 3) * predicted ** (-1 / 3)).sum(axis=0)
    gap = (completed.correlations(i, j) - expected.correlations(i, j)) / share
    correlation = observed.correlations(i, j)
    return {
        "first": i,
        "second": j,
        "n": observed.seen[i, j].astype(int),
        "observed": correlation,
        "expected": np.where(
            np.isnan(correlation), expected.correlations(i, j), (correlation - gap).clip(-1, 1)
        ),
        "z": np.array([1, -1, -1, 1]) @ np.log(found / predicted) / np.sqrt(variance * share),
        "gap": gap,
        "informed": informed,
    }


def srmsr(parts: list[tuple[NDArray[Any], Floats, Floats]]) -> float:
    """The root mean square gap in correlation, of responses from their success and weights."""
    pairs = [_pairs(_compare(*part)) for part in parts]
    gap, informed = (np.concatenate([own[key] for own in pairs]) for key in ("gap", "informed"))
    varies = ~np.isnan(gap)
    if not varies.any():
        return np.nan
    return float(np.sqrt(np.average(gap[varies] ** 2, weights=informed[varies])))


def pair_fit(groups: list[Group], estimates: Floats, cells: int) -> pd.DataFrame:
    """Each pair's residual log odds ratio over its standard error (Chen et al., 2013)."""
    observed, completed, expected = np.zeros((3, 3, cells, cells))
    totals = _Comparison(observed, completed, expected, np.zeros((cells, cells)))
    for y, nodes in groups:
        success, weights = nodes(estimates)
        for rows, own in linked(y):
            part = _compare(y[rows][:, own], success[:, own], weights)
            for total, counts in zip(totals, part, strict=True):
                total[..., own[:, None], own] += counts
    table = pd.DataFrame(_pairs(totals)).drop(columns=["gap", "informed"])
    return table.assign(pvalue=2 * ndtr(-table["z"].abs()))
