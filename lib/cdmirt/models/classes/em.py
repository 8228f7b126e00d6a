"""Maximum likelihood for latent classes: accelerated EM, from several starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.responses import Responses
from cdmirt.kernels.class_items import SATURATED, maximise, quasi_newton
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import LINKS, Layout, Parameters, Rule, allowed_moves, padded
from cdmirt.models.model import Floats, Seed

_DEPTH = 16  # steps that the quasi-Newton method remembers
_SEED = 0.05  # persons put into a class to see whether it should grow


class Climb(NamedTuple):
    """Where a run of EM ended."""

    llf: float
    theta: Floats
    iterations: int
    converged: bool


def _reach(trail: list[float], hasty: bool) -> float:
    """A generous guess at what a run with these log-likelihoods so far may yet gain."""
    steps = 2 if hasty else 3
    if len(trail) <= steps:
        return np.inf
    gain = abs(trail[-1] - trail[-1 - steps])
    return 10 * gain + 10 * gain ** (1 / 3) if hasty else 30 * gain + 10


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

    def climb(
        self,
        theta: Floats,
        tolerance: float,
        limit: int,
        rival: float = -np.inf,
        hasty: bool = False,
    ) -> Climb:
        """EM, accelerated by quasi-Newton steps. It gives up once `rival` is out of reach.

        A step becomes pseudo-counts for an M step, which makes it meet every constraint. One that
        loses likelihood is shortened, and then replaced by the plain EM step.
        """
        if self.group.shape[1] > max(1024, 2 * len(self.evidence.y)):
            return self._climb_sparsely(theta, tolerance, limit, rival, hasty)
        shape = self.layout.groups, padded(self.group.shape[1])
        memory = np.empty((2, _DEPTH, len(theta)))
        llf, counts = self.expect(theta)
        trail, steps, known, revived_at = [llf], 1, 0, -np.inf
        while steps < limit:
            em = self.maximise(counts, theta)
            root, direction, size, promised = quasi_newton(theta, em, counts, *shape, memory, known)
            gain = llf - trail[-4] if len(trail) > 3 else np.inf
            if llf + _reach(trail, hasty) < rival:
                break
            leaps = [1.0, 0.25] if known else []
            if max(gain, promised) < tolerance:
                # A probability near 0 that should grow does so too slowly to show in the gain.
                dormant = (em > 1.01 * theta) & (theta * size < _SEED / 10) & (size > 1)
                if not dormant.any() or llf - revived_at < tolerance:
                    return Climb(llf, theta, steps, True)
                leaps, revived_at = [1.0, 0.25], llf
                direction, known, trail = np.sqrt(dormant * _SEED / (size + 1)), -1, []
            for leap in leaps:
                theta = self.maximise((root + leap * direction) ** 2 * size, em)
                (new, counts), steps = self.expect(theta), steps + 1
                if new >= llf:
                    known += 1
                    break
            else:
                theta, steps, known = em, steps + 1, int(not leaps and len(trail) > 1)
                new, counts = self.expect(theta)
            llf = new
            trail.append(llf)
        return Climb(llf, theta, steps, False)

    def _climb_sparsely(
        self, theta: Floats, tolerance: float, limit: int, rival: float, hasty: bool
    ) -> Climb:
        """With far more classes than persons, most end empty. So climb on a working set of them.

        Between climbs, an E step on all classes finds those that would raise the likelihood.
        """
        y, items, classes = self.evidence.y, 2 * self.layout.groups, self.group.shape[1]
        llf, counts = self.expect(theta)
        trail, steps, settled = [llf], 1, False
        while steps < limit and not settled and llf + _reach(trail, hasty) >= rival:
            theta, before = self.maximise(counts, theta), theta[items:][:classes]
            shares = theta[items:][:classes]
            growth = shares / (before + 1e-300)
            held, entering = np.argsort(-shares)[: len(y)], np.argsort(-growth)[: len(y) // 2]
            held, entering = (
                held[shares[held] * len(y) > _SEED / 10],
                entering[growth[entering] > 1],
            )
            active = np.union1d(held, entering)
            latent = np.zeros(padded(len(active)))
            latent[: len(active)] = np.maximum(shares[active], _SEED / 10 / len(y))
            narrow = replace(
                self,
                evidence=Evidence(y, len(active), self.evidence.weights),
                group=self.group.take(active, axis=1),
            )
            rough = max(tolerance, (llf - trail[-2]) / 100 if len(trail) > 1 else 10)
            start = np.concatenate([theta[:items], latent / latent.sum()])
            run = narrow.climb(start, rough, limit - steps)
            theta[:items], shares[:] = run.theta[:items], 1e-18
            shares[active] = run.theta[items:][: len(active)]
            llf, counts = self.expect(theta)
            steps += run.iterations + 1
            settled = run.converged and llf - trail[-1] < 10 * tolerance
            trail.append(llf)
        return Climb(llf, theta, steps, settled)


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
    nested: Sequence[Rule],
    starts: int,
    tolerance: float,
    limit: int,
    seed: Seed,
) -> tuple[Parameters, Climb]:
    """The best of several starts, and of climbs from any nested model that does better.

    The nested models run from the very starts that their own fits would use. A model's
    monotone form is nested in its free form.
    """
    evidence = Evidence.pooled(data.y, layout.class_group.shape[1])
    right = share_right(evidence)
    entropy = int(np.random.default_rng(seed).integers(2**63))
    best = Climb(-np.inf, np.empty(0), 0, False)
    own, hasty = Problem(evidence, layout, monotone, layout.class_group), starts == 1

    def attempt(problem: Problem, theta: Floats) -> Climb:
        nonlocal best
        run = problem.climb(theta, tolerance, limit, best.llf, hasty)
        if run.llf > best.llf:
            best = run
            if (problem.layout, problem.monotone) != (layout, monotone):
                best = own.climb(_embed(run.theta, problem.layout, layout), tolerance, limit)
                best = best._replace(iterations=run.iterations + best.iterations)
        return run

    for inner in [layout, *(Layout(layout.blueprint, rule) for rule in nested)]:
        free, bound = (Problem(evidence, inner, m, inner.class_group) for m in (False, True))
        for start in range(starts):
            rng = np.random.default_rng([entropy, start]) if start else None
            theta = draw_start(inner, right, rng)
            theta = bound.maximise(100 * theta, theta)
            if not monotone:
                llf, end, _, converged = attempt(free, theta)
                hopeless = not converged and llf < best.llf
                if hasty and (hopeless or np.allclose(bound.maximise(end, end), end)):
                    continue
            attempt(bound, theta)
    return Parameters(layout.blueprint, *layout.unpack(best.theta)), best
