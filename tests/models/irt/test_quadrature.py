"""The adaptive quadrature against dense grids and exact moments."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdmirt as cm
from cdmirt.models.estimation import rules
from cdmirt.models.irt import fitted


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


@settings(max_examples=10)
@given(seed=st.integers(0, 999), persons=st.integers(1, 20))
def test_a_person_gets_the_same_figures_in_any_company(seed, persons):
    rng = np.random.default_rng(seed)
    values = {"d": [[1, np.nan], [0.5, -1]] * 6, "g": [0.2, 0] * 6, "a": rng.uniform(0.5, 4, 12)}
    passages = {"testlets": list("aaabbbccc") + [""] * 3, "passage_slope": 1.5}
    model = cm.M3PL().with_parameters(np.eye(2).repeat(6, axis=0), **values, **passages)
    data = model.simulate(50, seed).data
    data.y[rng.random(data.y.shape) < 0.6] = -1
    rows = rng.choice(50, persons, replace=False)
    for few, many in zip(model.posterior(data.take(rows)), model.posterior(data), strict=True):
        np.testing.assert_array_equal(few, many[rows])


def test_scores_are_the_mixture_over_the_calibrations_draws(truth, on_a_grid):
    fit = cm.M3PL().fit(truth(cm.M3PL()).simulate(300).data)
    few, moments = fit.data.take(np.arange(30)), []
    for draw in fit.model.values.draws:
        _, weights, theta = on_a_grid(cm.M3PL(parameters=draw), few, steps=31)
        moments.append([weights @ theta[0, :, 0], weights @ theta[0, :, 0] ** 2])
    assert len(moments) >= 20
    mean, square = np.mean(moments, axis=0)
    np.testing.assert_allclose(fit.posterior.mean[:30, 0], mean, atol=0.01)
    np.testing.assert_allclose(fit.posterior.sd[:30, 0], np.sqrt(square - mean**2), atol=0.01)


def test_the_rough_rule_gives_a_large_sample_the_same_errors(truth, monkeypatch):
    fit = cm.M2PL().fit(truth(cm.M2PL(), 3, 24).simulate(3000).data)
    expected = fit.standard_errors()["se"]
    monkeypatch.setattr(fitted, "MANY", 2000)
    found = replace(fit).standard_errors()["se"]
    assert not found.equals(expected)
    np.testing.assert_allclose(found, expected, rtol=0.01)
