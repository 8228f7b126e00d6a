"""A fit of binary skills with its items set free, for testing their models and their skills."""

from dataclasses import replace
from typing import Any

import numpy as np

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Parameters
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.classes.search import resume
from cdmirt.models.components.items import ItemModel, Items
from cdmirt.models.result import Fit

PRIOR = 0.5  # right answers, and wrong ones, added to each pattern: the usual empty-cell correction


class FreeItems:
    """G-DINA without monotonicity, on the fit's own latent structure.

    No estimate is tied to another, and a weak prior keeps each off 0 and 1. So all have a regular
    sampling distribution, even where the truth is on the boundary of the monotone model.
    """

    def __init__(self, fit: Fit[Any], purpose: str) -> None:
        if not isinstance(fit, ClassFit):
            raise InputError(f"{purpose} needs a fit with binary skills, such as G-DINA's.")
        fitted, values = fit.model.assembly, fit.model.values
        everyone = [(ItemModel(), np.arange(len(fitted.blueprint.steps.items)))]
        self.items = Items(fitted.blueprint.steps, fitted.states, everyone, monotone=False)
        self.parts = replace(fitted, items=self.items)
        chances = np.full(self.items.size, 0.5)
        chances[self.items.reduced] = fitted.success(values)[fitted.items.reduced]
        self._start, self._limit = replace(values, success=chances).vectors, fit.model.stopping[1]

    def estimate(self, data: Responses, tolerance: float) -> Parameters:
        """The posterior mode nearest to the fit's estimates."""
        run = resume(self.parts, self._start, data, tolerance, self._limit, PRIOR)
        return self.parts.values(run.parameters)
