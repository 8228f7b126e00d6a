"""How the skills, and their growth, depend on what else is known of the persons."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.evaluate.groups import check_fit, with_tests
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.latent_regression import Coefficients, centred, regress
from cdmirt.models.model import Seed
from cdmirt.models.result import Fit


@serial_blas()
def regression(
    fit: Fit[Any],
    covariates: str | Iterable[str] | None = None,
    level: float = 0.95,
    seed: Seed = 0,
) -> pd.DataFrame:
    """The linear regression of each skill on the covariates, within any groups.

    Scores are shrunk towards the mean, so their own regression is too flat. This one is corrected
    for that. Its errors follow any weights and replicates, and take the items as calibrated.

    Parameters
    ----------
    fit : Fit
        Of data that were read with `covariates=`.
    covariates : str or iterable of str, optional
        By default all.
    level : float
        Of the intervals.
    seed : int
        Of the simulation that finds how far the scores are shrunk.

    Returns
    -------
    DataFrame
        Tidy: (measure, time,) skill, covariate, coefficient, se, low, high, pvalue. A coefficient
        is the change in theta, or in the share of masters, for one unit of the covariate. `measure`
        is as in `group_differences`. The figures are NaN for what the design does not measure.

    References
    ----------
    Croon, M. (2002). Using predicted latent scores in general latent structure models. In G. A.
    Marcoulides & I. Moustaki (Eds.), *Latent variable and latent structure models*. Erlbaum.

    Examples
    --------
    >>> data = cm.datasets.pisa_reading_whole(passages=False).with_q([[1]] * 26)
    >>> cm.evaluate.regression(cm.M2PL().fit(data))["coefficient"].round(1).tolist()
    [0.3]
    """
    data, design = check_fit(fit, "A regression").data, fit._design
    names = _chosen(data, covariates)
    survey = replace(fit._survey, weights=fit._survey.weights * data.observed.any(axis=(1, 2)))
    x, unit = _standardised(data, names, survey.weights)
    present = [survey.weights[rows].any() for rows in data.members]
    measured = design.measured[present].min(axis=0)
    if not measured.any():
        raise InputError("No skill is measured in every group; see `cdmirt.evaluate.design`.")
    found = regress(fit.model, data, survey, x, measured, seed)

    picks = np.eye(measured.size)[measured.ravel()].T.reshape(*measured.shape, -1)
    contrasts = {("level", time): (picks[t], measured[t]) for t, time in enumerate(data.times)}
    for t, time in enumerate(data.times[1:], 1):
        linked = design.shows_growth[present, 0, t].min(axis=0) & measured[0] & measured[t]
        contrasts["growth", time] = picks[t] - picks[0], linked
    rows = [
        (measure, time, skill, name, *np.where(known[k], figures, np.nan))
        for (measure, time), (weights, known) in contrasts.items()
        for k, skill in enumerate(data.skills)
        for name, figures in zip(names, (_of(found, weights[k]) / unit).T, strict=True)
    ]
    keys = ["measure", "time", "skill", "covariate"]
    table = pd.DataFrame(rows, columns=[*keys, "coefficient", "se"])
    left = int(np.count_nonzero(survey.weights)) - len(names) - len(data.blueprint.groups)
    table = with_tests(table, "coefficient", level, min(survey.df, left))
    return table if len(data.times) > 1 else table.drop(columns=["measure", "time"])


def _of(found: Coefficients, contrast: Floats) -> Floats:
    """(estimate or error, covariates) of a weighted sum of the outcomes."""
    estimate, deviations, unknown = (part @ contrast for part in found)
    figures = estimate, np.linalg.norm(deviations, axis=0)
    return np.where(np.linalg.norm(unknown, axis=0) < 0.01, figures, np.nan)


def _chosen(data: Responses, covariates: str | Iterable[str] | None) -> list[str]:
    if covariates is None:
        covariates = data.covariates
    names = [covariates] if isinstance(covariates, str) else list(covariates)
    if not (names and data.covariates):
        raise InputError("A regression needs covariates. Name them with `covariates=` in `read`.")
    if unknown := [name for name in names if name not in data.covariates]:
        raise InputError(
            f"There is no covariate {listing(unknown)}. They are {listing(data.covariates)}."
        )
    return names


def _standardised(data: Responses, names: list[str], weights: Floats) -> tuple[Floats, Floats]:
    """The covariates with mean 0 in each group and SD 1, and the SDs that they had."""
    raw = np.column_stack([data.covariates[name] for name in names])
    x = centred(raw, data, weights)
    sd = np.sqrt(np.average(x**2, axis=0, weights=weights))
    x /= np.where(sd > 1e-12 * abs(raw).max(axis=0), sd, np.inf)
    for count, name in enumerate(names, 1):
        if np.linalg.matrix_rank(x[weights > 0, :count], rtol=1e-3) < count:
            raise InputError(
                f"The covariate {name} is constant, or follows from the groups and the covariates "
                "before it. Leave it out with `covariates=`."
            )
    return x, sd
