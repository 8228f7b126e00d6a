"""The saturated item model, as probabilities (G-DINA) and as logistic effects (LCDM)."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError
from cdmirt.models.by_hand import shaped
from cdmirt.models.classes.additive import ACDM, LLM, RRUM
from cdmirt.models.classes.cdm import CDM, UniformCDM
from cdmirt.models.classes.dina import DINA, DINO
from cdmirt.models.components.items import Items
from cdmirt.models.components.states import labels_of, patterns

MAX_REQUIRED = 10


@cache
def _columns(bits: int) -> tuple[str, ...]:
    return tuple(f"P({label})" for label in labels_of(patterns(bits)))


class GDINA(UniformCDM, kind="G-DINA"):
    """The generalised DINA model: each pattern of the required skills has its own chance.

    P(right | alpha) = P(the pattern of the required skills), such as P(01)

    The M step sets each chance to its pattern's expected share of right answers, and pools those
    that break monotonicity. DINA, DINO, ACDM, LLM and R-RUM are special cases.

    Parameters
    ----------
    monotone : bool
        Whether mastering a skill can never lower the chance of success.
    starts : int
        The number of runs of EM. All but the first start at random.
    tolerance : float
        EM stops when three steps together add less than this to the log-likelihood.
    max_iterations : int
        The E steps allowed to each run.
    structure : {"saturated", "log-linear", "higher-order"} or Hierarchy, optional
        The distribution of mastery patterns. By default the richest that the sample supports.
    anchors : Fit or DataFrame, optional
        Items to hold at known values: an earlier fit, or rows of its `items`, matched by name.

    References
    ----------
    de la Torre, J. (2011). The generalized DINA model framework. *Psychometrika, 76*, 179-199.

    Examples
    --------
    >>> fit = cm.GDINA(structure="higher-order").fit(cm.datasets.ecpe())
    >>> fit.n_params
    80
    """

    keywords = ("success",)

    @property
    def nested(self) -> Sequence[type[CDM]]:
        return LLM, RRUM, ACDM, DINA, DINO

    def bits(self, required: Integers) -> Integers:
        if required.max() > MAX_REQUIRED:
            raise InputError(
                f"{self.name} takes at most {MAX_REQUIRED} skills on an item, and one requires "
                f"{required.max()}. Use ACDM, LLM, RRUM, DINA or DINO."
            )
        return required

    def table(self, items: Items, own: Integers, success: Floats) -> dict[str, Floats]:
        table: dict[str, Floats] = {}
        chances, first = np.where(items.possible, success, np.nan), items.first[own]
        for bits in sorted(set(items.bits[own].tolist())):
            p = chances.take(first + np.arange(2**bits)[:, None], mode="clip")
            table |= zip(_columns(bits), np.where(items.bits[own] == bits, p, np.nan), strict=True)
        return table

    def from_row(self, row: pd.Series, skills: list[str]) -> Floats:
        return row.reindex(list(_columns(len(skills)))).to_numpy()

    def given(self, items: Items, *values: Any) -> Floats:
        (success,), names = values, items.blueprint.items
        if len(success) != len(names):
            raise InputError(f"`success` has {len(success)} entries for {len(names)} items.")
        rows = zip(names, success, items.bits.tolist(), strict=True)
        return np.concatenate([shaped(f"success of {item}", p, (2**m,)) for item, p, m in rows])


class LCDM(GDINA, kind="LCDM"):
    """The log-linear CDM: G-DINA's fit, reported as effects on the logit scale.

    logit P(right) = intercept + sum_k effect[k] alpha[k] + sum_km effect[k:m] alpha[k] alpha[m]

    and so on, over the required skills. A hierarchy removes the terms that it makes redundant.

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    Henson, R. A., Templin, J. L. & Willse, J. T. (2009). Defining a family of cognitive diagnosis
    models using log-linear models with latent variables. *Psychometrika, 74*, 191-210.

    Examples
    --------
    >>> cm.LCDM().fit(cm.datasets.ecpe()).items.loc["E1"].dropna().index[-1]
    'effect_morphosyntactic:cohesive'
    """

    def table(self, items: Items, own: Integers, success: Floats) -> dict[str, Floats]:
        terms: dict[tuple[int, ...], Floats] = {}  # by the positions of their skills
        for row, j in enumerate(own):
            at = slice(items.first[j], items.first[j + 1])
            number, skills = np.flatnonzero(items.possible[at]), np.flatnonzero(items.places[j])
            contains = number[:, None] & number == number
            effects = np.linalg.solve(contains, logit(success[at][number]))
            for has, effect in zip(patterns(len(skills))[number], effects, strict=True):
                terms.setdefault(tuple(skills[has == 1]), np.full(len(own), np.nan))[row] = effect
        names = np.array(items.states.skills)
        return {
            f"effect_{':'.join(names[list(term)])}" if term else "intercept": terms[term]
            for term in sorted(terms, key=lambda term: (len(term), term))
        }

    def from_row(self, row: pd.Series, skills: list[str]) -> Floats:
        effects = row.filter(regex="^effect_").dropna()
        terms = [set(name.removeprefix("effect_").split(":")) for name in effects.index]
        if set().union(*terms) != set(skills):
            return super().from_row(row, skills)
        mastered = [set(np.compress(has, skills)) for has in patterns(len(skills))]
        applies = np.array([[term <= own for term in terms] for own in mastered])
        return expit(row.get("intercept", np.nan) + applies @ effects.to_numpy())
