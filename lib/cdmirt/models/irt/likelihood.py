"""The log posterior of logistic items joined to a normal distribution for each group:

    sum over persons of log integral P(y | skills) N(skills; the person's group) + log priors.

The free vector is the items' part, then each group's.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.responses import Responses
from cdmirt.kernels import logistic
from cdmirt.models.estimation import quadrature, rules
from cdmirt.models.estimation.ascent import Point
from cdmirt.models.estimation.pooling import pool
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.irt.item_model import A, D, G, ItemModel, Items
from cdmirt.models.irt.normal import Normal
from cdmirt.models.irt.parameters import LogisticParameters, Singles, terms
from cdmirt.models.irt.time_maps import TimeMap
from cdmirt.models.model import Floats


class GroupLikelihood:
    """One group's log-likelihood. Its own free vector is the items' part, then its normal's."""

    def __init__(self, items: Items, normal: Normal, y: NDArray[np.int8]) -> None:
        self.items, self.normal = items, normal
        self.patterns = pool(y, items.scoring)
        self.modes = np.zeros((len(self.patterns.y), len(normal.unit)))  # where last found
        # Those pooled by sum score differ from their representative by a term linear in d.
        self._surplus = np.zeros(len(items.q))
        if items.scoring is not None:
            represented = self.patterns.counts @ (self.patterns.y > 0).sum(axis=1)
            self._surplus = (y > 0).sum(axis=(0, 1)) - represented

    def evaluate(self, x: Floats, rule: QuadratureRule, modes: Floats, curved: bool) -> Point:
        """If `curved`, the curvature is the outer product of the persons' scores."""
        items, latent = self.items, x[self.items.size :]
        table, jacobian = items.unpack(x[: items.size]), self.normal.jacobian(latent).astype("f")

        def reduce(rows: slice, loglik: Floats, by_item: Singles, by_affine: Singles) -> Any:
            by_latent = by_affine.reshape(len(loglik), len(jacobian)) @ jacobian
            scores, counts = np.concatenate([by_item, by_latent], 1), self.patterns.counts[rows]
            gradient = counts.astype("f") @ scores
            scores *= np.sqrt(counts, dtype="f")[:, None]
            return counts @ loglik, gradient, scores.T @ scores if curved else 0

        loglik = float(self._surplus @ table[:, D])
        gradient, curvature = np.zeros(len(x)), np.zeros((len(x), len(x)))
        gradient[items.slots[:, D]] += self._surplus * items.estimated[:, D]
        model = terms(items.q, table, self.normal.affine(latent))
        kernel = partial(logistic.scores, model, items.slots)
        for part in quadrature.integrate(
            kernel, self.patterns, rule, modes, reduce, quadrature.FOR_SCORES
        ):
            loglik += float(part[0])
            gradient += part[1]
            curvature += part[2]
        return Point(x, loglik, gradient, curvature, loglik)


class LogisticLikelihood:
    """One model's log posterior on one data set, with its gradient and curvature."""

    def __init__(self, item_model: ItemModel, time_map: TimeMap, data: Responses) -> None:
        self.item_model, self.time_map, self.data = item_model, time_map, data
        self.items = Items(item_model, data.blueprint)
        # The first group, at the first time, fixes the origin and any unit that the items do not.
        normal = partial(Normal, time_map.loadings(data.blueprint), item_model.prior)
        skills = np.arange(len(data.skills))
        unitless = skills[~self.items.sets_unit]
        self.normals = [normal(zero_means=skills, unit_variances=unitless)]
        self.normals += [normal(near_unit=unitless) for _ in data.blueprint.groups[1:]]

        self.components: list[Items | Normal] = [self.items, *self.normals]
        ends = np.cumsum([component.size for component in self.components]).tolist()
        self.parts = list(map(slice, [0, *ends[:-1]], ends))
        self.size: int = ends[-1]
        self.dimensions = len(self.normals[0].unit)
        self.coarse = rules.for_search(self.dimensions)
        self.fine = rules.for_results(self.dimensions, skewed=bool(self.items.is_guess.any()))

    @cached_property
    def groups(self) -> list[tuple[GroupLikelihood, NDArray[np.intp]]]:
        """Each group's likelihood, and the places of its own vector in the whole."""
        of_items, *of_normals = self.split(np.arange(self.size))
        return [
            (GroupLikelihood(self.items, normal, self.data.y[rows]), np.append(of_items, own))
            for normal, own, rows in zip(self.normals, of_normals, self.data.members, strict=True)
        ]

    def split(self, x: NDArray[Any]) -> list[NDArray[Any]]:
        """Each component's part."""
        return [x[part] for part in self.parts]

    def add_group(self, total: Floats, matrix: Floats, own: NDArray[np.intp]) -> None:
        """Add a matrix over one group's own vector to one over the whole."""
        items, latent = self.parts[0], slice(self.items.size, None)
        total[items, items] += matrix[items, items]  # by far the largest block, so a plain slice
        total[items, own[latent]] += matrix[items, latent]
        total[own[latent, None], own] += matrix[latent]

    def pack(self, values: LogisticParameters) -> Floats:
        latent = map(Normal.pack, self.normals, values.mean, values.cov)
        return np.concatenate([self.items.pack(values.table), *latent])

    def unpack(self, x: Floats) -> LogisticParameters:
        of_items, *latent = self.split(x)
        table = self.items.unpack(of_items)
        mean, cov = map(np.array, zip(*map(Normal.unpack, self.normals, latent), strict=True))
        a, d, g = table[:, A], table[:, D], table[:, G]
        return LogisticParameters(self.data.blueprint, self.time_map, a, d, g, mean, cov)

    def start(self, rng: np.random.Generator | None = None) -> Floats:
        y = self.data.y.reshape(-1, len(self.items.q))
        proportion_right = ((y > 0).sum(axis=0) + 0.5) / ((y >= 0).sum(axis=0) + 1)
        of_items = self.items.start(proportion_right, rng)
        by_block = self.time_map.start(self.dimensions // len(self.data.skills))
        return np.concatenate([of_items, *(normal.start(by_block, rng) for normal in self.normals)])

    def evaluate(self, x: Floats, rule: QuadratureRule) -> Point:
        loglik, gradient, curvature = 0.0, np.zeros(self.size), np.zeros((self.size, self.size))
        for group, own in self.groups:
            point = group.evaluate(x[own], rule, group.modes, curved=True)
            loglik += point.loglik
            gradient[own] += point.gradient
            self.add_group(curvature, point.curvature, own)
        # With few patterns for its size, only the outer product's diagonal can be trusted.
        patterns = sum(len(group.modes) for group, _ in self.groups)
        diagonal = np.diag(curvature).copy()
        curvature *= 1 - min(1, 2 * self.size / patterns) ** 2
        np.fill_diagonal(curvature, diagonal)
        value = loglik
        for component, part in zip(self.components, self.parts, strict=True):
            prior = component.log_prior(x[part])
            value += prior.value
            gradient[part] += prior.gradient
            curvature[part, part] += prior.curvature
        return Point(x, value, gradient, curvature, loglik)
