"""The M step of a latent-class model: the best probabilities for given expected counts.

An item on m skills has 2^m groups, numbered by their bits. A saturated item takes each group's
share of right answers, pooled by isotonic regression if it must be monotone. An additive item has
link(p) = intercept + effects @ bits. The layout of the vectors is that of `kernels.classes`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel

Array = NDArray[Any]

BOUND = 1e-4  # success probabilities stay this far from 0 and 1
SATURATED, IDENTITY, LOGIT, LOG = range(4)


@kernel
def _isotonic(wrong: Array, right: Array, bits: int, p: Array) -> None:
    """Weighted isotonic regression of `p` on the lattice of subsets, exactly, in place.

    A block splits at its mean. Surplus flows up the lattice into deficits; what the remaining
    surplus can reach is the upper part of the split (a minimum cut).
    """
    size = len(p)
    labels, work = np.zeros((3, size), np.int64), np.zeros((bits + 1, size))
    block, came_by, queue, surplus = labels[0], labels[1], labels[2], work[bits]
    current, blocks = 0, 1
    while current < blocks:
        weight, mean, members = 0.0, 0.0, 0
        for g in range(size):
            if block[g] == current:
                weight += wrong[g] + right[g]
                mean += right[g]
                members += 1
        mean /= weight
        for g in range(size):
            surplus[g] = right[g] - mean * (wrong[g] + right[g])
            for bit in range(bits):
                work[bit, g] = 0.0  # the flow into g along this bit
        while True:
            reached, head, sink = 0, 0, -1
            for g in range(size):
                came_by[g] = -1
                if block[g] == current and surplus[g] > 1e-14 * weight:
                    came_by[g], queue[reached] = bits, g
                    reached += 1
            while head < reached and sink < 0:
                g = queue[head]
                head += 1
                if surplus[g] < 0:
                    sink = g
                for bit in range(bits):
                    to = g ^ (1 << bit)
                    if block[to] == current and came_by[to] < 0 and (to > g or work[bit, g] > 0):
                        came_by[to], queue[reached] = bit, to
                        reached += 1
            if sink < 0:
                break
            amount, g = -surplus[sink], sink
            while came_by[g] < bits:
                source = g ^ (1 << came_by[g])
                if source > g:
                    amount = min(amount, work[came_by[g], source])
                g = source
            amount = min(amount, surplus[g])
            surplus[g] -= amount
            surplus[sink] += amount
            g = sink
            while came_by[g] < bits:
                source = g ^ (1 << came_by[g])
                work[came_by[g], max(g, source)] += amount if g > source else -amount
                g = source
        if 0 < reached < members:
            for k in range(reached):
                block[queue[k]] = blocks
            blocks += 1
        else:
            for g in range(size):
                if block[g] == current:
                    p[g] = mean
            current += 1


@kernel
def _link(p: float, link: int) -> float:
    return p if link == IDENTITY else np.log(p if link == LOG else p / (1 - p))


@kernel
def _vertex(v: int, g: int, bits: int) -> int:
    """Vertex v at group g. The vertices are 0, 1, each bit, and each bit's complement."""
    if v < 2:
        return v
    return g >> (v - 2) & 1 if v < bits + 2 else ~g >> (v - 2 - bits) & 1


