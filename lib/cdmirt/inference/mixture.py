"""A model as a finite mixture, which is all that the fit statistics need to know of it.

Given a node (a class, a path or a quadrature point), responses to the cells are independent. A
cell is an item at a time. Responses are (persons, cells), and negative where missing.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray
from scipy.special import softmax

from cdmirt.kernels.threads import chunks

Floats = NDArray[np.float64]
Cells = NDArray[np.intp]
Nodes = Callable[[Floats], tuple[Floats, Floats]]  # to success (nodes, cells) and weights (nodes,)

STEP = 1e-7  # of forward differences in double precision


class Group(NamedTuple):
    """Persons who share a distribution of the skills."""

    y: NDArray[Any]  # (persons, cells)
    nodes: Nodes
    rows: NDArray[np.intp]  # (persons,) positions in the whole sample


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


def slopes(nodes: Nodes, x: Floats) -> Iterator[tuple[Cells, Floats, Floats]]:
    """For each parameter: the cells it moves, and the derivatives of those and of the weights."""
    success, weights = nodes(x)
    for new_success, new_weights in map(nodes, nudged(x)):
        moved = np.flatnonzero((new_success != success).any(axis=0))
        change = new_success[:, moved] - success[:, moved]
        yield moved, change / STEP, (new_weights - weights) / STEP


def posteriors(y: NDArray[Any], success: Floats, weights: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of persons, with their posterior probabilities of the nodes."""
    logs = np.log(inside(np.c_[success, 1 - success])).T
    prior = np.log(weights.clip(1e-300))
    for rows in chunks(len(y), 2**21 // max(logs.shape) + 1):
        answers = np.c_[y[rows] == 1, y[rows] == 0].astype(float)
        yield rows, softmax(answers @ logs + prior, axis=1)


def own_slopes(
    derivatives: Iterable[tuple[Cells, Floats, Floats]], items: int
) -> dict[int, tuple[Cells, Floats]]:
    """The `slopes` of the parameters that move one item only, by their position."""
    return {
        k: (moved, slope)
        for k, (moved, slope, _) in enumerate(derivatives)
        if len(set(moved % items)) == 1
    }


def span(columns: Floats, most: int, tolerance: float = 1e-5) -> Floats:
    """An orthonormal basis of at most `most` vectors for what the columns reach, noise apart."""
    lengths = np.linalg.norm(columns, axis=0)
    moving = lengths > 1e-7 * lengths.max(initial=0)
    basis, sizes, _ = np.linalg.svd(columns[:, moving] / lengths[moving], full_matrices=False)
    return basis[:, : min(most, int((sizes > tolerance).sum()))]
