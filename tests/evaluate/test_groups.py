"""Differences between groups, and effects."""

from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import effects, group_differences
from cdmirt.studies.group_worlds import trial, true_effect, unequal_groups

STATIC = {"binary": cm.DINA(), "continuous": cm.M2PL()}
GROWTH = {"binary": cm.FOHM(), "continuous": cm.JointCalibration()}


@pytest.fixture(scope="module")
def fits():
    data = unequal_groups("continuous", 900, np.random.default_rng(0), groups=3)
    return [model.fit(data) for model in STATIC.values()]


def test_differences_are_those_of_the_means_whichever_group_is_the_reference(fits):
    for fit in fits:
        means = fit.by_group()["mean"].to_numpy().reshape(3, 2)
        assert fit.by_group()["difference"].to_numpy() == pytest.approx((means - means[0]).ravel())
        first, last = group_differences(fit), group_differences(fit, reference=2)
        np.testing.assert_allclose(first["difference"], (means[1:] - means[0]).ravel())
        np.testing.assert_allclose(last["difference"][:2], -first["difference"][2:])
        np.testing.assert_allclose(last["se"][:2], first["se"][2:], rtol=1e-4)


def test_with_perfect_items_the_error_is_that_of_two_proportions():
    mastered = np.r_[np.arange(200) < 60, np.arange(300) < 180].astype(int)
    data = cm.read(mastered[:, None].repeat(6, axis=1), [[1]] * 6)
    row = group_differences(cm.DINA().fit(data.with_groups(["a"] * 200 + ["b"] * 300))).iloc[0]
    se = np.sqrt(0.3 * 0.7 / 200 + 0.6 * 0.4 / 300)
    assert row[["difference", "se", "low"]].tolist() == pytest.approx(
        [0.3, se, 0.3 - 1.96 * se], abs=1e-3
    )


def test_a_small_group_without_masters_is_not_known_exactly():
    mastered = np.r_[np.arange(400) % 2, [0] * 4]
    data = cm.read(mastered[:, None].repeat(6, axis=1), [[1]] * 6)
    row = group_differences(cm.DINA().fit(data.with_groups(["a"] * 400 + ["b"] * 4))).iloc[0]
    assert row["se"] == pytest.approx(np.sqrt(0.25 / 400 + 0.25 * 0.75 / 8), abs=1e-3)


def test_a_group_without_weight_has_no_difference():
    data = unequal_groups("binary", 300, np.random.default_rng(0), groups=3)
    table = group_differences(cm.DINA().fit(replace(data, weights=1.0 * (data.group != 1))))
    assert table["difference"].isna().tolist() == [True, True, False, False]


@pytest.mark.parametrize("family", GROWTH)
def test_the_effect_on_growth_is_found(family):
    fit = GROWTH[family].fit(trial(family, 1500, np.random.default_rng(0)))
    table, means = effects(fit), fit.by_group()["mean"].to_numpy().reshape(2, 2, 2)
    np.testing.assert_allclose(table["effect"], np.diff(np.diff(means, axis=1), axis=0).ravel())
    assert (abs(table["effect"] - true_effect(family)) < 3 * table["se"]).all()
    assert (table["low"] > 0).all()


def test_one_table_has_each_skill_under_each_family(fits):
    table = effects(fits)
    assert table["family"].tolist() == ["binary", "continuous"] * 4
    assert table["skill"].tolist()[:4] == ["skill1", "skill1", "skill2", "skill2"]
    np.testing.assert_allclose(table["effect"][1::2], group_differences(fits[1])["difference"])


def test_the_group_called_control_is_the_reference():
    data = unequal_groups("binary", 200, np.random.default_rng(0))
    fit = cm.DINA().fit(data.with_groups(np.where(data.group, "coached", "Control")))
    assert set(effects(fit)["control"]) == {"Control"}
    assert (effects(fit)["effect"] > 0).all()


@pytest.mark.parametrize("model", [cm.FOHM(method="em"), cm.JointCalibration(cm.Rasch())])
def test_growth_is_withheld_for_a_skill_that_was_not_tested_at_first(model):
    data = trial("binary", 400, np.random.default_rng(0))
    data.y[:, 0, 1::2] = -1
    table = group_differences(model.fit(data))
    assert table["difference"].isna().tolist() == [False, True, False, False, False, True]
    assert table.loc[[1, 5], ["se", "low", "high", "pvalue"]].isna().all(axis=None)


def test_bad_requests_are_refused(fits):
    data = fits[0].data
    with pytest.raises(cm.InputError, match="two or more groups"):
        group_differences(cm.DINA().fit(data.with_groups(["all"])))
    with pytest.raises(cm.InputError, match="no group 'x'"):
        effects(fits, control="x")
    with pytest.raises(cm.InputError, match="result of `fit`"):
        effects([cm.DINA()])
    with pytest.raises(cm.InputError, match="same persons"):
        effects([fits[0], cm.DINA().fit(replace(data, group=data.group[::-1]))])
