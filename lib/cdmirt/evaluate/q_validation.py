"""Corrections to a Q-matrix, where the evidence exceeds what a right Q-matrix gives by chance."""

from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.evaluate.expected_answers import TINY, ExpectedAnswers
from cdmirt.evaluate.free_items import FreeItems
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.result import Fit
from cdmirt.progress import tracked

_COSTLY = 4_000_000  # sittings times patterns, at which a refit takes up to a second


@serial_blas()
def suggest_q(
    fit: Fit[Any],
    threshold: float = 0.95,
    *,
    level: float = 0.05,
    replications: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Skills that an item needs and Q omits, and skills that Q lists and the item does not need.

    PVAF is the share of the variance of an item's success rate, over all mastery patterns, that a
    set of skills accounts for. A skill's *effect* is the gap in success between its masters and
    non-masters, among those alike in the item's other skills. Samples simulated from the fit, and
    refitted, show how far the effects stray by chance, over all entries of Q at once.

    - While an item's PVAF is below `threshold`, it gains the skill with the clearest effect, if
      that is beyond chance.
    - It loses a skill whose effect is within chance of 0, and is surely too small to account for
      ``1 - threshold`` of the variance.

    Parameters
    ----------
    fit : Fit
        Of binary skills, at one time or several. Its items are refitted as G-DINA.
    threshold : float
        The PVAF that is enough.
    level : float
        If Q is right, the chance that any item gains a skill. The intervals by which skills are
        dropped have the same joint level.
    replications : int, optional
        The number of simulated samples. By default 99, or the fewest that `level` allows (19) where
        persons times mastery patterns pass four million.
    seed : int

    Returns
    -------
    DataFrame
        By item: the `current` and `suggested` skills, their `pvaf` and `pvaf_suggested`, whether
        that is a `change`, and `p_missing`, the adjusted p-value of its clearest omitted skill.

    References
    ----------
    de la Torre, J. & Chiu, C.-Y. (2016). A general method of empirical Q-matrix validation.
    *Psychometrika, 81*, 253-273.

    Westfall, P. H. & Young, S. S. (1993). *Resampling-based multiple testing*. Wiley.

    Examples
    --------
    >>> q = [[1, 0], [0, 1], [1, 1]] * 5
    >>> data = cm.DINA().with_parameters(q, guess=0.2, slip=0.1).simulate(500).data
    >>> table = cm.evaluate.suggest_q(cm.GDINA().fit(data.with_q([*q[:-1], [1, 0]])))
    >>> table.loc[table["change"], "suggested"].to_dict()
    {'item15': 'skill1 + skill2'}
    """
    free = FreeItems(fit, "Checking the Q-matrix")
    if not 0 < threshold <= 1:
        raise InputError(f"`threshold` is a share of variance, such as 0.95, not {threshold!r}.")
    if not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, such as 0.05, not {level!r}.")
    fewest = max(int(np.ceil(1 / level)) - 1, 2)
    if replications is None:
        costly = fit.data.n_sittings * len(free.parts.states) > _COSTLY
        replications = fewest if costly else max(fewest, 99)
    check_count("replications", replications, fewest)
    check_count("seed", seed, 0)
    data, current, rng = fit.data, free.items.blueprint.q == 1, np.random.default_rng(seed)
    answers = ExpectedAnswers(free, data)
    samples = (
        fit.model.simulate(data, rng).data
        for _ in tracked(range(replications), "Checking the Q-matrix")
    )
    simulated = [ExpectedAnswers(free, sample).effects(current) for sample in samples]
    sizes, z = np.swapaxes([answers.effects(current), *simulated], 0, 1)

    # The data count as one of the samples, which they are like if Q is right.
    centre, spread = z.mean(axis=0), z.std(axis=0).clip(TINY)
    clearest = np.where(current, -np.inf, (z - centre) / spread).max(axis=2)
    # The samples have the data's weights, but no clusters and no tie of weights to responses.
    wider = np.sqrt(survey_of(data).excess(fit.design_effect))
    by_chance = wider * clearest[1:].max(axis=1)

    def pvalue(standardised: Floats) -> Floats:
        return (1 + (by_chance >= standardised[:, None]).sum(axis=1)) / (1 + replications)

    q = current.copy()
    for _ in data.skills:
        evidence = np.where(q, -np.inf, (answers.effects(q).z - centre) / spread)
        lacking = (pvalue(evidence.max(axis=1)) <= level) & (answers.pvaf(q) < threshold)
        if not lacking.any():
            break
        q[lacking, evidence[lacking].argmax(axis=1)] = True
    q = _pruned(q, answers, wider * _margins(sizes[1:], current, level), threshold)

    names, pvaf = np.array(data.skills), answers.pvaf(current)
    table = {
        "current": [" + ".join(names[row]) for row in current],
        "pvaf": pvaf,
        "suggested": [" + ".join(names[row]) for row in q],
        "pvaf_suggested": answers.pvaf(q),
        "change": (q != current).any(axis=1),
        "p_missing": np.where(current.all(axis=1) | np.isnan(pvaf), np.nan, pvalue(clearest[0])),
    }
    return pd.DataFrame(table, pd.Index(free.items.blueprint.items, name="item"))


def _margins(sizes: Floats, current: Flags, level: float) -> Floats:
    """How far each effect may fall short of the truth, jointly; NaN where it cannot be dropped."""
    se = sizes.std(axis=0, ddof=1)
    doubtful = current & (current.sum(axis=1) > 1)[:, None] & (se > TINY)
    shortfall = (sizes.mean(axis=0) - sizes)[:, doubtful] / se[doubtful]
    critical = np.quantile(shortfall.max(axis=1, initial=0), 1 - level)
    return np.where(doubtful, critical * se, np.nan)


def _pruned(q: Flags, answers: ExpectedAnswers, margins: Floats, threshold: float) -> Flags:
    """Without the needless entries, one to an item at a time. No row or column is left empty."""
    enough = threshold * answers.variance(q)
    # An effect of d accounts for a variance of at most d^2 / 4.
    negligible = 2 * np.sqrt((1 - threshold) * answers.variance(q))[:, None]
    while True:
        sizes = answers.effects(q).size
        needless = q & (abs(sizes) < margins) & (sizes + margins < negligible)
        needless &= (q.sum(axis=1) > 1)[:, None] & (q.sum(axis=0) > needless.sum(axis=0))
        least = np.where(needless, sizes, np.inf).argmin(axis=1)
        dropped = needless & (least[:, None] == np.arange(q.shape[1]))
        dropped &= (answers.variance(q ^ dropped) >= enough)[:, None]  # opposite effects can cancel
        if not dropped.any():
            return q
        q = q ^ dropped
