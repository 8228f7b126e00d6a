"""DIF and drift."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

import cdmirt as cm
from cdmirt.evaluate import dif, drift
from cdmirt.models.held_out import Predictor
from cdmirt.studies.group_worlds import FAULTY, trial, unequal_groups

STATIC = {"binary": cm.DINA(), "continuous": cm.M2PL()}


def flagged(table):
    return np.flatnonzero(table["p_adjusted"] < 0.01).tolist()


def test_held_out_chances_follow_bayes_rule():
    model = cm.DINA().with_parameters([[1]] * 3, guess=0.2, slip=0.1)
    data = cm.Responses(np.array([[[0, 1, 1]], [[-1, 0, -1]]]), model.blueprint, np.arange(2))
    master = np.array([0.81 / (0.81 + 0.04), 0.1 / (0.1 + 0.8)])
    found = Predictor(model, data).held_out(0, np.array([[0], [1]], np.int8))
    np.testing.assert_allclose(np.exp(found.log_chances[:, 1]), 0.2 + 0.7 * master, rtol=1e-5)


@pytest.mark.parametrize("family", STATIC)
@pytest.mark.parametrize("design", [{}, {"weighted": True, "top": 2, "groups": 3}])
def test_a_gap_in_ability_is_not_dif(family, design):
    data = unequal_groups(family, 1500, np.random.default_rng(0), **design)
    table = dif(STATIC[family].fit(data))
    assert not flagged(table)
    assert 0.001 < chi2.sf(table["statistic"].sum(), table["df"].sum()) < 0.999


@pytest.mark.parametrize("family", STATIC)
def test_faulty_items_are_found_and_do_not_taint_the_others(family):
    table = dif(STATIC[family].fit(unequal_groups(family, 4000, np.random.default_rng(0), dif=1.0)))
    assert flagged(table) == FAULTY
    assert table["effect"].iloc[FAULTY].mean() == pytest.approx(0.95, abs=0.15)
    assert abs(table["effect"][table["anchor"]].mean()) < 0.04  # -0.2 on the scale of all items


def test_dif_that_crosses_is_found():
    data = unequal_groups("binary", 2000, np.random.default_rng(0))
    noise = np.random.default_rng(1).random((2, 2000))
    guessed = (data.group == 1) & (noise[0] < 0.5)
    data.y[guessed, 0, 3] = noise[1, guessed] < 0.5
    table = dif(cm.DINA().fit(data))
    assert flagged(table) == [3]
    assert table["interaction"].iloc[3] < -0.4


def test_the_reference_changes_only_the_sign():
    fit = cm.DINA().fit(unequal_groups("binary", 600, np.random.default_rng(0)))
    first, second = dif(fit), dif(fit, reference=1)
    np.testing.assert_allclose(first["pvalue"], second["pvalue"], atol=1e-3)
    np.testing.assert_allclose(first["effect"], -second["effect"], atol=0.01)


def test_replicate_weights_see_that_copies_add_nothing():
    data = unequal_groups("binary", 400, np.random.default_rng(0))
    copies = np.arange(400).repeat(4)
    jackknife = (copies[:, None] % 199 != np.arange(199)) * 199 / 198
    clustered = replace(data.take(copies), replicates=jackknife, replicate_scale=198 / 199)
    ratio = dif(cm.DINA().fit(clustered))["se"] / dif(cm.DINA().fit(data))["se"]
    assert ratio.mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("family", "model"), [("binary", cm.FOHM()), ("continuous", cm.JointCalibration())]
)
def test_drift_is_told_from_growth(family, model):
    table = drift(model.fit(trial(family, 800, np.random.default_rng(0), drift=1.5)))
    assert flagged(table) == FAULTY
    assert (table["effect"].iloc[FAULTY] > 0.8).all()
    assert set(table["time"]) == {2}


def test_what_cannot_be_tested_is_nan_with_a_reason():
    data = unequal_groups("binary", 600, np.random.default_rng(0))
    data.y[data.group == 1, 0, 0] = -1  # given to one group
    data.y[:, 0, 2] = 1  # right for everyone
    data.y[:, 0, 4] = -1  # given to nobody
    for model in STATIC.values():
        table = dif(model.fit(data))
        assert np.flatnonzero(table["pvalue"].isna()).tolist() == [0, 2, 4]
        assert (table["reason"] != "").equals(table["p_adjusted"].isna())
    assert dif(cm.DINA().fit(data.take(np.arange(30))))["pvalue"].isna().all()


def test_bad_requests_are_refused():
    data = unequal_groups("binary", 100, np.random.default_rng(0))
    with pytest.raises(cm.InputError, match="two or more groups"):
        dif(cm.DINA().fit(data.with_groups(["all"])))
    with pytest.raises(cm.InputError, match="two or more times"):
        drift(cm.DINA().fit(data))
    with pytest.raises(cm.InputError, match="multipletests"):
        dif(cm.DINA().fit(data), adjust="none")
