"""Each family's finalist, and the one that the report recommends."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.evaluate.comparison import compare, one_skill
from cdmirt.evaluate.verdict import Verdict
from cdmirt.models.forms import settled
from cdmirt.models.irt.growth import growth_model
from cdmirt.models.irt.items import Rasch
from cdmirt.models.result import Fit
from cdmirt.studies.robustness import Robustness

Fits = dict[str, Fit[Any]]  # by family


@dataclass(frozen=True)
class Choice:
    """The finalists, fitted to everyone, and the family that gives the scores."""

    fits: Fits
    family: str | None
    reason: str

    @property
    def fit(self) -> Fit[Any]:
        return self.of(self.family)

    def of(self, family: str | None) -> Fit[Any]:
        """A family's finalist, or a refusal for `step` to show."""
        if family not in self.fits:
            raise InputError(f"No {family + ' ' if family else ''}model could be fitted.")
        return self.fits[family]


def at_most(data: Responses, persons: int, seed: int) -> Responses:
    """The data, or a random sample of them with the same groups."""
    if len(data.y) <= persons:
        return data
    return settled(data).take(np.random.default_rng(seed).choice(len(data.y), persons, False))


def finalists(verdict: Verdict, data: Responses) -> Fits:
    """Each family's best model that scores every skill of the Q-matrix."""
    whole = {name: fit for name, fit in verdict.fits.items() if fit.data.skills == data.skills}
    names = {
        family: verdict.best_of({n: fit for n, fit in whole.items() if fit.model.family == family})
        for family in verdict.best
    }
    return {family: whole[name] for family, name in names.items() if name}


def held_out(verdict: Verdict, fits: Fits, folds: int, seed: int) -> pd.DataFrame:
    """By the finalists' names in the comparison: family, cv_llf, cv_se and note."""
    named = {name: fit for name, fit in verdict.fits.items() if fit in fits.values()}
    if len(named) < 2:
        raise InputError("That takes models of two families.")
    data = next(iter(named.values())).data
    return compare(data, named, folds=folds, seed=seed)[["family", "cv_llf", "cv_se", "note"]]


def contestants(verdict: Verdict, fits: Fits, predicted: pd.DataFrame | None) -> Fits:
    """For `robustness`. Ordered levels, the dearest to refit, join only if they are recommended."""
    if not {"binary", "continuous"} <= fits.keys():
        raise InputError("That takes a binary and a continuous model.")
    ordered = _preferred(verdict, fits, _best_predictor(predicted), None)[0] == "ordered"
    return {family: fit for family, fit in fits.items() if ordered or family != "ordered"}


def recommend(
    data: Responses,
    verdict: Verdict,
    fits: Fits,
    predicted: pd.DataFrame | None,
    check: Robustness | None,
) -> Choice:
    """Choose among the finalists. Those of a sample are fitted again to all of `data`."""
    if not fits:
        return _overall(data)
    family, reason = _preferred(verdict, fits, _best_predictor(predicted), check)
    everyone = {
        name: fit if len(fit.data.y) == len(data.y) else fit.refit(data)
        for name, fit in fits.items()
    }
    return Choice(everyone, family, reason)


def _best_predictor(predicted: pd.DataFrame | None) -> str | None:
    if predicted is None or predicted["cv_llf"].count() < 2:
        return None
    return str(predicted.set_index("family")["cv_llf"].idxmax())


def _preferred(
    verdict: Verdict, fits: Fits, predictor: str | None, check: Robustness | None
) -> tuple[str, str]:
    predicts = "it best predicts the answers of students who were left out of the fit"
    if len(fits) == 1:
        return next(iter(fits)), "no model of another family could be fitted"
    if predictor == "ordered":
        return "ordered", predicts
    if verdict.family == "mixed" and "ordered" in fits:
        return "ordered", "it alone lets the skills be of different kinds"
    if verdict.family in fits:
        return verdict.family, "it is the best model of the family that the data favour"
    if check and not verdict.dependent_items and check.safer:  # the simulations have no such items
        return check.safer, "in simulations of this test, it loses less when it is the wrong model"
    if predictor:
        return predictor, predicts
    return str(verdict.best_of(fits)), "it fits best, allowing for its number of parameters"


def _overall(data: Responses) -> Choice:
    """The last resort, which has the fewest parameters."""
    model = Rasch() if len(data.times) == 1 else growth_model(data, Rasch())
    with suppress(InputError):
        reason = "no model with separate skills could be fitted, so there is one overall score"
        return Choice({"continuous": model.fit(one_skill(data))}, "continuous", reason)
    return Choice({}, None, "")
