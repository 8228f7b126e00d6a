"""The adaptive quadrature against dense grids and exact moments."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdmirt as cm
from cdmirt.models.estimation import rules


@settings(max_examples=15)
@given(
    model=st.sampled_from([cm.Rasch(), cm.M2PL(), cm.M3PL()]),
    skills=st.integers(1, 3),
    correlation=st.floats(-0.3, 0.97),
    missing=st.floats(0, 0.8),
    seed=st.integers(0, 999),
)
def test_scores_match_a_dense_grid(truth, on_a_grid, model, skills, correlation, missing, seed):
    model = truth(model, skills, seed=seed, correlation=correlation)
    data = model.simulate(30, seed).data
    data.y[np.random.default_rng(seed).random(data.y.shape) < missing] = -1
    loglik, weights, theta = on_a_grid(model, data, steps=35)
    mean = weights @ theta[0, :, 0]
    posterior = model.posterior(data)
    np.testing.assert_allclose(posterior.loglik, loglik, atol=0.01)
    np.testing.assert_allclose(posterior.mean[:, 0], mean, atol=0.02)
    sd = np.sqrt(weights @ theta[0, :, 0] ** 2 - mean**2)
    np.testing.assert_allclose(posterior.sd[:, 0], sd, atol=0.02)


def test_a_thousand_items_do_not_underflow(truth, on_a_grid):
    model = truth(cm.M3PL(), skills=1, items=1000)
    data = model.simulate(20, 1).data
    data.y[0], data.y[1] = 1, 0
    expected = on_a_grid(model, data, steps=4001, edge=12)[0]
    np.testing.assert_allclose(model.posterior(data).loglik, expected, atol=0.01)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5, 8])
def test_rules_have_the_normal_moments(dimensions):
    points, weights = rules.for_population(dimensions)
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(points.T * weights @ points, np.eye(dimensions), atol=1e-3)
    np.testing.assert_allclose(weights @ points**4, 3, atol=0.05)


def test_rasch_pools_by_sum_score_without_changing_the_likelihood(truth, on_a_grid):
    data = truth(cm.Rasch()).simulate(500, 3).data
    data.y[:100, :, :4] = -1
    fit = cm.Rasch(prior=None).fit(data)
    assert fit.llf == pytest.approx(on_a_grid(fit.model, data)[0].sum(), abs=0.05)
