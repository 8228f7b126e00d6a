"""M2 (Maydeu-Olivares & Joe, 2005): do the means of the cells, and of their products, fit?

With residual moments e, their covariance V and their Jacobian D in the parameters,

    M2 = e' (V^-1 - V^-1 D (D' V^-1 D)^-1 D' V^-1) e,

the squared length of the whitened residuals once the whitened Jacobian is regressed out. It is
chi-square where the data are complete and the persons are many. Elsewhere:

- A person's residual is E[moment | their responses] - E[moment]. Being a score, it has mean zero
  under any routing on earlier answers.
- M2 is a sum of products K of two persons' residuals. A person's product with themselves says
  nothing about the mean, and makes sparse tables noisy, so it is dropped. The rest have mean zero,
  and their sum has the variance 2 sum(K^2) whatever V is. It is shifted and scaled to a chi-square.
- That holds for weighted residuals too. Under replicate weights, clusters take the persons' place.

A cell that is always 1 comes first, so that a mean is a product too.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.special import chdtrc, chndtr, chndtrinc

from cdmirt.arrays import Floats
from cdmirt.inference.margins import Margins, srmsr
from cdmirt.inference.mixture import Cells, Group, Slopes, inside, linked, posteriors, span
from cdmirt.inference.survey import Survey
from cdmirt.kernels.threads import chunks

MOST_MARGINS = 5050  # those of 100 items, whose covariance takes seconds to factor
PERSONS_PER_CELL = 15  # with fewer, the mean of the textbook M2 is over 0.1 SD too high
BATCH = 1500  # persons whose products are held at once
MOST_CLUSTERS = 4000
MOST_NODES = 2048  # behind V, where V need not be exact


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


class _Part:
    """The margins of persons who share a group and are linked by their cells."""

    def __init__(
        self, group: Group, rows: Cells, cells: Cells, slopes: Slopes, survey: Survey, most: int
    ) -> None:
        self.members, self.cells = group.rows[rows], cells
        self.y, self.sampling = group.y[rows][:, cells], survey.weights[self.members]
        self.size, self.observed = self.sampling.sum(), Margins.observed(self.y, self.sampling)
        self.complete = bool((self.y >= 0).all())
        self.success, self.weights = inside(group.success[:, cells]), group.weights
        own = slopes.where(np.isin(slopes.cell, cells))
        self.slopes = own._replace(cell=np.searchsorted(cells, own.cell))
        self.i, self.j = i, j = _chosen(self.observed.seen, most)
        self.centre = self.weights @ self.success
        self.means = means = _after_one(self.success - self.centre)
        self.expected = (means.T * self.weights @ means)[i, j]

    @property
    def ample(self) -> bool:
        """Whether the textbook statistic holds for these data."""
        return self.complete and len(self.y) >= max(len(self.i), PERSONS_PER_CELL * len(self.cells))

    def factorise(self, exact: bool) -> None:
        """Prepare `whitened`.

        Where V only weights the margins, single precision and a sample of the nodes will do.
        """
        weights, (precision, ridge) = self.weights, ("d", 1e-10) if exact else ("f", 1e-4)
        if not exact and len(weights) > MOST_NODES:
            weights = np.diff(np.round(MOST_NODES * weights.cumsum()), prepend=0) / MOST_NODES
        kept = weights > 0
        variances = np.pad(self.success[kept] * (1 - self.success[kept]), ((0, 0), (1, 0)))
        means, variances, weights = (
            own.astype(precision) for own in (self.means[kept], variances, weights[kept])
        )
        covariance = _covariance(means, variances, weights, self.i, self.j)
        covariance[np.diag_indices(len(self.i))] *= 1 + ridge
        self.factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

    def whitened(self, columns: NDArray[Any]) -> Floats:
        """In double precision, unless both the columns and V are in single."""
        solved = solve_triangular(self.factor, columns, lower=True, check_finite=False)
        return solved / np.sqrt(self.size)

    def jacobian(self) -> Floats:
        """Of the expected products, through the nodes' success and then through their mass."""
        means, i, j, slopes = self.means, self.i, self.j, self.slopes
        margin = np.full((means.shape[1],) * 2, -1)  # of each pair; the last column takes the rest
        margin[i, j] = margin[j, i] = np.arange(len(i))
        columns = np.zeros((len(slopes.weights), len(i) + 1))
        through_success = slopes.success @ (self.weights[:, None] * means)
        np.add.at(columns, (slopes.parameter[:, None], margin[slopes.cell + 1]), through_success)
        latent = np.flatnonzero(slopes.weights.any(axis=1))
        for nodes in chunks(len(means), 64) if len(latent) else []:
            by_cell = means[nodes].T.copy()  # whose rows are far quicker to gather
            columns[latent, :-1] += slopes.weights[latent, nodes] @ (by_cell[i] * by_cell[j]).T
        return self.whitened(self.size * columns[:, :-1].T)

    def total(self) -> Floats:
        """The sum of the persons' residuals, if the data are complete."""
        raw = np.pad(self.observed.both, (1, 0))
        raw[0] = raw[:, 0] = np.r_[self.size, self.observed.both.diagonal()]
        shift = np.r_[0, self.centre]
        raw -= np.outer(shift, raw[0])
        raw -= np.outer(raw[:, 0], shift)
        return self.whitened(raw[self.i, self.j] - self.size * self.expected)

    def by_person(self, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Residuals (persons, margins), and the scores of the parameters if cells are missing."""
        i, j = self.i, self.j
        x = _after_one(y - self.centre).astype(self.factor.dtype)
        means, expected = self.means.astype(x.dtype), self.expected.astype(x.dtype)
        if self.complete:
            scores = np.zeros((len(y), len(self.slopes.weights)))
            return self.whitened((x[:, i] * x[:, j] - expected).T).T, scores
        posterior = np.concatenate([p for _, p in posteriors(y, self.success, self.weights)])
        missing = np.pad(y < 0, ((0, 0), (1, 0)))
        chances = posterior.astype(x.dtype)
        x = np.where(missing, chances @ means, x)
        products = x[:, i] * x[:, j]
        neither = missing[:, i] & missing[:, j]
        rows, needed = np.flatnonzero(neither.any(axis=1)), np.flatnonzero(neither.any(axis=0))
        for some in chunks(len(needed), 512):
            own = needed[some]
            at = np.ix_(rows, own)
            guessed = chances[rows] @ (means[:, i[own]] * means[:, j[own]])
            products[at] = np.where(neither[at], guessed, products[at])
        return self.whitened((products - expected).T).T, self._scores(y, posterior)

    def _scores(self, y: NDArray[Any], posterior: Floats) -> Floats:
        """(persons, parameters) the gradients of the log-likelihoods, by Fisher's identity."""
        parameter, cells, success, weights = self.slopes
        scores = posterior @ (weights / self.weights.clip(1e-300)).T
        if_right = posterior @ (success.T / self.success[:, cells]) * (y[:, cells] == 1)
        if_wrong = posterior @ (success.T / (1 - self.success[:, cells])) * (y[:, cells] == 0)
        np.add.at(scores.T, parameter, (if_right - if_wrong).T)
        return scores

    def overfit(self, answers: Floats) -> float:
        """What estimating the items, each from so many `answers`, adds to the persons' products.

        Fitting an item makes two persons' residuals covary by minus their entry in its hat
        matrix H. So a pair of items gains the sum of H[j] * H[k] off the diagonal, which is
        Bartlett's correction in factor analysis.
        """
        root = np.sqrt(self.weights[:, None] / (self.success * (1 - self.success)))
        slopes = self.slopes.where(self.slopes.of_one_item(self.cells % len(answers)))
        by_cell = (slopes.success[slopes.cell == cell] * own for cell, own in enumerate(root.T))
        bases = [span(own.T, len(own)) for own in by_cell]
        sizes = np.array([basis.shape[1] for basis in bases])
        owner, stacked = np.eye(len(sizes)).repeat(sizes, axis=0), np.column_stack(bases)
        alike = owner.T @ (stacked.T @ stacked) ** 2 @ owner
        n, each = self.observed.seen, answers[self.cells % len(answers)]
        gain = n * (n * alike - np.outer(sizes, sizes)).clip(0) / np.outer(each, each)
        # Weights w and v make an entry of H count (w + v - Kish's effect) times: the mean square.
        kish, cubes = (np.sum(self.sampling**power) / self.size for power in (2, 3))
        gain *= 2 * cubes - kish**2
        return float(np.pad(gain, (1, 0))[self.i, self.j].sum() / self.size)


def m2(groups: list[Group], survey: Survey, identified: int, items: int) -> M2:
    """Test the groups' mixtures, which have `identified` parameters in all."""
    designs = [list(linked(group.y)) for group in groups]
    most = int(MOST_MARGINS / np.sqrt(max(sum(map(len, designs)), 1)))  # which bounds the memory
    parts, answers = [], np.zeros(items)
    for group, design in zip(groups, designs, strict=True):
        slopes = group.slopes()
        parts += [_Part(group, rows, cells, slopes, survey, most) for rows, cells in design]
        by_cell = np.einsum("i,ij->j", survey.weights[group.rows], group.y >= 0)
        answers += by_cell.reshape(-1, items).sum(axis=0)
    margins = sum(len(part.i) for part in parts)
    _degrees_of_freedom(margins, 0)
    textbook = survey.simple and all(part.ample for part in parts)
    for part in parts:
        part.factorise(exact=textbook)
    jacobian = np.concatenate([part.jacobian() for part in parts])
    if not answers.all():  # the parameters of items that are left out cost nothing
        identified = min(identified, int(jacobian.any(axis=0).sum()))
    df = _degrees_of_freedom(margins, identified)
    basis = span(jacobian, identified)
    free = margins - basis.shape[1]

    if textbook:
        # Some identified parameters move no pair's margin (the ACDM has such). Each still costs a
        # degree of freedom, and rather than drop an arbitrary residual, drop the average one.
        statistic = _length(np.concatenate([part.total() for part in parts]), basis) * df / free
        scale = information = 1.0
    else:
        products, squares, simple = _between_persons(parts, basis, _clusters(survey, parts))
        products -= sum(part.overfit(answers) for part in parts) * free / margins
        scale = np.sqrt(squares / df)
        information = simple / df / scale
        statistic = max(float(df + products / scale), 0.0)
    effective = information * sum(part.size * len(part.i) for part in parts) / margins

    def rmsea(noncentrality: float) -> float:
        return float(np.sqrt(max(noncentrality, 0) / (df * effective)))

    low, high = (
        rmsea(chndtrinc(statistic, df, p)) if chndtr(statistic, df, 0) > p else 0.0
        for p in (0.95, 0.05)
    )
    pvalue = float(chdtrc(df, statistic))
    gap = srmsr([(part.y, part.sampling, part.success, part.weights) for part in parts])
    return M2(statistic, df, pvalue, rmsea(statistic - df), (low, high), gap)


def _clusters(survey: Survey, parts: list[_Part]) -> list[Cells] | None:
    """The clusters of each part's members, unless every person is sampled alone."""
    if (count := survey.clusters.max() + 1) == len(survey.weights):
        return None
    if count > MOST_CLUSTERS:
        raise Untestable(
            f"M2 takes at most {MOST_CLUSTERS:,} clusters; the replicate weights show {count:,}."
        )
    return [survey.clusters[part.members] for part in parts]


def _between_persons(
    parts: list[_Part], basis: Floats, clusters: list[Cells] | None
) -> tuple[float, float, float]:
    """The sums of the products of different persons' residuals, and of their squares.

    The third figure is what the second would be in a simple random sample.
    """
    bases = np.split(basis, np.cumsum([len(part.i) for part in parts])[:-1])
    labels = clusters or [np.zeros(len(part.y), int) for part in parts]
    count = max(own.max() for own in labels) + 1
    totals = [np.zeros((count, len(part.i))) for part in parts]
    persons = sum(len(part.y) for part in parts)
    batches = -(-persons // BATCH)
    products, own_products, squares, simple, pairs = 0.0, 0.0, 0.0, 0.0, 0
    for batch in range(batches):
        rows = slice(batch, None, batches)
        present = [k for k, part in enumerate(parts) if len(part.y) > batch]
        weighted, scores = [], []
        for k in present:
            residuals, gradients = parts[k].by_person(parts[k].y[rows])
            weighted.append(residuals * parts[k].sampling[rows, None])
            scores.append(gradients * parts[k].sampling[rows, None])
            totals[k] += (np.arange(count)[:, None] == labels[k][rows]) @ weighted[-1]
        along = np.concatenate([own @ bases[k] for k, own in zip(present, weighted, strict=True)])
        gram = block_diag(*(own @ own.T for own in weighted)) - along @ along.T
        own_products += gram.trace()
        np.fill_diagonal(gram, 0)
        inverse = 1 / np.concatenate([parts[k].sampling[rows] for k in present])
        squares += np.vdot(gram, gram)
        simple += inverse @ gram**2 @ inverse
        pairs += len(gram) * (len(gram) - 1)
        # The Jacobian is that of complete data. What else estimation removed is added back.
        removed = span(np.concatenate(scores), len(gram))
        products += np.vdot(removed, gram @ removed)
    unseen = persons * (persons - 1) / max(pairs, 1)  # for the pairs in different batches
    squares *= unseen
    by_cluster = np.column_stack(totals)
    if clusters:
        left = by_cluster - by_cluster @ basis @ basis.T
        gram = left @ left.T
        own_products, squares = gram.trace(), (np.triu(gram, 1) ** 2).sum() * 2
    if not squares:
        raise Untestable("M2 needs more persons who answered the same items.")
    products += _length(by_cluster.sum(axis=0), basis) - own_products
    return products, squares, simple * unseen


def _length(residuals: Floats, basis: Floats) -> float:
    """The squared length of what the basis leaves."""
    return float(((residuals - basis @ (basis.T @ residuals)) ** 2).sum())


def _after_one(columns: Floats) -> Floats:
    return np.c_[np.ones(len(columns)), columns]


def _chosen(seen: Floats, most: int) -> tuple[Cells, Cells]:
    """The margins that someone answered: all means, and pairs up to about `most` in all.

    Neighbours come first, since they are the likeliest to depend on each other. The other
    distances follow in the order of the golden ratio, which spreads them evenly.
    """
    i, j = np.nonzero(np.triu(np.pad(seen, (1, 0), constant_values=1), 1))
    order = np.where((i == 0) | (j - i <= 3), -1, (j - i) * (np.sqrt(5) - 1) / 2 % 1)
    kept = np.sort(np.argsort(order, kind="stable")[: max(most, (order < 0).sum())])
    return i[kept], j[kept]


def _degrees_of_freedom(moments: int, identified: int) -> int:
    if moments <= identified:
        raise Untestable(
            f"M2 has no degrees of freedom left: the items and item pairs give {moments:,} "
            f"margins, and the model has {identified:,} identified parameters. "
            "Use more items or a simpler model."
        )
    return moments - identified


def _covariance(means: Floats, variances: Floats, weights: Floats, i: Cells, j: Cells) -> Floats:
    """Of one person's products of cells i and j."""
    by_cell, expected = means.T.copy(), (means.T * weights @ means)[i, j]
    total = np.zeros((len(i), len(i)), means.dtype)
    for nodes in chunks(len(weights), MOST_NODES):  # between nodes
        spread = by_cell[i, nodes] * by_cell[j, nodes] - expected[:, None]
        spread *= np.sqrt(weights[nodes])
        total += spread @ spread.T
    for cell in np.unique(j):  # within a node, products covary only through a shared cell
        sharing = np.flatnonzero((i == cell) | (j == cell))
        partners = by_cell[i[sharing] + j[sharing] - cell] * np.sqrt(weights * variances[:, cell])
        total[np.ix_(sharing, sharing)] += partners @ partners.T
    total[np.diag_indices(len(i))] += (variances.T * weights @ variances)[i, j]
    return total
