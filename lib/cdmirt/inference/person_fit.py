"""Person fit: are someone's answers less likely than those of others with the same skills?

    lz = sum of (y - p) logit(p) / sqrt(sum of p (1 - p) logit(p)^2)

Here both sums are averaged over the person's posterior. lz (Drasgow, Levine & Williams, 1985) is
not normal once the skills are estimated, so it is ranked among simulated persons.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from cdmirt.arrays import Floats
from cdmirt.inference.mixture import posteriors

CERTAIN = 0.999  # a more extreme chance would let one slip decide the statistic
BANDS = 4  # of each trait by which persons are matched


def lz(y: NDArray[Any], success: Floats, weights: Floats) -> Floats:
    """(persons,) negative for surprising answers."""
    p = success.clip(1 - CERTAIN, CERTAIN)
    terms = np.c_[logit(p), p * logit(p), p * (1 - p) * logit(p) ** 2]
    statistics = np.empty(len(y))
    for rows, posterior in posteriors(y, success, weights):
        logits, expected, variance = np.split(posterior @ terms, 3, axis=1)
        seen, right = y[rows] >= 0, y[rows] == 1
        surplus = (right * logits - seen * expected).sum(axis=1)
        statistics[rows] = surplus / np.sqrt((seen * variance).sum(axis=1) + 1e-12)
    return statistics


def ranked(statistics: Floats, traits: Floats, real: int) -> Floats:
    """The p-values of the first `real` persons, among the others who are like them.

    `traits` is (persons, traits), such as the number of responses and the total score.
    """
    band = np.zeros(len(statistics), int)
    for trait in traits.T:
        edges = np.quantile(trait[real:], np.arange(1, BANDS) / BANDS)
        band = BANDS * band + np.searchsorted(edges, trait)
    pvalues = np.empty(real)
    for label in np.unique(band[:real]):
        own = np.flatnonzero(band[:real] == label)
        reference = np.sort(statistics[real:][band[real:] == label])
        as_low = np.searchsorted(reference, statistics[own] + 1e-9)
        pvalues[own] = (1 + as_low) / (1 + len(reference))
    return pvalues
