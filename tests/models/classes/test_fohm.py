"""The FOHM by Gibbs sampling and by EM."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cdmirt as cm
from cdmirt.models.result import ConvergenceWarning


def test_spatial_posterior_matches_the_reference(spatial, benchmark_dir):
    reference = pd.read_csv(benchmark_dir / "spatial_fohm_posterior.csv")
    fit = cm.FOHM(forgetting=False).fit(spatial)
    assert fit.converged
    assert fit.diagnostics.rhat.max() <= 1.01
    means = np.concatenate([fit.items.slip, fit.items.guess, fit.initial])
    assert_allclose(means, reference["mean"], atol=0.02)
    assert_allclose(fit.diagnostics["sd"][:116], reference["sd"], rtol=0.2)


@pytest.mark.parametrize("against_order", [False, True])
def test_gibbs_matches_importance_sampling_from_the_prior(made_up, against_order):
    _, data, _ = made_up(cm.DINA(), 7, 2, 2, times=2, missing=0.1, seed=3)
    data = data.with_q([[1, 0], [1, 1]])
    if against_order:
        data = replace(data, y=np.where(np.arange(2) == 1, 1 - data.y[..., :1].clip(0), data.y))
    rng, size = np.random.default_rng(0), 150_000
    guess, solve = np.sort(rng.random((2, size, 2)), axis=0)
    initial = rng.dirichlet(np.ones(4), size)
    allowed = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1]])
    transition = rng.exponential(size=(size, 4, 4)) * allowed
    transition /= transition.sum(axis=2, keepdims=True)
    p = np.where(np.array([[0, 0], [0, 0], [1, 0], [1, 1]]), solve[:, None], guess[:, None])
    weight = np.ones(size)
    for person in data.y:
        first, second = (np.where(y < 0, 1, np.where(y, p, 1 - p)).prod(axis=2) for y in person)
        weight *= np.einsum("sa,sab,sb->s", initial * first, transition, second)
    fit = cm.FOHM(draws=20_000, forgetting=False).fit(data)
    prior = {"guess": guess, "slip": 1 - solve, "initial": initial, "transition": transition}
    for (name, values), power in product(prior.items(), [1, 2]):
        expected = np.average(values**power, axis=0, weights=weight)
        assert_allclose((fit.draws[name] ** power).mean(axis=(0, 1)), expected, atol=0.01)


def test_em_agrees_with_gibbs_and_both_with_the_truth(made_up):
    truth, data, _ = made_up(cm.DINA(), 2000, 50, 3, times=2)
    form = (np.arange(2000)[:, None] + np.arange(2)) % 2
    data = replace(data, y=np.where(form[..., None] == np.arange(50) % 2, data.y, -1))
    em, gibbs = cm.FOHM(method="em").fit(data), cm.FOHM(chains=2).fit(data)
    assert em.maximised
    assert not gibbs.maximised
    assert em.llf > gibbs.llf
    assert_allclose(em.items, gibbs.items, atol=0.01)
    assert_allclose(em.transition, gibbs.transition, atol=0.02)
    assert (em.growth().growth == gibbs.growth().growth).mean() > 0.99
    assert_allclose(em.model.values.success, truth.values.success, atol=0.06)
    assert_allclose(em.transition, truth.assembly.matrices(truth.values)[0, 0], atol=0.1)
    assert not any("No item" in note for note in em.notes)


@pytest.mark.parametrize("items", [cm.DINO, cm.ACDM, cm.LLM, cm.RRUM, cm.GDINA])
def test_em_recovers_any_item_model(made_up, items):
    truth, data, _ = made_up(items(starts=1), 8000, 14, 2, times=3, missing=0.3)
    fit = truth.fit(data)
    assert_allclose(fit.model.values.success, truth.values.success, atol=0.035)
    assert_allclose(fit.transition, truth.assembly.matrices(truth.values)[0, 0], atol=0.04)
    assert fit.n_params == fit.n_identified == len(fit.likelihood.estimates)


def test_growth_with_dropouts(made_up, enumerated):
    truth, data, _ = made_up(cm.DINA(), 300, 10, 2, times=3)
    data.y[:50, 1:] = -1
    fit = truth.fit(data)
    posterior, draws = 0, fit.model.values.draws
    for draw in draws:
        paths, prior, likelihood = enumerated(replace(fit.model, parameters=draw), data)
        posterior += prior * likelihood / (likelihood @ prior)[:, None] / len(draws)
    for start, end in [(1, 3), (2, 3)]:
        growth = fit.predicted_growth(start, end)
        before, after = paths[:, start - 1], paths[:, end - 1]
        assert_allclose(growth.p_growth, (posterior @ (after > before)).ravel(), atol=1e-9)
        change = 1 * (posterior @ after > 0.5) - (posterior @ before > 0.5)
        assert_allclose(growth.growth, change.ravel())
    by_class = fit.class_posterior() @ fit.patterns
    assert_allclose(by_class.to_numpy().ravel(), fit.scores().score)


def test_a_short_chain_says_so_and_keeps_its_draws(made_up):
    _, data, _ = made_up(cm.DINA(), 100, 10, 2, times=2)
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        fit = cm.FOHM(chains=3, draws=11, burn_in=0).fit(data)
    shapes = {name: draws.shape[2:] for name, draws in fit.draws.items()}
    assert shapes == {"slip": (10,), "guess": (10,), "initial": (4,), "transition": (4, 4)}
    assert fit.draws["slip"].shape[:2] == (3, 11)
    assert (fit.draws["guess"] < 1 - fit.draws["slip"]).all()
    assert_allclose(fit.scores().score, fit.scores(data.take(np.arange(100))).score)


def test_results_do_not_depend_on_the_number_of_threads():
    script = """
