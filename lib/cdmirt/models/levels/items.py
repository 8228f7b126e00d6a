"""Logistic items on ordered levels.

With u a skill's level, from 0 at its lowest to 1 at its highest,

    P(right) = guess + (1 - guess) * logistic(intercept + sum_k effect[k] u[k]
                                              + interaction * prod_k u[k]),

over the skills that the item requires. No effect or interaction is negative.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cdmirt.arrays import Floats, Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.kernels.class_items import wrong_and_right
from cdmirt.models.components.items import ItemSet
from cdmirt.models.estimation.component import Coordinates
from cdmirt.models.estimation.scoring import remembered, scoring_step
from cdmirt.models.levels.states import LevelSpace

# An item's row of parameters. The effects of its skills lie between these.
_INTERCEPT, _INTERACTION, _GUESS = 0, -2, -1
_LARGEST = 40.0  # logits
_MOST_GUESS = 0.4
_SURE = 1e-9  # no chance is nearer than this to 0 or 1


class LevelItems(ItemSet):
    """The parameters are a row for each item, in which those that it lacks stay at 0."""

    states: LevelSpace

    def __init__(
        self, blueprint: Blueprint, states: LevelSpace, conjunctive: bool, guessing: bool
    ) -> None:
        super().__init__(blueprint, states)
        self._counts = np.where(blueprint.q, states.levels, 1)  # (items, skills) of levels
        self.set_sizes(self._counts.prod(axis=1))
        several = self.required > 1
        self._free = np.column_stack(
            [
                self.required > 0,
                np.arange(self.required.max()) < self.required[:, None],
                several & conjunctive,
                np.full(len(several), guessing),
            ]
        )
        self._low, self._high = np.zeros(self._free.shape), _LARGEST * self._free
        self._low[:, _INTERCEPT], self._high[:, _GUESS] = -_LARGEST, _MOST_GUESS * guessing

    @property
    def length(self) -> int:
        return self._free.size

    @property
    def item_parameters(self) -> Integers:
        return self._free.sum(axis=1)

    @cached_property
    def reduced(self) -> NDArray[np.uint32]:
        places = self._counts[:, ::-1].cumprod(axis=1)[:, ::-1] // self._counts * self.blueprint.q
        return (places @ self.states.table.T + self.first[:-1, None]).astype(np.uint32)

    @cached_property
    def _design(self) -> Floats:
        """(reduced patterns, columns): the terms of the logit."""
        design = np.zeros((self.size, self._free.shape[1]))
        design[:, _INTERCEPT] = 1
        for rows, counts in zip(np.split(design, self.first[1:-1]), self._counts, strict=True):
            own = counts[counts > 1]
            u = np.indices(own).reshape(len(own), -1).T / (own - 1)
            rows[:, 1 : 1 + len(own)], rows[:, _INTERACTION] = u, u.prod(axis=1)
        return design

    @remembered
    def _curve(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance of success, and of knowing the answer, and of guessing it."""
        rows = parameters.reshape(self._free.shape)[self.item_of]
        known, guess = expit(np.vecdot(rows, self._design)), rows[:, _GUESS]
        return (guess + (1 - guess) * known).clip(_SURE, 1 - _SURE), known, guess

    def probabilities(self, parameters: Floats) -> Floats:
        return wrong_and_right(self._curve(parameters)[0])

    def _by_item(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.first[:-1])

    def _derivatives(self, counts: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """Each item's score and expected information."""
        (wrong, right), (p, known, guess) = counts.reshape(2, -1), self._curve(parameters)
        slopes = self._design * ((1 - guess) * known * (1 - known))[:, None]
        slopes[:, _GUESS] = 1 - known
        weighted = slopes * ((wrong + right) / (p * (1 - p)))[:, None]
        score = self._by_item(slopes * (right / p - wrong / (1 - p))[:, None])
        return score, self._by_item(weighted[:, :, None] * slopes[:, None])

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        def objective(rows: Floats) -> Floats:
            terms = counts * np.log(self.probabilities(rows))
            return self._by_item(terms[: self.size] + terms[self.size :])

        rows, derivatives = parameters.reshape(self._free.shape), self._derivatives
        bounds = self._low, self._high
        return scoring_step(objective, rows, *derivatives(counts, parameters), *bounds).ravel()

    def start(self, right: Floats, rng: np.random.Generator | None) -> Floats:
        rise = 4.0 * (np.ones(len(right)) if rng is None else rng.uniform(0.5, 2, len(right)))
        rows = self._free * (rise / self.required)[:, None]
        rows[:, _INTERCEPT], rows[:, _INTERACTION] = logit(right) - rise / 2, 0
        rows[:, _GUESS] = self._high[:, _GUESS] * right / 2
        return rows.ravel()

    def coordinates(self, counts: Floats, parameters: Floats) -> Coordinates:
        free = self._free.ravel()
        held = (parameters <= self._low.ravel()) | (parameters >= self._high.ravel())

        def at(x: Floats) -> Floats:
            filled = parameters.copy()
            filled[free] = x
            return filled

        def score(counts: Floats, parameters: Floats) -> Floats:
            return self._derivatives(counts, parameters)[0].ravel()[free]

        return Coordinates(parameters[free], held[free], at, score)

    def standardised(self, parameters: Floats, reference: Floats) -> Floats:
        """Each logit and its slopes where the skills, standardised on `reference`, are 0.

        The grid can slide under a smooth distribution, so only these are well determined.
        """
        shares, rows = self.states.margins(reference), parameters.reshape(self._free.shape).copy()
        u = np.arange(shares.shape[1]) / (self.states.levels[:, None] - 1)
        mean = np.vecdot(shares, u)
        sd = np.sqrt(np.vecdot(shares, (u - mean[:, None]) ** 2))
        for row, needed in zip(rows, self.blueprint.q == 1, strict=True):
            effects, together = row[1 : 1 + needed.sum()], row[_INTERACTION] * mean[needed].prod()
            row[_INTERCEPT] += effects @ mean[needed] + together
            effects[:] = (effects + together / mean[needed]) * sd[needed]
            row[_INTERACTION] *= sd[needed].prod()
        return rows.ravel()

    def table(self, parameters: Floats) -> dict[str, Floats]:
        rows = np.where(self._free, parameters.reshape(self._free.shape), np.nan)
        q = self.blueprint.q
        effects = np.where(q, np.take_along_axis(rows, q.cumsum(axis=1), axis=1), np.nan)
        table = {"intercept": rows[:, _INTERCEPT]}
        table |= {f"slope_{skill}": effects[:, k] for k, skill in enumerate(self.states.skills)}
        table |= {"interaction": rows[:, _INTERACTION], "guess": rows[:, _GUESS]}
        return {name: values for name, values in table.items() if not np.isnan(values).all()}
