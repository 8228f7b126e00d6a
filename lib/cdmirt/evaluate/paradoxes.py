"""Hooker's paradox: one more right answer can lower a score, or lose a mastery."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.models.result import Fit

NOTICEABLE = 0.02  # of the SD of a skill's scores, which is above the error of their integration
_MOST_CHANGES = 200_000


def paradoxes(fit: Fit[Any], persons: int = 500, seed: int = 0) -> pd.Series:
    """Give one more point on one item, in every possible way, and count who is worse off.

    The persons are scored again under the same estimates, which are taken as known.

    Parameters
    ----------
    fit : Fit
    persons : int
        How many to draw at random, if there are more.
    seed : int

    Returns
    -------
    Series
        `persons` and `answers` are the numbers tried. Then the shares of answers that lower some
        score by over 0.02 of its SD (`answers_lowering`) or lose some mastery (`answers_losing`),
        the shares of persons who have such an answer (`persons_lowered`, `persons_losing`), and
        the `largest_fall`, in SDs. Mastery is that of `fit.classify()`.

    References
    ----------
    Hooker, G., Finkelman, M. & Schwartzman, A. (2009). Paradoxical results in multidimensional item
    response theory. *Psychometrika, 74*, 419-442.

    Examples
    --------
    >>> one_skill = cm.evaluate.one_skill(cm.datasets.ecpe())
    >>> float(cm.evaluate.paradoxes(cm.Rasch().fit(one_skill), 50)["answers_lowering"])
    0.0
    """
    check_count("persons", persons, 1)
    known, data = fit.plug_in(), fit.data
    data = data.take(np.random.default_rng(seed).permutation(len(data.y))[:persons])
    who, time, item = np.nonzero(data.observed & (data.y < data.blueprint.top))
    if not 0 < len(who) <= _MOST_CHANGES:
        raise InputError(
            f"These persons have {len(who):,} answers that could be better, and the count takes "
            f"from 1 to {_MOST_CHANGES:,}. Change `persons`."
        )
    y = data.y[who]
    y[np.arange(len(who)), time, item] += 1
    better = replace(data.take(who), y=y, persons=np.arange(len(who)))

    def reported(own: Any) -> np.ndarray:
        columns = known.scores(own)["score"], known.classify(data=own)["mastery"]
        return np.reshape(columns, (2, len(own.y), -1))

    before = reported(data)
    fall, lost = before[:, who] - reported(better)
    fall = np.nan_to_num(fall / np.nanstd(before[0], axis=0).clip(1e-6)).max(axis=1)
    lowering, losing = fall > NOTICEABLE, (lost > 0).any(axis=1)
    figures = {
        "persons": len(data.y),
        "answers": len(who),
        "answers_lowering": lowering.mean(),
        "answers_losing": losing.mean(),
        "persons_lowered": len(set(who[lowering])) / len(data.y),
        "persons_losing": len(set(who[losing])) / len(data.y),
        "largest_fall": max(fall.max(), 0),
    }
    return pd.Series(figures, name=fit.model.name)
