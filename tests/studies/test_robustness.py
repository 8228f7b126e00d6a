"""`cm.robustness`, where the answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.studies.growth_designs import OneSkill

QUIET = {"jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def longitudinal():
    data = OneSkill(600, 15).simulate("continuous", np.random.default_rng(0)).data
    data.y[:30, 1] = -1
    return replace(data, blueprint=replace(data.blueprint, skills=("<b>$x$",)))


@pytest.fixture(scope="module")
def result(longitudinal):
    models = cm.FOHM(method="em"), cm.SeparateCalibration(cm.Rasch())
    return cm.robustness(longitudinal, *models, replications=4, seed=1, **QUIET)


def test_each_model_wins_in_its_own_world(result):
    assert (result.loss.query("scoring == 'both graded'")["mean"] > 0).tolist() == [True, True]
    assert result.study.tally()["done"].tolist() == [4] * 4
    assert result.recovery[["mean", "mc_se"]].notna().all(axis=None)


def test_loss_is_paired_by_sample(result):
    rows = result.study.results.query("truth == 'continuous'").set_index(
        ["analysis", "replication"]
    )
    gaps = rows.loc["Separate Rasch", "paper"] - rows.loc["FOHM", "paper"]
    lost = result.loss.query("truth == 'continuous' and scoring == 'as published'").iloc[0]
    assert (lost["mean"], lost["mc_se"]) == pytest.approx((gaps.mean(), gaps.std() / 2))
    assert f"FOHM loses {gaps.mean():.3f}" in result.reading


@pytest.mark.parametrize(
    ("if_binary", "if_continuous", "noise", "safer"),
    [
        (0.1, 0.3, 0, "continuous"),
        (0.3, 0.1, 0, "binary"),
        (0.1, 0.11, 0, None),
        (0.1, 0.2, 0.2, None),
    ],
)
def test_the_verdict_follows_the_losses(result, if_binary, if_continuous, noise, safer):
    rows = result.study.results
    wrong = rows["analysis"] != rows["truth"].map(result.models)
    cost = rows["truth"].map({"binary": if_binary, "continuous": if_continuous})
    graded = 1 - wrong * (cost + noise * (-1) ** rows["replication"])
    study = replace(result.study, results=rows.assign(graded=graded))
    assert replace(result, _study=study).safer == safer


def test_names_stay_text_and_the_plot_has_every_panel(result):
    assert "<b>" not in result._repr_html_()
    assert "$x$" not in result._repr_html_()
    assert len(cm.plots.robustness(result).axes) == 6


def test_one_time_gives_scores_and_classification_and_repeats():
    data = cm.datasets.ecpe().take(np.arange(500))
    first, again = (cm.robustness(data, cm.DINA(), replications=2, **QUIET) for _ in range(2))
    pd.testing.assert_frame_equal(first.recovery, again.recovery)
    assert set(first.recovery["measure"]) == {"score correlation", "classification rate"}
    assert first.summary().shape == (4 * 2 * 3, 4)


def test_bad_requests_are_refused(longitudinal):
    with pytest.raises(cm.InputError, match="`binary` must be"):
        cm.robustness(longitudinal, binary=cm.JointCalibration())
    with pytest.raises(cm.InputError, match="two replications"):
        cm.robustness(longitudinal, replications=1)


def test_fits_are_reused_and_give_what_their_models_give():
    data = cm.datasets.ecpe().take(np.arange(400))
    models = cm.DINA(), cm.M2PL()
    fits = [model.fit(data) for model in models]
    afresh, resumed = (cm.robustness(data, *own, 2, **QUIET) for own in (models, fits))
    assert resumed.binary is fits[0]
    graded = [own.recovery.query("scoring == 'both graded'")["mean"] for own in (afresh, resumed)]
    assert graded[1].tolist() == pytest.approx(graded[0].tolist(), abs=0.02)
    with pytest.raises(cm.InputError, match="other responses"):
        cm.robustness(data.take(np.arange(300)), *fits)


def test_weights_groups_partial_credit_and_passages_together():
    test = {"maxima": [2, 1] * 6, "testlets": list("aaaabbbbcccc"), "testlet_sd": 0.7}
    truth = cm.DINA().with_parameters([[1]] * 12, guess=0.2, slip=0.15, **test)
    data = truth.simulate(400).data.with_groups(["a", "b"] * 200)
    data = replace(data, weights=np.random.default_rng(0).uniform(0.5, 2, 400))
    result = cm.robustness(data, replications=2, **QUIET)
    assert result.study.tally()["done"].sum() == 8
    assert (result.overall_loss.query("scoring == 'both graded'")["mean"] > 0).all()


def test_ordered_levels_as_a_third_model_lose_less_than_the_wrong_family():
    data = cm.Rasch().with_parameters([[1]] * 10, d=0).simulate(600).data
    result = cm.robustness(data, cm.DINA(), cm.M2PL(), 2, ordered=cm.GDM().fit(data), **QUIET)
    graded = result.summary().loc["score correlation"].loc["both graded"]
    assert (graded["ordered_loss"] < graded["loss"]).tolist() == [True, True]
    assert result.safer in ("binary", "continuous", None) and "GDM" in result.reading


def test_not_waiting_for_the_workers_changes_no_result(longitudinal, result):
    models = cm.FOHM(method="em"), cm.SeparateCalibration(cm.Rasch())
    later = cm.robustness(longitudinal, *models, 4, seed=1, jobs=2, progress=False, wait=False)
    pd.testing.assert_frame_equal(later.recovery, result.recovery)
