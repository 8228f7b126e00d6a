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
    assert replace(result, study=study).safer == safer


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
