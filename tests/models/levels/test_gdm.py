"""Ordered levels, against enumeration, numerical gradients and simulated truth."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, ndtr

import cdmirt as cm
from cdmirt.models.levels.posterior import LogPosterior
from cdmirt.models.levels.shape import explained
from cdmirt.studies.kinds import Kinds

Q = np.array([[1, 0], [0, 1], [1, 1]] * 3)


def sample(kinds, persons=1500, seed=0, **design):
    return Kinds(persons=persons, **design).simulate(kinds, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def mixed():
    truth = sample(["binary", "continuous"], 2000)
    return truth, cm.GDM(levels=6).fit(truth.data)


@pytest.fixture(scope="module", params=[True, False], ids=["loss", "no loss"])
def growing(request):
    """Two groups, three times, unequal levels, every item term and missing responses."""
    rng = np.random.default_rng(1)
    theta = rng.standard_normal((120, 1, 2)) + rng.normal(0.4, 0.6, (120, 3, 2)).cumsum(axis=1)
    y = 1.0 * (rng.logistic(size=(120, 3, 9)) < 1.3 * theta @ Q.T - 1)
    y[rng.random(y.shape) < 0.1] = np.nan
    data = cm.read(y, Q).with_groups(np.arange(120) % 2)
    items = cm.GDM([3, 4], conjunctive=True, guessing=True, tolerance=0.5)
    fit = cm.FOHM(items, forgetting=request.param).fit(data)
    return replace(fit, model=fit.model.plug_in())


def test_likelihood_scores_and_growth_are_those_of_every_path(growing):
    parts, values, data = growing.model.assembly, growing.model.values, growing.data
    states = np.array(list(product(range(3), range(4))))
    u, rows = states / [2, 3], values.success.reshape(9, 5)
    logits = [
        row[0] + u[:, q == 1] @ row[1 : 1 + q.sum()] + row[3] * u[:, q == 1].prod(axis=1)
        for row, q in zip(rows, Q, strict=True)
    ]
    p = (rows[:, 4:] + (1 - rows[:, 4:]) * expit(logits)).clip(1e-9, 1 - 1e-9)
    at = np.exp((data.y == 1) @ np.log(p) + (data.y == 0) @ np.log1p(-p))
    initial, steps = parts.initial(values)[data.group], parts.matrices(values)[data.group]
    operands = initial * at[:, 0], steps[:, 0], at[:, 1], steps[:, 1], at[:, 2]
    ends = np.einsum("ia,iab,ib,ibc,ic->iac", *operands)
    assert growing.llf == pytest.approx(np.log(ends.sum(axis=(1, 2))).sum())

    ends /= ends.sum(axis=(1, 2), keepdims=True)
    centred = states - parts.initial(values)[0] @ states
    scores = centred / np.sqrt(parts.initial(values)[0] @ centred**2)
    change = scores - scores[:, None]
    mean, square, rose = (np.tensordot(ends, own, 2) for own in (change, change**2, change > 1e-9))
    growth = growing.predicted_growth()
    assert growth["growth"].to_numpy() == pytest.approx(mean.ravel(), abs=1e-8)
    assert growth["sd"].to_numpy() ** 2 == pytest.approx((square - mean**2).ravel(), abs=1e-8)
    assert growth["p_growth"].to_numpy() == pytest.approx(rose.ravel(), abs=1e-8)
    assert growing.posterior.mean[:, 2] == pytest.approx(ends.sum(axis=1) @ scores)
    assert (growth["growth"].min() < -1e-9) == growing.model.forgetting


def test_the_gradient_is_that_of_the_log_posterior(growing):
    at, posterior = growing.likelihood, LogPosterior(growing.model.assembly, growing.data)
    x = at.estimates + 0.02 * ~at.on_boundary
    direction = np.random.default_rng(0).standard_normal(len(x)) * ~at.on_boundary
    above, below = (posterior.at(at.values(x + h * direction).vectors) for h in (1e-6, -1e-6))
    assert at.gradient(x) @ direction == pytest.approx((above - below) / 2e-6, rel=1e-4)


def test_a_saved_fit_scores_alike(growing, tmp_path):
    growing.save(tmp_path / "fit")
    again = cm.load(tmp_path / "fit")
    assert again.growth().equals(growing.growth())
    assert again.model.description == growing.model.description


def test_two_levels_are_the_llm():
    data = cm.datasets.ecpe()
    levels, llm = cm.GDM(levels=2).fit(data), cm.LLM().fit(data)
    assert (levels.llf, levels.n_params) == (pytest.approx(llm.llf, abs=0.05), llm.n_params)
    assert levels.mastery()["probability"].to_numpy() == pytest.approx(
        llm.scores()["score"], abs=0.02
    )
    assert levels.shape()["discreteness"].isna().all()
    assert "no shape" in " ".join(levels.notes)


def test_discreteness_of_known_distributions():
    normal = np.diff(ndtr(np.linspace(-6, 6, 601)))
    assert explained(normal).max() == pytest.approx(2 / np.pi, abs=1e-3)
    assert explained(np.ones(600)).max() == pytest.approx(0.75, abs=1e-3)
    assert explained(np.array([0.9, 0, 0, 0.1])).max() == pytest.approx(1)


def test_each_skill_gets_its_kind_and_the_right_familys_scores(mixed):
    truth, fit = mixed
    shape = fit.shape()
    assert shape["kind"].tolist() == ["binary", "continuous"]
    assert (shape["low"] <= shape["discreteness"]).all()
    assert (shape["discreteness"] <= shape["high"]).all()
    ours, cdm, irt = (
        np.diag(np.corrcoef(own.posterior.mean[:, 0].T, truth.skills.T), 2)
        for own in (fit, cm.GDINA().fit(truth.data), cm.M2PL().fit(truth.data))
    )
    assert (ours > np.maximum(cdm, irt) - 0.01).all()
    assert (ours > np.minimum(cdm, irt) + 0.03).all()


def test_levels_mastery_and_scores_agree(mixed):
    truth, fit = mixed
    levels = fit.level_probabilities().assign(part=lambda t: t["score"] * t["probability"])
    sums = levels.groupby(["person", "skill"], sort=False)[["probability", "part"]].sum()
    assert sums["probability"].to_numpy() == pytest.approx(1)
    assert sums["part"].to_numpy() == pytest.approx(fit.scores()["score"])
    above = fit.mastery(cut=1)["probability"].to_numpy().reshape(-1, 2)
    assert above[:, 1].mean() == pytest.approx((truth.skills[:, 1] > 1).mean(), abs=0.04)
    right = fit.classify()["mastery"].to_numpy()[::2] == (truth.skills[:, 0] > 0)
    stated = cm.evaluate.classification_accuracy(fit)["accuracy"][0]
    assert stated == pytest.approx(right.mean(), abs=0.02)


def test_standardised_slopes_have_errors_that_cover_the_m2pls():
    data = sample(["continuous"], 3000, items=10).data
    errors = cm.GDM().fit(data).standard_errors().xs("slope_skill1", level="parameter")
    slopes = cm.M2PL(prior=None).fit(data).items.iloc[:, 0].to_numpy()
    assert errors["se"].between(0.03, 0.3).all()
    assert (abs(errors["estimate"] - slopes) < 2 * errors["se"]).all()


@pytest.mark.parametrize(("rule", "chosen"), [("DINA", True), ("logistic", False)])
def test_the_data_decide_whether_items_are_conjunctive(rule, chosen):
    fit = cm.GDM(levels=4).fit(sample(["binary"] * 2, rule=rule).data)
    assert fit.model.conjunctive is chosen
    assert fit.discreteness.min() > 0.9


@pytest.mark.parametrize(("step", "lost"), [(-0.8, True), (0.8, False)])
def test_the_data_decide_whether_levels_are_lost(step, lost):
    rng = np.random.default_rng(0)
    theta = rng.standard_normal((400, 1, 1)) + np.array([[0], [step]])
    data = cm.read(1 * (rng.logistic(size=(400, 2, 12)) < 1.5 * theta), np.ones((12, 1)))
    fit = cm.FOHM(cm.GDM(levels=9), method="em").fit(data)
    assert fit.model.forgetting is lost
    later = fit.by_group().iloc[1]
    assert later["mean"] == pytest.approx(step, abs=3 * later["se"])


@pytest.mark.parametrize("seed", range(2))
def test_noise_and_a_class_of_30_show_no_wrong_kind(seed):
    coins = cm.read(np.random.default_rng(seed).integers(2, size=(200, 8)), np.ones((8, 1)))
    assert cm.GDM(levels=7).fit(coins).shape()["kind"].tolist() == ["undecided"]
    few = cm.GDM(levels=7).fit(sample(["continuous"], 30, seed).data)
    assert few.shape()["kind"].tolist() != ["binary"]


def test_a_small_samples_draws_keep_the_scale_and_widen_the_errors():
    fit = cm.GDM(levels=3).fit(cm.datasets.ecpe().take(np.arange(200)))
    known = fit.model.plug_in().posterior(fit.data)
    assert fit.posterior.mean.mean(axis=0) == pytest.approx(0, abs=0.08)
    assert fit.posterior.sd.mean() > known.sd.mean()
    assert fit.plausible_values(20).filter(like="pv").mean(axis=None) == pytest.approx(0, abs=0.08)


def test_an_absent_student_has_no_level(mixed):
    fit = mixed[1]
    absent = replace(fit.data.take([0]), y=np.full_like(fit.data.y[:1], -1))
    assert fit.level_probabilities(absent)["probability"].isna().all()
    assert fit.mastery(data=absent)["probability"].isna().all()


def test_a_fit_simulates_and_passes_m2(mixed):
    fit = mixed[1]
    assert fit.refit(fit.model.simulate(2000).data).m2().pvalue > 0.001


@pytest.mark.parametrize(
    ("build", "skills", "cause"),
    [
        (lambda: cm.GDM(levels=1), 2, "levels"),
        (lambda: cm.GDM(levels=2.5), 2, "levels"),
        (lambda: cm.GDM(levels=[3, 3, 3]), 2, "one for each"),
        (lambda: cm.GDM(levels={"skill1": 3, "other": 3}), 2, "one for each"),
        (lambda: cm.GDM(levels=9), 6, "531,441"),
        (cm.GDM, 12, "at most 8 skills"),
        (lambda: cm.FOHM(cm.GDM(), method="gibbs"), 2, 'method="em"'),
    ],
)
def test_what_cannot_be_fitted_is_refused(build, skills, cause):
    data = cm.read(np.random.default_rng(0).integers(2, size=(50, skills)), np.eye(skills))
    with pytest.raises(cm.InputError, match=cause):
        build().fit(data)


def test_the_verdict_names_skills_of_both_kinds(mixed):
    verdict = cm.verdict(mixed[0].data)
    assert verdict.family == "mixed"
    assert "binary: skill1; continuous: skill2" in " ".join(verdict.reasons)
    assert verdict.comparison["aic"].idxmin() == "GDM"
