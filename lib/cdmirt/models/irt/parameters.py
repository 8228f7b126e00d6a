"""The values of a logistic-normal model, and the scoring of persons under them.

A person in group G has the latent vector u ~ N(mean[G], cov[G]), and the skills
theta[t] = loadings[t] @ u at time t.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Singles
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses
from cdmirt.kernels import logistic
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.estimation import quadrature, rules
from cdmirt.models.estimation.draws import Sampled
from cdmirt.models.estimation.pooling import Pooled, by_booklet, pool
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.irt.item_table import Layout, blocks, item_table
from cdmirt.models.irt.normal import cholesky
from cdmirt.models.irt.time_maps import TimeMap
from cdmirt.models.records import Stored
from cdmirt.progress import tracked

SHAPES = {
    "a": ("blueprint.items", "blueprint.skills"),
    "c": ("blueprint.items",),
    "d": ("blueprint.steps.items",),
    "g": ("blueprint.items",),
    "mean": ("blueprint.groups", "dimensions"),
    "cov": ("blueprint.groups", "dimensions", "dimensions"),
}


@dataclass(frozen=True, eq=False)
class LogisticParameters(
    Sampled,
    Stored,
    kind="logistic parameters",
    keys={"blueprint": "blueprint", "time_map": "time_map", "mean": "mean", "covariance": "cov"}
    | {"slopes": "a", "intercepts": "d", "guessing": "g", "passage_slopes": "c"}
    | {"sample": "sample"},
    shapes=SHAPES | {f"sample.{name}": (None, *axes) for name, axes in SHAPES.items()},
):
    """The values behind a Rasch, M2PL or M3PL model, at one time or several."""

    blueprint: Blueprint
    time_map: TimeMap
    a: Floats  # (items, skills), zero where Q is
    d: Floats  # (steps,)
    g: Floats  # (items,)
    mean: Floats  # (groups, dimensions)
    cov: Floats  # (groups, dimensions, dimensions)
    c: Floats | None = None  # (items,) slopes on the passages' effects, if there are any
    sample: Mapping[str, Floats] = field(default_factory=dict)  # posterior draws of those six

    @property
    def table(self) -> Floats:
        item = self.blueprint.step_of[0]
        return item_table(self.a[item], self.d, self.g[item], 0 if self.c is None else self.c[item])

    @property
    def loadings(self) -> Floats:
        return self.time_map.loadings(self.blueprint)

    @property
    def dimensions(self) -> list[str]:
        return self.time_map.names(self.blueprint)

    def oriented(self, anchored: Flags) -> Self:
        """The same model, turned so that more of each skill and passage effect is better.

        Those of the `anchored` items stay as they are.
        """
        c, block = self.c, blocks(self.blueprint)
        if c is not None:
            held = np.bincount(block, anchored & (c != 0)) > 0
            c = np.where(((np.bincount(block, c) < 0) & ~held)[block], -c, c) + 0.0
        by_skill = np.where((self.a.sum(axis=0) < 0) & ~self.a[anchored].any(axis=0), -1.0, 1.0)
        sign = np.tile(by_skill, self.mean.shape[1] // len(by_skill))
        a, mean = self.a * by_skill + 0.0, self.mean * sign + 0.0  # adding 0 clears a -0
        return replace(self, a=a, c=c, mean=mean, cov=self.cov * np.outer(sign, sign))

    def loglik(self, data: Responses) -> Floats:
        """Each person's, at the estimates."""
        return replace(self, sample={}).cumulants(data, self.mean[:0])[0]

    @serial_blas()
    def cumulants(self, data: Responses, contrasts: Floats) -> tuple[Floats, Floats]:
        """Each person's log-likelihood, and the posterior cumulants of `contrasts @ u`.

        Contrasts (..., dimensions) give mean, variance and third cumulant as (3, persons, ...).
        They are those of the mixture over any draws; the log-likelihood is at the estimates.
        """
        data = data.aligned_to(self.blueprint)
        flat = contrasts.reshape(-1, contrasts.shape[-1])
        loglik, cumulants = np.empty(len(data.y)), np.empty((3, len(data.y), len(flat)))
        for group, rows in enumerate(data.members):
            loglik[rows], cumulants[:, rows] = self._in_group(group, data.y[rows], flat)
        return loglik, cumulants.reshape(3, len(loglik), *contrasts.shape[:-1])

    def _in_group(
        self, group: int, y: NDArray[np.int8], contrasts: Floats
    ) -> tuple[Floats, Floats]:
        layout, patterns = Layout(self.blueprint), by_booklet(pool(y))
        modes, dimensions = layout.modes(len(patterns.y), self.loadings), self.mean.shape[1]
        shared = group, layout, modes, contrasts
        rule = rules.for_results(dimensions, skewed=bool(self.g.any()))
        loglik, cumulants = self._as_known(patterns, rule, *shared)
        if self.sample:
            # Each draw turns the rule another way, so that few points add up to many.
            rule = rules.for_draws(dimensions)
            drawn = (
                draw._as_known(patterns._replace(keys=patterns.keys + turn), rule, *shared)[1]
                for turn, draw in enumerate(tracked(self.draws, "Scoring"))
            )
            cumulants = _of_mixture(drawn, cumulants[0])
        return loglik[patterns.of_person], cumulants[:, patterns.of_person]

    def _as_known(
        self,
        patterns: Pooled,
        rule: QuadratureRule,
        group: int,
        layout: Layout,
        modes: NDArray[Any],
        contrasts: Floats,
    ) -> tuple[Floats, Floats]:
        mean, factor = self.mean[group], cholesky(self.cov[group])
        whitened = (contrasts @ factor).astype("f")

        def summarise(_rows: slice, loglik: Floats, weights: Singles, z: Singles, _: Any) -> Any:
            values = whitened @ z.reshape(
                len(z), *rule.points.shape
            )  # (persons, contrasts, points)
            first = np.vecdot(values, weights[:, None])
            values -= first[..., None]
            weighted = weights[:, None] * values
            second, third = np.vecdot(weighted, values), np.vecdot(weighted * values, values)
            return loglik, np.stack([first + contrasts @ mean, second, third], axis=1)

        affine = self.loadings @ np.column_stack([mean, factor])
        kernel = partial(logistic.posteriors, layout.terms(self.table, affine), 0)
        parts = quadrature.integrate(
            kernel, patterns, rule, modes, summarise, quadrature.FOR_POSTERIORS
        )
        loglik, cumulants = map(np.concatenate, zip(*parts, strict=True))
        return loglik, cumulants.swapaxes(0, 1)


def _of_mixture(parts: Iterable[Floats], centre: Floats) -> Floats:
    """Three cumulants of an equal mixture, from its parts', through moments about `centre`."""
    moments, count = np.zeros((3, *centre.shape)), 0
    for mean, variance, third in parts:
        gap = mean - centre
        moments += gap, variance + gap**2, third + 3 * variance * gap + gap**3
        count += 1
    first, second, third = moments / count
    return np.array([centre + first, second - first**2, third - 3 * first * second + 2 * first**3])
