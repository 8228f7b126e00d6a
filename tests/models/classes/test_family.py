"""The six models: their equations, their maxima, and what they report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import cdmirt as cm
from cdmirt.models.result import ConvergenceWarning

MODELS = [cm.DINA, cm.DINO, cm.ACDM, cm.LLM, cm.RRUM, cm.GDINA]
PATTERNS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

# From the R package GDINA 2.11 without monotonicity: best log-likelihood, number of parameters.
PEER = [
    ("ecpe", cm.DINA, -42841.496, 63),
    ("ecpe", cm.DINO, -42920.382, 63),
    ("ecpe", cm.ACDM, -42745.488, 72),
    ("ecpe", cm.RRUM, -42745.643, 72),
    ("ecpe", cm.GDINA, -42738.561, 81),
    ("pisa_reading", cm.DINO, -12221.372, 71),
    ("pisa_reading", cm.RRUM, -12000.362, 93),
    ("pisa_reading", cm.GDINA, -11945.356, 123),
]


@pytest.mark.parametrize(("name", "model", "llf", "n_params"), PEER)
def test_one_start_reaches_the_peer(name, model, llf, n_params):
    fit = model(monotone=False, starts=1).fit(getattr(cm.datasets, name)())
    assert fit.converged
    assert fit.llf == pytest.approx(llf, abs=0.1)
    assert fit.n_params == n_params


def test_monotone_ecpe_reaches_the_peer():
    fit = cm.GDINA().fit(cm.datasets.ecpe())
    assert fit.llf == pytest.approx(-42739.71, abs=0.01)  # GDINA 2.11, mono.constraint = TRUE
    assert any("Monotonicity binds for E1" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("model", "values", "expected"),
    [
        (cm.DINA, {"guess": 0.2, "slip": 0.1}, [0.2, 0.2, 0.2, 0.9]),
        (cm.DINO, {"guess": 0.2, "slip": 0.1}, [0.2, 0.9, 0.9, 0.9]),
        (cm.DINA, {"guess": 0, "slip": 0}, [0, 0, 0, 1]),
        (cm.RRUM, {"guess": 0.1, "slip": 0.1}, [0.1, 0.3, 0.3, 0.9]),
        (cm.ACDM, {"intercept": 0.1, "effects": [[0.2, 0.5]]}, [0.1, 0.6, 0.3, 0.8]),
        (cm.LLM, {"intercept": -1, "effects": [[1, 2]]}, expit([-1, 1, 0, 2])),
        (cm.RRUM, {"baseline": 0.8, "penalties": [[0.5, 0.25]]}, [0.1, 0.4, 0.2, 0.8]),
        (cm.GDINA, {"success": [[0.1, 0.2, 0.3, 0.9]]}, [0.1, 0.2, 0.3, 0.9]),
    ],
)
def test_equations(model, values, expected):
    assert_allclose(model().with_parameters([[1, 1]], **values).success(PATTERNS)[:, 0], expected)


@pytest.mark.parametrize("model", MODELS)
def test_truth_is_recovered_from_incomplete_data(made_up, model):
    truth, data, _ = made_up(model(), 30_000, 18, 3, missing=0.25)
    fit = model(starts=1).fit(data)
    assert_allclose(fit.model.values.success, truth.values.success, atol=0.035)
    assert_allclose(fit.class_probabilities, truth.values.initial[0], atol=0.01)
    assert fit.llf == pytest.approx(fit.posterior.loglik.sum())
    assert fit.llf > truth.posterior(data).loglik.sum()


@pytest.mark.parametrize("model", MODELS)
def test_the_item_table_rebuilds_the_model(model):
    data = cm.datasets.ecpe()
    fit = model(starts=1).fit(data)
    table = fit.items[::-1] if model is not cm.GDINA else fit.items  # labels decide the order
    values = {"guess": table.guess, "slip": table.slip}
    if model in (cm.ACDM, cm.LLM):
        values = {"intercept": table.intercept, "effects": table.filter(like="effect_")}
    elif model is cm.RRUM:
        values = {"baseline": table.baseline, "penalties": table.filter(like="penalty_")}
    elif model is cm.GDINA:
        values = {"success": [row.dropna() for _, row in table.filter(like="P(").iterrows()]}
    rebuilt = model().with_parameters(
        data.q_matrix, class_probabilities=fit.class_probabilities.sort_values(), **values
    )
    assert rebuilt.posterior(data).loglik.sum() == pytest.approx(fit.llf, abs=1e-6)


@given(
    truth=st.sampled_from(MODELS),
    persons=st.sampled_from([30, 120]),
    starts=st.sampled_from([1, 4]),
    seed=st.integers(0, 999),
)
@example(truth=cm.ACDM, persons=30, starts=1, seed=233)  # some patterns have next to no weight
def test_no_model_ends_below_one_nested_in_it(made_up, truth, persons, starts, seed):
    _, data, _ = made_up(truth(), persons, 9, 3, missing=0.1, seed=seed)
    fits = [[model(monotone, starts).fit(data) for model in MODELS] for monotone in (True, False)]
    llf = np.array([[fit.llf for fit in row] for row in fits])
    assert (llf[:, -1] > llf.max(axis=1) - 1e-3).all()
    assert (llf[1] > llf[0] - 1e-3).all()
    for fit in fits[0]:
        success = fit.class_success.to_numpy().reshape(2, 2, 2, -1)
        assert all((np.diff(success, axis=skill) > -1e-12).all() for skill in range(3))


def test_a_nested_run_that_climbs_late_is_not_given_up():
    rng = np.random.default_rng(122)
    skills, items, persons = rng.integers(2, 6), rng.integers(10, 40), rng.choice([100, 500, 2000])
    q = rng.random((items, skills)) < 0.35
    q[np.arange(items), np.arange(items) % skills] = True
    data = cm.DINO().with_parameters(q, guess=0.1, slip=0.1).simulate(persons, 122).data
    llf = np.array([[model(bound).fit(data).llf for model in MODELS] for bound in (True, False)])
    assert (llf[:, -1] > llf.max(axis=1) - 1e-3).all()
    assert (llf[1] > llf[0] - 1e-3).all()


def test_a_step_onto_a_bound_does_not_set_em_going_round():
    pisa = cm.datasets.pisa_reading()
    for first in range(0, 600, 30):  # a higher-order slope often ends on its bound in a class
        assert cm.DINO(starts=1).fit(pisa.take(range(first, first + 30))).iterations < 150


def test_no_m_step_of_a_distribution_loses():
    rng, data = np.random.default_rng(0), cm.datasets.pisa_reading()
    part = cm.DINA(structure="higher-order").assemble(data.blueprint).distribution
    for counts in 40 * rng.dirichlet(np.full(32, 0.1), 8):  # far from the model, as in a class
        steps = [part.start(None)]
        for _ in range(60):
            steps.append(part.m_step(counts, steps[-1]))
        assert np.diff([counts @ np.log(part.probabilities(x)) for x in steps]).min() > -1e-5


def test_many_patterns_and_few_persons(made_up):
    truth, data, skills = made_up(cm.DINA(), 150, 60, 10)
    fit = cm.DINA(starts=1, structure="saturated").fit(data)
    assert fit.converged
    assert fit.llf == pytest.approx(fit.posterior.loglik.sum())
    assert ((fit.posterior.mean[:, 0] > 0.5) == skills).mean() > 0.9
    # At a maximum, no pattern would raise the likelihood by taking a larger share.
    p = fit.class_success.to_numpy()
    loglik = data.y[:, 0] @ np.log(p).T + (1 - data.y[:, 0]) @ np.log1p(-p).T
    assert np.exp(loglik - fit.posterior.loglik[:, None]).mean(axis=0).max() < 1.05
    assert fit.llf > truth.posterior(data).loglik.sum()
    assert any("more patterns" in note for note in fit.notes)


def test_patterns_that_q_cannot_tell_apart():
    q = pd.DataFrame([[1, 0]] * 4 + [[1, 1]] * 4, columns=["add", "carry"])
    data = cm.DINA().with_parameters(q, guess=0.2, slip=0.1).simulate(800).data
    fit = cm.DINA().fit(data)
    assert (fit.n_params, fit.n_identified) == (19, 18)
    assert "{00, 01}" in fit.notes[0]
    assert fit.notes[0].endswith("mastery of carry.")
    posterior = fit.class_posterior()
    assert_allclose(posterior["00"], posterior["01"])
    assert_allclose(posterior @ fit.patterns, fit.posterior.mean[:, 0])
    assert "01" not in {"".join(map(str, row)) for row in _wide(fit.classify("MLE"))}


def _wide(table):
    return table.mastery.to_numpy().reshape(-1, table.skill.nunique())


@pytest.mark.parametrize("model", MODELS)
def test_odd_items_and_persons_are_named_and_do_no_harm(made_up, model):
    _, data, _ = made_up(model(), 500, 16, 2)
    y = data.y.copy()
    y[..., 15], y[..., 14], y[..., 13], y[..., 12] = 1, 0, -1, 1 - y[..., 12]
    y[3] = -1
    fit = model().fit(replace(data, y=y))
    notes = " ".join(fit.notes)
    for words in ["item16 rightly", "item15 wrongly", "Nobody answered item14", "binds for item13"]:
        assert words in notes
    assert fit.nobs == 499
    assert fit.n_identified == len(fit.likelihood.estimates) < fit.n_params
    assert_allclose(fit.model.plug_in().posterior(fit.data).mean[3, 0], fit.mastery_rates.masters)
    y[..., 14:] = -1
    without = model().fit(replace(data, y=y))
    assert_allclose(fit.posterior.mean, without.posterior.mean, atol=0.01)
    free = model(monotone=False).fit(replace(data, y=y))
    assert "Masters do worse than non-masters on item13." in free.notes


def test_a_free_model_keeps_its_skills_the_right_way_up(made_up):
    for seed in range(40):
        _, data, _ = made_up(cm.GDINA(), 60, 9, 3, missing=0.5, seed=seed)
        fit = cm.LLM(monotone=False).fit(data)
        assert (fit.class_success.sum(axis=1) @ (2 * fit.patterns - 1) > -1e-6).all()
        assert fit.llf == pytest.approx(fit.posterior.loglik.sum())


def test_an_unfinished_fit_says_so():
    with pytest.warns(ConvergenceWarning):
        assert not cm.RRUM(max_iterations=3).fit(cm.datasets.ecpe()).converged


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cm.DINA(starts=0), "starts"),
        (lambda: cm.DINA().simulate(5), "no parameter values"),
        (lambda: cm.DINA().with_parameters(np.eye(17), guess=0, slip=0), "at most 16 skills"),
        (lambda: cm.DINA().with_parameters([[1], [0]], guess=0, slip=0), "item2 no skill"),
        (lambda: cm.DINA().with_parameters([[1]], guess=1.2, slip=0), "`guess` must be prob"),
        (lambda: cm.DINA().with_parameters([[1]], guess=[0, 0], slip=0), "shape"),
        (lambda: cm.RRUM().with_parameters([[1]], guess=0.2), "baseline and penalties"),
        (lambda: cm.ACDM().with_parameters([[1]], intercept=0.5, effects=0.6), "item1 is not"),
        (
            lambda: cm.DINA().with_parameters([[1]], guess=0, slip=0, class_probabilities=[1, 1]),
            "add up to 1",
        ),
        (lambda: cm.DINA().fit(cm.datasets.ecpe()).classify("mode"), '"EAP", "MAP" or "MLE"'),
        (lambda: cm.DINA().fit(cm.datasets.ecpe()).classify("MAP", cut=0.6), "needs method"),
        (lambda: cm.DINA().fit(cm.datasets.ecpe()).classify(cut=60), "from 0 to 1"),
        (lambda: cm.GDINA().fit(cm.datasets.ecpe().take(np.arange(2))), "more than the data"),
        (lambda: cm.GDINA().fit(cm.datasets.ecpe().with_q(np.ones((28, 11)))), "at most 10"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(cm.InputError, match=words):
        call()
