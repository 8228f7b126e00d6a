from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.plots import classification, primer

Q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 3, list("abcdefghi"), ["add", "multiply"])


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fits():
    data = cm.DINA().with_parameters(Q, guess=0.2, slip=0.1).simulate(2000, seed=1).data
    return {"DINA": cm.DINA().fit(data), "M2PL": cm.M2PL().fit(data)}


def heights(axes):
    return np.array([bar.get_height() for bar in axes.patches])


def test_the_true_model_follows_the_rest_score_curve(fits):
    observed, expected = primer.rest_score_curves({"DINA": fits["DINA"]}, ["c"], 1).axes[0].lines
    y = fits["DINA"].data.y[:, 0]
    assert observed.get_ydata()[-1] == y[np.delete(y, 2, axis=1).all(axis=1), 2].mean()
    assert np.allclose(observed.get_ydata(), expected.get_ydata(), atol=0.1)


def test_dina_gives_nothing_for_partial_mastery(fits):
    axes = primer.partial_mastery({"DINA": fits["DINA"]}, ["c"]).axes[0]
    guess, slip = fits["DINA"].items.loc["c", ["guess", "slip"]]
    assert np.allclose(heights(axes), [guess, guess, guess, 1 - slip])


def test_only_estimated_slopes_are_drawn(fits):
    points = primer.slopes_against({"own": fits["M2PL"]}, fits["M2PL"]).axes[0].collections[0]
    assert len(points.get_offsets()) == Q.sum(axis=None)
    assert points.get_offsets().all()


def test_traces_have_a_line_for_each_chain_and_count_every_draw():
    path, spread = primer.traces(np.arange(12.0).reshape(3, 4), "slip", {"truth": 5.0}).axes
    assert [line.get_ydata()[0] for line in path.lines] == [0, 4, 8, 5]
    assert sum(bar.get_width() for bar in spread.patches) == 12


def test_the_true_model_follows_the_totals(fits):
    totals = primer.pairs_and_totals({"DINA": fits["DINA"]}, 1).axes[1]
    assert heights(totals).sum() == pytest.approx(1)
    assert np.allclose(totals.lines[0].get_ydata(), heights(totals), atol=0.02)


def test_class_growth_follows_a_simulated_class():
    truth = cm.LinearGrowth().with_parameters([[1]] * 10, d=0, mean=[0, 0.5], times=3)
    data = truth.simulate(500, seed=1).data
    binary = cm.FOHM(method="em", forgetting=False).fit(data)
    left, right = primer.class_growth(binary, cm.LinearGrowth().fit(data)).axes
    assert np.allclose(left.lines[0].get_ydata(), binary.mastery_rates.iloc[0])
    assert np.allclose(right.lines[0].get_ydata(), [0, 0.5, 1], atol=0.2)


def test_pair_residuals_show_every_pair_once(fits):
    cells = classification.pair_residuals(fits).axes[1].collections[0].get_array()
    assert np.allclose(np.sort(cells.compressed()), np.sort(fits["M2PL"].pair_fit()["z"]))


def test_one_student_is_drawn_under_both_families(fits):
    left, right = classification.one_student(fits, 7).axes
    assert np.allclose([bar.get_width() for bar in left.patches], fits["DINA"].posterior.mean[7])
    assert np.allclose(right.lines[0].get_xdata().astype(float), fits["M2PL"].posterior.mean[7])


def test_the_two_kinds_of_error_are_told_apart():
    level, passes = np.array([0.1, 0.2, 0.7, 0.8, 0.9]), np.array([0, 1, 0, 1, 1]) == 1
    axes = classification.misclassified(level, level, {"Rule": passes}, 0.5).axes[0]
    drawn = {points.get_label(): points.get_offsets()[:, 0].tolist() for points in axes.collections}
    assert drawn["a master who fails"] == [0.7]
    assert drawn["a non-master who passes"] == [0.2]
    assert axes.get_title() == "Rule: 60% pass, 60% right"


def test_a_small_lead_gets_a_scale_of_its_own():
    keys = product(["told", "matched"], ["G-DINA"], [0.2, 0.8])
    leads = pd.DataFrame(keys, columns=["rule", "analysis", "cut"])
    leads = leads.assign(mean=[0.2, 0.3, 0.002, 0.004], mc_se=np.nan)
    told, matched = classification.rates_by_cut(leads.assign(mean=0.8), leads, "M3PL").axes[2:]
    assert np.allclose(matched.lines[0].get_ydata(), [0.2, 0.4])
    assert matched.get_ylim()[1] < 1 < told.get_ylim()[1]


def test_each_lead_is_labelled_in_points_beside_its_rule():
    keys = product(["SCCR"], ["binary"], ["untold", "matched"], ["G-DINA"])
    leads = pd.DataFrame(keys, columns=["measure", "truth", "rule", "analysis"])
    axes = classification.lead_bars(leads.assign(mean=[-0.031, 0.004], mc_se=0), "M3PL").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["untold", "matched"]
    assert [label.get_text() for label in axes.texts] == ["-3.1", "+0.4"]
