"""A model of binary skills, put together from its components, and its parameter values.

    P(responses) = sum over paths of states s of
        distribution(s_1) * transitions(s_2 | s_1) * ... * prod_t items(responses at t | s_t)

Each group has its own parameters of the distribution and the transitions. Items are shared. Each
step up a score is a right-or-wrong item, which is the sequential model (Ma & de la Torre, 2016).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses
from cdmirt.kernels.chain import Layout
from cdmirt.models.components.items import ItemSet
from cdmirt.models.components.latent import Distribution, Latent, Name, Transitions
from cdmirt.models.components.states import StateSpace
from cdmirt.models.components.testlets import Testlets
from cdmirt.models.estimation.component import Component
from cdmirt.models.estimation.draws import Sampled
from cdmirt.models.estimation.e_step import EStep, layout
from cdmirt.models.estimation.passage_step import PassageStep
from cdmirt.models.estimation.split_step import Split, SplitStep, best_split
from cdmirt.models.model import ALL, Steps
from cdmirt.models.passages import passage_of
from cdmirt.models.records import Stored

ItemsT = TypeVar("ItemsT", bound=ItemSet, covariant=True)


@dataclass(frozen=True, eq=False)
class Parameters(
    Sampled,
    Stored,
    kind="class parameters",
    keys={
        "blueprint": "blueprint",
        "success": "success",
        "distribution": "initial",
        "transitions": "transition",
        "sample": "sample",
        "testlet_sd": "testlet_sd",
    },
):
    """Each component's parameters."""

    blueprint: Blueprint
    success: Floats  # of the items; on binary skills, the chance for each reduced pattern
    initial: Floats  # (groups, parameters)
    transition: Floats  # (groups, steps, parameters); no steps for one time
    sample: Mapping[str, Floats] = field(default_factory=dict)  # posterior draws of the others
    testlet_sd: Floats = field(default_factory=lambda: np.empty(0))  # (passages,)

    @property
    def vectors(self) -> list[Floats]:
        """In the order of `Assembly.components`."""
        by_group = zip(self.initial, self.transition, strict=True)
        answers = np.concatenate([self.success, self.testlet_sd])
        return [answers, *(own for first, steps in by_group for own in (first, *steps))]

    def effects(self, normals: Floats, steps: Steps = ALL) -> Floats:
        """(..., steps) what the passages add to the logits, from normals (..., passages)."""
        passage = passage_of(self.blueprint)[steps]
        return normals[..., passage] * np.append(self.testlet_sd, 0)[passage]


