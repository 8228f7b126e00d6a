"""The two-by-two tables of pairs of cells, observed and expected, and the fit of each pair.

Under routing, those who answered a pair are a select few, and their table is not the model's. So
the table is completed with what the model expects of the others, given their own responses.
Each person counts by their `sampling` weight.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr

from cdmirt.arrays import Floats
from cdmirt.inference.mixture import Cells, Group, inside, linked, posteriors
from cdmirt.inference.survey import Survey
from cdmirt.kernels.threads import chunks

_SIGNS = np.array([1, -1, -1, 1])  # of a table's counts, in its log odds ratio


class Margins(NamedTuple):
    """Counts among the persons who answered both cells of a pair, each (cells, cells)."""

    seen: Floats
    right: Floats  # the row's cell is right
    both: Floats

    @classmethod
    def observed(cls, y: NDArray[Any], sampling: Floats) -> "Margins":
        counts = np.zeros((3, y.shape[1], y.shape[1]))
        for rows in chunks(len(y), 8192):
            seen, right = (y[rows] >= 0).astype("f"), (y[rows] == 1).astype("f")
            own = sampling[rows].astype("f")
            counts += (seen.T * own @ seen, right.T * own @ seen, right.T * own @ right)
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


def _compare(y: NDArray[Any], sampling: Floats, success: Floats, weights: Floats) -> _Comparison:
    success, observed = inside(success), np.array(Margins.observed(y, sampling))
    everyone, centre = np.full(observed[0].shape, sampling.sum()), weights @ success
    expected = everyone * [
        everyone > 0,
        centre[:, None] * (everyone > 0),
        success.T * weights @ success,
    ]
    if (y >= 0).all():
        return _Comparison(observed, observed, expected, everyone)
    right = np.zeros(y.shape[1])
    both, products, known, possible = np.zeros((4, *everyone.shape))
    order = np.lexsort(np.packbits(y < 0, axis=1).T)  # so that a design's persons are together
    y, sampling = y[order], sampling[order]
    for rows, posterior in posteriors(y, success, weights):
        missing, own = y[rows] < 0, sampling[rows]
        filled = np.where(missing, posterior @ success, y[rows])
        guessed = filled * missing
        right += own @ filled
        both += filled.T * own @ filled - guessed.T * own @ guessed
        starts = np.flatnonzero(np.r_[True, (missing[1:] != missing[:-1]).any(axis=1)])
        masses = np.add.reduceat(posterior * own[:, None], starts)
        for gaps, mass in zip(missing[starts], masses, strict=True):
            both[np.ix_(gaps, gaps)] += success[:, gaps].T * mass @ success[:, gaps]
        x = filled - centre
        squares = x**2 + filled * (1 - filled)
        products += x.T * own @ x
        known += (x**2).T * own @ x**2
        possible += squares.T * own @ squares
    # The share of the variance of a pair's product that the responses determine.
    mean = products**2 / sampling.sum()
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
        "observed": correlation,
        "expected": np.where(
            np.isnan(correlation), expected.correlations(i, j), (correlation - gap).clip(-1, 1)
        ),
        "z": _SIGNS @ np.log(found / predicted) / np.sqrt(variance * share),
        "gap": gap,
        "informed": informed,
    }


def srmsr(parts: list[tuple[NDArray[Any], Floats, Floats, Floats]]) -> float:
    """The root mean square gap in correlation. A part has the arguments of `_compare`."""
    pairs = [_pairs(_compare(*part)) for part in parts]
    gap, informed = (np.concatenate([own[key] for own in pairs]) for key in ("gap", "informed"))
    varies = ~np.isnan(gap)
    if not varies.any():
        return np.nan
    return float(np.sqrt(np.average(gap[varies] ** 2, weights=informed[varies])))


def pair_fit(groups: list[Group], survey: Survey, cells: int) -> pd.DataFrame:
    """Each pair's residual log odds ratio over its standard error (Chen et al., 2013)."""
    observed, completed, expected = np.zeros((3, 3, cells, cells))
    totals = _Comparison(observed, completed, expected, np.zeros((cells, cells)))
    for y, persons, success, weights, _ in groups:
        for rows, own in linked(y):
            sampling = survey.weights[persons[rows]]
            part = _compare(y[rows][:, own], sampling, success[:, own], weights)
            for total, counts in zip(totals, part, strict=True):
                total[..., own[:, None], own] += counts
    pairs = _pairs(totals)
    i, j, seen = pairs["first"], pairs["second"], observed[0]
    if not survey.simple:
        y = np.concatenate([group.y for group in groups])
        in_order = survey.take(np.concatenate([group.rows for group in groups]))
        pairs["z"] /= np.sqrt(_design_effects(y, in_order, i, j))
        seen = Margins.observed(y, np.ones(len(y))).seen
    table = pd.DataFrame(pairs).drop(columns=["gap", "informed"])
    table.insert(2, "n", seen[i, j].astype(int))
    return table.assign(pvalue=2 * stdtr(survey.df, -table["z"].abs()))


def _design_effects(y: NDArray[Any], survey: Survey, i: Cells, j: Cells) -> Floats:
    """(pairs,) of the observed log odds ratios. Sparse tables understate it, hence the floor."""

    def tables(sampling: Floats) -> Floats:
        return Margins.observed(y, sampling).tables(i, j) + 0.5

    found = tables(survey.weights)
    if survey.replicates is None:
        variance = (tables(survey.weights**2) / found**2).sum(axis=0)
    else:
        changes = (tables(survey.weights * own) / found - 1 for own in survey.replicates.T)
        variance = survey.scale * sum((_SIGNS @ change) ** 2 for change in changes)
    return np.maximum(variance / (1 / found).sum(axis=0), survey.kish)
