"""Persons who share a posterior, counted once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.kernels.hashing import hash_rows


class Pooled(NamedTuple):
    """The distinct response patterns of a sample."""

    y: NDArray[np.int8]  # (patterns, times, items)
    keys: NDArray[np.uint64]  # (patterns,) a hash of the responses alone
    counts: Floats  # (patterns,) of persons, or the sum of their weights
    of_person: NDArray[np.intp]  # (persons,)


def pool(
    y: NDArray[np.int8],
    scoring: NDArray[Any] | None = None,
    weights: Floats | None = None,
) -> Pooled:
    """Pool equal responses or, given a Q-matrix to score by, equal sum scores (Rasch)."""
    persons, times, items = y.shape
    random = np.random.PCG64(0).random_raw
    zero, one = random((times, items, 2)).transpose(2, 0, 1)
    per_point = one - zero
    if scoring is not None:
        per_point = random((times, scoring.shape[1])) @ scoring.T.astype(np.uint64)
    scores = np.arange(y.max(initial=1) + 1, dtype=np.uint64)
    keys = np.empty(persons, np.uint64)
    flat = np.require(y.reshape(persons, times * items), np.int8, ["C", "W"])
    hash_rows(flat, zero.reshape(-1, 1) + per_point.reshape(-1, 1) * scores, keys)
    keys, of_person = np.unique(keys, return_inverse=True)
    example = np.empty(len(keys), np.intp)
    example[of_person] = np.arange(persons)
    counts = np.bincount(of_person, weights).astype(float)
    return Pooled(flat[example].reshape(-1, times, items), keys, counts, of_person)


def by_booklet(patterns: Pooled) -> Pooled:
    """With those who answered the same items side by side, so that they skip the same ones."""
    if patterns.y.min(initial=0) >= 0:
        return patterns
    booklet = pool(patterns.y.clip(max=0)).of_person
    order = booklet.argsort(kind="stable")
    y, keys, counts, of_person = patterns
    return Pooled(y[order], keys[order], counts[order], order.argsort()[of_person])
