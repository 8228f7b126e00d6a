"""From the table of `kernels.runs` to each record's log-likelihoods, and from its posterior back.

A tile is four vectors, which stay in registers. Both loops are compiled three times, so that none
pays for the others: for a table of tiles, for rows of one vector, and for any other rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel, subroutine
from cdmirt.kernels.lanes import LANES, larger, largest, load, spread, store
from cdmirt.kernels.runs import SPAN, TILE, Runs

Array = NDArray[Any]

_ONE = np.uint64(1)  # an unsigned index needs no check for being negative
_TILED = 0  # in the place of the width of the table
_inlined = kernel(forceinline=True, _nrt=False)


@_inlined
def _plus(tile: Any, array: Array, at: int, scale: Any) -> Any:
    return (
        tile[0] + scale * load(array, at),
        tile[1] + scale * load(array, at + LANES),
        tile[2] + scale * load(array, at + 2 * LANES),
        tile[3] + scale * load(array, at + 3 * LANES),
    )


@_inlined
def _put(array: Array, at: int, tile: Any) -> None:
    for i in range(4):
        store(array, at + i * LANES, tile[i])


@_inlined
def _place(runs: Runs, k: Any, c: int, stride: int) -> int:
    """Where the tile of runs.rows[k] that begins at class c lies in the table."""
    row = runs.rows[k]
    return runs.tiles[row, np.uint64(c // TILE)] * TILE if stride == _TILED else row * stride + c


@_inlined
def _gather(tile: Any, table: Array, runs: Runs, first: int, end: int, c: int, stride: int) -> Any:
    """`tile`, plus the tile at class c of each of runs.rows[first:end]."""
    k = np.uint64(first)
    while k < end:  # not `for`, which LLVM would unroll for longer loops than these
        tile = _plus(tile, table, _place(runs, k, c, stride), spread(1.0))
        k += _ONE
    return tile


@_inlined
def _scatter(
    tile: Any, tally: Array, runs: Runs, first: int, end: int, c: int, stride: int
) -> None:
    """The reverse: add `tile` to each of those."""
    k = np.uint64(first)
    while k < end:
        at = _place(runs, k, c, stride)
        _put(tally, at, _plus(tile, tally, at, spread(1.0)))
        k += _ONE


@_inlined
def _sum(
    table: Array, runs: Runs, first: int, records: int, joint: Array, peak: Array, stride: int
) -> None:
    start, changing = runs.start[first:], runs.changing[first:]
    width, zero = stride or joint.shape[1], spread(-0.0)  # adding this zero costs nothing
    nothing = steady = zero, zero, zero, zero
    for r in range(records):
        top, c, end = spread(-np.inf), 0, start[r + 1]
        middle = changing[r] if stride == _TILED else start[r]
        while c + TILE <= width:
            if stride == _TILED and c % SPAN == 0:
                steady = _gather(nothing, table, runs, start[r], middle, c, stride)
            tile = _gather(steady, table, runs, middle, end, c, stride)
            _put(joint, r * width + c, tile)
            top = larger(top, larger(larger(tile[0], tile[1]), larger(tile[2], tile[3])))
            c += TILE
        while c < width:  # after a table's tiles there is only padding
            loglik, k = top if stride == _TILED else zero, np.uint64(start[r])
            while k < end and stride != _TILED:
                loglik += load(table, runs.rows[k] * width + c)
                k += _ONE
            store(joint, r * width + c, loglik)
            top = larger(top, loglik)
            c += LANES
        peak[r] = largest(top)


@_inlined
def _share(
    tally: Array, runs: Runs, first: int, records: int, joint: Array, mass: Array, stride: int
) -> None:
    start, changing = runs.start[first:], runs.changing[first:]
    width, zero = stride or joint.shape[1], spread(-0.0)
    nothing = steady = zero, zero, zero, zero
    for r in range(records):
        scale, c, end = spread(1 / mass[r]), 0, start[r + 1]
        middle = changing[r] if stride == _TILED else start[r]
        while c + TILE <= width:
            tile = _plus(nothing, joint, r * width + c, scale)
            _put(joint, r * width + c, tile)
            if stride == _TILED:
                steady = _plus(steady, joint, r * width + c, spread(1.0))
                if (c + TILE) % SPAN == 0 or c + 2 * TILE > width:
                    _scatter(steady, tally, runs, start[r], middle, c, stride)
                    steady = nothing
            _scatter(tile, tally, runs, middle, end, c, stride)
            c += TILE
        while c < width and stride != _TILED:
            share, k = load(joint, r * width + c) * scale, np.uint64(start[r])
            store(joint, r * width + c, share)
            while k < end:
                at = runs.rows[k] * width + c
                store(tally, at, load(tally, at) + share)
                k += _ONE
            c += LANES


@subroutine
def log_likelihoods(
    table: Array, runs: Runs, first: int, records: int, joint: Array, peak: Array
) -> None:
    """Put those of the records from `first` on in `joint`, and the largest of each in `peak`."""
    if len(runs.tiles):
        _sum(table, runs, first, records, joint, peak, _TILED)
    elif table.shape[1] == LANES:
        _sum(table, runs, first, records, joint, peak, LANES)
    elif table.shape[1] > LANES:
        _sum(table, runs, first, records, joint, peak, table.shape[1])


@subroutine
def tally_posteriors(
    tally: Array, runs: Runs, first: int, records: int, joint: Array, mass: Array
) -> None:
    """Divide `joint` by `mass`, and add it to the rows of each record's responses."""
    if len(runs.tiles):
        _share(tally, runs, first, records, joint, mass, _TILED)
    elif tally.shape[1] == LANES:
        _share(tally, runs, first, records, joint, mass, LANES)
    elif tally.shape[1] > LANES:
        _share(tally, runs, first, records, joint, mass, tally.shape[1])
