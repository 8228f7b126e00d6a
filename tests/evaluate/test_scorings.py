"""Recovery measures against sums done by hand from the public tables."""

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate.scorings import growth_recovery, score_recovery
from cdmirt.studies.growth_designs import OneSkill


def r(x, y):
    return pytest.approx(np.corrcoef(x, y)[0, 1])


@pytest.fixture(scope="module")
def sample():
    return OneSkill(400, 12).simulate("continuous", np.random.default_rng(0))


def test_growth_under_a_continuous_model(sample):
    fit = cm.SeparateCalibration(cm.Rasch()).fit(sample.data)
    row = growth_recovery(fit, sample.skills, masters=np.array([0.3])).iloc[0]
    true, estimate = np.diff(sample.skills[..., 0]).ravel(), fit.growth()["growth"]
    assert row["paper"] == r(np.maximum(estimate, 0), true)
    assert row["graded"] == r(estimate, true)
    assert row["share_grew"] == pytest.approx((estimate > 0).mean() - (estimate < 0).mean())
    cut = fit.scores()["score"].quantile(0.7)
    mastery = fit.classify(cut=cut).pivot(index="person", columns="time", values="mastery")
    assert row["yes_no"] == r(mastery[2] > mastery[1], true)


def test_growth_under_the_fohm(sample):
    fit = cm.FOHM(method="em").fit(sample.data)
    row, growth = growth_recovery(fit, sample.skills).iloc[0], fit.growth()
    true = np.diff(sample.skills[..., 0]).ravel()
    assert row["paper"] == row["yes_no"] == r(growth["growth"], true)
    assert row["graded"] == r(growth["p_growth"], true)
    nobody_grew = growth_recovery(fit, np.zeros_like(sample.skills))
    assert nobody_grew["paper"].isna().all()


def test_nearly_perfect_items_give_perfect_classification():
    q = np.eye(2).repeat(15, axis=0)
    sample = cm.DINA().with_parameters(q, guess=0.03, slip=0.03).simulate(300, 0)
    scores = score_recovery(cm.DINA().fit(sample.data), sample.skills)
    np.testing.assert_allclose(scores[["paper", "graded", "sccr"]], 1, atol=1e-3)
    opposite = score_recovery(cm.DINA().fit(sample.data), 1 - sample.skills)
    np.testing.assert_allclose(opposite[["paper", "sccr"]], [[-1, 0], [-1, 0]], atol=1e-9)


def test_a_matched_cut_classifies_the_same_share():
    sample = cm.M2PL().with_parameters(np.ones((20, 1)), a=1.5, d=0.1 * np.arange(20)).simulate(500)
    fit = cm.M2PL().fit(sample.data)
    row = score_recovery(fit, sample.skills, masters=np.array([0.8])).iloc[0]
    true, score = sample.skills[:, 0], fit.scores()["score"]
    assert row["sccr_matched"] == ((score.rank() > 100) == (true.argsort().argsort() >= 100)).mean()
