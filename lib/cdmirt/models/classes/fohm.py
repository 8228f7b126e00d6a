"""Growth in binary skills: mastery patterns that follow a Markov chain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count, check_support
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes import by_hand, sampling
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.cdm import CDM
from cdmirt.models.classes.dina import DINA
from cdmirt.models.classes.fohm_fit import FOHMFit
from cdmirt.models.classes.forgetting import LEVEL, boundary_pvalue, loss_pvalue, without_losses
from cdmirt.models.components.latent import Transitions
from cdmirt.models.components.states import Hierarchy
from cdmirt.models.distributions.saturated import Saturated
from cdmirt.models.estimation.gibbs import RHAT
from cdmirt.models.levels.fit import LevelFit
from cdmirt.models.levels.gdm import GDM
from cdmirt.models.levels.latent import Shifts
from cdmirt.models.levels.posterior import LogPosterior
from cdmirt.models.model import Seed
from cdmirt.models.records import class_of_kind
from cdmirt.models.transitions.by_skill import BySkill
from cdmirt.models.transitions.whole import Whole

MAX_SKILLS = 8
_SUPPORT = 3  # observed steps for each free probability, from which transitions are whole


@dataclass(frozen=True)
class FOHM(
    ClassModel,
    kind="FOHM",
    keys={
        "items": "items",
        "method": "method",
        "chains": "chains",
        "draws": "draws",
        "burn_in": "burn_in",
        "forgetting": "forgetting",
        "transitions": "transitions",
        "stationary": "stationary",
    },
):
    """The first-order hidden Markov model of growth in binary skills.

    P(patterns c_1 ... c_T) = initial[c_1] * transition[c_1, c_2] * ... * transition[c_(T-1), c_T]

    Items keep their parameters over time.

    Parameters
    ----------
    items : CDM or GDM
        The item model. Its settings apply, and its `structure` is that of the first time. With a
        `GDM`, skills move between ordered levels.
    method : {"gibbs", "em"}, optional
        Gibbs sampling takes DINA or DINO items. EM takes any. The default is Gibbs sampling,
        unless there are sampling weights, testlets or anchors, which need EM.
    chains, burn_in : int
        For Gibbs sampling.
    draws : int, optional
        Kept for each chain. By default 2,500 at a time, up to 40,000, until every R-hat is at most
        1.01 and every effective sample size at least 400.
    forgetting : bool, optional
        Whether a skill can be lost. By default a likelihood-ratio test decides. False is the
        published model.
    transitions : {"whole", "by-skill"}, optional
        A probability for each move between patterns, or for each skill's gain and loss. By default
        whole where the sample supports that.
    stationary : bool
        Whether one set of transitions serves all steps.

    References
    ----------
    Chen, Y., Culpepper, S. A., Wang, S. & Douglas, J. (2018). A hidden Markov model for learning
    trajectories in cognitive diagnosis with application to spatial rotation skills. *Applied
    Psychological Measurement, 42*, 5-23.

    Examples
    --------
    >>> moves = [[0.7, 0.3], [0.4, 0.6]]
    >>> truth = cm.FOHM().with_parameters([[1]] * 8, guess=0.2, slip=0.1, transition=moves)
    >>> cm.FOHM().fit(truth.simulate(500).data).model.forgetting
    True
    """

    items: CDM | GDM = field(default_factory=DINA)
    method: Literal["gibbs", "em"] | None = None
    chains: int = 4
    draws: int | None = None
    burn_in: int = 500
    forgetting: bool | None = field(default=None, kw_only=True)
    transitions: str | None = field(default=None, kw_only=True)
    stationary: bool = field(default=True, kw_only=True)
    parameters: Parameters | None = field(default=None, repr=False, kw_only=True)

    longitudinal = True

    def __post_init__(self) -> None:
        if not isinstance(self.items, CDM | GDM):
            raise InputError("The FOHM's items are DINA(), GDINA() or another CDM, or GDM().")
        if isinstance(self.items, GDM):
            if self.method == "gibbs" or self.transitions not in (None, Shifts.kind):
                raise InputError('Ordered levels take method="em", and their own `transitions`.')
            object.__setattr__(self, "transitions", Shifts.kind)
        if self.method not in ("gibbs", "em", None):
            raise InputError(f'`method` must be "gibbs" or "em"; got {self.method!r}.')
        if self.forgetting not in (True, False, None) or self.stationary not in (True, False):
            raise InputError("`forgetting` is True, False or None, and `stationary` True or False.")
        check_count("chains", self.chains, 1)
        check_count("burn_in", self.burn_in, 0)
        if self.draws is not None:
            check_count("draws", self.draws, 4)
        self._transitions()

    @property
    def name(self) -> str:
        return "FOHM" if isinstance(self.items, DINA) else f"FOHM ({self.items.name})"

    @property
    def family(self) -> str:
        return self.items.family

    @property
    def monotone(self) -> bool:
        return self.items.monotone

    @property
    def stopping(self) -> tuple[float, int]:
        return self.items.stopping

    @property
    def choices(self) -> dict[str, str]:
        if self.transitions is None or self.forgetting is None:
            return self.items.choices
        words = [self.transitions] * isinstance(self.items, CDM)
        words += ["gain-and-loss" if self.forgetting else "no-loss"]
        words += [] if self.stationary else ["step-by-step"]
        return self.items.choices | {"Transitions": " ".join(words)}

    def _transitions(self) -> type[Transitions]:
        if self.transitions is None:
            return Whole
        return class_of_kind(Transitions, self.transitions, "transitions")  # type: ignore[type-abstract]

    def assemble(self, blueprint: Blueprint) -> Assembly:
        if len(blueprint.skills) > MAX_SKILLS:
            raise InputError(
                f"The FOHM takes at most {MAX_SKILLS} skills; the Q-matrix has "
                f"{len(blueprint.skills)}."
            )
        parts = self.items.assemble(blueprint)
        step = self._transitions()(parts.states, parts.items.alike, bool(self.forgetting))
        steps = 1 if self.stationary else len(blueprint.times) - 1
        return replace(parts, transitions=[step] * steps)

    def suited_to(self, data: Responses) -> Self:
        """With the distribution, `forgetting` and `transitions` decided."""
        model = replace(self, items=self.items.suited_to(data))
        if isinstance(self.items, GDM):  # whose search decides the rest
            return replace(model, method="em")
        hierarchical = isinstance(self.items.structure, Hierarchy)
        if self.forgetting is None:
            # Few rates of loss make a powerful test, whichever transitions are then fitted.
            simple = replace(model, transitions=Whole.kind if hierarchical else BySkill.kind)
            rivals = (replace(simple, forgetting=f).assemble(data.blueprint) for f in (True, False))
            model = replace(model, forgetting=loss_pvalue(data, *rivals) < LEVEL)
        if self.transitions is None:
            parts = model.assemble(data.blueprint)
            free = sum(part.n_params for part in parts.transitions) * len(data.blueprint.groups)
            published = self.forgetting is False and len(data.skills) <= 4
            supported = data.n_sittings - data.n_answering >= _SUPPORT * free
            whole = supported or published or hierarchical or len(data.skills) == 1
            model = replace(model, transitions=Whole.kind if whole else BySkill.kind)
        if self.method is None and not sampling.obstacle(model.assemble(data.blueprint), data):
            model = replace(model, method="gibbs")
        if model.method == "gibbs" and self.items.structure is None:  # its prior does the same job
            model = replace(model, items=replace(self.items, structure=Saturated.kind))
        return model

    def fit(self, data: Responses, seed: Seed = 0) -> Any:
        """Posterior means by Gibbs sampling, or maximum likelihood by EM."""
        data = self._prepared(data)
        model = self.suited_to(data)
        if isinstance(model.items, GDM):
            return model._on_levels(model.items, data, seed).warn_if_unconverged()
        if model.method == "gibbs":
            return model._sample(data, seed).warn_if_unconverged()
        return model._maximise(model.items, data, seed).warn_if_unconverged()

    def _maximise(self, items: CDM, data: Responses, seed: Seed) -> FOHMFit:
        values, run = items.maximise(data, lambda own: replace(self, items=own), seed)
        model = replace(self, parameters=values)
        return FOHMFit(model, data, run.llf, run.converged, run.iterations)

    @serial_blas()
    def _on_levels(self, items: GDM, data: Responses, seed: Seed) -> LevelFit:
        model = replace(self, forgetting=self.forgetting is not False)
        items, free, run = items.maximise(data, lambda own: replace(model, items=own), seed)
        model = replace(model, items=items)
        if self.forgetting is None:
            simpler = replace(model, forgetting=False)
            kept = LogPosterior(simpler.assemble(data.blueprint), data)
            without = kept.ascend(without_losses(free.parts, run, kept.parts), *self.stopping)
            with_loss = run._replace(llf=free.loglik(run))  # the test leaves out the priors
            no_loss = without._replace(llf=kept.loglik(without))
            if boundary_pvalue(data, free.parts, with_loss, kept.parts, no_loss) >= LEVEL:
                return LevelFit.at(simpler, kept, without)
        return LevelFit.at(model, free, run)

    def _sample(self, data: Responses, seed: Seed) -> FOHMFit:
        parts = self.assemble(data.blueprint)
        check_support(parts.n_params, data, self.name)
        values, draws, summary = sampling.sample(
            data, parts, self.chains, self.burn_in, self.draws, seed
        )
        model = replace(self, parameters=values)
        llf = float(model.loglik(data).sum())
        converged = bool(summary["rhat"].max() <= RHAT)
        sweeps = self.burn_in + draws["slip"].shape[1]
        return FOHMFit(model, data, llf, converged, sweeps, draws, summary)

    def with_parameters(
        self,
        q_matrix: pd.DataFrame | ArrayLike,
        *,
        transition: ArrayLike,
        initial: ArrayLike | None = None,
        times: int = 2,
        maxima: ArrayLike = 1,
        testlets: Sequence[str] = (),
        testlet_sd: ArrayLike = 0,
        **items: Any,
    ) -> Self:
        """This model with given values.

        Parameters
        ----------
        q_matrix : DataFrame or array, items by skills
        transition : array (from, to), over the patterns in order
            Or one such matrix for each step, if the model is not `stationary`.
        initial : array, optional
            The probabilities of the patterns at the first time. They are equal by default.
        times : int
        maxima, testlets, testlet_sd, **items
            As for the item model's `with_parameters`.
        """
        check_count("times", times, 2)
        if isinstance(self.items, GDM):
            raise InputError("Ordered levels get their values from a fit: use `fit(data).model`.")
        blueprint = by_hand.test_of(q_matrix, times, maxima, testlets)
        item_model = replace(self.items, structure=self.items.structure or Saturated.kind)
        model = replace(self, items=item_model, transitions=self.transitions or Whole.kind)
        parts = model.assemble(blueprint)
        shape = len(parts.transitions), len(parts.states)
        matrices = by_hand.over_states("transition", transition, parts.states, *shape)
        if np.count_nonzero(matrices) > np.count_nonzero(matrices[:, *parts.moves.T]):
            if self.forgetting is False:
                raise InputError("`transition` must be 0 wherever a skill would be lost.")
            model = replace(model, forgetting=True)
        model = replace(model, forgetting=bool(model.forgetting))
        parts = model.assemble(blueprint)
        shares = by_hand.over_states("initial", initial, parts.states)
        vectors = [by_hand.answers(self.items.name, parts, items, testlet_sd)]
        vectors.append(by_hand.parameters_of("initial", parts.distribution, shares))
        for part, matrix in zip(parts.transitions, matrices, strict=True):
            vectors.append(by_hand.parameters_of("transition", part, matrix[*parts.moves.T]))
        return replace(model, parameters=parts.values(vectors))
