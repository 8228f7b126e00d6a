"""Item fit: do persons at each level of the rest of the test do as well as the model says?

Like Orlando and Thissen's S-X2, this compares observed with expected right answers in groups of
scores. The expectation is each person's chance of a right answer given all their other responses.
Its residual has mean zero whichever responses are missing, so any design will do.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from cdmirt.inference.mixture import Floats, Group, Nodes, inside, posteriors, slopes, span

BINS = 101  # of the share right among the other items, which are then merged into groups
GROUPS = 10  # at most
GROUP_VARIANCE = 5  # at least, on average, for a group's residual to be near normal


def item_fit(groups: list[Group], estimates: Floats, items: int) -> pd.DataFrame:
    """A row for each item. Times and groups are pooled."""
    parts = [_totals(y.reshape(len(y), -1, items), nodes, estimates) for y, nodes in groups]
    totals, derivatives = (sum(part[k] for part in parts) for k in range(2))
    tests = [_test(totals[:, j], derivatives[parts[0][2] == j]) for j in range(items)]
    return pd.DataFrame(tests, columns=["n", "statistic", "df", "pvalue", "rmsd"])


def _totals(y: NDArray[Any], nodes: Nodes, estimates: Floats) -> tuple[Any, Any, Any]:
    persons, times, items = y.shape
    success, weights = nodes(estimates)
    chance = inside(success).reshape(-1, times, items)
    owners, columns = [], [np.ones_like(chance)]
    for moved, slope, _ in slopes(nodes, estimates):
        if len(set(moved % items)) == 1:  # an item's own parameter, which costs it one df
            owners.append(moved[0] % items)
            columns.append(np.zeros((len(weights), times, 1)))
            columns[-1][:, moved // items, 0] = slope
    owner, terms = np.array(owners, int), np.concatenate(columns, axis=2)
    # Dividing a posterior by the chance of the given answer takes that answer out of it.
    of_term = np.r_[np.arange(items), owner]
    if_right = (terms / chance[..., of_term]).reshape(len(weights), -1)
    if_wrong = (terms / (1 - chance[..., of_term])).reshape(len(weights), -1)
    totals = np.zeros((4, items, BINS))  # responses, right, expected, variance
    derivatives = np.zeros((len(owner), BINS))
    for rows, posterior in posteriors(y.reshape(persons, -1), success, weights):
        seen, right = y[rows] >= 0, y[rows] == 1
        both = [(posterior @ t).reshape(len(seen), times, -1) for t in (if_right, if_wrong)]
        sums = np.where(right[..., of_term], *both)
        given = 1 / sums[..., :items]
        expected = np.where(right, given, 1 - given)
        others = (seen.sum(axis=2, keepdims=True) - 1).clip(1)
        bins = ((right.sum(axis=2, keepdims=True) - right) * (BINS - 1) // others).clip(0, BINS - 1)
        parts = (seen, right, expected, expected * (1 - expected))
        totals += [_by_bin(seen * part, bins) for part in parts]
        derivatives += _by_bin(sums[..., items:] * (seen * given)[..., owner], bins[..., owner])
    return totals, derivatives, owner


def _by_bin(values: Floats, bins: NDArray[Any]) -> NDArray[Any]:
    """Sum (persons, times, columns) into (columns, bins)."""
    columns = values.shape[2]
    places = bins + BINS * np.arange(columns)
    return np.bincount(places.ravel(), values.ravel(), columns * BINS).reshape(columns, BINS)


def _test(totals: Floats, derivatives: Floats) -> tuple[int, float, int, float, float]:
    n, variance = int(totals[0].sum()), totals[3]
    if variance.sum() < GROUP_VARIANCE:
        return n, np.nan, 0, np.nan, np.nan
    wanted = min(GROUPS, variance.sum() // GROUP_VARIANCE)
    group = ((variance.cumsum() - variance / 2) * wanted // variance.sum()).clip(0, wanted - 1)
    merge = group[:, None] == np.unique(group[variance > 0])
    size, right, expected, variance = totals @ merge
    rmsd = float(np.sqrt(((right - expected) ** 2 / size).sum() / n))
    residuals = (right - expected) / np.sqrt(variance)
    basis = span((derivatives @ merge / np.sqrt(variance)).T, len(size))
    if not (df := len(size) - basis.shape[1]):
        return n, np.nan, 0, np.nan, rmsd
    statistic = float(((residuals - basis @ (basis.T @ residuals)) ** 2).sum())
    return n, statistic, df, float(chdtrc(df, statistic)), rmsd
