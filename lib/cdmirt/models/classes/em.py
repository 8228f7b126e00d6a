"""Maximum likelihood for latent classes: the best of several runs of EM."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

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
    """The best of several starts, and of climbs from any nested model's fit that does better.

    A model's monotone form is nested in its free form. Each nested fit is the very one that the
    model would get alone, except that with one start a hopeless run is given up.
    """
    evidence = Evidence.pooled(data.y, layout.class_group.shape[1])
    right = share_right(evidence)
    entropy = int(np.random.default_rng(seed).integers(2**63))
    layouts = {layout.rule: layout} | {rule: Layout(layout.blueprint, rule) for rule in nested}
    settled: dict[tuple[Rule, int], Climb] = {}  # free runs that stand for their monotone twins
    rival = -np.inf

    def problem(rule: Rule, monotone: bool) -> Problem:
        return Problem(evidence, layouts[rule], monotone, layouts[rule].class_group)

    def run(rule: Rule, monotone: bool, start: int) -> Climb:
        nonlocal rival
        if (rule, start) in settled:
            return settled[rule, start]
        rng = np.random.default_rng([entropy, start]) if start else None
        theta, own = draw_start(layouts[rule], right, rng), problem(rule, monotone)
        end = own.climb(problem(rule, True).maximise(100 * theta, theta), tolerance, limit, rival)
        if not monotone and (not own.strayed or (not end.converged and end.llf < rival)):
            settled[rule, start] = end
        if starts == 1:
            rival = max(rival, end.llf)
        return end

    # A free form runs before its monotone twin, and the model itself first, to set the rival.
    bounds = sorted({monotone, True})
    forms = dict.fromkeys([(layout.rule, monotone), *product(nested, bounds), (layout.rule, True)])
    fits = {
        form: max((run(*form, start) for start in range(starts)), key=lambda end: end.llf)
        for form in forms
    }
    # Innermost first, so that each model is compared with finished fits.
    for bound, rule in product(reversed(bounds), [*nested, layout.rule]):
        within = [(inner, bound) for inner in nested if rule == layout.rule]
        for form in within if bound else [*within, (rule, True)]:
            if (other := fits[form]).llf > fits[rule, bound].llf:
                theta = _embed(other.theta, layouts[form[0]], layouts[rule])
                end = problem(rule, bound).climb(theta, tolerance, limit)
                fits[rule, bound] = end._replace(iterations=other.iterations + end.iterations)
    best = fits[layout.rule, monotone]
    success, initial, transition = layout.unpack(best.theta)
    if not monotone and layout.times == 1:
        success, initial = _upright(layout, success, initial)
    return Parameters(layout.blueprint, success, initial, transition), best
