"""The gap between two fits' log-likelihoods, its standard error, and Vuong's test."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.result import Fit


class Vuong(NamedTuple):
    """A positive z favours the first model."""

    z: float
    pvalue: float


class Gap(NamedTuple):
    """A difference of log-likelihoods."""

    estimate: float
    se: float


def vuong(first: Fit[Any], second: Fit[Any]) -> Vuong:
    """Test that two non-nested models are equally close to the truth.

    z is the gap between their log-likelihoods over its standard error across persons. Each
    log-likelihood is charged its identified parameters, as in the AIC. Both the error and the
    charge follow any weights and replicate weights.

    Parameters
    ----------
    first, second : Fit
        Maximum likelihood fits to the same responses.

    Returns
    -------
    Vuong
        `z`, which is positive where the first is better, and its two-sided `pvalue`. Both are NaN
        where the two fits are the same distribution.

    References
    ----------
    Vuong, Q. H. (1989). Likelihood ratio tests for model selection and non-nested hypotheses.
    Econometrica, 57, 307-333.

    Examples
    --------
    >>> import cdmirt as cm
    >>> data = cm.datasets.ecpe()
    >>> cm.evaluate.vuong(cm.M2PL().fit(data), cm.DINA().fit(data)).z > 2
    True
    """
    for fit in (first, second):
        check_maximised(fit)
    check_same(second, first.data)
    extra = effective_parameters(first) - effective_parameters(second)
    z = (first.llf - second.llf - extra) / gap_se(first, second)
    return Vuong(float(z), float(2 * stdtr(survey_of(first.data).df, -abs(z))))


def effective_parameters(fit: Fit[Any]) -> float:
    """The identified parameters times the design effect: what overfitting adds to `llf`."""
    return fit.n_identified * fit.design_effect


def weighted_gap(first: Floats, second: Floats, data: Responses) -> Gap:
    """The weighted total of the differences of (persons,) log-likelihoods, under the design."""
    answered = data.observed.any(axis=(1, 2))
    survey, gaps = survey_of(data).take(answered), (first - second)[answered]
    return Gap(float(survey.weights @ gaps), survey.variance(gaps) ** 0.5)


def gap_se(first: Fit[Any], second: Fit[Any]) -> float:
    """The standard error of the gap between two log-likelihoods; NaN if the fits are alike."""
    se = weighted_gap(first.logliks, second.logliks, first.data).se
    return se if se >= 0.05 else np.nan  # less is the error of convergence


def check_maximised(fit: Fit[Any]) -> None:
    if not fit.maximised:
        raise InputError(f"The likelihood of this {fit.model.name} is not a maximum over persons.")


def check_same(fit: Fit[Any], data: Responses) -> Responses:
    if not np.array_equal(fit.data.y, data.y):
        raise InputError(f"The {fit.model.name} was fitted to other responses than the rest.")
    own, other = survey_of(fit.data), survey_of(data)
    if not np.allclose(own.weights, other.weights) or own.df != other.df:
        raise InputError(f"The {fit.model.name} was fitted with other weights than the rest.")
    return fit.data
