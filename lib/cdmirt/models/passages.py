"""Passage effects, in either family: a standard normal for each passage, time and person."""

import numpy as np
import scipy  # scipy.stats is slow to load, and this way waits until it is used
from scipy.special import ndtri

from cdmirt.arrays import Floats, Integers
from cdmirt.data.blueprint import Blueprint

_POINTS = 2**14  # about, in a mixture


def passage_of(blueprint: Blueprint) -> Integers:
    """(steps,) positions in `blueprint.passages`, and -1 for an item that stands alone."""
    positions = np.full(len(blueprint.items), -1)
    for position, items in enumerate(blueprint.passages.values()):
        positions[items] = position
    return positions[blueprint.step_of[0]]


def crossed(weights: Floats, effects: int) -> tuple[Integers, Floats, Floats]:
    """Split a mixture's nodes, so that responses are independent within the parts.

    A node gets a net of Sobol points, of a size that suits its weight. Returns each part's node,
    its share of that node, and its standard normal effects (parts, effects).
    """
    fewest = np.clip(_POINTS // (4 * len(weights)), 1, 256)
    sizes = 1 << np.log2((_POINTS * weights).clip(fewest)).round().astype(int)
    order = np.argsort(-sizes, kind="stable")  # so that each net begins at a multiple of its size
    node = order.repeat(sizes[order])
    points = scipy.stats.qmc.Sobol(effects, seed=0).random_base2((len(node) - 1).bit_length())
    return node, 1 / sizes[node], ndtri(points[: len(node)].clip(1e-9))
