"""The students' results under a calibration: the same for `cdmirt report` and `cdmirt score`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from cdmirt.arrays import Flags, Floats
from cdmirt.compendium.reporting.options import STANDARD
from cdmirt.data.responses import MISSING, Responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.design import Design, responses_by_skill
from cdmirt.models.diagnostics import unsupported_skills
from cdmirt.models.levels.fit import chance_above, level_scores
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

SURE = 0.8  # the chance from which a student is called a master; "not yet" mirrors it
GREW = 0.9  # the chance from which growth is called probable
STATUSES = ("", "not yet", "not enough evidence", "mastered")  # the first is for no response

Measures = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Scores:
    """Arrays are (persons, times, skills), and NaN where they would be no measurement.

    `data` is aligned to the calibration. With no calibration there are only the raw results.
    """

    calibration: Fit[Any] | Model | None
    data: Responses
    standard: float = STANDARD

    @property
    def fit(self) -> Fit[Any] | None:
        return self.calibration if isinstance(self.calibration, Fit) else None

    @property
    def model(self) -> Model | None:
        return self.calibration.model if isinstance(self.calibration, Fit) else self.calibration

    @property
    def family(self) -> str | None:
        return self.model.family if self.model else None

    @property
    def source(self) -> str:
        """The model's name in full."""
        return self.model.description if self.model else "none"

    @cached_property
    def responses(self) -> NDArray[np.int32]:
        return responses_by_skill(self.data)

    @cached_property
    def measures(self) -> Measures:
        """Rounded for reading. A binary skill's score is its chance of mastery."""
        measures = {"chance of mastery": _chances(np.where(self._withheld, np.nan, self._chance))}
        if self.family not in (None, "binary"):
            measures |= {"score": _rounded(self._posterior[0]), "sd": self._posterior[1].round(2)}
        return measures | {"share of points": self._share.round(2), "responses": self.responses}

    @cached_property
    def status(self) -> NDArray[np.int64]:
        """Positions in `STATUSES`."""
        chance = self.measures["chance of mastery"]
        cases = [self.responses == 0, chance <= round(1 - SURE, 2), chance >= SURE]
        return np.select(cases, [0, 1, 3], 2)

    @cached_property
    def growth(self) -> Measures:
        """(persons, skills), from the first time to the last. Empty with one time, or no fit."""
        if not self.fit or len(self.data.times) == 1:
            return {}
        table = self.fit.growth(data=self.data)
        growth, sd, chance, responses = (
            table[name].to_numpy().reshape(len(self.data.y), -1)
            for name in ("growth", "sd", "p_growth", "responses")
        )
        return {
            "growth": _rounded(growth),
            "sd": sd.round(2),
            "chance of growth": _chances(chance),
            "responses": responses,
        }

    @cached_property
    def cuts(self) -> Floats:
        """(skills,) the least score that meets the standard, with the other skills as high."""
        assert self.model
        steps, (item, step) = self.data.blueprint.steps, self.data.blueprint.step_of
        scores = skills = np.outer(np.linspace(-8, 8, 1601), np.ones(len(steps.skills)))
        if self.family == "ordered":
            scale = level_scores(cast(ClassModel, self.model))
            skills = np.argmin(abs(scores[..., None] - scale), axis=2)
            scores = np.take_along_axis(scale.T, skills, axis=0)
        reached = self.model.success(skills)
        for later in np.flatnonzero(step > 1):
            reached[:, later] *= reached[:, later - 1]
        given = (self.fit.data if self.fit else self.data).y.max(axis=(0, 1)) >= 0
        points = steps.q * given[item, None]
        meets = reached @ points >= self.standard * points.sum(axis=0)
        return np.where(meets, scores, np.inf).min(axis=0)

    @cached_property
    def _posterior(self) -> tuple[Floats, Floats]:
        if not self.model:
            return (np.full(self.responses.shape, np.nan),) * 2
        if self.fit and self.fit.data is self.data:
            _, mean, sd = self.fit.posterior
        else:
            _, mean, sd = self.model.posterior(self.data)
        return np.where(self.responses, mean, np.nan), np.where(self.responses, sd, np.nan)

    @property
    def _chance(self) -> Floats:
        mean, sd = self._posterior
        if self.family == "continuous":
            return ndtr((mean - self.cuts) / sd)
        if self.family != "ordered":
            return mean
        model = cast(ClassModel, self.model)
        # Half a step lower, so that the cut's own level passes.
        half_step = np.diff(level_scores(model)[:, :2]).ravel() / 2
        above = chance_above(model, self.data, self.cuts - half_step)
        return np.where(self.responses, above, np.nan)

    @property
    def _withheld(self) -> Flags:
        """Where the calibration's own sample did not show the skill, or did not link it."""
        if not self.fit:
            return np.zeros(self.responses.shape, bool)
        linked = Design(self.fit.data).linked[self.data.group_numbers]
        return ~linked | unsupported_skills(self.fit.data)

    @property
    def _share(self) -> Floats:
        blueprint, share = self.data.blueprint, np.empty(self.responses.shape)
        for rows in chunks(len(share), 8192):
            y, q = self.data.y[rows], blueprint.q.astype(float)
            possible = (y >= 0) * blueprint.top @ q
            share[rows] = y.clip(0) @ q / np.where(possible, possible, np.nan)
        return share

    def table(self) -> pd.DataFrame:
        """A row for each person (and time), and a column for each skill and measure."""
        times = self.data.times
        keys = {name: values.repeat(len(times)) for name, values in self._who().items()}
        if len(times) > 1:
            keys["time"] = np.tile(pd.Index(times), len(self.data.y))
        return self._wide(keys, {"status": np.array(STATUSES, object)[self.status]} | self.measures)

    def growth_table(self) -> pd.DataFrame:
        """A row for each person."""
        return self._wide(self._who(), self.growth)

    def _who(self) -> Measures:
        who = {"person": self.data.persons}
        if self.data.group is not None:
            who["group"] = np.array(self.data.blueprint.groups)[self.data.group]
        return who

    def _wide(self, keys: Measures, measures: Measures) -> pd.DataFrame:
        columns = {
            f"{skill}: {name}": values[..., k].ravel()
            for k, skill in enumerate(self.data.skills)
            for name, values in measures.items()
        }
        return pd.DataFrame(keys | columns | {"model": self.source})


def time_label(time: object) -> str:
    """A bare number would not read as a time."""
    return f"time {time}" if str(time).replace(".", "", 1).isdecimal() else str(time)


def without(data: Responses, items: Iterable[str]) -> Responses:
    """The data, as if nobody had been given these items."""
    return replace(data, y=np.where(np.isin(data.items, list(items)), np.int8(MISSING), data.y))


def anonymous(fit: Fit[Any]) -> Fit[Any]:
    """The fit without IDs or covariates. Its persons are sorted by their responses."""
    data = fit.data.take(np.lexsort(fit.data.y.reshape(len(fit.data.y), -1).T))
    numbers = np.arange(1, len(data.y) + 1)
    return replace(fit, data=replace(data, persons=numbers, covariates={}, notes=()))


def _rounded(values: Floats) -> Floats:
    return values.round(2) + 0.0  # which turns -0.0 into 0.0


def _chances(chance: Floats) -> Floats:
    """Rounded towards one half, so that none crosses a threshold or becomes a certainty."""
    return ((50 + np.trunc(100 * chance - 50)) / 100).clip(0.01, 0.99)
