"""What the posterior over mastery patterns says of a CDM's Q-matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.kernels.threads import chunks
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.components.states import pattern_numbers, patterns
from cdmirt.models.model import Floats
from cdmirt.models.result import Fit

MAX_PVAF_SKILLS = 10


def suggest_q(fit: Fit[Any], threshold: float = 0.95) -> pd.DataFrame:
    """Each item's fewest skills whose PVAF reaches `threshold` (de la Torre & Chiu, 2016).

    PVAF is the share of the variance of an item's success rate over all mastery patterns that a
    set of skills accounts for. By item: the `current` and `suggested` skills, their `pvaf` and
    `pvaf_suggested`, and whether that is a `change`. Fit G-DINA, which presumes no rule.
    """
    fit = _binary(fit, "PVAF", "")
    data, skills = fit.data, len(fit.data.skills)
    if skills > MAX_PVAF_SKILLS:
        raise InputError(f"PVAF takes at most {MAX_PVAF_SKILLS} skills; the Q-matrix has {skills}.")
    if not 0 < threshold <= 1:
        raise InputError(f"`threshold` is a share of variance, such as 0.95, not {threshold!r}.")
    counts = np.zeros((2, 2**skills, len(data.items)))  # expected responses, and right answers
    possible = pattern_numbers(fit.patterns.to_numpy())
    for rows, posterior in _posteriors(fit):
        y = data.y[rows].reshape(-1, len(data.items))
        counts[:, possible] += posterior.reshape(len(y), -1).T @ np.array([y >= 0, y == 1], float)
    seen, right = counts
    total = seen.sum(axis=0).clip(1)
    surplus = right - seen * right.sum(axis=0) / total
    cubes = np.reshape([seen, surplus], (2, *[2] * skills, -1))
    candidates = patterns(skills)
    variance = np.empty(seen.shape)
    for number, candidate in enumerate(candidates):
        merged = cubes.sum(axis=tuple(1 + np.flatnonzero(candidate == 0)))
        size, gap = merged.reshape(2, -1, len(data.items))
        variance[number] = (gap**2 / size.clip(1e-12)).sum(axis=0) / total
    pvaf = variance / np.where(variance[-1] > 1e-9, variance[-1], np.nan)

    current, items = pattern_numbers(data.blueprint.q), np.arange(len(data.items))
    merit = np.where(pvaf >= threshold - 1e-9, pvaf - 2 * candidates.sum(axis=1)[:, None], -np.inf)
    merit[current, items] += 1e-9  # a tie is no reason to change
    best = np.where(np.isnan(pvaf[-1]), current, merit.argmax(axis=0))
    names = np.array([" + ".join(np.array(data.skills)[row == 1]) for row in candidates])
    table = {
        "current": names[current],
        "pvaf": pvaf[current, items],
        "suggested": names[best],
        "pvaf_suggested": pvaf[best, items],
        "change": best != current,
    }
    return pd.DataFrame(table, pd.Index(data.items, name="item"))


def _binary(fit: Fit[Any], what: str, instead: str) -> ClassFit:
    if not isinstance(fit, ClassFit):
        raise InputError(f"{what} needs a fit with binary skills, such as G-DINA's.{instead}")
    return fit


def _posteriors(fit: ClassFit) -> Iterator[tuple[slice, Floats]]:
    """Blocks of persons, with their posteriors (persons, times, patterns)."""
    persons, times, items = fit.data.y.shape
    for rows in chunks(persons, 2**23 // (times * (items + len(fit.patterns))) + 1):
        block = fit.data.take(np.arange(rows.start, rows.stop))
        yield rows, fit.class_posterior(block).to_numpy().reshape(len(block.y), times, -1)
