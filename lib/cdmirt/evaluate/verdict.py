"""Binary or continuous: the rule that decides, and its reasons."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses, check_responses
from cdmirt.evaluate.best_chance import (
    Search,
    best_by_aic,
    design_effect,
    free_parameters,
    on_levels,
    search,
)
from cdmirt.evaluate.comparison import tabulate
from cdmirt.evaluate.dependence import Cluster, dependent_clusters, thinned
from cdmirt.evaluate.gaps import gap_se
from cdmirt.kernels.threads import side_by_side
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.forms import grouped_by_form, settled
from cdmirt.models.levels.fit import LevelFit
from cdmirt.models.levels.shape import THRESHOLD
from cdmirt.models.result import Fit, quietly

FAMILIES = ("binary", "continuous")

# Both were set on the worlds of `studies/verdict_worlds.py`, under another seed than the study's.
MARGIN = 5.0  # log-likelihood points
FEW_PERSONS = 400  # with fewer, passage effects that could mislead often go unfound


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What `verdict` returns.

    Attributes
    ----------
    family : str or None
        "binary", "continuous", "mixed" (some of each), or None where the data do not decide.
    reasons : tuple of str
        Plain sentences: what each family tried, how far one leads, and what stands against it.
    dependent_items : tuple of tuples of str
        The clusters of items that share more than the leading model explains.
    fits : dict
        Every fit, under its name in `comparison`.
    best : dict
        The best fit of each family that could be fitted. It may have one overall skill. The `GDM`,
        where there are few enough skills for it, is under "ordered".
    shape : DataFrame or None
        The GDM's table of each skill's kind, computed when first asked for.
    comparison : DataFrame
        The table of `compare` for every model tried, without cross-validation.
    """

    family: str | None
    reasons: tuple[str, ...]
    dependent_items: tuple[tuple[str, ...], ...]
    _searches: dict[str, Search]

    @property
    def fits(self) -> dict[str, Fit[Any]]:
        return {name: fit for found in self._searches.values() for name, fit in found.fits.items()}

    @property
    def best(self) -> dict[str, Fit[Any]]:
        searches = self._searches.items()
        return {family: found.fits[found.leader] for family, found in searches if found.leader}

    def best_of(self, fits: Mapping[str, Fit[Any]]) -> str | None:
        """The name of the best of some fits, by the criterion of the families' searches."""
        return best_by_aic(fits, self._searches["binary"].effect)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        searches = self._searches.values()
        return tabulate({name: one for found in searches for name, one in found.attempts.items()})

    @property
    def shape(self) -> pd.DataFrame | None:
        fit = self.best.get("ordered")
        return fit.shape() if isinstance(fit, LevelFit) else None

    @property
    def like_noise(self) -> bool:
        """Whether no model describes the responses better than chance does, by BIC."""
        return bool(self.fits) and _like_noise(self._searches)

    @property
    def headline(self) -> str:
        """The verdict as a sentence."""
        if self.family == "mixed":
            return "These data favour skills of both kinds: some binary and some continuous."
        if self.family:
            return f"These data favour {self.family} skills."
        return "These data do not decide between binary and continuous skills."

    def __repr__(self) -> str:
        return "\n- ".join([self.headline, *self.reasons])


class _Ruling(NamedTuple):
    """The outcome of setting one family's best model against the other's."""

    family: str | None
    reason: str
    ahead: Fit[Any] | None = None  # the better fit, whether or not its lead is enough


