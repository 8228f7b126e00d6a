"""Separate calibration, joint calibration and linear growth."""

from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.studies.growth_designs import counterbalanced

MODELS = [cm.SeparateCalibration(), cm.JointCalibration(), cm.LinearGrowth()]
COV = np.kron([[1, 0.7], [0.7, 1.3]], [[1, 0.5], [0.5, 1]])


@pytest.fixture(scope="module")
def pre_post(truth):
    model = truth(cm.JointCalibration(), items=32, mean=[0, 0, 0.6, 0.2], cov=COV)
    return model.simulate(counterbalanced(model.blueprint.q_matrix, 4000, np.arange(32) // 16), 0)


def test_joint_recovers_means_and_covariances(pre_post):
    fit = cm.JointCalibration().fit(pre_post.data)
    np.testing.assert_allclose(fit.latent_mean, [0, 0, 0.6, 0.2], atol=0.06)
    np.testing.assert_allclose(fit.latent_cov, COV, atol=0.13)
    assert fit.llf == pytest.approx(fit.posterior.loglik.sum(), abs=0.05)


def test_linear_growth_over_two_times_is_the_joint_model(pre_post):
    plain = cm.M2PL(prior=None)
    joint, linear = (m(plain).fit(pre_post.data) for m in (cm.JointCalibration, cm.LinearGrowth))
    assert linear.llf == pytest.approx(joint.llf, abs=0.2)
    np.testing.assert_allclose(linear.growth()["growth"], joint.growth()["growth"], atol=0.03)


def test_linear_growth_uses_the_spacing_but_not_the_unit_of_time(truth):
    cov = np.diag([1, 0.02])
    data = truth(cm.LinearGrowth(), 1, mean=[0, 0.15], cov=cov, times=7).simulate(3000, 1).data
    data = data.at_times([1, 2, 7])
    fit = cm.LinearGrowth().fit(data)
    assert fit.latent_mean.iloc[1] == pytest.approx(0.15, abs=0.015)
    days = replace(data.blueprint, time_values=(45000.0, 45365.0, 47190.0))
    in_days = cm.LinearGrowth().fit(replace(data, blueprint=days))
    np.testing.assert_allclose(in_days.growth()["growth"], fit.growth()["growth"], atol=1e-3)


def test_growth_matches_a_dense_grid_and_covers_dropouts(truth, on_a_grid):
    data = truth(cm.JointCalibration(), 1, 8, mean=[0, 0.5], cov=COV[::2, ::2]).simulate(400).data
    data.y[:20, 1] = -1
    fit = cm.JointCalibration().fit(data)
    fit = replace(fit, model=fit.model.plug_in())
    _, weights, skills = on_a_grid(fit.model, data, steps=151)
    change, growth = skills[0, :, 1, 0] - skills[0, :, 0, 0], fit.predicted_growth()
    np.testing.assert_allclose(growth["growth"], weights @ change, atol=0.005)
    sd = np.sqrt(weights @ change**2 - (weights @ change) ** 2)
    np.testing.assert_allclose(growth["sd"], sd, atol=0.005)
    np.testing.assert_allclose(growth["p_growth"], weights @ (change > 0), atol=0.005)


def test_separate_is_each_form_fitted_to_all_its_takers(pre_post):
    data = pre_post.data
    fit = cm.SeparateCalibration().fit(data)
    took = data.observed[:, :, 0]
    alone = cm.M2PL().fit(cm.read(data.y[took][:, :16], data.blueprint.q[:16]))
    np.testing.assert_allclose(fit.items.drop(columns="form")[:16], alone.items, atol=1e-6)
    np.testing.assert_allclose(fit.posterior.mean[took], alone.posterior.mean[:, 0], atol=1e-6)
    mean, sd, growth = fit.posterior.mean, fit.posterior.sd, fit.growth()
    np.testing.assert_allclose(growth["growth"], (mean[:, 1] - mean[:, 0]).ravel())
    np.testing.assert_allclose(growth["sd"], np.hypot(sd[:, 1], sd[:, 0]).ravel())
    assert not fit.maximised


def test_separate_has_no_growth_for_a_missed_time(pre_post):
    data = pre_post.data.take(np.arange(600))
    data.y[0, 1] = -1
    fit = cm.SeparateCalibration().fit(data)
    growth = fit.growth()
    assert growth.loc[growth["growth"].isna(), "person"].tolist() == [1, 1]
    mastery = fit.classify()
    assert (
        mastery.loc[mastery["mastery"].isna(), ["person", "time"]].values.tolist() == [[1, 2]] * 2
    )
    assert len(cm.plots.mastery_profiles(fit).axes) == 2


def test_named_forms_may_share_items(truth):
    data = truth(cm.JointCalibration(), 1, 12).simulate(400).data
    first = (np.arange(400)[:, None] + np.arange(2)) % 2 == 0
    data.y[first, 8:], data.y[~first, :4] = -1, -1
    fit = cm.SeparateCalibration().fit(replace(data, forms=np.where(first, "A", "B")))
    assert fit.items["form"].value_counts().to_dict() == {"A": 8, "B": 8}
    assert np.isfinite(fit.growth()["growth"]).all()
    assert len(cm.SeparateCalibration().fit(data).forms) == 1


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_one_form_before_and_another_after_is_refused(pre_post, model):
    with pytest.raises(cm.InputError, match="cannot identify growth"):
        model.fit(pre_post.data.take(np.arange(0, 600, 2)))


def test_anchor_items_identify_only_their_own_skills(truth):
    data = truth(cm.JointCalibration(), items=16).simulate(300).data
    data.y[:, 0, 8:], data.y[:, 1, 1:8] = -1, -1
    growth = cm.JointCalibration().fit(data).growth()
    assert growth.groupby("skill")["growth"].count().tolist() == [300, 0]


def test_joint_beats_the_peer_in_eight_dimensions(benchmark_dir):
    data = cm.read(benchmark_dir / "prepost4.csv", benchmark_dir / "prepost4_q.csv")
    fit = cm.JointCalibration(cm.M2PL(prior=None)).fit(data)
    assert fit.llf > -52505.7  # R mirt 1.46.1, MHRM
    np.testing.assert_allclose(fit.latent_mean.iloc[4:], [0.52, 0.53, 0.50, 0.53], atol=0.06)


def test_defaults_are_sensible_on_the_spatial_data(spatial):
    for fit in cm.JointCalibration().fit(spatial.at_times([1, 5])), cm.LinearGrowth().fit(spatial):
        assert fit.converged
        assert np.abs(fit.model.values.a).max() < 5
        assert any("nearly singular" in note for note in fit.notes)


def test_joint_calibration_of_ten_times_converges_on_binary_skills(truth):
    data = truth(cm.LinearGrowth(), mean=[0, 0, 0.1, 0.1], times=10).simulate(300, 0).data
    binary = cm.FOHM(method="em").fit(data).model.simulate(300, seed=0).data
    joint = cm.JointCalibration(cm.M3PL()).fit(binary)
    assert joint.converged
    assert joint.llf > cm.LinearGrowth(cm.M3PL()).fit(binary).llf  # which it contains
