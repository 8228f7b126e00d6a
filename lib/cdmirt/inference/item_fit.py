"""Item fit: do persons at each level of the rest of the test do as well as the model says?

Like Orlando and Thissen's S-X2, this compares observed with expected right answers in groups of
scores. The expectation is each person's chance of a right answer given their other responses at
that time. Under routing, which other items were given betrays the answer. So the other items are
first completed by a draw from the posterior, after which they are a sample of the whole test.

Right answers must not get rarer as skill rises. A model can follow such an item with a negative
slope, but it is wrongly keyed all the same, and is held to a flat curve.

Under weights, the statistic is shifted and scaled to a chi-square, by its residuals' covariance.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, fdtrc

from cdmirt.arrays import Flags, Floats, Singles
from cdmirt.inference.mixture import Group, inside, linked, posteriors, span
from cdmirt.inference.survey import Survey

BINS = 101  # of the share right among the other items, which are then merged into groups
GROUPS = 10  # at most
GROUP_VARIANCE = 5  # at least, on average, for a group's residual to be near normal


class _Residuals(NamedTuple):
    """Each response's, with its bin."""

    values: Singles
    bins: NDArray[np.int8]


def item_fit(groups: list[Group], survey: Survey, held: Flags, q: NDArray[Any]) -> pd.DataFrame:
    """A row for each item. Times and groups are pooled. Parameters `held` at a bound are known."""
    items = len(q)
    totals = np.zeros((4, items, BINS))  # responses, right, expected, variance
    derivatives, covariance = np.zeros((len(held), BINS)), np.zeros((items, items))
    owner = np.full(len(held), -1)
    shape = items, len(survey.weights), groups[0].y.shape[1] // items
    residuals = _Residuals(np.zeros(shape, "f"), np.zeros(shape, np.int8))
    for y, persons, success, weights, slopes in groups:
        chance, own = inside(success).reshape(len(weights), -1, items), slopes()
        own = own.where(own.of_one_item(np.arange(y.shape[1]) % items) & ~held[own.parameter])
        free, column = np.unique(own.parameter, return_inverse=True)
        owner[own.parameter] = own.cell % items
        for time in range(chance.shape[1]):
            terms, now = np.zeros((len(weights), len(free))), own.cell // items == time
            terms[:, column[now]] = own.success[now].T
            answers = y[:, time * items : (time + 1) * items]
            mass, p, terms = _distinct(weights, chance[:, time], terms)
            sat = np.flatnonzero((answers >= 0).any(axis=1))
            if (answers[sat] < 0).any():  # so that the persons' order does not change the draws
                sat = sat[np.lexsort(answers[sat].T)]
            sampling = survey.weights[persons[sat]]
            sums, changes, each = _totals(answers[sat], sampling, p, mass, terms, owner[free])
            residuals.values[:, persons[sat], time] = each.values.T
            residuals.bins[:, persons[sat], time] = each.bins.T
            totals += sums
            derivatives[free] += changes
            covariance += (p - mass @ p).T * (len(y) * mass) @ (p - mass @ p)
    # An item falls if it goes against most of those that share a skill with it.
    spread = np.sqrt(covariance.diagonal()) + 1e-4
    votes = (q @ q.T.astype(float) > 0) * covariance / np.outer(spread, spread)
    falls = votes @ totals[0].any(axis=1) < -0.01
    tests = [
        _test(totals[:, j], derivatives[owner == j], falls[j], _Residuals(*own), survey)
        for j, own in enumerate(zip(*residuals, strict=True))
    ]
    table = pd.DataFrame(tests, columns=["statistic", "df", "pvalue", "rmsd"])
    table.insert(0, "n", sum((y >= 0).reshape(-1, items).sum(axis=0) for y, *_ in groups))
    return table


