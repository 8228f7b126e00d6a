"""Responses in the form that the latent-class kernels read, and the E step on them.

A model reaches the kernels as a `Layout` and one vector of probabilities: those of the responses,
then for each group those of the states and of the possible moves at each step.
"""

import operator
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.responses import Responses
from cdmirt.kernels import chain
from cdmirt.kernels.chain import Layout
from cdmirt.kernels.lanes import LANES
from cdmirt.kernels.runs import SPAN, TILE, Runs, aligned, grow_runs, share_tiles, tabulate
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.estimation.pooling import pool

_CHUNK = 16384  # persons
_NARROW = 64  # classes
T = TypeVar("T")
Chunk = tuple[int, int, int]  # a group, and its persons from one position up to another
Sums = tuple[float, Floats]
UNWANTED = np.empty(0), np.empty((0, 0, 0))  # log-likelihoods and posteriors
_NO_TALLY, _UNTILED = np.empty((0, 0)), np.empty((0, 0), np.uint32)


def padded(classes: int) -> int:
    """The kernels' width for this many classes."""
    blocks = -(-classes // LANES) if classes <= 256 else -(-classes // TILE) * TILE // LANES
    return (
        blocks | (classes > _NARROW)
    ) * LANES  # rows a power of two apart would evict each other


def layout(
    reduced: NDArray[np.uint32], class_of: Integers, moves: Integers, times: int, steps: int
) -> Layout:
    """Of states in classes, with `reduced` (items, classes) and `moves` as (from, to) rows."""
    width = padded(reduced.shape[1])
    linked = np.zeros((width // LANES if steps else 0,) * 2, bool)
    cells = [class_of]
    for step in range(steps):
        linked[tuple(moves.T // LANES)] = True
        cells.append((1 + step * width + moves[:, 0]) * width + moves[:, 1])
    sources, targets = _lists(linked.T), _lists(linked)
    return Layout(reduced, np.concatenate(cells), sources, targets, times, steps, width)


def _lists(linked: Flags) -> Integers:
    """For each row, the first classes of the blocks that it marks, and then -1."""
    lists = np.full(linked.shape, -1)
    for own, marked in zip(lists, linked, strict=True):
        own[: marked.sum()] = LANES * np.flatnonzero(marked)
    return lists


def new_table(rows: int, width: int) -> Floats:
    return aligned(np.empty(rows * width + LANES), width)


def runs_of(y: NDArray[np.int8], width: int) -> Runs:
    """Longer runs mean fewer rows to add per record, but a larger table to fill and to hold."""
    records = np.require(y.reshape(-1, y.shape[2]), np.int8, ["C", "W"])
    items = records.shape[1]
    most = min(min(len(records), _CHUNK) // 16, 2**23 // (width * items))
    parent, leaf = np.zeros((2, 2 * items), np.uint32)
    columns, item, used = [], 0, 2 * items
    while item < items:
        if len(parent) < (room := used + 3 * most + 6):
            parent, leaf = np.resize(parent, 2 * room), np.resize(leaf, 2 * room)
        column, item, used = grow_runs(records, item, used, most, parent, leaf)
        columns.append(column)
    rows = np.stack(columns, axis=1)
    start = np.zeros(len(records) + 1, np.uint32)
    np.cumsum(sum(column >= 0 for column in columns), out=start[1:])
    return Runs(parent[:used], leaf[:used], start, rows[rows >= 0].view(np.uint32), _UNTILED, start)


def tiled(y: NDArray[np.int8], layout: Layout) -> tuple[Layout, Runs]:
    """For a table of tiles. The layout's items are then the distinct tiles of the real ones."""
    items, classes = layout.reduced.shape
    whole = np.pad(layout.reduced, [(0, 0), (0, -classes % TILE)], "edge")
    keys = np.ascontiguousarray(whole).view(f"V{TILE * whole.itemsize}")
    distinct, number = np.unique(keys, return_inverse=True)
    number = number.reshape(items, -1)
    # A run has the fewest distinct tiles if its items change at the same places.
    order = np.lexsort([*(number != number[:, :1]).T[::-1], ~_steady(number)])
    runs = runs_of(y[..., order], min(layout.width, 4096))
    tiles = np.empty((len(runs.parent), number.shape[1]), np.uint32)
    tiles[: 2 * items] = (2 * number[order, None] + [[0], [1]]).reshape(2 * items, -1)
    parent, leaf = np.zeros((2, tiles.size), np.uint32)
    used = share_tiles(runs, items, tiles, 2 * len(distinct), parent, leaf)
    steady = np.append(0, _steady(tiles)[runs.rows].cumsum())[runs.start]
    changing = runs.start[:-1] + np.diff(steady).astype(np.uint32)
    runs = Runs(parent[:used], leaf[:used], runs.start, runs.rows, tiles, changing)
    return layout._replace(reduced=distinct.view(np.uint32).reshape(-1, TILE)), runs


def _steady(tiles: NDArray[Any]) -> Flags:
    """Which rows of tiles repeat one tile all through each span."""
    return (tiles == tiles[:, np.arange(tiles.shape[1]) * TILE // SPAN * SPAN // TILE]).all(axis=1)


class EStep:
    """A data set, group by group, prepared for models with up to this many classes.

    The items are the steps of the scores. Only the sums over persons heed sampling weights.
    With `pooled`, equal response patterns are counted once if the test is short enough to have
    many, which suits `counts` alone.
    """

    _longest = _CHUNK  # chunk
    _nodes: Floats = np.ones(1)  # the weights of the nodes of any passage effect

    def __init__(self, data: Responses, classes: int, pooled: bool = False) -> None:
        data = data.steps
        _, self.times, items = data.y.shape
        self._items, self._group = items, data.group
        members = [data.y] if data.group is None else [data.y[rows] for rows in data.members]
        weights: list[Any] = [
            None if data.weights is None else data.weights[rows] for rows in data.members
        ]
        if pooled and self.times * items <= np.log2(len(data.y)) + 3:
            pools = [pool(y) for y in members]
            members = [own.y for own in pools]
            weights = [np.bincount(p.of_person, w) for p, w in zip(pools, weights, strict=True)]
        self._weights = np.concatenate([np.empty(0), *(own for own in weights if own is not None)])
        self.bounds = np.cumsum([0, *map(len, members)])
        self._y = np.concatenate(members) if members[1:] else members[0]
        self._width = padded(classes)
        self._derived: dict[tuple[int, Any], tuple[Layout, Any]] = {}
        work = self.times * classes * (1 if self.times == 1 else max(1, classes // 16))
        # Long enough to be worth a thread, and short enough for Ctrl-C.
        size = min(max(2**20 // max(work, items // 4), 256), max(64, 2**30 // (work * items)))
        self._chunks = [
            (g, start + rows.start, start + rows.stop)
            for g, (start, y) in enumerate(zip(self.bounds.tolist(), members, strict=False))
            for rows in chunks(len(y), min(size, self._longest, _CHUNK))
        ]

    @cached_property
    def runs(self) -> Runs:
        return runs_of(self._y, self._width)

    def counts(self, layout: Layout, probabilities: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and the expected count of each of the `probabilities`."""
        parts = in_threads(self._counter(layout, probabilities), self._chunks)
        llf, counts = next(parts)
        for more_llf, more_counts in parts:
            llf += more_llf
            counts += more_counts
        return llf, counts

    def _counter(self, layout: Layout, probabilities: Floats) -> Callable[[Chunk], Sums]:
        return self._prepared(layout, probabilities, self._weights)

    def share_right(self) -> Floats:
        """(items,) the share of right answers, kept off 0 and 1."""
        one, steps = np.zeros((1, 2), np.int64), min(self.times - 1, 1)  # everyone in one class
        reduced = np.arange(self._items, dtype=np.uint32)[:, None]
        where = layout(reduced, one[:, 0], one, self.times, steps)
        size = 2 * len(self._nodes) * self._items
        ones = np.ones(size + len(where.cells) * (len(self.bounds) - 1))
        wrong, right = self.counts(where, ones)[1][:size].reshape(2, -1, self._items).sum(axis=1)
        return (right + 1) / (wrong + right + 2)

    def smooth(
        self, layout: Layout, probabilities: Floats, scores: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Persons' log-likelihoods, and their posteriors (persons, times, classes).

        Given `scores` (classes, skills, ...), each of which depends on its own skill alone, the
        second is their posterior means instead: (persons, times, skills, ...).
        """
        parts = in_threads(self._smoother(layout, probabilities, scores), self._chunks)
        logliks, means = zip(*parts, strict=True)
        return np.concatenate(logliks)[self._order], np.concatenate(means)[self._order]

    def _smoother(
        self, layout: Layout, probabilities: Floats, scores: Floats | None
    ) -> Callable[[Chunk], tuple[Floats, Floats]]:
        expect = self._prepared(layout, probabilities, np.empty(0))

        def smooth(chunk: Chunk) -> tuple[Floats, Floats]:
            loglik = np.zeros(chunk[2] - chunk[1])
            posterior = np.empty((len(loglik), self.times, layout.width))
            expect(chunk, (loglik, posterior))
            posterior = posterior[..., : layout.reduced.shape[1]]
            if scores is None:
                return loglik, posterior
            return loglik, np.tensordot(posterior, scores, 1)

        return smooth

    def answers_by_class(self, layout: Layout, probabilities: Floats) -> Floats:
        """(wrong or right, items, classes) the expected answers, over all groups and times."""
        smooth = self._smoother(layout, probabilities, None)

        def work(chunk: Chunk) -> Floats:
            rows = slice(*chunk[1:])
            answers = (self._y[rows, :, None] == [[0], [1]]).astype(float)
            if len(self._weights):
                answers *= self._weights[rows, None, None, None]
            return np.tensordot(answers, smooth(chunk)[1], ([0, 1], [0, 1]))

        return reduce(operator.iadd, in_threads(work, self._chunks))

    def logliks(self, layout: Layout, probabilities: Floats) -> Floats:
        """(persons,)"""
        expect = self._prepared(layout, probabilities, np.empty(0))
        logliks = np.zeros(len(self._y))

        def work(chunk: Chunk) -> None:
            expect(chunk, (logliks[chunk[1] : chunk[2]], UNWANTED[1]))

        list(in_threads(work, self._chunks))
        return logliks[self._order]

    @cached_property
    def _order(self) -> Any:
        """From the order of the groups back to that of the data."""
        return slice(None) if self._group is None else self._group.argsort(kind="stable").argsort()

    def _tabled(self, layout: Layout) -> tuple[Layout, Runs, int]:
        """What the table is made from, and its width."""
        classes = layout.reduced.shape[1]
        if classes <= _NARROW or classes + -classes % TILE > layout.width:
            return layout, self.runs, layout.width
        return *self._once(self._tiled, layout), TILE

    def _tiled(self, layout: Layout) -> tuple[Layout, Runs]:
        return tiled(self._y, layout)

    def _once(self, derive: Callable[[Layout], T], layout: Layout) -> T:
        """What a method derives from a layout, kept for every later step of EM."""
        key = id(layout), derive.__name__
        if key not in self._derived:  # the layout is kept too, so that no other gets its id
            self._derived[key] = layout, derive(layout)
        return self._derived[key][1]

    def _prepared(
        self, layout: Layout, probabilities: Floats, weights: Floats
    ) -> Callable[..., Sums]:
        """The kernel at these probabilities, as a function of a chunk and of what it is to fill."""
        size, (layout, runs, width) = self._responses(layout, probabilities), self._tabled(layout)
        table = new_table(len(runs.parent), width)
        tabulate(probabilities[:size], layout.reduced, runs, table)

        def expect(chunk: Chunk, out: Any = UNWANTED) -> Sums:
            group, first, last = chunk
            counts, persons = np.zeros(len(probabilities)), (runs, table, weights, first, last)
            llf, _ = self._expect(layout, probabilities, group, persons, counts[:size], counts, out)
            return llf, counts

        return expect

    def _responses(self, layout: Layout, probabilities: Floats) -> int:
        """How many of the probabilities are those of the responses."""
        return len(probabilities) - len(layout.cells) * (len(self.bounds) - 1)

    def _expect(
        self,
        layout: Layout,
        probabilities: Floats,
        group: int,
        persons: tuple[Runs, Floats, Floats, int, int],
        answers: Floats,
        counts: Floats,
        out: Any,
    ) -> Sums:
        """The log-likelihood and the tally. Fills `out`, or else `answers` and latent `counts`."""
        start = self._responses(layout, probabilities) + group * len(layout.cells)
        own, table = slice(start, start + len(layout.cells)), persons[1]
        tally = _NO_TALLY
        if out is UNWANTED:  # from NumPy, which asks for huge pages
            tally = aligned(np.zeros(table.size + LANES), table.shape[1])
        totals = tally, answers.ravel(), counts[own]
        return chain.expect(probabilities[own], layout, *persons, *totals, *out), tally
