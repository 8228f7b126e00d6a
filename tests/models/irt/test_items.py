"""Rasch, M2PL and M3PL against simulated truth and the peers' figures."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.models.result import ConvergenceWarning


@pytest.mark.parametrize("model", [cm.Rasch(), cm.M2PL(), cm.M3PL()], ids=lambda m: m.name)
def test_recovers_the_truth(truth, model):
    true = truth(model, items=20)
    fit = model.fit(true.simulate(200_000 if model.name == "Rasch" else 20_000, 1).data)
    assert fit.converged
    assert fit.notes == ()
    for name, tolerance in {"a": 0.05, "d": 0.1, "g": 0.03, "cov": 0.03}.items():
        gap = getattr(fit.model.values, name) - getattr(true.values, name)
        assert np.abs(gap).mean() < tolerance, name


# The best log-likelihoods found with R mirt 1.46.1, TAM 4.3 and Python mirt 1.2.
@pytest.mark.parametrize(
    ("name", "model", "best"),
    [
        ("rasch", cm.Rasch(prior=None), -58385.35),
        ("reading3", cm.M2PL(prior=None), -51319.20),
        ("reading3", cm.M3PL(prior=None), -51209.05),
        ("form4", cm.M2PL(prior=None), -26763.5),
    ],
)
def test_reaches_the_peers_on_simulated_data(benchmark_dir, name, model, best):
    data = cm.read(benchmark_dir / f"{name}.csv", benchmark_dir / f"{name}_q.csv")
    assert model.fit(data).llf == pytest.approx(best, abs=0.5)


def test_reaches_the_peers_on_ecpe():
    data = cm.datasets.ecpe()
    fit = cm.M2PL(prior=None).fit(data)
    assert fit.llf == pytest.approx(-42500.42, abs=0.2)
    assert fit.n_params == 28 + 37 + 3
    correlations = fit.latent_cov.to_numpy()[np.triu_indices(3, 1)]
    np.testing.assert_allclose(correlations, [0.80, 0.82, 0.79], atol=0.02)
    one_skill = cm.read(data.y[:, 0], np.ones((28, 1)))
    assert cm.M2PL(prior=None).fit(one_skill).llf == pytest.approx(-42546.66, abs=0.05)


def test_priors_tame_pisa_where_plain_ml_diverges():
    data = cm.datasets.pisa_reading()
    fit = cm.M2PL().fit(data)
    assert fit.converged
    assert fit.model.values.a.max() < 5
    assert any("barely distinct" in note for note in fit.notes)
    with pytest.warns(ConvergenceWarning):
        plain = cm.M2PL(prior=None).fit(data)
    assert any("diverging" in note for note in plain.notes)


@pytest.mark.parametrize("model", [cm.M2PL(), cm.M2PL(prior=None)])
def test_a_nested_skill_is_constrained_named_and_not_counted(model):
    q = np.array([[1, 0]] * 8 + [[1, 1]] * 8)
    true = cm.M2PL().with_parameters(q, a=np.linspace(0.8, 1.6, 16), d=0, cov=[[1, 0.4], [0.4, 1]])
    simulation = true.simulate(4000, 0)
    fit = model.fit(simulation.data)
    assert fit.converged
    assert fit.n_params == 16 + 24 + 1 - 1
    assert any("skill2 also needs skill1" in note for note in fit.notes)
    slopes = fit.items.iloc[8:].mean()
    assert slopes["a_skill1"] == pytest.approx(slopes["a_skill2"], abs=0.01)
    assert np.corrcoef(fit.posterior.mean[:, 0, 1], simulation.skills[:, 1])[0, 1] > 0.6


def test_a_skill_with_one_item_is_named():
    q = np.array([[1, 0]] * 8 + [[0, 1]])
    data = cm.M2PL().with_parameters(q, d=0, cov=[[1, 0.5], [0.5, 1]]).simulate(500, 0).data
    fit = cm.M2PL().fit(data)
    assert fit.n_params == 9 + 9 + 1 - 1
    assert any("of skill2 not identified" in note for note in fit.notes)


@pytest.mark.parametrize("prior", [cm.Prior(), None])
def test_odd_items_and_an_absent_person_do_not_stop_the_fit(truth, prior):
    data = truth(cm.M2PL(), items=16).simulate(600, 0).data
    data.y[:, :, 0], data.y[:, :, 1], data.y[:, :, 3] = 1, -1, 1 - data.y[:, :, 3]
    data.y[5] = -1
    fit = cm.M2PL(prior).fit(data)
    assert fit.nobs == 599
    assert fit.n_params == 15 + data.blueprint.q.sum() - 1 + 1  # none for the unanswered item
    assert "Q-matrix): item4" in " ".join(fit.notes)
    for item in "item1", "item2":
        assert sum(bool(re.search(rf"\b{item}\b", note)) for note in fit.notes) == 1
    assert fit.scores().query("person == 6")["score"].isna().all()
    absent = fit.predictions().query("person == 6")
    np.testing.assert_allclose(absent[["score", "sd"]], [[0, 1], [0, 1]], atol=1e-3)


def test_a_score_does_not_depend_on_who_else_is_scored(truth):
    data = truth(cm.M2PL(), skills=3).simulate(400, 0).data
    fit = cm.M2PL().fit(data)
    rows = np.array([250, 3, 17])
    alone = fit.scores(data.take(rows))["score"].to_numpy().reshape(3, 3)
    np.testing.assert_array_equal(alone, fit.posterior.mean[rows, 0])
    mastery = fit.classify(cut=0.3)["mastery"]
    np.testing.assert_array_equal(mastery, fit.scores()["score"] > 0.3)


def test_the_thread_count_changes_nothing():
    script = "import cdmirt as cm; print(cm.M2PL().fit(cm.datasets.ecpe()).items.values.tolist())"
    names = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, n)
        )
        for n in "13"
    }
    assert len(printed) == 1


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        (cm.M2PL(), {"d": [0, 0]}, "`d` must be numbers"),
        (cm.M2PL(), {"d": np.nan}, "finite"),
        (cm.M2PL(), {"d": 0, "cov": 2 - np.eye(3)}, "semi-definite"),
        (cm.M2PL(), {"d": 0, "g": 0.2}, "no guessing"),
        (cm.M3PL(), {"d": 0, "g": 1}, "below 1"),
        (cm.Rasch(), {"d": 0, "a": 2}, "all 1"),
    ],
)
def test_impossible_values_are_refused(model, values, message):
    with pytest.raises(cm.InputError, match=message):
        model.with_parameters(np.eye(3), **values)


def test_misuse_is_explained(truth):
    with pytest.raises(cm.InputError, match="no parameter values"):
        cm.M2PL().simulate(10)
    data = truth(cm.JointCalibration()).simulate(50).data
    with pytest.raises(cm.InputError, match="at_times"):
        cm.M2PL().fit(data)
    wide = replace(data.blueprint, times=tuple(range(40)), time_values=tuple(range(40)))
    with pytest.raises(cm.InputError, match="the limit is"):
        cm.JointCalibration().fit(replace(data, blueprint=wide, y=data.y.repeat(20, axis=1)))


def test_labelled_values_are_matched_by_label():
    fit = cm.M3PL().fit(cm.datasets.ecpe())
    items, cov = fit.items.iloc[::-1], fit.latent_cov.iloc[::-1, ::-1]
    values = {"a": items.filter(like="a_"), "d": items["d"], "g": items["g"], "cov": cov}
    rebuilt = cm.M3PL().with_parameters(fit.data.q_matrix, **values)
    for name in values:
        np.testing.assert_array_equal(
            getattr(rebuilt.values, name), getattr(fit.model.values, name)
        )
