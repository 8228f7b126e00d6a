"""What every model offers: an item model joined to a latent structure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.responses import MISSING, Responses, check_responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.forms import grouped_by_form
from cdmirt.models.records import Stored

Steps = Integers | slice  # positions among the items of `Blueprint.steps`
ALL = slice(None)
Seed = int | np.random.SeedSequence | np.random.Generator | None


class Posterior(NamedTuple):
    """What each person's responses say under a model."""

    loglik: Floats  # (persons,) marginal log-likelihood
    mean: Floats  # (persons, times, skills): EAP theta, or the probability of mastery
    sd: Floats  # (persons, times, skills)


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated responses and the truth behind them."""

    data: Responses
    skills: NDArray[Any]  # (persons, skills), or (persons, times, skills) for several times


class Values(Protocol):
    """A model's parameter values."""

    @property
    def blueprint(self) -> Blueprint: ...


V = TypeVar("V", bound=Values)


class Model(Stored, ABC, Generic[V], keys={"parameters": "parameters"}):
    """A frozen specification. `fit(data).model` is the same model with parameter values."""

    longitudinal: ClassVar[bool] = False
    parameters: V | None

    @property
    @abstractmethod
    def family(self) -> str:
        """What the skills are: "binary", "continuous" or "ordered"."""

    @property
    def name(self) -> str:
        """The label in tables and figures."""
        return type(self).__name__

    @property
    def choices(self) -> dict[str, str]:
        """The settings that shape the latent structure, by heading, once they are decided."""
        return {}

    @property
    def description(self) -> str:
        """The name in full."""
        choices = [f"{choice} {heading.lower()}" for heading, choice in self.choices.items()]
        return ", ".join([self.name, *choices])

    @property
    def values(self) -> V:
        """The parameter values, or an error that says how to get some."""
        if self.parameters is None:
            raise InputError(
                f"This {self.name} has no parameter values. "
                "Use `fit(data).model` or `with_parameters`."
            )
        return self.parameters

    @property
    def blueprint(self) -> Blueprint:
        """The items, skills and times that the parameter values belong to."""
        return self.values.blueprint

    @abstractmethod
    def fit(self, data: Responses, seed: Seed = 0) -> Any:
        """Estimate the parameters, and return a `Fit`."""

    @abstractmethod
    def posterior(self, data: Responses) -> Posterior:
        """Score persons, allowing for any uncertainty of the parameter values."""

    def plug_in(self) -> Self:
        """This model with its estimates taken as known, as other software scores.

        Returns
        -------
        Model
            Without posterior draws. From a small sample, its scores are overconfident.

        Examples
        --------
        >>> data = cm.datasets.ecpe().take(range(30))
        >>> model = cm.DINA().fit(data).model
        >>> bool(model.plug_in().posterior(data).sd.mean() < model.posterior(data).sd.mean())
        True
        """
        return replace(self, parameters=replace(self.values, sample={}))  # type: ignore[type-var]

    def loglik(self, data: Responses) -> Floats:
        """(persons,) marginal log-likelihoods at the estimates, which need no draws."""
        return self.plug_in().posterior(data).loglik

    @abstractmethod
    def draw_skills(self, persons: int, rng: np.random.Generator, group: int = 0) -> NDArray[Any]:
        """One group's skills from the latent structure: (persons, times, skills)."""

    @abstractmethod
    def success(self, skills: NDArray[Any]) -> Floats:
        """The chances of passing each step, once it is reached: (..., skills) to (..., steps).

        The steps are the items of `blueprint.steps`; a right-or-wrong item is one step. Any
        passage effect is taken to be 0.
        """

    def draw_success(self, skills: NDArray[Any], rng: np.random.Generator) -> Floats:
        """`success` at (persons, times, skills). A model with passage effects draws them here."""
        return self.success(skills)

    def _prepared(self, data: Responses) -> Responses:
        """The first step of every `fit`: check the times, and find the groups."""
        times = check_responses(data).times
        if not self.longitudinal and len(times) > 1:
            growth = "JointCalibration" if self.family == "continuous" else "FOHM"
            raise InputError(
                f"{self.name} describes one time, and the data have {len(times)}. Choose one "
                f"with `data.at_times([{times[0]!r}])`, or fit a {growth}."
            )
        if self.longitudinal and (data.y.max(axis=(0, 2)) >= 0).sum() < 2:
            raise InputError(
                f"{self.name} needs responses at two or more times. Name the column of times "
                "with `time=` in `read`, or fit a model for one time."
            )
        return grouped_by_form(data)

    def simulate(
        self, design: int | Responses, seed: Seed = 0, skills: NDArray[Any] | None = None
    ) -> Simulation:
        """Simulate a number of persons who answer everything, or imitate a data set's design.

        `skills` replaces the draw from the model's latent structure.
        """
        rng = np.random.default_rng(seed)
        blueprint = self.blueprint
        if isinstance(design, Responses):
            design = design.aligned_to(blueprint)
        elif not isinstance(design, int | np.integer) or design < 1:
            raise InputError("A design is a whole number of persons, or Responses to imitate.")
        else:
            y = np.zeros((design, len(blueprint.times), len(blueprint.items)), np.int8)
            group = np.arange(design) % len(blueprint.groups) if blueprint.groups[1:] else None
            design = Responses(y, blueprint, np.arange(1, design + 1), group=group)
        persons, times, _ = design.y.shape
        if skills is None:
            members = design.members
            drawn = [self.draw_skills(len(rows), rng, g) for g, rows in enumerate(members)]
            skills = np.concatenate(drawn)[np.concatenate(members).argsort()]
        skills = np.reshape(skills, (persons, times, len(blueprint.skills)))
        y = np.empty_like(design.y)
        for rows in chunks(persons, 16384):
            chances = self.draw_success(skills[rows], rng)
            scores = _scores(rng.random(chances.shape) < chances, blueprint)
            y[rows] = np.where(design.y[rows] == MISSING, MISSING, scores)
        return Simulation(replace(design, y=y, notes=()), skills if times > 1 else skills[:, 0])


def _scores(passed: Flags, blueprint: Blueprint) -> NDArray[Any]:
    """(..., steps) to (..., items): the number of steps passed before the first failure."""
    if not blueprint.maxima:
        return passed
    item, step = blueprint.step_of
    stops = np.where(passed, blueprint.top[item], step - 1)
    return np.minimum.reduceat(stops, np.flatnonzero(step == 1), axis=-1)
