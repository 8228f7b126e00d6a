"""Maximum likelihood for latent classes: the best of several runs of EM."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cdmirt.data.responses import Responses
from cdmirt.kernels.lanes import LANES
from cdmirt.models.classes.climb import Climb, Problem
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import TIE, Layout, Parameters, Rule, allowed_moves
from cdmirt.models.model import Floats, Seed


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
    latent = np.zeros((1 if evidence.times == 1 else 1 + LANES, LANES))
    latent[:2, 0] = 1  # everyone in one class, for good
    theta = np.concatenate([np.ones(2 * items), latent.ravel()])
    counts = evidence.expect(theta, np.arange(items, dtype=np.uint32)[:, None], items)[1]
    return (counts[items : 2 * items] + 1) / (counts[:items] + counts[items : 2 * items] + 2)


def _embed(theta: Floats, inner: Layout, outer: Layout) -> Floats:
    """The same probabilities, as those of a model that contains theirs."""
    success, initial, transition = inner.unpack(theta)
    wider = np.empty(outer.groups)
    wider[outer.group] = success[inner.group]
    return outer.pack(wider, initial, transition)


def _upright(layout: Layout, success: Floats, initial: Floats) -> tuple[Floats, Floats]:
    """Swap the masters and non-masters of any skill that lowers success, if the model allows."""
    table, numbers = success[layout.group], np.arange(len(initial))
    for bit in 1 << np.arange(layout.skills):
        if table.sum(axis=0) @ np.where(numbers & bit, 1, -1) < -TIE:
            swapped, other = table[:, numbers ^ bit], np.empty_like(success)
            other[layout.group] = swapped
            if (other[layout.group] == swapped).all():
                table, success, initial = swapped, other, initial[numbers ^ bit]
    return success, initial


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
                free.strayed = False
                run = attempt(free, theta)
                if hasty and not run.converged and run.llf < best.llf:
                    continue  # out of reach even without the constraint
                if not free.strayed:
                    continue  # the monotone run would be the same one
            attempt(bound, theta)
    success, initial, transition = layout.unpack(best.theta)
    if not monotone and layout.times == 1:
        success, initial = _upright(layout, success, initial)
    return Parameters(layout.blueprint, success, initial, transition), best
