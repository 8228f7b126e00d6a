"""The logistic-normal marginal likelihood as a function of one unconstrained vector.

The vector holds the intercepts, the slopes, logit(g), the latent means after the first time,
and the rows of the covariance's Cholesky factor. Where slopes are free the first time's variances
are 1, so those rows are points on a sphere, written in stereographic coordinates: a singular
covariance is then an ordinary point that the search can reach.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cdmirt.data.responses import Responses
from cdmirt.kernels.logistic import Rule
from cdmirt.models.irt import quadrature, rules
from cdmirt.models.irt.ascent import Point
from cdmirt.models.irt.identification import balance, nested_skills
from cdmirt.models.irt.parameters import LogisticParameters, Structure, mapping
from cdmirt.models.model import Floats

if TYPE_CHECKING:
    from cdmirt.models.irt.items import LogisticItems

STIFFNESS = 1e4  # of the penalty that holds a free rotation at its constraint


class Unpacked(NamedTuple):
    a: Floats
    d: Floats
    g: Floats
    mean: Floats
    factor: Floats


class LogisticLikelihood:
    """One model's log posterior on one data set, with its gradient and curvature."""

    def __init__(self, items: LogisticItems, structure: Structure, data: Responses) -> None:
        self.items, self.structure, self.data = items, structure, data
        self.q = data.blueprint.q
        n_items, self.skills = self.q.shape
        # Growth slopes are estimated per whole study, so that the unit of time does not matter.
        real = mapping(data.blueprint, structure)
        self.unit = 1 / np.abs(real).max(axis=(0, 1))
        self.mapping = real * self.unit
        self.dimensions = len(self.unit)
        self.on_sphere = self.skills if items.free_slopes else 0
        rows, columns = np.tril_indices(self.dimensions)
        free = (rows >= self.on_sphere) | (columns < rows)
        self.rows, self.columns = rows[free], columns[free]
        sizes = (
            n_items,
            int(self.q.sum()) * items.free_slopes,
            n_items * items.guessing,
            self.dimensions - self.skills,
            len(self.rows),
        )
        ends = np.cumsum(sizes).tolist()
        self.d, self.a, self.g, self.mean, self.factor = map(slice, [0, *ends[:-1]], ends)
        self.size: int = ends[-1]
        self.search = rules.for_search(self.dimensions)
        self.final = rules.for_results(self.dimensions, items.guessing)

    # From the vector to the parameters and back

    def unpack(self, x: Floats) -> Unpacked:
        a = self.q.astype(float)
        if self.items.free_slopes:
            a[self.q > 0] = x[self.a]
        g = expit(x[self.g]) if self.items.guessing else np.zeros(len(a))
        mean = np.concatenate([np.zeros(self.skills), x[self.mean]])
        return Unpacked(a, x[self.d], g, mean, self._cholesky(x[self.factor]))

    def _cholesky(self, entries: NDArray[Any]) -> NDArray[Any]:
        """(..., entries) to (..., dimensions, dimensions)."""
        factor = np.zeros((*entries.shape[:-1], self.dimensions, self.dimensions), entries.dtype)
        factor[..., self.rows, self.columns] = entries
        if self.on_sphere:
            first = np.arange(self.on_sphere)
            length = (factor[..., first, :] ** 2).sum(axis=-1)
            factor[..., first, :] *= (2 / (1 + length))[..., None]
            factor[..., first, first] = (1 - length) / (1 + length)
        return factor

    def pack(self, values: LogisticParameters) -> Floats:
        factor = values.factor / self.unit[:, None]
        factor[: self.on_sphere] /= 1 + np.diag(factor)[: self.on_sphere, None]
        x = np.empty(self.size)
        x[self.d], x[self.factor] = values.d, factor[self.rows, self.columns]
        x[self.mean] = (values.mean / self.unit)[self.skills :]
        if self.items.free_slopes:
            x[self.a] = values.a[self.q > 0]
        if self.items.guessing:
            x[self.g] = logit(values.g.clip(1e-12, 1 - 1e-12))
        return x

    def parameters(self, x: Floats) -> LogisticParameters:
        """The values at `x`, with each skill turned so that more of it is better."""
        a, d, g, mean, factor = self.unpack(x)
        turn = np.where(a.sum(axis=0) < 0, -1.0, 1.0)
        scale = self.unit * np.tile(turn, self.dimensions // self.skills)
        factor = factor * scale[:, None]
        cov = factor @ factor.T
        cov[np.diag_indices(self.on_sphere)] = 1
        return LogisticParameters(
            self.data.blueprint, self.structure, a * turn + 0.0, d, g, mean * scale + 0.0, cov
        )

    def start(self, rng: np.random.Generator | None = None) -> Floats:
        """Moderate slopes and correlations, random given `rng`; intercepts from the data."""
        right, seen = self._totals
        g = np.full(len(right), 0.15 * self.items.guessing)
        share = (((right + 0.5) / (seen + 1) - g) / (1 - g)).clip(0.1 * self.items.guessing)
        a = self.q / self.q.sum(axis=1, keepdims=True) ** 0.75
        a *= 1 + 0.02 * np.cos(np.arange(a.size)).reshape(a.shape)  # off any symmetric saddle
        by_skill = 0.6 + 0.4 * np.eye(self.skills)
        if rng is not None:
            a *= rng.lognormal(0, 0.5, a.shape)
            root = rng.normal(rng.normal(size=self.skills + 1), size=(self.skills, self.skills + 1))
            by_skill = root @ root.T + 0.5 * np.eye(self.skills)
            by_skill /= np.sqrt(np.outer(np.diag(by_skill), np.diag(by_skill)))
        blocks = self.dimensions // self.skills
        by_time = 0.6 + 0.4 * np.eye(blocks) if self.structure == "joint" else np.diag([1, 0.4])
        cov = np.kron(by_time, by_skill) * np.outer(self.unit, self.unit)
        blueprint, mean = self.data.blueprint, np.zeros(self.dimensions)
        return self.pack(
            LogisticParameters(blueprint, self.structure, a, 1.2 * logit(share), g, mean, cov)
        )

    # The objective

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Each item's right answers and responses."""
        y = self.data.y.reshape(-1, len(self.q))
        return (y > 0).sum(axis=0), (y >= 0).sum(axis=0)

    @cached_property
    def patterns(self) -> quadrature.Patterns:
        return quadrature.Patterns.of(self.data.y, None if self.items.free_slopes else self.q)

    @cached_property
    def _unrepresented(self) -> Floats:
        """Right answers beyond the representatives'. The Rasch likelihood is linear in them."""
        if self.items.free_slopes:
            return np.zeros(len(self.q))
        return self._totals[0] - self.patterns.counts @ (self.patterns.y > 0).sum(axis=1)

    @cached_property
    def modes(self) -> Floats:
        """Where each posterior's mode was last found."""
        return np.zeros((len(self.patterns.y), self.dimensions))

    def evaluate(self, x: Floats, rule: Rule, modes: Floats, curved: bool) -> Point:
        """The log posterior at `x`. Its curvature is the outer product of the persons' scores."""
        a, d, g, mean, factor = self.unpack(x)
        model = quadrature.terms(self.q, a, d, g, self.mapping @ mean, self.mapping @ factor)
        # Complex steps give the factor's exact Jacobian: (entries, dimensions, dimensions).
        by_entry = self._cholesky(x[self.factor] + 1e-20j * np.eye(len(self.rows))).imag * 1e20
        by_mean = self.mapping.reshape(-1, self.dimensions)[:, self.skills :].astype("f")
        by_factor = (self.mapping @ by_entry[:, None]).reshape(-1, model.spread.size).T.astype("f")
        at_spread, at_items = model.centre.size, model.centre.size + model.spread.size
        counts = self.patterns.counts

        def reduce(rows: slice, loglik: Floats, out: NDArray[Any]) -> tuple[Any, ...]:
            scores = np.empty((len(out), self.size), np.float32)
            scores[:, : self.g.stop] = out[:, at_items : at_items + self.g.stop]
            scores[:, self.mean] = out[:, :at_spread] @ by_mean
            scores[:, self.factor] = out[:, at_spread:at_items] @ by_factor
            gradient = counts[rows].astype("f") @ scores
            scores *= np.sqrt(counts[rows], dtype="f")[:, None]
            return counts[rows] @ loglik, gradient, scores.T @ scores if curved else 0

        loglik, gradient = float(self._unrepresented @ d), np.zeros(self.size)
        gradient[self.d] = self._unrepresented
        curvature = np.zeros((self.size, self.size))
        columns = at_items + len(d) + len(model.a) + len(x[self.g])
        for part in self.patterns.integrate(model, rule, modes, reduce, columns):
            loglik += part[0]
            gradient += part[1]
            curvature += part[2]
        # With few persons for its size, only the outer product's diagonal can be trusted.
        diagonal = np.diag(curvature).copy()
        curvature *= 1 - min(1, 2 * self.size / len(counts)) ** 2
        np.fill_diagonal(curvature, diagonal)

        location, precision = self.normal_penalty
        pull = precision @ (x - location)
        value = loglik - 0.5 * (x - location) @ pull
        gradient -= pull
        curvature += precision
        if self.items.prior and self.items.prior.determinant_weight:
            weight, pivots = 2 * self.items.prior.determinant_weight, np.diag(factor)
            by_pivot = np.diagonal(by_entry, axis1=1, axis2=2) / pivots
            value += weight * np.log(pivots).sum() if pivots.min() > 0 else -np.inf
            gradient[self.factor] += weight * by_pivot.sum(axis=1)
            curvature[self.factor, self.factor] += weight * by_pivot @ by_pivot.T
        return Point(x, float(value), gradient, curvature, float(loglik))

    @cached_property
    def normal_penalty(self) -> tuple[Floats, Floats]:
        """The location and precision of the normal priors, with the identifying constraints."""
        location, sd = np.zeros(self.size), np.full(self.size, np.inf)
        if prior := self.items.prior:
            location[self.a], location[self.g] = prior.slope_mean, logit(prior.guess_mode)
            sd[self.d], sd[self.a], sd[self.g] = prior.intercept_sd, prior.slope_sd, prior.guess_sd
            sd[self.mean] = sd[self.factor] = prior.latent_sd
        precision = np.diag(sd**-2.0)
        if self.items.free_slopes:
            if prior:
                item = np.nonzero(self.q)[0]
                centring = np.eye(len(item)) - (item[:, None] == item) / self.q.sum(axis=1)[item]
                precision[self.a, self.a] += centring / prior.split_sd**2
            for inner, outer in nested_skills(self.q):
                contrast = balance(self.q, inner, outer)[self.q > 0]
                precision[self.a, self.a] += STIFFNESS * np.outer(contrast, contrast)
        return location, precision
