"""How often a fit's classifications are right."""

from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.result import Fit


def classification_accuracy(fit: Fit[Any], method: str = "MAP") -> pd.DataFrame:
    """The chance, under the model, that a classification is right (Wang et al., 2015).

    Tidy: (time,) skill, accuracy. The last row, "whole pattern", is for all skills at once.
    """
    if not isinstance(fit, ClassFit):
        raise InputError("Classification accuracy needs a fit with binary skills.")
    data, chance, states = fit.data, fit.posterior.mean, fit.model.assembly.states
    mastery = fit.classify(method)["mastery"].to_numpy().reshape(chance.shape)
    posterior = fit.model.expected(data, np.asarray)[1]
    whole = np.take_along_axis(posterior, states.find(mastery)[..., None], axis=2)
    right = np.concatenate([np.where(mastery, chance, 1 - chance), whole], axis=2)
    right[~data.observed.any(axis=2)] = np.nan
    levels = [list(data.times), [*data.skills, "whole pattern"]]
    columns = pd.MultiIndex.from_product(levels, names=["time", "skill"])
    table = pd.DataFrame(right.reshape(len(right), -1), columns=columns).mean()
    tidy = table.reset_index(name="accuracy")
    return tidy if fit.model.longitudinal else tidy.drop(columns="time")
