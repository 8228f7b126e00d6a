"""The result of fitting a model of binary skills."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.anchors import AnchoredDesign
from cdmirt.models.classes import cautions
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.likelihood import ClassLikelihood
from cdmirt.models.classes.sampling import with_uncertainty
from cdmirt.models.classes.search import resume
from cdmirt.models.design import Design
from cdmirt.models.result import Fit

MAX_POSTERIOR = 2**27  # persons times patterns in one table: 1 GB


@dataclass(frozen=True, eq=False, repr=False)
class StateFit(Fit[ClassModel]):
    """A fitted model of discrete skills. With several groups, its tables gain a level for them."""

    @property
    def _parts(self) -> Assembly:
        return self.model.assembly

    @cached_property
    def _design(self) -> Design:
        first_steps = self.data.blueprint.step_of[1] == 1
        return AnchoredDesign(self.data, self._parts.items.anchored[first_steps])

    @property
    def n_params(self) -> int:
        return self._parts.n_params

    @cached_property
    def n_identified(self) -> int:
        """Without the patterns that Q cannot tell apart, and the items that nobody answered."""
        answered, groups = self.data.steps.observed.any(axis=0), len(self.data.blueprint.groups)
        count = int(self._parts.items.item_parameters[answered.any(axis=0)].sum())
        count += len(self.data.blueprint.passages)
        count += groups * sum(part.n_identified for part in self._parts.latent)
        return min(count, self._design.free_probabilities)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The item parameters. A CDM's begin with guess and slip, for none and all of the skills.

        The digits of G-DINA's P(01) are the item's required skills, in Q's order. Under partial
        credit there is a row for each step, with its chances for those who reach it.
        """
        table = self._parts.items.table(self.model.values.success)
        return pd.DataFrame(table, pd.Index(self.model.blueprint.steps.items, name="item"))

    @cached_property
    def likelihood(self) -> ClassLikelihood:
        return ClassLikelihood(self._parts, self.model.values, self.data)

    def testlets(self) -> pd.DataFrame:
        """The size of each passage's effect, on the logit scale.

        Returns
        -------
        DataFrame
            By passage: the number of `items`, the `sd` of the effect, and its `se`. An SD on its
            boundary of 0 has no standard error.

        Examples
        --------
        >>> passages = {"testlets": list("aaaabbbb"), "testlet_sd": 1}
        >>> truth = cm.DINA().with_parameters([[1]] * 8, guess=0.2, slip=0.2, **passages)
        >>> cm.DINA().fit(truth.simulate(2000).data).testlets()["sd"].round().to_dict()
        {'a': 1.0, 'b': 1.0}
        """
        passages = self.model.blueprint.passages
        sd, se = self._with_errors(lambda x: self.likelihood.values(x).testlet_sd)
        table = {"items": [len(items) for items in passages.values()], "sd": sd, "se": se}
        return pd.DataFrame(table, pd.Index(list(passages), name="passage"))

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        sd = pd.DataFrame({"sd": self.model.values.testlet_sd}, list(self.data.blueprint.passages))
        return {"Testlets": sd} if len(sd) else {}


@dataclass(frozen=True, eq=False, repr=False)
class ClassFit(StateFit, kind="class fit"):
    """A fitted model of binary skills."""

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """The possible mastery patterns (rows, labelled like "011") by skills."""
        states = self._parts.states
        labels = pd.Index(states.labels, name="pattern")
        return pd.DataFrame(states.table, labels, list(states.skills))

    @property
    def class_probabilities(self) -> pd.Series:
        """The probability of each pattern at the first time, if that measures every skill."""
        known = self._design.linked[:, 0].all(axis=1, keepdims=True)
        initial = np.where(known, self._parts.initial(self.model.values), np.nan).ravel()
        return pd.Series(initial, self._index(pattern=self.patterns.index), name="probability")

    @property
    def class_success(self) -> pd.DataFrame:
        """The chance of success: patterns by items."""
        success = self._parts.success(self.model.values)[self._parts.items.reduced.T]
        return pd.DataFrame(success, self.patterns.index, self.items.index)

    @property
    def mastery_rates(self) -> pd.DataFrame:
        """The share of masters that the model implies: skills by times. NaN where not linked."""
        blueprint = self.model.blueprint
        rates = np.where(self._design.linked, self._parts.means(self.model.values), np.nan)
        times = pd.Index(blueprint.times, name="time") if self.model.longitudinal else ["masters"]
        return pd.DataFrame(np.concatenate(rates.mT), self._index(skill=blueprint.skills), times)

    def class_posterior(self, data: Responses | None = None) -> pd.DataFrame:
        """The posterior probabilities of the mastery patterns.

        Parameters
        ----------
        data : Responses, optional
            New persons.

        Returns
        -------
        DataFrame
            A row per person (and time), which is NaN if the person then gave no response.
        """
        data = self._scored(data)
        times, states = self.model.blueprint.times, len(self._parts.states)
        if len(data.y) * len(times) * states > MAX_POSTERIOR:
            raise InputError(
                f"A table of {len(data.y):,} persons by {states:,} patterns would "
                "pass 1 GB. Ask for some persons at a time, with `data.take`."
            )
        posterior = self.model.expected(data)[1].reshape(-1, states)
        posterior[~data.observed.any(axis=2).ravel()] = np.nan
        index: Any = pd.Index(data.persons, name="person")
        if len(times) > 1:
            index = pd.MultiIndex.from_product([index, pd.Index(times, name="time")])
        return pd.DataFrame(posterior, index, self.patterns.index, copy=False)

    def _mastery(self, method: str, cut: float | None, data: Responses) -> NDArray[Any]:
        kind = str(method).upper()
        if kind not in ("EAP", "MAP", "MLE"):
            raise InputError(f'`method` must be "EAP", "MAP" or "MLE"; got {method!r}.')
        if kind != "EAP":
            if cut is not None:
                raise InputError(f'{kind} picks a whole pattern, so a `cut` needs method="EAP".')
            return self._parts.states.table[self.model.best_paths(data, prior=kind == "MAP")]
        cut = 0.5 if cut is None else cut
        if not 0 <= cut <= 1:
            raise InputError(f"`cut` is a probability of mastery, from 0 to 1; got {cut!r}.")
        return self._above(self._posterior_of(data).mean, cut)

    @staticmethod
    def _above(probability: np.ndarray, cut: float) -> np.ndarray:
        """Rounding must not decide a skill that Q leaves at exactly one half."""
        return probability > cut + 1e-12

    def _resumed(self, data: Responses) -> ClassFit:
        run = resume(self._parts, self.model.values.vectors, data, *self.model.stopping)
        values = with_uncertainty(self._parts.values(run.parameters), self._parts, data)
        model = self._maximiser(parameters=values)
        return type(self)(model, data, float(run.llf), run.converged, run.iterations)

    def _maximiser(self, **changes: Any) -> ClassModel:
        """This model, set to estimate by EM."""
        return replace(self.model, **changes)  # type: ignore[type-var]

    def _cautions(self) -> list[str]:
        parts, values = self._parts, self.model.values
        return [
            *cautions.on_design(parts, self.data),
            *cautions.on_items(parts, values.success, self.data.steps),
            *cautions.on_passages(values),
            *cautions.on_states(parts, values, self.data, self.maximised),
        ]

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        shares, heading = self.class_probabilities, "Patterns"
        if len(shares) > 32:
            shares, heading = shares.nlargest(32), "The most common patterns"
        heading += " at the first time" * self.model.longitudinal
        tables = {"Share of masters": self.mastery_rates, heading: shares.to_frame()}
        return tables | super()._latent_tables()
