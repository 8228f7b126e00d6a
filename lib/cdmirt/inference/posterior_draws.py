"""One draw from each person's posterior: of a path of states, or of a normal latent vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.inference.mixture import inside

SCORING_STEPS = 6
CHAIN_STEPS = 30
_KEPT = 0.7  # of a draw's deviation from the mode, in a proposal
_STEP = 1e-5  # of forward differences


def of_paths(
    loglik: Floats, initial: Floats, matrices: Floats, rng: np.random.Generator
) -> NDArray[np.intp]:
    """(persons, times), by filtering forward through (times, persons, states) and sampling back."""
    likelihood = np.exp(loglik - loglik.max(axis=2, keepdims=True)) + 1e-300
    filtered = [initial * likelihood[0]]
    for matrix, later in zip(matrices, likelihood[1:], strict=True):
        filtered.append(filtered[-1] / filtered[-1].sum(axis=1, keepdims=True) @ matrix * later)
    path = [_choices(filtered.pop(), rng)]
    for matrix in matrices[::-1]:
        path.append(_choices(filtered.pop() * matrix.T[path[-1]], rng))
    return np.column_stack(path[::-1])


def _choices(odds: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    totals = odds.cumsum(axis=1)
    return (totals < rng.random((len(odds), 1)) * totals[:, -1:]).sum(axis=1)


def of_normals(
    y: NDArray[Any], success: Callable[[Floats], Floats], size: int, rng: np.random.Generator
) -> Floats:
    """(persons, size) under the prior N(0, I), where `success` gives the chances of the cells.

    A Metropolis chain starts from Laplace's approximation. Its proposals leave that approximation
    unchanged (Cotter et al., 2013), so it has only the difference to make up.
    """

    def log_posterior(z: Floats) -> Floats:
        p = inside(success(z))
        return np.log(np.where(y == 1, p, 1 - p)).sum(axis=1, where=y >= 0) - np.vecdot(z, z) / 2

    mode = np.zeros((len(y), size))
    for _ in range(SCORING_STEPS):
        p = success(mode)
        slopes = np.stack([success(mode + move) - p for move in _STEP * np.eye(size)], 1) / _STEP
        weighted = slopes * ((y >= 0) / (inside(p) * (1 - inside(p))))[:, None]
        precision = np.eye(size) + weighted @ slopes.mT
        gradient = weighted @ (y - p)[..., None] - mode[..., None]
        step = np.linalg.solve(precision, gradient)[..., 0]
        mode += step / np.linalg.norm(step, axis=1, keepdims=True).clip(1)
    root = np.linalg.cholesky(np.linalg.inv(precision))

    def at(u: Floats) -> Floats:
        return mode + (root @ u[..., None])[..., 0]

    def excess(u: Floats) -> Floats:
        return log_posterior(at(u)) + np.vecdot(u, u) / 2

    u = rng.standard_normal(mode.shape)
    current = excess(u)
    for _ in range(CHAIN_STEPS):
        proposal = _KEPT * u + np.sqrt(1 - _KEPT**2) * rng.standard_normal(u.shape)
        proposed = excess(proposal)
        accepted = rng.exponential(size=len(u)) > current - proposed
        u[accepted], current[accepted] = proposal[accepted], proposed[accepted]
    return at(u)
