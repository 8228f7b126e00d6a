"""What would the wrong guess cost on these data? Huang and Bolt's proposal, as one call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses, check_responses
from cdmirt.evaluate.comparison import Candidate
from cdmirt.evaluate.names import distinct
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.forms import grouped_by_form, settled
from cdmirt.models.irt.growth import growth_model
from cdmirt.models.irt.items import M2PL
from cdmirt.models.irt.separate import SeparateCalibration
from cdmirt.models.model import Model, Seed, Simulation
from cdmirt.models.result import Fit
from cdmirt.models.summary import without_maths
from cdmirt.studies.contest import as_study, loss
from cdmirt.studies.replication import Condition, Launched
from cdmirt.studies.study import Study

# Column of the study's results: (measure, scoring).
GROWTH = {
    "paper": ("growth correlation", "as published"),
    "graded": ("growth correlation", "both graded"),
    "yes_no": ("growth correlation", "both yes or no"),
}
ONE_TIME = {
    "paper": ("score correlation", "as published"),
    "graded": ("score correlation", "both graded"),
    "sccr": ("classification rate", "as published"),
    "sccr_matched": ("classification rate", "both told the cut"),
}
NEGLIGIBLE = 0.02  # a difference in correlation or classification rate too small to act on
EM_FROM = 2000  # persons; the growth study shows that EM agrees with Gibbs sampling at this size


@dataclass(frozen=True, eq=False, repr=False)
class Robustness:
    """What `cdmirt.robustness` returns. `cdmirt.plots.robustness` draws it.

    Attributes
    ----------
    binary, continuous : Fit
        The calibrations on the real data, from which the samples were drawn.
    models : dict
        The label of each family's model.
    study : Study
        Every fit to every sample.
    """

    binary: Fit
    continuous: Fit
    models: dict[str, str]
    _study: Study | Callable[[], Study]

    @cached_property
    def study(self) -> Study:
        return self._study if isinstance(self._study, Study) else self._study()

    @property
    def _scorings(self) -> dict[str, tuple[str, str]]:
        return GROWTH if self.binary.model.longitudinal else ONE_TIME

    def _stacked(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        stacked = pd.concat(tables, keys=self._scorings.values(), names=["measure", "scoring"])
        return stacked.reset_index(["measure", "scoring"]).reset_index(drop=True)

    @cached_property
    def recovery(self) -> pd.DataFrame:
        """Tidy: measure, scoring, truth, model, skill, mean, mc_se, n."""
        by = ["truth", "analysis", "skill"]
        tables = [self.study.summarise(value, by) for value in self._scorings]
        return self._stacked(tables).rename(columns={"analysis": "model"})

    @cached_property
    def loss(self) -> pd.DataFrame:
        """The right model's recovery less the wrong one's, on the same samples, by skill."""
        return self._stacked([loss(self.study, v, self.models, ["skill"]) for v in self._scorings])

    @cached_property
    def overall_loss(self) -> pd.DataFrame:
        """The same, averaged over the skills."""
        return self._stacked([loss(self.study, v, self.models, []) for v in self._scorings])

    @property
    def safer(self) -> str | None:
        """The family that loses less when wrong, with both graded. None if that is undecided."""
        return self._safer(self.overall_loss.query("scoring == 'both graded'"))

    def _safer(self, rows: pd.DataFrame) -> str | None:
        """From one scoring's losses. The gap must be worth acting on, and beyond its error."""
        rows = rows[rows["wrong_model"] != self.models.get("ordered")]
        lost = rows.set_index("truth").reindex(["binary", "continuous"])
        # Under binary truth it is the continuous model that loses.
        gap = lost["mean"]["continuous"] - lost["mean"]["binary"]
        if not (abs(gap) > 2 * np.hypot(*lost["mc_se"]) and abs(gap) > NEGLIGIBLE):
            return None
        return "continuous" if gap > 0 else "binary"

    @property
    def reading(self) -> str:
        """The result in plain language, a paragraph per scoring."""
        paragraphs = []
        by_scoring = self.overall_loss.groupby(["measure", "scoring"], sort=False)
        for (measure, scoring), rows in by_scoring:
            costs = [_cost(*row) for row in rows[["truth", "wrong_model", "mean", "mc_se"]].values]
            safer = self._safer(rows)
            verdict = (
                f"The {safer} model is the safer guess." if safer else "Neither is clearly safer."
            )
            paragraphs.append(
                " ".join([f"{str(measure).capitalize()}, {scoring}.", *costs, verdict])
            )
        counts = self.study.tally("analysis")[["done", "unconverged", "failed"]].sum()
        paragraphs.append(
            f"These are means over the skills, from {counts.sum()} fits, of which "
            f"{counts['unconverged']} did not converge and {counts['failed']} failed. They say "
            "what each guess would cost, not which is true. 'As published' lets the binary model "
            "report only 0 or 1, so judge the models themselves by 'both graded'."
        )
        return "\n\n".join(paragraphs)

    def summary(self) -> pd.DataFrame:
        """Each model's recovery under each truth and the wrong one's loss, side by side."""
        keys = ["measure", "scoring", "truth", "skill"]
        recovery = self.recovery.pivot_table("mean", keys, "model", sort=False, dropna=True)
        lost = self.loss.set_index(keys).rename(columns={"mean": "loss"})
        third = lost["wrong_model"] == self.models.get("ordered")
        table = recovery.join(lost.loc[~third, ["loss", "mc_se"]])
        if third.any():
            table = table.join(lost.loc[third, ["loss", "mc_se"]].add_prefix("ordered_"))
        return table.rename_axis(columns=None)

    def __repr__(self) -> str:
        return f"{self.summary().round(3).to_string()}\n\n{self.reading}"

    def _repr_html_(self) -> str:
        prose = "".join(f"<p>{escape(part)}</p>" for part in self.reading.split("\n\n"))
        table = self.summary().round(3).to_html()
        return without_maths(table + prose)


