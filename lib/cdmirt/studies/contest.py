"""Fit both families to samples from each, and measure what the wrong one loses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.evaluate.scorings import growth_recovery, score_recovery, share_of_masters
from cdmirt.models.model import Floats, Model, Simulation
from cdmirt.studies.replication import Condition, replicate
from cdmirt.studies.study import Study

Simulate = Callable[[Condition, np.random.Generator], Simulation]


@dataclass
class _Trial:
    simulation: Simulation
    masters: Floats | None = None  # the first binary fit's, which sets the like-for-like cut


def contest(
    design: pd.DataFrame, simulate: Simulate, models: Sequence[Model], **options: Any
) -> Study:
    """Fit every model to each sample, and score it against that sample's true skills.

    The results have a row per model (`analysis`) and skill, with the columns of `growth_recovery`
    or, for one time, `score_recovery`. `options` go to `replicate`.
    """
    binary_first = sorted(models, key=lambda model: model.family)
    analyses = {model.name: partial(_fit_and_score, model) for model in binary_first}
    return replicate(design, partial(_trial, simulate), analyses, **options)


def _trial(simulate: Simulate, condition: Condition, rng: np.random.Generator) -> _Trial:
    return _Trial(simulate(condition, rng))


def _fit_and_score(
    model: Model, condition: Condition, trial: _Trial, rng: np.random.Generator
) -> pd.DataFrame:
    fit = model.fit(trial.simulation.data, seed=rng)
    if model.family == "binary" and trial.masters is None:
        trial.masters = share_of_masters(fit)
    score = growth_recovery if model.longitudinal else score_recovery
    return score(fit, trial.simulation.skills, trial.masters)


def loss(study: Study, value: str, right: Mapping[str, str], by: Sequence[str]) -> pd.DataFrame:
    """What the wrong model loses under each `truth`. `right` names the model for each truth."""
    rivals = replace(study, results=study.results[study.results["analysis"].isin(right.values())])
    leads = {truth: rivals.lead(model, value, ["truth", *by]) for truth, model in right.items()}
    table = pd.concat([lead[lead["truth"] == t] for t, lead in leads.items()], ignore_index=True)
    return table.rename(columns={"analysis": "wrong_model"})
