"""Responses in the form that the latent-class kernels read, and the E step on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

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
    most = max(2, min(min(len(records), _CHUNK) // 16, 2**23 // (width * items)))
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

    def __init__(self, y: NDArray[np.int8], classes: int, pooled: bool = False) -> None:
        """`pooled` counts equal response patterns once, on tests short enough to have many."""
        persons, self.times, items = y.shape
        self.weights = np.empty(0)
        if pooled and self.times * items <= np.log2(persons) + 3:
            keys = np.zeros(persons, np.int64)
            for column in y.reshape(persons, -1).T:
                keys = 3 * keys + column
            _, kept, repeats = np.unique(keys, return_index=True, return_counts=True)
            y, self.weights = y[kept], repeats.astype(np.float64)
        self.y = y
        self.runs = _runs(y, padded(classes))
        work = self.times * classes * (1 if self.times == 1 else max(1, classes // 16))
        self._chunks = chunks(len(y), min(max(2**20 // work, 128), _CHUNK))

    def new_table(self, group: NDArray[np.uint32]) -> Floats:
        return np.empty((len(self.runs.parent), padded(group.shape[1])))

    def expect(self, theta: Floats, group: NDArray[np.uint32], groups: int) -> tuple[float, Floats]:
        """The log-likelihood, and the expected counts in the layout of `theta`."""
        table = self.new_table(group)
        kernels.tabulate(theta, group, groups, self.runs, table)
        model = theta, group, groups, self.runs, table, self.weights
        unwanted = np.empty(0), np.empty((0, self.times, table.shape[1]))
        parts = in_threads(
            lambda rows: kernels.expect(*model, rows.start, rows.stop, *unwanted), self._chunks
        )
        llf, counts = next(parts)
        for more_llf, more_counts in parts:
            llf += more_llf
            counts += more_counts
        return llf, counts

    def smooth(
        self, layout: Layout, theta: Floats, summarise: Callable[[Floats], NDArray[Any]]
    ) -> tuple[Floats, NDArray[Any]]:
        """Each person's log-likelihood, and a summary of the posterior over classes.

        `summarise` gets (persons, times, classes) for a chunk of persons at a time.
        """
        group = layout.class_group
        table = self.new_table(group)
        kernels.tabulate(theta, group, layout.groups, self.runs, table)
        model = theta, group, layout.groups, self.runs, table, self.weights

        def work(rows: slice) -> tuple[Floats, NDArray[Any]]:
            loglik = np.zeros(rows.stop - rows.start)
            posterior = np.empty((len(loglik), self.times, table.shape[1]))
            kernels.expect(*model, rows.start, rows.stop, loglik, posterior)
            return loglik, summarise(posterior[..., : group.shape[1]])

        logliks, summaries = zip(*in_threads(work, self._chunks), strict=True)
        return np.concatenate(logliks), np.concatenate(summaries)
