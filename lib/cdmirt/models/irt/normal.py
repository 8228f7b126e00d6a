"""One group's normal distribution of the latent vector: u = mean + factor @ z, with z ~ N(0, I).

The free vector has the estimated entries of [mean | factor] row by row, where the factor is lower
triangular. A row whose variance is held at 1 is a point on a sphere, and is written in
stereographic coordinates: a singular covariance is then an ordinary point that a search can reach.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.models.estimation.ascent import Point
from cdmirt.models.estimation.scoring import remembered
from cdmirt.models.irt.prior import Prior

COMPLEX_STEP = 1e-20  # gives exact derivatives, since nothing is subtracted
NONE = np.arange(0)


def cholesky(cov: Floats) -> Floats:
    """The nudge lets a singular covariance through."""
    return np.linalg.cholesky(cov + np.diag(1e-10 * np.diag(cov) + 1e-300)).astype(float)


class Normal:
    """The arguments list dimensions: held at mean 0, held at variance 1, and drawn towards it."""

    def __init__(
        self,
        loadings: Floats,
        prior: Prior | None,
        zero_means: NDArray[np.intp] = NONE,
        unit_variances: NDArray[np.intp] = NONE,
        near_unit: NDArray[np.intp] = NONE,
    ) -> None:
        # Growth slopes are estimated per whole study, so that the unit of time does not matter.
        self.unit = 1 / np.abs(loadings).max(axis=(0, 1))
        self.loadings, self.prior, self.on_sphere = loadings * self.unit, prior, unit_variances
        self.estimated = np.tri(len(self.unit), 1 + len(self.unit), 1, dtype=bool)
        self.estimated[zero_means, 0] = False
        self.estimated[unit_variances, 1 + unit_variances] = False
        self.size = int(self.estimated.sum())
        precision = np.full(self.estimated.shape, prior.latent_sd**-2.0 if prior else 0.0)
        if prior:
            # Stretching a skill's scale raises the determinant in every block of every group. This
            # cancels the gain at variance 1, or many groups would outweigh the first one's data.
            blocks = len(self.unit) // loadings.shape[1]
            precision[near_unit, 1:] += 2 * prior.determinant_weight * blocks
        self._precision = precision[self.estimated]

    def _matrix(self, x: NDArray[Any]) -> NDArray[Any]:
        """(..., size) to [mean | factor], (..., dimensions, 1 + dimensions)."""
        matrix = np.zeros((*x.shape[:-1], *self.estimated.shape), x.dtype)
        matrix[..., self.estimated] = x
        if len(rows := self.on_sphere):
            length = (matrix[..., rows, 1:] ** 2).sum(axis=-1)
            matrix[..., rows, 1:] *= (2 / (1 + length))[..., None]
            matrix[..., rows, 1 + rows] = (1 - length) / (1 + length)
        return matrix

    @remembered
    def _with_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        """`_matrix`, and its derivative in each entry of x."""
        nudged = self._matrix(x + 1j * COMPLEX_STEP * np.eye(self.size + 1, self.size, -1))
        return nudged[0].real.copy(), nudged[1:].imag / COMPLEX_STEP

    def affine(self, x: Floats) -> Floats:
        """(times, skills, 1 + dimensions): the skills are this times (1, z)."""
        return self.loadings @ self._matrix(x)

    def jacobian(self, x: Floats) -> Floats:
        """Of `affine`: (its entries, size)."""
        by_entry = self.loadings @ self._with_derivatives(x)[1][:, None]
        return by_entry.reshape(self.size, math.prod(by_entry.shape[1:])).T

    def unpack(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        matrix = self._matrix(x) * self.unit[:, None]
        cov = matrix[:, 1:] @ matrix[:, 1:].T
        cov[self.on_sphere, self.on_sphere] = 1
        return matrix[:, 0], cov

    def pack(self, mean: Floats, cov: Floats) -> Floats:
        factor = cholesky(cov)
        factor[self.on_sphere] /= 1 + np.diag(factor)[self.on_sphere, None]
        return (np.column_stack([mean, factor]) / self.unit[:, None])[self.estimated]

    def reported(self, x: Floats) -> Floats:
        """The estimated entries of [mean | covariance]."""
        return np.column_stack(self.unpack(x))[self.estimated]

    def names(self, dimensions: list[str], suffix: str) -> list[tuple[str, str]]:
        columns = ["mean", *(f"cov_{name}" for name in dimensions)]
        return [
            (dimensions[m] + suffix, "variance" if n == m + 1 else columns[n])
            for m, n in np.argwhere(self.estimated)
        ]

    def start(self, by_block: Floats, rng: np.random.Generator | None) -> Floats:
        """Means of 0, and moderate correlations of the skills, random given `rng`."""
        skills = self.loadings.shape[1]
        by_skill = 0.6 + 0.4 * np.eye(skills)
        if rng is not None:
            root = rng.normal(rng.normal(size=skills + 1), size=(skills, skills + 1))
            by_skill = root @ root.T + 0.5 * np.eye(skills)
            by_skill /= np.sqrt(np.outer(np.diag(by_skill), np.diag(by_skill)))
        cov = np.kron(by_block, by_skill) * np.outer(self.unit, self.unit)
        return self.pack(np.zeros(len(cov)), cov)

    def log_prior(self, x: Floats) -> Point:
        gradient, curvature = -self._precision * x, np.diag(self._precision)
        value = 0.5 * x @ gradient
        if self.prior and self.prior.determinant_weight:
            weight = 2 * self.prior.determinant_weight  # log det(cov) is twice the factor's
            factor, derivatives = (own[..., 1:] for own in self._with_derivatives(x))
            if (pivots := factor.diagonal()).min() <= 0:
                return Point(x, -np.inf, gradient, curvature)
            relative = np.linalg.inv(factor) @ derivatives
            by_pivot = np.diagonal(relative, 0, 1, 2)
            value += weight * np.log(pivots).sum()
            gradient += weight * by_pivot.sum(axis=1)
            # At the mode the likelihood pulls against this prior. Since cov is a square of the
            # factor, that pull is a curvature too, which the products of the scores lack.
            relative = relative.reshape(self.size, factor.size)
            curvature += weight * (by_pivot @ by_pivot.T + relative @ relative.T)
        return Point(x, float(value), gradient, curvature)
