"""M2 against its definition, worked out over every response pattern of a two-class mixture."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.special import expit

from cdmirt.inference.m2 import Untestable
from cdmirt.inference.m2 import m2 as of_groups
from cdmirt.inference.mixture import Group, Slopes
from cdmirt.inference.survey import Survey

ITEMS = 6
X = np.r_[np.linspace(-1.5, 0, ITEMS), np.linspace(2, 0.6, ITEMS)]
PATTERNS = np.array(list(product([0, 1], repeat=ITEMS)))
SETS = [[j] for j in range(ITEMS)] + [list(pair) for pair in combinations(range(ITEMS), 2)]


def nodes(x, odds=0.3):
    return expit(x.reshape(2, -1)), expit(odds * np.array([1, -1]))


def m2(y, nodes, x, identified):
    def slopes():
        pairs = [(nodes(x + h), nodes(x - h)) for h in 1e-5 * np.eye(len(x))]
        success, weights = (np.array([(a[k] - b[k]) / 2e-5 for a, b in pairs]) for k in (0, 1))
        parameter, cell = np.nonzero(success.any(axis=1))
        return Slopes(parameter, cell, success[parameter, :, cell], weights)

    everyone = Group(y, np.arange(len(y)), *nodes(x), slopes)
    return of_groups([everyone], Survey(np.ones(len(y))), identified, y.shape[1])


def chances(x):
    success, weights = nodes(x)
    return np.where(PATTERNS[:, None], success, 1 - success).prod(axis=2) @ weights


def sample(rng, persons=500, x=X):
    return PATTERNS[rng.choice(len(PATTERNS), persons, p=chances(x))]


def by_definition(y, centre):
    sets = [s for s in SETS if (y[:, s] >= 0).all(axis=1).any()]
    terms = np.array([(PATTERNS - centre)[:, s].prod(axis=1) for s in sets])
    seen = np.array([(y[:, s] >= 0).all(axis=1) for s in sets]) * 1.0
    n = seen.sum(axis=1)
    found = (np.array([(y - centre)[:, s].prod(axis=1) for s in sets]) * seen).sum(axis=1) / n
    cov = np.cov(terms, aweights=chances(X), ddof=0) * (seen @ seen.T) / np.outer(n, n)
    slopes = np.array([terms @ (chances(X + h) - chances(X - h)) for h in 1e-5 * np.eye(len(X))])
    free = linalg.null_space(slopes)
    residuals = free.T @ (found - terms @ chances(X))
    return residuals @ np.linalg.solve(free.T @ cov @ free, residuals), free.shape[1]


def test_complete_data_give_the_textbook_statistic_and_its_indices():
    rng = np.random.default_rng(0)
    y = sample(rng)
    y[:150, 0] = y[:150, 1]
    test = m2(y, nodes, X, len(X))
    assert (test.statistic, test.df) == pytest.approx(by_definition(y, 0), rel=1e-5)
    assert test.pvalue == pytest.approx(stats.chi2.sf(test.statistic, test.df))
    assert test.rmsea == pytest.approx(np.sqrt((test.statistic / test.df - 1) / 500))
    limits = 500 * test.df * np.square(test.rmsea_interval)
    assert stats.ncx2.cdf(test.statistic, test.df, limits) == pytest.approx([0.95, 0.05])
    cov = np.cov(PATTERNS.T, aweights=chances(X))
    gaps = np.corrcoef(y.T) - cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    assert test.srmsr == pytest.approx(np.sqrt(np.mean(gaps[np.triu_indices(ITEMS, 1)] ** 2)))


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0.1, 0.6))
def test_the_order_of_the_persons_does_not_matter(seed, share):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((500, ITEMS)) < share, -1, sample(rng))
    first, second = (m2(rows, nodes, X, len(X)) for rows in (y, rng.permutation(y)))
    assert (first.statistic, first.df) == pytest.approx((second.statistic, 9), rel=1e-4, abs=1e-4)


def test_groups_that_share_no_item_add_up():
    def twice(x):
        (first, weights), (second, others) = nodes(x[:12]), nodes(x[12:])
        return np.c_[first.repeat(2, 0), np.tile(second, (2, 1))], np.kron(weights, others)

    rng = np.random.default_rng(2)
    parts = [sample(rng), sample(rng, 300)]
    y = linalg.block_diag(parts[0] + 1, parts[1] + 1) - 1
    whole = m2(y, twice, np.r_[X, X], 24)
    assert whole.df == 18
    assert whole.statistic == pytest.approx(sum(by_definition(p, 0)[0] for p in parts), rel=1e-5)


def test_a_redundant_parameter_costs_nothing():
    y = sample(np.random.default_rng(3))
    test = m2(y, lambda x: nodes(x[:-1] + x[-1]), np.r_[X, 0], len(X))
    assert (test.statistic, test.df) == pytest.approx(by_definition(y, 0), rel=1e-5)


def test_an_identified_parameter_that_the_margins_miss_costs_an_average_residual():
    y = sample(np.random.default_rng(3))
    test = m2(y, lambda x: nodes(x[:-1], x[-1]), np.r_[X, 0.3], len(X) + 1)
    assert (test.statistic, test.df) == pytest.approx((by_definition(y, 0)[0] * 8 / 9, 8), rel=1e-5)


def test_what_cannot_be_tested_is_explained():
    with pytest.raises(Untestable, match="no degrees of freedom left"):
        m2(np.ones((9, 6), int), nodes, X, 21)
