"""A score test that an item works alike on several occasions, which are groups or times.

A model gives each response a chance of every score k, from the person's other responses. The test
is of a logistic regression on that prediction x, as Swaminathan and Rogers (1990) have on the sum:

    log P(k) / P(k - 1) = the model's + a + b * x + (effect + interaction * x)[occasion]

`a` and `b` absorb any misfit that the occasions share. The model's parameters were estimated, so
the persons' terms are regressed on their scores for those, which is Neyman's (1959) C(alpha) test.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, fdtrc, logit

from cdmirt.arrays import Floats
from cdmirt.inference.mixture import inside
from cdmirt.inference.survey import Survey

Positions = NDArray[np.intp]

LEAST_INFORMATION = 5.0  # on an occasion: the customary least expected count of a chi-square test
LEAST_SHARE = 0.05  # of a term's variance. With less left, the model's own parameters absorb it
_PRIOR = 0.04  # the precision of each coefficient: an SD of 5 logits keeps it finite


class Sample(NamedTuple):
    """One item's responses."""

    person: Positions  # (responses,)
    occasion: Positions
    score: NDArray[np.int8]
    log_chances: Floats  # (responses, scores)
    weight: Floats


class Invariance(NamedTuple):
    """One item's test, and its largest difference from the reference occasion."""

    statistic: float = np.nan
    df: int = 0
    pvalue: float = np.nan
    occasion: int = -1
    reference: int = -1
    effect: float = np.nan
    se: float = np.nan
    interaction: float = np.nan
    reason: str = ""


class Adjustment:
    """Allows for a fit's estimation, given its persons' scores (persons, parameters)."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        root = np.sqrt(weights)[:, None]
        lengths = np.linalg.norm(root * scores, axis=0)
        scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-4)
        sizes, directions = np.linalg.eigh((root * scores * scale).T @ (root * scores * scale))
        self._whiten = scale[:, None] * directions[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        self._basis, self._weights = scores @ self._whiten, weights[:, None]
        leverage = (self._weights * self._basis**2).sum(axis=1, keepdims=True)
        self._inflation = (1 - leverage).clip(0.01) ** -0.5  # a residual's shortfall

    def __call__(self, terms: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """The weighted total of the persons' terms, and each one's part in its sampling error.

        `scores` are those of a likelihood that includes the responses behind the terms.
        """
        slopes = self._whiten.T @ (scores.T @ (self._weights * terms))
        residuals = terms - self._basis @ slopes
        return (self._weights * residuals).sum(axis=0), residuals * self._inflation


def invariance(
    sample: Sample,
    reference: int,
    survey: Survey,
    adjust: Callable[[Floats], tuple[Floats, Floats]],
) -> Invariance:
    """Test one item. `adjust` is an `Adjustment`, with its scores."""
    occasions = _informative(sample)
    if len(occasions) < 2:
        return Invariance(reason="Too few responses")
    counted = np.isin(sample.occasion, occasions)
    sample = Sample._make(field[counted] for field in sample)
    reference = reference if reference in occasions else int(occasions[0])
    others = occasions[occasions != reference]
    x, member = _prediction(sample), 1.0 * (sample.occasion[:, None] == others)
    shared = np.column_stack([np.ones(len(x)), x])
    tested = np.column_stack([member, member * x[:, None]])

    _, residual, variance = _tilted(sample, shared)
    mass = (sample.weight * variance)[:, None]
    tested -= shared @ np.linalg.lstsq(shared.T @ (mass * shared), shared.T @ (mass * tested))[0]
    by_response = residual[:, None] * tested
    terms = np.zeros((len(survey.weights), tested.shape[1]))
    np.add.at(terms, sample.person, by_response)
    total, parts = adjust(terms)

    # Squared residuals are a poor guide to a rare answer's variance, so the model sets its scale.
    weighted = sample.weight[:, None] * by_response
    expected = tested.T @ (sample.weight[:, None] * mass * tested)
    whiten = _power(expected, -0.5)
    rescale = _power(whiten @ weighted.T @ weighted @ whiten, -0.5) @ whiten
    deviations = survey.deviations(parts @ rescale.T)
    covariance, df = deviations.T @ deviations, survey.df
    shares, directions = np.linalg.eigh(covariance)
    kept = shares > LEAST_SHARE
    if not kept.any() or kept.sum() > df:
        return Invariance(reason="The other items cannot tell it from a difference in skill")
    statistic = float((((whiten @ total) @ directions[:, kept]) ** 2 / shares[kept]).sum())

    count, root = len(others), _power(expected, 0.5)
    effects = _tilted(sample, np.column_stack([shared, member]))[0][2:]
    interactions = _tilted(sample, np.column_stack([shared, tested]))[0][2 + count :]
    bread = np.linalg.pinv(tested[:, :count].T @ (mass * tested[:, :count])) @ root[:count]
    errors = np.sqrt(np.diag(bread @ covariance @ bread.T))
    top = int(abs(effects / errors).argmax())
    test = statistic, int(kept.sum()), _pvalue(statistic, int(kept.sum()), df)
    size = float(effects[top]), float(errors[top]), float(interactions[top])
    return Invariance(*test, int(others[top]), reference, *size)


def _moments(logs: Floats) -> tuple[Floats, Floats]:
    """Each response's mean and variance, from its log chances up to a constant."""
    logs, scores = logs.T.copy(), np.arange(logs.shape[1])  # sums over the first axis are quicker
    chances = np.exp(logs - logs.max(axis=0))
    chances /= chances.sum(axis=0)
    mean = scores @ chances
    return mean, (scores**2 @ chances - mean**2).clip(0)


