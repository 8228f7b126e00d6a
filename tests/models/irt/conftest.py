import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

import cdmirt as cm


def _truth(model, skills=2, items=12, seed=0, correlation=0.5, **values):
    """`model` with random item parameters; every third item after the first few has two skills."""
    rng = np.random.default_rng(seed)
    q = np.eye(skills, dtype=int)[np.arange(items) % skills]
    q[2 * skills :: 3] |= np.roll(q[2 * skills :: 3], 1, axis=1)
    estimated = model.item_model.estimated(q)
    if estimated[:, :skills].any():
        values.setdefault("a", rng.uniform(0.8, 1.8, q.shape))
    if estimated[:, -1].any():
        values.setdefault("g", rng.uniform(0.1, 0.25, items))
    if not model.longitudinal:
        values.setdefault("cov", correlation + (1 - correlation) * np.eye(skills))
    return model.with_parameters(q, d=rng.normal(0, 0.8, items), **values)


def _skills(model, latent):
    """(points, times, skills), from the documented layout of the latent vector."""
    blueprint = model.blueprint
    blocks = latent.reshape(len(latent), -1, len(blueprint.skills))
    if not isinstance(model, cm.LinearGrowth):
        return blocks
    first = blueprint.time_values[0]
    return np.stack([blocks[:, 0] + (t - first) * blocks[:, 1] for t in blueprint.time_values], 1)


def _chances(values, item, logit):
    """(..., scores), by Muraki's formula or, for a right-or-wrong item, with guessing."""
    top = values.blueprint.top
    d = values.d[top[:item].sum() :][: top[item]]
    if len(d) == 1:
        right = values.g[item] + (1 - values.g[item]) * expit(logit + d[0])
        return np.stack([1 - right, right], -1)
    return softmax(logit[..., None] * np.arange(len(d) + 1) + np.append(0, d.cumsum()), axis=-1)


def _given_skills(values, y, skills):
    """(persons, points): one time's log-likelihood, with each passage's effect on a grid."""

    def of_items(items, effect):
        chances, answers = [np.ones((len(skills), 0))], [np.ones((len(y), 0))]
        for j in items:
            shift = values.c[j] * effect if effect else 0
            chances.append(_chances(values, j, skills @ values.a[j] + shift))
            answers.append(y[:, [j]] == np.arange(chances[-1].shape[1]))
        return np.hstack(answers) @ np.log(np.hstack(chances).clip(1e-15)).T

    effects = np.linspace(-5, 5, 17)
    passages, mass = values.blueprint.passages.values(), softmax(-0.5 * effects**2)
    total = of_items(set(range(y.shape[1])).difference(*passages), 0)
    for items in passages:
        total += np.log(
            sum(w * np.exp(of_items(items, u)) for u, w in zip(effects, mass, strict=True))
        )
    return total


def _on_a_grid(model, data: cm.Responses, steps=61, edge=6):
    """The slow evaluator: each person's log-likelihood, and posterior over a dense grid.

    It returns the skills at the grid's points too: (groups, points, times, skills).
    """
    values = model.values
    size = values.mean.shape[1]
    z = np.stack(np.meshgrid(*[np.linspace(-edge, edge, steps)] * size), -1).reshape(-1, size)
    log_prior = -0.5 * (z**2).sum(axis=1)
    joint, skills = np.tile(log_prior - logsumexp(log_prior), (len(data.y), 1)), []
    for group, (mean, cov) in enumerate(zip(values.mean, values.cov, strict=True)):
        skills.append(_skills(model, mean + z @ np.linalg.cholesky(cov).T))
        rows = slice(None) if data.group is None else data.group == group
        for t in range(len(data.times)):
            joint[rows] += _given_skills(values, data.y[rows, t], skills[-1][:, t])
    loglik = logsumexp(joint, axis=1)
    return loglik, np.exp(joint - loglik[:, None]), np.array(skills)


@pytest.fixture(scope="session")
def truth():
    return _truth


@pytest.fixture(scope="session")
def on_a_grid():
    return _on_a_grid
