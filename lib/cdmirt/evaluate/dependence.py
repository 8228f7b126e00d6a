"""Clusters of items that share more than a fitted model's skills explain, as a passage's do.

A cell is an item at a time. With S the covariance of the cells under the model and r a person's
residuals, w = inverse(S) r is what each response adds to the others. The score for a further
covariance between cells j and k is w[j] w[k] - inverse(S)[j, k], summed over persons. Single pairs
say little, so their z values are pooled over clusters, which grow from the strongest pairs.
A pair within a declared passage is left out, since the model already lets it depend.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, log_ndtr

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import MISSING, Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

Cluster = NDArray[np.intp]  # positions among the (times * items) cells

LEVEL = 0.05
SLIGHT = 0.04  # a partial correlation; passage effects with an SD of 0.5 logits give about this
LOOSE = 1 / 3  # a cell's mean z with a cluster, as a share of the mean z within it
LARGEST = 20  # cells in a cluster
MOST_PERSONS = 5000  # enough to find a single pair at twice the slight correlation
MOST_CELLS = 2000
SIMULATED = 20  # persons for each real one, which adds 5% to the variance of a z value
BATCH = 10_000


@serial_blas()
def dependent_clusters(fit: Fit[Any], rng: np.random.Generator) -> list[Cluster]:
    """Disjoint clusters of cells whose residuals go together, the clearest first."""
    data, survey = fit.data, survey_of(fit.data)
    rows = np.flatnonzero(survey.weights)
    if len(rows) > MOST_PERSONS:
        rows = rng.choice(rows, MOST_PERSONS, replace=False)
    data = data.take(rows)
    y = data.y.reshape(len(data.y), -1)
    cells = np.flatnonzero(((y != MISSING) & (y < y.max(axis=0))).any(axis=0))
    if len(cells) > MOST_CELLS:
        raise InputError(
            f"The search for dependent items takes at most {MOST_CELLS:,} items times occasions; "
            f"these data have {len(cells):,}."
        )
    moments = _moments(fit.model, data, cells, rng)
    z, persons = _pair_scores(y[:, cells], survey_of(data).weights, *moments)
    effect = survey.excess(fit.design_effect)
    z, persons = z / np.sqrt(effect), persons / (effect * survey.kish)
    z[_declared(data)[np.ix_(cells, cells)]] = 0
    free = np.arange(len(z))
    clusters = []
    while len(free) > 1:
        among = np.ix_(free, free)
        found = _clearest(z[among], persons[among], len(z))
        if not len(found):
            break
        clusters.append(cells[np.sort(free[found])])
        free = np.delete(free, found)
    return clusters


def thinned(data: Responses, clusters: list[Cluster], rng: np.random.Generator) -> Responses:
    """Each person keeps one random response in each cluster, so no dependence there is left."""
    y = data.y.reshape(len(data.y), -1).copy()
    for cells in clusters:
        answers = y[:, cells]
        kept = np.argmax(rng.random(answers.shape) + (answers != MISSING), axis=1)
        y[:, cells] = np.where(np.arange(len(cells)) == kept[:, None], answers, MISSING)
    return replace(data, y=y.reshape(data.y.shape))


def _declared(data: Responses) -> Flags:
    """(cells, cells): the pairs of one passage at one time."""
    together = np.zeros((len(data.items),) * 2, bool)
    for items in data.blueprint.passages.values():
        together[np.ix_(items, items)] = True
    return np.kron(np.eye(len(data.times), dtype=bool), together).astype(bool)


def _moments(
    model: Model, data: Responses, cells: Cluster, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The cells' means and covariance, simulated, since paths through time are too many to list."""
    if data.weights is None:
        rows = rng.integers(len(data.y), size=BATCH)
    else:  # so that the groups have their shares of the population
        rows = rng.choice(len(data.y), BATCH, p=data.weights / data.weights.sum())
    design = replace(data, y=np.zeros_like(data.y), replicates=None).take(rows)
    batches = math.ceil(SIMULATED * len(data.y) / BATCH)
    mean, products = np.zeros(len(cells)), np.zeros((len(cells), len(cells)))
    for _ in range(batches):
        y = model.simulate(design, rng).data.y.reshape(BATCH, -1)[:, cells].astype("f")
        products += y.T @ y / (batches * BATCH)
        mean += y.mean(axis=0, dtype=float) / batches
    ridge = np.eye(len(cells)) / BATCH  # for a cell whose simulated answers are all alike
    return mean, products - np.outer(mean, mean) + ridge


def _pair_scores(
    y: NDArray[Any], weights: Floats, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """Each pair's z value, and the number of persons behind it, both (cells, cells)."""
    seen = y != MISSING
    score, normal_variance, variance, persons = np.zeros((4, *covariance.shape))
    designs, design_of = np.unique(np.packbits(seen, axis=1), axis=0, return_inverse=True)
    for design in range(len(designs)):
        rows = np.flatnonzero(design_of == design)
        cells = np.flatnonzero(seen[rows[0]])
        pairs = np.ix_(cells, cells)
        precision = np.linalg.inv(covariance[pairs])
        added = (y[np.ix_(rows, cells)] - mean[cells]) @ precision
        own = weights[rows]
        score[pairs] += added.T * own @ added - own.sum() * precision
        variance[pairs] += (added**2).T * own**2 @ added**2
        normal_variance[pairs] += own @ own * np.outer(np.diag(precision), np.diag(precision))
        persons[pairs] += own.sum()
    # Rare answers have long tails, which only the observed variance allows for.
    z = score / np.sqrt(np.maximum(variance, normal_variance).clip(1e-300))
    np.fill_diagonal(z, 0)
    return z, persons


def _clearest(z: Floats, persons: Floats, searched: int) -> Cluster:
    """The cluster least likely by chance, or an empty one if none is beyond chance.

    One cluster grows from each cell, by the cell that adds most. Its p-value is multiplied by the
    number of clusters of its size among the `searched` cells.
    """
    seeds = np.arange(len(z))
    members = seeds[:, None]
    links, reach = z.copy(), np.sqrt(persons)  # from each cluster to each cell
    total, precision = np.zeros((2, len(z)))
    best, least = seeds[:0], np.log(LEVEL)
    log_p, whole = np.zeros(len(z)), np.zeros(len(z), bool)
    for size in range(2, min(LARGEST, len(z)) + 1):
        links[seeds, members[:, -1]] = -np.inf
        joining = links.argmax(axis=1)
        # Two passages pooled look clearer than either, so a clear cluster takes no loose member.
        loose = links[seeds, joining] * (size - 2) / 2 < LOOSE * total
        whole |= loose & (log_p < np.log(LEVEL))
        members = np.c_[members, joining]
        total += links[seeds, joining]
        precision += reach[seeds, joining]
        links += z[joining]
        reach += np.sqrt(persons[joining])
        log_clusters = -np.log(searched + 1) - betaln(searched - size + 1, size + 1)
        pairs = size * (size - 1) / 2
        log_p = log_clusters + _log_tail(total / np.sqrt(pairs), (precision / pairs) ** 2, size)
        log_p[whole | (total <= SLIGHT * precision)] = 0
        if log_p.min() < least:
            best, least = members[log_p.argmin()], log_p.min()
    return best


def _log_tail(z: Floats, persons: Floats, size: int) -> Floats:
    """The log p-value of a pooled z, which is skewed like a variance (Wilson and Hilferty)."""
    skew = (size - 2) / np.sqrt(size * (size - 1) * persons.clip(1) / 8) + 1e-6
    return log_ndtr(-(6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6))
