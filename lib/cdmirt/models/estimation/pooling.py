"""Persons who share a posterior, counted once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.hashing import hash_rows


class Pooled(NamedTuple):
    """The distinct response patterns of a sample."""

    y: NDArray[np.int8]  # (patterns, times, items)
    keys: NDArray[np.uint64]  # (patterns,) a hash of the responses alone
    counts: NDArray[np.float64]  # (patterns,)
    of_person: NDArray[np.intp]  # (persons,)


def pool(y: NDArray[np.int8], scoring: NDArray[Any] | None = None) -> Pooled:
    """Pool equal responses or, given a Q-matrix to score by, equal sum scores (Rasch)."""
    persons, times, items = y.shape
    random = np.random.PCG64(0).random_raw
    codes = random((times, items, 2))
    if scoring is not None:
        per_point = random((times, scoring.shape[1]))
        codes[..., 1] = codes[..., 0] + per_point @ scoring.T.astype(np.uint64)
    keys = np.empty(persons, np.uint64)
    flat = np.require(y.reshape(persons, times * items), np.int8, ["C", "W"])
    hash_rows(flat, codes.reshape(-1, 2), keys)
    keys, of_person, counts = np.unique(keys, return_inverse=True, return_counts=True)
    example = np.empty(len(keys), np.intp)
    example[of_person] = np.arange(persons)
    return Pooled(flat[example].reshape(-1, times, items), keys, counts.astype(float), of_person)
