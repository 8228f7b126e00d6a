"""Derivatives and mixtures, against differences of a likelihood summed over all nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cdmirt as cm
from cdmirt.inference.information import by_differences

MODELS = [cm.DINA, cm.ACDM, cm.LLM, cm.RRUM, cm.GDINA]


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("model", MODELS)
def test_gradient_and_nodes(made_up, model, times):
    truth, data, _ = made_up(model(starts=1), 400, 8, 2, times, missing=0.2)
    fit = truth.fit(data)
    likelihood, y = fit.likelihood, data.y.reshape(400, 1, -1)

    def llf(x):
        p, weights = likelihood.nodes(x)
        return np.log(np.where(y < 0, 1, np.where(y, p, 1 - p)).prod(axis=2) @ weights).sum()

    assert len(likelihood.estimates) == fit.n_identified
    assert llf(likelihood.estimates) == pytest.approx(fit.llf, abs=1e-7)
    free = ~likelihood.on_boundary
    assert abs(likelihood.gradient(likelihood.estimates)[free]).max() < 0.5
    x = likelihood.estimates * np.where(free, 0.98, 1)
    numerical = [(llf(x + h) - llf(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))[free]]
    assert_allclose(likelihood.gradient(x)[free], numerical, atol=1e-4, rtol=1e-5)
    reported = likelihood.reported(likelihood.estimates)
    assert_allclose(reported.xs("slip", level="parameter"), fit.items.slip)


@pytest.mark.parametrize("length", [9, 20])  # equal patterns are pooled on the shorter test
@pytest.mark.parametrize("model", MODELS)
def test_information_matches_differences(made_up, model, length):
    truth, data, _ = made_up(model(starts=1), 600, length, 3, missing=0.2)
    likelihood = truth.fit(data).likelihood
    free = np.flatnonzero(~likelihood.on_boundary)
    numerical = by_differences(likelihood.gradient, likelihood.estimates, free, 1e-6)[:, free]
    assert_allclose(likelihood.information()[np.ix_(free, free)], numerical, rtol=1e-5, atol=1e-3)


def test_a_bound_holds_only_its_own_parameter():
    q = [[1, 0], [0, 1]] * 8 + [[1, 1]]
    truth = cm.RRUM().with_parameters(q, baseline=[0.95] * 16 + [1], penalties=0.1)
    likelihood = cm.RRUM().fit(truth.simulate(500, seed=1).data).likelihood
    assert likelihood.estimates[likelihood.on_boundary] == pytest.approx([np.log(0.9999)])
