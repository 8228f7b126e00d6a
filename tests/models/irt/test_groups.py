"""A mean and a covariance for each group."""

from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm

COV = np.array([[1, 0.5], [0.5, 1]])
GROUPS = ["control", "treated"]


@pytest.mark.parametrize(
    ("model", "skills", "mean"),
    [
        (cm.Rasch(), 2, [[0, 0], [0.8, -0.4]]),
        (cm.M2PL(), 2, [[0, 0], [0.8, -0.4]]),
        (cm.M3PL(), 2, [[0, 0], [0.8, -0.4]]),
        (cm.JointCalibration(), 1, [[0, 0.2], [-0.3, 0.7]]),
        (cm.LinearGrowth(), 1, [[0, 0.2], [-0.3, 0.7]]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_groups_distribution_is_recovered(truth, tmp_path, model, skills, mean):
    times = 3 if isinstance(model, cm.LinearGrowth) else 2
    true = truth(model, skills, 20, mean=mean, cov=[COV, 1.4 * COV], groups=GROUPS, times=times)
    fit = model.fit(true.simulate(4000).data)
    assert fit.converged
    assert fit.llf == pytest.approx(fit.posterior.loglik.sum(), abs=0.05)
    assert fit.n_params == model.fit(fit.data.with_groups(["all"] * 4000)).n_params + 2 + 3

    errors = fit.standard_errors()
    expected = replace(fit, model=true).likelihood
    z = (errors["estimate"] - expected.reported(expected.estimates)) / errors["se"]
    treated = z[z.index.get_level_values("term").str.endswith(" in treated")]
    assert len(treated) == 5
    assert (treated.abs() < 3.5).all()
    np.testing.assert_allclose(fit.latent_mean["treated"], mean[1], atol=0.15)
    np.testing.assert_allclose(fit.latent_corr.loc["treated"], COV, atol=0.1)

    by_group = fit.by_group().query("group == 'treated'")
    drawn = true.draw_skills(100_000, np.random.default_rng(0), group=1).mean(axis=0).ravel()
    assert ((by_group["mean"] - drawn).abs() < 3.5 * by_group["se"]).all()

    fit.save(tmp_path / "fit")
    assert cm.load(tmp_path / "fit").scores().equals(fit.scores())
    assert "treated" in str(fit.summary())


def test_the_error_of_a_gap_is_its_spread_over_samples(truth):
    true = truth(cm.M2PL(), 1, mean=[[0], [1]], groups=GROUPS)
    fits = [cm.M2PL().fit(true.simulate(600, seed).data) for seed in range(100)]
    gaps = [fit.latent_mean["treated", "skill1"] for fit in fits]
    se = [fit.standard_errors()["se"]["skill1 in treated", "mean"] for fit in fits[:10]]
    assert np.mean(se) == pytest.approx(np.std(gaps), rel=0.2)
    assert np.mean(gaps) == pytest.approx(1, abs=0.08)


def test_linked_forms_give_the_whole_gap_and_unlinked_ones_are_refused(truth):
    data = truth(cm.M2PL(), 1, 28, mean=[[0], [1], [2]], groups=list("abc")).simulate(3000).data
    for group in range(3):
        off_form = (np.arange(28) < 8 * group) | (np.arange(28) >= 8 * group + 12)
        data.y[np.ix_(data.group == group, [0], off_form)] = -1
    means = cm.M2PL().fit(data).standard_errors().xs("mean", level="parameter")
    assert ((means["low"] < [1, 2]) & (means["high"] > [1, 2]) & (means["se"] < 0.25)).all()
    data.y[data.group == 2, :, :20] = -1
    with pytest.raises(cm.InputError, match=r"mean of skill1 in the group\(s\) c:"):
        cm.M2PL().fit(data)
    with pytest.raises(cm.InputError, match=r"Nobody in the group\(s\) b "):
        cm.M2PL().fit(data.take(data.group != 1))


@pytest.mark.parametrize("model", [cm.M2PL(), cm.LinearGrowth()], ids=lambda model: model.name)
def test_many_small_groups_do_not_stretch_the_scale(truth, model):
    data = truth(model, 1, 20, times=3).simulate(1000).data
    whole, classes = model.fit(data), model.fit(data.with_groups(np.arange(1000) % 40))
    assert classes.model.values.a.mean() == pytest.approx(whole.model.values.a.mean(), rel=0.15)


def test_a_group_that_missed_a_time_has_no_growth_to_estimate(truth):
    data = truth(cm.JointCalibration(), 1, groups=GROUPS).simulate(200).data
    data.y[data.group == 1, 1] = -1
    fit = cm.JointCalibration().fit(data)
    assert fit.by_group()["mean"].isna().tolist() == [False, False, False, True]
    assert (fit.growth()["growth"].isna() == (data.group == 1)).all()


def test_a_covariance_that_one_group_never_shows_is_not_counted():
    true = cm.M2PL().with_parameters(np.eye(2).repeat(6, axis=0), d=0, groups=GROUPS)
    data = true.simulate(800).data
    data.y[1::4, :, :6], data.y[3::4, :, 6:] = -1, -1
    assert cm.M2PL().fit(data).n_params == 24 + 1 + 2 + 2


def test_new_persons_are_scored_in_their_own_group(truth):
    fit = cm.M2PL().fit(truth(cm.M2PL(), mean=[[0, 0], [1, 1]], groups=GROUPS).simulate(400).data)
    alone = fit.data.take(np.array([1, 3])).with_groups(["treated"] * 2)
    np.testing.assert_array_equal(fit.model.posterior(alone).mean, fit.posterior.mean[[1, 3]])
    with pytest.raises(cm.InputError, match="with_groups"):
        fit.scores(alone.with_groups(["other"] * 2))


def test_values_labelled_by_group_are_matched_by_label(truth):
    fit = cm.M2PL().fit(truth(cm.M2PL(), mean=[[0, 0], [1, 1]], groups=GROUPS).simulate(400).data)
    values = {"mean": fit.latent_mean, "cov": fit.latent_cov, "groups": GROUPS[::-1]}
    rebuilt = cm.M2PL().with_parameters(fit.data.q_matrix, d=0, **values).values
    np.testing.assert_array_equal(rebuilt.mean[::-1], fit.model.values.mean)
    np.testing.assert_array_equal(rebuilt.cov[::-1], fit.model.values.cov)


def test_a_separate_calibration_ignores_groups(truth):
    data = truth(cm.JointCalibration(), groups=GROUPS).simulate(300).data
    plain = data.with_groups(["all"] * 300)
    fit, expected = cm.SeparateCalibration().fit(data), cm.SeparateCalibration().fit(plain).growth()
    assert fit.growth().equals(expected)
    assert fit.growth(data=plain).equals(expected)
