"""How often a fit's classifications are right."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cdmirt.arrays import Floats
from cdmirt.kernels.threads import chunks
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.diagnostics import survey_of, unsupported_skills
from cdmirt.models.levels.fit import LevelFit
from cdmirt.models.result import Fit


def classification_accuracy(
    fit: Fit[Any], method: str | None = None, cut: float | None = None
) -> pd.DataFrame:
    """The chance that a classification is right, allowing for the calibration's uncertainty.

    Parameters
    ----------
    fit : Fit
    method : {"MAP", "EAP", "MLE"}, optional
        As for `fit.classify`. By default MAP for binary skills without a `cut`, and otherwise EAP.
    cut : float, optional
        As for `fit.classify`. A theta's posterior is taken as normal, and is cut at 0 by default.

    Returns
    -------
    DataFrame
        Tidy: (time,) skill, accuracy. Binary skills have a last row, "whole pattern", for all at
        once. Where the responses show too little of a skill it is NaN, as `fit.notes` says.

    References
    ----------
    Wang, W., Song, L., Chen, P., Meng, Y. & Ding, S. (2015). Attribute-level and pattern-level
    classification consistency and accuracy indices for cognitive diagnostic assessment. *Journal
    of Educational Measurement, 52*, 457-476.

    Examples
    --------
    >>> cm.evaluate.classification_accuracy(cm.Rasch().fit(cm.datasets.ecpe()), cut=0.5).shape
    (3, 2)
    """
    data, posterior, binary = fit.data, fit.posterior, isinstance(fit, ClassFit)
    method = method or ("MAP" if binary and cut is None else "EAP")
    mastery = fit.classify(method, cut)["mastery"].to_numpy(float).reshape(posterior.mean.shape)
    if isinstance(fit, LevelFit):
        chance = fit.mastery(cut)["probability"].to_numpy().reshape(mastery.shape)
    else:
        chance = posterior.mean if binary else ndtr((posterior.mean - (cut or 0.0)) / posterior.sd)
    right = mastery * chance + (1 - mastery) * (1 - chance)
    right[..., unsupported_skills(data)] = np.nan
    skills = list(data.skills)
    if isinstance(fit, ClassFit):
        whole = np.where(np.isnan(right).any(axis=2), np.nan, _of_patterns(fit, mastery))
        right = np.dstack([right, whole])
        skills.append("whole pattern")
    columns = pd.MultiIndex.from_product([list(data.times), skills], names=["time", "skill"])
    table = pd.DataFrame(right.reshape(len(right), -1), columns=columns)
    weights = table.notna().mul(survey_of(data).weights, axis=0)
    tidy = ((table * weights).sum() / weights.sum()).reset_index(name="accuracy")
    return tidy if fit.model.longitudinal else tidy.drop(columns="time")


def _of_patterns(fit: ClassFit, mastery: Floats) -> Floats:
    """(persons, times) the posterior probability of each pattern, found a block at a time."""
    states, (persons, times, items) = fit.model.assembly.states, fit.data.y.shape
    chosen = states.find(np.nan_to_num(mastery).astype(int))[..., None]
    chances = np.empty((persons, times))
    data = replace(fit.data, weights=None)  # since those of a block could all be 0
    for rows in chunks(persons, 2**23 // (times * (items + len(states))) + 1):
        block = data.take(np.arange(rows.start, rows.stop))
        posterior = fit.model.expected(block)[1]
        chances[rows] = np.take_along_axis(posterior, chosen[rows], axis=2)[..., 0]
    return chances
