"""Weights, partial credit, testlets and anchors, in the models of binary skills."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax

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


def in_passages(sd, length=6):
    q = np.resize(Q, (length * len(sd), 2))
    labels = [f"p{k}" for k in range(len(sd)) for _ in range(length)]
    return cm.DINA().with_parameters(q, testlets=labels, testlet_sd=sd, **ITEMS)


@pytest.mark.parametrize("model", [cm.GDINA(False, 1), cm.RRUM(starts=1)], ids=["G-DINA", "R-RUM"])
def test_passage_effects_are_recovered_tested_and_saved(model, tmp_path):
    sd = np.array([0.7, 1, 1.5, 1])
    fit = model.fit(in_passages(sd).simulate(2000).data)
    table = fit.testlets()
    assert fit.converged
    assert list(table.index) == ["p0", "p1", "p2", "p3"]
    assert (abs(table["sd"] - sd) < 3 * table["se"]).all()
    assert table["se"].between(0.03, 0.1).all()
    plain = replace(fit.data, blueprint=replace(fit.data.blueprint, testlets=()))
    assert fit.n_params == fit.n_identified == model.fit(plain).n_params + 4
    assert (
        fit.pair_fit()["p_adjusted"].min() > 0.01 > model.fit(plain).pair_fit()["p_adjusted"].min()
    )
    cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").scores().equals(fit.scores())


def test_an_sd_of_0_is_a_boundary_that_a_refit_can_leave():
    fit = cm.DINA(starts=1).fit(in_passages([0] * 6, 3).simulate(500).data)
    table = fit.testlets()
    assert 0 < table["se"].isna().sum() == (table["sd"] < 0.05).sum()
    assert any("passage effect is on the boundary, 0" in note for note in fit.notes)
    assert fit.refit(in_passages([1] * 6, 3).simulate(2000).data).testlets()["sd"].min() > 0.7


def test_a_long_passage_is_integrated_closely():
    truth = in_passages([1.5], 60)
    data = truth.simulate(50).data
    z = np.linspace(-7, 7, 281)
    p = expit(logit(truth.success([[0, 0], [0, 1], [1, 0], [1, 1]])) + 1.5 * z[:, None, None])
    by_node = np.where(data.y[:, None], p, 1 - p).prod(axis=3).mean(axis=2)
    exact = np.log(by_node @ softmax(-(z**2) / 2))
    assert_allclose(truth.posterior(data).loglik, exact, atol=0.01)


def test_growth_with_passages_turns_to_em():
    data = growing(testlets=list("aaaaaabbbbbb"), testlet_sd=1).simulate(1500).data
    fit = cm.FOHM(cm.DINA(starts=1)).fit(data)
    assert not fit.model.forgetting
    assert_allclose(fit.testlets()["sd"], 1, atol=0.15)
    assert "Estimated by EM, since Gibbs sampling cannot honour testlets." in fit.notes


@pytest.mark.parametrize("model", [cm.DINA, cm.DINO, cm.ACDM, cm.LLM, cm.RRUM, cm.GDINA, cm.LCDM])
def test_anchors_keep_their_chances_whatever_the_order_of_the_skills(model, tmp_path):
    q = pd.DataFrame(Q, [f"i{j}" for j in range(12)], ["a", "b"])
    truth = cm.LLM().with_parameters(q, intercept=-1.5, effects=[1, 2.5], maxima=[1, 1, 2] * 4)
    earlier = model(starts=1).fit(truth.simulate(500).data)
    names = [*q.index[:6], *(f"new{j}" for j in range(6))]
    later = truth.simulate(500, seed=1).data
    later = replace(later, blueprint=replace(later.blueprint, items=tuple(names)))
    fit = model(anchors=earlier).fit(later.with_q(later.q_matrix[["b", "a"]]))
    held, skills = earlier.items.index[:8], np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert_allclose(fit.model.success(skills[:, ::-1])[:, :8], earlier.model.success(skills)[:, :8])
    assert fit.n_params == (earlier.n_params - 3) / 2 + 3
    errors = fit.standard_errors()
    assert errors.loc[held, "se"].isna().all()
    assert errors.loc["new1", "se"].notna().all()
    assert errors.loc["new0", "se"].isna().equals(errors.loc["new0", "boundary"])
    assert model(anchors=earlier.items.loc[held]).fit(later).llf == pytest.approx(fit.llf, abs=0.01)
    cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").refit(fit.data).llf == pytest.approx(fit.llf, abs=0.01)


def test_with_every_item_anchored_only_the_growth_is_estimated():
    table = pd.DataFrame(ITEMS, growing().blueprint.items)
    fit = cm.FOHM(cm.DINA(anchors=table), forgetting=False).fit(growing().simulate(1000).data)
    assert fit.n_params == 3 + 5
    assert_allclose(fit.items, table)
    gains = fit.gains_and_losses()
    assert (abs(gains["gain"] - 0.4) < 3 * gains["gain_se"]).all()
    assert "Estimated by EM, since Gibbs sampling cannot honour anchors." in fit.notes


def test_every_feature_at_once(tmp_path):
    truth = growing(maxima=[1, 2, 1] * 4, testlets=[*"aaaabbbb", "", "", "", ""], testlet_sd=1)
    rng = np.random.default_rng(0)
    sample = truth.simulate(2400, rng)
    masters = sample.skills[:, 0, 0] == 1
    kept = ~masters | (rng.random(2400) < 0.4)  # and those who are kept stand for the others
    data = replace(sample.data, weights=np.where(masters, 2.5, 1)).take(kept)
    data = data.with_groups(rng.integers(2, size=kept.sum()))
    table = pd.DataFrame(ITEMS, data.steps.items)[:5]
    fit = cm.FOHM(cm.DINA(starts=1, anchors=table), forgetting=False).fit(data)
    assert fit.converged
    assert fit.n_params == 2 * (16 - 5) + 2 + 2 * (3 + 5)
    assert_allclose(fit.items[:5], table)
    assert_allclose(fit.mastery_rates, [[0.5, 0.7]] * 4, atol=0.07)
    passages = fit.testlets()
    assert (abs(passages["sd"] - 1) < 3 * passages["se"]).all()
    cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").refit(data).llf == pytest.approx(fit.llf, abs=0.01)


def test_anchors_that_do_not_suit_are_refused():
    data = cm.DINA().with_parameters(Q, **ITEMS).simulate(200).data
    earlier = cm.DINA().fit(data)
    for model, other, words in [
        (cm.DINA(anchors=earlier), cm.datasets.ecpe(), "None of the anchors"),
        (cm.DINA(anchors=earlier), data.with_q(Q[::-1]), "item1 required skill1, and now"),
        (cm.GDINA(anchors=earlier), data, "item3 lacks a parameter"),
        (cm.DINA(anchors=earlier.items + 1), data, "outside 0 to 1"),
    ]:
        with pytest.raises(cm.InputError, match=words):
            model.fit(other)
