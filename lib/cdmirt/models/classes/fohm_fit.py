"""The result of fitting the FOHM."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.sampling import obstacle, watched
from cdmirt.models.estimation.gibbs import RHAT


@dataclass(frozen=True, eq=False, repr=False)
class FOHMFit(ClassFit, kind="FOHM fit", keys={"draws": "draws", "mixing": "mixing"}):
    """A fitted FOHM. After Gibbs sampling, `draws` holds arrays (chain, draw, ...)."""

    draws: dict[str, Floats] = field(default_factory=dict)
    mixing: dict[str, Floats] = field(default_factory=dict)  # the columns of `diagnostics`

    @property
    def maximised(self) -> bool:
        return not self.draws

    @property
    def initial(self) -> pd.Series:
        """The probability of each pattern at the first time."""
        return self.class_probabilities

    @property
    def transition(self) -> pd.DataFrame:
        """The probability of each pattern (columns), given the one before (rows).

        If the steps differ, the rows are also by the time at which the step starts. They are NaN
        unless the design links every skill over the step.
        """
        labels, steps = self.patterns.index, len(self._parts.transitions)
        matrices = self._parts.matrices(self.model.values)[:, :steps]
        linked = self._linked_steps if steps > 1 else self._linked_steps.max(axis=1, keepdims=True)
        matrices[~linked.all(axis=2)] = np.nan
        levels = {"start": self.data.times[:-1]} if steps > 1 else {}
        index = self._index(**levels, **{"from": labels})
        return pd.DataFrame(matrices.reshape(len(index), -1), index, labels.rename("to"))

    @property
    def _linked_steps(self) -> Flags:
        """(groups, steps, skills)"""
        return np.diagonal(self._design.shows_growth, 1, 1, 2).mT

    def gains_and_losses(self) -> pd.DataFrame:
        """At each step, the share of non-masters who gain each skill, and of masters who lose it.

        Returns
        -------
        DataFrame
            Tidy: (group,) start, end, skill, gain, gain_se, loss, loss_se. A rate on a boundary,
            such as a loss that the model rules out, has no standard error. All are NaN over a step
            that the design does not link.
        """
        rates, errors = np.where(self._linked_steps, self._with_errors_of(self._rates), np.nan)
        times = self.data.times
        table = self._index(start=times[:-1], skill=self.data.skills).to_frame(index=False)
        ends = table["start"].map(dict(pairwise(times)))
        table.insert(table.shape[1] - 1, "end", ends)
        for name, rate, error in zip(("gain", "loss"), rates, errors, strict=True):
            table[name], table[f"{name}_se"] = rate.ravel(), error.ravel()
        return table

    def _rates(self, values: Parameters) -> Floats:
        """(gain or loss, groups, steps, skills)"""
        parts = self._parts
        moved = parts.shares(values)[:, :-1, parts.moves[:, 0]] * parts.steps(values)
        before, after = parts.states.table[parts.moves.T]
        gain = moved @ (before < after) / (moved @ (1 - before))
        return np.array([gain, moved @ (before > after) / (moved @ before)])

    def _with_errors_of(self, function: Callable[[Parameters], Floats]) -> tuple[Floats, Floats]:
        if not self.draws:
            return self._with_errors(lambda x: function(self.likelihood.values(x)))
        drawn = np.array([function(values) for values in self.model.values.draws])
        spread = drawn.std(axis=0, ddof=1)
        return drawn.mean(axis=0), np.where(spread > 0, spread, np.nan)

    def _of_means(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The estimate is always that of `mastery_rates`, also where draws give its error."""
        errors = self._with_errors_of(lambda values: function(self._parts.means(values)))[1]
        return function(self._parts.means(self.model.values)), errors

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """Posterior mean, SD, R-hat and bulk ESS, by (term, parameter)."""
        if not self.draws:
            raise InputError('EM makes no draws. For R-hat and ESS, fit with method="gibbs".')
        index = pd.MultiIndex.from_tuples(watched(self._parts)[1], names=["term", "parameter"])
        return pd.DataFrame(self.mixing, index)

    def _maximiser(self, **changes: Any) -> ClassModel:
        return super()._maximiser(**changes, method="em")

    def _cautions(self) -> list[str]:
        notes = super()._cautions()
        reason = obstacle(self._parts, self.data)
        if reason and getattr(self.model, "method", None) is None:
            notes.append(f"Estimated by EM, since Gibbs sampling cannot honour {reason}.")
        return notes

    def _estimates(self) -> pd.DataFrame:
        if not self.draws:
            return super()._estimates()
        drawn = self.diagnostics  # a posterior mean is no maximum: the draws give its spread
        return pd.DataFrame({"estimate": drawn["mean"], "se": drawn["sd"], "boundary": False})

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        mastery = self._posterior_of(data).mean
        before, after = mastery[:, start], mastery[:, end]
        net = after - before
        gained = net.clip(0, 1)
        if self._parts.transitions[0].forgetting:
            gains = np.tile([[[0.0], [1.0]], [[0.0], [0.0]]], (len(data.skills), 1, 1, 1))
            gained = self.model.of_moves(data, start, end, gains, self.model.values.draws)
            gained = gained[..., 0].clip(0, 1)
        lost = (gained - net).clip(0, 1)
        grew = 1.0 * self._above(after, 0.5) - self._above(before, 0.5)
        return grew, np.sqrt((gained + lost - net**2).clip(0)), gained

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        tables = super()._latent_tables()
        if len(self._parts.states) <= 16:
            tables["Transitions"] = self.transition
        if self.draws:
            rhat, ess = self.mixing["rhat"], self.mixing["ess"]
            mixing = {
                "largest R-hat": rhat.max(),
                "least ESS": ess.min(),
                "median ESS": np.median(ess),
            }
            tables["Sampling"] = pd.DataFrame(mixing, ["all parameters"])
        return tables

    def _unconverged(self) -> str:
        if not self.draws:
            return super()._unconverged()
        return (
            f"{self.model.name} had not converged after {self.iterations:,} sweeps: the largest "
            f"R-hat is {self.mixing['rhat'].max():.3f}, above {RHAT}. Ask for more `draws`."
        )
