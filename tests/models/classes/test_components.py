"""Every combination of components at four skills, against a sum over all paths."""

from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import cdmirt as cm
from cdmirt.data.blueprint import Blueprint
from cdmirt.models import records
from cdmirt.models.classes import by_hand
from cdmirt.models.classes.likelihood import ClassLikelihood
from cdmirt.models.components.parametric import Parametric

Q = np.vstack([np.eye(4, dtype=int)] * 3 + [[1, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 1]])
CHAIN = cm.Hierarchy({"skill2": ["skill1"], "skill4": ["skill2", "skill3"]})
STRUCTURES = ["saturated", "higher-order", "log-linear", CHAIN]
MIXED = {"item13": "DINA", "item14": "R-RUM", "item15": "LLM"}
ITEMS = [cm.DINA, cm.DINO, cm.ACDM, cm.LLM, cm.RRUM, cm.GDINA, cm.LCDM]
ITEMS.append(lambda **settings: cm.ItemwiseCDM(MIXED, **settings))
MAXIMA = (1, 2, 3) * 5
PASSAGES = (*"aabb", "", "c", *"abab", "", "", *"abb")
TESTS = [{}, {"maxima": MAXIMA}, {"testlets": PASSAGES}, {"maxima": MAXIMA, "testlets": PASSAGES}]
GROWTH = [None] + [
    {"transitions": kind, "forgetting": forgetting, "stationary": stationary}
    for kind, forgetting, stationary in product(["whole", "by-skill"], [False, True], [True, False])
]


def model_of(items, structure, growth):
    if growth and growth["transitions"] == "by-skill" and structure is CHAIN:
        pytest.skip("skills cannot move independently under a hierarchy")
    model = items(structure=structure, starts=1)
    return cm.FOHM(model, "em", **growth) if growth else model


def with_random_values(model, groups, rng, **test):
    blueprint = replace(Blueprint.of(Q, 3 if model.longitudinal else 1), **test)
    parts = model.assemble(replace(blueprint, groups=tuple("ab"[:groups])))
    vectors = [parts.items.start(np.full(blueprint.top.sum(), 0.5), rng)]
    vectors[0] = np.append(vectors[0], rng.uniform(0.2, 0.6, len(blueprint.passages)))
    vectors += [part.start(rng) for part in parts.components[1:]]
    return replace(model, parameters=parts.values(vectors))


def with_good_items(model):
    success = by_hand.success(model.name, model.assembly.items, {"guess": 0.1, "slip": 0.1})
    return replace(model, parameters=replace(model.values, success=success))


def sample_of(model, persons, rng):
    data = model.simulate(persons, rng).data
    y = np.where(rng.random(data.y.shape) < 0.2, -1, data.y)
    return replace(data, y=y, weights=rng.permutation(persons))


def chances_of_scores(steps, data):
    """(persons, times, states, nodes) from the chances of the steps (steps, states, nodes)."""
    total, one = 1, np.ones_like(steps[:1])
    for j, p in enumerate(np.split(steps, data.blueprint.top.cumsum()[:-1])):
        by_score = np.r_[one, p.cumprod(axis=0)] * np.r_[1 - p, one]
        total = total * np.r_[by_score, one][data.y[..., j]]  # the last row is for the missing
    return total


def likelihood_by_state(model, data):
    """(persons, times, states), summed over a grid of all the passages' effects at once."""
    steps, sd = logit(model.success(model.assembly.states.table)), model.values.testlet_sd
    labels = np.array(data.blueprint.steps.testlets or [""])
    z, weights = np.polynomial.hermite_e.hermegauss(12)
    nodes = np.array(list(product(range(len(z)), repeat=len(sd))), int)
    effects = (labels[:, None] == np.array(["a", "b"])[: len(sd)]) @ (sd * z[nodes]).T
    chances = chances_of_scores(expit(steps.T[:, :, None] + effects[:, None]), data)
    return chances @ (weights[nodes] / weights.sum()).prod(axis=1)


