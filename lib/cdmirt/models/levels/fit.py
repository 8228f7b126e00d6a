"""The result of fitting a model of ordered levels, at one time or several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas, side_by_side
from cdmirt.models.classes import cautions
from cdmirt.models.classes.assembly import Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.fit import StateFit
from cdmirt.models.classes.sampling import with_uncertainty
from cdmirt.models.design import responses_by_skill
from cdmirt.models.estimation.em import Run
from cdmirt.models.levels.posterior import LevelLikelihood, LogPosterior
from cdmirt.models.levels.shape import Profile, explained, kind_of
from cdmirt.models.levels.states import LevelSpace

_GROWTH_DRAWS = 8  # each costs a smoothing for every level of every skill


def level_scores(model: ClassModel) -> Floats:
    """(skills, most levels) standardised. A skill with fewer levels repeats its highest."""
    states = cast(LevelSpace, model.assembly.states)
    scale = states.scale(model.assembly.initial(model.values)[0])
    return np.minimum(scale, states.by_state(scale)[-1, :, None])


def chance_above(model: ClassModel, data: Responses, cuts: Floats | float) -> Floats:
    """(persons, times, skills) of passing standardised cuts, with each draw on its own scale."""
    parts, states = model.assembly, cast(LevelSpace, model.assembly.states)

    def above(values: Parameters) -> Floats:
        scale = states.scale(parts.initial(values)[0])
        steps = (scale - np.reshape(cuts, (-1, 1))) / np.diff(scale[:, :2])
        share = np.where(states.levels[:, None] > 2, (steps + 0.5).clip(0, 1), steps > 0)
        return states.by_state(share)

    return model.expected(data, above)[1].clip(0, 1)


@dataclass(frozen=True, eq=False, repr=False)
class LevelFit(StateFit, kind="level fit"):
    """A fitted `GDM`, or an `FOHM` of one.

    Scores are standardised: each skill has mean 0 and SD 1 in the first group, at the first time.
    """

    @classmethod
    def at(cls, model: ClassModel, posterior: LogPosterior, run: Run) -> Self:
        """The fit with which this run ended."""
        parts, data = posterior.parts, posterior.data
        values = with_uncertainty(parts.values(run.parameters), parts, data)
        model = replace(model, parameters=values)  # type: ignore[type-var]
        return cls(model, data, posterior.loglik(run), run.converged, run.iterations)

    @property
    def _states(self) -> LevelSpace:
        return cast(LevelSpace, self._parts.states)

    @cached_property
    def _shares(self) -> Floats:
        """(groups, times, skills, most levels)"""
        return self._states.margins(self._parts.shares(self.model.values))

    @cached_property
    def _scale(self) -> Floats:
        """(skills, most levels) the levels' scores."""
        return level_scores(self.model)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's logit where all skills are 0, and its slopes there, on the scores' scale."""
        own, values = self._parts.items, self.model.values
        table = own.table(own.standardised(values.success, self._parts.initial(values)[0]))
        return pd.DataFrame(table, pd.Index(own.blueprint.items, name="item"))

    def distributions(self) -> pd.DataFrame:
        """Each skill's estimated distribution.

        Returns
        -------
        DataFrame
            Tidy: (group,) (time,) skill, level, score, probability. The probability is NaN where
            the design does not link the skill.
        """
        shares = np.where(self._design.linked[..., None], self._shares, np.nan)
        times = {"time": self.data.times} if self.model.longitudinal else {}
        return self._by_level(self._index(**times, skill=self.data.skills).to_frame(), shares)

    def level_probabilities(self, data: Responses | None = None) -> pd.DataFrame:
        """Each person's posterior probability of each level, at the estimates.

        Another calibration would place the levels elsewhere. For a probability that allows for the
        uncertainty of this one, use `mastery`.

        Parameters
        ----------
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, responses, level, score, probability. The probability is
            NaN with no response.
        """
        data = self._scored(data)
        responses = responses_by_skill(data)
        margins = self.model.plug_in().expected(data, lambda _: self._states.at_level)[1]
        chances = np.where(responses[..., None], margins, np.nan)
        return self._by_level(self._tidy(data, responses=responses), chances)

    def _by_level(self, table: pd.DataFrame, chances: Floats) -> pd.DataFrame:
        """A table whose skills change fastest, with a row for each of their levels."""
        level = np.arange(self._scale.shape[1])
        columns = np.broadcast_arrays(level, self._scale, chances)
        added = dict(zip(("level", "score", "probability"), map(np.ravel, columns), strict=True))
        table = table.take(np.arange(len(table)).repeat(len(level))).assign(**added)
        exists = np.resize(level < self._states.levels[:, None], len(table))
        return table[exists].reset_index(drop=True)

    def mastery(self, cut: float | None = None, data: Responses | None = None) -> pd.DataFrame:
        """Each person's probability of being above a cut.

        Of more than two levels, each stands for the stretch of the scale that is nearest to it.

        Parameters
        ----------
        cut : float, optional
            On the standardised scale. By default each skill's best split in two, which for a
            binary skill lies between its two points.
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, probability, responses. The probability is NaN with no
            response.
        """
        data = self._scored(data)
        responses = responses_by_skill(data)
        chance = np.where(responses, self._above(cut, data), np.nan)
        return self._tidy(data, probability=chance, responses=responses)

    def _above(self, cut: float | None, data: Responses) -> Floats:
        if cut is not None and not np.isfinite(cut):
            raise InputError(f"`cut` is a standardised score, such as 0; got {cut!r}.")
        return chance_above(self.model, data, self._splits if cut is None else cut)

    @property
    def _splits(self) -> Floats:
        """(skills,) the default cuts: halfway between the means of the parts of each best split."""
        shares = self._shares[0, 0]
        upper = np.arange(shares.shape[1]) > explained(shares).argmax(axis=1)[:, None]
        low, high = (np.average(self._scale, 1, shares * part) for part in (~upper, upper))
        return (low + high) / 2

    def _mastery(self, method: str, cut: float | None, data: Responses) -> NDArray[Any]:
        if str(method).upper() != "EAP":
            raise InputError(f'Ordered levels are classified by method="EAP"; got {method!r}.')
        return self._above(cut, data) > 0.5

    def shape(self) -> pd.DataFrame:
        """Whether each skill is binary or continuous, at the first time.

        Discreteness is the share of a skill's variance that its best split in two explains: 0.64
        for a normal curve, and 1 for two points. With groups it is their average. The interval
        refits the model some five times for each skill.

        Returns
        -------
        DataFrame
            By skill: `discreteness`; the `low` and `high` ends of its 95% profile-likelihood
            interval; and `kind`, which is "binary" if all of the interval is above 0.85,
            "continuous" if all is below, and otherwise "undecided". A skill that cannot show its
            shape has NaN, and its reason is in `notes`.

        Examples
        --------
        >>> truth = cm.DINA().with_parameters([[1]] * 10, guess=0.2, slip=0.2)
        >>> cm.GDM().fit(truth.simulate(1000).data).shape()["kind"].tolist()
        ['binary']
        """
        return self._shape.copy()

    @cached_property
    def _profile(self) -> Profile:
        return Profile(self._parts, self.model.values.vectors, self.data, self.design_effect)

    @property
    def discreteness(self) -> pd.Series:
        """The estimates in `shape`, without the cost of their intervals."""
        values = [self._profile.discreteness(k) for k in range(len(self.data.skills))]
        skills = pd.Index(self.data.skills, name="skill")
        return pd.Series(values, skills, name="discreteness").mask(self._shapeless)

    @cached_property
    def _shape(self) -> pd.DataFrame:
        profile, ends = self._profile, np.full((len(self.data.skills), 2), np.nan)
        wanted = list(product(np.flatnonzero(~self._shapeless).tolist(), (-1, 1)))
        found = side_by_side(lambda end: profile.end(*end), wanted, "Finding each skill's shape")
        ends[~self._shapeless] = np.reshape(found, (-1, 2))
        table = self.discreteness.to_frame().assign(low=ends[:, 0], high=ends[:, 1])
        return table.assign(kind=[kind_of(*own) for own in ends])

    @property
    def _shapeless(self) -> Flags:
        """(skills,) with two levels, or too few items or persons to show any more."""
        given = self.data.steps.observed[:, 0].any(axis=0)
        few = self.data.steps.blueprint.q[given].sum(axis=0) < 3
        return (self._states.levels < 3) | few | ~self._design.measured[:, 0].all(axis=0)

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        mean, draws = self._posterior_of(data).mean, self.model.values.draws
        change = self._scale[:, None] - self._scale[..., None]
        figures = np.stack([change, change**2, change > 0], axis=-1)
        some = draws[:: len(draws) // _GROWTH_DRAWS + 1]
        means = self.model.of_moves(data, start, end, figures, some)
        first, second, rose = np.moveaxis(means, 2, 0)
        return mean[:, end] - mean[:, start], np.sqrt((second - first**2).clip(0)), rose.clip(0, 1)

    @cached_property
    def likelihood(self) -> LevelLikelihood:
        return LevelLikelihood(self._parts, self.model.values, self.data)

    @serial_blas()
    def _resumed(self, data: Responses) -> LevelFit:
        posterior = LogPosterior(self._parts, data)
        start = self._parts.restart(self.model.values.vectors)
        return self.at(self.model, posterior, posterior.ascend(start, *self.model.stopping))

    def _cautions(self) -> list[str]:
        notes = [*cautions.on_q_matrix(self.data), *cautions.on_passages(self.model.values)]
        if self._shapeless.any():
            notes.append(
                f"There is no shape for {listing(np.compress(self._shapeless, self.data.skills))}: "
                "that takes three levels, and three items that most persons answered at the first "
                "time."
            )
        return notes

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        table = self.distributions().drop(columns="score")
        shares = table.pivot(index=list(table.columns[:-2]), columns="level", values="probability")
        return {"Share at each level": shares, **super()._latent_tables()}
