"""The highest maximum of a model of binary skills: the best of several runs of EM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.components.items import TIE
from cdmirt.models.estimation.em import EM, Run
from cdmirt.models.model import Seed
from cdmirt.progress import progress

_DOUBT = 3.0  # how far a nested model may lag behind the worst start, and still be followed up


class Form(NamedTuple):
    """One of the models that a search fits. Item model 0 is the one asked for."""

    model: int
    monotone: bool


@serial_blas()
def resume(
    parts: Assembly,
    start: Sequence[Floats],
    data: Responses,
    tolerance: float,
    limit: int,
    prior: float = 0.0,
) -> Run:
    """One run of EM. A `prior` adds that many right and wrong answers to each chance of success."""
    e_step = parts.e_step(data, pooled=True)
    added = np.tile(prior * parts.node_weights.repeat(parts.items.size), 2)
    answers = slice(len(added))

    def counts(probabilities: Floats) -> tuple[float, Floats]:
        llf, expected = e_step.counts(parts.layout, probabilities)
        expected[answers] += added
        return llf + xlogy(added, probabilities[answers]).sum(), expected

    return EM(parts.components, counts).run(parts.restart(start), tolerance, limit)


class _Watched:
    """Free items that notice if an M step leaves the monotone ones."""

    def __init__(self, parts: Assembly) -> None:
        self._items, self._answers, self.always_monotone = parts.items, parts.components[0], True
        self.multinomial = self._answers.multinomial
        self.probabilities = self._answers.probabilities

    def m_step(self, counts: Floats, parameters: Floats) -> Floats:
        success = self._answers.m_step(counts, parameters)
        self.always_monotone = self.always_monotone and self._items.rises(success).min() >= 0
        return success


class Search:
    """Fits a model and those nested in it, and climbs on from any of them that does better.

    `assemble` makes each `Form`; a model's monotone form is nested in its free one. A nested model
    makes the very runs that it would make alone, unless its first is hopeless: out of reach of
    all the model's own runs. The more those differ, the more nested models are followed up.
    """

    def __init__(
        self,
        data: Responses,
        assemble: Callable[[Form], Assembly],
        starts: int,
        tolerance: float,
        limit: int,
        seed: Seed,
    ) -> None:
        self._assemble, self._starts, self._stop = cache(assemble), starts, (tolerance, limit)
        self._data, self._entropy = data, int(np.random.default_rng(seed).integers(2**63))
        self._twins: dict[tuple[int, int], Run] = {}  # free runs that stand for monotone ones

    def best(self, monotone: bool, nested: int) -> Run:
        """With this many nested item models."""
        asked, inner = Form(0, monotone), range(1, nested + 1)
        self._e_step = self._assemble(asked).e_step(self._data, pooled=True)
        self._right = self._e_step.share_right()
        # The model itself runs first, to set the rival, and a free form before its monotone twin.
        constraints = sorted({monotone, True})
        forms = [asked, *(Form(*pair) for pair in product(inner, constraints)), Form(0, True)]
        forms = list(dict.fromkeys(forms))
        with progress("Fitting", self._starts + len(forms) / 4) as self._work:
            own = self._every_start(asked, self._run(asked, 0, -np.inf))
            self._rival = min(run.llf for run in own) - _DOUBT * (self._starts > 1)
            fits = {asked: max(own, key=lambda run: run.llf)}
            fits |= {form: self._best_start(form) for form in forms[1:]}
        # Innermost first, so that each form is compared with finished fits.
        for constraint, model in product(reversed(constraints), [*inner, 0]):
            form = Form(model, constraint)
            within = [Form(other, constraint) for other in inner if model == 0]
            for other in within if constraint else [*within, Form(model, True)]:
                if fits[other].llf > max(fits[form].llf, self._rival):
                    fits[form] = self._continue(form, self._embedded(fits[other], other, form))
        return fits[asked] if monotone else self._upright(fits[asked], asked)

    def _em(self, form: Form, items: Any = None) -> EM:
        parts = self._assemble(form)
        components = [items or parts.components[0], *parts.components[1:]]
        return EM(components, partial(self._e_step.counts, parts.layout))

    def _best_start(self, form: Form) -> Run:
        rival = self._rival if form.model or self._starts == 1 else -np.inf
        first = self._run(form, 0, rival)
        runs = self._every_start(form, first) if first.llf >= rival else [first]
        return max(runs, key=lambda run: run.llf)

    def _every_start(self, form: Form, first: Run) -> list[Run]:
        runs = [first]
        for start in range(1, self._starts):
            runs.append(self._run(form, start, -np.inf, runs))
        return runs

    def _run(self, form: Form, start: int, rival: float, earlier: Sequence[Run] = ()) -> Run:
        if (form.model, start) in self._twins:
            return self._twins[form.model, start]
        parts = self._assemble(form)
        rng = np.random.default_rng([self._entropy, start]) if start else None
        watched = None if form.monotone else _Watched(parts)
        run = self._em(form, watched).run(
            parts.start(self._right, rng), *self._stop, rival, earlier
        )
        is_new = all(run is not other for other in earlier)
        if watched and is_new and (watched.always_monotone or run.llf < rival):
            self._twins[form.model, start] = run
        self._work.advance(1 if rival == -np.inf else 1 / 4)
        return run

    def _continue(self, form: Form, earlier: Run) -> Run:
        run = self._em(form).run(earlier.parameters, *self._stop)
        return run._replace(iterations=earlier.iterations + run.iterations)

    def _embedded(self, run: Run, inner: Form, outer: Form) -> Run:
        """The same probabilities, as those of a model that contains theirs."""
        narrow, wide = self._assemble(inner).items, self._assemble(outer).items
        success = np.full(wide.size, 0.5)  # what a hierarchy rules out may be anything
        success[wide.reduced] = run.parameters[0][narrow.reduced]
        answers = np.concatenate([success, run.parameters[0][narrow.size :]])
        return run._replace(parameters=[answers, *run.parameters[1:]])

    def _upright(self, run: Run, form: Form) -> Run:
        """Swap the masters and non-masters of a skill that lowers success, if the model allows."""
        parts = self._assemble(form)
        numbers, skills = np.arange(len(parts.states)), len(parts.states.skills)
        if parts.transitions or len(numbers) < 2**skills or parts.items.anchored.any():
            return run  # these have a direction of their own
        for bit in 1 << np.arange(skills):
            table = run.parameters[0][parts.items.reduced]
            if table.sum(axis=0) @ np.where(numbers & bit, 1, -1) > -TIE:
                continue
            success = run.parameters[0].copy()
            success[parts.items.reduced] = table[:, numbers ^ bit]
            if (success[parts.items.reduced] == table[:, numbers ^ bit]).all():
                run = run._replace(parameters=[success, *self._swapped(run, parts, numbers ^ bit)])
                run = self._continue(form, run)
        return run

    @staticmethod
    def _swapped(run: Run, parts: Assembly, order: Any) -> Sequence[Floats]:
        shares = parts.initial(parts.values(run.parameters))
        return [parts.distribution.closest(own[order]) for own in shares]
