"""Fit both families to samples from each, and measure what the wrong one loses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.evaluate.names import distinct
from cdmirt.evaluate.scorings import growth_recovery, score_recovery, share_of_masters
from cdmirt.models.model import Model, Simulation
from cdmirt.studies.replication import Analyse, Condition, Generate, replicate
from cdmirt.studies.study import Study

Simulate = Callable[[Condition, np.random.Generator], Simulation]


@dataclass
class _Trial:
    simulation: Simulation
    masters: Floats | None = None  # the first binary fit's, which sets the like-for-like cut


def contest(
    design: pd.DataFrame,
    simulate: Simulate,
    models: Iterable[Model] | Mapping[str, Model],
    **options: Any,
) -> Study:
    """Fit every model to each sample, and score it against that sample's true skills.

    Parameters
    ----------
    design : DataFrame
        A row for each condition.
    simulate : callable
        ``simulate(condition, rng)`` returns a `Simulation`, as ``model.simulate`` does.
    models : list or dict of Model
        In a list, a repeated name is numbered as in `compare`: "DINA", "DINA (2)".
    **options
        Those of `replicate`.

    Returns
    -------
    Study
        A row of results for each model (``analysis``) and skill, with the columns of
        ``growth_recovery`` or, for one time, ``score_recovery``.

    Examples
    --------
    >>> truth = cm.DINA().with_parameters(np.ones((8, 1)), guess=0.2, slip=0.1)
    >>> study = cm.studies.contest(
    ...     pd.DataFrame({"persons": [200]}),
    ...     lambda condition, rng: truth.simulate(condition["persons"], rng),
    ...     [cm.DINA(), cm.DINA(monotone=False)],
    ...     replications=2, seed=0, jobs=1,
    ... )
    >>> study.summarise("sccr")["analysis"].tolist()
    ['DINA', 'DINA (2)']
    """
    if not isinstance(models, Mapping):
        listed = list(models)
        models = dict(zip(distinct(model.name for model in listed), listed, strict=True))
    return replicate(design, *as_study(simulate, models), **options)


def as_study(
    simulate: Simulate, models: Mapping[str, Model]
) -> tuple[Generate, dict[str, Analyse]]:
    """A contest, in the terms of `replicate`."""
    binary_first = sorted(models, key=lambda name: models[name].family)
    analyses: dict[str, Analyse] = {n: partial(_fit_and_score, models[n]) for n in binary_first}
    return partial(_trial, simulate), analyses


def _trial(simulate: Simulate, condition: Condition, rng: np.random.Generator) -> _Trial:
    return _Trial(simulate(condition, rng))


def _fit_and_score(
    model: Model, condition: Condition, trial: _Trial, rng: np.random.Generator
) -> pd.DataFrame:
    fit = model.fit(trial.simulation.data, seed=rng)
    if model.family != "binary":  # draws widen a graded score's error, but hardly move the score
        fit = fit.plug_in()
    elif trial.masters is None:
        trial.masters = share_of_masters(fit)
    score = growth_recovery if model.longitudinal else score_recovery
    return score(fit, trial.simulation.skills, trial.masters)


def loss(study: Study, value: str, right: Mapping[str, str], by: Sequence[str]) -> pd.DataFrame:
    """What the wrong model loses under each truth, paired by sample.

    Parameters
    ----------
    study : Study
        A `contest` whose design has a column ``truth``.
    value : str
        The column of results to compare.
    right : dict of str
        For each truth, the label of the model that is right, such as "DINA" or "DINA (2)".
    by : list of str
        Further columns to group by.

    Returns
    -------
    DataFrame
        Tidy: truth, the `by` columns, wrong_model, mean, mc_se, n.
    """
    if len(set(right.values())) < 2:
        labels = listing(study.log["analysis"].unique())
        raise InputError(f"`right` must name at least two different models, from {labels}.")
    rivals = replace(study, results=study.results[study.results["analysis"].isin(right.values())])
    leads = {truth: rivals.lead(model, value, ["truth", *by]) for truth, model in right.items()}
    table = pd.concat([lead[lead["truth"] == t] for t, lead in leads.items()], ignore_index=True)
    return table.rename(columns={"analysis": "wrong_model"})
