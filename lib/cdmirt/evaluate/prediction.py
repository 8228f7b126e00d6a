"""How well fitted models predict responses that they were not shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.data.responses import MISSING, Responses
from cdmirt.evaluate.gaps import check_same, weighted_gap
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.forms import settled
from cdmirt.models.result import Fit
from cdmirt.progress import tracked


def held_out(
    fits: Mapping[str, Fit[Any]], part: str = "persons", *, folds: int = 5, seed: int = 0
) -> pd.DataFrame:
    """The log-probability of hidden responses, given the same person's other responses.

    Each fold is hidden in turn, and each model is fitted afresh without it. That is slower than
    `compare`'s folds, which start from the whole fit and so keep a trace of what is hidden.

    Parameters
    ----------
    fits : dict of Fit
        By name, all of the same responses.
    part : {"persons", "items", "last time"}
        What a fold hides: some persons, a different share of each person's items, or the last
        sitting of some persons.
    folds, seed : int

    Returns
    -------
    DataFrame
        By model: `loglik`, how far it is `behind` the best, and the `se` of that gap over persons.

    Examples
    --------
    >>> data = cm.datasets.ecpe()
    >>> fits = {"DINA": cm.DINA().fit(data), "M2PL": cm.M2PL().fit(data)}
    >>> cm.evaluate.held_out(fits, "items", folds=2)["behind"].idxmin()
    'M2PL'
    """
    check_count("folds", folds, 2)
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('`fits` is a dict of fits by name, such as {"DINA": fit}.')
    data = next(iter(fits.values())).data
    fold, logliks = _folds(data, part, folds, np.random.default_rng(seed)), {}
    for name in tracked(fits, "Predicting hidden responses"):
        check_same(fits[name], data)
        by_fold = [_predicted(fits[name], fold == label) for label in range(folds)]
        logliks[name] = np.sum(by_fold, axis=0)
    totals = {name: survey_of(data).weights @ own for name, own in logliks.items()}
    best = logliks[max(totals, key=totals.__getitem__)]
    rows = [(totals[name], *weighted_gap(best, own, data)) for name, own in logliks.items()]
    return pd.DataFrame(rows, pd.Index(list(fits), name="model"), ["loglik", "behind", "se"])


def _folds(data: Responses, part: str, folds: int, rng: np.random.Generator) -> NDArray[Any]:
    """The fold of each response, or -1, in a shape that broadcasts to theirs."""
    persons, times, items = data.y.shape
    if part == "items":
        return rng.permuted(np.tile(np.arange(items) % folds, (persons, 1, 1)), axis=2)
    by_person = rng.permutation(persons)[:, None, None] % folds
    if part == "persons":
        return by_person
    if part != "last time" or times == 1:
        raise InputError('`part` is "persons", "items" or, with several times, "last time".')
    return np.where(np.arange(times)[:, None] == times - 1, by_person, -1)


def _predicted(fit: Fit[Any], hidden: Flags) -> Floats:
    """(persons,) log P(hidden | shown), which is log P(all) - log P(shown)."""
    data = settled(fit.data)
    trained = fit.model.fit(replace(data, y=np.where(hidden, np.int8(MISSING), data.y)))
    return trained.model.loglik(data) - trained.logliks
