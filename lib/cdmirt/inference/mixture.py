"""A model as a finite mixture, which is all that the fit statistics need to know of it.

Given a node (a class, a path or a quadrature point), responses to the cells are independent. A
cell is an item at a time. Responses are (persons, cells), and negative where missing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray
from scipy.special import softmax

from cdmirt.arrays import Flags, Floats
from cdmirt.kernels.threads import chunks

Cells = NDArray[np.intp]

STEP = 1e-7  # of forward differences in double precision


class Slopes(NamedTuple):
    """A mixture's derivatives. There is an entry for each cell that a parameter moves."""

    parameter: Cells  # (entries,)
    cell: Cells  # (entries,)
    success: Floats  # (entries, nodes)
    weights: Floats  # (parameters, nodes)

    def where(self, kept: Flags) -> Slopes:
        """With only these entries."""
        return Slopes(self.parameter[kept], self.cell[kept], self.success[kept], self.weights)

    def of_one_item(self, item: Cells) -> Flags:
        """(entries,) those whose parameter moves no other item. `item` is each cell's."""
        pairs = np.unique(np.c_[self.parameter, item[self.cell]], axis=0)
        return np.bincount(pairs[:, 0])[self.parameter] == 1


class Group(NamedTuple):
    """Persons who share a distribution of the skills."""

    y: NDArray[Any]  # (persons, cells)
    rows: NDArray[np.intp]  # (persons,) positions in the whole sample
    success: Floats  # (nodes, cells)
    weights: Floats  # (nodes,)
    slopes: Callable[[], Slopes]  # which not every statistic needs


def linked(y: NDArray[Any]) -> Iterator[tuple[NDArray[np.intp], Cells]]:
    """The persons and cells of each part of the design that shares no cell with the rest.

    A person's part is fixed by their first item, so no routing can select them into it.
    """
    together = np.zeros((y.shape[1],) * 2, "f")
    for rows in chunks(len(y), 8192):
        seen = (y[rows] >= 0).astype("f")
        together += seen.T @ seen
    part = scipy.sparse.csgraph.connected_components(together > 0, directed=False)[1]
    for label in np.unique(part[together.diagonal() > 0]):
        cells = np.flatnonzero(part == label)
        yield np.flatnonzero((y[:, cells] >= 0).any(axis=1)), cells


def inside(probabilities: Floats) -> Floats:
    """Keep probabilities off 0 and 1, where variances vanish."""
    return probabilities.clip(1e-9, 1 - 1e-9)


def nudged(x: Floats) -> Iterator[Floats]:
    """`x` with each entry in turn a `STEP` larger."""
    for i in range(len(x)):
        moved = x.copy()
        moved[i] += STEP
        yield moved


def posteriors(y: NDArray[Any], success: Floats, weights: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of persons, with their posterior probabilities of the nodes."""
    logs = np.log(inside(np.c_[success, 1 - success])).T
    prior = np.log(weights.clip(1e-300))
    for rows in chunks(len(y), 2**21 // max(logs.shape) + 1):
        answers = np.c_[y[rows] == 1, y[rows] == 0].astype(float)
        yield rows, softmax(answers @ logs + prior, axis=1)


def span(columns: Floats, most: int, tolerance: float = 1e-5) -> Floats:
    """An orthonormal basis of at most `most` vectors for what the columns reach, noise apart."""
    lengths = np.linalg.norm(columns, axis=0)
    moving = lengths > 1e-7 * lengths.max(initial=0)
    scaled = columns[:, moving] / lengths[moving]
    squares, axes = np.linalg.eigh(scaled.T @ scaled)  # far quicker than the SVD of long columns
    kept = np.flatnonzero(squares > tolerance**2)[::-1][:most]
    return scaled @ (axes[:, kept] / np.sqrt(squares[kept]))
