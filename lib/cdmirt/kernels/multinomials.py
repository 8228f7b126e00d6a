"""Probabilities that are products of the entries of some multinomial distributions.

`factors[k]` lists the parameters whose product is probability k; a negative entry is no factor.
Distribution b is the parameters from first[b] to first[b + 1].
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel

Array = NDArray[Any]


@kernel(forceinline=True)
def smoothed(count: float, now: float) -> float:
    """Without data an estimate stays where it is, and none underflows to 0."""
    return count + 1e-9 * now + 1e-25


@kernel
def products(factors: Array, parameters: Array) -> Array:
    probabilities = np.empty(len(factors))
    for k in range(len(factors)):
        product = 1.0
        for f in range(factors.shape[1]):
            if factors[k, f] >= 0:
                product *= parameters[factors[k, f]]
        probabilities[k] = product
    return probabilities


@kernel
def uses(factors: Array, counts: Array, size: int) -> Array:
    """How often each of `size` parameters is a factor in these counts."""
    used = np.zeros(size)
    for k in range(len(factors)):
        for f in range(factors.shape[1] if counts[k] else 0):
            if factors[k, f] >= 0:
                used[factors[k, f]] += counts[k]
    return used


@kernel
def proportions(factors: Array, first: Array, counts: Array, parameters: Array) -> Array:
    """The M step: each parameter's share of the uses of its distribution."""
    new = uses(factors, counts, len(parameters))
    for b in range(len(first) - 1):
        mass = 0.0
        for k in range(first[b], first[b + 1]):
            new[k] = smoothed(new[k], parameters[k])
            mass += new[k]
        for k in range(first[b], first[b + 1]):
            new[k] /= mass
    return new
