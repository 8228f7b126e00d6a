"""How much of a skill its score recovers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.kernels.threads import chunks


def empirical_reliability(mean: Floats, sd: Floats, weights: Floats) -> float:
    """The share of a skill's variance that lies between the persons' posterior means."""
    if not weights.any():
        return np.nan
    between = weights @ (mean - np.average(mean, weights=weights)) ** 2
    return float(between / (between + weights @ sd**2))


def agreement(y: NDArray[Any], q: NDArray[Any]) -> Floats:
    """(skills,) the mean correlation of a skill's items, in standard errors of pure noise.

    `y` is (sittings, items), and negative where missing.
    """
    seen, scores, q = y >= 0, y.clip(0), q.astype(float)
    n = seen.sum(axis=0).clip(1)
    mean = scores.sum(axis=0) / n
    sd = np.sqrt((np.einsum("ij,ij->j", scores, scores, dtype=float) / n - mean**2).clip(0))
    products, pairs = np.zeros((2, q.shape[1]))
    for rows in chunks(len(y), 2**20 // len(q) + 1):
        varies = seen[rows] & (sd > 0)
        z, count = varies * (y[rows] - mean) / sd.clip(1e-9), varies @ q
        products += ((z @ q) ** 2 - z**2 @ q).sum(axis=0) / 2
        pairs += (count * (count - 1)).sum(axis=0) / 2
    return products / np.sqrt(pairs.clip(1))


def prmse(y: NDArray[Any], q: NDArray[Any], weights: Floats) -> pd.DataFrame:
    """Haberman (2008): how well the subscore, the total and both predict a true subscore.

    A subscore is the sum over the items that need the skill, and its reliability is Cronbach's
    alpha. With missing responses, the figures are for a test of the average length taken.
    """
    sat = (y >= 0).any(axis=1)
    seen, scores, weights = y[sat] >= 0, y[sat].clip(0), weights[sat]
    z = (scores - weights @ scores / (weights @ seen).clip(1e-9)) * seen
    parts = np.c_[q, 1 - q].astype(float)  # each skill's items, then all its other items
    count, total, squares = seen @ parts, z @ parts, z**2 @ parts
    length = weights @ count / max(weights.sum(), 1e-9)
    inner, outer = np.split(np.arange(parts.shape[1]), 2)

    def average(products: Floats, counts: Floats) -> Floats:
        return weights @ products / (weights @ counts).clip(1e-9)

    covariance = average(total**2 - squares, count * (count - 1))  # of two items of a part
    variance = length * average(squares, count) + length * (length - 1) * covariance
    across = average(total[:, inner] * total[:, outer], count[:, inner] * count[:, outer])
    across *= length[inner] * length[outer]
    true = (length**2 * covariance)[inner]
    true = np.where(true > 1e-12, true, np.nan)  # one item, or items that do not agree
    own, rest = variance[inner], variance[outer]
    alpha = true / own
    by_total = (true + across) ** 2 / (true * (own + 2 * across + rest))
    unexplained = rest - across**2 / np.where(own > 0, own, np.nan)
    gain = (across * (1 - alpha)) ** 2 / (true * np.where(unexplained > 0, unexplained, np.inf))
    # Alpha is a lower bound, so the ratios that divide by it can pass 1.
    table = {"subscore": alpha, "total": by_total, "both": alpha + gain}
    return pd.DataFrame(table).clip(upper=1).add_prefix("prmse_")
