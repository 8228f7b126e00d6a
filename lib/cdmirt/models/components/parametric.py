"""Distributions with a few real parameters, whose M step is one of Fisher scoring.

A new one states `names`, `start` and `probabilities`. Exact derivatives are optional, for speed.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from cdmirt.inference.mixture import STEP, nudged
from cdmirt.models.components.latent import Distribution
from cdmirt.models.estimation.component import Coordinates
from cdmirt.models.model import Floats


class Parametric(Distribution):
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
        score, information = self.derivatives(counts, parameters)
        held = (abs(parameters) >= self.bound) & (score * parameters > 0)
        # Adding the gradient's size bounds steps where the information vanishes, and fades with it.
        information.flat[:: len(score) + 1] += abs(score) / 2 + 1e-9 * counts.sum() + 1e20 * held
        step = dposv(information + 1e-12 * np.eye(len(score)), score)[1]
        if step @ score < 1e-2:  # too short to overshoot
            return (parameters + step).clip(-self.bound, self.bound)
        before = counts @ np.log(self.probabilities(parameters))
        for halvings in range(12):
            new = (parameters + step / 2**halvings).clip(-self.bound, self.bound)
            if counts @ np.log(self.probabilities(new)) >= before:
                return new
        return parameters

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        def score(counts: Floats, parameters: Floats) -> Floats:
            return self.derivatives(counts, parameters)[0]

        return Coordinates(parameters, abs(parameters) >= self.bound, np.asarray, score)
