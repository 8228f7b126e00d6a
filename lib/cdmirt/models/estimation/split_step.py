"""The E step for many skills, whose states are too many to visit person by person.

An item needs few skills. So they can often be split into shared ones s, and two sets a and b that
no item needs together. A person's likelihood is then a product of two small tables:

    P(responses) = sum over s, a, b of first[s, a] * P(s, a, b) * second[s, b].

For each s that is a matrix product, which takes a tenth of the time for each state. It is exact.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.responses import MISSING, Responses
from cdmirt.kernels.chain import Layout, add_counts
from cdmirt.kernels.lanes import LANES
from cdmirt.kernels.runs import aligned
from cdmirt.models.estimation.e_step import Chunk, EStep, Sums, layout

# Times, in units of a state in the plain E step. They were measured with 8 to 16 skills.
_TABLE_CELL, _PRODUCT_CELL, _OVERHEAD = 2.0, 0.12, 200
_CELLS = 2**18  # in a chunk's two tables, to stay in the cache


class Split(NamedTuple):
    states: Integers  # (s, a, b) the number of each state
    second_skills: Flags  # those of b
    second_items: Flags  # those that need one of them


def best_split(q: NDArray[Any], levels: Integers, classes: int) -> Split | None:
    """For every combination of `levels`, unless the plain E step on `classes` is as quick."""
    if classes < 2 * _OVERHEAD:
        return None
    first = (np.arange(2 ** len(levels))[:, None] >> np.arange(len(levels)) & 1).astype(float)
    second = first @ (q.T @ q.astype(float)) == 0
    cells = np.exp((1 - first) @ np.log(levels)) + np.exp(~second @ np.log(levels))
    best = cells.argmin()
    if _TABLE_CELL * cells[best] + _PRODUCT_CELL * levels.prod() + _OVERHEAD > classes:
        return None
    side = first[best] + 2 * second[best]
    states = np.arange(levels.prod()).reshape(levels).transpose(side.argsort(kind="stable"))
    shape = [levels[side == own].prod() for own in range(3)]
    return Split(states.reshape(shape), second[best], q @ second[best] > 0)


class _Half(EStep):
    """Some of the items, on the states (s, a) or (s, b) that they tell apart."""

    def __init__(self, data: Responses, items: Flags, states: Integers) -> None:
        steps = data.steps
        super().__init__(replace(steps, y=np.where(items, steps.y, np.int8(MISSING))), states.size)
        self.states = states

    def narrowed(self, whole: Layout) -> Layout:
        return self._once(self._own_layout, whole)

    def _own_layout(self, whole: Layout) -> Layout:
        reduced = whole.reduced.take(self.states.ravel(), axis=1)
        return layout(reduced, np.arange(self.states.size), np.empty((0, 2), np.int64), 1, 0)

    def likelihoods(self, own: Layout, responses: Floats) -> Callable[[Chunk], Any]:
        """For a chunk: each person's table, which adds up to 1, and the log of what it did."""
        flat = np.ones(self.states.size * (len(self.bounds) - 1))
        expect = self._prepared(own, np.concatenate([responses, flat]), np.empty(0))

        def of(chunk: Chunk) -> tuple[Floats, Floats]:
            scale = np.empty(chunk[2] - chunk[1])
            table = np.empty((len(scale), 1, own.width))
            expect(chunk, (scale, table))
            return table[:, 0], scale

        return of

    def matrices(self, table: Floats) -> Floats:
        """A view of it as (s, persons, a or b)."""
        return table[:, : self.states.size].reshape(-1, *self.states.shape).swapaxes(0, 1)

    def count(self, own: Layout, chunk: Chunk, joint: Floats, mass: Floats, counts: Floats) -> None:
        """Add the responses' expected counts, where the posteriors are `joint` over `mass`."""
        own, runs, width = self._tabled(own)
        tally = aligned(np.zeros(len(runs.parent) * width + LANES), width)
        add_counts(own, runs, chunk[1], joint, mass, tally, counts)


