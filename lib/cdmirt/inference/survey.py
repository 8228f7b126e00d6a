"""How the persons were sampled, and what that does to the variance of a weighted total.

    total = sum over persons of weight * value

Without replicates, the persons are independent. With them, the variance is `scale` times the sum of
the total's squared changes. An estimate is such a total to first order, so nothing is refitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats

Rows = NDArray[np.intp]


class Products(NamedTuple):
    """Covariances of the total of the persons' scores, each (parameters, parameters)."""

    design: Floats  # under this design
    simple: Floats  # in a simple random sample of as many persons
    unweighted: Floats  # of the plain total

    @property
    def design_effect(self) -> float:
        """`design` over `simple`, on average over all directions (Rao & Scott, 1984).

        The directions are scaled by `unweighted`. Scaled by `simple`, a small sample's heavy
        persons would shrink their own directions, and hide much of the effect.
        """
        scale = np.sqrt(self.unweighted.diagonal().clip(1e-4))
        design, simple, unweighted = (own / np.outer(scale, scale) for own in self)
        inverse = np.linalg.pinv(unweighted, rtol=1e-8, hermitian=True)
        total = np.vdot(inverse, simple)
        return float(np.vdot(inverse, design) / total) if total > 0 else 1.0


@dataclass(frozen=True, eq=False)
class Survey:
    """The persons' weights. In a simple random sample, all are 1."""

    weights: Floats  # (persons,)
    replicates: Floats | None = None  # (persons, replicates), as multiples of the weight
    scale: float = 1.0

    @cached_property
    def simple(self) -> bool:
        return self.replicates is None and bool((self.weights == 1).all())

    @property
    def kish(self) -> float:
        """The design effect of weights that are unrelated to the responses (Kish, 1965)."""
        return float(self.weights @ self.weights / max(self.weights.sum(), 1e-300))

    @cached_property
    def df(self) -> float:
        """The degrees of freedom of a variance."""
        if self.replicates is None:
            return np.inf
        changes = self.changes()
        return float(max(np.linalg.matrix_rank(changes.T @ changes, hermitian=True, rtol=1e-6), 1))

    @cached_property
    def clusters(self) -> Rows:
        """(persons,) numbered from 0. Those whom every replicate moves alike form a cluster."""
        if self.replicates is None:
            return np.arange(len(self.weights))
        moves = self.replicates - 1
        # Adjustments for non-response move a weight a little in every replicate.
        clear = abs(moves) > abs(moves).max(axis=1, keepdims=True) / 3
        signs = np.packbits(np.c_[clear & (moves > 0), clear & (moves < 0)], axis=1)
        return np.unique(signs, axis=0, return_inverse=True)[1]

    def excess(self, design_effect: float) -> float:
        """What clusters and informative weights add to Kish's figure, as a factor of 1 or more."""
        return max(design_effect / self.kish, 1.0)

    def take(self, rows: Any) -> "Survey":
        """These persons, with the weights that they have in the whole sample."""
        replicates = None if self.replicates is None else self.replicates[rows]
        return replace(self, weights=self.weights[rows], replicates=replicates)

    def changes(self) -> Floats:
        """(persons, replicates) of the weights, scaled so that squares add up to a variance."""
        assert self.replicates is not None
        return np.sqrt(self.scale) * self.weights[:, None] * (self.replicates - 1)

    def deviations(self, values: Floats) -> Floats:
        """D, such that D.T @ D is the covariance of the totals of centred (persons, columns)."""
        if self.replicates is None:
            return self.weights[:, None] * values
        return self.changes().T @ values

    def variance(self, values: Floats) -> float:
        """Of the total of (persons,) values, when the weights' own total is fixed."""
        return float((self.deviations(self._centred(values)[:, None]) ** 2).sum())

    def design_effect(self, values: Floats) -> float:
        """`variance` over that in a simple random sample."""
        simple = self.weights @ self._centred(values) ** 2
        return float(self.variance(values) / simple) if simple > 0 else 1.0

    def _centred(self, values: Floats) -> Floats:
        return values - np.average(values, weights=self.weights)

    def products(self, blocks: Iterable[tuple[Rows, Floats]]) -> Products:
        """From blocks of persons' positions and scores, whose total is 0."""
        design: Any = 0.0
        simple: Any = 0.0
        unweighted: Any = 0.0
        for rows, scores in blocks:
            deviations = self.take(rows).deviations(scores)
            design += deviations.T @ deviations if self.replicates is None else deviations
            simple += scores.T * self.weights[rows] @ scores
            unweighted += scores.T * (self.weights[rows] > 0) @ scores
        design = design if self.replicates is None else design.T @ design
        return Products(design, simple, unweighted)