def _cost(truth: str, model: str, lost: float, error: float) -> str:
    opening = f"If the skills are {truth}, {model}"
    if np.isnan(lost):
        return f"{opening} cannot be scored."
    verb = "loses" if lost > 0 else "gains"
    return f"{opening} {verb} {abs(lost):.3f} (Monte Carlo error {error:.3f})."


def robustness(
    data: Responses,
    binary: Candidate | None = None,
    continuous: Candidate | None = None,
    replications: int = 20,
    seed: int = 0,
    *,
    ordered: Candidate | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool = True,
    wait: bool = True,
) -> Robustness:
    """Calibrate both families on `data`, simulate its design from each, and fit both to both.

    This is Huang and Bolt's proposal. Models for one time are judged on scores and
    classification, and models for several on growth.

    Parameters
    ----------
    data : Responses
    binary, continuous : Model or Fit, optional
        By default G-DINA and the M2PL for one time. For several, the FOHM and a joint M2PL, or a
        linear one beyond two times. A fit to `data` is not repeated, and each sample is fitted
        from its estimates, with `Fit.refit`.
    replications : int
        Samples from each family; at least 2.
    ordered : Model or Fit, optional
        A `GDM`, or an FOHM of one, to fit to the same samples as a third model.
    seed, jobs, cluster, cache, progress
        As for `cdmirt.studies.replicate`.
    wait : bool
        False returns as soon as the workers have begun. The first use of a result then waits.

    Returns
    -------
    Robustness

    Examples
    --------
    >>> data = cm.datasets.ecpe().take(np.arange(300))
    >>> result = cm.robustness(data, cm.DINA(), cm.Rasch(), replications=2, jobs=1)
    >>> result.overall_loss["wrong_model"].unique().tolist()
    ['Rasch', 'DINA']
    """
    data = grouped_by_form(check_responses(data))
    given = _chosen(data, binary, continuous, ordered)
    if replications < 2:
        raise InputError("A Monte Carlo error needs at least two replications.")
    fits = {truth: _calibrated(given[truth], data, seed) for truth in ("binary", "continuous")}
    answered = data.take(np.flatnonzero(data.observed.any(axis=(1, 2))))
    truths = {truth: fit.model.plug_in() for truth, fit in fits.items()}
    models: list[Any] = [_Refitted.of(c) if isinstance(c, Fit) else c for c in given.values()]
    names = distinct(model.name for model in models)
    steps = as_study(partial(_simulate, truths, answered), dict(zip(names, models, strict=True)))
    design = pd.DataFrame({"truth": list(fits)})
    launched = Launched(design, *steps, replications, seed, jobs, cluster, cache)
    study = launched.wait(progress) if wait else partial(launched.wait, progress)
    labels = dict(zip(given, names, strict=True))
    return Robustness(fits["binary"], fits["continuous"], labels, study)


@dataclass(frozen=True)
class _Refitted:
    """Stands for a fit's model in a contest, and starts each search from its estimates."""

    start: Fit[Any]

    @classmethod
    def of(cls, fit: Fit[Any]) -> _Refitted:
        """Without what the fit has computed since, which every worker would have to copy."""
        return cls(fit.plug_in())

    @property
    def name(self) -> str:
        return self.start.model.name

    @property
    def family(self) -> str:
        return self.start.model.family

    @property
    def longitudinal(self) -> bool:
        return self.start.model.longitudinal

    def fit(self, data: Responses, seed: Seed) -> Fit[Any]:
        return self.start.refit(data).warn_if_unconverged()


def _calibrated(candidate: Candidate, data: Responses, seed: int) -> Fit[Any]:
    model = candidate.model if isinstance(candidate, Fit) else candidate
    if isinstance(model, SeparateCalibration):  # cannot simulate; the joint one stands in for it
        return growth_model(data, model.items).fit(data, seed=seed)
    return candidate if isinstance(candidate, Fit) else model.fit(data, seed=seed)


def _simulate(
    truths: dict[str, Model], design: Responses, condition: Condition, rng: np.random.Generator
) -> Simulation:
    simulation = truths[condition["truth"]].simulate(design, seed=rng)
    return replace(simulation, data=settled(simulation.data))


def _chosen(
    data: Responses,
    binary: Candidate | None,
    continuous: Candidate | None,
    ordered: Candidate | None,
) -> dict[str, Candidate]:
    if len(data.times) == 1:
        binary, continuous = binary or GDINA(), continuous or M2PL()
    else:
        binary = binary or FOHM(method="em" if len(data.persons) >= EM_FROM else None)
        continuous = continuous or growth_model(data, M2PL())
    given = {"binary": binary, "continuous": continuous} | ({"ordered": ordered} if ordered else {})
    for family, candidate in given.items():
        model = candidate.model if isinstance(candidate, Fit) else candidate
        if not isinstance(model, Model) or model.family != family:
            raise InputError(f"`{family}` must be a model of {family} skills, not {candidate!r}.")
        if isinstance(candidate, Fit) and not (
            np.array_equal(candidate.data.y, data.y) and candidate.data.skills == data.skills
        ):
            raise InputError(f"`{family}` was fitted to other responses or skills than `data`.")
    return given
