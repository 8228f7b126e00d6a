"""Distributions with a few real parameters, whose M step is one of Fisher scoring.

A new one states `names`, `start` and `probabilities`. Exact derivatives are optional, for speed.
"""

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.inference.mixture import STEP, nudged
from cdmirt.models.components.latent import Distribution, Latent
from cdmirt.models.estimation.component import Coordinates
from cdmirt.models.estimation.scoring import scoring_step


class Scored(Latent):
    """Every parameter is free between `-bound` and `bound`."""

    bound = 30.0  # on the logit scale, as good as infinite

    @property
    def n_params(self) -> int:
        return len(self.names)

    def derivatives(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """The gradient of counts @ log(probabilities), and the expected information."""
        p = self.probabilities(parameters)
        scores = np.log([self.probabilities(moved) / p for moved in nudged(parameters)]) / STEP
        return scores @ counts, counts.sum() * (scores * p) @ scores.T

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        def objective(x: Floats) -> Floats:
            return counts[None] @ np.log(self.probabilities(x[0]))

        score, information = self.derivatives(counts, parameters)
        block = parameters[None], score[None], information[None]
        return scoring_step(objective, *block, -self.bound, self.bound)[0]

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        def score(counts: Floats, parameters: Floats) -> Floats:
            return self.derivatives(counts, parameters)[0]

        return Coordinates(parameters, abs(parameters) >= self.bound, np.asarray, score)


class Parametric(Scored, Distribution):
    """A distribution over states."""
