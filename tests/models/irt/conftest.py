import numpy as np
import pytest
from scipy.special import expit, logsumexp

import cdmirt as cm


def _truth(model, skills=2, items=12, seed=0, correlation=0.5, **values):
    """`model` with random item parameters; every third item after the first few has two skills."""
    rng = np.random.default_rng(seed)
    q = np.eye(skills, dtype=int)[np.arange(items) % skills]
    q[2 * skills :: 3] |= np.roll(q[2 * skills :: 3], 1, axis=1)
    if model.item_model.free_slopes:
        values.setdefault("a", rng.uniform(0.8, 1.8, q.shape))
    if model.item_model.guessing:
        values.setdefault("g", rng.uniform(0.1, 0.25, items))
    if not model.longitudinal:
        values.setdefault("cov", correlation + (1 - correlation) * np.eye(skills))
    return model.with_parameters(q, d=rng.normal(0, 0.8, items), **values)


def _on_a_grid(model, data: cm.Responses, steps=61, edge=6):
    """Each person's log-likelihood, posterior over a dense grid, and the grid's skills."""
    values = model.values
    size = len(values.mean)
    z = np.stack(np.meshgrid(*[np.linspace(-edge, edge, steps)] * size), -1).reshape(-1, size)
    log_prior = -0.5 * (z**2).sum(axis=1)
    latent = values.mean + z @ np.linalg.cholesky(values.cov).T
    skills = np.einsum("tkd,nd->ntk", values.mapping, latent)
    p = (values.g + (1 - values.g) * expit(skills @ values.a.T + values.d)).reshape(len(z), -1)
    y, p = data.y.reshape(len(data.y), -1), p.clip(1e-15, 1 - 1e-15)
    joint = (y == 1) @ np.log(p).T + (y == 0) @ np.log1p(-p).T + log_prior - logsumexp(log_prior)
    loglik = logsumexp(joint, axis=1)
    return loglik, np.exp(joint - loglik[:, None]), skills


@pytest.fixture(scope="session")
def truth():
    return _truth


@pytest.fixture(scope="session")
def on_a_grid():
    return _on_a_grid
