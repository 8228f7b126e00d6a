"""A logistic-normal likelihood around its estimates, for standard errors and fit statistics."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from cdmirt.inference.information import by_differences
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.irt import quadrature, rules
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.parameters import LogisticParameters, success
from cdmirt.models.model import Floats

NO_GUESSING = 0.002
STEP = 2e-3  # for differences of a gradient that has single precision


class FittedLikelihood:
    """The `Likelihood` of a fit."""

    def __init__(self, likelihood: LogisticLikelihood, values: LogisticParameters) -> None:
        self._of, self._dimensions = likelihood, values.dimensions
        self.estimates = likelihood.pack(values)
        self.on_boundary = np.zeros(likelihood.size, bool)
        self.on_boundary[likelihood.g] = self.estimates[likelihood.g] < logit(NO_GUESSING)

    @cached_property
    def _modes(self) -> Floats:
        modes = np.zeros_like(self._of.modes)
        for _ in range(2):
            self._of.evaluate(self.estimates, self._of.search, modes, curved=False)
        return modes

    @serial_blas()
    def gradient(self, x: Floats) -> Floats:
        # Always starting from the same modes keeps the gradient smooth in x.
        return self._of.evaluate(x, self._of.search, self._modes.copy(), curved=False).gradient

    @serial_blas()
    def information(self) -> Floats:
        """The items' block by Louis's identity; the few latent rows by differences."""
        of = self._of
        items = of.g.stop
        information = of.normal_penalty[1].copy()
        information[:items, :items] += self._item_information()
        rows = by_differences(self.gradient, self.estimates, np.arange(items, of.size), STEP)
        information[items:], information[:items, items:] = rows, rows[:, :items].T
        return information

    def _item_information(self) -> Floats:
        """The information if the skills were known, less the posterior covariance of the score."""
        of = self._of
        a, d, g, mean, factor = of.unpack(self.estimates)
        model = quadrature.terms(of.q, a, d, g, of.mapping @ mean, of.mapping @ factor)
        # Every intercept and slope multiplies one of (1, skills...) in its item's logit.
        item, term = np.nonzero(of.q * of.items.free_slopes)
        item, term = np.r_[np.arange(len(d)), item], np.r_[np.zeros(len(d), int), 1 + term]
        logits, guesses = len(item), np.arange(of.g.start, of.g.stop)
        first, second = np.nonzero(item[:, None] == item)
        slopes, guess = np.c_[d, a].astype("f"), model.g[:, None, None]

        def reduce(rows: slice, _: Floats, posterior: quadrature.Singles) -> NDArray[Any]:
            weights = posterior[:, 0] * of.patterns.counts[rows, None].astype("f")
            scores = np.zeros((of.g.stop, *weights.shape), "f")  # (parameters, persons, points)
            known = np.zeros((len(scores),) * 2, "f")
            for t, y in enumerate(of.patterns.y[rows].transpose(1, 2, 0)[..., None]):
                theta = (model.spread[t] @ posterior[:, 1:]).swapaxes(0, 1)
                x = np.insert(theta + model.centre[t, :, None, None], 0, 1, axis=0)
                p = expit(np.tensordot(slopes, x, 1))
                # An answer is known with chance p, and otherwise guessed right with chance g.
                knew, seen = (y == 1).astype("f"), (y >= 0).astype("f")
                if len(guesses):
                    knew = knew * p / (p + guess * (1 - p)).clip(1e-30)
                by_logit, bend = knew - seen * p, seen * p * (1 - p)
                scores[:logits] += by_logit[item] * x[term]
                if len(guesses):
                    doubt = knew * (1 - knew)
                    bend -= doubt
                    scores[guesses] += (y == 1) - knew - guess * (seen - knew)
                    by_guess = (seen - knew) * guess * (1 - guess) - (1 - guess) ** 2 * doubt
                    known[guesses, guesses] += np.tensordot(by_guess, weights, 2)
                    cross = np.tensordot((1 - guess) * doubt, weights * x, ((1, 2), (1, 2)))
                    known[guesses[item], np.arange(logits)] += cross[item, term]
                    known[np.arange(logits), guesses[item]] += cross[item, term]
                squares = np.tensordot(bend, weights * x[:, None] * x, ((1, 2), (2, 3)))
                known[first, second] += squares[item[first], term[first], term[second]]
            scores -= np.vecdot(scores, posterior[:, 0])[..., None]
            flat = (scores * np.sqrt(weights)).reshape(len(scores), -1)
            return known - flat @ flat.T

        parts = of.patterns.integrate(model, of.search, self._modes.copy(), reduce)
        return sum(parts, np.zeros((of.g.stop,) * 2))

    def nodes(self, x: Floats) -> tuple[Floats, Floats]:
        a, d, g, mean, factor = self._of.unpack(x)
        points, weights = rules.for_population(len(mean))
        skills = (mean + points @ factor.T) @ self._of.mapping.reshape(-1, len(mean)).T
        return success(skills.reshape(-1, a.shape[1]), a, d, g).reshape(len(points), -1), weights

    def reported(self, x: Floats) -> pd.Series:
        of, values = self._of, self._of.parameters(x)
        by_item = np.c_[values.a, values.d, values.g][self._free]
        latent = values.mean[of.skills :], values.cov[of.rows, of.columns]
        return pd.Series(np.concatenate([by_item, *latent]), self._names)

    @cached_property
    def _free(self) -> NDArray[np.bool_]:
        """Which of each item's slopes, intercept and guessing probability are estimated."""
        q, items = self._of.q, self._of.items
        return np.c_[q * items.free_slopes, np.tile([1, items.guessing], (len(q), 1))] > 0

    @cached_property
    def _names(self) -> pd.MultiIndex:
        of, latent = self._of, self._dimensions
        columns = [*(f"a_{skill}" for skill in of.data.skills), "d", "g"]
        names = [(of.data.items[j], columns[k]) for j, k in np.argwhere(self._free)]
        names += [(name, "mean") for name in latent[of.skills :]]
        names += [
            (latent[m], "variance" if m == n else f"cov_{latent[n]}")
            for m, n in zip(of.rows, of.columns, strict=True)
        ]
        return pd.MultiIndex.from_tuples(names, names=["term", "parameter"])
