"""The log posterior of logistic items joined to a normal distribution for each group:

    sum over persons of weight * log integral P(y | skills) N(skills; the group) + log priors.

The free vector is the items' part, then each group's.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Singles
from cdmirt.data.responses import Responses
from cdmirt.kernels import logistic
from cdmirt.models.anchors import AnchoredDesign
from cdmirt.models.estimation import quadrature, rules
from cdmirt.models.estimation.ascent import Point
from cdmirt.models.estimation.pooling import by_booklet, pool
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.irt.item_model import ItemModel, Items
from cdmirt.models.irt.item_table import A, C, D, G
from cdmirt.models.irt.normal import Normal
from cdmirt.models.irt.parameters import LogisticParameters
from cdmirt.models.irt.time_maps import TimeMap

# Beyond so many parameters, factoring a matrix costs more than the priors' correlations gain.
LARGE = 400


class GroupLikelihood:
    """One group's log-likelihood. Its own free vector is the items' part, then its normal's."""

    def __init__(
        self, items: Items, normal: Normal, y: NDArray[np.int8], weights: Floats | None = None
    ) -> None:
        self.items, self.normal, self._y = items, normal, y
        self.patterns = by_booklet(pool(y, items.scoring, weights))
        self.modes = items.layout.modes(len(self.patterns.y), normal.loadings)  # where last found
        # Those pooled by sum score differ from their representative by a term linear in d.
        self._surplus = np.zeros(len(items.step))
        if items.scoring is not None:
            represented = _total(items.passed(self.patterns.y), self.patterns.counts)
            self._surplus = _total(items.passed(y), weights) - represented

    def _scores(
        self, x: Floats, rule: QuadratureRule, modes: Floats, reduce: Callable[..., Any]
    ) -> Iterator[Any]:
        """`reduce(rows, log-likelihoods, scores)` for each chunk of the patterns."""
        items, latent = self.items, x[self.items.size :]
        jacobian = self.normal.jacobian(latent).astype("f")

        def chained(rows: slice, loglik: Floats, by_item: Singles, by_affine: Singles) -> Any:
            by_latent = by_affine @ jacobian
            return reduce(rows, loglik, np.concatenate([by_item, by_latent], 1))

        model = items.layout.terms(items.unpack(x[: items.size]), self.normal.affine(latent))
        kernel = partial(logistic.scores, model, items.slots)
        return quadrature.integrate(
            kernel, self.patterns, rule, modes, chained, quadrature.FOR_SCORES
        )

    def evaluate(
        self, x: Floats, rule: QuadratureRule, modes: Floats, curved: bool = False
    ) -> Point:
        """The curvature is the outer product of the scores, or if not `curved` its diagonal."""

        def reduce(rows: slice, loglik: Floats, scores: Singles) -> Any:
            counts = self.patterns.counts[rows]
            gradient = counts.astype("f") @ scores
            scores *= np.sqrt(counts, dtype="f")[:, None]
            products = scores.T @ scores if curved else np.einsum("ip,ip->p", scores, scores)
            return counts @ loglik, gradient, products

        gradient, curvature = np.zeros(len(x)), np.zeros((len(x),) * (1 + curved))
        loglik = 0.0
        if self.items.scoring is not None:
            loglik += float(self._surplus @ self.items.unpack(x[: self.items.size])[:, D])
            self._add_by_step(gradient, self._surplus)
        for part in self._scores(x, rule, modes, reduce):
            loglik += float(part[0])
            gradient += part[1]
            curvature += part[2]
        return Point(x, loglik, gradient, curvature, loglik)

    def person_scores(self, x: Floats, rule: QuadratureRule) -> Floats:
        """(persons, parameters): the gradient of each one's own log-likelihood."""
        parts = self._scores(x, rule, self.modes, lambda _rows, _loglik, scores: scores)
        scores = np.concatenate(list(parts), dtype=float)[self.patterns.of_person]
        if self.items.scoring is not None:
            own, pooled = (self.items.passed(y).sum(axis=1) for y in (self._y, self.patterns.y))
            self._add_by_step(scores, own - pooled[self.patterns.of_person])
        return scores

    def _add_by_step(self, scores: Floats, by_step: NDArray[Any]) -> None:
        slots = self.items.slots[:, D]
        scores[..., slots[slots >= 0]] += by_step[..., slots >= 0]


def _total(flags: Flags, weights: Floats | None) -> Floats:
    """The weighted sum over persons and times."""
    return flags.sum(axis=(0, 1)) if weights is None else np.einsum("i,its->s", weights, flags)


