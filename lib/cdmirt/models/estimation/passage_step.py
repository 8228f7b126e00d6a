"""The E step when passages have effects of their own.

Given a class, passages are independent. So each distinct response pattern of a passage is one more
row of the kernel's table: the log of its likelihood, summed over the nodes of the effect. The cost
is linear in the number of passages.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.responses import MISSING, Responses
from cdmirt.kernels.chain import Layout
from cdmirt.kernels.runs import Runs, tabulate
from cdmirt.models.estimation.e_step import UNWANTED, Chunk, EStep, Sums, new_table, runs_of
from cdmirt.models.estimation.pooling import pool

_CELLS = 2**23  # records times classes times nodes in a chunk, which bounds its memory


class _Passage(NamedTuple):
    """In one chunk of persons."""

    rows: slice  # of the table
    answers: Flags  # (rows, 2 * items): which items are wrong, then which are right


class _Sorting(NamedTuple):
    """A passage's items tell few kinds of class apart, and only those are integrated."""

    reduced: Integers  # (items, kinds)
    kind: Integers  # (width,) of each class


class PassageStep(EStep):
    """The probabilities of the responses are (wrong or right, node, reduced pattern).

    `of_step` numbers each step's passage, with -1 for a step that stands alone.
    """

    def __init__(
        self, data: Responses, classes: int, pooled: bool, of_step: Integers, node_weights: Floats
    ) -> None:
        self._members = [np.flatnonzero(of_step == d) for d in range(of_step.max() + 1)]
        self._alone, self._nodes = of_step < 0, node_weights
        self._longest = max(_CELLS // (len(data.times) * classes * len(node_weights)), 16)
        super().__init__(data, classes, pooled)
        self._parts = {chunk: self._part(self._y[chunk[1] : chunk[2]]) for chunk in self._chunks}

    def _part(self, y: NDArray[np.int8]) -> tuple[Runs, list[_Passage]]:
        """A chunk has its own table, since a long passage has as many patterns as persons."""
        runs = runs_of(np.where(self._alone, y, np.int8(MISSING)), self._width)
        records, used, passages, columns = y.reshape(-1, 1, y.shape[2]), len(runs.parent), [], []
        for items in self._members:
            patterns = pool(records[..., items])
            answers = np.hstack([patterns.y[:, 0] == 0, patterns.y[:, 0] == 1])
            passages.append(_Passage(slice(used, used + len(answers)), answers))
            columns.append(used + patterns.of_person)
            used += len(answers)
        places = runs.start[1:].astype(np.intp).repeat(len(passages))
        rows = np.insert(runs.rows, places, np.column_stack(columns).ravel())
        start = runs.start + len(passages) * np.arange(len(runs.start), dtype=np.uint32)
        return runs._replace(start=start, rows=rows), passages

    def _sortings(self, layout: Layout) -> list[_Sorting]:
        def sorting(items: Integers) -> _Sorting:
            reduced, kind = np.unique(layout.reduced[items], axis=1, return_inverse=True)
            return _Sorting(reduced.astype(np.int64), np.resize(kind, layout.width))

        return [sorting(items) for items in self._members]

    def _prepared(
        self, layout: Layout, probabilities: Floats, weights: Floats
    ) -> Callable[..., Sums]:
        size, sortings = self._responses(layout, probabilities), self._once(self._sortings, layout)
        responses = probabilities[:size].reshape(2, len(self._nodes), -1)
        logs = np.log(responses.clip(1e-100))
        # (wrong or right, items, nodes, kinds)
        by_item = [logs[:, :, own.reduced].swapaxes(1, 2) for own in sortings]

        def expect(chunk: Chunk, out: Any = UNWANTED) -> Sums:
            (runs, passages), (group, first, last) = self._parts[chunk], chunk
            table = new_table(passages[-1].rows.stop, layout.width)
            tabulate(responses[:, 0].ravel(), layout.reduced, runs, table)
            posteriors = []
            for (rows, answers), own, terms in zip(passages, sortings, by_item, strict=True):
                loglik, posterior = self._integrated(answers, terms)
                table[rows] = loglik[:, own.kind]
                posteriors.append(posterior)
            counts, alone = np.zeros(len(probabilities)), np.zeros(responses[:, 0].shape)
            persons = runs, table, weights[first:last], 0, last - first
            llf, tally = self._expect(layout, probabilities, group, persons, alone, counts, out)
            if out is not UNWANTED:
                return llf, counts
            by_node = counts[:size].reshape(responses.shape)
            by_node += alone[:, None] * self._nodes[:, None]
            for (rows, answers), own, posterior in zip(passages, sortings, posteriors, strict=True):
                kinds = own.kind[:, None] == np.arange(own.reduced.shape[1])
                posterior *= (tally[rows] @ kinds)[:, None]
                found = answers.T @ posterior.reshape(len(answers), -1)
                found = found.reshape(2, len(own.reduced), *posterior.shape[1:]).swapaxes(1, 2)
                np.add.at(by_node.T, own.reduced.T, found.T)
            return llf, counts

        return expect

    def _integrated(self, answers: Flags, logs: Floats) -> tuple[Floats, Floats]:
        """Log-likelihoods (rows, kinds), and the posteriors of the nodes (rows, nodes, kinds)."""
        joint = (answers @ logs.reshape(answers.shape[1], -1)).reshape(-1, *logs.shape[2:])
        peak = joint.max(axis=(1, 2), keepdims=True)
        joint = np.exp((joint - peak).clip(-600)) * self._nodes[:, None]
        total = np.ones(len(self._nodes)) @ joint  # far quicker than a sum over that axis
        return np.log(total) + peak[:, 0], joint / total[:, None]
