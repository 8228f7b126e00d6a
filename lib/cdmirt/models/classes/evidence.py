"""Responses in the form that the latent-class kernels read, and the E step on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels import classes as kernels
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.classes.layout import Layout, padded
from cdmirt.models.model import Floats

_CHUNK = 16384  # persons


def _runs(y: NDArray[np.int8], width: int) -> kernels.Runs:
    """Longer runs mean fewer rows to add per record, but a larger table to fill and to hold."""
    records = np.require(y.reshape(-1, y.shape[2]), np.int8, ["C", "W"])
    items = records.shape[1]
    most = min(min(len(records), _CHUNK) // 16, 2**23 // (width * items))
    parent, leaf = np.zeros((2, 2 * items), np.uint32)
    columns, item, used = [], 0, 2 * items
    while item < items:
        if len(parent) < (room := used + 3 * most + 6):
            parent, leaf = np.resize(parent, 2 * room), np.resize(leaf, 2 * room)
        column, item, used = kernels.grow_runs(records, item, used, most, parent, leaf)
        columns.append(column)
    rows = np.stack(columns, axis=1)
    start = np.zeros(len(records) + 1, np.uint32)
    np.cumsum(sum(column >= 0 for column in columns), out=start[1:])
    return kernels.Runs(parent[:used], leaf[:used], start, rows[rows >= 0].view(np.uint32))


class Evidence:
    """Responses (persons, times, items), prepared for models with up to this many classes."""

    def __init__(self, y: NDArray[np.int8], classes: int, weights: Floats | None = None) -> None:
        self.y, self.times, items = y, y.shape[1], y.shape[2]
        self.weights = np.empty(0) if weights is None else weights
        self.runs = _runs(y, padded(classes))
        work = self.times * classes * (1 if self.times == 1 else max(1, classes // 16))
        size = min(
            max(2**20 // max(work, items // 4), 256), _CHUNK, max(64, 2**30 // (work * items))
        )
        self._chunks = chunks(len(y), size)

    @classmethod
    def pooled(cls, y: NDArray[np.int8], classes: int) -> Evidence:
        """With equal response patterns counted once, if the test is short enough to have many."""
        if y[0].size > np.log2(len(y)) + 3:
            return cls(y, classes)
        keys = np.zeros(len(y), np.int64)
        for column in y.reshape(len(y), -1).T:
            keys = 3 * keys + column
        _, kept, repeats = np.unique(keys, return_index=True, return_counts=True)
        return cls(y[kept], classes, repeats.astype(np.float64))

    def new_table(self, group: NDArray[np.uint32]) -> Floats:
        return np.empty((len(self.runs.parent), padded(group.shape[1])))

    def expect(self, theta: Floats, group: NDArray[np.uint32], groups: int) -> tuple[float, Floats]:
        """The log-likelihood, and the expected counts in the layout of `theta`."""
        table = self.new_table(group)
        kernels.tabulate(theta, group, groups, self.runs, table)
        model = theta, group, groups, self.runs, table, self.weights
        unwanted = np.empty(0), np.empty((0, self.times, table.shape[1]))

        def work(rows: slice) -> tuple[float, Floats]:
            return kernels.expect(*model, rows.start, rows.stop, np.zeros(table.shape), *unwanted)

        parts = in_threads(work, self._chunks)
        llf, counts = next(parts)
        for more_llf, more_counts in parts:
            llf += more_llf
            counts += more_counts
        return llf, counts

    def smooth(
        self, layout: Layout, theta: Floats, summarise: Callable[[slice, Floats], Floats]
    ) -> Iterator[tuple[Floats, Floats]]:
        """For a chunk of persons at a time, their log-likelihoods and a summary of their posterior.

        `summarise` gets the chunk's rows and its posterior (persons, times, classes).
        """
        group = layout.class_group
        table = self.new_table(group)
        kernels.tabulate(theta, group, layout.groups, self.runs, table)
        model = theta, group, layout.groups, self.runs, table, self.weights

        def work(rows: slice) -> tuple[Floats, Floats]:
            loglik = np.zeros(rows.stop - rows.start)
            posterior = np.empty((len(loglik), self.times, table.shape[1]))
            kernels.expect(*model, rows.start, rows.stop, np.zeros(table.shape), loglik, posterior)
            if len(self.weights):
                posterior /= self.weights[rows, None, None]
            return loglik, summarise(rows, posterior[..., : group.shape[1]])

        return in_threads(work, self._chunks)
