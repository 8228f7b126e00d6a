"""Maximum likelihood for latent classes: accelerated EM, from several starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.responses import Responses
from cdmirt.kernels.class_items import SATURATED, maximise
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import LINKS, Layout, Parameters, Rule, allowed_moves, padded
from cdmirt.models.model import Floats, Seed


class Climb(NamedTuple):
    """Where a run of EM ended."""

    llf: float
    theta: Floats
    iterations: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Problem:
    """One model on one data set."""

    evidence: Evidence
    layout: Layout
    monotone: bool
    group: NDArray[np.uint32]  # (items, classes)

    def expect(self, theta: Floats) -> tuple[float, Floats]:
        return self.evidence.expect(theta, self.group, self.layout.groups)

    def maximise(self, counts: Floats, theta: Floats) -> Floats:
        link, width = LINKS.get(self.layout.rule, SATURATED), padded(self.group.shape[1])
        return maximise(counts, theta, self.layout.first, link, self.monotone, width)

    def climb(self, theta: Floats, tolerance: float, limit: int, rival: float = -np.inf) -> Climb:
        """SQUAREM (Varadhan & Roland, 2008) on the square roots of the probabilities."""
        llf, counts = self.expect(theta)
        iterations, reach, calm = 1, 4.0, 0
        while iterations < limit:
            once = self.maximise(counts, theta)
            llf_once, counts = self.expect(once)
            twice = self.maximise(counts, once)
            root, middle = np.sqrt(theta), np.sqrt(once)
            step = middle - root
            bend = np.sqrt(twice) - middle - step
            length = min(max(np.sqrt((step @ step) / (bend @ bend + 1e-300)), 1.0), reach)
            leap = (root + 2 * length * step + length**2 * bend) ** 2
            leap = maximise(
                leap, twice, self.layout.first, SATURATED, False, padded(self.group.shape[1])
            )
            theta = self.maximise(self.expect(leap)[1], twice)
            new, counts = self.expect(theta)
            iterations += 3
            if new < llf_once:
                theta, reach = twice, max(length / 4, 1.0)
                new, counts = self.expect(theta)
                iterations += 1
            elif length == reach:
                reach *= 4
            gain, llf = new - llf, new
            calm = calm + 1 if gain < tolerance else 0
            if calm == 2 or llf + 10 + 30 * gain < rival:
                break
        return Climb(llf, theta, iterations, calm == 2)


def draw_start(layout: Layout, right: Floats, rng: np.random.Generator | None) -> Floats:
    """Items that discriminate around their share of right answers; at random, given `rng`."""
    size = 2**layout.skills
    moves = allowed_moves(layout.skills) if layout.times > 1 else np.empty((0, 0))
    shift, initial, transition = 2 * layout.level - 1, np.ones(size), 1.0 * moves
    if rng is not None:
        shift = shift * rng.uniform(0.5, 2, len(right))[layout.item_of]
        shift += rng.uniform(-0.5, 0.5, layout.groups) + rng.uniform(-0.5, 0.5)
        initial, transition = rng.gamma(2, size=size), moves * rng.gamma(2, size=moves.shape)
    transition += np.diag(transition.sum(axis=1))
    transition /= transition.sum(axis=1, keepdims=True)
    odds = (right / (1 - right))[layout.item_of] * np.exp(shift)
    return layout.pack(odds / (1 + odds), initial / initial.sum(), transition)


def share_right(evidence: Evidence) -> Floats:
    """(items,) the share of right answers, kept off 0 and 1."""
    items = evidence.y.shape[2]
    latent = np.zeros(8 if evidence.times == 1 else 72)
    latent[:9:8] = 1
    theta = np.concatenate([np.ones(2 * items), latent])
    counts = evidence.expect(theta, np.arange(items, dtype=np.uint32)[:, None], items)[1]
    return (counts[items : 2 * items] + 1) / (counts[:items] + counts[items : 2 * items] + 2)


def _embed(theta: Floats, inner: Layout, outer: Layout) -> Floats:
    """The same probabilities, as those of a model that contains theirs."""
    success, initial, transition = inner.unpack(theta)
    wider = np.empty(outer.groups)
    wider[outer.group] = success[inner.group]
    return outer.pack(wider, initial, transition)


def estimate(
    data: Responses,
    layout: Layout,
    monotone: bool,
    nested: Sequence[tuple[Rule, bool]],
    starts: int,
    tolerance: float,
    limit: int,
    seed: Seed,
) -> tuple[Parameters, Climb]:
    """The best of several starts, and of climbs from any nested model that does better.

    The nested models run from the very starts that their own fits would use.
    """
    evidence = Evidence(data.y, layout.class_group.shape[1], pooled=True)
    right = share_right(evidence)
    entropy = np.random.default_rng(seed).integers(2**63)

    def starting_points(problem: Problem) -> Iterator[Floats]:
        for start in range(starts):
            rng = np.random.default_rng([entropy, start]) if start else None
            theta = draw_start(problem.layout, right, rng)
            yield problem.maximise(100 * theta, theta)

    own = Problem(evidence, layout, monotone, layout.class_group)
    best = Climb(-np.inf, np.empty(0), 0, False)
    for rule, ordered in [(layout.rule, monotone), *nested]:
        inner = layout if rule == layout.rule else Layout(layout.blueprint, rule)
        problem = Problem(evidence, inner, ordered, inner.class_group)
        for theta in starting_points(problem):
            run = problem.climb(theta, tolerance, limit, best.llf)
            if run.llf > best.llf and (rule, ordered) != (layout.rule, monotone):
                run = own.climb(_embed(run.theta, inner, layout), tolerance, limit)
            if run.llf > best.llf:
                best = run
    return Parameters(layout.blueprint, *layout.unpack(best.theta)), best
