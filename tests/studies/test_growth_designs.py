"""The generating designs have the properties that the paper states."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import cdmirt as cm
from cdmirt.studies.growth_designs import FourSkills, OneSkill, counterbalanced, q_matrices
from cdmirt.studies.spatial_calibration import SpatialCalibration

CALIBRATION = SpatialCalibration.load()


@given(times=st.integers(2, 6), groups=st.integers(1, 4), length=st.integers(1, 3))
def test_everyone_takes_each_form_once_and_each_time_sees_all_equally(times, groups, length):
    forms = np.arange(times * length) // length
    design = counterbalanced(pd.DataFrame(np.ones((len(forms), 1))), times * groups, forms)
    assert (design.observed.sum(axis=1) == 1).all()
    assert (design.observed.sum(axis=0) == groups).all()


@pytest.mark.parametrize("times", [2, 5])
def test_one_skill_truths(times):
    world, rng = OneSkill(40_000, 2, times), np.random.default_rng(0)
    mastery = world.simulate("binary", rng).skills[..., 0]
    assert mastery[:, [0, -1]].mean(axis=0) == pytest.approx([0.25, 0.75], abs=0.01)
    theta = world.simulate("continuous", rng).skills[..., 0]
    assert (theta[:, -1] > theta[:, 0]).mean() == pytest.approx(
        norm.cdf(1.002 / 0.655) / 2, abs=0.01
    )
    assert min(np.diff(mastery).min(), np.diff(theta).min()) == 0
    assert len(np.unique(world.blend(1, rng).skills)) == 2
    assert world.blend(0.5, rng).skills[:, 0].var() == pytest.approx(1, abs=0.03)


def test_impossible_shares_are_refused():
    with pytest.raises(cm.InputError, match="sum to at most 1"):
        OneSkill(masters=0.6)


def test_q2_and_q3_follow_their_description():
    q1, q2, q3 = q_matrices(CALIBRATION.q_matrix).values()
    assert (q1 <= q2).all(axis=None)
    assert (q2 <= q3).all(axis=None)
    assert (q2.sum(axis=1) == 2).all()
    assert not (q2["y180"] <= q2["x90"]).all()
    assert (q3["y180"] <= q3["x90"]).all()
    slopes = FourSkills(CALIBRATION).slopes(q3)
    assert ((slopes != 0) == q3).all(axis=None)
    np.testing.assert_allclose((slopes**2).sum(axis=1), (CALIBRATION.slopes**2).sum(axis=1))


def test_four_skill_truths():
    world, rng = FourSkills(CALIBRATION, 30_000), np.random.default_rng(0)
    theta = world.simulate("continuous", CALIBRATION.q_matrix, rng).skills
    np.testing.assert_allclose(np.corrcoef(theta[:, 0].T), CALIBRATION.correlations, atol=0.01)
    floored_mean = 0.5 * norm.cdf(0.5) + norm.pdf(0.5)
    np.testing.assert_allclose(np.diff(theta, axis=1).mean(axis=0), floored_mean, atol=0.015)
    mastery = world.simulate("binary", CALIBRATION.q_matrix, rng).skills
    later = np.bincount(mastery[:, 1] @ [8, 4, 2, 1]) / 30_000
    np.testing.assert_allclose(later, CALIBRATION.initial @ CALIBRATION.transition, atol=0.01)


def test_the_bundled_calibration_is_a_fresh_one(spatial, tmp_path):
    SpatialCalibration.estimate(spatial).save(tmp_path)
    fresh = SpatialCalibration.load(tmp_path)
    for name, bundled in vars(CALIBRATION).items():
        # Over five seeds, the transitions of a rare pattern had a Monte Carlo SD of 0.011.
        tolerance = 0.05 if name == "classes" else 0.02
        found = getattr(fresh, name)[bundled.columns]
        pd.testing.assert_frame_equal(found, bundled, atol=tolerance)
    pd.testing.assert_series_equal(fresh.initial, CALIBRATION.initial, atol=0.01)
