from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import hadamard

import cdmirt as cm
from cdmirt.evaluate.gaps import effective_parameters, weighted_gap
from cdmirt.inference.survey import Survey

Q = [[1]] * 8
TRUTHS = {
    "binary": (cm.DINA(), cm.DINA().with_parameters(Q, guess=0.25, slip=0.2)),
    "continuous": (cm.M2PL(prior=None), cm.M2PL().with_parameters(Q, a=1.3, d=0.2)),
}


def fay(clusters):
    """Replicates for clusters that are paired in their order."""
    return 1 + 0.5 * hadamard(16)[1 + clusters // 2] * (1 - 2 * (clusters % 2))[:, None]


@pytest.mark.parametrize("family", TRUTHS)
def test_replicate_errors_are_those_of_refitting_each_replicate(family):
    model, truth = TRUTHS[family]
    data = truth.simulate(1500).data
    weights = 1.0 + 2 * data.y[:, 0, 0]
    replicates = fay(np.arange(1500) % 30)
    fit = model.fit(replace(data, weights=weights, replicates=replicates, replicate_scale=1 / 4))
    table = fit.standard_errors()
    refits = [model.fit(replace(data, weights=weights * own)).likelihood for own in replicates.T]
    changes = np.array([own.reported(own.estimates) - table["estimate"] for own in refits])
    known = table["se"].notna().to_numpy()
    assert known.sum() >= 16
    expected = np.sqrt((changes**2).sum(axis=0) / 4)
    assert table["se"][known].to_numpy() == pytest.approx(expected[known], rel=0.06)
    assert ((table["high"] - table["estimate"]) / table["se"])[known].to_numpy() == pytest.approx(
        2.131, abs=1e-3
    )  # t on 15 degrees of freedom


@pytest.mark.parametrize("family", TRUTHS)
def test_persons_without_weight_add_no_precision(family):
    model, truth = TRUTHS[family]
    data = truth.simulate(3000).data
    half = model.fit(data.take(np.arange(1500)))
    fit = model.fit(replace(data, weights=1.0 * (np.arange(3000) < 1500)))
    assert fit.design_effect == pytest.approx(2)
    assert effective_parameters(fit) == pytest.approx(2 * half.n_identified)
    assert [fit.aic, fit.bic] == pytest.approx([2 * half.aic, 2 * half.bic], abs=0.2)
    assert (fit.standard_errors()["se"] / half.standard_errors()["se"]).dropna().to_numpy() == (
        pytest.approx(1, abs=0.08)
    )
    influence = np.concatenate(
        [
            fit.data.weights[rows, None] * own @ fit._covariance.inverse
            for rows, own in fit.likelihood.person_scores()
        ]
    )
    assert influence.T @ influence == pytest.approx(fit._covariance.matrix)


def test_copies_of_a_person_in_one_cluster_count_once():
    data = TRUTHS["binary"][1].simulate(40).data
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    rows = np.arange(40).repeat(5)
    jackknife = (1 - np.eye(40))[rows] * 40 / 39
    copies = replace(data.take(rows), replicates=jackknife, replicate_scale=39 / 40)
    once = np.array(weighted_gap(first, second, data))
    assert weighted_gap(first[rows], second[rows], copies) == pytest.approx(5 * once, rel=0.015)


def test_clusters_are_found_from_the_replicates():
    clusters = np.arange(300) % 30
    jitter = np.random.default_rng(0).uniform(0.97, 1.03, (300, 16))
    found = Survey(np.ones(300), fay(clusters) * jitter, 1 / 4).clusters
    assert ((found[:, None] == found) == (clusters[:, None] == clusters)).all()


def test_a_parameter_that_only_its_prior_decides_keeps_its_error():
    data = TRUTHS["continuous"][1].simulate(500).data
    y = data.y.copy()
    y[3:, 0, 0] = -1
    plain, weighted = (
        cm.M2PL().fit(replace(data, y=y, weights=weights)).standard_errors()["se"].iloc[0]
        for weights in (None, np.linspace(1, 1.01, 500))
    )
    assert weighted == pytest.approx(plain, rel=0.2)


def test_a_small_sample_does_not_hide_its_weights():
    rng = np.random.default_rng(0)
    weights = rng.lognormal(size=40)
    survey = Survey(weights / weights.mean())
    products = survey.products([(np.arange(40), rng.normal(size=(40, 30)))])
    assert products.design_effect == pytest.approx(survey.kish, rel=0.1)