def _distinct(weights: Floats, chance: Floats, terms: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge the nodes that are alike at this time, as paths through one state are."""
    rows = np.c_[chance, terms]
    key = (rows * np.cos(np.arange(rows.shape[1]))).sum(axis=1)
    _, first, merged = np.unique(key, return_index=True, return_inverse=True)
    return np.bincount(merged, weights).astype(float), chance[first], terms[first]


def _totals(
    y: NDArray[Any],
    sampling: Floats,
    chance: Floats,
    weights: Floats,
    slopes: Floats,
    owner: NDArray[Any],
) -> tuple[Floats, Floats, _Residuals]:
    """By bin, the items' four totals, and the derivatives of the expected in each parameter."""
    items = y.shape[1]
    terms, of_term = np.c_[np.ones_like(chance), slopes], np.r_[np.arange(items), owner]
    # Dividing a posterior by the chance of the given answer takes that answer out of it.
    if_right, if_wrong = terms / chance[:, of_term], terms / (1 - chance[:, of_term])
    totals, derivatives = np.zeros((4, items, BINS)), np.zeros((len(owner), BINS))
    full = _completed(y, chance, weights)
    residuals = _Residuals(np.zeros(y.shape, "f"), np.zeros(y.shape, np.int8))
    for rows, posterior in posteriors(full, chance, weights):
        seen, right = y[rows] >= 0, full[rows] == 1
        sums = np.where(right[:, of_term], posterior @ if_right, posterior @ if_wrong)
        given = 1 / sums[:, :items]
        expected = np.where(right, given, 1 - given)
        others = ((full[rows] >= 0).sum(axis=1, keepdims=True) - 1).clip(1)
        bins = ((right.sum(axis=1, keepdims=True) - right) * (BINS - 1) // others).clip(0, BINS - 1)
        residuals.values[rows], residuals.bins[rows] = seen * (right - expected), bins
        counted = seen * sampling[rows, None]
        parts = (1, right, expected, expected * (1 - expected))
        totals += [_by_bin(counted * part, bins) for part in parts]
        derivatives += _by_bin(sums[:, items:] * (counted * given)[:, owner], bins[:, owner])
    return totals, derivatives, residuals


def _completed(y: NDArray[Any], chance: Floats, weights: Floats) -> NDArray[Any]:
    """The responses, with the gaps in each linked part drawn from the posterior."""
    if (y >= 0).all():
        return y
    full, rng = y.copy(), np.random.default_rng(0)
    for persons, items in linked(y):
        given = y[persons][:, items]
        for rows, posterior in posteriors(given, chance[:, items], weights):
            node = (posterior.cumsum(axis=1)[:, :-1] < rng.random((len(posterior), 1))).sum(axis=1)
            drawn = rng.random(given[rows].shape) < chance[node[:, None], items]
            full[persons[rows, None], items] = np.where(given[rows] < 0, drawn, given[rows])
    return full


def _by_bin(values: Floats, bins: NDArray[Any]) -> NDArray[Any]:
    """Sum (persons, columns) into (columns, bins)."""
    columns = values.shape[1]
    places = bins + BINS * np.arange(columns)
    return np.bincount(places.ravel(), values.ravel(), columns * BINS).reshape(columns, BINS)


def _test(
    totals: Floats, derivatives: Floats, falls: bool, each: _Residuals, survey: Survey
) -> tuple[float, int, float, float]:
    size, right, expected, variance = totals
    share = right.sum() / max(size.sum(), 1e-9)
    if falls:
        expected, variance = size * share, size * share * (1 - share)
    wanted = min(GROUPS, variance.sum() // (GROUP_VARIANCE * survey.kish))
    if not wanted:
        return np.nan, 0, np.nan, np.nan
    if falls or (right - size * share) @ np.arange(BINS) < 0:
        # No rising curve can follow these answers, so only its level is free to.
        derivatives, wanted = variance[None], max(wanted, 2)
    group = ((variance.cumsum() - variance / 2) * wanted // variance.sum()).clip(0, wanted - 1)
    merge = group[:, None] == np.unique(group[variance > 0])
    size, right, expected, variance = np.array([size, right, expected, variance]) @ merge
    rmsd = float(np.sqrt(((right - expected) ** 2 / size).sum() / size.sum()))
    residuals = (right - expected) / np.sqrt(variance)
    basis = span((derivatives @ merge / np.sqrt(variance)).T, len(size))
    if not (df := len(size) - basis.shape[1]):
        return np.nan, 0, np.nan, rmsd
    statistic = float(((residuals - basis @ (basis.T @ residuals)) ** 2).sum())
    if not survey.simple:
        by_group = (each.values[..., None] * merge[each.bins]).sum(axis=1, dtype=float)
        deviations = survey.deviations(by_group) / np.sqrt(survey.weights @ by_group**2 + 1e-12)
        deviations -= deviations @ basis @ basis.T
        effects = deviations.T @ deviations
        excess = (statistic - effects.trace()) / np.sqrt(np.vdot(effects, effects) / df + 1e-12)
        statistic = max(float(df + excess), 0.0)
    if np.isfinite(survey.df):  # the covariance is itself an estimate
        return statistic, df, float(fdtrc(df, df * survey.df, statistic / df)), rmsd
    return statistic, df, float(chdtrc(df, statistic)), rmsd
