"""One group's observed information. That of the items comes from Louis's (1982) identity:

    E[information at known skills | y] - Var[score at known skills | y].

Given the skills, passages are independent, so each adds only its own variance to that of the
conditional means. The few rows of the normal distribution come from differences of the gradient.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats, Singles
from cdmirt.inference.information import by_differences
from cdmirt.kernels import logistic
from cdmirt.models.estimation import quadrature
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.irt.item_model import Items
from cdmirt.models.irt.item_table import G, unguessed
from cdmirt.models.irt.likelihood import GroupLikelihood
from cdmirt.models.model import ALL

STEP = 2e-3  # for differences of a gradient that has single precision


def group_information(group: GroupLikelihood, x: Floats, rule: QuadratureRule) -> Floats:
    """At the group's own free vector, with the prior of its normal distribution."""
    items, modes = group.items.size, np.zeros_like(group.modes)
    of_items = _of_items(group, x, rule, modes)  # which also finds the modes

    def gradient(at: Floats) -> Floats:
        # Always starting from the same modes keeps the gradient smooth.
        total = group.evaluate(at, rule, modes.copy()).gradient
        total[items:] += group.normal.log_prior(at[items:]).gradient
        return total

    rows = by_differences(gradient, x, np.arange(items, len(x)), STEP)
    return np.block([[of_items, rows[:, :items].T], [rows]])


def _of_items(group: GroupLikelihood, x: Floats, rule: QuadratureRule, modes: Floats) -> Floats:
    items, patterns, layout = group.items, group.patterns, group.items.layout
    table = items.unpack(x[: items.size])
    model = layout.terms(table, group.normal.affine(x[items.size :]))
    free = (items.slots >= 0).any(axis=1)
    blocks = [_Block(items, table, number) for number in np.unique(layout.block_of_step[free])]

    def reduce(rows: slice, _: Floats, posterior: Singles, z: Singles, inner: Singles) -> Any:
        weights = posterior * patterns.counts[rows, None].astype("f")
        scores = np.zeros((items.size, *weights.shape), "f")  # (parameters, persons, points)
        within = np.zeros((items.size, items.size), "f")
        z = z.reshape(len(z), *rule.points.shape)
        shape = len(model.centre), layout.passages, 2, len(rule.levels), z.shape[2]
        inner = inner.reshape(len(z), *shape)
        alone = np.zeros_like(weights[:, None]), np.ones_like(weights[:, None])
        for t, y in enumerate(patterns.y[rows].swapaxes(0, 1)):
            theta = (model.spread[t] @ z + model.centre[t, :, None]).swapaxes(0, 1)[:, :, None]
            for block in blocks:
                effect, share = (
                    inner[:, t, block.number - 1].swapaxes(0, 1) if block.number else alone
                )
                predictors = np.array(np.broadcast_arrays(*theta, effect, alone[1]))
                mean, information = block.moments(y, predictors, share, weights)
                scores[block.places if blocks[1:] else ALL] += mean  # a slice adds in place
                within[block.places[:, None], block.places] += information
        scores -= np.vecdot(scores, posterior)[..., None]
        return within - _gram(scores, weights)

    kernel = partial(logistic.posteriors, model, layout.passages)
    parts = quadrature.integrate(kernel, patterns, rule, modes, reduce, quadrature.FOR_POSTERIORS)
    return sum(parts, np.zeros((items.size, items.size)))


class _Block:
    """The items that stand alone, or those of one passage.

    Each estimated entry of the table moves its step's logit (0) or logit g (1), in proportion to
    one of the predictors (skills, effect, 1).
    """

    def __init__(self, items: Items, table: Floats, number: int) -> None:
        rows = items.layout.block_of_step == number
        self.number, self.table = number, table[rows].astype("f")
        self.item, self.step = items.item_of_step[rows], items.step[rows]
        self.row, column = np.nonzero(items.slots[rows] >= 0)
        self.places, own = np.unique(items.slots[rows][self.row, column], return_inverse=True)
        self.sums = (own == np.arange(len(self.places))[:, None]).astype("f")  # of equal entries
        self.target = (column == table.shape[1] + G).astype(int)
        self.predictor = column - self.target
        self.steps, pair = _pairs(self.item[:, None] == self.item)
        self.predictors, product = _pairs(np.ones((table.shape[1] - 1,) * 2, bool))
        self.entries = left, right = np.nonzero(self.item[self.row, None] == self.item[self.row])
        self.pairs = (
            self.target[left] + self.target[right],
            pair[self.row[left], self.row[right]],
            product[self.predictor[left], self.predictor[right]],
        )

    def moments(
        self, y: NDArray[np.int8], predictors: Singles, share: Singles, weights: Singles
    ) -> tuple[Singles, Singles]:
        """The mean score at each outer point, and the information within those points.

        `share` and each predictor are (persons, levels, points).
        """
        mass = weights[:, None] * share
        first, second = self._derivatives(y.T[self.item, :, None, None], predictors)
        products = (mass * predictors)[self.predictors[0]]
        products *= predictors[self.predictors[1]]
        sums = [np.tensordot(part, products, ((1, 2, 3),) * 2) for part in second]
        expected = np.zeros((len(self.row),) * 2, "f")
        expected[self.entries] = np.array(sums)[self.pairs]
        scores = first[self.target, self.row]
        scores *= predictors[self.predictor]
        if len(self.places) < len(self.row):
            scores, expected = (
                np.tensordot(self.sums, scores, 1),
                self.sums @ expected @ self.sums.T,
            )
        if not self.number:
            return scores[:, :, 0], expected
        mean = np.einsum("nilp,ilp->nip", scores, share)
        return mean, expected - _gram(scores - mean[:, :, None], mass)

    def _derivatives(self, y: NDArray[np.int8], predictors: Singles) -> tuple[Any, list[Any]]:
        """Of log P(y): the first by each logit and logit g, and minus the second by each pair.

        A score reaches a step's with probability p. If not, it is guessed with probability g.
        """
        p = unguessed(np.tensordot(self.table[:, :G], predictors, 1), self.step)
        for later in np.flatnonzero(self.step > 1):
            p[later] *= p[later - 1]
        g, (earlier, later) = self.table[:, G, None, None, None], self.steps
        right, seen = (y >= self.step[:, None, None, None]).astype("f"), (y >= 0).astype("f")
        expected = seen * p
        covariance = expected[later] * (1 - p[earlier])
        if not g.any():
            return (right - expected)[None], [covariance]
        solved = right * p / (p + g * (1 - p)).clip(1e-30)  # given the answer
        unsolved, variance = seen - solved, solved * (1 - solved)
        first = np.stack([solved - expected, right - solved - g * unsolved])
        by_guess = unsolved * (g * (1 - g)) - (1 - g) ** 2 * variance
        return first, [
            covariance - variance[earlier],
            ((1 - g) * variance)[earlier],
            by_guess[earlier],
        ]


def _pairs(related: Flags) -> tuple[Any, NDArray[np.intp]]:
    """The related pairs, each once, as two indexes; and each pair's number, in either order."""
    first, second = np.nonzero(np.triu(related))
    number = np.zeros(related.shape, np.intp)
    number[first, second] = number[second, first] = np.arange(len(first))
    return (first, second) if len(first) > len(related) else (ALL, ALL), number  # slices copy less


def _gram(scores: Singles, weights: Singles) -> Singles:
    """The weighted sum of outer products, over all axes but the first. It overwrites `scores`."""
    scores *= np.sqrt(weights)
    flat = scores.reshape(len(scores), weights.size)
    return flat @ flat.T
