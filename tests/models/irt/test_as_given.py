"""Partial credit, passages and weights, against simulated truth and the peers' figures."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import cdmirt as cm
from cdmirt.models.estimation import rules

PASSAGES = list("aaaabbbbcccc") + [""] * 3
COV = [[1, 0.6], [0.6, 1.2]]


def given(model, **values):
    """One skill and 15 items: three passages, and scores up to 1, 2 or 3."""
    rng = np.random.default_rng(0)
    d = rng.normal([0.5, -0.2, -0.8], 0.4, (15, 3))
    d[np.arange(3) > np.resize([0, 1, 0, 2, 0], 15)[:, None]] = np.nan
    if not isinstance(model.item_model, cm.Rasch):
        values.setdefault("a", rng.uniform(0.8, 1.6, 15))
    if isinstance(model.item_model, cm.M3PL):
        values["g"] = 0.2 * np.isnan(d[:, 1])
    values = {"testlets": PASSAGES, "passage_slope": np.repeat([0.7, 1, 1.3, 0], 4)[:15]} | values
    return model.with_parameters(np.ones((15, 1)), d=d, **values)


def pisa(**options):
    plain = {"passages": False, "weights": False, "replicate_weights": False}
    return cm.evaluate.one_skill(cm.datasets.pisa_reading_whole(**plain | options))


# The log-likelihoods are those of TAM 4.3 and R mirt 1.46.1.
@pytest.mark.parametrize(
    ("model", "options", "llf", "n_params"),
    [
        (cm.Rasch, {}, -16595.13, 30),
        (cm.M2PL, {}, -16417.55, 55),
        (cm.M2PL, {"weights": True}, -16503.40, 55),
        (cm.M2PL, {"groups": True}, -16403.20, 57),
    ],
)
def test_reaches_the_peers_on_the_whole_of_pisa(model, options, llf, n_params):
    fit = model(prior=None).fit(pisa(**options))
    assert fit.llf == pytest.approx(llf, abs=0.1)
    assert fit.n_params == n_params
    if options.get("groups"):
        moments = fit.latent_mean.iloc[1], fit.latent_cov.iloc[1, 0]
        assert moments == pytest.approx((0.341, 0.947), abs=0.01)


@pytest.mark.parametrize(
    ("name", "llf", "n_params"), [("credit3", -60889.15, 78), ("passages2", -51614.49, 91)]
)
def test_reaches_the_peers_on_simulated_data(benchmark_dir, name, llf, n_params):
    files = benchmark_dir / f"{name}.csv", benchmark_dir / f"{name}_q.csv"
    fit = cm.M2PL(prior=None).fit(cm.read(*files, partial_credit=name == "credit3"))
    assert fit.llf == pytest.approx(llf, abs=2)  # R mirt's own figure is approximate
    assert fit.n_params == n_params


@pytest.mark.parametrize(
    ("model", "values"),
    [
        (cm.Rasch(), {"mean": [[0], [0.5]]}),
        (cm.M2PL(), {"mean": [[0], [0.5]]}),
        (cm.M3PL(), {"mean": [[0], [0.5]]}),
        (cm.JointCalibration(), {"mean": [[0, 0.3], [0.5, 1]], "cov": COV}),
        (cm.LinearGrowth(cm.Rasch()), {"mean": [[0, 0.3], [0.5, 0.6]], "cov": np.diag([1, 0.4])}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_all_together_they_are_recovered_with_errors_and_saved(model, values, tmp_path):
    true = given(model, groups=["a", "b"], **values)
    weights = np.random.default_rng(0).uniform(0.7, 1.3, 1500)
    fit = model.fit(replace(true.simulate(1500).data, weights=weights / weights.mean()))
    assert fit.converged

    errors, expected = fit.standard_errors(), replace(fit, model=true).likelihood
    z = (errors["estimate"] - expected.reported(expected.estimates)) / errors["se"]
    assert z.notna().all()
    assert z.abs().max() < 4
    assert 0.6 < z.std() < 1.35

    testlets = fit.testlets()
    assert testlets["items"].to_dict() == {"a": 4, "b": 4, "c": 4}
    assert ((testlets["sd"] - [0.7, 1, 1.3]).abs() < 3.5 * testlets["se"]).all()
    np.testing.assert_allclose(errors.xs("testlet sd", level="parameter")["se"], testlets["se"])
    assert "Testlets" in str(fit.summary())

    fit.save(tmp_path / "fit")
    loaded, few = cm.load(tmp_path / "fit"), fit.data.take(np.arange(20))
    assert loaded.items.equals(fit.items)
    assert loaded.scores(few).equals(fit.scores(few))


def test_a_weight_of_two_is_the_person_twice():
    data = given(cm.M2PL()).simulate(600).data
    weights = np.resize([0, 1, 2], 600)
    weighted = cm.M2PL().fit(replace(data, weights=weights.astype(float)))
    copies = np.arange(600).repeat(weights)
    repeated = cm.M2PL().fit(replace(data, y=data.y[copies]))
    assert weighted.llf == pytest.approx(repeated.llf, abs=0.05)  # the tolerance of the search
    np.testing.assert_allclose(weighted.items, repeated.items, atol=0.01)


def test_weights_undo_a_sample_that_favours_the_able():
    true = cm.Rasch().with_parameters(np.ones((12, 1)), d=0)
    population = true.simulate(12_000)
    chance = 0.1 + 0.8 * expit(2 * population.skills[:, 0])
    chosen = np.random.default_rng(1).random(12_000) < chance
    sample, weights = population.data.take(chosen), 1 / chance[chosen]
    assert cm.Rasch().fit(sample).items["d"].mean() > 0.3
    fit = cm.Rasch().fit(replace(sample, weights=weights / weights.mean()))
    assert fit.items["d"].mean() == pytest.approx(0, abs=0.06)


def test_the_difficulty_is_where_two_scores_are_equally_likely():
    fit = cm.M2PL().fit(given(cm.M2PL(), testlets=()).simulate(500).data)
    right_or_wrong, two_steps = fit.items.iloc[0], fit.items.iloc[1]
    assert fit.model.success(np.array([right_or_wrong["b"]]))[0] == pytest.approx(0.5)
    assert right_or_wrong[["d_2", "b_2"]].isna().all()
    _, first, second, *_ = fit.model.success(np.array([two_steps["b"]]))
    assert 1 - first == pytest.approx(first * (1 - second))
    assert fit.model.success(np.array([two_steps["b_2"]]))[2] == pytest.approx(0.5)


@pytest.mark.parametrize("scores", [(0, 1), (1, 2), (0, 2)])
def test_an_unused_score_is_named_once_and_costs_nothing(truth, scores):
    plain = truth(cm.M2PL(), 1).simulate(800).data
    y = plain.y.copy()
    y[..., 0] = np.take(scores, y[..., 0])
    data = replace(plain, y=y, blueprint=replace(plain.blueprint, maxima=(2,) + (1,) * 11))
    fit, expected = cm.M2PL(prior=None).fit(data), cm.M2PL(prior=None).fit(plain)
    assert fit.converged
    assert fit.llf == pytest.approx(expected.llf, abs=0.1)
    assert fit.n_params == expected.n_params
    np.testing.assert_allclose(
        *(f.standard_errors()["se"]["item2"] for f in (fit, expected)), rtol=0.02
    )
    np.testing.assert_allclose(fit.posterior.mean, expected.posterior.mean, atol=0.03)
    assert sum(f"Nobody scored {3 - sum(scores)} on item1" in note for note in fit.notes) == 1
    assert np.isfinite(cm.M2PL().fit(data).standard_errors()["se"]).all()


def test_a_passage_without_an_effect_is_on_the_boundary():
    data = cm.Rasch().with_parameters(np.ones((15, 1)), d=0, testlets=PASSAGES).simulate(900).data
    data.y[::4, :, 1] = 1 - data.y[::4, :, 0]  # less alike than chance, so the maximum is at 0
    fit = cm.Rasch(prior=None).fit(data)
    assert fit.testlets().loc["a", "sd"] < 0.05
    assert np.isnan(fit.testlets().loc["a", "se"])
    assert any("on the boundary, 0, for a" in note for note in fit.notes)


def test_ignored_passages_overstate_reliability():
    data = given(cm.M2PL(), passage_slope=1.5).simulate(1500).data
    alone = replace(data, blueprint=replace(data.blueprint, testlets=()))
    with_them, without = (cm.M2PL().fit(d).reliability().iloc[0, -1] for d in (data, alone))
    assert without > with_them + 0.05


@pytest.mark.parametrize("model", [cm.Rasch(), cm.M2PL(), cm.M3PL()], ids=lambda m: m.name)
def test_a_class_of_30_with_an_absentee_gets_finite_estimates(model):
    data = given(model).simulate(30).data
    data.y[0], data.y[1:10, :, :4] = -1, -1
    fit = model.fit(data)
    assert fit.converged
    assert np.abs(fit.model.values.table).max() < 6
    assert fit.scores()["score"].isna().tolist() == [True] + [False] * 29


def test_a_large_sample_finds_the_maximum_where_passages_have_no_effect(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    data = import_module("scale").idle_passages(20_000)
    fit = cm.M2PL().fit(data)
    usual = rules._rule
    monkeypatch.setattr(rules, "_rule", lambda *sizes, levels=None: usual(*sizes, 9))
    assert fit.converged
    assert fit.llf == pytest.approx(cm.M2PL().fit(data).llf, abs=0.3)
