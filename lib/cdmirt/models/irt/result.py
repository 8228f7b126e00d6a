"""Results of the continuous models."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.models.irt.fitted import NO_GUESSING, FittedLikelihood
from cdmirt.models.irt.identification import nested_skills, undetermined
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.model import Floats, Model
from cdmirt.models.result import Fit

if TYPE_CHECKING:
    from cdmirt.models.irt.engine import LogisticNormal  # noqa: F401

M = TypeVar("M", bound=Model)

DIVERGED = 15.0  # a slope this steep is on its way to infinity
STEEP = 6.0
BARELY_DISTINCT = 0.9
NEARLY_SINGULAR = 0.05  # the smallest eigenvalue of the correlation matrix


class ContinuousFit(Fit[M]):
    """A fit whose scores are thetas."""

    def classify(
        self, method: str = "EAP", cut: float | None = None, data: Responses | None = None
    ) -> pd.DataFrame:
        """Mastery: the EAP theta is above `cut`, by default 0. Tidy: person, (time,) skill."""
        if method.upper() != "EAP":
            raise InputError(f"{self.model.name} classifies by EAP theta only, not by {method!r}.")
        theta = self._posterior_of(data).mean
        mastery, unscored = (theta > (cut or 0.0)).astype(int), np.isnan(theta)
        return self._tidy(
            data, mastery=np.where(unscored, np.nan, mastery) if unscored.any() else mastery
        )

    @staticmethod
    def _from_cumulants(cumulants: Floats) -> tuple[Floats, Floats, Floats]:
        """Mean, SD and chance of being positive, by the gamma law with these three cumulants."""
        mean, variance, third = cumulants
        sd = np.sqrt(variance.clip(1e-24))
        skew = third / sd**3
        skew = np.where(np.abs(skew) < 1e-6, 1e-6, skew)
        # Wilson and Hilferty: the cube root of a gamma variable is very nearly normal.
        deviate = 6 / skew * (np.cbrt(1 - skew * mean / sd / 2) - 1) + skew / 6
        return mean, sd, ndtr(-deviate)


class LogisticFit(ContinuousFit["LogisticNormal"], kind="logistic fit"):
    """A fitted Rasch, M2PL or M3PL model, alone or in a joint or linear growth model."""

    @cached_property
    def _objective(self) -> LogisticLikelihood:
        return LogisticLikelihood(self.model.item_model, self.model.structure, self.data)

    @cached_property
    def _undetermined(self) -> tuple[int, list[str]]:
        return undetermined(self.data, self.model.structure, self.model.item_model.free_slopes)

    @cached_property
    def likelihood(self) -> FittedLikelihood:
        return FittedLikelihood(self._objective, self.model.values)

    @property
    def n_params(self) -> int:
        """The number of identified parameters."""
        unanswered = int((self.data.y.max(axis=(0, 1)) < 0).sum())
        intercepts = unanswered * (1 + self.model.item_model.guessing)
        return self._objective.size - self._undetermined[0] - intercepts

    @property
    def n_identified(self) -> int:
        return self.n_params

    @property
    def items(self) -> pd.DataFrame:
        """Slopes `a_<skill>`, the intercept `d` and the guessing probability `g`, by item."""
        values = self.model.values
        columns = [*(f"a_{skill}" for skill in self.data.skills), "d", "g"]
        table = np.column_stack([values.a, values.d, values.g])
        return pd.DataFrame(table, pd.Index(self.data.items, name="item"), columns)

    @property
    def latent_mean(self) -> pd.Series:
        """Skills in Q order; time by time (joint), or baselines then slopes (linear)."""
        return pd.Series(self.model.values.mean, self.model.values.dimensions, name="mean")

    @property
    def latent_cov(self) -> pd.DataFrame:
        """In the order of `latent_mean`."""
        values = self.model.values
        return pd.DataFrame(values.cov, values.dimensions, values.dimensions)

    @property
    def latent_corr(self) -> pd.DataFrame:
        """The covariance as correlations."""
        sd = np.sqrt(np.diag(self.latent_cov)).clip(1e-150)
        return self.latent_cov / np.outer(sd, sd)

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        by_time = self.model.values.mapping
        return self._from_cumulants(self.model.moments(data, by_time[end] - by_time[start])[1])

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        moments = self.latent_mean.to_frame().assign(sd=np.sqrt(np.diag(self.latent_cov)))
        return {"Latent means and SDs": moments, "Latent correlations": self.latent_corr}

    def _cautions(self) -> list[str]:
        return [*self._on_identification(), *self._on_items(), *self._on_covariance()]

    def _on_identification(self) -> list[str]:
        skills, (lost, affected) = self.data.skills, self._undetermined
        nested = nested_skills(self.data.blueprint.q) if self.model.item_model.free_slopes else []
        notes = [
            f"Every item of {skills[inner]} also needs {skills[outer]}, so the Q-matrix does not "
            "identify the rotation between them. The fit gives the two the same mean slope on "
            f"those items; the scores of {skills[inner]} depend on that constraint."
            for inner, outer in nested
        ]
        if lost > len({frozenset(pair) for pair in nested}):
            notes.append(
                f"The design leaves {lost} parameter(s) of {listing(affected)} not identified. "
                "Their values come from the prior or the start, and they are not counted."
            )
        return notes

    def _on_items(self) -> list[str]:
        values, y = self.model.values, self.data.y
        constant = (y == 0).any(axis=(0, 1)) != (y == 1).any(axis=(0, 1))
        remedy = "" if self.model.item_model.prior else "; the default prior keeps them finite"
        flags = {
            "Everyone gave the same answer, so the intercept is at a boundary": constant,
            "Nobody answered, so the estimates mean nothing": (y < 0).all(axis=(0, 1)),
            f"Slopes are above {STEEP:g}, and may be diverging{remedy}": values.a.max(1) > STEEP,
            "More of a skill lowers the chance of success (check the key and the Q-matrix)": (
                values.a.min(axis=1) < 0
            ),
            "Guessing is at the boundary of 0": (values.g < NO_GUESSING)
            & self.model.item_model.guessing,
        }
        items = np.array(self.data.items)
        return [f"{text}: {listing(items[flag])}." for text, flag in flags.items() if flag.any()]

    def _on_covariance(self) -> list[str]:
        skills, corr = self.data.skills, self.latent_corr.to_numpy()
        notes = []
        close = np.argwhere(np.triu(corr[: len(skills), : len(skills)], 1) > BARELY_DISTINCT)
        if len(close):
            pairs = listing(f"{skills[k]} and {skills[m]} ({corr[k, m]:.2f})" for k, m in close)
            notes.append(f"Some skills are barely distinct, with correlations near 1: {pairs}.")
        if (smallest := np.linalg.eigvalsh(corr)[0]) < NEARLY_SINGULAR:
            notes.append(
                "The latent covariance is nearly singular (the smallest eigenvalue of the "
                f"correlations is {abs(smallest):.3f}): fewer dimensions would describe these data."
            )
        spread = np.sqrt(np.diag(self.latent_cov)) / self._objective.unit
        if len(flat := self.latent_mean.index[spread < 0.05]):
            notes.append(f"The variance is at the boundary of 0: {listing(flat)}.")
        return notes
