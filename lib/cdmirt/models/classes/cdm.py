"""Cognitive diagnosis models: an item model joined to a distribution over mastery patterns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdmirt.arrays import Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_search, check_support
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes import by_hand
from cdmirt.models.classes.anchoring import anchors_of, known_chances
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.sampling import with_uncertainty
from cdmirt.models.classes.search import Form, Search
from cdmirt.models.components.items import ItemModel, Items
from cdmirt.models.components.latent import Distribution
from cdmirt.models.components.states import Hierarchy, StateSpace
from cdmirt.models.distributions.higher_order import HigherOrder
from cdmirt.models.distributions.log_linear import LogLinear
from cdmirt.models.distributions.saturated import Saturated
from cdmirt.models.estimation.em import Run
from cdmirt.models.model import Seed
from cdmirt.models.records import class_of_kind


def default_structure(persons: float, skills: int) -> str:
    """The richest distribution that this many persons support."""
    if skills <= 2 or (skills <= 10 and persons >= 2 * 2**skills):
        return Saturated.kind
    return LogLinear.kind if persons >= 10 * skills * (skills + 1) / 2 else HigherOrder.kind


@dataclass(frozen=True)
class CDM(
    ClassModel,
    keys={
        "monotone": "monotone",
        "starts": "starts",
        "tolerance": "tolerance",
        "max_iterations": "max_iterations",
        "structure": "structure",
        "anchors": "anchors",
    },
):
    """A cognitive diagnosis model for one time, and the items of an FOHM.

    Parameters
    ----------
    monotone : bool
        Whether mastering a skill can never lower the chance of success.
    starts : int
        The number of runs of EM. All but the first start at random.
    tolerance : float
        EM stops when three steps together add less than this to the log-likelihood.
    max_iterations : int
        The E steps allowed to each run.
    structure : {"saturated", "log-linear", "higher-order"} or Hierarchy, optional
        The distribution of mastery patterns. By default the richest that the sample supports.
    anchors : Fit or DataFrame, optional
        Items to hold at known values: an earlier fit, or rows of its `items`, matched by name.
    """

    monotone: bool = True
    starts: int = 4
    tolerance: float = 1e-4
    max_iterations: int = 5000
    structure: str | Hierarchy | None = field(default=None, kw_only=True)
    anchors: Any = field(default=None, kw_only=True)
    parameters: Parameters | None = field(default=None, repr=False, kw_only=True)

    family = "binary"

    def __post_init__(self) -> None:
        if not isinstance(self.monotone, bool | np.bool_ | int):
            raise InputError(
                f"`monotone`, the first argument of {type(self).__name__}, is True or False; got "
                f"{self.monotone!r}. Each item model has its own class, such as cm.DINA(), and "
                "cm.ItemwiseCDM gives each item its own."
            )
        check_search(self.starts, self.max_iterations, self.tolerance)
        self._distribution()
        if self.anchors is not None:
            object.__setattr__(self, "anchors", anchors_of(self.anchors))

    @property
    def name(self) -> str:
        return self.kind

    @property
    def choices(self) -> dict[str, str]:
        if isinstance(self.structure, Hierarchy):
            return {"Distribution": "hierarchical"}
        return {"Distribution": self.structure} if self.structure else {}

    @property
    def stopping(self) -> tuple[float, int]:
        return self.tolerance, self.max_iterations

    @abstractmethod
    def item_models(self, blueprint: Blueprint) -> Sequence[tuple[ItemModel, Integers]]:
        """Each item model, with the positions of its items among `blueprint.steps`."""

    @property
    def nested(self) -> Sequence[type[CDM]]:
        """The special cases of this model, below whose likelihood its own must not end."""
        return ()

    def _distribution(self) -> type[Distribution]:
        if isinstance(self.structure, Hierarchy | None):
            return Saturated
        return class_of_kind(Distribution, self.structure, "structure")  # type: ignore[type-abstract]

    def assemble(self, blueprint: Blueprint) -> Assembly:
        states = StateSpace.complete(blueprint.skills)
        if isinstance(self.structure, Hierarchy):
            states = self.structure.restrict(states)
        items = Items(blueprint.steps, states, self.item_models(blueprint), bool(self.monotone))
        if self.anchors is not None:
            items.hold(known_chances(self.anchors, items))
        return Assembly(blueprint, items, self._distribution()(states, items.alike))

    def suited_to(self, data: Responses) -> Self:
        """With the `structure` decided."""
        if self.structure:
            return self
        persons = data.n_answering / len(data.blueprint.groups)
        return replace(self, structure=default_structure(persons, len(data.skills)))

    def fit(self, data: Responses, seed: Seed = 0) -> ClassFit:
        """Marginal maximum likelihood, by accelerated EM. `seed` draws the further starts."""
        data = self._prepared(data)
        model = self.suited_to(data)
        values, run = model.maximise(data, lambda items: items, seed)
        model = replace(model, parameters=values)
        return ClassFit(model, data, run.llf, run.converged, run.iterations).warn_if_unconverged()

    @serial_blas()
    def maximise(
        self, data: Responses, around: Callable[[CDM], ClassModel], seed: Seed
    ) -> tuple[Parameters, Run]:
        """The maximum likelihood estimates of the model that is built `around` these items."""
        whole = around(self)
        asked = whole.assemble(data.blueprint)
        check_support(asked.n_params, data, whole.name)
        nested = self.nested if asked.items.required.max() > 1 and self.anchors is None else ()

        def assemble(form: Form) -> Assembly:
            if form == (0, self.monotone):
                return asked
            items = nested[form.model - 1](structure=self.structure) if form.model else self
            return around(replace(items, monotone=form.monotone)).assemble(data.blueprint)

        search = Search(data, assemble, self.starts, *self.stopping, seed)
        run = search.best(bool(self.monotone), len(nested))
        return with_uncertainty(asked.values(run.parameters), asked, data), run

    def with_parameters(
        self,
        q_matrix: pd.DataFrame | ArrayLike,
        *,
        class_probabilities: ArrayLike | None = None,
        maxima: ArrayLike = 1,
        testlets: Sequence[str] = (),
        testlet_sd: ArrayLike = 0,
        **items: Any,
    ) -> Self:
        """This model with given values.

        Parameters
        ----------
        q_matrix : DataFrame or array, items by skills
        class_probabilities : array, optional
            Of the mastery patterns, in order. They are equal by default.
        maxima : int or array
            The items' highest scores.
        testlets : sequence of str
            Each item's passage, or "" for an item that stands alone.
        testlet_sd : float or array
            The SD of each passage's effect, in the order of their first items.
        **items
            `guess` and `slip`, each one number or one for each item (each step, under partial
            credit). The required skills then share the difference equally, on the model's own
            scale. Or the model's own parameters.

        Examples
        --------
        >>> truth = cm.DINA().with_parameters([[1, 0], [1, 1]], guess=0.2, slip=0.1)
        >>> truth.success([1, 0])
        array([0.9, 0.2])
        """
        model = replace(self, structure=self.structure or Saturated.kind)
        parts = model.assemble(by_hand.test_of(q_matrix, 1, maxima, testlets))
        shares = by_hand.over_states("class_probabilities", class_probabilities, parts.states)
        initial = by_hand.parameters_of("class_probabilities", parts.distribution, shares)
        answers = by_hand.answers(self.name, parts, items, testlet_sd)
        return replace(model, parameters=parts.values([answers, initial]))


class UniformCDM(CDM, ItemModel):
    """A CDM that is itself the item model of every item. A new one is a subclass with a `kind`."""

    def item_models(self, blueprint: Blueprint) -> Sequence[tuple[ItemModel, Integers]]:
        return [(self, np.arange(len(blueprint.steps.items)))]