def verdict(data: Responses, *, seed: int = 0) -> Verdict:
    """Say whether the skills are binary or continuous, where the data can tell.

    Each family first searches for its best model. One is favoured if it passes three tests:

    1. Its log-likelihood, less a point for each parameter as in the AIC, leads by more than the
       standard error of the lead.
    2. Less half a point for each parameter, which is what one gains by chance, it still leads by 5.
       So no family wins by thrift alone.
    3. If some items depend on each other, as those of a passage do, it also wins when each person
       keeps only one response in each cluster of them.

    With dependent items, or under 400 persons, both leads must exceed two standard errors. There
    is no verdict if the responses look like noise, or if a model of the trailing family could not
    be fitted.

    The verdict is "mixed" if the `GDM` passes the same tests against both families, by two standard
    errors, and finds at least one skill binary and one continuous.

    Parameters
    ----------
    data : Responses
    seed : int
        Of the random starts and of the check for dependent items.

    Returns
    -------
    Verdict

    References
    ----------
    Vuong, Q. H. (1989). Likelihood ratio tests for model selection and non-nested hypotheses.
    Econometrica, 57, 307-333.

    Examples
    --------
    >>> import cdmirt as cm
    >>> cm.verdict(cm.datasets.ecpe()).family
    'continuous'
    """
    data = grouped_by_form(check_responses(data))
    searches = _searches(data, seed)
    reasons = [
        f"The {family} family tried {listing(found.explanations, 20)}."
        for family, found in searches.items()
        if found.explanations
    ]
    family, reason, ahead = _ruling(searches, dependent=False)
    if ahead is None:
        return Verdict(None, (*reasons, reason), (), searches)

    rng = np.random.default_rng(seed)
    try:
        clusters = dependent_clusters(ahead, rng)
    except InputError as refusal:
        doubt = f"Dependence among items could not be ruled out. {refusal}"
        return Verdict(None, (*reasons, reason, doubt), (), searches)
    if not clusters:
        clear = "No items were found to depend on each other, as those of a passage would."
        return Verdict(family, (*reasons, reason, clear), (), searches)

    family, reason, _ = _ruling(searches, dependent=True)
    names = tuple(_names(data, cluster) for cluster in clusters)
    reasons += [
        reason,
        "Some items seem to share more than the skills explain, as those of a passage would: "
        f"{'; '.join(listing(cluster, len(cluster)) for cluster in names)}.",
    ]
    if not family:
        reasons.append("Such dependence can favour either family, whatever the skills are.")
    else:
        again = _ruling(_searches(thinned(settled(data), clusters, rng), seed), dependent=True)
        family = family if again.family == family else None
        reasons.append(
            "Both families were fitted again, with one response from each person in each of those "
            f"clusters. {again.reason} So the dependence "
            f"{'does not' if family else 'could'} explain the lead."
        )
    return Verdict(family, tuple(reasons), names, searches)


def _searches(data: Responses, seed: int) -> dict[str, Search]:
    effect = design_effect(data)

    def search_of(family: str) -> Search:
        if family == "ordered":
            return on_levels(data, seed, effect)
        return search(family, data, seed, effect)

    families = (*FAMILIES, "ordered")
    with quietly():
        found = side_by_side(search_of, families, "Fitting each kind of skill")
    return dict(zip(families, found, strict=True))


class _Lead(NamedTuple):
    """Of one fit over another, in log-likelihood points."""

    charged: float  # when each parameter costs a point
    half_charged: float
    error: float

    @classmethod
    def of(cls, first: Fit[Any], second: Fit[Any], effect: float) -> _Lead:
        """Under weights, a point is worth less by the design effect."""
        gap, extra = first.llf - second.llf, free_parameters(first) - free_parameters(second)
        return cls(gap / effect - extra, gap / effect - extra / 2, gap_se(first, second) / effect)

    @property
    def clear(self) -> bool:
        return min(self.charged, self.half_charged) > 2 * self.error

    @property
    def enough(self) -> bool:
        return self.charged > self.error and self.half_charged > MARGIN

    def __str__(self) -> str:
        return (
            f"by {self.charged:,.1f} log-likelihood points when each parameter costs a point, and "
            f"by {self.half_charged:,.1f} when it costs half. The standard error is "
            f"{self.error:,.1f}."
        )


