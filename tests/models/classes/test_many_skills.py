"""The E step that splits many skills in two, against a sum over every state."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import cdmirt as cm
from cdmirt.data.blueprint import Blueprint
from cdmirt.models.estimation.e_step import EStep
from cdmirt.models.estimation.em import joined
from cdmirt.models.estimation.split_step import SplitStep, best_split


def chain(skills, rng):
    """Each skill alone, and with its neighbour in a random order."""
    alone = np.eye(skills, dtype=int)[rng.permutation(skills)]
    return np.vstack([alone, alone[1:] | alone[:-1]])


def as_given(q, rng, persons=40):
    """With gaps, an absentee, two groups and weights, one of which is 0."""
    y = rng.integers(-1, 2, (persons, 1, len(q)))
    y[0] = -1
    weights = np.r_[1, 0, rng.uniform(0.5, 2, persons - 2)]
    data = cm.Responses(y, Blueprint.of(q), np.arange(persons), weights=weights)
    return data.with_groups(np.arange(persons) % 2)


MODELS = [
    (cm.GDINA(structure="saturated"), 10),
    (cm.DINA(structure="higher-order"), 11),
    (cm.GDM((3, 2, 4, 3, 2, 3, 3), conjunctive=True), 7),
]


@pytest.mark.parametrize(("model", "skills"), MODELS)
@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_it_gives_the_sum_over_all_states(model, skills, seed):
    rng = np.random.default_rng(seed)
    data = as_given(chain(skills, rng), rng)
    parts = model.assemble(data.blueprint)
    e_step = parts.e_step(data)
    assert isinstance(e_step, SplitStep)
    answers, first, _ = parts.start(e_step.share_right(), rng)
    values = parts.values([answers, first, parts.distribution.start(rng)])

    p, y = parts.success(values)[parts.items.reduced], data.y[:, 0]
    joint = (y == 1) @ np.log(p) + (y == 0) @ np.log1p(-p)
    joint += np.log(parts.initial(values))[data.group]
    loglik = logsumexp(joint, axis=1)
    posterior = np.exp(joint - loglik[:, None])
    weighted = posterior * data.weights[:, None]
    expected = [
        *(
            np.bincount(parts.items.reduced.ravel(), ((y == k).T @ weighted).ravel())
            for k in (0, 1)
        ),
        *(weighted[rows].sum(axis=0) for rows in data.members),
    ]

    llf, counts = e_step.counts(parts.layout, joined(parts.components, values.vectors))
    assert llf == pytest.approx(data.weights @ loglik, rel=1e-11)
    np.testing.assert_allclose(counts, np.concatenate(expected), rtol=1e-8, atol=1e-12)
    scored = replace(model, parameters=values)
    np.testing.assert_allclose(scored.loglik(data), loglik, atol=1e-9)
    np.testing.assert_allclose(
        scored.posterior(data).mean[:, 0], posterior @ parts.scores(values), atol=1e-9
    )
    np.testing.assert_allclose(scored.expected(data)[1][:, 0], posterior, atol=1e-10)


def test_skills_that_all_meet_on_some_item_are_not_split():
    q = np.vstack([np.eye(10, dtype=int), np.ones(10, int)])
    assert best_split(q, np.full(10, 2), 2**10) is None
    assert (
        type(cm.ACDM().assemble(Blueprint.of(q)).e_step(as_given(q, np.random.default_rng(0))))
        is EStep
    )


def test_the_check_of_the_q_matrix_finds_a_skill_across_the_split():
    q = np.tile(np.eye(10, dtype=int), (4, 1))
    true = q.copy()
    true[0, 9] = 1
    data = cm.DINA().with_parameters(true, guess=0.1, slip=0.1).simulate(600).data.with_q(q)
    fit = cm.DINA(starts=1).fit(data)
    assert isinstance(fit.model.assembly.e_step(data), SplitStep)
    table = cm.evaluate.suggest_q(fit, replications=19)
    assert table.loc[table["change"], "suggested"].to_dict() == {"item1": "skill1 + skill10"}
