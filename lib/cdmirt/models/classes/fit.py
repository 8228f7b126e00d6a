"""The result of fitting a latent-class model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.classes import cautions
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.layout import allowed_moves, pattern_labels, patterns
from cdmirt.models.classes.likelihood import ClassLikelihood, item_table
from cdmirt.models.result import Fit

MAX_POSTERIOR = 2**27  # persons times patterns in one table: 1 GB


@dataclass(frozen=True, eq=False, repr=False)
class ClassFit(Fit[ClassModel], kind="class fit"):
    """A fitted model of binary skills."""

    @property
    def n_params(self) -> int:
        return self.model.layout.n_params

    @cached_property
    def n_identified(self) -> int:
        """Without the patterns that Q cannot tell apart, and the items that nobody answered."""
        layout = self.model.layout
        answered = self.data.observed.any(axis=0)
        classes = int(layout.alike.max()) + 1
        count = classes - 1 + int(layout.item_parameters[answered.any(axis=0)].sum())
        if layout.times > 1:
            moves = layout.alike[np.argwhere(allowed_moves(layout.skills))]
            count += len(np.unique(moves, axis=0)) - classes
        return min(count, 2 ** int(answered.sum()) - 1)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Guess and slip (with none and with all of the skills), then the model's own parameters.

        The digits of G-DINA's P(01) are the item's required skills, in Q's order.
        """
        table = item_table(self.model.layout, self.model.values.success)
        return pd.DataFrame(table, pd.Index(self.model.blueprint.items, name="item"))

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """The mastery patterns (rows, labelled like "011") by skills."""
        skills = self.model.blueprint.skills
        labels = pd.Index(pattern_labels(len(skills)), name="pattern")
        return pd.DataFrame(patterns(len(skills)), labels, list(skills))

    @property
    def class_probabilities(self) -> pd.Series:
        """The probability of each pattern, at the first time."""
        return pd.Series(self.model.values.initial, self.patterns.index, name="probability")

    @property
    def class_success(self) -> pd.DataFrame:
        """The chance of success: patterns by items."""
        success = self.model.values.success[self.model.layout.group.T]
        return pd.DataFrame(success, self.patterns.index, self.items.index)

    @property
    def mastery_rates(self) -> pd.DataFrame:
        """The share of masters that the model implies: skills by times."""
        values = self.model.values
        shares = [values.initial]
        for _ in values.blueprint.times[1:]:
            shares.append(shares[-1] @ values.transition)
        times = pd.Index(values.blueprint.times, name="time") if len(shares) > 1 else ["masters"]
        rates = (np.array(shares)[..., None] * self.patterns.to_numpy()).sum(axis=1)
        return pd.DataFrame(rates.T, pd.Index(values.blueprint.skills, name="skill"), times)

    def class_posterior(self, data: Responses | None = None) -> pd.DataFrame:
        """The posterior probabilities of the patterns: a row per person (and time)."""
        data = self.data if data is None else data
        layout = self.model.layout
        if len(data.y) * layout.times * len(layout.class_of) > MAX_POSTERIOR:
            raise InputError(
                f"A table of {len(data.y):,} persons by {len(layout.class_of):,} patterns would "
                "pass 1 GB. Ask for some persons at a time, with `data.take`."
            )
        share = 1 / np.bincount(layout.class_of)
        posterior = self.model.expected(data, lambda p: (p * share).take(layout.class_of, axis=2))[
            1
        ]
        index = pd.Index(data.persons, name="person")
        if layout.times > 1:
            index = pd.MultiIndex.from_product(
                [index, pd.Index(layout.blueprint.times, name="time")]
            )
        return pd.DataFrame(
            posterior.reshape(len(index), -1), index, self.patterns.index, copy=False
        )

    def classify(
        self, method: str = "EAP", cut: float | None = None, data: Responses | None = None
    ) -> pd.DataFrame:
        """Mastery, 0 or 1. Tidy: person, (time,) skill, mastery.

        EAP: each skill whose posterior probability is above `cut`, by default one half.
        MAP, MLE: the pattern, or path of patterns, with the highest posterior or likelihood.
        """
        kind = str(method).upper()
        if kind not in ("EAP", "MAP", "MLE"):
            raise InputError(f'`method` must be "EAP", "MAP" or "MLE"; got {method!r}.')
        if kind != "EAP":
            if cut is not None:
                raise InputError(f'{kind} picks a whole pattern, so a `cut` needs method="EAP".')
            paths = self.model.best_paths(self.data if data is None else data, prior=kind == "MAP")
            return self._tidy(data, mastery=patterns(self.model.layout.skills)[paths])
        cut = 0.5 if cut is None else cut
        if not 0 <= cut <= 1:
            raise InputError(f"`cut` is a probability of mastery, from 0 to 1; got {cut!r}.")
        mean = self._posterior_of(data).mean
        return self._tidy(data, mastery=self._above(mean, cut).astype(np.int64))

    @staticmethod
    def _above(probability: np.ndarray, cut: float) -> np.ndarray:
        """Rounding must not decide a skill that Q leaves at exactly one half."""
        return probability > cut + 1e-12

    @cached_property
    def likelihood(self) -> ClassLikelihood:
        return ClassLikelihood(self.model, self.data, self.model.monotone)

    def _cautions(self) -> list[str]:
        model = self.model
        return [
            *cautions.on_design(model.layout, self.data),
            *cautions.on_estimates(
                model.layout, model.values, self.data, model.monotone, self.nobs
            ),
        ]

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        shares, heading = self.class_probabilities, "Patterns"
        if len(shares) > 32:
            shares, heading = shares.nlargest(32), "The most common patterns"
        heading += " at the first time" * self.model.longitudinal
        return {"Share of masters": self.mastery_rates, heading: shares.to_frame()}
