"""Results of the continuous models."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.components.testlets import NO_EFFECT
from cdmirt.models.design import Design
from cdmirt.models.irt.fitted import FittedLikelihood, with_uncertainty
from cdmirt.models.irt.identification import undetermined
from cdmirt.models.irt.item_model import NO_GUESSING
from cdmirt.models.irt.item_table import D, G, labelled, passage_sds
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.search import ascend, may_be_local
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

M = TypeVar("M", bound=Model)

STEEP = 6.0
BARELY_DISTINCT = 0.9
NO_SPREAD = 0.05  # an SD, of a skill or of its growth over the whole study
NEARLY_SINGULAR = 0.05  # the smallest eigenvalue of the correlation matrix


class ContinuousFit(Fit[M]):
    """A fit whose scores are thetas."""

    def _mastery(self, method: str, cut: float | None, data: Responses) -> NDArray[Any]:
        if method.upper() != "EAP":
            raise InputError(f"{self.model.name} classifies by EAP theta only, not by {method!r}.")
        return self._posterior_of(data).mean > (cut or 0.0)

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


class LogisticFit(ContinuousFit[Any], kind="logistic fit"):
    """A fitted Rasch, M2PL or M3PL model, alone or in a joint or linear growth model."""

    @cached_property
    def _objective(self) -> LogisticLikelihood:
        return LogisticLikelihood(self.model.item_model, self.model.time_map, self.data)

    @cached_property
    def _design(self) -> Design:
        return self._objective.design

    @cached_property
    def _undetermined(self) -> tuple[int, list[str]]:
        return undetermined(self._objective)

    @cached_property
    def likelihood(self) -> FittedLikelihood:
        return FittedLikelihood(self._objective, self.model.values)

    @cached_property
    def n_params(self) -> int:
        """The number of identified parameters."""
        items, (before, after) = self._objective.items, self._objective.score_counts()
        top = self.data.blueprint.top
        used = np.bincount(items.item_of_step, after > 0) + (before[items.openings] > 0)
        # A score that nobody got takes an intercept with it, unless that is the item's only one.
        unused = top - np.where(used > 0, np.maximum(used - 1, 1), 0)
        lost = unused @ items.estimated[:, D] + (used == 0) @ items.estimated[:, G].astype(int)
        return self._objective.size - self._undetermined[0] - int(lost)

    @property
    def may_be_local(self) -> bool:
        """Whether these estimates show the signs at which a fit tries more starts by default."""
        return may_be_local(self._objective, self.likelihood.estimates)

    @property
    def n_identified(self) -> int:
        return min(self.n_params, self._design.free_probabilities)

    @property
    def items(self) -> pd.DataFrame:
        """Slopes `a_<skill>`, the intercept `d`, guessing `g` and the difficulty `b`, by item.

        `b` is -d / a, or for an item with several skills -d / sqrt(sum of a^2), Reckase's MDIFF.
        Later steps of partial credit add `d_2`, `b_2` and so on, and testlets `passage_slope`.
        """
        columns = labelled(self.data.blueprint, self.model.values.table)
        return pd.DataFrame(columns, pd.Index(self.data.items, name="item"))

    def testlets(self) -> pd.DataFrame:
        """The size of each passage's effect, on the logit scale.

        Returns
        -------
        DataFrame
            By passage: the number of `items`, the `sd` of the effect, and its `se`. The SD is the
            root mean square of the items' `passage_slope`. On its boundary of 0 it has no error.

        Examples
        --------
        >>> passages = {"testlets": list("aaaabbbbcccc"), "passage_slope": 1}
        >>> truth = cm.Rasch().with_parameters([[1]] * 12, d=0, **passages)
        >>> cm.Rasch().fit(truth.simulate(2000).data).testlets()["sd"].round().to_dict()
        {'a': 1.0, 'b': 1.0, 'c': 1.0}
        """
        passages = self.data.blueprint.passages
        sd, se = self._with_errors(self.likelihood.passage_sds) if passages else ([], [])
        columns = {"items": [len(members) for members in passages.values()], "sd": sd, "se": se}
        return pd.DataFrame(columns, pd.Index(list(passages), name="passage"))

    @property
    def latent_mean(self) -> pd.Series:
        """Skills in Q order; time by time (joint), or baselines then slopes (linear).

        With several groups, the index has the group as its first level. A mean that the design
        does not link is NaN.
        """
        mean = np.where(self._follows_from(self._design.linked), self.model.values.mean, np.nan)
        return pd.Series(mean.ravel(), self._latent_index, name="mean")

    @property
    def latent_cov(self) -> pd.DataFrame:
        """With the rows of `latent_mean`."""
        return self._matrices(self.model.values.cov, self._design.linked)

    @property
    def latent_corr(self) -> pd.DataFrame:
        """The covariance as correlations, which need no link."""
        return self._matrices(self._correlations, self._design.measured)

    @property
    def _latent_index(self) -> pd.Index:
        groups, dimensions = self.data.blueprint.groups, self.model.values.dimensions
        if len(groups) == 1:
            return pd.Index(dimensions)
        return pd.MultiIndex.from_product([groups, dimensions], names=["group", "dimension"])

    def _follows_from(self, known: Flags) -> Flags:
        """(groups, dimensions): those that the skills determine at the `known` times."""
        weights = known.mT[..., None] * self.model.time_map.weights(self.data.blueprint)
        projection = np.diagonal(np.linalg.pinv(weights) @ weights, axis1=2, axis2=3)
        return np.isclose(projection, 1).mT.reshape(len(known), -1)

    def _matrices(self, by_group: Floats, known: Flags) -> pd.DataFrame:
        shown = self._follows_from(known)
        rows = np.concatenate(np.where(shown[:, None] & shown[..., None], by_group, np.nan))
        return pd.DataFrame(rows, self._latent_index, self.model.values.dimensions)

    @property
    def _sd(self) -> Floats:
        return np.sqrt(np.diagonal(self.model.values.cov, axis1=1, axis2=2)).clip(1e-150)

    @property
    def _correlations(self) -> Floats:
        return self.model.values.cov / (self._sd[:, :, None] * self._sd[:, None])

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        values = self.model.values
        contrasts = values.loadings[end] - values.loadings[start]
        return self._from_cumulants(values.cumulants(data, contrasts)[1])

    @serial_blas()
    def _resumed(self, data: Responses) -> "LogisticFit":
        likelihood = LogisticLikelihood(self.model.item_model, self.model.time_map, data)
        point, converged, iterations = ascend(likelihood, likelihood.pack(self.model.values))
        values = with_uncertainty(likelihood.solution(point.x), likelihood)
        model = replace(self.model, parameters=values)
        return LogisticFit(model, data, point.loglik, converged, iterations)

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        mean = self.latent_mean
        moments = mean.to_frame().assign(sd=np.where(mean.isna(), np.nan, self._sd.ravel()))
        tables = {"Latent means and SDs": moments, "Latent correlations": self.latent_corr}
        if len(sds := self._passage_sds):
            tables["Testlets"] = sds.to_frame("sd")
        return tables

    @property
    def _passage_sds(self) -> pd.Series:
        blueprint = self.data.blueprint
        return pd.Series(passage_sds(blueprint, self.model.values.table), list(blueprint.passages))

    def _cautions(self) -> list[str]:
        notes = [*self._on_identification(), *self._on_items(), *self._on_passages()]
        groups = self.data.blueprint.groups
        for group, sd, corr in zip(groups, self._sd, self._correlations, strict=True):
            prefix = f"Group {group}: " if len(groups) > 1 else ""
            notes += [prefix + note for note in self._on_covariance(sd, corr)]
        return notes

    def _on_identification(self) -> list[str]:
        skills, (lost, affected) = self.data.skills, self._undetermined
        nested = self._objective.items.nested_skills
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
        values, estimated = self.model.values, self._objective.items.estimated
        steepest = np.maximum(values.a.max(axis=1), 0 if values.c is None else np.abs(values.c))
        remedy = "" if self.model.item_model.prior else "; the default prior keeps them finite"
        flags = {
            f"Slopes are above {STEEP:g}, and may be diverging{remedy}": steepest > STEEP,
            "More of a skill lowers the chance of success (check the key and the Q-matrix)": (
                values.a.min(axis=1) < 0
            ),
            "Guessing is at the boundary of 0": estimated[:, G] & (values.g < NO_GUESSING),
        }
        items = np.array(self.data.items)
        return [f"{text}: {listing(items[flag])}." for text, flag in flags.items() if flag.any()]

    def _on_passages(self) -> list[str]:
        sds = self._passage_sds
        if len(absent := sds.index[sds < NO_EFFECT]):
            return [f"The SD of the passage effect is on the boundary, 0, for {listing(absent)}."]
        return []

    def _on_covariance(self, sd: Floats, corr: Floats) -> list[str]:
        skills, notes = self.data.skills, []
        close = np.argwhere(np.triu(corr[: len(skills), : len(skills)], 1) > BARELY_DISTINCT)
        if len(close):
            pairs = listing(f"{skills[k]} and {skills[m]} ({corr[k, m]:.2f})" for k, m in close)
            notes.append(f"Some skills are barely distinct, with correlations near 1: {pairs}.")
        if (smallest := np.linalg.eigvalsh(corr)[0]) < NEARLY_SINGULAR:
            notes.append(
                "The latent covariance is nearly singular (the smallest eigenvalue of the "
                f"correlations is {abs(smallest):.3f}): fewer dimensions would describe these data."
            )
        spread = sd / self._objective.normals[0].unit
        if len(flat := np.compress(spread < NO_SPREAD, self.model.values.dimensions)):
            notes.append(f"The variance is at the boundary of 0: {listing(flat)}.")
        return notes