class LogisticLikelihood:
    """One model's log posterior on one data set, with its gradient and curvature."""

    def __init__(self, item_model: ItemModel, time_map: TimeMap, data: Responses) -> None:
        self.item_model, self.time_map, self.data = item_model, time_map, data
        self.items = Items(item_model, data.blueprint)
        self.design = AnchoredDesign(data, self.items.anchored)
        self.normals = list(map(self._normal, range(len(data.blueprint.groups))))

        self.components: list[Items | Normal] = [self.items, *self.normals]
        ends = np.cumsum([component.size for component in self.components]).tolist()
        self.parts = list(map(slice, [0, *ends[:-1]], ends))
        self.size: int = ends[-1]
        self.dimensions = len(self.normals[0].unit)
        self.rough = rules.for_exploring(self.dimensions)
        self.coarse = rules.for_search(self.dimensions)
        self.fine = rules.for_results(self.dimensions, skewed=bool(self.items.is_guess.any()))

    def _normal(self, group: int) -> Normal:
        """The first group, at the first time, fixes the origin and any unit that the items do not.

        So does each dimension that no common item ties to an earlier one. Where anchors reach, they
        fix both instead.
        """
        blueprint, skills = self.data.blueprint, len(self.data.skills)
        weights, placed = self.time_map.weights(blueprint), self.design.placed[group]
        first = np.arange(weights.shape[1] * skills) < skills
        on_anchors = first & np.resize(placed[0], len(first))
        held = first & (group == 0) & ~on_anchors
        if len(blueprint.groups) > 1 or len(weights) > 1:
            held |= ~((weights != 0).T @ (placed | ~self.design.origins[group])).ravel()
        unitless = np.resize(~self.items.sets_unit, len(first)) & ~on_anchors
        whole_skill = (weights.sum(axis=1) == 1).all() | first  # and not a rate of growth
        flags = held, held & unitless & whole_skill, first & unitless & ~held
        loadings = self.time_map.loadings(blueprint)
        return Normal(loadings, self.item_model.prior, *map(np.flatnonzero, flags))

    @cached_property
    def groups(self) -> list[tuple[GroupLikelihood, NDArray[np.intp]]]:
        """Each group's likelihood, and the places of its own vector in the whole."""
        of_items, *of_normals = self.split(np.arange(self.size))
        return [
            (self.of_persons(group, rows), np.append(of_items, of_normals[group]))
            for group, rows in enumerate(self.data.members)
        ]

    def of_persons(self, group: int, rows: NDArray[np.intp]) -> GroupLikelihood:
        """The likelihood of these members of a group."""
        weights = None if self.data.weights is None else self.data.weights[rows]
        return GroupLikelihood(self.items, self.normals[group], self.data.y[rows], weights)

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
        blueprint, by_item = self.data.blueprint, table[self.items.openings]
        a, d, g = by_item[:, A], table[:, D], by_item[:, G]
        c = by_item[:, C] if self.items.layout.passages else None
        return LogisticParameters(blueprint, self.time_map, a, d, g, mean, cov, c=c)

    def solution(self, x: Floats) -> LogisticParameters:
        """The values, turned the usual way."""
        return self.unpack(x).oriented(self.items.anchored)

    def score_counts(self) -> Floats:
        """(2, steps): the weight of the responses with the score before, and after, each step."""
        items, y = self.items, self.data.y
        by_step = y[..., items.item_of_step] if self.data.blueprint.maxima else y
        scores = (items.step - [[1], [0]]).astype(np.int8)
        return np.array([_total(by_step == score, self.data.weights) for score in scores])

    def start(self, rng: np.random.Generator | None = None) -> Floats:
        of_items = self.items.start(self.score_counts(), rng)
        by_block = self.time_map.start(self.dimensions // len(self.data.skills))
        return np.concatenate([of_items, *(normal.start(by_block, rng) for normal in self.normals)])

    @cached_property
    def _trust(self) -> float:
        """In the outer product off its diagonal. With few patterns for its size, there is none."""
        patterns = sum(len(group.modes) for group, _ in self.groups)
        return 1 - min(1, 2 * self.size / patterns) ** 2

    def evaluate(self, x: Floats, rule: QuadratureRule) -> Point:
        priors = [own.log_prior(x[at]) for own, at in zip(self.components, self.parts, strict=True)]
        if any(prior.value == -np.inf for prior in priors):
            return Point(x, -np.inf, np.zeros(self.size), np.ones(self.size))
        point = self._log_likelihood(x, rule)
        for prior, part in zip(priors, self.parts, strict=True):
            point.gradient[part] += prior.gradient
            if point.curvature.ndim == 1:
                point.curvature[part] += np.diag(prior.curvature)
            else:
                point.curvature[part, part] += prior.curvature
        return point._replace(value=point.loglik + sum(prior.value for prior in priors))

    def _log_likelihood(self, x: Floats, rule: QuadratureRule) -> Point:
        curved = self._trust > 0
        loglik, gradient = 0.0, np.zeros(self.size)
        curvature = np.zeros((self.size,) * (1 + curved))
        for group, own in self.groups:
            point = group.evaluate(x[own], rule, group.modes, curved)
            loglik += point.loglik
            gradient[own] += point.gradient
            if curved:
                self.add_group(curvature, point.curvature, own)
            else:
                curvature[own] += point.curvature
        if curved:
            diagonal = np.diag(curvature).copy()
            curvature *= self._trust
            np.fill_diagonal(curvature, diagonal)
        elif self.size < LARGE or self.items.nested_skills:
            curvature = np.diag(curvature)
        return Point(x, loglik, gradient, curvature, loglik)