@kernel
def _additive(wrong: Array, right: Array, bits: int, link: int, monotone: bool, p: Array) -> None:
    """Newton's method from `p`, in place.

    The additive functions within the bounds are the mixtures of the vertices (without the
    complements, the monotone ones). So a step is a quadratic programme on a simplex, which is
    solved by moving weight between pairs of vertices.
    """
    size = 2 + (bits if monotone else 2 * bits)
    low = _link(BOUND, link)
    span = _link(1 - BOUND, link) - low
    work = np.zeros((size + 3, size))
    hessian, gradient, mix, step = work[:size], work[size], work[size + 1], work[size + 2]
    base = _link(min(max(p[0], BOUND), 1 - BOUND), link)
    mix[1], used = (base - low) / span, 0.0
    for bit in range(bits):
        effect = (_link(min(max(p[1 << bit], BOUND), 1 - BOUND), link) - base) / span
        mix[2 + bit] = max(effect, 0.0)
        if effect < 0 and not monotone:
            mix[2 + bits + bit] = -effect
            mix[1] = max(mix[1] + effect, 0.0)
    for v in range(size):
        used += mix[v]
    mix[0] = max(1 - used, 0.0)
    for v in range(size):
        mix[v] /= max(used, 1.0)
    best, promised = -np.inf, np.inf
    for _ in range(60):
        value = 0.0
        for v in range(size + 1):
            for u in range(size):
                work[v, u] = 0.0
        for g in range(len(p)):
            eta = low
            for v in range(1, size):
                eta += span * (mix[v] + step[v]) * _vertex(v, g, bits)
            yes = eta if link == IDENTITY else np.exp(eta)
            p[g] = yes = yes / (1 + yes) if link == LOGIT else yes
            if promised < 1e-4:
                continue
            no = 1 - yes
            value += right[g] * np.log(yes) + wrong[g] * np.log(no)
            if link == IDENTITY:
                slope, curve = right[g] / yes - wrong[g] / no, right[g] / yes**2 + wrong[g] / no**2
            elif link == LOGIT:
                slope, curve = right[g] * no - wrong[g] * yes, (right[g] + wrong[g]) * yes * no
            else:
                slope, curve = right[g] - wrong[g] * yes / no, wrong[g] * yes / no**2
            for v in range(1, size):
                if _vertex(v, g, bits):
                    gradient[v] += span * slope
                    for u in range(1, size):
                        hessian[v, u] += span * span * curve * _vertex(u, g, bits)
        if promised < 1e-4:  # convergence is quadratic, so that step was the last that matters
            return
        if value < best:
            promised /= 2
            for v in range(size):
                step[v] /= 2
            continue
        best, promised = value, 0.0
        for v in range(size):
            mix[v], step[v] = mix[v] + step[v], 0.0
        for _ in range(100):
            gain = 0.0
            for v in range(1, size):
                for u in range(v):
                    slope = gradient[v] - gradient[u]
                    curve = max(hessian[v, v] + hessian[u, u] - 2 * hessian[v, u], 1e-12)
                    move = min(max(slope / curve, -mix[v] - step[v]), mix[u] + step[u])
                    if move != 0:
                        gain += move * (slope - move * curve / 2)
                        step[v] += move
                        step[u] -= move
                        for w in range(size):
                            gradient[w] -= move * (hessian[v, w] - hessian[u, w])
            promised += gain
            if gain <= 1e-5 * promised + 1e-14:
                break


@kernel
def maximise(
    counts: Array, theta: Array, first: Array, link: int, monotone: bool, width: int
) -> Array:
    """The next `theta`. Item j has the groups from first[j] to first[j + 1]."""
    groups = first[-1]
    out, seen = np.empty(len(theta)), np.empty(len(theta))
    for k in range(len(theta)):
        # Without data an estimate stays where it is, and none that is possible underflows to 0.
        seen[k] = counts[k] + 1e-9 * theta[k] + (1e-25 if theta[k] > 0 else 0.0)
    for j in range(len(first) - 1):
        begin, end = first[j], first[j + 1]
        bits, ordered = 0, True
        while 1 << bits < end - begin:
            bits += 1
        additive = link != SATURATED and bits > 1
        for g in range(begin, end):
            right = seen[groups + g]
            out[groups + g] = theta[groups + g] if additive else right / (seen[g] + right)
            for bit in range(bits):
                ordered &= out[groups + begin + ((g - begin) & ~(1 << bit))] <= out[groups + g]
        if additive or (monotone and not ordered):
            shifted = slice(groups + begin, groups + end)
            if additive:
                _additive(seen[begin:end], seen[shifted], bits, link, monotone, out[shifted])
            else:
                _isotonic(seen[begin:end], seen[shifted], bits, out[shifted])
    for g in range(groups):
        out[groups + g] = min(max(out[groups + g], BOUND), 1 - BOUND)
        out[g] = 1 - out[groups + g]
    for row in range(2 * groups, len(theta), width):
        mass = 1e-300
        for k in range(row, row + width):
            mass += seen[k]
        for k in range(row, row + width):
            out[k] = seen[k] / mass
    return out


@kernel(fastmath=True)
def quasi_newton(
    theta: Array, em: Array, counts: Array, groups: int, width: int, memory: Array, known: int
) -> Any:
    """An L-BFGS direction from `theta`, with the EM step to `em` in the place of the gradient.

    It works on square roots of probabilities, where the complete-data information is the size of
    each distribution's sample, and where a probability of 0 is an ordinary optimum. `memory`
    (2, depth, parameters) is a ring of past roots and EM steps, of which `known` were stored.

    Returns the roots, the direction, the sample sizes, and about what the EM step would gain.
    """
    n, depth = len(theta), memory.shape[1]
    roots, steps = memory[0], memory[1]
    size, direction, work = np.empty(n), np.empty(n), np.zeros((2, depth))
    for g in range(groups):
        size[g] = size[groups + g] = counts[g] + counts[groups + g]
    for row in range(2 * groups, n, width):
        mass = 0.0
        for k in range(row, row + width):
            mass += counts[k]
        for k in range(row, row + width):
            size[k] = mass
    now, promised, scale = known % depth, 0.0, 0.0
    for k in range(n):
        roots[now, k] = np.sqrt(theta[k])
        direction[k] = steps[now, k] = np.sqrt(em[k]) - roots[now, k]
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
    return roots[now], direction, size, promised
