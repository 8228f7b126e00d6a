"""Items in passages, each of which adds a normal effect to the logit of its items' chances.

    logit P(right | state, z) = logit P(right | state) + sd[passage] * z,    z ~ N(0, 1)

z is independent over passages, times and persons (Wainer, Bradlow & Wang, 2007). It takes the
values of a Gauss-Hermite rule, and the probabilities are (wrong or right, node, reduced pattern).
"""

from functools import cached_property

import numpy as np
from scipy.special import roots_hermitenorm

from cdmirt.arrays import Floats, Integers
from cdmirt.models.components.items import ItemSet
from cdmirt.models.estimation.component import Component, Coordinates

NO_EFFECT = 0.05  # an SD below this is at its bound of 0, which EM nears only geometrically
LARGEST = 5.0  # SD
_FRESH = 0.5  # SD to start from
_LONGEST_STEP = 0.5  # of Newton's method in an SD


def shifted(success: Floats, effect: Floats) -> Floats:
    """The chances with this added to their logits. It is exact at 0 and 1."""
    right = success * np.exp(effect)
    return right / (right + (1 - success))


class Testlets(Component):
    """The parameters are those of the `items`, then each passage's SD."""

    __test__ = False  # whatever its name suggests to pytest

    def __init__(self, items: ItemSet, passage_of: Integers) -> None:
        self.items, self.passages = items, int(passage_of.max()) + 1
        self._passage = passage_of[items.item_of]  # (reduced patterns,)
        # A longer passage pins its effect down more. With so many nodes, their spacing stays under
        # 1.6 posterior SDs at an SD of 1.5, which errs by about 0.001 in a log-likelihood.
        longest = np.bincount(passage_of[passage_of >= 0]).max()
        nodes, weights = roots_hermitenorm(int(5 + 1.5 * longest))
        self.nodes = nodes[abs(nodes) < 5.5]
        self.weights = weights[abs(nodes) < 5.5] / weights[abs(nodes) < 5.5].sum()

    @cached_property
    def multinomial(self) -> Integers:
        return np.tile(np.arange(len(self.nodes) * self.items.size), 2)

    @property
    def n_params(self) -> int:
        return self.items.n_params + self.passages

    def start(self, parameters: Floats) -> Floats:
        """From these, but with no SD near 0, where EM would stay."""
        own, sd = self._split(parameters)
        return np.concatenate([own, np.where(sd < 2 * NO_EFFECT, _FRESH, sd)])

    def _split(self, parameters: Floats) -> tuple[Floats, Floats]:
        return parameters[: -self.passages], parameters[-self.passages :]

    def _chances(self, own: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Of success, without an effect and at each node."""
        success = self.items.probabilities(own)[self.items.size :]
        return success, shifted(success, self.nodes[:, None] * np.append(sd, 0)[self._passage])

    def probabilities(self, parameters: Floats) -> Floats:
        chances = self._chances(*self._split(parameters))[1]
        return np.concatenate([1 - chances, chances], axis=None)

    def _working(self, counts: Floats, own: Floats, sd: Floats) -> tuple[Floats, Floats, Floats]:
        """Counts for the items alone, and the score and information of each SD.

        The counts are positive, and give the items the gradient that they have here, with nearly
        the same curvature. So each item model's own M step is a Newton step.
        """
        wrong, right = counts.reshape(2, len(self.nodes), -1)
        success, chances = self._chances(own, sd)
        down, up = wrong * chances, right * (1 - chances)
        working = np.concatenate([down.sum(axis=0) / success, up.sum(axis=0) / (1 - success)])
        score, information = (
            np.bincount(self._passage + 1, terms)[1:].astype(float)
            for terms in (self.nodes @ (up - down), self.nodes**2 @ (down + (up - down) * chances))
        )
        return working, score, information

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        own, sd = self._split(parameters)
        own = self.items.m_step(self._working(counts, own, sd)[0], own)
        _, score, information = self._working(counts, own, sd)
        step = (score / (information + 1e-9)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        return np.concatenate([own, abs(sd + step).clip(max=LARGEST)])

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        own, sd = self._split(parameters)
        inner = self.items.coordinates(self._working(counts, own, sd)[0], own)

        def at(x: Floats) -> Floats:
            first, sd = self._split(x)
            return np.concatenate([inner.parameters(first), sd])

        def score(counts: Floats, parameters: Floats) -> Floats:
            own, sd = self._split(parameters)
            working, by_sd, _ = self._working(counts, own, sd)
            return np.concatenate([inner.score(working, own), by_sd])

        held = np.concatenate([inner.on_boundary, (sd < NO_EFFECT) | (sd >= LARGEST)])
        return Coordinates(np.concatenate([inner.estimates, sd]), held, at, score)
