"""Quasi-Newton acceleration of EM, for any model that is a set of multinomial probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel

Array = NDArray[Any]


@kernel(fastmath=True)
def quasi_newton(
    now: Array, em: Array, counts: Array, multinomial: Array, memory: Array, known: int
) -> Any:
    """An L-BFGS direction from `now`, with the EM step to `em` in the place of the gradient.

    It works on square roots of probabilities, where the complete-data information is the size of
    each `multinomial`'s sample, and where a probability of 0 is an ordinary optimum. `memory`
    (2, depth, probabilities) is a ring of past roots and EM steps, of which `known` were stored.

    Returns the roots, the direction, the sample sizes, and about what the EM step would gain.
    """
    n, depth = len(now), memory.shape[1]
    roots, steps = memory[0], memory[1]
    size, direction, totals, work = np.empty(n), np.empty(n), np.zeros(n), np.zeros((2, depth))
    for k in range(n):
        totals[multinomial[k]] += counts[k]
    for k in range(n):
        size[k] = totals[multinomial[k]]
    slot, promised, scale = known % depth, 0.0, 0.0
    for k in range(n):
        roots[slot, k] = np.sqrt(now[k])
        direction[k] = steps[slot, k] = np.sqrt(em[k]) - roots[slot, k]
        promised += 2 * size[k] * direction[k] ** 2
    pairs = min(known, depth - 1)
    for age in range(pairs):
        new, old = (known - age) % depth, (known - age - 1) % depth
        curve, along, change = 0.0, 0.0, 0.0
        for k in range(n):
            s, y = roots[new, k] - roots[old, k], steps[old, k] - steps[new, k]
            curve += size[k] * s * y
            along += size[k] * s * direction[k]
            change += size[k] * y * y
        if curve > 1e-30:
            work[0, age], work[1, age] = 1 / curve, along / curve
            scale = scale if scale > 0 else curve / change
            for k in range(n):
                direction[k] -= work[1, age] * (steps[old, k] - steps[new, k])
    for k in range(n):
        direction[k] *= scale if scale > 0 else 1.0
    for age in range(pairs - 1, -1, -1):
        new, old = (known - age) % depth, (known - age - 1) % depth
        along = 0.0
        for k in range(n):
            along += size[k] * (steps[old, k] - steps[new, k]) * direction[k]
        weight = work[1, age] - work[0, age] * along
        for k in range(n):
            direction[k] += weight * (roots[new, k] - roots[old, k])
    return roots[slot], direction, size, promised
