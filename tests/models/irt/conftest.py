import numpy as np
import pytest
from scipy.special import expit, logsumexp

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
        p = values.g + (1 - values.g) * expit(skills[-1] @ values.a.T + values.d)
        p = p.reshape(len(z), -1).clip(1e-15, 1 - 1e-15)
        rows = slice(None) if data.group is None else data.group == group
        y = data.y.reshape(len(data.y), -1)[rows]
        joint[rows] += (y == 1) @ np.log(p).T + (y == 0) @ np.log1p(-p).T
    loglik = logsumexp(joint, axis=1)
    return loglik, np.exp(joint - loglik[:, None]), np.array(skills)


@pytest.fixture(scope="session")
def truth():
    return _truth


@pytest.fixture(scope="session")
def on_a_grid():
    return _on_a_grid
