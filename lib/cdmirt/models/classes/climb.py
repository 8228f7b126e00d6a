"""One run of accelerated EM for a latent-class model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.class_items import SATURATED, maximise, quasi_newton
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import LINKS, Layout, padded
from cdmirt.models.model import Floats

_DEPTH = 16  # steps that the quasi-Newton method remembers
_SEED = 0.05  # persons put into a class to see whether it should grow


class Climb(NamedTuple):
    """Where a run of EM ended."""

    llf: float
    theta: Floats
    iterations: int
    converged: bool


def _reach(trail: list[float]) -> float:
    """A generous guess at what a run with these log-likelihoods so far may yet gain."""
    gain = abs(trail[-1] - trail[-3]) if len(trail) > 2 else np.inf
    return 10 * gain + 10 * gain ** (1 / 3)


@dataclass(eq=False)
class Problem:
    """One model on one data set."""

    evidence: Evidence
    layout: Layout
    monotone: bool
    group: NDArray[np.uint32]  # (items, classes)
    strayed: bool = False  # whether an M step has left the monotone models

    def expect(self, theta: Floats) -> tuple[float, Floats]:
        return self.evidence.expect(theta, self.group, self.layout.groups)

    def maximise(self, counts: Floats, theta: Floats) -> Floats:
        link, width = LINKS.get(self.layout.rule, SATURATED), padded(self.group.shape[1])
        theta = maximise(counts, theta, self.layout.first, link, self.monotone, width)
        if not (self.monotone or self.strayed):
            self.strayed = self.layout.rises(theta[self.layout.groups :]).min() < 0
        return theta

    def climb(self, theta: Floats, tolerance: float, limit: int, rival: float = -np.inf) -> Climb:
        """EM, accelerated by quasi-Newton steps. It gives up once `rival` is out of reach.

        A step becomes pseudo-counts for an M step, which makes it meet every constraint. One that
        loses likelihood is shortened, and then replaced by the plain EM step.
        """
        if self.group.shape[1] > max(1024, 2 * len(self.evidence.y)):
            return self._climb_sparsely(theta, tolerance, limit, rival)
        shape = self.layout.groups, padded(self.group.shape[1])
        memory = np.empty((2, _DEPTH, len(theta)))
        llf, counts = self.expect(theta)
        trail, steps, known, revived_at = [llf], 1, 0, -np.inf
        while steps < limit:
            em = self.maximise(counts, theta)
            root, direction, size, promised = quasi_newton(theta, em, counts, *shape, memory, known)
            gain = llf - trail[-4] if len(trail) > 3 else np.inf
            if llf + _reach(trail) < rival:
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

    def _climb_sparsely(self, theta: Floats, tolerance: float, limit: int, rival: float) -> Climb:
        """With far more classes than persons, most end empty. So climb on a working set of them.

        Between climbs, an E step on all classes finds those that would raise the likelihood.
        """
        y, items, classes = self.evidence.y, 2 * self.layout.groups, self.group.shape[1]
        llf, counts = self.expect(theta)
        trail, steps, settled = [llf], 1, False
        while steps < limit and not settled and llf + _reach(trail) >= rival:
            theta, before = self.maximise(counts, theta), theta[items:][:classes]
            shares = theta[items:][:classes]
            growth = shares / (before + 1e-300)
            held, entering = np.argsort(-shares)[: len(y)], np.argsort(-growth)[: len(y) // 2]
            held = held[shares[held] * len(y) > _SEED / 10]
            active = np.union1d(held, entering[growth[entering] > 1])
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
            self.strayed |= narrow.strayed
            theta[:items], shares[:] = run.theta[:items], 1e-18
            shares[active] = run.theta[items:][: len(active)]
            llf, counts = self.expect(theta)
            steps += run.iterations + 1
            settled = run.converged and max(10 * rough, llf - trail[-1]) < 100 * tolerance
            trail.append(llf)
        return Climb(llf, theta, steps, settled)
