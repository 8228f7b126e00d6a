"""The posterior mode of a model of ordered levels.

A binary skill leaves its middle levels empty, which sends the log-linear terms to infinity. So the
prior spreads a tenth of a person evenly over each table, and as many responses over each item.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.classes.likelihood import ClassLikelihood
from cdmirt.models.estimation.em import EM, Run, joined, slices

PRIOR_PERSONS = 0.1

Penalty = Callable[[Floats], tuple[float, Floats]]  # of the probabilities; and as pseudo-counts


def prior_counts(parts: Assembly) -> list[Floats]:
    """By component."""
    items, counts = parts.items, []
    of_pattern = 1 / np.diff(items.first)[items.item_of]
    counts.append(np.tile(np.outer(parts.node_weights, of_pattern).ravel() / 2, 2))
    for part in parts.components[1:]:
        sizes = np.bincount(part.multinomial)
        counts.append(1 / len(sizes) / sizes[part.multinomial])
    return [PRIOR_PERSONS * own for own in counts]


class LogPosterior:
    """Of one assembly on one data set. The `llf` of its runs includes the prior."""

    def __init__(self, parts: Assembly, data: Responses) -> None:
        self.parts, self.data, self.e_step = parts, data, parts.e_step(data, pooled=True)
        priors = prior_counts(parts)
        self.places, self._prior = slices(list(map(len, priors))), np.concatenate(priors)

    def _counts(self, probabilities: Floats) -> tuple[float, Floats]:
        llf, counts = self.e_step.counts(self.parts.layout, probabilities)
        return llf + float(self._prior @ np.log(probabilities)), counts + self._prior

    def at(self, vectors: Sequence[Floats]) -> float:
        return self._counts(joined(self.parts.components, vectors))[0]

    def loglik(self, run: Run) -> float:
        """Without the prior."""
        probabilities = joined(self.parts.components, run.parameters)
        return float(run.llf - self._prior @ np.log(probabilities))

    def ascend(
        self,
        start: Sequence[Floats],
        tolerance: float,
        limit: int,
        rival: float = -np.inf,
        penalty: Penalty | None = None,
    ) -> Run:
        def counts(probabilities: Floats) -> tuple[float, Floats]:
            value, expected = self._counts(probabilities)
            if penalty is None:
                return value, expected
            cost, pull = penalty(probabilities)
            return value - cost, (expected + pull).clip(1e-12)

        return EM(self.parts.components, counts).run(start, tolerance, limit, rival)


class LevelLikelihood(ClassLikelihood):
    """With the prior, whose curvature is all that empty levels have."""

    def _counts(self, vectors: list[Floats]) -> list[Floats]:
        return list(map(np.add, super()._counts(vectors), prior_counts(self._parts)))

    def _item_table(self, items: Floats, distribution: Floats) -> dict[str, Floats]:
        own, reference = self._parts.items, self._parts.distribution.probabilities(distribution)
        return own.table(own.standardised(items, reference))

    def information(self) -> Floats:
        """Along a nearly flat ridge EM stops short, where the curvature can have either sign."""
        information = super().information()
        free = np.ix_(~self.on_boundary, ~self.on_boundary)
        sizes, directions = np.linalg.eigh((information[free] + information[free].T) / 2)
        information[free] = directions * abs(sizes) @ directions.T
        return information
