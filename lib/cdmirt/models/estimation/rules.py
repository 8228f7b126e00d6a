"""Spherical-radial rules for integrating against N(0, I).

Points lie on a few spheres, whose radii and weights are a Gauss-Laguerre rule, so the tails are
integrated to high order. On each sphere they are opposite pairs, evenly spread. Turned at random,
as they are for each person, their remaining error has mean zero in any number of dimensions
(Genz & Monahan's stochastic spherical-radial rules work the same way).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, roots_genlaguerre, roots_hermitenorm

from cdmirt.arrays import Floats, Singles
from cdmirt.kernels.logistic import BATCH
from cdmirt.kernels.threads import serial_blas


class QuadratureRule(NamedTuple):
    """Points for integrating against N(0, I), in single precision."""

    points: Singles  # (dimensions, points)
    log_weights: Singles  # (points,) less the log of the normal kernel at the point
    rotations: Singles  # (rotations, dimensions^2) each one axis by axis
    levels: Singles  # (levels,) Gauss-Hermite points, for one passage's effect
    level_weights: Singles  # (levels,) over the normal kernel at the level


def for_exploring(dimensions: int) -> QuadratureRule:
    """The fewest points: enough to tell one maximum from another.

    The levels' error does not cancel over persons, and with fewer a large sample would chase it.
    """
    spheres = 3 if dimensions < 6 else 2
    return _rule(dimensions, 2 * spheres * dimensions, spheres, levels=5)


def for_search(dimensions: int) -> QuadratureRule:
    """Few points: enough to find the maximum."""
    return _rule(dimensions, 16 if dimensions == 1 else max(64, 16 * dimensions), 4)


def for_results(dimensions: int, skewed: bool) -> QuadratureRule:
    """Enough for log-likelihoods and scores. Skewed posteriors need more."""
    points = {1: 64, 2: 128, 3: 256, 4: 256}.get(dimensions, 128 * dimensions)
    return _rule(dimensions, points * (1 + skewed), 6 + skewed)


def for_draws(dimensions: int) -> QuadratureRule:
    """For one of many integrals that are averaged. Only the radii's error does not cancel."""
    return _rule(dimensions, max(32, 16 * dimensions), 7)


def for_population(dimensions: int, effects: int = 0) -> tuple[Floats, Floats]:
    """One set of points (points, dimensions + effects) and weights, for the model's margins."""
    if effects:
        return _quasi_random(dimensions + effects)
    return _nodes(
        dimensions, {1: 96, 2: 512, 3: 1024}.get(dimensions, 2048), 14 if dimensions < 4 else 8
    )


@cache
@serial_blas()
def _quasi_random(dimensions: int) -> tuple[Floats, Floats]:
    """Sobol's points and their opposites, with exact second moments.

    They suit many dimensions of which each margin involves only a few.
    """
    from scipy.stats import qmc  # slow to load

    count = max(2048, 2 ** (4 * dimensions).bit_length())
    half = ndtri(qmc.Sobol(dimensions, bits=52, seed=0).random(count))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / count)).T
    return np.r_[half, -half], np.full(2 * count, 0.5 / count)


def _directions(dimensions: int, count: int, rng: np.random.Generator) -> Floats:
    """Axes that repel each other until evenly spread, with the sphere's exact second moments."""
    axes = rng.standard_normal((count, dimensions))
    for _ in range(40):
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        cosines = axes @ axes.T - np.eye(count)
        squares = cosines**2
        repulsion = (cosines * squares * (1 + squares)) @ axes
        repulsion -= axes * (repulsion * axes).sum(axis=1, keepdims=True)
        axes -= 0.6 * repulsion / max(2, squares.sum(axis=1).max())
        left, _, right = np.linalg.svd(axes, full_matrices=False)
        axes = left @ right
    return axes * np.sqrt(count / dimensions)


@cache
@serial_blas()
def _nodes(dimensions: int, points: int, spheres: int) -> tuple[Floats, Floats]:
    if dimensions == 1:
        spheres = points // 2  # which makes it Gauss-Hermite
    half_squares, mass = roots_genlaguerre(spheres, dimensions / 2 - 1)
    # Most points go to the spheres that hold most of the integrand's non-normal part.
    need, counts = (mass * half_squares**2) ** 0.4, np.full(spheres, dimensions)
    while counts.sum() < points // 2:
        counts[np.argmax(need / counts)] += 1
    rng = np.random.default_rng(0)
    axes = [_directions(dimensions, n, rng) if dimensions > 1 else [[1.0]] for n in counts]
    half = np.concatenate(axes) * np.repeat(np.sqrt(2 * half_squares), counts)[:, None]
    return np.r_[half, -half], np.tile(np.repeat(mass / mass.sum() / counts / 2, counts), 2)


@cache
def _rotations(dimensions: int) -> Singles:
    count = min(2048, 2**20 // dimensions**2)
    q, r = np.linalg.qr(np.random.default_rng(0).standard_normal((count, dimensions, dimensions)))
    q *= np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]
    return q.mT.reshape(count, -1).astype("f", order="C")


@cache
def _rule(dimensions: int, points: int, spheres: int, levels: int = 7) -> QuadratureRule:
    nodes, weights = _nodes(dimensions, points + -points % BATCH, spheres)
    log_weights = np.log(weights) + 0.5 * (nodes**2).sum(axis=1)
    outer = nodes.T.astype("f", "C"), log_weights.astype("f"), _rotations(dimensions)
    roots, mass = roots_hermitenorm(levels)
    level_weights = mass / mass.sum() * np.exp(0.5 * roots**2)
    return QuadratureRule(*outer, roots.astype("f"), level_weights.astype("f"))
