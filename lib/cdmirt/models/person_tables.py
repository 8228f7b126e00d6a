"""What a fit says of each person: scores, plausible values, mastery and growth."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.data.responses import Responses, check_responses
from cdmirt.models.design import Design, responses_by_skill
from cdmirt.models.forms import grouped_like
from cdmirt.models.model import Model, Posterior, Seed
from cdmirt.models.plausible import plausible_values


class PersonTables(ABC):
    """The part of `Fit` that needs only a model with values, and the persons it was fitted to."""

    model: Model
    data: Responses

    @abstractmethod
    def _mastery(self, method: str, cut: float | None, data: Responses) -> NDArray[Any]:
        """(persons, times, skills): the model's 0 or 1 for everyone, measured or not."""

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        """Growth, its SD and the probability that it is positive, each (persons, skills)."""
        raise NotImplementedError

    @cached_property
    def _design(self) -> Design:
        return Design(self.data)

    @cached_property
    def posterior(self) -> Posterior:
        """The fitted persons' log-likelihoods and `predictions`, as arrays."""
        return self.model.posterior(self.data)

    def scores(self, data: Responses | None = None) -> pd.DataFrame:
        """Each person's EAP theta, or probability of mastery.

        Parameters
        ----------
        data : Responses, optional
            New persons, to score against this calibration.

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, score, sd, responses. Where a person gave no response to
            the items of a skill, `score` and `sd` are NaN.

        Examples
        --------
        >>> cm.DINA().fit(cm.datasets.ecpe()).scores()["responses"].head(3).tolist()
        [13, 6, 18]
        """
        table = self.predictions(data)
        table.loc[table["responses"] == 0, ["score", "sd"]] = np.nan
        return table

    def predictions(self, data: Responses | None = None) -> pd.DataFrame:
        """The `scores`, filled in with what the model expects where there is no response.

        Such a figure comes from the person's other skills and times, and from the population. It
        is no measurement.

        Parameters
        ----------
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, score, sd, responses.
        """
        data = self._scored(data)
        _, mean, sd = self._posterior_of(data)
        return self._tidy(data, score=mean, sd=sd, responses=responses_by_skill(data))

    def plausible_values(
        self, count: int = 5, data: Responses | None = None, seed: Seed = 0
    ) -> pd.DataFrame:
        """Draws of each person's skills from their posterior, for analyses of a population.

        Unlike scores, they have the population's spread. Analyse each set, and combine the results
        by Rubin's rules. Like `predictions`, they follow the model where there is no response.

        Parameters
        ----------
        count : int
            The number of sets.
        data : Responses, optional
            New persons.
        seed : int

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, pv1, pv2 and so on, responses.

        Examples
        --------
        >>> list(cm.DINA().fit(cm.datasets.ecpe()).plausible_values(2))
        ['person', 'skill', 'pv1', 'pv2', 'responses']
        """
        check_count("count", count, 1)
        data = self._scored(data)
        sets = plausible_values(self.model, data, count, seed)
        columns = {f"pv{number}": values for number, values in enumerate(sets, 1)}
        return self._tidy(data, **columns, responses=responses_by_skill(data))

    def classify(
        self, method: str = "EAP", cut: float | None = None, data: Responses | None = None
    ) -> pd.DataFrame:
        """Each person's mastery of each skill.

        Parameters
        ----------
        method : {"EAP", "MAP", "MLE"}
            EAP cuts each score. With binary skills, MAP and MLE take the pattern, or the path of
            patterns, with the highest posterior or likelihood.
        cut : float, optional
            For EAP: by default a probability of one half, or a theta of 0.
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            Tidy: person, (time,) skill, mastery, responses. `mastery` is 0 or 1, and NaN with no
            response.
        """
        data = self._scored(data)
        mastery, responses = self._mastery(method, cut, data), responses_by_skill(data)
        mastery = mastery.astype(int) if responses.all() else np.where(responses, mastery, np.nan)
        return self._tidy(data, mastery=mastery, responses=responses)

    def growth(
        self,
        start: Hashable | None = None,
        end: Hashable | None = None,
        data: Responses | None = None,
    ) -> pd.DataFrame:
        """Each person's change between two times.

        Parameters
        ----------
        start, end : optional
            The labels of two times; by default the first and the last.
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            Tidy: person, skill, growth, sd, p_growth, responses. `responses` is the smaller of the
            numbers at the two times. The figures are NaN where it is 0, and for a skill whose two
            times the design does not link; see `cdmirt.evaluate.design`.
        """
        data, (first, last) = self._scored(data), self._span(start, end)
        table = self.predicted_growth(start, end, data)
        linked = self._design.shows_growth[data.group_numbers, first, last].ravel()
        table.loc[~linked | (table["responses"] == 0), ["growth", "sd", "p_growth"]] = np.nan
        return table

    def predicted_growth(
        self,
        start: Hashable | None = None,
        end: Hashable | None = None,
        data: Responses | None = None,
    ) -> pd.DataFrame:
        """The table of `growth`, filled in with what the model assumes where nothing measured it.

        Parameters
        ----------
        start, end, data : optional
            As for `growth`.

        Returns
        -------
        DataFrame
        """
        data, (first, last) = self._scored(data), self._span(start, end)
        growth, sd, p_growth = self._change(first, last, data)
        responses = responses_by_skill(data)[:, [first, last]].min(axis=1)
        return self._tidy(data, growth=growth, sd=sd, p_growth=p_growth, responses=responses)

    def _span(self, start: Hashable | None, end: Hashable | None) -> tuple[int, int]:
        blueprint = self.model.blueprint
        if not self.model.longitudinal:
            raise InputError(
                f"{self.model.name} describes one time. For growth, fit FOHM, "
                "SeparateCalibration, JointCalibration or LinearGrowth."
            )
        first = 0 if start is None else blueprint.time_index(start)
        last = len(blueprint.times) - 1 if end is None else blueprint.time_index(end)
        if first >= last:
            raise InputError("Growth needs a `start` that is earlier than its `end`.")
        return first, last

    def _scored(self, data: Responses | None) -> Responses:
        """The fitted persons, or new ones under the model's items, times and groups."""
        if data is None or data is self.data:
            return self.data
        return grouped_like(check_responses(data), self.data).aligned_to(self.model.blueprint)

    def _posterior_of(self, data: Responses) -> Posterior:
        """Without computing that of the fitted persons again."""
        return self.posterior if data is self.data else self.model.posterior(data)

    def _tidy(self, data: Responses, **columns: NDArray[Any]) -> pd.DataFrame:
        """Arrays of (persons, times, skills) or (persons, skills) as one long table."""
        blueprint = self.model.blueprint
        levels: dict[str, Any] = {"person": data.persons}
        if self.model.longitudinal and next(iter(columns.values())).ndim == 3:
            levels["time"] = list(blueprint.times)
        levels["skill"] = list(blueprint.skills)
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()