def every_path(model, data):
    """The paths' skills (paths, times, skills), and P(path and responses) (persons, paths)."""
    parts, times = model.assembly, len(data.times)
    paths = np.array(list(product(range(len(parts.states)), repeat=times)))
    prior = parts.initial(model.values)[:, paths[:, 0]]
    for t in range(1, times):
        prior = prior * parts.matrices(model.values)[:, t - 1, paths[:, t - 1], paths[:, t]]
    by_state = likelihood_by_state(model, data)
    likelihood = by_state[:, np.arange(times), paths].prod(axis=2)
    return parts.states.table[paths], likelihood * prior[0 if data.group is None else data.group]


@pytest.mark.parametrize("growth", GROWTH, ids=str)
@pytest.mark.parametrize("structure", STRUCTURES, ids=str)
def test_scores_growth_and_gradients(structure, growth):
    rng = np.random.default_rng(0)
    for number, items in enumerate(ITEMS):
        model, test = model_of(items, structure, growth), TESTS[number // 2 % len(TESTS)]
        model = with_random_values(model, 1 + number % 2, rng, **test)
        data = sample_of(model, 9, rng)
        skills, joint = every_path(model, data)
        posterior = joint / joint.sum(axis=1, keepdims=True)
        found = model.posterior(data)
        error = 1e-5 if "testlets" in test else 1e-9  # the two rules of quadrature differ
        assert_allclose(found.loglik, np.log(joint.sum(axis=1)), atol=error)
        assert_allclose(found.mean, np.tensordot(posterior, skills, 1), atol=error)
        assert_allclose(
            model.best_paths(data, True), model.assembly.states.find(skills[joint.argmax(1)])
        )
        if growth:
            gained = posterior @ (skills[:, 2] > skills[:, 1])
            is_gain = np.tile([[[0], [1]], [[0], [0]]], (4, 1, 1, 1))
            found = model.of_moves(data, 1, 2, is_gain, model.values.draws)[..., 0]
            assert_allclose(found, gained, atol=error)

        likelihood = ClassLikelihood(model.assembly, model.values, data)
        x = likelihood.estimates
        step = 1e-7 * rng.normal(size=len(x))
        above, below = (
            np.log(every_path(replace(model, parameters=likelihood.values(at)), data)[1].sum(1))
            for at in (x + step, x - step)
        )
        change = above - below
        assert 2 * likelihood.gradient(x) @ step == pytest.approx(data.weights @ change, rel=1e-4)
        if not growth or (number == 6 and growth["transitions"] == "by-skill"):
            likelihood.on_boundary[:] = False
            ((persons, scores),) = likelihood.person_scores()
            assert_allclose(2 * scores @ step, change[persons], rtol=1e-4)


def test_distributions_follow_their_equations():
    rng, alpha = np.random.default_rng(0), np.array(list(product([0, 1], repeat=4)))
    model = with_random_values(cm.DINA(structure="higher-order"), 1, rng)
    slope, intercept = model.values.initial.reshape(4, 2).T
    theta, weights = np.polynomial.hermite_e.hermegauss(60)
    p = expit(theta[:, None, None] * slope + intercept)
    expected = weights @ np.where(alpha, p, 1 - p).prod(axis=2) / weights.sum()
    assert_allclose(model.assembly.initial(model.values)[0], expected, atol=1e-5)

    model = with_random_values(cm.DINA(structure="log-linear"), 1, rng)
    first, second = np.triu_indices(4, 1)
    expected = np.exp(np.c_[alpha, alpha[:, first] * alpha[:, second]] @ model.values.initial[0])
    assert_allclose(model.assembly.initial(model.values)[0], expected / expected.sum())


@pytest.mark.parametrize("growth", GROWTH[:1] + GROWTH[3::2] + GROWTH[-1:], ids=str)
@pytest.mark.parametrize("structure", STRUCTURES, ids=str)
def test_a_fit_recovers_tests_and_saves_itself(structure, growth, tmp_path):
    rng = np.random.default_rng(1)
    model = with_random_values(model_of(ITEMS[-1], structure, growth), 2, rng)
    model = with_good_items(model)
    data = model.simulate(3000, rng).data
    fit = model.fit(data)
    assert fit.converged
    assert 0 < 2 * (fit.llf - model.posterior(data).loglik.sum()) < 1.6 * fit.n_params
    table = fit.by_group()
    assert (abs(table["mean"] - model.assembly.means(model.values).ravel()) < 4 * table["se"]).all()
    assert table["se"].between(0.003, 0.03).all()
    cm.save(fit, tmp_path / "fit")
    pd.testing.assert_frame_equal(cm.load(tmp_path / "fit").scores(), fit.scores())
    assert fit.model.choices["Distribution"] in str(fit.summary())


@pytest.mark.parametrize(
    ("structure", "llf", "n_params"),
    [  # R's GDINA 2.11, which keeps higher-order slopes below 5
        (cm.Hierarchy({"cohesive": "lexical", "morphosyntactic": "cohesive"}), -42751.32, 68),
        ("higher-order", -42740.03, 80),
        ("log-linear", -42739.10, 80),
    ],
)
def test_structures_reach_the_peer_on_ecpe(structure, llf, n_params):
    fit = cm.GDINA(monotone=False, starts=1, structure=structure).fit(cm.datasets.ecpe())
    assert llf - 0.05 < fit.llf < -42738.5  # below the saturated fit
    assert fit.n_params == n_params
    assert fit.m2().df == 28 * 29 // 2 - n_params


def test_a_dozen_skills_get_a_low_order_distribution_with_errors_and_tests():
    rng, q = np.random.default_rng(0), np.eye(12, dtype=int).repeat(3, axis=0)
    skills = rng.random((400, 12)) < expit(1.5 * rng.normal(size=(400, 1)))
    data = cm.DINA().with_parameters(q, guess=0.1, slip=0.1).simulate(400, rng, skills).data
    fit = cm.DINA(starts=1).fit(data)
    assert (fit.model.structure, fit.n_params) == ("higher-order", 96)
    slopes = fit.standard_errors().xs("higher-order slope", level="parameter")
    assert (abs(slopes["estimate"] - 1.5) < 3.5 * slopes["se"]).all()
    assert fit.m2().pvalue > 0.001


@pytest.mark.parametrize(
    ("persons", "skills", "structure"),
    [(5, 2, "saturated"), (600, 8, "saturated"), (400, 8, "log-linear"), (300, 10, "higher-order")],
)
def test_the_default_structure_suits_the_sample(persons, skills, structure):
    data = cm.DINA().with_parameters(np.eye(skills), guess=0.1, slip=0.1).simulate(persons).data
    assert cm.DINA().suited_to(data).structure == structure


def test_lcdm_effects_rebuild_the_chances():
    data = cm.datasets.ecpe()
    lcdm, gdina = cm.LCDM(starts=1).fit(data), cm.GDINA(starts=1).fit(data)
    assert lcdm.llf == gdina.llf
    row = lcdm.items.loc["E3"].dropna()
    assert list(row.index[3:]) == [f"effect_{name}" for name in (
        "morphosyntactic", "lexical", "morphosyntactic:lexical")]  # fmt: skip
    assert expit(row[2:].sum()) == pytest.approx(gdina.items.loc["E3", "P(11)"])
    assert expit(row[2:4].sum()) == pytest.approx(gdina.items.loc["E3", "P(10)"])


@pytest.mark.parametrize("method", ["em", "gibbs"])
@pytest.mark.parametrize(("gain", "loss"), [(0.4, 0.0), (0.3, 0.3), (0.05, 0.5)])
def test_the_data_decide_whether_skills_are_lost(method, gain, loss):
    step = [[1 - gain, gain], [loss, 1 - loss]]
    truth = cm.FOHM().with_parameters(
        np.eye(4).repeat(5, axis=0), guess=0.15, slip=0.15, transition=reduce(np.kron, [step] * 4)
    )
    sample = truth.simulate(400, seed=2)
    fit = cm.FOHM(method=method, chains=2, burn_in=200).fit(sample.data)
    assert fit.model.forgetting == (loss > 0)
    assert_allclose(fit.mastery_rates.T, sample.skills.mean(axis=0), atol=0.04)
    table = fit.gains_and_losses()
    inside = table[table["gain"] > 1e-6]  # there is no standard error on the boundary
    assert (abs(inside["gain"] - gain) < 3.5 * inside["gain_se"]).sum() == len(inside) >= 3
    assert (abs(table["loss"] - loss) <= 3.5 * table["loss_se"].fillna(0)).all()
    assert (fit.growth()["growth"].min() == -1) == (loss > 0)


@pytest.mark.parametrize("growth", GROWTH[1:], ids=str)
def test_gibbs_agrees_with_em(growth):
    rng = np.random.default_rng(3)
    model = with_random_values(model_of(cm.DINA, "saturated", growth), 1, rng)
    model = with_good_items(model)
    data = model.simulate(2500, rng).data
    with pytest.warns(cm.ConvergenceWarning):
        drawn = cm.FOHM(chains=2, draws=60, burn_in=60, **growth).fit(data)
    em, gibbs = model.fit(data).gains_and_losses(), drawn.gains_and_losses()
    assert_allclose(gibbs[["gain", "loss"]], em[["gain", "loss"]], atol=0.02)
    assert_allclose(gibbs["gain_se"], em["gain_se"], rtol=0.35)


def test_a_new_distribution_is_one_class(monkeypatch, tmp_path):
    monkeypatch.setattr(records, "_CLASSES", records.kinds(object))

    class Independent(Parametric, kind="independent"):
        @property
        def names(self):
            return [(skill, "log odds") for skill in self.states.skills]

        def start(self, rng):
            return np.zeros(len(self.names))

        def probabilities(self, parameters):
            return expit((2 * self.states.table - 1) * parameters).prod(axis=1)

    data = cm.DINA().with_parameters(Q, guess=0.1, slip=0.1).simulate(1000).data
    fit = cm.DINA(structure="independent").fit(data)
    odds = fit.standard_errors().xs("log odds", level="parameter")
    assert_allclose(odds["se"], 2 / np.sqrt(1000), rtol=0.15)
    assert fit.m2().pvalue > 0.001
    assert cm.compare(data, [fit, cm.DINA()], folds=2)["bic"].idxmin() == "DINA"
    cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").model.simulate(5).data.y.shape == (5, 1, len(Q))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cm.GDINA("DINA"), r"such as cm.DINA\(\)"),
        (lambda: cm.GDINA(structure="flat"), "'higher-order', 'log-linear', 'saturated'"),
        (lambda: cm.FOHM(transitions="saturated"), "'by-skill', .*'whole'"),
        (lambda: cm.FOHM(forgetting="no"), "True, False or None"),
        (lambda: cm.Hierarchy({"a": ["b"], "b": ["a"]}), "circle"),
        (lambda: cm.DINA(structure=CHAIN).fit(cm.datasets.ecpe()), "the skills are morpho"),
        (lambda: cm.ItemwiseCDM({"E1": "2PL"}), "not 2PL"),
        (lambda: cm.ItemwiseCDM({"Z": "dina"}).fit(cm.datasets.ecpe()), "no item Z"),
        (
            lambda: cm.FOHM(transitions="by-skill").with_parameters(
                np.eye(2), guess=0.1, slip=0.1, transition=np.eye(4)[[3, 1, 2, 3]]
            ),
            "by-skill form",
        ),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(cm.InputError, match=words):
        call()
