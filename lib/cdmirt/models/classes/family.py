"""The G-DINA family. An item's chance of success depends on the skills that Q requires of it:

DINA    guess, or 1 - slip with all of them
DINO    guess, or 1 - slip with any of them
ACDM    intercept + the effects of those mastered
LLM     the same sum, for the log-odds
R-RUM   baseline * the penalties of those lacking: the same sum, for the logarithm
G-DINA  a probability for each pattern of them
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_count, check_support
from cdmirt.data.responses import Blueprint, Responses
from cdmirt.models.by_hand import in_order, shaped
from cdmirt.models.classes.base import ClassModel, distribution, probabilities
from cdmirt.models.classes.climb import Climb
from cdmirt.models.classes.em import estimate
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.layout import Layout, Parameters, Rule, inverse_link, link, patterns
from cdmirt.models.model import Floats, Seed

MAX_SATURATED = 10  # skills on one G-DINA item


@dataclass(frozen=True)
class CDM(
    ClassModel,
    keys={
        "monotone": "monotone",
        "starts": "starts",
        "tolerance": "tolerance",
        "max_iterations": "max_iterations",
    },
):
    """A cognitive diagnosis model for one time, and an item model for the FOHM.

    monotone: mastering a skill never lowers the chance of success.
    starts: the number of runs of EM; all but the first start at random.
    tolerance: EM stops when a round of it adds less than this to the log-likelihood.
    max_iterations: the E steps allowed to each run.
    """

    monotone: bool = True
    starts: int = 4
    tolerance: float = 1e-4
    max_iterations: int = 5000
    parameters: Parameters | None = field(default=None, repr=False, kw_only=True)

    _rule: ClassVar[Rule]
    _nested: ClassVar[tuple[Rule, ...]] = ()

    def __post_init__(self) -> None:
        check_count("starts", self.starts, 1)
        check_count("max_iterations", self.max_iterations, 1)
        if not self.tolerance > 0:
            raise InputError(f"`tolerance` must be above 0; got {self.tolerance!r}.")

    @property
    def rule(self) -> Rule:
        return self._rule

    def fit(self, data: Responses, seed: Seed = 0) -> ClassFit:
        """Marginal maximum likelihood, by accelerated EM."""
        self._check_times(data)
        values, run = self.maximum(data, self.supported(data, self.name), seed)
        model = replace(self, parameters=values)
        return ClassFit(model, data, run.llf, run.converged, run.iterations).warn_if_unconverged()

    def supported(self, data: Responses, name: str) -> Layout:
        """These items on the data's Q-matrix, if that is within the limits."""
        layout = Layout(data.blueprint, self.rule)
        if self.rule == "saturated" and layout.required.max() > MAX_SATURATED:
            wide = np.array(data.items)[layout.required > MAX_SATURATED]
            raise InputError(
                f"G-DINA takes at most {MAX_SATURATED} skills on an item, and {listing(wide)} "
                "require more. Use ACDM, LLM, RRUM, DINA or DINO."
            )
        check_support(layout.n_params, data, name)
        return layout

    def maximum(self, data: Responses, layout: Layout, seed: Seed) -> tuple[Parameters, Climb]:
        """The maximum likelihood estimates, at one time or at several."""
        nested = self._nested if layout.required.max() > 1 else ()
        settings = self.starts, self.tolerance, self.max_iterations
        return estimate(data, layout, self.monotone, nested, *settings, seed)

    def with_parameters(
        self,
        q_matrix: pd.DataFrame | ArrayLike,
        *,
        class_probabilities: ArrayLike | None = None,
        **items: Any,
    ) -> Self:
        """This model with given values. Patterns are equally probable unless stated.

        Every model takes `guess` and `slip`, one number or one per item; the required skills then
        share the difference equally, on the model's own scale. Instead, ACDM and LLM take
        `intercept` and `effects` (items, skills), RRUM takes `baseline` and `penalties` (items,
        skills), and GDINA takes `success`: per item, the probabilities of its patterns in order.
        """
        layout = Layout(Blueprint.of(q_matrix), self.rule)
        initial = distribution("class_probabilities", class_probabilities, (2**layout.skills,))
        values = Parameters(layout.blueprint, self.given(layout, items), initial, np.empty((0, 0)))
        return replace(self, parameters=values)

    def given(self, layout: Layout, items: dict[str, Any]) -> Floats:
        """(groups,) success probabilities from customary item parameters."""
        for labels in layout.blueprint.items, layout.blueprint.skills:
            items = {name: in_order(values, labels) for name, values in items.items()}
        if items.keys() == {"guess", "slip"}:
            guess, slip = (probabilities(n, items[n], layout.bits.shape) for n in ("guess", "slip"))
            ends = np.array([guess, 1 - slip])[:, layout.item_of]
            low, high = link(ends.clip(1e-15, 1 - 1e-15), self.rule)
            between = inverse_link(low + (high - low) * layout.level, self.rule)
            return np.select([layout.level == 0, layout.level == 1], list(ends), between)
        own = _OWN.get(self.rule, ())
        if not own or items.keys() != set(own):
            raise InputError(
                f"{self.name} takes guess and slip{', or ' * bool(own)}{' and '.join(own)}; "
                f"got {listing(items) or 'nothing'}."
            )
        if self.rule == "saturated":
            success = _by_pattern(layout, items["success"])
        else:
            base = shaped(own[0], items[own[0]], layout.bits.shape)
            table = shaped(own[1], items[own[1]], layout.blueprint.q.shape)
            success = _additive(layout, base, table)
        if (bad := ~((success > -1e-12) & (success < 1 + 1e-12))).any():
            names = np.array(layout.blueprint.items)[np.unique(layout.item_of[bad])]
            raise InputError(f"The chance of success on {listing(names)} is not within 0 to 1.")
        return success.clip(0, 1)


