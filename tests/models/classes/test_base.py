"""Posteriors, classification and simulation, against enumeration of all paths."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import cdmirt as cm
from cdmirt.models.estimation.em import joined

ITEMS = [cm.DINA(), cm.DINO(), cm.ACDM(), cm.LLM(), cm.RRUM(), cm.GDINA()]
SHAPES = [(1, 1), (3, 1), (5, 1), (9, 1), (1, 6), (2, 3), (4, 2), (5, 2)]


@given(
    items=st.sampled_from(ITEMS),
    shape=st.sampled_from(SHAPES),
    missing=st.sampled_from([0, 0.3, 0.9]),
    persons=st.sampled_from([1, 7, 150]),
    seed=st.integers(0, 99),
)
def test_posterior_matches_enumeration(made_up, enumerated, items, shape, missing, persons, seed):
    model, data, _ = made_up(items, persons, 11, *shape, missing, seed)
    paths, prior, likelihood = enumerated(model, data)
    joint = prior * likelihood
    posterior = model.posterior(data)
    assert_allclose(posterior.loglik, np.log(joint.sum(axis=1)), atol=1e-9)
    mean = np.tensordot(joint / joint.sum(axis=1, keepdims=True), paths, 1)
    assert_allclose(posterior.mean, mean, atol=1e-9)


@pytest.mark.parametrize(("skills", "times"), [(7, 1), (9, 1), (7, 2)])
@pytest.mark.parametrize("items", [cm.DINA(), cm.GDINA()], ids=["some alike", "all distinct"])
def test_counts_from_tiles_match_enumeration(made_up, enumerated, items, skills, times):
    model, data, _ = made_up(items, 150 if times == 1 else 9, 16, skills, times, missing=0.2)
    parts, (paths, prior, likelihood) = model.assembly, enumerated(model, data)
    posterior = prior * likelihood / (likelihood @ prior)[:, None]
    states, expected = parts.states.find(paths), np.zeros((2, parts.items.size))
    for t, j, answer in np.ndindex(times, 16, 2):
        shares = (data.y[:, t, j] == answer) @ posterior
        np.add.at(expected[answer], parts.items.reduced[j, states[:, t]], shares)
    probabilities = joined(parts.components, model.values.vectors)
    llf, counts = parts.e_step(data).counts(parts.layout, probabilities)
    assert llf == pytest.approx(np.log(likelihood @ prior).sum())
    assert_allclose(counts[: expected.size], expected.ravel(), atol=1e-9)


@pytest.mark.parametrize("times", [1, 3])
def test_map_and_mle_are_the_best_paths(made_up, enumerated, times):
    model, data, _ = made_up(cm.LLM(), 200, 8, 2, times, missing=0.3)
    fit = model.fit(data)
    paths, prior, likelihood = enumerated(fit.model, data)
    keeps = (np.diff(paths, axis=1) >= 0).all(axis=(1, 2))
    for method, score in [("MAP", prior * likelihood), ("MLE", keeps * likelihood)]:
        chosen = fit.classify(method).mastery.to_numpy().reshape(200, 1, times, 2)
        agrees = ((chosen == paths) | np.isnan(chosen)).all(axis=(2, 3))
        assert_allclose((score * agrees).max(axis=1), score.max(axis=1), rtol=1e-7)


def test_two_thousand_items_do_not_underflow(made_up):
    model, data, _ = made_up(cm.GDINA(), 40, 2000, 2)
    y = data.y.copy()
    y[0, 0] = np.arange(2000) < 1000  # a master for half the test, and then not
    data = replace(data, y=y)
    p = model.success(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    loglik = np.where(y, np.log(p), np.log1p(-p)).sum(axis=2)
    assert_allclose(model.posterior(data).loglik, logsumexp(loglik, 1, model.values.initial))


def test_simulated_paths_follow_the_transitions(made_up):
    model, data, skills = made_up(cm.DINA(), 20_000, 4, 2, times=2)
    counts = np.zeros((4, 4))
    np.add.at(counts, tuple((skills @ [2, 1]).T), 1)
    expected = model.values.initial.T * model.assembly.matrices(model.values)[0, 0]
    assert_allclose(counts / 20_000, expected, atol=0.01)
    assert (np.diff(skills, axis=1) >= 0).all()
    assert_allclose(data.y.mean(axis=0), model.success(skills).mean(axis=0), atol=0.01)


def test_continuous_skills_are_refused():
    with pytest.raises(cm.InputError, match="each 0 or 1"):
        cm.DINA().with_parameters([[1]], guess=0.2, slip=0.1).simulate(2, skills=[[0.3], [1]])
