"""The regression of the skills on covariates x, by the method of moments (Croon, 2002).

Scores m are shrunk: within a group, m - mean = R (skills - mean) + noise, where the reliability
matrix is R = cov(m) inverse(cov(skills)). So the coefficients B of the skills solve

    sum over persons of weight * (m - mean - R B x) x' = 0.

R depends on the items that a person answered. It comes from simulating those same items.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cdmirt.arrays import Flags, Floats
from cdmirt.data.responses import Responses
from cdmirt.inference.survey import Survey
from cdmirt.models.model import Model, Seed

# Simulated persons: for each real one, and at least. They add about 1% of a coefficient's size.
_COPIES, _FEWEST = 10, 30_000


class Coefficients(NamedTuple):
    """Each is (..., covariates, outcomes), and an outcome is a skill at a time."""

    estimate: Floats
    deviations: Floats  # whose squares add up to the variance, over the first axis
    unknown: Floats  # directions in which the scores say nothing of the skills


def centred(values: Floats, data: Responses, weights: Floats) -> Floats:
    """(persons, columns) less the mean of each person's group."""
    values = values.astype(float)
    for rows in data.members:
        values[rows] -= weights[rows] @ values[rows] / max(weights[rows].sum(), 1e-300)
    return values


def regress(
    model: Model[Any], data: Responses, survey: Survey, x: Floats, outcomes: Flags, seed: Seed
) -> Coefficients:
    """On `centred` covariates (persons, covariates), for the `outcomes` (times, skills)."""
    model, rng, weights = model.plug_in(), np.random.default_rng(seed), survey.weights
    scores = centred(model.posterior(data).mean[:, outcomes], data, weights)
    shape, size = (x.shape[1], scores.shape[1]), x.shape[1] * scores.shape[1]
    copies = max(_COPIES, _FEWEST // len(x))
    system, varying, reliabilities = np.zeros((size, size)), np.zeros((shape[1],) * 2), []
    groups = [rows for rows in data.members if weights[rows].any()]
    for rows in groups:
        again = np.tile(rows, copies)
        skills, simulated = _simulated(model, data, again, outcomes, rng)
        cov = skills.T @ skills / len(skills)
        precision = np.linalg.pinv(cov, rtol=1e-7, hermitian=True)
        simulated *= np.sqrt(weights[again, None] / copies)
        products = _outer(x[again], simulated)
        system += products.T @ products @ np.kron(np.eye(shape[0]), precision)
        reliabilities.append(simulated.T @ simulated / weights[rows].sum() @ precision)
        varying += cov
    inverse = np.linalg.pinv(system, rtol=1e-7)
    estimate = (inverse @ (weights @ _outer(x, scores))).reshape(shape)
    leverage = weights * np.vecdot(x, np.linalg.solve(x.T * weights @ x, x.T).T)
    for rows, reliability in zip(groups, reliabilities, strict=True):
        scores[rows] -= x[rows] @ estimate @ reliability.T
        leverage[rows] += weights[rows] / weights[rows].sum()
    scores /= (1 - leverage).clip(0.01)[:, None]  # HC3, since a small sample's residuals are short
    deviations = survey.deviations(_outer(x, scores)) @ inverse.T
    possible = np.kron(np.eye(shape[0]), varying @ np.linalg.pinv(varying, rtol=1e-7))
    unknown = possible - inverse @ system @ possible
    return Coefficients(estimate, deviations.reshape(-1, *shape), unknown.T.reshape(-1, *shape))


def _simulated(
    model: Model[Any], data: Responses, rows: Any, outcomes: Flags, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Centred skills and their scores, for persons who take the same items."""
    design = replace(data, weights=None, replicates=None, covariates={}).take(rows)
    simulation = model.simulate(design, rng)
    _, scores, sd = model.posterior(simulation.data)
    skills = simulation.skills.reshape(scores.shape).astype(float)
    # Ordered levels are drawn as whole numbers, so give each skill the variance that scores imply.
    implied = (scores.var(axis=0) + (sd**2).mean(axis=0)).sum(axis=0)
    skills *= np.sqrt(implied / skills.var(axis=0).sum(axis=0).clip(1e-300))
    return (skills - skills.mean(axis=0))[:, outcomes], (scores - scores.mean(axis=0))[:, outcomes]


def _outer(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)
