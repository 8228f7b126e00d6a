"""M2 (Maydeu-Olivares & Joe, 2005): do the means of the cells, and of their products, fit?

With residual moments e, their covariance V and their Jacobian D in the parameters,

    M2 = e' (V^-1 - V^-1 D (D' V^-1 D)^-1 D' V^-1) e,

the squared length of the whitened residuals once the whitened Jacobian is regressed out. Each
moment is a mean over the persons who answered its cells, so the covariance of moments a and b is
one person's, times n_ab / (n_a n_b). Responses are centred first. That changes nothing when the
data are complete, and otherwise keeps the noise of the means out of the products.

A cell that is always 1 comes first, so that a mean is a product too.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.special import chdtrc, chndtr, chndtrinc

from cdmirt.inference.margins import Margins
from cdmirt.inference.mixture import Floats, Group, Nodes, inside, slopes, span
from cdmirt.kernels.threads import chunks

MAX_MOMENTS = 12_000  # in one block of the covariance: 154 items that are all given together

Cells = NDArray[np.intp]


class Untestable(ValueError):
    """There is no M2, for the reason given."""


@dataclass(frozen=True)
class M2:
    """The limited-information test of a model against the items' and item pairs' margins."""

    statistic: float
    df: int
    pvalue: float
    rmsea: float
    rmsea_interval: tuple[float, float]  # 90%
    srmsr: float

    def __repr__(self) -> str:
        low, high = self.rmsea_interval
        return (
            f"M2 = {self.statistic:,.2f} on {self.df:,} df, p = {self.pvalue:.3g}; RMSEA = "
            f"{self.rmsea:.4f} (90% interval {low:.4f} to {high:.4f}); SRMSR = {self.srmsr:.4f}"
        )


def m2(groups: list[Group], estimates: Floats, identified: int) -> M2:
    """Test the groups' mixtures at `estimates`, which have `identified` parameters in all."""
    parts = zip(*(_whitened(*group, estimates) for group in groups), strict=True)
    columns, n, gaps = map(np.concatenate, parts)
    if not all((y >= 0).any(axis=0).all() for y, _ in groups):
        identified = min(identified, int(columns[:, 1:].any(axis=0).sum()))  # of the items left in
    df = _degrees_of_freedom(len(n), identified)
    residuals, basis = columns[:, 0], span(columns[:, 1:], identified)
    length = ((residuals - basis @ (basis.T @ residuals)) ** 2).sum()
    # Some identified parameters move no pair's margin (the ACDM has such). Each still costs a
    # degree of freedom, and rather than drop an arbitrary residual for it, drop the average one.
    statistic = float(length * df / (len(n) - basis.shape[1]))

    def rmsea(noncentrality: float) -> float:
        return float(np.sqrt(max(noncentrality, 0) / (df * n.mean())))

    low, high = (
        rmsea(chndtrinc(statistic, df, p)) if chndtr(statistic, df, 0) > p else 0.0
        for p in (0.95, 0.05)
    )
    srmsr = float(np.sqrt(np.nanmean(gaps**2)))
    return M2(
        statistic, df, float(chdtrc(df, statistic)), rmsea(statistic - df), (low, high), srmsr
    )


