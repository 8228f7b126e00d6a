"""The general diagnostic model, and the search for its estimates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_count, check_search, check_support
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.estimation.em import Run
from cdmirt.models.levels.fit import LevelFit
from cdmirt.models.levels.items import LevelItems
from cdmirt.models.levels.latent import Shapes
from cdmirt.models.levels.posterior import LogPosterior
from cdmirt.models.levels.states import LevelSpace
from cdmirt.models.model import Seed


class _Room(NamedTuple):
    levels: tuple[int, ...]  # the default for one skill, two skills and so on
    states: int  # the most combinations of levels


# Growth needs a probability for each pair of states, so it has far less room.
_ONE_TIME = _Room((15, 9, 7, 5, 4, 3, 3, 3), 20_000)
_GROWTH = _Room((15, 9, 6, 4, 3), 750)
MOST_LEVELS = 41


def has_default_levels(data: Responses) -> bool:
    """Whether there are few enough skills for each to show a shape."""
    return len(data.skills) <= len((_GROWTH if len(data.times) > 1 else _ONE_TIME).levels)


@dataclass(frozen=True)
class GDM(
    ClassModel,
    kind="GDM",
    keys={
        "levels": "levels",
        "conjunctive": "conjunctive",
        "guessing": "guessing",
        "starts": "starts",
        "tolerance": "tolerance",
        "max_iterations": "max_iterations",
    },
):
    """The general diagnostic model: ordered levels, whose distribution the data shape.

    logit P(right) = intercept + sum_k effect[k] * u[k],   u[k] = 0, 1 / (L - 1), ..., 1

    The levels have a log-linear distribution, which can be near a normal curve for one skill and
    two points for the next. Two levels give the LLM. For growth, use `FOHM(GDM())`.

    Parameters
    ----------
    levels : int, sequence or dict, optional
        One number, or one for each skill, in order or by name. By default 15, 9, 7, 5 and 4 for
        one to five skills, and 3 up to eight; for growth 15, 9, 6, 4 and 3, up to five skills.
    conjunctive : bool, optional
        Whether an item on several skills also has an effect of their product, as DINA's has. By
        default the AIC decides, unless every skill has two levels.
    guessing : bool
        Whether each item has a floor, of at most 0.4.
    starts : int
        The number of runs of EM. All but the first start at random.
    tolerance : float
        EM stops when three steps together add less than this to the log-likelihood.
    max_iterations : int
        The E steps allowed to each run.

    References
    ----------
    von Davier, M. (2008). A general diagnostic model applied to language testing data. *British
    Journal of Mathematical and Statistical Psychology, 61*, 287-307.

    Xu, X. & von Davier, M. (2008). *Fitting the structured general diagnostic model to NAEP data*.
    ETS Research Report RR-08-27.

    Examples
    --------
    >>> data = cm.datasets.ecpe()
    >>> bool(cm.GDM(levels=5).fit(data).aic < cm.M2PL().fit(data).aic)
    True
    """

    levels: int | Sequence[int] | Mapping[str, int] | None = field(default=None, hash=False)
    conjunctive: bool | None = field(default=None, kw_only=True)
    guessing: bool = field(default=False, kw_only=True)
    starts: int = field(default=1, kw_only=True)
    tolerance: float = field(default=0.005, kw_only=True)
    max_iterations: int = field(default=2000, kw_only=True)
    parameters: Parameters | None = field(default=None, repr=False, kw_only=True)

    family = "ordered"
    monotone = True  # no effect is negative

    def __post_init__(self) -> None:
        if self.levels is not None and not isinstance(self.levels, Mapping):
            plain = np.asarray(self.levels, object).tolist()
            object.__setattr__(self, "levels", tuple(plain) if np.ndim(plain) else plain)
        for count in self._counts:
            check_count("levels", count, 2)
            if count > MOST_LEVELS:
                raise InputError(f"A skill has at most {MOST_LEVELS} `levels`; got {count}.")
        if self.conjunctive not in (True, False, None) or self.guessing not in (True, False):
            raise InputError("`conjunctive` is True, False or None, and `guessing` True or False.")
        check_search(self.starts, self.max_iterations, self.tolerance)

    @property
    def _counts(self) -> list[Any]:
        if isinstance(self.levels, Mapping):
            return list(self.levels.values())
        if isinstance(self.levels, tuple):
            return list(self.levels)
        return [] if self.levels is None else [self.levels]

    @property
    def choices(self) -> dict[str, str]:
        counts = self._counts[:1] if len(set(self._counts)) == 1 else self._counts
        kinds = ["conjunctive"] * bool(self.conjunctive) + ["guessable"] * self.guessing
        choices = {"Levels": "/".join(map(str, counts)), "Responses": " ".join(kinds)}
        return {heading: choice for heading, choice in choices.items() if choice}

    @property
    def stopping(self) -> tuple[float, int]:
        return self.tolerance, self.max_iterations

    def _levels(self, blueprint: Blueprint) -> tuple[int, ...]:
        """Of each skill."""
        skills, growth = blueprint.skills, len(blueprint.times) > 1
        room, purpose = (_GROWTH, " for growth") if growth else (_ONE_TIME, "")
        if self.levels is None:
            if len(skills) > len(room.levels):
                raise InputError(
                    f"The GDM takes at most {len(room.levels)} skills{purpose} with its default "
                    f"levels; the Q-matrix has {len(skills)}."
                )
            return (room.levels[len(skills) - 1],) * len(skills)
        counts = self._counts
        if isinstance(self.levels, Mapping):
            counts = [self.levels[skill] for skill in skills if skill in self.levels]
        elif not isinstance(self.levels, tuple):
            counts *= len(skills)
        if not len(self._counts) <= len(counts) == len(skills):
            raise InputError(f"`levels` needs one number, or one for each of {listing(skills)}.")
        if (states := prod(map(int, counts))) > room.states:
            raise InputError(
                f"The GDM takes at most {room.states:,} combinations of levels{purpose}; these "
                f"make {states:,}. Give fewer `levels`."
            )
        return tuple(map(int, counts))

    def assemble(self, blueprint: Blueprint) -> Assembly:
        states = LevelSpace.of(self._levels(blueprint), blueprint.skills)
        items = LevelItems(blueprint.steps, states, bool(self.conjunctive), self.guessing)
        return Assembly(blueprint, items, Shapes(states, items.alike))

    def suited_to(self, data: Responses) -> Self:
        """With the `levels` decided, and `conjunctive` where there is nothing to decide."""
        levels = self._levels(data.blueprint)
        idle = max(levels) == 2 or data.blueprint.q.sum(axis=1).max() == 1
        conjunctive = False if idle and self.conjunctive is None else self.conjunctive
        return replace(self, levels=levels, conjunctive=conjunctive)

    def fit(self, data: Responses, seed: Seed = 0) -> LevelFit:
        """The posterior mode under a very weak prior, by accelerated EM."""
        data = self._prepared(data)
        model, posterior, run = self.suited_to(data).maximise(data, lambda items: items, seed)
        return LevelFit.at(model, posterior, run).warn_if_unconverged()

    @serial_blas()
    def maximise(
        self, data: Responses, around: Callable[[GDM], ClassModel], seed: Seed
    ) -> tuple[GDM, LogPosterior, Run]:
        """Estimate the model that is built `around` these items, and decide `conjunctive`."""

        def with_items(conjunctive: bool) -> tuple[GDM, LogPosterior]:
            items = replace(self, conjunctive=conjunctive)
            return items, LogPosterior(around(items).assemble(data.blueprint), data)

        items, posterior = with_items(bool(self.conjunctive))
        parts, right = posterior.parts, posterior.e_step.share_right()
        check_support(parts.n_params, data, around(self).name)
        rngs = [None, *np.random.default_rng(seed).spawn(self.starts - 1)]
        runs = (posterior.ascend(parts.start(right, rng), *self.stopping) for rng in rngs)
        run = max(runs, key=lambda run: run.llf)
        if self.conjunctive is None:
            richer_items, richer = with_items(True)
            charge = richer.parts.n_params - parts.n_params  # as in the AIC
            trial = richer.ascend(run.parameters, *self.stopping, rival=run.llf + charge)
            if trial.llf > run.llf + charge:
                iterations = run.iterations + trial.iterations
                return richer_items, richer, trial._replace(iterations=iterations)
        return items, posterior, run
