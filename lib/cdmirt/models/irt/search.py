"""The highest maximum of a logistic-normal posterior, from one start or several."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.models.estimation.ascent import Ascent, Point
from cdmirt.models.irt.item_table import D
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.model import Seed
from cdmirt.progress import Work, progress

DIVERGED = 15.0  # a slope this steep is on its way to infinity
MARKERS = 4  # single-skill items for each skill, which make a second maximum rare
STARTS = 8  # by default, for each maximum found, up to three
SAMPLE = 5000  # persons on whom the random starts are tried
LIMIT = 400  # steps of one search
SAME = 0.3  # two searches have met when no parameter differs by more
PATIENCE = 8  # steps without a new best value, after which a finer rule takes over
MARGIN = 0.1  # a smaller lead may be integration error


class Maximum(NamedTuple):
    """Where a search ended."""

    point: Point
    converged: bool
    iterations: int


def maximise(likelihood: LogisticLikelihood, seed: Seed) -> Maximum:
    """Ascend from the fixed start, and from each other maximum that random starts find."""
    with progress("Fitting") as work:
        best = ascend(likelihood, _first_start(likelihood))
        for x, steps in _other_maxima(likelihood, best.point.x, seed, work):
            rival = ascend(likelihood, x)
            if rival.point.value > best.point.value + MARGIN:
                best = rival._replace(iterations=steps + rival.iterations)
    return best


def _first_start(likelihood: LogisticLikelihood) -> Floats:
    """With many times the items move first, or the variances would stand in for their slopes."""
    if likelihood.dimensions <= 2 * len(likelihood.data.skills):
        return likelihood.start()
    in_factor = [np.nonzero(normal.estimated)[1] > 0 for normal in likelihood.normals]
    held = likelihood.items.size + np.flatnonzero(np.concatenate(in_factor))

    def with_covariances_held(x: Floats) -> Point:
        point = likelihood.evaluate(x, likelihood.rough)
        point.gradient[held] = 0
        point.curvature[(held,) * point.curvature.ndim] += 1e9
        return point

    return Ascent().run(with_covariances_held, likelihood.start(), 1.0, PATIENCE)[0].x


def may_be_local(likelihood: LogisticLikelihood, x: Floats) -> bool:
    """Loosely anchored skills that an item sets against each other may have another arrangement."""
    q = likelihood.items.q
    single = q.sum(axis=1) == 1
    anchored = q[single].sum(axis=0).min() >= MARKERS
    return not anchored and bool((likelihood.solution(x).a[~single] < 0).any())


def _diverged(likelihood: LogisticLikelihood, x: Floats) -> bool:
    return bool(np.abs(likelihood.unpack(x).table[:, :D]).max() > DIVERGED)


def ascend(likelihood: LogisticLikelihood, x: Floats) -> Maximum:
    """Search under ever finer rules. The finest gives the log-likelihood."""
    ascent = Ascent()
    rough = partial(likelihood.evaluate, rule=likelihood.rough)
    coarse = partial(likelihood.evaluate, rule=likelihood.coarse)
    if likelihood.dimensions > 1:  # in one, the rough rule is no smaller
        x = ascent.run(rough, x, 0.05, 60, _stalled())[0].x
    x = ascent.run(coarse, x, 1e-3, LIMIT, _stalled())[0].x
    limit = 0 if _diverged(likelihood, x) else 40
    fine = partial(likelihood.evaluate, rule=likelihood.fine)
    return Maximum(*ascent.run(fine, x, 0.05, limit), ascent.iterations)


def _stalled() -> Callable[[Point], bool]:
    """A test of each point of one search: whether the rule's errors now decide its steps."""
    values = []

    def test(point: Point) -> bool:
        values.append(point.value)
        return bool(len(values) - np.argmax(values) > PATIENCE)

    return test


def _other_maxima(
    likelihood: LogisticLikelihood, first: Floats, seed: Seed, work: Work
) -> Iterator[tuple[Floats, int]]:
    """Each random start's rough end and its steps, unless it meets an earlier one."""
    starts = likelihood.item_model.starts
    if starts == 1 or (starts is None and not may_be_local(likelihood, first)):
        return
    rng, data = np.random.default_rng(seed), likelihood.data
    if len(data.y) > SAMPLE:
        sample = data.take(rng.choice(len(data.y), SAMPLE, replace=False))
        likelihood = LogisticLikelihood(likelihood.item_model, likelihood.time_map, sample)
    rough = partial(likelihood.evaluate, rule=likelihood.rough)
    known, maxima, tried = [Ascent().run(rough, first, 0.01, LIMIT)[0].x], 1, 1

    def is_known(point: Point) -> bool:
        return bool(np.abs(np.array(known) - point.x).max(axis=1).min() <= SAME)

    while tried < (planned := starts or STARTS * min(maxima, 3)):
        work.done, work.total = tried, planned
        ascent, tried = Ascent(), tried + 1
        end, _ = ascent.run(rough, likelihood.start(rng), 0.01, LIMIT, is_known)
        if not is_known(end):
            known.append(end.x)
            maxima += not _diverged(likelihood, end.x)
            yield end.x, ascent.iterations