def _whitened(y: NDArray[Any], nodes: Nodes, estimates: Floats) -> tuple[Floats, Floats, Floats]:
    """Whitened residuals beside their Jacobian, the margins' counts, and gaps in correlation."""
    longest = int((y >= 0).sum(axis=1).max())
    _check_size(longest * (longest + 1) // 2)
    observed = Margins.observed(y)
    answered = np.diag(observed.seen)
    counts = np.block([[0, answered], [answered[:, None], observed.seen]])
    i, j = np.nonzero(np.triu(counts, 1))
    # Moments of groups of persons who share no cell are independent.
    group = scipy.sparse.csgraph.connected_components(observed.seen > 0, directed=False)[1][j - 1]
    _check_size(np.bincount(group).max(initial=0))

    success, weights = nodes(estimates)
    centre = weights @ success

    means = np.c_[np.ones(len(weights)), inside(success) - centre]
    expected = (means.T * weights @ means)[i, j]
    jacobian = np.column_stack([_slope(means, weights, *s)[i, j] for s in slopes(nodes, estimates)])

    shift = observed.right * centre
    sums = np.pad(
        observed.both - shift - shift.T + observed.seen * np.outer(centre, centre), (1, 0)
    )
    sums[0, 1:] = np.diag(observed.both) - answered * centre
    n = counts[i, j]
    columns = np.c_[sums[i, j] - n * expected, n[:, None] * jacobian]
    variances = np.pad(inside(success) * (1 - inside(success)), ((0, 0), (1, 0)))
    for label in np.unique(group):
        own = np.flatnonzero(group == label)
        covariance = _covariance(means, variances, weights, i[own], j[own])
        covariance *= _overlap(y, i[own], j[own])
        covariance[np.diag_indices(len(own))] *= 1 + 1e-10
        factor = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        columns[own] = solve_triangular(factor, columns[own], lower=True, check_finite=False)

    gaps = observed.correlations() - observed.expected(success, weights).correlations()
    return columns, n, gaps


def _check_size(moments: int) -> None:
    if moments > MAX_MOMENTS:
        raise Untestable(
            f"M2 would join {moments:,} margins of items and item pairs; the limit is "
            f"{MAX_MOMENTS:,}, about 150 items. `item_fit` and `pair_fit` take more."
        )


def _degrees_of_freedom(moments: int, identified: int) -> int:
    if moments <= identified:
        raise Untestable(
            f"M2 has no degrees of freedom left: the items and item pairs give {moments:,} "
            f"margins, and the model has {identified:,} identified parameters. "
            "Use more items or a simpler model."
        )
    return moments - identified


def _slope(means: Floats, weights: Floats, moved: Cells, success: Floats, mass: Floats) -> Floats:
    """The derivative of the expected products, from those of the nodes' success and mass."""
    half = np.zeros((means.shape[1],) * 2)
    half[moved + 1] = success.T * weights @ means
    changed = means[mass != 0]
    return half + half.T + changed.T * mass[mass != 0] @ changed


def _covariance(means: Floats, variances: Floats, weights: Floats, i: Cells, j: Cells) -> Floats:
    """Of one person's products of cells i and j. Only the lower triangle is complete."""
    total = np.zeros((len(i), len(i)), order="F")
    expected = (means.T * weights @ means)[i, j]
    for rows in chunks(len(weights), 256):  # between nodes
        spread = (means[rows, i] * means[rows, j] - expected) * np.sqrt(weights[rows, None])
        total = blas.dsyrk(1.0, spread.T, 1.0, total, lower=True, overwrite_c=True)
    for cell in np.unique(j):  # within a node, products covary only through a shared cell
        sharing = np.flatnonzero((i == cell) | (j == cell))
        partners = means[:, i[sharing] + j[sharing] - cell]
        total[np.ix_(sharing, sharing)] += partners.T * (weights * variances[:, cell]) @ partners
    total[np.diag_indices(len(i))] += (variances.T * weights @ variances)[i, j]
    return total


def _overlap(y: NDArray[Any], i: Cells, j: Cells) -> NDArray[Any]:
    """How many persons answered the cells of both moments. Only the lower triangle is complete."""
    cells = np.unique(j)
    seen = y[:, cells - 1] >= 0
    complete = seen.all(axis=1)
    seen = seen[seen.any(axis=1) & ~complete]
    if not len(seen):
        return complete.sum()
    packed, counts = np.unique(np.packbits(seen, axis=1), axis=0, return_counts=True)
    first, second = np.searchsorted(cells, np.where(i > 0, i, j)), np.searchsorted(cells, j)
    total = np.full((len(i), len(i)), complete.sum(), np.float32, order="F")
    for rows in chunks(len(packed), 512):
        bits = np.unpackbits(packed[rows], axis=1)
        both = (bits[:, first] & bits[:, second]) * np.sqrt(counts[rows, None], dtype="f")
        total = blas.ssyrk(1.0, both.T, 1.0, total, lower=True, overwrite_c=True)
    return total.round(out=total)