def _informative(sample: Sample) -> Positions:
    """The occasions with enough information, as if their effective sample were a simple one."""
    variance = _moments(sample.log_chances)[1]
    first, second = (np.bincount(sample.occasion, sample.weight**k * variance) for k in (1, 2))
    return np.flatnonzero(first**2 > LEAST_INFORMATION * second)


def _prediction(sample: Sample) -> Floats:
    """The logit of the expected share of the item's points, standardised."""
    x = logit(inside(_moments(sample.log_chances)[0] / (sample.log_chances.shape[1] - 1)))
    x = x.clip(-6, 6) - np.average(x.clip(-6, 6), weights=sample.weight)
    sd = np.sqrt(np.average(x**2, weights=sample.weight))
    return x / sd if sd > 1e-3 else 0 * x


def _tilted(sample: Sample, design: Floats) -> tuple[Floats, Floats, Floats]:
    """By Newton's method: the coefficients, and each response's residual and variance."""
    coefficients, scores = np.zeros(design.shape[1]), np.arange(sample.log_chances.shape[1])
    for _ in range(30):
        shifts = np.outer(design @ coefficients, scores)
        mean, variance = _moments(sample.log_chances + shifts)
        gradient = (sample.weight * (sample.score - mean)) @ design - _PRIOR * coefficients
        curvature = (design.T * sample.weight * variance) @ design
        step = np.linalg.solve(curvature + _PRIOR * np.eye(len(gradient)), gradient)
        if abs(step).max() < 1e-4:
            break
        coefficients += step / max(1, abs(step).max() * scores[-1])
    return coefficients, sample.score - mean, variance


def _power(matrix: Floats, power: float) -> Floats:
    """Of a covariance matrix, on the directions in which it varies."""
    sizes, directions = np.linalg.eigh(matrix)
    kept = sizes > 1e-9 * sizes.max()
    return directions[:, kept] * sizes[kept] ** power @ directions[:, kept].T


def _pvalue(statistic: float, df: int, of_covariance: float) -> float:
    """Chi-square, or Hotelling's law if the covariance comes from a few replicates."""
    if np.isinf(of_covariance):
        return float(chdtrc(df, statistic))
    left = of_covariance - df + 1
    return float(fdtrc(df, left, statistic * left / (of_covariance * df)))
