"""Log-likelihoods of responses in each latent class, as sums of a few rows of one table.

A *record* is one person at one time. Records share runs of responses. Row 2j + y of the table holds
log P(y | class) for item j, and each later row is an earlier row plus one of those. Expected
counts flow back along the same sums. A missing response has no row, and costs nothing. Any rows
beyond these are the caller's to fill and to collect.

Classes are padded to `width`, a multiple of LANES. `reduced[j, c]` is the reduced pattern of class
c on item j. Probabilities and counts of responses are laid out as

    wrong (reduced patterns) | right (reduced patterns)

An item depends on few skills, so with many classes a row repeats itself. Such rows are cut into
*tiles* of TILE classes, and the table holds each distinct tile once. It is then the table of a
narrow test whose items are the distinct tiles of the real ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel
from cdmirt.kernels.lanes import LANES, load, store

Array = NDArray[Any]

TILE = 4 * LANES
SPAN = 4 * TILE  # classes; most rows repeat one tile all through each span


class Runs(NamedTuple):
    """Responses as rows of the table."""

    parent: Array  # (rows,) a row is its parent ...
    leaf: Array  # (rows,) ... plus this row of a single response
    start: Array  # (records + 1,)
    rows: Array  # record r is the sum of rows[start[r]:start[r + 1]]
    tiles: Array  # if not empty, the table is of tiles, and row k is the tiles in tiles[k]
    changing: Array  # from rows[changing[r]] on, the tiles of record r may change within a span


@kernel
def aligned(spare: Array, width: int) -> Array:
    """A table in an array that is LANES too long, placed so that no load spans two cache lines."""
    skip = LANES - np.int64(spare.ctypes.data) // 8 % LANES
    return spare[skip : skip + len(spare) - LANES].reshape((-1, width))


@kernel
def grow_runs(y: Array, item: int, used: int, most: int, parent: Array, leaf: Array) -> Any:
    """Add rows for the items from `item` on, until `most` are added. At most 3 * most + 6 are.

    Returns each record's row (-1 for no response), the next item and the rows now in use.
    """
    records, items = y.shape
    row = np.empty(records, np.int32)
    for r in range(records):
        row[r] = -1
    child = np.empty((len(parent), 2), np.int32)
    first_item, first_row = item, used
    while item < items and used - first_row + 2 * (item - first_item) <= most:
        for known in range(2 * first_item, 2 * item):
            child[known, 0] = child[known, 1] = -1
        for known in range(first_row, used):
            child[known, 0] = child[known, 1] = -1
        for r in range(records):
            answer, known = y[r, item], row[r]
            if answer < 0:
                continue
            if known < 0:
                row[r] = 2 * item + answer
                continue
            if child[known, answer] < 0:
                child[known, answer] = used
                parent[used], leaf[used] = known, 2 * item + answer
                used += 1
            row[r] = child[known, answer]
        item += 1
    return row, item, used


@kernel
def share_tiles(runs: Runs, items: int, tiles: Array, used: int, parent: Array, leaf: Array) -> int:
    """Fill `tiles` beyond the rows of single responses, which take up `used` distinct ones.

    A new tile is its `parent` plus its `leaf`. Returns the number now in use.
    """
    for row in range(2 * items, len(runs.parent)):
        first = used
        for k in range(tiles.shape[1]):
            parent[used], leaf[used] = tiles[runs.parent[row], k], tiles[runs.leaf[row], k]
            same = first
            while parent[same] != parent[used] or leaf[same] != leaf[used]:
                same += 1
            tiles[row, k] = same
            used += same == used
    return used


@kernel
def tabulate(responses: Array, reduced: Array, runs: Runs, table: Array) -> None:
    """Fill the table, (rows, width), from the probabilities of the `responses`."""
    items, classes = reduced.shape
    width, patterns = table.shape[1], len(responses) // 2
    logs = np.empty(len(responses))
    for k in range(len(responses)):
        logs[k] = np.log(max(responses[k], 1e-100))
    for row in range(2 * items):
        for c in range(classes):
            table[row, c] = logs[row % 2 * patterns + reduced[row // 2, c]]
        for c in range(classes, width):
            table[row, c] = table[row, 0]
    for row in range(2 * items, len(runs.parent)):
        parent, leaf = runs.parent[row] * width, runs.leaf[row] * width
        for c in range(0, width, LANES):
            store(table, row * width + c, load(table, parent + c) + load(table, leaf + c))


@kernel
def collect(tally: Array, reduced: Array, runs: Runs, counts: Array) -> None:
    """The reverse of `tabulate`: add counts by row and class to the `counts` of responses."""
    items, classes = reduced.shape
    width, patterns = tally.shape[1], len(counts) // 2
    for row in range(len(runs.parent) - 1, 2 * items - 1, -1):
        parent, leaf = runs.parent[row] * width, runs.leaf[row] * width
        for c in range(0, width, LANES):
            count = load(tally, row * width + c)
            store(tally, parent + c, load(tally, parent + c) + count)
            store(tally, leaf + c, load(tally, leaf + c) + count)
    for c in range(classes):
        for row in range(2 * items):
            counts[row % 2 * patterns + reduced[row // 2, c]] += tally[row, c]
