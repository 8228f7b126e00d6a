from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import cdmirt as cm
from cdmirt import plots

NAMES = [r"$\nosuch$", "_hidden"]  # a broken formula, and a name that legends skip


@pytest.fixture(scope="module")
def data():
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 3, [f"${j}^$" for j in range(9)], NAMES)
    transition = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.7, 0.3], [0, 0, 0, 1]]
    model = cm.FOHM().with_parameters(
        q, guess=0.15, slip=0.1, initial=[0.4, 0.2, 0.2, 0.2], transition=transition, times=2
    )
    return model.simulate(300).data


@pytest.fixture(scope="module")
def fohm(data):
    return cm.FOHM(method="em").fit(data)


@pytest.fixture(scope="module")
def joint(data):
    return cm.JointCalibration(cm.Rasch()).fit(data)


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def drawn(figure):
    figure.savefig(BytesIO(), dpi=20)
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_item_curves_show_the_items_own_parameters(fohm, joint):
    item = fohm.data.items[2]
    bars = plots.item_curves(fohm, [item])
    guess, slip = fohm.items.loc[item, ["guess", "slip"]]
    heights = [bar.get_height() for bar in bars.axes[0].patches]
    assert heights == pytest.approx([guess, guess, guess, 1 - slip])
    curves = plots.item_curves(joint, [item])
    theta, chance = curves.axes[0].lines[0].get_data()
    assert chance == pytest.approx(1 / (1 + np.exp(-theta - joint.items.loc[item, "d"])))
    assert all(name in drawn(curves) for name in [item, *NAMES])


def test_profiles_show_shares_and_named_persons(fohm, joint):
    figure = plots.mastery_profiles(fohm)
    last = fohm.classify().query("time == 2").groupby("person")["mastery"].min().mean()
    widths = [bar.get_width() for bar in figure.axes[1].containers[1]]
    assert (sum(widths), max(widths)) == pytest.approx((1, last))
    assert NAMES[0] in drawn(figure)
    points = plots.mastery_profiles(joint, [7]).axes[0].lines[0].get_xdata()
    assert list(points) == list(joint.scores().query("person == 7 and time == 1")["score"])
    with pytest.raises(cm.InputError, match="no person 999"):
        plots.mastery_profiles(joint, [999])


def test_transitions_hide_only_losses(fohm, joint):
    figure = plots.transitions(fohm)
    cells = figure.axes[0].collections[0].get_array()
    assert cells.count() == 9
    assert np.asarray(cells.filled(0)) == pytest.approx(fohm.transition.to_numpy())
    assert NAMES[0] in drawn(figure)
    with pytest.raises(cm.InputError, match="Fit an FOHM"):
        plots.transitions(joint)


def test_growth_is_in_order_of_size(fohm, joint):
    for fit, column in ((fohm, "p_growth"), (joint, "growth")):
        figure = plots.growth(fit)
        assert list(figure.axes[1].lines[0].get_ydata()) == sorted(fit.growth()[column][1::2])
        assert NAMES[0] in drawn(figure)


def test_item_fit_draws_the_truth_on_its_line_and_a_shifted_group_off_it():
    data = cm.Rasch().with_parameters([[1]] * 12, d=0).simulate(3000).data
    data = data.with_groups(["a", "_b"] * 1500)
    data.y[::4, 0, 0] = 0
    fit = cm.Rasch().fit(data)

    def gaps(item):
        (axes,) = cm.plots.item_fit(fit, [item], by="group").axes
        assert len(axes.get_legend().get_texts()) == 2
        heights = np.array([np.mean(line.get_ydata()) for line in axes.lines])
        return heights[1::2] - heights[::2]  # each group's dots follow its line

    assert abs(gaps("item5")).max() < 0.04
    assert abs(gaps("item1")).min() > 0.08


def test_item_curves_under_partial_credit_and_ordered_levels():
    truth = cm.DINA().with_parameters([[1]] * 8, guess=0.2, slip=0.1, maxima=[2] + [1] * 7)
    data = truth.simulate(3000).data
    first, second = plots.item_curves(cm.DINA().fit(data), ["item1", "item2"]).axes
    shares = [(0.2 + 0.2**2) / 2, (0.9 + 0.9**2) / 2]
    assert [bar.get_height() for bar in first.patches] == pytest.approx(shares, abs=0.03)
    assert [bar.get_height() for bar in second.patches] == pytest.approx([0.2, 0.9], abs=0.03)
    (line,) = plots.item_curves(cm.GDM(levels=2).fit(data), ["item2"]).axes[0].lines
    assert line.get_ydata() == pytest.approx([0.2, 0.9], abs=0.03)
