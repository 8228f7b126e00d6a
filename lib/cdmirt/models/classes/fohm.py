"""The first-order hidden Markov model: mastery patterns that change, and never lose a skill.

    P(patterns) = initial[c_1] * transition[c_1, c_2] * ... * transition[c_(T-1), c_T]

One transition matrix serves all steps, and one set of item parameters all times.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.data.responses import Blueprint, Responses
from cdmirt.models.classes import gibbs
from cdmirt.models.classes.base import ClassModel, distribution
from cdmirt.models.classes.family import CDM, DINA
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.layout import Layout, Parameters, Rule, allowed_moves
from cdmirt.models.model import Floats, Seed

MAX_SKILLS = 8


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
    },
    shapes={"parameters.transition": ("layout.class_of", "layout.class_of")},
):
    """Growth in binary skills.

    items: the item model, whose settings apply. Gibbs sampling takes DINA or DINO; EM takes any.
    chains, burn_in: for Gibbs sampling.
    draws: kept per chain. By default 2,500 at a time, up to 40,000, until every R-hat is at most
    1.01 and every effective sample size at least 400.
    """

    items: CDM = field(default_factory=DINA)
    method: Literal["gibbs", "em"] = "gibbs"
    chains: int = 4
    draws: int | None = None
    burn_in: int = 500
    parameters: Parameters | None = field(default=None, repr=False, kw_only=True)

    longitudinal = True

    def __post_init__(self) -> None:
        if not isinstance(self.items, CDM):
            raise InputError(
                "The FOHM's items are DINA(), DINO(), ACDM(), LLM(), RRUM() or GDINA()."
            )
        if self.method not in ("gibbs", "em"):
            raise InputError(f'`method` must be "gibbs" or "em"; got {self.method!r}.')
        check_count("chains", self.chains, 1)
        check_count("burn_in", self.burn_in, 0)
        if self.draws is not None:
            check_count("draws", self.draws, 4)

    @property
    def name(self) -> str:
        return "FOHM" if isinstance(self.items, DINA) else f"FOHM ({self.items.name})"

    @property
    def rule(self) -> Rule:
        return self.items.rule

    @property
    def monotone(self) -> bool:  # type: ignore[override]
        return self.items.monotone

    def fit(self, data: Responses, seed: Seed = 0) -> FOHMFit:
        """Posterior means by Gibbs sampling, or maximum likelihood by EM."""
        self._check_times(data)
        _check(data.blueprint)
        layout = self.items.supported(data, self.name)
        if self.method == "em":
            values, run = self.items.maximum(data, layout, seed)
            model = replace(self, parameters=values)
            return FOHMFit(
                model, data, run.llf, run.converged, run.iterations
            ).warn_if_unconverged()
        if self.rule not in ("all", "any"):
            raise InputError(
                f'Gibbs sampling takes DINA or DINO items. For {self.items.name}, use method="em".'
            )
        settings = self.monotone, self.chains, self.draws, self.burn_in
        values, draws, rhat, ess = gibbs.sample(data, layout, *settings, seed)
        at_means = replace(self, parameters=replace(values, sample={}))
        return FOHMFit(
            replace(self, parameters=values),
            data,
            float(at_means.posterior(data).loglik.sum()),
            bool(rhat.max() <= gibbs.RHAT),
            self.burn_in + draws["slip"].shape[1],
            draws,
            {"rhat": rhat, "ess": ess},
        ).warn_if_unconverged()

    def with_parameters(
        self,
        q_matrix: pd.DataFrame | ArrayLike,
        *,
        transition: ArrayLike,
        initial: ArrayLike | None = None,
        times: int = 2,
        **items: Any,
    ) -> Self:
        """This model with given values; `items` are those of the item model's `with_parameters`.

        `transition` is (from, to), over the patterns in order.
        """
        check_count("times", times, 2)
        blueprint = Blueprint.of(q_matrix, times)
        _check(blueprint)
        layout = Layout(blueprint, self.rule)
        size = 2**layout.skills
        moves = distribution("transition", transition, (size, size))
        if moves[~allowed_moves(layout.skills)].any():
            raise InputError("`transition` must be 0 wherever a skill would be lost.")
        start = distribution("initial", initial, (size,))
        values = Parameters(blueprint, self.items.given(layout, items), start, moves)
        return replace(self, parameters=values)


def _check(blueprint: Blueprint) -> None:
    if len(blueprint.skills) > MAX_SKILLS:
        raise InputError(
            f"The FOHM takes at most {MAX_SKILLS} skills; the Q-matrix has {len(blueprint.skills)}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class FOHMFit(ClassFit, kind="FOHM fit", keys={"draws": "draws", "mixing": "mixing"}):
    """A fitted FOHM. After Gibbs sampling, `draws` holds arrays (chain, draw, ...)."""

    draws: dict[str, Floats] = field(default_factory=dict)
    mixing: dict[str, Floats] = field(default_factory=dict)

    @property
    def maximised(self) -> bool:
        return not self.draws

    @property
    def initial(self) -> pd.Series:
        """The probability of each pattern at the first time."""
        return self.class_probabilities

    @property
    def transition(self) -> pd.DataFrame:
        """The probability of each pattern (columns), given the one before (rows)."""
        labels = self.patterns.index
        return pd.DataFrame(
            self.model.values.transition, labels.rename("from"), labels.rename("to")
        )

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """Posterior mean, SD, R-hat and bulk ESS, by (term, parameter)."""
        if not self.draws:
            raise InputError('EM makes no draws. For R-hat and ESS, fit with method="gibbs".')
        items, labels = self.model.blueprint.items, self.patterns.index
        moves = gibbs.free_moves(self.model.layout.skills)
        names = [(item, kind) for kind in ("slip", "guess") for item in items]
        names += [("initial", label) for label in labels]
        names += [("transition", f"{labels[a]} to {labels[b]}") for a, b in np.argwhere(moves)]
        free = [self.draws[kind] for kind in ("slip", "guess", "initial")]
        free.append(self.draws["transition"][..., moves])
        columns = {
            "mean": np.concatenate([x.mean(axis=(0, 1)) for x in free]),
            "sd": np.concatenate([x.std(axis=(0, 1), ddof=1) for x in free]),
        }
        index = pd.MultiIndex.from_tuples(names, names=["term", "parameter"])
        return pd.DataFrame(columns | self.mixing, index)

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        mastery = self._posterior_of(data).mean
        before, after = mastery[:, start], mastery[:, end]
        learnt = (after - before).clip(0, 1)  # no skill is lost, so this is P(0, then 1)
        grew = 1.0 * (self._above(after, 0.5) & ~self._above(before, 0.5))
        return grew, np.sqrt(learnt * (1 - learnt)), learnt

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        tables = super()._latent_tables()
        if self.model.layout.skills <= 4:
            tables["Transitions"] = self.transition
        if self.draws:
            rhat, ess = self.mixing["rhat"], self.mixing["ess"]
            mixing = {
                "largest R-hat": rhat.max(),
                "least ESS": ess.min(),
                "median ESS": np.median(ess),
            }
            tables["Sampling"] = pd.DataFrame(mixing, ["all parameters"])
        return tables

    def _unconverged(self) -> str:
        if not self.draws:
            return super()._unconverged()
        return (
            f"{self.model.name} had not converged after {self.iterations:,} sweeps: the largest "
            f"R-hat is {self.mixing['rhat'].max():.3f}, above {gibbs.RHAT}. Ask for more `draws`."
        )
