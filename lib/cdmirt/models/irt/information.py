"""One group's observed information. That of the items comes from Louis's (1982) identity:

    E[information at known skills | y] - Var[score at known skills | y].

The few rows of the normal distribution come from differences of the gradient.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cdmirt.inference.information import by_differences
from cdmirt.kernels import logistic
from cdmirt.models.estimation import quadrature
from cdmirt.models.estimation.rules import QuadratureRule
from cdmirt.models.irt.item_model import G
from cdmirt.models.irt.likelihood import GroupLikelihood
from cdmirt.models.irt.parameters import Singles, terms
from cdmirt.models.model import Floats

STEP = 2e-3  # for differences of a gradient that has single precision


def group_information(group: GroupLikelihood, x: Floats, rule: QuadratureRule) -> Floats:
    """At the group's own free vector, with the prior of its normal distribution."""
    items, modes = group.items.size, np.zeros_like(group.modes)
    for _ in range(2):
        group.evaluate(x, rule, modes, curved=False)

    def gradient(at: Floats) -> Floats:
        # Always starting from the same modes keeps the gradient smooth.
        total = group.evaluate(at, rule, modes.copy(), curved=False).gradient
        total[items:] += group.normal.log_prior(at[items:]).gradient
        return total

    rows = by_differences(gradient, x, np.arange(items, len(x)), STEP)
    return np.block([[_of_items(group, x, rule, modes), rows[:, :items].T], [rows]])


def _of_items(group: GroupLikelihood, x: Floats, rule: QuadratureRule, modes: Floats) -> Floats:
    items, patterns = group.items, group.patterns
    table = items.unpack(x[: items.size])
    model = terms(items.q, table, group.normal.affine(x[items.size :]))
    # A parameter moves its item's logit (0) or logit g (1), in step with one of (skills, 1).
    item, target = items.item, items.is_guess.astype(int)
    predictor = items.column - target
    left, right = np.nonzero(item[:, None] == item)
    pairs = target[left] + target[right], item[left], predictor[left], predictor[right]
    coefficients = table[:, :G].astype("f")

    def reduce(rows: slice, _: Floats, posterior: Singles, z: Singles) -> NDArray[Any]:
        weights = posterior * patterns.counts[rows, None].astype("f")
        scores = np.zeros((items.size, *weights.shape), "f")  # (parameters, persons, points)
        expected = np.zeros((items.size, items.size), "f")
        for t, y in enumerate(patterns.y[rows].transpose(1, 2, 0)):
            theta = (model.spread[t] @ z + model.centre[t, :, None]).swapaxes(0, 1)
            predictors = np.insert(theta, len(theta), 1, axis=0)
            p = expit(np.tensordot(coefficients, predictors, 1))
            first, second = _derivatives(y[..., None], p, model.g[:, None, None])
            scores += first[target, item] * predictors[predictor]
            products = weights * predictors[:, None] * predictors
            sums = [np.tensordot(part, products, ((1, 2), (2, 3))) for part in second]
            expected[left, right] += np.array(sums)[pairs]
        scores -= np.vecdot(scores, posterior)[..., None]
        deviations = (scores * np.sqrt(weights)).reshape(items.size, weights.size)
        return expected - deviations @ deviations.T

    kernel = partial(logistic.posteriors, model)
    parts = quadrature.integrate(kernel, patterns, rule, modes, reduce, quadrature.FOR_POSTERIORS)
    return sum(parts, np.zeros((items.size, items.size)))


def _derivatives(y: NDArray[np.int8], p: Singles, g: Singles) -> tuple[Any, list[Any]]:
    """Of log P(y): the first by the logit and by logit g, and minus the second by each pair.

    An item is solved with probability p, and otherwise guessed right with probability g.
    """
    right, seen = (y == 1).astype("f"), (y >= 0).astype("f")
    if not g.any():
        return (right - seen * p)[None], [seen * p * (1 - p)]
    solved = right * p / (p + g * (1 - p)).clip(1e-30)  # given the answer
    unsolved, variance = seen - solved, solved * (1 - solved)
    first = np.stack([solved - seen * p, right - solved - g * unsolved])
    by_guess = unsolved * (g * (1 - g)) - (1 - g) ** 2 * variance
    return first, [seen * p * (1 - p) - variance, (1 - g) * variance, by_guess]