class SplitStep(EStep):
    """For one time. Whatever needs the whole posterior takes the plain way."""

    def __init__(self, data: Responses, split: Split) -> None:
        self._split, states = split, split.states
        self._halves = (
            _Half(data, ~split.second_items, states[:, :, 0]),
            _Half(data, split.second_items, states[:, 0, :]),
        )
        self._longest = max(_CELLS // sum(half.states.size for half in self._halves), 64)
        super().__init__(data, states.size)

    def _narrowed(self, whole: Layout) -> list[Layout]:
        """Each half's layout, or none if this one has merged some states."""
        if whole.reduced.shape[1] < self._split.states.size:
            return []
        return [half.narrowed(whole) for half in self._halves]

    def _joints(self, whole: Layout, probabilities: Floats, weights: Floats) -> Callable[..., Any]:
        """For a chunk: its log-likelihoods, the halves' posteriors times a mass, and that mass.

        Any `counts` get the expected ones of the states.
        """
        size, states = self._responses(whole, probabilities), self._split.states
        priors = probabilities[size:].reshape(-1, states.size)[:, states]
        pairs = zip(self._halves, self._narrowed(whole), strict=True)
        likelihoods = [half.likelihoods(own, probabilities[:size]) for half, own in pairs]

        def of(chunk: Chunk, counts: Floats | None = None) -> tuple[Floats, Any, Floats]:
            (group, start, stop), prior = chunk, priors[chunk[0]]
            tables, scales = zip(*(own(chunk) for own in likelihoods), strict=True)
            first, second = map(_Half.matrices, self._halves, tables)
            to_first, to_second = second @ prior.mT, first @ prior
            mass = np.einsum("sia,sia->i", first, to_first)
            loglik = np.log(mass) + sum(scales)
            if len(weights):
                with np.errstate(divide="ignore"):  # one without weight then counts for nothing
                    mass /= weights[start:stop]
            if counts is not None:
                pairs = (first / mass[:, None]).mT @ second
                counts[size + group * states.size + states] = prior * pairs
            first *= to_first
            second *= to_second
            return loglik, tables, mass

        return of

    def _counter(self, layout: Layout, probabilities: Floats) -> Callable[[Chunk], Sums]:
        if not (layouts := self._narrowed(layout)):
            return super()._counter(layout, probabilities)
        joints, weights = self._joints(layout, probabilities, self._weights), self._weights
        size = self._responses(layout, probabilities)

        def count(chunk: Chunk) -> Sums:
            counts = np.zeros(len(probabilities))
            loglik, tables, mass = joints(chunk, counts)
            for half, own, joint in zip(self._halves, layouts, tables, strict=True):
                half.count(own, chunk, joint, mass, counts[:size])
            return loglik @ weights[chunk[1] : chunk[2]] if len(weights) else loglik.sum(), counts

        return count

    def logliks(self, layout: Layout, probabilities: Floats) -> Floats:
        no_scores = np.empty((layout.reduced.shape[1], len(self._split.second_skills), 0))
        return self.smooth(layout, probabilities, no_scores)[0]

    def _smoother(
        self, layout: Layout, probabilities: Floats, scores: Floats | None
    ) -> Callable[[Chunk], tuple[Floats, Floats]]:
        if scores is None or not self._narrowed(layout):
            return super()._smoother(layout, probabilities, scores)
        joints = self._joints(layout, probabilities, np.empty(0))
        by_half = [scores[half.states.ravel()] for half in self._halves]
        by_half[0][:, self._split.second_skills] = by_half[1][:, ~self._split.second_skills] = 0

        def smooth(chunk: Chunk) -> tuple[Floats, Floats]:
            loglik, tables, mass = joints(chunk)
            pairs = zip(tables, by_half, strict=True)
            totals = np.add(*(np.tensordot(joint[:, : len(own)], own, 1) for joint, own in pairs))
            return loglik, (totals.T / mass).T[:, None]

        return smooth