import hashlib, warnings, numpy as np, cdmirt as cm
warnings.simplefilter("ignore")
q, values = np.tile([[1, 0], [0, 1], [1, 1]], (7, 1)), {"guess": 0.2, "slip": 0.2}
one = cm.LLM(starts=2).fit(cm.LLM().with_parameters(q, **values).simulate(40_000).data)
data = cm.FOHM().with_parameters(q, transition=np.eye(4), **values).simulate(200).data
two = cm.FOHM(draws=50, burn_in=10).fit(data)
for x in one.posterior.mean, one.likelihood.information(), two.posterior.mean, two.draws["slip"]:
    print(hashlib.sha256(x.tobytes()).hexdigest())
"""
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"NUMBA_NUM_THREADS": n, "OPENBLAS_NUM_THREADS": n},
        )
        for n in "13"
    )
    assert one == three


def test_bad_input(made_up):
    _, data, _ = made_up(cm.DINA(), 100, 10, 2, times=2)
    late = replace(data, y=np.where(np.arange(2)[:, None] == 0, -1, data.y))
    published = cm.FOHM(forgetting=False)
    for call, words in [
        (lambda: cm.FOHM().fit(data.at_times([1])), "two or more times"),
        (lambda: cm.FOHM().fit(late), "responses at two or more times"),
        (lambda: cm.DINA().fit(data), "describes one time"),
        (lambda: cm.FOHM(cm.GDINA()).fit(data), 'method="em"'),
        (lambda: cm.FOHM(cm.M2PL()), "items are DINA"),
        (lambda: cm.FOHM(method="mcmc"), '"gibbs" or "em"'),
        (lambda: cm.FOHM(draws=10**9).fit(data), "1 GB"),
        (lambda: cm.FOHM().fit(data.with_q(np.ones((10, 9)))), "at most 8 skills"),
        (lambda: published.with_parameters([[1]], guess=0, slip=0, transition=0.5), "lost"),
        (lambda: cm.FOHM(method="em").fit(data).diagnostics, "no draws"),
    ]:
        with pytest.raises(cm.InputError, match=words):
            call()
