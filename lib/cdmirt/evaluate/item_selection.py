"""Wald tests of the simpler item models against G-DINA, and a choice for each item."""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy.special import chdtrc

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.evaluate.free_items import PRIOR, FreeItems
from cdmirt.inference.information import FLAT
from cdmirt.inference.survey import Products
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes.additive import ACDM, LLM, RRUM
from cdmirt.models.classes.dina import DINA, DINO
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.classes.likelihood import ClassLikelihood
from cdmirt.models.components.items import ItemModel
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.result import MAX_PARAMETERS, Fit

_MODELS = DINA(), DINO(), ACDM(), LLM(), RRUM()


@serial_blas()
def select_item_models(fit: Fit[Any], level: float = 0.05) -> pd.DataFrame:
    """Test DINA, DINO, ACDM, LLM and R-RUM against G-DINA on each item, and choose among them.

    A simpler model says that ``R @ link(p) = 0``, where p are the item's chances of success. With
    V the covariance of ``link(p)``, and a degree of freedom for each row of R::

        W = (R @ link(p))' inverse(R @ V @ R') (R @ link(p))

    p and V come from a refit without monotonicity, so that no estimate is on a boundary. Of the
    models that are not rejected, the one with the least ``W - df * log(responses)`` is selected,
    which is the BIC's choice. If there is none, the item keeps G-DINA. Under weights, W is divided
    by the mean design effect of ``R @ link(p)``.

    Parameters
    ----------
    fit : Fit
        Of G-DINA or another model of binary skills, at one time or several.
    level : float
        The chance that any item's true model is rejected. The tested items share it equally.

    Returns
    -------
    DataFrame
        By item: the `selected` model, which `ItemwiseCDM` takes; for each model `wald_DINA`,
        `df_DINA`, the unadjusted `p_DINA` and so on; and a `note` on any test that is missing.

    References
    ----------
    de la Torre, J. & Lee, Y.-S. (2013). Evaluating the Wald test for item-level comparison of
    saturated and reduced models in cognitive diagnosis. *Journal of Educational Measurement, 50*,
    355-373.

    Ma, W., Iaconangelo, C. & de la Torre, J. (2016). Model similarity, model selection, and
    attribute classification. *Applied Psychological Measurement, 40*, 200-217.

    Examples
    --------
    >>> truth = cm.DINO().with_parameters([[1, 0], [0, 1], [1, 1]] * 4, guess=0.2, slip=0.1)
    >>> data = truth.simulate(1000).data
    >>> table = cm.evaluate.select_item_models(cm.GDINA().fit(data))
    >>> table["selected"].head(3).tolist()
    ['G-DINA', 'G-DINA', 'DINO']
    >>> cm.ItemwiseCDM(table["selected"]).fit(data).n_params
    27
    """
    free = FreeItems(fit, "Selecting item models")
    if not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.05, not {level!r}.")
    if free.parts.n_params > MAX_PARAMETERS:
        raise InputError(
            f"Wald tests take at most {MAX_PARAMETERS:,} parameters; G-DINA has "
            f"{free.parts.n_params:,} here."
        )
    items, responses = free.items, fit.data.steps.observed.sum(axis=(0, 1))
    estimated = items.possible & (responses > 0)[items.item_of]
    chances, factor, products = _chances(free, fit.data, estimated)
    tests = np.full((len(responses), len(_MODELS), 2), np.nan)
    for j in np.flatnonzero((items.required > 1) & (responses > 0)):
        own = items.item_of[estimated] == j
        possible = items.possible[items.item_of == j]
        tests[j] = [
            _wald(model, possible, chances[own], factor[own], products) for model in _MODELS
        ]

    wald, df = tests[..., 0], tests[..., 1]
    pvalues, tested = chdtrc(df, wald), ~np.isnan(wald)
    retained = pvalues * tested.any(axis=1).sum() > level
    bic = np.where(retained, wald - df * np.log(responses.clip(1))[:, None], np.inf)
    names = np.array([model.kind for model in _MODELS])
    table = {"selected": np.where(retained.any(axis=1), names[bic.argmin(axis=1)], GDINA.kind)}
    for m, name in enumerate(names):
        table |= {f"wald_{name}": wald[:, m], f"df_{name}": df[:, m], f"p_{name}": pvalues[:, m]}
    reasons = {
        "Nobody answered.": responses == 0,
        "With one skill, the models are all the same.": items.required == 1,
        "The hierarchy makes the untested models the same as G-DINA.": ~tested.all(axis=1),
    }
    table["note"] = np.select(list(reasons.values()), list(reasons), "")
    return pd.DataFrame(table, pd.Index(items.blueprint.items, name="item"))


def _chances(
    free: FreeItems, data: Responses, estimated: Flags
) -> tuple[Floats, Floats, Products | None]:
    """The `estimated` chances of success, and F such that F @ F.T is their covariance.

    That is for a simple random sample. Any other has the products of its scores, on F's axes.
    """
    values = free.estimate(data, tolerance=1e-4)
    likelihood, p = ClassLikelihood(free.parts, values, data), values.success[estimated]
    information, first = likelihood.information(), np.arange(len(p))  # the items come first
    information[first, first] += PRIOR / p**2 + PRIOR / (1 - p) ** 2
    inside = ~likelihood.on_boundary
    information = information[np.ix_(inside, inside)]
    scale = np.sqrt(abs(np.diag(information)).clip(1e-12))
    sizes, directions = np.linalg.eigh((information + information.T) / 2 / np.outer(scale, scale))
    factor = np.zeros((len(inside), len(sizes)))
    factor[inside] = directions / np.sqrt(abs(sizes).clip(FLAT)) / scale[:, None]
    if (survey := survey_of(data)).simple:
        return p, factor[first], None
    scores = ((rows, own @ factor) for rows, own in likelihood.person_scores())
    return p, factor[first], survey.products(scores)


def _wald(
    model: ItemModel, possible: Flags, p: Floats, factor: Floats, products: Products | None
) -> tuple[float, float]:
    """The statistic and its degrees of freedom, or NaN if the model restricts nothing."""
    reduced = model.reduce(np.arange(len(possible))[None])[0].astype(int)
    every = np.ones(reduced.max() + 1, bool)
    design = model.coordinates(np.full(len(every), 0.5), every, ~every, False)[0]
    restrictions = scipy.linalg.null_space(design[reduced[possible]].T).T
    if not len(restrictions):
        return np.nan, np.nan
    gap, spread = restrictions @ model.link(p), restrictions / model.slope(p) @ factor
    statistic = gap @ np.linalg.pinv(spread @ spread.T, hermitian=True) @ gap
    if products is not None:
        statistic /= Products(*(spread @ own @ spread.T for own in products)).design_effect
    return statistic, len(gap)
