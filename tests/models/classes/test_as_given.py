"""Weights, partial credit, testlets and anchors, in the models of binary skills."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cdmirt as cm
from cdmirt.models.classes.forgetting import loss_pvalue

Q = np.array([[1, 0], [0, 1], [1, 1]] * 4)
STEP = [[0.6, 0.4], [0, 1]]
ITEMS = {"guess": 0.2, "slip": 0.15}


def growing(**given):
    return cm.FOHM().with_parameters(Q, transition=np.kron(STEP, STEP), **ITEMS, **given)


@pytest.mark.parametrize("items", [6, 12], ids=["pooled", "apart"])
def test_a_whole_weight_is_so_many_copies(items):
    rng = np.random.default_rng(0)
    data = cm.DINA().with_parameters(Q[:items], **ITEMS).simulate(300, rng).data
    data, copies = data.with_groups(rng.integers(2, size=300)), rng.integers(4, size=300)
    weighted = cm.LLM(tolerance=1e-9).fit(replace(data, weights=copies))
    repeated = cm.LLM(tolerance=1e-9).fit(data.take(np.arange(300).repeat(copies)))
    assert weighted.llf * copies.mean() == pytest.approx(repeated.llf)
    assert_allclose(weighted.class_probabilities, repeated.class_probabilities, atol=1e-4)
    assert weighted.data.weights @ weighted.posterior.loglik == pytest.approx(weighted.llf)
    ((persons, scores),) = weighted.likelihood.person_scores()
    assert abs(weighted.data.weights[persons] @ scores).max() < 0.05 < abs(scores.sum(0)).max()


def test_gibbs_sampling_never_ignores_weights():
    data = replace(growing().simulate(200).data, weights=np.arange(200))
    with pytest.raises(cm.InputError, match=r'sampling weights. Use method="em"'):
        cm.FOHM(method="gibbs").fit(data)
    fit = cm.FOHM().fit(data)
    assert fit.llf == cm.FOHM(method="em").fit(data).llf
    assert "Estimated by EM, since Gibbs sampling cannot honour sampling weights." in fit.notes


def test_weights_do_not_make_evidence_of_forgetting():
    step = [[0.6, 0.4], [0.06, 0.94]]
    truth = cm.FOHM().with_parameters(Q, transition=np.kron(step, step), **ITEMS)
    data = truth.simulate(3000).data
    rivals = [
        cm.FOHM(forgetting=loss, transitions="by-skill").assemble(data.blueprint)
        for loss in (True, False)
    ]
    few = np.arange(3000) < 600
    alone = loss_pvalue(data.take(few), *rivals)
    weighted = loss_pvalue(replace(data, weights=few), *rivals)
    assert np.log(weighted) == pytest.approx(np.log(alone), rel=0.01)


@pytest.mark.parametrize(
    "model", [cm.ItemwiseCDM({"item3": "DINA"}), cm.FOHM()], ids=["once", "growth"]
)
def test_partial_credit_is_recovered_and_saved(model, tmp_path):
    maxima = [1, 2, 3, 2] * 3
    truth = cm.DINA().with_parameters(Q, maxima=maxima, **ITEMS)
    data = (growing(maxima=maxima) if model.longitudinal else truth).simulate(2000).data
    assert tuple(data.y.max(axis=(0, 1))) == tuple(maxima)
    fit = model.fit(data)
    assert list(fit.items.index[:3]) == ["item1", "item2 step 1", "item2 step 2"]
    slip = fit.standard_errors().xs("slip", level="parameter")
    assert (abs(slip["estimate"] - 0.15) < 3.5 * slip["se"]).sum() == sum(maxima)
    cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").classify("MAP").equals(fit.classify("MAP"))


def test_an_unused_score_is_named_and_costs_nothing():
    data = cm.DINA().with_parameters(Q, **ITEMS).simulate(500).data
    y, blueprint = data.y.copy(), replace(data.blueprint, maxima=(2, 3) + (1,) * 10)
    y[..., 0] *= 2
    fit, plain = cm.DINA().fit(replace(data, y=y, blueprint=blueprint)), cm.DINA().fit(data)
    assert fit.llf == pytest.approx(plain.llf, abs=0.1)
    assert any("Nobody scored 1 on item1, 2 on item2, 3 on item2" in note for note in fit.notes)
    assert fit.standard_errors().loc["item1 step 2", "se"].isna().all()
