"""The M steps of items on binary skills: the best chances of success for expected counts.

An item on m skills has 2^m reduced patterns, numbered by their bits. A saturated item takes each
one's share of right answers, pooled by isotonic regression if it must be monotone. An additive item
has link(p) = intercept + effects @ bits. Counts are laid out as in `kernels.runs`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel
from cdmirt.kernels.multinomials import smoothed

Array = NDArray[Any]

BOUND = 1e-4  # success probabilities stay this far from 0 and 1
IDENTITY, LOGIT, LOG = range(3)


@kernel
def _isotonic(wrong: Array, right: Array, bits: int, p: Array) -> None:
    """Weighted isotonic regression of `p` on the lattice of subsets, exactly, in place.

    A block splits at its mean. Surplus flows up the lattice into deficits; what the remaining
    surplus can reach is the upper part of the split (a minimum cut). Each part then stays on its
    side of that mean, which keeps in order the patterns whose weight is lost in rounding.
    """
    size = len(p)
    labels, work = np.zeros((3, size), np.int64), np.zeros((bits + 3, size))
    block, came_by, queue, surplus = labels[0], labels[1], labels[2], work[bits]
    least, most = work[bits + 1], work[bits + 2]  # by block
    current, blocks, most[0] = 0, 1, 1.0
    while current < blocks:
        weight, mean, members = 0.0, 0.0, 0
        for g in range(size):
            if block[g] == current:
                weight += wrong[g] + right[g]
                mean += right[g]
                members += 1
        mean /= weight
        value = min(max(mean, least[current]), most[current])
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
            least[blocks], most[blocks], most[current] = value, most[current], value
            blocks += 1
        else:
            for g in range(size):
                if block[g] == current:
                    p[g] = value
            current += 1


@kernel
def _link(p: float, link: int) -> float:
    return p if link == IDENTITY else np.log(p if link == LOG else p / (1 - p))


@kernel
def _vertex(v: int, g: int, bits: int) -> int:
    """Vertex v at pattern g. The vertices are 0, 1, each bit, and each bit's complement."""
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
def _smoothed_counts(counts: Array, success: Array) -> Any:
    wrong, right = np.empty(len(success)), np.empty(len(success))
    for g in range(len(success)):
        wrong[g] = smoothed(counts[g], 1 - success[g])
        right[g] = smoothed(counts[len(success) + g], success[g])
    return wrong, right


@kernel(forceinline=True)
def _saturated(wrong: Array, right: Array, bits: int, monotone: bool, p: Array) -> None:
    ordered = True
    for g in range(len(p)):
        p[g] = right[g] / (wrong[g] + right[g])
        for bit in range(bits):
            ordered &= p[g & ~(1 << bit)] <= p[g]
    if monotone and not ordered:
        _isotonic(wrong, right, bits, p)


@kernel(forceinline=True)
def _keep_inside(p: Array) -> None:
    for g in range(len(p)):
        p[g] = min(max(p[g], BOUND), 1 - BOUND)


@kernel
def saturated_step(counts: Array, first: Array, bits: Array, monotone: bool, p: Array) -> None:
    """Update `p` for the items whose 2^bits reduced patterns begin at `first`."""
    wrong, right = _smoothed_counts(counts, p)
    for j in range(len(first)):
        own = slice(first[j], first[j] + (1 << bits[j]))
        _saturated(wrong[own], right[own], bits[j], monotone, p[own])
    _keep_inside(p)


@kernel
def additive_step(
    counts: Array, first: Array, bits: Array, link: int, monotone: bool, p: Array
) -> None:
    """As `saturated_step`, which an additive item on one skill is."""
    wrong, right = _smoothed_counts(counts, p)
    for j in range(len(first)):
        own = slice(first[j], first[j] + (1 << bits[j]))
        if bits[j] == 1:
            _saturated(wrong[own], right[own], 1, monotone, p[own])
        else:
            _additive(wrong[own], right[own], bits[j], link, monotone, p[own])
    _keep_inside(p)


@kernel
def wrong_and_right(success: Array) -> Array:
    """The probabilities of the responses. NumPy takes five times as long over so few."""
    responses = np.empty(2 * len(success))
    for g in range(len(success)):
        responses[g], responses[len(success) + g] = 1 - success[g], success[g]
    return responses