_OWN = {
    "identity": ("intercept", "effects"),
    "logit": ("intercept", "effects"),
    "log": ("baseline", "penalties"),
    "saturated": ("success",),
}


def _by_pattern(layout: Layout, success: Sequence[ArrayLike]) -> Floats:
    if len(success) != len(layout.bits):
        raise InputError(f"`success` has {len(success)} entries for {len(layout.bits)} items.")
    rows = zip(layout.blueprint.items, success, layout.bits.tolist(), strict=True)
    return np.concatenate([shaped(f"success of {item}", p, (2**m,)) for item, p, m in rows])


def _additive(layout: Layout, base: Floats, table: Floats) -> Floats:
    success = []
    for value, row, required in zip(base, table, layout.blueprint.q == 1, strict=True):
        has = patterns(int(required.sum()))
        if layout.rule == "log":
            success.append(value * np.where(has, 1, row[required]).prod(axis=1))
        else:
            success.append(inverse_link(value + has @ row[required], layout.rule))
    return np.concatenate(success)


class DINA(CDM, kind="DINA"):
    """Conjunctive: only those with all the required skills do better than guess."""

    _rule = "all"


class DINO(CDM, kind="DINO"):
    """Disjunctive: any one of the required skills is enough."""

    _rule = "any"


class ACDM(CDM, kind="ACDM"):
    """Each required skill adds to the probability of success."""

    _rule = "identity"


class LLM(CDM, kind="LLM"):
    """Each required skill adds to the log-odds of success."""

    _rule = "logit"


class RRUM(CDM, kind="R-RUM"):
    """Each required skill that is lacking multiplies the probability of success by a penalty."""

    _rule = "log"

    @property
    def name(self) -> str:
        return "R-RUM"


class GDINA(CDM, kind="G-DINA"):
    """Each pattern of the required skills has its own probability of success."""

    _rule = "saturated"
    _nested = ("logit", "log", "identity", "all", "any")

    @property
    def name(self) -> str:
        return "G-DINA"
