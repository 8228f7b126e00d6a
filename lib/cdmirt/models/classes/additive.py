"""Item models in which each required skill adds its effect, on the scale of some link:

link(P(right)) = intercept + sum of the effects of the required skills that are mastered
"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cdmirt.arrays import Flags, Floats, Integers
from cdmirt.kernels import class_items
from cdmirt.models.by_hand import shaped
from cdmirt.models.classes.cdm import UniformCDM
from cdmirt.models.components.items import TIE, Items, at_bound
from cdmirt.models.components.states import patterns


class _Additive(UniformCDM):
    keywords = ("intercept", "effects")
    _by_skill: ClassVar[str] = "effect"  # in the table
    _link: ClassVar[int]  # as the kernel knows it

    def n_params(self, bits: Integers, possible: Integers) -> Integers:
        return bits + 1

    def m_step(
        self, counts: Floats, first: Integers, bits: Integers, monotone: bool, success: Floats
    ) -> None:
        """Newton's method, within the bounds."""
        class_items.additive_step(counts, first, bits, self._link, monotone, success)

    def coordinates(
        self, p: Floats, possible: Flags, tied: Flags, monotone: bool
    ) -> tuple[Floats, Floats, Flags]:
        """The lowest and the highest value, and every effect but the largest."""
        bits, eta = len(p).bit_length() - 1, self.link(p)
        design = np.column_stack([np.ones(len(p)), patterns(bits)])
        alone = 1 << np.arange(bits)[::-1]
        effects = eta[alone] - eta[0]
        ends = [alone @ (effects < 0), alone @ (effects >= 0)]
        lesser = np.argsort(abs(effects))[:-1]
        basis = np.vstack([design[ends], np.eye(bits + 1)[1 + lesser]])
        flat = (abs(effects) < TIE) & monotone
        held = np.concatenate([at_bound(p)[ends] | flat.all(), flat[lesser]])
        return design @ np.linalg.inv(basis), np.concatenate([eta[ends], effects[lesser]]), held

    def table(self, items: Items, own: Integers, success: Floats) -> dict[str, Floats]:
        intercept, effects = self._effects(items, own, success)
        return {"intercept": intercept} | {f"effect_{skill}": e for skill, e in effects.items()}

    def _effects(self, items: Items, own: Integers, success: Floats) -> tuple[Floats, Any]:
        first, places = items.first[own], items.places[own]
        intercept = self.link(success[first])
        effects = self.link(success[first[:, None] + places]) - intercept[:, None]
        return intercept, dict(
            zip(items.states.skills, np.where(places, effects, np.nan).T, strict=True)
        )

    def given(self, items: Items, *values: Any) -> Floats:
        bases = shaped(self.keywords[0], values[0], items.bits.shape)
        table = shaped(self.keywords[1], values[1], items.blueprint.q.shape)
        rows = zip(bases, table, items.blueprint.q == 1, strict=True)
        return np.concatenate([self._chances(base, row[needed]) for base, row, needed in rows])

    def from_row(self, row: pd.Series, skills: list[str]) -> Floats:
        names = [self.keywords[0], *(f"{self._by_skill}_{skill}" for skill in skills)]
        values = row.reindex(names).to_numpy()
        return self._chances(values[0], values[1:])

    def _chances(self, base: float, by_skill: Floats) -> Floats:
        return self.inverse_link(base + patterns(len(by_skill)) @ by_skill)


class ACDM(_Additive, kind="ACDM"):
    """The additive CDM: each required skill adds to the probability of success.

    P(right) = intercept + sum_k effect[k] * alpha[k]

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    de la Torre, J. (2011). The generalized DINA model framework. *Psychometrika, 76*, 179-199.

    Examples
    --------
    >>> cm.ACDM().with_parameters([[1, 1]], intercept=0.1, effects=[[0.2, 0.5]]).success([0, 1])
    array([0.6])
    """

    _link = class_items.IDENTITY


class LLM(_Additive, kind="LLM"):
    """The linear logistic model: each required skill adds to the log-odds of success.

    logit P(right) = intercept + sum_k effect[k] * alpha[k]

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    Maris, E. (1999). Estimating multiple classification latent class models. *Psychometrika, 64*,
    187-212.

    Examples
    --------
    >>> cm.LLM().with_parameters([[1, 1]], intercept=-1, effects=[[1, 2]]).success([1, 0])
    array([0.5])
    """

    _link = class_items.LOGIT

    def link(self, p: Floats) -> Floats:
        return logit(p)

    def inverse_link(self, eta: Floats) -> Floats:
        return expit(eta)

    def slope(self, p: Floats) -> Floats:
        return p * (1 - p)


class RRUM(_Additive, kind="R-RUM"):
    """The reduced reparameterised unified model: each skill that is lacking costs a penalty.

    P(right) = baseline * prod_k penalty[k] ** (1 - alpha[k])

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    Hartz, S. M. (2002). *A Bayesian framework for the unified model for assessing cognitive
    abilities*. Doctoral dissertation, University of Illinois.

    Examples
    --------
    >>> cm.RRUM().with_parameters([[1, 1]], baseline=0.8, penalties=0.5).success([1, 0])
    array([0.4])
    """

    keywords = ("baseline", "penalties")
    _by_skill = "penalty"
    _link = class_items.LOG

    def link(self, p: Floats) -> Floats:
        return np.log(p)

    def inverse_link(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def slope(self, p: Floats) -> Floats:
        return p

    def table(self, items: Items, own: Integers, success: Floats) -> dict[str, Floats]:
        _, effects = self._effects(items, own, success)
        penalties = {f"penalty_{skill}": np.exp(-effect) for skill, effect in effects.items()}
        return {"baseline": success[items.first[own + 1] - 1]} | penalties

    def _chances(self, base: float, by_skill: Floats) -> Floats:
        return base * np.where(patterns(len(by_skill)), 1, by_skill).prod(axis=1)
