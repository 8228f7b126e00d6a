"""Items held at known values put a new form on the old scale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm


def known(model, rows):
    """Those rows of a true model's items, as a fit would show them."""
    values = model.values
    table = pd.DataFrame(values.a, model.blueprint.items, model.blueprint.skills).add_prefix("a_")
    return table.assign(d=values.d, g=values.g).iloc[rows]


@pytest.mark.parametrize("model", [cm.Rasch, cm.M2PL, cm.M3PL])
def test_an_abler_year_lands_on_the_earlier_scale(truth, model, tmp_path):
    earlier = truth(model(), 1, 24).simulate(6000).data
    earlier.y[..., 16:] = -1
    data = truth(model(), 1, 24, mean=0.7, cov=[[1.5]]).simulate(4000, 1).data
    data.y[..., :8] = -1
    last_year = model().fit(earlier)
    fit = model(anchors=last_year).fit(data)
    assert fit.items[:16].equals(last_year.items[:16])
    assert fit.latent_mean.item() == pytest.approx(0.7, abs=0.1)
    assert fit.latent_cov.iloc[0, 0] == pytest.approx(1.5, abs=0.25)
    assert fit.n_params == 8 * [cm.Rasch, cm.M2PL, cm.M3PL].index(model) + 8 + 2
    assert "item9" not in fit.standard_errors().index

    fit.save(tmp_path / "fit")
    assert cm.load(tmp_path / "fit").refit(data).items[:16].equals(last_year.items[:16])


@pytest.mark.parametrize("growth", [cm.JointCalibration, cm.LinearGrowth])
def test_anchors_link_two_times_that_share_no_item(truth, growth):
    true = truth(cm.JointCalibration(), 1, 24, mean=[-0.4, 0.5], cov=[[1, 0.7], [0.7, 1.4]])
    data = true.simulate(2000).data
    data.y[:, 0, 12:], data.y[:, 1, :12] = -1, -1
    with pytest.raises(cm.InputError, match="cannot identify growth"):
        growth(cm.M2PL(anchors=known(true, slice(12)))).fit(data)
    fit = growth(cm.M2PL(anchors=known(true, slice(6, 18)))).fit(data)
    means = fit.by_group()
    assert ((means["mean"] - [-0.4, 0.5]).abs() < 3 * means["se"]).all()
    assert (means["se"] < 0.05).all()
    assert fit.growth()["growth"].mean() == pytest.approx(0.9, abs=0.1)
    assert fit.notes == ()


def test_anchors_link_two_groups_that_share_no_item(truth):
    true = truth(cm.M2PL(), 1, 24, mean=[[0.3], [1]], groups=["a", "b"])
    data = true.simulate(3000).data
    data.y[::2, :, 12:], data.y[1::2, :, :12] = -1, -1
    fit = cm.M2PL(anchors=known(true, slice(6, 18))).fit(data)
    np.testing.assert_allclose(fit.by_group()["mean"], [0.3, 1], atol=0.1)


def test_a_skill_whose_anchors_nobody_answered_keeps_the_usual_scale():
    true = cm.M2PL().with_parameters(np.eye(2).repeat(8, axis=0), d=0, mean=[0.8, 0.8])
    data = true.simulate(1500).data
    data.y[..., 8:11] = -1
    fit = cm.M2PL(anchors=known(true, slice(4, 11))).fit(data)
    assert fit.latent_mean["skill1"] == pytest.approx(0.8, abs=0.12)
    assert (fit.latent_mean["skill2"], fit.latent_cov.iloc[1, 1]) == (0, 1)


def test_anchors_with_steps_and_passages_are_held_whole():
    values = {"d": [[0.5, -0.5]] * 12, "testlets": list("aaaabbbbcccc"), "passage_slope": 0.8}
    true = cm.M2PL().with_parameters(np.ones((12, 1)), mean=0.6, **values)
    data = true.simulate(1500).data
    anchors = replace(cm.M2PL().fit(data), model=true).items[:6]
    fit = cm.M2PL(anchors=anchors).fit(data)
    assert fit.items[:6].equals(anchors)
    assert fit.latent_mean.item() == pytest.approx(0.6, abs=0.12)


def test_anchors_that_cannot_set_the_scale_are_refused(truth):
    true = truth(cm.M2PL())
    data, table = true.simulate(200).data, known(true, slice(None))
    refusals = {
        "only together": table.iloc[[4]],
        "None of the anchors": table.rename(index=lambda name: f"old {name}"),
        "lack a number": table.drop(columns="d"),
        "outside the Q-matrix": table.assign(a_skill1=1.0),
        "no guessing": table.assign(g=0.2),
    }
    for message, anchors in refusals.items():
        with pytest.raises(cm.InputError, match=message):
            cm.M2PL(anchors=anchors).fit(data)