def _ruling(searches: dict[str, Search], dependent: bool) -> _Ruling:
    """Tests 1 and 2, on one data set."""
    best, effect = {}, searches["binary"].effect
    for family in FAMILIES:
        if not (found := searches[family]).leader:
            return _Ruling(None, _refusal(family, found))
        best[found.leader] = found.fits[found.leader]
    if _like_noise(searches):
        return _Ruling(None, "By BIC, no model describes these responses better than chance does.")

    ahead, behind = best
    if _Lead.of(best[ahead], best[behind], effect).charged <= 0:
        ahead, behind = behind, ahead
    first, second = best[ahead], best[behind]
    if mixed := _mixed(searches["ordered"], first, ahead):
        return mixed
    lead = _Lead.of(first, second, effect)
    if np.isnan(lead.error):
        return _Ruling(None, f"The best of each, {ahead} and {behind}, fit alike.", first)
    reason = (
        f"The best {first.model.family} model ({ahead}) leads the best {second.model.family} one "
        f"({behind}) {lead}"
    )
    trailing = searches[second.model.family]
    if (dependent or first.nobs / effect < FEW_PERSONS) and not lead.clear:
        few = f"the information of fewer than {FEW_PERSONS} persons"
        doubt = f"With {'dependent items' if dependent else few}, both leads must exceed two "
        doubt += "standard errors."
    elif not lead.enough:
        doubt = f"The first lead must exceed its standard error, and the second {MARGIN:g} points."
    elif len(trailing.fits) < len(trailing.attempts):
        doubt = _refusal(second.model.family, trailing)
    elif not second.converged:
        doubt = f"But {behind} had not converged, so it may fit better than it shows."
    else:
        return _Ruling(first.model.family, reason, first)
    return _Ruling(None, f"{reason} {doubt}", first)


def _mixed(levels: Search, rival: Fit[Any], name: str) -> _Ruling | None:
    """The cheap conditions come first, since the intervals of the shapes take refits."""
    fit = levels.fits.get(levels.leader or "")
    if not isinstance(fit, LevelFit) or not fit.converged:
        return None
    if not fit.discreteness.min() < THRESHOLD < fit.discreteness.max():
        return None
    lead = _Lead.of(fit, rival, levels.effect)
    if not (lead.clear and lead.enough):
        return None
    skills = fit.shape().groupby("kind").groups
    if not set(FAMILIES) <= set(skills):
        return None
    kinds = "; ".join(f"{kind}: {listing(own, len(own))}" for kind, own in skills.items())
    reason = (
        f"A model that lets each skill have its own shape ({levels.leader}) leads the best of "
        f"either family ({name}) {lead} Skill by skill, it finds {kinds}."
    )
    return _Ruling("mixed", reason, fit)


def _refusal(family: str, found: Search) -> str:
    refused = {name: tried.notes[-1] for name, tried in found.attempts.items() if not tried.fit}
    name, note = next(iter(refused.items()))
    return (
        f"{len(refused)} of the {family} models could not be fitted, which is no evidence for the "
        f"other family. The first was {name}. {note}"
    )


def _like_noise(searches: dict[str, Search]) -> bool:
    """Whether independent answers, with a chance for each item or each cell, have the best BIC."""
    fits = [fit for found in searches.values() for fit in found.fits.values()]
    first, effect = fits[0], searches["binary"].effect
    y, weights = first.data.steps.y, survey_of(first.data).weights
    charge = effect * np.log(first.nobs / effect)
    by_cell = np.array([np.einsum("i,itj->tj", weights, y == score) for score in (0, 1)])
    chance = []
    for counts in (by_cell, by_cell.sum(axis=1)):
        answers = counts.sum(axis=0)
        llf = xlogy(counts, counts / answers.clip(1e-300)).sum()
        chance.append(charge * np.count_nonzero(answers) - 2 * llf)
    return bool(min(chance) <= min(charge * fit.n_params - 2 * fit.llf for fit in fits))


def _names(data: Responses, cluster: Cluster) -> tuple[str, ...]:
    times, items = np.divmod(cluster, len(data.items))
    if len(data.times) == 1:
        return tuple(data.items[item] for item in items)
    return tuple(
        f"{data.items[j]} at time {data.times[t]}" for t, j in zip(times, items, strict=True)
    )