@dataclass(frozen=True, eq=False)
class Assembly(Generic[ItemsT]):
    blueprint: Blueprint
    items: ItemsT  # of `blueprint.steps`
    distribution: Distribution
    transitions: Sequence[Transitions] = ()  # for each step, or one for all; none for one time

    @property
    def states(self) -> StateSpace:
        return self.items.states

    @property
    def times(self) -> int:
        return len(self.blueprint.times)

    @property
    def latent(self) -> list[Latent]:
        """The components of which each group has its own parameters."""
        return [self.distribution, *self.transitions]

    @cached_property
    def testlets(self) -> Testlets | None:
        if not self.blueprint.passages:
            return None
        return Testlets(self.items, passage_of(self.blueprint))

    @property
    def node_weights(self) -> Floats:
        """Of the values of a passage effect, at each of which the responses have probabilities."""
        return self.testlets.weights if self.testlets else np.ones(1)

    @cached_property
    def components(self) -> list[Component]:
        return [self.testlets or self.items, *self.latent * len(self.blueprint.groups)]

    @property
    def n_params(self) -> int:
        """By the usual convention, which counts the states that Q cannot tell apart."""
        return sum(component.n_params for component in self.components)

    @property
    def moves(self) -> Integers:
        """(moves, 2) the possible transitions."""
        return self.transitions[0].moves if self.transitions else np.empty((0, 2), np.int64)

    @property
    def sizes(self) -> dict[str, int]:
        """The lengths of the axes of `Parameters`."""
        moves = len(self.transitions[0].start(None)) if self.transitions else 0
        return {"initial": len(self.distribution.start(None)), "transition": moves}

    def values(self, vectors: Sequence[Floats]) -> Parameters:
        """The inverse of `Parameters.vectors`."""
        answers, *latent = vectors
        success, sd = np.split(answers, [len(answers) - len(self.blueprint.passages)])
        each, groups = len(self.latent), len(self.blueprint.groups)
        steps = [vector for k, vector in enumerate(latent) if k % each]
        transition = np.reshape(steps, (groups, each - 1, len(steps[0]) if steps else 0))
        return Parameters(self.blueprint, success, np.array(latent[::each]), transition, {}, sd)

    def start(self, right: Floats, rng: np.random.Generator | None) -> list[Floats]:
        """Vectors to start from, given the items' shares of `right` answers."""
        answers = np.append(self.items.start(right, rng), np.zeros(len(self.blueprint.passages)))
        latent = [part.start(rng) for part in self.latent] * len(self.blueprint.groups)
        return self.restart([answers, *latent])

    def restart(self, vectors: Sequence[Floats]) -> list[Floats]:
        """Vectors to start from, near these."""
        answers, *latent = vectors
        return [self.testlets.start(answers) if self.testlets else answers, *latent]

    def e_step(self, data: Responses, pooled: bool = False, classes: int = 0) -> EStep:
        """For `layout`, or for another with this many `classes`."""
        classes = classes or self.layout.reduced.shape[1]
        if self.testlets:
            return PassageStep(data, classes, pooled, passage_of(self.blueprint), self.node_weights)
        if self._split:
            return SplitStep(data, self._split)
        return EStep(data, classes, pooled)

    @cached_property
    def _split(self) -> Split | None:
        levels = self.states.table[-1] + 1
        if self.times > 1 or self.testlets or len(self.states) < levels.prod():
            return None
        return best_split(self.blueprint.steps.q, levels, self.items.alike.max() + 1)

    @cached_property
    def layout(self) -> Layout:
        """For fitting. At one time, states that no item tells apart may be one class."""
        reduced, class_of = self.items.reduced, np.arange(len(self.states))
        if self.times == 1 and not self._split and self.items.alike[-1] < class_of[-1]:
            class_of = self.items.alike
            reduced = reduced.take(np.unique(class_of, return_index=True)[1], axis=1)
        return layout(reduced, class_of, self.moves, self.times, len(self.transitions))

    def names(self, group: str) -> list[Name]:
        """Of one group's latent parameters."""
        times, names = self.blueprint.times, self.distribution.names
        if self.transitions:
            names = [("initial" if term == "class" else term, name) for term, name in names]
        for step, part in enumerate(self.transitions):
            when = f", after time {times[step]}" if len(self.transitions) > 1 else ""
            names += [(term + when, name) for term, name in part.names]
        where = f", in {group}" if len(self.blueprint.groups) > 1 else ""
        return [(term + where, name) for term, name in names]

    # What the values imply

    def success(self, values: Parameters) -> Floats:
        """(reduced patterns,) the chances of success, at no passage effect."""
        return self.items.probabilities(values.success)[self.items.size :]

    def initial(self, values: Parameters) -> Floats:
        """(groups, states) the probabilities at the first time."""
        return np.array([self.distribution.probabilities(own) for own in values.initial])

    def steps(self, values: Parameters) -> Floats:
        """(groups, times - 1, moves) the probabilities of the moves."""
        steps = np.empty((len(values.initial), self.times - 1, len(self.moves)))
        for group, step in np.ndindex(values.transition.shape[:2]):
            steps[group, step:] = self.transitions[step].probabilities(
                values.transition[group, step]
            )
        return steps

    def matrices(self, values: Parameters) -> Floats:
        """(groups, times - 1, from, to)"""
        steps: Any = self.steps(values)
        return self.transitions[0].matrix(steps) if self.transitions else steps[..., None]

    def shares(self, values: Parameters) -> Floats:
        """(groups, times, states) the probabilities at each time."""
        shares = [self.initial(values)]
        for matrix in self.matrices(values).swapaxes(0, 1):
            shares.append(np.einsum("ga,gab->gb", shares[-1], matrix))
        return np.stack(shares, axis=1)

    def means(self, values: Parameters) -> Floats:
        """(groups, times, skills) the shares of masters, or the mean scores."""
        shares = self.shares(values)
        return shares @ self.states.scores(shares[0, 0])

    def scores(self, values: Parameters) -> Floats:
        """(states, skills) on the scale of the first group, at the first time."""
        return self.states.scores(self.distribution.probabilities(values.initial[0]))
